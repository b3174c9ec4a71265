"""All private use of rclpy, and what differs between ROS releases from Humble on."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.context import Context
from rclpy.guard_condition import GuardCondition
from rclpy.impl.implementation_singleton import rclpy_implementation as _rclpy
from rclpy.lifecycle import LifecycleNode
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.qos_overriding_options import QoSOverridingOptions
from rclpy.subscription import Subscription

try:
    from rclpy.event_handler import SubscriptionEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import SubscriptionEventCallbacks

# What DDS knows of a message. Only "source_timestamp" can be relied on in every middleware.
MessageInfo = dict[str, Any]


class _HiddenFromExecutor(CallbackGroup):  # type: ignore[misc]
    def can_execute(self, entity: object) -> bool:
        return False


_HIDDEN = _HiddenFromExecutor()


class Reader:
    """A subscription that no executor serves: its owner takes the messages, still serialised."""

    def __init__(self, subscription: Subscription) -> None:
        # An executor that waits on a subscription's events is woken by each of its messages too.
        for entity in (subscription, *subscription.event_handlers):
            entity.callback_group = _HIDDEN
        self.subscription = subscription
        self._handle, self._type = subscription.handle, subscription.msg_type
        self._lost_events = [each for each in subscription.event_handlers if each.callback is _lost]

    @classmethod
    def create(
        cls, node: Node, kind: type, topic: str, qos: QoSProfile, overrides: QoSOverridingOptions
    ) -> "Reader":
        def subscribe(**events: Any) -> Subscription:
            return node.create_subscription(
                kind,
                topic,
                lambda _: None,
                qos,
                callback_group=_HIDDEN,
                event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False, **events),
                qos_overriding_options=overrides,
            )

        try:
            return cls(subscribe(message_lost=_lost))
        except _rclpy.UnsupportedEventTypeError:
            return cls(subscribe())

    def take_all(self, most: int) -> list[tuple[bytes, MessageInfo]]:
        take, kind = self._handle.take_message, self._type
        messages: list[tuple[bytes, MessageInfo]] = []
        while len(messages) < most and (taken := take(kind, True)) is not None:
            messages.append(taken)
        return messages

    def lost_on_the_way(self) -> int:
        """How many messages the middleware knows never to have reached this subscription."""
        for handler in self._lost_events:
            handler._ready_to_take_data = True
            if status := handler.take_data():
                return int(status.total_count)
        return 0


def _lost(_: object) -> None:
    """Marks the event handler that `lost_on_the_way` polls."""


class WaitSet:
    """Waits for messages on some readers, or for `wake` from any thread."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._guard = GuardCondition(None, _HIDDEN, context)
        self.wake: Callable[[], None] = self._guard.trigger
        self.watch([])

    def watch(self, readers: Sequence[Reader]) -> None:
        self._handles = [reader.subscription.handle for reader in readers]
        self._set = _rclpy.WaitSet(len(readers), 1, 0, 0, 0, 0, self._context.handle)

    def wait(self, seconds: float) -> list[bool]:
        """Whether each reader has a message."""
        wait_set = self._set
        wait_set.clear_entities()
        wait_set.add_guard_condition(self._guard.handle)
        for handle in self._handles:
            wait_set.add_subscription(handle)
        wait_set.wait(int(seconds * 1e9))
        return [wait_set.is_ready("subscription", index) for index in range(len(self._handles))]


def refuse_impossible_transitions(node: LifecycleNode) -> None:
    """Up to Jazzy, rclpy raises when asked for a transition that the state does not have."""
    service = node._service_change_state
    change_state = service.callback

    def change_or_refuse(request: Any, response: Any) -> Any:
        with suppress(_rclpy.RCLError):
            return change_state(request, response)
        return response

    service.callback = change_or_refuse


def destroy_lifecycle_node(node: LifecycleNode) -> None:
    """`destroy_node` leaves the state machine, which keeps the node in the graph."""
    node._state_machine.destroy_when_not_in_use()
    node.destroy_node()
