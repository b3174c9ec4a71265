"""Judges a run of header stamps: usable, useless, merely late, or a jump of the clock."""

from collections.abc import Callable, Sequence
from typing import Any

from sdrn_memory.core.limits import SECOND

JUMP = SECOND // 2
_HOLD = SECOND
_HOUR = 3600 * SECOND
_FIRST_STRAY = 5 * SECOND
_BURST_LENGTH = 100
BURST_PATIENCE = 3

Entry = tuple[Any, int, Any]
"""A stamp or None, the time received, and a vector."""


class StampChecker:
    """Passes each item on as (stamp or None, time received, item, whether the clock jumped back).

    A stamp that is zero, far back or far ahead is held until the next shows what it meant: zero
    may be the start of a simulation or a driver that sets no stamps, and one stray is not a jump.
    In a stream that runs ahead of its stamps nothing is far ahead, and a stray is seen afterwards.
    """

    def __init__(self, sink: Callable[[int | None, int, Any, bool], None], high: int = -1) -> None:
        self.high = high
        self._sink = sink
        self.held: Entry | None = None
        self._usual = True
        # The stamp before `high`, when `high` was received, and whether that was in real time.
        self._before, self._received, self._is_real_time = high, 0, False
        self._after_zero = self._after_late = self._stuck = False
        self._repeats = self._repeats_since = 0

    def add(self, stamp: int | None, received: int, item: Any) -> None:
        """Take the next item; `stamp` is None if it has no header."""
        if self._usual and stamp and 0 < (step := stamp - self.high) < JUMP:
            self._is_real_time = 2 * (received - self._received) > step
            self._before, self.high, self._received = self.high, stamp, received
            self._sink(stamp, received, item, False)
        elif stamp is None or stamp < 0:
            self._sink(None, received, item, False)
        else:
            self._add_unusual(stamp, received, item)

    def expire(self, now: int | None) -> None:
        """Pass on a held item that has waited long enough, or in any case if `now` is None."""
        if self.held and (now is None or now - self.held[1] > _HOLD):
            self._release(0)

    def _add_unusual(self, stamp: int, received: int, item: Any) -> None:
        if self.held:
            self._release(stamp)
        self._usual = False
        after_zero, after_late = self._after_zero, self._after_late
        self._after_zero, self._after_late = stamp == 0, False
        if (stamp == 0 and after_zero) or (self._stuck and abs(stamp - self.high) <= SECOND):
            self._sink(None, received, item, False)
        elif self.high >= 0 and self._is_far_ahead(stamp, received):
            self.held = (stamp, received, item)
        elif stamp > max(self.high, 0) or max(self._before, 0) < stamp <= self.high - JUMP:
            self._advance(stamp, received)
            self._sink(stamp, received, item, False)
        elif stamp and stamp > self.high - JUMP:
            self._repeats += 1
            if self._repeats == 1:
                self._repeats_since = received
            self._stuck = self._repeats > 2 and received - self._repeats_since > SECOND
            self._sink(stamp, received, item, False)
        elif stamp and after_late:
            self._jump(stamp, received, item)
        else:
            self.held = (stamp, received, item)

    def _is_far_ahead(self, stamp: int, received: int) -> bool:
        step = stamp - self.high
        return step >= _HOUR or (self._is_real_time and step - (received - self._received) >= JUMP)

    def _advance(self, stamp: int, received: int) -> None:
        self._is_real_time = self.high >= 0 and 2 * (received - self._received) > stamp - self.high
        # A first stamp may be a stray one too, by a few seconds.
        self._before = min(self.high, stamp) if self.high >= 0 else stamp - _FIRST_STRAY
        self.high, self._received = stamp, received
        self._usual, self._stuck, self._repeats = True, False, 0

    def _release(self, following: int) -> None:
        (stamp, received, item), self.held = self.held or (0, 0, None), None
        could_be_real = stamp or 0 < following < _HOUR
        if stamp > max(self.high, 0):
            wild = 0 < following < stamp - JUMP // 2
            if not wild:
                self._advance(stamp, received)
            self._sink(None if wild else stamp, received, item, False)
        elif could_be_real and 0 < following < self.high - JUMP // 2:
            self._jump(stamp, received, item)
        elif stamp or (could_be_real and self.high < 0):
            self._after_late = stamp > 0
            self._sink(stamp, received, item, False)
        else:
            self._sink(None, received, item, False)

    def _jump(self, stamp: int, received: int, item: Any) -> None:
        self.high = self._before = stamp
        self._received, self._stuck, self._repeats = received, False, 0
        self._sink(stamp, received, item, True)


def has_waited(queue: Sequence[Entry], now: int, wait: int) -> bool:
    """Whether the oldest entry has waited longer than `wait`, or thrice that in a burst.

    A publisher that runs far ahead of its stamps may send all of one topic before the next.
    """
    if not queue or now - queue[0][1] <= wait:
        return False
    (first, oldest, _), (last, newest, _) = queue[0], queue[-1]
    burst = len(queue) > _BURST_LENGTH and abs((last or 0) - (first or 0)) > 2 * (newest - oldest)
    return not burst or now - oldest > BURST_PATIENCE * wait
