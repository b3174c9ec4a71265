"""For colcon: put the libraries that the system lacks into a folder that only this package reads.

Usage: python3 fetch_libraries.py FOLDER [EXTRA...]

The folder is a venv that sees the system's libraries, so pip fetches only what is missing or too
old, at the versions in pins.txt. It needs no network when nothing is, and cannot change the system.
"""

import os
import subprocess
import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

import numpy
from packaging.requirements import Requirement

if sys.version_info >= (3, 11):
    import tomllib
else:
    import toml as tomllib


def requirements(extras: list[str]) -> list[str]:
    pyproject = Path(__file__).resolve().parents[1] / "pyproject.toml"
    project = tomllib.loads(pyproject.read_text("utf-8"))["project"]
    wanted = [each for each in project["dependencies"] if not each.startswith("ros-")]
    known = project["optional-dependencies"]
    for extra in extras:
        if extra not in known:
            sys.exit(f"SDRN_EXTRAS has {extra!r}; allowed: {', '.join(known)}")
        wanted += known[extra]
    # ROS's messages are compiled against the system's NumPy, and do not load under the next major.
    return [*wanted, f"numpy=={numpy.__version__.partition('.')[0]}.*"]


def pins(wanted: list[str]) -> list[str]:
    """The exact versions of the wanted libraries that the system lacks, and of theirs."""
    text = Path(__file__).with_name("pins.txt").read_text("utf-8")
    lacking = {each.name for each in map(Requirement, wanted) if not is_installed(each)}
    paragraphs = [
        [line for line in paragraph.splitlines() if not line.startswith("#")]
        for paragraph in text.split("\n\n")
    ]
    chosen = [lines for lines in paragraphs if lines and Requirement(lines[0]).name in lacking]
    return [line for lines in chosen for line in lines]


def is_installed(wanted: Requirement) -> bool:
    try:
        return wanted.specifier.contains(metadata.version(wanted.name), prereleases=True)
    except metadata.PackageNotFoundError:
        return False


def main(folder: str, *extras: str) -> None:
    wanted = requirements([name for each in extras for name in each.replace(",", " ").split()])
    venv.create(folder, symlinks=True)
    libraries = Path(sysconfig.get_path("purelib", "posix_prefix", {"base": folder}))
    (libraries / "system.pth").write_text("\n".join(sys.path[1:]))
    # PYTHONPATH would hide what an earlier build fetched behind the system's older copy.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    install = [f"{folder}/bin/python", "-m", "pip", "--disable-pip-version-check", "install"]
    install += ["--no-user", "--prefer-binary", "--no-warn-conflicts", "--no-warn-script-location"]
    if subprocess.run([*install, *wanted, *pins(wanted)], env=environment).returncode:
        sys.exit(
            "sdrn_memory needs Python libraries that this system lacks, and pip could not fetch "
            "them. Build once with a network, or set PIP_FIND_LINKS to a folder of their wheels."
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
