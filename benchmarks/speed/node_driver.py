"""Feeds a node over DDS and times its answers, with as little work of its own as rclpy allows."""

import struct
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from rclpy.impl.implementation_singleton import rclpy_implementation as _rclpy
from rclpy.node import Node
from rclpy.serialization import serialize_message
from sdrn_memory.msg import Feature

from benchmarks.speed.bare_node import DEPTH
from sdrn_memory.core.limits import SECOND
from sdrn_memory.ros.interface.convert import doubles

IN_FLIGHT = 200
PATIENCE_SECONDS = 300
# A serialised message that starts with a header has its stamp after four bytes.
STAMP = struct.Struct("<iI")


class Driver:
    def __init__(self, node: Node, answer_type: type, samples: dict[str, np.ndarray]) -> None:
        self._node = node
        self._answers = node.create_subscription(
            answer_type, "sdrn_memory/category", lambda _: None, DEPTH
        )
        self._messages = {
            node.create_publisher(Feature, topic, DEPTH): [
                serialize_message(Feature(values=doubles(row))) for row in rows
            ]
            for topic, rows in samples.items()
        }
        self._wait_set = _rclpy.WaitSet(1, 0, 0, 0, 0, 0, node.context.handle)
        self._sent = 0

    def first_answer(self) -> None:
        """Send until an answer comes, and then let the rest come too."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not all(each.get_subscription_count() for each in self._messages):
            time.sleep(0.01)
        time.sleep(0.2 * (len(self._messages) > 1))  # A topic that starts late is never paired.
        while not self._take(0.01):
            if time.monotonic() > deadline:
                raise TimeoutError("the node does not answer")
            self._send()

    def settle(self, seconds: float) -> None:
        time.sleep(seconds)
        self._take(0)

    def rate(self, count: int) -> float:
        """Samples a second, with every one answered."""
        sent = answered = 0
        start = time.perf_counter()
        while answered < count:
            while sent < min(count, answered + IN_FLIGHT):
                self._send()
                sent += 1
            if not (taken := self._take(10)):
                raise TimeoutError(f"{sent - answered} samples were lost")
            answered += len(taken)
        return count / (time.perf_counter() - start)

    def latencies(self, count: int, meanwhile: Callable[[], None]) -> np.ndarray:
        """Seconds from each sample's publishing to its answer, at 1 kHz."""
        sent_at: list[float] = []
        answered_at: list[float] = []
        start = time.perf_counter()
        while len(answered_at) < count:
            due = start + len(sent_at) / 1000 - time.perf_counter()
            if len(sent_at) < count and due <= 0:
                meanwhile()
                sent_at.append(time.perf_counter())
                self._send()
            elif due < -10:
                raise TimeoutError("samples were lost")
            else:
                answered_at += self._take(due if len(sent_at) < count else 1)
        return np.subtract(answered_at, sent_at)

    def _send(self) -> None:
        stamp = STAMP.pack(*divmod(time.time_ns(), SECOND))
        for publisher, messages in self._messages.items():
            message = messages[self._sent % len(messages)]
            publisher.publish(message[:4] + stamp + message[4 + STAMP.size :])
        self._sent += 1

    def _take(self, seconds: float) -> Sequence[float]:
        """The times at which the waiting answers were taken."""
        handle = self._answers.handle
        self._wait_set.clear_entities()
        self._wait_set.add_subscription(handle)
        self._wait_set.wait(int(seconds * 1e9))
        times = []
        while handle.take_message(self._answers.msg_type, True) is not None:
            times.append(time.perf_counter())
        return times


class Caller:
    """Keeps one request of a service under way, with at most ten a second."""

    def __init__(self, node: Node, kind: Any, name: str, /, **fields: Any) -> None:
        self.answered = 0
        self._client = node.create_client(kind, f"sdrn_memory/{name}")
        self._client.wait_for_service()
        self._kind, self._request = kind, kind.Request(**fields)
        self._is_waiting, self._next = False, 0.0

    def __call__(self) -> None:
        if self._is_waiting:
            header, response = self._client.handle.take_response(self._kind.Response)
            if header is not None:
                if not response.success:
                    raise RuntimeError(response.message)
                self._is_waiting, self.answered = False, self.answered + 1
        elif time.monotonic() >= self._next:
            self._is_waiting, self._next = True, time.monotonic() + 0.1
            self._client.handle.send_request(self._request)
