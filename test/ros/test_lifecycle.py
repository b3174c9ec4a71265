"""Starting, configuring, changing and stopping the node."""

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2, which pip has for Linux on x86-64 only")

import signal
from pathlib import Path

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from ros_bench import START_SECONDS, Bench, feature_channels, wait_until

from sdrn_memory import Memory
from sdrn_memory.memory import ReadOnlyError

ONE = {"channels": feature_channels("a")}
PLACES = np.repeat([[0.0, 0.0], [10.0, 0.0], [0.0, 10.0]], 20, axis=0)


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({**ONE, "vigilence": 0.5}, ["vigilence", "did you mean vigilance"]),
        ({**ONE, "vigilance": 2}, ["vigilance", "<= 1"]),
        ({"vigilance": 0.5}, ["no channels", "namespace"]),
        ({"channels": {"a": {"topic": "a", "type": "no/msg/Such"}}}, ["channels.a.type"]),
        ({"channels": {"a": {"topic": "1 a"}}}, ["channels.a.topic"]),
        ({"channels": {"a": {"topic": "a", "scale": [1, 0.5]}}}, ["same type", "2.0"]),
        (
            {**ONE, "qos_overrides": {"/a": {"subscription": {"reliability": "often"}}}},
            ["qos_overrides./a.subscription.reliability", "best_effort"],
        ),
    ],
)
def test_a_bad_setting_stops_the_start_and_says_why(bench, parameters, words):
    assert bench.launch(parameters).wait(START_SECONDS) == 1

    assert all(word in bench.log for word in words), bench.log
    assert "Traceback" not in bench.log


def test_a_signal_during_the_start_exits_with_zero(bench):
    bench.launch(ONE)
    bench.wait_for_log("configuring", START_SECONDS)

    assert bench.process.stop(signal.SIGTERM, timeout=2) == 0


def test_a_manager_can_repeat_the_transitions_without_leaks(bench):
    bench.launch({**ONE, "autostart": False})
    assert bench.state() == "unconfigured"
    assert not bench.change_state("activate")
    process = Path(f"/proc/{bench.process.pid}")
    usage = []

    for _ in range(5):
        assert bench.change_state("configure") and bench.change_state("activate")
        assert bench.state() == "active"
        bench.wait_for_outputs()
        bench.send(a=PLACES)
        assert bench.change_state("deactivate") and bench.change_state("cleanup")
        wait_until(lambda: not bench.node.count_subscribers("a"))
        wait_until(lambda: not bench.node.count_publishers("sdrn_memory/category"))
        wait_until(lambda: not bench.node.count_services("sdrn_memory/query"))
        usage.append([len(list((process / kind).iterdir())) for kind in ("fd", "task")])

    assert np.less_equal(usage[-1], usage[1]).all(), usage
    with Memory.open(bench.storage / "memory.db") as memory:
        assert memory.network.samples == 5 * len(PLACES)
    assert bench.change_state("unconfigured_shutdown")
    assert bench.stop() == 0


def test_weights_vigilance_and_learning_change_while_it_runs(bench):
    bench.start({"channels": {"a": {"topic": "a", "weight": 2}, "b": {"topic": "b"}}})
    known = bench.send(a=PLACES, b=PLACES)[-1].category

    for key, value in [("channels.a.weight", 0.5), ("channels.b.weight", 3), ("vigilance", 0.75)]:
        assert bench.set_parameter(key, value).successful
    for key, value in [("vigilance", 7), ("channels.a.weight", -1.0), ("learning", "no")]:
        result = bench.set_parameter(key, value)
        assert not result.successful and key in result.reason
    assert not bench.set_parameter("model", "sdrn").successful
    assert not bench.set_parameter("use_sim_time", True).successful
    assert bench.set_parameter("learning", False).successful
    familiar, strange = bench.send(a=[[0, 10], [90, 90]], b=[[0, 10], [90, 90]])

    assert (familiar.category, familiar.recognized) == (known, True)
    assert not strange.recognized and not strange.is_new
    assert bench.stop() == 0
    with Memory.read(bench.storage / "memory.db") as memory:
        assert memory.network.samples == len(PLACES)
        assert memory.network.vigilance == 0.75
        assert [channel.weight for channel in memory.network.channels] == [0.5, 3]


def test_two_robots_share_neither_topics_nor_files(bench, tmp_path):
    with Bench(tmp_path) as other:
        bench.start(ONE)
        other.start(ONE)
        bench.send(a=PLACES)
        other.send(a=[[1, 2, 3]])

        assert (len(bench.categories), len(other.categories)) == (len(PLACES), 1)
        assert len(other.client.categories()) == 1 < len(bench.client.categories())
        assert (bench.storage / "memory.db").exists() and (other.storage / "memory.db").exists()


def test_a_file_in_use_or_of_other_channels_stops_the_start(bench, tmp_path):
    storage = {"storage": {"directory": str(tmp_path / "shared")}}
    bench.start(ONE | storage)
    bench.send(a=PLACES)
    with Bench(tmp_path) as other:
        assert other.launch(ONE | storage).wait(START_SECONDS) == 1
        assert "memory.db" in other.log and "writ" in other.log
        bench.stop()
        before = (tmp_path / "shared" / "memory.db").read_bytes()

        assert other.launch({"channels": feature_channels("z")} | storage).wait(START_SECONDS) == 1

        assert "z" in other.log.splitlines()[-1]
        assert (tmp_path / "shared" / "memory.db").read_bytes() == before


def test_read_only_recognises_and_leaves_the_file_as_it_was(bench):
    bench.start(ONE)
    known = bench.send(a=PLACES)[-1].category
    bench.stop()
    before = (bench.storage / "memory.db").read_bytes()

    bench.start({**ONE, "storage": {"read_only": True}})
    assert bench.send(a=[[0, 10]])[0].category == known
    assert bench.set_parameter("vigilance", 0.8).successful
    assert not bench.set_parameter("learning", False).reason
    with pytest.raises(ReadOnlyError):
        bench.client.reset()
    assert bench.stop() == 0

    assert (bench.storage / "memory.db").read_bytes() == before


def test_on_a_full_disk_it_keeps_recognising_reports_and_catches_up(bench):
    import resource

    bench.start(ONE)
    bench.send(a=PLACES)
    unlimited = resource.prlimit(bench.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(bench.process.pid, resource.RLIMIT_FSIZE, (4096, unlimited[1]))

    assert all(each.recognized for each in bench.send(a=PLACES))
    wait_until(lambda: bench.diagnostics("store")[0].level == DiagnosticStatus.ERROR)
    resource.prlimit(bench.process.pid, resource.RLIMIT_FSIZE, unlimited)
    wait_until(lambda: bench.diagnostics("store")[0].level == DiagnosticStatus.OK)

    with Memory.read(bench.storage / "memory.db") as memory:
        assert memory.network.samples == 2 * len(PLACES)


def test_after_a_kill_no_published_id_goes_to_another_category(bench):
    bench.start(ONE)
    published = {each.category for each in bench.send(a=PLACES)}
    bench.process.kill()
    bench.process.wait()

    with Bench(bench.folder) as after:
        after.start({**ONE, "storage": {"directory": str(bench.storage)}})
        new = {each.category for each in after.send(a=PLACES * 50 + 700) if each.is_new}

    assert new and not new & published
