"""Puts the messages of all channels on one clock, for the sampler."""

from collections.abc import Callable
from enum import Enum, auto
from functools import partial

from sdrn_memory.core.limits import LATEST, SECOND
from sdrn_memory.inputs.options import Sampling, Vector
from sdrn_memory.inputs.sync.lane import NEVER, Lane
from sdrn_memory.inputs.sync.sampler import Sampler
from sdrn_memory.inputs.sync.stamps import Entry, StampChecker, has_waited

_SURELY_ANOTHER_CLOCK = 30 * 24 * 3600 * SECOND


class _Timing(Enum):
    UNDECIDED = auto()
    BY_STAMP = auto()
    BY_ARRIVAL = auto()


_UNDECIDED, _BY_STAMP, _BY_ARRIVAL = _Timing


class _Stream:
    """How a channel is timed, and its messages that wait for that to be decided."""

    def __init__(self, lane: Lane) -> None:
        self.lane = lane
        self.timing = _UNDECIDED
        self.jumped = False
        self.strays = 0
        self.pending: list[Entry] = []
        self.jumps: set[int] = set()

    @property
    def is_latched(self) -> bool:
        """Whether all that is pending is one stamp of a held channel."""
        stamps = self.stamps()
        return self.lane.hold and stamps is not None and stamps[0] == stamps[1]

    def stamps(self) -> tuple[int, int] | None:
        """The first and last stamp of the pending messages, if they have stamps."""
        first, last = self.pending[0][0], self.pending[-1][0]
        return None if first is None else (first, max(first, last or 0))


class Aligner:
    """Times a channel by its stamps if they agree with the others', and else by arrival.

    When every live, stamped channel has jumped back, the sampler starts anew. When only one has,
    or one runs far ahead, that one has another clock.

    Attributes:
        inlets: For each channel, a function of (stamp or None, time received, vector).
        lag: Time received minus time on the common clock.
    """

    def __init__(
        self, sampler: Sampler, sampling: Sampling, jump: Callable[[], None], high: int, lag: int
    ) -> None:
        self.lag = lag
        self.sampler, self._sampling, self._jump = sampler, sampling, jump
        self._timeout, self._wait = sampling.timeout_ns, sampling.wait_ns
        self._streams = [_Stream(lane) for lane in sampler.lanes]
        self._checkers = [
            StampChecker(partial(self._add, stream), high) for stream in self._streams
        ]
        self.inlets = [checker.add for checker in self._checkers]
        self._reference: _Stream | None = None
        self._running = self._deciding = False
        self._stamped = 0  # How many messages the common clock rests on.

    @property
    def follows_stamps(self) -> bool:
        """Whether stamps keep the time, and so will show a jump of the clock."""
        return any(checker.high >= 0 for checker in self._checkers)

    @property
    def waiting_since(self) -> int:
        """When the oldest message that is in no sample yet was received."""
        queues = [each for stream in self._streams for each in (stream.pending, stream.lane.queue)]
        heads = [each[0] for each in queues if each] + [c.held for c in self._checkers if c.held]
        return min((received for _, received, _ in heads), default=LATEST)

    def expire(self, now: int) -> None:
        """Take the decisions that have waited long enough."""
        for checker in self._checkers:
            checker.expire(now)
        self._decide(now)
        self._retime_runaways(now)
        self.sampler.expire(now)

    def flush(self, received_by: int) -> None:
        """Emit what can be made of the messages received by then."""
        for checker in self._checkers:
            checker.expire(None)
        self._decide(None)
        self.sampler.flush(received_by)

    def restart(self) -> None:
        """Close this stretch of time; the next messages begin another."""
        self.sampler.flush()
        self.sampler.clear()
        self._jump()
        self._running, self._reference, self._stamped = False, None, 0
        for stream in self._streams:
            stream.timing, stream.jumped = _UNDECIDED, False

    def _add(
        self, stream: _Stream, stamp: int | None, received: int, vector: Vector, jumped: bool
    ) -> None:
        lane = stream.lane
        if stream.timing is _BY_STAMP and stamp is not None and not jumped:
            self._stamped += 1
            if stream is self._reference:
                if stamp > lane.newest:
                    self.lag = received - stamp
            elif not self._reference or received - self._reference.lane.heard > self._wait:
                self._reference = stream
            self.sampler.add(lane, stamp, received, vector)
        elif stream.timing is _UNDECIDED or (jumped and stream.timing is _BY_STAMP):
            if jumped:
                stream.jumped |= stream.timing is _BY_STAMP or not (stream.pending or self._running)
                stream.jumps.add(len(stream.pending))
            stream.timing = _UNDECIDED
            stream.pending.append((stamp, received, vector))
            if lane.awaited:
                lane.heard = received
            self._decide(received)
        elif stamp is not None and abs(received - self.lag - stamp) < SECOND:
            stream.timing, lane.by_arrival, stream.strays = _BY_STAMP, False, 0
            self.sampler.add(lane, max(stamp, lane.newest), received, vector)
        else:
            if stamp is not None:
                stream.strays += 1
                if stream.strays == 2:  # One old stamp is only a latched message.
                    lane.report(
                        f"the stamps on {lane.topic} disagree with the other channels', so "
                        "it is timed by arrival; if a topic is only late, raise sampling.timeout"
                    )
            self.sampler.add(lane, max(received - self.lag, lane.newest + 1), received, vector)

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
        waiting = [stream for stream in self._streams if stream.pending]
        if not waiting:
            return False
        if not self._running:
            return self._start(waiting, now)
        if self._stamped == 1 and any(map(self._outdates_clock, waiting)):
            self.restart()
            return True
        for stream in waiting:
            if not stream.jumped and (timing := self._timing_of(stream, now)):
                self._release(stream, timing)
                return True
        jumped = [stream for stream in waiting if stream.jumped]
        if jumped and not self._old_clock_runs(jumped, now):
            self.restart()
            return True
        for stream in jumped:
            if self._is_overdue(stream, now):
                self._release(stream, _BY_ARRIVAL)
                return True
        return False

    def _start(self, waiting: list[_Stream], now: int | None) -> bool:
        """Choose the clock, once every live channel has spoken."""
        all_spoke = all(stream.pending or not stream.lane.awaited for stream in self._streams)
        if not all_spoke and not any(self._is_overdue(stream, now) for stream in waiting):
            return False
        # A held value may be hours old, so it sets the clock only when no other channel can.
        fresh = [stream for stream in waiting if not stream.is_latched]
        is_full = any(len(stream.pending) >= self._sampling.queue_depth for stream in waiting)
        if not (fresh or is_full or now is None or all(s.lane.hold for s in self._streams)):
            return False
        if any(stream.jumped for stream in waiting):
            self.restart()
        self._running = True
        if stamped := [stream for stream in fresh or waiting if stream.stamps()]:
            self._reference = max(stamped, key=partial(self._standing, stamped))
            self._release(self._reference, _BY_STAMP)
        return True

    def _timing_of(self, stream: _Stream, now: int | None) -> _Timing | None:
        """None while its stamps may yet meet the others', as in a burst."""
        stamps = stream.stamps()
        if not stamps:
            return _BY_ARRIVAL
        apart = self._distance_from_clock(*stamps)
        if stream.is_latched:
            end = max(lane.newest for lane in self.sampler.lanes)
            arrival = stream.pending[0][1] - self.lag
            is_old = (
                stamps[0] < arrival if end == NEVER else stamps[0] < end and apart > self._timeout
            )
            if is_old:
                return _BY_ARRIVAL
        if apart <= self._timeout:
            return _BY_STAMP
        return (
            _BY_ARRIVAL if apart > _SURELY_ANOTHER_CLOCK or self._is_overdue(stream, now) else None
        )

    def _outdates_clock(self, stream: _Stream) -> bool:
        """Whether the one message that set the clock, some time ago, was only a latched one."""
        (stamp, received, _), reference = stream.pending[0], self._reference
        if stamp is None or reference is None or received - reference.lane.heard <= self._timeout:
            return False
        return bool(stamp - (received - self.lag) > self._wait)

    def _is_overdue(self, stream: _Stream, now: int | None) -> bool:
        full = len(stream.pending) >= self._sampling.queue_depth
        return now is None or full or has_waited(stream.pending, now, self._wait)

    def _old_clock_runs(self, waiting: list[_Stream], now: int | None) -> bool:
        """Whether a live channel has not jumped: it may yet, or the jump is one driver's own."""
        now = max(stream.pending[-1][1] for stream in waiting) if now is None else now
        return any(
            stream.timing is _BY_STAMP
            and stream.lane.awaited
            and now - stream.lane.heard < self._wait
            for stream in self._streams
        )

    def _standing(self, stamped: list[_Stream], stream: _Stream) -> tuple[int, ...]:
        """The best clock is the one most channels share, then the node's, then the latest."""
        first, received, _ = stream.pending[0]
        peers = sum(abs(other.pending[0][0] - first) <= self._wait for other in stamped)
        return peers, stream.lane.is_regular, -min(abs(received - first), self._wait), first

    def _distance_from_clock(self, first: int, last: int) -> int:
        lanes = self.sampler.lanes
        end = max(lane.newest for lane in lanes)
        start = self.sampler.last_time
        if start == NEVER:
            start = min((lane.queue[0][0] for lane in lanes if lane.queue), default=end)
        return 0 if end == NEVER else max(first - end, start - last, 0)

    def _release(self, stream: _Stream, timing: _Timing) -> None:
        pending, jumps = stream.pending, stream.jumps
        if timing is _BY_ARRIVAL:
            self._time_by_arrival(stream)
        else:
            stream.timing, stream.lane.by_arrival = timing, False
        stream.pending, stream.jumps, stream.jumped = [], set(), False
        for index, (stamp, received, vector) in enumerate(pending):
            self._add(stream, stamp, received, vector, index > 0 and index in jumps)

    def _time_by_arrival(self, stream: _Stream) -> None:
        lane = stream.lane
        stream.timing, lane.by_arrival = _BY_ARRIVAL, True
        if stream is self._reference:
            self._reference = next((t for t in self._streams if t.timing is _BY_STAMP), None)
            if self._reference:
                self.lag = self._reference.lane.heard - self._reference.lane.newest
        queued = [(received - self.lag, received, vector) for _, received, vector in lane.queue]
        lane.queue.clear()
        lane.queue.extend(sorted(queued, key=lambda entry: entry[0]))
        lane.newest = lane.queue[-1][0] if queued else min(lane.newest, self.sampler.last_time)

    def _retime_runaways(self, now: int) -> None:
        """Catch a channel whose stamps a live one is not catching up with."""
        for stream in self._streams:
            queue = stream.lane.queue
            if stream.timing is not _UNDECIDED and has_waited(queue, now, self._wait):
                time, received, _ = queue[0]
                if any(
                    other.timing is _BY_STAMP
                    and other.lane.awaited
                    and not other.lane.hold
                    and other.lane.newest < time
                    and other.lane.heard > received + self._wait
                    for other in self._streams
                ):
                    self._time_by_arrival(stream)
