"""Whether categories are places, on the routes that robots drove through real buildings.

python -m benchmarks.places DATA [--pictures docs/images]
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from sdrn_memory.networks import Channel, RobustSDRN

Floats = NDArray[np.float64]
Ids = NDArray[np.int64]

BUILDINGS = ("freiburg079", "intel", "seattle", "csail")
SECTORS = 36
MAX_RANGE = 10.0  # m
SPEED = 0.5  # m/s, at which a route is driven again to give it a rate.


class Scores(NamedTuple):
    """Shares of revisits with one id, of compact samples and of short stays; a stay in metres."""

    revisits: float
    compact: float
    flicker: float
    stay: float


def route(data: Path, name: str, rate: float | None = None) -> dict[str, Floats]:
    """A building's poses (x, y, cos, sin) and binned scans; with a rate, resampled in time."""
    with np.load(data / "buildings" / f"{name}.npz") as file:
        pose, scan = file["pose"].astype(np.float64), np.minimum(file["scan"], MAX_RANGE)
    scan = np.column_stack([part.min(axis=1) for part in np.array_split(scan, SECTORS, axis=1)])
    xy, yaw = pose[:, :2], pose[:, 2]
    if rate:
        along = travelled(xy)
        steps = np.arange(0, along[-1], SPEED / rate)
        xy = np.column_stack([np.interp(steps, along, axis) for axis in xy.T])
        xy += np.random.default_rng(0).normal(0, 0.001, xy.shape)
        rows = along.searchsorted(steps).clip(max=len(along) - 1)
        yaw, scan = yaw[rows], scan[rows]
    return {
        "pose": np.column_stack([xy, np.cos(yaw), np.sin(yaw)]),
        "scan": scan.astype(np.float64),
    }


def travelled(xy: Floats) -> Floats:
    return np.append(0, np.cumsum(np.hypot(*np.diff(xy, axis=0).T)))


def revisits(xy: Floats) -> Ids:
    """The pairs of samples within 0.5 m of each other and over 15 m of travel apart."""
    along, pairs = travelled(xy), KDTree(xy).query_pairs(0.5, output_type="ndarray")
    return pairs[np.abs(along[pairs[:, 0]] - along[pairs[:, 1]]) > 15]


def scores(xy: Floats, ids: Ids) -> Scores:
    first, second = revisits(xy).T
    _, owners, counts = np.unique(ids, return_inverse=True, return_counts=True)
    centroids = np.column_stack([np.bincount(owners, axis) / counts for axis in xy.T])
    stays = np.diff(travelled(xy)[[0, *(np.flatnonzero(np.diff(ids)) + 1), len(ids) - 1]])
    compact = np.hypot(*(xy - centroids[owners]).T) <= 6
    shares = (np.mean(each) for each in (ids[first] == ids[second], compact, stays < 1.2))
    return Scores(*shares, np.median(stays))


def offices(xy: Floats) -> Ids:
    """The office of freiburg079 that each position lies in, or -1. The boxes are model-drawn."""
    across = xy[:, 1] + 0.075 * xy[:, 0] + 0.25  # From the middle of the corridor.
    north = np.searchsorted([-17.8, -13.3, -9.4, -5.6, -1.1, 3.1], xy[:, 0])
    south = 10 + np.searchsorted([-24.5, -21.7, -18.2, -13.9, -9.8, -3.3, -0.6, 2.4, 9.6], xy[:, 0])
    return np.select([across > 1.3, across < -1.3], [north, south], -1)


def whole_rooms(rooms: Ids, ids: Ids) -> tuple[int, int, int]:
    """How many rooms have 80% of their samples in one place; are also 70% of it; and there are."""
    whole = alone = 0
    for room in (visited := np.unique(rooms[rooms >= 0])):
        place = ids == np.bincount(ids[rooms == room]).argmax()
        if np.mean(place[rooms == room]) >= 0.8:
            whole, alone = whole + 1, alone + int(np.mean(rooms[place] == room) >= 0.7)
    return whole, alone, len(visited)


def learned(samples: dict[str, Floats], **settings: float) -> tuple[RobustSDRN, Ids, Ids]:
    """The network, each sample's id as it was published, and that under which it is filed now."""
    kinds = {"pose": "place", "scan": "scan", "camera": "embedding"}
    net = RobustSDRN([Channel(name, kind=kinds[name]) for name in samples], **settings)
    rows = zip(*samples.values(), strict=True)
    steps = [net.learn_one(dict(zip(samples, row, strict=True))) for row in rows]
    return net, np.array([s.category for s in steps]), net.categories_of([s.cell for s in steps])


def draw(data: Path, name: str, folder: Path) -> None:
    """The route in its places' colours, over the walls that the scans saw."""
    from matplotlib import pyplot

    from benchmarks.pictures import save
    from sdrn_memory.core.colours import colour

    with np.load(data / "buildings" / f"{name}.npz") as file:
        pose, scan = file["pose"], file["scan"]
    angles, seen = pose[:, 2:] + np.linspace(-np.pi / 2, np.pi / 2, scan.shape[1]), scan < 8
    walls = [(pose[:, [i]] + scan * f(angles))[seen] for i, f in enumerate((np.cos, np.sin))]
    samples = route(data, name, 5)
    xy, ids = samples["pose"][:, :2], learned(samples)[2]
    width, height = np.ptp(xy, axis=0) + 6
    figure, axes = pyplot.subplots(figsize=(9, 9 * min(1, height / width)))
    axes.plot(*walls, ",", color="0.45")
    axes.scatter(*xy.T, c=[colour(each) for each in ids.tolist()], s=16, linewidths=0, zorder=3)
    axes.set(
        aspect=1,
        xlim=(xy[:, 0].min() - 3, xy[:, 0].max() + 3),
        ylim=(xy[:, 1].min() - 3, xy[:, 1].max() + 3),
    )
    axes.axis("off")
    figure.subplots_adjust(0, 0, 1, 1)
    save(figure, folder / f"places-{name}.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--pictures", type=Path, help="a folder for a picture of each building")
    args = parser.parse_args()
    print("Each cell: as filed at the end / as published.\n")
    print("| Building | Rate | Channels | Places | Revisits | Compact | Flicker | Median stay, m |")
    print("|---" * 8 + "|")
    for name in BUILDINGS:
        for rate in (None, 1, 30):
            both = route(args.data, name, rate)
            for samples in ({"pose": both["pose"]}, both):
                net, published, filed = learned(samples)
                pairs = zip(
                    *(scores(both["pose"][:, :2], ids) for ids in (filed, published)), strict=True
                )
                cells = " | ".join(f"{end:.2f} / {first:.2f}" for end, first in pairs)
                pace = f"{rate} Hz" if rate else "as recorded"
                print(f"| {name} | {pace} | {', '.join(samples)} | {len(net)} | {cells} |")
        if args.pictures:
            draw(args.data, name, args.pictures)
    for rate in (None, 1, 30):
        samples = route(args.data, "freiburg079", rate)
        found = whole_rooms(offices(samples["pose"][:, :2]), learned(samples)[2])
        print(
            "\nRate {}: {} offices are one place, {} with little else, of {}".format(rate, *found)
        )


if __name__ == "__main__":
    main()
