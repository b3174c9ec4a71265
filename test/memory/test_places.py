"""revisit, changes and locate, on a robot that drives round a pillar in a made-up hall."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from memory_rig import SECOND

from sdrn_memory.memory import Memory, NotFoundError
from sdrn_memory.memory.recall.scans.lidar import Lidar
from sdrn_memory.memory.recall.scans.matching import mismatches
from sdrn_memory.networks import Channel, RobustSDRN
from sdrn_memory.ros.demo import robot as simulation

LAP = 80
BOX = (6.0, 1.0)
OUTLINES = [
    [(-7, -6), (1, -6), (1, -7), (8, -7), (8, 2), (7, 4), (7, 6), (-3, 6), (-3, 8), (-7, 7)],
    [(-1, -2), (2, -1), (1, 0), (1, 2), (-2, 1)],
]
LOOKS = np.random.default_rng(0).normal(size=(LAP, 64))
HALF_CIRCLE = np.linspace(-np.pi / 2, np.pi / 2, 180)
CHANNELS = {
    "pose": Channel("pose", kind="place"),
    "scan": Channel("scan", kind="scan"),
    "look": Channel("look", kind="embedding"),
    "heat": Channel("heat", resolution=0.1),
    "door": Channel("door", kind="discrete"),
}


def pose_at(step, radius=4.5):
    angle = step / LAP * 2 * np.pi
    return np.array([radius * np.cos(angle), radius * np.sin(angle), angle + np.pi / 2])


def cast(pose, angles, box=None):
    outlines = [np.array(outline, float) for outline in OUTLINES]
    if box is not None:
        outlines.append(np.add(box, 0.25 * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])))
    starts = np.vstack(outlines) - pose[:2]
    walls = np.vstack([np.roll(outline, -1, 0) - outline for outline in outlines])
    cos, sin = np.cos(pose[2] + angles)[:, None], np.sin(pose[2] + angles)[:, None]
    across = cos * walls[:, 1] - sin * walls[:, 0] + 1e-12
    ranges = (starts[:, 0] * walls[:, 1] - starts[:, 1] * walls[:, 0]) / across
    along = (starts[:, 0] * sin - starts[:, 1] * cos) / across
    return np.where((ranges > 0) & (along >= 0) & (along <= 1), ranges, 81.9).min(axis=1)


class Robot:
    """Observes a sample a second."""

    def __init__(self, memory, scan=lambda pose, box: cast(pose, HALF_CIRCLE, box)):
        self.memory, self.scan, self.second = memory, scan, 0
        self.names = [channel.name for channel in memory.network.channels]
        self.random = np.random.default_rng(1)

    def at(self, step, box=None, **instead):
        x, y, yaw = pose = pose_at(step)
        sample = {
            "pose": [x, y, np.cos(yaw), np.sin(yaw)],
            "scan": self.scan(pose, box),
            "look": LOOKS[int(step) % LAP] + self.random.normal(0, 0.3, 64),
            "heat": [20 + self.random.normal(0, 0.1)],
            "door": [0],
        } | instead
        self.memory.observe(self.second * SECOND, {name: sample[name] for name in self.names})
        self.second += 1

    def lap(self, box=None, after=lambda: None):
        """Gives the lap's time as filters, and what `after` gave at each step."""
        since, answers = self.second * SECOND, []
        for step in range(LAP):
            self.at(step + 0.3 * (self.second // LAP % 2), box)
            answers.append(after())
        return {"since": since, "until": (self.second - 1) * SECOND}, answers


@pytest.fixture
def robot_with(path):
    memories = []

    def make(*names, **options):
        memories.append(Memory.open(path, RobustSDRN([CHANNELS[name] for name in names])))
        return Robot(memories[-1], **options)

    yield make
    for memory in memories:
        memory.close()


def steps_off(hit, step):
    return abs((hit.event.start / SECOND - step + LAP / 2) % LAP - LAP / 2)


@pytest.mark.parametrize("names", [["look"], ["scan"], ["pose"], list(CHANNELS)])
def test_a_second_lap_is_a_revisit_and_the_first_is_not(robot_with, names):
    robot = robot_with(*names)
    assert robot.memory.revisit() is None
    _, first = robot.lap(after=robot.memory.revisit)
    _, second = robot.lap(after=robot.memory.revisit)
    assert first[:10] == [None] * 10
    assert not any(hit and hit.recognized for hit in first[:-3])
    assert all(hit.recognized and steps_off(hit, s) <= 2 for s, hit in list(enumerate(second))[5:])
    assert all(hit.event.start < (LAP + 2) * SECOND for hit in second[5:])


def test_a_state_that_never_changes_is_no_sign_of_a_revisit(robot_with):
    robot = robot_with("look", "door", "heat")
    _, hits = robot.lap(after=lambda: robot.memory.revisit(channels=["door", "heat"]))
    assert not any(hit and hit.recognized for hit in hits)


def test_revisit_is_the_same_when_asked_seldom_or_of_the_file(robot_with, path):
    robot = robot_with("look")
    robot.lap()
    for step in range(40):
        robot.at(step)
        often = robot.memory.revisit()
    assert robot.memory.revisit() == often
    robot.memory.close()
    with Memory.read(path) as reader:
        once = reader.revisit()
        assert (once.event, once.score) == (often.event, pytest.approx(often.score, abs=0.01))
        assert reader.revisit(min_score=0.9) == once
        assert reader.revisit(min_score=1) is None


def test_a_parked_robot_does_not_revisit_the_moments_just_past(robot_with):
    robot = robot_with("look")
    for step in [*range(30), *[30] * 60]:
        robot.at(step)
        hit = robot.memory.revisit()
        assert not hit or hit.event.start < 25 * SECOND
    assert not hit.recognized


def test_a_frozen_memory_follows_the_present(robot_with, path):
    robot = robot_with("pose", "scan")
    robot.lap()
    robot.memory.close()
    with Memory.read(path) as frozen:
        robot, watch = Robot(frozen), frozen.watch_changes()
        _, answers = robot.lap(BOX, lambda: (frozen.revisit(), watch.poll()))
        assert all(steps_off(hit, s) <= 2 for s, (hit, _) in list(enumerate(answers))[5:])
        changes = [change for _, found in answers for change in found]
        assert {(c.event.id, c.channel) for c in changes} == {(-1, "scan")}
        assert all(c.position[:2] == pytest.approx(BOX, abs=0.4) for c in changes)
        assert frozen.changes()[0].event.id == -1


def test_a_box_is_a_change_until_it_is_normal_and_stays_in_the_history(robot_with, path):
    robot, box = robot_with("pose", "scan"), (-5.8, 1.0)
    memory, watch = robot.memory, robot.memory.watch_changes()
    laps = [robot.lap(b, watch.poll) for b in [None, None, box, box, box, box, box, box, None]]
    assert [sum(map(len, polls)) for _, polls in laps] == [0, 0, 1, 0, 0, 0, 0, 0, 1]
    gone, come = memory.changes()
    assert memory.changes(**laps[2][0]) == memory.changes(offset=1) == [come]
    for change in (gone, come):
        assert change.position == pytest.approx((*box, 0), abs=0.4)
        assert change.channel == "scan"
        assert 0.5 <= change.score < 1
        assert change.before.end < change.event.start - LAP // 2 * SECOND
    assert memory.changes(near=("pose", [4.5, 0], 2)) == []
    memory.close()
    with Memory.read(path) as reader:
        assert reader.changes() == [gone, come]


@pytest.mark.parametrize("mount", [[0, 0, 0, 0], [0.3, -0.1, np.pi, 0], [0.2, 0, 0.5, 1]])
def test_sectors_follow_the_field_of_view_and_the_mounting(robot_with, mount):
    x, y, yaw, flipped = mount
    angles = (np.arange(360) + 0.5) * 2 * np.pi / 360 * (-1 if flipped else 1)

    def sectors(pose, box):
        cos, sin = np.cos(pose[2]), np.sin(pose[2])
        sensor = pose + np.array([x * cos - y * sin, x * sin + y * cos, yaw])
        return cast(sensor, angles, box).reshape(36, -1).min(axis=1).clip(0, 12)

    robot = robot_with("pose", "scan", scan=sectors)
    facts = {"angle_min": 0.0, "angle_span": 2 * np.pi, "range_max": 12.0}
    robot.memory.set_layout("scan", {"facts": facts, "mount": mount})
    robot.memory.set_layout("pose", {"frame": "map"})
    for box in (None, None, (-5.8, 1.0)):
        robot.lap(box)
    (change,) = robot.memory.changes()
    assert (change.position[:2], change.frame) == (pytest.approx((-5.8, 1.0), abs=0.5), "map")


def test_a_blind_scan_or_a_wrong_pose_is_no_change(robot_with):
    robot = robot_with("pose", "scan")
    robot.lap()
    odd = {20: np.full(180, 81.9), 50: cast(pose_at(50), HALF_CIRCLE) / 3}
    for step in range(LAP):
        robot.at(step, **({"scan": odd[step]} if step in odd else {}))
    assert robot.memory.changes() == []


def test_a_box_put_down_before_a_parked_robot_is_a_change(robot_with):
    robot = robot_with("pose", "scan")
    for box in [None] * 60 + [(4.5, 2.0)] * 5:
        robot.at(0, box)
    (change,) = robot.memory.changes()
    assert change.position[:2] == pytest.approx((4.5, 2.0), abs=0.4)


@pytest.mark.parametrize(("name", "odd"), [("look", -LOOKS[0]), ("heat", [35]), ("door", [1])])
def test_other_channels_are_compared_with_like_poses(robot_with, name, odd):
    robot = robot_with("pose", "look", "heat", "door")
    robot.lap()
    for step in range(2 * LAP):
        robot.at(step, **({name: odd} if step % LAP in (30, 31) else {}))
    (change,) = robot.memory.changes()
    step = change.event.start // SECOND - LAP
    assert (change.channel, change.before.start // SECOND) == (name, step)
    assert step in (30, 31)
    assert change.position[:2] == pytest.approx(pose_at(step)[:2])


def test_there_is_no_verdict_facing_the_other_way_or_in_another_map(robot_with):
    robot = robot_with("pose", "look")
    robot.memory.begin_map("odom")
    robot.lap()
    for step in reversed(range(LAP)):
        x, y, yaw = pose_at(step)
        robot.at(step, pose=[x, y, -np.cos(yaw), -np.sin(yaw)], look=-LOOKS[step])
    robot.memory.begin_map("odom")
    for step in range(LAP // 2):
        robot.at(step, look=LOOKS[step - 20])
    assert robot.memory.changes() == []
    hit = robot.memory.revisit(channels="pose")
    assert not hit or not hit.recognized


def test_a_change_goes_by_time_when_an_older_recording_is_learned_later(robot_with):
    robot = robot_with("pose", "scan")
    robot.second = 1000 * LAP
    robot.lap((-5.8, 1.0))
    robot.second = 0
    robot.lap()
    (change,) = robot.memory.changes()
    assert change.before.start < LAP * SECOND < change.event.start


def test_a_label_is_located_where_it_was_given(robot_with, path):
    robot = robot_with("pose", "scan")
    robot.memory.set_layout("pose", {"frame": "map"})
    for step in np.arange(0, 20.15, 0.1):
        robot.at(step)
    category, stamp = robot.memory.set_label(None, "kitchen"), (robot.second - 1) * SECOND
    for step in np.arange(20.2, 120, 0.7):
        robot.at(step)
    robot.memory.close()
    with Memory.read(path) as reader:
        found, (x, y, yaw) = reader.locate("kitchen"), pose_at(20.1)
        assert found.position == pytest.approx((x, y, 0))
        assert np.cos(found.heading - yaw) == pytest.approx(1)
        assert (found.frame, found.map, found.stamp) == ("map", 0, stamp)
        assert found.category == reader.network.resolve(category)


def test_a_category_is_located_on_the_route_and_not_at_its_mean(robot_with):
    robot = robot_with("pose")
    robot.lap()
    for category in {event.category for event in robot.memory.events()}:
        found = robot.memory.locate(category)
        assert found.position[:2] == pytest.approx(pose_at(found.stamp / SECOND)[:2])
        assert found.category == category


@pytest.mark.parametrize(
    ("ask", "error", "cause"),
    [
        (lambda m: m.locate("attic"), NotFoundError, "'attic'; the labels are .'dock'"),
        (lambda m: m.locate(""), NotFoundError, "no place"),
        (lambda m: m.locate(99), ValueError, "never issued"),
        (lambda m: m.locate(1.5), ValueError, "category id"),
        (lambda m: m.revisit(channels=["smell"]), ValueError, "unknown channel 'smell'"),
        (lambda m: m.revisit(min_score=2), ValueError, "min_score"),
        (lambda m: m.changes(limit=0), ValueError, "limit"),
        (lambda m: m.changes(lable="x"), ValueError, "no filter"),
    ],
)
def test_a_bad_question_names_its_fault(robot_with, ask, error, cause):
    robot = robot_with("pose")
    robot.at(0)
    robot.memory.set_label(None, "dock")
    with pytest.raises(error, match=cause):
        ask(robot.memory)


def test_without_a_place_channel_there_is_no_where(robot_with):
    robot = robot_with("look")
    watch = robot.memory.watch_changes()
    robot.at(0)
    assert watch.poll() == []
    for ask in (robot.memory.changes, lambda: robot.memory.locate(0)):
        with pytest.raises(ValueError, match="kind 'place'"):
            ask()


@pytest.mark.parametrize("turn", [0.2, 2.0, -3.0])
def test_a_full_circle_matches_whichever_way_the_robot_faces(turn):
    lidar = Lidar.of(360, {"angle_min": -np.pi, "angle_span": 2 * np.pi})
    poses = [pose_at(0), pose_at(0) + np.array([0.3, -0.2, turn]), pose_at(30)]
    here, *others = (cast(pose, lidar.angles) for pose in poses)
    near, far = mismatches(lidar, here, np.array(others))
    assert near < 0.3 < 0.5 < far


@settings(max_examples=15)
@given(
    ranges=st.lists(st.sampled_from([0, -1, 1e-9, 0.05, 3, 9.99, 81.9, 1e150]), min_size=1),
    size=st.sampled_from([1, 2, 7, 200]),
    far=st.sampled_from([0.0, 1e140]),
)
def test_odd_scans_give_finite_answers(tmp_path_factory, ranges, size, far):
    network = RobustSDRN([CHANNELS["pose"], CHANNELS["scan"]])
    scans = np.random.default_rng(0).choice(ranges, (50, size))
    with Memory.open(tmp_path_factory.mktemp("odd") / "m.db", network) as memory:
        for second, scan in enumerate(scans):
            pose = [second % 10 + far * (second == 7), 0, 1, 0]
            memory.observe(second * SECOND, {"pose": pose, "scan": scan})
        (hit,) = memory.recall({"scan": scans[3]}, limit=1)
        assert (hit.score, hit.recognized) == (1, True)
        assert all(0 <= each.score <= 1 for each in [memory.revisit(), *memory.changes()])


@pytest.mark.parametrize("seed", [0, 6, 10, 11])
def test_a_wall_that_is_grazed_on_the_first_pass_is_no_change(path, seed):
    robot = simulation.Robot(seed)
    readings = (each for room in simulation.PATROL[:3] for each in robot.visit(room))
    channels = [Channel("pose", kind="place"), Channel("scan", kind="scan", resolution=0.1)]
    with Memory.open(path, RobustSDRN(channels)) as memory:
        mount = [simulation.LIDAR_AHEAD, 0, 0, False]
        memory.set_layout("scan", {"angle_span": 2 * np.pi, "range_max": 12, "mount": mount})
        for step, reading in enumerate(readings):
            x, y, yaw = reading.pose
            sectors = reading.ranges.clip(max=12).reshape(36, -1).min(axis=1)
            sample = {"pose": [x, y, np.cos(yaw), np.sin(yaw)], "scan": sectors}
            memory.observe(step * SECOND // 10, sample)
        assert memory.changes() == []
