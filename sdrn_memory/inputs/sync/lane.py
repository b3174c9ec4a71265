"""One channel's messages that are not yet in a sample, and its value at any moment."""

from collections import deque
from collections.abc import Callable, Iterator
from enum import IntEnum
from itertools import chain

import numpy as np

from sdrn_memory.core.limits import SECOND
from sdrn_memory.core.pose import position_size
from sdrn_memory.inputs.options import CAMERA, TF, WORDS, Source, Vector
from sdrn_memory.inputs.sync.reducers import reducer
from sdrn_memory.inputs.sync.stamps import Entry

NEVER = -(2**63)
_PAST_POSITIONS = 3000
_TIMELY_WORDS = SECOND // 2


class Role(IntEnum):
    """Who sets the pace: the live channels of the lowest role."""

    MEASUREMENT = 0
    INTERPOLATED = 1  # TF, which has a value for any time.
    OCCASIONAL = 2  # States, frames and words, none of which may be skipped.


class Lane:
    """Its queue holds (time, time received, value).

    Attributes:
        awaited: Whether samples wait for this channel; not while it is dead or nearly silent.
        by_arrival: Whether its times come from arrival, so that none can still be on its way.
        heard: When its last message was received.
        newest, taken: The time of its last message, and of the last that went into a sample.
        value: What the last sample took from it.
        past: For a place, the latest entries that have left the queue.
    """

    def __init__(self, source: Source, topic: str, report: Callable[[str], None]) -> None:
        self.topic, self.report = topic, report
        self.name, self.hold, self.required = source.name, source.hold, source.required
        self.reduce, self._is_latest = reducer(source.reduce), source.reduce == ("latest",)
        self.queue: deque[Entry] = deque()
        self.past: deque[Entry] = deque(maxlen=0)
        self.kind, self.role = "", Role.MEASUREMENT
        self.awaited = self.is_regular = True
        self.by_arrival = False
        self.heard = self.newest = self.taken = self.samples_when_heard = NEVER
        self.period = self.dropped = self.capacity = 0
        self.value: Vector = None

    def become(self, kind: str) -> None:
        """Take on what the channel has turned out to deliver."""
        self.kind, self.capacity = kind, 0
        self.past = deque(maxlen={TF: 1, "place": _PAST_POSITIONS}.get(kind, 0))
        self.is_regular = kind not in (CAMERA, WORDS)
        self.awaited &= self.is_regular
        if kind == TF:
            self.role = Role.INTERPOLATED
        elif kind == "discrete" or not (self.is_regular or self.required):
            self.role = Role.OCCASIONAL
        else:
            self.role = Role.MEASUREMENT

    @property
    def is_missed(self) -> bool:
        """Whether it ought to speak, and samples are being made without waiting for it."""
        return self.is_regular and not self.awaited

    def drop(self, count: int, why: str) -> None:
        """Count good messages that reach no sample."""
        self.dropped += count
        self.report(f"message on {self.topic} dropped: {why}")

    def clear(self) -> None:
        """Forget all times and values."""
        if self.queue and self.kind != TF:
            self.drop(len(self.queue), "no sample followed it")
        self.queue.clear()
        self.past.clear()
        self.newest = self.taken = NEVER
        self.value = None

    def news(self, until: int, present: int, timeout: int) -> list[Entry]:
        """The entries that a sample made at `until` would skip over, or put out of place."""
        found, previous = [], self.value
        for entry in self._until(until):
            time, _, value = entry
            if self.kind == WORDS:
                is_news = time < present - _TIMELY_WORDS
            elif self.kind == CAMERA:
                is_news = value is not previous and (time < until or time <= present)
            else:
                is_news = previous is None or tuple(value) != tuple(previous)
            if is_news:
                found.append(entry)
            previous = value
        # That sample will have the last state, unless it is stale by then.
        is_in_sample = self.kind == "discrete" and found and until - time <= timeout
        return found[:-1] if is_in_sample else found

    def at(self, time: int, timeout: int) -> Vector | None:
        """Its value then, whether that is past or still queued; None if it has none."""
        if self.kind == TF:
            return self._pose_at(time, timeout)
        before: Entry | None = None
        if self._is_latest:
            before = next(chain(reversed(list(self._until(time))), self._past_until(time)), None)
        then, _, value = before or (self.taken, 0, self.value)
        if value is not None and self.kind == "place" and before:
            return self._between(before, time, timeout)
        return value if self.hold or abs(time - then) <= timeout else None

    def _until(self, time: int) -> Iterator[Entry]:
        for entry in self.queue:
            if entry[0] > time:
                return
            yield entry

    def _past_until(self, time: int) -> Iterator[Entry]:
        return (entry for entry in reversed(self.past) if entry[0] <= time)

    def _between(self, before: Entry, time: int, timeout: int) -> Vector | None:
        """The position is interpolated, and the rest is the nearer message's."""
        after = next((each for each in chain(self.past, self.queue) if each[0] > time), None)
        if after is None or after[0] - before[0] > timeout:
            return before[2] if self.hold or time - before[0] <= timeout else None
        share, axes = (time - before[0]) / (after[0] - before[0]), position_size(len(before[2]))
        first, second = np.array([before[2], after[2]], np.float64)
        result = (first if share < 0.5 else second).copy()
        result[:axes] = first[:axes] + (second - first)[:axes] * share
        return result

    def _pose_at(self, time: int, timeout: int) -> Vector | None:
        pose = None
        if entries := self.queue or self.past:
            then, _, history = entries[0]
            if not self.by_arrival:
                pose = history.after(time - then)
            elif time - then <= timeout or history.is_constant:
                pose = history.after(min(time - then, 0))
        return self.value if pose is None and self.hold else pose
