"""How finely streams are cut into events, under the constants of `memory/recording/cutting.py`.

Usage: python -m benchmarks.cutting DATA
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sdrn_memory.core.limits import SECOND
from sdrn_memory.memory import Memory
from sdrn_memory.networks import Channel, RobustSDRN


def counts(hertz: int, **streams: NDArray[np.float64]) -> NDArray[np.int64]:
    """The samples in each event. Each stream is named after its kind."""
    network = RobustSDRN([Channel(kind, kind=kind) for kind in streams])
    with tempfile.TemporaryDirectory() as folder, Memory.open(Path(folder, "m"), network) as memory:
        for i, row in enumerate(zip(*streams.values(), strict=True)):
            memory.observe(i * SECOND // hertz, dict(zip(streams, row, strict=True)))
        return np.concatenate([table.counts for table in memory.event_tables()])


def own_object(data: Path, kind: str) -> float:
    """On the worst of three laps of eth80, the share of frames in an event of their own object."""
    eth80, random = np.load(data / "streams/eth80.npz"), np.random.default_rng(1)
    objects = eth80["episode"]
    turns = np.concatenate([random.permutation(np.unique(objects)) for _ in range(3)])
    order = np.concatenate([np.flatnonzero(objects == each) for each in turns])
    sizes = counts(10, **{kind: eth80["dino"][order]})
    owners = objects[order][sizes.cumsum() - sizes].repeat(sizes)
    return float((owners == objects[order]).reshape(3, -1).mean(axis=1).min())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    data = parser.parse_args().data
    video = np.load(data / "camera/kitchen_30hz.npz")["siglip"]
    walk = np.load(data / "camera/gardens_point/embeddings.npz")["day_left_siglip"]
    building = np.load(data / "buildings/freiburg079.npz")
    (x, y, yaw), scans = building["pose"][:1500].T, building["scan"][:1500]
    poses = np.column_stack([x, y, np.cos(yaw), np.sin(yaw)])
    parked = np.random.default_rng(0).normal(video[0], 0.01, (3000, 768))
    figures = {
        "Events of 4 s of hand-held video": len(counts(30, embedding=video)),
        "Events of 200 frames of Gardens Point at 1 Hz": len(counts(1, embedding=walk)),
        "Events of 1,500 poses of freiburg079": len(counts(2, place=poses)),
        "The same with scans": len(counts(2, place=poses, scan=scans)),
        "Events of 3,000 parked samples of a noisy embedding": len(counts(10, embedding=parked)),
        "The same as a `vector`": len(counts(10, vector=parked)),
        "eth80's frames in an event of their own object": own_object(data, "embedding"),
        "Those as a `vector`": own_object(data, "vector"),
    }
    for name, figure in figures.items():
        print(f"| {name} | {figure:.4g} |")


if __name__ == "__main__":
    main()
