"""Learning one sample. Scaling and grouping are left pending for Python."""

import math
from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.jit import inner_kernel, lean_kernel, template
from sdrn_memory.networks.arrays import REFUSED, Arrays, begin_report, has
from sdrn_memory.networks.robust.constants import MAX_LINKS
from sdrn_memory.networks.robust.distances import distance, join, link, metres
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
from sdrn_memory.networks.robust.search import ANYWHERE, prepare, resolution, search

# numba compiles a kernel once more for each constant that it is given, unless that is cast.
int64: Any = np.int64
_FRESH_PARTS = 8  # Grouping and scaling are due when one cell in so many is new.
_COPY = 0.2  # Of the square of a cell's nearest link.
_FEW_CELLS = 4 * MAX_LINKS
_OVERLOAD = 3  # A cell with this many times its category's mean count hands samples to a new one.


@inner_kernel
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


@inner_kernel
def learn_place(net: Arrays, within: int, last: int, slot: int, square: float) -> int:
    """The cell for a located sample, linked to where it came from. `slot` matched it, or is -1."""
    cells, counters, options, report = net.cells, net.counters[0], net.options[0], net.report[0]
    probe, place = vectors_of(net)[2], net.channels[options.place]
    if slot < 0:
        slot = add_cell(net, int64(UNFILED), within)
    elif last >= 0 and cells[last].map == within and cells[last].category != cells[slot].category:
        # Noise on a border is no change of place, and a place just entered is left more slowly.
        margin = options.radius / 2 if counters.entered else options.margin
        if metres(probe, net.rows[last], place) < (math.sqrt(square) + margin) ** 2:
            slot = last
    if slot != last:
        counters.entered = last < 0 or cells[last].category != cells[slot].category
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


@inner_kernel
def refine(net: Arrays, slot: int, square: float) -> int:
    """Give a matching sample a cell of its own, where that adds evidence; give its slot."""
    cells, options, report, parent = net.cells, net.options[0], net.report[0], net.cells[slot]
    # A near copy of a cell that is like nothing else shows a cluster. Exact copies of many cells
    # are a recording played again.
    nearest, few = parent.lengths[0], net.counters[0].size <= _FEW_CELLS
    is_copy = square / _COPY < nearest < APART
    alone = is_copy and nearest > options.largest_gap
    repeats = alone and (few or (square > 0 and nearest > 2 * options.largest_gap))
    # Other copies would crowd the links; but in few dimensions they come by chance.
    is_copy &= len(net.hints) >= MAX_LINKS
    # For a copy, whether the cell is overloaded is asked only as its count doubles.
    asks = parent.count & (parent.count - 1) == 0 if is_copy else parent.count >= parent.quota
    if not (repeats or (asks and (alone or square > resolution(net)))):
        return slot
    size = fresh = samples = 0
    for other in range(net.counters[0].size):
        if cells[other].category == parent.category:
            size, fresh = size + 1, fresh + cells[other].fresh
            samples += cells[other].count
    if size == 1 and square <= resolution(net):
        return slot
    if (size >= parent.budget or is_copy) and not repeats:
        quota = _OVERLOAD * samples // size
        parent.quota = quota if size >= parent.budget else parent.quota
        if parent.count < quota:
            return slot
    net.changed[slot] = True
    child = add_cell(net, parent.category, parent.map)
    cell = cells[child]
    cell.budget, cell.count = parent.budget, parent.count // 2
    parent.count -= cell.count
    link(net, child)
    if cell.links[0] >= 0:  # The search may have missed the nearest.
        cell.category = cells[cell.links[0]].category
    if alone or (fresh - 1) * _FRESH_PARTS >= size:
        report.pending = int(report.pending) | REGROUP
    return child


@inner_kernel
def note_step(net: Arrays, slot: int, last: int) -> None:
    factors, _, probe, shares, _, _ = vectors_of(net)
    cell, step = (
        net.cells[slot],
        distance(probe, net.rows[last], net.channels, factors, shares, np.inf),
    )
    if step <= FARTHEST:
        cell.step += (min(step, LONGEST_STEP) - cell.step) / (2 if cell.step else 1)


@template
def learn_sample(net: Arrays, sample: Floats) -> None:
    counters, report, probe = net.counters[0], net.report[0], vectors_of(net)[2]
    counters.samples += 1
    last = counters.last - 1
    within, weighted = prepare(net, sample)
    slot, square, passed, unscaled = search(net, within if weighted else ANYWHERE, last)
    if within != NOWHERE:
        slot = learn_place(net, within, last, slot if passed else -1, square)
    elif weighted or slot < 0:  # Channels without weight start no cell if they can help it.
        if passed:
            slot = refine(net, slot, square)
        else:
            slot = add_cell(net, int64(UNFILED), within)
            report.pending = int(report.pending) | (NEW_DIMENSION if unscaled else 0)
            link(net, slot)
        if last >= 0:
            note_step(net, slot, last)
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
        search(net, ANYWHERE if within == NOWHERE else within, int64(-1))
        ids[done] = net.report[0].category
    return len(samples)
