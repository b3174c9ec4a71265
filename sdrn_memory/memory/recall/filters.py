"""The filters that choose among events, and how each finds the blocks worth reading."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypedDict

import numpy as np

from sdrn_memory.core import checks
from sdrn_memory.core.arrays import Ints, Mask
from sdrn_memory.core.channel import Channel
from sdrn_memory.core.checks import integer, number
from sdrn_memory.core.limits import EARLIEST, LATEST
from sdrn_memory.memory.recall.view import Choice, View
from sdrn_memory.memory.storage.blocks import SHELF_BITS
from sdrn_memory.memory.storage.database import select
from sdrn_memory.memory.storage.rows import CATEGORY, END, EPISODE, ID, START, features_of

# One filter's seeker and test, as `Choice` describes them.
Filter = tuple[Callable[[int], int], Callable[[Ints], Mask]]

_SEEK_CATEGORIES = """SELECT last_event FROM blocks WHERE id <= (
        SELECT max((SELECT max(block) FROM visits WHERE category = value AND block <= :upper))
        FROM json_each(:ids))
    ORDER BY id DESC LIMIT 1"""
_SEEK_TIME = f"""SELECT last_event FROM shelves CROSS JOIN blocks
    WHERE shelves.id <= :upper >> {SHELF_BITS}
    AND shelves.latest >= :since AND shelves.earliest <= :until
    AND blocks.id >= shelves.id << {SHELF_BITS}
    AND blocks.id <= min(:upper, (shelves.id + 1 << {SHELF_BITS}) - 1)
    AND blocks.latest >= :since AND blocks.earliest <= :until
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
        chosen.append(_by_episode_text(view, "outcome", outcome))
    return Choice([seek for seek, _ in chosen], [test for _, test in chosen])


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
    return (
        lambda upper: view.number(_SEEK_TIME, upper=upper, since=since, until=until),
        lambda rows: (rows[:, END] >= since) & (rows[:, START] <= until),
    )


def _by_place(view: View, near: tuple[str, Any, float]) -> Filter:
    if not isinstance(near, Sequence) or len(near) != 3:
        raise ValueError("near must be (channel, centre, radius)")
    channel = view.live.channel(near[0])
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


def _by_category(view: View, ids: list[int]) -> Filter:
    with view.live.lock:
        aliases = view.live.aliases(ids)
    listing = json.dumps(aliases.tolist())
    return (
        lambda upper: view.number(_SEEK_CATEGORIES, upper=upper, ids=listing),
        lambda rows: is_among(rows[:, CATEGORY], aliases),
    )


def _by_label(view: View, label: str) -> Filter:
    with view.live.lock:
        labels = view.live.network.labels()
    named = [category for category, text in labels.items() if text == label]
    seek_episode, in_episode = _by_episode_text(view, "label", label)
    if not named:
        return seek_episode, in_episode
    seek_category, in_category = _by_category(view, named)
    if seek_episode(LATEST) < 0:
        return seek_category, in_category
    return (
        lambda upper: max(seek_category(upper), seek_episode(upper)),
        lambda rows: in_category(rows) | in_episode(rows),
    )


def _by_episode(view: View, key: int) -> Filter:
    episode = view.episodes([key]).get(key)
    first, last = (episode.first_event, episode.last_event) if episode else (0, -1)
    return lambda upper: last if upper >= first else -1, lambda rows: rows[:, EPISODE] == key


def _by_episode_text(view: View, column: str, text: str) -> Filter:
    """By an episode's "label" or "outcome"."""
    unsaved = view.unsaved.episodes
    fitting = [episode for episode in unsaved.values() if getattr(episode, column) == text]
    stored = f"FROM episodes WHERE {column} != '' AND {column} = :text AND first_event <= :upper"
    latest = f"SELECT last_event {stored} ORDER BY first_event DESC LIMIT 1"
    lowest = "coalesce((SELECT first_event FROM episodes WHERE id = :oldest), 0)"
    within = f"SELECT id {stored} AND first_event >= {lowest}"

    def seek(upper: int) -> int:
        ends = [episode.last_event for episode in fitting if episode.first_event <= upper]
        return max([view.number(latest, text=text, upper=upper), *ends])

    def test(rows: Ints) -> Mask:
        keys = [episode.id for episode in fitting]
        if len(rows):
            upper, oldest = int(rows[:, ID].max()), int(rows[:, EPISODE].min())
            found = select(view.db, "i", within, text=text, upper=upper, oldest=oldest)
            keys += [key for (key,) in found if key not in unsaved]
        return is_among(rows[:, EPISODE], np.array(sorted(keys), np.int64))

    return seek, test
