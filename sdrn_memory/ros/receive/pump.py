"""The sample thread: it takes messages straight from DDS, in their order of arrival.

rclpy's executors cost more per message than the whole sample path does, and the fast one queues
an event for each message without bound. So the inputs have a wait set of their own.
"""

import math
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from operator import itemgetter
from typing import Any, TypeVar

from rclpy.callback_groups import CallbackGroup
from rclpy.context import Context
from rclpy.guard_condition import GuardCondition
from rclpy.impl.implementation_singleton import rclpy_implementation as _rclpy
from rclpy.subscription import Subscription

from sdrn_memory.core.limits import SECOND
from sdrn_memory.ros.node.workers import fulfil

Result = TypeVar("Result")
# The message, when it arrived (system time, ns), and its publisher's sequence number if known.
Deliver = Callable[[Any, int, int | None], None]

BATCH = 64
TICK_SECONDS = 0.1
# How long a job waits for the messages that arrived before it.
CATCH_UP_NS = SECOND


class _HiddenFromExecutor(CallbackGroup):  # type: ignore[misc]
    def can_execute(self, entity: object) -> bool:
        return False


PUMPED = _HiddenFromExecutor()


class _Source:
    def __init__(self, subscription: Subscription, deliver: Deliver) -> None:
        self.handle = subscription.handle
        self.message_type = subscription.msg_type
        self.deliver = deliver
        self.waiting: deque[tuple[int, Deliver, Any, int | None]] = deque()

    def take(self, not_before: int) -> None:
        """Messages that DDS held back behind a lost one count as arriving with it."""
        arrival = self.waiting[-1][0] if self.waiting else not_before
        while len(self.waiting) < BATCH:
            taken = self.handle.take_message(self.message_type, False)
            if taken is None:
                return
            message, info = taken
            arrival = max(arrival, info["received_timestamp"] or time.time_ns())
            sequence = info["publication_sequence_number"]
            self.waiting.append((arrival, self.deliver, message, sequence))


class Pump:
    """Delivers messages, ticks and jobs on one thread, so that none of them needs a lock."""

    def __init__(self, context: Context, on_tick: Callable[[int], None]) -> None:
        """`on_tick` is given the system time (ns) up to which every message has been delivered."""
        self._context = context
        self._on_tick = on_tick
        self._wake = GuardCondition(None, PUMPED, context)
        self._sources: dict[Subscription, _Source] = {}
        self._jobs: deque[tuple[int, Callable[[], Any], Future[Any]]] = deque()
        self._running = True
        self._delivered_until = 0
        self._resize_wait_set()

    def call(self, job: Callable[[], Result]) -> "Future[Result]":
        """From any thread: run `job` on this one, after the messages that have arrived so far."""
        result: Future[Result] = Future()
        self._jobs.append((time.time_ns(), job, result))
        self._wake.trigger()
        return result

    def add(self, subscription: Subscription, deliver: Deliver) -> None:
        """Serve a subscription of the `PUMPED` callback group. Call it from a job or a tick."""
        self._sources[subscription] = _Source(subscription, deliver)
        self._resize_wait_set()

    def remove(self, subscription: Subscription) -> None:
        """Deliver what was taken from a subscription, and let it go."""
        for arrival, deliver, message, sequence in self._sources.pop(subscription).waiting:
            deliver(message, arrival, sequence)
        self._resize_wait_set()

    def stop(self) -> None:
        """End `run`. Call it from a job."""
        self._running = False

    def run(self) -> None:
        next_tick = 0.0
        behind = False
        while self._running:
            started = time.time_ns()
            # The system clock may have been set back.
            self._delivered_until = min(self._delivered_until, started)
            wait = 0.0 if behind or self._jobs else max(0.0, next_tick - time.monotonic())
            horizon = self._deliver_round(wait)
            behind = horizon < math.inf
            self._delivered_until = int(min(horizon, started))
            if self._jobs:
                self._run_job(max(self._delivered_until, started - CATCH_UP_NS), behind)
            elif time.monotonic() >= next_tick:
                next_tick = time.monotonic() + TICK_SECONDS
                self._on_tick(self._delivered_until)

    def _deliver_round(self, wait_seconds: float) -> float:
        """Deliver one batch. Returns the arrival time reached, or infinity if nothing is left."""
        sources = self._sources.values()
        wait_set = self._wait_set
        wait_set.clear_entities()
        wait_set.add_guard_condition(self._wake.handle)
        for source in sources:
            wait_set.add_subscription(source.handle)
        wait_set.wait(int(wait_seconds * 1e9))

        # A full batch hides later messages of its topic, which must not be overtaken.
        horizon = math.inf
        for index, source in enumerate(sources):
            if wait_set.is_ready("subscription", index):
                source.take(self._delivered_until)
            if len(source.waiting) == BATCH:
                horizon = min(horizon, source.waiting[-1][0])
        due = []
        for source in sources:
            while source.waiting and source.waiting[0][0] <= horizon:
                due.append(source.waiting.popleft())
        due.sort(key=itemgetter(0))
        for arrival, deliver, message, sequence in due:
            deliver(message, arrival, sequence)
        return horizon

    def _run_job(self, asked_before: int, behind: bool) -> None:
        asked, job, result = self._jobs[0]
        if asked > asked_before and behind:
            return
        self._jobs.popleft()
        fulfil(result, job)

    def _resize_wait_set(self) -> None:
        self._wait_set = _rclpy.WaitSet(len(self._sources), 1, 0, 0, 0, 0, self._context.handle)
