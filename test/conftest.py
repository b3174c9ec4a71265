import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from sdrn_memory.ros.node.process import isolated_environment

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# Children inherit an ignored signal, as under nohup or `&`, but not a handler that does nothing.
for number in (signal.SIGINT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makemodule(module_path, parent):
    """launch_testing's plugin imports each file too early: one that skips would skip them all."""
    if module_path.parent.name != "launch_files":
        return pytest.Module.from_parent(parent, path=module_path)
    return None


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets, which are not ours to ship."""
    folder = os.environ.get("SDRN_DATA")
    if not folder:
        pytest.skip("SDRN_DATA does not name the folder of public data sets")
    return Path(folder).resolve()


@pytest.fixture
def private_ros(tmp_path, monkeypatch):
    """DDS on loopback, in a domain and a ROS home of the test's own."""
    pytest.importorskip("rclpy", reason="needs ROS 2, which pip has for Linux on x86-64 only")
    for name, value in isolated_environment(tmp_path).items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def bench(private_ros, tmp_path):
    from ros_bench import Bench

    with Bench(tmp_path) as bench:
        yield bench
