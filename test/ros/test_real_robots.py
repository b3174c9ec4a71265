"""Recordings of real robots, published over DDS, give what the library and `learn` give."""

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2, which pip has for Linux on x86-64 only")

import csv
import time

import numpy as np
from rclpy.serialization import deserialize_message
from ros_bench import EPOCH, feature, feature_channels, wait_until, write_params
from rosgraph_msgs.msg import Clock

from sdrn_memory import Channel, Memory, msg, srv
from sdrn_memory.cli.main import main
from sdrn_memory.core.limits import SECOND
from sdrn_memory.networks import MODELS
from sdrn_memory.ros.interface.convert import nanoseconds, time_message
from sdrn_memory.ros.receive import qos
from sdrn_memory.ros.receive.decoding import message_class

CHANNELS = ("accel", "current", "gyro", "wheel")


def read_borealtc(data_dir):
    with (data_dir / "streams" / "borealtc.csv").open() as file:
        rows = list(csv.DictReader(file))
    columns = {name: [key for key in rows[0] if key.startswith(f"{name}_")] for name in CHANNELS}
    return {
        name: np.array([[row[key] for key in keys] for row in rows], float)
        for name, keys in columns.items()
    }


@pytest.mark.parametrize("model", ["robust", "sdrn"])
def test_borealtc_gives_the_librarys_ids_and_is_recalled_after_a_restart(bench, data_dir, model):
    data = read_borealtc(data_dir)
    network = MODELS[model]([Channel(name, rows.shape[1]) for name, rows in data.items()])
    expected = network.learn_many(data).tolist()
    parameters = {"model": model, "channels": feature_channels(*CHANNELS)}
    groupings = bench.listen(msg.Grouping, "sdrn_memory/grouping", qos.latched(10_000))
    splits = bench.listen(msg.Split, "sdrn_memory/split", qos.latched(10_000))
    bench.start(parameters)
    bench.client.resolve(0)

    heard = bench.send(**data)

    assert len(expected) == 4625
    assert [each.category for each in heard] == expected
    merged = len(network.merges())
    wait_until(lambda: sum(len(each.absorbed) for each in groupings) == merged)
    last = bench.call(srv.GetCategories, "get_categories").sequence
    wait_until(lambda: len(groupings) + len(splits) == last)
    assert sorted(each.sequence for each in groupings + splits) == list(range(1, last + 1))
    # The client's table knows only ~/grouping and ~/changed.
    ids = range(network.next_id)
    wait_until(lambda: list(map(bench.client.resolve, ids)) == list(map(network.resolve, ids)))
    assert bench.stop() == 0

    bench.start(parameters)
    assert list(bench.client.categories()) == network.categories().ids.tolist()
    last = min(bench.client.recall(limit=200), key=lambda hit: hit.event.count).event
    (hit,) = bench.client.recall({"accel": last.features["accel"]}, limit=1)
    assert hit.recognized and hit.event.id == last.id
    during = [last.start <= nanoseconds(each.header.stamp) <= last.end for each in heard]
    assert hit.event.features["wheel"] == pytest.approx(data["wheel"][during].mean(0), abs=1e-4)


def test_borealtc_is_paired_when_one_whole_topic_comes_before_the_next(bench, data_dir):
    data = read_borealtc(data_dir)
    expected = MODELS["robust"]([Channel(name) for name in data]).learn_many(data).tolist()
    bench.start({"channels": feature_channels(*CHANNELS)})
    publishers = {name: bench.publisher(name) for name in data}

    for name, rows in data.items():
        for index, row in enumerate(rows):
            publishers[name].publish(feature(EPOCH + index * SECOND, row))

    assert [each.category for each in bench.heard(len(expected))] == expected


@pytest.mark.parametrize("sim_time", [False, True])
def test_a_bag_replayed_live_gives_the_categories_of_learn(bench, data_dir, tmp_path, sim_time):
    rosbag2 = pytest.importorskip("rosbags.rosbag2", reason="reading a bag needs rosbags")
    bag = data_dir / "bags" / "plotjuggler_imu_pose"
    topics = {"imu": "/imu", "pose": "/pose", "battery": "/battery"}
    parameters = {"channels": {name: {"topic": topic} for name, topic in topics.items()}}
    # The replay runs some twenty times too fast, and so do the waits on its clock.
    parameters["sampling"] = {"timeout": 60}
    config = write_params(tmp_path / "offline.yaml", parameters)
    offline_file = tmp_path / "offline.db"
    assert main(["learn", str(bag), "--config", str(config), "--output", str(offline_file)]) == 0

    remaps = [word for topic in [*topics.values(), "/clock"] for word in remap(bench, topic)]
    bench.start({**parameters, "use_sim_time": sim_time}, *remaps)
    clock = bench.node.create_publisher(Clock, "clock", 1)
    with rosbag2.Reader(bag) as reader:
        connections = [each for each in reader.connections if each.topic in topics.values()]
        publishers = {
            each.topic: bench.publisher(each.topic[1:], message_class(each.msgtype))
            for each in connections
        }
        for connection, received, raw in reader.messages(connections):
            publisher = publishers[connection.topic]
            clock.publish(Clock(clock=time_message(received)))
            publisher.publish(deserialize_message(bytes(raw), publisher.msg_type))
            time.sleep(0.001)
    bench.client.next_categories()
    assert bench.stop() == 0

    with Memory.read(offline_file) as offline, Memory.read(bench.storage / "memory.db") as live:
        assert len(offline.network) > 1
        assert live.network.samples == offline.network.samples
        ours, theirs = live.network.categories(), offline.network.categories()
        assert ours.ids.tolist() == theirs.ids.tolist()
        assert ours.counts.tolist() == theirs.counts.tolist()
        assert [e.category for e in live.events()] == [e.category for e in offline.events()]

    offline_file.rename(bench.storage / "from_bag.db")
    bench.start(parameters)
    bench.client.reset()
    bench.client.load("from_bag")
    assert list(bench.client.categories()) == theirs.ids.tolist()


def remap(bench, topic):
    return "-r", f"{topic}:={bench.namespace}{topic}"
