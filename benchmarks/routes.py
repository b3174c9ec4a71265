"""Real routes with their ground truth, for the questions about places."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

BUILDINGS = ("intel", "freiburg079", "csail", "seattle")
EMBEDDINGS = ("dinopatch", "dino", "siglip")
LEAST_TRAVEL = 15.0  # metres between a visit and a revisit


@dataclass(frozen=True)
class Walk:
    """Frames in time order. `right[i, j]` says that frame j is a right answer for frame i."""

    name: str
    frames: Floats
    right: Mask
    asked: NDArray[np.intp]


@dataclass(frozen=True)
class Building:
    """Seconds, x, y and yaw, and ranges over the half circle ahead."""

    name: str
    times: Floats
    poses: Floats
    scans: Floats

    @property
    def places(self) -> Floats:
        """The poses as a place channel: x, y, and the cosine and sine of the yaw."""
        x, y, yaw = self.poses.T
        return np.column_stack([x, y, np.cos(yaw), np.sin(yaw)])

    @cached_property
    def apart(self) -> Floats:
        """The distance between every two poses."""
        return cdist(self.poses[:, :2], self.poses[:, :2])

    @cached_property
    def long_ago(self) -> Mask:
        """Whether the robot drove a good way from pose j to pose i."""
        travel = np.cumsum([0, *np.diag(self.apart, 1)])
        return travel[:, None] - travel > LEAST_TRAVEL

    @cached_property
    def revisits(self) -> NDArray[np.intp]:
        """The rows within 1 m and 30° of a pose of long ago."""
        alike = np.cos(self.poses[:, 2, None] - self.poses[:, 2]) > np.cos(np.radians(30))
        return np.flatnonzero((alike & (self.apart < 1) & self.long_ago).any(axis=1))


def building(data: Path, name: str) -> Building:
    with np.load(data / "buildings" / f"{name}.npz") as file:
        return Building(name, *(file[key].astype(np.float64) for key in ("time", "pose", "scan")))


def frames(data: Path, folder: str, run: str, embedding: str) -> Floats:
    with np.load(data / "camera" / folder / "embeddings.npz") as file:
        return file[f"{run}_{embedding}"].astype(np.float64)


def gardens_point(data: Path, embedding: str, first: str, second: str) -> Walk:
    """One path, walked twice. The same frame number ± 2 is right."""
    both = np.vstack([frames(data, "gardens_point", run, embedding) for run in (first, second)])
    numbers = np.arange(400) % 200
    right = np.abs(numbers[:, None] - numbers) <= 2
    return Walk(f"Gardens Point, {first} then {second}", both, right, np.arange(200, 400))


def walks(data: Path, embedding: str) -> list[Walk]:
    """Gardens Point by day and by night, RTAB-Map's loop, and Albert."""
    with np.load(data / "camera/rtabmap_loop/ground_truth.npz") as file:
        loop = file["gt"] > 0
    with np.load(data / "camera/freiburg_albert/poses.npz") as file:
        poses = file["pose"]
    facing = np.cos(poses[:, 2, None] - poses[:, 2]) > np.cos(np.pi / 4)
    near = facing & (cdist(poses[:, :2], poses[:, :2]) < 2)
    return [
        gardens_point(data, embedding, "day_left", "day_right"),
        gardens_point(data, embedding, "day_right", "night_right"),
        Walk(
            "RTAB-Map's loop",
            frames(data, "rtabmap_loop", "loop", embedding),
            loop,
            40 + np.flatnonzero(loop[40:].any(axis=1)),
        ),
        Walk(
            "Albert",
            frames(data, "freiburg_albert", "run", embedding),
            near,
            330 + np.flatnonzero(near[330:423, :330].any(axis=1)),
        ),
    ]


def with_disc(pose: Floats, scan: Floats, centre: Floats, radius: float = 0.25) -> Floats:
    """The scan with a disc ray-cast into it."""
    angles = pose[2] + np.linspace(-np.pi / 2, np.pi / 2, len(scan))
    dx, dy = centre - pose[:2]
    along = dx * np.cos(angles) + dy * np.sin(angles)
    depth = radius**2 - (dx**2 + dy**2 - along**2)
    struck = (depth > 0) & (along > radius)
    return np.where(struck, np.minimum(scan, along - np.sqrt(np.abs(depth))), scan)


def free_spot(pose: Floats, scan: Floats, random: np.random.Generator) -> Floats | None:
    """Somewhere 1 to 3 m ahead where a disc is in full view, clear of what is behind it."""
    for _ in range(30):
        distance, bearing = random.uniform(1, 3), pose[2] + random.uniform(-1.2, 1.2)
        centre = pose[:2] + distance * np.array([np.cos(bearing), np.sin(bearing)])
        covered = with_disc(pose, np.full(len(scan), np.inf), centre) < np.inf
        if (scan[covered] > distance + 0.45).all():
            return centre
    return None


def in_sectors(scans: Floats, count: int) -> Floats:
    """The nearest return in each of `count` sectors, as the node keeps a scan."""
    return np.minimum.reduceat(scans, np.arange(count) * scans.shape[-1] // count, axis=-1)
