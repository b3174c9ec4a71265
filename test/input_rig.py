"""Real messages of both kinds, small bags, and a pipeline whose samples can be looked at."""

import array
import importlib
from functools import cache, reduce

import numpy as np
import pytest

from sdrn_memory.app import build
from sdrn_memory.config import Settings

SECOND = 1_000_000_000
START = 1_700_000_000
FEATURE = "sdrn_memory/Feature"
_DEFINITIONS = {
    "sdrn_memory/msg/Feature": "std_msgs/Header header\nfloat64[] values",
    "farm_msgs/msg/Soil": "std_msgs/Header header\nfloat32 damp\nfloat32[] layers\nstring note",
}


def ns(seconds):
    return round(seconds * 1000_000) * 1000


def full_type(name):
    return name.replace("/", "/msg/")


@cache
def typestore(name="ROS2_HUMBLE"):
    typesys = pytest.importorskip("rosbags.typesys")
    store = typesys.get_typestore(typesys.Stores[name])
    for message_type, text in _DEFINITIONS.items():
        store.register(typesys.get_types_from_msg(text, message_type))
    return store


def rclpy_message(name, /, stamp=None, **fields):
    """`a__b=1` sets `a.b`; `stamp` is in seconds."""
    pytest.importorskip("rclpy")
    package, short = name.split("/")
    return _filled(getattr(importlib.import_module(f"{package}.msg"), short)(), stamp, fields)


def rosbags_message(name, /, stamp=None, store="ROS2_HUMBLE", **fields):
    return _filled(_blank(typestore(store), full_type(name)), stamp, fields)


def _blank(store, name):
    def blank(kind, detail):
        if kind.name == "NAME":
            return _blank(store, detail)
        if kind.name == "BASE":
            return "" if detail[0] == "string" else 0.0 if "float" in detail[0] else 0
        (item_kind, item), length = detail
        if item_kind.name == "NAME" or item[0] == "string":
            return []
        return np.zeros(length if kind.name == "ARRAY" else 0, item[0])

    message = store.types[name](**{key: blank(*each) for key, each in store.fielddefs[name][1]})
    if name.endswith("/Quaternion"):
        message.w = 1.0
    return message


def _filled(message, stamp, fields):
    if stamp is not None:
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(ns(stamp), SECOND)
    for key, value in fields.items():
        *parents, last = key.split("__")
        owner = reduce(getattr, parents, message)
        old = getattr(owner, last)
        if isinstance(old, np.ndarray):
            value = np.array(value, old.dtype)
        elif isinstance(old, array.array):
            value = array.array(old.typecode, value)
        elif isinstance(value, tuple):
            for axis, number in zip("xyzw", value, strict=False):
                setattr(old, axis, float(number))
            continue
        elif isinstance(old, float):
            value = float(value)
        setattr(owner, last, value)
    return message


def yaw(angle):
    return (0, 0, np.sin(angle / 2), np.cos(angle / 2))


def write_bag(path, messages, form="mcap"):
    """`messages` are (seconds, topic, rosbags message or (type, bytes)). Forms: mcap, db3, ros1."""
    store = typestore("ROS1_NOETIC" if form == "ros1" else "ROS2_HUMBLE")
    from rosbags import rosbag1, rosbag2

    if form == "ros1":
        writer, encode = rosbag1.Writer(path), store.serialize_ros1
    else:
        plugin = rosbag2.StoragePlugin["MCAP" if form == "mcap" else "SQLITE3"]
        writer, encode = rosbag2.Writer(path, version=8, storage_plugin=plugin), store.serialize_cdr
    connections = {}
    with writer:
        for seconds, topic, message in sorted(messages, key=lambda each: each[0]):
            if not isinstance(message, tuple):
                message = message.__msgtype__, encode(message, message.__msgtype__)
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message[0], typestore=store)
            writer.write(connections[topic], ns(seconds), message[1])
    return path


class Rig:
    """A real pipeline and memory. `samples` holds (seconds, {channel: list}) of each sample."""

    def __init__(self, path, channels, **general):
        flat = {key.replace("__", "."): value for key, value in general.items()}
        for name, keys in channels.items():
            flat |= {f"channels.{name}.{k}": value for k, value in {"topic": name, **keys}.items()}
        self.settings = Settings.from_parameters(flat)
        self.memory = build.open_memory(self.settings, path)
        self.samples, self.categories, self.jumps, self.problems = [], [], [], []
        try:
            self.pipeline = build.pipeline(
                self.settings,
                self.memory,
                on_step=self._record,
                on_jump=lambda: self.jumps.append(len(self.samples)),
                on_problem=lambda name, text: self.problems.append(f"{name}: {text}"),
            )
        except ValueError:
            self.memory.close()
            raise

    def _record(self, stamp, step):
        network = self.memory.network
        parts = {name: network.packed[part] for name, part in network.slices.items()}
        present = {name: part.tolist() for name, part in parts.items() if not np.isnan(part[0])}
        self.samples.append((stamp / SECOND, present))
        self.categories.append(step.category)

    def feed(self, channel, message, at=START):
        name = getattr(message, "__msgtype__", None)
        name = name or f"{type(message).__module__.split('.')[0]}/msg/{type(message).__name__}"
        self.pipeline.feed(channel, message, name, ns(at))

    def play(self, events, finish=True):
        """`events` are (seconds received, channel, message), in any order."""
        for at, channel, message in sorted(events, key=lambda event: event[0]):
            self.feed(channel, message, at)
        if finish:
            self.pipeline.finish()
        return self

    def values(self, channel):
        """The channel's vector in each sample, or None."""
        return [sample.get(channel) for _, sample in self.samples]

    def firsts(self, channel):
        return [vector and vector[0] for vector in self.values(channel)]

    def status(self, channel):
        return self.pipeline.status()[channel]
