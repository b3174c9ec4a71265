import pytest

pytest.importorskip("rclpy", reason="needs ROS 2, which pip has for Linux on x86-64 only")

from array import array
from importlib import import_module

import numpy as np
from rclpy.serialization import serialize_message
from std_msgs.msg import Header

from sdrn_memory.ros.receive.decoding import decoder, message_class


def filled(kind, random):
    """A message with something other than zero in every field."""
    message = kind()
    for field, text in kind.get_fields_and_field_types().items():
        value = getattr(message, field)
        if isinstance(value, np.ndarray):
            value[:] = random.integers(1, 100, len(value))
        elif isinstance(value, array):
            value.extend(random.integers(1, 100, 1 if "," in text else 3).tolist())
        elif "/" in text:
            part = filled(message_class(text.removeprefix("sequence<").rstrip(">")), random)
            setattr(message, field, [part, part] if isinstance(value, list) else part)
        elif text == "sequence<string>":
            value += ["a", "bc"]
        elif type(value) in (bool, int, float, str):
            setattr(message, field, type(value)(random.integers(1, 100)))
    return message


def assert_same(ours, theirs):
    if hasattr(theirs, "get_fields_and_field_types"):
        for field in theirs.get_fields_and_field_types():
            assert_same(getattr(ours, field), getattr(theirs, field))
    elif isinstance(theirs, list | array | np.ndarray):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    else:
        assert ours == (theirs[0] if isinstance(theirs, bytes) else theirs)


@pytest.mark.parametrize("package", ["std_msgs", "geometry_msgs", "nav_msgs", "sensor_msgs"])
def test_every_common_type_decodes_to_what_was_sent(package):
    random = np.random.default_rng(0)
    kinds = {n: k for n, k in vars(import_module(f"{package}.msg")).items() if n[0].isupper()}
    assert len(kinds) > 4
    for name, kind in kinds.items():
        message = filled(kind, random)

        decoded = decoder(f"{package}/{name}")(serialize_message(message))

        assert not isinstance(decoded, kind), f"{name} takes the slow way"
        assert_same(decoded, message)


def test_bytes_that_are_cut_short_are_no_message():
    data = serialize_message(Header(frame_id="a long frame name"))

    assert [decoder("std_msgs/Header")(data[:length]) for length in (6, 14, 20)] == [None] * 3
