"""Poses from TF. The robot drives along odom's x at 1 m/s, turning at 0.5 rad/s."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from input_rig import START, laser_scan, ns, odometry, rosbags_message, stream, tf_message, yaw
from pytest import approx
from scipy.spatial.transform import Rotation, Slerp

from sdrn_memory.app import build
from sdrn_memory.config import Settings
from sdrn_memory.core.pose import heading
from sdrn_memory.inputs.files.bags import open_bags
from sdrn_memory.inputs.tf.buffer import TransformBuffer

POSE = {"pose": {"tf": ["map", "base_link"]}}
WITH_A = POSE | {"a": {}}
MAP_TO_ODOM = ("map", "odom", (10, 20, 0), yaw(math.pi / 2))


def driving(start, stop, make=rosbags_message, rate=20, delay=0.0):
    times = [round(start + i / rate, 6) for i in range(round((stop - start) * rate))]
    links = [(t, ("odom", "base_link", (t, 0, 0), yaw(t / 2))) for t in times]
    return [(START + t + delay, "/tf", tf_message(make, START + t, link)) for t, link in links]


def localised(start, stop, make=rosbags_message, ahead=1.0):
    times = np.arange(start, stop, 0.2)
    return [(START + t, "/tf", tf_message(make, START + t + ahead, MAP_TO_ODOM)) for t in times]


def assert_true_poses(result, least):
    rows = np.array([[*s["a"], *s["pose"]] for _, s in result.samples if len(s) == 2])
    times, poses = rows[:, 0], rows[:, 1:]
    assert len(rows) >= least
    assert poses[:, :2] == approx(np.c_[np.full(len(rows), 10), 20 + times], abs=1e-5)
    assert np.exp(1j * heading(poses)) == approx(np.exp(1j * (math.pi + times) / 2), abs=1e-5)


@pytest.mark.parametrize("general", [{}, {"sampling__trigger": "a"}])
@pytest.mark.parametrize("delay", [0, 0.9])
def test_the_pose_is_interpolated_at_each_sample(rig, make, general, delay):
    events = driving(0, 6, make, delay=delay) + localised(0, 6, make) + stream("a", 7, 0.01, 5.01)
    result = rig(WITH_A, **general).play(events, finish=False)
    assert_true_poses(result, 35)
    assert (len(result.samples), result.problems) == (35, [])
    assert result.memory.layouts["pose"]["frame"] == "map"


def test_a_slower_tf_does_not_set_the_pace(rig):
    events = driving(0, 6, rate=2) + localised(0, 6) + stream("a", 20, 0, 5)
    assert_true_poses(rig(WITH_A).play(events), 100)


def test_tf_alone_gives_a_sample_for_each_step_of_the_chain(rig):
    result = rig(POSE).play(driving(0, 5) + localised(0, 5))
    assert [pose[1] for pose in result.values("pose")] == approx(20 + np.arange(100) / 20)


def test_a_burst_of_all_tf_before_its_partner(rig):
    events = driving(0, 60) + stream("a", 2, 0.01, 59.01)
    static = [(START, "/tf_static", tf_message(rosbags_message, 3, MAP_TO_ODOM))]
    order = [(START + i / 1e4, *rest) for i, (_, *rest) in enumerate(events + static)]
    assert_true_poses(rig(WITH_A).play(order), 118)


def test_a_missing_link_is_named_and_joins_when_it_comes(rig):
    result = rig(WITH_A).play(driving(0, 20) + localised(10, 20) + stream("a", 10, 0, 20))
    assert "the link from map to odom is missing" in result.problems[0]
    assert (len(result.samples), result.values("pose")[:100]) == (200, [None] * 100)
    assert_true_poses(result, 88)


@pytest.mark.parametrize("hold", [False, True])
def test_a_link_that_stops_is_named_and_no_pose_is_made_up(rig, hold):
    events = driving(0, 20) + localised(0, 5) + localised(15, 20) + stream("a", 10, 0, 20)
    result = rig({"a": {}, "pose": POSE["pose"] | {"hold": hold}}).play(events)
    assert "the transform from map to odom is late" in result.problems[0]
    assert len(result.samples) == 200
    if hold:
        assert None not in result.values("pose")
    else:
        assert result.values("pose")[60:150] == [None] * 90
        assert_true_poses(result, 85)


def test_frames_with_a_robots_name_are_suggested(rig):
    link = ("r1/odom", "r1/base_link", (0, 0, 0), yaw(0))
    result = rig(POSE).play([(START, "/tf", tf_message(rosbags_message, START, link))])
    assert "no link leads to the frame base_link; there are r1/base_link" in result.problems[0]
    assert result.status("pose").misconfigured


def test_a_misspelt_frame_can_be_corrected(rig):
    rig({"pose": {"tf": ["map", "base_lnk"]}}).play(driving(0, 1) + localised(0, 1))
    assert len(rig(POSE, resume=True).play(driving(0, 1) + localised(0, 1)).samples) == 20


def test_a_namespaces_tf_is_preferred_and_shared():
    flat = {f"channels.{c}.tf": ["map", c] for c in "ab"} | {"channels.c.tf": ["map", "c"]}
    topics = build.topics(Settings.from_parameters(flat | {"channels.c.topic": "/r2/tf"}))
    assert [(topic.names, topic.channels) for topic in topics] == [
        (("tf", "/tf"), ("a", "b")),
        (("tf_static", "/tf_static"), ("a", "b")),
        (("/r2/tf",), ("c",)),
        (("/r2/tf_static",), ("c",)),
    ]


@pytest.mark.parametrize("sim_time", [False, True])
def test_a_looping_bag_gives_the_same_poses_on_each_lap(rig, sim_time):
    result = rig(WITH_A)
    lap = driving(0, 6) + localised(0, 6) + stream("a", 10, 0.41, 5.91)
    for turn in range(3):
        result.play([(at + 6 * turn * (not sim_time), *rest) for at, *rest in lap], finish=False)
    result.pipeline.finish()
    assert result.jumps == [55, 110]
    assert_true_poses(result, 165)


@pytest.mark.parametrize("error", [-30, 0.8, 30])
def test_one_stray_stamp_spoils_no_other_pose(rig, error):
    link = ("odom", "base_link", (3, 0, 0), yaw(1.5))
    stray = [(START + 3.001, "/tf", tf_message(rosbags_message, START + 3 + error, link))]
    result = rig(WITH_A).play(driving(0, 9) + localised(0, 9) + stray + stream("a", 10, 0, 8))
    assert result.jumps == []
    assert_true_poses(result, 80)


@pytest.mark.parametrize(
    "link",
    [
        ("odom", "base_link", (math.nan, 0, 0), yaw(0)),
        ("odom", "base_link", (0, 0, 0), (0, 0, 0, 0)),
        ("base_link", "base_link", (0, 0, 0), yaw(0)),
    ],
)
def test_a_bad_transform_is_counted_and_skipped(rig, link):
    bad = [(START + 1.01, "/tf", tf_message(rosbags_message, START + 1.01, link))]
    result = rig(WITH_A).play(driving(0, 3) + localised(0, 3) + bad + stream("a", 10, 0.01, 2.01))
    assert result.status("pose").rejected == 1
    assert_true_poses(result, 20)


def test_frames_that_never_move_give_a_pose_for_ever(rig):
    static = tf_message(rosbags_message, 0, ("/map", "/base_link", (1, 2, 0), yaw(0)))
    result = rig(WITH_A).play([(START, "/tf_static", static), *stream("a", 10, 0, 10)])
    assert (result.firsts("pose"), result.problems) == ([1] * 100, [])


@pytest.mark.parametrize(
    "fields", [["x", "y", "yaw"], ["translation.x", "translation.y", "rotation.yaw"]]
)
def test_fields_pick_from_the_pose(rig, fields):
    result = rig({"pose": POSE["pose"] | {"fields": fields}}).play(driving(0, 1) + localised(0, 1))
    assert result.values("pose")[0] == approx([10, 20, 0, 1])
    assert result.memory.network.channels[0].axes == 2


def test_a_memory_made_from_a_pose_topic_goes_on_with_tf(rig):
    rig({"pose": {}}).play([(START, "pose", odometry(START, 3, frame="map"))])
    assert len(rig(POSE, resume=True).play(driving(0, 1) + localised(0, 1)).samples) == 20
    with pytest.raises(ValueError, match=r"channels\.pose\.tf is .* a new name"):
        rig({"pose": {"tf": ["odom", "base_link"]}}, resume=True)


@pytest.mark.parametrize(
    ("turn", "mount"), [(yaw(3), [0.1, 0, 3, 0]), ((1, 0, 0, 0), [0.1, 0, 0, 1])]
)
@pytest.mark.parametrize("place", [POSE["pose"], {}])
def test_a_lidars_mounting_is_stored(rig, make, turn, mount, place):
    static = tf_message(make, 0, ("base_link", "laser", (0.1, 0, 0.3), turn))
    scan = laser_scan(make, [1, 2], stamp=START, header__frame_id="laser")
    pose = driving(0, 1) + localised(0, 1) if place else [(START, "pose", odometry(START, 0))]
    result = rig({"pose": place, "scan": {}})
    result.play([(START, "/tf_static", static), (START, "scan", scan), *pose])
    assert result.memory.layouts["scan"]["mount"] == approx(mount)


def test_a_scan_meets_the_pose_from_which_it_was_taken(rig):
    times = np.arange(0.03, 4, 0.1).round(2)
    scans = [
        (START + t, "s", laser_scan(rosbags_message, [1 + t] * 2, stamp=START + t)) for t in times
    ]
    result = rig(POSE | {"s": {"bins": 1}}, sampling__rate=2)
    result.play(driving(0, 4.01) + localised(0, 4) + scans)
    assert [pose[1] - 19 for pose in result.values("pose")[1:]] == approx(result.firsts("s")[1:])


@given(seed=st.integers(0, 1000), share=st.floats(0, 1))
def test_any_chain_agrees_with_scipy(seed, share):
    generator, buffer, poses = np.random.default_rng(seed), TransformBuffer(10), {"root": np.eye(4)}
    for parent, child in [("root", "a"), ("a", "b"), ("root", "c"), ("c", "d"), ("d", "e")]:
        turns, shifts = Rotation.from_quat(generator.normal(size=(2, 4))), generator.random((2, 3))
        for second in (0, 1):
            link = (parent, child, tuple(shifts[second]), tuple(turns[second].as_quat()))
            buffer.add(tf_message(rosbags_message, 1 + second, link), static=False)
        step = np.eye(4)
        step[:3, :3] = Slerp([0, 1], turns)(share).as_matrix()
        step[:3, 3] = shifts[0] + (shifts[1] - shifts[0]) * share
        poses[child] = poses[parent] @ step
    found = buffer.chain("b", "e").at(ns(1 + share), ns(3))
    assert found == approx(np.linalg.inv(poses["b"]) @ poses["e"], abs=1e-4)


def play_bag(result, path):
    keys = {"/" + topic.names[0].lstrip("/"): topic.keys for topic in build.topics(result.settings)}
    with open_bags([path], [], []) as (bag,):
        for topic, message_type, received, message in bag.messages(keys):
            for key in keys[topic]:
                result.pipeline.feed(key, message, message_type, received)
    result.pipeline.finish()
    return result


def test_a_nav2_robots_tf_agrees_with_amcl(rig, data_dir):
    result = rig(POSE | {"amcl_pose": {}}, sampling__trigger="amcl_pose")
    play_bag(result, data_dir / "bags" / "nav2_turtlebot.mcap")
    pairs = np.array([[s["pose"], s["amcl_pose"]] for _, s in result.samples if len(s) == 2])
    apart = np.linalg.norm(pairs[:, 0, :2] - pairs[:, 1, :2], axis=1)
    assert result.problems == []
    # TF has each of AMCL's corrections a second later.
    assert (len(pairs) >= 133, np.median(apart) < 0.06, apart.max() < 0.4) == (True, True, True)


def test_a_real_robots_scans_meet_their_poses(rig, data_dir):
    result = play_bag(rig(POSE | {"scan": {}}), data_dir / "bags" / "neato_tf")
    assert sum(len(sample) == 2 for _, sample in result.samples) >= 345
    assert result.memory.layouts["scan"]["mount"][2] == approx(math.pi / 2, abs=1e-3)
    assert (result.jumps, len(result.memory.maps())) == ([], 1)
