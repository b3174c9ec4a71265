import csv
import io

import command_rig
import numpy as np
import pytest
from command_rig import START

from sdrn_memory import Channel, Memory
from sdrn_memory.cli.export import tables as export_tables
from sdrn_memory.core.times import parse_time


def rows(text):
    return list(csv.DictReader(io.StringIO(text, newline=""), strict=True))


def test_events_have_exact_times_and_empty_cells_for_absent_channels(commands, patrol):
    events = rows(commands.text("export", patrol))
    assert len(events) == 11
    assert int(events[0]["start_ns"]) == parse_time("", events[0]["start_utc"]) == START
    assert list(events[7].values())[:6] == ["7", "1", "kitchen", "1", "night", "blocked"]
    assert (events[7]["pose_0"], events[7]["look_1"], events[9]["look_1"]) == ("10.0", "1.0", "")


def test_a_folder_gets_every_table(commands, patrol, tmp_path):
    written = commands.json("export", patrol, "--output", tmp_path / "new")
    tables = {path.stem: rows(path.read_text()) for path in (tmp_path / "new").iterdir()}
    counts = {"events": 11, "categories": 4, "episodes": 3}
    assert {each["table"]: each["rows"] for each in written} == counts
    assert {name: len(table) for name, table in tables.items()} == counts
    kitchen = tables["categories"][1]
    assert [kitchen[key] for key in ("label", "samples", "pose_0")] == ["kitchen", "3", "10.0"]
    assert [episode["outcome"] for episode in tables["episodes"]] == ["ok", "blocked", "ok"]


def test_json_is_strict_and_the_same_in_a_file(commands, patrol, tmp_path):
    events = commands.json("export", patrol)
    assert (events[0]["start_ns"], events[9]["features"]) == (
        START,
        {"pose": [10, 0], "look": None},
    )
    commands.text("export", patrol, "--output", tmp_path / "e.json")
    assert command_rig.strict_json((tmp_path / "e.json").read_text()) == events


@pytest.mark.parametrize(
    ("table", "expected"), [("events", [3, 5]), ("categories", [3]), ("episodes", [0, 1])]
)
def test_filters_narrow_every_table(commands, patrol, table, expected):
    found = commands.json("export", patrol, "--table", table, "--category", 3)
    assert [row["id"] for row in found] == expected


def test_many_batches_give_back_every_value(commands, tmp_path):
    points = np.random.default_rng(0).normal(5e6, 1, (700, 200))
    with Memory.open(tmp_path / "m.db", command_rig.network(Channel("wide"))) as memory:
        for stamp, point in enumerate(points):
            memory.observe(stamp, {"wide": point})
    with Memory.read(memory.path) as memory:
        assert len(list(memory.event_tables())) > 1
        features = [event.features["wide"].tolist() for event in memory.events()]
        categories = memory.network.categories().ids.tolist()
    assert [each["features"]["wide"] for each in commands.json("export", memory.path)] == features
    table = rows(commands.text("export", memory.path))
    assert [[float(row[f"wide_{i}"]) for i in range(200)] for row in table] == features
    table = rows(commands.text("export", memory.path, "--table", "categories"))
    assert [int(row["id"]) for row in table] == categories


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ('a,"b"\r\nKüche 100%s{}', 'a,"b"\r\nKüche 100%s{}'),
        ("a\rb", "a\rb"),
        ("=1+1", "'=1+1"),
        ("+x", "'+x"),
        ("-x", "'-x"),
        ("\t@SUM(A1)", "'\t@SUM(A1)"),
    ],
)
def test_text_stays_text(commands, tmp_path, text, cell):
    path = command_rig.labelled(tmp_path / "m.db", text, channel=text)
    event = rows(commands.text("export", path))[0]
    assert event["label"] == event["episode_label"] == event["outcome"] == cell
    assert event[f"{cell}_0"] == "0.0"
    event = commands.json("export", path)[0]
    assert (event["label"], event["features"]) == (text, {text: [0, 0]})


@pytest.mark.parametrize("table", ["events", "categories", "episodes"])
def test_an_empty_memory_gives_a_header(commands, tmp_path, table):
    path = command_rig.empty(tmp_path / "m.db")
    (header,) = commands.text("export", path, "--table", table).splitlines()
    assert header.startswith("id,")
    assert commands.json("export", path, "--table", table) == []


def test_pictures_are_written_by_event_id(commands, tmp_path):
    network = command_rig.network(Channel("view", 2, kind="embedding"))
    with Memory.open(tmp_path / "m.db", network) as memory:
        for stamp, view in enumerate(([1, 0], [0, 1], [-1, 0])):
            pictures = {"view": b"\xff\xd8\xff%d" % stamp} if stamp != 1 else None
            memory.observe(stamp * 10**9, {"view": view}, pictures=pictures)
    arguments = ["export", memory.path, "--pictures", tmp_path / "p"]
    assert commands.json(*arguments)[0]["rows"] == 2
    written = {path.name: path.read_bytes() for path in (tmp_path / "p").iterdir()}
    assert written == {"0.jpg": b"\xff\xd8\xff0", "2.jpg": b"\xff\xd8\xff2"}
    assert "--overwrite" in commands.error(*arguments)


def test_one_file_in_the_way_stops_all(commands, patrol, tmp_path):
    (theirs := tmp_path / "episodes.csv").write_text("mine")
    assert "--overwrite" in commands.error("export", patrol, "-o", tmp_path)
    assert (list(tmp_path.iterdir()), theirs.read_text()) == ([theirs], "mine")
    commands.text("export", patrol, "-o", tmp_path, "--overwrite")
    assert len(rows(theirs.read_text())) == 3


def test_a_failure_leaves_the_old_files(commands, patrol, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(export_tables, "episodes", fail)
    (old := tmp_path / "events.csv").write_text("old")
    assert "No space" in commands.error("export", patrol, "-o", tmp_path, "--overwrite")
    assert (list(tmp_path.iterdir()), old.read_text()) == ([old], "old")


def test_a_bad_request_writes_nothing(commands, patrol, tmp_path):
    assert "99" in commands.error("export", patrol, "--category", 99)
    assert ".csv" in commands.error("export", patrol, "-o", tmp_path / "table.xlsx")
    assert "folder" in commands.error("export", patrol, "-o", tmp_path / "missing" / "e.csv")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["export", "report"])
@pytest.mark.parametrize("target", ["m.db", "m.db-wal", "soft.csv", "hard.csv", "other.csv"])
def test_no_memory_is_ever_replaced(commands, tmp_path, command, target):
    path = command_rig.empty(tmp_path / "m.db")
    command_rig.empty(tmp_path / "other.csv")
    (tmp_path / "soft.csv").symlink_to(path)
    (tmp_path / "hard.csv").hardlink_to(path)
    before = {each: each.read_bytes() for each in tmp_path.iterdir()}
    assert target in commands.error(command, path, "-o", tmp_path / target, "--overwrite")
    assert {each: each.read_bytes() for each in before} == before
