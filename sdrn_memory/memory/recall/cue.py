"""A cue, and how far an event is from it.

A channel's values become a point, and its distance is the mean square of the points' differences
in units. So every kind of channel is searched, and matched in sequences, in the same way.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.channel import Channel
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.recording.columns import directions
from sdrn_memory.memory.storage.rows import features_of

# The distance of about an unrelated event. A channel that an event lacks counts as this, and so do
# embeddings at a right angle.
UNRELATED = 0.09
# A state that differs counts as this much: more than any difference in other channels.
OTHER_STATE = 2.0**20
_MOST_DISTANCE = 1e300
_PROFILE_SIZE = 16
_PROFILE_METRES = 20.0


class Metric(NamedTuple):
    """distance = Σ ((point − cue)·scale)², with `penalty` for each absent value."""

    scales: Floats
    penalties: Floats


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


class Cue:
    """Checked values for some channels, one row for each step. Positions are in `map`.

    A channel's share of the distance is its weight. One of weight 0 was put in the cue to count,
    so it counts like the lightest of the others.

    Attributes:
        places: Where each channel of the cue lies in an event's features.
        spans: Where it lies in a point of the cue.
        steps: The cue's points.
    """

    def __init__(self, view: View, parts: Mapping[str, Floats], map: int | None = None) -> None:
        self._view = view
        self.places = {name: place for name, place in view.columns.slices.items() if name in parts}
        self.channels = [view.columns.channels[name] for name in self.places]
        # None if there is no other map to tell it from.
        self.map: int | None = view.map if map is None else map
        if len(view.maps) < 2 or not any(channel.axes for channel in self.channels):
            self.map = None
        lightest = min((c.weight for c in self.channels if c.weight), default=1.0)
        weights = np.array([channel.weight or lightest for channel in self.channels])
        self.shares: Floats = weights / weights.sum()
        self.spans: dict[str, slice] = {}
        steps, scales, start = [], [], 0
        for channel in self.channels:
            steps.append(points(channel, parts[channel.name]))
            scales.append(point_scales(view, channel))
            if (missing := len(scales[-1]) - steps[-1].shape[1]) > 0:
                steps[-1], scales[-1][-missing:] = np.pad(steps[-1], ((0, 0), (0, missing))), 0
            self.spans[channel.name] = slice(start, start := start + len(scales[-1]))
        self.steps: Floats = np.concatenate(steps, axis=1)
        self._scales = np.concatenate(scales)
        sizes = [len(each) for each in scales]
        self.metric = Metric(
            self._scales * np.sqrt(self.shares).repeat(sizes),
            (UNRELATED * self.shares / sizes).repeat(sizes),
        )

    def points(self, rows: Ints) -> Floats:
        """Events as points like the steps; NaN where a channel is absent, or of another map."""
        return np.concatenate([self._points(channel, rows) for channel in self.channels], axis=1)

    def channel_distances(self, rows: Ints) -> Floats:
        """Each event's distance from the first step in each channel of the cue, or NaN."""
        distances = np.empty((len(rows), len(self.channels)))
        for number, channel in enumerate(self.channels):
            span = self.spans[channel.name]
            differences = self._points(channel, rows) - self.steps[0, span]
            if channel.kind == "discrete":
                distances[:, number] = np.abs(np.sign(differences)).max(axis=1) * OTHER_STATE
            else:
                with np.errstate(over="ignore"):
                    differences *= self._scales[span]
                distances[:, number] = np.einsum("ij,ij->i", differences, differences)
        return np.minimum(distances, _MOST_DISTANCE)

    def distances(self, rows: Ints) -> Floats:
        """Each event's distance from the first step; infinite if it has no channel of the cue."""
        each = self.channel_distances(rows)
        absent = np.isnan(each)
        return np.where(absent.all(axis=1), np.inf, np.where(absent, UNRELATED, each) @ self.shares)

    def _points(self, channel: Channel, rows: Ints) -> Floats:
        found = points(channel, features_of(rows)[:, self.places[channel.name]])
        if channel.axes and self.map is not None:
            return np.where((self._view.maps_of(rows) == self.map)[:, None], found, np.nan)
        return found
