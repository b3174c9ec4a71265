"""Puts the messages of all channels on one clock, for the sampler."""

from collections.abc import Callable
from enum import Enum, auto
from functools import partial

from sdrn_memory.core.limits import SECOND
from sdrn_memory.inputs.options import Sampling, Vector
from sdrn_memory.inputs.sync.sampler import NEVER, Lane, Sampler
from sdrn_memory.inputs.sync.stamps import Entry, StampChecker, has_waited

_SURELY_ANOTHER_CLOCK = 30 * 24 * 3600 * SECOND


class _Timing(Enum):
    UNDECIDED = auto()
    BY_STAMP = auto()
    BY_ARRIVAL = auto()


_UNDECIDED, _BY_STAMP, _BY_ARRIVAL = _Timing


class _Track:
    """How a channel is timed, and its messages that wait for that to be decided."""

    def __init__(self, lane: Lane) -> None:
        self.lane = lane
        self.timing = _UNDECIDED
        self.jumped = False
        self.strays = 0
        self.pending: list[Entry] = []
        self.jumps: set[int] = set()

    def stamps(self) -> tuple[int, int] | None:
        """The first and last stamp of the pending messages, if they have stamps."""
        first, last = self.pending[0][0], self.pending[-1][0]
        return None if first is None else (first, max(first, last or 0))


class Timeline:
    """Times a channel by its stamps if they agree with the others', and else by arrival.

    When every live, stamped channel has jumped back, the sampler starts anew. When only one has,
    or one runs far ahead, that one has another clock.

    Attributes:
        inlets: For each channel, a function of (stamp or None, time received, vector).
        lag: Time received minus time on the timeline.
    """

    def __init__(
        self, sampler: Sampler, sampling: Sampling, jump: Callable[[], None], high: int, lag: int
    ) -> None:
        self.lag = lag
        self._sampler, self._sampling, self._jump = sampler, sampling, jump
        self._timeout, self._wait = sampling.timeout_ns, sampling.wait_ns
        self._tracks = [_Track(lane) for lane in sampler.lanes]
        self._checkers = [StampChecker(partial(self._add, track), high) for track in self._tracks]
        self.inlets = [checker.add for checker in self._checkers]
        self._reference: _Track | None = None
        self._running = self._deciding = False

    @property
    def follows_stamps(self) -> bool:
        """Whether stamps keep the time, and so will show a jump of the clock."""
        return any(checker.high >= 0 for checker in self._checkers)

    def expire(self, now: int) -> None:
        """Take the decisions that have waited long enough."""
        for checker in self._checkers:
            checker.expire(now)
        self._decide(now)
        self._retime_runaways(now)
        self._sampler.expire(now)

    def finish(self) -> None:
        """Emit what is pending."""
        for checker in self._checkers:
            checker.expire(None)
        self._decide(None)
        self._sampler.flush()

    def restart(self) -> None:
        """Close this stretch of time; the next messages begin another."""
        self._sampler.flush()
        self._sampler.clear()
        self._jump()
        self._running, self._reference = False, None
        for track in self._tracks:
            track.timing, track.jumped = _UNDECIDED, False

    def _add(
        self, track: _Track, stamp: int | None, received: int, vector: Vector, jumped: bool
    ) -> None:
        lane = track.lane
        if track.timing is _BY_STAMP and stamp is not None and not jumped:
            if track is self._reference:
                if stamp > lane.newest:
                    self.lag = received - stamp
            elif not self._reference or received - self._reference.lane.heard > self._wait:
                self._reference = track
            self._sampler.add(lane, stamp, received, vector)
        elif track.timing is _UNDECIDED or (jumped and track.timing is _BY_STAMP):
            if jumped:
                track.jumped |= track.timing is _BY_STAMP or not (track.pending or self._running)
                track.jumps.add(len(track.pending))
            track.timing = _UNDECIDED
            track.pending.append((stamp, received, vector))
            if lane.awaited:
                lane.heard = received
            self._decide(received)
        elif stamp is not None and abs(received - self.lag - stamp) < SECOND:
            track.timing, lane.by_arrival, track.strays = _BY_STAMP, False, 0
            self._sampler.add(lane, max(stamp, lane.newest), received, vector)
        else:
            if stamp is not None:
                track.strays += 1
                if track.strays == 2:  # One old stamp is only a latched message.
                    lane.report(
                        f"the stamps on {lane.source.topic} disagree with the other channels', so "
                        "it is timed by arrival; if a topic is only late, raise sampling.timeout"
                    )
            self._sampler.add(lane, max(received - self.lag, lane.newest + 1), received, vector)

    def _decide(self, now: int | None) -> None:
        """Settle the timing of pending messages; None means that no more will come."""
        if self._deciding:
            return
        self._deciding = True
        try:
            while self._decide_one(now):
                pass
        finally:
            self._deciding = False

    def _decide_one(self, now: int | None) -> bool:
        waiting = [track for track in self._tracks if track.pending]
        if not waiting:
            return False
        if not self._running:
            return self._start(waiting, now)
        for track in waiting:
            if not track.jumped and (timing := self._timing_of(track, now)):
                self._release(track, timing)
                return True
        jumped = [track for track in waiting if track.jumped]
        if jumped and not self._old_clock_runs(jumped, now):
            self.restart()
            return True
        for track in jumped:
            if self._is_overdue(track, now):
                self._release(track, _BY_ARRIVAL)
                return True
        return False

    def _start(self, waiting: list[_Track], now: int | None) -> bool:
        """Choose the clock, once every live channel has spoken."""
        all_spoke = all(track.pending or not track.lane.awaited for track in self._tracks)
        if not all_spoke and not any(self._is_overdue(track, now) for track in waiting):
            return False
        if any(track.jumped for track in waiting):
            self.restart()
        self._running = True
        if stamped := [track for track in waiting if track.stamps()]:
            self._reference = max(stamped, key=partial(self._standing, stamped))
            self._release(self._reference, _BY_STAMP)
        return True

    def _timing_of(self, track: _Track, now: int | None) -> _Timing | None:
        """None while its stamps may yet meet the others', as in a burst."""
        stamps = track.stamps()
        if not stamps:
            return _BY_ARRIVAL
        apart = self._distance_from_timeline(*stamps)
        if apart <= self._timeout:
            return _BY_STAMP
        return (
            _BY_ARRIVAL if apart > _SURELY_ANOTHER_CLOCK or self._is_overdue(track, now) else None
        )

    def _is_overdue(self, track: _Track, now: int | None) -> bool:
        full = len(track.pending) >= self._sampling.queue_depth
        return now is None or full or has_waited(track.pending, now, self._wait)

    def _old_clock_runs(self, waiting: list[_Track], now: int | None) -> bool:
        """Whether a live channel has not jumped: it may yet, or the jump is one driver's own."""
        now = max(track.pending[-1][1] for track in waiting) if now is None else now
        return any(
            track.timing is _BY_STAMP and track.lane.awaited and now - track.lane.heard < self._wait
            for track in self._tracks
        )

    def _standing(self, stamped: list[_Track], track: _Track) -> tuple[int, int]:
        """The best clock is the one most channels share, and then the nearest to the node's."""
        first, received, _ = track.pending[0]
        peers = sum(abs(other.pending[0][0] - first) <= self._wait for other in stamped)
        return peers, -abs(received - first)

    def _distance_from_timeline(self, first: int, last: int) -> int:
        lanes = self._sampler.lanes
        end = max(lane.newest for lane in lanes)
        start = self._sampler.last_time
        if start == NEVER:
            start = min((lane.queue[0][0] for lane in lanes if lane.queue), default=end)
        return 0 if end == NEVER else max(first - end, start - last, 0)

    def _release(self, track: _Track, timing: _Timing) -> None:
        pending, jumps = track.pending, track.jumps
        if timing is _BY_ARRIVAL:
            self._time_by_arrival(track)
        else:
            track.timing, track.lane.by_arrival = timing, False
        track.pending, track.jumps, track.jumped = [], set(), False
        for index, (stamp, received, vector) in enumerate(pending):
            self._add(track, stamp, received, vector, index > 0 and index in jumps)

    def _time_by_arrival(self, track: _Track) -> None:
        lane = track.lane
        track.timing, lane.by_arrival = _BY_ARRIVAL, True
        if track is self._reference:
            self._reference = next((t for t in self._tracks if t.timing is _BY_STAMP), None)
            if self._reference:
                self.lag = self._reference.lane.heard - self._reference.lane.newest
        queued = [(received - self.lag, received, vector) for _, received, vector in lane.queue]
        lane.queue.clear()
        lane.queue.extend(sorted(queued, key=lambda entry: entry[0]))
        lane.newest = lane.queue[-1][0] if queued else min(lane.newest, self._sampler.last_time)

    def _retime_runaways(self, now: int) -> None:
        """Catch a channel whose stamps a live one is not catching up with."""
        for track in self._tracks:
            queue = track.lane.queue
            if track.timing is not _UNDECIDED and has_waited(queue, now, self._wait):
                time, received, _ = queue[0]
                if any(
                    other.timing is _BY_STAMP
                    and other.lane.awaited
                    and other.lane.newest < time
                    and other.lane.heard > received + self._timeout
                    for other in self._tracks
                ):
                    self._time_by_arrival(track)
