"""The bytes of `~/category`, as rclpy reads them."""

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2, which pip has for Linux on x86-64 only")

from hypothesis import given, settings
from hypothesis import strategies as st
from rclpy.serialization import deserialize_message
from sdrn_memory.msg import Category

from sdrn_memory import Channel, RobustSDRN
from sdrn_memory.ros.publish.category import serialised

NAMES = st.lists(st.text("ab_", min_size=1, max_size=9), min_size=1, max_size=4, unique=True)


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 2**60), st.text("aü厨 ", max_size=20), NAMES, st.booleans())
def test_rclpy_reads_back_every_field(stamp, label, names, is_first):
    network = RobustSDRN([Channel(name) for name in names])
    for value in range(1 if is_first else 3):
        step = network.learn_one({name: [value] for name in names})
    message = deserialize_message(serialised(stamp, step, label), Category)
    assert (message.header.stamp.sec, message.header.stamp.nanosec) == divmod(stamp, 10**9)
    assert (message.header.frame_id, message.label) == ("", label)
    for field in ("category", "is_new", "recognized", "novelty"):
        assert getattr(message, field) == getattr(step, field)
    assert dict(zip(message.channels, message.matches, strict=True)) == step.matches
