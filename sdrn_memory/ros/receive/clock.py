"""The node's time, read without a call into rcl for each message."""

from typing import Any

from rclpy.node import Node

from sdrn_memory.ros.interface.convert import nanoseconds
from sdrn_memory.ros.receive.pump import PUMPED, Pump


class ReceiveClock:
    """Turns the system time at which something arrived into the node's time, in nanoseconds."""

    def __init__(self, node: Node, pump: Pump) -> None:
        self.simulated: bool = node.get_parameter("use_sim_time").value
        self._simulated_ns = 0
        # rclpy's own /clock subscription moves to the pump, where it stays in order with the
        # inputs, and where a simulator's 1 kHz costs little.
        for subscription in node.subscriptions:
            if subscription.topic_name == node.resolve_topic_name("/clock"):
                subscription.callback_group = PUMPED
                self._set_node_clock = subscription.callback
                pump.add(subscription, self._on_clock)

    @property
    def is_waiting(self) -> bool:
        """Whether time is simulated and has not begun."""
        return self.simulated and not self._simulated_ns

    def at(self, system_ns: int) -> int:
        return self._simulated_ns if self.simulated else system_ns

    def _on_clock(self, message: Any, arrival: int, sequence: int | None) -> None:
        self._simulated_ns = nanoseconds(message.clock)
        self._set_node_clock(message)
