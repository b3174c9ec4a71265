"""`~/revisit` and `~/change`: answers that are worked out only while someone subscribes."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.node import Node

from sdrn_memory import msg
from sdrn_memory.memory import Change, Memory
from sdrn_memory.ros.interface.convert import hit_message, time_message
from sdrn_memory.ros.node.workers import Refresher
from sdrn_memory.ros.receive import qos

# At thousands of samples a second, counting the subscribers for each would show.
COUNT_SECONDS = 0.005


class Watchers:
    """Its methods belong to the pump's thread; the answers are made on a worker.

    When samples come faster than answers, `~/revisit` skips some, and `~/change` catches up.
    """

    def __init__(
        self,
        node: Node,
        memory: Memory,
        refresher: Callable[[str, Callable[[], None]], Refresher],
        change_message: Callable[[Change], msg.Change],
    ) -> None:
        self._node, self._memory, self._change_message = node, memory, change_message
        self._revisits = qos.advertise(node, msg.Recollection, "~/revisit", 100)
        self._changes = qos.advertise(node, msg.Change, "~/change", 1000)
        self._find_revisit = refresher("revisit", self._publish_revisit)
        self._find_changes = refresher("change", self._publish_changes)
        self._wants_revisits = False
        self._watch: Any = None
        self._next_count = 0.0
        self._stamp = 0

    def follow_subscribers(self) -> None:
        self._next_count = time.monotonic() + COUNT_SECONDS
        self._wants_revisits = bool(self._revisits.get_subscription_count())
        if not self._changes.get_subscription_count():
            self._watch = None
        elif self._watch is None:
            self._watch = self._memory.watch_changes()

    def on_sample(self, stamp_ns: int) -> None:
        if time.monotonic() >= self._next_count:
            self.follow_subscribers()
        self._stamp = stamp_ns
        if self._wants_revisits:
            self._find_revisit.request()
        if self._watch is not None:
            self._find_changes.request()

    def restart(self) -> None:
        """The events have been replaced or rewritten, and none of them is news."""
        self._watch = None
        self.follow_subscribers()

    def close(self) -> None:
        self._wants_revisits, self._watch = False, None
        for publisher in (self._revisits, self._changes):
            self._node.destroy_publisher(publisher)

    def _publish_revisit(self) -> None:
        stamp = self._stamp
        if self._wants_revisits and (hit := self._memory.revisit()):
            message = hit_message(hit)
            message.stamp = time_message(stamp)
            self._revisits.publish(message)

    def _publish_changes(self) -> None:
        if (watch := self._watch) is not None:
            for change in watch.poll():
                self._changes.publish(self._change_message(change))
