"""The node's peer: rclpy's least, a node that republishes what it hears under `rclpy.spin`."""

from contextlib import suppress

import rclpy
from rclpy.executors import ExternalShutdownException
from sdrn_memory.msg import Feature

DEPTH = 10_000

if __name__ == "__main__":
    rclpy.init()
    node = rclpy.create_node("sdrn_memory")
    publisher = node.create_publisher(Feature, "~/category", DEPTH)
    node.create_subscription(Feature, "features", publisher.publish, DEPTH)
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)
