"""A small memory whose every answer is known, and a way to run commands on it."""

import json
import math

import numpy as np
import yaml

from sdrn_memory import SDRN, Channel, Memory, RobustSDRN
from sdrn_memory.cli.main import main

SECOND = 10**9
START = 1_772_400_000 * SECOND + 123_456_789  # 2026-03-01T21:20:00.123456789Z
PLACES = {"a": [0.0, 0.0], "b": [10.0, 0.0], "c": [10.0, 10.0], "d": [0.0, 10.0]}
# The places are categories 0 to 3. Episode i starts i hours after START, and stays 1 s at each.
LAPS = [("day", "ok", "abcd"), ("night", "blocked", "adcb"), ("day", "ok", "abc")]


def look(place):
    return [float(place == each) for each in PLACES]


def network(*channels):
    """The published network, so that the categories do not depend on how the default is tuned."""
    return SDRN(list(channels), vigilance=0.95)


def patrol(path):
    """Three episodes of 11 events in all. Category 1 is labelled, and the last lap is blind."""
    with Memory.open(path, network(Channel("pose", 2), Channel("look", 4))) as memory:
        for lap, (label, outcome, route) in enumerate(LAPS):
            memory.begin_episode(label)
            for step, place in enumerate(route):
                stamp = START + (3600 * lap + step) * SECOND
                memory.observe(
                    stamp, {"pose": PLACES[place], "look": look(place) if lap < 2 else None}
                )
            memory.end_episode(outcome)
        memory.set_label(1, "kitchen")
    return path


def corridor(path, laps=3, start=START, robot=""):
    """Laps of 30 m between walls. The kitchen is at 20 m, and lap 2 has a box at (12, 1)."""
    angles = (np.arange(36) + 0.5) * math.tau / 36 - math.pi
    channels = [Channel("pose", 4, kind="place"), Channel("scan", 36, kind="scan")]
    with Memory.open(path, RobustSDRN(channels), robot=robot) as memory:
        facts = {"angle_min": -math.pi, "angle_span": math.tau, "range_max": 8.0}
        memory.set_layout("scan", {"facts": facts, **facts})
        for lap in range(laps):
            memory.begin_episode()
            for step, x in enumerate(np.arange(151) / 5):
                ranges = np.minimum(2 / np.abs(np.sin(angles)), 8)
                if lap == 2:
                    away, bearing = math.hypot(12 - x, 1), math.atan2(1, 12 - x)
                    hidden = np.abs(angles - bearing) < 0.25 / away + math.pi / 36
                    ranges[hidden] = np.minimum(ranges[hidden], away - 0.25)
                stamp = start + 3600 * lap * SECOND + step * SECOND // 2
                memory.observe(stamp, {"pose": [x, 0, 1, 0], "scan": ranges})
                if (lap, x) == (0, 20):
                    memory.set_label(None, "kitchen")
                    memory.annotate("a coffee machine")
            memory.end_episode("ok")
    return path


def labelled(path, text, channel="pose"):
    """A memory in which this text is a category's label, and an episode's label and outcome."""
    with Memory.open(path, network(Channel(channel, 2))) as memory:
        memory.begin_episode(text)
        for step, place in enumerate("ac"):
            memory.observe(step * SECOND, {channel: PLACES[place]})
        memory.end_episode(text)
        memory.set_label(0, text)
    return path


def empty(path):
    Memory.open(path, network(Channel("pose", 2), Channel("unheard"))).close()
    return path


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


class Commands:
    def __init__(self, capsys):
        self._capsys = capsys

    def text(self, *arguments):
        code, printed = main(list(map(str, arguments))), self._capsys.readouterr()
        assert (code, printed.err) == (0, "")
        return printed.out

    def json(self, *arguments):
        return strict_json(self.text(*arguments, "--json"))

    def error(self, *arguments):
        """The one line of a command that fails, and prints nothing else."""
        try:
            code = main(list(map(str, arguments)))
        except SystemExit as exit:
            code = exit.code
        printed = self._capsys.readouterr()
        assert code in (1, 2)
        assert printed.out == ""
        (line,) = printed.err.splitlines()
        return line


class Learner:
    """Runs `learn` into memory.db, by default under the config that `learn` itself prints."""

    def __init__(self, capsys, folder):
        self._capsys, self.output, self.config = capsys, folder / "memory.db", folder / "p.yaml"

    def suggest(self, *arguments):
        code, printed = main(["learn", *map(str, arguments)]), self._capsys.readouterr()
        assert code == 0, printed.err
        self.config.write_text(printed.out, encoding="utf-8")
        return printed.out

    def channels(self):
        """Those that the config switches on, with their settings as written."""
        (section,) = yaml.load(self.config.read_bytes(), yaml.BaseLoader).values()
        return section["ros__parameters"]["channels"]

    def run(self, *arguments, code=0):
        """All that it printed."""
        if not self.config.exists():
            self.suggest(*(each for each in arguments if each not in ("--append", "--overwrite")))
        files = ["--config", self.config, "--output", self.output]
        result = main(["learn", *map(str, [*arguments, *files])])
        printed = "".join(self._capsys.readouterr())
        assert result == code, printed
        return printed

    def events(self, **filters):
        with Memory.read(self.output) as memory:
            return memory.events(**filters)

    def samples(self):
        return sum(event.count for event in self.events())
