"""RobustSDRN's prediction for many samples that have the same channels.

With few categories, SIMD does more good across samples than across categories. So a block of
samples is ranked in float32 first, and only those that this leaves in doubt are searched.
"""

import numpy as np
from numpy.typing import NDArray

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.jit import inline_kernel, kernel, lean_kernel
from sdrn_memory.networks.robust.kernels import better_fit, youth_penalty
from sdrn_memory.networks.robust.layout import ORIGIN, ROOT, TRUST, says, whole
from sdrn_memory.networks.robust.search import (
    NOTHING,
    RIVALRY,
    Singles,
    consider,
    least_cost,
    outcome,
    scaled,
    search,
    share_says,
    with_rounding,
)
from sdrn_memory.networks.table import ID, Arrays, knows, size_of

Slots = NDArray[np.int32]

BLOCK = 256
MOST_CATEGORIES = 256
MOST_VALUES = 1 << 13  # In all the centres.
NEAR = 1e12  # Below this squared distance nothing was clipped, so a bound is an estimate.
# Rows of the ranking: the sample's squared length, its distance to the category at hand, and the
# three least costs.
LENGTH, DISTANCE, FIRST, SECOND, THIRD = range(5)


@lean_kernel
def can_rank(net: Arrays, width: int) -> bool:
    """Whether the categories are few, and all know the channels that have a say."""
    for slot in range(min(size_of(net), MOST_CATEGORIES)):
        for index, channel in enumerate(net.channels):
            if says(net)[index] > 0 and not knows(net.rows[slot], channel):
                return False
    return 0 < size_of(net) <= min(MOST_CATEGORIES, MOST_VALUES // width)


@lean_kernel
def transpose(net: Arrays, samples: Floats, block: Singles, lengths: Singles) -> None:
    """Scale the samples as the cache is, with one row for each dimension."""
    origin, root = whole(net, ORIGIN), whole(net, ROOT)
    for j in range(BLOCK):
        lengths[j] = 0
    for index, channel in enumerate(net.channels):
        say = np.float32(says(net)[index])
        for i in range(channel.start, channel.start + channel.size if say > 0 else 0):
            values, column, shift, factor = block[i], samples[:, i], origin[i], root[i]
            for j in range(len(column)):
                values[j] = scaled(column[j], shift, factor)
            for j in range(BLOCK):
                lengths[j] += say * values[j] * values[j]


@lean_kernel
def rank(net: Arrays, block: Singles, penalty: float, ranking: Singles, slots: Slots) -> None:
    """Each sample's three least costs, and the slots of the first two."""
    distances, firsts = ranking[DISTANCE], ranking[FIRST]
    seconds, thirds = ranking[SECOND], ranking[THIRD]
    first_slots, second_slots = slots[0], slots[1]
    for j in range(BLOCK):
        distances[j], firsts[j], seconds[j], thirds[j] = 0, np.inf, np.inf, np.inf
    for slot in range(size_of(net)):
        for index, channel in enumerate(net.channels):
            say = np.float32(says(net)[index])
            for i in range(channel.start, channel.start + channel.size if say > 0 else 0):
                values, centre = block[i], net.cache[i, slot]
                for j in range(BLOCK):
                    distances[j] += say * (values[j] - centre) * (values[j] - centre)
        trust, handicap, own = net.cache[TRUST, slot], np.float32(penalty), np.int32(slot)
        for j in range(BLOCK):
            cost, first, second = least_cost(distances[j], trust, handicap), firsts[j], seconds[j]
            first_slot, second_slot = first_slots[j], second_slots[j]
            second_slot = own if cost < second else second_slot
            second_slots[j] = first_slot if cost < first else second_slot
            first_slots[j] = own if cost < first else first_slot
            thirds[j] = min(thirds[j], max(second, cost))
            seconds[j] = min(second, max(first, cost))
            firsts[j], distances[j] = min(first, cost), 0


@inline_kernel
def is_beyond(cost: float, other: float, factor: float, length: float, width: int) -> bool:
    """Whether one float32 cost is surely more than `factor` times another."""
    most = with_rounding(factor * with_rounding(other, length, width), length, width)
    return other + length < NEAR and cost > most


@lean_kernel
def predict_block(
    net: Arrays, samples: Floats, ids: Ints, block: Singles, ranking: Singles, slots: Slots
) -> None:
    penalty, width = youth_penalty(net), samples.shape[1]
    transpose(net, samples, block, ranking[LENGTH])
    rank(net, block, penalty, ranking, slots)
    for j in range(len(samples)):
        slot, length = int(slots[0, j]), ranking[LENGTH, j]
        no_rival = 1 + (RIVALRY - 1) / net.cache[TRUST, slot]
        if not is_beyond(ranking[SECOND, j], ranking[FIRST, j], no_rival, length, width):
            if is_beyond(ranking[THIRD, j], ranking[SECOND, j], 1.0, length, width):
                found = consider(net, samples[j], slot, penalty, NOTHING)
                found = consider(net, samples[j], int(slots[1, j]), penalty, found)
                slot, rival = outcome(found, np.inf)
            else:
                slot, rival = search(net, samples[j], penalty, np.inf, -1)
            slot, _ = better_fit(net, samples[j], slot, rival, True)
        ids[j] = -1 if slot < 0 else net.rows[slot, ID]


@lean_kernel
def predict_each(net: Arrays, samples: Floats, ids: Ints) -> None:
    penalty = youth_penalty(net)
    for j in range(len(samples)):
        slot, rival = search(net, samples[j], penalty, np.inf, -1)
        slot, _ = better_fit(net, samples[j], slot, rival, True)
        ids[j] = -1 if slot < 0 else net.rows[slot, ID]


@kernel
def predict_batch(net: Arrays, samples: Floats, ids: Ints) -> None:
    """The ids that `robust_kernels.predict` gives, for one or more checked samples."""
    share_says(net, samples[0])
    if not can_rank(net, max(1, samples.shape[1])):
        predict_each(net, samples, ids)
        return
    block = np.zeros((samples.shape[1], BLOCK), np.float32)
    ranking, slots = np.zeros((THIRD + 1, BLOCK), np.float32), np.zeros((2, BLOCK), np.int32)
    for start in range(0, len(samples), BLOCK):
        stop = start + BLOCK
        predict_block(net, samples[start:stop], ids[start:stop], block, ranking, slots)
