"""The records of RobustSDRN's kernels, and where things lie in its arrays."""

from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.channel import Channel
from sdrn_memory.core.jit import template
from sdrn_memory.networks import arrays
from sdrn_memory.networks.cells import CellTable, Schema
from sdrn_memory.networks.robust.constants import MAX_LINKS

NOWHERE = -1  # The map of a cell without a position.
UNFILED = -1  # The category of a newborn cell, until grouping has seen it.
UNKNOWN = -1  # As `born`: its values came from an event.
STALE, UNLINKED = -1, -2  # As `linked`: it has lost some links, or has yet to get any.
APART = 1e200  # The squared distance between different states, and the length of no link.
FARTHEST = 1e100  # Other squared distances stop here.
LONGEST_STEP = 8.0  # Between two samples of a world with a variance of 1, the square is about 2.
LABELLED, PINNED = 1, 2  # Bits of `anchor`: its category was named here, or split by hand.
REGROUP, RESCALE, NEW_DIMENSION, BIRTH = 1, 2, 4, 8  # Bits of the report's `pending`.

CELL = np.dtype(
    [
        ("id", np.int64),
        ("category", np.int64),
        ("count", np.int64),
        ("born", np.int64),  # The number of the sample whose values it holds.
        ("completed", np.int64),  # That of the last sample to give it a channel that it lacked.
        ("map", np.int64),
        ("anchor", np.int64),
        ("quota", np.int64),  # From this count on, it asks whether to hand samples to a new cell.
        ("budget", np.int64),  # Its category takes new cells freely up to this many.
        ("entry", np.int64),  # 1 if searches of the graph may start here.
        ("fresh", np.int64),  # 1 until its category has been regrouped.
        ("linked", np.int64),  # The `epoch` of the scale in which its links were found.
        ("step", np.float64),  # The usual squared distance from the sample before.
        ("links", np.int64, MAX_LINKS),  # Slots, or -1.
        ("lengths", np.float64, MAX_LINKS),  # Their squares, for a cell without a position.
    ]
)
COUNTERS = np.dtype(
    [
        *arrays.COUNTERS,
        ("next_cell", np.int64),
        ("last", np.int64),  # The last sample's slot, plus 1.
        ("trail", np.int64),  # Likewise for the last cell that had links, before a wild jump.
        ("entered", np.int64),  # 1 in the first cell of a stay in a place.
        ("sweep", np.int64),  # The categories below this id are yet to be regrouped.
        ("swept", np.int64),  # The number of cells when that began.
        ("retuned", np.int64),  # 1 if that includes places.
        ("epoch", np.int64),  # Counts the changes of the scale.
        ("settled", np.int64),  # 1 once the scale is final.
        ("scaled", np.int64),  # How many cells the scale was taken from...
        ("inliers", np.int64),  # ...and the births since, within its fence and beyond.
        ("outliers", np.int64),
        ("came_from", np.int64),  # The category before the present one.
        ("returns", np.int64),  # To any other, since the scale last moved much.
        ("drift", np.float64),  # How far it has moved since then.
    ]
)
OPTIONS = np.dtype(
    [
        ("map", np.int64),
        ("place", np.int64),  # The channel that makes places, or -1.
        ("has_unscaled", np.int64),  # Whether a weighted dimension has never varied.
        ("entries", np.int64),  # How many there are in `Arrays.entries`.
        ("radius", np.float64),
        ("reach", np.float64),  # The longest step between positions that was driven.
        ("margin", np.float64),  # How much nearer a cell of another place must be.
        ("match_edge", np.float64),
        ("largest_gap", np.float64),
        ("fence", np.float64),
    ]
)

# A channel's block in a cell's row is its values. In the state it is these vectors in turn.
STATISTICS = ("centre", "extent", "variance", "smoothness")


def _widths(channel: Channel, size: int) -> tuple[int, int]:
    return size, len(STATISTICS) * size


SCHEMA = Schema(CELL, COUNTERS, OPTIONS, _widths)


def positions(table: CellTable) -> Floats:
    """A view of each cell's position, in the channel that makes places."""
    place = table.arrays.channels[table.arrays.options["place"][0]]
    return table.rows[:, place["start"] : place["start"] + place["axes"]]


def work_vectors(net: Any) -> tuple[Floats, Floats, Floats, Floats, Floats, Floats]:
    """The parts of `work`: factors, centre, probe, shares, weights and floors.

    A dimension's factor scales its differences, and the probe is the sample in hand. A channel's
    share is its weight for that sample, and its floor the square of its scaled resolution.
    """
    work, width, count = net.work, len(net.hints), len(net.channels)
    tail = work[4 * width :]
    return (
        work[:width],
        work[width : 2 * width],
        work[2 * width : 3 * width],
        tail[:count],
        tail[count : 2 * count],
        tail[2 * count : 3 * count],
    )


def folded_vector(net: Any) -> Floats:
    """The factors times the roots of the weights, for a sample that has every channel."""
    folded: Floats = net.work[3 * len(net.hints) : 4 * len(net.hints)]
    return folded


vectors_of, folded_factors = template(work_vectors), template(folded_vector)
