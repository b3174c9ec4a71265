"""A test bench: the real node in a process of its own, and a peer that talks to it over DDS."""

import threading
import time
import uuid
from array import array
from contextlib import ExitStack, contextmanager, suppress

import pytest
import rclpy
import yaml
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rclpy.context import Context
from rclpy.exceptions import InvalidHandle
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.parameter_client import AsyncParameterClient
from rclpy.qos import QoSProfile
from visualization_msgs.msg import Marker

from sdrn_memory import msg
from sdrn_memory.core.limits import SECOND
from sdrn_memory.ros import MemoryClient
from sdrn_memory.ros.interface.convert import time_message
from sdrn_memory.ros.node.process import NodeProcess, isolated_environment
from sdrn_memory.ros.node.workers import interrupt

# A cold start compiles.
START_SECONDS = 240
DEPTH = 10_000
EPOCH = 1_700_000_000 * SECOND
# Humble always checks the types of a message's fields, and later releases do when asked.
STRICT_NODE = """import os; os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
{}
from sdrn_memory.ros.node.main import main; main()"""


def wait_until(condition, seconds=30):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.01)
    return value


def feature(stamp_ns, values):
    message = msg.Feature(values=array("d", values))
    message.header.stamp = time_message(stamp_ns)
    return message


def feature_channels(*names):
    return {name: {"topic": name} for name in names}


def write_params(path, parameters):
    path.write_text(yaml.safe_dump({"/**": {"ros__parameters": parameters}}))
    return path


def scene(arrays):
    """What RViz would show after these messages."""
    shown = {}
    for marker in [marker for each in arrays[:] for marker in each.markers]:
        if marker.action == Marker.DELETEALL:
            shown.clear()
        elif marker.action == Marker.DELETE:
            del shown[marker.ns, marker.id]
        else:
            shown[marker.ns, marker.id] = marker
    return shown


@contextmanager
def shared_bench(folder):
    """For a fixture that outlives one test."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in isolated_environment(folder).items():
            patch.setenv(name, value)
        with Bench(folder) as bench:
            yield bench
            assert "Traceback" not in bench.log, bench.log


class Bench(ExitStack):
    """Everything lives in a namespace of its own, so that no test hears another."""

    def __init__(self, folder, namespace=None):
        super().__init__()
        self.folder = folder
        self.namespace = namespace or f"/robot_{uuid.uuid4().hex[:6]}"
        self.storage = folder / "sdrn_memory" / self.namespace[1:] / "sdrn_memory"
        self._log = folder / f"{self.namespace[1:]}.log"
        self._publishers = {}
        self._stamp = EPOCH
        self.process = None
        # Python code that the node's process runs first, to put in a fault.
        self.prelude = ""
        context = Context()
        context.init(args=[])
        self.callback(context.try_shutdown)
        self.node = rclpy.create_node("bench", namespace=self.namespace, context=context)
        self.callback(self.node.destroy_node)
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(self.node)
        self._spinning = True
        self._thread = threading.Thread(target=self._spin, daemon=True)
        self._thread.start()
        self.callback(self._stop_spinning)
        self.client = self.enter_context(MemoryClient(self.node, timeout=START_SECONDS))
        self.categories = self.listen(msg.Category, "sdrn_memory/category")

    def launch(self, parameters, *ros_args):
        """Start the node without waiting for it."""
        params_file = write_params(self.folder / f"{self.namespace[1:]}.yaml", parameters)
        ros_args = ["-r", f"__ns:={self.namespace}", *ros_args]
        log = self.enter_context(self._log.open("wb"))

        class Process(NodeProcess):
            program = ("-c", STRICT_NODE.format(self.prelude))

        self.process = self.enter_context(Process(params_file, ros_args, log))
        return self.process

    def start(self, parameters, *ros_args):
        self.launch(parameters, *ros_args)
        self.wait_for_log("active on channels", START_SECONDS)
        self.wait_for_outputs()

    def wait_for_outputs(self):
        (subscription,) = (s for s in self.node.subscriptions if s.msg_type is msg.Category)
        wait_until(subscription.get_publisher_count)
        wait_until(self._answers, START_SECONDS)

    def _answers(self):
        """A call that is made while DDS is still matching the two sides can go unanswered."""
        timeout, self.client.timeout = self.client.timeout, 5
        try:
            self.client.next_categories()
        except TimeoutError:
            return False
        finally:
            self.client.timeout = timeout
        return True

    def stop(self, *how):
        """The exit code. Also waits until the graph has forgotten the node."""
        code = self.process.stop(*how)
        wait_until(lambda: not self.node.count_publishers("sdrn_memory/category"))
        return code

    @property
    def log(self):
        return self._log.read_text()

    def wait_for_log(self, text, seconds=30):
        wait_until(lambda: text in self.log or self.process.poll() is not None, seconds)
        assert text in self.log, self.log

    def listen(self, message_type, topic, qos=DEPTH):
        """A list that fills with the topic's messages."""
        heard = []
        self.node.create_subscription(message_type, topic, heard.append, qos)
        return heard

    @contextmanager
    def listening(self, message_type, topic, qos=DEPTH):
        """Like `listen`, for a while, and from when the topic's publisher has been found."""
        heard = []
        subscription = self.node.create_subscription(message_type, topic, heard.append, qos)
        try:
            wait_until(subscription.get_publisher_count, 60)
            self.client.next_categories()
            yield heard
        finally:
            self.node.destroy_subscription(subscription)

    def publisher(self, topic, message_type=msg.Feature, qos=None):
        """A publisher that the node has subscribed to."""
        if topic not in self._publishers:
            qos = qos or QoSProfile(depth=DEPTH)
            self._publishers[topic] = self.node.create_publisher(message_type, topic, qos)
        wait_until(self._publishers[topic].get_subscription_count)
        return self._publishers[topic]

    def send(self, **rows):
        """Publish rows of each channel, 0.1 s apart, and return the categories that come back."""
        publishers = [self.publisher(topic) for topic in rows]
        before = len(self.categories)
        samples = list(zip(*rows.values(), strict=True))
        for sample in samples:
            self._stamp += SECOND // 10
            for publisher, values in zip(publishers, sample, strict=True):
                publisher.publish(feature(self._stamp, values))
        return self.heard(before + len(samples))[before:]

    def heard(self, count):
        wait_until(lambda: len(self.categories) >= count, 60)
        return list(self.categories)

    def call(self, service_type, name, **fields):
        """The raw response."""
        client = self.node.create_client(service_type, f"sdrn_memory/{name}")
        assert client.wait_for_service(START_SECONDS)
        return self._result(client.call_async(service_type.Request(**fields)))

    def change_state(self, name):
        transition = Transition(id=getattr(Transition, f"TRANSITION_{name.upper()}"))
        return self.call(ChangeState, "change_state", transition=transition).success

    def state(self):
        return self.call(GetState, "get_state").current_state.label

    def set_parameter(self, key, value):
        client = AsyncParameterClient(self.node, "sdrn_memory")
        assert client.wait_for_services(30)
        return self._result(client.set_parameters([Parameter(key, value=value)])).results[0]

    def diagnostics(self, part):
        """The node's next status of that name, and its values."""
        heard = self.listen(DiagnosticArray, "/diagnostics")
        name = f"{self.namespace[1:]}/sdrn_memory: {part}"
        status = wait_until(lambda: [s for m in heard[:] for s in m.status if s.name == name])[0]
        return status, {pair.key: pair.value for pair in status.values}

    @staticmethod
    def _result(future):
        wait_until(future.done, START_SECONDS)
        return future.result()

    def _spin(self):
        while self._spinning:
            with suppress(InvalidHandle):
                self._executor.spin_once(0.5)

    def _stop_spinning(self):
        self._spinning = False
        interrupt(self._executor)
        self._thread.join()
        self._executor.shutdown()
