"""A configured node's memory, and the way from its subscriptions through it to its topics."""

import math
import os
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from rclpy.node import Node

from sdrn_memory import msg
from sdrn_memory.app import build
from sdrn_memory.config import Settings
from sdrn_memory.inputs import Pipeline
from sdrn_memory.memory import Change, Memory, MemoryDirectory
from sdrn_memory.networks import Regrouping, Step
from sdrn_memory.ros.interface import convert
from sdrn_memory.ros.node.workers import Refresher, Workers
from sdrn_memory.ros.publish.health import Health, ThrottledLog
from sdrn_memory.ros.publish.markers import Markers
from sdrn_memory.ros.publish.outputs import Outputs
from sdrn_memory.ros.publish.watchers import Watchers
from sdrn_memory.ros.receive.clock import ReceiveClock
from sdrn_memory.ros.receive.pump import Pump
from sdrn_memory.ros.receive.subscriptions import TopicSubscription

Result = TypeVar("Result")

# A paused simulator's clock would keep a mark waiting for ever.
MARK_PATIENCE_SECONDS = 1.0


def storage_folder(node: Node, settings: Settings) -> Path:
    ros_home = Path(os.environ.get("ROS_HOME") or "~/.ros")
    default = ros_home / "sdrn_memory" / node.get_fully_qualified_name().lstrip("/")
    return Path(settings["storage.directory"] or default)


class LiveMemory:
    """Its methods belong to the pump's thread, but for those that say otherwise.

    `memory` and `directory` serve any thread. `current` is the latest sample's category, or -1.
    """

    _pipeline: Pipeline

    def __init__(
        self, node: Node, settings: Settings, pump: Pump, workers: Workers, clock: ReceiveClock
    ) -> None:
        self._node, self._settings = node, settings
        self._pump, self._workers, self._clock = pump, workers, clock
        self._log = ThrottledLog(node)
        self._subscriptions: list[TopicSubscription] = []
        self._is_closed = False
        self._stamp, self.current = 0, -1
        self._marks: list[tuple[float, Future[Any]]] = []
        self.directory = MemoryDirectory(storage_folder(node, settings))
        with ExitStack() as stack:
            self._outputs = stack.enter_context(closing(Outputs(node, settings["queue_depth"])))
            pump.on_pause = self._outputs.flush
            self._health = stack.enter_context(closing(Health(node, self._log)))
            markers = Markers(node, settings["markers.channel"], settings["markers.frame_id"])
            self._markers = stack.enter_context(closing(markers))
            robot = node.get_namespace().strip("/")
            self.memory = memory = build.open_memory(settings, self.directory.live_path, robot)
            stack.callback(memory.close)
            watchers = Watchers(node, memory, self._refresher, self.change_message)
            self._watchers = stack.enter_context(closing(watchers))
            self._draw = self._refresher("markers", lambda: markers.update(memory, self.current))
            memory.on_event_while(self._outputs.has_event_subscribers, self._outputs.event)
            memory.on_regroup(self._on_regroup)
            memory.warm_up()
            self._begin("configure")
            self._resources = stack.pop_all()

    def activate(self) -> None:
        self._health.restart()
        for topic in build.topics(self._settings):
            subscription = TopicSubscription(
                self._node, self._pump, topic, self._settings["queue_depth"], self._feed
            )
            self._subscriptions.append(subscription)
            subscription.follow_graph()

    def deactivate(self) -> None:
        self._stop_listening()
        self._pipeline = self._new_pipeline(self.memory)

    def close(self) -> None:
        with self._resources:
            self._is_closed = True
            self._stop_listening()

    def apply(self, settings: Settings) -> None:
        """Take on changed weights, vigilance or `learning`."""
        if settings["learning"] != self._settings["learning"]:
            self._pipeline.flush()
            self.memory.learning = settings["learning"]
        self.memory.tune(settings["vigilance"], settings.weights)
        self._settings = settings

    def mark(self, action: Callable[[], Result]) -> "Future[Result]":
        """Run `action` after the samples of all the messages so far, and before any later one."""
        done = self._pipeline.mark(action, self._clock.at(self._pump.reached))
        if not done.done():
            self._marks.append((time.monotonic() + MARK_PATIENCE_SECONDS, done))
        return done

    def load(self, name: str) -> str:
        """Returns the name under which the replaced memory was kept."""
        # A snapshot made from other fields must be refused before anything is replaced.
        path = self.directory.path_of(name)
        with Memory.open(path, build.network(self._settings), read_only=True) as snapshot:
            self._new_pipeline(snapshot)
        return self._replace("load", partial(self.directory.load, self.memory, name))

    def reset(self) -> str:
        """Returns the name under which the replaced memory was kept."""
        return self._replace("reset", partial(self.directory.reset, self.memory))

    def rewrite(self, cause: str, action: Callable[[], Result]) -> Result:
        """Run a change to the stored events that keeps the ids."""
        self._pipeline.finish()
        result = action()
        self._begin(cause)
        return result

    def forget(self, filters: Mapping[str, Any]) -> int:
        """From a worker, as it may take long."""
        removed = self.memory.forget(**filters)
        self._pump.call(partial(self._announce, "forget"))
        return removed

    def set_label(self, category: int | None, label: str) -> int:
        named = self.memory.set_label(category, label)
        self._read_labels()
        return named

    def frame_of(self, frame: str, map_id: int) -> str:
        """From any thread: the frame in which to publish a position.

        An earlier map's frame has another origin than today's frame of that name. It gets a name
        that TF does not know, so that no robot drives to the wrong spot.
        """
        frame = frame or self._settings["markers.frame_id"] or convert.DEFAULT_FRAME
        return frame if map_id == self.memory.map else frame + convert.map_suffix(map_id)

    def change_message(self, change: Change) -> msg.Change:
        """From any thread."""
        return convert.change_message(change, self.frame_of(change.frame, change.event.map))

    def tick(self) -> None:
        """Everything that is due now."""
        for subscription in self._subscriptions:
            subscription.follow_graph()
        now_ns = self._clock.at(self._pump.reached)
        if self._subscriptions and not self._clock.is_waiting:
            self._pipeline.tick(now_ns)
        self._marks = [(deadline, done) for deadline, done in self._marks if not done.done()]
        if time.monotonic() > min((deadline for deadline, _ in self._marks), default=math.inf):
            self._pipeline.flush()
        self._watchers.follow_subscribers()
        if self._health.is_due:
            self._clock.update_node()
            waiting = self._clock.is_waiting
            self._health.report(self.memory, self._pipeline, self._subscriptions, now_ns, waiting)
        if self._markers.is_due:
            self._draw.request()

    def _stop_listening(self) -> None:
        while self._subscriptions:
            self._subscriptions.pop().close()
        self._pipeline.finish()

    def _replace(self, cause: str, replace: Callable[[Any], str]) -> str:
        self._pipeline.finish()
        kept_as = replace(build.network(self._settings))
        self._outputs.drop_regroupings()
        self.current = -1
        self._begin(cause)
        return kept_as

    def _begin(self, cause: str) -> None:
        self._pipeline = self._new_pipeline(self.memory)
        # The new pipeline has not heard /tf_static, or a parked robot's last pose.
        for subscription in self._subscriptions:
            channels = map(self._settings.channel, subscription.topic.channels)
            if subscription.topic.latched or any(each["hold"] for each in channels):
                subscription.repeat(self._pump.reached)
        self._announce(cause)
        network = self.memory.network
        self._node.get_logger().info(
            f"{self.memory.path}: {len(network)} categories from {network.samples} samples"
        )

    def _announce(self, cause: str) -> None:
        self._read_labels()
        self._watchers.restart()
        self._outputs.changed(cause)

    def _new_pipeline(self, memory: Memory) -> Pipeline:
        return build.pipeline(
            self._settings,
            memory,
            live=True,
            on_step=self._on_step,
            on_late_step=self._on_late_step,
            on_jump=lambda: self._log.warning("clock", "it jumped back, so the episode has ended"),
            on_problem=lambda channel, text: self._log.warning(f"channel {channel}", text),
            on_map=lambda text: self._node.get_logger().warning(text),
        )

    def _refresher(self, subject: str, job: Callable[[], None]) -> Refresher:
        def report(error: Exception) -> None:
            if not self._is_closed:
                self._log.error(subject, f"{type(error).__name__}: {error}")

        return Refresher(self._workers, job, report)

    def _read_labels(self) -> None:
        with self.memory.locked() as network:
            self._labels, self._revision = network.labels(), network.revision

    def _feed(self, keys: tuple[str, ...], message: Any, type_name: str, arrival: int) -> None:
        for key in keys:
            self._pipeline.feed(key, message, type_name, self._clock.at(arrival))

    def _on_step(self, stamp_ns: int, step: Step) -> None:
        self._stamp = stamp_ns
        self._pump.samples += 1
        if step.groupings or step.splits:
            self._on_regroup(step)
        if self.memory.network.revision != self._revision:
            self._read_labels()
        self._outputs.category(stamp_ns, step, self._labels.get(step.category, ""))
        self.current, self._health.has_output = step.category, True
        self._watchers.on_sample(stamp_ns)

    def _on_late_step(self, _: int, step: Step) -> None:
        """A camera frame that was learned after its moment is not where the robot is now."""
        self._on_regroup(step)
        self._watchers.on_sample(self._stamp)

    def _on_regroup(self, change: Step | Regrouping) -> None:
        self._outputs.regrouping(self._stamp, change, self.memory.grouping_count)
