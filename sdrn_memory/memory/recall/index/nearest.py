"""The events nearest to a cue."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.memory.recall.choice import ALL_IDS, Choice
from sdrn_memory.memory.recall.cue import UNRELATED, Cue
from sdrn_memory.memory.recall.filters import in_map, outside_map
from sdrn_memory.memory.recall.index.runs import gaps, usable_runs
from sdrn_memory.memory.recall.index.search import Search
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.storage import blocks
from sdrn_memory.memory.storage.index_tables import Run
from sdrn_memory.memory.storage.rows import ID, no_rows

Found = tuple[Ints, Floats]

# The index holds rounded values, so a few more events than wanted are read in full.
_LEAST_SPARE, _MOST_SPARE = 6, 100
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
    groups: dict[str | None, dict[str, Floats]] = {}
    whole = np.array([cue.steps[0], cue.metric.scales, cue.metric.penalties])
    for name in names:
        alone = view.columns.channels[name].kind == "embedding"
        groups.setdefault(name if alone else None, {})[name] = whole[:, cue.metric.spans[name]]
    edges = choice.edges() if runs else ALL_IDS
    searches = [Search(view, runs, targets, edges) for targets in groups.values()]
    recent = map(choice.passing, _unindexed(view, runs, choice))  # The first round uses it up.
    found, seen, passed = _nothing(view), set[int](), 0
    for more in _MORE_EVENTS:
        wanted = count + more + min(max(count // 2, _LEAST_SPARE), _MOST_SPARE)
        results = [each.nearest(wanted) for each in searches]
        # The file may be ahead of the view, whose unsaved events are among the recent.
        fresh = {event for ids, _ in results for event in ids if event <= view.last_saved} - seen
        rows = choice.passing(view.these(np.array(list(fresh), np.int64)))
        found = _best(cue, chain([rows], recent), count, found)
        seen, passed = seen | fresh, passed + len(rows)
        horizons = [horizon for _, horizon in results]
        if min(horizons) == np.inf or (len(searches) == 1 and passed >= count):
            return found
        # No event that is still unseen is nearer than this.
        penalties = [sum(each[2].sum() for each in group.values()) for group in groups.values()]
        beyond = UNRELATED - sum(penalties)
        beyond += horizons[0] if len(searches) == 1 else sum(map(min, horizons, penalties))
        if len(found[0]) == count and (found[1][-1] <= beyond or more == _MORE_EVENTS[-1]):
            return found
        if more and len(searches) == 1:
            break
    return _best(cue, view.latest_first(choice), count, _nothing(view))


def _nothing(view: View) -> Found:
    return no_rows(view.width), np.empty(0)


def _best(cue: Cue, parts: Iterable[Ints], count: int, found: Found) -> Found:
    """The nearest of the events that were found before, and of more."""
    for part in filter(len, parts):
        distances = cue.distances(part)
        # Those at NaN have no channel of the cue.
        near = (distances <= (found[1][-1] if len(found[1]) == count else np.inf)).nonzero()[0]
        if len(near):
            near = near[np.lexsort((-part[near, ID], distances[near]))[:count]]
            found = _merged(found, (part[near], distances[near]), count)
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
            # The few events after the last run, which one search after another would read.
            state = first, last, view.width, view.generation
            yield view.latest("unindexed", state, partial(view.between, first, last))
            continue
        seek = partial(_seek_down_to, choice, first)
        for low, high in blocks.spans(view.db, view.width, last, seek):
            yield view.between(max(low, first), high)


def _seek_down_to(choice: Choice, first: int, upper: int) -> int:
    return blocks.down_to(first, choice.seek(upper)) if upper >= first else -1
