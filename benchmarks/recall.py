"""How well a memory recalls, beside methods that keep every raw sample.

Usage: python -m benchmarks.recall DATA
"""

import argparse
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numba
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from benchmarks.datasets import Dataset, load
from sdrn_memory.memory import Memory
from sdrn_memory.networks import MODELS, Channel

Floats = NDArray[np.float64]

FRAGMENTS = (slice(10, 40, 2), slice(35, 65, 2), slice(60, 90, 2))
NOISE = 0.02  # of each dimension's range
DEMONSTRATION_ROWS = 100
PLACE_RADIUS = 2.0  # metres
TICK = 10_000_000  # nanoseconds between samples


@dataclass(frozen=True)
class Result:
    """The share of right answers from the memory and from raw samples; events for each sample."""

    name: str
    ours: float
    raw: float
    events_per_sample: float


@numba.njit(cache=True, fastmath=True)
def subsequence_dtw(cue: Floats, samples: Floats, edges: NDArray[np.int64]) -> Floats:
    """The cost of the cue's best warp onto a stretch of each episode, by squared distance."""
    costs = np.full(len(edges) - 1, 1e300)
    column = np.empty(len(cue))
    for episode in range(len(costs)):
        column[:] = 1e300
        for sample in samples[edges[episode] : edges[episode + 1]]:
            above = diagonal = 0.0
            for i in range(len(cue)):
                cost = 0.0
                for j in range(len(sample)):
                    cost += (sample[j] - cue[i, j]) ** 2
                above, diagonal = cost + min(above, diagonal, column[i]), column[i]
                column[i] = above
            costs[episode] = min(costs[episode], above)
    return costs


@contextmanager
def new_memory(sizes: dict[str, int], model: str = "robust") -> Iterator[Memory]:
    """An empty memory with default settings, in a temporary folder."""
    network = MODELS[model]([Channel(name, size) for name, size in sizes.items()])
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory.open(Path(folder, "m.db"), network) as memory,
    ):
        yield memory


def observe_all(memory: Memory, channels: dict[str, Floats]) -> None:
    """Feed rows as samples, one tick apart."""
    first = memory.network.samples
    for row, values in enumerate(zip(*channels.values(), strict=True)):
        memory.observe((first + row) * TICK, dict(zip(channels, values, strict=True)))


def demonstrations(dataset: Dataset) -> tuple[list[Dataset], list[Dataset]]:
    """The even and the odd runs of 100 rows of each label."""
    even, odd = [], []
    for label in np.unique(dataset.labels):
        rows = np.flatnonzero(dataset.labels == label).reshape(-1, DEMONSTRATION_ROWS)
        even += map(dataset.take, rows[0::2])
        odd += map(dataset.take, rows[1::2])
    return even, odd


def episode_recall(dataset: Dataset, model: str = "robust", seeds: int = 3) -> Result:
    """Name the task from a noisy fragment at twice the speed.

    DTW gets the better of raw units and units of each dimension's range.
    """
    stored, asked = demonstrations(dataset)
    ranges = {name: np.ptp(values, axis=0) for name, values in dataset.channels.items()}
    units = np.concatenate(list(ranges.values()))
    edges = np.arange(len(stored) + 1) * DEMONSTRATION_ROWS
    ours, raw = [], []
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        stored = [stored[i] for i in random.permutation(len(stored))]
        samples = np.vstack([run.matrix() for run in stored])
        with new_memory(dataset.sizes, model) as memory:
            for run in stored:
                memory.begin_episode(str(run.labels[0]))
                observe_all(memory, run.channels)
            memory.end_episode()
            for run, rows in ((run, rows) for run in asked for rows in FRAGMENTS):
                cue = {
                    name: values[rows] + random.normal(0, NOISE * ranges[name], values[rows].shape)
                    for name, values in run.channels.items()
                }
                ours.append(memory.recall_episodes(cue, limit=1)[0].episode.label == run.labels[0])
                steps = np.hstack(list(cue.values()))
                winners = (
                    subsequence_dtw(steps / u, samples / u, edges).argmin() for u in (1, units)
                )
                raw.append([stored[winner].labels[0] == run.labels[0] for winner in winners])
            events = memory.info().events
    return Result(dataset.name, np.mean(ours), np.mean(raw, axis=0).max(), events / len(samples))


def place_recall(intel: Dataset, model: str = "robust") -> Result:
    """Find the position within two metres from a scan alone: even rows stored, odd ones asked."""
    stored, asked = intel.take(slice(0, None, 2)), intel.take(slice(1, None, 2))
    scans, places = stored.channels["scan"], stored.channels["position"]
    with new_memory(intel.sizes, model) as memory:
        observe_all(memory, stored.channels)
        hits = [memory.recall({"scan": scan}, limit=1)[0] for scan in asked.channels["scan"]]
        events = memory.info().events
    answers = (
        [hit.event.features["position"] for hit in hits],
        [places[((scans - scan) ** 2).sum(axis=1).argmin()] for scan in asked.channels["scan"]],
    )
    errors = np.linalg.norm(np.array(answers) - asked.channels["position"], axis=2)
    return Result("intel, place", *(errors <= PLACE_RADIUS).mean(axis=1), events / len(stored))


def episode_sets(data: Path) -> list[Dataset]:
    """Two sets of smooth paths, and a jittery one: whole, and in three parts."""
    rough = load(data, "borealtc_100hz")
    parts = [
        replace(
            rough,
            name=f"{rough.name}, {' and '.join(names)}",
            channels={name: rough.channels[name] for name in names},
        )
        for names in (("gyro", "accel"), ("gyro",), ("accel",))
    ]
    return [load(data, "helloworld"), load(data, "robotasks9"), rough, *parts]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--model", choices=MODELS, default="robust")
    args = parser.parse_args()
    results = [episode_recall(each, args.model) for each in tqdm(episode_sets(args.data))]
    results.append(place_recall(load(args.data, "intel"), args.model))
    print(
        "| Set | From the memory | From every raw sample | Events per sample |\n|---|---|---|---|"
    )
    for r in results:
        print(f"| {r.name} | {r.ours:.3f} | {r.raw:.3f} | {r.events_per_sample:.2f} |")


if __name__ == "__main__":
    main()
