"""A long life: samples at 100 Hz by their stamps, with queries and saves going on meanwhile.

Usage: python -m benchmarks.endurance [--samples 10000000] [--width 32] [--folder FOLDER]

A robot laps a closed route, with one of 200 noisy sights in its `look` channel at each point.
The default run needs about 2 GB of disk, which it gives back.
"""

import argparse
import resource
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from tqdm import tqdm

from benchmarks.recall import TICK, Floats, observe_all
from sdrn_memory.memory import Memory, warm_up_queries
from sdrn_memory.networks import Channel, RobustSDRN

LAP_SAMPLES = 2000
PARTS = 10
QUERY_PAUSE = 0.05  # seconds
ROUNDS_BETWEEN_SAVES = 100


def laps(width: int, seed: int) -> Iterator[dict[str, Floats]]:
    """The same route for ever, with fresh noise."""
    angles = np.linspace(0, 2 * np.pi, LAP_SAMPLES, endpoint=False)
    route = np.column_stack([20 * np.cos(angles), 10 * np.sin(2 * angles)])
    sights = np.random.default_rng(0).uniform(0, 1, (200, width)).repeat(LAP_SAMPLES // 200, axis=0)
    random = np.random.default_rng(seed)
    while True:
        yield {"pose": random.normal(route, 0.05), "look": random.normal(sights, 0.01)}


def pester(memory: Memory, width: int, done: threading.Event) -> Counter[str]:
    """Ask every kind of question, and save, until told to stop."""
    calls: Counter[str] = Counter()
    lap, random = next(laps(width, 1)), np.random.default_rng(2)
    while not done.wait(QUERY_PAUSE):
        row, now = random.integers(LAP_SAMPLES - 100), memory.network.samples * TICK
        memory.recall({"look": lap["look"][row]})
        memory.recall(since=now // 2, until=now // 2 + 100 * TICK)
        memory.recall(label="lap 7")
        calls["queries"] += 3
        if calls["queries"] % 60 == 0:
            memory.recall_episodes({"pose": lap["pose"][row : row + 100 : 10]}, limit=3)
            memory.next_categories()
            calls["sequence queries"] += 2
        if calls["queries"] % (3 * ROUNDS_BETWEEN_SAVES) == 0:
            memory.save(memory.path.with_name("snapshot.db"), overwrite=True)
            calls["saves"] += 1
    return calls


def peak_megabytes() -> float:
    """The most resident memory that this process has had."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6


def live(memory: Memory, samples: int, width: int) -> list[str]:
    """Observe, and give a table row for each tenth of the samples."""
    stream, count, table = laps(width, 0), max(1, samples // PARTS // LAP_SAMPLES), []
    with tqdm(total=PARTS * count * LAP_SAMPLES, unit_scale=True) as bar:
        for _ in range(PARTS):
            wall = cpu = 0.0
            for number in range(count):
                lap = next(stream)
                wall, cpu = wall - time.perf_counter(), cpu - time.thread_time()
                memory.begin_episode(f"lap {number % 10}")
                observe_all(memory, lap)
                wall, cpu = wall + time.perf_counter(), cpu + time.thread_time()
                bar.update(LAP_SAMPLES)
            info, each = memory.info(), 1e6 / (count * LAP_SAMPLES)
            table.append(
                f"| {info.samples:,} | {info.categories:,} | {info.events:,} | {wall * each:.1f} "
                f"| {cpu * each:.1f} | {peak_megabytes():.0f} |"
            )
    return table


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--samples", type=int, default=10_000_000)
    parser.add_argument("--width", type=int, default=32, help="the size of the look channel")
    parser.add_argument(
        "--folder", type=Path, help="where to work; by default the temporary folder"
    )
    args = parser.parse_args()
    network, done = RobustSDRN([Channel("pose", 2), Channel("look", args.width)]), threading.Event()
    with tempfile.TemporaryDirectory(dir=args.folder) as folder, ThreadPoolExecutor() as pool:
        path = Path(folder, "memory.db")
        with Memory.open(path, network) as memory:
            memory.warm_up()
            warm_up_queries()
            calls = pool.submit(pester, memory, args.width, done)
            try:
                table = live(memory, args.samples, args.width)
            finally:
                done.set()
            print("Meanwhile:", dict(calls.result()))
        start = time.perf_counter()
        with Memory.open(path) as memory:
            opening, info = time.perf_counter() - start, memory.info()
    print("| Samples | Categories | Events | µs a sample | of them on the CPU | Peak resident MB |")
    print("|---|---|---|---|---|---|", *table, sep="\n")
    print(
        f"The file has {info.bytes / 1e6:,.0f} MB, {info.bytes / info.events:.0f} bytes an event, "
        f"and opens in {opening * 1e3:.0f} ms. Peak resident memory: {peak_megabytes():.0f} MB."
    )


if __name__ == "__main__":
    main()
