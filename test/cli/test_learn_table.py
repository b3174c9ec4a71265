"""`sdrn-memory learn` on CSV files."""

import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from input_rig import FEATURE, SECOND, START, Rig, rosbags_message

from sdrn_memory.cli.main import main
from sdrn_memory.inputs.files.table_samples import Samples, find_columns, numbered_columns
from sdrn_memory.inputs.files.table_times import find_time
from sdrn_memory.inputs.files.tables import Table
from sdrn_memory.memory import Memory
from sdrn_memory.networks import Channel, RobustSDRN

CLEAN = """time,pose_0,pose_1,force_0,step,label,episode
0,1.5,-2,1200.25,0,pour,first
0.5,1.75,3e-2,,1,pour,first
0,9,8,7,0,stir,second
"""
ROWS = [
    (0, {"force": [1200.25], "pose": [1.5, -2]}, "pour", "first"),
    (SECOND // 2, {"pose": [1.75, 0.03]}, "pour", "first"),
    (0, {"force": [7], "pose": [9, 8]}, "stir", "second"),
]


def read(text):
    table = Table(io.StringIO(text, newline=""))
    channels = {name: find_columns(table, name, None) for name in numbered_columns(table)}
    return [
        (row.stamp, {name: list(each) for name, each in row.sample.items()}, row.label, row.episode)
        for row in Samples(table, channels, find_time(table))
    ]


@pytest.fixture
def learn(tmp_path, capsys):
    def run(text, *options, encoding="utf-8"):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        output = str(tmp_path / "memory.db")
        code = main(["learn", str(tmp_path / "t.csv"), "--output", output, *options])
        return code, "".join(capsys.readouterr())

    return run


SAVED = {
    "clean": CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "german": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "thousands": CLEAN.replace("1200.25", '"1,200.25"'),
    "french": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1\u202f200"),
    "spaces": CLEAN.replace(",", " , "),
    "quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "title": "Trial run_1\nrun_1,,,\n\n" + CLEAN,
    "empty rows and columns": CLEAN.replace("\n", ",,\n,,,,\n\n"),
    "capitals": CLEAN.replace("time", "Time").replace("episode", "EPISODE"),
    "row numbers": "," + CLEAN.replace("\n0", "\n7,0"),
    "merged cells": CLEAN.replace("1,pour,first", "1,pour,"),
    "header again": CLEAN.replace("0,9", CLEAN.partition("\n")[0] + "\n0,9"),
    "notes": CLEAN.replace("\n", ",note\n"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_table_as_spreadsheets_save_it(text):
    assert read(text) == ROWS


def test_columns_are_ordered_by_number_and_times_are_exact():
    assert read("a_2,a_1,time\n5,6,1700000000.123456789")[0][:2] == (
        1700000000123456789,
        {"a": [6, 5]},
    )


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("1.75", "#REF!", "row 3, column pose_0: '#REF!' is not a plain number"),
        ("1.75", "1,75", "row 3: it has 8 cells, but the header has 7"),
        ("1.75", '"1,750"', "row 3, column pose_0: the ',' in 1,750 may mark decimals or"),
        ("1.5", '"1,500"', "row 2, column pose_0: the ',' in 1,500 may mark decimals or"),
        ("0.5", "12:00:01", "row 3, column time"),
        ("0.5", "1e30", "too large for a time"),
        ("pour,first\n0.5", 'pour,"first\n0.5', "row 2"),
        ("pose_1", "pose_2", "row 1: column pose_1 is missing"),
        ("pose_1", "pose_0", "two columns pose_0"),
        (CLEAN, "", "no header"),
        (CLEAN, "x_0\n", "no rows"),
    ],
    ids=range(11),
)
def test_a_fault_names_its_row_and_leaves_no_file(tmp_path, learn, old, new, cause):
    code, printed = learn(CLEAN.replace(old, new))
    assert (code, cause in printed, printed.count("\n")) == (1, True, 1), printed
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]


@pytest.mark.parametrize("cell", ["", "nan", "-inf", "#N/A", "1e999", "NULL"])
def test_a_missing_reading_is_skipped_and_counted(tmp_path, learn, cell):
    code, printed = learn(CLEAN.replace("1.5", cell))
    assert (code, "3 samples" in printed, "1 row (row 2)" in printed) == (0, True, True), printed
    with Memory.read(tmp_path / "memory.db") as memory:
        assert memory.events()[-1].features["pose"].tolist() == [9, 8]


@pytest.mark.parametrize("end", ["1,2.", "1,2.\0\0\0\0"])
def test_a_last_row_that_was_cut_is_skipped_and_counted(learn, end):
    code, printed = learn(CLEAN + end)
    assert (code, "3 samples" in printed, "1 row (row 5)" in printed) == (0, True, True), printed


def test_many_short_rows_are_refused(learn):
    assert "row 5: it and 1 more have fewer than 7 cells" in learn(CLEAN + "1,2\n1,2\n")[1]


@pytest.mark.parametrize("text", [CLEAN.replace("step", "speed"), "x,y\n1,2\n"])
def test_other_columns_of_numbers_get_a_config_and_no_memory(tmp_path, learn, text):
    code, printed = learn(text)
    assert (code, "columns: [" in printed, "nothing was learned" in printed) == (1, True, True)
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_needs_the_option_that_the_refusal_names(tmp_path, learn, encoding):
    text = CLEAN.replace("pour", "Küche")
    assert "--encoding" in learn(text, encoding=encoding)[1]
    assert learn(text, "--encoding", encoding, encoding=encoding)[0] == 0
    with Memory.read(tmp_path / "memory.db") as memory:
        assert memory.episodes()[0].label == "Küche"


def test_a_bad_setting_names_the_config_and_not_the_table(tmp_path, learn):
    (config := tmp_path / "params.yaml").write_text("/**: {ros__parameters: {vigilance: '0.9'}}")
    printed = learn(CLEAN, "--config", str(config))[1]
    assert ("params.yaml: vigilance" in printed, "t.csv" in printed) == (True, False)


def test_episodes_and_their_labels_are_kept(tmp_path, learn):
    assert learn(CLEAN.replace("stir", ""), encoding="utf-8-sig")[0] == 0
    with Memory.read(tmp_path / "memory.db") as memory:
        assert [episode.label for episode in memory.episodes()] == ["pour", "second"]


def test_with_no_episode_column_a_restart_splits_and_one_late_row_does_not(learn):
    rows = "".join(f"{time},{i}\n" for i, time in enumerate([0, 1, 2, 0.5, 3, 4, 0, 1, 2]))
    printed = learn(f"time,x_0\n{rows}")[1]
    assert ("9 samples" in printed, "2 episodes" in printed) == (True, True)


def test_rows_a_minute_apart_are_one_stay_and_an_hour_is_a_pause(learn):
    rows = "".join(f"{60 * minute},1\n" for minute in [*range(20), *range(80, 100)])
    assert "2 events, 2 episodes" in learn(f"time,x_0\n{rows}")[1]


def test_a_config_picks_channels_and_needs_no_topics(tmp_path, learn):
    config = tmp_path / "params.yaml"
    config.write_text("/**: {ros__parameters: {model: sdrn, channels: {pose: {weight: 3}}}}")
    assert learn(CLEAN, "--config", str(config))[0] == 0
    with Memory.read(tmp_path / "memory.db") as memory:
        assert (memory.network.model, memory.network.channels) == ("sdrn", (Channel("pose", 2, 3),))


def test_the_node_resumes_it_under_feature_channels(tmp_path, learn):
    learn(CLEAN)
    node = Rig(tmp_path / "memory.db", {"pose": {}, "force": {}})
    messages = {"pose": [9, 8], "force": [7]}
    node.play((START, name, rosbags_message(FEATURE, 5, values=v)) for name, v in messages.items())
    assert (node.problems, node.memory.network.samples) == ([], 4)
    node.memory.close()


def test_a_real_table_gives_the_librarys_network(data_dir, tmp_path, learn):
    path = data_dir / "streams" / "borealtc.csv"
    assert learn(path.read_text())[0] == 0
    values = np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(1, 17))
    names = ("gyro", "accel", "current", "wheel")
    parts = dict(zip(names, np.split(values, [6, 12, 14], axis=1), strict=True))
    network = RobustSDRN([Channel(name, part.shape[1]) for name, part in parts.items()])
    network.learn_many(parts)
    with Memory.read(tmp_path / "memory.db") as memory:
        assert memory.network.predict_many(parts).tolist() == network.predict_many(parts).tolist()
        assert len({episode.label for episode in memory.episodes()}) == 5


@settings(max_examples=400)
@given(st.integers(0, len(CLEAN)), st.integers(0, 9), st.text(',;"\n\r\0 _.e-09x', max_size=5))
def test_any_damage_gives_rows_or_names_a_row(at, cut, junk):
    try:
        assert len(read(CLEAN[:at] + junk + CLEAN[at + cut :])) <= 5
    except ValueError as error:
        assert str(error).startswith("row ")
