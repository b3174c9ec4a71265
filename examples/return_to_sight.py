"""Send the robot to a named place, or back to where it saw something.

Publish a text on `find`, and a goal goes out on `goal_pose`, which Nav2 drives to:

    ros2 topic pub --once find std_msgs/String "{data: a coffee machine}"

With config/camera.yaml, the text is looked for in what the camera saw. With config/patrol.yaml,
it finds labels, and the words given to ~/annotate.
"""

import math
import signal
import threading

import rclpy
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import String

from sdrn_memory.core.pose import heading
from sdrn_memory.memory import NotFoundError
from sdrn_memory.ros import MemoryClient


def goal_for(memory: MemoryClient, text: str) -> PoseStamped:
    try:
        return memory.goal(text)
    except NotFoundError:
        hits = memory.recall(text=text, map=memory.map)
    for hit in hits:
        if (pose := hit.event.features.get("pose")) is not None:
            # Not just anywhere in that place: on the spot, and facing the same way.
            goal = memory.goal(hit.event.category)
            goal.pose.position.x, goal.pose.position.y = pose[:2].tolist()
            goal.pose.orientation.z = math.sin(heading(pose) / 2)
            goal.pose.orientation.w = math.cos(heading(pose) / 2)
            return goal
    raise NotFoundError(f"nothing like {text!r} was seen in this map")


def main() -> None:
    # rclpy's own Ctrl-C handler would shut ROS down under a callback that is waiting for an answer.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    stopped = threading.Event()
    signal.signal(signal.SIGINT, lambda *_: stopped.set())
    node = Node("return_to_sight")
    goals = node.create_publisher(PoseStamped, "goal_pose", 1)

    def find(wanted: String) -> None:
        try:
            goals.publish(goal_for(memory, wanted.data))
        except (ValueError, OSError) as error:
            node.get_logger().warning(str(error))

    # The first text after a start loads the model's text half.
    with MemoryClient(node, timeout=60) as memory:
        node.create_subscription(String, "find", find, 1)
        while not stopped.is_set():
            rclpy.spin_once(node, timeout_sec=0.2)


if __name__ == "__main__":
    main()
