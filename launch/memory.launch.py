"""Start the memory node. Include this file from your own launch file, or run it as it is."""

from pathlib import Path

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

DEFAULT_PARAMS = Path(__file__).resolve().parents[1] / "config" / "default.yaml"


def is_true(name: str, context: LaunchContext) -> bool:
    value = LaunchConfiguration(name).perform(context)
    if value.lower() not in ("true", "false"):
        raise ValueError(f"{name} is {value!r}; allowed: true, false")
    return value.lower() == "true"


def memory_node(context: LaunchContext) -> list[Node]:
    params_file = Path(LaunchConfiguration("params_file").perform(context)).expanduser()
    if not params_file.is_file():
        raise FileNotFoundError(f"params_file {params_file} does not exist")
    given = {
        name: is_true(name, context)
        for name in ("use_sim_time", "autostart")
        if LaunchConfiguration(name).perform(context)
    }
    return [
        Node(
            package="sdrn_memory",
            executable="memory_node",
            name="sdrn_memory",
            namespace=LaunchConfiguration("namespace"),
            parameters=[params_file, given] if given else [params_file],
            ros_arguments=["--log-level", LaunchConfiguration("log_level")],
            respawn=is_true("use_respawn", context),
            respawn_delay=2.0,
            output="screen",
        )
    ]


def generate_launch_description() -> LaunchDescription:
    arguments = [
        ("namespace", "", "The namespace of the node, its topics and its memory file"),
        ("params_file", str(DEFAULT_PARAMS), "The YAML file of settings"),
        ("use_sim_time", "", "Follow /clock. Empty: as the YAML file says, or false"),
        ("autostart", "", "Activate by itself. Empty: as the YAML file says, or true"),
        ("use_respawn", "false", "Start the node again if it ends"),
        ("log_level", "info", "debug, info, warn, error or fatal"),
    ]
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value=default, description=description)
                for name, default, description in arguments
            ),
            OpaqueFunction(function=memory_node),
        ]
    )
