"""Lets samples pass while their frames are being encoded, and brings the frames in afterwards."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import wait
from dataclasses import replace

from sdrn_memory.inputs.camera.frames import Encoded, Frame
from sdrn_memory.inputs.options import Sample
from sdrn_memory.memory import Memory

_PATIENCE_SECONDS = 3.0


class LateFrames:
    """Puts embeddings in the place of the `Frame`s in samples.

    A sample goes on at once, without a frame that is not ready. That frame follows in a second
    sample, with the stamp and the other channels of the first.

    Args:
        emit: Given a stamp, a sample, words, pictures, and whether later samples have gone before.
        drop: Told the channel of a frame that is lost, and why.
    """

    def __init__(
        self,
        memory: Memory,
        emit: Callable[[int, Sample, tuple[str, ...], dict[str, bytes], bool], None],
        drop: Callable[[str, str], None],
    ) -> None:
        self._memory, self._emit, self._drop = memory, emit, drop
        self._waiting: deque[tuple[int, Sample, str, Frame]] = deque()
        self._latest: dict[str, Frame] = {}
        self._declared: set[str] = set()
        self._present: int | None = None
        self._words: tuple[str, ...] = ()

    def observe(self, stamp: int, sample: Sample, words: tuple[str, ...] = ()) -> None:
        """Take a sample, in which a camera's value is a `Frame`."""
        self.poll()
        frames = {name: value for name, value in sample.items() if isinstance(value, Frame)}
        others = {name: value for name, value in sample.items() if name not in frames}
        ready = {name: frame for name, frame in frames.items() if frame.done()}
        for name, frame in frames.items():
            if name not in ready and frame is not self._latest.get(name):
                self._waiting.append((stamp, others, name, frame))
        self._latest.update(frames)
        self._words += words
        self._pass_on(stamp, others, ready, late=bool(frames) and self._is_past(stamp))

    def poll(self) -> None:
        """Pass on the frames that have become ready."""
        while self._waiting and self._waiting[0][3].done():
            stamp, others, name, frame = self._waiting.popleft()
            self._pass_on(stamp, others, {name: frame}, late=self._is_past(stamp))

    def finish(self) -> None:
        """Wait a little for the frames that are left, and give up the rest."""
        wait([frame for *_, frame in self._waiting], _PATIENCE_SECONDS)
        self.poll()
        while self._waiting:
            *_, name, frame = self._waiting.pop()
            frame.cancel()
            self._drop(name, "the model was not done with it in time")
        self._present = None

    def _is_past(self, stamp: int) -> bool:
        return self._present is not None and stamp < self._present

    def _pass_on(self, stamp: int, others: Sample, frames: dict[str, Frame], late: bool) -> None:
        sample, pictures = dict(others), {}
        for name, frame in frames.items():
            try:
                if frame.cancelled():
                    continue
                encoded = frame.result()
                if name not in self._declared:
                    self._declare(name, encoded)
            except ValueError as error:
                self._drop(name, str(error))
                continue
            sample[name] = encoded.embedding
            if encoded.picture:
                pictures[name] = encoded.picture
        if late and len(sample) > len(others):
            self._emit(stamp, sample, (), pictures, True)
        elif sample and not late:
            words, self._words, self._present = self._words, (), stamp
            self._emit(stamp, sample, words, pictures, False)

    def _declare(self, name: str, encoded: Encoded) -> None:
        layout = self._memory.layouts.get(name, {})
        channel = next(each for each in self._memory.network.channels if each.name == name)
        if channel.size is None:
            self._memory.declare(replace(channel, size=len(encoded.embedding), kind="embedding"))
        elif "model" not in layout:
            raise ValueError("the memory has other values in this channel: give it a new name")
        self._memory.set_layout(name, layout | encoded.model)
        self._declared.add(name)
