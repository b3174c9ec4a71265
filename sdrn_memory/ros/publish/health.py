"""Telling the user how things are: throttled log lines and /diagnostics."""

import time
from collections.abc import Mapping, Sequence

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from sdrn_memory.inputs import ChannelStatus, Pipeline
from sdrn_memory.memory import Memory, Status
from sdrn_memory.ros.receive import qos
from sdrn_memory.ros.receive.subscriptions import TopicSubscription

LOG_PERIOD_SECONDS = 10.0
REPORT_SECONDS = 1.0
SILENCE_SECONDS = 3.0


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


class Health:
    """Each second: a status for each channel and one for the store, and log lines on trouble.

    Attributes:
        has_output: Set it when a category is published.
    """

    def __init__(self, node: Node, log: ThrottledLog) -> None:
        self._node, self._log = node, log
        self._name = node.get_fully_qualified_name().lstrip("/")
        self._publisher = qos.advertise(node, DiagnosticArray, "/diagnostics", 10)
        self._next_report = 0.0
        self.restart()

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._next_report

    def restart(self) -> None:
        """The subscriptions are new."""
        self.has_output = False
        self._last_output = time.monotonic()
        self._failures: dict[str, int] = {}
        self._lost: dict[str, int] = {}

    def report(
        self,
        memory: Memory,
        pipeline: Pipeline,
        subscriptions: Sequence[TopicSubscription],
        now_ns: int,
        lacks_clock: bool,
    ) -> None:
        now = time.monotonic()
        self._next_report = now + REPORT_SECONDS
        if self.has_output:
            self.has_output, self._last_output = False, now
        inputs = {
            name: each
            for each in subscriptions
            if not each.topic.optional
            for name in each.topic.channels
        }
        store = memory.status()
        if self._publisher.get_subscription_count():
            channels = pipeline.status()
            statuses = [self._channel_status(name, channels[name], inputs[name]) for name in inputs]
            message = DiagnosticArray(status=[*statuses, self._store_status(memory, store)])
            message.header.stamp = self._node.get_clock().now().to_msg()
            self._publisher.publish(message)
        if store.error:
            self._log.error("store", store.error)
        if inputs and now - self._last_output > SILENCE_SECONDS:
            reasons = [
                f"channel {name}: {each.fault}" for name, each in inputs.items() if each.fault
            ]
            if lacks_clock:
                reasons.append("use_sim_time is set, but nothing has arrived on /clock")
            elif reason := pipeline.why_silent(now_ns):
                reasons.append(reason)
            if reasons:
                self._log.warning("no categories", "; ".join(reasons))
        for name, subscription in inputs.items():
            if (lost := subscription.lost) != self._lost.get(name, 0):
                self._lost[name] = lost
                self._log.warning(
                    f"channel {name}", f"{lost} messages lost so far, as under overload"
                )

    def close(self) -> None:
        self._node.destroy_publisher(self._publisher)

    def _channel_status(
        self, name: str, status: ChannelStatus, subscription: TopicSubscription
    ) -> DiagnosticStatus:
        dropped = status.dropped + subscription.lost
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
            text = f"{subscription.name} is silent"
        elif status.notice:
            text = status.notice
        else:
            level, text = DiagnosticStatus.OK, "ok"
        values = {
            "topic": subscription.name,
            "rate": f"{status.rate:.2f}",
            "age": "" if status.age is None else f"{status.age:.2f}",
            "received": status.received,
            "rejected": status.rejected,
            "dropped": dropped,
            "frame_id": status.frame_id,
            "last_problem": status.problem,
            "notice": status.notice,
        }
        return self._status(f"channel {name}", level, text, values)

    def _store_status(self, memory: Memory, status: Status) -> DiagnosticStatus:
        values = {
            "path": memory.path,
            "bytes": status.bytes,
            "unsaved_age": f"{status.unsaved_age:.2f}",
            "samples": memory.network.samples,
            "categories": len(memory.network),
            "learning": memory.learning,
            "map": memory.map,
        }
        level = DiagnosticStatus.WARN if status.notice else DiagnosticStatus.OK
        if status.error:
            level = DiagnosticStatus.ERROR
        return self._status("store", level, status.error or status.notice or "ok", values)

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
