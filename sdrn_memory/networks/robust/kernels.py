"""Learning one sample. Scaling and grouping are left pending for Python."""

import math
from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.jit import inner_kernel, lean_kernel, template
from sdrn_memory.networks.arrays import REFUSED, Arrays, begin_report, has
from sdrn_memory.networks.robust.constants import MAX_LINKS
from sdrn_memory.networks.robust.distances import (
    join,
    link,
    metres,
    remoteness,
)
from sdrn_memory.networks.robust.records import (
    APART,
    BEGINNING,
    BIRTH,
    COPY,
    FINAL,
    NEW_DIMENSION,
    NOWHERE,
    REGROUP,
    RESCALE,
    UNFILED,
    YOUNG,
    previous_values,
    vectors_of,
)
from sdrn_memory.networks.robust.search import ANYWHERE, prepare, resolution, search
from sdrn_memory.networks.robust.steps import begins_world, is_halted, note_step

# numba compiles a kernel once more for each constant that it is given, unless that is cast.
int64: Any = np.int64
boolean: Any = np.bool_
_FRESH_PARTS = 8  # Grouping and scaling are due when one cell in so many is new.
_FEW_CELLS = 4 * MAX_LINKS
_OVERLOAD = 3  # A cell with this many times its category's mean count hands samples to a new one.


@inner_kernel
def add_cell(net: Arrays, category: int, within: int) -> int:
    """A cell that holds the probe, with no links and no samples yet."""
    counters, report, probe = net.counters[0], net.report[0], vectors_of(net)[2]
    slot: int = counters.size
    cell = net.cells[slot]
    cell.id, cell.category, cell.map, cell.fresh = counters.next_cell, category, within, 1
    cell.count = cell.anchor = cell.quota = cell.budget = cell.entry = cell.due = cell.visits = 0
    cell.linked, cell.outlying, cell.step = counters.epoch, remoteness(net, probe) > 1, 0
    cell.born, cell.completed, cell.lived = counters.samples, counters.samples, counters.lived
    for at in range(len(cell.links)):
        cell.links[at], cell.lengths[at] = -1, APART
    for i in range(len(probe)):
        net.rows[slot, i] = probe[i]
    counters.size += 1
    counters.next_cell += 1
    report.pending = BIRTH | (REGROUP if category == UNFILED else 0)
    counters.inliers += 1 - cell.outlying
    due = not cell.outlying and counters.inliers * _FRESH_PARTS >= counters.scaled
    if due and counters.stage != FINAL:
        report.pending = int(report.pending) | RESCALE
    return slot


@inner_kernel
def note_way(net: Arrays, origin: int, slot: int) -> None:
    """Link two cells that the robot drove between."""
    left, report = net.cells[origin], net.report[0]
    if left.fresh and left.links[2] >= 0:  # Past a new junction, it may have left a room.
        left.fresh, left.due, net.changed[origin], net.counters[0].sweep = False, 1, True, True
    if join(net, slot, origin):
        left.fresh, report.pending = True, int(report.pending) | REGROUP


@inner_kernel
def learn_place(net: Arrays, within: int, last: int, slot: int, square: float) -> int:
    """The cell for a located sample, linked to where it came from. `slot` matched it, or is -1."""
    cells, counters, options, report = net.cells, net.counters[0], net.options[0], net.report[0]
    probe, place = vectors_of(net)[2], net.channels[options.place]
    previous, step = previous_values(net, place), 0.0
    for axis in range(place.axes):
        step += (probe[place.start + axis] - previous[axis]) ** 2
        previous[axis] = probe[place.start + axis]
    counters.stay += math.sqrt(step) if step > 0 else 0.0
    away = np.inf
    if last >= 0 and cells[last].map == within:
        away = math.sqrt(metres(probe, net.rows[last], place))
    # A place just entered is not left at once, and noise on a border is no change of place.
    lingers = counters.stay < 2 * options.radius and away < 3 * options.radius
    if slot < 0:
        slot = add_cell(net, cells[last].category if lingers else int64(UNFILED), within)
        report.pending = int(report.pending) | REGROUP
    elif cells[last].category != cells[slot].category and (
        lingers or away < math.sqrt(square) + options.margin
    ):
        slot = last
    cells[slot].visits += slot != last
    if last < 0 or cells[slot].category not in (UNFILED, cells[last].category):
        counters.stay = 0
    for origin in (last, counters.trail - 1):
        if (
            origin >= 0
            and cells[origin].map == within
            and metres(probe, net.rows[origin], place) <= options.reach**2
        ):
            if origin != slot:
                note_way(net, origin, slot)
            counters.trail = slot + 1
            break
    return slot


@inner_kernel
def refine(net: Arrays, slot: int, square: float) -> int:
    """Give a matching sample a cell of its own, where that adds evidence; give its slot."""
    cells, options, report, parent = net.cells, net.options[0], net.report[0], net.cells[slot]
    # A near copy of a cell that is like nothing else shows a cluster. Exact copies of many cells
    # are a recording played again.
    counters = net.counters[0]
    nearest, few = parent.lengths[0], counters.scaled + counters.inliers <= _FEW_CELLS
    is_copy = square / COPY < nearest < APART
    alone = is_copy and nearest > options.largest_gap
    repeats = alone and (few or (square > 0 and nearest > 2 * options.largest_gap))
    # Other copies would crowd the links; but in few dimensions they come by chance.
    is_copy &= len(net.hints) >= MAX_LINKS
    # For a copy, whether the cell is overloaded is asked only as its count doubles.
    asks = parent.count & (parent.count - 1) == 0 if is_copy else parent.count >= parent.quota
    if not (repeats or (asks and (alone or square > resolution(net)))):
        return slot
    size = fresh = samples = 0
    for other in range(counters.size):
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
    cell.links[0] = slot  # So that linking starts nearby.
    link(net, child, boolean(False))
    if cell.links[0] >= 0:  # The search may have missed the nearest.
        cell.category = cells[cell.links[0]].category
    if alone or (fresh - 1) * _FRESH_PARTS >= size:
        report.pending = int(report.pending) | REGROUP
    return child


@template
def learn_sample(net: Arrays, sample: Floats) -> None:
    counters, report, probe = net.counters[0], net.report[0], vectors_of(net)[2]
    last, placeless = counters.last - 1, net.options[0].place < 0
    within, weighted = prepare(net, sample)
    if placeless and begins_world(net):
        report.pending = BEGINNING
        return
    counters.samples += 1
    # After wild readings, the stream goes on from where it was.
    if placeless and last >= 0 and net.cells[last].outlying and remoteness(net, probe) <= 1:
        last = counters.trail - 1
    slot, square, passed, unscaled = search(net, within if weighted else ANYWHERE, last)
    if within != NOWHERE:
        slot = learn_place(net, within, last, slot if passed else -1, square)
    elif weighted or slot < 0:  # Channels without weight start no cell if they can help it.
        if not passed:
            slot = add_cell(net, int64(UNFILED), within)
            report.pending = int(report.pending) | (NEW_DIMENSION if unscaled else 0)
            link(net, slot, boolean(False))
        elif slot != last or not is_halted(net, slot, square):
            slot = refine(net, slot, square)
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
    report.category, report.cell = cell.category, cell.id
    if not cell.outlying:
        counters.lived += 1
        counters.trail = slot + 1 if placeless else counters.trail
        if counters.stage == YOUNG:
            for other in cell.links:
                age = counters.lived - 1 - net.cells[other].lived if other >= 0 else 0
                counters.returned |= 2 * age > counters.lived
        report.pending = int(report.pending) | (BIRTH if counters.sweep else 0)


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
