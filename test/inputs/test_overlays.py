"""An overlay must give exactly what rosbags decodes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from input_rig import typestore

from sdrn_memory.inputs.encoders.fields import field_names

pytest.importorskip("rosbags")

from sdrn_memory.inputs.files.bags import open_bag
from sdrn_memory.inputs.files.overlays import decoder


def plain(value):
    if names := field_names(value):
        return {name: plain(getattr(value, name)) for name in names}
    if isinstance(value, list | np.ndarray):
        return [plain(item) for item in (value if isinstance(value, list) else value.tolist())]
    return repr(value)


def random_message(store, name, shape, numbers):
    """`shape` draws the texts and lengths, and `numbers` the rest."""

    def draw(kind, detail):
        if kind.name == "NAME":
            return random_message(store, detail, shape, numbers)
        if kind.name == "BASE":
            if detail[0] == "string":
                return "aé"[shape.integers(2)] * shape.integers(6)
            return np.dtype(numpy_name(detail[0])).type(numbers.uniform(0, 100)).item()
        item, length = detail
        items = [draw(*item) for _ in range(length if kind.name == "ARRAY" else shape.integers(4))]
        is_list = item[0].name == "NAME" or item[1][0] == "string"
        return items if is_list else np.array(items, numpy_name(item[1][0]))

    fields = store.get_msgdef(name).fields
    return store.types[name](**{key: draw(*field) for key, field in fields})


def numpy_name(name):
    return "uint8" if name in ("byte", "char") else name


@pytest.mark.parametrize("form", ["little", "big", "ros1"])
def test_every_standard_type(form):
    store = typestore("ROS1_NOETIC" if form == "ros1" else "ROS2_HUMBLE")
    packages = ("std_msgs", "geometry_msgs", "sensor_msgs", "nav_msgs")
    overlaid = 0
    for name in (n for n in store.types if n.startswith(packages) and not n.endswith("Empty")):
        read = decoder(store, name, form == "ros1")
        for seed in range(8):
            shape, numbers = np.random.default_rng(seed % 4), np.random.default_rng(seed)
            message = random_message(store, name, shape, numbers)
            if form == "ros1":
                raw = store.serialize_ros1(message, name)
                expected = store.deserialize_ros1(raw, name)
            else:
                raw = store.serialize_cdr(message, name, little_endian=form == "little")
                expected = store.deserialize_cdr(raw, name)
            got = read(raw)
            assert plain(got) == plain(expected), name
            overlaid += type(got) is not type(expected)
    assert overlaid == 0 if form == "big" else overlaid > 300


@given(st.integers(0, 150), st.integers(0, 255))
def test_a_damaged_message_is_read_or_refused_as_by_rosbags(at, byte):
    store, name = typestore(), "sensor_msgs/msg/JointState"
    random = np.random.default_rng(3)
    raw = bytearray(store.serialize_cdr(random_message(store, name, random, random), name))
    read = decoder(store, name, is_ros1=False)
    read(bytes(raw))
    raw[at % len(raw)] = byte
    try:
        expected = store.deserialize_cdr(bytes(raw), name)
    except Exception as error:
        with pytest.raises(type(error)):
            read(bytes(raw))
    else:
        assert plain(read(bytes(raw))) == plain(expected)


@pytest.mark.parametrize(
    ("name", "topic"),
    [
        ("neato_wall_follower", "/scan"),
        ("plotjuggler_imu_pose", "/battery"),
        ("drone_ls2n", "/Drone1/Mocap/odom"),
        ("adya_gait.bag", "/servo/position_data"),
        ("husky_test1.bag", "/fix"),
    ],
)
def test_real_bags(data_dir, monkeypatch, name, topic):
    def read():
        with open_bag(data_dir / "bags" / name) as bag:
            return [message for *_, message in bag.messages([topic])]

    quick = read()
    monkeypatch.setattr("sdrn_memory.inputs.files.overlays._MAX_SHAPES", 0)
    slow = read()
    assert type(quick[-1]) is not type(slow[-1])
    assert plain(quick) == plain(slow)
