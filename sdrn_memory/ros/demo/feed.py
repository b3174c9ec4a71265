"""Feeds readings to the memory node, no faster than it answers them."""

import time
from collections import deque
from collections.abc import Callable, Iterable

import rclpy
from rclpy.node import Node

from sdrn_memory import msg
from sdrn_memory.core.limits import SECOND
from sdrn_memory.ros.demo.drivers import DEPTH, Drivers
from sdrn_memory.ros.demo.robot import Reading

# Long enough for a first start that has to compile.
PATIENCE_SECONDS = 120.0
MOST_UNANSWERED = 100


class Feed:
    def __init__(self, node: Node) -> None:
        self.drivers = Drivers(node)
        self._node = node
        self._unanswered: deque[int] = deque()
        self._answers: dict[int, msg.Category] = {}
        self._categories = node.create_subscription(
            msg.Category, "sdrn_memory/category", self._hear, DEPTH
        )

    def wait_for_the_node(self, has_stopped: Callable[[], bool] = lambda: False) -> None:
        def is_there() -> bool:
            return self.drivers.are_heard and self._categories.get_publisher_count() > 0

        self._spin_until(lambda: has_stopped() or is_there())
        if has_stopped():
            raise OSError("the node has stopped")

    def wait_for_it_to_go(self) -> None:
        self._spin_until(lambda: not self._categories.get_publisher_count())

    def send(self, stamped: Iterable[tuple[int, Reading]]) -> dict[int, msg.Category]:
        """Publish each reading, and give the node's answers by stamp."""
        self._answers = {}
        for stamp, reading in stamped:
            self.drivers.publish(stamp, reading)
            self._unanswered.append(stamp)
            self._spin_until(lambda: len(self._unanswered) < MOST_UNANSWERED)
        self._spin_until(lambda: not self._unanswered)
        return self._answers

    def _hear(self, category: msg.Category) -> None:
        stamp = category.header.stamp.sec * SECOND + category.header.stamp.nanosec
        self._answers[stamp] = category
        while self._unanswered and self._unanswered[0] <= stamp:
            self._unanswered.popleft()

    def _spin_until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError("the node does not answer")
            rclpy.spin_once(self._node, timeout_sec=0.05)
