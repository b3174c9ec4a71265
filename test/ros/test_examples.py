"""The examples and the demo, each run as a user runs it."""

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2, which pip has for Linux on x86-64 only")

import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from geometry_msgs.msg import PoseStamped
from ros_bench import START_SECONDS, feature, feature_channels, wait_until
from std_msgs.msg import String

from sdrn_memory import Memory
from sdrn_memory.ros.demo.floor_plan import FloorPlan

EXAMPLES = Path(__file__).parents[2] / "examples"


@contextmanager
def example(bench, name):
    command = [sys.executable, EXAMPLES / name, "--ros-args", "-r", f"__ns:={bench.namespace}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 0
        finally:
            process.kill()


def drive(bench, readings):
    bench.send(pose=[r.position for r in readings], appearance=[r.appearance for r in readings])


@pytest.fixture
def patrolled(bench):
    channels = feature_channels("pose", "appearance")
    channels["appearance"]["weight"] = 0
    bench.start({"channels": channels})
    plan = FloorPlan()
    drive(bench, [*plan.lap(), *plan.lap()])
    return bench


def test_return_to_sight_sends_the_robot_to_where_it_saw_the_cue(patrolled):
    goals = patrolled.listen(PoseStamped, "goal_pose")
    sight = feature(0, FloorPlan(seed=1).sense(np.array([5.5, 6.0]), 0).appearance)

    with example(patrolled, "return_to_sight.py"):
        find = patrolled.publisher("find")
        wait_until(list(patrolled.node.subscriptions)[-1].get_publisher_count)
        wait_until(lambda: find.publish(sight) or goals)
        patrolled.node.destroy_publisher(find)

    position = goals[0].pose.position
    assert (position.x, position.y) == pytest.approx((5.5, 6.0), abs=1)


def test_changed_place_alert_names_the_channel_and_is_quiet_otherwise(patrolled):
    alerts = patrolled.listen(String, "alert")
    assert patrolled.set_parameter("learning", False).successful
    plan = FloorPlan(seed=1)
    changed = plan.sense(np.array([8.0, 2.0]), 0)
    changed.appearance[:] += np.random.default_rng(0).normal(size=len(changed.appearance))
    (place,) = patrolled.send(pose=[changed.position], appearance=[changed.appearance])
    patrolled.client.set_label(place.category, "workshop")

    with example(patrolled, "changed_place_alert.py"):
        wait_until(list(patrolled.node.subscriptions)[-1].get_publisher_count)
        wait_until(lambda: patrolled.node.count_subscribers("sdrn_memory/category") == 2)
        drive(patrolled, list(plan.lap())[:90])
        wait_until(lambda: drive(patrolled, [changed]) or alerts)

    assert {alert.data for alert in alerts} == {"workshop looks different in: appearance"}


def test_similar_grasps_tells_how_attempts_like_this_one_ended(bench):
    bench.start({"channels": feature_channels("hand", "force")})
    noise = np.random.default_rng(0)

    def attempt(offset, steps=60):
        phase = np.linspace(0, 1, 60)[:steps, None]
        hand = np.hstack([phase * offset, 1 - phase]) + noise.normal(0, 0.005, (steps, 2))
        bench.client.begin_episode("cup")
        bench.send(hand=hand, force=phase * (10 - 8 * offset))

    for offset, outcome in [(0.0, "held"), (1.0, "slipped")] * 2:
        attempt(offset)
        bench.client.end_episode(outcome)
    attempt(0.95, steps=40)

    with example(bench, "similar_grasps.py") as process:
        lines = process.communicate(timeout=60)[0].splitlines()

    assert ["ended slipped" in line for line in lines] == [True, True, False]


def test_the_demo_learns_recalls_restarts_and_ends_by_itself(tmp_path):
    command = [sys.executable, "-m", "sdrn_memory.cli", "demo", "--output", tmp_path]

    demo = subprocess.run(command, capture_output=True, text=True, timeout=2 * START_SECONDS)

    assert demo.returncode == 0, demo.stderr
    assert demo.stdout.count("in the store, category") == 2 and "Never seen" in demo.stdout
    assert "<svg" in Path(demo.stdout.split()[-1]).read_text()
    with Memory.read(*tmp_path.glob("*/memory.db")) as memory:
        assert memory.network.samples == 4 * len(list(FloorPlan().lap()))
        assert 4 <= len(memory.network) <= 60
