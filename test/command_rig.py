"""A small memory whose every answer is known, and a way to run commands on it."""

import json

from sdrn_memory import SDRN, Channel, Memory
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
