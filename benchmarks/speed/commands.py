"""Each command at the usual size and at ten times that, and `--help`."""

import contextlib
import io
import math
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.speed.measure import Row, best_seconds
from sdrn_memory import Channel, Memory, RobustSDRN
from sdrn_memory.cli.main import main

USUAL_LAPS = 3
DAY = 86_400 * 10**9
QUESTIONS = [
    "--cue pose=1,0,1,0",
    "--text coffee",
    "--locate kitchen",
    "--changes",
    "--revisit",
    "--like 0 --channel pose",
    "--outcomes --cue pose=0,0,1,0 --cue pose=1,0,1,0",
]


def patrol(path: Path, building: Path, laps: int, robot: str = "a") -> Path:
    """A real route, driven once a day with a little noise. Each lap has a box somewhere else."""
    log, random = np.load(building), np.random.default_rng(len(robot))
    route, beams = log["pose"], np.minimum(log["scan"], 10)
    sectors = np.minimum.reduceat(beams, np.arange(36) * beams.shape[1] // 36, axis=1)
    poses = np.column_stack([route[:, :2], np.cos(route[:, 2]), np.sin(route[:, 2])])
    stamps = ((log["time"] - log["time"][0]) * 1e9).astype(np.int64).tolist()
    channels = [Channel("pose", 4, kind="place"), Channel("scan", 36, kind="scan")]
    with Memory.open(path, RobustSDRN(channels), robot=robot) as memory:
        facts = {"angle_min": -math.pi / 2, "angle_span": math.pi, "range_max": 10.0}
        memory.set_layout("scan", {"facts": facts})
        for lap in range(laps):
            memory.begin_episode()
            scans, box = (
                sectors + random.normal(0, 0.01, sectors.shape),
                random.integers(len(poses)),
            )
            scans[box : box + 5, 16:20] /= 2
            for step, (stamp, pose, scan) in enumerate(zip(stamps, poses, scans, strict=True)):
                words = [("a coffee machine", "a door")[step % 200 > 0]] * (step % 20 == 0)
                sample = {"pose": pose, "scan": scan}
                memory.observe((20_000 + lap) * DAY + stamp, sample, words=words)
                if (lap, step) == (0, 100):
                    memory.set_label(None, "kitchen")
            memory.end_episode(("ok", "blocked")[lap % 2])
    return path


def run(*arguments: object) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        if main([str(each) for each in arguments]):
            raise RuntimeError(f"{arguments} failed")


def reframe(memory: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        run("reframe", shutil.copy(memory, folder), "--x", 1)


def growth(what: str, usual: Callable[[], None], tenfold: Callable[[], None]) -> Row:
    seconds = best_seconds({"usual": usual, "tenfold": tenfold}, 2, time.process_time)
    ours, theirs = (f"{seconds[size] * 1000:,.0f} ms" for size in ("tenfold", "usual"))
    ratio = seconds["tenfold"] / seconds["usual"]
    return Row(what, ours, "a tenth of that size", theirs, f"{ratio:.1f}× the time")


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
    )


def rows(data: Path) -> Iterator[Row]:
    yield help_row()
    with tempfile.TemporaryDirectory() as name:
        folder, building = Path(name), data / "buildings" / "freiburg079.npz"
        both = [patrol(folder / f"{n}.db", building, n) for n in (USUAL_LAPS, 10 * USUAL_LAPS)]
        other = patrol(folder / "other.db", building, 1, "other")
        with Memory.read(both[1]) as memory:
            size = f"{memory.info().events:,} events"
        commands = {
            "info": ["info"],
            **{f"query {each.split()[0]}": ["query", *each.split()] for each in QUESTIONS},
            "export": ["export", "-o", folder / "tables", "--overwrite"],
            "report": ["report", "-o", folder / "report.html", "--overwrite"],
            "merge": ["merge", other, "-o", folder / "merged.db", "--overwrite"],
        }
        for what, (command, *options) in commands.items():
            jobs = (partial(run, command, each, *options) for each in both)
            yield growth(f"`{what}`, {size}", *jobs)
        yield growth(f"`reframe`, {size}", *(partial(reframe, each) for each in both))
