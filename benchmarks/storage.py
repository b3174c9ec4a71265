"""What the file costs: bytes written while driving and while parked, and the peak under a limit.

python -m benchmarks.storage DATA_FOLDER    (Linux; takes two minutes, in real time)
"""

import argparse
import tempfile
import threading
import time
from collections.abc import Iterator
from itertools import islice, repeat
from pathlib import Path
from typing import Any

import numpy as np

from sdrn_memory import Channel, Memory, RobustSDRN

RATE = 10  # Hz
LIMIT_MB = 30


def network() -> RobustSDRN:
    return RobustSDRN(
        [
            Channel("pose", kind="place", resolution=0.05),
            Channel("scan", kind="scan", resolution=0.1),
            Channel("camera", kind="embedding"),
        ]
    )


def drive(data: Path) -> Iterator[dict[str, Any]]:
    """Laps of a real building, with a made-up 768-d embedding that drifts."""
    building, random = np.load(data / "buildings/freiburg079.npz"), np.random.default_rng(0)
    poses, scans, view = building["pose"], np.minimum(building["scan"][:, ::10], 20), np.zeros(768)
    while True:
        for (x, y, yaw), scan in zip(poses, scans, strict=True):
            view = 0.9 * view + 0.44 * random.normal(size=768)
            yield {"pose": np.array([x, y, np.cos(yaw), np.sin(yaw)]), "scan": scan, "camera": view}


def written_bytes() -> int:
    counters = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    return int(counters["write_bytes"])


def in_real_time(memory: Memory, samples: Iterator[dict[str, Any]], seconds: int) -> str:
    """With sensor noise. Gives the rate of writing, and the longest wait of a change."""
    random, noise = np.random.default_rng(1), {"pose": 0.002, "scan": 0.01, "camera": 0.1}
    before, start, wait = written_bytes(), time.monotonic(), 0.0
    for sample in islice(samples, seconds * RATE):
        noisy = {name: random.normal(values, noise[name]) for name, values in sample.items()}
        memory.observe(time.time_ns(), noisy)
        time.sleep(1 / RATE)
        wait = max(wait, memory.status().unsaved_age)
    rate = (written_bytes() - before) / (time.monotonic() - start)
    return f"{rate / 1e3:.1f} kB/s written, changes wait up to {wait:.2f} s"


def peak_under_limit(path: Path, data: Path) -> str:
    peak, done = 0, threading.Event()
    with Memory.open(path, network(), max_size_mb=LIMIT_MB) as memory:

        def watch() -> None:
            nonlocal peak
            while not done.wait(0.002):
                peak = max(peak, memory.status().bytes)

        threading.Thread(target=watch, daemon=True).start()
        for step, sample in enumerate(islice(drive(data), 30_000)):
            memory.observe(step * 10**9 // RATE, sample)
        memory.flush()
        done.set()
        return f"peak {peak / 1e6:.1f} MB, {memory.status().removed} events removed"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory(dir=".") as folder:
        with Memory.open(Path(folder, "timed.db"), network()) as memory:
            memory.warm_up()
            samples = drive(data)
            print("driving:", in_real_time(memory, samples, 20))
            parked = repeat(next(samples))
            in_real_time(memory, parked, 5)
            print("parked:", in_real_time(memory, parked, 90))
        print(f"max_size_mb {LIMIT_MB}:", peak_under_limit(Path(folder, "limited.db"), data))


if __name__ == "__main__":
    main()
