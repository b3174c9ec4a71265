"""`sdrn-memory learn --append`, and several inputs at once."""

import shutil

import pytest
from bag_rig import poses, write_mcap
from input_rig import START, Rig, write_bag

from sdrn_memory import Memory
from sdrn_memory.cli.main import main

DAY = 86_400


@pytest.fixture
def monday(tmp_path):
    return write_mcap(tmp_path / "monday.mcap", poses())


@pytest.fixture
def sunday(tmp_path):
    return write_mcap(tmp_path / "sunday.mcap", poses(start=START - DAY))


def test_an_older_bag_keeps_ids_and_labels_and_is_not_the_latest(
    tmp_path, learner, commands, monday, sunday
):
    learner.run(monday)
    commands.text("label", learner.output, 0, "dock")
    before = learner.events()
    assert "120 samples" in learner.run(sunday, "--append", "--robot", "rover")
    now = learner.events(since=START * 10**9)
    assert [(e.id, e.start, e.count) for e in now] == [(e.id, e.start, e.count) for e in before]
    assert {event.episode for event in learner.events(label="dock")} == {0, 1}
    assert commands.json("query", learner.output)[0]["event"]["id"] == before[-1].id
    assert {hit["robot"] for hit in commands.json("query", learner.output, "--episode", 1)} == {
        "rover"
    }
    (snapshot,) = tmp_path.glob("*before-append*.db")
    with Memory.read(snapshot) as old:
        assert old.events() == before


def test_several_bags_are_learned_by_date(learner, monday, sunday):
    assert "2 episodes" in learner.run(monday, sunday)
    assert learner.events(episode=0)[0].start == (START - DAY) * 10**9


def test_the_pieces_of_a_split_bag_are_one_episode(tmp_path, learner):
    halves = [write_mcap(tmp_path / f"{i}.mcap", list(poses())[i:][:30]) for i in (30, 0)]
    assert "1 episodes" in learner.run(*halves)
    assert "already holds it" in learner.run(halves[0], "--append")


def test_the_same_recording_is_noticed_however_it_is_stored(tmp_path, learner, monday):
    assert "same recording" in learner.run(monday, shutil.copy(monday, tmp_path / "copy.mcap"))
    before = learner.output.read_bytes()
    for path in (monday, write_bag(tmp_path / "converted", poses(), "db3")):
        assert "already holds it" in learner.run(path, "--append")
    assert (learner.output.read_bytes(), list(tmp_path.glob("*before*"))) == (before, [])


def test_a_stretch_that_the_memory_has_from_elsewhere_is_refused(tmp_path, learner):
    learner.run(write_mcap(tmp_path / "whole.mcap", poses(300)))
    part = write_mcap(tmp_path / "part.mcap", list(poses(300))[100:200])
    assert "already holds the samples" in learner.run(part, "--append", code=1)
    assert "400 samples" in learner.run(part, "--append", "--robot", "twin")
    elsewhere = write_mcap(tmp_path / "other.mcap", poses(300, side=20))
    assert "700 samples" in learner.run(elsewhere, "--append")


def test_a_simulation_that_the_node_lived_through_is_refused(tmp_path, learner):
    node = Rig(learner.output, {"pose": {}})
    node.play((time, "pose", message) for time, _, message in list(poses(start=1))[1:])
    node.memory.close()
    bag = write_mcap(tmp_path / "sim.mcap", poses(start=1))
    assert "already holds the samples" in learner.run(bag, "--append", code=1)


def test_a_robot_that_has_since_been_named_does_not_learn_its_past_again(tmp_path, learner):
    learner.run(write_mcap(tmp_path / "whole.mcap", poses(300)))
    part = write_mcap(tmp_path / "part.mcap", list(poses(300))[100:200])
    learner.config.write_text(
        "/**: {ros__parameters: {robot: rover, channels: {pose: {topic: /pose}}}}"
    )
    assert "already holds the samples" in learner.run(part, "--append", code=1)


def test_a_channel_that_was_held_does_not_hide_a_repeat(tmp_path, learner):
    def learn(hold, name, code):
        rows = (f"{START + i},{i},{i if hold or i < 20 else ''}" for i in range(60))
        (tmp_path / name).write_text("\n".join(["time,a_0,b_0", *rows]))
        return learner.run(tmp_path / name, "--append", code=code)

    learner.config.write_text("/**: {ros__parameters: {vigilance: 0.9}}")
    learn(True, "held.csv", 0)
    assert "already holds the samples" in learn(False, "sparse.csv", 1)


def test_two_simulations_with_the_same_stamps_are_both_learned(tmp_path, learner):
    for side in (0, 0.01):
        learner.run(write_mcap(tmp_path / "sim.mcap", poses(start=1, side=side)), "--append")
    assert learner.samples() == 120


def test_a_forgotten_recording_can_be_learned_again(learner, commands, monday, sunday):
    learner.run(monday, sunday)
    commands.text("forget", learner.output, "--episode", 0)
    learner.run(sunday, monday, "--append")
    assert learner.samples() == 120


def test_a_merged_recording_is_known_by_its_episodes_here(
    tmp_path, learner, commands, monday, sunday
):
    learner.run(sunday)
    other = learner.output.rename(tmp_path / "other.db")
    learner.run(monday)
    commands.text("merge", learner.output, other, "-o", learner.output)
    assert "already holds it" in learner.run(sunday, "--append")
    commands.text("forget", learner.output, "--episode", 1)
    learner.run(sunday, "--append")
    assert learner.samples() == 120


def test_a_bag_whose_poses_are_all_of_another_body_is_refused(data_dir, learner):
    learner.config.write_text(
        "/**: {ros__parameters: {channels: {pose: {topic: odom}, scan: {topic: scan}}}}"
    )
    learner.run(data_dir / "bags/neato_wall_follower")
    before = learner.samples()
    assert "base_footprint" in learner.run(data_dir / "bags/neato_tf", "--append", code=1)
    assert learner.samples() == before


def test_a_failure_changes_nothing(tmp_path, learner, monday, sunday):
    learner.run(monday)
    junk = [(START + DAY, "/pose", ("geometry_msgs/msg/PoseStamped", b"\0\1\0\0junk"))]
    bad, before = write_bag(tmp_path / "bad", junk), learner.output.read_bytes()
    assert "no sample could be made" in learner.run(sunday, bad, "--append", code=1)
    with Memory.open(learner.output):
        assert "locked" in learner.run(sunday, "--append", code=1)
    assert learner.samples() == 60
    assert not list(tmp_path.glob("*before*"))
    assert len(before) == learner.output.stat().st_size


def test_tables_keep_the_memorys_settings_and_are_not_doubled(tmp_path, learner, capsys):
    def append(text):
        (tmp_path / "t.csv").write_bytes(text.encode())
        code = main(["learn", str(tmp_path / "t.csv"), "-o", str(learner.output), "--append"])
        return code, "".join(capsys.readouterr())

    first = "time,a_0\n0,1.5\n1,2.5\n"
    (tmp_path / "t.csv").write_text(first)
    learner.config.write_text("/**: {ros__parameters: {vigilance: 0.5}}")
    learner.run(tmp_path / "t.csv")
    assert "already holds it" in append(first)[1]
    assert "already holds the samples" in append(first.replace(",", ";"))[1]
    assert "4 samples" in append("time,b_0\n0,7\n1,8\n")[1]
    with Memory.read(learner.output) as memory:
        assert [(c.name, c.retired) for c in memory.network.channels] == [
            ("a", False),
            ("b", False),
        ]
        assert memory.network.settings()["vigilance"] == 0.5


def test_an_older_bag_does_not_become_the_present(tmp_path, learner, monday, sunday):
    tuesday = write_mcap(tmp_path / "tuesday.mcap", poses(start=START + DAY))
    learner.run(monday)
    for bag, day in ((sunday, 0), (tuesday, 1)):
        learner.run(bag, "--append")
        with Memory.read(learner.output) as memory:
            assert (memory.present_event().end // 10**9 - START) // DAY == day


@pytest.mark.parametrize("pieces", [1, 2])
def test_a_bag_that_two_memories_learned_is_merged_once(
    tmp_path, learner, commands, sunday, pieces
):
    bags = [write_mcap(tmp_path / f"{i}.mcap", list(poses())[i:][:30]) for i in (0, 30)]
    learner.run(*bags[:pieces])
    first = learner.output.rename(tmp_path / "first.db")
    learner.run(sunday, *bags)
    commands.text("merge", first, learner.output, "--output", tmp_path / "both.db")
    with Memory.read(tmp_path / "both.db") as memory:
        assert memory.info().samples == pytest.approx(120, abs=2 * (pieces == 1))
