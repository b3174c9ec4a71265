import contextlib
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from xml.etree import ElementTree

import command_rig
import numpy as np
import pytest

from sdrn_memory import Channel, Memory
from sdrn_memory.cli import info
from sdrn_memory.cli.main import COMMANDS, main

ROOT = Path(__file__).parents[2]
READERS = ["info", "query", "export", "report"]


def python(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    options["env"] = os.environ | {"PYTHONUNBUFFERED": ""} | options.get("env", {})
    return subprocess.run([sys.executable, *arguments], text=True, cwd=ROOT, timeout=120, **options)


def test_the_version_is_the_packages():
    version = ElementTree.parse(ROOT / "package.xml").findtext("version")
    assert python("-m", "sdrn_memory.cli", "--version").stdout == f"sdrn-memory {version}\n"


def test_help_loads_no_heavy_library():
    done = python("-X", "importtime", "-m", "sdrn_memory.cli", "--help")
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "sdrn_memory.cli.query" in loaded
    assert not loaded & {"numpy", "numba", "scipy", "jinja2", "yaml", "rclpy", "rosbags", "tqdm"}
    assert all(name in done.stdout for name in COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert capsys.readouterr().out.startswith(f"usage: sdrn-memory {command}")


@pytest.mark.parametrize("arguments", [[], ["inf"], ["info"], ["query", "m.db", "--limit", "x"]])
def test_malformed_arguments_get_one_line(commands, arguments):
    assert "--help" in commands.error(*arguments)


@pytest.mark.parametrize("command", READERS)
def test_what_is_no_memory_is_named_and_left_alone(
    commands, patrol, tmp_path, monkeypatch, command
):
    monkeypatch.chdir(tmp_path)
    contents = {"notes.txt": b"hello", "blank.db": b"", "cut.db": patrol.read_bytes()[:9000]}
    for name, content in contents.items():
        Path(name).write_bytes(content)
    for name in [*contents, "missing.db", str(tmp_path)]:
        assert name in commands.error(command, name)
    assert {name: Path(name).read_bytes() for name in contents} == contents
    assert not Path("missing.db").exists()
    assert not list(tmp_path.glob("*.html"))


def test_ctrl_c_is_quiet(monkeypatch, capsys):
    def interrupted(args):
        raise KeyboardInterrupt

    monkeypatch.setattr(info, "run", interrupted)
    assert main(["info", "memory.db"]) == 130
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("arguments", [[], ["--help"]])
def test_a_closed_pipe_is_quiet(patrol, arguments):
    reading, writing = os.pipe()
    os.close(reading)
    done = python("-m", "sdrn_memory.cli", "export", patrol, *arguments, stdout=writing)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, "")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux's /dev/full")
def test_a_full_disk_is_one_line(patrol):
    with Path("/dev/full").open("w") as full:
        done = python("-m", "sdrn_memory.cli", "export", patrol, stdout=full)
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1
    assert "No space left" in done.stderr


def test_output_is_utf_8_under_any_locale(tmp_path):
    path = command_rig.labelled(tmp_path / "m.db", "café")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = python("-m", "sdrn_memory.cli", "export", path, env=ascii_only, encoding="utf-8")
    assert ",café," in done.stdout


def test_info_and_export_run_no_kernel(corridor):
    script = """if True:
        import gc, sys
        from sdrn_memory.cli.main import main
        assert not main(["info", sys.argv[1]])
        for table in ("events", "categories", "episodes"):
            assert not main(["export", sys.argv[1], "--table", table, "--label", "kitchen"])
        assert not main(["export", sys.argv[1], "--near", "pose=3,0", "--radius", "2"])
        kernels = [each for each in gc.get_objects() if type(each).__name__ == "CPUDispatcher"]
        assert not (run := [each for each in kernels if each.signatures]), run
    """
    done = python("-c", script, corridor)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_the_memory_as_it_was_and_is_no_success(tmp_path, number):
    path = command_rig.patrol(tmp_path / "m.db")
    before = path.read_bytes()
    os.mkfifo(table := tmp_path / "rows.csv")
    command = [sys.executable, "-m", "sdrn_memory.cli", "learn", table, "-o", path, "--append"]
    with subprocess.Popen(command, cwd=ROOT) as child, table.open("wb", buffering=0) as pipe:
        # More than a pipe holds, so the child is learning by the time that this returns.
        pipe.write(b"pose_0,pose_1\n" + b"1.000000000000000,2.000000000000000\n" * 5000)
        child.send_signal(number)
        assert child.wait(120) == 128 + number
    assert path.read_bytes() == before
    assert {each.name for each in tmp_path.glob("[!m]*")} == {"rows.csv"}


def test_a_signal_that_a_library_swallows_is_still_no_success(monkeypatch):
    def swallow(args):
        with contextlib.suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(info, "run", swallow)
    assert main(["info", "memory.db"]) == 143


def test_reading_changes_nothing(commands, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = command_rig.patrol(tmp_path / "m.db")
    before = path.read_bytes()
    for command in READERS:
        commands.text(command, path)
    assert path.read_bytes() == before


def test_commands_work_beside_a_writer(commands, tmp_path):
    path, stop, random = tmp_path / "m.db", threading.Event(), np.random.default_rng(0)

    def write(memory, stamp=0):
        while True:
            for point in random.normal(0, 1 + stamp / 1000, (20, 2)):
                memory.observe(stamp := stamp + 1, {"pose": point})
            memory.split_episode()
            memory.flush()
            written.set()
            if stop.wait(0.01):
                return

    written = threading.Event()
    with Memory.open(path, command_rig.network(Channel("pose", 2))) as memory:
        writer = threading.Thread(target=write, args=[memory])
        writer.start()
        try:
            assert written.wait(120)
            for _ in range(3):
                known = commands.json("info", path)["events"]
                assert len(commands.json("export", path)) >= known > 0
                assert commands.json("query", path, "--cue", "pose=0,0")
                commands.text("report", path, "-o", tmp_path / "r.html", "--overwrite")
        finally:
            stop.set()
            writer.join()


def test_the_manuals_examples_run(commands, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command_rig.corridor(tmp_path / "memory.db")
    manual = (ROOT / "docs" / "command-line.md").read_text(encoding="utf-8")
    examples = [line.split()[2:] for line in manual.splitlines() if line.startswith("$ ")]
    assert {example[0] for example in examples} == {"query"}
    for example in examples:
        assert commands.text(*example)
