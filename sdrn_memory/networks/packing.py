"""Turning a sample's channels into the flat float64 vector that kernels read."""

from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.channel import Channel

Sample = Mapping[str, Any]

UNUSUAL = -1  # As a number of absent values, it makes a kernel refuse the sample.
_CHUNK_VALUES = 1 << 18  # A batch is packed piecemeal, to bound memory and let Ctrl-C through.


class Packer:
    """Lays the channels side by side in their order. An absent channel is NaN."""

    def __init__(self, channels: tuple[Channel, ...]) -> None:
        self._channels = {channel.name: channel for channel in channels}
        stops = list(accumulate(channel.size or 0 for channel in channels))
        self.slices = {
            channel.name: slice(stop - channel.size, stop)
            for channel, stop in zip(channels, stops, strict=True)
            if channel.size
        }
        self.width = stops[-1]
        self.buffer = np.full((1, self.width), np.nan)
        self.packed: Floats = self.buffer[0]
        self._views = {name: self.packed[part].data for name, part in self.slices.items()}

    def __reduce__(self) -> tuple[Any, ...]:
        return Packer, (tuple(self._channels.values()),)

    def fill(self, sample: Sample) -> int:
        """Copy a sample into the buffer quickly, and return how many values are absent.

        The caller checks that the others are finite. UNUSUAL if the sample needs `checked`.
        """
        views, absent = self._views, self.width
        try:
            if len(sample) != len(views):
                self.packed.fill(np.nan)
            for name, values in sample.items():
                if values is None and name in self._channels:
                    return self.fill({key: sample[key] for key in sample if key != name})
                view = views[name]
                try:
                    view[:] = values  # A memoryview takes only float64 of its own shape.
                except (TypeError, ValueError, NotImplementedError):
                    view[:] = np.asarray(values).astype(np.float64, casting="safe").data
                absent -= len(view)
        except (AttributeError, KeyError, TypeError, ValueError, NotImplementedError):
            return UNUSUAL
        return absent if absent < self.width else UNUSUAL

    def checked(self, sample: Sample) -> dict[str, Floats]:
        """The vectors of the channels that are present; ValueError for anything amiss."""
        return {channel.name: channel.vector(values) for channel, values in self._present(sample)}

    def checked_many(self, samples: Sample) -> dict[str, Floats]:
        """Like `checked`, with one row per sample."""
        parts = {channel.name: channel.matrix(values) for channel, values in self._present(samples)}
        lengths = {name: len(part) for name, part in parts.items()}
        if len(set(lengths.values())) > 1:
            raise ValueError(f"the channels differ in their number of samples: {lengths}")
        return parts

    def write(self, parts: Mapping[str, Floats], target: Floats) -> int:
        """Pack checked parts, leaving out unsized channels; return how many values are absent."""
        absent = 0
        for name, columns in self.slices.items():
            target[..., columns] = parts.get(name, np.nan)
            if name not in parts:
                absent += columns.stop - columns.start
        return absent

    def unpacked(self, packed: Floats) -> dict[str, Floats]:
        """A packed sample's channels that are present."""
        return {name: packed[at] for name, at in self.slices.items() if not np.isnan(packed[at][0])}

    def chunks(self, parts: Mapping[str, Floats]) -> Iterator[tuple[slice, Floats, int]]:
        """Pack a checked batch: which rows, their packed values, and how many a row lacks."""
        total = count_rows(parts)
        step = max(1, _CHUNK_VALUES // max(1, self.width))
        buffer = np.empty((min(step, total), self.width))
        for start in range(0, total, step):
            rows = slice(start, min(start + step, total))
            packed = buffer[: rows.stop - start]
            yield rows, packed, self.write({name: parts[name][rows] for name in parts}, packed)

    def _present(self, sample: Sample) -> list[tuple[Channel, Any]]:
        if not isinstance(sample, Mapping):
            raise ValueError(
                f"a sample maps channel names to values; got {type(sample).__name__} instead"
            )
        present = [(self.channel(name), values) for name, values in sample.items()]
        present = [(channel, values) for channel, values in present if values is not None]
        if not present:
            raise ValueError(f"the sample has none of the channels {list(self._channels)}")
        return present

    def channel(self, name: str) -> Channel:
        if name not in self._channels:
            raise ValueError(f"unknown channel {name!r:.60}; there are {list(self._channels)}")
        return self._channels[name]


def count_rows(parts: Mapping[str, Floats]) -> int:
    return len(next(iter(parts.values())))
