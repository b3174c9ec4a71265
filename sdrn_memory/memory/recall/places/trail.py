"""The way that the robot came, and which channel tells where it was."""

from dataclasses import replace

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.channel import Channel
from sdrn_memory.core.limits import SECOND
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.records import Event
from sdrn_memory.memory.storage.rows import END, ID, START, between, features_of, joined

TRAIL_EVENTS = 128
# After a longer silence the robot may be anywhere.
LONGEST_PAUSE = 30 * SECOND


def passing(view: View) -> Ints:
    """What a frozen memory has lately seen, under ids that follow those of its events."""
    rows = view.passing.copy()
    if len(rows):
        rows[:, ID] += view.counters.next_event
    return rows


def rows_between(view: View, first: int, last: int) -> Ints:
    """Like `View.between`, with what is passing, and only the events of the same way as `last`."""
    extra = between(passing(view), first, last)
    parts = [view.between(max(low, first), high) for low, high in _way(view, last) if high >= first]
    return joined([*reversed(parts), extra], view.width)


def last_id(view: View) -> int:
    """The id of the present event. Those that were added from elsewhere are not the present."""
    last = view.counters.next_event + (int(view.passing[-1, ID]) if len(view.passing) else -1)
    for first, end in reversed(view.facts.added):
        if first <= last <= end:
            last = first - 1
    return last


def present(view: View) -> Ints:
    """The present event's row, or no row."""
    return rows_between(view, last := last_id(view), last)


def _way(view: View, last: int) -> list[tuple[int, int]]:
    """Falling ranges of ids: the robot's own way goes round added runs, and theirs stay within."""
    spans: list[tuple[int, int]] = []
    for first, end in reversed([each for each in view.facts.added if each[0] <= last]):
        if last <= end and not spans:
            return [(first, last)]
        spans.append((end + 1, last))
        last = first - 1
    return [*spans, (0, last)]


def trail(view: View, last: int) -> Ints:
    """The events up to the id `last` since any break in time or change of map, oldest first."""
    first, count = last + 1, 0
    for low, high in _way(view, last):
        if count < TRAIL_EVENTS:
            first = max(low, high + 1 + count - TRAIL_EVENTS)
            count += high + 1 - first
    rows = rows_between(view, first, last)
    pauses = rows[1:, START].astype(float) - rows[:-1, END]
    broken = (pauses > LONGEST_PAUSE) | (pauses < -SECOND) | (np.diff(view.maps_of(rows)) != 0)
    return rows[np.flatnonzero(broken)[-1] + 1 :] if broken.any() else rows


def events(view: View, rows: Ints) -> list[Event]:
    """Rows as events. One that was only passing has the id -1."""
    return [
        event if event.id < view.counters.next_event else replace(event, id=-1)
        for event in view.events(rows)
    ]


def place_channel(view: View) -> Channel | None:
    """The weightiest place channel, and one that is still in use before a retired one."""
    places = [channel for channel in view.channels if channel.kind == "place"]
    return min(places, key=lambda each: (each.retired, -each.weight), default=None)


def required_place_channel(view: View, question: str) -> Channel:
    """Like `place_channel`; ValueError if there is none."""
    if channel := place_channel(view):
        return channel
    raise ValueError(f"{question} needs a channel of the kind 'place', and this memory has none")


def values_of(view: View, name: str, rows: Ints) -> Floats:
    """A channel's values in each row; NaN where it was absent."""
    return features_of(rows)[:, view.columns.slices[name]]


def xyz(position: Floats) -> tuple[float, float, float]:
    """Two or three coordinates as three."""
    x, y, z = [*position.tolist(), 0.0][:3]
    return x, y, z


def frame_of(view: View, channel: Channel, map_id: int) -> str:
    """The name of the frame that a map's positions are in."""
    layout = view.layouts.get(channel.name, {})
    present, own = layout.get("frame") or layout.get("frame_id"), view.maps[map_id].frame
    return str((present or own) if map_id == view.map else (own or present or ""))
