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
ASIDE = -2  # That of one from before the world began: see `takeover.py`.
UNFILED = -1  # The category of a newborn cell, until grouping has seen it.
UNKNOWN = -1  # As `born`: its values came from an event.
STALE, UNLINKED = -1, -2  # As `linked`: it has lost some links, or has yet to get any.
APART = 1e200  # The squared distance between different states, and the length of no link.
FARTHEST = 1e100  # Other squared distances stop here.
# Squared steps in a world with a variance of 1: one that no drive takes, the usual one between
# samples in no order, and the longest that is noted.
JUMP, SCATTERED, LONGEST_STEP = 0.5, 2.0, 8.0
COPY = 0.2  # A sample within this share of the square of a cell's nearest link is a copy of it.
LONGEST_BURST = 300  # Of wild readings. What lasts longer and is no noise is real.
LABELLED, PINNED = 1, 2  # Bits of `anchor`: its category was named here, or split by hand.
YOUNG, HELD, FINAL = range(3)  # The stages of the scale.
# Bits of the report's `pending`.
REGROUP, RESCALE, NEW_DIMENSION, BIRTH, BEGINNING = 1, 2, 4, 8, 16

CELL = np.dtype(
    [
        ("id", np.int64),
        ("category", np.int64),
        ("count", np.int64),
        ("born", np.int64),  # The number of the sample whose values it holds.
        ("lived", np.int64),  # The counter of that name then, which wild readings do not move.
        ("completed", np.int64),  # The number of the last sample to fill in a channel.
        ("map", np.int64),
        ("anchor", np.int64),
        ("outlying", np.int64),  # 1 if it lies beyond the fence, and has no part in the scale.
        ("visits", np.int64),  # How often the robot has come into it, if it has a position.
        ("quota", np.int64),  # From this count on, it asks whether to hand samples to a new cell.
        ("budget", np.int64),  # Its category takes new cells freely up to this many.
        ("entry", np.int64),  # 1 if searches of the graph may start here.
        ("fresh", np.int64),  # 1 until it has been regrouped with its latest link.
        ("due", np.int64),  # How often its category may yet be regrouped with no sample of its own.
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
        ("trail", np.int64),  # Likewise for the last before a wild jump.
        ("stay", np.float64),  # The metres driven since the place last changed.
        ("sweep", np.int64),  # 1 while some cell may be `due`.
        ("swept", np.int64),  # The size of the world when all its cells were last made so.
        ("epoch", np.int64),  # Counts the changes of the scale.
        ("drift", np.float64),  # How far the scale has moved in this epoch.
        ("stage", np.int64),
        ("lived", np.int64),  # The samples that fell in the world.
        ("stride", np.float64),  # The recent mean square step between them, but for specks.
        ("run", np.int64),  # How many steps in a row have been specks: a thirtieth of the world.
        ("misled", np.int64),  # 1 if a speck was once taken for the world in vain.
        ("scaled", np.int64),  # How many cells the scale was taken from...
        ("inliers", np.int64),  # ...and the births since, within its fence.
        ("established", np.int64),  # `world.established`, when the scale last followed the cells.
        ("unscaled_from", np.int64),  # The id of the first cell born after it was last changed.
        ("returned", np.int64),  # 1 if the stream has lately been near an early cell.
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
        ("finest", np.float64),  # The squared distance that is too small a part of any world.
        ("fence", np.float64),
    ]
)

# A channel's block in a cell's row is its values. In the state it is these vectors in turn, and
# then the previous sample.
STATISTICS = ("centre", "extent", "variance", "smoothness")


def _widths(channel: Channel, size: int) -> tuple[int, int]:
    return size, (len(STATISTICS) + 1) * size


SCHEMA = Schema(CELL, COUNTERS, OPTIONS, _widths)


def positions(table: CellTable) -> Floats:
    """A view of each cell's position, in the channel that makes places."""
    place = table.arrays.channels[table.arrays.options["place"][0]]
    return table.rows[:, place["start"] : place["start"] + place["axes"]]


def previous_part(net: Any, channel: Any) -> Floats:
    """A view of the previous sample's values in a channel, while those are of use; else NaN."""
    start = channel["state"] + len(STATISTICS) * channel["size"]
    values: Floats = net.state[start : start + channel["size"]]
    return values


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
previous_values = template(previous_part)
