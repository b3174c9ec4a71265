"""Principal component analysis."""

import numpy as np

from sdrn_memory.core.arrays import Floats

_MOST_POINTS = 5000
_SPARE_AXES = 8
_ITERATIONS = 4


def principal_axes(points: Floats, count: int) -> Floats:
    """Orthonormal columns along which centred points vary most, the first one most of all.

    There are `count` of them, or one for each dimension if those are fewer. This is the randomised
    method of Halko, Martinsson and Tropp, since a full SVD of wide embeddings takes seconds.
    """
    from scipy.linalg import eigh, qr  # Slow to import, and seldom needed.

    points = points[:: len(points) // _MOST_POINTS + 1]
    basis = np.random.default_rng(0).normal(size=(points.shape[1], count + _SPARE_AXES))
    for _ in range(_ITERATIONS):
        basis = qr(points.T @ (points @ basis), mode="economic")[0]
    projected = points @ basis
    axes: Floats = basis @ eigh(projected.T @ projected)[1][:, ::-1][:, :count]
    return axes
