"""The topics on which the node reports what it made of its samples."""

import time
from collections import deque
from itertools import count

from rclpy.node import Node
from std_msgs.msg import Header, String

from sdrn_memory import msg
from sdrn_memory.memory import Event
from sdrn_memory.networks import Regrouping, Step
from sdrn_memory.ros.interface.convert import event_message, longs, time_message
from sdrn_memory.ros.publish.category import serialised
from sdrn_memory.ros.receive import qos

GROUPINGS_KEPT = 1000
_LONGEST_WAIT_SECONDS = 0.002


class Outputs:
    """Used from the pump's thread only."""

    def __init__(self, node: Node, depth: int) -> None:
        self._node = node
        self._category = qos.advertise(node, msg.Category, "~/category", depth)
        self._event = qos.advertise(node, msg.Event, "~/event", depth)
        self._changed = qos.advertise(node, String, "~/changed", qos.latched(1))
        self._advertise_regroupings()
        self._unsent: deque[bytes] = deque()
        self._send_by = 0.0
        self.has_event_subscribers = self._event.get_subscription_count

    def category(self, stamp_ns: int, step: Step, label: str) -> None:
        """It waits for `flush`: under a backlog, sending several at once wakes DDS less often."""
        if not self._unsent:
            self._send_by = time.monotonic() + _LONGEST_WAIT_SECONDS
        self._unsent.append(serialised(stamp_ns, step, label))
        if time.monotonic() > self._send_by:
            self.flush()

    def flush(self) -> None:
        while self._unsent:
            self._category.publish(self._unsent.popleft())

    def regrouping(self, stamp_ns: int, change: Step | Regrouping, last_sequence: int) -> None:
        """Announce the splits and then the merges, the last of which has that number."""
        self.flush()
        sequence = count(last_sequence - len(change.splits) - len(change.groupings) + 1)
        header = Header(stamp=time_message(stamp_ns))
        for parent, child in change.splits:
            self._split.publish(
                msg.Split(header=header, sequence=next(sequence), parent=parent, child=child)
            )
        for survivor, absorbed in change.groupings:
            self._grouping.publish(
                msg.Grouping(
                    header=header,
                    sequence=next(sequence),
                    survivor=survivor,
                    absorbed=longs(absorbed),
                )
            )
        if change.splits:
            # Who does not know `~/split` would see the gap only at the next merge.
            self.changed("split")

    def event(self, event: Event) -> None:
        self._event.publish(event_message(event))

    def changed(self, cause: str) -> None:
        """Say that ids changed their meaning by something other than a merge."""
        self.flush()
        self._changed.publish(String(data=cause))

    def drop_regroupings(self) -> None:
        """Keep a replaced memory's merges and splits from those who join later."""
        for publisher in (self._grouping, self._split):
            self._node.destroy_publisher(publisher)
        self._advertise_regroupings()

    def close(self) -> None:
        self.flush()
        for publisher in (self._category, self._event, self._changed, self._grouping, self._split):
            self._node.destroy_publisher(publisher)

    def _advertise_regroupings(self) -> None:
        kept = qos.latched(GROUPINGS_KEPT)
        self._grouping = qos.advertise(self._node, msg.Grouping, "~/grouping", kept)
        self._split = qos.advertise(self._node, msg.Split, "~/split", qos.latched(GROUPINGS_KEPT))
