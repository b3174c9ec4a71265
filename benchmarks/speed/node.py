"""The node beside a bare rclpy node: start, sustained rate and latency."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import numpy as np
import rclpy
from rclpy.signals import SignalHandlerOptions

from benchmarks.speed import bare_node
from benchmarks.speed.measure import Row
from benchmarks.speed.node_driver import Caller, Driver
from sdrn_memory import Channel, Memory, RobustSDRN, msg, srv
from sdrn_memory.ros.interface.convert import channel_messages
from sdrn_memory.ros.node.process import isolated_environment

NODE = ["-m", "sdrn_memory.ros.node.main", "--ros-args"]
ROUNDS = 3
RATE_SAMPLES = 30_000
LATENCY_SAMPLES = 4_000
STORED_SAMPLES = 100_000
STAY = 5
# Dimensions and clusters.
SIZES = [(4, 30), (512, 1000)]
_namespaces = (f"/run{number}" for number in count())


@dataclass
class Timings:
    start: list[float] = field(default_factory=list)
    rate: list[float] = field(default_factory=list)
    cpu_rate: list[float] = field(default_factory=list)
    p99: dict[str, list[float]] = field(default_factory=dict)


def stream(size: int, clusters: int, length: int) -> np.ndarray:
    """Short stays at well-separated clusters, in random order."""
    random = np.random.default_rng(size)
    centres = random.random((clusters, size))
    stays = random.integers(clusters, size=length // STAY).repeat(STAY)
    return centres[stays] + random.normal(0, 0.005, (length, size))


def cpu_seconds(process: subprocess.Popen) -> float:
    threads = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    return sum(int(each.read_text().split()[0]) for each in threads) / 1e9


@contextmanager
def running(command: list[str], namespace: str) -> Iterator[subprocess.Popen]:
    arguments = ["--ros-args", "--log-level", "error", "-r", f"__ns:={namespace}"]
    with subprocess.Popen([sys.executable, *command, *arguments]) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)


def measure(command: list[str], is_ours: bool, samples: np.ndarray, timings: Timings) -> None:
    namespace = next(_namespaces)
    node = rclpy.create_node("driver", namespace=namespace)
    driver = Driver(node, msg.Category if is_ours else msg.Feature, {"features": samples})
    started = time.perf_counter()
    with running(command, namespace) as process:
        driver.first_answer()
        timings.start.append(time.perf_counter() - started)
        driver.settle(2)

        work = {"alone": lambda: None}
        if is_ours:
            cue = channel_messages({"features": samples[0]})
            work |= {
                "during saves": Caller(node, srv.Save, "save", name="copy", overwrite=True),
                "during queries": Caller(node, srv.Query, "query", cue=cue),
                "during dendrograms": Caller(node, srv.GetHierarchy, "get_hierarchy"),
            }
        for name, meanwhile in work.items():
            p99 = np.percentile(driver.latencies(LATENCY_SAMPLES, meanwhile), 99)
            timings.p99.setdefault(name, []).append(float(p99))
            driver.settle(1)

        used = cpu_seconds(process)
        timings.rate.append(driver.rate(RATE_SAMPLES))
        timings.cpu_rate.append(RATE_SAMPLES / (cpu_seconds(process) - used))
    node.destroy_node()


def compare(folder: Path, size: int, clusters: int) -> Iterator[Row]:
    samples = stream(size, clusters, STORED_SAMPLES)
    network = RobustSDRN([Channel("features")])
    with Memory.open(folder / "memory.db", network) as memory:
        for stamp, row in enumerate(samples):
            memory.observe(stamp * 1_000_000, {"features": row})
    settings = {
        "channels.features.topic": "features",
        "storage.directory": folder,
    }
    node = NODE + [word for key, value in settings.items() for word in ("-p", f"{key}:={value}")]
    ours, bare = Timings(), Timings()
    for _ in range(ROUNDS):
        measure([bare_node.__file__], False, samples[:RATE_SAMPLES], bare)
        measure([*node, "--"], True, samples[:RATE_SAMPLES], ours)

    def row(what: str, form: str, mine: float, theirs: float, result: str) -> Row:
        where = f"{what}, d = {size}, {len(network):,} categories"
        return Row(where, form.format(mine), "bare rclpy node", form.format(theirs), result)

    for what, part in [("Node rate", "rate"), ("The same by CPU time", "cpu_rate")]:
        mine, theirs = (max(getattr(each, part)) for each in (ours, bare))
        yield row(what, "{:,.0f}/s", mine, theirs, f"{mine / theirs:.1f}×")
    theirs = np.median(bare.p99["alone"]) * 1e3
    for name, values in ours.p99.items():
        more = (mine := np.median(values) * 1e3) - theirs
        yield row(f"Node p99 latency {name}", "{:.2f} ms", mine, theirs, f"{more:+.2f} ms")
    more = (mine := np.median(ours.start)) - (theirs := np.median(bare.start))
    yield row("Node start", "{:.2f} s", mine, theirs, f"{more:+.2f} s")


@contextmanager
def private_ros() -> Iterator[Path]:
    """ROS on loopback, and its temporary home."""
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(isolated_environment(Path(home)))
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        try:
            yield Path(home)
        finally:
            rclpy.shutdown()


def rows(data: Path) -> Iterator[Row]:
    with private_ros() as home:
        for size, clusters in SIZES:
            yield from compare(home / f"d{size}", size, clusters)
