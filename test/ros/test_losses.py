from hypothesis import given
from hypothesis import strategies as st

from sdrn_memory.ros.receive.losses import LossCounter


@given(st.sets(st.integers(1, 200), min_size=1))
def test_one_publishers_gaps_are_counted_exactly(numbers):
    counter = LossCounter()
    for number in sorted(numbers):
        counter.saw(number)
    assert counter.lost == max(numbers) - min(numbers) + 1 - len(numbers)


@given(st.lists(st.integers(0, 2)), st.tuples(*[st.integers(0, 30)] * 3))
def test_interleaved_publishers_lose_nothing(turns, starts):
    counter = LossCounter()
    counter.expect(frozenset([b"a", b"b", b"c"]))
    sent = list(starts)
    for publisher in turns:
        sent[publisher] += 1
        counter.saw(sent[publisher])
    assert counter.lost == 0
