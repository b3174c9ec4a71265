"""One channel's subscription, which follows the graph: its type, its QoS, its losses."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.node import Node
from rclpy.subscription import Subscription

from sdrn_memory.inputs.encoders.message_types import short_type
from sdrn_memory.ros.receive import qos
from sdrn_memory.ros.receive.losses import LossCounter
from sdrn_memory.ros.receive.pump import PUMPED, Pump

# The channel, the message, its type's name, and when it arrived (system time, ns).
Feed = Callable[[str, Any, str, int], None]


def message_class(type_name: str) -> type:
    """The class of `package/msg/Name` or `package/Name`; ValueError if it is not installed."""
    package, _, name = short_type(type_name).partition("/")
    try:
        found: type = getattr(import_module(f"{package}.msg"), name)
    except (ImportError, AttributeError):
        raise ValueError(
            f"the message type {type_name} is not installed; source the workspace that has it"
        ) from None
    return found


class ChannelSubscription:
    """Used from the pump's thread only. `fault` says why no message can arrive, or is ""."""

    def __init__(
        self, node: Node, pump: Pump, channel: str, options: dict[str, Any], depth: int, feed: Feed
    ) -> None:
        self.topic: str = node.resolve_topic_name(options["topic"])
        self.fault = ""
        self.losses = LossCounter()
        self._node = node
        self._pump = pump
        self._channel = channel
        self._given_type = short_type(options["type"])
        self._depth = depth
        self._feed = feed
        self._subscription: Subscription | None = None
        self._request: tuple[object, ...] = ()

    def follow_graph(self) -> None:
        """Subscribe, or subscribe anew if the publishers now offer something else."""
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        offered = sorted({short_type(publisher.topic_type) for publisher in publishers})
        self.fault = "" if publishers else f"nothing publishes {self.topic}"
        if not publishers and (self._subscription or not self._given_type):
            return
        if publishers and offered != [self._given_type or offered[0]]:
            self.fault = f"{self.topic} is published as {' and '.join(offered)}"
            self.fault += f", and the type is set to {self._given_type or 'nothing'}"
        type_name = self._given_type or offered[0]
        if type_name in offered:
            publishers = [each for each in publishers if short_type(each.topic_type) == type_name]
        profile = qos.matching([each.qos_profile for each in publishers], self._depth)
        request = (type_name, profile.reliability, profile.durability)
        if request != self._request:
            try:
                self._subscribe(type_name, profile)
                self._request = request
            except ValueError as error:
                self.fault = f"{self.topic}: {error}"
        self.losses.expect(frozenset(bytes(each.endpoint_gid) for each in publishers))

    def close(self) -> None:
        if self._subscription is not None:
            self._pump.remove(self._subscription)
            self._node.destroy_subscription(self._subscription)
        self._subscription = None
        self._request = ()
        self.losses.expect(frozenset())

    def _subscribe(self, type_name: str, profile: Any) -> None:
        message_type = message_class(type_name)
        self.close()
        channel, feed, saw = self._channel, self._feed, self.losses.saw

        def deliver(message: Any, arrival: int, sequence: int | None) -> None:
            if sequence is not None:
                saw(sequence)
            feed(channel, message, type_name, arrival)

        self._subscription = self._node.create_subscription(
            message_type,
            self.topic,
            lambda _: None,
            profile,
            callback_group=PUMPED,
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
            qos_overriding_options=qos.overrides(self._node, self.topic, "subscription"),
        )
        self._pump.add(self._subscription, deliver)
