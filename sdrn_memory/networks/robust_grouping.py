"""RobustSDRN's boxes: how they learn, and when two of them merge.

A box is a count, a mean and a variance, so it does not swell with age and two merge exactly.
"""

import math

import numpy as np

from .channels import Floats
from .jit import inline_kernel, lean_kernel, sum_kernel
from .robust_layout import (
    EXPLAINED,
    FACTOR,
    LEAST_WIDTH,
    LINE_LIMIT,
    PROBE,
    RADIUS,
    TOTAL,
    UNSWEPT,
    VIGILANCE,
    derived,
    mean_of,
    says,
    variance_of,
    whole,
)
from .robust_metric import looseness
from .robust_search import cache_category, search, share_says
from .table import COUNT, SAMPLES, Arrays, absorb, by_age, has, knows, may_merge, part, size_of

IOU_THRESHOLD = 1.1
HALF_WIDTH = 4.9  # A box's squared half-width over its variance, once it has many samples;
WIDTH_EVIDENCE = 8.0  # with this many it is credited with half of that.
DISTANCE_LIMIT = 8.0  # D² over r² for boxes that overlap,
MINOR_DISTANCE = 1.15  # and for categories whose difference is minor,
MINOR_SLACK = 0.1  # plus this much over each one's count, as its centre is uncertain.
MINOR_SHARE = 0.028  # Minor: this share of what all categories explain, at the default vigilance.
LEAST_EXPLAINED = 0.02
CASCADE = 16  # The most merges in a row, so that no sample takes long.


@sum_kernel
def along_line(x: Floats, mean: Floats, variance: Floats, factor: Floats) -> tuple[float, float]:
    """D² from a box's centre to x, and D² times the box's variance along that line."""
    distance = spread = 0.0
    for i in range(len(x)):
        square = factor[i] * (x[i] - mean[i]) ** 2
        distance += square
        spread += square * (factor[i] * variance[i])
    return distance, spread


@inline_kernel
def learn_into(net: Arrays, slot: int, sample: Floats) -> None:
    """Eq 4: add a sample to a category's count, mean and variance."""
    row = net.rows[slot]
    for channel in net.channels:
        if has(sample, channel):
            x, mean = part(sample, channel), mean_of(row, channel)
            variance = variance_of(row, channel)
            if not knows(row, channel):
                row[channel.row] = 0
                for i in range(len(x)):
                    mean[i], variance[i] = x[i], 0
            row[channel.row] += 1
            rate = 1 / row[channel.row]
            for i in range(len(x)):
                offset = x[i] - mean[i]
                mean[i] += rate * offset
                variance[i] = (1 - rate) * (variance[i] + rate * offset**2)
    row[COUNT] += 1
    net.changed[slot] = True
    cache_category(net, slot)


@lean_kernel
def merge(net: Arrays, slot: int, other: int) -> int:
    """Eq 9: the older category takes the count, mean and variance of both."""
    survivor, absorbed = by_age(net, slot, other)
    kept, gone = net.rows[survivor], net.rows[absorbed]
    for channel in net.channels:
        if knows(gone, channel) and knows(kept, channel):
            mean, variance = mean_of(kept, channel), variance_of(kept, channel)
            other_mean, other_variance = mean_of(gone, channel), variance_of(gone, channel)
            kept[channel.row] += gone[channel.row]
            rate = gone[channel.row] / kept[channel.row]
            for i in range(channel.size):
                offset = other_mean[i] - mean[i]
                mean[i] += rate * offset
                variance[i] = (1 - rate) * (variance[i] + rate * offset**2)
                variance[i] += rate * other_variance[i]
        elif knows(gone, channel):
            for column in range(channel.row, channel.row + 1 + 2 * channel.size):
                kept[column] = gone[column]
    survivor = absorb(net, survivor, absorbed)
    cache_category(net, survivor)
    cache_category(net, absorbed)
    return survivor


@lean_kernel
def between(net: Arrays, slot: int, other: int) -> tuple[float, float, float]:
    """D² between two centres, infinite with no channel in common; each box's variance along it."""
    first, second = net.rows[slot], net.rows[other]
    weight = distance = first_spread = second_spread = 0.0
    for channel in net.channels:
        if channel.weight > 0 and knows(first, channel) and knows(second, channel):
            mean, other_mean = mean_of(first, channel), mean_of(second, channel)
            factor = derived(net, FACTOR, channel)
            square, spread = along_line(other_mean, mean, variance_of(first, channel), factor)
            _, other_spread = along_line(mean, other_mean, variance_of(second, channel), factor)
            weight += channel.weight
            distance += channel.weight * square
            first_spread += channel.weight**2 * spread
            second_spread += channel.weight**2 * other_spread
    if distance == 0:
        return 0.0 if weight > 0 else np.inf, 0.0, 0.0
    return distance / weight, first_spread / distance / weight, second_spread / distance / weight


@lean_kernel
def distance(net: Arrays, slot: int, other: int) -> float:
    return between(net, slot, other)[0]


@lean_kernel
def half_width(net: Arrays, variance: float, count: float) -> float:
    credit = count / (count + WIDTH_EVIDENCE)
    return math.sqrt(HALF_WIDTH * credit * variance + net.work[LEAST_WIDTH])


@lean_kernel
def belong_together(net: Arrays, slot: int, other: int) -> bool:
    """Eqs 5–11 along the line between two centres: distance, IoU and size.

    Close categories also merge if telling them apart explains next to nothing of the data.
    """
    if not may_merge(net, slot, other):
        return False
    square, variance, other_variance = between(net, slot, other)
    count, other_count = net.rows[slot, COUNT], net.rows[other, COUNT]
    loss = square * count * other_count / (count + other_count)  # Ward's: the added scatter.
    explained = net.state[SAMPLES] * net.work[TOTAL] * net.state[EXPLAINED]
    slack = MINOR_SLACK * (1 / count + 1 / other_count)
    if (
        square <= (MINOR_DISTANCE + slack) * net.work[RADIUS]
        and loss <= MINOR_SHARE * looseness(net.options[VIGILANCE]) * explained
    ):
        return True
    gap = math.sqrt(square)
    half, other_half = (
        half_width(net, variance, count),
        half_width(net, other_variance, other_count),
    )
    union = max(half, gap + other_half) - min(-half, gap - other_half)
    union_variance = (count * variance + other_count * other_variance + loss) / (
        count + other_count
    )
    return bool(
        square <= DISTANCE_LIMIT * net.work[RADIUS]
        and 2 * (half + other_half) > IOU_THRESHOLD * union
        and union_variance <= net.work[LINE_LIMIT]
    )


@lean_kernel
def reach_of(net: Arrays, row: Floats) -> float:
    """How far to look for a category's partners. A wider one will find it in its own turn."""
    widest, say = 0.0, says(net)
    for index in range(len(say)):
        if say[index] > 0:
            channel = net.channels[index]
            factor, variance = derived(net, FACTOR, channel), variance_of(row, channel)
            for i in range(channel.size):
                widest = max(widest, say[index] * factor[i] * variance[i])
    minor = (MINOR_DISTANCE + 2 * MINOR_SLACK) * net.work[RADIUS]
    return float(max(minor, 4 * half_width(net, widest, row[COUNT]) ** 2))


@lean_kernel
def regroup(net: Arrays, slot: int) -> None:
    """Merge a category with its nearest neighbours for as long as they belong together."""
    probe = whole(net, PROBE)
    for _ in range(CASCADE):
        row = net.rows[slot]
        for channel in net.channels:
            x, mean = part(probe, channel), mean_of(row, channel)
            for i in range(channel.size):
                x[i] = mean[i]
        if not share_says(net, probe):
            return
        other, rival = search(net, probe, 0.0, reach_of(net, row), slot)
        if other >= 0 and belong_together(net, slot, other):
            slot = merge(net, slot, other)
        elif rival >= 0 and belong_together(net, slot, rival):
            slot = merge(net, slot, rival)
        else:
            return


@lean_kernel
def sweep(net: Arrays) -> None:
    """Regroup one more category, so that those no sample visits also follow a change of scale."""
    net.state[UNSWEPT] = min(net.state[UNSWEPT], size_of(net)) - 1
    regroup(net, int(net.state[UNSWEPT]))


@lean_kernel
def measure_explained(net: Arrays) -> None:
    """The share of the data's variance that is not within the categories."""
    scatter = freedom = 0.0
    for slot in range(size_of(net)):
        row = net.rows[slot]
        within = weight = 0.0
        for channel in net.channels:
            if channel.weight > 0 and knows(row, channel):
                factor, variance = derived(net, FACTOR, channel), variance_of(row, channel)
                for i in range(channel.size):
                    within += channel.weight * factor[i] * variance[i]
                weight += channel.weight
        if weight > 0:
            scatter += row[COUNT] * within / weight
            freedom += row[COUNT] - 1
    share = 1 - scatter / max(freedom, 1.0) / net.work[TOTAL]
    net.state[EXPLAINED] = share if share > LEAST_EXPLAINED else LEAST_EXPLAINED
