"""A channel's first messages, and later changes of its type or its settings."""

import pytest
from input_rig import START, feature, laser_scan, odometry, stream, yaw
from pytest import approx

NULL = (0, 0, 0, 0)


def names(result):
    return [channel.name for channel in result.memory.network.channels]


@pytest.mark.parametrize("wrong", [1, 2])
def test_a_wrong_first_size_decides_nothing(convert, wrong):
    result = convert(*[feature(None, 1)] * wrong, *[feature(None, 1, 2, 3)] * 20)
    assert result.values("c") == [[1, 2, 3]] * 20
    assert (result.status("c").rejected, names(result)) == (wrong, ["c"])


def test_a_wrong_first_size_is_overturned_after_a_restart_and_nothing_is_lost(convert):
    convert(feature(None, 7))
    result = convert(*[feature(None, 1, 2, 3)] * 20, resume=True)
    assert result.values("c") == [[1, 2, 3]] * 18
    assert "starts afresh; what they gave is kept as c~1" in result.problems[-1]
    assert result.memory.recall({"c~1": [7]})[0].event.features["c~1"] == approx([7])
    assert convert(feature(None, 4, 5, 6), resume=True).values("c") == [[4, 5, 6]]


def test_a_size_that_has_been_borne_out_stays(convert):
    result = convert(*[feature(None, 1)] * 5, *[feature(None, 1, 2)] * 100)
    assert (len(result.samples), names(result)) == (5, ["c"])


def test_sizes_that_never_agree_do_not_pile_up_channels(convert):
    result = convert(*(feature(None, *range(1 + i % 7)) for i in range(200)))
    assert names(result) == ["c"]


def test_a_wrong_first_frame_is_overturned(convert):
    result = convert(odometry(None, 0, frame="laser"), *[odometry(None, 0, frame="map")] * 10)
    assert (len(result.samples), result.memory.layouts["c"]["frame"]) == (9, "map")


def test_a_channel_that_gave_no_values_may_become_anything(make, convert):
    convert(make("sensor_msgs/Image", encoding="16UC1"))
    assert convert(feature(None, 1), fields="values", resume=True).values("c") == [[1]]


def test_an_empty_frame_decides_nothing(convert):
    result = convert(*(odometry(None, 0, frame=frame) for frame in ("", "map", "", "map", "odom")))
    assert (len(result.samples), result.memory.layouts["c"]["frame"]) == (4, "map")


@pytest.mark.parametrize("blind", [2, 100])
def test_an_orientation_that_starts_late_is_used(make, convert, blind):
    turns = [NULL] * blind + [yaw(0)] * 30 + [yaw(2)] * 10
    result = convert(*(make("sensor_msgs/Imu", orientation=turn) for turn in turns))
    assert result.values("c")[-1][:2] == approx([-0.416, 0.909], abs=1e-3)
    assert len(result.samples) >= len(turns) - 2


def test_a_wild_first_fix_is_not_the_origin(make, convert):
    fixes = [make("sensor_msgs/NavSatFix", latitude=each, longitude=7) for each in (1, 60, 60, 60)]
    assert convert(*fixes).memory.layouts["c"]["facts"]["origin"] == [60, 7]


def test_half_a_first_scan_is_not_the_field_of_view(make, convert):
    half, whole = laser_scan(make, [1] * 20, sweep=3), laser_scan(make, [1] * 20 + [2] * 20)
    assert convert(half, whole, whole, whole, bins=2).values("c")[-1] == [1, 2]


def test_two_types_that_measure_the_same_may_share_a_topic(make, convert):
    plain = make("geometry_msgs/Twist", linear=(1,))
    stamped = [
        make("geometry_msgs/TwistStamped", START + i / 5, twist__linear=(2,)) for i in range(5)
    ]
    result = convert(*(message for each in stamped for message in (each, plain)))
    assert (result.firsts("c"), result.problems) == ([2, 1] * 5, [])


def test_a_first_message_of_another_type_is_overturned(make, convert):
    result = convert(make("std_msgs/Bool"), *[odometry(None, 5, make=make)] * 10)
    assert result.firsts("c")[-8:] == [5] * 8
    assert next(c for c in result.memory.network.channels if c.name == "c").kind == "place"


def test_channels_may_be_added_retired_and_listed_again(rig):
    rig({"a": {}}).play(stream("a", 10, 0, 1))
    both = rig({"a": {}, "b": {}}, resume=True).play(stream("a", 10, 1, 2) + stream("b", 10, 1, 2))
    assert both.firsts("b") == both.firsts("a") == approx([1 + i / 10 for i in range(10)])
    one = rig({"b": {}}, resume=True).play(stream("b", 10, 2, 3))
    assert one.memory.recall({"a": [0.5]})[0].event.features["a"][0] < 1.5
    assert rig({"a": {}}, resume=True).play(stream("a", 10, 3, 4)).firsts("a")[0] == 3


@pytest.mark.parametrize(
    "keys",
    [
        {"bins": 7},
        {"fields": ["pose.pose.position", "pose.pose.orientation"]},
        {"kind": "place", "hold": True, "weight": 3},
    ],
)
def test_settings_that_keep_the_meaning_may_change(convert, keys):
    convert(odometry(None, 0.5))
    assert convert(odometry(None, 1), resume=True, **keys).firsts("c") == [1]


@pytest.mark.parametrize(
    "keys", [{"fields": ["pose.pose.position"]}, {"reduce": "mean"}, {"kind": "vector"}]
)
def test_a_changed_meaning_is_refused_with_the_way_to_go_on(convert, keys):
    convert(odometry(None, 0))
    with pytest.raises(ValueError, match=rf"channels\.c\.{next(iter(keys))} is .* a new name"):
        convert(resume=True, **keys)


def test_an_error_in_a_listener_is_not_a_bad_sample(rig):
    one = rig({"a": {}})

    def fail(event):
        raise ValueError("the listener's own")

    one.memory.on_event = fail
    one.play(stream("a", 10, 0, 10, value=lambda time: 100 * (time // 2)))
    assert (len(one.samples), one.status("a").dropped) == (100, 0)
