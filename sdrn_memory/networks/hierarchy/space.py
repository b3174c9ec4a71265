"""The coordinates in which the dendrogram measures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.channel import Channel
from sdrn_memory.core.pca import principal_axes
from sdrn_memory.networks.hierarchy.box_tree import boxes_of
from sdrn_memory.networks.hierarchy.links import Space
from sdrn_memory.networks.packing import count_rows
from sdrn_memory.networks.results import Categories, Cells

# No search tree helps in hundreds of dimensions. So among more than MANY categories, a channel
# of more than WIDE dimensions is measured along its principal axes.
MANY, WIDE, PRINCIPAL_AXES = 1000, 128, 32

_FAR = 1e100  # Coordinates stop here, so that their squares stay finite.


@dataclass(frozen=True)
class Fields:
    """How a network's categories respond to samples, by channel.

    Activation falls with Σ weight·‖shape·(offset/unit)‖²/size / Σ weight, over the channels that
    a category has seen. The offset is from its centre; its box is where its samples lie.
    """

    categories: Categories
    channels: Sequence[Channel]
    units: Mapping[str, Floats]  # 0 leaves a dimension out.
    shapes: Mapping[str, Floats] = field(default_factory=dict)  # n × size × size; or the identity.
    # If the rows of `categories` are really cells: the category that each is part of.
    owners: Ints | None = None

    @classmethod
    def of_cells(
        cls, cells: Cells, channels: Sequence[Channel], ranges: Mapping[str, Floats]
    ) -> "Fields":
        """For categories of any shape, which a centre and a box would not describe.

        Each cell counts once, however long the robot stayed. A place counts by its position, and
        each map lies well away from the others.
        """
        values, units = dict(cells.values), dict(ranges)
        for channel in channels:
            if channel.axes and not np.isnan(xs := values[channel.name][:, 0]).all():
                extent = max(
                    np.nanmax(xs) - np.nanmin(xs), *ranges[channel.name][: channel.axes], 1
                )
                values[channel.name] = values[channel.name].copy()
                values[channel.name][:, 0] += 4 * extent * np.unique(cells.maps, False, True)[1]
                units[channel.name] = np.zeros_like(ranges[channel.name])
                units[channel.name][: channel.axes] = ranges[channel.name][: channel.axes].max()
        table = Categories(cells.ids, np.ones_like(cells.counts), values, values, values)
        return cls(table, channels, units, owners=cells.categories)


class Scaling:
    """Lays the channels that count side by side, weighted and in their units."""

    def __init__(self, fields: Fields, samples: Mapping[str, Floats] | None) -> None:
        weights = {
            channel.name: channel.weight
            for channel in fields.channels
            if channel.size and channel.weight and (samples is None or channel.name in samples)
        }
        if not weights:
            raise ValueError("the dendrogram needs a learned channel with a weight above 0")
        if samples is not None and not count_rows(samples):
            raise ValueError("there are no samples; pass none at all to use the categories alone")
        self._shapes = fields.shapes
        self._weights = np.array(list(weights.values())) / sum(weights.values())
        # A factor for each dimension, or a matrix onto the principal axes.
        self._maps: dict[str, Floats] = {}
        for name, weight in zip(weights, self._weights, strict=True):
            units = fields.units[name]
            self._maps[name] = np.sqrt(weight / len(units)) / np.where(
                units > 1e-300, units, np.inf
            )
            if len(fields.categories) > MANY and len(units) > WIDE and not fields.shapes:
                axes = _principal_axes(self._mapped(name, fields.categories.centres[name]))
                self._maps[name] = self._maps[name][:, None] * axes

    def points(self, values: Mapping[str, Floats]) -> Floats:
        parts = [self._mapped(name, values[name]) for name in self._maps]
        return np.ascontiguousarray(np.hstack(parts))

    def boxes(self, table: Categories) -> tuple[Floats, Floats]:
        """The middles and sides of the categories' boxes. Along an axis, variances add."""
        middles, sides = {}, []
        for name, mapping in self._maps.items():
            middles[name] = (table.lows[name] + table.highs[name]) / 2
            side = table.highs[name] - table.lows[name]
            with np.errstate(over="ignore", invalid="ignore"):
                sides.append(side * mapping if mapping.ndim == 1 else np.sqrt(side**2 @ mapping**2))
        return self.points(middles), np.ascontiguousarray(np.hstack(sides)).clip(max=_FAR)

    def space(self, centres: Floats, order: Ints) -> Space:
        """The categories with these scaled centres, in the given order."""
        centres = centres[order]
        sizes = np.array([mapping.shape[-1] for mapping in self._maps.values()], np.int64)
        seen = np.isfinite(centres[:, np.cumsum(sizes) - 1])
        shapes, least_stretch = np.empty((0, 0)), 1.0
        if self._shapes:
            parts = [self._shapes[name][order] for name in self._maps]
            shapes = np.hstack([part.reshape(len(order), -1) for part in parts])
            stretches = (np.linalg.svd(part, compute_uv=False).min() for part in parts)
            least_stretch = float(np.clip(min(stretches), 1e-9, 1))
        weights = np.ascontiguousarray(seen * self._weights)
        return Space(boxes_of(centres, centres), shapes, sizes, weights, least_stretch)

    def _mapped(self, name: str, values: Floats) -> Floats:
        mapping = self._maps[name]
        with np.errstate(over="ignore", invalid="ignore"):
            mapped = values * mapping if mapping.ndim == 1 else values @ mapping
        return mapped.clip(-_FAR, _FAR, out=mapped)


def _principal_axes(points: Floats) -> Floats:
    """The axes of the points' directions, which no far point can dominate."""
    points = points[~np.isnan(points[:, 0])]
    if len(points):
        points -= np.median(points, axis=0)
        points /= np.linalg.norm(points, axis=1, keepdims=True) + 1e-300
    return principal_axes(points, PRINCIPAL_AXES)
