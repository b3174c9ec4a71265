import command_rig
from command_rig import SECOND, START

from sdrn_memory import Channel, Memory, RobustSDRN


def test_json_has_the_totals(commands, patrol):
    info = commands.json("info", patrol)
    assert [info[key] for key in ("samples", "categories", "events", "episodes")] == [11, 4, 11, 3]
    assert {name: each["size"] for name, each in info["channels"].items()} == {"pose": 2, "look": 4}
    assert (info["start"], info["end"]) == (START, START + 7202 * SECOND)
    assert info["labels"] == {"1": "kitchen"}


def test_the_table_has_them_too(commands, patrol):
    lines = [line.split() for line in commands.text("info", patrol).splitlines()]
    for expected in (["events", "11"], ["pose", "vector", "2", "1"], ["1", "kitchen"]):
        assert expected in lines


def test_retired_channels_maps_and_robots_are_shown(commands, tmp_path):
    path = command_rig.corridor(tmp_path / "m.db", laps=1, robot="rover")
    with Memory.open(path, RobustSDRN([Channel("pose", 4, kind="place")]), robot="rover") as memory:
        memory.begin_map("odom")
        memory.observe(START + 999 * SECOND, {"pose": [0, 0, 1, 0]})
    lines = [line.split() for line in commands.text("info", path).splitlines()]
    for expected in (
        ["robots", "rover"],
        ["scan", "scan", "36", "1", "retired"],
        ["1", "odom", "rover"],
    ):
        assert expected in lines
    info = commands.json("info", path)
    assert (len(info["maps"]), info["channels"]["scan"]["retired"]) == (2, True)


def test_an_empty_memory(commands, tmp_path):
    path = command_rig.empty(tmp_path / "m.db")
    info = commands.json("info", path)
    assert (info["events"], info["start"], info["channels"]["unheard"]["size"]) == (0, None, None)
    assert "None" not in commands.text("info", path)


def test_a_label_cannot_steer_the_terminal(commands, tmp_path):
    path = command_rig.labelled(tmp_path / "m.db", "Küche\x1b[2J\nx")
    assert r"Küche\x1b[2J\nx" in commands.text("info", path)
