"""One sample's choice, match and learning. Scaling and grouping are left pending for Python."""

import math

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.jit import inline_kernel, lean_kernel
from sdrn_memory.networks.arrays import EMBEDDING, REFUSED, Arrays, begin_report, has
from sdrn_memory.networks.robust.distances import channel_distance, distance, join, link, metres
from sdrn_memory.networks.robust.records import (
    APART,
    BIRTH,
    FARTHEST,
    LONGEST_STEP,
    NEW_DIMENSION,
    NOWHERE,
    REGROUP,
    RESCALE,
    UNFILED,
    vectors_of,
)

ANYWHERE = -2  # As the map to search: every cell.
_FRESH_PARTS = 8  # Grouping and scaling are due when one cell in so many is new.
_NEAR = 1.0  # Half the square of the usual distance between two samples.
_FEW_THINGS = 30
_OVERLOAD = 3  # A cell with this many times its category's mean count hands samples to a new one.


@lean_kernel
def prepare(net: Arrays, sample: Floats) -> tuple[int, bool]:
    """Fill the probe and the shares. Give the sample's map, and whether any of it has weight."""
    _, _, probe, shares, weights, _ = vectors_of(net)
    total, present = 0.0, 0
    for index in range(len(shares)):
        channel = net.channels[index]
        first, stop, norm = np.uint64(channel.start), np.uint64(channel.start + channel.size), 0.0
        if channel.kind == EMBEDDING:
            for i in range(first, stop):
                norm += sample[i] ** 2
        factor = 1 / math.sqrt(norm) if norm > 0 else 1.0
        for i in range(first, stop):
            probe[i] = sample[i] * factor
        total += weights[index] * has(sample, channel)
        present += has(sample, channel)
    for index in range(len(shares)):
        shares[index] = weights[index] if total else 1 / present
    place = net.options[0].place
    located = place >= 0 and has(sample, net.channels[place])
    return net.options[0].map if located else NOWHERE, total > 0


@lean_kernel
def nearest(net: Arrays, within: int, guess: int) -> tuple[int, float]:
    """Eq 2: the slot nearest to the probe in a map, or -1, and its squared distance."""
    cells, rows, channels, options = net.cells, net.rows, net.channels, net.options[0]
    factors, _, probe, shares, _, _ = vectors_of(net)
    best, least = -1, np.inf
    if within >= 0:
        place = channels[options.place]
        if guess >= 0 and cells[guess].map == within:
            least = metres(probe, rows[guess], place)
            if least < (options.radius / 2) ** 2:
                return guess, least
            best = guess
        for slot in range(net.counters[0].size):
            square = metres(probe, rows[slot], place)
            if square < least and cells[slot].map == within:
                best, least = slot, square
        return best, least
    for turn in range(-1 if guess >= 0 else 0, net.counters[0].size):
        slot = guess if turn < 0 else turn
        square = distance(probe, rows[slot], channels, factors, shares, least)
        if square < least and (within == ANYWHERE or cells[slot].map == within):
            best, least = slot, square
    return best, least


@inline_kernel
def closeness(square: float, edge: float) -> float:
    """1 at the cell, ½ at the edge of the match, 0 far away."""
    return edge / (edge + square) if square else 1.0


@lean_kernel
def resolution(net: Arrays) -> float:
    """The squared distance from the probe that does not matter."""
    _, _, probe, shares, _, floors = vectors_of(net)
    total = weight = 0.0
    for index in range(len(shares)):
        if has(probe, net.channels[index]):
            total, weight = total + shares[index] * floors[index], weight + shares[index]
    return total / weight


@lean_kernel
def resonates(net: Arrays, slot: int, square: float, located: bool) -> tuple[bool, bool]:
    """Eq 3, which fills the report: whether a cell matches the probe.

    Also whether they differ in a dimension that has never varied, and so has no unit yet.
    """
    cell, row, options, report = net.cells[slot], net.rows[slot], net.options[0], net.report[0]
    factors, _, probe, shares, _, _ = vectors_of(net)
    edge = 0.0
    if cell.map == NOWHERE:
        for at in range(len(cell.links)):
            if cell.links[at] >= 0 and net.cells[cell.links[at]].category == cell.category:
                edge = options.match_edge * cell.lengths[at]
    edge = max(edge or min(options.largest_gap, cell.lengths[0] / 4), resolution(net))
    unscaled = False
    for index in range(len(shares)):
        channel = net.channels[index]
        if located and index == options.place:
            net.matches[index] = closeness(square, options.radius**2)
        elif has(probe, channel) and has(row, channel):
            own = channel_distance(probe, row, factors, channel, np.inf)
            if options.has_unscaled and shares[index] > 0 and not located:
                for i in range(channel.start, channel.start + (channel.axes or channel.size)):
                    if factors[i] == 0 and probe[i] != row[i]:
                        own, unscaled = APART, True
            net.matches[index] = closeness(own, edge)
    match = 0.0 if unscaled else closeness(square, options.radius**2 if located else edge)
    report.category, report.cell = cell.category, cell.id
    report.recognized, report.novelty = match >= 0.5, 1 - match
    return match >= 0.5, unscaled


@lean_kernel
def descend(net: Arrays, guess: int) -> tuple[int, float]:
    """Like `nearest`, but only from the nearest entry or the guess down the links."""
    cells, rows, channels = net.cells, net.rows, net.channels
    factors, _, probe, shares, _, _ = vectors_of(net)
    best, least, start = -1, np.inf, -1
    for turn in range(-1 if guess >= 0 else 0, net.options[0].entries):
        slot = guess if turn < 0 else net.entries[turn]
        square = distance(probe, rows[slot], channels, factors, shares, least)
        if square < least and cells[slot].map == NOWHERE:
            best, least = slot, square
            if turn < 0 and square <= cells[slot].lengths[len(cells[slot].links) // 2]:
                break
    while best != start:
        start = best
        for slot in cells[start].links:
            if slot >= 0:
                square = distance(probe, rows[slot], channels, factors, shares, least)
                if square < least:
                    best, least = slot, square
    return best, least


@lean_kernel
def search(net: Arrays, within: int, guess: int) -> tuple[int, float, bool, bool]:
    """The first cell that resonates, or else the nearest: what `nearest` and `resonates` give."""
    _, _, probe, _, weights, _ = vectors_of(net)
    # The links were made for whole samples without a position.
    whole = within == NOWHERE or (within == ANYWHERE and net.options[0].place < 0)
    for index in range(len(weights)):
        channel = net.channels[index]
        whole &= has(probe, channel) or not (weights[index] and channel.size)
    slot, square, passed, unscaled = -1, np.inf, False, False
    for thorough in range(0 if whole else 1, 2):
        if not passed:
            slot, square = (
                nearest(net, within, max(slot, guess)) if thorough else descend(net, guess)
            )
            # Among cells that are all far apart, links lead nowhere in particular.
            if slot >= 0 and (thorough or square < _NEAR):
                passed, unscaled = resonates(net, slot, square, within >= 0)
    return slot, square, passed, unscaled


@lean_kernel
def add_cell(net: Arrays, category: int, within: int) -> int:
    """A cell that holds the probe, with no links and no samples yet."""
    counters, options, report = net.counters[0], net.options[0], net.report[0]
    factors, centre, probe, shares, _, _ = vectors_of(net)
    slot: int = counters.size
    cell = net.cells[slot]
    cell.id, cell.category, cell.map, cell.fresh = counters.next_cell, category, within, 1
    cell.linked = cell.count = cell.anchor = cell.quota = cell.budget = cell.entry = cell.step = 0
    cell.born = cell.completed = counters.samples
    for at in range(len(cell.links)):
        cell.links[at], cell.lengths[at] = -1, APART
    for i in range(len(probe)):
        net.rows[slot, i] = probe[i]
    counters.size += 1
    counters.next_cell += 1
    report.pending = BIRTH | (REGROUP if category == UNFILED else 0)
    if options.fence**2 < distance(probe, centre, net.channels, factors, shares, np.inf) < APART:
        counters.outliers += 1
    else:
        counters.inliers += 1
    due = max(counters.inliers * _FRESH_PARTS, counters.outliers) >= counters.scaled
    if due and not counters.settled:
        report.pending = int(report.pending) | RESCALE
    return slot


@lean_kernel
def learn_place(net: Arrays, within: int, last: int) -> int:
    cells, counters, options, report = net.cells, net.counters[0], net.options[0], net.report[0]
    probe, place = vectors_of(net)[2], net.channels[options.place]
    slot, square, passed, _ = search(net, within, last)
    if not passed:
        slot = add_cell(net, UNFILED, within)
    elif (  # Noise on a border is no change of place.
        last >= 0
        and cells[last].map == within
        and cells[last].category != cells[slot].category
        and metres(probe, net.rows[last], place) < (math.sqrt(square) + options.margin) ** 2
    ):
        slot = last
    for origin in (last, counters.trail - 1):
        if (
            origin >= 0
            and cells[origin].map == within
            and metres(probe, net.rows[origin], place) <= options.reach**2
        ):
            if origin != slot and join(net, slot, origin):
                report.pending = int(report.pending) | REGROUP
            counters.trail = slot + 1
            break
    return slot


@lean_kernel
def refine(net: Arrays, slot: int, square: float) -> int:
    """Give a matching sample a cell of its own, where that adds evidence; give its slot."""
    cells, options, report, parent = net.cells, net.options[0], net.report[0], net.cells[slot]
    # A second sight of what is like nothing else counts, however full its category is.
    repeats = max(options.largest_gap, options.fence * square) < parent.lengths[0] < APART
    if not (repeats or (parent.count >= parent.quota and square > resolution(net))):
        return slot
    size = fresh = samples = 0
    for other in range(net.counters[0].size):
        if cells[other].category == parent.category:
            size, fresh, samples = (
                size + 1,
                fresh + cells[other].fresh,
                samples + cells[other].count,
            )
    if size >= parent.budget:
        parent.quota = _OVERLOAD * samples // size
    net.changed[slot] = True
    # Exact copies of many cells are a recording played again.
    if repeats:
        if (size == 1 and square <= resolution(net)) or (square == 0 and size > _FEW_THINGS):
            return slot
    elif parent.count < parent.quota:
        return slot
    child = add_cell(net, parent.category, NOWHERE)
    cell = cells[child]
    cell.budget, cell.count = parent.budget, parent.count // 2
    parent.count -= cell.count
    link(net, child)
    if cell.links[0] >= 0:  # The search may have missed the nearest.
        cell.category = cells[cell.links[0]].category
    if repeats or (fresh - 1) * _FRESH_PARTS >= size:
        report.pending = int(report.pending) | REGROUP
    return child


@lean_kernel
def learn_values(net: Arrays, last: int) -> int:
    factors, _, probe, shares, _, _ = vectors_of(net)
    slot, square, passed, unscaled = search(net, NOWHERE, last)
    if passed:
        slot = refine(net, slot, square)
    else:
        slot = add_cell(net, UNFILED, NOWHERE)
        net.report[0].pending = int(net.report[0].pending) | (NEW_DIMENSION if unscaled else 0)
        link(net, slot)
    cell = net.cells[slot]
    if last >= 0:
        step = distance(probe, net.rows[last], net.channels, factors, shares, np.inf)
        if step <= FARTHEST:
            cell.step += (min(step, LONGEST_STEP) - cell.step) / (2 if cell.step else 1)
    return slot


@lean_kernel
def learn_sample(net: Arrays, sample: Floats) -> None:
    counters, report, probe = net.counters[0], net.report[0], vectors_of(net)[2]
    counters.samples += 1
    last = counters.last - 1
    within, weighted = prepare(net, sample)
    # Channels without weight start no cell if they can help it.
    slot = -1 if weighted else search(net, ANYWHERE, -1)[0]
    if slot < 0:
        slot = learn_values(net, last) if within == NOWHERE else learn_place(net, within, last)
    cell, row = net.cells[slot], net.rows[slot]
    for channel in net.channels:
        if has(probe, channel) and not has(row, channel):
            for i in range(channel.start, channel.start + channel.size):
                row[i] = probe[i]
            cell.completed = counters.samples
            counters.inliers += 1
        if has(probe, channel) and np.isnan(net.state[channel.state]):
            report.pending = int(report.pending) | RESCALE
    cell.count += 1
    net.changed[slot], counters.last = True, slot + 1
    if last >= 0 and net.cells[last].category != cell.category:
        counters.returns += cell.category not in (UNFILED, counters.came_from)
        counters.came_from = net.cells[last].category
    report.category, report.cell = cell.category, cell.id
    if counters.sweep:
        report.pending = int(report.pending) | BIRTH


@lean_kernel
def learn(net: Arrays, samples: Floats, absent: int, ids: Ints) -> int:
    """Learn samples until one leaves work pending; give how many, or REFUSED for a bad one."""
    for done in range(len(samples)):
        if not begin_report(net.report[0], net.matches, samples[done], absent):
            return REFUSED
        learn_sample(net, samples[done])
        ids[done] = net.report[0].category
        if net.report[0].pending:
            return done + 1
    return len(samples)


@lean_kernel
def predict(net: Arrays, samples: Floats, absent: int, ids: Ints) -> int:
    """Report on each sample in turn; give how many, or REFUSED for a bad one."""
    for done in range(len(samples)):
        if not begin_report(net.report[0], net.matches, samples[done], absent):
            return REFUSED
        within, _ = prepare(net, samples[done])
        search(net, ANYWHERE if within == NOWHERE else within, -1)
        ids[done] = net.report[0].category
    return len(samples)
