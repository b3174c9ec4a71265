"""How well a memory recalls, beside methods that keep every raw sample, and how right its
answers about places are.

Usage: python -m benchmarks.recall DATA
"""

import argparse
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import astuple, dataclass, replace
from itertools import product
from pathlib import Path

import numba
import numpy as np
from numpy.typing import NDArray

from benchmarks import patrol, routes
from benchmarks.datasets import Dataset, load
from benchmarks.patrol import empty_memory
from sdrn_memory.memory import Memory
from sdrn_memory.networks import Channel

Floats = NDArray[np.float64]
Row = tuple[str | float, ...]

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


def new_memory(sizes: dict[str, int]) -> AbstractContextManager[Memory]:
    """An empty memory with vector channels of these sizes."""
    return empty_memory(*(Channel(name, size) for name, size in sizes.items()))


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


def episode_recall(dataset: Dataset, seeds: int = 3) -> Result:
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
        with new_memory(dataset.sizes) as memory:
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


def outcome_likelihoods(dataset: Dataset, share: float) -> tuple[float, float]:
    """Part of the way into an attempt, with its task as the outcome and unmarked gaps between.

    Gives how often the likeliest outcome is the true one, and its mean likelihood.
    """
    stored, asked = demonstrations(dataset)
    right, sure = [], []
    with new_memory(dataset.sizes) as memory:
        for run in stored:
            observe_all(memory, run.take(slice(20)).channels)
            memory.begin_episode()
            observe_all(memory, run.channels)
            memory.end_episode(str(run.labels[0]))
        for run in asked:
            memory.begin_episode()
            observe_all(memory, run.take(slice(round(share * len(run)))).channels)
            outcome, likelihood = next(iter(memory.outcomes().items()))
            right.append(outcome == run.labels[0])
            sure.append(likelihood)
    return np.mean(right), np.mean(sure)


def place_recall(intel: Dataset) -> Result:
    """Find the position within two metres from a scan alone: even rows stored, odd ones asked."""
    stored, asked = intel.take(slice(0, None, 2)), intel.take(slice(1, None, 2))
    scans, places = stored.channels["scan"], stored.channels["position"]
    channels = Channel("scan", kind="scan"), Channel("position", kind="place")
    with empty_memory(*channels) as memory:
        observe_all(memory, {"scan": scans, "position": places})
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


def raw_samples(data: Path) -> Iterator[Row]:
    yield "Set", "From the memory", "From every raw sample", "Events per sample"
    yield from (astuple(episode_recall(each)) for each in episode_sets(data))
    yield astuple(place_recall(load(data, "intel")))


def outcomes(data: Path) -> Iterator[Row]:
    yield "`outcomes`", "Likeliest is right", "Its mean likelihood"
    for name, share in product(("robotasks9", "helloworld"), (0.1, 0.3, 0.6)):
        yield f"{name}, {share:.0%} in", *outcome_likelihoods(load(data, name), share)


def recognized(data: Path) -> Iterator[Row]:
    yield "`recognized`", "Seen before", "Never seen"
    parts = {"whole": slice(200), "first half": slice(100), "second half": slice(100, 200)}
    for embedding, (part, stored) in product(routes.EMBEDDINGS, parts.items()):
        name = f"Gardens Point, {part}, {embedding}"
        yield name, *patrol.camera_recognition(data, embedding, stored)
    for name in routes.BUILDINGS:
        yield f"{name}, scans", *patrol.scan_recognition(routes.building(data, name))


def revisit(data: Path) -> Iterator[Row]:
    titles = "Nearest neighbour", "Right when recognised", "Recognised and right"
    yield "`revisit`", "First answer right", *titles, "Recognised on a new route"
    for embedding in routes.EMBEDDINGS:
        new = patrol.new_route(data, embedding)
        for walk in routes.walks(data, embedding):
            yield f"{walk.name}, {embedding}", *patrol.camera_revisits(walk), new
    for name in routes.BUILDINGS:
        result, new = patrol.scan_revisits(routes.building(data, name))
        yield f"{name}, scans", *result, new


def changes(data: Path) -> Iterator[Row]:
    yield "`changes`", "Changes reported", "Unchanged revisits reported"
    for name, sectors in product(routes.BUILDINGS, (None, 36, 18)):
        title = f"{name}, {180 // sectors}° sectors" if sectors else f"{name}, every beam"
        yield title, *patrol.scan_changes(routes.building(data, name), sectors)
    for embedding in routes.EMBEDDINGS:
        yield f"Gardens Point, {embedding}", *patrol.camera_changes(data, embedding)


def locate(data: Path) -> Iterator[Row]:
    yield "`locate`", "Furthest from where the label was given, m"
    yield from ((name, patrol.located(routes.building(data, name))) for name in routes.BUILDINGS)


def main() -> None:
    tables = {f.__name__: f for f in (raw_samples, outcomes, recognized, revisit, changes, locate)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--only", nargs="+", choices=tables, default=tables)
    args = parser.parse_args()
    for table in args.only:
        rows = tables[table](args.data)
        titles = next(rows)
        print("\n|", " | ".join(titles), "|\n" + "|---" * len(titles) + "|")
        for name, *values in rows:
            print(f"| {name} |", " | ".join(f"{value:.3f}" for value in values), "|", flush=True)


if __name__ == "__main__":
    main()
