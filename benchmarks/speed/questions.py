"""The CPU time of each question in the library, in a memory of laps and in one ten times as long.

Usage: python -m benchmarks.speed.questions DATA [EVENTS ...]
"""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import astuple
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks import routes
from benchmarks.patrol import CAMERA, POSE, SCAN, empty_memory
from benchmarks.routes import Floats
from benchmarks.speed.measure import Row
from sdrn_memory.core.limits import SECOND
from sdrn_memory.memory import Memory

EVENTS = (10_000, 100_000)
CALLS = 100
Sample = dict[str, Floats]


def scan_lap(data: Path, random: np.random.Generator) -> Iterator[Sample]:
    """The Intel lab's route, with 2 cm of noise."""
    intel = routes.building(data, "intel")
    for place, scan in zip(intel.places, routes.in_sectors(intel.scans, 36), strict=True):
        shift = [*random.normal(0, 0.02, 2), 0, 0]
        yield {"pose": place + shift, "scan": scan + random.normal(0, 0.02, 36)}


def camera_lap(data: Path, random: np.random.Generator) -> Iterator[Sample]:
    """Gardens Point, each frame a random blend of its two sides, with noise."""
    left, right = (
        routes.frames(data, "gardens_point", f"day_{s}", "dino") for s in ("left", "right")
    )
    share = random.random((len(left), 1))
    for frame in share * left + (1 - share) * right + random.normal(0, 0.01, left.shape):
        yield {"camera": frame}


class Patrol:
    """Drives laps, each a marked episode, at a sample a second."""

    def __init__(self, memory: Memory, data: Path, lap: Callable[..., Iterator[Sample]]) -> None:
        self.memory, self.stamp = memory, 0
        self._samples = self._laps(data, lap)

    def step(self) -> Sample:
        self.stamp += SECOND
        self.memory.observe(self.stamp, sample := next(self._samples))
        return sample

    def drive_to(self, events: int) -> None:
        while (missing := events - self.memory.info().events) > 0:
            for _ in range(missing):
                self.step()
        self.memory.flush()

    def milliseconds(self, ask: Callable[[Sample], object], calls: int = CALLS) -> float:
        """The mean time of a question that is asked after each sample, once it has been asked."""
        ask(self.step())
        total = 0.0
        for _ in range(calls):
            sample, start = self.step(), time.thread_time()
            ask(sample)
            total += time.thread_time() - start
        return 1e3 * total / calls

    def _laps(self, data: Path, lap: Callable[..., Iterator[Sample]]) -> Iterator[Sample]:
        for number in count():
            self.memory.begin_episode()
            yield from lap(data, np.random.default_rng(number))
            self.memory.end_episode("ok" if number % 3 else "late")


def scan_times(patrol: Patrol) -> dict[str, float]:
    memory, watch = patrol.memory, patrol.memory.watch_changes()
    memory.set_label(None, label := f"spot {patrol.stamp}")
    return {
        "`watch_changes().poll()` at each event": patrol.milliseconds(lambda _: watch.poll()),
        "`revisit()` at each event, pose and scan": patrol.milliseconds(lambda _: memory.revisit()),
        "`recall` by a scan": patrol.milliseconds(lambda s: memory.recall({"scan": s["scan"]})),
        "`changes` in the last 1,000 events": patrol.milliseconds(
            lambda _: memory.changes(since=patrol.stamp - 1000 * SECOND, limit=1000), 3
        ),
        "`locate(label)`": patrol.milliseconds(lambda _: memory.locate(label)),
        "`next_categories()`": patrol.milliseconds(lambda _: memory.next_categories(), 10),
        "`outcomes()`": patrol.milliseconds(lambda _: memory.outcomes(), 3),
    }


def camera_times(patrol: Patrol) -> dict[str, float]:
    return {
        "`revisit()` at each event, 384-d": patrol.milliseconds(lambda _: patrol.memory.revisit())
    }


def rows(data: Path, sizes: tuple[int, ...] = EVENTS) -> Iterator[Row]:
    kinds = ((POSE, SCAN), scan_lap, scan_times), ((CAMERA,), camera_lap, camera_times)
    for channels, lap, times in kinds:
        with empty_memory(*channels) as memory:
            patrol, results = Patrol(memory, data, lap), []
            for events in sizes:
                patrol.drive_to(events)
                results.append(times(patrol))
        for what, few in results[0].items():
            for events, many in zip(sizes[1:], (each[what] for each in results[1:]), strict=True):
                ours, peer = f"{many:.3g} ms", f"{sizes[0]:,} events"
                yield Row(
                    f"{what}, {events:,} events",
                    ours,
                    peer,
                    f"{few:.3g} ms",
                    f"{many / few:.1f}× the time",
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("events", type=int, nargs="*", default=EVENTS, help="two or more sizes")
    args = parser.parse_args()
    for row in rows(args.data, tuple(args.events)):
        print("|", " | ".join(astuple(row)[:5]), "|", flush=True)


if __name__ == "__main__":
    main()
