"""Merging other robots' memories, and moving maps."""

import numpy as np
import pytest
from fleet_rig import ROUTE, TENTH, drive, opened
from network_rig import CORRIDORS, lap

from benchmarks import places
from sdrn_memory.core.pose import moved
from sdrn_memory.memory import Memory, MemoryDirectory, MismatchError
from sdrn_memory.networks import MODELS, Channel


def filed(memory, robot):
    return [(event.id, event.category) for event in memory.events(robot=robot)]


@pytest.mark.parametrize("building", places.BUILDINGS)
def test_the_halves_of_a_route_share_their_places(data_dir, tmp_path, building):
    poses = places.route(data_dir, building)["pose"]
    half = len(poses) // 2
    with opened(tmp_path, "a") as ours, opened(tmp_path, "b") as theirs:
        drive(ours, poses[:half])
        drive(theirs, poses[half:], start=half)
        before, expected = filed(ours, "a"), len(theirs.events())
        assert ours.merge(theirs.path).events == expected == len(ours.events(robot="b"))
        assert filed(ours, "a") == before
        ids = np.concatenate([[event.category] * event.count for event in ours.events()])
    first, second = places.revisits(poses[:, :2]).T
    across = (first < half) != (second < half)
    assert np.mean(ids[first[across]] == ids[second[across]]) >= 0.85


@pytest.mark.parametrize("model", MODELS)
def test_merging_again_takes_only_what_is_new_in_either_direction(tmp_path, model):
    with opened(tmp_path, "a", model=model) as ours, opened(tmp_path, "b", model=model) as theirs:
        drive(ours, ROUTE[:200])
        drive(theirs, ROUTE[150:300], start=1000, labels={140: "lab"})
        counts = [len(memory.events()) for memory in (ours, theirs)]
        assert [ours.merge(theirs.path).events, theirs.merge(ours.path).events] == counts[::-1]
        assert ours.merge(theirs.path).snapshot == theirs.merge(ours.path).snapshot == ""
        drive(theirs, ROUTE[300:], start=2000)
        assert 0 < ours.merge(theirs.path).events == len(theirs.events(since=2000 * TENTH))
        assert [e.start for e in ours.events()] == [e.start for e in theirs.events()]
        assert ours.events(label="lab")
        assert len(MemoryDirectory(tmp_path).snapshots()) >= 3


def test_conflicting_labels_are_both_kept_and_reported(tmp_path):
    with opened(tmp_path, "a") as ours, opened(tmp_path, "b") as theirs:
        drive(ours, ROUTE, labels={40: "kitchen", 200: "dock"})
        drive(theirs, ROUTE, start=1000, labels={41: "lab", 200: "dock", 300: "store"})
        (conflict,) = ours.merge(theirs.path).conflicts
        assert "'kitchen'" in conflict
        assert "'lab'" in conflict
        assert sorted(ours.network.labels().values()) == ["dock", "kitchen", "lab", "store"]
        assert {event.robot for event in ours.events(label="lab")} == {"b"}
        assert {event.robot for event in ours.events(label="store")} == {"a", "b"}
        for label, step in (("kitchen", 40), ("lab", 41), ("store", 300)):
            assert ours.locate(label).position[:2] == pytest.approx(ROUTE[step], abs=0.5)
        assert ours.merge(theirs.path).snapshot == ""


@pytest.mark.parametrize("frames", [("odom", "odom"), ("map", "b/map"), ("gps 1 2", "gps 1 3")])
def test_positions_of_different_origins_are_not_compared(tmp_path, frames):
    with opened(tmp_path, "a", frames[0]) as ours, opened(tmp_path, "b", frames[1]) as theirs:
        drive(ours, ROUTE)
        drive(theirs, ROUTE, start=1000)
        ours.merge(theirs.path)
        assert [(each.frame, each.robot) for each in ours.maps()] == list(
            zip(frames, "ab", strict=True)
        )
        assert {c for _, c in filed(ours, "a")}.isdisjoint(c for _, c in filed(ours, "b"))
        assert {hit.event.robot for hit in ours.recall(near=("pose", [0, 0], 3))} == {"a"}


def test_their_other_channel_is_kept_and_another_meaning_is_refused(tmp_path):
    with opened(tmp_path, "a") as ours, opened(tmp_path, "b", more=[Channel("heat")]) as theirs:
        drive(ours, ROUTE[:50])
        drive(theirs, ROUTE[:50], start=1000, heat=[21.0])
        ours.merge(theirs.path)
        assert ours.recall({"heat": [21.0]})[0].event.robot == "b"
        with opened(tmp_path, "c", more=[Channel("heat")]) as third:
            drive(third, ROUTE[:50], heat=[21.0, 3.0])
            with pytest.raises(MismatchError, match="heat"):
                ours.merge(third.path)


@pytest.mark.parametrize("size", [2, 4, 7, 9])
def test_a_pose_turns_with_its_map(size):
    from sdrn_memory.core.pose import heading

    ahead = {2: [], 4: [1, 0], 7: [5, 0, 0, 0, 1], 9: [5, 1, 0, 0, 0, 1, 0]}[size]
    (pose,) = moved(np.array([[2.0, 0, *ahead]]), 10, 20, np.pi / 2)
    assert pose[:2] == pytest.approx([10, 22])
    assert heading(pose) == pytest.approx(np.pi / 2 if ahead else np.nan, nan_ok=True)


def test_a_map_moves_with_its_events_places_and_labels(tmp_path):
    shifted = moved(ROUTE, 100, -5, 1.0)
    with opened(tmp_path, "a") as memory:
        drive(memory, ROUTE, labels={200: "dock"})
        before, ids = filed(memory, "a"), memory.network.predict_many({"pose": ROUTE})
        snapshot = memory.reframe(100, -5, 1.0)
        assert filed(memory, "a") == before
        assert memory.network.predict_many({"pose": shifted}).tolist() == ids.tolist()
        assert memory.locate("dock").position[:2] == pytest.approx(shifted[200], abs=0.5)
        assert not memory.recall(near=("pose", [0, 0], 5))
    with Memory.read(tmp_path / f"{snapshot}.db") as old:
        assert old.recall(near=("pose", [0, 0], 5))


def test_an_odometry_map_laid_over_another_shares_its_places(tmp_path):
    with opened(tmp_path, "a", "odom") as memory:
        drive(memory, ROUTE, labels={200: "dock"})
        known = len(memory.network)
        second = memory.begin_map("odom")
        drive(memory, lap(CORRIDORS, 1, 400) - [7, 3], start=1000)
        memory.reframe(7, 3, map=second, onto=0)
        assert {event.map for event in memory.events()} == {0}
        assert len(memory.network) <= 1.5 * known
        assert {event.start >= 1000 * TENTH for event in memory.events(label="dock")} == {
            True,
            False,
        }
        ids = np.concatenate([[event.category] * event.count for event in memory.events()])
        assert np.mean(ids[:400] == ids[400:]) > 0.8


@pytest.mark.parametrize("move", [(20, -5, 0.0), (0, 0, 1.0)])
def test_a_map_that_only_one_robot_has_moved_is_no_longer_shared(tmp_path, move):
    with opened(tmp_path, "a") as ours, opened(tmp_path, "b") as theirs:
        drive(ours, ROUTE)
        theirs.merge(ours.path)
        ours.reframe(*move)
        drive(theirs, ROUTE, start=1000)
        ours.merge(theirs.path)
        assert {event.map for event in ours.events(robot="b")} == {1}
        theirs.reframe(*move)
        drive(theirs, moved(ROUTE, *move), start=2000)
        ours.merge(theirs.path)
        assert {event.map for event in ours.events(since=2000 * TENTH)} == {0}


@pytest.mark.parametrize("model", MODELS)
def test_a_conflicting_label_is_kept_although_another_place_has_its_name(tmp_path, model):
    with opened(tmp_path, "a", model=model) as ours, opened(tmp_path, "b", model=model) as theirs:
        drive(ours, ROUTE, labels={40: "kitchen", 200: "door"})
        drive(theirs, ROUTE, start=1000, labels={40: "door"})
        assert len(ours.merge(theirs.path).conflicts) == 1
        assert sorted(ours.network.labels().values()) == ["door", "door", "kitchen"]
        assert ours.merge(theirs.path).snapshot == ""


def test_a_label_is_located_after_its_channel_was_retired(tmp_path):
    with opened(tmp_path, "a") as memory:
        drive(memory, ROUTE, labels={200: "dock"})
    with Memory.open(memory.path, MODELS["robust"]([Channel("tf", kind="place")])) as memory:
        memory.observe(1000 * TENTH, {"tf": [50.0, 50.0]})
        assert memory.locate("dock").position[:2] == pytest.approx(ROUTE[200], abs=0.5)
