"""`sdrn-memory learn`: a bag beside rosbags only reading it, and a CSV at two sizes."""

import itertools
import tempfile
import time
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path

from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from benchmarks.speed.measure import Row, best_seconds
from sdrn_memory.cli.main import main

BAGS = {
    "neato_wall_follower": {"/odom": "", "/scan": "", "/cmd_vel": ""},
    "plotjuggler_imu_pose": {"/imu": "", "/pose": "", "/battery": ""},
    "drone_ls2n": {"/Drone1/EKF/odom": "", "/Drone1/Mocap/odom": ""},
    "nav2_turtlebot.mcap": {"/odom": "", "/amcl_pose": ", hold: true"},
    "adya_gait.bag": {"/load_cell_data": ", fields: [data]"},
    "husky_test1.bag": {"/husky_velocity_controller/odom": "", "/imu/data": "", "/fix": ""},
}
LONG_BAG_MESSAGES = 60_000


def rows(data: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for bag, topics in BAGS.items():
            looped = folder / f"long_{bag}"
            count = loop_bag(data / "bags" / bag, topics, looped)
            yield bag_row(f"{bag}, looped to {count:,} messages", looped, topics, count, folder)
        yield table_row(data / "streams" / "borealtc_100hz.csv", folder)


def open_reader(path: Path) -> rosbag1.Reader | rosbag2.Reader:
    is_ros1 = path.suffix == ".bag" and path.is_file()
    return rosbag1.Reader(path) if is_ros1 else rosbag2.Reader(path)


def types_of(connections):
    defined = [each for each in connections if each.msgdef.data]
    store = get_typestore(Stores.EMPTY if defined else Stores.ROS2_HUMBLE)
    for each in defined:
        store.register(get_types_from_msg(each.msgdef.data, each.msgtype))
    return store


def loop_bag(source: Path, topics: dict[str, str], target: Path) -> int:
    """The public bags last seconds; played in a loop they are long enough to have a rate."""
    with open_reader(source) as reader:
        connections = [each for each in reader.connections if each.topic in topics]
        store, messages = types_of(connections), list(reader.messages(connections))
        if isinstance(reader, rosbag1.Reader):
            writer = rosbag1.Writer(target)
        else:
            is_sqlite = source.is_dir() and any(source.glob("*.db3"))
            plugin = rosbag2.StoragePlugin["SQLITE3" if is_sqlite else "MCAP"]
            writer = rosbag2.Writer(target, version=8, storage_plugin=plugin)
        laps = -(-LONG_BAG_MESSAGES // len(messages))
        with writer:
            added = {
                each.id: writer.add_connection(each.topic, each.msgtype, typestore=store)
                for each in connections
            }
            for lap, (connection, received, raw) in itertools.product(range(laps), messages):
                writer.write(added[connection.id], received + lap * reader.duration, raw)
    return laps * len(messages)


def only_decode(path: Path) -> None:
    with open_reader(path) as reader:
        store = types_of(reader.connections)
        is_ros1 = isinstance(reader, rosbag1.Reader)
        decode = store.deserialize_ros1 if is_ros1 else store.deserialize_cdr
        for connection, _, raw in reader.messages(reader.connections):
            decode(raw, connection.msgtype)


def learn(path: Path, folder: Path, *options: str) -> None:
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()) as errors:
        if main(["learn", str(path), "-o", str(folder / "memory.db"), "--overwrite", *options]):
            raise RuntimeError(errors.getvalue())


def bag_row(what: str, path: Path, topics: dict[str, str], count: int, folder: Path) -> Row:
    config = folder / "params.yaml"
    channels = [f"c{i}: {{topic: {topic}{more}}}" for i, (topic, more) in enumerate(topics.items())]
    config.write_text(f"/**: {{ros__parameters: {{channels: {{{', '.join(channels)}}}}}}}")
    best = best_seconds(
        {
            "learn": lambda: learn(path, folder, "--config", str(config)),
            "decode": lambda: only_decode(path),
        },
        clock=time.process_time,
    )
    share = best["decode"] / best["learn"]
    return Row(
        what=f"`learn` on {what}",
        ours=f"{count / best['learn']:,.0f} messages/s",
        peer="rosbags, reading and decoding",
        theirs=f"{count / best['decode']:,.0f} messages/s",
        result=f"{share:.0%}",
    )


def table_row(source: Path, folder: Path) -> Row:
    header, *lines = source.read_text().splitlines(keepends=True)
    longer = folder / "longer.csv"
    longer.write_text(header + "".join(lines) * 10)
    best = best_seconds(
        {"usual": lambda: learn(source, folder), "ten": lambda: learn(longer, folder)},
        clock=time.process_time,
    )
    growth = best["ten"] / best["usual"]
    return Row(
        what=f"CSV import, {10 * len(lines):,} rows",
        ours=f"{best['ten']:.2f} s",
        peer=f"{len(lines):,} rows",
        theirs=f"{best['usual']:.2f} s",
        result=f"{growth:.1f}× the time",
    )
