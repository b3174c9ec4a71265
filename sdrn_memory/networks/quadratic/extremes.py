"""A global box that a wild reading or two cannot stretch.

Its block in the state holds the box's low corner, its high corner, the three lowest and the three
highest values of each dimension, and the number of samples.
"""

import numpy as np

from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.jit import inline_kernel, inner_kernel, template

LOW, HIGH, LOWEST = range(3)
DEPTH = 3
HIGHEST = LOWEST + DEPTH
LANES = HIGHEST + DEPTH

# So many samples are needed to pass over the most extreme value, and then the second most.
SAMPLES_TO_SKIP_ONE, SAMPLES_TO_SKIP_TWO = 5, 13


def block_width(size: int) -> int:
    return LANES * size + 1


def block_around(low: Floats, high: Floats) -> Floats:
    """The block of a box whose edges are confirmed."""
    return np.concatenate([low, high, *[low] * DEPTH, *[high] * DEPTH, [SAMPLES_TO_SKIP_TWO + 1]])


@template
def lane(block: Floats, index: int, size: int) -> Floats:
    """One of the vectors that lie side by side in a block."""
    return block[index * size : (index + 1) * size]


@inline_kernel
def is_young(block: Floats, size: int) -> bool:
    """Whether the box may still shrink, as more samples come to outvote the first."""
    return bool(block[LANES * size] <= SAMPLES_TO_SKIP_TWO)


@inline_kernel
def note(block: Floats, x: Floats) -> bool:
    """Take in a sample; true if the box may have changed. A block of NaN starts afresh."""
    size = len(x)
    if np.isnan(block[0]):
        start(block, size)
    block[LANES * size] += 1
    young = changed = is_young(block, size)
    third_lowest, third_highest = lane(block, HIGHEST - 1, size), lane(block, LANES - 1, size)
    for i in range(size):
        if young or not third_lowest[i] <= x[i] <= third_highest[i]:
            insert(block, size, i, x[i])
            changed = True
    return changed


@inner_kernel
def start(block: Floats, size: int) -> None:
    largest = np.finfo(np.float64).max
    for i in range(LANES * size):
        block[i] = largest if i < HIGHEST * size else -largest
    block[LANES * size] = 0


@inner_kernel
def insert(block: Floats, size: int, i: int, value: float) -> None:
    """Sort a value into dimension i's extremes, and set its edges to the least extreme of them.

    Where those coincide, the dimension has hardly ever varied, and more extreme ones stand in.
    """
    low = high = value
    for rank in range(DEPTH):
        below, above = (LOWEST + rank) * size + i, (HIGHEST + rank) * size + i
        block[below], low = min(block[below], low), max(block[below], low)
        block[above], high = max(block[above], high), min(block[above], high)
    samples = block[LANES * size]
    for rank in range(int(samples >= SAMPLES_TO_SKIP_ONE) + (samples >= SAMPLES_TO_SKIP_TWO) + 1):
        low, high = block[(LOWEST + rank) * size + i], block[(HIGHEST + rank) * size + i]
        if rank == 0 or low < high:
            block[LOW * size + i], block[HIGH * size + i] = low, high
