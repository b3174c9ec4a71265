"""Each message type, and what real drivers do to it."""

import math

import numpy as np
import pytest
from input_rig import START, odometry, yaw
from input_rig import laser_scan as scan
from pytest import approx

from sdrn_memory.inputs.encoders.message_types import KNOWN_TYPES

INF, NAN = math.inf, math.nan
UPRIGHT = [1, 0, 0, 0, 1, 0]


def joints(make, positions, **more):
    names, values = list(positions), list(positions.values())
    return make("sensor_msgs/JointState", name=names, position=values, **more)


@pytest.mark.parametrize("name", KNOWN_TYPES)
def test_every_known_type_needs_only_a_topic(make, convert, name):
    if name.endswith("Array"):
        message = make(name, data=[1, 2])
    elif name.endswith("Scan"):
        message = scan(make, [1, 2, 3])
    else:
        fields = {
            "sdrn_memory/Feature": {"values": [1, 2]},
            "sensor_msgs/JointState": {"name": ["a"], "position": [1]},
            "sensor_msgs/NavSatFix": {"latitude": 42, "longitude": -71},
        }
        message = make(name, **fields.get(name, {}))
    result = convert(message, message)
    assert (len(result.samples), result.problems) == (2, [])
    unitless = any(word in name for word in ("Array", "Float", "Feature", "Vector3"))
    resolution = result.memory.network.channels[0].resolution
    assert resolution is None if unitless else min(resolution) > 0


def test_odometry_is_position_then_orientation(make, convert):
    message = make(
        "nav_msgs/Odometry",
        pose__pose__position=(1, 2, 3),
        pose__pose__orientation=yaw(math.pi / 2),
    )
    assert convert(message).values("c") == [approx([1, 2, 3, 0, 1, 0, -1, 0, 0])]


def test_orientation_is_the_rotation_matrix_at_any_norm(make, convert):
    from scipy.spatial.transform import Rotation

    quaternion = (0.3, -1.2, 0.5, 2.0)
    expected = Rotation.from_quat(quaternion).as_matrix().T[:2].ravel()
    result = convert(make("geometry_msgs/Pose", orientation=quaternion))
    assert result.values("c")[0][3:] == approx(expected)


@pytest.mark.parametrize(
    "fields", [None, ["orientation"], ["orientation.z", "orientation.w"], ["orientation.yaw"]]
)
def test_neither_a_sign_flip_nor_a_wrap_makes_a_jump(make, convert, fields):
    near_pi = yaw(math.pi - 1e-3)
    turns = [near_pi, tuple(-x for x in near_pi), yaw(-math.pi + 1e-3), yaw(0)]
    poses = [make("geometry_msgs/Pose", orientation=turn) for turn in turns]
    first, flipped, wrapped, opposite = np.array(convert(*poses, fields=fields).values("c"))
    assert flipped == approx(first)
    assert wrapped == approx(first, abs=3e-3)
    assert np.abs(opposite - first).max() > 1.9


def test_angles_become_cosine_and_sine(make, convert):
    flat = [make("geometry_msgs/Pose2D", x=1, y=2, theta=side * math.pi) for side in (1, -1)]
    assert convert(*flat).values("c") == [approx([1, 2, -1, 0])] * 2
    wheel = joints(make, {"wheel": 2.5 * math.pi})
    assert convert(wheel, fields="angle(position)").values("c") == [approx([0, 1])]


def test_scan_follows_rep_117(make, convert):
    ranges = [2, 3, NAN, 4, 0, 5, INF, INF, -INF, 6, 0, NAN, 0.1, 9]
    assert convert(scan(make, ranges), bins=7).values("c") == [[2, 4, 5, 8, 0.25, 8, 8]]


def test_scan_is_binned_by_angle_whatever_its_length_start_and_direction(make, convert):
    def room(count, start, sweep):
        angles = start + np.arange(count) * sweep / count
        quarter = np.floor((angles + math.pi + 1e-9) % math.tau / (math.pi / 2))
        return scan(make, (1 + quarter).tolist(), start, sweep)

    scans = [
        room(360, -math.pi, math.tau),
        room(451, -math.pi, math.tau),
        room(200, 0, math.tau),
        room(300, math.pi, -math.tau),
    ]
    assert convert(*scans, bins=4).values("c") == [[1, 2, 3, 4]] * 4


def test_an_empty_scan_is_skipped(make, convert):
    result = convert(
        make("sensor_msgs/LaserScan"), scan(make, [1, 2]), make("sensor_msgs/LaserScan")
    )
    assert (len(result.samples), result.status("c").rejected) == (1, 2)


def test_range_follows_rep_117(make, convert):
    limits = {"min_range": 0.5, "max_range": 4}
    result = convert(*(make("sensor_msgs/Range", range=r, **limits) for r in (2, INF, -INF, NAN)))
    assert (result.firsts("c"), result.status("c").rejected) == ([2, 4, 0.5], 1)


def test_joints_are_found_by_name_across_two_publishers(make, convert):
    arm, turned = joints(make, {"b": 2, "a": 1}), joints(make, {"a": 1, "b": 4})
    result = convert(arm, arm, joints(make, {"grip": 9}), *[turned] * 10)
    assert result.values("c") == [[1, 2, 9]] * 3 + [[1, 4, 9]] * 10


def test_joints_setting_picks_and_orders(make, convert):
    result = convert(joints(make, {"a": 1, "b": 2, "c": 3}), joints=["c", "a"])
    assert result.values("c") == [[3, 1]]


def test_empty_or_nan_velocity_and_effort_are_left_out(make, convert):
    first = joints(make, {"a": 1, "b": 2}, effort=[7, NAN])
    second = joints(make, {"a": NAN, "b": 3})
    result = convert(first, second, fields=["position", "velocity", "effort"])
    assert result.values("c") == [[1, 2, 7], [1, 3, 7]]


def test_a_joint_that_never_comes_is_named(make, convert):
    result = convert(joints(make, {"elbow": 1}), joints=["elbov"])
    assert "joint 'elbov' so far; heard: elbow" in result.problems[0]
    assert result.status("c").misconfigured


def test_a_joint_that_comes_too_late_is_reported(make, convert):
    result = convert(*[joints(make, {"a": 1})] * 15, joints(make, {"grip": 9}))
    assert result.values("c") == [[1]] * 16
    assert len(result.problems) == 1
    assert "grip" in result.problems[0]


def test_joints_keep_their_places_after_a_restart(make, convert):
    convert(joints(make, {"m": 1, "z": 2}))
    again = convert(joints(make, {"z": 4, "a": 0}), joints(make, {"m": 3}), resume=True)
    assert again.values("c") == [[3, 4]] * 2


def test_imu_fields_marked_absent_are_left_out(make, convert):
    absent = [-1] + [0] * 8
    moving = {"angular_velocity": (1, 2, 3), "linear_acceleration": (4, 5, 6)}
    whole = make("sensor_msgs/Imu", **moving)
    assert convert(whole).values("c") == [[*UPRIGHT, 1, 2, 3, 4, 5, 6]]
    for unoriented in ({"orientation_covariance": absent}, {"orientation": (0, 0, 0, 0)}):
        message = make("sensor_msgs/Imu", **moving, **unoriented)
        assert convert(*[message] * 20, whole).values("c") == [[1, 2, 3, 4, 5, 6]] * 21
    result = convert(whole, make("sensor_msgs/Imu", angular_velocity_covariance=absent))
    assert len(result.samples) == 1
    assert "angular_velocity_covariance is -1" in result.problems[0]


def test_a_fix_is_metres_from_the_first_even_after_a_restart(make, convert):
    def fix(latitude, longitude, status=0):
        place = {"latitude": latitude, "longitude": longitude, "altitude": NAN}
        return make("sensor_msgs/NavSatFix", status__status=status, **place)

    result = convert(fix(10, 10, -1), fix(NAN, NAN), fix(45, 179.9995), fix(0, 0), fix(9, 9, -1))
    assert (result.values("c"), result.status("c").rejected) == ([[0, 0]], 4)
    assert "no fix" in result.problems[0]
    again = convert(fix(45.001, -179.9995), resume=True)
    assert again.values("c") == [approx([78.847, 111.132], abs=0.01)]


def test_battery_leaves_out_what_it_does_not_measure(make, convert):
    message = make("sensor_msgs/BatteryState", voltage=24, current=NAN, percentage=0.5)
    assert convert(message).values("c") == [[24, 0.5]]


def test_a_pose_in_another_frame_is_refused_now_and_after_a_restart(make, convert):
    def pose(frame):
        return make("geometry_msgs/PoseStamped", header__frame_id=frame)

    result = convert(pose("map"), pose("odom"), pose("/map"))
    assert (len(result.samples), result.status("c").frame_id) == (2, "map")
    assert "its frame is 'odom', but the memory's is 'map'" in result.problems[0]
    again = convert(pose("odom"), resume=True)
    assert (again.samples, again.problems) == ([], result.problems)
    assert len(convert(pose("odom"), pose("map"), frame_id="map").samples) == 1


def test_a_sensor_in_another_frame_is_reported_once(make, convert):
    result = convert(*(make("sensor_msgs/Imu", header__frame_id=frame) for frame in "abb"))
    assert (len(result.samples), len(result.problems)) == (3, 1)


@pytest.mark.parametrize("bad", [[1, NAN], [INF, 1], [1e200, -1e200], [1], [1, 2, 3], []])
def test_a_bad_vector_is_counted_and_skipped(make, convert, bad):
    result = convert(*(make("std_msgs/Float64MultiArray", data=d) for d in ([1, 2], bad, [3, 4])))
    assert (result.values("c"), result.status("c").rejected) == ([[1, 2], [3, 4]], 1)


def test_a_vector_past_the_limit_is_refused(make, convert):
    result = convert(make("std_msgs/UInt8MultiArray", data=[0] * 70_000))
    assert "a channel may have 65536" in result.problems[0]


def test_odd_stamps_do_no_harm(make, convert):
    stamps = [(-5, 0), (1, 4_000_000_000), (2**31 - 1, 0), (-(2**31), 0)]
    messages = [
        make("sensor_msgs/Imu", header__stamp__sec=sec, header__stamp__nanosec=nanosec)
        for sec, nanosec in stamps
    ]
    assert len(convert(*messages).samples) == 4


def test_a_bad_first_message_does_not_fix_the_size(make, convert):
    result = convert(*(make("std_msgs/Float32MultiArray", data=d) for d in ([], [NAN], [3, 4])))
    assert result.values("c") == [[3, 4]]


def test_a_memory_refuses_other_fields_sizes_and_quantities(make, convert):
    convert(make("geometry_msgs/Twist"))
    with pytest.raises(ValueError, match=r"channels\.c\.fields .* but the memory was made with"):
        convert(fields=["angular", "linear"], resume=True)
    assert (
        "made from geometry_msgs/Twist"
        in convert(make("geometry_msgs/Wrench"), resume=True).problems[0]
    )
    assert "gives 1 values" in convert(make("std_msgs/Float64"), resume=True).problems[0]
    assert len(convert(make("geometry_msgs/TwistStamped"), resume=True).samples) == 1


def test_a_given_resolution_wins_and_is_repeated_for_each_reducer(make, convert):
    point = make("geometry_msgs/Point")
    result = convert(point, resolution=[1, 2, 3], reduce=["mean", "peak"])
    assert result.memory.network.channels[0].resolution == (1, 2, 3, 1, 2, 3)
    assert "resolution has 2 values" in convert(point, resolution=[1, 2]).problems[0]


def test_a_parked_robot_is_one_category(make, convert):
    noise = np.random.default_rng(0).normal(0, 0.003, (300, 3))
    poses = [
        make("nav_msgs/Odometry", pose__pose__position=(x, y, 0), pose__pose__orientation=yaw(a))
        for x, y, a in noise
    ]
    assert len(convert(*poses).memory.network) == 1


@pytest.mark.parametrize(
    ("name", "keys", "kind"),
    [
        ("nav_msgs/Odometry", {}, "place"),
        (
            "nav_msgs/Odometry",
            {"fields": ["pose.pose.position.x", "pose.pose.position.y"]},
            "place",
        ),
        (
            "nav_msgs/Odometry",
            {"fields": ["pose.pose.position", "pose.pose.orientation.yaw"]},
            "place",
        ),
        (
            "nav_msgs/Odometry",
            {"fields": ["pose.pose.position.y", "pose.pose.position.x"]},
            "vector",
        ),
        ("nav_msgs/Odometry", {"fields": ["pose.pose.position", "twist.twist"]}, "vector"),
        ("nav_msgs/Odometry", {"reduce": ["mean", "peak"]}, "vector"),
        ("nav_msgs/Odometry", {"kind": "vector"}, "vector"),
        ("geometry_msgs/PoseWithCovarianceStamped", {}, "place"),
        ("geometry_msgs/Pose2D", {}, "place"),
        ("geometry_msgs/PoseStamped", {}, "vector"),
        ("geometry_msgs/PoseStamped", {"kind": "place"}, "place"),
        ("geometry_msgs/Vector3", {"kind": "embedding"}, "embedding"),
        ("std_msgs/Bool", {}, "discrete"),
        ("std_msgs/UInt16", {}, "discrete"),
        ("std_msgs/UInt16", {"kind": "vector"}, "vector"),
        ("std_msgs/Bool", {"reduce": "mean"}, "vector"),
    ],
)
def test_the_type_and_the_fields_set_the_kind(make, convert, name, keys, kind):
    result = convert(make(name), **keys)
    assert (result.memory.network.channels[0].kind, len(result.samples)) == (kind, 1)


def test_a_scan_with_no_valid_reading_is_not_open_space(make, convert):
    readings = [[1, 2], [NAN, 0], [0.1, 0.1], [INF, INF]]
    result = convert(*(scan(make, each) for each in readings), bins=2)
    assert (result.values("c"), result.status("c").rejected) == ([[1, 2], [8, 8]], 2)
    assert result.memory.network.channels[0].kind == "scan"


@pytest.mark.parametrize("kept", [7, 300])
def test_a_scan_that_is_cut_short_is_not_open_space(make, convert, kept):
    whole, cut = scan(make, [2] * 360), scan(make, [2] * 360)
    cut.ranges = cut.ranges[:kept]
    result = convert(cut, whole, whole, whole, cut, scan(make, [2] * 357), bins=4)
    assert (result.values("c"), result.status("c").rejected) == ([[2] * 4] * 4, 2)


def test_each_scan_has_its_own_range_max(make, convert):
    walls = [scan(make, [wall] * 4, range_max=wall + 0.5) for wall in (2, 6, 15)]
    assert convert(*walls, bins=1).firsts("c") == [2, 6, 15]
    usual = convert(*[scan(make, [3, INF])] * 30, bins=1, resume=True)
    assert usual.memory.layouts["c"]["facts"]["range_max"] == 8


@pytest.mark.parametrize("reach", [0.0, 0.0625])
def test_a_binary_ranger_keeps_its_signal(make, convert, reach):
    limits = {"min_range": reach, "max_range": reach}
    result = convert(*(make("sensor_msgs/Range", range=r, **limits) for r in (INF, -INF, INF)))
    assert result.firsts("c") == [reach or 1, 0, reach or 1]
    assert result.memory.network.channels[0].kind == "discrete"


def test_a_range_below_the_minimum_is_discarded(make, convert):
    limits = {"min_range": 0.5, "max_range": 4}
    result = convert(*(make("sensor_msgs/Range", range=r, **limits) for r in (0, 2, 0.25)))
    assert (result.firsts("c"), result.status("c").rejected) == ([2], 2)


@pytest.mark.parametrize("fields", [None, "pose.pose.position.x", "twist.twist.linear"])
def test_lost_odometry_is_skipped_whatever_is_picked(make, convert, fields):
    lost = odometry(None, 0, make=make, pose__pose__orientation=(0, 0, 0, 0))
    result = convert(lost, odometry(None, 1, make=make), lost, fields=fields)
    assert (len(result.samples), result.status("c").rejected) == (1, 2)
    assert "quaternion is null" in result.problems[0]


def test_an_arrays_padding_is_passed_over(make, convert):
    arrays = [
        make("std_msgs/Float32MultiArray", data=[9] * padding + [1, 2], layout__data_offset=padding)
        for padding in (2, 0, 1)
    ]
    assert convert(*arrays).values("c") == [[1, 2]] * 3


def test_poses_of_another_body_are_not_mixed_in(make, convert):
    bodies = [odometry(None, x / 10, make=make, child_frame_id=c) for x, c in enumerate("abab")]
    result = convert(*bodies)
    assert result.firsts("c") == [0, 0.2]
    assert "choose one with child_frame_id" in result.problems[0]
    assert convert(*bodies, child_frame_id="b").firsts("c") == [0.1, 0.3]


def test_a_fix_is_in_no_frame_of_the_robot(make, convert):
    fix = make("sensor_msgs/NavSatFix", header__frame_id="antenna", latitude=45, longitude=7)
    memory = convert(fix).memory
    assert (memory.layouts["c"]["frame"], memory.network.channels[0].axes) == ("", 2)
    assert memory.maps()[0].frame == "gps 45.0000000 7.0000000"


def test_joints_without_names_go_by_position(make, convert):
    state = make("sensor_msgs/JointState", position=range(12))
    assert convert(state).values("c") == [list(range(12))]


@pytest.mark.parametrize("speed", [1, 1000])
@pytest.mark.parametrize("hold", [False, True])
def test_a_joint_whose_publisher_has_died_goes_stale(make, rig, speed, hold):
    times = [i / 10 for i in range(120)]
    arm = [(t, joints(make, {"arm": t}, stamp=START + t)) for t in times]
    grip = [(t, joints(make, {"grip": 1}, stamp=START + t)) for t in times if not 2 < t < 9]
    # The roll call of a new channel is by the receive clock.
    events = [(START + min(t, 1.5) + max(t - 1.5, 0) / speed, "c", m) for t, m in arm + grip]
    result = rig({"c": {"hold": hold}}).play(events)
    assert any(4.2 < arm < 8.9 for arm in result.firsts("c")) == hold
    assert result.firsts("c")[-1] == 11.9
    assert hold or "no position of joint 'grip' for 2 s" in result.problems[0]


def test_transforms_picked_from_tf_are_refused_with_the_way_to_go(make, convert):
    result = convert(make("tf2_msgs/TFMessage"), fields="transforms[0].transform.translation")
    assert "tf: [map, base_link]" in result.problems[0]
    assert result.status("c").misconfigured
