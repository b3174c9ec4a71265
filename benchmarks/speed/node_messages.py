"""A recorded route as the messages that Nav2 and a lidar's driver would send."""

import math
from array import array
from collections.abc import Sequence

import numpy as np
from geometry_msgs.msg import TransformStamped
from sensor_msgs.msg import LaserScan
from tf2_msgs.msg import TFMessage

from sdrn_memory.ros.interface.convert import time_message

# Where the odometry began, so that a pose is right only if both links are used.
ODOM = np.array([3.0, -2.0, 0.0])


def link(stamp_ns: int, parent: str, child: str, pose: Sequence[float]) -> TFMessage:
    """`pose` is x, y and yaw."""
    x, y, yaw = map(float, pose)
    stamped = TransformStamped(child_frame_id=child)
    stamped.header.stamp, stamped.header.frame_id = time_message(stamp_ns), parent
    shift, turn = stamped.transform.translation, stamped.transform.rotation
    shift.x, shift.y, turn.z, turn.w = x, y, math.sin(yaw / 2), math.cos(yaw / 2)
    return TFMessage(transforms=[stamped])


def localisation(stamp_ns: int) -> TFMessage:
    return link(stamp_ns, "map", "odom", ODOM)


def odometry(stamp_ns: int, pose: Sequence[float]) -> TFMessage:
    return link(stamp_ns, "odom", "base_footprint", pose - ODOM)


def body() -> TFMessage:
    """For /tf_static."""
    links = [("base_footprint", "base_link"), ("base_link", "laser")]
    return TFMessage(transforms=[link(0, *frames, (0, 0, 0)).transforms[0] for frames in links])


def scan(stamp_ns: int, ranges: np.ndarray) -> LaserScan:
    """Over the half circle ahead."""
    message = LaserScan(
        angle_min=-math.pi / 2,
        angle_max=math.pi / 2,
        angle_increment=math.pi / (len(ranges) - 1),
        range_min=0.05,
        range_max=30.0,
        ranges=array("f", ranges.tolist()),
    )
    message.header.stamp, message.header.frame_id = time_message(stamp_ns), "laser"
    return message
