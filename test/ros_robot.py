"""A mobile robot on the bench, and the examples beside it."""

import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import yaml
from ros_bench import EPOCH, START_SECONDS, wait_until
from sensor_msgs.msg import LaserScan
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage

from benchmarks.speed import node_messages
from sdrn_memory.core.limits import SECOND
from sdrn_memory.ros.interface.convert import nanoseconds
from sdrn_memory.ros.receive import qos

ROOT = Path(__file__).parents[1]
PERIOD = SECOND // 2


def shipped(name):
    return yaml.safe_load((ROOT / "config" / name).read_text())["/**"]["ros__parameters"]


@contextmanager
def example(bench, name):
    script = ROOT / "examples" / name
    command = [sys.executable, script, "--ros-args", "-r", f"__ns:={bench.namespace}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()


def goal_for(bench, goals, text):
    """Ask until a new goal comes: the example may answer before it has discovered the listener."""
    known = [goal.pose for goal in goals]

    def answered():
        bench.publisher("find", String).publish(String(data=text))
        time.sleep(0.5)
        return [goal for goal in goals if goal.pose not in known]

    return wait_until(answered, START_SECONDS)[0]


class Robot:
    """Make it before the node starts: its static transforms are sent once."""

    def __init__(self, bench, stamp=EPOCH):
        self.bench, self.stamp = bench, stamp
        self.static = bench.node.create_publisher(TFMessage, "tf_static", qos.latched(1))
        self.static.publish(node_messages.body())

    def move(self, pose):
        """Publish the next moment's transforms. As AMCL does, it dates map to odom ahead."""
        self.stamp += PERIOD
        tf = self.bench.publisher("tf", TFMessage)
        tf.publish(node_messages.localisation(self.stamp + SECOND // 4))
        tf.publish(node_messages.odometry(self.stamp, pose))
        return self.stamp

    def drive(self, poses, scans):
        """The categories of the scans, by their stamps' order."""
        lidar, before = self.bench.publisher("scan", LaserScan), len(self.bench.categories)
        wait_until(self.static.get_subscription_count)
        for pose, ranges in zip(poses, scans, strict=True):
            lidar.publish(node_messages.scan(self.move(pose), ranges))
        heard = self.bench.categories
        wait_until(lambda: heard and nanoseconds(heard[-1].header.stamp) == self.stamp, 120)
        return heard[before:]
