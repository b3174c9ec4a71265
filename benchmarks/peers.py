"""Other online clusterers behind one interface, for the quality and speed benchmarks."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from artlib import FusionART as ArtlibFusionART
from artlib import FuzzyART as PythonFuzzyART
from artlib.optimized.backends.cpp.FuzzyART import FuzzyART as CppFuzzyART
from numpy.typing import NDArray
from river import cluster
from sklearn.cluster import Birch as SklearnBirch
from sklearn.metrics import pairwise_distances_argmin

from benchmarks.datasets import Dataset

Array = NDArray[np.float64]

CHOICE, FAST_LEARNING = 1e-3, 1.0  # Fuzzy ART's α and β.


class Peer(Protocol):
    """`prepare` turns a whole set into the peer's input, knowing its range in advance."""

    def prepare(self, dataset: Dataset) -> Any: ...
    def learn_many(self, rows: Any) -> None: ...
    def predict_many(self, rows: Any) -> NDArray[np.int64]: ...
    def __len__(self) -> int: ...


def unit_range(values: Array) -> Array:
    span = np.ptp(values, axis=0)
    return (values - values.min(axis=0)) / np.where(span > 0, span, 1)


def balanced(dataset: Dataset, like: Dataset | None = None) -> Array:
    """Each dimension over its range, then each channel given an equal share of a variance of 1.

    The ranges and variances are those of `like`, by default the set itself.
    """
    parts = []
    for name, values in dataset.channels.items():
        known = (like or dataset).channels[name]
        span = np.ptp(known, axis=0)
        span[span == 0] = 1
        deviation = np.sqrt((known / span).var(axis=0).sum() * len(dataset.channels))
        parts.append((values - known.mean(axis=0)) / span / deviation)
    return np.hstack(parts)


def complement_coded(values: Array) -> Array:
    unit = unit_range(values)
    return np.hstack([unit, 1 - unit])


class Birch:
    """scikit-learn's, with its subclusters as the categories."""

    def __init__(self, threshold: float) -> None:
        self.model = SklearnBirch(threshold=threshold, n_clusters=None, compute_labels=False)

    def prepare(self, dataset: Dataset) -> Array:
        return balanced(dataset)

    def learn_many(self, rows: Array) -> None:
        self.model.partial_fit(rows)

    def predict_many(self, rows: Array) -> NDArray[np.int64]:
        return self.model.predict(rows)

    def __len__(self) -> int:
        return len(self.model.subcluster_centers_)


class FuzzyART:
    """artlib's, in C++."""

    def __init__(self, vigilance: float) -> None:
        self.model = CppFuzzyART(vigilance, CHOICE, FAST_LEARNING)

    def prepare(self, dataset: Dataset) -> Array:
        return complement_coded(dataset.matrix())

    def learn_many(self, rows: Array) -> None:
        self.model.partial_fit(rows)

    def predict_many(self, rows: Array) -> NDArray[np.int64]:
        return self.model.predict(rows)

    def __len__(self) -> int:
        return len(self.model.W)


class FusionART:
    """artlib's, with one Fuzzy ART of equal weight for each channel."""

    def __init__(self, vigilance: float) -> None:
        self.vigilance = vigilance

    def prepare(self, dataset: Dataset) -> Array:
        sizes = [2 * size for size in dataset.sizes.values()]
        modules = [PythonFuzzyART(self.vigilance, CHOICE, FAST_LEARNING) for _ in sizes]
        weights = [1 / len(sizes)] * (len(sizes) - 1)
        self.model = ArtlibFusionART(modules, [*weights, 1 - sum(weights)], sizes)
        return np.hstack([complement_coded(values) for values in dataset.channels.values()])

    def learn_many(self, rows: Array) -> None:
        self.model.partial_fit(rows)

    def predict_many(self, rows: Array) -> NDArray[np.int64]:
        return self.model.predict(rows)

    def __len__(self) -> int:
        return self.model.n_clusters


class _River:
    model: Any

    def prepare(self, dataset: Dataset) -> list[dict[int, float]]:
        return [dict(enumerate(row)) for row in balanced(dataset).tolist()]

    def learn_many(self, rows: Sequence[dict[int, float]]) -> None:
        for row in rows:
            self.model.learn_one(row)

    def predict_many(self, rows: Sequence[dict[int, float]]) -> NDArray[np.int64]:
        """The nearest cluster, as river's `predict_one` finds it but without reclustering."""
        self.model.predict_one(rows[0])
        centres = [list(each.center.values()) for each in self.model.clusters.values()]
        if not centres:
            return np.zeros(len(rows), np.int64)
        return pairwise_distances_argmin([list(row.values()) for row in rows], centres)


class DBSTREAM(_River):
    """river's, set to forget next to nothing, as a memory should."""

    def __init__(self, threshold: float) -> None:
        self.model = cluster.DBSTREAM(threshold, fading_factor=1e-6, cleanup_interval=1000)

    def __len__(self) -> int:
        return len(self.model.micro_clusters)


class DenStream(_River):
    """river's, likewise, and ready after 200 samples."""

    def __init__(self, radius: float) -> None:
        self.model = cluster.DenStream(decaying_factor=1e-3, epsilon=radius, n_samples_init=200)

    def __len__(self) -> int:
        return len(self.model.p_micro_clusters)
