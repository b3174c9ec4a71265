"""Makes samples from channels of different rates whose messages are timed on one clock.

Samples follow from the messages' times. The receive clock only says when to stop waiting, so that
a bag gives the same samples offline and live.
"""

from bisect import insort
from collections.abc import Callable, Sequence
from operator import itemgetter

from sdrn_memory.core.limits import LATEST, SECOND
from sdrn_memory.inputs.options import CAMERA, TF, WORDS, Sample, Sampling, Vector, Words
from sdrn_memory.inputs.sync.lane import NEVER, Lane, Role
from sdrn_memory.inputs.sync.stamps import Entry, has_waited

_JITTER = 3 * SECOND // 10
_MAX_QUEUED_VALUES = 2**24


class Sampler:
    """Emits a sample at the pace of the slowest live channel, of a rate, or of a trigger.

    Args:
        emit: Given a sample's time, when its messages were received, and the sample.
    """

    def __init__(
        self, lanes: Sequence[Lane], sampling: Sampling, emit: Callable[[int, int, Sample], None]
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
        self.arrange()

    def arrange(self) -> None:
        """Follow the lanes' kinds."""
        lanes = self.lanes
        self._interpolated = [lane for lane in lanes if lane.kind == TF]
        self._occasional = [lane for lane in lanes if lane.kind in ("discrete", CAMERA, WORDS)]
        self._scans = [lane for lane in lanes if lane.kind == "scan"]
        self._has_place = any(lane.kind in (TF, "place") for lane in lanes)
        self._has_roles = any(lane.role for lane in lanes)
        self._blocker = None

    def go_on_from(self, time: int, sample: Sample) -> None:
        """Continue after a sample that was made elsewhere."""
        self.last_time = time
        for lane in self.lanes:
            lane.newest, lane.taken, lane.value = time, time, sample.get(lane.name)

    def add(self, lane: Lane, time: int, received: int, vector: Vector) -> None:
        """Take a message, and emit the samples that it completes."""
        queue = lane.queue
        if not lane.awaited and lane.is_regular:
            # One message does not revive a nearly silent channel, or each would cause a stall.
            kept_up = self._samples - lane.samples_when_heard <= 2
            lane.awaited = kept_up or received - lane.heard <= self._timeout
            lane.samples_when_heard = self._samples
        lane.heard = received
        if received < self._now:  # It was kept waiting, and those behind it are not overdue.
            self._now = received
        if time >= lane.newest:
            lane.newest = time
            queue.append((time, received, vector))
        elif time > self.last_time:
            insort(queue, (time, received, vector), key=itemgetter(0))
        elif lane.kind != TF:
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

    def flush(self, received_by: int = LATEST) -> None:
        """Emit what can be made of the messages received by then, without waiting for more."""
        later: list[list[Entry]] = [[] for _ in self.lanes]
        for lane, entries in zip(self.lanes, later, strict=True):
            while lane.queue and lane.queue[-1][1] > received_by:
                entries.append(lane.queue.pop())
        self._flushing = True
        self._advance()
        if ends := [lane.queue[-1][0] for lane in self._occasional if self._has_news(lane)]:
            self._make_sample(max(ends))
        for lane in self.lanes:
            if lane.role:
                self._take(lane, LATEST)
        self._flushing = False
        for lane, entries in zip(self.lanes, later, strict=True):
            lane.queue.extend(reversed(entries))
        if any(later):
            self._advance()

    def clear(self) -> None:
        """Forget all times and values, after a flush, as the clock is about to start anew."""
        for lane in self.lanes:
            lane.clear()
        self.last_time, self._blocker = NEVER, None

    @staticmethod
    def _has_news(lane: Lane) -> bool:
        if not lane.queue:
            return False
        if lane.kind != "discrete":
            return any(value is not lane.value for _, _, value in lane.queue)
        return lane.value is None or any(tuple(e[2]) != tuple(lane.value) for e in lane.queue)

    def _stop_waiting(self, lane: Lane) -> None:
        if lane.awaited:
            lane.awaited, lane.samples_when_heard = False, NEVER
            if lane.required and self._lacks(lane):
                lane.report(f"{lane.topic} is silent and required, so no sample is made")
            elif lane.newest == NEVER and lane is not self._trigger:
                lane.report(f"{lane.topic} is silent so far, and is left out until it speaks")
            elif lane is not self._trigger and not (lane.hold and lane.value is not None):
                lane.report(f"{lane.topic} fell silent, and is left out until it speaks again")

    def _bound(self, lane: Lane) -> None:
        if not lane.capacity:
            size = len(lane.queue[0][2]) if lane.is_regular else 1
            lane.capacity = min(self._depth, _MAX_QUEUED_VALUES // size)
        while len(lane.queue) > lane.capacity:
            if self._blocker and self._blocker.awaited and self._blocker is not lane:
                self._stop_waiting(self._blocker)
                self._advance()
            else:
                lane.queue.popleft()
                if lane.kind != TF:
                    lane.drop(1, f"{lane.capacity} newer ones are waiting for a sample")

    @staticmethod
    def _lacks(lane: Lane) -> bool:
        return not lane.hold or lane.value is None

    def _advance(self) -> None:
        self._blocker = None
        while (time := self._next_time()) is not None:
            self._make_sample(time)

    def _pacers(self) -> Sequence[Lane]:
        live = [lane for lane in self.lanes if lane.awaited or lane.required]
        if self._flushing:
            end = max((lane.queue[-1][0] for lane in self.lanes if lane.queue), default=NEVER)
            live = [lane for lane in live if lane.queue or self._is_due_soon(lane, end, 2)]
        role = min((lane.role for lane in live), default=Role.OCCASIONAL)
        return [lane for lane in self.lanes if lane.role <= role]

    def _is_due_soon(self, lane: Lane, time: int, periods: int = 1) -> bool:
        return lane.period <= self._timeout and time - lane.taken <= periods * lane.period

    def _next_paced_time(self) -> int | None:
        """The first moment by which every live channel has sent something new."""
        time, pacers = NEVER, self._pacers() if self._has_roles else self.lanes
        for lane in pacers:
            if lane.queue:
                head = lane.queue[0][0]
                needed = lane.required and self._lacks(lane)
                if head > time and (head - lane.taken <= self._timeout or needed):
                    time = head
            elif (lane.awaited and not self._flushing) or (lane.required and self._lacks(lane)):
                self._blocker = lane
                return None
        if time == NEVER or self.last_time == NEVER or self._flushing:
            time = self._time_at_an_edge(time, pacers)
            if time == NEVER:
                return None
        for lane in self.lanes:
            if lane.newest < time and lane.awaited and not (lane.by_arrival or self._flushing):
                self._blocker = lane
                return None
        return time

    def _time_at_an_edge(self, time: int, pacers: Sequence[Lane]) -> int:
        """The sample's time at the start, after a pause or at the end; `time` if it stands."""
        busy = [lane for lane in pacers if lane.queue]
        if not busy:
            return NEVER
        if time == NEVER or self.last_time == NEVER:
            heads = [lane.queue[0][0] for lane in busy]
            time = max(time, *(head for head in heads if head - min(heads) <= self._timeout))
        if self._flushing:
            # What is left of a slow channel's last interval is one sample, not one a message.
            end: int = max(lane.queue[-1][0] for lane in busy)
            if any(self._is_due_soon(lane, end) for lane in pacers if not lane.queue):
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
                # TF is, since only a later transform gives a pose at all.
                in_transit = self._now - lane.heard <= time - lane.newest + _JITTER
                in_transit |= lane.kind == TF and not lane.by_arrival
                if lane.newest == NEVER or (in_transit and not (lane.by_arrival and self._trigger)):
                    self._blocker = lane
                    return None
        return time

    def _make_sample(self, time: int) -> None:
        if self._occasional:
            self._emit_news(time)
        sample: Sample = {}
        oldest, freshest, received, last_received = time, NEVER, LATEST, NEVER
        for lane in self.lanes:
            if lane.queue and lane.queue[0][0] <= time:
                taken, arrived, _ = self._take(lane, time)
                if lane.kind != TF:
                    sample[lane.name] = lane.value
                    if taken < oldest:
                        oldest = taken
                if taken > freshest:
                    freshest = taken
                # When a message of the sample's very time would have arrived.
                if arrived + time - taken < received:
                    received = arrived + time - taken
                if arrived > last_received:
                    last_received = arrived
        if self._interpolated:
            self._add_poses(sample, time)
        if time > self.last_time:
            self.last_time = time
        whole = len(sample) == len(self.lanes) and freshest - oldest <= self._timeout
        if (whole or self._patch(sample, freshest)) and sample:
            self._samples += 1
            self._emit(self.last_time, min(received, last_received), sample)

    def _take(self, lane: Lane, time: int) -> Entry:
        """Make the lane's value from its entries up to `time`; gives the last of them."""
        queue, entry = lane.queue, (lane.taken, 0, None)
        vectors: list[Vector] = []
        while queue and queue[0][0] <= time:
            entry = queue.popleft()
            lane.past.append(entry)
            vectors.append(entry[2])
        if vectors:
            lane.taken, lane.period = entry[0], entry[0] - lane.taken
            if lane.kind == WORDS:
                lane.value = Words(word for words in vectors for word in words)
            elif lane.kind != TF:
                lane.value = lane.reduce(vectors)
        return entry

    def _add_poses(self, sample: Sample, time: int) -> None:
        # A scan is only of use beside the pose from which it was taken.
        time = next((lane.taken for lane in self._scans if lane.name in sample), time)
        for lane in self._interpolated:
            if (pose := lane.at(time, self._timeout)) is not None:
                sample[lane.name] = lane.value = pose

    def _emit_news(self, until: int) -> None:
        """A passing state, a new frame and late words each get a sample at their own time."""
        news = [
            (e, lane)
            for lane in self._occasional
            for e in lane.news(until, self.last_time, self._timeout)
        ]
        for (time, received, value), owner in sorted(news, key=lambda each: each[0][0]):
            if owner.kind == "discrete":
                time = self.last_time = max(time, self.last_time)
            else:
                self._take(owner, time)
            sample = {owner.name: value}
            for lane in self.lanes:
                is_of_its_moment = self._has_place and lane.kind in ("scan", "embedding")
                if lane is not owner and (
                    lane.required or (lane.is_regular and not is_of_its_moment)
                ):
                    sample[lane.name] = lane.at(time, self._timeout)
            sample = {name: each for name, each in sample.items() if each is not None}
            if self._is_complete(sample, [owner]):
                self._emit(time, received, sample)

    def _patch(self, sample: Sample, freshest: int) -> bool:
        """Leave stale channels out and fill held ones in; false if a required one is missing."""
        fresh = [lane for lane in self.lanes if lane.name in sample and lane.kind != TF]
        for lane in self.lanes:
            if lane.kind in (TF, WORDS):
                continue
            stale = freshest - lane.taken > self._timeout
            lasts = lane.kind == "discrete" or (self._forced_pace and lane.is_regular)
            if lane.value is not None and (lane.hold or (lasts and not stale)):
                sample[lane.name] = lane.value
            elif stale and sample.pop(lane.name, None) is not None and not lane.role:
                lane.drop(1, "it was older than sampling.timeout when the sample was made")
        return self._is_complete(sample, fresh)

    def _is_complete(self, sample: Sample, fresh: list[Lane]) -> bool:
        missing = [lane.name for lane in self.lanes if lane.required and lane.name not in sample]
        if missing:
            for lane in fresh:
                if lane.name in sample:
                    lane.drop(1, f"the required channel {missing[0]} was silent")
        return not missing
