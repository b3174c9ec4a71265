"""Eq 2 for RobustSDRN: the two nearest categories, found exactly without measuring most.

The cache holds the scaled centres as float32, one row for each dimension. A few rows give a lower
bound on the distance to every category at once. Only a category whose bound is low enough is
measured, in float64, and more rows are added only while some remain in doubt.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.jit import inline_kernel, lean_kernel
from sdrn_memory.networks.robust.layout import (
    BOUND,
    COLUMN_GROUP,
    FACTOR,
    ORIGIN,
    ROOT,
    TRUST,
    derived,
    mean_of,
    says,
    whole,
)
from sdrn_memory.networks.robust.metric import squared_distance
from sdrn_memory.networks.table import COUNT, UNRELATED, Arrays, has, is_older, knows, part, size_of

Singles = NDArray[np.float32]
# The nearest slot, its cost and its distance; the second nearest and its cost.
Found = tuple[int, float, float, int, float]

RIVALRY = 3.0  # The second nearest is a rival if it is within this factor of the nearest.
MATURE = 5  # A category with fewer samples is young.
FIRST_ROWS = 8
LAST_GUESSES = 4  # With all rows scanned, so many are measured best first, and the rest in turn.
MEASURING_COST = 8  # The time to read a value from a category's row, over one from the cache.
FAR = 1e15  # Scaled values are clipped here, which keeps the bounds finite and valid.
ROUNDING = 2.0**-23

NOTHING: Found = (-1, np.inf, np.inf, -1, np.inf)

_MATURE_TRUST = np.float32(MATURE / (MATURE + 1))
_ZERO = np.float32(0)


@inline_kernel
def scaled(value: float, origin: float, root: float) -> np.float32:
    offset = (value - origin) * root
    return np.float32(FAR if offset > FAR else -FAR if offset < -FAR else offset)


@inline_kernel
def cache_category(net: Arrays, slot: int) -> None:
    """Bring a slot's column up to date. It is NaN in the channels that the category never saw."""
    row = net.rows[slot]
    for channel in net.channels:
        mean = mean_of(row, channel)
        origin, root = derived(net, ORIGIN, channel), derived(net, ROOT, channel)
        column = net.cache[channel.start :, slot]
        for i in range(len(mean)):
            column[i] = scaled(mean[i], origin[i], root[i])
    net.cache[TRUST, slot] = row[COUNT] / (row[COUNT] + 1)


@lean_kernel
def cache_all(net: Arrays) -> None:
    for slot in range(size_of(net)):
        cache_category(net, slot)


@inline_kernel
def share_says(net: Arrays, sample: Floats) -> bool:
    """Share a say of 1 among the sample's channels by weight; false, and equally, if all are 0."""
    weight, present = 0.0, 0
    for channel in net.channels:
        if has(sample, channel):
            weight += channel.weight
            present += 1
    say = says(net)
    for index in range(len(say)):
        channel = net.channels[index]
        share = channel.weight / weight if weight > 0 else 1 / max(present, 1)
        say[index] = share if has(sample, channel) else 0.0
    return weight > 0


@inline_kernel
def distance_to(net: Arrays, sample: Floats, row: Floats) -> float:
    """D² = Σ γ·Σ factor·(x − μ)² / Σ γ over the channels in common; infinite if there are none."""
    total, weight, say = 0.0, 0.0, says(net)
    for index in range(len(say)):
        channel = net.channels[index]
        if say[index] > 0 and knows(row, channel):
            x, factor = part(sample, channel), derived(net, FACTOR, channel)
            total += say[index] * squared_distance(x, mean_of(row, channel), factor)
            weight += say[index]
    return min(total / weight, UNRELATED) if weight > 0 else np.inf


@inline_kernel
def consider(net: Arrays, sample: Floats, slot: int, penalty: float, found: Found) -> Found:
    """Rank a slot by its cost n/(n + 1)·D², plus the penalty if young. Ties go to the older."""
    first, least, nearest, second, runner_up = found
    count = net.rows[slot, COUNT]
    distance = distance_to(net, sample, net.rows[slot])
    cost = distance * count / (count + 1) + (penalty if count < MATURE else 0.0)
    if cost < least or (cost == least < np.inf and is_older(net, slot, first)):
        return slot, cost, distance, first, least
    if cost < runner_up or (cost == runner_up < np.inf and is_older(net, slot, second)):
        return first, least, nearest, slot, cost
    return found


@inline_kernel
def rival_limit(found: Found) -> float:
    """The cost above which a category is no rival to the nearest."""
    return found[1] + (RIVALRY - 1) * found[2]


@inline_kernel
def outcome(found: Found, reach: float) -> tuple[int, int]:
    """The nearest slot and its rival, each -1 if it costs too much."""
    first = found[0] if found[1] <= reach else -1
    return first, found[3] if found[4] <= min(reach, rival_limit(found)) else -1


@inline_kernel
def add_rows(net: Arrays, sample: Floats, start: int, stop: int, bounds: Singles) -> float:
    """Add dimensions [start, stop) to the bounds; return the sample's squared length in them."""
    origin, root, say = whole(net, ORIGIN), whole(net, ROOT), says(net)
    length = 0.0
    for index in range(len(say)):
        channel = net.channels[index]
        end = min(stop, channel.start + channel.size) if say[index] > 0 else 0
        for i in range(max(start, channel.start), end, 4):
            # Four rows a pass, so that the bounds are read and written less often.
            j, k, m = min(i + 1, end - 1), min(i + 2, end - 1), min(i + 3, end - 1)
            a, b, c, d = net.cache[i], net.cache[j], net.cache[k], net.cache[m]
            xa, xb = scaled(sample[i], origin[i], root[i]), scaled(sample[j], origin[j], root[j])
            xc, xd = scaled(sample[k], origin[k], root[k]), scaled(sample[m], origin[m], root[m])
            wa = np.float32(say[index])
            wb, wc, wd = wa if j > i else _ZERO, wa if k > j else _ZERO, wa if m > k else _ZERO
            length += float(wa * xa * xa + wb * xb * xb + wc * xc * xc + wd * xd * xd)
            for slot in range(len(bounds)):
                ea, eb, ec, ed = a[slot] - xa, b[slot] - xb, c[slot] - xc, d[slot] - xd
                squares = (wa * ea * ea + wb * eb * eb) + (wc * ec * ec + wd * ed * ed)
                bounds[slot] += squares if squares > _ZERO else _ZERO
    return length


@inline_kernel
def least_cost(bound: Any, trust: Any, penalty: Any) -> Any:
    return bound * trust + (penalty if trust < _MATURE_TRUST else _ZERO)


@inline_kernel
def most_promising(bounds: Singles, trust: Singles, penalty: Any) -> int:
    """The slot with the least bound on its cost.

    Such floats sort as their bits do, and the least of integers, unlike floats, is found with SIMD.
    """
    best = np.iinfo(np.int64).max
    for slot in range(len(bounds)):
        bits = np.float32(least_cost(bounds[slot], trust[slot], penalty)).view(np.int32)
        best = min(best, int(np.int64(bits)) << 32 | slot)
    return best & 0xFFFFFFFF


@inline_kernel
def ceiling_of(found: Found, reach: float, length: float, rows: int) -> np.float32:
    """The bound from which a category cannot be the nearest or its rival."""
    return np.float32(with_rounding(min(reach, found[4], rival_limit(found)), length, rows))


@lean_kernel
def search(net: Arrays, sample: Floats, penalty: float, reach: float, skip: int) -> tuple[int, int]:
    """The cheapest slot other than `skip` with a cost up to `reach`, and its rival; -1 for none.

    `share_says` comes first.
    """
    size, width = size_of(net), len(sample)
    found = NOTHING
    if size <= min(COLUMN_GROUP, width // 2):  # So few are measured sooner than bounded.
        for slot in range(size):
            found = consider(net, sample, slot, penalty, found) if slot != skip else found
        return outcome(found, reach)
    columns = -(-size // COLUMN_GROUP) * COLUMN_GROUP
    bounds, trust = net.cache[BOUND][:columns], net.cache[TRUST]
    for slot in range(columns):
        bounds[slot] = 0 if slot < size and slot != skip else np.inf
    handicap = np.float32(penalty)
    scanned, length, doubtful, guesses_left = 0, 0.0, size, LAST_GUESSES
    while doubtful and guesses_left:
        stop = min(width, scanned + max(FIRST_ROWS, scanned // 8 * 4))
        length += add_rows(net, sample, scanned, stop, bounds)
        scanned = stop
        guesses_left -= scanned == width
        if scanned == width or doubtful > size // 4:
            slot = most_promising(bounds, trust, handicap)
            ceiling = ceiling_of(found, reach, length, scanned)
            if not least_cost(bounds[slot], trust[slot], handicap) < ceiling:
                return outcome(found, reach)
            found = consider(net, sample, slot, penalty, found)
            bounds[slot] = np.inf
        ceiling = ceiling_of(found, reach, length, scanned)
        doubtful = 0
        for slot in range(columns):
            doubtful += least_cost(bounds[slot], trust[slot], handicap) < ceiling
        if scanned < width and doubtful * width * MEASURING_COST <= size * scanned:
            break
    for slot in range(size if doubtful else 0):
        if least_cost(bounds[slot], trust[slot], handicap) < ceiling:
            found = consider(net, sample, slot, penalty, found)
    return outcome(found, reach)


@inline_kernel
def with_rounding(cost: float, length: float, rows: int) -> float:
    """More than float32 can make of a bound on this cost, for a sample of this squared length."""
    root = math.sqrt(cost) * (1 + ROUNDING * (8 + rows)) + 4 * ROUNDING * math.sqrt(length)
    return root * root + 1e-30
