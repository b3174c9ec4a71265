"""memory.launch.py, included from another launch description, with its default settings."""

import unittest
from pathlib import Path

import pytest

launch_testing = pytest.importorskip("launch_testing", reason="launch_testing comes with ROS 2")

from ros_bench import START_SECONDS, Bench
from ros_launch import including

NAMESPACE = "/robot1"


@pytest.mark.launch_test
@launch_testing.parametrize("autostart", ["", "false"])
def generate_test_description(autostart):
    return including("memory.launch.py", namespace=NAMESPACE, autostart=autostart, log_level="info")


class TestRunning(unittest.TestCase):
    def test_categories_and_services_under_the_namespace(self, proc_output, home, autostart):
        with Bench(Path(home.name), NAMESPACE) as bench:
            if autostart == "false":
                assert bench.state() == "unconfigured"
                assert bench.change_state("configure") and bench.change_state("activate")
            proc_output.assertWaitFor("active on channels", timeout=START_SECONDS)
            assert bench.state() == "active"
            bench.wait_for_outputs()

            (first,) = bench.send(features=[[1, 2]])
            bench.client.save("one")
            bench.send(features=[[50, 60]])
            bench.client.load("one")

            assert (first.category, first.is_new) == (0, True)
            (hit,) = bench.client.recall({"features": [1, 2]})
            assert hit.event.category == 0
            assert (bench.storage / "one.db").exists()


@launch_testing.post_shutdown_test()
class TestExit(unittest.TestCase):
    def test_exit_code(self, proc_info):
        launch_testing.asserts.assertExitCodes(proc_info)
