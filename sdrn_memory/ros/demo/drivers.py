"""Publishes the simulated robot's readings as Nav2 and a lidar driver would."""

import math
from array import array
from collections.abc import Sequence

from geometry_msgs.msg import TransformStamped
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import LaserScan
from tf2_msgs.msg import TFMessage

from sdrn_memory.ros.demo.robot import BEAM_ANGLES, LIDAR_AHEAD, RANGE_MAX, Reading
from sdrn_memory.ros.interface.convert import time_message

DEPTH = 1000


class Drivers:
    """`scan`, and the chain map, odom, base_link, laser on `tf` and `tf_static`."""

    def __init__(self, node: Node) -> None:
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._static = node.create_publisher(TFMessage, "tf_static", latched)
        self._tf = node.create_publisher(TFMessage, "tf", DEPTH)
        self._scan = node.create_publisher(LaserScan, "scan", DEPTH)
        mount = _transform(0, "base_link", "laser", (LIDAR_AHEAD, 0.0, 0.0))
        self._static.publish(TFMessage(transforms=[mount]))

    @property
    def are_heard(self) -> bool:
        return all(each.get_subscription_count() for each in (self._static, self._tf, self._scan))

    def publish(self, stamp_ns: int, reading: Reading) -> None:
        links = [
            _transform(stamp_ns, "map", "odom", reading.drift.tolist()),
            _transform(stamp_ns, "odom", "base_link", reading.odometry),
        ]
        self._tf.publish(TFMessage(transforms=links))
        scan = LaserScan(
            angle_min=float(BEAM_ANGLES[0]),
            angle_max=float(BEAM_ANGLES[-1]),
            angle_increment=math.tau / len(BEAM_ANGLES),
            range_min=0.1,
            range_max=RANGE_MAX,
        )
        scan.header.stamp, scan.header.frame_id = time_message(stamp_ns), "laser"
        scan.ranges = array("f", reading.ranges.tolist())
        self._scan.publish(scan)


def _transform(stamp_ns: int, parent: str, child: str, pose: Sequence[float]) -> TransformStamped:
    link = TransformStamped(child_frame_id=child)
    link.header.stamp, link.header.frame_id = time_message(stamp_ns), parent
    shift, turn = link.transform.translation, link.transform.rotation
    shift.x, shift.y, yaw = pose
    turn.z, turn.w = math.sin(yaw / 2), math.cos(yaw / 2)
    return link
