"""A k-d tree over boxes, whose blocks a search visits nearest first.

Boxes are n × 2 × width: the low corner, then the high. They may be infinite.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.jit import lean_kernel, sum_kernel

BLOCK_SIZE = 16
NOBODY = -1
# In more dimensions than this, boxes rule little out. Then a search visits only so many blocks,
# which keeps its cost from growing with their number.
FEW_DIMENSIONS, MOST_BLOCKS = 4, 32

_TURNS = 3
_SEARCH = np.dtype([("pending", np.int64), ("blocks_left", np.int64)])
# A detour sums how much further the middles on the way to a node are than their siblings'.
_PENDING = np.dtype([("node", np.int64), ("detour", np.float64)])


class BoxTree(NamedTuple):
    """Node 1 is the root, and node i has the children 2i and 2i + 1. The later half are blocks."""

    starts: Ints  # Each block holds a run of consecutive items.
    boxes: Floats  # Around each node's items.
    middles: Floats  # The mean of each node's items, as a box.
    owners: Ints  # A search can skip the nodes that it owns.
    search: NDArray[np.void]  # The one in progress,
    pending: NDArray[np.void]  # and the nodes that it has passed by.


def compact_order(points: Floats) -> tuple[Ints, Ints]:
    """An order that keeps near points together, and where its blocks start."""
    points, count, blocks = _tamed(points), len(points), 1
    order = np.arange(count)
    while count > BLOCK_SIZE * blocks:
        starts = np.arange(blocks + 1) * count // blocks
        block = np.repeat(np.arange(blocks), np.diff(starts))
        offsets = points[order]
        offsets -= (np.add.reduceat(offsets, starts[:-1]) / np.diff(starts)[:, None])[block]
        widest = np.add.reduceat(offsets**2, starts[:-1]).argmax(axis=1)
        along = offsets[np.arange(count), widest[block]]
        # In many dimensions, power iteration turns the widest axis towards the principal one.
        for _ in range(_TURNS if points.shape[1] > FEW_DIMENSIONS else 0):
            axes = np.add.reduceat(offsets * np.sign(along)[:, None], starts[:-1])
            along = np.einsum("ij,ij->i", offsets, axes[block])
        order, blocks = order[np.lexsort((along, block))], 2 * blocks
    return order, np.arange(blocks + 1) * count // blocks


def _tamed(points: Floats) -> Floats:
    """The points, with wild ones brought in to where they cannot drag a mean away."""
    low, high = np.quantile(points, [0.02, 0.98], axis=0, method="nearest")
    tamed: Floats = points.clip(low, high)
    return tamed


def boxes_of(lows: Floats, highs: Floats) -> Floats:
    """Boxes from their corners, infinite where those are NaN."""
    return np.stack([np.fmax(lows, -np.inf), np.fmin(highs, np.inf)], axis=1)


def tree_over(boxes: Floats, starts: Ints) -> BoxTree:
    runs = starts[:-1]
    means = _tamed(np.where(np.isfinite(boxes), boxes, 0).mean(axis=1))
    levels: list[tuple[Floats, Floats]] = []
    while not levels or len(boxes) > 1:
        lows, highs = np.minimum.reduceat(boxes[:, 0], runs), np.maximum.reduceat(boxes[:, 1], runs)
        means = np.add.reduceat(means, runs) / np.diff(runs, append=len(means))[:, None]
        boxes, runs = boxes_of(lows, highs), np.arange(0, len(runs), 2)
        levels.append((boxes, boxes_of(means, means)))
    nodes, middles = map(np.concatenate, zip(levels[-1], *reversed(levels), strict=True))
    search, pending = np.zeros(1, _SEARCH), np.zeros(len(nodes), _PENDING)
    return BoxTree(starts, nodes, middles, np.full(len(nodes), NOBODY), search, pending)


def is_exact(tree: BoxTree) -> bool:
    """Whether a search may visit every block."""
    return bool(tree.boxes.shape[2] <= FEW_DIMENSIONS or len(tree.starts) - 1 <= MOST_BLOCKS)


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
    search, root = tree.search[0], tree.pending[0]
    search.pending, root.node, root.detour = 1, 1, 0
    search.blocks_left = MOST_BLOCKS if tree.boxes.shape[2] > FEW_DIMENSIONS else len(tree.starts)


@lean_kernel
def next_block(tree: BoxTree, low: Floats, high: Floats, limit: float, own: int) -> tuple[int, int]:
    """The items of the next block whose squared distance from a box is below `limit`.

    They are start to stop, exclusive; (0, 0) ends the search.
    """
    search, pending, blocks = tree.search[0], tree.pending, len(tree.starts) - 1
    while search.pending and search.blocks_left:
        best = 0
        for entry in range(search.pending):
            best = entry if pending[entry].detour < pending[best].detour else best
        node, detour, search.pending = pending[best].node, pending[best].detour, search.pending - 1
        pending[best] = pending[search.pending]
        while own == NOBODY or tree.owners[node] != own:
            if squared_gap(low, high, tree.boxes[node], limit) >= limit:
                break
            if node >= blocks:
                search.blocks_left -= 1
                return tree.starts[node - blocks], tree.starts[node - blocks + 1]
            left = squared_gap(low, high, tree.middles[2 * node], np.inf)
            right = squared_gap(low, high, tree.middles[2 * node + 1], np.inf)
            node, passed = 2 * node + (right < left), pending[search.pending]
            passed.node, passed.detour = node ^ 1, detour + abs(left - right)
            search.pending += 1
    return 0, 0
