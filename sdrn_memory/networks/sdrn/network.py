"""s-DRN as published."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.bounds import BOUNDS
from sdrn_memory.core.channel import Channel
from sdrn_memory.networks.arrays import COUNTERS, Kernel
from sdrn_memory.networks.cells import Schema
from sdrn_memory.networks.flat.kernels import CELL, OPTIONS
from sdrn_memory.networks.flat.network import FlatNetwork
from sdrn_memory.networks.sdrn import kernels


def _widths(channel: Channel, size: int) -> tuple[int, int]:
    return 2 * size, 2 * size


_OWN_OPTIONS = [("iou_threshold", np.float64), ("global_rate", np.float64), ("slope", np.float64)]
_SCHEMA = Schema(np.dtype(CELL), np.dtype(COUNTERS), np.dtype(OPTIONS + _OWN_OPTIONS), _widths)


class SDRN(FlatNetwork):
    """The Stabilized Developmental Resonance Network of Yoon, Kim, Myung and Kim.

    A category is one box per channel. Each sample grows a global box, whose extent M makes the
    network indifferent to scale. The most active category learns the sample if its box stays small
    against M in every channel; otherwise a new one starts. Then the category merges with a
    neighbour if they are close, fill most of their union, and the union is still small.

    Args:
        vigilance: ρ. A box's sides may average 1 − ρ of the range.
        iou_threshold: τ, in [0, 2]. How much of their union two boxes must fill to merge.
        learning_rate: How far a box's edge moves toward a sample, in (0, 1].
        global_learning_rate: The same for the global box.
        slope: α. How fast activation falls with distance.

    >>> net = SDRN([Channel("position", 1)])
    >>> net.learn_many({"position": [[0.0], [10.0], [0.5], [9.0]]}).tolist()
    [0, 1, 0, 1]
    """

    model = "sdrn"
    _schema = _SCHEMA

    def __init__(
        self,
        channels: Sequence[Channel],
        vigilance: float = 0.5,
        max_categories: int = 100_000,
        *,
        iou_threshold: float = 0.85,
        learning_rate: float = 0.8,
        global_learning_rate: float = 1.0,
        slope: float = 1.0,
    ) -> None:
        self.iou_threshold = BOUNDS["iou_threshold"].check("iou_threshold", iou_threshold)
        self.learning_rate = BOUNDS["learning_rate"].check("learning_rate", learning_rate)
        self.global_learning_rate = BOUNDS["global_learning_rate"].check(
            "global_learning_rate", global_learning_rate
        )
        self.slope = BOUNDS["slope"].check("slope", slope)
        super().__init__(channels, vigilance, max_categories)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {
            "iou_threshold": self.iou_threshold,
            "learning_rate": self.learning_rate,
            "global_learning_rate": self.global_learning_rate,
            "slope": self.slope,
        }

    def _kernels(self) -> tuple[Kernel, Kernel]:
        return kernels.learn, kernels.predict

    def _configure(self) -> None:
        super()._configure()
        net = self._cells.arrays
        net.options["iou_threshold"], net.options["slope"] = self.iou_threshold, self.slope
        net.options["global_rate"] = self.global_learning_rate
        net.channels["rate"] = [each.learning_rate or self.learning_rate for each in self.channels]

    def _corners(self, blocks: Floats, size: int) -> tuple[Floats, Floats, Floats]:
        lows, highs = np.hsplit(blocks, 2)
        return (lows + highs) / 2, lows, highs

    def _blocks(self, lows: Floats, highs: Floats) -> Floats:
        return np.hstack([lows, highs])

    def _global_block(self, lows: Floats, highs: Floats) -> Floats:
        return np.concatenate([lows.min(axis=0), highs.max(axis=0)])

    def _least_ranges(self, resolutions: Floats, vigilance: float) -> Floats:
        return resolutions / max(1 - vigilance, 1e-3)
