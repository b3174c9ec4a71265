"""Raise an alert when a known place looks different, naming the channel.

The memory needs a `pose` channel. Give the others weight 0, so that categories are places and a new
look cannot draw a sample to another one. Let the robot learn its round, then set the node's
`learning` parameter to false, so that a change stays a change.
"""

import signal
import threading

import rclpy
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from sdrn_memory.msg import Category
from std_msgs.msg import String

# A match is 0.5 at the edge of a category.
KNOWN_PLACE = 0.5
DIFFERENT = 0.15


def main() -> None:
    # rclpy's own Ctrl-C handler would shut ROS down under a callback that is about to publish.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    stopped = threading.Event()
    signal.signal(signal.SIGINT, lambda *_: stopped.set())
    node = Node("changed_place_alert")
    alerts = node.create_publisher(String, "alert", 10)

    def check(seen: Category) -> None:
        matches = dict(zip(seen.channels, seen.matches, strict=True))
        changed = [channel for channel, match in matches.items() if match < DIFFERENT]
        if changed and matches.get("pose", 0) >= KNOWN_PLACE:
            place = seen.label or f"place {seen.category}"
            alerts.publish(String(data=f"{place} looks different in: {', '.join(changed)}"))

    node.create_subscription(Category, "sdrn_memory/category", check, 100)
    while not stopped.is_set():
        rclpy.spin_once(node, timeout_sec=0.2)


if __name__ == "__main__":
    main()
