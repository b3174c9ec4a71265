import command_rig
import pytest
from command_rig import SECOND, START

from sdrn_memory import Memory


def ids(hits):
    return [hit["event"]["id"] for hit in hits]


def test_a_cue_fills_in_the_other_channels(commands, patrol):
    best = commands.json("query", patrol, "--cue", "look=0,1,0,0")[0]
    assert (best["score"], best["recognized"], best["scores"]) == (1, True, {"look": 1})
    assert (best["event"]["label"], best["event"]["features"]["pose"]) == ("kitchen", [10, 0])
    first_row = commands.text("query", patrol, "--cue", "look=0,1,0,0").splitlines()[1].split()
    assert {"1.000", "good", "kitchen", "10,0"} <= set(first_row)


@pytest.mark.parametrize("cue", ["pose=10,0", "pose = [10.0, 0.0]", "pose=[10. 0.]", "pose=1e1,-0"])
def test_a_cue_may_be_pasted(commands, patrol, cue):
    assert commands.json("query", patrol, "--cue", cue)[0]["score"] == 1


def test_never_seen_is_an_answer(commands, patrol):
    assert "Never seen" in commands.text("query", patrol, "--cue", "pose=5,5")
    assert "Never seen" not in commands.text("query", patrol, "--cue", "pose=0,0")
    assert "within the filters" in commands.text(
        "query", patrol, "--cue", "pose=0,0", "--category", 2
    )


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        (["--limit", 3], [10, 9, 8]),
        (["--limit", 3, "--offset", 9], [1, 0]),
        (["--since", "2026-03-01T22:00Z", "--until", "2026-03-01T23:00Z"], [7, 6, 5, 4]),
        (["--since", START + SECOND, "--until", START + SECOND], [1]),
        (["--near", "pose=-1,9", "--radius", 2], [5, 3]),
        (["--category", 0, "--category", 3], [8, 5, 4, 3, 0]),
        (["--label", "kitchen"], [9, 7, 1]),
        (["--label", "night"], [7, 6, 5, 4]),
        (["--episode", 0], [3, 2, 1, 0]),
        (["--outcome", "blocked", "--label", "kitchen"], [7]),
        (["--cue", "pose=10,1", "--outcome", "ok", "--limit", 2], [9, 1]),
        (["--category", 3, "--widen", "--groups", 4], [5, 3]),
        (["--category", 3, "--widen", "--groups", 1, "--episode", 2], [10, 9, 8]),
        (["--label", "'; DROP TABLE episodes; --"], []),
    ],
)
def test_filters(commands, patrol, filters, expected):
    assert ids(commands.json("query", patrol, *filters)) == expected


def test_episodes_by_a_sequence(commands, patrol, tmp_path):
    steps = ["--cue", "pose=0,0", "--cue", "pose=0,10"]
    hits = commands.json("query", patrol, "--episodes", *steps)
    assert hits[0]["episode"]["outcome"] == "blocked"
    assert [event["category"] for event in hits[0]["upcoming"]] == [2, 1]
    assert "2 > kitchen" in commands.text("query", patrol, "--episodes", *steps)
    assert commands.json("query", patrol, "--episodes", *steps, "--offset", 1) == hits[1:]

    cue = tmp_path / "cue.csv"
    cue.write_text("\ufeffpose_0;pose_1;other_0\r\n0;0,0;7\r\n0;10,0;7\r\n", encoding="utf-8")
    from_file = ["--cue-file", cue, "--channel", "pose"]
    assert commands.json("query", patrol, "--episodes", *from_file) == hits


def test_episodes_take_filters(commands, patrol):
    hits = commands.json("query", patrol, "--episodes", "--cue", "pose=0,0", "--label", "night")
    assert [hit["episode"]["id"] for hit in hits] == [1]
    assert commands.json("query", patrol, "--episodes", "--cue", "pose=0,0", "--no-marked") == []


def test_an_event_has_the_keys_that_programs_know(commands, patrol):
    keys = "id category label episode start end count features in_progress"
    assert list(commands.json("query", patrol)[0]["event"]) == keys.split()


def test_a_least_score_leaves_poor_matches_out(commands, patrol):
    assert ids(commands.json("query", patrol, "--cue", "pose=0,10", "--min-score", 0.9)) == [5, 3]


def test_the_likely_outcome_of_an_attempt(commands, patrol):
    steps = ["--cue", "pose=0,0", "--cue", "pose=0,10", "--cue", "pose=10,10"]
    chances = commands.json("query", patrol, "--outcomes", *steps)
    assert chances[0]["outcome"] == "blocked"
    assert sum(each["probability"] for each in chances) == pytest.approx(1)


class TestCorridor:
    def test_a_label_is_located_where_it_was_given(self, commands, corridor):
        (found,) = commands.json("query", corridor, "--locate", "kitchen")
        assert found["position"] == pytest.approx([20, 0, 0], abs=1)
        assert found["heading"] == pytest.approx(0)
        (by_id,) = commands.json("query", corridor, "--locate", found["category"])
        assert by_id["category"] == found["category"]
        assert "heading" in commands.text("query", corridor, "--locate", "kitchen")
        assert "attic" in commands.error("query", corridor, "--locate", "attic")

    def test_words_are_found(self, commands, corridor):
        best = commands.json("query", corridor, "--text", "coffee")[0]
        assert best["words"] == ["a coffee machine"]
        assert "a coffee machine" in commands.text("query", corridor, "--text", "coffee")
        assert commands.json("query", corridor, "--text", "coffee", "--episode", 2) == []

    def test_the_box_of_the_last_lap_is_a_change(self, commands, corridor):
        changes = commands.json("query", corridor, "--changes")
        assert {(each["channel"], each["event"]["episode"]) for each in changes} == {("scan", 2)}
        assert changes[0]["position"][:2] == pytest.approx([12, 1], abs=0.6)
        assert "seen before" in commands.text("query", corridor, "--changes")
        assert commands.json("query", corridor, "--changes", "--episode", 1) == []

    def test_the_end_of_the_last_lap_repeats_an_earlier_end(self, commands, corridor):
        (hit,) = commands.json("query", corridor, "--revisit")
        assert hit["event"]["episode"] < 2
        assert hit["event"]["features"]["pose"][0] == pytest.approx(30, abs=2)


def test_episodes_like_a_stored_one(commands, patrol):
    assert [hit["episode"]["id"] for hit in commands.json("query", patrol, "--like", 2)] == [0, 1]


def test_what_follows(commands, patrol):
    following = commands.json("query", patrol, "--next", "--category", 0)
    assert [tuple(each.values()) for each in following] == [(1, "kitchen", 2 / 3), (3, "", 1 / 3)]
    assert "0.667" in commands.text("query", patrol, "--next", "--category", 0)
    latest = commands.json("query", patrol, "--next", "--category", 2)
    assert commands.json("query", patrol, "--next") == latest


@pytest.mark.parametrize("question", [[], ["--cue", "pose=1,2"], ["--next"]])
def test_an_empty_memory(commands, tmp_path, question):
    path = command_rig.empty(tmp_path / "m.db")
    assert commands.json("query", path, *question) == []
    assert commands.text("query", path, *question) == "Nothing was found.\n"


def test_the_event_in_progress_counts(commands, tmp_path):
    with Memory.open(command_rig.empty(tmp_path / "m.db")) as memory:
        memory.observe(0, {"pose": [1, 2]})
        memory.flush()
        assert ids(commands.json("query", memory.path, "--cue", "pose=1,2")) == [0]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--cue", "pos=1,2"], "'pos'"),
        (["--cue", "pose=1"], "expected 2 values"),
        (["--cue", "pose=1,nan"], "finite"),
        (["--cue", "pose=1,,2"], "pose=1.5,2"),
        (["--cue", "1,2"], "a channel and numbers"),
        (["--cue", "pose=1,2", "--cue", "pose=3,4"], "--episodes"),
        (["--episodes", "--cue", "pose=1,2", "--cue", "pose=3"], "2 values, and then 1"),
        (["--episodes"], "needs --cue"),
        (["--locate", "kitchen", "--label", "day"], "no filters"),
        (["--changes", "--text", "box"], "no --text"),
        (["--image", "door.jpg"], "camera channel"),
        (["--cue", "pose=1,2", "--min-score", 2], "min_score"),
        (["--like", 9], "no episode 9"),
        (["--like", 2, "--channel", "look"], "--channel look"),
        (["--next", "--cue", "pose=1,2"], "no --cue"),
        (["--next", "--episode", 0], "no filter"),
        (["--next", "--category", 0, "--category", 1], "one --category"),
        (["--near", "pose=1,2"], "--radius"),
        (["--near", "pose=1,2", "--radius", -1], "radius"),
        (["--widen"], "--category"),
        (["--groups", 2], "--widen"),
        (["--channel", "pose"], "--cue-file"),
        (["--category", 99], "99"),
        (["--limit", 1001], "1000"),
        (["--since", "yesterday"], "is not a time"),
        (["--since", 5, "--until", 4], "later than"),
        (["--cue-file", "missing.csv"], "missing.csv"),
    ],
)
def test_a_bad_question_names_its_cause(commands, patrol, arguments, cause):
    assert cause in commands.error("query", patrol, *arguments)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"pose_0,pose_1\n", "rows of numbers"),
        (b"pose_0,pose_1\n1,x\n", "row 2, column pose_1"),
        (b"pose_0,pose_1,a_0\n1,2,3\n1,2,\n", "row 3: channel a is empty"),
        ("pose_0,pose_1\n1,2\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_cue_file_names_its_cause(commands, patrol, tmp_path, content, cause):
    (cue := tmp_path / "cue.csv").write_bytes(content)
    assert cause in commands.error("query", patrol, "--episodes", "--cue-file", cue)
