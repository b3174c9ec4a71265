import time

import pytest
from command_rig import START
from hypothesis import given
from hypothesis import strategies as st

from sdrn_memory.core.times import parse_time
from sdrn_memory.report.times import duration, moment


@pytest.mark.parametrize(
    ("text", "stamp"),
    [
        ("2026-03-01T21:20:00.123456789Z", START),
        ("2026-03-01 22:20:00.123456789+01:00", START),
        ("1772400000.123456789", START),
        ("1772400000123456789", START),
        ("1772400000s", START - 123_456_789),
        ("12", 12 * 10**9),
        (" 12.5 s ", 12_500_000_000),
        ("5000000000ns", 5 * 10**9),
        ("0", 0),
    ],
)
def test_times_are_read_exactly(text, stamp):
    assert parse_time("--since", text) == stamp


def test_a_date_without_a_zone_is_local(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "KST-9")
        time.tzset()
        stamp, shown = parse_time("--since", "2026-03-02T06:20"), moment(START)
    time.tzset()
    assert stamp == START - 123_456_789
    assert shown == "2026-03-02T06:20:00.123+09:00"


@pytest.mark.parametrize("text", ["5000000000", "01/02/2026", "2026-13-01", "nan", "", "1,5"])
def test_what_is_unclear_is_refused(text):
    with pytest.raises(ValueError, match="--since"):
        parse_time("--since", text)


@given(st.integers(-(10**17), 2**63 - 1))
def test_what_is_printed_can_be_typed(stamp):
    assert 0 <= stamp - parse_time("--since", moment(stamp)) < 10**6


def test_durations():
    assert [duration(s * 1e9) for s in (0, 90, 150, 9000)] == [
        "0.0 s",
        "90.0 s",
        "2.5 min",
        "2.5 h",
    ]
