"""`export` and `report` at the usual size and at ten times that, and `--help`."""

import contextlib
import io
import math
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.speed.measure import Row, best_seconds
from benchmarks.speed.other_networks import growth
from sdrn_memory import Channel, Memory, RobustSDRN
from sdrn_memory.cli.main import main

USUAL_CATEGORIES = 1000
EVENTS_PER_CATEGORY = 100
MOST_HELP_SECONDS = 0.1


def patrol(path: Path, places: int) -> Path:
    """A memory of laps through a grid of places, each with a look of its own, at 10 Hz."""
    random, side = np.random.default_rng(0), math.isqrt(places - 1) + 1
    poses = np.column_stack(np.divmod(np.arange(places), side)).astype(float)
    looks = random.normal(size=(places, 6))
    channels = [Channel("pose", 2, scale=1.0), Channel("look", 6, scale=4.0)]
    with Memory.open(path, RobustSDRN(channels)) as memory:
        for lap in range(EVENTS_PER_CATEGORY):
            memory.begin_episode(("day", "night")[lap % 2])
            start = 1_800_000_000 * 10**9 + lap * 43_200 * 10**9
            seen = (each + random.normal(0, 0.01, each.shape) for each in (poses, looks))
            for step, (pose, look) in enumerate(zip(*seen, strict=True)):
                memory.observe(start + step * 10**8, {"pose": pose, "look": look})
    return path


def run(command: str, memory: Path, output: Path) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        if main([command, str(memory), "--output", str(output), "--overwrite"]):
            raise RuntimeError(f"{command} failed")


def help_row() -> Row:
    def python(*arguments: str) -> partial[object]:
        command = [sys.executable, *arguments]
        return partial(subprocess.run, command, check=True, capture_output=True)

    jobs = {"help": python("-m", "sdrn_memory.cli", "--help"), "bare": python("-c", "")}
    seconds = best_seconds(jobs, rounds=10)
    more = seconds["help"] - seconds["bare"]
    return Row(
        what="`sdrn-memory --help`",
        ours=f"{seconds['help'] * 1000:.0f} ms",
        peer="starting Python",
        theirs=f"{seconds['bare'] * 1000:.0f} ms",
        result=f"{more * 1000:.0f} ms more",
        target=f"at most {MOST_HELP_SECONDS * 1000:.0f} ms more",
        met=more <= MOST_HELP_SECONDS,
    )


def rows(data: Path) -> Iterator[Row]:
    yield help_row()
    with tempfile.TemporaryDirectory() as folder:
        usual, tenfold = (
            patrol(Path(folder, f"{places}.db"), places)
            for places in (USUAL_CATEGORIES, 10 * USUAL_CATEGORIES)
        )
        with Memory.read(tenfold) as memory:
            info = memory.info()
        size = f"{info.events:,} events of 8 values in {info.categories:,} categories"
        for command, name in (("export", "tables"), ("report", "report.html")):
            jobs = (partial(run, command, each, Path(folder, name)) for each in (usual, tenfold))
            yield growth(f"`{command}`, {size}", *jobs)
