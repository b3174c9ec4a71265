"""The loops that search the index, whose layout is in `tree.py`.

A distance is Σ ((coordinate − cue)·weight)², with `penalty` for each absent value.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdrn_memory.core.arrays import Floats, Ints, Mask
from sdrn_memory.core.jit import bind, inline_kernel, lean_kernel, sum_kernel
from sdrn_memory.memory.recall.index.tree import FAR, WIDE, Singles


@lean_kernel
def aim(
    point: Floats, metric: Floats, origin: Floats, scales: Floats, cue: Singles, weights: Singles
) -> float:
    """Put a point and its metric's scales in a tree's coordinates. Gives the largest weight."""
    most = 0.0
    for j in range(len(origin)):
        weight = min(metric[j] / scales[j], FAR)
        cue[j], weights[j] = min(max((point[j] - origin[j]) * scales[j], -FAR), FAR), weight
        most = max(most, weight)
    return most


@inline_kernel
def _shares_any(centre: Any, weights: Singles) -> bool:
    shares = False
    for j in range(len(centre)):
        shares |= weights[j] > 0 and not np.isnan(centre[j])
    return shares


@sum_kernel
def rank_leaves(
    centres: Any, steps: Singles, cue: Singles, weights: Singles, penalties: Singles,
    distances: Singles,
) -> None:  # fmt: skip
    """The distance of each centre; infinite if it was so before, or has no value that counts."""
    for leaf in range(len(centres)):
        if distances[leaf] == np.inf:
            continue
        centre, step, total, lacking = centres[leaf], steps[leaf], np.float32(0), np.float32(0)
        for j in range(len(centre)):
            difference = (step * np.float32(centre[j]) - cue[j]) * weights[j]
            absent = np.isnan(centre[j])
            total += penalties[j] if absent else difference * difference
            lacking += weights[j] if absent else np.float32(0)
        distances[leaf] = total
        if lacking and not _shares_any(centre, weights):
            distances[leaf] = np.inf


@lean_kernel
def select_members(
    edges: Ints, ids: Ints, leaves: NDArray[np.int32], selected: Mask, distances: Singles
) -> None:
    """Mark the ids that are in a set, given by its edges, and zero their leaves' distances."""
    position = 0
    for edge in range(0, len(edges), 2):
        if position == len(ids):
            break
        # The edge is this far on if the ids are consecutive, and else nearer.
        stop = position + min(max(edges[edge] - ids[position], 0), len(ids) - position)
        middle = stop - 1
        while position < stop:
            position, stop = (middle + 1, stop) if ids[middle] < edges[edge] else (position, middle)
            middle = (position + stop) // 2
        while position < len(ids) and ids[position] < edges[edge + 1]:
            selected[position], distances[leaves[position]] = True, 0
            position += 1


@sum_kernel
def _distance(offsets: Singles, weights: Singles, codes: NDArray[np.uint8], step: float) -> float:
    """Σ (offset + weight·step·(code − levels/2))²."""
    total, size = np.float32(0), len(offsets)
    if size < WIDE:
        for j in range(size):
            residual = step * (np.float32(codes[j]) - np.float32(127.5))
            total += (offsets[j] + weights[j] * residual) ** 2
        return total  # type: ignore[return-value]
    half, lowest = (size + 1) // 2, step * np.float32(7.5)
    for j in range(half):
        total += (
            offsets[j] + weights[j] * (step * np.float32(np.uint8(codes[j] & 15)) - lowest)
        ) ** 2
    offsets, weights = offsets[half:], weights[half:]
    for j in range(size - half):
        total += (
            offsets[j] + weights[j] * (step * np.float32(np.uint8(codes[j] >> 4)) - lowest)
        ) ** 2
    return total  # type: ignore[return-value]


@lean_kernel
def scan_leaves(
    leaves: Ints, first_leaf: int, starts: Ints, words: Ints, record_words: int,
    centres: NDArray[np.int8], centre_steps: Singles, ids: Ints, selected: Mask,
    vectors: Singles, base: np.float32, found: Ints, distances: Singles, least: Singles,
    count: int,
) -> int:  # fmt: skip
    """Append the ids and distances of the selected members of some leaves; set each leaf's least.

    This tree's leaves are numbered from `first_leaf`, and others are passed over. A leaf lies in
    `words` at its start, after its length. `centres` are the bytes of the tree's. `vectors` are
    the cue, the weights, the penalties and two of scratch. An empty `selected` selects all.
    Gives the new count, or -1 if a leaf is damaged.
    """
    cue, weights, penalties = vectors[0], vectors[1], vectors[2]
    offsets, present = vectors[3], vectors[4]
    for number in range(len(leaves)):
        own = leaves[number] - first_leaf
        if not 0 <= own < len(centres):
            continue
        start, penalty, nearest = starts[number], np.float32(0), np.float32(np.inf)
        leaf, centre = words[start + 1 : start + 1 + words[start]], centres[own]
        if len(leaf) % record_words != 1:
            return -1
        if len(centre) == len(cue):
            step = centre_steps[own]
            for j in range(len(cue)):
                offsets[j] = (step * np.float32(centre[j]) - cue[j]) * weights[j]
            scales = weights
        else:
            values, scales = centre.view(np.float32), present
            for j in range(len(cue)):
                absent = np.isnan(values[j])
                present[j] = 0 if absent else weights[j]
                offsets[j] = 0 if absent else (values[j] - cue[j]) * weights[j]
                if absent:
                    penalty += penalties[j]
        steps, positions = leaf.view(np.float32), leaf.view(np.int32)
        for first in range(0, len(leaf) - 1, record_words):
            position = positions[2 * first + 1]
            if not 0 <= position < len(ids):
                return -1
            if not len(selected) or selected[position]:
                codes = leaf[first + 1 :].view(np.uint8)
                distance = penalty + _distance(offsets, scales, codes, steps[2 * first]) + base
                found[count], distances[count] = ids[position], distance
                nearest = min(nearest, distance)
                count += 1
        least[number] = nearest
    return count


def warm_up() -> None:
    """Compile or load the kernels."""
    ints, floats, mask = np.zeros(1, np.int64), np.zeros(1), np.zeros(1, np.bool_)
    vector, matrix = np.zeros(1, np.float32), np.zeros((1, 1), np.float32)
    bind(aim, floats, floats, floats, floats, vector, vector)
    for centres in (matrix, matrix.astype(np.int8)):
        bind(rank_leaves, centres, vector, vector, vector, vector, vector)
    bind(select_members, ints, ints, np.zeros(1, np.int32), mask, vector)
    bind(
        scan_leaves,
        ints, 0, ints, ints, 0, matrix.astype(np.int8), vector, ints, mask,
        matrix, np.float32(0), ints, vector, vector, 0,
    )  # fmt: skip
