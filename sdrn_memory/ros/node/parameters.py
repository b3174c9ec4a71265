"""The settings as ROS parameters."""

from typing import Any

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.exceptions import InvalidTopicNameException
from rclpy.expand_topic_name import expand_topic_name
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.validate_topic_name import validate_topic_name

from sdrn_memory.app import build
from sdrn_memory.config import Settings
from sdrn_memory.ros.receive import qos
from sdrn_memory.ros.receive.subscriptions import message_class


def declare_settings(node: Node) -> Settings:
    """Check the node's parameters, which it declared from its overrides, and declare the rest."""
    given = {key: each.value for key, each in node.get_parameters_by_prefix("").items()}
    settings = Settings.from_parameters(given)
    qos.check_overrides(given)
    for name in settings.channel_names:
        _check_channel(node, name, settings.channel(name))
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


def _check_channel(node: Node, name: str, options: dict[str, Any]) -> None:
    try:
        validate_topic_name(options["topic"])
        expand_topic_name(options["topic"], node.get_name(), node.get_namespace())
    except (InvalidTopicNameException, ValueError) as error:
        raise ValueError(f"channels.{name}.topic: {str(error).splitlines()[0]}") from None
    if options["type"]:
        try:
            message_class(options["type"])
        except ValueError as error:
            raise ValueError(f"channels.{name}.type: {error}") from None
