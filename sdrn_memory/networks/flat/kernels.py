"""The steps that the kernels of SDRN and QuadraticART share."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.jit import inline_kernel, inner_kernel, template
from sdrn_memory.networks.arrays import REFUSED, Arrays, begin_report

# The first fields of a cell's record. `label` is a code, or 0; in a cell that has just been
# absorbed it is the survivor's id. `gap` is the last known distance to the nearest neighbour.
CELL = [("id", np.int64), ("label", np.int64), ("count", np.int64), ("gap", np.float64)]
OPTIONS = [("max_categories", np.int64)]

UNRELATED = 1e300  # The distance between categories that have no channel in common.

Distance = Callable[[Arrays, int, int], float]
Merge = Callable[[Arrays, int, int], int]


@inline_kernel
def size_of(net: Arrays) -> int:
    return int(net.counters[0].size)


@inline_kernel
def knows(row: Floats, channel: Any) -> bool:
    """Whether a category has seen the channel."""
    return channel.size > 0 and not np.isnan(row[channel.row])


@inline_kernel
def is_older(net: Arrays, slot: int, other: int) -> bool:
    """Break a tie between two slots, of which `other` may be -1."""
    return other < 0 or net.cells[slot].id < net.cells[other].id


@inner_kernel
def may_merge(net: Arrays, slot: int, other: int) -> bool:
    """Categories with different labels never merge."""
    first, second = net.cells[slot].label, net.cells[other].label
    return slot != other and bool(first == 0 or second == 0 or first == second)


@inner_kernel
def add_category(net: Arrays, gap: float) -> int:
    """Issue an id to an empty category at `gap` from its nearest neighbour; return its slot."""
    slot = size_of(net)
    cell, row = net.cells[slot], net.rows[slot]
    for column in range(len(row)):
        row[column] = np.nan
    cell.id, cell.label, cell.count, cell.gap = net.counters[0].next_id, 0, 0, min(gap, UNRELATED)
    net.report[0].pending = 1
    net.counters[0].next_id += 1
    net.counters[0].size += 1
    net.changed[slot] = True
    return slot


@inner_kernel
def by_age(net: Arrays, slot: int, other: int) -> tuple[int, int]:
    """The survivor and the absorbed of a merge: the older id survives."""
    return (slot, other) if is_older(net, slot, other) else (other, slot)


@inner_kernel
def absorb(net: Arrays, survivor: int, absorbed: int) -> int:
    """Finish a merge whose blocks are already joined; return the survivor's slot.

    The last cell moves into the absorbed slot, and leaves a note of the merge in its own.
    """
    kept, gone = net.cells[survivor], net.cells[absorbed]
    kept_id, gone_id = kept.id, gone.id
    kept.count += gone.count
    kept.label = max(kept.label, gone.label)
    if net.report[0].category == gone_id:
        net.report[0].category = kept_id
    last = size_of(net) - 1
    net.cells[absorbed] = net.cells[last]
    for column in range(net.rows.shape[1]):
        net.rows[absorbed, column] = net.rows[last, column]
    net.cells[last].id, net.cells[last].label = gone_id, kept_id
    net.counters[0].size = last
    net.report[0].pending = 1
    net.changed[survivor] = net.changed[absorbed] = True
    return absorbed if survivor == last else survivor


@template
def closest_pair(net: Arrays, distance: Distance) -> tuple[int, int]:
    """The closest two slots that may merge, or (-1, -1).

    Up to 64 categories all pairs are measured. Beyond that only some rows are measured against all
    others, so that the cost stays linear: a few in turn, and those whose last gap is smallest.
    """
    size = size_of(net)
    in_turn = min(size, max(1, 4096 // size))
    first, second, least = -1, -1, np.inf
    for attempt in range(in_turn + 4):
        slot = (int(net.counters[0].next_id) * in_turn + attempt) % size
        if attempt >= in_turn:
            for other in range(size):
                if net.cells[other].gap < net.cells[slot].gap:
                    slot = other
            if net.cells[slot].gap >= least:
                break
        gap = np.inf
        for other in range(size):
            if may_merge(net, slot, other):
                between = min(distance(net, slot, other), UNRELATED)
                gap = min(gap, between)
                if between < least:
                    first, second, least = slot, other, between
        net.cells[slot].gap = min(gap, UNRELATED)
        net.changed[slot] = True
    return first, second


@template
def learn_rows(
    net: Arrays,
    samples: Floats,
    absent: int,
    ids: Ints,
    learn: Callable[[Arrays, Floats], None],
    distance: Distance,
    merge: Merge,
) -> int:
    """Learn samples until a category begins or merges; give how many, or REFUSED for a bad one.

    `learn` fills the report (all but `is_new` and `cell`), counts the sample and marks changes.
    `merge` joins two slots and returns the survivor's.
    """
    done = 0
    while done < len(samples) and not net.report[0].pending:
        if not begin_report(net.report[0], net.matches, samples[done], absent):
            done = REFUSED
            break
        first_new_id = net.counters[0].next_id
        net.counters[0].samples += 1
        learn(net, samples[done])
        while size_of(net) > net.options[0].max_categories:
            slot, other = closest_pair(net, distance)
            if slot < 0:
                break
            merge(net, slot, other)
        net.report[0].is_new = net.report[0].category >= first_new_id
        ids[done] = net.report[0].cell = net.report[0].category
        done += 1
    return done


@template
def predict_rows(
    net: Arrays, samples: Floats, absent: int, ids: Ints, predict: Callable[[Arrays, Floats], None]
) -> int:
    """Report on each sample in turn; return how many, or REFUSED for a bad one."""
    done = 0
    while done < len(samples):
        if not begin_report(net.report[0], net.matches, samples[done], absent):
            done = REFUSED
            break
        predict(net, samples[done])
        ids[done] = net.report[0].cell = net.report[0].category
        done += 1
    return done
