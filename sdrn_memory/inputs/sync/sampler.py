"""Makes samples from channels of different rates whose messages are timed on one clock.

Samples follow from the messages' times. The receive clock only says when to stop waiting, so that
a bag gives the same samples offline and live.
"""

from bisect import insort
from collections import deque
from collections.abc import Callable, Sequence
from operator import itemgetter

from sdrn_memory.core.limits import SECOND
from sdrn_memory.inputs.options import Sample, Sampling, Source, Vector
from sdrn_memory.inputs.sync.reducers import reducer
from sdrn_memory.inputs.sync.stamps import Entry, has_waited

NEVER = -(2**63)
_JITTER = 3 * SECOND // 10
_MAX_QUEUED_VALUES = 2**24


class Lane:
    """One channel's messages that are not yet in a sample, as (time, time received, vector).

    Attributes:
        awaited: Whether samples wait for this channel; not while it is dead or nearly silent.
        by_arrival: Whether its times come from arrival, so that none can still be on its way.
        heard: When its last message was received.
        newest, taken: The time of its last message, and of the last that went into a sample.
    """

    def __init__(self, source: Source, report: Callable[[str], None]) -> None:
        self.source, self.report = source, report
        self.name, self.hold, self.required = source.name, source.hold, source.required
        self.reduce = reducer(source.reduce)
        self.queue: deque[Entry] = deque()
        self.awaited, self.by_arrival = True, False
        self.heard = self.newest = self.taken = self.samples_when_heard = NEVER
        self.period = self.dropped = self.capacity = 0
        self.value: Vector = None

    def drop(self, count: int, why: str) -> None:
        """Count good messages that reach no sample."""
        self.dropped += count
        self.report(f"message on {self.source.topic} dropped: {why}")


class Sampler:
    """Emits a sample at the pace of the slowest live channel, of a rate, or of a trigger."""

    def __init__(
        self, lanes: Sequence[Lane], sampling: Sampling, emit: Callable[[int, Sample], None]
    ) -> None:
        self.lanes = lanes
        self.last_time = NEVER
        self._timeout, self._wait = sampling.timeout_ns, sampling.wait_ns
        self._depth, self._emit = sampling.queue_depth, emit
        self._period = round(SECOND / sampling.rate) if sampling.rate else 0
        self._trigger = next((lane for lane in lanes if lane.name == sampling.trigger), None)
        self._forced_pace = bool(self._period or self._trigger)
        self._next_time = self._next_forced_time if self._forced_pace else self._next_paced_time
        self._blocker: Lane | None = None
        self._flushing = False
        self._samples = self._now = 0

    def add(self, lane: Lane, time: int, received: int, vector: Vector) -> None:
        """Take a message, and emit the samples that it completes."""
        queue = lane.queue
        if not lane.awaited:
            # One message does not revive a nearly silent channel, or each would cause a stall.
            kept_up = self._samples - lane.samples_when_heard <= 2
            lane.awaited = kept_up or received - lane.heard <= self._timeout
            lane.samples_when_heard = self._samples
        lane.heard = received
        if time >= lane.newest:
            lane.newest = time
            queue.append((time, received, vector))
        elif time > self.last_time:
            insort(queue, (time, received, vector), key=itemgetter(0))
        else:
            lane.drop(1, "it came after the sample of its time was made")
        if self._blocker is lane or self._blocker is None:
            self._advance()
        if len(queue) > lane.capacity:
            self._bound(lane)

    def expire(self, now: int) -> None:
        """Stop waiting for channels that have fallen silent."""
        self._now = now
        overdue = [lane for lane in self.lanes if has_waited(lane.queue, now, self._wait)]
        if not (overdue or self._forced_pace):
            return
        if overdue and all(now - lane.heard > self._timeout for lane in self.lanes):
            self.flush()  # A pause of all topics is the fault of none.
        for lane in self.lanes:
            if now - lane.heard > self._wait and any(o.queue and o is not lane for o in overdue):
                self._stop_waiting(lane)
        self._advance()

    def flush(self) -> None:
        """Emit what can be made of the queued messages without waiting for more."""
        self._flushing = True
        self._advance()
        self._flushing = False

    def clear(self) -> None:
        """Forget all times and values, after a flush, as the clock is about to start anew."""
        for lane in self.lanes:
            if lane.queue:
                lane.drop(len(lane.queue), "no sample followed it")
            lane.queue.clear()
            lane.newest = lane.taken = NEVER
            lane.value = None
        self.last_time, self._blocker = NEVER, None

    def _stop_waiting(self, lane: Lane) -> None:
        if lane.awaited:
            lane.awaited, lane.samples_when_heard = False, NEVER
            if lane.required and self._lacks(lane):
                lane.report(f"{lane.source.topic} is silent and required, so no sample is made")
            elif lane is not self._trigger and not (lane.hold and lane.value is not None):
                lane.report(
                    f"{lane.source.topic} fell silent, and is left out until it speaks again"
                )

    def _bound(self, lane: Lane) -> None:
        if not lane.capacity:
            lane.capacity = min(self._depth, _MAX_QUEUED_VALUES // len(lane.queue[0][2]))
        while len(lane.queue) > lane.capacity:
            if self._blocker and self._blocker.awaited and self._blocker is not lane:
                self._stop_waiting(self._blocker)
                self._advance()
            else:
                lane.queue.popleft()
                lane.drop(1, f"{lane.capacity} newer ones are waiting for a sample")

    @staticmethod
    def _lacks(lane: Lane) -> bool:
        return not lane.hold or lane.value is None

    def _advance(self) -> None:
        self._blocker = None
        while (time := self._next_time()) is not None:
            self._make_sample(time)

    def _next_paced_time(self) -> int | None:
        """The first moment by which every live channel has sent something new."""
        time = NEVER
        for lane in self.lanes:
            if lane.queue:
                head = lane.queue[0][0]
                needed = lane.required and self._lacks(lane)
                if head > time and (head - lane.taken <= self._timeout or needed):
                    time = head
            elif (lane.awaited and not self._flushing) or (lane.required and self._lacks(lane)):
                self._blocker = lane
                return None
        if time == NEVER or self.last_time == NEVER or self._flushing:
            time = self._time_at_an_edge(time)
            if time == NEVER:
                return None
        for lane in self.lanes:
            if lane.newest < time and lane.awaited and not (lane.by_arrival or self._flushing):
                self._blocker = lane
                return None
        return time

    def _time_at_an_edge(self, time: int) -> int:
        """The sample's time at the start, after a pause or at the end; `time` if it stands."""
        busy = [lane for lane in self.lanes if lane.queue]
        if not busy:
            return NEVER
        if time == NEVER or self.last_time == NEVER:
            heads = [lane.queue[0][0] for lane in busy]
            time = max(time, *(head for head in heads if head - min(heads) <= self._timeout))
        if self._flushing:
            # What is left of a slow channel's last interval is one sample, not one a message.
            end = max(lane.newest for lane in busy)
            idle = [lane for lane in self.lanes if not lane.queue]
            if any(end - lane.taken <= lane.period <= self._timeout for lane in idle):
                return end
        return time

    def _next_forced_time(self) -> int | None:
        """The trigger's next message, or the next tick of the rate that has a message before it."""
        time: int
        if self._trigger:
            if not self._trigger.queue:
                self._blocker = self._trigger
                return None
            time = self._trigger.queue[0][0]
        else:
            heads = [lane.queue[0][0] for lane in self.lanes if lane.queue]
            if not heads:
                return None
            time = -(-max(min(heads), self.last_time + 1) // self._period) * self._period
        for lane in self.lanes:
            if lane.newest < time and lane.awaited and not self._flushing:
                # A slow channel is not waited for once a message of that time would have come.
                in_transit = self._now - lane.heard <= time - lane.newest + _JITTER
                if lane.newest == NEVER or (in_transit and not (lane.by_arrival and self._trigger)):
                    self._blocker = lane
                    return None
        return time

    def _make_sample(self, time: int) -> None:
        sample: Sample = {}
        oldest, freshest = time, NEVER
        for lane in self.lanes:
            queue = lane.queue
            if queue and queue[0][0] <= time:
                vectors, previous = [], lane.taken
                while queue and queue[0][0] <= time:
                    taken, _, vector = queue.popleft()
                    vectors.append(vector)
                lane.taken, lane.period = taken, taken - previous
                sample[lane.name] = lane.value = lane.reduce(vectors)
                if taken < oldest:
                    oldest = taken
                if taken > freshest:
                    freshest = taken
        if time > self.last_time:
            self.last_time = time
        whole = len(sample) == len(self.lanes) and freshest - oldest <= self._timeout
        if whole or self._patch(sample, freshest):
            self._samples += 1
            self._emit(self.last_time, sample)

    def _patch(self, sample: Sample, freshest: int) -> bool:
        """Leave stale channels out and fill held ones in; false if a required one is missing."""
        fresh = [lane for lane in self.lanes if lane.name in sample]
        for lane in self.lanes:
            stale = freshest - lane.taken > self._timeout
            if lane.value is not None and (lane.hold or (self._forced_pace and not stale)):
                sample[lane.name] = lane.value
            elif stale and sample.pop(lane.name, None) is not None:
                lane.drop(1, "it was older than sampling.timeout when the sample was made")
        missing = [lane.name for lane in self.lanes if lane.required and lane.name not in sample]
        if missing:
            for lane in fresh:
                if lane.name in sample:
                    lane.drop(1, f"the required channel {missing[0]} was silent")
        return not missing
