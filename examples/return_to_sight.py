"""Return to where something was seen.

Publish an appearance vector on `find`, and the place where it was seen goes out on `goal_pose`,
which Nav2 drives to. The memory needs the channels `appearance` and `pose`, as in the demo.
"""

from contextlib import suppress

import rclpy
from geometry_msgs.msg import PoseStamped
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from sdrn_memory.msg import Feature

from sdrn_memory.ros import MemoryClient


def main() -> None:
    rclpy.init()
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

    with MemoryClient(node) as memory, suppress(KeyboardInterrupt, ExternalShutdownException):
        node.create_subscription(Feature, "find", find, 1)
        rclpy.spin(node)


if __name__ == "__main__":
    main()
