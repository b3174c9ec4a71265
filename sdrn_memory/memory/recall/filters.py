"""The filters that choose among events, and how each finds the blocks worth reading."""

from collections.abc import Iterable, Sequence
from typing import Any, TypedDict

import numpy as np

from sdrn_memory.core import checks
from sdrn_memory.core.arrays import Ints, Mask
from sdrn_memory.core.channel import Channel
from sdrn_memory.core.checks import integer, number
from sdrn_memory.core.limits import EARLIEST, LATEST
from sdrn_memory.memory.recall.choice import Choice, Filter
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.storage.rows import CELL, END, EPISODE, START, features_of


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


def choose(view: View, filters: Filters) -> Choice:
    """Check the filters and make them ready for a view."""
    if unknown := filters.keys() - Filters.__annotations__.keys():
        raise ValueError(f"{min(unknown)!r} is no filter: use {list(Filters.__annotations__)}")
    chosen = []
    since, until = filters.get("since"), filters.get("until")
    if since is not None or until is not None:
        since = EARLIEST if since is None else checks.stamp("since", since)
        until = LATEST if until is None else checks.stamp("until", until)
        chosen.append(_by_time(view, since, until))
    if (near := filters.get("near")) is not None:
        chosen.append(_by_place(view, near))
    if (categories := filters.get("categories")) is not None:
        chosen.append(_by_category(view, listed(categories)))
    if label := checks.text("label", filters.get("label")):
        chosen.append(_by_label(view, label))
    if (episode := filters.get("episode")) is not None:
        chosen.append(_by_episode(view, integer("episode", episode, 0, LATEST)))
    if outcome := checks.text("outcome", filters.get("outcome")):
        chosen.append(view.episode_filter(outcome=outcome))
    return Choice(tuple(Filter(test, seek) for seek, test in chosen))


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


def _by_time(view: View, since: int, until: int) -> Any:
    if since > until:
        raise ValueError(f"since ({since}) is later than until ({until})")
    return (
        view.time_seeker(since, until),
        lambda rows: (rows[:, END] >= since) & (rows[:, START] <= until),
    )


def _by_place(view: View, near: tuple[str, Any, float]) -> Any:
    if not isinstance(near, Sequence) or len(near) != 3:
        raise ValueError("near must be (channel, centre, radius)")
    channel = view.channel(near[0])
    centre, radius = Channel(channel.name).vector(near[1]), number("radius", near[2], 0)
    if not (place := view.columns.slices.get(channel.name)):
        return lambda upper: -1, lambda rows: np.zeros(len(rows), np.bool_)
    if len(centre) > (size := place.stop - place.start):
        raise ValueError(f"channel {channel.name!r}: expected {size} values, got {len(centre)}")
    leading = slice(place.start, place.start + len(centre))
    return (
        lambda upper: upper,
        lambda rows: np.linalg.norm(features_of(rows)[:, leading] - centre, axis=1) <= radius,
    )


def _by_category(view: View, ids: list[int]) -> Any:
    cells = view.cells_of(ids)
    return view.cell_seeker(cells), lambda rows: is_among(rows[:, CELL], cells)


def _by_label(view: View, label: str) -> Any:
    named = view.labelled(label)
    seek_episode, in_episode = view.episode_filter(label=label)
    if not named:
        return seek_episode, in_episode
    seek_category, in_category = _by_category(view, named)
    if seek_episode(LATEST) < 0:
        return seek_category, in_category
    return (
        lambda upper: max(seek_category(upper), seek_episode(upper)),
        lambda rows: in_category(rows) | in_episode(rows),
    )


def _by_episode(view: View, key: int) -> Any:
    episode = view.episodes([key]).get(key)
    first, last = (episode.first_event, episode.last_event) if episode else (0, -1)
    return lambda upper: last if upper >= first else -1, lambda rows: rows[:, EPISODE] == key
