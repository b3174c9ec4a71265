"""One subscription's messages, between DDS and their delivery."""

import time
from collections import deque
from collections.abc import Callable

from sdrn_memory.ros.compat import Reader
from sdrn_memory.ros.receive.arrivals import ArrivalTimes
from sdrn_memory.ros.receive.losses import LossCounter

# The serialised message, and when it arrived (system time, ns).
Deliver = Callable[[bytes, int], None]


class Inbox:
    """A queue of at most `depth` messages. It is ours so that what overflows can be counted."""

    def __init__(self, reader: Reader, depth: int, deliver: Deliver) -> None:
        self.reader = reader
        self.losses = LossCounter()
        self.last_arrival = self.taken = 0
        self._depth, self._deliver = depth, deliver
        self._dds_depth: int = max(1, reader.subscription.qos_profile.depth)
        self._arrivals = ArrivalTimes()
        self._waiting: deque[tuple[bytes, int]] = deque()
        self._overflowed = 0
        # Calls of `deliver_next` whose message is gone.
        self._skips = 0

    @property
    def lost(self) -> int:
        return self._overflowed + self.losses.total(self.reader.lost_on_the_way())

    def fill(self, after: int) -> list[int]:
        """Take what DDS holds, and give its arrival times. Call `deliver_next` once for each."""
        taking = time.time_ns()
        if not (taken := self.reader.take_all(self._dds_depth)):
            return []
        data, infos = zip(*taken, strict=True)
        now = time.time_ns()
        after = min(max(after, self.last_arrival), now)  # The system clock may have been set back.
        arrivals = self._arrivals.of(infos, after, taking, now)
        self.last_arrival = arrivals[-1]
        self.taken += len(taken)
        self.losses.took(infos, len(taken) == self._dds_depth)
        self._waiting.extend(zip(data, arrivals, strict=True))
        if len(self._waiting) > self._depth:
            self.keep_only(self._depth)
        return arrivals

    def deliver_next(self) -> bool:
        """Returns whether the message whose turn it was had been dropped."""
        if self._skips:
            self._skips -= 1
            return True
        if self._waiting:
            self._deliver(*self._waiting.popleft())
        return False

    def deliver_all(self) -> None:
        while self._waiting:
            self.deliver_next()

    def keep_only(self, count: int) -> None:
        """Drop the oldest messages."""
        for _ in range(len(self._waiting) - count):
            self._waiting.popleft()
            self._overflowed += 1
            self._skips += 1
