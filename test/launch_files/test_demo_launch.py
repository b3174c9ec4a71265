"""demo.launch.py: the simulated robot's patrol becomes markers."""

import unittest
from pathlib import Path

import pytest

launch_testing = pytest.importorskip("launch_testing", reason="launch_testing comes with ROS 2")

from ros_bench import START_SECONDS, Bench, wait_until
from ros_launch import including
from visualization_msgs.msg import MarkerArray


@pytest.mark.launch_test
def generate_test_description():
    return including("demo.launch.py")


class TestRunning(unittest.TestCase):
    def test_categories_and_markers_come_out(self, home):
        with Bench(Path(home.name), "/demo") as bench:
            arrays = bench.listen(MarkerArray, "sdrn_memory/markers")

            wait_until(lambda: bench.categories, START_SECONDS)
            boxes = wait_until(lambda: [m for a in arrays[:] for m in a.markers if m.ns == "boxes"])

            assert boxes[0].header.frame_id == "map"
            assert 0 < boxes[0].pose.position.x < 13.5
            assert bench.node.count_publishers("/tf") == bench.node.count_subscribers("/tf") == 0


@launch_testing.post_shutdown_test()
class TestExit(unittest.TestCase):
    def test_exit_codes(self, proc_info):
        launch_testing.asserts.assertExitCodes(proc_info)
