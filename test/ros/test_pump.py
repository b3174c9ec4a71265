import pytest

pytest.importorskip("rclpy", reason="needs ROS 2, which pip has for Linux on x86-64 only")

from rclpy.qos import QoSProfile
from ros_bench import DEPTH
from std_msgs.msg import Int32

from sdrn_memory.ros.receive.pump import BATCH, PUMPED, Pump


def test_a_backlog_is_delivered_in_order_of_arrival_and_before_a_later_job(bench):
    pump = Pump(bench.node.context, lambda _: None)
    delivered = []
    for topic in "ab":
        subscription = bench.node.create_subscription(
            Int32, topic, print, QoSProfile(depth=DEPTH), callback_group=PUMPED
        )
        pump.add(
            subscription, lambda message, arrival, _: delivered.append((arrival, message.data))
        )
    a, b = (bench.publisher(topic, Int32) for topic in "ab")
    count = 5 * BATCH
    for number in range(count):
        (b if number % 7 == 0 else a).publish(Int32(data=number))
    seen_by_job = pump.call(lambda: len(delivered))
    pump.call(pump.stop)

    pump.run()

    assert seen_by_job.result() == count
    assert delivered == sorted(delivered)
    assert [number for _, number in delivered] == list(range(count))
