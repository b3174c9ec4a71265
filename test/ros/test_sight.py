"""Real frames and the real model, with the shipped camera config."""

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2, which pip has for Linux on x86-64 only")

import math
import os

import numpy as np
from geometry_msgs.msg import PoseStamped
from ros_bench import START_SECONDS, wait_until
from ros_robot import Robot, example, goal_for, shipped
from sensor_msgs.msg import CompressedImage, Image

from benchmarks.camera import albert
from sdrn_memory.ros.interface.convert import time_message
from sdrn_memory.vision import decode

pytestmark = pytest.mark.skipif(
    not os.environ.get("SDRN_MODEL_TESTS"),
    reason="downloads and runs pretrained models; set SDRN_MODEL_TESTS=1, with the camera extra",
)

NUMBERS = [40, 120, 188, 267, 303]
COFFEE_MACHINE = NUMBERS.index(267)


def test_return_to_sight_drives_to_where_the_camera_saw_it(bench, data_dir, tmp_path):
    frames, config = list(albert(data_dir, NUMBERS)), shipped("camera.yaml")
    robot = Robot(bench)
    bench.start(config)
    camera = bench.publisher(config["channels"]["camera"]["topic"], CompressedImage)
    for _, jpeg, pose in frames:
        for step in range(6):
            image = CompressedImage(format="jpeg", data=jpeg)
            image.header.stamp = time_message(robot.move(np.array(pose)))
            if step == 2:
                camera.publish(image)
    client = bench.client
    wait_until(
        lambda: sum(hit.event.has_picture for hit in client.recall(limit=100)) >= len(frames),
        START_SECONDS,
    )
    _, jpeg, (x, y, yaw) = frames[COFFEE_MACHINE]
    seen = client.recall(text="a coffee machine")[0].event

    with example(bench, "return_to_sight.py"), bench.listening(PoseStamped, "goal_pose") as goals:
        goal = goal_for(bench, goals, "a coffee machine")

    at, turn = goal.pose.position, goal.pose.orientation
    assert goal.header.frame_id == "map" and math.dist((at.x, at.y), (x, y)) < 0.1
    assert math.cos(2 * math.atan2(turn.z, turn.w) - yaw) > 0.99

    pixels = np.asarray(decode(jpeg))
    height, width, _ = pixels.shape
    raw = Image(height=height, width=width, step=3 * width, encoding="rgb8", data=pixels.tobytes())
    (tmp_path / "cue.jpg").write_bytes(jpeg)
    for cue in (tmp_path / "cue.jpg", raw, client.picture(seen.id)):
        assert client.recall({"camera": cue})[0].event.id == seen.id
