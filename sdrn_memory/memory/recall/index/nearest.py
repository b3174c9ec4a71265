"""The events nearest to a cue."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.memory.recall.choice import Choice
from sdrn_memory.memory.recall.cue import UNRELATED, Cue
from sdrn_memory.memory.recall.filters import in_map, outside_map
from sdrn_memory.memory.recall.index.runs import gaps, usable_runs
from sdrn_memory.memory.recall.index.search import Search, Target
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.storage import blocks
from sdrn_memory.memory.storage.index_tables import Run
from sdrn_memory.memory.storage.rows import ID, no_rows

Found = tuple[Ints, Floats]

# The index holds rounded values, so this many more events than wanted are read in full.
_LEAST_SPARE = 8
# If filters or a cue's other channels leave too few of those, then this many more.
_MORE_EVENTS = (0, 150, 2000)


def nearest(view: View, cue: Cue, choice: Choice, count: int) -> Found:
    """The `count` nearest events that pass, nearest first, and their distances."""
    if cue.map is None:
        return _nearest(view, cue, list(cue.places), choice, count)
    found = _nearest(view, cue, list(cue.places), choice.narrowed(in_map(view, cue.map)), count)
    if choice.map is None and (others := [c.name for c in cue.channels if not c.axes]):
        elsewhere = _nearest(view, cue, others, choice.narrowed(outside_map(view, cue.map)), count)
        return _merged(found, elsewhere, count)
    return found


def _nearest(view: View, cue: Cue, names: list[str], choice: Choice, count: int) -> Found:
    """Among events that have none of the cue's channels but these.

    Each embedding has trees of its own. Their results combine by Fagin's threshold algorithm.
    """
    runs = usable_runs(view)
    recent = _best(view, cue, map(choice.passing, _unindexed(view, runs, choice)), count)
    if not runs:
        return recent
    groups: dict[str | None, dict[str, Target]] = {}
    for name in names:
        span, alone = cue.spans[name], view.columns.channels[name].kind == "embedding"
        target = Target(cue.steps[0, span], cue.metric.scales[span], cue.metric.penalties[span])
        groups.setdefault(name if alone else None, {})[name] = target
    edges = choice.edges()
    searches = [Search(view, runs, targets, edges) for targets in groups.values()]
    penalties = [sum(t.penalties.sum() for t in each.values()) for each in groups.values()]
    for more in _MORE_EVENTS:
        wanted = count + more
        results = [each.nearest(wanted, max(_LEAST_SPARE, min(count, 100))) for each in searches]
        candidates = np.unique(np.concatenate([ids for ids, _ in results]))
        indexed = _best(view, cue, [choice.passing(view.these(candidates))], count)
        found = _merged(recent, indexed, count)
        horizons = [horizon for _, horizon in results]
        if min(horizons) == np.inf or (len(searches) == 1 and len(indexed[0]) == count):
            return found
        # No event that is still unseen is nearer than this.
        beyond = UNRELATED - sum(penalties)
        beyond += horizons[0] if len(searches) == 1 else sum(map(min, horizons, penalties))
        if len(found[0]) == count and (found[1][-1] <= beyond or more == _MORE_EVENTS[-1]):
            return found
        if more and len(searches) == 1:
            break
    return _best(view, cue, view.latest_first(choice), count)


def _best(view: View, cue: Cue, parts: Iterable[Ints], count: int) -> Found:
    found = no_rows(view.width), np.empty(0)
    for part in filter(len, parts):
        distances = cue.distances(part)
        best = np.lexsort((-part[:, ID], distances))[:count]
        best = best[distances[best] < np.inf]
        found = _merged(found, (part[best], distances[best]), count)
    return found


def _merged(first: Found, second: Found, count: int) -> Found:
    """Of equally near events, the latest comes first."""
    if not len(first[0]) or not len(second[0]):
        return first if len(first[0]) else second
    rows, distances = np.concatenate([first[0], second[0]]), np.concatenate([first[1], second[1]])
    best = np.lexsort((-rows[:, ID], distances))[:count]
    return rows[best], distances[best]


def _unindexed(view: View, runs: list[Run], choice: Choice) -> Iterator[Ints]:
    yield from view.recent
    for first, last in gaps(runs, view.last_saved):
        if last - first < blocks.blocks_per_span(view.width) * blocks.events_per_block(view.width):
            yield _tail(view, first, last)
            continue
        seek = partial(_seek_down_to, choice, first)
        for low, high in blocks.spans(view.db, view.width, last, seek):
            yield view.between(max(low, first), high)


def _tail(view: View, first: int, last: int) -> Ints:
    """The few events after the last run, which one search after another would read."""
    kept: dict[str, tuple[object, Ints]] = view.derived("unindexed", dict)
    key, found = (first, last, view.width, view.generation), kept.get("rows")
    if not found or found[0] != key:
        found = kept["rows"] = key, view.between(first, last)
    return found[1]


def _seek_down_to(choice: Choice, first: int, upper: int) -> int:
    return blocks.down_to(first, choice.seek(upper)) if upper >= first else -1
