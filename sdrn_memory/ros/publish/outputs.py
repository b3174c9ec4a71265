"""The topics on which the node says what it made of its samples."""

from array import array

from rclpy.node import Node
from rclpy.publisher import Publisher
from std_msgs.msg import String

from sdrn_memory import msg
from sdrn_memory.memory import Event
from sdrn_memory.networks import Step
from sdrn_memory.ros.interface.convert import event_message, longs, time_fields, time_message
from sdrn_memory.ros.receive import qos

GROUPINGS_KEPT = 1000


class Outputs:
    """Used from the pump's thread only."""

    def __init__(self, node: Node, depth: int) -> None:
        self._node = node
        self._category = qos.advertise(node, msg.Category, "~/category", depth)
        self._event = qos.advertise(node, msg.Event, "~/event", depth)
        self._changed = qos.advertise(node, String, "~/changed", qos.latched(1))
        self._grouping = self._advertise_groupings()
        # Making a message costs more than learning the sample, so one is filled again and again.
        self._message = msg.Category()

    def category(self, stamp_ns: int, step: Step, label: str) -> None:
        message = self._message
        stamp = message.header.stamp
        stamp.sec, stamp.nanosec = time_fields(stamp_ns)
        message.category = step.category
        message.label = label
        message.is_new = step.is_new
        message.recognized = step.recognized
        message.novelty = step.novelty
        matches = step.matches
        if (channels := list(matches)) != message.channels:
            message.channels = channels
        message.matches = array("d", matches.values())
        self._category.publish(message)

    def groupings(self, stamp_ns: int, step: Step, last_sequence: int) -> None:
        first = last_sequence - len(step.groupings) + 1
        for sequence, (survivor, absorbed) in enumerate(step.groupings, first):
            message = msg.Grouping(sequence=sequence, survivor=survivor, absorbed=longs(absorbed))
            message.header.stamp = time_message(stamp_ns)
            self._grouping.publish(message)

    def event(self, event: Event) -> None:
        if self._event.get_subscription_count():
            self._event.publish(event_message(event))

    def changed(self, cause: str) -> None:
        """Say that ids changed their meaning by something other than a merge."""
        self._changed.publish(String(data=cause))

    def drop_groupings(self) -> None:
        """Keep a replaced memory's merges from those who join later."""
        self._node.destroy_publisher(self._grouping)
        self._grouping = self._advertise_groupings()

    def close(self) -> None:
        for publisher in (self._category, self._event, self._changed, self._grouping):
            self._node.destroy_publisher(publisher)

    def _advertise_groupings(self) -> Publisher:
        return qos.advertise(self._node, msg.Grouping, "~/grouping", qos.latched(GROUPINGS_KEPT))
