"""Odometry that starts again."""

import math

import numpy as np
import pytest
from input_rig import START, odometry, rosbags_message, tf_message, yaw

ODOM = {"odom": {}}


def drive(start, first, last, speed=1.0, rate=10, **keys):
    xs = np.linspace(first, last, round(abs(last - first) / speed * rate) + 1)
    times = START + start + np.arange(len(xs)) / rate
    return [(t, "odom", odometry(t, x, **keys)) for t, x in zip(times, xs, strict=True)]


def map_count(result):
    return len(result.memory.maps())


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("pause", [0.1, 25, 4000])
def test_the_dock_is_not_seen_where_a_reboot_puts_the_origin(rig, restart, pause):
    result = rig(ODOM).play(drive(0, 0, 20), finish=False)
    dock = result.categories[0]
    result.memory.set_label(dock, "dock")
    result = rig(ODOM, resume=True) if restart else result
    result.categories.clear()
    result.play(drive(20 + pause, 0, 5))
    resolve = result.memory.network.resolve
    assert resolve(dock) not in map(resolve, result.categories)
    assert [each.frame for each in result.memory.maps()] == ["odom", "odom"]
    assert "20.0 m away" in result.status("odom").notice == result.notices[0]
    assert result.memory.events(label="dock")


def test_a_reboot_on_the_spot_but_facing_another_way_is_a_new_map(rig):
    rig(ODOM).play(drive(0, 0, 5) + drive(5.1, 5, 0.1, heading=math.pi))
    assert map_count(rig(ODOM, resume=True).play(drive(100, 0, 1))) == 2


def test_odometry_that_goes_on_after_a_restart_or_a_dropout_keeps_its_map(rig):
    rig(ODOM).play(drive(0, 0, 20))
    assert map_count(rig(ODOM, resume=True).play(drive(99, 20.3, 25) + drive(114, 35, 40))) == 1


@pytest.mark.parametrize(("keys", "frame"), [({"same_origin": True}, "odom"), ({}, "map")])
def test_a_fixed_origin_never_begins_a_map(rig, keys, frame):
    rig({"odom": keys}).play(drive(0, 0, 20, frame=frame))
    assert map_count(rig({"odom": keys}, resume=True).play(drive(99, 0, 5, frame=frame))) == 1


def test_odometry_beside_a_localised_pose_does_not_cut_off_its_places(rig):
    def both(start, first, last):
        odom = drive(start, first, last)
        return odom + [(at, "amcl", odometry(at, 3, frame="map")) for at, *_ in odom]

    rig(ODOM | {"amcl": {}}).play(both(0, 0, 20))
    again = rig(ODOM | {"amcl": {}}, resume=True).play(both(99, 0, 5))
    assert [each.frame for each in again.memory.maps()] == ["map"]


def test_a_fast_vehicle_with_slow_samples_keeps_its_map(rig):
    assert map_count(rig(ODOM).play(drive(0, -90, 300, speed=15, rate=1))) == 1


@pytest.mark.parametrize(("count", "spread"), [(1, 0), (3, 1000), (200, 1000), (30, 0)])
def test_wild_readings_do_not_take_the_robot_out_of_its_map(rig, count, spread):
    xs = 5000 + np.random.default_rng(0).normal(0, spread, count)
    wild = [(START + 10.1 + i / 1000, x) for i, x in enumerate(xs)]
    events = drive(0, 0, 10) + [(t, "odom", odometry(t, x)) for t, x in wild] + drive(10.4, 10, 15)
    result = rig(ODOM).play(events)
    assert (result.memory.map, map_count(result) <= 5) == (0, True)


def test_a_wild_first_reading_after_a_restart_does_not_lose_the_map(rig):
    rig(ODOM).play(drive(0, 0, 10))
    assert rig(ODOM, resume=True).play(drive(50, 900, 900) + drive(50.1, 10, 12)).memory.map == 0


def test_a_looping_bag_stays_in_its_map(rig):
    lap = drive(0, 0, 10)
    result = rig(ODOM).play(lap + [(at + 11, *rest) for at, *rest in lap])
    assert (map_count(result), len(result.jumps)) == (1, 1)


def test_tf_in_an_odometry_frame_starts_again_too(rig):
    links = [("odom", "base_link", (i / 10 % 10, 0, 0), yaw(0)) for i in range(150)]
    times = START + np.arange(150) / 10
    events = [
        (t, "/tf", tf_message(rosbags_message, t, each))
        for t, each in zip(times, links, strict=True)
    ]
    assert map_count(rig({"pose": {"tf": ["odom", "base_link"]}}).play(events)) == 2


def test_a_pose_that_replaces_one_in_another_frame_has_a_map_of_its_own(rig):
    rig(ODOM).play(drive(0, 0, 10))
    localised = [(at, "amcl", message) for at, _, message in drive(99, 3, 8, frame="map")]
    memory = rig({"amcl": {}}, resume=True).play(localised).memory
    assert [each.frame for each in memory.maps()] == ["odom", "map"]
    assert {(*event.features, event.map) for event in memory.events()} == {("odom", 0), ("amcl", 1)}
    assert rig(ODOM, resume=True).play(drive(200, 10, 12)).memory.map == 0


@pytest.mark.parametrize(
    ("end", "pause", "resumed", "maps"),
    [(20, 8, 27, 1), (200, 60, 150, 1), (20, 15, 2, 2), (20, 8, 60, 2), (20, 600, 27, 2)],
)
def test_a_restart_of_the_node_alone_keeps_the_map_of_a_driving_robot(
    rig, end, pause, resumed, maps
):
    rig(ODOM).play(drive(0, end - 20, end))
    assert map_count(rig(ODOM, resume=True).play(drive(20 + pause, resumed, resumed + 3))) == maps
