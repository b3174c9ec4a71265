"""RobustSDRN's global weight: what the stream has been like, and the distance that follows from it.

The squared distance in a channel is Σ factor·(x − μ)², scaled so that the channel's variance is 1
whatever its size. The channels' distances are averaged by weight.
"""

import math
from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.jit import inline_kernel, lean_kernel, sum_kernel
from sdrn_memory.networks.robust import extremes
from sdrn_memory.networks.robust.extremes import HIGH, LOW, lane
from sdrn_memory.networks.robust.layout import (
    ANCHOR,
    EXTENT,
    FACTOR,
    FLOOR,
    JITTER,
    LEAST_WIDTH,
    LINE_LIMIT,
    MEAN,
    MOVES,
    ORIGIN,
    PREVIOUS,
    RADIUS,
    ROOT,
    SCATTER,
    SIZE_LIMIT,
    SPREAD,
    TOTAL,
    UNIT,
    VARIANCE,
    VIGILANCE,
    box_of,
    derived,
    history_of,
    says,
)
from sdrn_memory.networks.table import RESOLUTION, SCALE, Arrays, has, part

# What a sample has done to a channel's units.
UNCHANGED, REFINED, GROWN = range(3)

# At the default vigilance: the share of the data that a ball of radius r holds, and the largest
# variance of a merged category over the data's, in all and along a line for each dimension.
COVERAGE = 0.04
SIZE_SHARE = 0.5
LINE_SHARE = 0.06
RADIUS_FACTOR = 0.88  # r² over the variance of the data, in very many dimensions.
LEAST_HALF_WIDTH = 0.45  # Of a box, in radii, for two dimensions.
LEAST_VARIANCE = 0.15  # Of a category in a dimension, over r² times the data's.

MOVE = 0.05  # A squared distance of this many r² is a move,
SMALL_STEP = 0.01  # and one of this many is no jump.
SMOOTH = 0.03  # Added to the share of a dimension's variance that is noise,
NOISY = 0.5  # and to the share that is not, so that neither is ever 0.
IDLE = 0.005  # A channel that varies less than this, in units of its extent, loses its say.
GROWTH = 1.3  # Units are refreshed when the squared extents have grown so, on average,
REFRESH = 0.25  # or the number of moves has by this share.
LEAST_EXTENT = 1e-140  # The inverse square of less would overflow.


@sum_kernel
def squared_distance(x: Floats, centre: Floats, factor: Floats) -> float:
    total = 0.0
    for i in range(len(x)):
        total += factor[i] * (x[i] - centre[i]) ** 2
    return total


@inline_kernel
def pooled(share: float, variance: float, other_variance: float, square: float) -> float:
    """The variance of two groups at a squared distance, the first with this share of samples."""
    return share * variance + (1 - share) * (other_variance + share * square)


@inline_kernel
def observe(net: Arrays, channel: Any, x: Floats) -> int:
    """Eq 1: take a sample into the global weight.

    Only moves count toward the variance, so that neither the sample rate nor a long stop matters.
    """
    box, history, size = box_of(net, channel), history_of(net, channel), channel.size
    if np.isnan(box[0]):
        start_history(history, x)
    grown = extremes.note(box, x) and has_grown(box, history, size)
    step = squared_distance(x, lane(history, ANCHOR, size), derived(net, FACTOR, channel))
    if grown or step >= MOVE * net.work[RADIUS] > 0:
        count_move(box, history, x)
    if grown or history[-1] <= 0:
        refresh_units(box, history, size)
        return GROWN if grown else REFINED
    return UNCHANGED


@lean_kernel
def is_small_step(net: Arrays, sample: Floats) -> bool:
    """Whether the stream came to this sample from the one before without a jump."""
    step, say = 0.0, says(net)
    for index, channel in enumerate(net.channels):
        if say[index] > 0:
            previous = lane(history_of(net, channel), PREVIOUS, channel.size)
            factor = derived(net, FACTOR, channel)
            step += say[index] * squared_distance(part(sample, channel), previous, factor)
    return bool(step < SMALL_STEP * net.work[RADIUS])


@inline_kernel
def remember(net: Arrays, sample: Floats) -> None:
    """Keep a sample, to measure the step to the next."""
    for channel in net.channels:
        if has(sample, channel):
            x = part(sample, channel)
            previous = lane(history_of(net, channel), PREVIOUS, channel.size)
            for i in range(len(x)):
                previous[i] = x[i]


@lean_kernel
def start_history(history: Floats, x: Floats) -> None:
    for i in range(len(history)):
        history[i] = 0
    for i in range(len(x)):
        history[MEAN * len(x) + i] = history[PREVIOUS * len(x) + i] = x[i]


@lean_kernel
def has_grown(box: Floats, history: Floats, size: int) -> bool:
    low, high, extent = lane(box, LOW, size), lane(box, HIGH, size), lane(history, EXTENT, size)
    growth = 0.0
    for i in range(size):
        growth += ((high[i] - low[i]) / extent[i]) ** 2 if high[i] - low[i] > extent[i] else 1.0
    return growth > GROWTH * size or extremes.is_young(box, size)


@inline_kernel
def count_move(box: Floats, history: Floats, x: Floats) -> None:
    """Update the mean, the variance, and half the mean square of a step, all clipped to the box."""
    size = len(x)
    low, high = lane(box, LOW, size), lane(box, HIGH, size)
    moves, mean = lane(history, MOVES, size), lane(history, MEAN, size)
    variance, jitter = lane(history, VARIANCE, size), lane(history, JITTER, size)
    anchor, previous = lane(history, ANCHOR, size), lane(history, PREVIOUS, size)
    for i in range(size):
        value = min(max(x[i], low[i]), high[i])
        offset, step = value - mean[i], value - min(max(previous[i], low[i]), high[i])
        moves[i] += 1
        rate = 1 / moves[i]
        mean[i] += rate * offset
        variance[i] = pooled(rate, 0.0, variance[i], offset**2)
        jitter[i] += rate * (step**2 / 2 - jitter[i])
        anchor[i] = x[i]
    history[-1] -= 1


@lean_kernel
def refresh_units(box: Floats, history: Floats, size: int) -> None:
    """M: a dimension's unit is its extent, and less if it changes smoothly over time."""
    low, high = lane(box, LOW, size), lane(box, HIGH, size)
    moves, mean = lane(history, MOVES, size), lane(history, MEAN, size)
    variance, jitter = lane(history, VARIANCE, size), lane(history, JITTER, size)
    extents, unit = lane(history, EXTENT, size), lane(history, UNIT, size)
    spread = lane(history, SPREAD, size)
    history[-1] = 0
    for i in range(size):
        extent = high[i] - low[i]
        if extent > extents[i]:  # Moves within a smaller world count for less in this one.
            moves[i] = max(moves[i] * extents[i] / extent, min(moves[i], 2.0))
        mean[i] = min(max(mean[i], low[i]), high[i])
        variance[i] = min(variance[i], extent**2 / 4)
        noise = jitter[i] / variance[i] if jitter[i] < variance[i] else 1.0
        extents[i] = extent
        noise_to_signal = (noise + SMOOTH) / (1 - noise + NOISY)
        unit[i] = extent * math.sqrt(noise_to_signal) if extent > LEAST_EXTENT else 0.0
        spread[i] = variance[i] if extremes.is_confirmed(box, size, i) else 0.0
        history[-1] += REFRESH * moves[i] / size


@lean_kernel
def looseness(vigilance: float) -> float:
    """(1 − ρ)/ρ, relative to that of the default, 0.9."""
    return 9 * max(1 - vigilance, 1e-12) / max(vigilance, 1e-12)


@lean_kernel
def radius_share(net: Arrays, vigilance: float, scale: float) -> float:
    """r² over the data's variance: that of a ball that holds a set share q of the data.

    With the dimensions' shares p of the variance, which FLOOR holds times `scale`, it is
    Σ p/(1 + λp) for the λ that makes Π(1 + λp) = 1/q². For d equal shares that is q^(2/d).
    In many dimensions q says little about the radius, so ρ also acts on r directly.
    """
    coverage = min(COVERAGE * looseness(vigilance), 0.9)
    multiplier, radius = coverage**-2, 0.0
    for _ in range(30):  # Newton's method on ln λ, from above.
        excess, slope = 2 * math.log(coverage), 0.0
        for channel in net.channels:
            for share in derived(net, FLOOR, channel):
                term = multiplier * channel.weight * share / scale
                excess += math.log1p(term)
                slope += term / (1 + term)
        radius = slope / multiplier
        if not excess > 1e-3:
            break
        multiplier *= math.exp(-excess / slope)
    return float(RADIUS_FACTOR * max(radius, coverage) * looseness(vigilance) ** 0.25)


@lean_kernel
def normalise(net: Arrays, channel: Any) -> tuple[float, float]:
    """Set the factors that give a channel a variance of 1, or less if it is idle.

    Leaves each dimension's share of that in FLOOR; returns their sum, and their sum of squares.
    """
    history, size = history_of(net, channel), channel.size
    units, spreads = lane(history, UNIT, size), lane(history, SPREAD, size)
    resolution, scale = part(net.hints[RESOLUTION], channel), part(net.hints[SCALE], channel)
    factor, shares = derived(net, FACTOR, channel), derived(net, FLOOR, channel)
    variance = 0.0
    for i in range(size):
        unit = max(scale[i], LEAST_EXTENT) if scale[i] else units[i]
        spread = unit**2 / 12 if scale[i] else spreads[i]
        factor[i] = 1 / unit**2 if unit > 0 else 0.0
        shares[i] = factor[i] * max(spread - resolution[i] ** 2, 0.0)
        variance += shares[i]
    divisor, squares = max(variance, IDLE), 0.0
    for i in range(size):
        factor[i] /= divisor
        shares[i] /= divisor
        squares += shares[i] ** 2
    return variance / divisor, squares


@lean_kernel
def is_seen(net: Arrays, channel: Any) -> bool:
    return channel.size > 0 and not np.isnan(net.state[channel.state])


@lean_kernel
def derive_metric(net: Arrays) -> None:
    """Fill `work` from the units of the last refresh and the settings."""
    weight = total = squares = 0.0
    for channel in net.channels:
        if is_seen(net, channel):
            variance, square = normalise(net, channel)
            weight += channel.weight
            total += channel.weight * variance
            squares += channel.weight**2 * square
    # Dimensions are counted by their shares of the variance, so idle ones do not count.
    dimensions = max(total**2 / squares, 2.0) if squares > 0 else 2.0
    scale, total = (total, total / weight) if squares > 0 else (1.0, 1.0)
    vigilance = net.options[VIGILANCE]
    share = radius_share(net, vigilance, scale)
    net.work[TOTAL], net.work[RADIUS] = total, share * total
    net.work[SCATTER] = math.sqrt(2 / dimensions)
    net.work[LEAST_WIDTH] = LEAST_HALF_WIDTH**2 * share * total * 2 / dimensions
    net.work[SIZE_LIMIT] = SIZE_SHARE * looseness(vigilance) * total
    net.work[LINE_LIMIT] = min(LINE_SHARE * dimensions / SIZE_SHARE, 1) * net.work[SIZE_LIMIT]
    strictness = says(net)
    for index, channel in enumerate(net.channels):
        own = channel.vigilance != vigilance
        strictness[index] = share / radius_share(net, channel.vigilance, scale) if own else 1.0
    for index, channel in enumerate(net.channels):
        if is_seen(net, channel):
            apply_settings(net, channel, strictness[index], LEAST_VARIANCE * share)


@lean_kernel
def apply_settings(net: Arrays, channel: Any, strictness: float, least_variance: float) -> None:
    """Scale a channel by its own vigilance, so far as one resolution each way stays within r/√2."""
    factor, root = derived(net, FACTOR, channel), derived(net, ROOT, channel)
    floor, origin = derived(net, FLOOR, channel), derived(net, ORIGIN, channel)
    resolution = part(net.hints[RESOLUTION], channel)
    mean = lane(history_of(net, channel), MEAN, channel.size)
    for i in range(channel.size):
        factor[i] = min(factor[i] * strictness, 1e300)
        if resolution[i] > LEAST_EXTENT:
            most = net.work[RADIUS] / (2 * channel.size * resolution[i] ** 2)
            factor[i] = min(factor[i], most) if factor[i] > 0 else most
        root[i], origin[i] = math.sqrt(factor[i]), mean[i]
        floor[i] = max(floor[i] * least_variance, 1e-30)
