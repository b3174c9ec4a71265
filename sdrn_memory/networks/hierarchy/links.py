"""Searches among categories for the dendrogram: winners, densities and minimum spanning trees.

All are exact. Where a category never saw a channel its boxes are infinite, so that the channel
adds nothing to a distance.
"""

import math
from typing import NamedTuple

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.jit import kernel, lean_kernel
from sdrn_memory.networks.hierarchy.box_tree import (
    NOBODY,
    BoxTree,
    begin_search,
    mark_owners,
    next_block,
    squared_gap,
)

Terms = tuple[Floats, Floats, Floats, Ints]


class Space(NamedTuple):
    """Categories in scaled coordinates."""

    centres: Floats  # As boxes.
    shapes: Floats  # Each channel's matrix, applied to the offset from the centre; may be empty.
    sizes: Ints  # Of the channels.
    weights: Floats  # n × channels; 0 where the category never saw the channel.
    least_stretch: float  # No shape shortens an offset by more than this factor.


class Cells(NamedTuple):
    """The samples that each category wins: `samples[order[starts[i] : starts[i + 1]]]`."""

    samples: Floats  # Empty if there are none; then a category's own box stands in for them.
    order: Ints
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


@lean_kernel
def winner_of(space: Space, tree: BoxTree, x: Floats) -> int:
    winner, least, stop = 0, np.inf, 1
    begin_search(tree)
    while stop:
        start, stop = next_block(tree, x, x, least / space.least_stretch**2, NOBODY)
        for category in range(start, stop):
            value = energy(space, category, x, least)
            if value < least:
                winner, least = category, value
    return winner


@kernel
def gather_cells(space: Space, tree: BoxTree, samples: Floats) -> Cells:
    """Sort the samples by their most active category."""
    count, _, width = space.centres.shape
    winners = np.empty(len(samples), np.int64)
    starts, boxes = np.zeros(count + 2, np.int64), np.full((count, 2, width), np.inf)
    boxes[:, 1] = -np.inf
    for row in range(len(samples)):
        winners[row] = winner = winner_of(space, tree, samples[row])
        starts[winner + 2] += 1
        for i in range(width):
            boxes[winner, 0, i] = min(boxes[winner, 0, i], samples[row, i])
            boxes[winner, 1, i] = max(boxes[winner, 1, i], samples[row, i])
    for category in range(count):
        starts[category + 2] += starts[category + 1]
    order = np.empty(len(samples), np.int64)
    for row in range(len(samples)):
        order[starts[winners[row] + 1]] = row
        starts[winners[row] + 1] += 1
    return Cells(samples, order, starts[:-1], boxes)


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
                least = min(least, energy(space, second, cells.samples[cells.order[entry]], least))
    return least


@lean_kernel
def root_of(parents: Ints, member: int) -> int:
    while parents[member] != member:
        parents[member] = parents[parents[member]]
        member = parents[member]
    return member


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
def spanning_tree(
    space: Space, cells: Cells, tree: BoxTree, hulls: Floats, floors: Floats, gains: Floats
) -> tuple[Ints, Floats]:
    """Borůvka's minimum spanning tree over max(link, floors)·max(gains): edges and energies.

    `tree` is over `hulls`, which hold both centres and cells. Unrelated parts join at infinity.
    """
    count = len(floors)
    parents, sets = np.arange(count), np.arange(count)
    edges, energies, found = np.empty((count - 1, 2), np.int64), np.empty(count - 1), 0
    # No link from a category to another set is below its `known`; one to its partner is at it.
    known, partners = floors * gains, np.arange(count)
    best, chosen = np.empty(count), np.empty(count, np.int64)
    while found < count - 1:
        for category in range(count):
            sets[category], best[category], chosen[category] = (
                root_of(parents, category),
                np.inf,
                -1,
            )
        mark_owners(tree, sets)
        for category in range(count):
            own = sets[category]
            if sets[partners[category]] != own and known[category] < best[own]:
                best[own], chosen[own] = known[category], category
        for category in range(count):
            own = sets[category]
            if known[category] < best[own]:
                partner, known[category] = least_foreign_link(
                    space, cells, tree, (hulls, floors, gains, sets), category, best[own]
                )
                if partner >= 0:
                    partners[category], best[own], chosen[own] = partner, known[category], category
        before = found
        for own in range(count):
            if chosen[own] >= 0:
                first, second = chosen[own], partners[chosen[own]]
                if root_of(parents, first) != root_of(parents, second):
                    parents[root_of(parents, first)] = root_of(parents, second)
                    edges[found, 0], edges[found, 1], energies[found] = first, second, best[own]
                    found += 1
        if found == before:
            for own in range(count):
                if sets[own] == own and own != sets[0]:
                    edges[found, 0], edges[found, 1], energies[found] = 0, own, np.inf
                    found += 1
    return edges, energies


@kernel
def variances(cells: Cells) -> Floats:
    """The total variance of each category's samples."""
    totals = np.zeros(len(cells.boxes))
    for category in range(len(totals)):
        rows = cells.order[cells.starts[category] : cells.starts[category + 1]]
        if len(rows):
            for i in range(cells.samples.shape[1]):
                totals[category] += cells.samples[rows, i].var()
    return totals


@lean_kernel
def mean_of_nearest(squares: Floats, masses: Floats, wanted: float, if_none: float) -> float:
    total, taken = 0.0, 0.0
    for place in range(len(squares)):
        mass = min(masses[place], wanted - taken)
        total, taken = total + mass * squares[place], taken + mass
    return total / taken if taken else if_none


@kernel
def mean_squares(
    space: Space, tree: BoxTree, masses: Floats, spreads: Floats, neighbours: float
) -> Floats:
    """Each category's mean squared distance to its nearest samples: `neighbours`, and twice that.

    A category's samples count as lying at its centre, but no nearer than its squared `spread`.
    """
    count, wanted = len(masses), 2 * neighbours
    means = np.empty((2, count))
    # The nearest categories so far, in order: just enough of them to hold the wanted mass.
    squares, held = np.empty(count + 1), np.empty(count + 1)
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
    return means
