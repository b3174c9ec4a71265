"""One instant of a memory, saved or not. A question takes no lock, and runs no SQL of its own."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, groupby
from typing import Any, TypeVar

import numpy as np

from sdrn_memory.core.arrays import Ints, Mask
from sdrn_memory.core.channel import Channel
from sdrn_memory.core.limits import LATEST
from sdrn_memory.memory.recall.choice import Choice
from sdrn_memory.memory.recording.moment import Moment
from sdrn_memory.memory.records import Episode, Event, EventTable, History
from sdrn_memory.memory.storage import attachments, blocks, episodes, store
from sdrn_memory.memory.storage.blocks import Seeker, Span
from sdrn_memory.memory.storage.database import Connection
from sdrn_memory.memory.storage.rows import (
    CELL,
    COUNT,
    END,
    EPISODE,
    ID,
    START,
    among,
    between,
    channels_in,
    features_of,
    joined,
    widened,
)

Item = TypeVar("Item")

_EVENTS_BETWEEN_TURNS = 128


class View:
    """Reads the file through `db`, and takes from the moment what the file does not have yet.

    The attributes are those of `Moment` and of its `Facts`. Callers leave them as they are.
    """

    def __init__(self, moment: Moment, db: Connection) -> None:
        self._moment, self.db = moment, db
        self.model, self.channels, self.robot = moment.model, moment.channels, moment.robot
        self.columns, self.units, self.width = moment.columns, moment.units, moment.columns.width
        self.labels, self.generation = moment.labels, moment.generation
        self.unsaved, self.attachments = moment.unsaved, moment.attachments
        self.last_saved = self.unsaved.first_event - 1
        self.facts = facts = moment.facts
        self.counters, self.layouts = facts.counters, facts.layouts
        self.maps, self.map, self.label_stamps = facts.maps, facts.map, facts.label_stamps
        self.categories_of, self.resolve = moment.filing.categories_of, moment.filing.resolve

    @cached_property
    def recent(self) -> list[Ints]:
        """The unsaved events, in parts, oldest first."""
        return [widened(part, self.width) for part in self.unsaved.parts]

    @cached_property
    def passing(self) -> Ints:
        """The latest events that were seen while not learning; the last is in progress."""
        return joined(self._moment.passing, self.width)

    def channel(self, name: str) -> Channel:
        """The channel of that name."""
        return named(self.channels, name)

    def cells_of(self, categories: Sequence[int]) -> Ints:
        """Every cell that is in one of the categories, by rising id. An old id resolves."""
        survivors = self._moment.filing.resolve_many(np.array(categories, np.int64))
        return self._moment.filing.cells_of(survivors[survivors >= 0])

    def labelled(self, label: str) -> list[int]:
        """The categories that have this label."""
        return [category for category, text in self.labels.items() if text == label]

    def derived(self, key: str, make: Callable[[], Item]) -> Item:
        """An object, such as a cache, that is kept until another file takes this one's place."""
        kept = self._moment.derived
        found: Item = kept[key] if key in kept else kept.setdefault(key, make())
        return found

    def latest(self, key: str, state: object, make: Callable[[], Item]) -> Item:
        """What `make` gives, which is kept for as long as it is asked for with an equal state."""
        kept: tuple[object, Item] | None = self._moment.derived.get(key)
        if not kept or kept[0] != state:
            kept = self._moment.derived[key] = state, make()
        return kept[1]

    def spans(self, choice: Choice) -> Iterator[tuple[int, int]]:
        """Ranges of ids, highest first, that hold every event which passes."""
        for part in reversed(self.unsaved.parts):
            yield int(part[0, ID]), int(part[-1, ID])
        yield from blocks.spans(self.db, self.width, self.last_saved, choice.seek)

    def spans_in_order(self, choice: Choice) -> list[tuple[int, int]]:
        """Like `spans`, by the times at which episodes began, and within an episode by id."""
        starts = episodes.starts(self.db)
        starts |= {episode.first_event: episode.start for episode in self.unsaved.episodes.values()}
        spans = np.array(list(self.spans(choice))[::-1], np.int64).reshape(-1, 2)
        firsts = sorted(starts)
        lasts = [*(first - 1 for first in firsts[1:]), LATEST]
        order = sorted(range(len(firsts)), key=lambda index: starts[firsts[index]])
        found = []
        for _, run in groupby(enumerate(order), lambda pair: pair[1] - pair[0]):
            indexes = [index for _, index in run]
            first, last = firsts[indexes[0]], lasts[indexes[-1]]
            some = spans[spans[:, 1].searchsorted(first) : spans[:, 0].searchsorted(last, "right")]
            found += [(low, high) for low, high in some.clip(first, last).tolist()]
        return found

    def latest_first(self, choice: Choice) -> Iterator[Ints]:
        """The events that pass, in parts from the highest ids down; within a part, ids rise."""
        for span in self.spans(choice):
            if len(rows := choice.passing(self.between(*span))):
                yield rows

    def in_time_order(self, choice: Choice, *, latest_first: bool) -> Iterator[Ints]:
        """The events that pass, in parts: as in `spans_in_order`, or by their falling ends."""
        if not latest_first:
            parts = (choice.passing(self.between(*span)) for span in self.spans_in_order(choice))
            yield from filter(len, parts)
            return
        waiting = [choice.passing(part) for part in self.recent]
        saved = blocks.spans_by_time(self.db, self.width, choice.seek(self.last_saved), choice.seek)
        for span in chain(saved, [Span(0, -1, -LATEST - 1, -LATEST - 1)]):
            # No event that is still unread is later than this span's end, or as late and newer.
            ready = [
                (part[:, END] > span.latest)
                | (part[:, END] == span.latest) & (part[:, ID] > span.last)
                for part in waiting
            ]
            rows = joined(
                [part[mask] for part, mask in zip(waiting, ready, strict=True)], self.width
            )
            if len(rows):
                yield rows[np.lexsort((rows[:, ID], rows[:, END]))[::-1]]
            waiting = [
                part[~mask] for part, mask in zip(waiting, ready, strict=True) if not mask.all()
            ]
            if span.last >= 0:
                waiting.append(choice.passing(self.between(span.first, span.last)))

    def between(self, first: int, last: int) -> Ints:
        """The events whose ids lie in [first, last]."""
        parts = []
        if first <= self.last_saved:
            parts.append(
                blocks.read_between(self.db, self.width, first, min(last, self.last_saved))
            )
        if last > self.last_saved:
            parts += [between(part, first, last) for part in self.recent]
        return joined(parts, self.width)

    def these(self, ids: Ints) -> Ints:
        """Those of the given events that exist, by rising id."""
        ids = np.sort(ids)
        count = ids.searchsorted(self.last_saved, "right")
        saved = blocks.read_these(self.db, self.width, ids[:count])
        if count == len(ids):
            return saved
        return joined([saved, *(among(part, ids[count:]) for part in self.recent)], self.width)

    def first_saved_from(self, first: int) -> int:
        """The lowest id from `first` on that a saved event may have, or -1."""
        found = blocks.first_from(self.db, first)
        return found if found <= self.last_saved else -1

    def time_seeker(self, since: int, until: int) -> Seeker:
        """Finds the saved events that overlap a range of time."""
        return partial(blocks.seek_time, self.db, since, until)

    def cell_seeker(self, cells: Ints) -> Seeker:
        """Finds the saved events in these cells."""
        return partial(blocks.seek_cells, self.db, json.dumps(cells.tolist()))

    def episode_filter(self, **fields: Any) -> tuple[Seeker, Callable[[Ints], Mask]]:
        """A seeker and a test for the events of the episodes that have these fields."""
        unsaved = self._unsaved_like(fields)
        # Episodes above `highest` need no second look while the ids asked for fall.
        asked, highest = LATEST, LATEST

        def seek(upper: int) -> int:
            nonlocal asked, highest
            highest, last = episodes.last_like(
                self.db, fields, highest if upper <= asked else LATEST, upper
            )
            asked = upper
            return max([last, *(e.last_event for e in unsaved if e.first_event <= upper)])

        def test(rows: Ints) -> Mask:
            owners = set(rows[:, EPISODE].tolist()) - self.unsaved.episodes.keys()
            stored = episodes.all_like(self.db, fields, list(owners)) if owners else []
            return np.isin(rows[:, EPISODE], [*stored, *(episode.id for episode in unsaved)])

        return seek, test

    def episode_spans(self, **fields: Any) -> list[tuple[int, int]]:
        """The first and last event of each episode that has these fields."""
        stored = episodes.spans_like(self.db, fields)
        return [
            *((first, last) for key, first, last in stored if key not in self.unsaved.episodes),
            *((each.first_event, each.last_event) for each in self._unsaved_like(fields)),
        ]

    def episodes(self, ids: Sequence[int] | None = None) -> dict[int, Episode]:
        """Those of the given episodes that have events, or all of them, by when they began."""
        unsaved = self.unsaved.episodes
        found = dict(unsaved) if ids is None else {k: unsaved[k] for k in ids if k in unsaved}
        for stored, forgotten in episodes.read(self.db, ids):
            episode = unsaved.get(stored.id, stored)
            if forgotten:
                episode = replace(episode, event_count=episode.event_count - forgotten)
            if episode.first_event < self.counters.next_event:  # The file may be ahead.
                found[episode.id] = episode
        ordered = sorted(found.values(), key=lambda episode: (episode.start, episode.id))
        return {episode.id: episode for episode in ordered if episode.event_count > 0}

    def maps_of(self, rows: Ints) -> Ints:
        """The map of each event."""
        if len(self.maps) == 1:
            return np.zeros(len(rows), np.int64)
        keys, places = np.unique(rows[:, EPISODE], return_inverse=True)
        owners = self._owners(keys.tolist())
        return np.array([owners[key][0] for key in keys.tolist()], np.int64)[places]

    def events(self, rows: Ints) -> list[Event]:
        """Rows as events."""
        headers, ids = rows[:, : COUNT + 1].tolist(), rows[:, ID].tolist()
        owners = self._owners(list({header[EPISODE] for header in headers}))
        words = attachments.words_of(self.db, self.attachments, ids)
        pictured = attachments.pictured(self.db, self.attachments, ids)
        categories = self._categories([header[CELL] for header in headers])
        events: list[Event] = []
        for first in range(0, len(rows), _EVENTS_BETWEEN_TURNS):
            if first:
                time.sleep(0)  # The thread that observes may be waiting for the GIL.
            some = slice(first, first + _EVENTS_BETWEEN_TURNS)
            present = channels_in(rows[some].copy(), self.columns.slices)
            events += [
                Event(
                    *(key, category, self.labels.get(category, ""), episode, start, end, count),
                    *(features, key == self.unsaved.in_progress, *owners[episode]),
                    *(words.get(key, ()), key in pictured),
                )
                for (key, episode, _, start, end, count), category, features in zip(
                    headers[some], categories[some], present, strict=True
                )
            ]
        return events

    def table(self, rows: Ints) -> EventTable:
        """Rows as a table."""
        features = features_of(rows)
        return EventTable(
            rows[:, ID],
            self.categories_of(rows[:, CELL]),
            rows[:, EPISODE],
            rows[:, START],
            rows[:, END],
            rows[:, COUNT],
            {name: features[:, place] for name, place in self.columns.slices.items()},
        )

    def totals(self) -> tuple[int, int, int | None, int | None]:
        """The numbers of events and of episodes, and the earliest and latest stamp."""
        first, sums = blocks.totals_before(self.db, self.last_saved)
        if len(rows := self.between(first, LATEST)):
            sums.append((len(rows), int(rows[:, START].min()), int(rows[:, END].max())))
        unsaved = list(self.unsaved.episodes)
        stored = episodes.count(self.db, self.counters.next_event, unsaved)
        return (
            sum(count for count, _, _ in sums),
            stored + len(self.episodes(unsaved)),
            min((start for _, start, _ in sums), default=None),
            max((end for _, _, end in sums), default=None),
        )

    def history(self) -> History:
        """The latest changes to the set of categories."""
        unsaved = np.array(self._moment.history, np.int64).reshape(-1, store.HISTORY_FIELDS)
        end = self.counters.changes - len(unsaved)
        rows = np.concatenate([store.read_log(self.db, "history", end, unsaved.shape[1]), unsaved])
        history = History(*rows.T)
        if len(rows) == self.counters.changes:
            return history
        return replace(history, earlier=self.counters.categories - int(history.sizes[-1:].sum()))

    def _unsaved_like(self, fields: dict[str, Any]) -> list[Episode]:
        return [
            episode
            for episode in self.unsaved.episodes.values()
            if all(getattr(episode, name) == value for name, value in fields.items())
        ]

    def _categories(self, cells: list[int]) -> list[int]:
        known: dict[int, int] = self.latest("categories", self._moment.filing, dict)
        if missing := [cell for cell in cells if cell not in known]:
            known.update(zip(missing, self.categories_of(missing).tolist(), strict=True))
        return [known[cell] for cell in cells]

    def _owners(self, keys: list[int]) -> dict[int, tuple[int, str]]:
        """The map and the robot of episodes, which never change. Passing events have ours."""
        known: dict[int, tuple[int, str]] = self.derived("owners", dict)
        if missing := [key for key in keys if key not in known and key >= 0]:
            known.update({e.id: (e.map, e.robot) for e in self.episodes(missing).values()})
        return {key: known.get(key) or (self.map, self.robot) for key in keys}


def named(channels: Sequence[Channel], name: str) -> Channel:
    """The channel of that name, or a ValueError."""
    for channel in channels:
        if channel.name == name:
            return channel
    raise ValueError(f"unknown channel {name!r:.60}; there are {[c.name for c in channels]}")
