"""The filters that choose among events, and how each finds the blocks worth reading."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, TypedDict

import numpy as np

from sdrn_memory.core import checks
from sdrn_memory.core.arrays import Floats, Ints, Mask
from sdrn_memory.core.channel import Channel
from sdrn_memory.core.checks import integer, number
from sdrn_memory.core.limits import EARLIEST, LATEST
from sdrn_memory.memory.recall.choice import Choice, Filter, edges_of
from sdrn_memory.memory.recall.cue import point_size
from sdrn_memory.memory.recall.index.runs import during, usable_runs
from sdrn_memory.memory.recall.index.search import Search
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.storage.rows import CELL, END, EPISODE, START, features_of

_NOTHING = Filter(lambda rows: np.zeros(len(rows), np.bool_), lambda _: -1, lambda: edges_of([]))


class Filters(TypedDict, total=False):
    """The keywords that choose events. They combine, and None means "any".

    Attributes:
        since, until: The event overlaps [since, until], in nanoseconds.
        near: (channel, centre, radius): it lies within the radius, in the channel's own
            units. A centre shorter than the channel stands for the leading dimensions. A place is
            in the map that `map` names, or else in the present one.
        categories: It is in one of these; an old id resolves.
        label: Its category or its episode has this label.
        episode: It is in the episode with this id.
        outcome: Its episode ended with this outcome.
        robot, map: Its episode is of this robot, or in the map with this id.
        marked: Its episode was marked, or was not.
    """

    since: int | None
    until: int | None
    near: tuple[str, Any, float] | None
    categories: Iterable[int] | int | None
    label: str | None
    episode: int | None
    outcome: str | None
    robot: str | None
    map: int | None
    marked: bool | None


def choose(view: View, filters: Filters, *, indexed: bool = True) -> Choice:
    """Check the filters and make them ready for a view. Unless `indexed`, they need no kernel."""
    if unknown := filters.keys() - Filters.__annotations__.keys():
        raise ValueError(f"{min(unknown)!r} is no filter: use {list(Filters.__annotations__)}")
    chosen = []
    since, until = filters.get("since"), filters.get("until")
    if since is not None or until is not None:
        since = EARLIEST if since is None else checks.stamp("since", since)
        until = LATEST if until is None else checks.stamp("until", until)
        chosen.append(_by_time(view, since, until))
    if (map := filters.get("map")) is not None:
        chosen.append(in_map(view, map := integer("map", map, 0, LATEST)))
    if (near := filters.get("near")) is not None:
        if not isinstance(near, Sequence) or len(near) != 3:
            raise ValueError("near must be (channel, centre, radius)")
        by_place = _by_place(view, channel := view.channel(near[0]), near[1], near[2])
        chosen.append(by_place if indexed else Filter(by_place.test))
        if channel.kind == "place" and map is None and len(view.maps) > 1:
            chosen.append(in_map(view, view.map))
    if (categories := filters.get("categories")) is not None:
        chosen.append(_by_category(view, listed(categories)))
    if label := checks.text("label", filters.get("label")):
        chosen.append(_by_label(view, label))
    if (episode := filters.get("episode")) is not None:
        chosen.append(_by_episode(view, integer("episode", episode, 0, LATEST)))
    if outcome := checks.text("outcome", filters.get("outcome")):
        chosen.append(_by_episodes(view, outcome=outcome))
    if robot := checks.text("robot", filters.get("robot")):
        chosen.append(_by_episodes(view, robot=robot))
    if (marked := filters.get("marked")) is not None:
        if not isinstance(marked, bool | np.bool_):
            raise ValueError(f"marked must be True or False, not {marked!r:.60}")
        chosen.append(_by_episodes(view, marked=bool(marked)))
    return Choice(tuple(chosen), map)


def in_map(view: View, map: int) -> Filter:
    """The events of a map."""
    return _by_episodes(view, map=map)


def outside_map(view: View, map: int) -> Filter:
    """The events of all other maps."""
    inside = in_map(view, map)
    return Filter(
        lambda rows: ~inside.test(rows),
        int,
        lambda: np.concatenate([[0], inside.edges(), [LATEST]]),
    )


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


def _by_time(view: View, since: int, until: int) -> Filter:
    if since > until:
        raise ValueError(f"since ({since}) is later than until ({until})")
    return Filter(
        lambda rows: (rows[:, END] >= since) & (rows[:, START] <= until),
        view.time_seeker(since, until),
        lambda: edges_of(during(view, since, until)),
    )


def _by_place(view: View, channel: Channel, centre: Any, radius: Any) -> Filter:
    centre, radius = Channel(channel.name).vector(centre), number("radius", radius, 0)
    if not (place := view.columns.slices.get(channel.name)):
        return _NOTHING
    if len(centre) > (size := place.stop - place.start):
        raise ValueError(f"channel {channel.name!r}: expected {size} values, got {len(centre)}")
    leading = slice(place.start, place.start + len(centre))

    def test(rows: Ints) -> Mask:
        near: Mask = np.linalg.norm(features_of(rows)[:, leading] - centre, axis=1) <= radius
        return near

    # The index does not hold these kinds in their own units.
    if channel.kind in ("scan", "embedding"):
        return Filter(test)
    runs, targets = usable_runs(view), {channel.name: _in_own_units(channel, centre)}
    firsts, squared = [run.first for run in runs], radius * radius

    @cache
    def within(run: int) -> Ints:
        return Search(view, runs, targets, edges_of([runs[run][1:3]])).within(squared)

    def seek(upper: int) -> int:
        for run in reversed(range(bisect_right(firsts, upper))):
            if upper > runs[run].last:
                break
            if count := within(run).searchsorted(upper, "right"):
                return int(within(run)[count - 1])
            upper = firsts[run] - 1
        return upper

    def edges() -> Ints:
        ids = Search(view, runs, targets).within(squared)
        return np.column_stack([ids, ids + 1]).ravel()

    return Filter(test, seek, edges)


def _in_own_units(channel: Channel, centre: Floats) -> Floats:
    target = np.zeros((3, point_size(channel)))
    given = min(len(centre), point_size(channel))
    target[0, :given], target[1, :given] = centre[:given], 1
    return target


def _by_category(view: View, categories: list[int]) -> Filter:
    cells = view.cells_of(categories)
    return Filter(lambda rows: is_among(rows[:, CELL], cells), view.cell_seeker(cells))


def _by_label(view: View, label: str) -> Filter:
    episodes = _by_episodes(view, label=label)
    if not (named := view.labelled(label)):
        return episodes
    categories = _by_category(view, list(named))
    if episodes.seek(LATEST) < 0:
        return categories
    return Filter(
        lambda rows: categories.test(rows) | episodes.test(rows),
        lambda upper: max(categories.seek(upper), episodes.seek(upper)),
    )


def _by_episode(view: View, key: int) -> Filter:
    if not (episode := view.episodes([key]).get(key)):
        return _NOTHING
    first, last = episode.first_event, episode.last_event
    return Filter(
        lambda rows: rows[:, EPISODE] == key,
        lambda upper: last if upper >= first else -1,
        lambda: edges_of([(first, last)]),
    )


def _by_episodes(view: View, **field: Any) -> Filter:
    """The events of the episodes that have this value in one field."""
    seek, test = view.episode_filter(**field)
    return Filter(test, seek, lambda: edges_of(view.episode_spans(**field)))
