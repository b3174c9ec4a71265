"""An inverted file over the points of a run's events: its layout, and how it is built.

k-means divides the points into leaves. The header has each leaf's centre and radius, and a leaf
has its members' residuals from the centre, in 8 bits a value, or in 4 if there are many values.

A member of a leaf is whole words: its step as float32 and its position among the run's ids as
int32, then its codes. A residual is step·(code − levels/2). 4-bit codes have the first half of the
dimensions in the low bits. A leaf and a header each end in a check word.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.errors import DamagedError
from sdrn_memory.memory.storage.rows import CHECK_SUM, verified, words_of

Singles = NDArray[np.float32]

WIDE = 64  # From this many dimensions on, codes have 4 bits.
FAR = 1e15  # Points stop here, so that sums of their squares fit float32.

_LEAF_EVENTS = 32
_BRANCHES = 48
_ITERATIONS = 5
# Points this many times as far out as the median would drag a centre away from its members.
_OUTLYING = 30.0
_VALUES_AT_ONCE = 1 << 20


class Tree(NamedTuple):
    """A header. The tree's coordinates are (point − origin)·scales, and NaN is absent."""

    origin: Floats
    scales: Floats
    ids: Ints  # Rising.
    leaves: NDArray[np.int32]  # Of each id.
    radii: Singles
    steps: Singles  # A centre is its step times its row of `centres`.
    centres: NDArray[np.float32 | np.int8]

    @property
    def nbytes(self) -> int:
        """The size in memory."""
        return sum(int(array.nbytes) for array in self)


def code_words(size: int) -> int:
    """The words that hold one member's codes."""
    return -(-size // (16 if size >= WIDE else 8))


def build_tree(
    points: Singles, groups: Ints, ids: Ints, origin: Floats, scales: Floats, *, coarse: bool
) -> tuple[Ints, Ints, Ints]:
    """A header, the leaves and their lengths, for points in the tree's coordinates by rising id.

    Points of different `groups` share no leaf, and those of one are absent in the same columns.
    `coarse` centres take a byte a value, which does for points that are whole and bounded.
    """
    # Later events come first, so that a search among equals meets them first.
    order = np.argsort(groups, kind="stable")[::-1]
    roots = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1) if len(order) else []
    leaves = [leaf for root in roots for leaf in _divided(points, root, is_root=True)]
    members = np.concatenate([order[:0], *leaves])
    counts = np.array([len(leaf) for leaf in leaves], np.int64)
    starts, leaf_of = np.cumsum(counts) - counts, np.empty(len(ids), np.int32)
    leaf_of[members] = np.repeat(np.arange(len(leaves)), counts)
    centres = np.empty((len(leaves), len(origin)), np.float32)
    for centre, leaf in zip(centres, leaves, strict=True):
        centre[:] = points[leaf].mean(axis=0, dtype=np.float64)
    steps, stored = np.ones(len(leaves), np.float32), centres
    if coarse:
        steps = np.abs(centres).max(axis=1, initial=1 / FAR) / np.float32(127)
        stored = np.rint(centres / steps[:, None]).astype(np.int8)
        centres = stored * steps[:, None]
    records = np.zeros((len(ids), 1 + code_words(len(origin))), np.int64)
    lengths, step = np.empty(len(ids), np.float32), 1 + _VALUES_AT_ONCE // len(origin)
    for first in range(0, len(ids), step):
        some = members[first : first + step]
        residuals = _zeroed(points[some] - centres[leaf_of[some]])
        lengths[first : first + step] = np.sqrt(np.einsum("ij,ij->i", residuals, residuals))
        _encode(residuals, some, records[first : first + step])
    checks = CHECK_SUM - np.add.reduceat(records.sum(axis=1), starts)
    words = np.insert(records.ravel(), (starts + counts) * records.shape[1], checks)
    tree = Tree(origin, scales, ids, leaf_of, np.maximum.reduceat(lengths, starts), steps, stored)
    return _packed(tree), words, counts * records.shape[1] + 1


def unpacked(blob: bytes, size: int) -> Tree:
    """The header in a blob, whose points have `size` dimensions."""
    words = verified(words_of([blob], "index headers").T, "index headers")[0]
    events, leaves, value_bytes = words[:3].tolist()
    lengths = [8 * size, 8 * size, 8 * events, 4 * events, 4 * leaves, 4 * leaves]
    lengths = [-(-length // 8) for length in (*lengths, value_bytes * leaves * size)]
    if min(lengths) < 0 or sum(lengths) != len(words) - 4 or value_bytes not in (1, 4):
        raise DamagedError("its index headers have the wrong length")
    origin, scales, ids, leaf_of, radii, steps, centres, _ = np.split(words[3:], np.cumsum(lengths))
    values: Any = centres.view(np.float32 if value_bytes == 4 else np.int8)
    return Tree(
        origin.view(np.float64),
        scales.view(np.float64),
        ids,
        leaf_of.view(np.int32)[:events],
        radii.view(np.float32)[:leaves],
        steps.view(np.float32)[:leaves],
        values[: leaves * size].reshape(leaves, size),
    )


def _packed(tree: Tree) -> Ints:
    counts = np.array([len(tree.ids), len(tree.radii), tree.centres.itemsize], np.int64)
    parts = map(np.asarray, (counts, *tree, np.zeros(1, np.int64)))
    words = words_of((part.tobytes() + bytes(-part.nbytes % 8) for part in parts), "index").ravel()
    words[-1:] = CHECK_SUM - words.sum(keepdims=True)
    return words


def _encode(residuals: Singles, positions: Ints, records: Ints) -> None:
    size = residuals.shape[1]
    middle = np.float32(7.5 if size >= WIDE else 127.5)
    steps = np.abs(residuals).max(axis=1) / middle
    residuals /= np.maximum(steps, np.float32(1 / FAR))[:, None]
    codes = (residuals + (middle + np.float32(0.5))).astype(np.uint8)
    records.view(np.float32)[:, 0], records.view(np.int32)[:, 1] = steps, positions
    half = (size + 1) // 2 if size >= WIDE else size
    packed = records[:, 1:].view(np.uint8)
    packed[:, :half] = codes[:, :half]
    packed[:, : size - half] |= codes[:, half:] << 4


def _divided(points: Singles, members: Ints, is_root: bool = False) -> Iterator[Ints]:
    """The members in leaves, by hierarchical k-means."""
    is_small = len(members) <= 2 * _LEAF_EVENTS
    if is_small and (not is_root or len(members) == 1):
        yield members
        return
    centred = points[members]
    centred -= np.median(centred[:: len(members) // 9 + 1], axis=0)
    squares = np.einsum("ij,ij->i", _zeroed(centred), centred)
    labels = (squares > _OUTLYING**2 * np.median(squares)).astype(np.int64)
    if not labels.any() and not is_small:
        labels = _k_means(centred, min(_BRANCHES, -(-len(members) // _LEAF_EVENTS)))
    del centred
    if (labels == labels[0]).all():
        yield from np.array_split(members, -(-len(members) // (2 * _LEAF_EVENTS)))
        return
    for part in np.split(members[labels.argsort(kind="stable")], np.bincount(labels).cumsum()):
        if len(part):
            yield from _divided(points, part)


def _k_means(points: Singles, count: int) -> Ints:
    """Each point's cluster, by Lloyd's iterations on a sample of them."""

    def nearest(some: Singles) -> Ints:
        labels: Ints = (some @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)
        return labels

    random = np.random.default_rng(len(points))
    sample = points[random.permutation(len(points))[: 4 * _LEAF_EVENTS * count]]
    centres = sample[:count]
    for _ in range(_ITERATIONS - 1):
        belongs = (nearest(sample) == np.arange(count)[:, None]).astype(np.float32)
        centres = belongs @ sample / belongs.sum(axis=1, keepdims=True).clip(1)
    return nearest(points)


def _zeroed(values: Singles) -> Singles:
    """The array, with 0 in place of NaN."""
    np.copyto(values, 0, where=np.isnan(values))
    return values
