"""The settings as ROS parameters."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.exceptions import InvalidTopicNameException, ParameterException
from rclpy.expand_topic_name import expand_topic_name
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.validate_topic_name import validate_topic_name

from sdrn_memory.app import build
from sdrn_memory.config import Settings
from sdrn_memory.config.parameter_file import read_parameters
from sdrn_memory.inputs import Topic
from sdrn_memory.ros.receive import qos
from sdrn_memory.ros.receive.decoding import message_class


@contextmanager
def explaining_files(node_name: str) -> Iterator[None]:
    """rclpy refuses some settings before we see them, and names neither key nor file."""
    try:
        yield
    except (RuntimeError, TypeError, ValueError, OverflowError, ParameterException) as error:
        if rclpy.ok():
            node_name = Node(node_name).get_fully_qualified_name()
        for key, (origin, value) in _given(node_name).items():
            if value == []:
                raise ValueError(f"{origin}: {key} is an empty list, which ROS refuses") from None
            if f"'{key}'" in str(error):
                raise ValueError(f"{origin}: {error}") from None
        raise ValueError(str(error)) from None


def declare_settings(node: Node) -> Settings:
    """Check the node's parameters, which it declared from its overrides, and declare the rest."""
    given = {key: each.value for key, each in node.get_parameters_by_prefix("").items()}
    origins = {key: origin for key, (origin, _) in _given(node.get_fully_qualified_name()).items()}
    settings = Settings.from_parameters(given, origins)
    with settings.naming_files():
        if not isinstance(given["use_sim_time"], bool):  # rclpy only logs it.
            raise ValueError(f"use_sim_time must be true or false, not {given['use_sim_time']!r}")
        qos.check_overrides(given)
        for topic in build.topics(settings):
            _check_topic(node, topic)
    in_effect = settings.changed({"vigilance": build.network(settings).vigilance})
    for key, value, declaration in in_effect.declarations():
        if value is None:  # `ros2 param dump` would write a null that ROS cannot read back.
            continue
        if node.has_parameter(key):
            node.undeclare_parameter(key)
        descriptor = ParameterDescriptor(
            description=declaration.meaning,
            additional_constraints=declaration.allowed,
            read_only=not declaration.changeable,
            # The settings check the types, and take 2 for 2.0 where ROS would not.
            dynamic_typing=True,
        )
        node.declare_parameter(key, value, descriptor, ignore_override=True)
    return settings


def changed_settings(settings: Settings, parameters: list[Parameter]) -> Settings:
    """The settings after a request to set parameters; ValueError if it must be refused."""
    changes = {parameter.name: parameter.value for parameter in parameters}
    for key in changes:
        if key == "use_sim_time" or key.startswith(qos.PREFIX):
            raise ValueError(f"{key} cannot change while the node runs")
    return settings.changed(changes)


def _given(node_name: str) -> dict[str, tuple[str, object]]:
    """Where each key is set, and to what. ValueError, with file and key, if a file is faulty."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--params-file", action="append", nargs="?", default=[])
    parser.add_argument("-p", "--param", action="append", nargs="?", default=[])
    arguments, _ = parser.parse_known_args()
    given: dict[str, tuple[str, object]] = {}
    for file in filter(None, arguments.params_file):
        values = read_parameters(Path(file), node_name, needed=False).parameters
        given |= {key: (file, value) for key, value in values.items()}
    for key, _, text in (each.partition(":=") for each in filter(None, arguments.param)):
        given[key.rpartition(":")[2]] = ("the command line", [] if text == "[]" else text)
    return given


def _check_topic(node: Node, topic: Topic) -> None:
    try:
        for name in topic.names:
            validate_topic_name(name)
            expand_topic_name(name, node.get_name(), node.get_namespace())
    except (InvalidTopicNameException, ValueError) as error:
        raise ValueError(f"{topic.setting}: {str(error).splitlines()[0]}") from None
    if topic.type and not topic.optional:
        try:
            message_class(topic.type)
        except ValueError as error:
            key = topic.setting.removesuffix(".topic")
            raise ValueError(f"{key}{'.type' * (key != topic.setting)}: {error}") from None
