import math
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sdrn_memory.app import build
from sdrn_memory.config import Settings
from sdrn_memory.config.keys import CHANNEL, GENERAL
from sdrn_memory.config.manual import settings_page
from sdrn_memory.memory.memory import DEFAULT_EPISODE_GAP

BASE = {"channels.pose.topic": "odom", "channels.scan.topic": "scan"}


def test_only_a_topic_is_needed_and_ros_keeps_its_own_keys():
    own = {"use_sim_time": True, "qos_overrides./scan.subscription.depth": 5}
    made = Settings.from_parameters(BASE | own)
    assert made.channel_names == ("pose", "scan")
    assert (made["model"], made.weights) == ("robust", {"pose": 1, "scan": 1})


def test_whole_numbers_and_fractions_stand_for_each_other():
    made = Settings.from_parameters(BASE | {"channels.pose.weight": 2, "max_categories": 1e3})
    assert (repr(made["channels.pose.weight"]), repr(made["max_categories"])) == ("2.0", "1000")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"vigilence": 0.9}, "'vigilence' is not a setting; did you mean vigilance?"),
        ({"channels.pose.wieght": 2}, "did you mean weight?"),
        ({"chanels.imu.topic": "imu"}, "did you mean channels.imu.topic?"),
        ({"directory": "/data"}, "did you mean storage.directory?"),
        ({"channels.imu": "imu"}, "a channel is written as"),
        ({"vigilance": 1.5}, "vigilance must be a number >= 0 and <= 1, not 1.5"),
        ({"vigilance": math.nan}, "vigilance must be a number"),
        ({"vigilance": True}, "vigilance must be a number"),
        ({"learning": "yes please"}, "learning must be true or false"),
        ({"model": "robsut"}, "one of robust, sdrn, quadratic, not 'robsut'; did you mean robust?"),
        ({"vigilance": "0.9"}, "write it without quotes"),
        ({"storage.folder": "x"}, "'storage.folder' is not a setting"),
        ({"read_only": True}, "did you mean storage.read_only?"),
        ({"storage.directory": "$NO_SUCH_NAME/m"}, "$NO_SUCH_NAME is not a variable"),
        ({"channels.pose.tf": ["map"]}, "channels.pose.tf must be two frames"),
        ({"channels.pose.tf": ["map", "/map"]}, "channels.pose.tf must be two frames"),
        ({"channels.pose.tf": ["a", "b"], "channels.pose.reduce": "mean"}, "does not go with tf"),
        ({"channels.scan.mount": [0.1, 0.0]}, "three numbers"),
        ({"channels.pose.kind": "discrete", "channels.pose.reduce": "mean"}, "does not suit"),
        ({"slope": 2}, "slope is only for model sdrn"),
        ({"channels.imu.weight": 1}, "channels.imu.topic is missing"),
        ({"channels.pose.topic": "my odom"}, "must be a topic name"),
        ({"channels.pose.fields": ["x", True]}, "only in quotes"),
        ({"channels.pose.fields": "angle(x"}, "must be a path"),
        ({"channels.pose.reduce": ["mean", "mean"]}, "twice"),
        ({"channels.pose.weight": 0, "channels.scan.weight": 0}, "at least one channel"),
        ({"sampling.trigger": "imu"}, "one of the channels pose, scan"),
        ({"sampling.trigger": "scan", "sampling.rate": 5}, "keep one"),
        ({"sampling.trigger": "scan", "channels.scan.reduce": "std"}, "always be 0"),
        ({f"channels.c{i}.topic": "t" for i in range(63)}, "at most 64"),
    ],
)
def test_a_bad_setting_is_named_with_what_is_allowed(change, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        Settings.from_parameters(BASE | change)


def test_other_nodes_keys_are_passed_over():
    others = {"robot_name": "rover", "frame_id": "map", "rate": 5, "controller.max_speed": 1.0}
    assert Settings.from_parameters(BASE | others).foreign_keys == tuple(others)


@pytest.mark.parametrize("directory", ["$HOME/m", "${HOME}/m", "~/m"])
def test_the_directory_is_expanded(monkeypatch, directory):
    monkeypatch.setenv("HOME", "/home/rover")
    made = Settings.from_parameters(BASE | {"storage.directory": directory})
    assert made["storage.directory"] == "/home/rover/m"


@pytest.mark.parametrize(
    "change",
    [
        {"vigilance": 2},
        {"vigilence": 0.5},
        {"channels.scan.bins": 0},
        {"channels.imu.weight": 1},
        {"sampling.trigger": "imu"},
    ],
)
def test_an_error_names_the_file_that_has_the_key(change):
    origins = dict.fromkeys(BASE, "robot.yaml") | dict.fromkeys(change, "site.yaml")
    with pytest.raises(ValueError, match=r"^site\.yaml: "):
        Settings.from_parameters(BASE | change, origins)


@pytest.mark.parametrize(
    "change",
    [
        {"model": "quadratic", "learning_rate": 0.9},
        {"channels.pose.scale": [1, 2], "channels.pose.resolution": 1e200},
    ],
)
def test_a_networks_refusal_names_the_file_too(change):
    with pytest.raises(ValueError, match=r"^a\.yaml: .*(learning_rate|resolution)"):
        build.network(Settings.from_parameters(BASE | change, "a.yaml"))


def test_the_default_model_takes_a_channels_vigilance():
    made = Settings.from_parameters(BASE | {"channels.scan.vigilance": 0.4})
    assert build.network(made).channels[1].vigilance == 0.4


def test_the_robots_name_reaches_the_memory(tmp_path):
    for keys, name in (({}, "default"), ({"robot": "r2"}, "r2")):
        with build.open_memory(
            Settings.from_parameters(BASE | keys), tmp_path / name, "default"
        ) as memory:
            memory.observe(1, {"pose": [1.0]})
            assert memory.episodes()[0].robot == name


def test_no_channels_explains_the_usual_cause():
    with pytest.raises(ValueError, match=r"no channels.*namespace"):
        Settings.from_parameters({"use_sim_time": False})


def test_only_some_settings_change_live():
    before = Settings.from_parameters(BASE)
    after = before.changed({"vigilance": 0.5, "channels.scan.weight": 3, "model": "robust"})
    assert (after["vigilance"], after.weights["scan"], before.weights["scan"]) == (0.5, 3, 1)
    for change in ({"model": "sdrn"}, {"vigilance": 2}, {"channels.imu.weight": 1}):
        with pytest.raises(ValueError, match=next(iter(change))):
            before.changed(change)


def test_declared_values_give_the_same_settings_again():
    first = Settings.from_parameters(BASE | {"channels.pose.scale": [1, 2]})
    again = Settings.from_parameters({key: value for key, value, _ in first.declarations()})
    assert list(again.declarations()) == list(first.declarations())


def test_settings_reach_the_network():
    chosen = {"model": "sdrn", "vigilance": 0.7, "slope": 2, "channels.pose.scale": [1, 2]}
    network = build.network(Settings.from_parameters(BASE | chosen))
    assert (network.model, network.channels[0].scale) == ("sdrn", (1, 2))
    assert (network.settings()["vigilance"], network.settings()["slope"]) == (0.7, 2)


def test_the_episode_gap_defaults_as_in_the_library():
    assert GENERAL["episodes.gap"].default == DEFAULT_EPISODE_GAP


def test_the_manual_is_current():
    page = Path(__file__).parents[2] / "docs" / "settings.md"
    assert page.read_text(encoding="utf-8") == settings_page()


def test_settings_import_nothing_heavy():
    code = "import sys, sdrn_memory.config; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


KEYS = st.sampled_from([*GENERAL, *(f"channels.pose.{key}" for key in CHANNEL)]) | st.text()
SCALARS = st.one_of(
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(),
    st.binary(),
    st.sampled_from([0, 1, 0.5, 5e-324, 10**400, "sdrn", "quadratic", "pose", "std"]),
)


@settings(max_examples=500)
@given(st.dictionaries(KEYS, SCALARS | st.lists(SCALARS, max_size=3), min_size=1, max_size=2))
def test_any_settings_are_refused_in_one_line_or_make_a_network(changes):
    try:
        network = build.network(Settings.from_parameters(BASE | changes))
    except ValueError as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert len(network) == 0
