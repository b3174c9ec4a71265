"""Searching the index, by the rounded values that it holds."""

import os
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.memory.recall.choice import ALL_IDS
from sdrn_memory.memory.recall.cue import point_size
from sdrn_memory.memory.recall.index.forest import Forest
from sdrn_memory.memory.recall.index.runs import shape_of, trees
from sdrn_memory.memory.recall.index.tree import Shape
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.storage import index_tables
from sdrn_memory.memory.storage.index_tables import Run

# Past this, what was read of the index is let go.
_MOST_BYTES = min(512 << 20, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 16)
# Among n events, a search looks at this many times √n events and leaves at least.
_LEAST_PER_ROOT, _LEAST_EVENTS = 2, 300
_ROUNDING = 1e-5  # Of float32.

# What is sought in each channel, in three rows: a point, and a `Metric`'s scales and penalties.
Targets = Mapping[str, Floats]


class _Part(NamedTuple):
    """The runs of one width. `penalty` is for the channels that they lack."""

    forest: Forest
    trees: list[tuple[int, int, int]]
    target: Floats
    penalty: float


class Search:
    """The runs, made ready for a cue whose channels one tree of each run holds.

    Only the events in the set of ids with the given `edges` are found.
    """

    def __init__(
        self, view: View, runs: list[Run], targets: Targets, edges: Ints = ALL_IDS
    ) -> None:
        self._db, self._edges, self._events = view.db, edges, 0
        by_width: dict[int, list[tuple[int, int, int]]] = {}
        firsts = edges.searchsorted([run.first for run in runs], "right").tolist()
        stops = edges.searchsorted([run.last for run in runs], "right").tolist()
        for run, first, stop in zip(runs, firsts, stops, strict=True):
            if first < stop or first % 2:
                by_width.setdefault(run.width, []).append((run.id, first, stop))
                self._events += run.events
        self._events = min(self._events, int(edges[-1] - edges[0])) if by_width else 0
        self._parts = []
        for width, some in by_width.items():
            if plan := _plan(view, width, targets):
                number, shape, target, penalty = plan
                headers = [(index_tables.node_id(run, number), a, b) for run, a, b in some]
                forest = _forest(view, number, shape, runs)
                self._parts.append(_Part(forest, headers, target, penalty))

    def nearest(self, count: int) -> tuple[list[int], float]:
        """The nearest `count` events, and the distance of the last; inf if there are fewer."""
        least, found = max(_LEAST_EVENTS, int(_LEAST_PER_ROOT * self._events**0.5)), []
        for forest, headers, target, penalty in self._parts:
            best = forest.search(self._db, headers, count, self._edges, target, np.inf, 0.0, least)
            found += [(penalty - key, negated) for key, _, negated in best.tolist()]
        found = sorted(found)[:count]
        return [-negated for _, negated in found], found[-1][0] if len(found) == count else np.inf

    def within(self, distance: float) -> Ints:
        """The rising ids of all events within a distance, and of a few just beyond."""
        ids, room = [ALL_IDS[:0]], self._events + 1
        for forest, headers, target, _ in self._parts:
            # A code is off by at most a 255th of the radius in each dimension.
            question = target, distance * (1 + _ROUNDING), target.shape[1] ** 0.5 / 255, room
            ids.append(-forest.search(self._db, headers, room, self._edges, *question)["id"])
        return np.sort(np.concatenate(ids))


def _forest(view: View, number: int, shape: Shape, runs: list[Run]) -> Forest:
    """That of a tree in each run. It starts afresh once most of its runs have been replaced."""
    forests: dict[tuple[int, Shape], Forest] = view.derived("forests", dict)
    if sum(each.nbytes for each in list(forests.values())) > _MOST_BYTES:
        forests.clear()
    forest = forests.get((number, shape))
    if not forest or forest.events > 2 * sum(run.events for run in runs):
        forest = forests[number, shape] = Forest(shape)
    return forest


def _plan(view: View, width: int, targets: Targets) -> tuple[int, Shape, Floats, float] | None:
    """For a run of that width: the tree, its target, and the penalty for channels that it lacks."""
    known = {name for name in targets if view.columns.slices[name].stop <= width}
    penalty = sum(float(targets[name][2].sum()) for name in targets.keys() - known)
    for number, channels in trees(view.columns, width).items():
        if known and known <= {channel.name for channel in channels}:
            parts = [
                targets[c.name] if c.name in known else np.zeros((3, point_size(c)))
                for c in channels
            ]
            return number, shape_of(channels), np.concatenate(parts, axis=1), penalty
    return None
