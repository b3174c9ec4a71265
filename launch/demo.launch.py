"""Start the simulated robot and the memory node, and RViz with `rviz:=true`."""

from importlib.resources import files
from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node, SetRemap

SHARE = Path(__file__).resolve().parents[1]
# Keeps the demo's topics, TF and memory file apart from a real robot's.
NAMESPACE = "demo"


def generate_launch_description() -> LaunchDescription:
    memory_arguments = {
        "namespace": NAMESPACE,
        "params_file": str(files("sdrn_memory.ros.demo") / "demo.yaml"),
    }
    return LaunchDescription(
        [
            DeclareLaunchArgument("rviz", default_value="false", description="Start RViz too"),
            *(SetRemap(f"/{name}", f"/{NAMESPACE}/{name}") for name in ("tf", "tf_static")),
            # First, so that if RViz is not installed, nothing else is left running.
            Node(
                package="rviz2",
                executable="rviz2",
                arguments=["--display-config", str(SHARE / "config" / "demo.rviz")],
                condition=IfCondition(LaunchConfiguration("rviz")),
            ),
            IncludeLaunchDescription(
                str(SHARE / "launch" / "memory.launch.py"),
                launch_arguments=memory_arguments.items(),
            ),
            Node(
                package="sdrn_memory", executable="demo_robot", namespace=NAMESPACE, output="screen"
            ),
        ]
    )
