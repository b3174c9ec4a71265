import pytest

pytest.importorskip("rclpy", reason="needs ROS 2, which pip has for Linux on x86-64 only")

from hypothesis import given
from hypothesis import strategies as st

from sdrn_memory.ros.receive.losses import LossCounter


def take(counter, number):
    counter.took([{"source_timestamp": 1, "publication_sequence_number": number}], False)


@given(st.sets(st.integers(1, 200), min_size=1))
def test_one_publishers_gaps_are_counted_exactly(numbers):
    counter = LossCounter()
    for number in sorted(numbers):
        take(counter, number)
    assert counter.total(0) == max(numbers) - min(numbers) + 1 - len(numbers)


@given(st.lists(st.integers(0, 2)), st.tuples(*[st.integers(0, 30)] * 3))
def test_interleaved_publishers_lose_nothing(turns, starts):
    counter = LossCounter()
    counter.expect(frozenset([b"a", b"b", b"c"]))
    sent = list(starts)
    for publisher in turns:
        sent[publisher] += 1
        take(counter, sent[publisher])
    assert counter.total(0) == 0
