"""Any number of embeddings that are like real ones, made from the real ones."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

ROUTES = ("gardens_point", "rtabmap_loop", "freiburg_albert")
MODELS = {384: "dino", 768: "siglip"}


class RealLike:
    """A real frame, blended with up to half of another, plus a change like that between frames.

    The change is Gaussian, with the covariance of the real steps from one frame to the next.
    """

    def __init__(self, data: Path, size: int) -> None:
        files = [np.load(data / "camera" / route / "embeddings.npz") for route in ROUTES]
        runs = [file[name] for file in files for name in file if name.endswith(MODELS[size])]
        self.frames = np.vstack(runs).astype(np.float32)
        steps = np.vstack([np.diff(run.astype(np.float64), axis=0) for run in runs])
        _, strengths, axes = np.linalg.svd(steps, full_matrices=False)
        self._mixing = (strengths[:, None] * axes / np.sqrt(2 * len(steps))).astype(np.float32)

    def draw(self, count: int, seed: int) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        """Unit vectors in no order, and the number of the frame that each is mostly made of."""
        random = np.random.default_rng(seed)
        frame, other = random.integers(len(self.frames), size=(2, count))
        share = random.random((count, 1), np.float32) / 2
        values = (1 - share) * self.frames[frame] + share * self.frames[other]
        values += random.standard_normal((count, len(self._mixing)), np.float32) @ self._mixing
        return values / np.linalg.norm(values, axis=1, keepdims=True), frame
