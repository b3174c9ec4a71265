"""The last stretch: samples, their words and frames, and marks go into the memory in order."""

from array import array
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

from sdrn_memory.inputs.camera import LateFrames
from sdrn_memory.inputs.maps import MapKeeper
from sdrn_memory.inputs.options import CAMERA, WORDS, Listeners, Sample
from sdrn_memory.inputs.sync.lane import Lane
from sdrn_memory.memory import Memory


class Mark(NamedTuple):
    """An action that is due after the samples of all messages received by then."""

    received: int
    action: Callable[[], Any]
    result: Future[Any]


class Outlet:
    """Takes samples from `Lockstep` or `Sampler`.

    Attributes:
        samples: How many the memory has taken.
        marks: Those that are waiting, oldest first.
    """

    def __init__(
        self, memory: Memory, lanes: Sequence[Lane], timeout: int, listeners: Listeners
    ) -> None:
        self.samples = self._samples_at_jump = 0
        self.marks: deque[Mark] = deque()
        self.frames = LateFrames(memory, self._record, self._drop)
        self.maps = MapKeeper(memory, timeout, self.frames.finish, listeners.on_map)
        self._memory, self._listeners = memory, listeners
        self._present: int | None = None
        self._lanes = {lane.name: lane for lane in lanes}
        self.arrange()

    def arrange(self) -> None:
        """Follow the lanes' kinds."""
        self._worded = [name for name, lane in self._lanes.items() if lane.kind == WORDS]
        self._has_camera = any(lane.kind == CAMERA for lane in self._lanes.values())

    def observe(self, stamp: int, received: int, sample: Sample, late_by: int = 0) -> None:
        """With `late_by`, a sample is recorded as of the present, or it would break the episode."""
        if self.marks:
            self.run_marks(received - 1)
        words: tuple[str, ...] = ()
        for name in self._worded:
            words += sample.pop(name, ())
        if not sample:
            self._annotate(words)
            return
        may_be_late = (words or self._has_camera) and not late_by
        is_late = bool(may_be_late) and self._present is not None and stamp < self._present
        if not is_late:
            self._present = stamp
            self.maps.check(stamp + late_by, sample)
        if self._has_camera and not (is_late and words):
            self.frames.observe(stamp + late_by, sample, words)
        else:
            self._record(stamp, sample, words, None, is_late, late_by)

    def run_marks(self, received_by: int) -> None:
        """Do the marks that were made by then."""
        while self.marks and self.marks[0].received <= received_by:
            _, action, result = self.marks.popleft()
            try:
                result.set_result(action())
            except Exception as error:  # It is the error of whoever waits for the result.
                result.set_exception(error)

    def jump(self) -> None:
        """The clock has jumped back."""
        self.frames.finish()
        self.maps.forget_time()
        self._present = None
        if self.samples > self._samples_at_jump:
            self._samples_at_jump = self.samples
            self._memory.split_episode()
            self._listeners.on_jump()

    def _record(
        self,
        stamp: int,
        sample: Sample,
        words: tuple[str, ...],
        pictures: dict[str, bytes] | None,
        is_late: bool,
        late_by: int = 0,
    ) -> None:
        for name, vector in sample.items():
            if type(vector) is tuple:  # Tuples are the quickest to make, arrays to learn from.
                sample[name] = array("d", vector)
        try:
            if words or pictures or is_late:
                step = self._memory.observe(
                    stamp + late_by, sample, words=words, pictures=pictures, late=is_late
                )
            else:
                step = self._memory.observe(stamp + late_by, sample)
        except ValueError as error:
            for name in sample:
                self._drop(name, str(error))
            return
        self.samples += 1
        (self._listeners.on_late_step if is_late else self._listeners.on_step)(stamp, step)

    def _annotate(self, words: tuple[str, ...]) -> None:
        """Words that come while no other channel speaks."""
        try:
            for phrase in words if self._memory.learning else ():
                self._memory.annotate(phrase)
        except (ValueError, OSError) as error:
            self._drop(self._worded[0], str(error))

    def _drop(self, channel: str, why: str) -> None:
        self._lanes[channel].drop(1, why)
