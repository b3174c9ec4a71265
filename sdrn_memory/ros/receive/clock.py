"""The node's time, read without a call into rcl for each message."""

from rclpy.node import Node
from rosgraph_msgs.msg import Clock

from sdrn_memory.ros.compat import Reader
from sdrn_memory.ros.interface.convert import nanoseconds, time_message
from sdrn_memory.ros.receive.decoding import decoder
from sdrn_memory.ros.receive.inbox import Inbox
from sdrn_memory.ros.receive.pump import Pump
from sdrn_memory.ros.receive.qos import DDS_DEPTH


class ReceiveClock:
    """Turns the system time at which something arrived into the node's time, in nanoseconds."""

    def __init__(self, node: Node, pump: Pump) -> None:
        self.simulated: bool = node.get_parameter("use_sim_time").value
        self._simulated_ns = 0
        # rclpy's own /clock subscription moves to the pump, where it stays in order with the
        # inputs, and where a simulator's 1 kHz costs little.
        for subscription in node.subscriptions:
            if subscription.topic_name == node.resolve_topic_name("/clock"):
                self._set_node_clock = subscription.callback
                self._decode = decoder("rosgraph_msgs/Clock")
                pump.add(Inbox(Reader(subscription), DDS_DEPTH, self._on_clock))

    @property
    def is_waiting(self) -> bool:
        """Whether time is simulated and has not begun."""
        return self.simulated and not self._simulated_ns

    def at(self, system_ns: int) -> int:
        return self._simulated_ns if self.simulated else system_ns

    def update_node(self) -> None:
        """Bring the node's own clock, which stamps only the diagnostics, up to date."""
        if self._simulated_ns:
            self._set_node_clock(Clock(clock=time_message(self._simulated_ns)))

    def _on_clock(self, data: bytes, arrival: int) -> None:
        if (message := self._decode(data)) and message.clock.sec >= 0:
            self._simulated_ns = nanoseconds(message.clock)
