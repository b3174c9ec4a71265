"""What the speed benchmarks share: a result row and a fair stopwatch."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One measure beside its peer. `ours`, `theirs` and `result` carry their units."""

    what: str
    ours: str
    peer: str
    theirs: str
    result: str


def best_seconds(
    jobs: Mapping[str, Callable[[], object]],
    rounds: int = 3,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, float]:
    """Each job's shortest time. The jobs take turns, so that a busy moment hits all alike."""
    best = dict.fromkeys(jobs, float("inf"))
    for _ in range(rounds):
        for name, job in jobs.items():
            start = clock()
            job()
            best[name] = min(best[name], clock() - start)
    return best
