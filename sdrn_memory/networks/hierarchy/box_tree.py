"""A k-d tree over boxes, whose blocks a search visits nearest first.

Boxes are n × 2 × width: the low corner, then the high. They may be infinite.
"""

from typing import NamedTuple

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.jit import kernel, lean_kernel, sum_kernel

BLOCK_SIZE = 16
NOBODY = -1


class BoxTree(NamedTuple):
    """Node 1 is the root, and node i has the children 2i and 2i + 1. The later half are blocks."""

    starts: Ints  # Each block holds a run of consecutive items.
    boxes: Floats  # Around each node's items.
    owners: Ints  # A search can skip the nodes that it owns.
    pending: Floats  # The search's stack of (node, squared distance); row 0 holds its height.


@kernel
def compact_order(points: Floats) -> tuple[Ints, Ints]:
    """An order that keeps near points together, and where its blocks start."""
    count, blocks = len(points), 1
    order = np.arange(count)
    while count > BLOCK_SIZE * blocks:
        for block in range(blocks):
            run = order[block * count // blocks : (block + 1) * count // blocks]
            widest, most = 0, 0.0
            for i in range(points.shape[1]):
                variance = points[run, i].var()
                if variance > most:
                    widest, most = i, variance
            for place, item in enumerate(run[np.argsort(points[run, widest], kind="mergesort")]):
                run[place] = item
        blocks *= 2
    return order, np.arange(blocks + 1) * count // blocks


def boxes_of(lows: Floats, highs: Floats) -> Floats:
    """Boxes from their corners, infinite where those are NaN."""
    return np.stack([np.fmax(lows, -np.inf), np.fmin(highs, np.inf)], axis=1)


def tree_over(boxes: Floats, starts: Ints) -> BoxTree:
    levels: list[Floats] = []
    runs = starts[:-1]
    while not levels or len(boxes) > 1:
        lows, highs = np.minimum.reduceat(boxes[:, 0], runs), np.maximum.reduceat(boxes[:, 1], runs)
        boxes, runs = boxes_of(lows, highs), np.arange(0, len(runs), 2)
        levels.append(boxes)
    nodes = np.concatenate([boxes, *reversed(levels)])
    return BoxTree(starts, nodes, np.full(len(nodes), NOBODY), np.zeros((len(levels) + 2, 2)))


@sum_kernel
def squared_gap(low: Floats, high: Floats, box: Floats, enough: float) -> float:
    """The squared distance between two boxes, cut short once it passes `enough`."""
    total, start = 0.0, 0
    while start < len(low) and total <= enough:
        stop = start + 64
        lows, highs = low[start:stop], high[start:stop]
        other_lows, other_highs = box[0, start:stop], box[1, start:stop]
        for i in range(len(lows)):
            total += max(lows[i] - other_highs[i], other_lows[i] - highs[i], 0.0) ** 2
        start = stop
    return total


@lean_kernel
def mark_owners(tree: BoxTree, item_owners: Ints) -> None:
    """Give each node to the owner of all its items, if they have only one."""
    blocks, owners = len(tree.starts) - 1, tree.owners
    for block in range(blocks):
        owners[blocks + block] = item_owners[tree.starts[block]]
        for item in range(tree.starts[block], tree.starts[block + 1]):
            if item_owners[item] != owners[blocks + block]:
                owners[blocks + block] = NOBODY
    for node in range(blocks - 1, 0, -1):
        owners[node] = owners[2 * node] if owners[2 * node] == owners[2 * node + 1] else NOBODY


@lean_kernel
def begin_search(tree: BoxTree) -> None:
    tree.pending[0, 0], tree.pending[1, 0], tree.pending[1, 1] = 1, 1, 0


@lean_kernel
def next_block(tree: BoxTree, low: Floats, high: Floats, limit: float, own: int) -> tuple[int, int]:
    """The items of the next block whose squared distance from a box is below `limit`.

    They are start to stop, exclusive; (0, 0) ends the search.
    """
    pending, blocks = tree.pending, len(tree.starts) - 1
    height = int(pending[0, 0])
    while height:
        node, gap = int(pending[height, 0]), pending[height, 1]
        height -= 1
        if gap >= limit or (own != NOBODY and tree.owners[node] == own):
            continue
        if node >= blocks:
            pending[0, 0] = height
            return tree.starts[node - blocks], tree.starts[node - blocks + 1]
        left = squared_gap(low, high, tree.boxes[2 * node], limit)
        right = squared_gap(low, high, tree.boxes[2 * node + 1], limit)
        pending[height + 1, 0], pending[height + 1, 1] = (
            2 * node + (left <= right),
            max(left, right),
        )
        pending[height + 2, 0], pending[height + 2, 1] = 2 * node + (left > right), min(left, right)
        height += 2
    return 0, 0
