"""Pairs channels one to one, for as long as they are published together."""

from collections import deque
from collections.abc import Callable, Sequence

from sdrn_memory.core.limits import LATEST, SECOND
from sdrn_memory.inputs.options import Sample, Sampling, Source, Vector
from sdrn_memory.inputs.sync.reducers import reducer
from sdrn_memory.inputs.sync.stamps import BURST_PATIENCE, Entry, StampChecker, has_waited

_DISORDER_WAIT = SECOND // 2
# This many samples in a quarter of a second can overrun DDS's buffers. Fast DDS sends the lost ones
# again at its next heartbeat, 3 s later, so after such a flood a topic is waited for longer.
_FLOOD = 100


class Lockstep:
    """Makes one sample of the messages that share a stamp, however far one topic runs ahead.

    Messages with no stamp are paired by their count, whenever every topic has sent equally many.
    Nothing is ever dropped here: once `is_broken`, the queues pass to the `Aligner`.

    Attributes:
        lag: Time received minus stamp, which gives a time to samples that have no stamp.
        last: The time and the values of the latest sample.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        sampling: Sampling,
        emit: Callable[[int, int, Sample, int], None],
        jump: Callable[[], None],
    ) -> None:
        self.queues: list[deque[Entry]] = [deque() for _ in sources]
        self.checker = StampChecker(self._pass_on)
        self.lag = 0
        self.last: tuple[int, Sample] | None = None
        self._names = [source.name for source in sources]
        self._reducers = [
            (source.name, reducer(source.reduce))
            for source in sources
            if source.reduce != ("latest",)
        ]
        self._sampling, self._emit, self._jump = sampling, emit, jump
        self._paired_at: deque[int] = deque(maxlen=_FLOOD)
        self._flooded_at: int | None = None

    @property
    def waiting_since(self) -> int:
        """When the oldest message that is in no sample yet was received."""
        held = [self.checker.held] if self.checker.held else []
        return min((each[0][1] for each in (*self.queues, held) if each), default=LATEST)

    def add(self, queue: deque[Entry], stamp: int | None, received: int, vector: Vector) -> None:
        """Take a message of the channel that owns `queue`."""
        queue.append((stamp, received, vector))
        if all(self.queues):
            self._pair(received)

    def add_alone(self, stamp: int | None, received: int, vector: Vector) -> None:
        """A short cut for the only channel, if it has nothing to reduce."""
        self.checker.add(stamp, received, {self._names[0]: vector})

    def is_broken(self, now: int) -> bool:
        """Whether some message has waited in vain for partners of its own."""
        wait, queues = self._sampling.wait_ns, self.queues
        if not any(queues):
            return False
        self.sort_out(now)
        if any(len(queue) >= self._sampling.queue_depth for queue in queues):
            return True
        if all(queues) and len({queue[0][0] for queue in queues} - {0, None}) > 1:
            return now - max(queue[0][1] for queue in queues) > _DISORDER_WAIT
        if self._paired_at and now - self._paired_at[-1] <= wait:
            return False
        if self._flooded_at is not None and now - self._flooded_at <= BURST_PATIENCE * wait:
            return False
        return any(has_waited(queue, now, wait) for queue in queues)

    def sort_out(self, now: int) -> None:
        """Pair messages whose topics sent the same stamps, but in different orders."""
        totals, length = [0] * len(self.queues), 0
        for count, entries in enumerate(zip(*self.queues, strict=False), 1):
            if any(entry[0] is None for entry in entries):
                break
            totals = [sum_ + hash(entry[:1]) for sum_, entry in zip(totals, entries, strict=True)]
            if len(set(totals)) == 1 and any(entry[0] for entry in entries):
                length = count
        if length:
            for queue in self.queues:
                front = [queue.popleft() for _ in range(length)]
                queue.extendleft(sorted(front, key=lambda entry: -entry[0]))
            self._pair(now)

    def _pair(self, now: int) -> None:
        queues = self.queues
        while all(queues):
            stamp = queues[0][0][0]
            for queue in queues:
                if not stamp or queue[0][0] != stamp:
                    if not self._pairs_without_stamps():
                        return
                    stamp = max(
                        (each[0][0] for each in queues), key=lambda s: -1 if s is None else s
                    )
                    break
            sample, received = {}, now
            for name, queue in zip(self._names, queues, strict=False):
                _, arrived, sample[name] = queue.popleft()
                if arrived < received:
                    received = arrived
            for name, reduce in self._reducers:
                sample[name] = reduce([sample[name]])
            paired_at = self._paired_at
            paired_at.append(now)
            if len(paired_at) == _FLOOD and now - paired_at[0] < SECOND // 4:
                self._flooded_at = now
            self.checker.add(stamp, received, sample)

    def _pairs_without_stamps(self) -> bool:
        stamps = {queue[0][0] for queue in self.queues}
        if stamps == {0} and any(len(queue) > 1 and queue[1][0] for queue in self.queues):
            return True  # A clock that starts at zero.
        if 0 in stamps and len(stamps - {None}) > 1:
            return False
        return len(stamps - {0, None}) <= 1 and len(set(map(len, self.queues))) == 1

    def _pass_on(self, stamp: int | None, received: int, sample: Sample, jumped: bool) -> None:
        if jumped:
            self._jump()
        if stamp is None:
            stamp, late_by = received - self.lag, 0
        elif stamp < self.checker.high:
            late_by = self.checker.high - stamp
        else:
            self.lag, late_by = received - stamp, 0
        self.last = stamp + late_by, sample
        self._emit(stamp, received, sample, late_by)
