"""The node's peer: rclpy's least, under `rclpy.spin`.

It republishes each Feature once all of the `paired` topics have sent its stamp. With `robot`, it
also subscribes to TF, a scan and an IMU, and does nothing with them.
"""

from collections import Counter
from contextlib import suppress

import rclpy
from rclpy.executors import ExternalShutdownException
from sdrn_memory.msg import Feature

DEPTH = 10_000


def main() -> None:
    rclpy.init()
    node = rclpy.create_node("sdrn_memory")
    topics = node.declare_parameter("paired", ["features"]).value
    publisher = node.create_publisher(Feature, "~/category", DEPTH)
    heard: Counter[tuple[int, int]] = Counter()

    def pair(message: Feature) -> None:
        stamp = (message.header.stamp.sec, message.header.stamp.nanosec)
        heard[stamp] += 1
        if heard[stamp] == len(topics):
            del heard[stamp]
            publisher.publish(message)

    for topic in topics:
        node.create_subscription(Feature, topic, pair if topics[1:] else publisher.publish, DEPTH)
    if node.declare_parameter("robot", False).value:
        from sensor_msgs.msg import Imu, LaserScan
        from tf2_msgs.msg import TFMessage

        for kind, topic in [(TFMessage, "tf"), (LaserScan, "scan"), (Imu, "imu")]:
            node.create_subscription(kind, topic, lambda _: None, DEPTH)
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)


if __name__ == "__main__":
    main()
