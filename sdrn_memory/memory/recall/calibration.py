"""What counts as "the same" in each channel, learned from a sample of the memory's own events.

Two things are measured: the *step* from one event to the next, and the *chance* distance from an
event to the nearest one that is not the same moment or a revisit of it. A cue is recognised if it
is hardly further off than a step, and nearer than chance. The sample follows from the events
alone, so every reader of a memory gives the same scores.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints, Mask
from sdrn_memory.core.channel import Channel
from sdrn_memory.core.pca import principal_axes
from sdrn_memory.memory.recall.cue import point_scales, points
from sdrn_memory.memory.recall.scans.lidar import Lidar
from sdrn_memory.memory.recall.scans.matching import mismatches
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.recording.columns import directions
from sdrn_memory.memory.recording.cutting import TOLERANCE
from sdrn_memory.memory.storage.rows import features_of, joined

_STRETCH, _STRETCHES, _SAMPLE_VALUES = 64, 32, 1 << 21
_MOST_EVENTS_BETWEEN_SAMPLES = 1024
_PROBES, _SCAN_PROBES, _SCAN_CANDIDATES = 256, 64, 16

# A long step is one that this share of the steps stay below; a match may be a fifth longer.
_LONG_STEP, _BEYOND_STEP = 0.8, 1.2
# The share of unrelated events that would be recognised by chance.
_BY_CHANCE = 0.1
# Scans have too few probes for that quantile, which is about this share of their median.
_OF_MEDIAN = 0.62
# Two events are unrelated if they are more than _SAME_MOMENT events apart, and those _CONTEXT
# before and after them are not among the _ALIKE share of pairs that are most alike.
_SAME_MOMENT, _CONTEXT, _ALIKE = 5, 3, 0.25
# What is this near is recognised whatever the experience: about the spread within one event. The
# embedding's is a cosine of 0.98, and the place's is 1 m.
_LEAST_BARS = {"place": (2.5 * TOLERANCE) ** 2, "embedding": 0.0018}
_LEAST_BAR, _LEAST_SCAN_BAR, _FIRST_SCAN_BAR = (1.2 * TOLERANCE) ** 2, 0.2, 0.35

# Whitening evens out this many principal axes, down to this share of the whole variance.
_WHITENED_AXES, _SHRINKAGE = 64, 0.015


def score(distance: Floats, bar: Floats | float) -> Floats:
    """From 1 at no distance towards 0, with 0.5 at the bar."""
    return bar / (bar + distance)


class Experience:
    """One channel's values in the sample: `rows` are the events that have it, oldest first."""

    def __init__(self, measure: "Measure", layout: Mapping[str, Any], rows: Ints) -> None:
        self.channel, self.place = measure.channel, measure.place
        self.lidar = None
        if self.channel.kind == "scan":
            self.lidar = Lidar.of(self.place.stop - self.place.start, layout)
        present = ~np.isnan(features_of(rows)[:, self.place.start])
        self.rows = rows if present.all() else rows[present]
        self.points = measure.points(self.rows)
        self._scales = 2.0 ** _exponents(measure)
        #: Kept for `changes`, by place channel and scales.
        self.least_changes: dict[tuple[str, bytes], tuple[float, float, float]] = {}
        self._bars: dict[bytes, float] = {}

    def bar(self, scales: Floats) -> float:
        """The distance up to which a cue is recognised, under a `Metric`'s scales."""
        if (bar := self._bars.get(key := scales.tobytes())) is None:
            bar = _LEAST_BARS.get(self.channel.kind, _LEAST_BAR)
            if self.channel.kind not in ("place", "discrete") and len(self._squares[0]):
                steps, chances = (squares @ scales**2 for squares in self._squares)
                bar = max(bar, _bar(steps, float(np.quantile(chances, _BY_CHANCE))))
            self._bars = {key: bar}
        return bar

    @cached_property
    def scan_bar(self) -> float:
        """The mismatch up to which a scan is recognised."""
        assert self.lidar
        scans = features_of(self.rows)[:, self.place]
        probes, distances = self._unrelated
        steps, chances = [], []
        for probe, row in list(zip(probes, distances, strict=True))[
            :: len(probes) // _SCAN_PROBES + 1
        ]:
            nearest = np.argsort(row)[: min(_SCAN_CANDIDATES, np.isfinite(row).sum())]
            step, *others = mismatches(self.lidar, scans[probe], scans[[probe - 1, *nearest]])
            steps.append(step)
            chances.append(min(others))
        if not chances:
            return _FIRST_SCAN_BAR
        return max(_LEAST_SCAN_BAR, _bar(steps, _OF_MEDIAN * float(np.median(chances))))

    @cached_property
    def whitening(self) -> "Whitening":
        """For an embedding."""
        return Whitening(self.points)

    @cached_property
    def _squares(self) -> tuple[Floats, Floats]:
        """The squared differences of the probes from the event before, and from the chance one."""
        probes, distances = self._unrelated
        if not len(probes):
            return self.points[:0], self.points[:0]
        own = self.points[probes]
        with np.errstate(over="ignore"):
            return (own - self.points[probes - 1]) ** 2, (
                own - self.points[distances.argmin(1)]
            ) ** 2

    @cached_property
    def _unrelated(self) -> tuple[Ints, Floats]:
        """Some events, and their distances from all; infinite from those that may be related."""
        count = len(self.points)
        if count <= 2 * _SAME_MOMENT:
            return np.empty(0, np.int64), np.empty((0, count))
        centred = (self.points - np.median(self.points[:: count // 16 + 1], axis=0)) * self._scales
        scaled = centred.clip(-1e3, 1e3).astype(np.float32)
        lengths, everyone = np.einsum("ij,ij->i", scaled, scaled), np.arange(count)
        probes = np.arange(1, count, count // _PROBES + 1)

        def shifted(shift: int) -> Floats:
            ours, theirs = ((each + shift).clip(0, count - 1) for each in (probes, everyone))
            found: Floats = (lengths[ours, None] + lengths - 2 * scaled[ours] @ scaled.T)[:, theirs]
            return found

        distances = shifted(0)
        alike = np.quantile(distances[::4, ::4], _ALIKE)
        unrelated: Mask = np.minimum(shifted(-_CONTEXT), shifted(_CONTEXT)) > alike
        unrelated &= np.abs(probes[:, None] - everyone) > _SAME_MOMENT
        some = unrelated.any(axis=1)
        return probes[some], np.where(unrelated, distances, np.inf)[some]


class Whitening:
    """Shrinks the directions in which embeddings vary most, which say least about the place."""

    def __init__(self, sample: Floats) -> None:
        self.mean = sample.sum(axis=0) / max(1, len(sample))
        centred = sample[:: len(sample) // (2 * _PROBES) + 1] - self.mean
        self._axes = principal_axes(centred, min(_WHITENED_AXES, max(1, len(centred))))
        floor = _SHRINKAGE * (centred**2).sum() + 1e-30
        self._gains = np.sqrt(floor / (((centred @ self._axes) ** 2).sum(axis=0) + floor)) - 1
        whitened = self.directions(centred)
        cosines = (whitened @ whitened.T)[np.triu_indices(len(centred), 1)]
        #: The standard deviation of the cosine between any two events.
        self.spread = float(cosines.std()) if len(cosines) > 1 else 1.0

    def directions(self, offsets: Floats) -> Floats:
        """Rows of differences from a mean, whitened and at unit length."""
        return directions(offsets + (offsets @ self._axes * self._gains) @ self._axes.T)


class Measure:
    """A channel's distance in one view, with what the memory's experience makes of it.

    Attributes:
        bar: The distance up to which a cue is recognised.
    """

    def __init__(self, view: View, channel: Channel) -> None:
        self.channel, self.place = channel, view.columns.slices[channel.name]
        self.scales = point_scales(view, channel)
        self.experience = view.derived("calibration", _Samples).experience(view, self)
        self.bar = self.experience.bar(self.scales)

    def points(self, rows: Ints) -> Floats:
        """Events as points; NaN where the channel is absent."""
        return points(self.channel, features_of(rows)[:, self.place])

    def between(self, first: Floats, second: Floats) -> Floats:
        """The distances between points."""
        with np.errstate(over="ignore"):
            distances: Floats = (((first - second) * self.scales) ** 2).sum(axis=-1)
        return distances


@dataclass
class _Sample:
    key: tuple[object, ...] = ()
    rows: Ints = field(default_factory=lambda: np.empty((0, 0), np.int64))
    experiences: dict[str, tuple[object, Experience]] = field(default_factory=dict)


class _Samples:
    """The latest sample, which is drawn again once the memory has grown by a quarter or so."""

    def __init__(self) -> None:
        self._latest = _Sample()

    def experience(self, view: View, measure: Measure) -> Experience:
        state = view.generation, view.unsaved.first_event
        first = view.latest("first id", state, lambda: first_id(view, 0))
        # The last event may still change.
        count = max(0, view.counters.next_event - 1 - first)
        count -= count % min(1 << max(0, count.bit_length() - 3), _MOST_EVENTS_BETWEEN_SAMPLES)
        sample, key = self._latest, (view.generation, view.width, first, count)
        if sample.key != key:
            sample = self._latest = _Sample(key, _stretches(view, first, count))
        name = measure.channel.name
        layout = view.layouts.get(name, {})
        meaning = (_exponents(measure).tobytes(), measure.channel.kind, layout)
        known = sample.experiences.get(name)
        if not known or known[0] != meaning:
            known = sample.experiences[name] = meaning, Experience(measure, layout, sample.rows)
        return known[1]


def first_id(view: View, lowest: int) -> int:
    """The lowest id from this one on that an event may have."""
    saved = view.first_saved_from(lowest)
    return saved if saved >= 0 else max(lowest, view.unsaved.first_event)


def _stretches(view: View, first: int, count: int) -> Ints:
    """Runs of consecutive events, spread evenly over `count` ids."""
    number = min(max(_SAMPLE_VALUES // (_STRETCH * view.width), 2), _STRETCHES)
    parts, start = [], first
    for target in np.linspace(first, first + count - _STRETCH, number).astype(int).tolist():
        start = first_id(view, max(start, target))
        if start < first + count:
            parts.append(view.between(start, min(start + _STRETCH, first + count) - 1))
        start += _STRETCH
    return joined(parts, view.width)


def _exponents(measure: Measure) -> Floats:
    """The scales to the nearest power of two, which a growing range seldom changes."""
    exponents: Floats = np.log2(measure.scales).round()
    return exponents


def _bar(steps: Floats | list[float], chance: float) -> float:
    """Half of chance is enough where steps are tiny, as they are at a high rate."""
    return float(np.clip(_BEYOND_STEP * np.quantile(steps, _LONG_STEP), chance / 2, chance))
