"""Stage one of Su and Liu's method: an ART-like layer of quadratic neurons."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.channel import Channel
from sdrn_memory.core.checks import number
from sdrn_memory.networks.hierarchy.dendrogram import Fields
from sdrn_memory.networks.network import Kernel, Network
from sdrn_memory.networks.quadratic import kernels as quadratic_kernels
from sdrn_memory.networks.quadratic.kernels import SHARPNESS
from sdrn_memory.networks.robust import extremes
from sdrn_memory.networks.table import ID, MAX_CATEGORIES

MAX_QUADRATIC_SIZE = 128
MAX_NEURON_BYTES = 256 << 20


class QuadraticART(Network):
    """The quadratic neurons of Su and Liu, "A hierarchical approach to ART-like clustering".

    A category is a small ellipsoid with Out = exp(−s²‖Wx − b‖²). The most active one climbs the
    gradient of Out if that is above the vigilance; otherwise a new one starts. The neurons tile the
    data finely, and `dendrogram` chains them into clusters of any shape.

    Neurons merge only for lack of room: at `max_categories`, or when they fill 256 MB.

    Args:
        vigilance: θ.
        sharpness: s₀. The larger, the smaller a new neuron.
        learning_rate: η_s, in [0, 0.5]; as published, η_b and η_w are this over s₀².
        scaling: Measure x from each neuron's centre in units of the range, and let a neuron settle
            with age. False gives the published equations, for data centred and scaled beforehand.

    >>> angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 2000)
    >>> ring = np.column_stack([np.cos(angles), np.sin(angles)])
    >>> rings = {"position": ring * np.tile([1, 2], 1000)[:, None]}
    >>> net = QuadraticART([Channel("position", 2)])
    >>> _ = net.learn_many(rings)
    >>> set(net.dendrogram(rings).cut().values())
    {0, 1}
    """

    model = "quadratic"
    _ROW_EXTRAS = 1

    def __init__(
        self,
        channels: Sequence[Channel],
        vigilance: float = 0.5,
        max_categories: int = 100_000,
        *,
        sharpness: float = 52.0,
        learning_rate: float = 0.05,
        scaling: bool = True,
    ) -> None:
        self.sharpness = number("sharpness", sharpness, 1e-3, 1e6)
        self.learning_rate = number("learning_rate", learning_rate, 0, 0.5)
        if not isinstance(scaling, bool):
            raise ValueError(f"scaling must be True or False, not {scaling!r:.60}")
        self.scaling = scaling
        super().__init__(channels, vigilance, max_categories)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {
            "sharpness": self.sharpness,
            "learning_rate": self.learning_rate,
            "scaling": self.scaling,
        }

    def _kernels(self) -> tuple[Kernel, Kernel]:
        return quadratic_kernels.learn, quadratic_kernels.predict

    def _block_widths(self, channel: Channel, size: int) -> tuple[int, int]:
        if size > MAX_QUADRATIC_SIZE:
            raise ValueError(
                f"channel {channel.name!r} has {size} dimensions, but QuadraticART keeps a square "
                f"matrix per neuron and takes at most {MAX_QUADRATIC_SIZE}; "
                "use RobustSDRN (model: robust), which has a dendrogram too"
            )
        return size * (size + 3), extremes.block_width(size)

    def _options(self) -> list[float]:
        return [self.sharpness, self.learning_rate, self.scaling]

    def _scratch(self, capacity: int, width: int) -> tuple[Floats, NDArray[np.float32]]:
        return super()._scratch(capacity, 3 * width)

    def _derive(self) -> None:
        room = MAX_NEURON_BYTES // self._net.rows.strides[0]
        self._net.options[MAX_CATEGORIES] = min(self.max_categories, room)

    def _check_stored(self, channels: Sequence[Channel], rows: Floats, state: Floats) -> None:
        super()._check_stored(channels, rows, state)
        if not (np.abs(rows[:, SHARPNESS]) > 0).all():
            raise ValueError("a stored neuron has no sharpness")

    def _fields(self) -> Fields:
        rows = self._rows[np.argsort(self._rows[:, ID])]
        gains = rows[:, SHARPNESS, None, None] / self.sharpness
        shapes = {}
        for channel, start in zip(self.channels, self._net.channels["row"], strict=True):
            if size := channel.size:
                matrices = rows[:, start + size : start + size + size * size]
                matrices = gains * matrices.reshape(-1, size, size)
                shapes[channel.name] = np.where(np.isnan(matrices), np.eye(size), matrices)
        units = self.ranges()
        if not self.scaling:
            units = {name: unit / math.sqrt(len(unit)) for name, unit in units.items()}
        return Fields(self.categories(), self.channels, units, shapes)

    def _ranges(self) -> Floats:
        nothing, sizes = np.full_like(self.packed, np.nan), self._net.channels["size"]
        quadratic_kernels.measure(self._net, nothing)
        inverse = self._net.work[: len(nothing)] * (np.repeat(sizes, sizes) if self.scaling else 1)
        ranges: Floats = np.divide(1, inverse, out=inverse, where=inverse > 0)
        return ranges

    def _boxes(self, blocks: Floats, channel: Any) -> tuple[Floats, Floats, Floats]:
        size = channel["size"]
        centres, shapes, lows, highs = np.hsplit(blocks, np.cumsum([size, size * size, size]))
        if not self.scaling:  # Where Wx = b.
            inverses = np.linalg.pinv(np.nan_to_num(shapes).reshape(-1, size, size))
            centres = np.einsum("nij,nj->ni", inverses, centres)
        return centres.copy(), lows.copy(), highs.copy()
