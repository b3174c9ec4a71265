"""`sdrn-memory learn` on bags that were killed, split, renamed, compressed or oddly described."""

import shutil
import sqlite3
import struct
from contextlib import closing

import numpy as np
import pytest
from bag_rig import cut, poses, transforms, write_mcap
from hypothesis import given
from hypothesis import strategies as st
from input_rig import START, laser_scan, odometry, rosbags_message, typestore, write_bag

zstandard = pytest.importorskip("zstandard")

from rosbags import rosbag1, rosbag2

from sdrn_memory.inputs.files.bags import open_bags
from sdrn_memory.vision import model

POSE_IDL = f"""{"=" * 80}
IDL: geometry_msgs/msg/PoseStamped
// generated from rosidl_adapter/resource/msg.idl.em
#include "geometry_msgs/msg/Pose.idl"
#include "std_msgs/msg/Header.idl"

module geometry_msgs {{
  module msg {{
    @verbatim (language="comment", text=
      "A Pose with reference coordinate frame and timestamp")
    struct PoseStamped {{
      std_msgs::msg::Header header;
      geometry_msgs::msg::Pose pose;
    }};
  }};
}};
{"=" * 80}
IDL: geometry_msgs/msg/Pose
#ifndef POSE
#define POSE
#include "geometry_msgs/msg/Point.idl"
module geometry_msgs {{ module msg {{ struct Pose {{
  geometry_msgs::msg::Point position;
  geometry_msgs::msg::Quaternion orientation;
}}; }}; }};
#endif
"""


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def edit(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(statement)


def sqlite_bag(folder):
    return next(write_bag(folder / "run", poses(), "db3").glob("*.db3"))


def compressed(folder, mode, plugin):
    writer = rosbag2.Writer(folder / "run", version=8, storage_plugin=rosbag2.StoragePlugin[plugin])
    writer.set_compression(rosbag2.CompressionMode[mode], rosbag2.CompressionFormat.ZSTD)
    with writer:
        connection = writer.add_connection(
            "/pose", next(poses())[2].__msgtype__, typestore=typestore()
        )
        for time, _, message in poses():
            raw = typestore().serialize_cdr(message, message.__msgtype__)
            writer.write(connection, round(time * 10) * 10**8, raw)
    return next(path for path in (folder / "run").iterdir() if path.suffix != ".yaml")


def renamed(folder):
    return sqlite_bag(folder).rename(folder / "run" / "walk.db3").parent


def odd_name(folder):
    return sqlite_bag(folder).parent.rename(folder / "run #2? 100%41")


def split(folder):
    (folder / "run").mkdir()
    for piece in range(12):
        write_mcap(folder / "run" / f"a_{piece}.mcap", list(poses())[5 * piece :][:5])
    return folder / "run"


def unpacked_beside(folder):
    """As `ros2 bag play` leaves a compressed bag."""
    packed = compressed(folder, "FILE", "SQLITE3")
    with zstandard.open(packed) as file:
        packed.with_suffix("").write_bytes(file.read())
    (packed.parent / "metadata.yaml").unlink()
    return packed.parent


def metadata(text):
    def make(folder):
        path = sqlite_bag(folder).with_name("metadata.yaml")
        path.write_text(text(path.read_text()))
        return path.parent

    return make


def edited(statement):
    def make(folder):
        edit(path := sqlite_bag(folder), statement)
        return path.parent

    return make


def mcap(name="a.mcap", store="ROS2_HUMBLE", **options):
    return lambda folder: write_mcap(folder / name, poses(store=store), **options)


def rows_in_the_log(folder):
    path = sqlite_bag(folder)
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        rows = database.execute("SELECT * FROM messages WHERE id > 20").fetchall()
        database.execute("DELETE FROM messages WHERE id > 20")
        database.execute("PRAGMA journal_mode = WAL")
        database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows)
        return shutil.copytree(path.parent, folder / "killed")


def unindexed(compression):
    def make(folder):
        writer = rosbag1.Writer(path := folder / "a.bag.active")
        if compression:
            writer.set_compression(writer.CompressionFormat[compression])
        writer.chunk_threshold, store = 1000, typestore("ROS1_NOETIC")
        with writer:
            added = writer.add_connection("pose", next(poses())[2].__msgtype__, typestore=store)
            for time, _, message in poses(store="ROS1_NOETIC"):
                raw = store.serialize_ros1(message, message.__msgtype__)
                writer.write(added, round(time * 10) * 10**8, raw)
        data = bytearray(path.read_bytes())
        at = data.index(b"index_pos=") + len(b"index_pos=")
        (end,), data[at : at + 8] = struct.unpack_from("<Q", data, at), bytes(8)
        path.write_bytes(data[:end])
        return path

    return make


WHOLE = {
    "renamed file": renamed,
    "odd folder name": odd_name,
    "no suffix": mcap("recording"),
    "split with no metadata": split,
    "compressed folder": lambda folder: compressed(folder, "FILE", "MCAP").parent,
    "compressed file": lambda folder: compressed(folder, "FILE", "SQLITE3"),
    "compressed messages": lambda folder: compressed(folder, "MESSAGE", "SQLITE3"),
    "unpacked beside its original": unpacked_beside,
    "lz4 chunks": mcap(compression="LZ4"),
    "no chunks": mcap(use_chunking=False),
    "empty metadata": metadata(lambda text: ""),
    "half metadata": metadata(lambda text: text[: len(text) // 2]),
    "other QoS": edited("UPDATE topics SET offered_qos_profiles = '- history: 1\n  depth: 5'"),
    "unknown definition": edited(
        "UPDATE message_definitions SET encoding = 'unknown', encoded_message_definition = ''"
    ),
    "unreadable QoS": mcap(qos="- history: [keep"),
    "IDL with includes": mcap(schema=("ros2idl", POSE_IDL)),
    "incomplete definition": mcap(schema=("ros2msg", "std_msgs/Header header\nPose pose")),
    "ROS 1 in MCAP": mcap(store="ROS1_NOETIC", profile="ros1"),
    "rows in the log": rows_in_the_log,
    "unindexed": unindexed(None),
    "unindexed bz2": unindexed("BZ2"),
    "unindexed lz4": unindexed("LZ4"),
}


@pytest.mark.parametrize("make", WHOLE.values(), ids=WHOLE)
def test_every_message_is_read_and_the_bag_is_left_as_it_is(tmp_path, learner, make):
    (folder := tmp_path / "input").mkdir()
    path, before = make(folder), contents(folder)
    assert "60 samples" in learner.run(path)
    events = learner.events()
    assert (events[0].start, events[-1].end) == (START * 10**9, pytest.approx((START + 5.9) * 1e9))
    assert len({event.episode for event in events}) == 1
    assert contents(folder) == before


@pytest.mark.parametrize("form", ["mcap", "db3", "ros1"])
def test_a_bag_that_is_cut_short_gives_what_is_whole_and_says_so(tmp_path, learner, form):
    messages = poses(1000, store="ROS1_NOETIC" if form == "ros1" else "ROS2_HUMBLE")
    path = write_bag(tmp_path / "run.bag", messages, form)
    cut(path if form == "ros1" else next(path.glob(f"*.{form}")), 0.5)
    printed = learner.run(path)
    assert 200 < learner.samples() < 700
    assert "cut short" in printed
    assert form == "ros1" or f"declares 1000 messages, but only {learner.samples()}" in printed


@given(st.sampled_from(["NONE", "ZSTD", "LZ4"]), st.floats(0, 1))
def test_wherever_a_recorder_is_killed_the_messages_before_are_read(
    tmp_path_factory, packing, share
):
    path = tmp_path_factory.mktemp("killed") / "a.mcap"
    cut(write_mcap(path, poses(), chunk_size=1500, compression=packing), share)
    try:
        with open_bags([path], [], []) as (bag,):
            read = [message.pose.position.x for *_, message in bag.messages(["/pose"])]
    except ValueError:
        read = []
    assert read == [step / 2 for step in range(len(read))]
    assert len(read) >= 60 * share - 20


def test_a_damaged_chunk_costs_only_its_own_messages(tmp_path, learner):
    path = write_mcap(tmp_path / "a.mcap", poses(300), chunk_size=2000, compression="ZSTD")
    data = bytearray(path.read_bytes())
    at = data.index(b"\x28\xb5\x2f\xfd", len(data) // 3) + 40
    data[at : at + 8] = b"damaged!"
    path.write_bytes(data)
    printed = learner.run(path)
    assert 270 < learner.samples() < 300
    assert f"only {learner.samples()} of the 300 messages" in printed


def test_a_piece_that_was_only_just_begun_is_named(tmp_path, learner):
    (split(tmp_path) / "a_12.mcap").touch()
    assert "a_12.mcap: it is empty" in learner.run(tmp_path / "run")
    assert learner.samples() == 60


@pytest.mark.parametrize("name", ["a.mcap", "a.db3", "a.bag", "a.db3.zstd"])
@pytest.mark.parametrize("content", [b"", b"time,x_0\n0,1\n", b"\x89MCAP0\r\n", b"#ROSBAG V2.0\n"])
def test_what_holds_no_message_is_refused_by_name(tmp_path, commands, name, content):
    (tmp_path / name).write_bytes(content)
    assert name in commands.error("learn", tmp_path / name)


class TestSuggestion:
    @staticmethod
    def robot(namespace=""):
        yield START, f"{namespace}/tf_static", transforms(START, ("base_link", "laser", 0.2))
        for step, (time, _, _) in enumerate(poses()):
            links = ("map", "odom", 100.0), ("odom", "base_link", step / 2)
            yield time, f"{namespace}/tf", transforms(time, *links)
            yield time, f"{namespace}/scan", laser_scan(rosbags_message, [3.0] * 36, stamp=time)
            yield time, f"{namespace}/pose", odometry(time, step / 2)

    @pytest.mark.parametrize("namespace", ["", "/robot1"])
    def test_the_pose_comes_from_tf(self, tmp_path, learner, namespace):
        learner.run(write_bag(tmp_path / "run", self.robot(namespace)))
        pose, lidar = learner.channels().values()
        assert (pose["tf"], lidar["topic"]) == (["map", "base_link"], f"{namespace}/scan")
        assert 100 <= learner.events()[0].features["pose"][0] < 105

    @pytest.mark.parametrize("topic", ["/scan", "/pose"])
    def test_a_slow_topic_does_not_set_the_pace(self, tmp_path, learner, topic):
        quick = [each for each in self.robot() if each[1] == topic]
        warmth = [rosbags_message("sensor_msgs/Temperature", START + i) for i in range(6)]
        slow = [(START + i, "/warmth", message) for i, message in enumerate(warmth)]
        learner.run(write_bag(tmp_path / "run", quick + slow))
        assert learner.samples() >= 58
        assert "warmth" in learner.events()[-1].features

    @pytest.mark.parametrize("installed", [True, False])
    def test_one_colour_camera_is_on_if_it_can_run(self, tmp_path, learner, monkeypatch, installed):
        monkeypatch.setattr(model, "find_spec", lambda name: installed)
        images = [
            (START, f"/{name}", rosbags_message("sensor_msgs/Image", START, encoding=encoding))
            for name, encoding in (("depth", "16UC1"), ("infra", "mono8"), ("rgb", "rgb8"))
        ]
        printed = learner.suggest(write_bag(tmp_path / "run", [*poses(), *images]))
        assert list(learner.channels()) == ["pose"] + ["rgb"] * installed
        assert "depth image" in printed
        assert ("# infra:" if installed else "a camera needs") in printed

    def test_words_are_suggested_and_documents_are_not(self, tmp_path, learner):
        said = rosbags_message("std_msgs/String", data="a red door")
        urdf = rosbags_message("std_msgs/String", data="<robot name='r'/>")
        extras = [(START + 2, "/said", said), (START, "/robot_description", urdf)]
        learner.run(write_bag(tmp_path / "run", [*poses(), *extras]))
        assert learner.channels().keys() == {"pose", "said"}
        assert [event.words for event in learner.events() if event.words] == [("a red door",)]

    def test_what_would_fail_or_is_raw_bytes_stays_off(self, tmp_path, learner, commands):
        random, extras = np.random.default_rng(0), []
        for time, _, _ in poses():
            packet = rosbags_message("std_msgs/UInt8MultiArray", data=random.integers(0, 255, 500))
            no_fix = rosbags_message("sensor_msgs/NavSatFix", time, status__status=-1)
            empty = rosbags_message("std_msgs/Float32MultiArray")
            extras += [(time, "/audio", packet), (time, "/fix", no_fix), (time, "/none", empty)]
        assert "no fix" in learner.suggest(write_bag(tmp_path / "run", [*poses(), *extras]))
        assert list(learner.channels()) == ["pose"]
        assert "raw bytes" in commands.error("learn", write_bag(tmp_path / "rest", extras))

    @pytest.mark.parametrize("topic", ["/left-cam/pose", "/3d", "/y", "/null", "/on"])
    def test_any_topic_name_gives_a_config_that_works(self, tmp_path, learner, topic):
        assert "60 samples" in learner.run(write_mcap(tmp_path / "a.mcap", poses(topic=topic)))


@pytest.mark.parametrize(
    ("name", "samples"),
    [
        ("cut_short.mcap", 51),
        ("cut_short_reindexed", 51),
        ("one_stale_message.mcap", 40),
        ("wal_left", 60),
        ("run #2", 60),
        ("hyphen_topic.bag", 60),
        ("unindexed.bag.active", 60),
        ("joints_unnamed.mcap", 60),
        ("two_types.mcap", 60),
    ],
)
def test_other_peoples_bags(data_dir, learner, name, samples):
    assert f" {samples} samples" in learner.run(data_dir / "awkward" / name)
