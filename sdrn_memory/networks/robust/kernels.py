"""The five steps of RobustSDRN for one sample: global weight, choice, match, learning, grouping."""

import math
from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.jit import inline_kernel, lean_kernel, sum_kernel
from sdrn_memory.networks.robust.grouping import (
    along_line,
    belong_together,
    distance,
    learn_into,
    measure_explained,
    merge,
    regroup,
    sweep,
    within,
)
from sdrn_memory.networks.robust.layout import (
    FACTOR,
    FLOOR,
    LAST_ID,
    LINE_LIMIT,
    NEXT_SWEEP,
    RADIUS,
    SCATTER,
    TOTAL,
    UNSWEPT,
    derived,
    mean_of,
    says,
    variance_of,
)
from sdrn_memory.networks.robust.metric import (
    GROWN,
    UNCHANGED,
    derive_metric,
    is_small_step,
    observe,
    remember,
)
from sdrn_memory.networks.robust.search import MATURE, cache_all, distance_to, search, share_says
from sdrn_memory.networks.robust.stay import end_stay, search_in_stream
from sdrn_memory.networks.table import (
    CATEGORY,
    COUNT,
    ID,
    MATCHES,
    NOVELTY,
    RECOGNIZED,
    SAMPLES,
    Arrays,
    add_category,
    has,
    knows,
    learn_rows,
    part,
    predict_rows,
)

# r² grows by this share as a category settles, half of it by this count. Else the samples that it
# absorbed as minor would be new at every visit.
SETTLED_GAIN = 0.4
SETTLING_COUNT = 150.0
CENTRE_DOUBT = 0.75  # The reach grows by this share over the count, as the centre is uncertain.
# A young category answers a prediction only if no mature one is within this many r², or else
# within this share of the data's variance.
YOUTH_RADII = 4.0
YOUTH_SHARE = 1.3
FULL_JUMP = 12.0  # The squared distance across an evenly filled dimension of variance 1.


@sum_kernel
def misfit(x: Floats, mean: Floats, variance: Floats, factor: Floats, floor: Floats) -> float:
    """Σ (x − μ)²/σ + σ, scaled to be the squared distance for a box of the least width."""
    total = 0.0
    for i in range(len(x)):
        spread = factor[i] * variance[i] + floor[i]
        square = factor[i] * (x[i] - mean[i]) ** 2
        total += (square + spread) * math.sqrt(floor[i] / spread) - floor[i]
    return total


@lean_kernel
def misfit_of(net: Arrays, sample: Floats, slot: int) -> float:
    row, total, weight, say = net.rows[slot], 0.0, 0.0, says(net)
    for index in range(len(say)):
        channel = net.channels[index]
        if say[index] > 0 and knows(row, channel):
            x, mean = part(sample, channel), mean_of(row, channel)
            factor, floor = derived(net, FACTOR, channel), derived(net, FLOOR, channel)
            total += say[index] * misfit(x, mean, variance_of(row, channel), factor, floor)
            weight += say[index]
    return float(total / weight * row[COUNT] / (row[COUNT] + 1))


@inline_kernel
def better_fit(
    net: Arrays, sample: Floats, slot: int, rival: int, predicting: bool
) -> tuple[int, int]:
    """Eq 2: the winner, then the loser. Between the nearest and a rival, their shapes decide."""
    if (
        rival >= 0
        and (not predicting or net.rows[rival, COUNT] >= MATURE)
        and misfit_of(net, sample, rival) < misfit_of(net, sample, slot)
    ):
        return rival, slot
    return slot, rival


@lean_kernel
def jumps(net: Arrays, channel: Any, x: Floats, mean: Floats) -> float:
    """The squared distance in dimensions that have never varied, and so have no unit yet."""
    factor, count = derived(net, FACTOR, channel), 0
    for i in range(len(x)):
        count += factor[i] == 0 and x[i] != mean[i]
    return FULL_JUMP * count / len(x)


@inline_kernel
def closeness(square: float, edge: float) -> float:
    """1 at the centre, ½ at the edge of the match, 0 far away."""
    return edge / (edge + square) if square < np.inf else 0.0


@inline_kernel
def reach(net: Arrays, slot: int, variance: float) -> float:
    """The largest D² that matches: r², plus what the box's own samples need.

    That is four times its `variance` toward the sample, or two deviations of its samples' D².
    """
    count = net.rows[slot, COUNT]
    radius = net.work[RADIUS] * (1 + SETTLED_GAIN * count / (count + SETTLING_COUNT))
    width = max(4 * variance if variance > 0 else 0.0, 2 * within(net, slot) * net.work[SCATTER])
    # A box at the size limit reaches no farther than its edge, √3 deviations from the centre.
    return float((radius + min(width, 3 * net.work[LINE_LIMIT])) * (1 + CENTRE_DOUBT / count))


@lean_kernel
def resonates(net: Arrays, sample: Floats, slot: int, predicting: bool) -> bool:
    """Eq 3: whether a sample is within a category's reach. Fills the report."""
    row, say, report = net.rows[slot], says(net), net.report
    weight = total = spreads = 0.0
    for index in range(len(say)):
        channel = net.channels[index]
        report[MATCHES + index] = np.nan
        if has(sample, channel) and knows(row, channel):
            x, mean = part(sample, channel), mean_of(row, channel)
            factor = derived(net, FACTOR, channel)
            square, spread = along_line(x, mean, variance_of(row, channel), factor)
            if predicting:  # In learning, the sample has already given them a unit.
                square += jumps(net, channel, x, mean)
            report[MATCHES + index] = square
            if say[index] > 0:
                weight += say[index]
                total += say[index] * square
                spreads += say[index] ** 2 * spread
    edge = reach(net, slot, spreads / (total * weight))
    for entry in range(MATCHES, len(report)):
        if not np.isnan(report[entry]):
            report[entry] = closeness(report[entry], edge)
    passed = bool(total / weight <= edge)
    report[CATEGORY], report[RECOGNIZED] = row[ID], passed
    report[NOVELTY] = 1 - closeness(total / weight, edge)
    return passed


@lean_kernel
def derive(net: Arrays) -> None:
    """Fill `work` and the cache from the state and the rows."""
    derive_metric(net)
    cache_all(net)
    end_stay(net)


@inline_kernel
def update_global_weight(net: Arrays, sample: Floats) -> None:
    """Eq 1. A sweep of grouping starts anew when the world has grown."""
    change = weighted_change = UNCHANGED
    for channel in net.channels:
        if has(sample, channel):
            outcome = observe(net, channel, part(sample, channel))
            change = max(change, outcome)
            weighted_change = max(weighted_change, outcome if channel.weight > 0 else UNCHANGED)
    if change != UNCHANGED:
        derive(net)
    if weighted_change != UNCHANGED:
        measure_explained(net)
    if weighted_change == GROWN:
        net.state[UNSWEPT] = net.state[NEXT_SWEEP] = 0


@inline_kernel
def youth_penalty(net: Arrays) -> float:
    return float(min(YOUTH_RADII * net.work[RADIUS], YOUTH_SHARE * net.work[TOTAL]))


@lean_kernel
def mature_match(net: Arrays, sample: Floats, young: int) -> int:
    """A mature category that matches a sample which the young winner does not, or -1.

    In many dimensions, one of many young categories is always nearer by chance.
    """
    farthest = (1 + SETTLED_GAIN) * net.work[RADIUS]
    slot, _ = search(net, sample, 2 * farthest, farthest, -1)
    if slot >= 0 and resonates(net, sample, slot, False):
        return slot
    resonates(net, sample, young, False)  # The report is on the nearest.
    return -1


@inline_kernel
def learn_sample(net: Arrays, sample: Floats) -> None:
    update_global_weight(net, sample)
    weighted = share_says(net, sample)  # Channels without weight start no category if one exists.
    slot, rival = search_in_stream(net, sample)
    slot, rival = better_fit(net, sample, slot, rival, False)
    if slot < 0:
        slot = add_category(net, np.inf)
        end_stay(net)
    elif not resonates(net, sample, slot, False) and weighted:
        nearest, rival = slot, -1
        end_stay(net)
        slot = mature_match(net, sample, nearest) if net.rows[nearest, COUNT] < MATURE else -1
        if slot < 0:
            slot = add_category(net, distance_to(net, sample, net.rows[nearest]))
    learn_into(net, slot, sample)
    net.report[CATEGORY] = net.rows[slot, ID]
    if weighted and rival >= 0:
        crossed = net.rows[rival, ID] == net.state[LAST_ID] and is_small_step(net, sample)
        if belong_together(net, slot, rival, crossed):
            regroup(net, merge(net, slot, rival))
    if net.state[SAMPLES] >= net.state[NEXT_SWEEP]:
        sweep(net)
    net.state[LAST_ID] = net.report[CATEGORY]
    remember(net, sample)


@inline_kernel
def predict_sample(net: Arrays, sample: Floats) -> None:
    share_says(net, sample)
    slot, rival = search(net, sample, youth_penalty(net), np.inf, -1)
    slot, _ = better_fit(net, sample, slot, rival, True)
    if slot >= 0:
        resonates(net, sample, slot, True)


@lean_kernel
def learn(net: Arrays, samples: Floats, absent: int, ids: Ints) -> int:
    return learn_rows(net, samples, absent, ids, learn_sample, distance, merge)


@lean_kernel
def predict(net: Arrays, samples: Floats, absent: int, ids: Ints) -> int:
    return predict_rows(net, samples, absent, ids, predict_sample)
