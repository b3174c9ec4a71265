"""The sample thread: it takes messages straight from DDS, in their order of arrival.

rclpy's executors cost more per message than the whole sample path does, and the fast one queues
an event for each message without bound. So the inputs have a wait set of their own.
"""

import math
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from itertools import compress
from operator import itemgetter
from typing import TypeVar

from rclpy.context import Context

from sdrn_memory.ros.compat import WaitSet
from sdrn_memory.ros.node.workers import fulfil
from sdrn_memory.ros.receive.inbox import Inbox

Result = TypeVar("Result")

# DDS is emptied again after this many deliveries.
BATCH = 128
TICK_SECONDS = 0.1
# Waking up costs more than a message does. So a topic such as an IMU's, which sends more often than
# this and several messages to a sample, does not wake the thread, and is looked at this often.
POLL_SECONDS = 0.025
MESSAGES_TO_A_SAMPLE = 4


class Pump:
    """Runs deliveries, ticks and jobs from one queue on one thread, so none of them needs a lock.

    A job joins the queue only after DDS has been emptied into it. So it comes after every message
    that arrived before it, whatever the clocks say.

    Attributes:
        reached: In a job, the system time (ns) up to which every message has been delivered.
        on_pause: Called after each run of deliveries: before a job, and before DDS is emptied.
        samples: Add one for each sample that is made.
    """

    def __init__(self, context: Context, on_tick: Callable[[], None]) -> None:
        """`on_tick` is a job that comes ten times a second."""
        self._on_tick = on_tick
        self._wait_set = WaitSet(context)
        self.samples = 0
        self.on_pause: Callable[[], None] = lambda: None
        self._inboxes: list[Inbox] = []
        self._awaited: list[Inbox] = []
        self._polled: list[Inbox] = []
        self._rates_since = time.monotonic()
        self._jobs: deque[Callable[[], None]] = deque()
        self._queue: deque[Callable[[], bool | None]] = deque()
        self._running = True
        self.reached = self._emptied_at = time.time_ns()
        self._next_tick = 0.0
        self._give_up_at = math.inf

    def call(self, job: Callable[[], Result]) -> "Future[Result]":
        """From any thread: run `job` on this one, after the messages that have arrived so far."""
        result: Future[Result] = Future()
        self._jobs.append(partial(fulfil, result, job))
        self._wait_set.wake()
        return result

    def hurry(self, seconds: float) -> None:
        """From any thread: after this long, run only jobs, and drop the messages before them."""
        self._give_up_at = min(self._give_up_at, time.monotonic() + seconds)

    def add(self, inbox: Inbox) -> None:
        """Call it from a job or a tick."""
        self._inboxes.append(inbox)
        self._poll_only([])

    def remove(self, inbox: Inbox) -> None:
        """Deliver what was taken from a subscription, and let it go."""
        self._inboxes.remove(inbox)
        self._poll_only([])
        if time.monotonic() >= self._give_up_at:
            inbox.keep_only(0)
        inbox.deliver_all()

    def stop(self) -> None:
        """End `run`. Call it from a job."""
        self._running = False

    def run(self) -> None:
        """If it raises, calling it again goes on with the jobs, and with nothing else."""
        queue = self._queue
        try:
            while self._running:
                self._collect()
                done = 0
                while queue and done < BATCH:
                    was_dropped = queue.popleft()()
                    done += not was_dropped
                self.on_pause()
        except Exception:
            self.hurry(0)
            raise

    def _collect(self) -> None:
        wait = 0.0 if self._queue or self._jobs else max(0.0, self._next_tick - time.monotonic())
        ready = self._wait_set.wait(min(wait, POLL_SECONDS) if self._polled else wait)
        jobs = [self._jobs.popleft() for _ in range(len(self._jobs))]
        now, started = time.monotonic(), time.time_ns()
        if now >= self._give_up_at:
            self._next_tick = now + TICK_SECONDS
            for inbox in self._inboxes:
                inbox.keep_only(0)
            self._poll_only(self._inboxes)
            self._queue += jobs
            return
        if now >= self._next_tick:
            self._next_tick = now + TICK_SECONDS
            jobs += [self._on_tick, self._follow_rates]
        arrived = []
        for inbox in self._inboxes if jobs else (*compress(self._awaited, ready), *self._polled):
            deliver = inbox.deliver_next
            arrived += [(arrival, deliver) for arrival in inbox.fill(self._emptied_at)]
        arrived.sort(key=itemgetter(0))
        self._queue += map(itemgetter(1), arrived)
        if jobs:
            self._queue += [self.on_pause, partial(setattr, self, "reached", started), *jobs]
        self._emptied_at = started

    def _follow_rates(self) -> None:
        if (seconds := time.monotonic() - self._rates_since) < 1:
            return
        many = max(seconds / POLL_SECONDS, MESSAGES_TO_A_SAMPLE * self.samples)
        if (polled := [each for each in self._inboxes if each.taken > many]) != self._polled:
            self._poll_only(polled)
        self._rates_since, self.samples = time.monotonic(), 0
        for inbox in self._inboxes:
            inbox.taken = 0

    def _poll_only(self, polled: list[Inbox]) -> None:
        self._polled = list(polled)
        self._awaited = [each for each in self._inboxes if each not in polled]
        self._wait_set.watch([each.reader for each in self._awaited])
