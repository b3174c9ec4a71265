"""The node on a robot's topics: its CPU at their real rates, its top rate, and its questions."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import rclpy
import yaml
from rclpy.serialization import serialize_message
from rosgraph_msgs.msg import Clock
from sdrn_memory.msg import Category, Feature
from sensor_msgs.msg import Imu, LaserScan
from tf2_msgs.msg import TFMessage

from benchmarks import routes
from benchmarks.speed import bare_node, node_messages
from benchmarks.speed.measure import Row, best_seconds
from benchmarks.speed.node import NODE, ROUNDS, cpu_seconds, private_ros, running, stream
from benchmarks.speed.node_driver import Driver
from sdrn_memory import Channel, Memory, RobustSDRN
from sdrn_memory.core.limits import SECOND
from sdrn_memory.ros import MemoryClient
from sdrn_memory.ros.interface.convert import doubles, time_message
from sdrn_memory.ros.receive.qos import latched

WARM_SECONDS, TIMED_SECONDS = 8, 20
PAIRED_SAMPLES = 15_000
BARE = [bare_node.__file__, "--ros-args"]
ROBOT = {
    "pose": {"tf": ["map", "base_link"]},
    "scan": {"topic": "scan"},
    "imu": {"topic": "imu"},
    "view": {"topic": "features", "kind": "embedding"},
}


def our_node(folder: Path, channels: dict, **settings: object) -> list[str]:
    folder.mkdir(parents=True, exist_ok=True)
    settings |= {"channels": channels, "storage.directory": str(folder)}
    (folder / "params.yaml").write_text(yaml.safe_dump({"/**": {"ros__parameters": settings}}))
    return [*NODE, "--params-file", str(folder / "params.yaml"), "--"]


def robot_messages(data: Path, start: int, seconds: int) -> list[tuple[int, str, bytes]]:
    """Stamp, topic and message, for a drive through freiburg079 with Albert's embeddings."""
    building = routes.building(data, "freiburg079")
    views = routes.frames(data, "freiburg_albert", "run", "siglip")
    poses, noise = building.poses.copy(), np.random.default_rng(0)
    poses[:, 2] = np.unwrap(poses[:, 2])

    def odometry(stamp: int, at: float) -> TFMessage:
        pose = [np.interp(at, building.times, column) for column in poses.T]
        return node_messages.odometry(stamp, np.array(pose))

    def imu(stamp: int, _: float) -> Imu:
        message = Imu()
        message.header.stamp = time_message(stamp)
        for vector in (message.angular_velocity, message.linear_acceleration):
            vector.x, vector.y, vector.z = noise.normal(0, 0.05, 3).tolist()
        return message

    def view(stamp: int, at: float) -> Feature:
        message = Feature(values=doubles(views[int(at / 1.5)] + noise.normal(0, 0.003, 768)))
        message.header.stamp = time_message(stamp)
        return message

    def scan(stamp: int, at: float) -> LaserScan:
        return node_messages.scan(stamp, building.scans[np.searchsorted(building.times, at)])

    sources: list[tuple[str, int, Callable]] = [
        ("tf", 50, odometry),
        ("tf", 10, lambda stamp, _: node_messages.localisation(stamp + SECOND // 2)),
        ("scan", 10, scan),
        ("imu", 200, imu),
        ("features", 10, view),
    ]
    return sorted(
        (start + since, topic, serialize_message(make(start + since, 60 + since / SECOND)))
        for topic, hertz, make in sources
        for since in range(noise.integers(SECOND // hertz), seconds * SECOND, SECOND // hertz)
    )


def cores_during(
    commands: list[list[str]], kinds: dict[str, type], schedule: Callable[[int, int], list]
) -> list[float]:
    """The share of a core that each node takes, while all hear the same messages."""
    node = rclpy.create_node("driver", namespace="/robot")
    publishers = {topic: node.create_publisher(kind, topic, 100) for topic, kind in kinds.items()}
    node.create_publisher(TFMessage, "tf_static", latched(1)).publish(node_messages.body())
    with ExitStack() as stack:
        stack.callback(node.destroy_node)
        processes = [stack.enter_context(running(command, "/robot")) for command in commands]
        while any(each.get_subscription_count() < len(commands) for each in publishers.values()):
            time.sleep(0.1)
        start, before = time.time_ns() + 2 * SECOND, None
        for stamp, topic, message in schedule(start, WARM_SECONDS + TIMED_SECONDS):
            time.sleep(max(0, stamp - time.time_ns()) / SECOND)
            publishers[topic].publish(message)
            if before is None and stamp >= start + WARM_SECONDS * SECOND:
                before = np.array(list(map(cpu_seconds, processes)))
        return ((list(map(cpu_seconds, processes)) - before) / TIMED_SECONDS).tolist()


def real_rates(folder: Path, data: Path) -> Iterator[Row]:
    kinds = {"tf": TFMessage, "scan": LaserScan, "imu": Imu, "features": Feature}
    commands = [our_node(folder, ROBOT), [*BARE, "-p", "robot:=true", "--"]]
    ours, bare = cores_during(commands, kinds, partial(robot_messages, data))
    with Memory.read(folder / "memory.db") as memory:
        if memory.recall(limit=1)[0].event.features.keys() != ROBOT.keys():
            raise RuntimeError("the node did not learn from every channel")
    what = "Node CPU on TF, scan, IMU and a 768-d embedding"
    yield Row(what, f"{ours:.1%}", "bare rclpy node", f"{bare:.1%}", f"{ours / bare:.2f} of it")


def simulated_time(folder: Path) -> Iterator[Row]:
    def ticks(start: int, seconds: int) -> list[tuple[int, str, Clock]]:
        stamps = range(start, start + seconds * SECOND, SECOND // 100)
        return [(stamp, "/clock", Clock(clock=time_message(stamp))) for stamp in stamps]

    commands = [
        our_node(folder, ROBOT, use_sim_time=True),
        [*BARE, "-p", "use_sim_time:=true", "--"],
    ]
    ours, bare = cores_during(commands, {"/clock": Clock}, ticks)
    what = "Node CPU idle, with a 100 Hz /clock"
    yield Row(what, f"{ours:.1%}", "bare rclpy node", f"{bare:.1%}", f"{ours / bare:.2f} of it")


def paired_rate(folder: Path) -> Iterator[Row]:
    samples = stream(42, 30, PAIRED_SAMPLES)
    topics = dict(zip("abc", np.split(samples, [4, 10], axis=1), strict=True))
    rates: dict[bool, list[tuple[float, float]]] = {True: [], False: []}
    for turn in range(2 * ROUNDS):
        is_ours, namespace = bool(turn % 2), f"/paired{turn}"
        command = [*BARE, "-p", "paired:=[a, b, c]", "--"]
        if is_ours:
            command = our_node(folder / str(turn), {name: {"topic": name} for name in topics})
        node = rclpy.create_node("driver", namespace=namespace)
        driver = Driver(node, Category if is_ours else Feature, topics)
        with running(command, namespace) as process:
            driver.first_answer()
            driver.settle(2)
            used = cpu_seconds(process)
            rate = driver.rate(PAIRED_SAMPLES)
            rates[is_ours].append((rate, PAIRED_SAMPLES / (cpu_seconds(process) - used)))
        node.destroy_node()
    for what, ours, bare in zip(
        ("Node rate on three paired topics", "The same, in a second of its CPU time"),
        *(np.max(rates[is_ours], axis=0) for is_ours in (True, False)),
        strict=True,
    ):
        yield Row(
            what, f"{ours:,.0f}/s", "bare rclpy node", f"{bare:,.0f}/s", f"{ours / bare:.1f}×"
        )


def questions(folder: Path, data: Path, laps: int) -> Iterator[Row]:
    """The CPU time of the client and the node together, beside the library's on the same file."""
    building = routes.building(data, "freiburg079")
    scans, stamp = routes.in_sectors(building.scans, 36), 0
    network = RobustSDRN([Channel("pose", 4, kind="place"), Channel("scan", kind="scan")])
    with Memory.open(folder / "memory.db", network) as memory:
        for lap in range(laps):
            for row, sample in enumerate(zip(building.places, scans, strict=True)):
                if not row % 300:
                    episode = memory.begin_episode("leg")
                stamp += SECOND // 2
                memory.observe(stamp, dict(zip(("pose", "scan"), sample, strict=True)))
                if row % 300 == 299:
                    memory.annotate(f"door {row}")
                    memory.end_episode(("ok", "late")[(episode + lap) % 2])
        memory.set_label(None, "kitchen")
    cue = {"scan": scans[100:130]}
    calls = {
        "locate": lambda memory: memory.locate("kitchen"),
        "revisit": lambda memory: memory.revisit(),
        "changes": lambda memory: memory.changes(since=stamp - 60 * SECOND),
        "recall by text": lambda memory: memory.recall(text="door"),
        "recall_episodes with a filter": lambda memory: memory.recall_episodes(cue, outcome="ok"),
        "outcomes": lambda memory: memory.outcomes(cue),
    }
    channels = {name: {"topic": name} for name in ("pose", "scan")}
    with (
        running(our_node(folder, channels, **{"storage.read_only": True}), "/ask") as process,
        MemoryClient(name="/ask/sdrn_memory", timeout=300) as client,
        Memory.read(folder / "memory.db") as memory,
    ):
        for name, call in calls.items():
            jobs = {"node": partial(call, client), "": partial(call, memory)}
            best = best_seconds(jobs, 10, lambda: time.process_time() + cpu_seconds(process))
            node, library = (f"{seconds * 1e3:.1f} ms" for seconds in best.values())
            more = (best["node"] - best[""]) * 1e3
            what = f"{name} through the node, {memory.info().events:,} events"
            yield Row(what, node, "the library", library, f"{more:+.1f} ms")


def rows(data: Path) -> Iterator[Row]:
    with private_ros() as home:
        yield from real_rates(home / "robot", data)
        yield from simulated_time(home / "idle")
        yield from paired_rate(home / "paired")
        for laps in (2, 20):
            yield from questions(home / f"laps{laps}", data, laps)
