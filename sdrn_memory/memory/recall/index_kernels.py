"""The loops that build and search the index.

A leaf is these words: its number of events n and of dimensions d; d lows and d steps as float64;
n event ids; for each dimension, n bytes rounded up to whole words; and a check word. A value is
low + step·byte, and the byte 255 means absent.
"""

import numpy as np  # Rows now start their features one word later.
from numpy.typing import NDArray

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.jit import kernel, sum_kernel
from sdrn_memory.memory.storage.rows import CHECK_SUM, FEATURES

Singles = NDArray[np.float32]

_LEAF_EVENTS = 256
_ABSENT = 255
_FAR = 1e15
# For splitting only: where an absent value is taken to lie, in units.
_ABSENT_PLACE = -4.0
_SPLIT_SAMPLE = 96
# Among leaves whose boxes are equally near, the one whose centre is nearer is read first.
_CENTRE_SHARE = 0.05


@kernel
def place_points(rows: Floats, origin: Floats, scales: Floats, points: Singles) -> None:
    """point = (x − origin)·scale. A NaN in `origin` becomes the median of the first values seen.

    An origin among the data keeps map coordinates precise in float32.
    """
    for j in range(len(origin)):
        if np.isnan(origin[j]):
            seen = rows[:9, FEATURES + j]
            seen = seen[~np.isnan(seen)]
            for x in seen:
                if 2 * np.sum(seen <= x) > len(seen) and not x >= origin[j]:
                    origin[j] = x
    for i in range(len(rows)):
        for j in range(len(origin)):
            x = rows[i, FEATURES + j]
            if np.isnan(origin[j]):
                origin[j] = x
            points[i, j] = (
                np.nan if np.isnan(x) else min(max((x - origin[j]) * scales[j], -_FAR), _FAR)
            )


@sum_kernel
def _along(point: Singles, direction: Singles) -> float:
    """point · direction."""
    total = np.float32(0)
    for j in range(len(point)):
        total += direction[j] * (np.float32(_ABSENT_PLACE) if np.isnan(point[j]) else point[j])
    return float(total)


@kernel
def _two_means(points: Singles, start: int, stop: int, members: Ints) -> tuple[Singles, float]:
    """The plane w·x = b halfway between two means, found on a sample of the members."""
    sample = np.empty((_SPLIT_SAMPLE, stop - start), np.float32)
    for i in range(_SPLIT_SAMPLE):
        for j in range(stop - start):
            x = points[members[i * len(members) // _SPLIT_SAMPLE], start + j]
            sample[i, j] = _ABSENT_PLACE if np.isnan(x) else x
    means = np.empty((2, stop - start), np.float32)
    direction = np.empty(stop - start, np.float32)
    sides = np.zeros(_SPLIT_SAMPLE, np.int64)
    for i in range(_SPLIT_SAMPLE):
        sides[i] = 2 * i // _SPLIT_SAMPLE
    offset = 0.0
    for _ in range(5):
        upper = sides.sum()
        if upper == 0 or upper == _SPLIT_SAMPLE:
            break
        means[:] = 0
        for i in range(_SPLIT_SAMPLE):
            side = means[sides[i]]
            for j in range(len(side)):
                side[j] += sample[i, j]
        offset = 0.0
        for j in range(len(direction)):
            low, high = means[0, j] / (_SPLIT_SAMPLE - upper), means[1, j] / upper
            direction[j] = high - low
            offset += direction[j] * 0.5 * (high + low)
        for i in range(_SPLIT_SAMPLE):
            sides[i] = _along(sample[i], direction) > offset
    return direction, offset


@kernel
def split_points(points: Singles, start: int, stop: int, members: Ints, halt: Ints) -> Ints:
    """Reorder `members` into leaves, by columns [start, stop); give the leaves' edges."""
    edges = np.zeros(len(members) + 1, np.int64)
    pending = np.empty(len(members) + 1, np.int64)
    pending[0], depth, leaves = len(members), 1 if len(members) else 0, 0
    while depth and not halt[0]:
        first, last = edges[leaves], pending[depth - 1]
        if last - first <= _LEAF_EVENTS:
            leaves, depth = leaves + 1, depth - 1
            edges[leaves] = last
            continue
        direction, offset = _two_means(points, start, stop, members[first:last])
        middle = first
        for i in range(first, last):
            if _along(points[members[i], start:stop], direction) <= offset:
                members[i], members[middle] = members[middle], members[i]
                middle += 1
        pending[depth] = middle if first < middle < last else (first + last) // 2
        depth += 1
    return edges[: leaves + 1]


@kernel
def _leaf_words(events: int, size: int) -> int:
    return 2 + 2 * size + events + size * ((events + 7) // 8) + 1


@kernel
def encode_leaves(
    points: Singles,
    ids: Ints,
    start: int,
    members: Ints,
    edges: Ints,
    origin: Floats,
    scales: Floats,
) -> tuple[Singles, Ints, Ints]:
    """The leaves' boxes as [low or high, dimension, leaf]; their words; and each one's length."""
    size, count = len(origin), len(edges) - 1
    lengths = np.empty(count, np.int64)
    for leaf in range(count):
        lengths[leaf] = _leaf_words(edges[leaf + 1] - edges[leaf], size)
    boxes = np.empty((2, size, count), np.float32)
    words = np.zeros(lengths.sum(), np.int64)
    low, high = np.empty(size, np.float32), np.empty(size, np.float32)
    per_step = np.empty(size, np.float32)
    at = 0
    for leaf in range(count):
        events = members[edges[leaf] : edges[leaf + 1]]
        out = words[at : at + lengths[leaf]]
        at += lengths[leaf]
        low[:], high[:] = _FAR, -_FAR
        for member in events:
            for j in range(size):
                x = points[member, start + j]
                low[j] = x if x < low[j] else low[j]
                high[j] = x if x > high[j] else high[j]
        out[0], out[1] = len(events), size
        grid = out[2 : 2 + 2 * size].view(np.float64)
        for j in range(size):
            high[j] = max(low[j], high[j])
            boxes[0, j, leaf], boxes[1, j, leaf] = low[j], high[j]
            step = (high[j] - low[j]) / (_ABSENT - 1)
            per_step[j] = 1 / step if step > 1 / _FAR else 0
            grid[j], grid[size + j] = origin[j] + low[j] / scales[j], step / scales[j]
        codes = out[2 + 2 * size + len(events) :].view(np.uint8)
        stride = (len(events) + 7) // 8 * 8
        for i, member in enumerate(events):
            out[2 + 2 * size + i] = ids[member]
            for j in range(size):
                x = points[member, start + j]
                codes[j * stride + i] = (
                    _ABSENT if np.isnan(x) else int((x - low[j]) * per_step[j] + 0.5)
                )
        out[-1] = CHECK_SUM - out.sum()
    return boxes, words, lengths


@kernel
def rank_leaves(
    header: Ints,
    start: int,
    size: int,
    cue: Floats,
    columns: Ints,
    scales: Floats,
    penalties: Floats,
) -> Singles:
    """For each leaf, a lower bound on its events' distances, and the key to read leaves by."""
    origin, stored_scales = header[:size].view(np.float64), header[size : 2 * size].view(np.float64)
    count = (len(header) - 1) // size - 2
    boxes = header[2 * size : -1].view(np.float32)
    ranks = np.zeros((2, count), np.float32)
    bounds, keys = ranks[0], ranks[1]
    for c in range(len(columns)):
        j = columns[c] - start
        if j >= size:
            bounds += np.float32(penalties[c])
            continue
        x = np.float32(min(max((cue[c] - origin[j]) * stored_scales[j], -_FAR), _FAR))
        scale, penalty = np.float32(scales[c] / stored_scales[j]), np.float32(penalties[c])
        lows, highs = boxes[j * count :], boxes[(size + j) * count :]
        for leaf in range(count):
            below, above = (lows[leaf] - x) * scale, (x - highs[leaf]) * scale
            gap = below if below > above else above
            gap = gap * gap if gap > 0 else np.float32(0)
            # The leaf may hold events that lack the channel, and pay only the penalty.
            bounds[leaf] += gap if gap < penalty else penalty
            keys[leaf] += (below - above) * (below - above)
    for leaf in range(count):
        keys[leaf] = bounds[leaf] + keys[leaf] * (_CENTRE_SHARE / 4)
    return ranks


@kernel
def keep_best(distances: Floats, payloads: Ints, distance: float, payload: int) -> None:
    """Enter a result that beats the last of a rising list; of equals, the higher payload leads."""
    place = len(distances) - 1
    while place > 0 and (distance, -payload) < (distances[place - 1], -payloads[place - 1]):
        distances[place], payloads[place] = distances[place - 1], payloads[place - 1]
        place -= 1
    distances[place], payloads[place] = distance, payload


@kernel
def scan_leaves(
    words: Ints,
    start: int,
    cue: Floats,
    columns: Ints,
    scales: Floats,
    penalties: Floats,
    best: Floats,
    best_ids: Ints,
) -> int:
    """Enter the leaves' nearest events in `best`, a rising list.

    Gives how many leaves it took to reach the last that entered any; -1 if one is damaged.
    """
    sums = np.empty(_LEAF_EVENTS, np.float32)
    at = leaves = useful = 0
    while at < len(words):
        count, size = words[at], words[min(at + 1, len(words) - 1)]
        if not (0 < count <= _LEAF_EVENTS and 0 < size < len(words)):
            return -1
        leaf = words[at : at + _leaf_words(count, size)]
        at, leaves = at + _leaf_words(count, size), leaves + 1
        check = 0
        for i in range(len(leaf)):
            check += leaf[i]
        if at > len(words) or check != CHECK_SUM:
            return -1
        grid = leaf[2 : 2 + 2 * size].view(np.float64)
        codes = leaf[2 + 2 * size + count :].view(np.uint8)
        stride = (count + 7) // 8 * 8
        sums[:] = 0
        for c in range(len(columns)):
            j, penalty = columns[c] - start, np.float32(penalties[c])
            if j >= size:
                sums += penalty
                continue
            offset = np.float32(min(max((grid[j] - cue[c]) * scales[c], -_FAR), _FAR))
            step, line = np.float32(grid[size + j] * scales[c]), codes[j * stride :]
            for i in range(stride):
                difference = offset + step * np.float32(line[i])
                sums[i] += penalty if line[i] == _ABSENT else difference * difference
        for i in range(count):
            event = leaf[2 + 2 * size + i]
            if sums[i] < best[-1] or (sums[i] == best[-1] and event > best_ids[-1]):
                keep_best(best, best_ids, float(sums[i]), event)
                useful = leaves
    return useful
