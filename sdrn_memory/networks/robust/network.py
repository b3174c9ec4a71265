"""The default network: s-DRN's five steps, with measures that suit a robot's data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.channel import Channel
from sdrn_memory.networks.network import Kernel, Network
from sdrn_memory.networks.robust import batch as robust_batch
from sdrn_memory.networks.robust import kernels as robust_kernels
from sdrn_memory.networks.robust import layout as robust_layout
from sdrn_memory.networks.table import RESOLUTION, SCALE


class RobustSDRN(Network):
    """s-DRN for wide, noisy and time-ordered data, with nothing known about it in advance.

    A category is a count, a mean and a variance in each channel. Distances are scaled by the range
    that the stream has shown, wild readings aside, and averaged over the channels by weight. The
    nearest category learns a sample that lies within its reach; otherwise a new one starts.
    Neighbours merge when they overlap and stay small, or when their difference is minor.

    Args:
        vigilance: ρ. The higher, the smaller the categories: 0.9 gives about ten places on a
            patrol, and 0.99 several times as many.
        max_categories: At this many, the closest pair is grouped to make room.

    >>> net = RobustSDRN([Channel("position", 2, scale=10)])
    >>> net.learn_many({"position": [[0, 0], [8, 5], [0.2, 0], [8, 5.1]]}).tolist()
    [0, 1, 0, 1]
    >>> net.predict_one({"position": [3, 9]}).recognized
    False
    """

    model = "robust"
    _STATE_EXTRAS = robust_layout.STATE_EXTRAS

    def __init__(
        self, channels: Sequence[Channel], vigilance: float = 0.9, max_categories: int = 100_000
    ) -> None:
        super().__init__(channels, vigilance, max_categories)

    def _kernels(self) -> tuple[Kernel, Kernel]:
        return robust_kernels.learn, robust_kernels.predict

    def _predict_chunk(self, packed: Floats, absent: int, ids: Ints) -> None:
        robust_batch.predict_batch(self._net, packed, ids)

    def _block_widths(self, channel: Channel, size: int) -> tuple[int, int]:
        return 1 + 2 * size, robust_layout.state_width(size)

    def _options(self) -> list[float]:
        return [self.vigilance]

    def _scratch(self, capacity: int, width: int) -> tuple[Floats, NDArray[np.float32]]:
        work = robust_layout.WORK_HEADER + len(self.channels) + robust_layout.WORK_LANES * width
        # An odd number of groups keeps a column's values from sharing one set of the CPU's cache.
        groups = -(-capacity // robust_layout.COLUMN_GROUP) | 1
        return np.zeros(work), np.ones((width + 2, groups * robust_layout.COLUMN_GROUP), np.float32)

    def _derive(self) -> None:
        if self.samples:
            robust_kernels.derive(self._net)

    def warm_up(self) -> None:
        super().warm_up()
        robust_kernels.derive(self._net)

    def _check_stored(self, channels: Sequence[Channel], rows: Floats, state: Floats) -> None:
        super()._check_stored(channels, rows, state)
        row_starts, state_starts = self._block_starts(channels)
        header, *blocks = np.split(state, state_starts[:-1])
        if not (np.isfinite(header) & (header >= 0)).all():
            raise ValueError("the stored state holds impossible values")
        for channel, start, block in zip(channels, row_starts, blocks, strict=False):
            if size := channel.size:
                counts, variances = rows[:, start], rows[:, start + 1 + size :][:, :size]
                unseen = np.isnan(block).all() and np.isnan(counts).all()
                if (
                    not (unseen or np.isfinite(block).all())
                    or (counts < 1).any()
                    or (variances < 0).any()
                ):
                    raise ValueError(f"channel {channel.name!r}: impossible values are stored")

    def _boxes(self, blocks: Floats, channel: Any) -> tuple[Floats, Floats, Floats]:
        means, variances = np.hsplit(blocks[:, 1:], 2)
        half_widths = np.sqrt(3 * variances)
        return means, means - half_widths, means + half_widths

    def _ranges(self) -> Floats:
        hints, (_, starts) = self._net.hints, self._block_starts(self.channels)
        ranges = hints[RESOLUTION].copy()
        for channel, start in zip(self.channels, starts, strict=False):
            if size := channel.size:
                low, high = self._net.state[start : start + 2 * size].reshape(2, size)
                part = ranges[self.slices[channel.name]]
                np.fmax(part, high - low, out=part)
        units: Floats = np.where(hints[SCALE] > 0, hints[SCALE], ranges)
        return units
