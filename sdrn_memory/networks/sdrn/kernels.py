"""The equations of s-DRN. A block is a box: its low corner, then its high corner."""

import math

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.jit import inner_kernel, lean_kernel, template
from sdrn_memory.networks.arrays import Arrays, has, part
from sdrn_memory.networks.flat.kernels import (
    absorb,
    add_category,
    by_age,
    is_older,
    knows,
    learn_rows,
    may_merge,
    predict_rows,
    size_of,
)


@template
def corners(values: Floats, start: int, size: int) -> tuple[Floats, Floats]:
    return values[start : start + size], values[start + size : start + 2 * size]


@inner_kernel
def toward(edge: float, target: float, rate: float) -> float:
    """w += l·(target − w), so that an edge that should stay does not move by rounding."""
    return target if rate == 1 else edge + rate * (target - edge)


@lean_kernel
def grow(box: tuple[Floats, Floats], by: tuple[Floats, Floats], rate: float) -> None:
    """Eqs 1, 4 and 9: move a box's edges out toward another box. An unseen box becomes it."""
    (low, high), (other_low, other_high) = box, by
    unseen = np.isnan(low[0])
    for i in range(len(low)):
        low[i] = other_low[i] if unseen else toward(low[i], min(low[i], other_low[i]), rate)
        high[i] = other_high[i] if unseen else toward(high[i], max(high[i], other_high[i]), rate)


@inner_kernel
def measure(net: Arrays, sample: Floats, rate: float) -> None:
    """Put M in `work`, for the global box grown at `rate` toward the sample; then each ‖M‖."""
    for index in range(len(net.channels)):
        channel = net.channels[index]
        low, high = corners(net.state, channel.state, channel.size)
        grown = rate > 0 and has(sample, channel)
        squares = 0.0
        for i in range(channel.size):
            at = channel.start + i
            extent = high[i] - low[i]
            if grown:
                top = toward(high[i], max(high[i], sample[at]), rate)
                extent = top - toward(low[i], min(low[i], sample[at]), rate)
            # A box as wide as the resolution must pass the match.
            least = net.hints[at].resolution / max(1 - channel.vigilance, 1e-3)
            extent = net.hints[at].scale or extent
            net.work[at] = extent if extent > least else least
            squares += net.work[at] ** 2
        net.work[len(sample) + index] = math.sqrt(squares)


@inner_kernel
def limit_distances(net: Arrays, norms: Floats, limits: Floats, activation: float) -> None:
    """Each channel's squared d past which Eq 2 is below `activation`, whatever the others give."""
    for index in range(len(norms)):
        loss = (1 - activation + 1e-12) / net.channels[index].weight
        limit = -math.log1p(-loss) * norms[index] / net.options[0].slope
        limits[index] = limit**2 if loss < 1 and limit > 1e-150 else np.inf


@inner_kernel
def most_active(net: Arrays, sample: Floats) -> int:
    """Eq 2: the slot with the largest T = Σ γ·exp(−α·d/‖M‖), or -1."""
    winner, best = -1, -1.0
    slope, count = net.options[0].slope, len(net.channels)
    norms, limits = corners(net.work, len(sample), count)
    limit_distances(net, norms, limits, best)
    for slot in range(size_of(net)):
        row = net.rows[slot]
        activation, weight, shared = 0.0, 0.0, 0
        for index in range(count):
            channel = net.channels[index]
            if has(sample, channel) and knows(row, channel):
                x, norm = part(sample, channel), norms[index]
                low, high = corners(row, channel.row, channel.size)
                squares = 0.0
                for i in range(len(x)):
                    squares += max(low[i] - x[i], x[i] - high[i], 0.0) ** 2
                    if i % 8 == 7 and squares > limits[index]:
                        break
                if squares > limits[index]:
                    shared = 0
                    break
                closeness = math.exp(-slope * math.sqrt(squares) / norm) if norm > 0 else 1.0
                activation += channel.weight * closeness
                weight += channel.weight
                shared += 1
        if shared < count and weight > 0:
            activation /= weight
        if shared and (activation > best or (activation == best and is_older(net, slot, winner))):
            winner, best = slot, activation
            limit_distances(net, norms, limits, best)
    return winner


@lean_kernel
def match(box: tuple[Floats, Floats], other: tuple[Floats, Floats], ranges: Floats) -> float:
    """Eq 3: 1 − mean(S/M), where S is the extent of the union of two boxes."""
    (low, high), (other_low, other_high) = box, other
    ratios = 0.0
    for i in range(len(low)):
        if ranges[i] > 0:
            ratios += (max(high[i], other_high[i]) - min(low[i], other_low[i])) / ranges[i]
    return 1 - ratios / len(low)


@inner_kernel
def resonates(net: Arrays, sample: Floats, slot: int) -> bool:
    """Report a category's match in every shared channel; true if all reach the vigilance."""
    row = net.rows[slot]
    passed, worst = True, 1.0
    for index in range(len(net.channels)):
        channel = net.channels[index]
        if has(sample, channel) and knows(row, channel):
            x = part(sample, channel)
            value = match(corners(row, channel.row, channel.size), (x, x), part(net.work, channel))
            passed &= value >= channel.vigilance
            net.matches[index] = max(value, 0.0)
            worst = min(worst, max(value, 0.0))
    net.report[0].category, net.report[0].recognized, net.report[0].novelty = (
        net.cells[slot].id,
        passed,
        1 - worst,
    )
    return passed


@inner_kernel
def corner_gap(box: tuple[Floats, Floats], other: tuple[Floats, Floats], ranges: Floats) -> float:
    """Eq 7: the least difference over all elements and the four pairs of corners, over M."""
    least = np.inf
    for i in range(len(ranges)):
        for corner in box:
            for other_corner in other:
                gap = abs(corner[i] - other_corner[i])
                least = min(least, gap / ranges[i] if ranges[i] > 0 else 0.0)
    return least


@inner_kernel
def iou(box: tuple[Floats, Floats], other: tuple[Floats, Floats], threshold: float) -> float:
    """Eq 11: (V₁ + V₂)/V∪, as products of side ratios without the union's flat sides."""
    (low, high), (other_low, other_high) = box, other
    first = second = 1.0
    for i in range(len(low)):
        union = max(high[i], other_high[i]) - min(low[i], other_low[i])
        if union > 0:
            first *= (high[i] - low[i]) / union
            second *= (other_high[i] - other_low[i]) / union
            if first + second <= threshold:  # It can only fall further.
                break
    return first + second


@template
def grouping_score(net: Arrays, slot: int, other: int) -> float:
    """Eqs 5–11: the IoU summed over shared channels if each meets all three criteria, else -1."""
    total, shared = 0.0, False
    for channel in net.channels:
        if knows(net.rows[slot], channel) and knows(net.rows[other], channel):
            box = corners(net.rows[slot], channel.row, channel.size)
            other_box = corners(net.rows[other], channel.row, channel.size)
            ranges = part(net.work, channel)
            overlap = iou(box, other_box, net.options[0].iou_threshold)
            if not (
                overlap > net.options[0].iou_threshold
                and match(box, other_box, ranges) >= channel.vigilance
                and corner_gap(box, other_box, ranges) < 1 - channel.vigilance
            ):
                return -1.0
            total, shared = total + overlap, True
    return total if shared else -1.0


@inner_kernel
def distance(net: Arrays, slot: int, other: int) -> float:
    """What a merge for lack of room costs: one minus the weighted match of the union."""
    total, weight = 0.0, 0.0
    for channel in net.channels:
        if knows(net.rows[slot], channel) and knows(net.rows[other], channel):
            box = corners(net.rows[slot], channel.row, channel.size)
            other_box = corners(net.rows[other], channel.row, channel.size)
            total += channel.weight * (1 - match(box, other_box, part(net.work, channel)))
            weight += channel.weight
    return total / weight if weight > 0 else np.inf


@inner_kernel
def merge(net: Arrays, slot: int, other: int) -> int:
    """Eq 9: the older category becomes the union."""
    survivor, absorbed = by_age(net, slot, other)
    for channel in net.channels:
        if knows(net.rows[absorbed], channel):
            box = corners(net.rows[survivor], channel.row, channel.size)
            grow(box, corners(net.rows[absorbed], channel.row, channel.size), 1.0)
    return absorb(net, survivor, absorbed)


@inner_kernel
def group(net: Arrays, slot: int) -> None:
    """Merge a category with its best partner, if it has one."""
    partner, best = -1, 0.0
    for other in range(size_of(net)):
        if may_merge(net, slot, other):
            score = grouping_score(net, slot, other)
            if score > best or (score == best and is_older(net, other, partner)):
                partner, best = other, score
    if partner >= 0:
        merge(net, slot, partner)


@inner_kernel
def learn_sample(net: Arrays, sample: Floats) -> None:
    """Algorithm 1."""
    for channel in net.channels:
        if has(sample, channel):
            x = part(sample, channel)
            grow(
                corners(net.state, channel.state, channel.size), (x, x), net.options[0].global_rate
            )
    measure(net, sample, 0.0)
    slot = most_active(net, sample)
    if slot < 0 or not resonates(net, sample, slot):
        slot = add_category(net, net.report[0].novelty)
    row = net.rows[slot]
    for channel in net.channels:
        if has(sample, channel):
            x = part(sample, channel)
            grow(corners(row, channel.row, channel.size), (x, x), channel.rate)
    net.cells[slot].count += 1
    net.changed[slot] = True
    net.report[0].category = net.cells[slot].id
    group(net, slot)


@inner_kernel
def predict_sample(net: Arrays, sample: Floats) -> None:
    measure(net, sample, 0.0)
    slot = most_active(net, sample)
    if slot >= 0:
        # Match as learning would: else a dimension that has been constant could never differ.
        measure(net, sample, net.options[0].global_rate)
        resonates(net, sample, slot)


@lean_kernel
def learn(net: Arrays, samples: Floats, absent: int, ids: Ints) -> int:
    return learn_rows(net, samples, absent, ids, learn_sample, distance, merge)


@lean_kernel
def predict(net: Arrays, samples: Floats, absent: int, ids: Ints) -> int:
    return predict_rows(net, samples, absent, ids, predict_sample)
