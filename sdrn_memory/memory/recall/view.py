"""One instant of a memory's events, saved or not."""

import json
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from sdrn_memory.core.arrays import Ints, Mask
from sdrn_memory.core.limits import LATEST
from sdrn_memory.memory.recording.live import Live
from sdrn_memory.memory.records import Episode, Event, EventTable
from sdrn_memory.memory.storage import blocks
from sdrn_memory.memory.storage.database import select
from sdrn_memory.memory.storage.rows import (
    CATEGORY,
    COUNT,
    END,
    EPISODE,
    FEATURES,
    ID,
    START,
    features_of,
    joined,
    widened,
)

_EVENTS_BETWEEN_TURNS = 128
_EPISODES = """SELECT id, label, outcome, earliest, latest, first_event, last_event, forgotten
    FROM episodes"""


@dataclass
class Choice:
    """Filters made ready for one view.

    Each seeker gives the highest event id, up to a given one, that may pass; each test says
    which rows do.
    """

    seekers: list[Callable[[int], int]] = field(default_factory=list)
    tests: list[Callable[[Ints], Mask]] = field(default_factory=list)

    def seek(self, upper: int) -> int:
        """The highest id up to `upper` that no seeker rules out, or -1."""
        agreed = turn = 0
        while agreed < len(self.seekers) and upper >= 0:
            found = min(upper, self.seekers[turn % len(self.seekers)](upper))
            agreed = agreed + 1 if found == upper else 1
            upper, turn = found, turn + 1
        return upper

    def mask(self, rows: Ints) -> Mask:
        """Which rows pass."""
        passed = np.ones(len(rows), np.bool_)
        for test in self.tests:
            passed &= test(rows)
        return passed

    def passing(self, rows: Ints) -> Ints:
        """The rows that pass."""
        return rows[self.mask(rows)] if self.tests else rows


class View:
    """Reads the file through `db`, and takes from `live` what the file does not have yet."""

    def __init__(self, live: Live, db: sqlite3.Connection) -> None:
        self.live, self.db = live, db
        with live.lock:
            self.columns = live.columns
            self.unsaved = live.recorder.unsaved()
            self.removals = live.removals
        self.width = self.columns.width
        self.last_saved = self.unsaved.first_event - 1

    @cached_property
    def recent(self) -> list[Ints]:
        """The unsaved events, in parts, oldest first."""
        return [widened(part, self.width) for part in self.unsaved.parts]

    def spans(self, choice: Choice) -> Iterator[tuple[int, int]]:
        """Ranges of ids, latest first, that hold every event which passes."""
        for part in reversed(self.unsaved.parts):
            yield int(part[0, ID]), int(part[-1, ID])
        yield from blocks.spans(self.db, self.width, self.last_saved, choice.seek)

    def latest_first(self, choice: Choice) -> Iterator[Ints]:
        """The events that pass, in parts; within a part, ids rise."""
        for span in self.spans(choice):
            if len(rows := choice.passing(self.between(*span))):
                yield rows

    def between(self, first: int, last: int) -> Ints:
        """The events whose ids lie in [first, last]."""
        parts = []
        if first <= self.last_saved:
            parts.append(
                blocks.read_between(self.db, self.width, first, min(last, self.last_saved))
            )
        if last > self.last_saved:
            parts += [blocks.between(part, first, last) for part in self.recent]
        return joined(parts, self.width)

    def these(self, ids: Ints) -> Ints:
        """Those of the given events that exist, by rising id."""
        saved = blocks.read_these(self.db, self.width, ids[ids <= self.last_saved])
        if not len(unsaved := np.sort(ids[ids > self.last_saved])):
            return saved
        return joined([saved, *(blocks.among(part, unsaved) for part in self.recent)], self.width)

    def episodes(self, ids: Sequence[int] | None = None) -> dict[int, Episode]:
        """Those of the given episodes that have events, or all of them, by rising id."""
        unsaved = self.unsaved.episodes
        if ids is None:
            rows = select(self.db, "ittiiiii", _EPISODES)
            found = dict(unsaved)
        else:
            query = f"{_EPISODES} WHERE id IN (SELECT value FROM json_each(:ids))"
            rows = select(self.db, "ittiiiii", query, ids=json.dumps(ids))
            found = {key: unsaved[key] for key in ids if key in unsaved}
        for key, label, outcome, start, end, first, last, forgotten in rows:
            if newer := unsaved.get(key):
                found[key] = replace(newer, event_count=newer.event_count - forgotten)
            else:
                last = min(last, self.last_saved)
                count = last - first + 1 - forgotten
                found[key] = Episode(key, label, outcome, start, end, first, last, count)
        return {key: found[key] for key in sorted(found) if found[key].event_count > 0}

    def events(self, rows: Ints) -> list[Event]:
        """Rows as events."""
        return events_of(self.live, rows, self.unsaved.in_progress)

    def table(self, rows: Ints) -> EventTable:
        """Rows as a table."""
        features = features_of(rows)
        return EventTable(
            rows[:, ID],
            resolved(self.live, rows[:, CATEGORY]),
            rows[:, EPISODE],
            rows[:, START],
            rows[:, END],
            rows[:, COUNT],
            {name: features[:, place] for name, place in self.columns.slices.items()},
        )

    def totals(self) -> tuple[int, int, int | None, int | None]:
        """The numbers of events and of episodes, and the earliest and latest stamp."""
        query = f"""SELECT sum(events), min(earliest), max(latest) FROM blocks
            WHERE id < {blocks.HOLDER} GROUP BY NULL"""
        sums = select(self.db, "iii", query, first=self.last_saved)
        first = self.number(f"SELECT {blocks.HOLDER}", first=self.last_saved)
        if len(rows := self.between(first, LATEST)):
            sums.append((len(rows), int(rows[:, START].min()), int(rows[:, END].max())))
        unsaved = list(self.unsaved.episodes)
        query = """SELECT count(*) FROM episodes
            WHERE min(last_event, :last) - first_event >= forgotten
            AND id NOT IN (SELECT value FROM json_each(:unsaved))"""
        episodes = self.number(query, last=self.last_saved, unsaved=json.dumps(unsaved))
        return (
            sum(count for count, _, _ in sums),
            episodes + len(self.episodes(unsaved)),
            min((start for _, start, _ in sums), default=None),
            max((end for _, _, end in sums), default=None),
        )

    def number(self, query: str, **values: object) -> int:
        """The integer that a query gives, or -1 if it gives no row."""
        found = select(self.db, "i", query, **values)
        return int(found[0][0]) if found else -1


def resolved(live: Live, categories: Ints) -> Ints:
    """The surviving ids. One that a running writer issued after a reader's instant stays."""
    with live.lock:
        known = categories < live.network.next_id
        survivors = live.network.resolve_many(np.where(known, categories, -1))
    return np.where(known, survivors, categories)


def events_of(live: Live, rows: Ints, in_progress: int = -1) -> list[Event]:
    """Rows as events, of which the one with the id `in_progress` has not ended."""
    with live.lock:
        network, places = live.network, live.columns.slices.items()
    known = {}
    for stored in set(rows[:, CATEGORY].tolist()):
        with live.lock:
            survivor = network.resolve(stored) if 0 <= stored < network.next_id else stored
            labelled = 0 <= survivor < network.next_id
            known[stored] = survivor, network.label(survivor) if labelled else ""
    features = features_of(rows).copy()
    events: list[Event] = []
    for (key, episode, category, start, end, count), row in zip(
        rows[:, :FEATURES].tolist(), features, strict=True
    ):
        if len(events) % _EVENTS_BETWEEN_TURNS == _EVENTS_BETWEEN_TURNS - 1:
            time.sleep(0)  # The thread that observes may be waiting for the GIL.
        # NaN, which marks an absent channel, differs from itself.
        present = {
            name: row[place]
            for name, place in places
            if place.start < len(row) and row[place.start] == row[place.start]
        }
        events.append(
            Event(key, *known[category], episode, start, end, count, present, key == in_progress)
        )
    return events
