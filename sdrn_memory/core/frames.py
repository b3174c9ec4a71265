"""What the name of a frame says about its origin."""

import re

_FIXED = re.compile(r"map|earth|world|utm|^$")


def is_odometry(frame: str, message_type: str = "") -> bool:
    """By REP 105, odom starts again at each boot. Odometry in a frame of its own may as well."""
    frame = frame.lower()
    return "odom" in frame or (message_type == "nav_msgs/Odometry" and not _FIXED.search(frame))
