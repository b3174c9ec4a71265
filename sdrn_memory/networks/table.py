"""The arrays that every network's kernels work on, and the steps that they share."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.jit import inline_kernel, lean_kernel, template
from sdrn_memory.core.limits import MAX_VALUE

# Columns of a category's row. GAP is the last known distance to its nearest neighbour.
ID, LABEL, COUNT, GAP, ROW_HEADER = range(5)
# Entries of the state.
SIZE, NEXT_ID, SAMPLES, STATE_HEADER = range(4)
# Entries of the report on the last sample; from MATCHES on there is one for each channel.
CATEGORY, IS_NEW, RECOGNIZED, NOVELTY, MERGES, MATCHES = range(6)
# Entries of the options.
MAX_CATEGORIES, OPTIONS_HEADER = range(2)
# Rows of the hints, which are 0 where the user gave none.
RESOLUTION, SCALE = range(2)

REFUSED = -1
UNRELATED = 1e300  # The distance between categories that have no channel in common.

CHANNEL = np.dtype(
    [
        ("start", np.int64),  # Where its values start in a packed sample.
        ("size", np.int64),  # 0 until it is known.
        ("row", np.int64),  # Where its block starts in a category's row.
        ("state", np.int64),  # Where its block starts in the state.
        ("weight", np.float64),  # γ: the weights sum to 1.
        ("vigilance", np.float64),
        ("rate", np.float64),
    ],
    align=True,
)


class Arrays(NamedTuple):
    """A network as its kernels see it. Only `rows` and `state` are stored.

    A row and the state each hold a header, the model's own entries, then one block for each
    channel, which is NaN until the channel is seen. The first `state[SIZE]` rows are in use.
    """

    rows: Floats
    state: Floats
    channels: NDArray[Any]
    hints: Floats
    options: Floats
    report: Floats
    merges: Ints  # (absorbed id, survivor id); the first `report[MERGES]` are not yet collected.
    changed: NDArray[np.bool_]
    work: Floats  # The model's scratch space.
    cache: NDArray[np.float32]  # The model's, derived from the rows.


Distance = Callable[[Arrays, int, int], float]
Merge = Callable[[Arrays, int, int], int]


@inline_kernel
def size_of(net: Arrays) -> int:
    return int(net.state[SIZE])


@template
def part(values: Floats, channel: Any) -> Floats:
    """A channel's share of a packed sample, or of M."""
    return values[channel.start : channel.start + channel.size]


@inline_kernel
def has(sample: Floats, channel: Any) -> bool:
    """Whether a packed sample has the channel."""
    return channel.size > 0 and not np.isnan(sample[channel.start])


@inline_kernel
def knows(row: Floats, channel: Any) -> bool:
    """Whether a category has seen the channel."""
    return channel.size > 0 and not np.isnan(row[channel.row])


@inline_kernel
def is_older(net: Arrays, slot: int, other: int) -> bool:
    """Break a tie between two slots, of which `other` may be -1."""
    return other < 0 or net.rows[slot, ID] < net.rows[other, ID]


@lean_kernel
def may_merge(net: Arrays, slot: int, other: int) -> bool:
    """Categories with different labels never merge."""
    first, second = net.rows[slot, LABEL], net.rows[other, LABEL]
    return slot != other and bool(first == 0 or second == 0 or first == second)


@lean_kernel
def add_category(net: Arrays, gap: float) -> int:
    """Issue an id to an empty category at `gap` from its nearest neighbour; return its slot."""
    slot = size_of(net)
    row = net.rows[slot]
    for column in range(ROW_HEADER, len(row)):
        row[column] = np.nan
    row[ID], row[LABEL], row[COUNT], row[GAP] = net.state[NEXT_ID], 0, 0, min(gap, UNRELATED)
    net.state[NEXT_ID] += 1
    net.state[SIZE] += 1
    net.changed[slot] = True
    return slot


@lean_kernel
def by_age(net: Arrays, slot: int, other: int) -> tuple[int, int]:
    """The survivor and the absorbed of a merge: the older id survives."""
    return (slot, other) if is_older(net, slot, other) else (other, slot)


@lean_kernel
def absorb(net: Arrays, survivor: int, absorbed: int) -> int:
    """Finish a merge whose blocks are already joined; return the survivor's slot.

    The last row moves into the absorbed slot.
    """
    kept, gone = net.rows[survivor], net.rows[absorbed]
    kept[COUNT] += gone[COUNT]
    kept[LABEL] = max(kept[LABEL], gone[LABEL])
    entry = int(net.report[MERGES])
    net.merges[entry, 0], net.merges[entry, 1] = gone[ID], kept[ID]
    net.report[MERGES] += 1
    if net.report[CATEGORY] == gone[ID]:
        net.report[CATEGORY] = kept[ID]
    last = size_of(net) - 1
    for column in range(len(gone)):
        gone[column] = net.rows[last, column]
    net.state[SIZE] = last
    net.changed[survivor] = net.changed[absorbed] = True
    return absorbed if survivor == last else survivor


@inline_kernel
def begin_report(net: Arrays, sample: Floats, absent: int) -> bool:
    """Clear the report. False unless the sample's only unusable values are the `absent` ones."""
    unusable = 0
    for i in range(len(sample)):
        unusable += not abs(sample[i]) <= MAX_VALUE
    report = net.report
    report[CATEGORY], report[IS_NEW], report[RECOGNIZED], report[NOVELTY] = -1, 0, 0, 1
    for entry in range(MATCHES, len(report)):
        report[entry] = np.nan
    return unusable == absent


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
        slot = (int(net.state[NEXT_ID]) * in_turn + attempt) % size
        if attempt >= in_turn:
            for other in range(size):
                if net.rows[other, GAP] < net.rows[slot, GAP]:
                    slot = other
            if net.rows[slot, GAP] >= least:
                break
        gap = np.inf
        for other in range(size):
            if may_merge(net, slot, other):
                between = min(distance(net, slot, other), UNRELATED)
                gap = min(gap, between)
                if between < least:
                    first, second, least = slot, other, between
        net.rows[slot, GAP] = min(gap, UNRELATED)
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
    """Learn samples until the arrays are full; return how many, or REFUSED for a bad one.

    `learn` fills the report (all but IS_NEW), counts the sample and marks the rows it changes.
    `merge` joins two slots and returns the survivor's.
    """
    done = 0
    while done < len(samples):
        if size_of(net) == len(net.rows) or net.report[MERGES] > len(net.rows):
            break
        if not begin_report(net, samples[done], absent):
            done = REFUSED
            break
        first_new_id = net.state[NEXT_ID]
        net.state[SAMPLES] += 1
        learn(net, samples[done])
        while size_of(net) > net.options[MAX_CATEGORIES]:
            slot, other = closest_pair(net, distance)
            if slot < 0:
                break
            merge(net, slot, other)
        net.report[IS_NEW] = net.report[CATEGORY] >= first_new_id
        ids[done] = net.report[CATEGORY]
        done += 1
    return done


@template
def predict_rows(
    net: Arrays, samples: Floats, absent: int, ids: Ints, predict: Callable[[Arrays, Floats], None]
) -> int:
    """Report on each sample in turn; return how many, or REFUSED for a bad one."""
    done = 0
    while done < len(samples):
        if not begin_report(net, samples[done], absent):
            done = REFUSED
            break
        predict(net, samples[done])
        ids[done] = net.report[CATEGORY]
        done += 1
    return done
