"""What can be asked of a memory."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.checks import integer, number
from sdrn_memory.core.errors import NotFoundError
from sdrn_memory.core.limits import LATEST, MAX_CUE_LENGTH, MAX_CUE_OFFSET, MAX_RESULTS
from sdrn_memory.memory.recall.answers import Change, Location
from sdrn_memory.memory.recall.cue import checked
from sdrn_memory.memory.recall.filters import Filters, choose, listed
from sdrn_memory.memory.recall.hits import best_hits
from sdrn_memory.memory.recall.places.changes import ChangeWatch, changes
from sdrn_memory.memory.recall.places.locate import locate
from sdrn_memory.memory.recall.places.revisit import RevisitFilter
from sdrn_memory.memory.recall.places.trail import present
from sdrn_memory.memory.recall.sequences import attempts
from sdrn_memory.memory.recall.sequences.successors import successors
from sdrn_memory.memory.recall.text import prepare, search_text
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.records import Episode, EpisodeHit, Event, EventTable, Hit
from sdrn_memory.memory.storage.rows import CELL, joined
from sdrn_memory.vision import as_vector
from sdrn_memory.vision.images import is_image

if TYPE_CHECKING:
    from typing_extensions import Unpack

_RECOGNIZED = 0.5


class Questions:
    """The reading half of `Memory`. Unsaved events count, and so does the one in progress."""

    def __init__(self, view: Callable[[], AbstractContextManager[View]]) -> None:
        self._view = view

    def recall(
        self,
        cue: Mapping[str, Any] | None = None,
        *,
        text: str | None = None,
        min_score: float | None = None,
        limit: int = 10,
        offset: int = 0,
        **filters: "Unpack[Filters]",
    ) -> list[Hit]:
        """The events most like a cue on any of the channels, or a text; with neither, the latest.

        The keywords of `Filters` narrow the search. `limit` (at most 1,000) and `offset` (with
        a cue, at most 10,000) give a page. Events that have no channel of the cue are left out,
        and so are those below `min_score`, which takes the place of 0.5 in `recognized`.
        """
        limit, least = integer("limit", limit, 1, MAX_RESULTS), _least(min_score)
        given = self._given(cue)
        if given and text is not None:
            raise ValueError("recall takes a cue or a text, not both")
        offset = integer("offset", offset, 0, MAX_CUE_OFFSET if given or text else LATEST)
        text_cue = None if text is None else prepare(text, self._layouts())
        with self._view() as view:
            choice = choose(view, filters)
            values = {name: checked(view.channel(name), each) for name, each in given.items()}
            if text_cue:
                hits = search_text(view, text_cue, choice, offset + limit)[offset:]
                hits = [replace(hit, recognized=hit.score >= least) for hit in hits]
            elif not values:
                parts = view.in_time_order(choice, latest_first=True)
                events = view.events(_page(parts, view.width, offset, limit))
                hits = [Hit(1.0, {}, True, event) for event in events]
            else:
                hits = best_hits(view, values, choice, slice(offset, offset + limit), least)
        return hits if min_score is None else [hit for hit in hits if hit.score >= least]

    def revisit(
        self, *, channels: Iterable[str] | str | None = None, min_score: float | None = None
    ) -> Hit | None:
        """The earlier moment that the present repeats, judged by the recent stream.

        The score is the chance that this is that moment and not a new place. `channels` are by
        default those with a weight. None if all events are of the moments just past, or if the
        best is below `min_score`, which takes the place of 0.5 in `recognized`.
        """
        least = _least(min_score)
        with self._view() as view:
            if channels is None:
                names = [channel.name for channel in view.channels if channel.weight]
            else:
                asked = [channels] if isinstance(channels, str) else channels
                names = [view.channel(name).name for name in asked]
            sized = [name for name in view.columns.slices if name in names]
            hit = view.derived("revisit", RevisitFilter).revisit(view, sized, least)
        return hit if min_score is None or (hit and hit.recognized) else None

    def changes(
        self, *, limit: int = 10, offset: int = 0, **filters: "Unpack[Filters]"
    ) -> list[Change]:
        """What differed from how it was seen from there before, latest first.

        The `Filters` choose the events that are looked at. A thing is listed once for each pass
        on which it was still a change. ValueError unless the memory has a place channel.
        """
        limit = integer("limit", limit, 1, MAX_RESULTS)
        offset = integer("offset", offset, 0, MAX_CUE_OFFSET)
        with self._view() as view:
            return changes(view, filters, offset, limit)

    def watch_changes(self) -> ChangeWatch:
        """An object whose `poll()` gives each change once, as it comes into sight from now on."""
        return ChangeWatch(self._view)

    def locate(self, target: str | int) -> Location:
        """A pose at which the robot stood: where a label was given, or well inside a category.

        NotFoundError if there is no such place, and ValueError if there is no place channel.
        """
        with self._view() as view:
            return locate(view, target)

    def recall_episodes(
        self, cue: Mapping[str, Any] | None = None, *, limit: int = 10, **filters: "Unpack[Filters]"
    ) -> list[EpisodeHit]:
        """The episodes that hold a stretch like the cue, best first, and what came next in each.

        The cue has a row for each step, oldest first, in any of the channels. It may be a
        fragment, noisy and at another speed. With no cue, the latest events of the episode in
        progress are matched against the other episodes. Only events that pass the `Filters` are
        matched; during a marked episode, `marked` is True unless it or `episode` is given.
        """
        limit = integer("limit", limit, 1, MAX_RESULTS)
        with self._view() as view:
            return attempts.episode_hits(view, _steps(view, cue), filters, limit)

    def outcomes(
        self, cue: Mapping[str, Any] | None = None, **filters: "Unpack[Filters]"
    ) -> dict[str, float]:
        """The likelihood of each outcome, likeliest first, by a vote of `recall_episodes`.

        Empty if no like episode has an outcome.
        """
        with self._view() as view:
            return attempts.outcomes(view, _steps(view, cue), filters)

    def next_categories(
        self, category: int | None = None, *, limit: int = 10
    ) -> list[tuple[int, float]]:
        """The categories that have followed this one, likeliest first, with their probabilities.

        By default, those that follow the present category.
        """
        limit = integer("limit", limit, 1, MAX_RESULTS)
        with self._view() as view:
            if category is None:
                category = int(view.categories_of(present(view)[:, CELL]).max(initial=-1))
                if category < 0:
                    return []
            return successors(view, category)[:limit]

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
            spans = view.spans_in_order(choose(view, filters, indexed=False))
        for span in spans:
            # The file is not held while the caller works.
            with self._view() as view:
                choice = choose(view, filters, indexed=False)
                table = view.table(choice.passing(view.between(*span)))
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

    def _given(self, cue: Mapping[str, Any] | None) -> dict[str, Any]:
        """Images become embeddings outside any view, since a model may take seconds to load."""
        given = _present(cue)
        if not any(map(is_image, given.values())):
            return given
        layouts = self._layouts()
        return {name: as_vector(value, layouts.get(name, {})) for name, value in given.items()}

    def _layouts(self) -> Mapping[str, Mapping[str, Any]]:
        with self._view() as view:
            return view.layouts


def _least(min_score: float | None) -> float:
    return _RECOGNIZED if min_score is None else number("min_score", min_score, 0, 1)


def _present(cue: Mapping[str, Any] | None) -> dict[str, Any]:
    if cue is not None and not isinstance(cue, Mapping):
        raise ValueError(f"a cue maps channel names to values; got {type(cue).__name__} instead")
    given = {name: values for name, values in (cue or {}).items() if values is not None}
    if cue and not given:
        raise ValueError("every channel of the cue is None")
    return given


def _steps(view: View, cue: Mapping[str, Any] | None) -> dict[str, Floats] | None:
    if not (given := _present(cue)):
        return None
    steps = {name: checked(view.channel(name), each, steps=True) for name, each in given.items()}
    lengths = {name: len(rows) for name, rows in steps.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"the cue's channels differ in their number of steps: {lengths}")
    integer("the cue's number of steps", max(lengths.values()), 1, MAX_CUE_LENGTH)
    return steps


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
