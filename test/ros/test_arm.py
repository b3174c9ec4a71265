"""A real arm's demonstrations as marked attempts, with the shipped config."""

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2, which pip has for Linux on x86-64 only")

import csv
from collections import defaultdict

from geometry_msgs.msg import WrenchStamped
from ros_bench import EPOCH
from ros_robot import example, shipped
from sensor_msgs.msg import JointState

from sdrn_memory.core.limits import SECOND
from sdrn_memory.ros.interface.convert import time_message

TASKS = ("bottle2shelf", "wineglass")


def test_similar_grasps_tells_how_attempts_like_this_one_ended(bench, data_dir):
    demonstrations = defaultdict(list)
    with (data_dir / "episodes" / "robotasks9.csv").open() as file:
        for *values, _, _, episode in list(csv.reader(file))[1:]:
            demonstrations[episode].append(list(map(float, values)))
    config = shipped("arm.yaml")
    bench.start(config)
    joints = bench.publisher(config["channels"]["posture"]["topic"], JointState)
    wrist = bench.publisher(config["channels"]["force"]["topic"], WrenchStamped)
    stamps = iter(range(EPOCH, 2 * EPOCH, SECOND // 20))

    def move(rows):
        # The recordings have the hand's pose, which stands in for joints, and no forces.
        for row in rows:
            state, wrench = JointState(name=list("xyzabcd"), position=row), WrenchStamped()
            state.header.stamp = wrench.header.stamp = time_message(next(stamps))
            joints.publish(state)
            wrist.publish(wrench)
        assert joints.wait_for_all_acked() and wrist.wait_for_all_acked()

    for number in range(4):
        for task, outcome in zip(TASKS, ("held", "slipped"), strict=True):
            rows = demonstrations[f"{task}-{number}"]
            move(rows[:1] * 30)
            bench.client.begin_episode(task)
            move(rows)
            bench.client.end_episode(outcome)
    bench.client.begin_episode()
    move(demonstrations["wineglass-8"][:30])

    with example(bench, "similar_grasps.py") as process:
        lines = process.communicate(timeout=120)[0].splitlines()

    outcome, likelihood = lines[0].rstrip("%").split(": ")
    assert outcome == "slipped" and int(likelihood) >= 75
    assert all("(wineglass" in line and "ended slipped" in line for line in lines[-3:])
