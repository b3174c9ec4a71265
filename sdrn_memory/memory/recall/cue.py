"""A cue, and how far an event is from it.

A channel's values become a point, and its distance is the mean square of the points' differences
in units. So every kind of channel is searched, and matched in sequences, in the same way.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.channel import Channel
from sdrn_memory.core.jit import bind, sum_kernel
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.recording.columns import directions
from sdrn_memory.memory.storage.rows import FEATURES, features_of

# The distance of about an unrelated event. A channel that an event lacks counts as this, and so do
# embeddings at a right angle.
UNRELATED = 0.09
# A state that differs counts as this much: more than any difference in other channels.
OTHER_STATE = 2.0**20
_MOST_DISTANCE = 1e300
_PROFILE_SIZE = 16
_PROFILE_METRES = 20.0


def point_size(channel: Channel) -> int:
    """The number of dimensions of a sized channel's points."""
    size = channel.size or 0
    return min(size, _PROFILE_SIZE) if channel.kind == "scan" else channel.axes or size


def points(channel: Channel, values: Floats) -> Floats:
    """Rows of a channel's values as points; NaN where they are absent.

    A place gives its position and an embedding its direction. A scan gives the profile of its
    sorted log ranges, which is the same whichever way the robot faces.
    """
    if channel.kind == "embedding":
        return directions(values)
    if channel.kind != "scan":
        return values[:, : point_size(channel)]
    ranges = np.where(values <= 0, _PROFILE_METRES, np.minimum(values, _PROFILE_METRES))
    edges = np.linspace(0, values.shape[1], point_size(channel) + 1).astype(np.int64)
    profile: Floats = np.add.reduceat(np.log1p(np.sort(ranges)), edges[:-1], 1) / np.diff(edges)
    return profile


def point_scales(view: View, channel: Channel) -> Floats:
    """What to multiply the differences of points by, so that their squares sum to the distance."""
    size = point_size(channel)
    if channel.kind in ("vector", "place"):
        scales: Floats = 1 / (view.units[view.columns.slices[channel.name]][:size] * np.sqrt(size))
        return scales
    squared = {"embedding": UNRELATED / 2, "discrete": OTHER_STATE, "scan": 1 / size}
    return np.full(size, np.sqrt(squared[channel.kind]))


def checked(channel: Channel, values: Any, *, steps: bool = False) -> Floats:
    """A cue's values for a channel, a row for each step. A place may give only its leading ones."""
    free = replace(channel, size=None, resolution=None, scale=None) if channel.axes else channel
    rows = free.matrix(values) if steps else free.vector(values)[None]
    return channel.matrix(rows) if rows.shape[1] > (channel.size or np.inf) else rows


class Metric:
    """How some channels count, given so many values of each.

    distance = Σ ((point − cue)·scale)², with `penalty` for each absent value. A channel's share of
    it is its weight. One of weight 0 was put in the cue to count, so it counts like the lightest of
    the others.

    Attributes:
        places: Where each channel lies in an event's features.
        spans: Where it lies in a point.
        own_scales: Those of each channel's distance alone.
    """

    def __init__(self, view: View, given: Mapping[str, int]) -> None:
        self.places = {name: place for name, place in view.columns.slices.items() if name in given}
        self.channels = [view.columns.channels[name] for name in self.places]
        lightest = min((c.weight for c in self.channels if c.weight), default=1.0)
        weights = np.array([channel.weight or lightest for channel in self.channels])
        self.shares: Floats = weights / weights.sum()
        self.own_scales = [point_scales(view, channel) for channel in self.channels]
        self.spans: dict[str, slice] = {}
        start = 0
        for name, scales in zip(self.places, self.own_scales, strict=True):
            scales[given[name] :] = 0
            self.spans[name] = slice(start, start := start + len(scales))
        sizes = [*map(len, self.own_scales)]
        self.scales: Floats = np.concatenate(self.own_scales) * np.sqrt(self.shares).repeat(sizes)
        self.penalties: Floats = (UNRELATED * self.shares / sizes).repeat(sizes)


class Cue:
    """Checked values for some channels, one row for each step. Positions are in `map`.

    Attributes:
        steps: The cue's points.
        places, channels, shares: The metric's.
    """

    def __init__(self, view: View, parts: Mapping[str, Floats], map: int | None = None) -> None:
        self._view, given = view, {name: rows.shape[1] for name, rows in parts.items()}
        state = given, view.columns, view.units.tobytes()
        self.metric = metric = view.latest("metric", state, lambda: Metric(view, given))
        self.places, self.channels, self.shares = metric.places, metric.channels, metric.shares
        # None if there is no other map to tell it from.
        self.map: int | None = view.map if map is None else map
        if len(view.maps) < 2 or not any(channel.axes for channel in self.channels):
            self.map = None
        self.steps: Floats = np.zeros((len(parts[self.channels[0].name]), len(metric.scales)))
        for channel, span in zip(self.channels, metric.spans.values(), strict=True):
            found = points(channel, parts[channel.name])
            self.steps[:, span.start : span.start + found.shape[1]] = found

    def points(self, rows: Ints) -> Floats:
        """Events as points like the steps; NaN where a channel is absent, or of another map."""
        return np.concatenate([self._points(channel, rows) for channel in self.channels], axis=1)

    def channel_distances(self, rows: Ints) -> Floats:
        """Each event's distance from the first step in each channel of the cue, or NaN."""
        distances, metric = np.empty((len(self.channels), len(rows))), self.metric
        for number, channel in enumerate(self.channels):
            if is_direction := channel.kind == "embedding":
                values, first = rows.view(np.float64), FEATURES + self.places[channel.name].start
            else:
                values, first = self._points(channel, rows), 0
            step, scales = self.steps[0, metric.spans[channel.name]], metric.own_scales[number]
            values, found = np.ascontiguousarray(values), distances[number]
            _distances(values, first, is_direction, channel.kind == "discrete", step, scales, found)
        return distances.T

    def distances(self, rows: Ints) -> Floats:
        """Each event's distance from the first step; NaN if it has no channel of the cue."""
        each = self.channel_distances(rows)
        if len(self.channels) == 1:
            return each[:, 0]
        absent = np.isnan(each)
        return np.where(absent.all(axis=1), np.nan, np.where(absent, UNRELATED, each) @ self.shares)

    def _points(self, channel: Channel, rows: Ints) -> Floats:
        found = points(channel, features_of(rows)[:, self.places[channel.name]])
        if channel.axes and self.map is not None:
            return np.where((self._view.maps_of(rows) == self.map)[:, None], found, np.nan)
        return found


@sum_kernel
def _distances(
    rows: Floats, first: int, is_direction: bool, is_state: bool, cue: Floats, scales: Floats,
    distances: Floats,
) -> None:  # fmt: skip
    """From the cue, of the points that begin in the column `first`. A direction has any length."""
    for number in range(len(rows)):
        point, square, total, differs = rows[number, first:], 0.0, 0.0, False
        for j in range(len(cue) * is_direction):
            square += point[j] * point[j]
        gain = 1 / np.sqrt(square) if square > 0 else 1.0
        for j in range(len(cue)):
            total += ((point[j] * gain - cue[j]) * scales[j]) ** 2
            differs |= point[j] != cue[j]
        if is_state and not np.isnan(total):
            total = OTHER_STATE * differs
        distances[number] = _MOST_DISTANCE if total > _MOST_DISTANCE else total


def warm_up() -> None:
    """Compile or load the kernel."""
    bind(_distances, np.empty((0, 0)), 0, False, False, *np.empty((3, 0)))
