"""A best-first search of the trees in a `Forest`, which are laid out in `tree.py`.

A distance is Σ ((coordinate − cue)·weight)², with a penalty for each absent value. In a coarse
tree the weights are equal, so a distance follows from the parent's and one dot product.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdrn_memory.core.arrays import Floats, Ints, Mask
from sdrn_memory.core.jit import inner_kernel, long_kernel, prefetch, sum_kernel
from sdrn_memory.memory.recall.index.tree import FAR, MEMBER, Records, Singles

# In many dimensions a radius rules little out. Then a search goes on for this many times as many
# events, and ranks this many times as many leaves, as it took to find the best.
_EVENT_PATIENCE, _LEAF_PATIENCE = 2, 1.5
# It goes on up to so many times as long while the next centre is about as near as the best.
_OVERTIME, _ABOUT = 4, 1.1
_ROUNDING = 1e-5  # Of float32, as a share of a coordinate.
_CACHE_LINE = 64

TREE = np.dtype(
    [
        ("root", np.int64),
        ("first_item", np.int64),
        ("first_event", np.int64),
        ("stop_item", np.int64),
        ("widest", np.float64),  # The largest radius below the root.
        # These belong to the search under way.
        ("is_whole", np.int64),
        ("most_weight", np.float32),
        ("bias", np.float32),  # What a coarse code's middle adds to its dot product with the cue.
        ("distance", np.float32),  # Of the origin.
    ]
)
NODE = np.dtype(
    [
        ("stored", np.int64),  # A leaf's id in the file.
        ("tree", np.int32),
        ("parent", np.int32),
        ("depth", np.int32),  # 0 for a root, 1 for a branch and 2 for a leaf.
        ("children", np.int32),
        ("start", np.int32),  # The row of its first child, or -1 until a leaf is read.
        ("radius", np.float32),
        ("ranked", np.int64),  # How many leaves had been ranked when it was last taken.
    ]
)
ITEM = np.dtype([("id", np.int64), ("parent", np.int32)])
# A child: an item's codes. `node` is the item itself, or for an event its leaf.
ROW = np.dtype([("id", np.int64), ("node", np.int32), *MEMBER.descr])
# Of a binary heap, with the least key first and among equals the highest id.
ENTRY = np.dtype([("key", np.float32), ("index", np.int32), ("id", np.int64)])


@inner_kernel
def _sift(heap: Records, size: int, hole: int, key: np.float32, id: int, index: Any) -> None:
    """Fill a hole in a heap of this size: move it down to the bottom, and the entry up."""
    while 2 * hole + 1 < size:
        child = np.uint64(2 * hole + 1)
        left, right = heap[child], heap[child + np.uint64(2 * hole + 2 < size)]
        is_right = (right.key < left.key) | ((right.key == left.key) & (right.id > left.id))
        heap[np.uint64(hole)] = heap[child + np.uint64(is_right)]
        hole = 2 * hole + 1 + is_right
    while hole:
        above = heap[np.uint64((hole - 1) >> 1)]
        if above.key < key or (above.key == key and above.id >= id):
            break
        heap[np.uint64(hole)], hole = above, (hole - 1) >> 1
    entry = heap[np.uint64(hole)]
    entry.key, entry.id, entry.index = key, id, index


@inner_kernel
def _select(tree: Any, edges: Ints, first: int, last: int, items: Records, selected: Mask) -> None:
    """Mark a tree's events that are in the set with these edges, and the nodes above them."""
    for item in range(np.uint64(tree.first_item), np.uint64(tree.stop_item)):
        selected[item] = False
    item, end, shift = tree.first_event, tree.stop_item, 0
    for edge in range(first & -2, last, 2):
        # Ids are mostly consecutive. A guess that holds lets the processor run ahead of its reads.
        guess, stop = edges[edge] - shift, end
        if item <= guess < end and items[guess].id == edges[edge]:
            item = guess
        else:
            while item < stop:
                middle = (item + stop) >> 1
                item, stop = (
                    (middle + 1, stop) if items[middle].id < edges[edge] else (item, middle)
                )
            shift = edges[edge] - item
        while item < end and items[np.uint64(item)].id < edges[edge + 1]:
            leaf = np.uint32(items[np.uint64(item)].parent)
            selected[np.uint64(item)] = selected[leaf] = True
            selected[np.uint32(items[leaf].parent)] = True
            item += 1


@inner_kernel
def _aim(tree: Any, frame: Floats, target: Floats, aim: Singles) -> None:
    """Put the target's point, scales and penalties in a tree's coordinates."""
    most = square = total = 0.0
    for j in range(target.shape[1]):
        cue = min(max((target[0, j] - frame[0, j]) * frame[1, j], -FAR), FAR)
        weight = min(target[1, j] / frame[1, j], FAR)
        aim[0, j], aim[1, j], aim[2, j] = cue, weight, target[2, j]
        most, square, total = max(most, weight), square + (cue * weight) ** 2, total + cue
    tree.most_weight, tree.distance, tree.bias = most, square, 7.5 * total


@inner_kernel
def _gather(node: Any, upcoming: Any, tree: Any, rows: Records, selected: Mask, to: Records) -> int:
    """List the rows of a node's selected children, and give their number."""
    for offset in range(0, upcoming.children * rows.itemsize, _CACHE_LINE):
        prefetch(rows, upcoming.start * rows.itemsize + offset)
    count = 0
    for row in range(np.uint32(node.start), np.uint32(node.start + node.children)):
        to[count].index = row
        count += tree.is_whole or selected[np.uint32(rows[row].item)]
    return count


@inner_kernel
def _lacks_all(centre: Singles, aim: Singles) -> bool:
    """Whether every value that counts is absent. None is in a coarse tree."""
    for j in range(len(centre)):
        if aim[1, j] > 0 and not np.isnan(centre[j]):
            return False
    return len(centre) > 0


@sum_kernel
def _measure(
    parent: np.float32, tree: Any, aim: Singles, centres: Singles, rows: Records,
    codes: NDArray[np.uint8], due: Records, count: int, coming: Records, coming_count: int,
) -> None:  # fmt: skip
    """Set the keys of `due` to their distances, given their parent's.

    Reading from RAM takes longer than the sums, so the codes that are `coming` are asked for.
    """
    size = codes.shape[1]
    for number in range(count if count > coming_count else coming_count):
        if number < coming_count:
            ahead = np.uint32(coming[number].index)
            for offset in range(0, size, _CACHE_LINE):
                prefetch(codes, ahead * size + offset)
        if number >= count:
            continue
        index = np.uint32(due[number].index)
        row, total = rows[index], np.float32(0)
        if centres.shape[1]:
            for j in range(size):
                residual = row.step * (np.float32(codes[index, j]) - np.float32(127.5))
                part = (centres[np.uint32(row.node), j] - aim[0, j] + residual) * aim[1, j]
                total += aim[2, j] if np.isnan(part) else part * part
        else:
            for j in range(size):
                total += aim[0, j] * np.float32(np.uint8(codes[index, j] & 15))
                total += aim[0, np.uint64(size + j)] * np.float32(np.uint8(codes[index, j] >> 4))
            total = row.gain - np.float32(2) * row.step * (total - tree.bias)
            total = parent + total * tree.most_weight * tree.most_weight
        due[number].key = total


@long_kernel
def search_trees(
    trees: Records, frames: Floats, aims: Singles, nodes: Records, centres: Singles, items: Records,
    selected: Mask, rows: Records, codes: NDArray[np.uint8], queues: Records,
    chosen: Ints, edges: Ints, target: Floats, horizon: float, slack: float, least: int,
    best: Records, missing: Ints,
) -> tuple[int, int]:  # fmt: skip
    """Fill the heap `best` with the nearest selected events, their distances and ids negated.

    Gives their number, and that of the leaves in `missing`: those must be read, and the search
    made again. A row of `chosen` is a tree, and the range of the edges that lie among its ids.
    Events are within the horizon, or beyond by `slack` times their leaf's radius. The search looks
    at `least` events and leaves or more, unless their radii rule them out.
    """
    branches, leaves, due, coming = queues[0], queues[1], queues[2], queues[3]
    open_branches = open_leaves = due_count = found = missed = ranked = scanned = 0
    widest = 0.0
    for number in range(len(chosen)):
        index, first, last = chosen[number, 0], chosen[number, 1], chosen[number, 2]
        tree, open_branches = trees[index], open_branches + 1
        _aim(tree, frames[index], target, aims[index])
        tree.is_whole, widest = first == last, max(widest, tree.widest * tree.most_weight)
        if first < last:
            _select(tree, edges, first, last, items, selected)
        _sift(branches, open_branches, number, np.float32(-1), number, np.int32(tree.root))

    wanted_leaves, wanted_events, key, index = 1.0 * least, least, np.float32(0), 0
    while missed < len(missing):
        # Take the next node from a queue, unless its radius rules it out.
        node, distance, count = nodes[index], key, 0
        close = _ABOUT * horizon if found == len(best) else 0.0
        more_leaves = ranked < wanted_leaves * (_OVERTIME if branches[0].key < close else 1)
        more_events = scanned < wanted_events * (_OVERTIME if leaves[0].key < close else 1)
        opens = open_branches > 0 and (more_leaves or not open_leaves)
        if opens or (open_leaves and (more_events or found < len(best))):
            open_branches, open_leaves = open_branches - opens, open_leaves - (not opens)
            queue, size = (branches, open_branches) if opens else (leaves, open_leaves)
            key, index, end = queue[0].key, queue[0].index, queue[size]
            _sift(queue, size, 0, end.key, end.id, end.index)
            prefetch(nodes, queue[1].index * nodes.itemsize)
            prefetch(nodes, queue[2].index * nodes.itemsize)
            taken = nodes[index]
            tree, taken.ranked = trees[taken.tree], ranked
            gap = np.sqrt(key) * (1 - _ROUNDING) - np.sqrt(horizon)
            if gap > widest:  # Then all that are behind it are ruled out too.
                open_branches, open_leaves = (0, open_leaves) if opens else (open_branches, 0)
            elif gap > taken.radius * tree.most_weight:
                pass
            elif taken.start < 0:
                missing[missed], missed, scanned = index, missed + 1, scanned + 1
            else:
                count = _gather(taken, nodes[queue[0].index], tree, rows, selected, coming)
        elif not due_count:
            break

        # Deal with the children of the node that was taken before.
        tree, aim = trees[node.tree], aims[node.tree]
        distance = distance if node.depth else tree.distance
        _measure(distance, tree, aim, centres, rows, codes, due, due_count, coming, count)
        for number in range(due_count):
            distance, row = due[number].key, rows[np.uint32(due[number].index)]
            if node.depth == 0 and _lacks_all(centres[row.node], aim):
                continue
            if node.depth < 2:
                open_branches += 1 - node.depth
                open_leaves, ranked = open_leaves + node.depth, ranked + node.depth
                queue, size = (leaves, open_leaves) if node.depth else (branches, open_branches)
                _sift(queue, size, size - 1, distance, row.id, row.node)
                continue
            scanned, is_full = scanned + 1, found == len(best)
            if slack:
                error = slack * node.radius * tree.most_weight
                distance = np.float32(max(np.sqrt(distance) - error, 0.0) ** 2)
            if distance < horizon:
                useful = least + _LEAF_PATIENCE * nodes[node.parent].ranked
                wanted_leaves = max(wanted_leaves, useful)
                wanted_events = least + _EVENT_PATIENCE * scanned
            elif distance > horizon or (is_full and row.id < -best[0].id):
                continue
            found += not is_full
            _sift(best, found, 0 if is_full else found - 1, -distance, -row.id, row.node)
            if found == len(best):
                horizon = -best[0].key
        due, coming, due_count = coming, due, count
    return found, missed
