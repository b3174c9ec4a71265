"""pip's way in. Where ROS wheels exist, it runs the same CMakeLists.txt that colcon does."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path
from xml.etree import ElementTree

from setuptools import Distribution, Extension, setup
from setuptools.command.build_ext import build_ext

VERSION = ElementTree.parse("package.xml").findtext("version")
# pyproject.toml asks for the ROS build tools only on the platforms that have them.
AMENT = next(iter(distributions(name="ros-ament-cmake-core")), None)


class BuildInterfaces(build_ext):
    """Generate msg/ and srv/, and ship them as data files, the way the ROS wheels do."""

    def run(self) -> None:
        # Under pip's build isolation, the prefix that holds the ROS wheels is not sys.prefix.
        prefix = str(Path(AMENT.locate_file("")).parents[2])
        environment = {**os.environ, "AMENT_PREFIX_PATH": prefix, "CMAKE_PREFIX_PATH": prefix}
        installed = Path(self.build_temp, "install").resolve()
        shutil.rmtree(installed, ignore_errors=True)
        for name, source in (("tf2_msgs", "vendor/tf2_msgs"), ("sdrn_memory", ".")):
            build = Path(self.build_temp, name).resolve()
            configure = [
                *("--fresh", "-GNinja", f"-S{source}", f"-B{build}", "-Wno-dev"),
                *("-DSDRN_PIP=ON", "-DCMAKE_BUILD_TYPE=Release", "-DBUILD_TESTING=OFF"),
                f"-DPython3_EXECUTABLE={sys.executable}",
                f"-DCMAKE_INSTALL_PREFIX={installed}",
            ]
            for arguments in (configure, ["--build", build, "--target", "install"]):
                subprocess.run(["cmake", *arguments], env=environment, check=True)
        for file in sorted(installed.rglob("*")):
            is_ours_to_ship = not (
                file.suffix == ".pyc"
                or file.parent.suffix == ".egg-info"
                or file.match("sdrn_memory/__init__.py")
            )
            if file.is_file() and is_ours_to_ship:
                folder = str(file.parent.relative_to(installed))
                self.distribution.data_files.append((folder, [str(file)]))

    def get_outputs(self) -> list[str]:
        return []

    def get_output_mapping(self) -> dict[str, str]:
        return {}


class DistributionWithData(Distribution):
    def has_data(self) -> bool:
        """Without this, an editable wheel leaves out the data files."""
        return True


if AMENT is None:
    setup(version=VERSION)
else:
    setup(
        version=VERSION,
        distclass=DistributionWithData,
        ext_modules=[Extension("sdrn_memory._interfaces", [])],  # makes it a platform wheel
        data_files=[("share/sdrn_memory", ["package.xml"])],
        cmdclass={"build_ext": BuildInterfaces},
    )
