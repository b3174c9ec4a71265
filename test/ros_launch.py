"""What the launch tests share."""

import os
import sys
import tempfile
from pathlib import Path

from ament_index_python.packages import get_package_share_path
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from launch_testing.actions import ReadyToTest

from sdrn_memory.ros.node.process import isolated_environment


def including(launch_file, **arguments):
    """A test description that includes an installed launch file, and the test's ROS home."""
    home = tempfile.TemporaryDirectory()
    os.environ.update(isolated_environment(Path(home.name)))
    # A pip install of ROS has no setup.bash to set these.
    os.environ.setdefault("AMENT_PREFIX_PATH", sys.prefix)
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    path = get_package_share_path("sdrn_memory") / "launch" / launch_file
    include = IncludeLaunchDescription(str(path), launch_arguments=arguments.items())
    return LaunchDescription([include, ReadyToTest()]), {"home": home}
