"""s-DRN as published."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.channel import Channel
from sdrn_memory.core.checks import number, positive
from sdrn_memory.networks.network import Kernel, Network
from sdrn_memory.networks.sdrn import kernels as sdrn_kernels


class SDRN(Network):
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
        self.iou_threshold = number("iou_threshold", iou_threshold, 0, 2)
        self.learning_rate = positive("learning_rate", learning_rate, 1)
        self.global_learning_rate = positive("global_learning_rate", global_learning_rate, 1)
        self.slope = positive("slope", slope)
        super().__init__(channels, vigilance, max_categories)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {
            "iou_threshold": self.iou_threshold,
            "learning_rate": self.learning_rate,
            "global_learning_rate": self.global_learning_rate,
            "slope": self.slope,
        }

    def _kernels(self) -> tuple[Kernel, Kernel]:
        return sdrn_kernels.learn, sdrn_kernels.predict

    def _block_widths(self, channel: Channel, size: int) -> tuple[int, int]:
        return 2 * size, 2 * size

    def _options(self) -> list[float]:
        return [self.iou_threshold, self.global_learning_rate, self.slope]

    def _rate(self, channel: Channel) -> float:
        return channel.learning_rate or self.learning_rate

    def _scratch(self, capacity: int, width: int) -> tuple[Floats, NDArray[np.float32]]:
        return super()._scratch(capacity, width + 2 * len(self.channels))

    def _boxes(self, blocks: Floats, channel: Any) -> tuple[Floats, Floats, Floats]:
        lows, highs = np.hsplit(blocks, 2)
        return (lows + highs) / 2, lows, highs

    def _ranges(self) -> Floats:
        sdrn_kernels.measure(self._net, self.packed, 0.0)
        return self._net.work
