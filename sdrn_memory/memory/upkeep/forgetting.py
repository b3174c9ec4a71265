"""Forgetting: events go from the file, its log and its index, and the network unlearns them.

A plan is stored with the first transaction of several, so that the next writer finishes it.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Ints
from sdrn_memory.core.errors import DiskError, LockedError
from sdrn_memory.core.limits import LATEST
from sdrn_memory.memory.recall.choice import Choice
from sdrn_memory.memory.recall.filters import Filters, choose, is_among, listed
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.recording.live import Live
from sdrn_memory.memory.storage.rows import CELL, COUNT, FEATURES, FIRST_SAMPLE, ID, joined, no_rows
from sdrn_memory.memory.storage.writer import Writer

OpenView = Callable[[], AbstractContextManager[View]]

_MOST_KEPT_BYTES = 64 << 20
_LEAST_KEPT_EVENTS = 4


def forget(live: Live, writer: Writer, open_view: OpenView, filters: Filters) -> int:
    """Remove the events that pass, and give their number. Categories that alone are named go."""
    finish(live, writer, open_view)
    given = {key: value for key, value in filters.items() if value is not None}
    with live.paused(), open_view() as view:
        live.discard_current(choose(view, filters).mask)
        if given == {"episode": view.unsaved.open_episode}:
            live.end_episode()
    with suppress(DiskError):
        writer.flush()
    with open_view() as view:
        headers = _ended(view, choose(view, filters))
        owners = view.episodes().values()
    with live.paused() as network:
        cells = network.cells_holding(*headers[:, [CELL, FIRST_SAMPLE, COUNT]].T)
    categories = listed(filters["categories"] or ()) if given.keys() == {"categories"} else []
    if len(ids := headers[:, ID]) or categories:
        last_events = {e.map: e.last_event for e in sorted(owners, key=lambda e: e.id)}
        edges = np.flatnonzero(np.diff(ids, prepend=-2, append=-2) != 1)
        plan = {
            "events": np.column_stack([ids[edges[:-1]], ids[edges[1:] - 1] + 1]).tolist(),
            "cells": cells.tolist(),
            "categories": categories,
            "maps": [key for key, last in last_events.items() if last in ids],
        }
        live.amend_facts(forgetting=plan)
    return len(ids) + finish(live, writer, open_view, always=True)


def finish(live: Live, writer: Writer, open_view: OpenView, *, always: bool = False) -> int:
    """Carry out the plan, if there is one. Gives the number of events that it had not listed."""
    plan, late = live.facts().forgetting, 0
    if plan:
        late = _carry_out(live, writer, open_view, plan)
    if plan or always:
        writer.sweep()
        writer.on_saved()
        try:
            writer.empty_log()
        except LockedError as error:
            raise LockedError(
                f"the events are forgotten, but stay in the log while {error}. "
                "Close that reader, and forget again"
            ) from None
    return late


def _carry_out(live: Live, writer: Writer, open_view: OpenView, plan: dict[str, Any]) -> int:
    ids = np.concatenate([np.arange(0), *(np.arange(*span) for span in plan["events"])])
    cells = np.array(plan["cells"], np.int64)
    with open_view() as view:
        settled = view.last_saved
        kept_before = _kept(view, cells, ids, 0, settled)
    *earlier, last = writer.steps(ids, view.width)
    for some in earlier:
        writer.remove(some, erase=True)
    with writer.exclusive():
        # Samples have gone on arriving, and wait only for this last part.
        with live.paused():
            with open_view() as view:
                doomed = choose(view, {"categories": plan["categories"]})
                live.discard_current(doomed.mask)
                # A regrouping may have brought old events into the categories, too.
                unlisted = _passing(view, doomed, ids, 0) if plan["categories"] else ()
                late = np.concatenate([ids[:0], *(rows[:, ID] for rows in unlisted)])
                gone = np.union1d(ids, late)
                kept = [
                    kept_before[~is_among(kept_before[:, ID], gone)],
                    _kept(view, cells, gone, settled + 1, LATEST - 1),
                ]
            live.forget(gone, plan["maps"], cells, plan["categories"], kept)
            live.amend_facts(forgetting=None)
        try:
            writer.remove(np.union1d(last, late), erase=True, with_state=True)
        except BaseException:
            live.amend_facts(forgetting=plan)
            raise
    return len(late)


def _ended(view: View, choice: Choice) -> Ints:
    """The headers of the events that pass, less one that has only just begun, by rising id."""
    parts = [
        rows[rows[:, ID] != view.unsaved.in_progress, :FEATURES]
        for rows in view.latest_first(choice)
    ]
    return np.concatenate([np.empty((0, FEATURES), np.int64), *reversed(parts)])


def _kept(view: View, cells: Ints, doomed: Ints, first: int, last: int) -> Ints:
    """The other events in the cells' categories, among the ids from `first` to `last`.

    If they would not fit in RAM, each cell's latest stand for all, with their counts raised.
    """
    categories = np.setdiff1d(view.categories_of(cells), [-1]).tolist()
    choice = choose(view, {"categories": categories}).before(last + 1)
    members = view.cells_of(categories)
    room = _MOST_KEPT_BYTES // no_rows(view.width, 1).nbytes
    seen, totals = np.zeros(len(members), np.int64), np.zeros(len(members))
    parts = []
    for rows in _passing(view, choice, doomed, first):
        places = members.searchsorted(rows[:, CELL])
        np.add.at(totals, places, rows[:, COUNT])
        taken = (room > 0) | (seen[places] < _LEAST_KEPT_EVENTS)
        np.add.at(seen, places, 1)
        parts.append(rows[taken])
        room -= len(rows)
    rows = joined(parts[::-1], view.width)
    places = members.searchsorted(rows[:, CELL])
    raised = totals / np.bincount(places, rows[:, COUNT], len(members)).clip(1)
    rows[:, COUNT] = np.rint(rows[:, COUNT] * raised[places])
    return rows


def _passing(view: View, choice: Choice, but: Ints, first: int) -> Iterator[Ints]:
    """The events from the id `first` on that pass, less some, in parts from the latest."""
    for low, high in view.spans(choice):
        if high < first:
            break
        rows = choice.passing(view.between(max(low, first), high))
        yield rows[~is_among(rows[:, ID], but)]
