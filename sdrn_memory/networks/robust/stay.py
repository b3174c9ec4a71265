"""An exact shortcut for a stream that stays in one category, in a large network.

One search shows that no other category is within a wide clearing around a sample. Until another
category changes, the triangle inequality then settles every sample near that one with no search.
"""

import math

import numpy as np

from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.jit import inline_kernel, lean_kernel
from sdrn_memory.networks.robust.layout import (
    CLEARED,
    CLEARING,
    FACTOR,
    STAY_LENGTH,
    STAY_SLOT,
    derived,
    whole,
)
from sdrn_memory.networks.robust.metric import squared_distance
from sdrn_memory.networks.robust.search import RIVALRY, distance_to, search
from sdrn_memory.networks.table import Arrays, has, part, size_of

LARGE = 1 << 18  # Values in all the centres; with fewer, a search is quick enough.
LONG_STAY = 3  # A clearing costs a few searches, so it waits for so many samples in a row.
# Its D², over the sample's to the winner. The next sample is about √2 of that distance away, and
# needs √RIVALRY more; the rest is a margin.
CLEARING_SIZE = 14.0


@inline_kernel
def end_stay(net: Arrays) -> None:
    """To be called when anything but the last winner changes."""
    net.work[STAY_LENGTH] = net.work[CLEARING] = 0


@lean_kernel
def is_cleared(net: Arrays, sample: Floats) -> bool:
    """Whether every category but the last winner is surely too far from a sample to be a rival."""
    centre, drift = whole(net, CLEARED), 0.0
    for channel in net.channels:
        if has(sample, channel) != has(centre, channel):
            return False
        if has(sample, channel):
            # The largest over the channels, since another category may know only one of them.
            factor = derived(net, FACTOR, channel)
            drift = max(
                drift, squared_distance(part(sample, channel), part(centre, channel), factor)
            )
    own = distance_to(net, sample, net.rows[int(net.work[STAY_SLOT])])
    return math.sqrt(drift) + math.sqrt(RIVALRY * own) < 0.999 * math.sqrt(net.work[CLEARING])


@lean_kernel
def clear_around(net: Arrays, sample: Floats, slot: int) -> None:
    size = CLEARING_SIZE * distance_to(net, sample, net.rows[slot])
    other, _ = search(net, sample, 0.0, size, slot)
    if other >= 0:
        net.work[CLEARING] = 0
        return
    # A stream that wanders out of this clearing gets another. A crowded place is tried only once.
    net.work[CLEARING], net.work[STAY_LENGTH] = size, 0
    centre = whole(net, CLEARED)
    for i in range(len(sample)):
        centre[i] = sample[i]


@inline_kernel
def search_in_stream(net: Arrays, sample: Floats) -> tuple[int, int]:
    """What `search` finds for a sample that the winner will then learn."""
    work = net.work
    if work[CLEARING] > 0 and is_cleared(net, sample):
        return int(work[STAY_SLOT]), -1
    slot, rival = search(net, sample, 0.0, np.inf, -1)
    if slot != work[STAY_SLOT] or rival >= 0:
        end_stay(net)
    work[STAY_SLOT] = slot
    work[STAY_LENGTH] += 1
    if work[STAY_LENGTH] == LONG_STAY and slot >= 0 and size_of(net) * len(sample) >= LARGE:
        clear_around(net, sample, slot)
    return slot, rival
