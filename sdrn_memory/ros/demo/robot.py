"""`demo_robot`: a simulated robot that patrols the floor plan and publishes what it senses."""

import math
import signal
import threading
import time
from array import array
from itertools import chain, repeat

import rclpy
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Header

from sdrn_memory import msg
from sdrn_memory.ros.demo.floor_plan import BEAMS, FloorPlan, Reading
from sdrn_memory.ros.interface.convert import doubles, time_message

STEP_SECONDS = 0.1


class Sensors:
    """Publishes readings as a robot's drivers would, on `odom`, `scan` and `appearance`."""

    def __init__(self, node: Node) -> None:
        self._odom = node.create_publisher(Odometry, "odom", 1000)
        self._scan = node.create_publisher(LaserScan, "scan", 1000)
        self._appearance = node.create_publisher(msg.Feature, "appearance", 1000)

    @property
    def are_heard(self) -> bool:
        publishers = (self._odom, self._scan, self._appearance)
        return all(publisher.get_subscription_count() for publisher in publishers)

    def publish(self, stamp_ns: int, reading: Reading) -> None:
        stamp = time_message(stamp_ns)
        odometry = Odometry(header=Header(stamp=stamp, frame_id="map"), child_frame_id="base_link")
        pose = odometry.pose.pose
        pose.position.x, pose.position.y = reading.position.tolist()
        pose.orientation.z = math.sin(reading.heading / 2)
        pose.orientation.w = math.cos(reading.heading / 2)
        self._odom.publish(odometry)
        on_board = Header(stamp=stamp, frame_id="base_link")
        self._scan.publish(
            LaserScan(
                header=on_board,
                angle_min=-math.pi,
                angle_max=math.pi - math.tau / BEAMS,
                angle_increment=math.tau / BEAMS,
                range_min=0.1,
                range_max=15.0,
                ranges=array("f", reading.ranges),
            )
        )
        self._appearance.publish(msg.Feature(header=on_board, values=doubles(reading.appearance)))


def main() -> None:
    stopped = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopped.set())
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node("demo_robot", start_parameter_services=False)
    sensors = Sensors(node)
    for reading in chain.from_iterable(map(FloorPlan.lap, repeat(FloorPlan()))):
        if stopped.wait(STEP_SECONDS):
            break
        sensors.publish(time.time_ns(), reading)
    node.destroy_node()
    rclpy.shutdown()
