"""Where RobustSDRN keeps things in the arrays of `table.Arrays`."""

from typing import Any

from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.jit import template
from sdrn_memory.networks.robust import extremes
from sdrn_memory.networks.robust.extremes import lane
from sdrn_memory.networks.table import OPTIONS_HEADER, STATE_HEADER, Arrays

VIGILANCE = OPTIONS_HEADER

# Entries of the state: the share of the variance that lies between categories, how many slots the
# current sweep has yet to visit, the sample count at which it goes on, and the last sample's id.
EXPLAINED, UNSWEPT, NEXT_SWEEP, LAST_ID = range(STATE_HEADER, STATE_HEADER + 4)
STATE_EXTRAS = 4

# A channel's block in the state holds its `extremes`, these lanes, and the number of moves left
# until its next refresh. The last three lanes change only at a refresh.
MOVES, MEAN, VARIANCE, JITTER, ANCHOR, PREVIOUS, EXTENT, UNIT, SPREAD = range(9)
STATE_LANES = 9

# Entries of `work`, as squared distances: the variance of all the data, r², the least half-width
# of a box, and the largest variance of a merged category, in all and along a line.
TOTAL, RADIUS, LEAST_WIDTH, SIZE_LIMIT, LINE_LIMIT = range(5)
SCATTER = 5  # The deviation of D² from a centre, over its mean: √(2/d).
# The last winner, how many searches in a row found it, and the D² that is clear of all others.
STAY_SLOT, STAY_LENGTH, CLEARING, WORK_HEADER = range(6, 10)
# After them come each channel's say in the current search, and lanes as wide as a packed sample:
# the factor of each squared difference, its root, the cache's origin, the least variance that a
# category is credited with, a category's centre to search from, and the clearing's centre.
FACTOR, ROOT, ORIGIN, FLOOR, PROBE, CLEARED = range(6)
WORK_LANES = 6

# The cache has a column for each slot and a row for each dimension, and then these two rows.
TRUST, BOUND = -2, -1
COLUMN_GROUP = 32  # Columns are scanned in whole groups, so that SIMD loops leave no remainder.


def state_width(size: int) -> int:
    return extremes.block_width(size) + STATE_LANES * size + 1


@template
def box_of(net: Arrays, channel: Any) -> Floats:
    """A channel's `extremes`."""
    return net.state[channel.state : channel.state + extremes.LANES * channel.size + 1]


@template
def history_of(net: Arrays, channel: Any) -> Floats:
    """A channel's lanes in the state, and then its moves left."""
    start = channel.state + extremes.LANES * channel.size + 1
    return net.state[start : start + STATE_LANES * channel.size + 1]


@template
def says(net: Arrays) -> Floats:
    return net.work[WORK_HEADER : WORK_HEADER + len(net.channels)]


@template
def whole(net: Arrays, index: int) -> Floats:
    """One of the lanes of `work`."""
    return lane(net.work[WORK_HEADER + len(net.channels) :], index, net.hints.shape[1])


@template
def derived(net: Arrays, index: int, channel: Any) -> Floats:
    """A channel's share of a lane of `work`."""
    start = WORK_HEADER + len(net.channels) + index * net.hints.shape[1] + channel.start
    return net.work[start : start + channel.size]


@template
def mean_of(row: Floats, channel: Any) -> Floats:
    """A channel's block in a row is its sample count, their mean, and their variance."""
    return row[channel.row + 1 : channel.row + 1 + channel.size]


@template
def variance_of(row: Floats, channel: Any) -> Floats:
    return row[channel.row + 1 + channel.size : channel.row + 1 + 2 * channel.size]
