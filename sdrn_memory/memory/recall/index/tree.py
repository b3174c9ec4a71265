"""A k-means tree over the points of a run's events: its layout, and how it is built.

The root's children are branches, and theirs are leaves. The header has every node's centre and
radius, and the leaf of each event. A leaf has its members' residuals from its centre, as codes of
8 bits: a residual is step·(code − 127.5). A header and a leaf each end in a check word.

A *coarse* tree holds a wide embedding. Its codes have 4 bits, with the first half of the dimensions
in the low bits: a residual is step·(code − 7.5). Each centre is such a residual from its parent's.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.errors import DamagedError
from sdrn_memory.memory.storage.rows import CHECK_SUM, verified, words_of

Singles = NDArray[np.float32]
Records = NDArray[np.void]

FAR = 1e15  # Points stop here, so that sums of their squares fit float32.

MEMBER = np.dtype(
    [
        ("item", np.int32),
        ("step", np.float32),
        ("gain", np.float32),  # What its squared length exceeds its parent's by.
    ]
)

_LEAF_EVENTS, _BRANCHES = 32, 48
# From this many dimensions on, radii rule little out, and smaller, better clusters must do instead.
_WIDE, _WIDE_LEAF_EVENTS, _WIDE_BRANCH_EVENTS = 32, 16, 128
_ITERATIONS = 5
_SAMPLE_FOR_A_CLUSTER = 128
# Points this many times as far out as the median would drag a centre away from its members.
_OUTLYING = 30.0
_VALUES_AT_ONCE = 1 << 18


class Shape(NamedTuple):
    """The number of a tree's dimensions, and whether it is coarse."""

    size: int
    is_coarse: bool

    @property
    def code_bytes(self) -> int:
        """The length of one member's codes."""
        return (self.size + 1) // 2 if self.is_coarse else self.size

    @property
    def record(self) -> np.dtype[np.void]:
        """A member as it lies in a leaf, in whole words."""
        padding = -(MEMBER.itemsize + self.code_bytes) % 8
        codes = [("codes", np.uint8, (self.code_bytes,)), ("padding", np.uint8, (padding,))]
        return np.dtype([("member", MEMBER), *codes])

    @property
    def centre_size(self) -> int:
        """The number of float32 in a centre."""
        return 0 if self.is_coarse else self.size

    @property
    def event_bytes(self) -> int:
        """About what an event takes in such a tree, with its share of the header."""
        return self.record.itemsize + 16 + self.size // 3


class Tree(NamedTuple):
    """A header. The tree's coordinates are (point − origin)·scales, and NaN is absent.

    Its *items* are the nodes (root, branches, leaves), and then the events by rising id.
    """

    origin: Floats
    scales: Floats
    ids: Ints  # Of each item; a node has the highest among its events.
    parents: NDArray[np.int32]  # Of each item.
    radii: Singles
    records: Records  # Of each node. Unless coarse, their residuals are 0.
    centres: Singles


def build_tree(
    points: Singles, groups: Ints, ids: Ints, origin: Floats, scales: Floats, shape: Shape
) -> tuple[Ints, Ints, Ints]:
    """A header, the leaves and their lengths, for points in the tree's coordinates by rising id.

    Points of different `groups` share no branch, and those of one are absent in the same columns.
    """
    clusters = _clustered(points, groups)
    members = [leaf for branch in clusters for leaf in branch]
    order, counts = np.concatenate([ids[:0], *members]), np.array([*map(len, members)], np.int64)
    branches = slice(1, 1 + len(clusters))
    leaves = slice(branches.stop, count := branches.stop + len(members))
    parents = np.zeros(count + len(ids), np.int32)
    parents[leaves] = np.arange(1, branches.stop).repeat([*map(len, clusters)])
    parents[count + order] = np.arange(leaves.start, count).repeat(counts)

    centres, nodes = np.zeros((count, shape.size), np.float32), np.zeros(count, shape.record)
    centres[1:] = _means(points, [*map(np.concatenate, clusters), *members])
    nodes["member"]["item"], reach = np.arange(count), np.zeros(len(parents), np.float32)
    for level in (branches, leaves):
        if shape.is_coarse:
            base = centres[parents[level]]
            coded = _encode(centres[level] - base, shape, nodes[level])
            centres[level] = base + coded
            nodes["member"]["gain"][level] = _dots(coded, centres[level] + base)
        reach[level] = np.sqrt(_squares(_zeroed(centres[level] - centres[parents[level]])))
    records, step = np.zeros(len(ids), shape.record), 1 + _VALUES_AT_ONCE // shape.size
    records["member"]["item"] = count + order
    for first in range(0, len(ids), step):
        some, chunk = order[first : first + step], records[first : first + step]
        own, base = points[some], centres[parents[count + some]]
        residuals = _zeroed(own - base)
        reach[count + some] = np.sqrt(_squares(residuals))
        # With the true point in one factor, much of the codes' error cancels for cues near it.
        chunk["member"]["gain"] = _dots(_encode(residuals, shape, chunk), own + base)

    latest, radii = np.append(np.zeros(count, np.int64), ids), np.zeros_like(reach)
    for level in (slice(count, None), leaves, branches):
        np.maximum.at(latest, parents[level], latest[level].copy())
        np.maximum.at(radii, parents[level], reach[level] + radii[level])
    tree = Tree(
        origin, scales, latest, parents, radii[:count], nodes, centres[:, : shape.centre_size]
    )
    words, lengths = records.view(np.int64), counts * (records.itemsize // 8)
    checks = CHECK_SUM - np.add.reduceat(words, lengths.cumsum() - lengths)
    return _packed(tree), np.insert(words, lengths.cumsum(), checks), lengths + 1


def unpacked(blob: bytes, shape: Shape) -> Tree:
    """The header in a blob."""
    words = verified(words_of([blob], "index headers").T, "index headers")[0]
    (items, nodes), size = words[:2].tolist(), shape.size
    kinds: list[DTypeLike] = ["f8", "f8", "i8", "i4", "f4", shape.record, "f4"]
    counts = [size, size, items, items, nodes, nodes, nodes * shape.centre_size]
    lengths = [
        -(-np.dtype(k).itemsize * count // 8) for k, count in zip(kinds, counts, strict=True)
    ]
    if min(lengths) < 0 or sum(lengths) != len(words) - 3:
        raise DamagedError("its index headers have the wrong length")
    tree = Tree(*map(np.frombuffer, np.split(words[2:], np.cumsum(lengths)), kinds, counts))
    return tree._replace(centres=tree.centres.reshape(nodes, shape.centre_size))


def members_in(blobs: list[bytes], counts: NDArray[np.int32], shape: Shape) -> Records:
    """The records in some leaves, which should have so many each."""
    record, words = shape.record, words_of(blobs, "index leaves").ravel()
    lengths = counts.astype(np.int64) * (record.itemsize // 8) + 1
    if [*map(len, blobs)] != (8 * lengths).tolist() or (
        np.add.reduceat(words, lengths.cumsum() - lengths) != CHECK_SUM
    ).any():
        raise DamagedError("its index leaves fail their check")
    return np.frombuffer(b"".join(memoryview(blob)[:-8] for blob in blobs), record)


def _packed(tree: Tree) -> Ints:
    counts = np.array([len(tree.ids), len(tree.radii)], np.int64)
    parts = map(np.asarray, (counts, *tree, np.zeros(1, np.int64)))
    words = words_of((part.tobytes() + bytes(-part.nbytes % 8) for part in parts), "index").ravel()
    words[-1:] = CHECK_SUM - words.sum(keepdims=True)
    return words


def _encode(residuals: Singles, shape: Shape, records: Records) -> Singles:
    """Fill in the steps and codes of records, and give the residuals as they are coded."""
    middle, half = np.float32(7.5 if shape.is_coarse else 127.5), shape.code_bytes
    steps = np.abs(residuals).max(axis=1) / middle
    scaled = residuals / np.maximum(steps, np.float32(1 / FAR))[:, None]
    codes = (scaled + (middle + np.float32(0.5))).astype(np.uint8)
    records["member"]["step"], records["codes"] = steps, codes[:, :half]
    records["codes"][:, : shape.size - half] |= codes[:, half:] * np.uint8(16)
    coded: Singles = (codes - middle) * steps[:, None]
    return coded


def _clustered(points: Singles, groups: Ints) -> list[list[Ints]]:
    """The points of each leaf of each branch."""
    is_wide = points.shape[1] >= _WIDE
    leaf_size = _WIDE_LEAF_EVENTS if is_wide else _LEAF_EVENTS
    size = max(leaf_size, len(points) // _BRANCHES)
    branches = []
    for group in _grouped(groups):
        parts = list(_parts(points, group, min(size, _WIDE_BRANCH_EVENTS) if is_wide else size))
        if is_wide:
            # The first cuts go through natural clusters. One round among all parts mends that.
            centres = _zeroed(_means(points, parts))
            chunks = np.array_split(group, 1 + len(group) * points.shape[1] // _VALUES_AT_ONCE)
            labels = [_nearest(_zeroed(points[chunk]), centres) for chunk in chunks]
            parts = [group[part] for part in _grouped(np.concatenate(labels))]
        branches += parts
    return [list(_parts(points, branch, leaf_size)) for branch in branches]


def _grouped(labels: Ints) -> list[Ints]:
    """The places of each label that occurs."""
    order, stops = labels.argsort(kind="stable"), np.bincount(labels).cumsum().tolist()
    return [order[a:b] for a, b in pairwise([0, *stops]) if a < b]


def _parts(points: Singles, members: Ints, size: int, is_first: bool = True) -> Iterator[Ints]:
    """The members in parts of about `size`, and at most twice that, by hierarchical k-means."""
    is_small = len(members) <= 2 * size
    if is_small and (not is_first or len(members) == 1):
        yield members
        return
    centred = points[members]
    centred -= _median(centred[:: len(members) // 9 + 1])
    squares = _squares(_zeroed(centred))
    labels = (squares > _OUTLYING**2 * _median(squares)).astype(np.int64)
    if not labels.any() and not is_small:
        labels = _k_means(centred, min(_BRANCHES, -(-len(members) // size)))
    del centred
    if len(parts := _grouped(labels)) == 1:
        yield from np.array_split(members, -(-len(members) // (2 * size)))
        return
    for part in parts:
        yield from _parts(points, members[part], size, is_first=False)


def _k_means(points: Singles, count: int) -> Ints:
    """Each point's cluster, by Lloyd's iterations on a sample of them."""
    random = np.random.default_rng(len(points))
    sample = points[random.permutation(len(points))[: _SAMPLE_FOR_A_CLUSTER * count]]
    centres = sample[:count]
    for _ in range(_ITERATIONS - 1):
        belongs = (_nearest(sample, centres) == np.arange(count)[:, None]).astype(np.float32)
        centres = belongs @ sample / np.maximum(belongs.sum(axis=1, keepdims=True), 1)
    return _nearest(points, centres)


def _nearest(points: Singles, centres: Singles) -> Ints:
    labels: Ints = (points @ centres.T - _squares(centres) / 2).argmax(axis=1)
    return labels


def _means(points: Singles, parts: list[Ints]) -> Singles:
    means = [points[each].sum(axis=0, dtype=np.float64) / len(each) for each in parts]
    return np.array(means, np.float32).reshape(-1, points.shape[1])


def _median(values: Singles) -> Singles:
    """The lower one, which is many times quicker than `np.median` for a few values."""
    median: Singles = np.sort(values, axis=0)[(len(values) - 1) // 2]
    return median


def _dots(first: Singles, second: Singles) -> Singles:
    dots: Singles = np.einsum("ij,ij->i", first, second)
    return dots


def _squares(rows: Singles) -> Singles:
    return _dots(rows, rows)


def _zeroed(values: Singles) -> Singles:
    """The array, with 0 in place of NaN."""
    np.copyto(values, 0, where=np.isnan(values))
    return values
