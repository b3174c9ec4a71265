"""Raise an alert when something is not as it was on earlier rounds, and say where.

Run it beside the node with config/patrol.yaml. Learning goes on, so a change that stays becomes
the new normal.
"""

import signal
import threading

import rclpy
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from sdrn_memory.msg import Change
from std_msgs.msg import String


def main() -> None:
    # rclpy's own Ctrl-C handler would shut ROS down under a callback that is about to publish.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    stopped = threading.Event()
    signal.signal(signal.SIGINT, lambda *_: stopped.set())
    node = Node("changed_place_alert")
    alerts = node.create_publisher(String, "alert", 10)

    def alert(change: Change) -> None:
        place = change.event.label or f"place {change.event.category}"
        where = f"{change.position.x:.1f}, {change.position.y:.1f} in {change.header.frame_id}"
        alerts.publish(String(data=f"{place} looks different in {change.channel}, at {where}"))

    node.create_subscription(Change, "sdrn_memory/change", alert, 100)
    while not stopped.is_set():
        rclpy.spin_once(node, timeout_sec=0.2)


if __name__ == "__main__":
    main()
