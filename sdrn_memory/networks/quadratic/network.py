"""Stage one of Su and Liu's method: an ART-like layer of quadratic neurons."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.bounds import BOUNDS
from sdrn_memory.core.channel import Channel
from sdrn_memory.core.checks import number
from sdrn_memory.networks.arrays import COUNTERS, Contents, Kernel
from sdrn_memory.networks.cells import Schema
from sdrn_memory.networks.flat.kernels import CELL, OPTIONS
from sdrn_memory.networks.flat.network import FlatNetwork
from sdrn_memory.networks.hierarchy.dendrogram import Fields
from sdrn_memory.networks.quadratic import extremes, kernels
from sdrn_memory.networks.results import State
from sdrn_memory.networks.union_find import UnionFind

MAX_QUADRATIC_SIZE = 128
MAX_NEURON_BYTES = 256 << 20


def _widths(channel: Channel, size: int) -> tuple[int, int]:
    if size > MAX_QUADRATIC_SIZE:
        raise ValueError(
            f"channel {channel.name!r} has {size} dimensions, but QuadraticART keeps a square "
            f"matrix per neuron and takes at most {MAX_QUADRATIC_SIZE}; "
            "use RobustSDRN (model: robust), which has a dendrogram too"
        )
    return size * (size + 3), extremes.block_width(size)


_SCHEMA = Schema(
    np.dtype([*CELL, ("sharpness", np.float64)]),
    np.dtype(COUNTERS),
    np.dtype(
        [*OPTIONS, ("first_sharpness", np.float64), ("rate", np.float64), ("scaling", np.int64)]
    ),
    _widths,
)


class QuadraticART(FlatNetwork):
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
    _schema = _SCHEMA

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
        self.sharpness = BOUNDS["sharpness"].check("sharpness", sharpness)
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
        return kernels.learn, kernels.predict

    def _configure(self) -> None:
        super()._configure()
        net = self._cells.arrays
        net.options["first_sharpness"], net.options["rate"] = self.sharpness, self.learning_rate
        net.options["scaling"] = self.scaling
        room = MAX_NEURON_BYTES // (net.cells.itemsize + net.rows.shape[1] * net.rows.itemsize)
        net.options["max_categories"] = min(self.max_categories, room)

    def _checked(self, state: State) -> tuple[Contents, UnionFind]:
        contents, ids = super()._checked(state)
        sharpness = contents.cells["sharpness"]
        if not (np.isfinite(sharpness) & (sharpness != 0)).all():
            raise ValueError("a stored neuron has no sharpness")
        return contents, ids

    def _fields(self) -> Fields:
        order = np.argsort(self._cell_categories())
        gains = self._cells.records["sharpness"][order, None, None] / self.sharpness
        shapes = {}
        for channel in self.channels:
            if size := channel.size:
                matrices = self._cells.blocks(channel.name)[order, size : size + size * size]
                matrices = gains * matrices.reshape(-1, size, size)
                shapes[channel.name] = np.where(np.isnan(matrices), np.eye(size), matrices)
        units = self.ranges()
        if not self.scaling:
            units = {name: unit / math.sqrt(len(unit)) for name, unit in units.items()}
        return Fields(self.categories(), self.channels, units, shapes)

    def _ranges(self) -> Floats:
        return super()._ranges() if self.scaling else np.ones(len(self.packed))

    def _least_ranges(self, resolutions: Floats, vigilance: float) -> Floats:
        limit = max(-math.log(vigilance or 1e-300), 1e-3)
        least: Floats = resolutions * self.sharpness / math.sqrt(limit * len(resolutions))
        return least

    def _corners(self, blocks: Floats, size: int) -> tuple[Floats, Floats, Floats]:
        centres, shapes, lows, highs = np.hsplit(blocks, np.cumsum([size, size * size, size]))
        if not self.scaling:  # Where Wx = b.
            inverses = np.linalg.pinv(np.nan_to_num(shapes).reshape(-1, size, size))
            centres = np.einsum("nij,nj->ni", inverses, centres)
        return centres.copy(), lows.copy(), highs.copy()

    def _blocks(self, lows: Floats, highs: Floats) -> Floats:
        shapes = np.eye(lows.shape[1]).ravel() + 0 * lows[:, :1]  # NaN where the channel is unseen.
        return np.hstack([(lows + highs) / 2, shapes, lows, highs])

    def _global_block(self, lows: Floats, highs: Floats) -> Floats:
        return extremes.block_around(lows.min(axis=0), highs.max(axis=0))
