"""One instant of a memory's events, saved or not, and the filters that choose among them."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypedDict

import numpy as np

from sdrn_memory.memory import blocks, limits
from sdrn_memory.memory.blocks import SHELF_BITS, Mask
from sdrn_memory.memory.database import select
from sdrn_memory.memory.limits import EARLIEST, LATEST
from sdrn_memory.memory.live import Live
from sdrn_memory.memory.records import Episode, Event, EventTable
from sdrn_memory.memory.rows import (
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
from sdrn_memory.networks.channels import Channel, Floats, Ints, integer, number

_EPISODES = """SELECT id, label, outcome, earliest, latest, first_event, last_event, forgotten
    FROM episodes"""
_LAST_OF_BLOCK = "SELECT last_event FROM blocks WHERE id <= ({}) ORDER BY id DESC LIMIT 1"
_SEEK_CATEGORIES = _LAST_OF_BLOCK.format(
    """SELECT max((SELECT max(block) FROM visits WHERE category = value AND block <= ?1))
    FROM json_each(?2)"""
)
_SEEK_TIME = f"""SELECT last_event FROM shelves CROSS JOIN blocks
    WHERE shelves.id <= ?1 >> {SHELF_BITS} AND shelves.latest >= ?2 AND shelves.earliest <= ?3
    AND blocks.id BETWEEN shelves.id << {SHELF_BITS}
    AND min(?1, (shelves.id + 1 << {SHELF_BITS}) - 1)
    AND blocks.latest >= ?2 AND blocks.earliest <= ?3
    ORDER BY shelves.id DESC, blocks.id DESC LIMIT 1"""


class Filters(TypedDict, total=False):
    """The keywords that choose events. They combine, and None means "any".

    Attributes:
        since, until: The event overlaps [since, until], in nanoseconds.
        near: (channel, centre, radius): its mean lies within the radius, in the channel's own
            units. A centre shorter than the channel stands for the leading dimensions.
        categories: It is in one of these; an old id resolves.
        label: Its category or its episode has this label.
        episode: It is in the episode with this id.
        outcome: Its episode ended with this outcome.
    """

    since: int | None
    until: int | None
    near: tuple[str, Any, float] | None
    categories: Iterable[int] | int | None
    label: str | None
    episode: int | None
    outcome: str | None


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

    def choose(self, filters: Filters) -> Choice:
        """Check the filters and make them ready."""
        if unknown := filters.keys() - Filters.__annotations__.keys():
            raise ValueError(f"{min(unknown)!r} is no filter: use {list(Filters.__annotations__)}")
        choice = Choice()
        since, until = filters.get("since"), filters.get("until")
        if since is not None or until is not None:
            self._by_time(
                choice,
                EARLIEST if since is None else limits.stamp("since", since),
                LATEST if until is None else limits.stamp("until", until),
            )
        if (near := filters.get("near")) is not None:
            choice.tests.append(self._near(near))
        if (categories := filters.get("categories")) is not None:
            seek, test = self._in_categories(listed(categories))
            choice.seekers.append(seek)
            choice.tests.append(test)
        if label := limits.text("label", filters.get("label")):
            self._by_label(choice, label)
        if (episode := filters.get("episode")) is not None:
            self._by_episode(choice, integer("episode", episode, 0, LATEST))
        if outcome := limits.text("outcome", filters.get("outcome")):
            seek, test = self._in_episodes("outcome", outcome)
            choice.seekers.append(seek)
            choice.tests.append(test)
        return choice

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
            query = f"{_EPISODES} WHERE id IN (SELECT value FROM json_each(?))"
            rows = select(self.db, "ittiiiii", query, json.dumps(ids))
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
        last_block = "coalesce((SELECT max(id) FROM blocks WHERE id <= ?1), 0)"
        query = f"""SELECT sum(events), min(earliest), max(latest) FROM blocks
            WHERE id < {last_block} GROUP BY NULL"""
        sums = select(self.db, "iii", query, self.last_saved)
        first = self._highest(f"SELECT {last_block}", self.last_saved)
        if len(rows := self.between(first, LATEST)):
            sums.append((len(rows), int(rows[:, START].min()), int(rows[:, END].max())))
        unsaved = list(self.unsaved.episodes)
        query = """SELECT count(*) FROM episodes WHERE min(last_event, ?) - first_event >= forgotten
            AND id NOT IN (SELECT value FROM json_each(?))"""
        episodes = self._highest(query, self.last_saved, json.dumps(unsaved))
        return (
            sum(count for count, _, _ in sums),
            episodes + len(self.episodes(unsaved)),
            min((start for _, start, _ in sums), default=None),
            max((end for _, _, end in sums), default=None),
        )

    def _highest(self, query: str, *values: object) -> int:
        found = select(self.db, "i", query, *values)
        return int(found[0][0]) if found else -1

    def _by_time(self, choice: Choice, since: int, until: int) -> None:
        if since > until:
            raise ValueError(f"since ({since}) is later than until ({until})")
        choice.seekers.append(lambda upper: self._highest(_SEEK_TIME, upper, since, until))
        choice.tests.append(lambda rows: (rows[:, END] >= since) & (rows[:, START] <= until))

    def _by_episode(self, choice: Choice, key: int) -> None:
        episode = self.episodes([key]).get(key)
        first, last = (episode.first_event, episode.last_event) if episode else (0, -1)
        choice.seekers.append(lambda upper: last if upper >= first else -1)
        choice.tests.append(lambda rows: rows[:, EPISODE] == key)

    def _by_label(self, choice: Choice, label: str) -> None:
        with self.live.lock:
            labels = self.live.network.labels()
        named = [category for category, text in labels.items() if text == label]
        seek_category, in_category = self._in_categories(named)
        seek_episode, in_episode = self._in_episodes("label", label)
        choice.seekers.append(lambda upper: max(seek_category(upper), seek_episode(upper)))
        choice.tests.append(lambda rows: in_category(rows) | in_episode(rows))

    def _near(self, near: tuple[str, Any, float]) -> Callable[[Ints], Mask]:
        if not isinstance(near, Sequence) or len(near) != 3:
            raise ValueError("near must be (channel, centre, radius)")
        channel = self.live.channel(near[0])
        centre: Floats = Channel(channel.name).vector(near[1])
        radius = number("radius", near[2], 0)
        if not (place := self.columns.slices.get(channel.name)):
            return lambda rows: np.zeros(len(rows), np.bool_)
        if len(centre) > place.stop - place.start:
            channel.vector(centre)
        leading = slice(place.start, place.start + len(centre))
        return lambda rows: np.linalg.norm(features_of(rows)[:, leading] - centre, axis=1) <= radius

    def _in_categories(self, ids: list[int]) -> tuple[Callable[[int], int], Callable[[Ints], Mask]]:
        with self.live.lock:
            aliases = self.live.aliases(ids)
        listing = json.dumps(aliases.tolist())
        return (
            lambda upper: self._highest(_SEEK_CATEGORIES, upper, listing),
            lambda rows: is_among(rows[:, CATEGORY], aliases),
        )

    def _in_episodes(
        self, key: str, text: str
    ) -> tuple[Callable[[int], int], Callable[[Ints], Mask]]:
        """Choose by an episode's "label" or "outcome"."""
        unsaved = self.unsaved.episodes
        fitting = [episode for episode in unsaved.values() if getattr(episode, key) == text]
        stored = f"FROM episodes WHERE {key} != '' AND {key} = ?1 AND first_event <= ?2"
        latest = f"SELECT last_event {stored} ORDER BY first_event DESC LIMIT 1"
        lowest = "coalesce((SELECT first_event FROM episodes WHERE id = ?3), 0)"
        within = f"SELECT id {stored} AND first_event >= {lowest}"

        def seek(upper: int) -> int:
            ends = [episode.last_event for episode in fitting if episode.first_event <= upper]
            return max([self._highest(latest, text, upper), *ends])

        def test(rows: Ints) -> Mask:
            keys = [episode.id for episode in fitting]
            if len(rows):
                bounds = int(rows[:, ID].max()), int(rows[:, EPISODE].min())
                found = select(self.db, "i", within, text, *bounds)
                keys += [key for (key,) in found if key not in unsaved]
            return is_among(rows[:, EPISODE], np.array(sorted(keys), np.int64))

        return seek, test


def listed(categories: Iterable[int] | int) -> list[int]:
    """One category id, or several, as a list."""
    several = categories if isinstance(categories, Iterable) else [categories]
    return [integer("a category id", category, 0, LATEST) for category in several]


def is_among(values: Ints, rising: Ints) -> Mask:
    """Which values are in a sorted array."""
    if not len(rising):
        return np.zeros(len(values), np.bool_)
    found: Mask = rising.take(rising.searchsorted(values), mode="clip") == values
    return found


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
    events = []
    for (key, episode, category, start, end, count), row in zip(
        rows[:, :FEATURES].tolist(), features, strict=True
    ):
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
