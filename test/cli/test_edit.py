"""The commands that change a memory."""

import math
import shutil

import command_rig
import pytest
from command_rig import SECOND, START

from sdrn_memory import Channel, Memory, RobustSDRN


@pytest.fixture
def path(corridor, tmp_path):
    return shutil.copy(corridor, tmp_path / "m.db")


@pytest.fixture
def other(tmp_path):
    return command_rig.corridor(tmp_path / "b.db", 1, START - 86_400 * SECOND, robot="b")


def events(path, **filters):
    with Memory.read(path) as memory:
        return memory.events(**filters)


def test_a_category_is_named_and_unnamed(commands, path):
    commands.text("label", path, events(path)[0].category, "Büro")
    assert events(path)[0].label == "Büro"
    commands.text("label", path, events(path)[0].category, "")
    assert events(path)[0].label == ""


def test_a_split_prints_the_id_that_some_past_events_now_have(commands, path):
    before = events(path, label="kitchen")
    child = int(commands.text("split", path, before[0].category))
    moved = {event.id for event in events(path, categories=child)}
    assert set() < moved < {event.id for event in before}


def test_an_outcome_is_corrected_and_the_label_stays(commands, path):
    commands.text("set-episode", path, 1, "--label", "night")
    commands.text("set-episode", path, 1, "--outcome", "blocked")
    episode = commands.json("export", path, "--table", "episodes")[1]
    assert (episode["label"], episode["outcome"]) == ("night", "blocked")


def test_forget_takes_only_what_it_is_told(commands, path):
    kept = len(events(path, episode=0))
    commands.text("forget", path, "--since", START + 1000 * SECOND)
    assert len(events(path)) == kept


def test_forget_names_the_snapshots_that_keep_the_events(commands, path):
    commands.text("reframe", path, "--x", 1)
    _, note = commands.text("forget", path, "--episode", 0).splitlines()
    assert note.startswith("these snapshots may still hold what was forgotten: before-reframe")


def test_merge_leaves_its_inputs_and_keeps_the_firsts_ids(commands, path, other, tmp_path):
    before, output = {each: each.read_bytes() for each in (path, other)}, tmp_path / "all.db"
    assert f"{len(events(other))} new events" in commands.text("merge", path, other, "-o", output)
    assert {each: each.read_bytes() for each in before} == before
    assert [e.id for e in events(output, since=START)] == [e.id for e in events(path)]
    assert len(commands.json("export", output, "--robot", "b")) == len(events(other))
    assert not list(tmp_path.glob("*before*"))
    assert "--overwrite" in commands.error("merge", path, other, "-o", output)
    assert "name it first" in commands.error("merge", path, other, "-o", other, "--overwrite")


def test_merging_in_place_keeps_a_snapshot_that_can_be_listed_and_removed(commands, path, other):
    before = events(path)
    commands.text("merge", path, other, "-o", path)
    assert len(events(path)) == len(before) + len(events(other))
    (name,) = [each["name"] for each in commands.json("snapshots", path)]
    assert events(path.with_name(f"{name}.db")) == before
    for spared in ("m", "b", "../b", "missing"):
        assert "no snapshot" in commands.error("snapshots", path, "--remove", name, spared)
    assert name not in commands.text("snapshots", path, "--remove", name)
    assert {each.name for each in path.parent.glob("*.db")} == {"m.db", "b.db"}


def test_reframe_moves_a_label_with_its_map(commands, path):
    commands.text("reframe", path, "--x", -5, "--yaw", math.pi / 2)
    (found,) = commands.json("query", path, "--locate", "kitchen")
    assert [*found["position"], found["heading"]] == pytest.approx([-5, 20, 0, 1.57], abs=1)
    assert len(commands.json("snapshots", path)) == 1


def test_positions_are_found_in_the_map_that_the_present_one_was_laid_over(commands, tmp_path):
    path = tmp_path / "odom.db"
    with Memory.open(path, RobustSDRN([Channel("pose", kind="place")])) as memory:
        for boot in range(2):
            memory.begin_map("odom")
            memory.observe(boot * 10**9, {"pose": [5.0 * boot, 0.0]})
    commands.text("reframe", path, "--x", -5, "--onto", 0)
    assert len(commands.json("query", path, "--near", "pose=0,0", "--radius", 1)) == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["label", 999, "x"], "999"),
        (["split", 999], "999"),
        (["set-episode", 9, "--label", "x"], "no episode 9"),
        (["set-episode", 0], "--outcome"),
        (["forget"], "never removes all"),
        (["reframe"], "--yaw"),
        (["reframe", "--x", "nan"], "finite"),
        (["reframe", "--x", 1, "--map", 7], "7"),
    ],
)
def test_a_bad_request_names_its_cause_and_changes_nothing(commands, path, arguments, cause):
    before = events(path)
    assert cause in commands.error(arguments[0], path, *arguments[1:])
    assert events(path) == before


def test_a_memory_that_is_missing_or_in_use_is_left_alone(commands, path, tmp_path):
    assert "no memory" in commands.error("label", tmp_path / "typo.db", 0, "x")
    with Memory.open(path):
        assert "service" in commands.error("label", path, 0, "x")
