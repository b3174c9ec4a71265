"""RobustSDRN's boxes: how they learn, and when two of them merge.

A box is a count, a mean and a variance, so it does not swell with age and two merge exactly.
"""

import math

import numpy as np

from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.jit import inline_kernel, lean_kernel, sum_kernel
from sdrn_memory.networks.robust.layout import (
    EXPLAINED,
    FACTOR,
    LEAST_WIDTH,
    LINE_LIMIT,
    NEXT_SWEEP,
    PROBE,
    RADIUS,
    SIZE_LIMIT,
    TOTAL,
    UNSWEPT,
    VIGILANCE,
    derived,
    mean_of,
    says,
    variance_of,
    whole,
)
from sdrn_memory.networks.robust.metric import is_seen, looseness, pooled
from sdrn_memory.networks.robust.search import cache_category, search, share_says
from sdrn_memory.networks.robust.stay import end_stay
from sdrn_memory.networks.table import (
    COUNT,
    SAMPLES,
    Arrays,
    absorb,
    by_age,
    has,
    knows,
    may_merge,
    part,
    size_of,
)

DISTANCE_LIMIT = 12.0  # The largest D² of a merge, in r².
IOU_THRESHOLD = 1.0  # τ: the boxes touch.
WIDTH_EVIDENCE = 5.0  # A box with this many samples is credited with half of its variance.

# A difference is minor if its D² is within so many r², plus some over each one's count, and it is
# at most this share of the scatter that all the categories explain, at the default vigilance. The
# share is halved at so many samples, when little has been seen of any category.
MINOR_DISTANCE = 1.0
MINOR_SLACK = 0.3
MINOR_SHARE = 0.035
MINOR_EVIDENCE = 300.0
LEAST_EXPLAINED = 0.02

# From this count on, a category joins nothing beyond both so many r² and so many of its variances.
TIGHT_COUNT = 3
TIGHT_DISTANCE = 0.3
TIGHT_RATIO = 50.0

SWEEP_BUDGET = 1 << 15  # A sweep reads about this many values a sample; a large one takes longer.
SWEEP_REST = 4  # The rest between sweeps, over the length of one.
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


@sum_kernel
def dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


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
                variance[i] = pooled(rate, 0.0, variance[i], offset**2)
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
                variance[i] = pooled(rate, other_variance[i], variance[i], offset**2)
        elif knows(gone, channel):
            for column in range(channel.row, channel.row + 1 + 2 * channel.size):
                kept[column] = gone[column]
    survivor = absorb(net, survivor, absorbed)
    cache_category(net, survivor)
    cache_category(net, absorbed)
    end_stay(net)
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
    return math.sqrt(3 * credit * variance + net.work[LEAST_WIDTH])


@inline_kernel
def within(net: Arrays, slot: int) -> float:
    """A category's variance: the mean D² of its samples from its centre."""
    row, total, weight = net.rows[slot], 0.0, 0.0
    for channel in net.channels:
        if channel.weight > 0 and knows(row, channel):
            total += channel.weight * dot(derived(net, FACTOR, channel), variance_of(row, channel))
            weight += channel.weight
    return total / weight if weight > 0 else 0.0


@lean_kernel
def iou(gap: float, half: float, other_half: float) -> float:
    """Eq 11 on a line: two boxes' lengths over that of their union."""
    return 2 * (half + other_half) / (max(half, gap + other_half) - min(-half, gap - other_half))


@lean_kernel
def is_minor(net: Arrays, square: float, count: float, other_count: float) -> bool:
    """Whether two categories are close, and their merge adds little scatter (Ward's criterion)."""
    samples = net.state[SAMPLES]
    explained = net.work[TOTAL] * net.state[EXPLAINED] * samples**2 / (samples + MINOR_EVIDENCE)
    uncertainty = 1 / count + 1 / other_count
    return bool(
        square <= (MINOR_DISTANCE + MINOR_SLACK * uncertainty) * net.work[RADIUS]
        and square / uncertainty <= MINOR_SHARE * looseness(net.options[VIGILANCE]) * explained
    )


@lean_kernel
def stands_apart(net: Arrays, slot: int, square: float) -> bool:
    """Whether a category is so tight that something at this D² is plainly another thing."""
    return bool(
        net.rows[slot, COUNT] >= TIGHT_COUNT
        and square > TIGHT_DISTANCE * net.work[RADIUS]
        and square > TIGHT_RATIO * within(net, slot)
    )


@lean_kernel
def belong_together(net: Arrays, slot: int, other: int, crossed: bool) -> bool:
    """Eqs 5–11 along the line between two centres: distance, IoU and size; or a minor difference.

    Boxes that the stream has just `crossed` between without a jump touch, whatever their IoU.
    """
    square, variance, other_variance = between(net, slot, other)
    if not (may_merge(net, slot, other) and square <= DISTANCE_LIMIT * net.work[RADIUS]):
        return False
    count, other_count = net.rows[slot, COUNT], net.rows[other, COUNT]
    share = count / (count + other_count)
    if not is_minor(net, square, count, other_count):
        halves = half_width(net, variance, count), half_width(net, other_variance, other_count)
        if not (
            (crossed or iou(math.sqrt(square), *halves) > IOU_THRESHOLD)
            and pooled(share, variance, other_variance, square) <= net.work[LINE_LIMIT]
            and pooled(share, within(net, slot), within(net, other), square) <= net.work[SIZE_LIMIT]
        ):
            return False
    return crossed or not (stands_apart(net, slot, square) or stands_apart(net, other, square))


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
    return float(max(minor, ((4 / IOU_THRESHOLD - 2) * half_width(net, widest, row[COUNT])) ** 2))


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
        if other >= 0 and belong_together(net, slot, other, False):
            slot = merge(net, slot, other)
        elif rival >= 0 and belong_together(net, slot, rival, False):
            slot = merge(net, slot, rival)
        else:
            return


@lean_kernel
def sweep(net: Arrays) -> None:
    """Regroup one more category, so that those no sample visits also follow a change of scale.

    A sweep hurries while it finds merges.
    """
    size, state = size_of(net), net.state
    state[UNSWEPT] = (state[UNSWEPT] if 1 <= state[UNSWEPT] <= size else size) - 1
    regroup(net, int(state[UNSWEPT]))
    width = 0
    for channel in net.channels:
        width += channel.size if channel.weight > 0 and is_seen(net, channel) else 0
    pause = 1 + size * width // SWEEP_BUDGET
    if not state[UNSWEPT]:
        pause *= SWEEP_REST * size
    elif size_of(net) < size:
        pause = 1
    state[NEXT_SWEEP] = state[SAMPLES] + pause


@lean_kernel
def measure_explained(net: Arrays) -> None:
    """The share of the data's variance that is not within the categories."""
    scatter = freedom = 0.0
    for slot in range(size_of(net)):
        scatter += net.rows[slot, COUNT] * within(net, slot)
        freedom += net.rows[slot, COUNT] - 1
    share = 1 - scatter / max(freedom, 1.0) / net.work[TOTAL]
    net.state[EXPLAINED] = share if share > LEAST_EXPLAINED else LEAST_EXPLAINED
