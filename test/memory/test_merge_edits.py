"""What a merge does to the present, to edited texts, and to samples that both memories have."""

import pytest
from fleet_rig import ROUTE, TENTH, drive, opened

from sdrn_memory.memory import Memory


@pytest.fixture
def pair(tmp_path):
    with opened(tmp_path, "a") as ours, opened(tmp_path, "b") as theirs:
        yield ours, theirs


def sync(first, second):
    for ours, theirs in ((first, second), (second, first)):
        theirs.flush()
        ours.merge(theirs.path)
    first.flush()
    second.flush()
    assert first.merge(second.path).snapshot == second.merge(first.path).snapshot == ""


def labels(memory):
    return sorted(memory.network.labels().values())


def spot(hit):
    return hit.event.features["pose"]


def test_the_present_stays_the_robots_own_through_a_merge(pair):
    ours, theirs = pair
    drive(ours, ROUTE[:100], start=1000)
    drive(theirs, ROUTE[:300], start=800)
    present = ours.present_event().id
    ours.merge(theirs.path)
    ours.flush()
    with Memory.read(ours.path) as reader:
        for memory in (ours, reader):
            hit = memory.revisit()
            assert (hit.event.robot, hit.recognized) == ("b", True)
            assert spot(hit) == pytest.approx(ROUTE[99], abs=1)
            assert memory.present_event().id == present
            assert memory.next_categories() == memory.next_categories(ours.present_event().category)


def test_the_moments_just_before_a_merge_are_no_revisit(pair):
    ours, theirs = pair
    drive(ours, ROUTE[:100])
    drive(theirs, ROUTE[200:300])
    ours.merge(theirs.path)
    for step in range(100, 110):
        drive(ours, ROUTE[step : step + 1], start=step)
        assert not ours.revisit(min_score=0.5)


@pytest.mark.parametrize("editor", [0, 1])
@pytest.mark.parametrize(("text", "expected"), [("", []), ("pantry", ["pantry"])])
def test_a_removed_or_replaced_label_stays_so_and_travels(pair, editor, text, expected):
    drive(pair[0], ROUTE, labels={40: "kitchen"})
    drive(pair[1], ROUTE, start=1000)
    sync(*pair)
    (category,) = pair[editor].network.labels()
    pair[editor].set_label(category, text)
    drive(pair[1 - editor], ROUTE, start=2000)
    sync(pair[editor], pair[1 - editor])
    assert labels(pair[0]) == labels(pair[1]) == expected
    pair[editor].set_label(category, "kitchen")
    sync(*pair)
    assert labels(pair[0]) == labels(pair[1]) == ["kitchen"]


def test_removing_one_door_leaves_the_other(pair):
    drive(pair[0], ROUTE, labels={40: "door", 200: "door"})
    sync(*pair)
    pair[1].set_label(min(pair[1].network.labels()), "")
    sync(*pair)
    assert labels(pair[0]) == labels(pair[1]) == ["door"]


def test_the_latest_label_and_outcome_of_an_episode_travel(pair):
    ours, theirs = pair
    ours.begin_episode("grasp")
    drive(ours, ROUTE[:50])
    theirs.merge(ours.path)
    ours.end_episode("success")

    def texts():
        sync(*pair)
        return {(each.label, each.outcome) for memory in pair for each in memory.episodes()}

    assert texts() == {("grasp", "success")}
    (here,), (there,) = ours.episodes(), theirs.episodes()
    ours.set_episode(here.id, label="push", outcome="slipped")
    theirs.set_episode(there.id, outcome="dropped")
    assert texts() == {("push", "dropped")}
    theirs.set_episode(there.id, label="")
    assert texts() == {("", "dropped")}


def test_the_same_samples_of_one_robot_are_taken_once(tmp_path):
    (tmp_path / "other").mkdir()
    with opened(tmp_path, "a", "odom") as ours, opened(tmp_path / "other", "a", "odom") as theirs:
        drive(ours, ROUTE)
        drive(theirs, ROUTE)
        theirs.set_label(theirs.events()[100].category, "dock")
        drive(theirs, ROUTE[:50], start=1000)
        assert ours.merge(theirs.path).events == len(theirs.events(since=1000 * TENTH))
        assert (ours.network.samples, labels(ours)) == (450, ["dock"])


def test_the_label_of_a_forgotten_place_does_not_come_back(pair):
    ours, theirs = pair
    drive(ours, ROUTE, labels={200: "dock"})
    sync(ours, theirs)
    with pytest.warns(UserWarning, match="snapshots"):
        ours.forget(list(ours.network.labels()))
    drive(ours, ROUTE, start=1000)
    ours.merge(theirs.path)
    assert labels(ours) == []
