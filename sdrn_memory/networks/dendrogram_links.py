"""Searches among categories for the dendrogram: winners, densities and minimum spanning trees.

All are exact. The categories come in compact blocks of about √n, and a search skips each block
whose bounding box is too far away. Where a category never saw a channel its boxes are infinite,
so that the channel adds nothing to a distance.
"""

import math
from typing import NamedTuple

import numpy as np

from .channels import Floats, Ints
from .jit import kernel, lean_kernel


class Space(NamedTuple):
    """Categories in scaled coordinates. Boxes are n × 2 × width: the low and the high corner."""

    centres: Floats  # As boxes.
    shapes: Floats  # Each channel's matrix, applied to the offset from the centre; may be empty.
    sizes: Ints  # Of the channels.
    weights: Floats  # n × channels; 0 where the category never saw the channel.
    least_stretch: float  # No shape shortens an offset by more than this factor.


class Blocks(NamedTuple):
    """Runs of consecutive categories, with a box around each run."""

    starts: Ints
    boxes: Floats


class Cells(NamedTuple):
    """The samples that each category wins: `samples[order[starts[i] : starts[i + 1]]]`."""

    samples: Floats  # Empty if there are none; then a category's own box stands in for them.
    order: Ints
    starts: Ints
    boxes: Floats


@lean_kernel
def squared_gap(low: Floats, high: Floats, box: Floats, enough: float) -> float:
    """The squared distance between two boxes, cut short once it passes `enough`."""
    total = 0.0
    for i in range(len(low)):
        total += max(low[i] - box[1, i], box[0, i] - high[i], 0.0) ** 2
        if i % 8 == 7 and total > enough:
            break
    return total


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
def bound_blocks(low: Floats, high: Floats, blocks: Blocks, bounds: Floats) -> int:
    """Fill in the squared distance from a box to each block; return the nearest block."""
    nearest = 0
    for block in range(len(bounds)):
        bounds[block] = squared_gap(low, high, blocks.boxes[block], np.inf)
        if bounds[block] < bounds[nearest]:
            nearest = block
    return nearest


@lean_kernel
def winner_of(space: Space, blocks: Blocks, x: Floats, bounds: Floats) -> int:
    winner, least = 0, np.inf
    nearest = bound_blocks(x, x, blocks, bounds)
    for turn in range(len(bounds)):
        block = nearest if turn == 0 else 0 if turn == nearest else turn
        if bounds[block] * space.least_stretch**2 < least:
            for category in range(blocks.starts[block], blocks.starts[block + 1]):
                value = energy(space, category, x, least)
                if value < least:
                    winner, least = category, value
    return winner


@kernel
def gather_cells(space: Space, blocks: Blocks, samples: Floats) -> Cells:
    """Sort the samples by their most active category."""
    count, _, width = space.centres.shape
    winners, bounds = np.empty(len(samples), np.int64), np.empty(len(blocks.boxes))
    starts, boxes = np.zeros(count + 2, np.int64), np.full((count, 2, width), np.inf)
    boxes[:, 1] = -np.inf
    for row in range(len(samples)):
        winners[row] = winner = winner_of(space, blocks, samples[row], bounds)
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
        halfway = between(space, space.centres[category], category, other, 4 * enough) / 4
        if halfway < enough:
            least = min(least, between(space, cells.boxes[category], category, other, least))
            least = min(least, between(space, cells.boxes[other], other, category, least))
        return max(halfway, least)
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


@kernel
def spanning_tree(
    space: Space, cells: Cells, hulls: Floats, blocks: Blocks, floors: Floats, gains: Floats
) -> tuple[Ints, Floats]:
    """Borůvka's minimum spanning tree over max(link, floors)·max(gains): edges and energies.

    `hulls` and `blocks` hold both centres and cells. Unrelated parts are joined at infinity.
    """
    count, stretch = len(floors), space.least_stretch**2
    parents, sets = np.arange(count), np.arange(count)
    edges, energies, found = np.empty((count - 1, 2), np.int64), np.empty(count - 1), 0
    bounds, block_sets = np.empty(len(blocks.boxes)), np.empty(len(blocks.boxes), np.int64)
    # No link from a category to another set is below its `known`; one to its `partner` is at it.
    known, partners = floors * gains, np.arange(count)
    best, chosen = np.empty(count), np.empty(count, np.int64)
    while found < count - 1:
        for category in range(count):
            sets[category], best[category], chosen[category] = (
                root_of(parents, category),
                np.inf,
                -1,
            )
        for block in range(len(bounds)):
            block_sets[block] = sets[blocks.starts[block]]
            for category in range(blocks.starts[block], blocks.starts[block + 1]):
                if sets[category] != block_sets[block]:
                    block_sets[block] = -1
                if sets[partners[category]] != sets[category]:
                    own = sets[category]
                    if known[category] < best[own]:
                        best[own], chosen[own] = known[category], category
        for category in range(count):
            own = sets[category]
            if known[category] >= best[own]:
                continue
            hull, least = hulls[category], best[own]
            nearest = bound_blocks(hull[0], hull[1], blocks, bounds)
            for turn in range(len(bounds)):
                block = nearest if turn == 0 else 0 if turn == nearest else turn
                if block_sets[block] == own or bounds[block] * stretch * gains[category] >= least:
                    continue
                for other in range(blocks.starts[block], blocks.starts[block + 1]):
                    floor = max(floors[category], floors[other])
                    gain = max(gains[category], gains[other])
                    if sets[other] != own and floor * gain < least:
                        value = link(space, cells, category, other, least / gain)
                        if value < least / gain:
                            least = max(floor, value) * gain
                            partners[category], chosen[own] = other, category
            known[category] = best[own] = least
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


@kernel
def mean_squares(
    space: Space, blocks: Blocks, masses: Floats, spreads: Floats, wanted: float
) -> Floats:
    """Each category's mean squared distance to the `wanted` nearest samples.

    A category's samples count as lying at its centre, but no nearer than its squared `spread`.
    """
    count = len(masses)
    means, bounds = np.empty(count), np.empty(len(blocks.boxes))
    # The nearest categories so far, in order: just enough of them to hold the wanted mass.
    squares, held = np.empty(count + 1), np.empty(count + 1)
    for category in range(count):
        centre, size, mass, reach = space.centres[category], 0, 0.0, math.inf
        nearest = bound_blocks(centre[0], centre[1], blocks, bounds)
        for turn in range(len(bounds)):
            block = nearest if turn == 0 else 0 if turn == nearest else turn
            if bounds[block] >= reach:
                continue
            for other in range(blocks.starts[block], blocks.starts[block + 1]):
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
        total = -max(mass - wanted, 0.0) * squares[size - 1] if size else 0.0
        for place in range(size):
            total += held[place] * squares[place]
        means[category] = total / min(mass, wanted) if size else spreads[category]
    return means
