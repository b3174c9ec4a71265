"""A real building through TF and a lidar, with the shipped config. One node serves every test."""

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2, which pip has for Linux on x86-64 only")

import math
import re
import time

import numpy as np
from geometry_msgs.msg import PoseStamped
from ros_bench import scene, shared_bench, wait_until
from ros_robot import PERIOD, Robot, example, goal_for, shipped
from scipy.spatial.distance import cdist
from std_msgs.msg import String
from visualization_msgs.msg import Marker, MarkerArray

from benchmarks import routes
from sdrn_memory import msg, srv
from sdrn_memory.memory import NotFoundError
from sdrn_memory.ros.interface.convert import nanoseconds
from sdrn_memory.ros.receive import qos


@pytest.fixture(scope="module")
def building(data_dir):
    return routes.building(data_dir, "freiburg079")


@pytest.fixture(scope="module")
def running(tmp_path_factory, building):
    with shared_bench(tmp_path_factory.mktemp("patrol")) as bench:
        robot = Robot(bench)
        bench.start(shipped("patrol.yaml"))
        yield robot


@pytest.fixture
def robot(running):
    """After a reset, so every test also needs /tf_static to be heard again."""
    running.bench.client.reset()
    return running


def drive(robot, building, start, stop):
    return robot.drive(building.poses[start:stop], building.scans[start:stop])


def planar(goal):
    turn = goal.pose.orientation
    return goal.pose.position.x, goal.pose.position.y, 2 * math.atan2(turn.z, turn.w)


def assert_same_pose(goal, pose, metres=0.01, radians=0.01):
    x, y, yaw = planar(goal)
    assert goal.header.frame_id == "map" and nanoseconds(goal.header.stamp) == 0
    assert math.dist((x, y), pose[:2]) < metres and math.cos(yaw - pose[2]) > math.cos(radians)


def test_a_label_is_located_where_it_was_given(robot, building):
    client = robot.bench.client
    drive(robot, building, 0, 150)
    client.set_label(label="office")
    given_at = robot.stamp
    drive(robot, building, 150, 300)

    location = client.locate("office")

    assert_same_pose(client.goal("office"), building.poses[149])
    assert location.position[:2] == pytest.approx(building.poses[149, :2], abs=0.01)
    assert (location.frame, location.stamp, location.map) == ("map", given_at, client.map)
    assert client.categories()[location.category].label == "office"
    elsewhere = client.locate(robot.bench.categories[-1].category)
    assert cdist([elsewhere.position[:2]], building.poses[:300, :2]).min() < 0.3
    with pytest.raises(NotFoundError, match="kitchen"):
        client.locate("kitchen")
    assert robot.bench.call(srv.Locate, "locate").code == srv.Locate.Response.INVALID_REQUEST


def test_reframe_moves_a_label_and_keeps_the_old_memory(robot, building):
    client = robot.bench.client
    drive(robot, building, 0, 100)
    client.set_label(label="office")

    kept = client.reframe(10, 0, math.pi / 2)

    x, y, yaw = building.poses[99]
    assert_same_pose(client.goal("office"), (10 - y, x, yaw + math.pi / 2))
    with pytest.raises(ValueError, match="99"):
        client.reframe(map=99)
    client.load(kept)
    assert_same_pose(client.goal("office"), (x, y, yaw))


def test_markers_tile_each_place_where_the_robot_drove(robot, building):
    drive(robot, building, 0, 600)
    places = {id for id, each in robot.bench.client.categories().items() if "pose" in each.centre}

    with robot.bench.listening(MarkerArray, "sdrn_memory/markers") as heard:
        wait_until(lambda: {id for _, id in scene(heard)} == places)

    assert len(places) > 2
    for place in places:
        marker = scene(heard)["boxes", place]
        origin = marker.pose.position
        tiles = [(origin.x + tile.x, origin.y + tile.y) for tile in marker.points]
        assert (marker.type, marker.header.frame_id) == (Marker.CUBE_LIST, "map")
        assert cdist(tiles, building.poses[:600, :2]).min(axis=1).max() < 0.5


def test_a_split_is_numbered_with_the_merges_and_announced_to_older_subscribers(robot, building):
    bench = robot.bench
    before = bench.call(srv.GetCategories, "get_categories").sequence  # It outlasts a reset.
    drive(robot, building, 0, 600)
    categories = bench.client.categories()
    parent = max(categories, key=lambda id: categories[id].count)
    events = len(bench.client.recall(categories=parent, limit=1000))

    with bench.listening(String, "sdrn_memory/changed", qos.latched(100)) as changed:
        wait_until(lambda: changed)
        child = bench.client.split(parent)
        wait_until(lambda: [each for each in changed[1:] if each.data == "split"])
    drive(robot, building, 600, 900)

    last = bench.call(srv.GetCategories, "get_categories").sequence
    with (
        bench.listening(msg.Split, "sdrn_memory/split", qos.latched(1000)) as splits,
        bench.listening(msg.Grouping, "sdrn_memory/grouping", qos.latched(1000)) as merges,
    ):
        wait_until(lambda: len(splits) + len(merges) >= last - before)
    assert sorted(each.sequence for each in splits + merges) == list(range(before + 1, last + 1))
    assert (parent, child) in [(each.parent, each.child) for each in splits]
    until = robot.stamp - 300 * PERIOD
    parts = [bench.client.recall(categories=id, until=until, limit=1000) for id in (parent, child)]
    assert all(parts) and len(parts[0]) < events


def test_revisits_are_published_while_someone_subscribes(robot, building):
    first = robot.stamp + PERIOD
    drive(robot, building, 0, 400)
    second = robot.stamp + PERIOD

    with robot.bench.listening(msg.Recollection, "sdrn_memory/revisit") as revisits:
        for row in range(100, 130):
            drive(robot, building, row, row + 1)
            wait_until(lambda: revisits and nanoseconds(revisits[-1].stamp) == robot.stamp)

    for each in revisits[-15:]:
        now = 100 + (nanoseconds(each.stamp) - second) // PERIOD
        then = (nanoseconds(each.event.start) - first) // PERIOD
        assert then < 400 and building.apart[now, then] < 2
    assert revisits[-1].recognized
    assert robot.bench.client.revisit().event.id == revisits[-1].event.id


def test_changed_place_alert_tells_where_a_box_was_put_and_is_quiet_otherwise(robot, building):
    bench = robot.bench
    # A real second pass: the longest run of revisits early in the route.
    early = building.revisits[building.revisits < 1200]
    run = max(np.split(early, np.flatnonzero(np.diff(early) > 1) + 1), key=len)
    start, stop = run[0], run[0] + min(len(run), 12)
    row = (start + stop) // 2
    box = routes.free_spot(building.poses[row], building.scans[row], np.random.default_rng(0))
    poses = building.poses[start:stop]
    with_box = [
        routes.with_disc(*each, box) for each in zip(poses, building.scans[start:stop], strict=True)
    ]

    with (
        example(bench, "changed_place_alert.py"),
        bench.listening(String, "alert") as alerts,
        bench.listening(msg.Change, "sdrn_memory/change") as published,
    ):
        wait_until(lambda: bench.node.count_subscribers("sdrn_memory/change") == 2)
        for first in range(0, start, 10):
            drive(robot, building, first, min(first + 10, start))
        since = robot.stamp + 1
        robot.drive(poses, with_box)
        drive(robot, building, stop, stop + 5)
        wait_until(lambda: published and nanoseconds(published[-1].header.stamp) >= since)
        wait_until(lambda: len(alerts) == len(published))

    (change,) = bench.client.changes(since=since)
    assert math.dist(change.position[:2], box) < 0.5 and change.frame == "map"
    assert change.channel == "scan" and change.before.end < since
    # The recording is not known to be free of changes, but they are rare.
    assert len(alerts) <= 0.01 * start
    text = alerts[-1].data
    x, y = re.fullmatch(r".* looks different in scan, at (.*), (.*) in map", text).groups()
    assert math.dist((float(x), float(y)), box) < 0.6


def test_return_to_sight_drives_to_a_label_or_to_words(robot, building):
    bench = robot.bench
    drive(robot, building, 0, 120)
    bench.client.set_label(label="office")
    drive(robot, building, 120, 260)
    bench.client.annotate("a red fire extinguisher")
    drive(robot, building, 260, 400)

    with example(bench, "return_to_sight.py"), bench.listening(PoseStamped, "goal_pose") as goals:
        office = goal_for(bench, goals, "office")
        bench.publisher("find", String).publish(String(data="a unicorn"))
        time.sleep(0.5)
        extinguisher = goal_for(bench, goals, "extinguishers")

    assert all(goal.pose in (office.pose, extinguisher.pose) for goal in goals)
    assert_same_pose(office, building.poses[119])
    assert_same_pose(extinguisher, building.poses[259], metres=1, radians=0.8)
    (hit,) = bench.client.recall(text="extinguisher")
    assert hit.event.words == ("a red fire extinguisher",)
    assert bench.client.picture(hit.event.id) is None
