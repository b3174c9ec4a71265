"""Noticing the same samples in two episodes, although they were cut into other events."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from sdrn_memory.core.arrays import Floats
from sdrn_memory.memory.records import EventTable

NEAR = 0.25
"""As a share of a channel's spread, or of an episode's length."""


class Moments(NamedTuple):
    """A channel's mean and spread, and the share of the samples that have it."""

    mean: Floats
    spread: float
    share: float


def moments_of(tables: Iterable[EventTable]) -> dict[str, Moments]:
    """Those of each channel that the events have."""
    parts: Sequence[EventTable] = list(tables)
    moments = {}
    for name in parts[0].features if parts else ():
        values = np.concatenate([part.features[name] for part in parts])
        counts = np.concatenate([part.counts for part in parts])
        if (has := ~np.isnan(values[:, 0])).any():
            mean = np.average(values[has], 0, counts[has])
            spread = math.sqrt(np.average((values[has] - mean) ** 2, 0, counts[has]).sum())
            moments[name] = Moments(mean, spread, counts[has].sum() / counts.sum())
    return moments


def are_alike(first: dict[str, Moments], second: dict[str, Moments], tolerance: float) -> bool:
    """Whether the means of the shared channels are within this share of the first's spreads."""
    # A channel that comes and goes has another mean if it was filed under other samples.
    names = [
        k for k in first.keys() & second.keys() if abs(first[k].share - second[k].share) < NEAR
    ]
    return bool(names) and all(
        math.dist(first[name].mean, second[name].mean) <= tolerance * first[name].spread + 1e-9
        for name in names
    )
