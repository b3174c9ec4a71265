"""How much likelier a channel's present values are if the robot is back at an earlier event."""

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints, Mask
from sdrn_memory.core.pose import heading
from sdrn_memory.memory.recall.calibration import Measure, score
from sdrn_memory.memory.recall.scans.matching import mismatches
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.recording.columns import directions
from sdrn_memory.memory.storage.rows import features_of

# What the latest frames share, such as the light, is taken off: their mean, over about this many.
_RUNNING_MEAN, _PRIOR_FRAMES = 16, 3.0
# A whitened cosine, in standard deviations of at least _LEAST_SPREAD, is neutral at _NEUTRAL.
_LEAST_SPREAD, _NEUTRAL, _PER_DEVIATION = 0.13, 1.5, 1.5
# A scan is neutral at this multiple of its bar, and a perfect match has this log ratio.
_NEUTRAL_SCAN, _PERFECT_SCAN = 1.05, 18.0
_FACING = 2.0  # Of two visits to one spot, the one that faced this way is likelier.
_SHARPNESS, _OUTLIERS = 6, 1e-4


class Evidence:
    """One channel of the last of `rows`, which are the latest events that have it.

    Attributes:
        cue: The values to search the index with.
    """

    def __init__(self, view: View, name: str, rows: Ints) -> None:
        self._place = view.columns.slices[name]
        self._values = self.cue = features_of(rows)[-1, self._place]
        self.measure = Measure(view, view.channel(name))
        self._experience = self.measure.experience
        points = self.measure.points(rows)
        self._point = points[-1]
        if self._experience.channel.kind == "embedding":
            mean = self._experience.whitening.mean
            weights = (1 - 1 / _RUNNING_MEAN) ** np.arange(len(points), -1, -1.0)
            weights[0] *= _PRIOR_FRAMES
            self._lately = weights @ np.vstack([mean, points]) / weights.sum()
            self.cue = self._point - self._lately + mean

    def unlike(self, rows: Ints) -> Ints:
        """The indices of the rows that would not be recognised as the present."""
        distances = self.measure.between(self.measure.points(rows), self._point)
        return np.flatnonzero(distances > self.measure.bar)

    def log_ratios(self, rows: Ints, in_other_map: Mask) -> Floats:
        """The log likelihood ratio of each row against a new place; NaN if it lacks the channel."""
        experience, values = self._experience, features_of(rows)[:, self._place]
        ratios, present = np.full(len(rows), np.nan), ~np.isnan(values[:, 0])
        if experience.lidar:
            found = mismatches(experience.lidar, self._values, values[present])
            ratios[present] = _PERFECT_SCAN * (1 - found / (_NEUTRAL_SCAN * experience.scan_bar))
        elif experience.channel.kind == "embedding":
            whitening = experience.whitening
            offsets = (
                np.vstack([self._lately, self.cue, self.measure.points(rows)]) - whitening.mean
            )
            shared, rest = np.split(whitening.directions(offsets), [1])
            rest = directions(rest - rest @ shared.T * shared)
            cosines = rest[1:] @ rest[0]
            ratios = _PER_DEVIATION * (cosines / max(_LEAST_SPREAD, whitening.spread) - _NEUTRAL)
        else:
            # A match says little if these values would match most events, as a usual state does.
            usual = self._likelihoods(experience.points[:: len(experience.points) // 256 + 1])
            anywhere = np.nansum(usual) / max(1, len(usual)) + 0.5 ** (_SHARPNESS + 1)
            ratios = np.log((self._likelihoods(self.measure.points(rows)) + _OUTLIERS) / anywhere)
            if experience.channel.kind == "place":
                turns = np.nan_to_num(heading(values) - heading(self._values))
                ratios += _FACING * (np.cos(turns) - 1)
                ratios[in_other_map] = np.nan
        return ratios

    def _likelihoods(self, points: Floats) -> Floats:
        return score(self.measure.between(points, self._point), self.measure.bar) ** _SHARPNESS
