"""Starting, configuring, changing and stopping the node."""

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2, which pip has for Linux on x86-64 only")

import signal
from pathlib import Path

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from lifecycle_msgs.srv import GetState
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
        ({"channels": {"a": {"topic": "a", "scale": [1, 0.5]}}}, ["channels.a.scale", "1.0"]),
        ({**ONE, "use_sim_time": "often"}, ["use_sim_time"]),
        ({"channels": {"a": {"topic": "a", "fields": []}}}, ["channels.a.fields"]),
        (
            {**ONE, "qos_overrides": {"/a": {"subscription": {"reliability": "often"}}}},
            ["qos_overrides./a.subscription.reliability", "best_effort"],
        ),
    ],
)
def test_a_bad_setting_stops_the_start_and_says_why(bench, parameters, words):
    assert bench.launch(parameters).wait(60) == 1

    assert all(word in bench.log for word in words), bench.log
    assert f"{bench.namespace[1:]}.yaml" in bench.log and "Traceback" not in bench.log, bench.log


def test_a_signal_during_the_start_exits_with_zero(bench):
    bench.launch(ONE)
    bench.wait_for_log("configuring", START_SECONDS)

    assert bench.process.stop(signal.SIGTERM, timeout=10) == 0


FAULTS = {
    "samples": "from sdrn_memory.ros.node.node import MemoryNode as owner; name = '_on_tick'",
    "requests": "from rclpy.executors import SingleThreadedExecutor as owner; name = 'spin_once'",
}


@pytest.mark.parametrize("thread", FAULTS)
def test_a_fault_in_a_thread_ends_the_node_with_its_memory_saved(bench, thread):
    trigger = bench.folder / "fail"
    bench.prelude = f"""{FAULTS[thread]}
sound = getattr(owner, name)
setattr(owner, name, lambda self: 1 / 0 if os.path.exists({str(trigger)!r}) else sound(self))"""
    bench.start(ONE)
    bench.send(a=PLACES)

    wake = bench.node.create_client(GetState, "sdrn_memory/get_state")
    assert wake.wait_for_service(60)
    trigger.touch()
    wake.call_async(GetState.Request())

    assert bench.process.wait(60) == 1 and "ZeroDivisionError" in bench.log
    assert not (bench.storage / "memory.db-wal").exists()
    with Memory.read(bench.storage / "memory.db") as memory:
        assert sum(event.count for event in memory.events()) == len(PLACES)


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


def test_a_file_in_use_stops_the_start_and_other_channels_join_it(bench, tmp_path):
    storage = {"storage": {"directory": str(tmp_path / "shared")}}
    bench.start(ONE | storage)
    bench.send(a=PLACES)
    with Bench(tmp_path) as other:
        assert other.launch(ONE | storage).wait(START_SECONDS) == 1
        assert "memory.db" in other.log and "writ" in other.log
        bench.stop()

        other.start({"channels": feature_channels("z")} | storage)
        other.send(z=[[1, 2, 3]])

        assert other.client.recall({"a": PLACES[-1]})[0].event.features["a"] == pytest.approx(
            [0, 10]
        )
        assert other.client.recall({"z": [1, 2, 3]})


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


def test_a_file_shared_with_other_nodes_may_hold_what_ros_allows(bench):
    shared = bench.folder / "nav2.yaml"
    shared.write_text(
        "amcl:\n  ros__parameters:\n    alpha: 0.2\n    alpha: 0.3\n    plugins: []\n"
        "/**:\n  ros__parameters:\n    robot_radius: 0.2\n"
    )

    bench.start(ONE, "--params-file", str(shared))

    assert len(bench.send(a=PLACES)) == len(PLACES)
