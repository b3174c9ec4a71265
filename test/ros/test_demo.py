"""`sdrn-memory demo`, judged against the floor plan that the node never sees."""

import math
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

pytest.importorskip("rclpy", reason="needs ROS 2, which pip has for Linux on x86-64 only")

from sdrn_memory.ros.demo.demo import PARAMS_FILE
from sdrn_memory.ros.demo.floor_plan import ROOMS
from sdrn_memory.ros.demo.story import BOX

POINT = r"\( ?([\d.]+), ([\d.]+)\)"


def test_it_learns_the_rooms_finds_one_and_notices_the_box(tmp_path):
    command = [sys.executable, "-m", "sdrn_memory.cli", "demo", "--output", str(tmp_path)]
    printed = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert printed.returncode == 0, printed.stderr

    def found(pattern):
        return re.findall(pattern, printed.stdout)

    named = {name: (float(x), float(y)) for x, y, name in found(rf"around {POINT} +(\w+)")}
    assert named.keys() == ROOMS.keys()
    assert max(math.dist(named[room], ROOMS[room]) for room in ROOMS) < 1.0
    (kitchen,) = found(rf"Where is the kitchen\? At {POINT} in map")
    assert math.dist(map(float, kitchen), ROOMS["kitchen"]) < 0.5
    assert found("says 'kitchen'") and found(r"so far\? Nothing")
    (box,) = found(rf"Something at {POINT}, seen from the workshop")
    assert len(found("Something at")) == 1
    assert math.dist(map(float, box), BOX) < 0.6
    assert len(list(tmp_path.glob("*/report.html"))) == 1


def test_it_runs_on_the_config_that_the_readme_and_the_patrol_example_show():
    root = Path(__file__).parents[2]
    readme = re.search(r"```yaml\n(.*?)```", (root / "README.md").read_text(), re.DOTALL)[1]
    patrol = (root / "config" / "patrol.yaml").read_text()
    assert (
        yaml.safe_load(readme) == yaml.safe_load(patrol) == yaml.safe_load(PARAMS_FILE.read_text())
    )
