"""Searching the index, by the rounded values that it holds."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.channel import Channel
from sdrn_memory.core.errors import DamagedError
from sdrn_memory.memory.recall.cache import Cache
from sdrn_memory.memory.recall.choice import ALL_IDS
from sdrn_memory.memory.recall.cue import point_size
from sdrn_memory.memory.recall.index.kernels import aim, rank_leaves, scan_leaves, select_members
from sdrn_memory.memory.recall.index.runs import trees
from sdrn_memory.memory.recall.index.tree import WIDE, Singles, Tree, code_words, unpacked
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.storage import index_tables
from sdrn_memory.memory.storage.index_tables import Run
from sdrn_memory.memory.storage.rows import words_of

_HEADER_CACHE_BYTES = 64 << 20
_LEAF_CACHE_BYTES = 48 << 20
# In many dimensions a radius rules little out. Then a search ends once it has read this many times
# as many leaves as it took to find the best events; but of n leaves at least about √n.
_PATIENCE = 3
_LEAST_LEAVES, _LEAST_PER_ROOT, _LEAST_EVENTS = 40, 1.3, 600
_ENTRY_BYTES = 150
_ROUNDING = 1e-5  # Of float32, as a share of a coordinate.
_EVERY_MEMBER = np.zeros(0, np.bool_)


class Target(NamedTuple):
    """What is sought in one channel: a point, and the scales and penalties of its `Metric`."""

    point: Floats
    scales: Floats
    penalties: Floats


class _Leaves:
    """The leaves that were read lately. When they fill their room, it starts empty again."""

    def __init__(self) -> None:
        self._kept: dict[int, bytes] = {}
        self._bytes = 0

    def get(self, view: View, nodes: list[int]) -> list[bytes]:
        kept = self._kept
        if missing := [node for node in nodes if node not in kept]:
            blobs = index_tables.nodes(view.db, missing)
            kept.update(zip(missing, blobs, strict=True))
            self._bytes += sum(map(len, blobs)) + _ENTRY_BYTES * len(blobs)
            if self._bytes > _LEAF_CACHE_BYTES:
                self._kept, self._bytes = {}, 0
        return [kept[node] for node in nodes]


class _Probe:
    """One run's tree, ranked for a cue.

    `keys` are the distances of the leaves' centres, and `bounds` the least that a member may have.
    """

    def __init__(self, node: int, tree: Tree, target: Target, penalty: float, edges: Ints) -> None:
        self.node, self._tree, self.penalty = node, tree, np.float32(penalty)
        self._vectors = cue, weights, penalties, _, _ = np.empty((5, len(tree.origin)), np.float32)
        penalties[:] = target.penalties
        stretch = aim(target.point, target.scales, tree.origin, tree.scales, cue, weights)
        self.keys = np.empty(len(tree.radii), np.float32)
        rank_leaves(tree.centres, tree.steps, cue, weights, penalties, self.keys)
        self._selected = _EVERY_MEMBER
        if len(edges):
            self._selected, has_any = (np.zeros(len(a), np.bool_) for a in (tree.ids, tree.radii))
            select_members(edges, tree.ids, tree.leaves, self._selected, has_any)
            self.keys[~has_any] = np.inf
        self.radii = tree.radii * np.float32(stretch)

    def scan(self, leaves: Ints, blobs: list[bytes]) -> tuple[Ints, Singles, Singles]:
        """The selected members of some leaves, their distances, and each leaf's least."""
        words, tree = words_of(blobs, "index leaves").ravel(), self._tree
        lengths = np.array([len(blob) // 8 for blob in blobs], np.int64)
        record_words = 1 + code_words(len(tree.origin))
        ids = np.empty(len(words) // record_words, np.int64)
        distances, least = np.empty(len(ids), np.float32), np.empty(len(leaves), np.float32)
        cue, weights, penalties = self._vectors[:3]
        centres = np.multiply(tree.centres[leaves], tree.steps[leaves, None], dtype=np.float32)
        count = scan_leaves(
            words, lengths, record_words, centres, tree.ids, self._selected,
            cue, weights, penalties, self._vectors[3:], ids, distances, least,
        )  # fmt: skip
        if count < 0:
            raise DamagedError("its index leaves fail their check")
        return ids[:count], distances[:count] + self.penalty, least + self.penalty


class Search:
    """The leaves of some runs, ranked for a cue whose channels one tree of each run holds.

    Only the events in the set of ids with the given `edges` are found.
    """

    def __init__(
        self, view: View, runs: list[Run], targets: Mapping[str, Target], edges: Ints = ALL_IDS
    ) -> None:
        self._view, self._probes = view, []
        self._cache: Cache[Tree] = view.derived("index", partial(Cache, _HEADER_CACHE_BYTES))
        self._cache.next_round()
        plans = {width: _plan(view, width, targets) for width in {run.width for run in runs}}
        for run in reversed(runs):
            first, stop = edges.searchsorted((run.first, run.last), "right").tolist()
            if (plan := plans[run.width]) and (first < stop or first % 2):
                number, target, penalty = plan
                node = index_tables.node_id(run.id, number)
                tree = self._cache.get((run.id, number), partial(self._header, node, target))
                within = edges[first - first % 2 : stop + stop % 2] if first < stop else edges[:0]
                self._probes.append(_Probe(node, tree, target, penalty, within))
        self._is_wide = sum(len(target.point) for target in targets.values()) >= WIDE
        nothing = np.empty(0, np.float32)
        self._starts = np.cumsum([0, *(len(probe.keys) for probe in self._probes)])
        self._keys = np.concatenate([nothing, *(p.keys + p.penalty for p in self._probes)])
        self._radii = np.concatenate([nothing, *(probe.radii for probe in self._probes)])
        self._bounds = (np.sqrt(self._keys) * (1 - _ROUNDING) - self._radii).clip(0) ** 2

    def nearest(self, count: int, spare: int) -> tuple[Ints, float]:
        """The nearest `count + spare` events, and the distance of the last; inf if that is all."""
        ids, distances = np.empty(0, np.int64), np.empty(0, np.float32)
        read, leasts = np.isinf(self._keys), []
        horizon, done, scanned = np.inf, 0, 0
        fewest = max(_LEAST_LEAVES, int(_LEAST_PER_ROOT * len(read) ** 0.5))
        wanted = (fewest if self._is_wide else 4) + (count + spare) // 16
        while done < wanted and len(leaves := np.flatnonzero((self._bounds <= horizon) & ~read)):
            keys, batch = self._keys[leaves], wanted - done
            if batch < len(leaves):
                near = keys <= np.partition(keys, batch - 1)[batch - 1]
                leaves, keys = leaves[near], keys[near]
            leaves = leaves[keys.argsort(kind="stable")[:batch]]
            found, far, least = self._scan(leaves)
            read[leaves], done = True, done + len(leaves)
            scanned += len(found)
            ids, distances = np.concatenate([ids, found]), np.concatenate([distances, far])
            leasts.append(least)
            if len(ids) < count + spare:
                wanted = 4 * done
                continue
            near = distances <= np.partition(distances, count + spare - 1)[count + spare - 1]
            ids, distances = ids[near], distances[near]
            best = np.lexsort((-ids, distances))[: count + spare]
            ids, distances, horizon = ids[best], distances[best], float(distances[best[-1]])
            # Among equals, one more leaf is of no use.
            least = np.concatenate(leasts)
            useful = np.flatnonzero(least < distances[count - 1]).max(initial=0) + 1
            wanted = max(fewest, _PATIENCE * int(useful), _LEAST_EVENTS * done // scanned)
        return ids, horizon

    def within(self, distance: float) -> Ints:
        """The rising ids of all events within a distance, and of a few just beyond."""
        leaves = np.flatnonzero(self._bounds <= distance * (1 + _ROUNDING))
        if not len(leaves):
            return leaves
        ids, distances, _ = self._scan(leaves)
        # A code is off by at most a fifteenth of the radius in each of many dimensions.
        error = self._radii[leaves].max() * (1 if self._is_wide else np.sqrt(WIDE) / 255)
        return np.sort(ids[distances <= (np.sqrt(distance) + error) ** 2 * (1 + _ROUNDING)])

    def _scan(self, leaves: Ints) -> tuple[Ints, Singles, Singles]:
        order = leaves.argsort()
        rising = leaves[order]
        cuts, starts = rising.searchsorted(self._starts).tolist(), self._starts.tolist()
        shares = [
            (probe, rising[first:stop] - start, first, stop)
            for probe, start, first, stop in zip(self._probes, starts, cuts, cuts[1:], strict=False)
            if first < stop
        ]
        nodes = [probe.node + 1 + leaf for probe, own, _, _ in shares for leaf in own.tolist()]
        blobs = self._view.derived("leaves", _Leaves).get(self._view, nodes)
        scanned = [probe.scan(own, blobs[first:stop]) for probe, own, first, stop in shares]
        ids, distances, least = map(np.concatenate, zip(*scanned, strict=True))
        return ids, distances, least[order.argsort()]

    def _header(self, node: int, target: Target) -> Tree:
        stored = {run.id for run in index_tables.runs(self._view.db)}
        self._cache.drop(lambda key: key[0] not in stored)
        (blob,) = index_tables.nodes(self._view.db, [node])
        return unpacked(blob, len(target.point))


def _plan(
    view: View, width: int, targets: Mapping[str, Target]
) -> tuple[int, Target, float] | None:
    """For a run of that width: the tree, its target, and the penalty for channels that it lacks."""
    known = {name for name in targets if view.columns.slices[name].stop <= width}
    penalty = sum(float(targets[name].penalties.sum()) for name in targets.keys() - known)
    for number, channels in trees(view.columns, width).items():
        if known and known <= {channel.name for channel in channels}:
            parts = [targets.get(channel.name) or _ignored(channel) for channel in channels]
            return number, Target(*map(np.concatenate, zip(*parts, strict=True))), penalty
    return None


def _ignored(channel: Channel) -> Target:
    return Target(*np.zeros((3, point_size(channel))))
