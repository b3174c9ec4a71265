"""Real messages of both kinds, small bags, and a pipeline whose samples can be looked at."""

import array
import importlib
from functools import cache, partial, reduce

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


def tf_message(make, stamp, *links):
    """Each link is (parent, child, translation, quaternion)."""
    transforms = [
        make(
            "geometry_msgs/TransformStamped",
            stamp,
            header__frame_id=parent,
            child_frame_id=child,
            transform__translation=translation,
            transform__rotation=rotation,
        )
        for parent, child, translation, rotation in links
    ]
    return make("tf2_msgs/TFMessage", transforms=transforms)


def feature(stamp, *values):
    return rosbags_message(FEATURE, stamp, values=values)


def stream(name, rate, start, stop, stamp=lambda time: START + time, delay=0.0, value=None):
    """Events for `Rig.play`. A message's value is the time at which it was measured."""
    times = [round(start + i / rate, 6) for i in range(round((stop - start) * rate))]
    return [(START + t + delay, name, feature(stamp(t), value(t) if value else t)) for t in times]


def burst(order):
    """(channel, stamp, value) in this order, much faster than the stamps."""
    return [
        (START + i / 1e4, c, feature(stamp, value)) for i, (c, stamp, value) in enumerate(order)
    ]


def laser_scan(make, ranges, start=-np.pi, sweep=2 * np.pi, stamp=None, **fields):
    step = sweep / len(ranges)
    angles = {"angle_min": start, "angle_max": start + sweep - step, "angle_increment": step}
    limits = {"range_min": 0.25, "range_max": 8}
    return make("sensor_msgs/LaserScan", stamp, ranges=ranges, **(angles | limits | fields))


def odometry(stamp, x, y=0.0, heading=0.0, frame="odom", make=rosbags_message, **fields):
    pose = {"pose__pose__position": (x, y, 0), "pose__pose__orientation": yaw(heading)}
    return make("nav_msgs/Odometry", stamp, header__frame_id=frame, **(pose | fields))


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

    def __init__(self, path, channels, live=False, **general):
        flat = {key.replace("__", "."): value for key, value in general.items()}
        for name, keys in channels.items():
            keys = keys if "tf" in keys else {"topic": name, **keys}
            flat |= {f"channels.{name}.{key}": value for key, value in keys.items()}
        self.settings = Settings.from_parameters(flat)
        self.memory = build.open_memory(self.settings, path)
        self.samples, self.categories, self.jumps, self.problems = [], [], [], []
        self.late, self.notices = [], []
        topics = build.topics(self.settings)
        self._tf_keys = {each.names[-1]: each.keys for each in topics if "/tf" in each.names[-1]}
        try:
            self.pipeline = build.pipeline(
                self.settings,
                self.memory,
                live=live,
                on_step=partial(self._record, self.samples),
                on_late_step=partial(self._record, self.late),
                on_map=self.notices.append,
                on_jump=lambda: self.jumps.append(len(self.samples)),
                on_problem=lambda name, text: self.problems.append(f"{name}: {text}"),
            )
        except ValueError:
            self.memory.close()
            raise

    def _record(self, samples, stamp, step):
        network = self.memory.network
        parts = {name: network.packed[part] for name, part in network.slices.items()}
        present = {name: part.tolist() for name, part in parts.items() if not np.isnan(part[0])}
        samples.append((stamp / SECOND, present))
        self.categories.append(step.category)

    def feed(self, channel, message, at=START):
        """`channel` may also be /tf or /tf_static."""
        name = getattr(message, "__msgtype__", None)
        name = name or f"{type(message).__module__.split('.')[0]}/msg/{type(message).__name__}"
        for key in self._tf_keys.get(channel, [channel]):
            self.pipeline.feed(key, message, name, ns(at))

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
