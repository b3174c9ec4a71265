"""What goes into the node and what comes out."""

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2, which pip has for Linux on x86-64 only")

import math
import signal
import time
from array import array
from itertools import count

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from rclpy.serialization import serialize_message
from ros_bench import EPOCH, Bench, feature, feature_channels, scene, wait_until
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import NavSatFix, NavSatStatus
from std_msgs.msg import Float32MultiArray, Float64MultiArray
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from benchmarks.speed import node_messages
from sdrn_memory import SDRN, Channel, Memory, msg, srv
from sdrn_memory.core.colours import colour
from sdrn_memory.core.limits import SECOND
from sdrn_memory.ros.interface.convert import nanoseconds, time_message
from sdrn_memory.ros.receive import qos

ROWS = np.random.default_rng(0).random((300, 4))
TWO = {"model": "sdrn", "iou_threshold": 0.2, "channels": feature_channels("a", "b")}
ONE = {"channels": feature_channels("a")}
AS_CYCLONE = """
import time
from sdrn_memory.ros.compat import Reader
take_all = Reader.take_all
Reader.take_all = lambda *given: [
    (data, info | {"received_timestamp": time.time_ns(), "publication_sequence_number": None})
    for data, info in take_all(*given)
]"""


def library_steps():
    network = SDRN([Channel("a", 2), Channel("b", 2)], iou_threshold=0.2)
    return network, [network.learn_one({"a": row[:2], "b": row[2:]}) for row in ROWS]


def test_stamps_are_paired_in_any_order_and_every_field_is_the_librarys(bench):
    bench.start(TWO)
    a, b = bench.publisher("a"), bench.publisher("b")
    stamps = [EPOCH + index * SECOND for index in range(len(ROWS))]

    for stamp, row in zip(stamps, ROWS, strict=True):
        b.publish(feature(stamp, row[2:]))
    for index in np.random.default_rng(1).permutation(len(ROWS)):
        a.publish(feature(stamps[index], ROWS[index, :2]))

    heard = bench.heard(len(ROWS))
    assert [nanoseconds(each.header.stamp) for each in heard] == stamps
    for message, step in zip(heard, library_steps()[1], strict=True):
        assert (message.category, message.is_new) == (step.category, step.is_new)
        assert (message.recognized, message.novelty) == (step.recognized, step.novelty)
        assert dict(zip(message.channels, message.matches, strict=True)) == step.matches


def test_a_late_joiner_gets_numbered_groupings_and_the_whole_state(bench):
    network, steps = library_steps()
    merges = [grouping for step in steps for grouping in step.groupings]
    bench.start(TWO)
    bench.send(a=ROWS[:, :2], b=ROWS[:, 2:])

    late = bench.listen(msg.Grouping, "sdrn_memory/grouping", qos.latched(1000))

    wait_until(lambda: len(late) == len(merges) > 0)
    assert [(each.survivor, tuple(each.absorbed)) for each in late] == merges
    assert [each.sequence for each in late] == list(range(1, len(merges) + 1))
    assert list(bench.client.categories()) == network.categories().ids.tolist()
    ids = range(network.next_id)
    assert list(map(bench.client.resolve, ids)) == list(map(network.resolve, ids))


def test_multi_arrays_are_channels_too(bench):
    bench.start(TWO)
    a, b = bench.publisher("a", Float64MultiArray), bench.publisher("b", Float32MultiArray)

    for sent, row in enumerate(ROWS[:20], 1):
        a.publish(Float64MultiArray(data=array("d", row[:2])))
        b.publish(Float32MultiArray(data=array("f", row[2:])))
        bench.heard(sent)

    assert [m.category for m in bench.categories] == [s.category for s in library_steps()[1][:20]]


def test_bad_messages_are_counted_logged_once_and_skipped(bench):
    bench.start(ONE)
    bench.send(a=[[0, 0]])
    for values in [[1, 2, 3], [math.nan, 0], [math.inf, 0], [1e308, 0], []] * 10:
        bench.publisher("a").publish(feature(EPOCH, values))

    assert len(bench.send(a=[[1, 1]])) == 1

    _, values = bench.diagnostics("channel a")
    assert (values["received"], values["rejected"]) == ("52", "50")
    assert float(values["rate"]) >= 0 and float(values["age"]) >= 0
    assert bench.log.count("skipped") == 1 and "channel a" in bench.log
    status, values = bench.diagnostics("store")
    assert (status.level, values["samples"]) == (DiagnosticStatus.OK, "2")


def test_a_header_that_is_no_text_or_no_time_does_not_end_the_node(bench):
    bench.start(ONE)
    bench.send(a=[[0, 0]])
    garbled, beyond = feature(EPOCH + SECOND, [0, 0]), feature(0, [0, 0])
    garbled.header.frame_id = "map"
    beyond.header.stamp.sec, beyond.header.stamp.nanosec = 2**31 - 1, 2**32 - 1

    bench.publisher("a").publish(serialize_message(garbled).replace(b"map", b"m\xff\xfe"))
    bench.publisher("a").publish(beyond)

    assert [each.category for each in bench.heard(3)] == [0, 0, 0]


def test_subscriptions_follow_what_publishers_offer_whenever_they_start(bench):
    latched = bench.node.create_publisher(msg.Feature, "a", qos.latched(1))
    latched.publish(feature(EPOCH, [0, 0]))
    bench.start(ONE)
    wait_until(lambda: bench.client.recall())

    best_effort = bench.node.create_publisher(msg.Feature, "a", qos_profile_sensor_data)
    wait_until(best_effort.get_subscription_count)
    wait_until(lambda: best_effort.publish(feature(EPOCH + SECOND, [5, 5])) or bench.categories[1:])

    bench.node.destroy_publisher(best_effort)
    wait_until(lambda: requested(bench) == [ReliabilityPolicy.RELIABLE])


def requested(bench):
    infos = bench.node.get_subscriptions_info_by_topic(f"{bench.namespace}/a")
    return [info.qos_profile.reliability for info in infos]


def test_qos_overrides_win(bench):
    overrides = {
        f"{bench.namespace}/a": {"subscription": {"reliability": "best_effort"}},
        f"{bench.namespace}/sdrn_memory/category": {"publisher": {"durability": "transient_local"}},
    }
    bench.start({**ONE, "qos_overrides": overrides})
    bench.publisher("a")

    wait_until(lambda: requested(bench) == [ReliabilityPolicy.BEST_EFFORT])
    (info,) = bench.node.get_publishers_info_by_topic(f"{bench.namespace}/sdrn_memory/category")
    assert info.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL


def test_when_nothing_comes_out_the_log_says_which_channel_and_why(bench):
    channels = feature_channels("a", "b") | {"c": {"topic": "c", "type": "sdrn_memory/msg/Feature"}}
    bench.node.create_publisher(PoseStamped, "c", 1)
    bench.node.create_publisher(msg.Feature, "b", 1)
    bench.start({"channels": channels})

    bench.wait_for_log("no categories")

    assert f"channel a: nothing publishes {bench.namespace}/a" in bench.log
    assert "channel b: nothing has arrived" in bench.log
    assert "is published as geometry_msgs/PoseStamped" in bench.log


def test_when_sim_time_jumps_back_the_episode_ends_and_the_categories_stay(bench):
    bench.start({**ONE, "use_sim_time": True}, "-r", f"/clock:={bench.namespace}/clock")
    clock, a = bench.publisher("clock", Clock), bench.publisher("a")

    for _ in range(2):
        for index in range(40):
            stamp = 100 * SECOND + index * SECOND // 10
            clock.publish(Clock(clock=time_message(stamp)))
            a.publish(feature(stamp, [index // 20 * 10, 0]))
            time.sleep(0.002)

    first, second = np.split(np.array([each.category for each in bench.heard(80)]), 2)
    assert set(second) <= set(first)
    assert len({hit.event.episode for hit in bench.client.recall(limit=100)}) == 2


@pytest.mark.parametrize("prelude", ["", AS_CYCLONE], ids=["Fast DDS", "Cyclone's values"])
def test_under_overload_the_queue_is_bounded_and_drops_are_counted(bench, prelude):
    bench.prelude = prelude
    bench.start({**ONE, "queue_depth": 50})
    publisher = bench.publisher("a", qos=QoSProfile(depth=50))
    bench.send(a=[[0, 0]])

    bench.process.send_signal(signal.SIGSTOP)
    try:
        for index in range(3000):
            publisher.publish(feature(EPOCH + SECOND + index, [index, 0]))
    finally:
        bench.process.send_signal(signal.SIGCONT)

    def counts():
        values = bench.diagnostics("channel a")[1]
        return int(values["received"]), int(values["dropped"])

    wait_until(lambda: sum(counts()) == 3001)
    assert counts()[0] < 1000


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_node_in_time_with_nothing_lost(bench, how):
    bench.start(ONE)
    publisher = bench.publisher("a")
    for index in range(3000):
        publisher.publish(feature(EPOCH + index * SECOND, ROWS[index % len(ROWS)]))
    assert publisher.wait_for_all_acked()

    assert bench.process.stop(how, timeout=10) == 0

    with Memory.read(bench.storage / "memory.db") as memory:
        assert sum(event.count for event in memory.events()) == memory.network.samples == 3000


def test_without_arrival_times_a_request_still_comes_after_the_samples_before_it(bench):
    bench.prelude = AS_CYCLONE
    bench.start(ONE)
    publisher = bench.publisher("a")
    for index in range(3000):
        publisher.publish(feature(EPOCH + index * SECOND, ROWS[index % len(ROWS)]))
    assert publisher.wait_for_all_acked()

    assert sum(each.count for each in bench.client.categories().values()) == 3000


def test_an_idle_node_does_not_spin_on_a_simulators_clock(bench):
    # Turns of the executor's loop, unlike CPU time, do not depend on the machine.
    bench.prelude = """
from rclpy.executors import Executor
can_execute = Executor.can_execute
def counted(executor, entity):
    if getattr(entity, "srv_name", "").endswith("/query"):
        print("executor woke", flush=True)
    return can_execute(executor, entity)
Executor.can_execute = counted"""
    bench.start({**ONE, "use_sim_time": True}, "-r", f"/clock:={bench.namespace}/clock")
    clock = bench.publisher("clock", Clock)
    before = bench.log.count("executor woke")

    for index in range(100):
        clock.publish(Clock(clock=time_message(100 * SECOND + index * SECOND // 100)))
        time.sleep(0.01)

    assert 0 < before <= bench.log.count("executor woke") < before + 20


def test_a_topic_may_change_its_type_while_the_old_publisher_lingers_or_not(bench):
    bench.start(ONE)
    bench.send(a=[[0, 0]])
    with Bench(bench.folder, bench.namespace) as second:
        arrays = second.publisher("a", Float64MultiArray)
        arrays.publish(Float64MultiArray(data=[1.0, 2.0]))
        bench.heard(2)
    bench.send(a=[[3, 4]])

    assert [each.category >= 0 for each in bench.categories] == [True] * 3


def test_a_short_episode_keeps_its_samples_while_another_channel_is_quiet(bench):
    bench.start({"channels": feature_channels("a", "b")})
    bench.send(a=[[0, 0]] * 3, b=[[0, 0]] * 3)
    a = bench.publisher("a")

    def publish(start, count):
        for index in range(start, start + count):
            a.publish(feature(EPOCH + SECOND + index * SECOND // 10, [index, 0]))
        assert a.wait_for_all_acked()

    publish(0, 2)
    episode = bench.client.begin_episode("grasp")
    publish(2, 5)
    assert bench.client.end_episode("held") == episode
    publish(7, 2)

    assert sum(hit.event.count for hit in bench.client.recall(label="grasp")) == 5


def test_odometry_that_starts_again_begins_a_map_in_which_old_places_are_no_goal(bench):
    def drive(first_second, xs):
        bench.start({"channels": {"pose": {"topic": "odom"}}})
        publisher, before = bench.publisher("odom", Odometry), len(bench.categories)
        for second, x in enumerate(xs, first_second):
            odometry = Odometry(child_frame_id="base_link")
            odometry.header.stamp = time_message(EPOCH + second * SECOND)
            odometry.header.frame_id, odometry.pose.pose.position.x = "odom", float(x)
            publisher.publish(odometry)
        return bench.heard(before + len(xs))[before:]

    drive(0, [0, 0])
    bench.client.set_label(label="dock")
    bench.stop()
    drive(100, np.arange(0, 20, 0.25))
    assert bench.client.goal("dock").header.frame_id == "odom"
    bench.stop()

    assert not any(each.label for each in drive(1000, [0, 0, 0.2]))

    assert "map 1" in bench.diagnostics("channel pose")[1]["notice"]
    assert bench.diagnostics("store")[1]["map"] == str(bench.client.map)
    assert [each.frame for each in bench.client.maps()] == ["odom", "odom"]
    assert bench.client.locate("dock").frame == "odom"
    assert bench.call(srv.Locate, "locate", label="dock").pose.header.frame_id == "odom_of_map_0"
    with pytest.raises(ValueError, match="map 0"):
        bench.client.goal("dock")


def test_under_a_namespace_the_global_tf_serves_and_a_missing_link_is_named(bench):
    bench.start({"channels": {"pose": {"tf": ["map", "base_link"]}}})
    tf = bench.publisher("/tf", TFMessage)

    def drive(seconds):
        for stamp in range(EPOCH + seconds[0] * SECOND, EPOCH + seconds[1] * SECOND, SECOND // 10):
            tf.publish(node_messages.odometry(stamp, np.array([5.0, 6.0, 0.0])))
            tf.publish(node_messages.localisation(stamp))

    drive((0, 2))
    wait_until(lambda: "base_link" in bench.log and "no categories" in bench.log)
    assert not bench.categories
    bench.node.create_publisher(TFMessage, "/tf_static", qos.latched(1)).publish(
        node_messages.body()
    )
    wait_until(lambda: bench.node.count_subscribers("/tf_static"))
    later = count(2)
    wait_until(lambda: drive((now := next(later), now + 1)) or bench.categories)

    assert bench.client.recall()[0].event.features["pose"][:2] == pytest.approx([5, 6])


def test_a_mark_does_not_wait_for_a_paused_simulator(bench):
    bench.start({**TWO, "use_sim_time": True}, "-r", f"/clock:={bench.namespace}/clock")
    bench.publisher("clock", Clock).publish(Clock(clock=time_message(EPOCH)))
    bench.send(a=[[0, 0]] * 3, b=[[0, 0]] * 3)
    episode = bench.client.begin_episode("grasp")
    bench.publisher("a").publish(feature(EPOCH + SECOND, [1, 1]))
    assert bench.publisher("a").wait_for_all_acked()

    assert bench.client.end_episode("held") == episode

    assert [hit.event.count for hit in bench.client.recall(outcome="held")] == [1]


def test_gps_markers_are_drawn_in_a_fixed_frame(bench):
    bench.start({"channels": {"gps": {"topic": "fix"}}})
    heard, fixes = (
        bench.listen(MarkerArray, "sdrn_memory/markers"),
        bench.publisher("fix", NavSatFix),
    )

    for second in range(10):
        fix = NavSatFix(latitude=48 + second * 1e-5, longitude=7.8)
        fix.status.status = NavSatStatus.STATUS_FIX
        fix.header.stamp, fix.header.frame_id = time_message(EPOCH + second * SECOND), "antenna"
        fixes.publish(fix)

    assert {each.header.frame_id for each in wait_until(lambda: scene(heard)).values()} == {"map"}


def test_markers_show_each_category_light_the_current_one_and_drop_merged_ones(bench):
    bench.start({**TWO, "markers": {"channel": "a", "frame_id": "odom"}})
    heard = bench.listen(MarkerArray, "sdrn_memory/markers", QoSProfile(depth=1000))
    bench.send(a=ROWS[:100, :2], b=ROWS[:100, 2:])
    wait_until(lambda: heard)
    current = bench.send(a=ROWS[100:, :2], b=ROWS[100:, 2:])[-1].category
    bench.client.set_label(current, "dock")
    markers = {(ns, id) for ns in ("boxes", "ids") for id in bench.client.categories()}

    wait_until(lambda: set(scene(heard)) == markers)
    wait_until(lambda: scene(heard)["ids", current].text == f"{current}:dock")
    wait_until(lambda: lit(scene(heard)) == [current])

    box, table = scene(heard)["boxes", current], library_steps()[0].categories()
    centre = table.centres["a"][table.ids.tolist().index(current)]
    assert (box.pose.position.x, box.pose.position.y) == pytest.approx(centre)
    assert (box.color.r, box.color.g, box.color.b) == pytest.approx(colour(current))
    assert box.header.frame_id == "odom"


def lit(shown):
    return [id for (ns, id), marker in shown.items() if ns == "boxes" and marker.color.a > 0.5]
