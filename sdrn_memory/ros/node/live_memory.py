"""A configured node's memory, and the way from its subscriptions through it to its topics."""

import os
import time
from concurrent.futures import Future
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from rclpy.node import Node

from sdrn_memory.app import build
from sdrn_memory.config import Settings
from sdrn_memory.inputs import Pipeline
from sdrn_memory.memory import Memory, MemoryDirectory
from sdrn_memory.networks import Step
from sdrn_memory.ros.node.workers import Workers
from sdrn_memory.ros.publish.health import Diagnostics, ThrottledLog
from sdrn_memory.ros.publish.markers import Markers
from sdrn_memory.ros.publish.outputs import Outputs
from sdrn_memory.ros.receive.clock import ReceiveClock
from sdrn_memory.ros.receive.pump import Pump
from sdrn_memory.ros.receive.subscriptions import ChannelSubscription

REPORT_SECONDS = 1.0
SILENCE_SECONDS = 3.0
# Drawing takes at most this share of the time, however many categories there are.
MARKER_SHARE = 0.2


def storage_folder(node: Node, settings: Settings) -> Path:
    ros_home = Path(os.environ.get("ROS_HOME") or "~/.ros")
    default = ros_home / "sdrn_memory" / node.get_fully_qualified_name().lstrip("/")
    return Path(settings["storage.directory"] or default)


class LiveMemory:
    """Its methods belong to the pump's thread; `memory` and `directory` serve any thread."""

    _pipeline: Pipeline

    def __init__(
        self, node: Node, settings: Settings, pump: Pump, workers: Workers, clock: ReceiveClock
    ) -> None:
        self._node, self._settings = node, settings
        self._pump, self._workers, self._clock = pump, workers, clock
        self._log = ThrottledLog(node)
        self._subscriptions: dict[str, ChannelSubscription] = {}
        self._drawing: Future[None] | None = None
        self._next_report = self._next_drawing = self._last_output = 0.0
        self._has_output = False
        self.directory = MemoryDirectory(storage_folder(node, settings))
        with ExitStack() as stack:
            self._outputs = stack.enter_context(closing(Outputs(node, settings["queue_depth"])))
            self._diagnostics = stack.enter_context(closing(Diagnostics(node)))
            markers = Markers(node, settings["markers.channel"], settings["markers.frame_id"])
            self._markers = stack.enter_context(closing(markers))
            self.memory = build.open_memory(settings, self.directory.live_path)
            stack.callback(self.memory.close)
            self.memory.on_event = self._outputs.event
            self.memory.warm_up()
            self._begin("configure")
            self._resources = stack.pop_all()

    def activate(self) -> None:
        self._last_output = time.monotonic()
        self._lost_at_report: dict[str, int] = {}
        depth = self._settings["queue_depth"]
        for name in self._settings.channel_names:
            options = self._settings.channel(name)
            subscription = ChannelSubscription(
                self._node, self._pump, name, options, depth, self._feed
            )
            self._subscriptions[name] = subscription
            subscription.follow_graph()

    def deactivate(self) -> None:
        self._stop_listening()
        self._pipeline = self._new_pipeline(self.memory)

    def close(self) -> None:
        with self._resources:
            self._stop_listening()

    def apply(self, settings: Settings) -> None:
        """Take on changed weights, vigilance or `learning`."""
        if settings["learning"] != self._settings["learning"]:
            self.memory.learning = settings["learning"]
        self.memory.tune(settings["vigilance"], settings.weights)
        self._settings = settings

    def load(self, name: str) -> str:
        """Returns the name under which the replaced memory was kept."""
        # A snapshot made from other fields must be refused before anything is replaced.
        path = self.directory.path_of(name)
        with Memory.open(path, build.network(self._settings), read_only=True) as snapshot:
            self._new_pipeline(snapshot)
        return self._replace("load", self.directory.load, name)

    def reset(self) -> str:
        """Returns the name under which the replaced memory was kept."""
        return self._replace("reset", self.directory.reset)

    def set_label(self, category: int, label: str) -> None:
        self.memory.set_label(category, label)
        self._read_labels()

    def announce_forgetting(self) -> None:
        self._outputs.changed("forget")

    def tick(self, system_ns: int) -> None:
        """Everything that is due now; `system_ns` is how far the messages have been delivered."""
        for subscription in self._subscriptions.values():
            subscription.follow_graph()
        if self._subscriptions and not self._clock.is_waiting:
            self._pipeline.tick(self._clock.at(system_ns))
        now = time.monotonic()
        if self._has_output:
            self._has_output, self._last_output = False, now
        if now >= self._next_report:
            self._next_report = now + REPORT_SECONDS
            self._report(self._clock.at(system_ns), now - self._last_output > SILENCE_SECONDS)
        if self._drawing and self._drawing.done():
            if error := self._drawing.exception():
                self._log.error("markers", str(error))
            self._drawing = None
        if not self._drawing and now >= self._next_drawing and self._markers.is_watched:
            self._drawing = self._workers.call(self._draw)

    def _stop_listening(self) -> None:
        while self._subscriptions:
            self._subscriptions.popitem()[1].close()
        self._pipeline.finish()

    def _replace(self, cause: str, replace: Any, *arguments: str) -> str:
        self._pipeline.finish()
        kept_as: str = replace(self.memory, *arguments, build.network(self._settings))
        self._outputs.drop_groupings()
        self._begin(cause)
        return kept_as

    def _begin(self, cause: str) -> None:
        self.current = -1
        self._pipeline = self._new_pipeline(self.memory)
        self._read_labels()
        self._outputs.changed(cause)
        network = self.memory.network
        self._node.get_logger().info(
            f"{self.memory.path}: {len(network)} categories from {network.samples} samples"
        )

    def _new_pipeline(self, memory: Memory) -> Pipeline:
        return build.pipeline(
            self._settings,
            memory,
            on_step=self._on_step,
            on_jump=lambda: self._log.warning("clock", "it jumped back, so the episode has ended"),
            on_problem=lambda channel, text: self._log.warning(f"channel {channel}", text),
        )

    def _read_labels(self) -> None:
        with self.memory.locked() as network:
            self._labels = network.labels()

    def _feed(self, channel: str, message: Any, type_name: str, arrival: int) -> None:
        self._pipeline.feed(channel, message, type_name, self._clock.at(arrival))

    def _on_step(self, stamp_ns: int, step: Step) -> None:
        if step.groupings:
            self._outputs.groupings(stamp_ns, step, self.memory.grouping_count)
            self._read_labels()
        self._outputs.category(stamp_ns, step, self._labels.get(step.category, ""))
        self.current, self._has_output = step.category, True

    def _report(self, now_ns: int, is_silent: bool) -> None:
        self._diagnostics.publish(self.memory, self._pipeline.status(), self._subscriptions)
        if error := self.memory.status().error:
            self._log.error("store", error)
        if is_silent and self._subscriptions:
            reasons = [
                f"channel {name}: {subscription.fault}"
                for name, subscription in self._subscriptions.items()
                if subscription.fault
            ]
            if self._clock.is_waiting:
                reasons.append("use_sim_time is set, but nothing has arrived on /clock")
            elif reason := self._pipeline.why_silent(now_ns):
                reasons.append(reason)
            if reasons:
                self._log.warning("no categories", "; ".join(reasons))
        for name, subscription in self._subscriptions.items():
            if (lost := subscription.losses.lost) != self._lost_at_report.get(name, 0):
                self._lost_at_report[name] = lost
                self._log.warning(
                    f"channel {name}", f"{lost} messages lost so far, as under overload"
                )

    def _draw(self) -> None:
        started = time.monotonic()
        self._markers.update(self.memory, self.current)
        self._next_drawing = started + (time.monotonic() - started) / MARKER_SHARE
