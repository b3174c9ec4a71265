"""Searches among categories for the dendrogram: winners, densities and minimum spanning trees.

They are exact where `box_tree` is. Where a category never saw a channel its boxes are infinite, so
that the channel adds nothing to a distance.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints, Mask
from sdrn_memory.core.jit import kernel, lean_kernel
from sdrn_memory.networks.hierarchy.box_tree import (
    NOBODY,
    BoxTree,
    begin_search,
    is_exact,
    mark_owners,
    next_block,
    squared_gap,
)

Terms = tuple[Floats, Floats, Floats, Ints]

_FOR_EACH_SCOUT, _SCOUTS_FOLLOWED = 12, 3
_BESIDE = 0.15  # As a share of the scout's distance from another set.


class Space(NamedTuple):
    """Categories in scaled coordinates."""

    centres: Floats  # As boxes.
    shapes: Floats  # Each channel's matrix, applied to the offset from the centre; may be empty.
    sizes: Ints  # Of the channels.
    weights: Floats  # n × channels; 0 where the category never saw the channel.
    least_stretch: float  # No shape shortens an offset by more than this factor.


class Cells(NamedTuple):
    """The samples that each category wins: `samples[starts[i] : starts[i + 1]]`."""

    samples: Floats  # Empty if there are none; then a category's own box stands in for them.
    starts: Ints
    boxes: Floats


@lean_kernel
def shared_weight(space: Space, category: int, other: int) -> float:
    total = 0.0
    for channel in range(len(space.sizes)):
        total += min(space.weights[category, channel], space.weights[other, channel])
    return total


@lean_kernel
def energy(space: Space, category: int, x: Floats, enough: float) -> float:
    """What activation falls with: the squared distance of x from the centre, through its shapes."""
    weight, centre = shared_weight(space, category, category), space.centres[category]
    if weight == 0:
        return np.inf
    plain = squared_gap(x, x, centre, enough / space.least_stretch**2)
    if not space.shapes.size or plain * space.least_stretch**2 > enough:
        return plain * space.least_stretch**2 / weight
    total, start, entry = 0.0, 0, 0
    for size in space.sizes:
        for _ in range(size):
            r = 0.0
            for i in range(start, start + size):
                offset = x[i] - min(max(x[i], centre[0, i]), centre[1, i])
                r += space.shapes[category, entry] * offset
                entry += 1
            total += r * r
        start += size
    return total / weight


@lean_kernel
def between(space: Space, box: Floats, category: int, other: int, enough: float) -> float:
    """The squared distance from a box of one category to the centre of another."""
    weight = shared_weight(space, category, other)
    return squared_gap(box[0], box[1], space.centres[other], enough) / weight if weight else np.inf


@kernel
def find_winners(space: Space, tree: BoxTree, samples: Floats, winners: Ints) -> None:
    """Each sample's most active category."""
    for row in range(len(samples)):
        x, least, stop = samples[row], np.inf, 1
        begin_search(tree)
        while stop:
            start, stop = next_block(tree, x, x, least / space.least_stretch**2, NOBODY)
            for category in range(start, stop):
                value = energy(space, category, x, least)
                if value < least:
                    winners[row], least = category, value


def gather_cells(space: Space, tree: BoxTree, samples: Floats) -> tuple[Cells, Floats]:
    """The samples by their most active category, and the total variance of each one's."""
    count, winners = len(space.centres), np.zeros(len(samples), np.int64)
    find_winners(space, tree, samples, winners)
    counts = np.bincount(winners, minlength=count)
    starts, won = np.append(0, counts.cumsum()), counts > 0
    samples = samples[winners.argsort(kind="stable")]
    boxes, variances = np.full(space.centres.shape, np.inf), np.zeros(count)
    boxes[:, 1] = -np.inf
    boxes[won, 0] = np.minimum.reduceat(samples, starts[:-1][won])
    boxes[won, 1] = np.maximum.reduceat(samples, starts[:-1][won])
    means = np.add.reduceat(samples, starts[:-1][won]) / counts[won, None]
    offsets = samples - means.repeat(counts[won], axis=0)
    squares = np.einsum("ij,ij->i", offsets, offsets)
    variances[won] = np.add.reduceat(squares, starts[:-1][won]) / counts[won]
    return Cells(samples, starts, boxes), variances


@lean_kernel
def link(space: Space, cells: Cells, category: int, other: int, enough: float) -> float:
    """The least energy at which a sample activates both; at least `enough` if it is no less.

    A sample activates its winner most, so only links from a winner can be part of the tree.
    Without samples, each box is taken to be full of them, up to half way to the other centre.
    """
    least = enough
    if not len(cells.samples):
        least = min(least, between(space, cells.boxes[category], category, other, least))
        least = min(least, between(space, cells.boxes[other], other, category, least))
        if least == enough:
            return enough
        return max(least, between(space, space.centres[category], category, other, np.inf) / 4)
    stretch = space.least_stretch**2
    for winner, second in ((category, other), (other, category)):
        box = cells.boxes[winner]
        if stretch * squared_gap(box[0], box[1], space.centres[second], least / stretch) < least:
            for entry in range(cells.starts[winner], cells.starts[winner + 1]):
                least = min(least, energy(space, second, cells.samples[entry], least))
    return least


@lean_kernel
def least_foreign_link(
    space: Space, cells: Cells, tree: BoxTree, terms: Terms, category: int, least: float
) -> tuple[int, float]:
    """The category's nearest partner in another set, if it is below `least`; otherwise -1."""
    hulls, floors, gains, sets = terms
    low, high, partner, stop = hulls[category, 0], hulls[category, 1], -1, 1
    begin_search(tree)
    while stop and floors[category] * gains[category] < least:
        limit = least / (space.least_stretch**2 * gains[category])
        start, stop = next_block(tree, low, high, limit, sets[category])
        for other in range(start, stop):
            floor, gain = max(floors[category], floors[other]), max(gains[category], gains[other])
            if sets[other] != sets[category] and floor * gain < least:
                value = link(space, cells, category, other, least / gain)
                if value < least / gain:
                    partner, least = other, max(floor, value) * gain
    return partner, least


@kernel
def least_links(
    space: Space, cells: Cells, tree: BoxTree, terms: Terms,
    known: Floats, partners: Ints, teams: Ints, best: Floats, chosen: Ints,
) -> None:  # fmt: skip
    """For each team (-1 is none), the category with the least link to another set, and that."""
    sets = terms[-1]
    mark_owners(tree, sets)
    for category in range(len(sets)):
        own = teams[category]
        if own >= 0 and sets[partners[category]] != sets[category] and known[category] < best[own]:
            best[own], chosen[own] = known[category], category
    for category in range(len(sets)):
        own = teams[category]
        if own >= 0 and known[category] < best[own]:
            partner, known[category] = least_foreign_link(
                space, cells, tree, terms, category, best[own]
            )
            if partner >= 0:
                partners[category], best[own], chosen[own] = partner, known[category], category


def spanning_edges(edges: Ints, nodes: int) -> Ints:
    """Of edges by rising length, the rising numbers of those in the minimum spanning forest."""
    from scipy.sparse import coo_matrix, csgraph

    firsts = np.unique(edges @ [nodes, 1], return_index=True)[1]
    # Ranks stand in for the lengths, since to SciPy 0 is no edge.
    graph = coo_matrix((1 + firsts, tuple(edges[firsts].T)), (nodes, nodes))
    ranks: Ints = csgraph.minimum_spanning_tree(graph).data.astype(np.int64)
    return np.sort(ranks) - 1


def spanning_tree(
    space: Space, cells: Cells, tree: BoxTree, hulls: Floats, floors: Floats, gains: Floats
) -> tuple[Ints, Floats]:
    """Borůvka's minimum spanning tree over max(link, floors)·max(gains): edges and energies.

    `tree` is over `hulls`, which hold both centres and cells. Unrelated parts join at infinity.
    """
    from scipy.sparse import coo_matrix, csgraph  # Slow to import, and seldom needed.

    count = parts = len(floors)
    sets, edges, energies = np.arange(count), np.empty((0, 2), np.int64), np.empty(0)
    # No link from a category to another set is below its `known`; one to its partner is at it.
    known, partners = floors * gains, np.arange(count)

    def search(teams: Ints) -> tuple[Floats, Ints]:
        best, chosen = np.full(teams.max() + 1, np.inf), np.full(teams.max() + 1, -1)
        terms = hulls, floors, gains, sets
        least_links(space, cells, tree, terms, known, partners, teams, best, chosen)
        return best, chosen

    while parts > 1:
        searchers = True if is_exact(tree) else _worth_searching(space, sets, search)
        best, chosen = search(np.where(searchers | (sets[partners] != sets), sets, -1))
        if (linked := chosen >= 0).any():
            found, best = np.column_stack([chosen, partners[chosen]])[linked], best[linked]
        else:
            found = np.column_stack([np.zeros(parts, np.int64), np.unique(sets, True)[1]])
        rising = best.argsort(kind="stable")
        kept = rising[spanning_edges(sets[found[rising]], parts)]  # Ties may close a cycle.
        forest = coo_matrix((np.ones(len(kept)), tuple(sets[found[kept]].T)), (parts, parts))
        edges, energies = np.vstack([edges, found[kept]]), np.append(energies, best[kept])
        parts, joined = csgraph.connected_components(forest, directed=False)
        sets = joined.astype(np.int64)[sets]
    return edges, energies


def _worth_searching(
    space: Space, sets: Ints, search: Callable[[Ints], tuple[Floats, Ints]]
) -> Mask:
    """All but the members that lie beside a scout from which other sets are far, and not nearest.

    Each member of a far-off cluster would visit all the blocks that it may, to find much the same.
    """
    order, sizes = sets.argsort(kind="stable"), np.bincount(sets)
    places = np.arange(len(sets)) - np.repeat(sizes.cumsum() - sizes, sizes)
    is_large = sizes[sets[order]] > 2 * _SCOUTS_FOLLOWED * _FOR_EACH_SCOUT
    order, is_scout = order[is_large], places[is_large] % _FOR_EACH_SCOUT == 0
    scouts, teams = order[is_scout], np.full(len(sets), -1)
    teams[scouts] = np.arange(len(scouts))
    links, owners, scout_of = search(teams)[0], sets[scouts], is_scout.cumsum() - 1
    ranks = np.lexsort((links, owners)).argsort() - owners.searchsorted(owners)
    links[ranks < _SCOUTS_FOLLOWED] = 0
    with np.errstate(invalid="ignore"):
        offsets = space.centres[order, 0] - space.centres[scouts[scout_of], 0]
    chosen = np.ones(len(sets), np.bool_)
    chosen[order] = ~(np.einsum("ij,ij->i", offsets, offsets) < _BESIDE**2 * links[scout_of])
    return chosen


@lean_kernel
def mean_of_nearest(squares: Floats, masses: Floats, wanted: float, if_none: float) -> float:
    total, taken = 0.0, 0.0
    for place in range(len(squares)):
        mass = min(masses[place], wanted - taken)
        total, taken = total + mass * squares[place], taken + mass
    return total / taken if taken else if_none


def mean_squares(
    space: Space, tree: BoxTree, masses: Floats, spreads: Floats, neighbours: float
) -> Floats:
    """Each category's mean squared distance to its nearest samples: `neighbours`, and twice that.

    A category's samples count as lying at its centre, but no nearer than its squared `spread`.
    """
    means, scratch = np.empty((2, len(masses))), np.empty((2, len(masses) + 1))
    find_mean_squares(space, tree, masses, spreads, neighbours, scratch, means)
    return means


@kernel
def find_mean_squares(
    space: Space, tree: BoxTree, masses: Floats, spreads: Floats, neighbours: float,
    scratch: Floats, means: Floats,
) -> None:  # fmt: skip
    count, wanted = len(masses), 2 * neighbours
    # The nearest categories so far, in order: just enough of them to hold the wanted mass.
    squares, held = scratch[0], scratch[1]
    for category in range(count):
        centre, size, mass, reach = space.centres[category], 0, 0.0, math.inf
        begin_search(tree)
        stop = 1
        while stop:
            start, stop = next_block(tree, centre[0], centre[1], reach, NOBODY)
            for other in range(start, stop):
                square = max(between(space, centre, category, other, reach), spreads[category])
                if square < reach and masses[other] > 0:
                    place = size
                    while place and squares[place - 1] > square:
                        squares[place], held[place] = squares[place - 1], held[place - 1]
                        place -= 1
                    squares[place], held[place] = square, masses[other]
                    size, mass = size + 1, mass + masses[other]
                    while mass - held[size - 1] >= wanted:
                        size, mass = size - 1, mass - held[size - 1]
                    if mass >= wanted:
                        reach = squares[size - 1]
        means[0, category] = mean_of_nearest(squares[:size], held, neighbours, spreads[category])
        means[1, category] = mean_of_nearest(squares[:size], held, wanted, spreads[category])
