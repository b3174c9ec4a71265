"""One topic's subscription, which follows the graph: its name, its type and its QoS."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile

from sdrn_memory.core.limits import SECOND
from sdrn_memory.inputs import Topic
from sdrn_memory.inputs.encoders.message_types import short_type
from sdrn_memory.ros.compat import Reader
from sdrn_memory.ros.receive import qos
from sdrn_memory.ros.receive.decoding import decoder, message_class
from sdrn_memory.ros.receive.inbox import Inbox
from sdrn_memory.ros.receive.pump import Pump

# The topic's keys, the message, its type's name, and when it arrived (system time, ns).
Feed = Callable[[tuple[str, ...], Any, str, int], None]

# Counting publishers is cheap and describing them is not, so that waits for the count to change.
DESCRIBE_SECONDS = 2.0
# A killed publisher stays in the graph for a while. After this much silence, another type wins.
QUIET_NS = SECOND
# At megabytes each, a full queue of them would take all of the RAM during a long merge.
MOST_RAW_IMAGES = 128
MOST_LATCHED = 1000


class TopicSubscription:
    """Used from the pump's thread only. `fault` says why no message can arrive, or is ""."""

    def __init__(self, node: Node, pump: Pump, topic: Topic, depth: int, feed: Feed) -> None:
        self.topic = topic
        # A name is remapped when it is subscribed to, and so must not be resolved before that.
        self._spellings = {node.resolve_topic_name(name): name for name in topic.names}
        self.name: str = next(iter(self._spellings))
        self.fault = ""
        self._node, self._pump, self._depth, self._feed = node, pump, depth, feed
        self._inbox: Inbox | None = None
        self._request: tuple[object, ...] = ()
        self._type = short_type(topic.type)
        self._types_tried: set[str] = set()
        self._counts: list[int] = []
        self._next_description = 0.0
        self._lost_before = 0
        self._heard = deque[tuple[Any, str]](maxlen=MOST_LATCHED if topic.latched else 1)

    @property
    def lost(self) -> int:
        """The messages that were sent and never delivered."""
        return self._lost_before + (self._inbox.lost if self._inbox else 0)

    def follow_graph(self) -> None:
        """Subscribe, or subscribe anew if the publishers now offer something else."""
        counts = [self._node.count_publishers(name) for name in self._spellings]
        if counts == self._counts and time.monotonic() < self._next_description:
            return
        self._counts, self._next_description = counts, time.monotonic() + DESCRIBE_SECONDS
        self._choose_name()
        publishers = self._node.get_publishers_info_by_topic(self.name)
        offered = {short_type(publisher.topic_type) for publisher in publishers}
        self._choose_type(offered)
        self.fault = "" if self.topic.optional else self._fault(offered)
        if not self._type or (self._inbox and not publishers):
            return
        publishers = [each for each in publishers if short_type(each.topic_type) == self._type]
        offers = [each.qos_profile for each in publishers]
        profile = qos.matching(offers, self.topic.latched)
        request = (self.name, self._type, profile.reliability, profile.durability)
        if request != self._request:
            try:
                self._subscribe(profile)
                self._request = request
            except (ValueError, RuntimeError) as error:
                self.fault = "" if self.topic.optional else f"{self.name}: {error}"
        if self._inbox:
            self._inbox.losses.expect(frozenset(bytes(each.endpoint_gid) for each in publishers))

    def repeat(self, arrival: int) -> None:
        """Feed the last message again, or on a latched topic all of them."""
        for message, type_name in self._heard:
            self._feed(self.topic.keys, message, type_name, arrival)

    def close(self) -> None:
        inbox, self._inbox, self._request = self._inbox, None, ()
        if inbox is not None:
            self._pump.remove(inbox)
            self._lost_before += inbox.lost
            self._node.destroy_subscription(inbox.reader.subscription)

    def _choose_name(self) -> None:
        """The first that has publishers. Once heard, a name yields only to an earlier one."""
        was_heard = self._inbox is not None and self._inbox.last_arrival
        for name, count in zip(self._spellings, self._counts, strict=True):
            if count or (was_heard and name == self.name):
                self.name = name
                return

    def _choose_type(self, offered: set[str]) -> None:
        if self.topic.type or not offered:
            return
        self._types_tried &= offered
        untried = offered - self._types_tried
        is_quiet = not self._inbox or time.time_ns() - self._inbox.last_arrival > QUIET_NS
        if self._type not in offered or (untried and is_quiet):
            self._type = min(untried or offered)
            self._types_tried.add(self._type)

    def _fault(self, offered: set[str]) -> str:
        if not offered:
            return f"nothing publishes {' or '.join(self._spellings)}"
        if offered == {self._type}:
            return ""
        return (
            f"{self.name} is published as {' and '.join(sorted(offered))}, "
            f"and the type is set to {self.topic.type or 'nothing'}"
        )

    def _subscribe(self, profile: QoSProfile) -> None:
        message_type, decode = message_class(self._type), decoder(self._type)
        self.close()
        keys, type_name, feed, remember = (
            self.topic.keys,
            self._type,
            self._feed,
            self._heard.append,
        )
        name = self._spellings[self.name]
        policies = qos.overrides(self._node, name, "subscription")
        depth = policies.pop("depth", 0) or self._depth
        profile.depth = max(profile.depth, depth)
        if type_name == "sensor_msgs/Image":
            profile.depth = depth = min(depth, MOST_RAW_IMAGES)
        reader = Reader.create(self._node, message_type, name, profile, qos.overriding(policies))

        def deliver(data: bytes, arrival: int) -> None:
            message = decode(data)
            remember((message, type_name))
            feed(keys, message, type_name, arrival)

        self._inbox = Inbox(reader, depth, deliver)
        self._pump.add(self._inbox)
