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
from sdrn_memory.memory.recall.index.leaves import Leaves
from sdrn_memory.memory.recall.index.runs import trees
from sdrn_memory.memory.recall.index.tree import WIDE, Singles, Tree, code_words, unpacked
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.storage import index_tables
from sdrn_memory.memory.storage.index_tables import Run

_HEADER_CACHE_BYTES = 64 << 20
# In many dimensions a radius rules little out. Then a search ends once it has read this many times
# as many leaves as it took to find the best events; but of n leaves at least about √n.
_PATIENCE = 3
_LEAST_LEAVES, _LEAST_PER_ROOT, _LEAST_EVENTS = 40, 1.3, 600
_ROUNDING = 1e-5  # Of float32, as a share of a coordinate.
_EVERY_MEMBER = np.zeros(0, np.bool_)

# The selected members of some leaves, their distances, and each leaf's least.
_Scanned = tuple[Ints, Singles, Singles]


class Target(NamedTuple):
    """What is sought in one channel: a point, and the scales and penalties of its `Metric`."""

    point: Floats
    scales: Floats
    penalties: Floats


class _Probe:
    """One run's tree, whose leaves a search numbers from `first`."""

    def __init__(self, node: int, tree: Tree, first: int, penalty: float) -> None:
        self.node, self._tree, self.first, self._penalty = node, tree, first, np.float32(penalty)
        self._vectors = np.empty((5, len(tree.origin)), np.float32)
        self._selected = _EVERY_MEMBER

    def rank(self, target: Target, edges: Ints) -> tuple[Singles, Singles]:
        """The distances of the leaves' centres, and their radii. No `edges` select every member."""
        tree, keys = self._tree, np.zeros(len(self._tree.radii), np.float32)
        cue, weights, penalties = self._vectors[0], self._vectors[1], self._vectors[2]
        penalties[:] = target.penalties
        stretch = aim(target.point, target.scales, tree.origin, tree.scales, cue, weights)
        if len(edges):
            self._selected, keys[:] = np.zeros(len(tree.ids), np.bool_), np.inf
            select_members(edges, tree.ids, tree.leaves, self._selected, keys)
        rank_leaves(tree.centres, tree.steps, cue, weights, penalties, keys)
        return keys + self._penalty, tree.radii * np.float32(stretch)

    def scan(self, leaves: Ints, starts: Ints, words: Ints, scanned: _Scanned, count: int) -> int:
        """Add the members of this tree's leaves to the `count` scanned, and give the new count."""
        tree = self._tree
        count = scan_leaves(
            leaves, self.first, starts, words, 1 + code_words(len(tree.origin)),
            tree.centres.view(np.int8), tree.steps, tree.ids, self._selected,
            self._vectors, self._penalty, *scanned, count,
        )  # fmt: skip
        if count < 0:
            raise DamagedError("its index leaves fail their check")
        return count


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
        ranked, leaves = [(np.empty(0, np.float32),) * 2], 0
        for run in reversed(runs):
            first, stop = edges.searchsorted((run.first, run.last), "right").tolist()
            if (plan := plans[run.width]) and (first < stop or first % 2):
                number, target, penalty = plan
                node = index_tables.node_id(run.id, number)
                tree = self._cache.get((run.id, number), partial(self._header, node, target))
                within = edges[first - first % 2 : stop + stop % 2] if first < stop else edges[:0]
                self._probes.append(probe := _Probe(node, tree, leaves, penalty))
                ranked.append(probe.rank(target, within))
                leaves += len(tree.radii)
        self._is_wide = sum(len(target.point) for target in targets.values()) >= WIDE
        self._firsts = np.array([probe.first for probe in self._probes], np.int64)
        self._nodes = np.array([probe.node + 1 - probe.first for probe in self._probes], np.int64)
        self._keys, self._radii = map(np.concatenate, zip(*ranked, strict=True))
        # The least distance that a member of each leaf may have.
        self._bounds = np.maximum(np.sqrt(self._keys) * (1 - _ROUNDING) - self._radii, 0) ** 2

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

    def _scan(self, leaves: Ints) -> _Scanned:
        owners = self._firsts.searchsorted(leaves, "right") - 1
        nodes = (self._nodes[owners] + leaves).tolist()
        words, starts = self._view.derived("leaves", Leaves).get(self._view, nodes)
        room, count = int(words[starts].sum()) // 2, 0  # A member has two words or more.
        ids, distances = np.empty(room, np.int64), np.empty(room, np.float32)
        least = np.empty(len(leaves), np.float32)
        for owner in set(owners.tolist()):
            count = self._probes[owner].scan(leaves, starts, words, (ids, distances, least), count)
        return ids[:count], distances[:count], least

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
