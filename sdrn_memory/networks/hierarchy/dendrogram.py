"""Stage two of Su and Liu's method: a tree over the categories of any network."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.channel import Channel
from sdrn_memory.core.checks import integer
from sdrn_memory.networks.hierarchy.box_tree import boxes_of, compact_order, tree_over
from sdrn_memory.networks.hierarchy.cut import adopt_strays, choose_branches, inherit, linkage_of
from sdrn_memory.networks.hierarchy.links import (
    Cells,
    gather_cells,
    mean_squares,
    spanning_edges,
    spanning_tree,
)
from sdrn_memory.networks.hierarchy.space import Fields, Scaling
from sdrn_memory.networks.results import Categories

# Of n samples, density is measured over the NEIGHBOURS·√n nearest, and a group holds at least
# SMALLEST_GROUP·√n.
NEIGHBOURS = 0.3
SMALLEST_GROUP = 0.7
FEWEST_SAMPLES = 4.0
SPREAD = 1.3  # A category's own samples count as this much more scattered than they are.
OVERHANG = 0.1  # Samples that are not given count as reaching this much of a side past their box.

__all__ = ["Dendrogram", "Fields", "build_dendrogram", "warm_up"]


@dataclass(frozen=True, eq=False)
class Dendrogram:
    """A tree over categories.

    Attributes:
        ids: The category of each leaf, rising.
        linkage: A SciPy linkage matrix. Two branches join at the least distance at which one
            sample activates a category of each.
        groups: Each leaf's group in the automatic cut.
    """

    ids: Ints
    linkage: Floats
    groups: Ints

    def cut(self, n: int | None = None) -> dict[int, int]:
        """{category: group}, with groups numbered from 0 in the order of their oldest category.

        With `n`, the tree's top n branches, one of which may be a single stray category. Without,
        as many groups as there are dense regions, with each stray given to the nearest.
        """
        count, groups = len(self.ids), self.groups
        if n is not None:
            nodes = np.arange(2 * count - 1)
            nodes[2 * count - integer("the number of groups", n, 1, count) :] = -1
            inherit(self.linkage, nodes)
            groups = _numbered(nodes[:count])
        return dict(zip(self.ids.tolist(), groups.tolist(), strict=True))


def build_dendrogram(fields: Fields, samples: Mapping[str, Floats] | None) -> Dendrogram:
    """The tree by the given checked samples, or by the categories' boxes and counts."""
    owners = fields.categories.ids if fields.owners is None else fields.owners
    ids, owners = np.unique(owners, return_inverse=True)
    if len(ids) < 2:
        return Dendrogram(ids, np.empty((0, 4)), np.zeros(len(ids), np.int64))
    graph = _Graph(fields, samples)
    owners = owners[graph.order]
    edges, heights = graph.tree(np.zeros(len(owners)), np.ones(len(owners)))
    groups = _dense_groups(graph, float(np.median(heights)))
    # A category is linked wherever a part of it is, and is in the group that has most of it.
    kept = spanning_edges(edges := owners[edges], len(ids))
    pairs, pair_of = np.unique(np.column_stack([owners, groups]), return_inverse=True, axis=0)
    pairs = pairs[np.argsort(-np.bincount(pair_of.ravel(), graph.masses), kind="stable")]
    groups = pairs[np.unique(pairs[:, 0], return_index=True)[1], 1]
    return Dendrogram(ids, linkage_of(edges[kept], heights[kept]), _numbered(groups))


def warm_up() -> None:
    """Compile or load the dendrogram's kernels now: unlike running them, that holds the GIL."""
    ids, points = np.arange(2), {"x": np.eye(2)}
    table = Categories(ids, ids + 1, points, points, points)
    build_dendrogram(Fields(table, [Channel("x", 2)], {"x": np.ones(2)}), points)


class _Graph:
    """The links between categories, which are numbered by their place in `order`."""

    def __init__(self, fields: Fields, samples: Mapping[str, Floats] | None) -> None:
        table, scaling = fields.categories, Scaling(fields, samples)
        centres = scaling.points(table.centres)
        self.order, starts = compact_order(np.nan_to_num(centres))
        self.space = scaling.space(centres, self.order)
        self.by_centre = tree_over(self.space.centres, starts)
        if samples is None:
            middles, sides = (part[self.order] for part in scaling.boxes(table))
            reach, nothing = (0.5 + OVERHANG) * sides, np.empty(0, np.int64)
            boxes = boxes_of(middles - reach, middles + reach)
            self._cells = Cells(centres[:0], nothing, boxes)
            self.masses = table.counts[self.order].astype(np.float64)
            self.variances = np.nansum(sides**2, axis=1) / 12
        else:
            points = scaling.points(samples)
            self._cells, self.variances = gather_cells(self.space, self.by_centre, points)
            self.masses = np.diff(self._cells.starts).astype(np.float64)
        self._hulls = boxes_of(
            np.minimum(self.space.centres[:, 0], self._cells.boxes[:, 0]),
            np.maximum(self.space.centres[:, 1], self._cells.boxes[:, 1]),
        )
        self._by_hull = tree_over(self._hulls, starts)

    def tree(self, floors: Floats, gains: Floats) -> tuple[Ints, Floats]:
        """The edges and heights of the spanning tree, rising. Unrelated parts join at the top."""
        edges, energies = spanning_tree(
            self.space, self._cells, self._by_hull, self._hulls, floors, gains
        )
        rising = np.argsort(energies, kind="stable")
        heights = np.sqrt(energies[rising])
        finite = np.isfinite(heights)
        heights[~finite] = 2 * heights[finite].max(initial=0) or 1
        return edges[rising], heights


def _dense_groups(graph: _Graph, usual_height: float) -> Ints:
    """The automatic cut, on a tree in which no link is shorter than its ends' core distances.

    So strays, and thin bridges of samples, join last and cannot chain two dense regions.
    """
    masses, root = graph.masses, math.sqrt(graph.masses.sum())
    neighbours = max(FEWEST_SAMPLES, NEIGHBOURS * root)
    squares = mean_squares(
        graph.space, graph.by_centre, masses, SPREAD * graph.variances, neighbours
    )
    # In an evenly filled disc, twice the mean squared distance is the squared radius.
    cores, wider_cores = np.maximum(2 * squares, (1e-3 * usual_height) ** 2 + 1e-300)
    thinness = np.log2(wider_cores / cores)
    # Distances cannot show a density finer than the categories, but their sample counts can.
    gains = np.sqrt(neighbours / np.maximum(neighbours, masses))
    edges, heights = graph.tree(cores, gains)
    linkage = linkage_of(edges, heights)
    least_mass, width = max(FEWEST_SAMPLES, SMALLEST_GROUP * root), graph.space.sizes.sum()
    groups = choose_branches(linkage, masses, np.sqrt(cores * gains), thinness, least_mass, width)
    inherit(linkage, groups)
    groups = groups[: len(masses)]
    adopt_strays(edges, groups, np.arange(len(groups)))
    return groups


def _numbered(groups: Ints) -> Ints:
    _, firsts, inverse = np.unique(groups, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[inverse]
