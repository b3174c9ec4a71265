"""Telling the user how things are: throttled log lines and /diagnostics."""

import time
from collections.abc import Mapping

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from sdrn_memory.inputs import ChannelStatus
from sdrn_memory.memory import Memory
from sdrn_memory.ros.receive import qos
from sdrn_memory.ros.receive.subscriptions import ChannelSubscription

LOG_PERIOD_SECONDS = 10.0


class ThrottledLog:
    """At most one line in ten seconds about each subject. rclpy throttles by line of code."""

    def __init__(self, node: Node) -> None:
        self._logger = node.get_logger()
        self._quiet_until: dict[str, float] = {}

    def warning(self, subject: str, text: str) -> None:
        if self._is_due(subject):
            self._logger.warning(f"{subject}: {text}")

    def error(self, subject: str, text: str) -> None:
        if self._is_due(subject):
            self._logger.error(f"{subject}: {text}")

    def _is_due(self, subject: str) -> bool:
        now = time.monotonic()
        if now < self._quiet_until.get(subject, now):
            return False
        self._quiet_until[subject] = now + LOG_PERIOD_SECONDS
        return True


class Diagnostics:
    """One status for each channel, and one for the store."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._name = node.get_fully_qualified_name().lstrip("/")
        self._failures: dict[str, int] = {}
        self._publisher = qos.advertise(node, DiagnosticArray, "/diagnostics", 10)

    def publish(
        self,
        memory: Memory,
        channels: Mapping[str, ChannelStatus],
        subscriptions: Mapping[str, ChannelSubscription],
    ) -> None:
        if not self._publisher.get_subscription_count():
            return
        statuses = [
            self._channel_status(name, channels[name], subscription)
            for name, subscription in subscriptions.items()
        ]
        message = DiagnosticArray(status=[*statuses, self._store_status(memory)])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)

    def close(self) -> None:
        self._node.destroy_publisher(self._publisher)

    def _channel_status(
        self, name: str, status: ChannelStatus, subscription: ChannelSubscription
    ) -> DiagnosticStatus:
        dropped = status.dropped + subscription.losses.lost
        failures = status.rejected + dropped
        is_failing = failures > self._failures.get(name, 0)
        self._failures[name] = failures
        level = DiagnosticStatus.WARN
        if status.misconfigured:
            level, text = DiagnosticStatus.ERROR, status.problem
        elif subscription.fault:
            text = subscription.fault
        elif is_failing:
            text = status.problem or "messages are being dropped"
        elif status.silent or status.age is None:
            text = f"{subscription.topic} is silent"
        else:
            level, text = DiagnosticStatus.OK, "ok"
        values = {
            "topic": subscription.topic,
            "rate": f"{status.rate:.2f}",
            "age": "" if status.age is None else f"{status.age:.2f}",
            "received": status.received,
            "rejected": status.rejected,
            "dropped": dropped,
            "frame_id": status.frame_id,
            "last_problem": status.problem,
        }
        return self._status(f"channel {name}", level, text, values)

    def _store_status(self, memory: Memory) -> DiagnosticStatus:
        status = memory.status()
        values = {
            "path": memory.path,
            "bytes": status.bytes,
            "unsaved_age": f"{status.unsaved_age:.2f}",
            "samples": memory.network.samples,
            "categories": len(memory.network),
            "learning": memory.learning,
        }
        level = DiagnosticStatus.ERROR if status.error else DiagnosticStatus.OK
        return self._status("store", level, status.error or "ok", values)

    def _status(
        self, part: str, level: bytes, text: str, values: Mapping[str, object]
    ) -> DiagnosticStatus:
        return DiagnosticStatus(
            level=level,
            name=f"{self._name}: {part}",
            message=text,
            hardware_id=self._name,
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
