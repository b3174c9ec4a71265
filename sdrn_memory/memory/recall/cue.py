"""A cue, and how far an event is from it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.jit import kernel
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.recording.cutting import TOLERANCE
from sdrn_memory.memory.storage.rows import FEATURES, features_of

# A channel that an event lacks counts as this many units off: about as far as an unrelated event.
_UNRELATED = 0.3
# In many dimensions a match is poor beyond this many units, and in few dimensions sooner.
_POOR_IN_MANY_DIMENSIONS = 0.16


class Metric(NamedTuple):
    """distance = Σ ((x − cue)·scale)² over `columns`, with `penalty` for each absent value."""

    columns: Ints
    scales: Floats
    penalties: Floats


class Cue:
    """Values for some channels, one row for each step, laid out like the columns they match.

    A channel's share of the distance is its weight. One of weight 0 was put in the cue to count,
    so it counts like the lightest of the others.
    """

    def __init__(self, view: View, parts: Mapping[str, Floats]) -> None:
        units = view.units
        self.places = {name: place for name, place in view.columns.slices.items() if name in parts}
        self._units = units
        weights = [view.channel(name).weight for name in self.places]
        lightest = min(filter(None, weights), default=1.0)
        total = sum(weight or lightest for weight in weights)
        self._shares = np.array([(weight or lightest) / total for weight in weights])
        self._sizes = np.array([p.stop - p.start for p in self.places.values()], np.int64)
        self._poor = np.maximum(
            1.2 * TOLERANCE, _POOR_IN_MANY_DIMENSIONS * 0.1 ** (1 / self._sizes)
        )
        columns = np.concatenate([np.arange(p.start, p.stop) for p in self.places.values()])
        shares = np.repeat(self._shares / self._sizes, self._sizes)
        self.metric = Metric(columns, np.sqrt(shares) / units[columns], shares * _UNRELATED**2)
        self.steps: Floats = np.concatenate([parts[name] for name in self.places], axis=1)

    def distances(self, rows: Ints) -> Floats:
        """Each event's distance from the first step; infinite if it has no channel of the cue."""
        return row_distances(
            np.ascontiguousarray(rows).view(np.float64), self.steps[0], *self.metric
        )

    def score(self, distance: Floats) -> Floats:
        """From 1 at no distance towards 0, with 0.5 where a match becomes a poor one."""
        return 1 / (1 + distance / float(self._shares @ self._poor**2))

    def channel_scores(self, rows: Ints) -> Floats:
        """The score of each event in each channel of the cue, or NaN."""
        columns = self.metric.columns
        with np.errstate(over="ignore"):
            squares = ((features_of(rows)[:, columns] - self.steps[0]) / self._units[columns]) ** 2
            sums = np.add.reduceat(squares, np.cumsum(self._sizes) - self._sizes, axis=1)
            scores: Floats = 1 / (1 + sums / (self._sizes * self._poor**2))
        return scores


@kernel
def row_distances(
    rows: Floats, cue: Floats, columns: Ints, scales: Floats, penalties: Floats
) -> Floats:
    """Σ ((x − cue)·scale)², or the penalty where x is absent."""
    distances = np.empty(len(rows))
    for i in range(len(rows)):
        total, shared = 0.0, False
        for j in range(len(columns)):
            x = rows[i, FEATURES + columns[j]]
            total += penalties[j] if np.isnan(x) else ((x - cue[j]) * scales[j]) ** 2
            shared |= not np.isnan(x)
        distances[i] = min(total, 1e300) if shared else np.inf
    return distances
