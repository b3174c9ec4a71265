"""What can be asked of a memory."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.checks import integer
from sdrn_memory.core.errors import NotFoundError
from sdrn_memory.core.limits import (
    LATEST,
    MAX_CUE_LENGTH,
    MAX_CUE_OFFSET,
    MAX_RESULTS,
    MAX_UPCOMING,
)
from sdrn_memory.memory.recall import search, sequences
from sdrn_memory.memory.recall.cache import Cache
from sdrn_memory.memory.recall.choice import Choice
from sdrn_memory.memory.recall.cue import Cue, checked
from sdrn_memory.memory.recall.filters import Filters, choose, listed
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.records import Episode, EpisodeHit, Event, EventTable, Hit
from sdrn_memory.memory.storage.rows import CELL, EPISODE, ID, features_of, joined

if TYPE_CHECKING:
    from typing_extensions import Unpack

# With no cue, episodes are recalled by this many of the latest events.
_EVENTS_AS_CUE = 64


class Questions:
    """The reading half of `Memory`. Unsaved events count, and so does the one in progress."""

    def __init__(self, view: Callable[[], AbstractContextManager[View]]) -> None:
        self._view = view

    def recall(
        self,
        cue: Mapping[str, Any] | None = None,
        *,
        limit: int = 10,
        offset: int = 0,
        **filters: "Unpack[Filters]",
    ) -> list[Hit]:
        """The events most like a cue on any of the channels, or with no cue the latest.

        The keywords of `Filters` narrow the search. `limit` (at most 1,000) and `offset` (with
        a cue, at most 10,000) give a page. Events that have no channel of the cue are left out.
        """
        limit = integer("limit", limit, 1, MAX_RESULTS)
        with self._view() as view:
            choice = choose(view, filters)
            if not (given := _given(cue)):
                offset = integer("offset", offset, 0, LATEST)
                parts = view.in_time_order(choice, latest_first=True)
                rows = _page(parts, view.width, offset, limit)
                return [Hit(1.0, {}, True, event) for event in view.events(rows)]
            offset = integer("offset", offset, 0, MAX_CUE_OFFSET)
            vectors = {name: checked(view.channel(name), v) for name, v in given.items()}
            if vectors.keys().isdisjoint(view.columns.slices):
                return []
            probe = Cue(view, vectors, choice.map)
            rows, distances = search.nearest(view, probe, choice, offset + limit)
            rows, scores = rows[offset:], _score(distances[offset:]).tolist()
            hits = []
            for score, row, event in zip(
                scores,
                _score(probe.channel_distances(rows)).tolist(),
                view.events(rows),
                strict=True,
            ):
                each = {n: s for n, s in zip(probe.places, row, strict=True) if s == s}
                hits.append(Hit(score, each, min(each.values()) >= 0.5, event))
            return hits

    def recall_episodes(
        self, cue: Mapping[str, Any] | None = None, *, limit: int = 10
    ) -> list[EpisodeHit]:
        """The episodes that hold a stretch like the cue, best first, and what came next in each.

        The cue has a row for each step, oldest first, in any of the channels. It may be a
        fragment, noisy and at another speed. With no cue, the latest events of the episode in
        progress are matched against the other episodes.
        """
        limit = integer("limit", limit, 1, MAX_RESULTS)
        with self._view() as view:
            given = _given(cue)
            excluded = -1 if given else view.unsaved.open_episode
            steps = _steps(view, given) if given else _latest_steps(view)
            if steps.keys().isdisjoint(view.columns.slices):
                return []
            probe = Cue(view, steps)
            ends, costs = sequences.best_episodes(
                view,
                probe,
                limit,
                excluded,
                view.derived("tracks", lambda: Cache(sequences.TRACK_CACHE_BYTES)),
            )
            owners = dict(view.these(ends)[:, [ID, EPISODE]].tolist())
            episodes = view.episodes(list(owners.values()))
            hits = []
            for end, score in zip(ends.tolist(), _score(costs).tolist(), strict=True):
                # A reader's cache may hold what the file's writer has since forgotten.
                if episode := episodes.get(owners.get(end, -1)):
                    rows = view.between(end, min(end + MAX_UPCOMING, max(end, episode.last_event)))
                    matched, *upcoming = view.events(rows)
                    hits.append(EpisodeHit(score, episode, matched, upcoming))
            return hits

    def next_categories(
        self, category: int | None = None, *, limit: int = 10
    ) -> list[tuple[int, float]]:
        """The categories that have followed this one, likeliest first, with their probabilities.

        By default, those that follow the category of the latest event.
        """
        limit = integer("limit", limit, 1, MAX_RESULTS)
        with self._view() as view:
            if category is None:
                latest = next(view.latest_first(Choice()), None)
                category = -1 if latest is None else int(view.categories_of(latest[-1:, CELL])[0])
                if category < 0:
                    return []
            counts = sequences.successors(view, category)
        ranked = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
        return [(following, count / counts.total()) for following, count in ranked[:limit]]

    def events(
        self, *, limit: int | None = None, offset: int = 0, **filters: "Unpack[Filters]"
    ) -> list[Event]:
        """The events that pass the `Filters`, in the order in which they happened."""
        limit = LATEST if limit is None else integer("limit", limit, 1, LATEST)
        offset = integer("offset", offset, 0, LATEST)
        with self._view() as view:
            choice = choose(view, filters)
            parts = view.in_time_order(choice, latest_first=False)
            return view.events(_page(parts, view.width, offset, limit))

    def event_tables(self, **filters: "Unpack[Filters]") -> Iterator[EventTable]:
        """Like `events`, as arrays of about half a megabyte at a time, for any number of events."""
        if (categories := filters.get("categories")) is not None:
            filters["categories"] = listed(categories)
        with self._view() as view:
            spans = view.spans_in_order(choose(view, filters))
        for span in spans:
            # The file is not held while the caller works.
            with self._view() as view:
                table = view.table(choose(view, filters).passing(view.between(*span)))
            if len(table):
                yield table

    def episodes(self) -> list[Episode]:
        """Every episode that has events, oldest first."""
        with self._view() as view:
            return list(view.episodes().values())

    def episode(self, id: int) -> Episode:
        """The episode with this id; NotFoundError if it has no events."""
        id = integer("episode", id, 0, LATEST)
        with self._view() as view:
            if found := view.episodes([id]).get(id):
                return found
        raise NotFoundError(f"there is no episode {id}")


def _score(distances: Floats) -> Floats:
    return 1 / (1 + distances / 0.01)


def _given(cue: Mapping[str, Any] | None) -> dict[str, Any]:
    if cue is not None and not isinstance(cue, Mapping):
        raise ValueError(f"a cue maps channel names to values; got {type(cue).__name__} instead")
    given = {name: values for name, values in (cue or {}).items() if values is not None}
    if cue and not given:
        raise ValueError("every channel of the cue is None")
    return given


def _steps(view: View, given: dict[str, Any]) -> dict[str, Floats]:
    steps = {name: view.channel(name).matrix(values) for name, values in given.items()}
    lengths = {name: len(rows) for name, rows in steps.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"the cue's channels differ in their number of steps: {lengths}")
    integer("the cue's number of steps", max(lengths.values()), 1, MAX_CUE_LENGTH)
    return steps


def _latest_steps(view: View) -> dict[str, Floats]:
    """The latest events of the episode in progress, in the weighted channels of the last one."""
    if not (episode := view.unsaved.episodes.get(view.unsaved.open_episode)):
        return {}
    first = max(episode.first_event, episode.last_event - _EVENTS_AS_CUE + 1)
    features = features_of(view.between(first, episode.last_event))
    if not len(features):
        return {}
    channels = view.channels
    places = {c.name: view.columns.slices.get(c.name) for c in channels if c.weight}
    shared = {
        name: features[:, place]
        for name, place in places.items()
        if place and not np.isnan(features[-1, place.start])
    }
    complete = np.ones(len(features), np.bool_)
    for values in shared.values():
        complete &= ~np.isnan(values[:, 0])
    return {name: values[complete] for name, values in shared.items()}


def _page(parts: Iterator[Ints], width: int, offset: int, limit: int) -> Ints:
    kept = []
    for part in parts:
        if offset < len(part):
            kept.append(part[offset : offset + min(limit, len(part))])
            limit -= len(kept[-1])
            if not limit:
                break
        offset = max(0, offset - len(part))
    return joined(kept, width)
