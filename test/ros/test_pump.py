"""Order and losses over real DDS, also with each message's info as other middlewares give it."""

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2, which pip has for Linux on x86-64 only")

import time

from rclpy.qos import QoSProfile
from ros_bench import DEPTH, wait_until
from std_msgs.msg import Int32

from sdrn_memory.core.limits import SECOND
from sdrn_memory.ros.compat import Reader
from sdrn_memory.ros.receive import qos
from sdrn_memory.ros.receive.decoding import decoder
from sdrn_memory.ros.receive.inbox import Inbox
from sdrn_memory.ros.receive.pump import BATCH, Pump

DECODE = decoder("std_msgs/Int32")
COUNT = 5 * BATCH


def fast_dds(info):
    return info


def cyclone(info):
    return info | {"received_timestamp": time.time_ns(), "publication_sequence_number": None}


def cyclone_on_humble(info):
    return {"source_timestamp": info["source_timestamp"], "received_timestamp": 0}


def cyclone_from_a_clock_that_is(seconds):
    return lambda info: (
        cyclone(info) | {"source_timestamp": info["source_timestamp"] + seconds * SECOND}
    )


MIDDLEWARES = [fast_dds, cyclone, cyclone_on_humble]


class Rig:
    def __init__(self, bench):
        self.bench, self.delivered = bench, []
        self.pump = Pump(bench.node.context, lambda: None)

    def topic(self, name, middleware, depth=DEPTH, dds_depth=DEPTH):
        reader = Reader.create(
            self.bench.node, Int32, name, QoSProfile(depth=dds_depth), qos.overriding([])
        )
        take_all = reader.take_all
        reader.take_all = lambda most: [(data, middleware(info)) for data, info in take_all(most)]
        inbox = Inbox(
            reader, depth, lambda data, at: self.delivered.append((at, DECODE(data).data))
        )
        self.pump.add(inbox)
        return self.bench.publisher(name, Int32), inbox

    def run(self):
        """The numbers that had been delivered when a job was run."""
        seen = self.pump.call(lambda: [number for _, number in self.delivered])
        self.pump.call(self.pump.stop)
        self.pump.run()
        return seen.result()


@pytest.fixture
def rig(bench):
    return Rig(bench)


def publish_backlog(a, b):
    for number in range(COUNT):
        (b if number % 7 == 0 else a).publish(Int32(data=number))


@pytest.mark.parametrize("middleware", MIDDLEWARES)
def test_a_backlog_is_delivered_in_order_of_arrival_and_before_a_later_job(rig, middleware):
    publish_backlog(*(rig.topic(name, middleware)[0] for name in "ab"))
    published_by = time.time_ns()

    assert rig.run() == list(range(COUNT))
    assert rig.delivered == sorted(rig.delivered) and rig.delivered[-1][0] <= published_by


@pytest.mark.parametrize("seconds", [-3600, 3600])
def test_a_senders_wrong_clock_neither_lets_a_job_overtake_nor_shows_in_arrivals(rig, seconds):
    started = time.time_ns()
    a, _ = rig.topic("a", cyclone_from_a_clock_that_is(seconds))
    publish_backlog(a, rig.topic("b", cyclone)[0])

    numbers = rig.run()

    assert [n for n in numbers if n % 7] == [n for n in range(COUNT) if n % 7]
    assert len(numbers) == COUNT
    assert started - SECOND < rig.delivered[0][0] <= rig.delivered[-1][0] <= time.time_ns()


@pytest.mark.parametrize("middleware", MIDDLEWARES)
def test_a_full_queue_keeps_the_latest_and_counts_the_rest(rig, middleware):
    (a, inbox), (b, other) = rig.topic("a", middleware, depth=50), rig.topic("b", middleware)
    publish_backlog(a, b)

    numbers = rig.run()

    of_a = [n for n in range(COUNT) if n % 7]
    assert numbers == sorted([*range(0, COUNT, 7), *of_a[-50:]])
    assert (inbox.lost, other.lost) == (len(of_a) - 50, 0)


@pytest.mark.parametrize("middleware", MIDDLEWARES)
def test_what_dds_overwrote_during_a_stall_is_counted_too(rig, middleware):
    # The times of sending are put in as well: a loaded machine cannot publish at a steady rate.
    sent = iter([0, *range(250, 300)])
    a, inbox = rig.topic(
        "a",
        lambda info: middleware(info) | {"source_timestamp": SECOND + next(sent) * 1000},
        dds_depth=50,
    )
    a.publish(Int32(data=0))
    wait_until(lambda: inbox.fill(0))
    inbox.deliver_next()
    for number in range(1, 300):
        a.publish(Int32(data=number))

    assert rig.run() == [0, *range(250, 300)]
    assert inbox.lost == 249


def test_after_a_failure_the_pump_still_runs_jobs(rig):
    a, inbox = rig.topic("a", fast_dds)
    rig.pump.remove(inbox)
    rig.pump.add(Inbox(inbox.reader, DEPTH, lambda *_: 1 / 0))
    for number in range(3):
        a.publish(Int32(data=number))
    with pytest.raises(ZeroDivisionError):
        rig.pump.run()

    assert rig.run() == []
