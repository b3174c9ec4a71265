"""Return to where something was seen.

Publish an appearance vector on `find`, and the place where it was seen goes out on `goal_pose`,
which Nav2 drives to. The memory needs the channels `appearance` and `pose`, as in the demo.
"""

import signal
import threading

import rclpy
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from sdrn_memory.msg import Feature

from sdrn_memory.ros import MemoryClient


def main() -> None:
    # rclpy's own Ctrl-C handler would shut ROS down under a callback that is waiting for an answer.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    stopped = threading.Event()
    signal.signal(signal.SIGINT, lambda *_: stopped.set())
    node = Node("return_to_sight")
    goals = node.create_publisher(PoseStamped, "goal_pose", 1)

    def find(wanted: Feature) -> None:
        hits = memory.recall({"appearance": wanted.values}, limit=1)
        if not hits or not hits[0].recognized:
            node.get_logger().info("never seen")
            return
        goal = PoseStamped()
        goal.header.frame_id = "map"
        goal.pose.position.x, goal.pose.position.y = hits[0].event.features["pose"][:2].tolist()
        goals.publish(goal)

    with MemoryClient(node) as memory:
        node.create_subscription(Feature, "find", find, 1)
        while not stopped.is_set():
            rclpy.spin_once(node, timeout_sec=0.2)


if __name__ == "__main__":
    main()
