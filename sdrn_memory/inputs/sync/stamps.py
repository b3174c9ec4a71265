"""Judges a run of header stamps: usable, useless, merely late, or a jump of the clock."""

from collections.abc import Callable, Sequence
from typing import Any

from sdrn_memory.core.limits import SECOND

JUMP = SECOND // 2
_HOLD = SECOND
_HOUR = 3600 * SECOND
_BURST_LENGTH = 100
BURST_PATIENCE = 3

Entry = tuple[Any, int, Any]
"""A stamp or None, the time received, and a vector."""


class StampChecker:
    """Passes each item on as (stamp or None, time received, item, whether the clock jumped back).

    A stamp that is zero, far back or far ahead is held until the next shows what it meant: zero
    may be the start of a simulation or a driver that sets no stamps, and one stray is not a jump.
    """

    def __init__(self, sink: Callable[[int | None, int, Any, bool], None], high: int = -1) -> None:
        self.high = high
        self._sink = sink
        self._held: Entry | None = None
        self._usual = True
        self._after_zero = self._after_late = self._stuck = False
        self._repeats = self._repeats_since = 0

    def add(self, stamp: int | None, received: int, item: Any) -> None:
        """Take the next item; `stamp` is None if it has no header."""
        if self._usual and stamp and 0 < stamp - self.high < _HOUR:
            self.high = stamp
            self._sink(stamp, received, item, False)
        elif stamp is None or stamp < 0:
            self._sink(None, received, item, False)
        else:
            self._add_unusual(stamp, received, item)

    def expire(self, now: int | None) -> None:
        """Pass on a held item that has waited long enough, or in any case if `now` is None."""
        if self._held and (now is None or now - self._held[1] > _HOLD):
            self._release(0)

    def _add_unusual(self, stamp: int, received: int, item: Any) -> None:
        if self._held:
            self._release(stamp)
        self._usual = False
        after_zero, after_late = self._after_zero, self._after_late
        self._after_zero, self._after_late = stamp == 0, False
        if (stamp == 0 and after_zero) or (self._stuck and abs(stamp - self.high) <= SECOND):
            self._sink(None, received, item, False)
        elif self.high >= 0 and stamp - self.high >= _HOUR:
            self._held = (stamp, received, item)
        elif stamp > max(self.high, 0):
            self.high, self._usual, self._stuck, self._repeats = stamp, True, False, 0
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
            self._held = (stamp, received, item)

    def _release(self, following: int) -> None:
        (stamp, received, item), self._held = self._held or (0, 0, None), None
        could_be_real = stamp or 0 < following < _HOUR
        if stamp - self.high >= _HOUR:
            wild = 0 < following < stamp - _HOUR // 2
            self.high = self.high if wild else stamp
            self._sink(None if wild else stamp, received, item, False)
        elif could_be_real and 0 < following < self.high - JUMP // 2:
            self._jump(stamp, received, item)
        elif stamp or (could_be_real and self.high < 0):
            self._after_late = stamp > 0
            self._sink(stamp, received, item, False)
        else:
            self._sink(None, received, item, False)

    def _jump(self, stamp: int, received: int, item: Any) -> None:
        self.high, self._stuck, self._repeats = stamp, False, 0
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
