"""What has changed? Sightings of one thing on one pass make one change.

Nothing is stored. Each event is compared with those before it when someone asks, so a change stays
in the history after it has become normal, and follows whatever is merged, moved or forgotten.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from itertools import islice

import numpy as np

from sdrn_memory.core.arrays import Ints
from sdrn_memory.core.channel import Channel
from sdrn_memory.memory.recall.answers import Change
from sdrn_memory.memory.recall.filters import Filters, choose
from sdrn_memory.memory.recall.places import trail
from sdrn_memory.memory.recall.places.sightings import Sighting, sightings
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.storage.rows import END, FEATURES, ID, START

# Two sightings are of one thing within these metres and events of each other. A scan tells where
# the thing is, and another channel only where the robot was.
_SAME_THING, _SAME_VIEW, _SAME_PASS = 1.0, 2.0, 64


def changes(view: View, filters: Filters, offset: int, limit: int) -> list[Change]:
    """A page of the changes that the events which pass show, latest first."""
    place = trail.required_place_channel(view, "changes")
    choice, things = choose(view, filters), _Things()

    def parts() -> Iterator[Ints]:
        yield choice.passing(trail.passing(view))
        for part in view.in_time_order(choice, latest_first=True):
            part = part[part[:, ID].argsort()]
            for stop in range(len(part), 0, -_SAME_PASS):
                yield part[max(0, stop - _SAME_PASS) : stop]

    found = (each for part in parts() for each in reversed(sightings(view, place, part)))
    return _as_changes(view, place, islice(islice(things.new(view, found), offset, None), limit))


class ChangeWatch:
    """Follows the present from when it was made. Use it from one thread."""

    def __init__(self, open_view: Callable[[], AbstractContextManager[View]]) -> None:
        self._open_view, self._things, self._features = open_view, _Things(), b""
        with open_view() as view:
            self._state, self._last = _state(view), trail.last_id(view)

    def poll(self) -> list[Change]:
        """What has come into sight since the last poll, oldest first, and each thing once."""
        with self._open_view() as view:
            last = trail.last_id(view)
            if self._state != _state(view):  # What a merge or a load brings is not the present.
                self._state, self._last, self._features = _state(view), last, b""
            rows = trail.rows_between(view, self._last, last)
            if not len(rows) or not (place := trail.place_channel(view)):
                return []
            unchanged = rows[0, FEATURES:-1].tobytes() == self._features
            self._last, self._features = last, rows[-1, FEATURES:-1].tobytes()
            found = sightings(view, place, rows[int(unchanged) :])
            return _as_changes(view, place, self._things.new(view, found))


class _Things:
    """Tells a new thing from one that was just sighted, going forward or back in time."""

    def __init__(self) -> None:
        self._recent: list[Sighting] = []

    def new(self, view: View, found: Iterable[Sighting]) -> Iterator[Sighting]:
        for sighting in found:
            self._recent = [each for each in self._recent if _same_pass(each.row, sighting.row)]
            is_scan = view.columns.channels[sighting.channel].kind == "scan"
            reach = _SAME_THING if is_scan else _SAME_VIEW
            others = [
                each
                for each in self._recent
                if each.channel != sighting.channel
                or math.dist(each.position, sighting.position) > reach
            ]
            is_new, self._recent = len(others) == len(self._recent), [*others, sighting]
            if is_new:
                yield sighting


def _same_pass(first: Ints, second: Ints) -> bool:
    pause = max(int(first[START]) - int(second[END]), int(second[START]) - int(first[END]))
    return pause <= trail.LONGEST_PAUSE and abs(int(first[ID] - second[ID])) <= _SAME_PASS


def _state(view: View) -> tuple[object, ...]:
    return view.generation, len(view.passing) > 0


def _as_changes(view: View, place: Channel, found: Iterable[Sighting]) -> list[Change]:
    results = []
    for name, size, row, before, position in found:
        event, earlier = trail.events(view, np.stack([row, before]))
        frame = trail.frame_of(view, place, event.map)
        results.append(Change(name, 1 - 1 / (1 + size), event, earlier, position, frame))
    return results
