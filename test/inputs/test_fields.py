import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sdrn_memory.inputs.encoders.fields import find_parts, numeric_fields


def pick(message, path):
    return [float(value) for part in find_parts(message, path) for value in part.read(message)]


@pytest.fixture
def poses(make):
    items = [make("geometry_msgs/Pose", position=(i, 10 * i, 0)) for i in (1, 2, 3)]
    return make("geometry_msgs/PoseArray", poses=items)


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("poses[0].position", [1, 10, 0]),
        ("poses[-1].position.y", [30]),
        ("poses[1:3].position.x", [2, 3]),
        ("poses[:].position.x", [1, 2, 3]),
        ("poses[1]", [2, 20, 0, 1, 0, 0, 0, 1, 0]),
    ],
)
def test_paths_into_lists_of_messages(poses, path, expected):
    assert pick(poses, path) == expected


def test_paths_into_arrays_of_numbers(make):
    joy = make("sensor_msgs/Joy", axes=[0.5, 1, 2], buttons=[0, 1])
    picked = [pick(joy, path) for path in ("axes", "axes[1:]", "buttons[1]")]
    assert picked == [[0.5, 1, 2], [1, 2], [1]]
    assert numeric_fields(joy) == ["axes", "buttons"]


def test_a_nested_message_gives_its_numbers_without_the_covariance(make):
    odometry = make("nav_msgs/Odometry", twist__twist__linear=(1, 2, 3))
    assert pick(odometry, "twist") == [1, 2, 3, 0, 0, 0]


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("pose", "the message has no field 'pose'; it has header, poses"),
        ("poses.position", "poses is a list"),
        ("poses[3]", "poses has 3 items, too few for poses[3]"),
        ("poses[1:9]", "too few"),
        ("header[0]", "header is not a list"),
        ("header.frame_id", "holds no numbers"),
        ("poses[0].position.x.real", "has no field 'real'"),
        ("__class__", "has no field"),
        ("poses..x", "is not a path"),
    ],
)
def test_a_bad_path_is_explained(poses, path, cause):
    with pytest.raises(ValueError, match=re.escape(cause)):
        pick(poses, path)


WORDS = "poses position orientation header stamp sec frame_id x w yaw . . . [0] [-4] [:2] [2:1] [ ]"


@settings(max_examples=400, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(path=st.lists(st.sampled_from(WORDS.split())).map("".join) | st.text())
def test_any_path_gives_numbers_or_a_value_error(poses, path):
    try:
        values = pick(poses, path)
    except ValueError as error:
        assert str(error)
    else:
        assert values
