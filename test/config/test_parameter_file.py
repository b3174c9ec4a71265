import re
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sdrn_memory.config import Settings
from sdrn_memory.config.parameter_file import read_parameters

BODY = "  ros__parameters:\n    channels: {pose: {topic: odom}}\n"


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "params.yaml").write_bytes(text.encode(encoding))
        return tmp_path / "params.yaml"

    return save


@pytest.mark.parametrize(
    ("top", "node"),
    [
        ("/**", "/sdrn_memory"),
        ("sdrn_memory", "/sdrn_memory"),
        ("/robot/memory", "/robot/memory"),
        ("/robot/**", "/robot/sdrn_memory"),
        ("/**/memory", "/memory"),
    ],
)
def test_the_node_is_found(saved, top, node):
    assert read_parameters(saved(f"{top}:\n{BODY}")) == (node, {"channels.pose.topic": "odom"})


def test_values_are_typed_as_ros_types_them(saved):
    text = "/**:\n  ros__parameters:\n    on: [1e-3, 2, y, 'y', '3', Off]\n"
    assert read_parameters(saved(text)).parameters == {"on": [0.001, 2, True, "y", "3", False]}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows(saved, encoding):
    path = saved(f"/**:\n{BODY}".replace("\n", "\r\n"), encoding)
    assert Settings.from_yaml(path).channel_names == ("pose",)


def test_other_nodes_are_passed_over_and_two_memories_need_a_choice(saved):
    shared = "/**:\n  ros__parameters: {vigilance: 0.5}\namcl:\n  ros__parameters: {alpha1: 0.2}\n"
    assert Settings.from_yaml(saved(f"{shared}sdrn_memory:\n{BODY}"))["vigilance"] == 0.5
    path = saved(f"/a/sdrn_memory:\n{BODY}/b/sdrn_memory:\n{BODY.replace('odom', 'other')}")
    with pytest.raises(ValueError, match="choose one with --node"):
        Settings.from_yaml(path)
    assert Settings.from_yaml(path, "b/sdrn_memory")["channels.pose.topic"] == "other"


def test_an_unknown_key_is_refused_only_in_a_section_of_our_own(saved):
    shared = f"/**:\n  ros__parameters: {{robot_name: rover}}\n/**/sdrn_memory:\n{BODY}"
    assert Settings.from_yaml(saved(shared)).channel_names == ("pose",)
    with pytest.raises(ValueError, match=r"params\.yaml: 'colour' is not a setting"):
        Settings.from_yaml(saved(f"{shared}    colour: red"))


def test_a_list_that_ros_would_refuse_is_named_for_the_node(saved):
    path = saved(f"/**:\n{BODY}    channels.pose.scale: [0.5, 1]")
    assert Settings.from_yaml(path)["channels.pose.scale"] == (0.5, 1)
    with pytest.raises(ValueError, match=r"params\.yaml: line 4: channels\.pose\.scale: ROS wants"):
        read_parameters(path, "sdrn_memory", needed=False)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no settings"),
        ("channels: {pose: {topic: odom}}", "line 1: settings go under"),
        ("/**:\n  ros_parameters:\n    model: sdrn", "did you mean ros__parameters?"),
        (f"/**:\n{BODY}    channels.pose.topic: b", "line 4: channels.pose.topic is set twice"),
        (f"/**:\n{BODY}    vigilance:", "line 4: vigilance has no value"),
        (f"/**:\n{BODY}    channels: {{scan: {{}}}}", "line 4: channels.scan has no value"),
        (f"/**:\n{BODY}\tmodel: sdrn", "line 4"),
        (f"/**:\n{BODY}    a: &a [1]\n    b: *a", "aliases"),
        ("[" * 5000, "nested too deeply"),
        ("#" * 1_000_001, "at most"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_explained(saved, text, cause):
    with pytest.raises(ValueError, match=re.escape(cause)):
        Settings.from_yaml(saved(text))


@settings(max_examples=300)
@given(st.integers(0, 60), st.integers(0, 5), st.text("{}[]:,-&*!|>'\"#? \n\0a1é", max_size=6))
def test_any_damage_gives_settings_or_one_line(at, cut, junk):
    text = f"/**:\n{BODY}"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "params.yaml")
        path.write_text(text[:at] + junk + text[at + cut :], encoding="utf-8")
        try:
            assert Settings.from_yaml(path).channel_names
        except ValueError as error:
            assert len(str(error).splitlines()) == 1
