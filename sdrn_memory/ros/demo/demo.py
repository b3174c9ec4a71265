"""The demo: a simulated robot, the real node in a process of its own, and DDS between them."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

import numpy as np
import rclpy
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from sdrn_memory import msg
from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.limits import SECOND
from sdrn_memory.ros.client.client import MemoryClient
from sdrn_memory.ros.demo.floor_plan import APPEARANCE_SIZE, ROOMS, FloorPlan
from sdrn_memory.ros.demo.robot import STEP_SECONDS, Sensors
from sdrn_memory.ros.node.process import NodeProcess, isolated_environment

PARAMS_FILE = Path(str(files(__package__) / "demo.yaml"))
# The first start compiles.
PATIENCE_SECONDS = 300.0
VIEWPOINT = (6.2, 6.0)


class Demo:
    def __init__(self, node: Node, client: MemoryClient, folder: Path) -> None:
        self._node, self._client, self._folder = node, client, folder
        self._sensors = Sensors(node)
        self._plan = FloorPlan()
        self._stamp_ns = time.time_ns()
        self._heard: list[msg.Category] = []
        self._categories = node.create_subscription(
            msg.Category, "sdrn_memory/category", self._heard.append, 1000
        )

    def run(self, laps: int) -> None:
        print("Starting the node. The first start compiles, for a minute or so.", flush=True)
        with self._running_node():
            for lap in range(1, laps + 1):
                self._drive(f"lap {lap}")
            self._show_categories()
            self._ask_for_the_viewpoint()
            self._ask("a random one", np.random.default_rng(1).normal(size=APPEARANCE_SIZE))
        print("\nRestarting the node.", flush=True)
        with self._running_node():
            print(f"It remembers {len(self._client.categories())} categories.")
            self._ask_for_the_viewpoint()
            self._drive("lap after the restart")

    @contextmanager
    def _running_node(self) -> Iterator[None]:
        storage = ["-p", "storage.directory:=."]
        with (
            (self._folder / "node.log").open("ab") as log,
            NodeProcess(PARAMS_FILE, storage, log, self._folder) as self._process,
        ):
            self._wait_until(
                lambda: self._sensors.are_heard and self._categories.get_publisher_count() > 0
            )
            yield

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise OSError(f"the node does not answer; see {self._folder / 'node.log'}")
            rclpy.spin_once(self._node, timeout_sec=0.05)

    def _drive(self, name: str) -> None:
        """One lap, as fast as DDS takes it."""
        self._heard.clear()
        self._client.begin_episode(name)
        readings = list(self._plan.lap())
        for reading in readings:
            self._stamp_ns += round(STEP_SECONDS * SECOND)
            self._sensors.publish(self._stamp_ns, reading)
        self._wait_until(lambda: len(self._heard) >= len(readings))
        self._client.end_episode("ok")
        recognized = sum(each.recognized for each in self._heard) / len(self._heard)
        print(
            f"{name.capitalize()}: {len(readings)} samples, {recognized:.0%} recognized, "
            f"{len(self._client.categories())} categories in all",
            flush=True,
        )

    def _show_categories(self) -> None:
        print("\nWhat it learned:\n  category  samples  x, y (m)    room")
        for category, info in self._client.categories().items():
            x, y = info.centre["pose"][:2]
            print(f"  {category:8}  {info.count:7}  {x:4.1f}, {y:4.1f}  {_room(x, y)}")

    def _ask_for_the_viewpoint(self) -> None:
        self._ask(f"that of {VIEWPOINT}", self._plan.sense(np.array(VIEWPOINT), 0).appearance)

    def _ask(self, which: str, appearance: Floats) -> None:
        best = self._client.recall({"appearance": appearance}, limit=1)[0]
        x, y = best.event.features["pose"][:2]
        answer = f"At ({x:.1f}, {y:.1f}) in the {_room(x, y)}, category {best.event.category}"
        print(f"\nWhere did I see this? The cue is an appearance vector alone: {which}.")
        print(f"  {answer if best.recognized else 'Never seen'}; score {best.score:.2f}.")


def _room(x: float, y: float) -> str:
    return min(ROOMS, key=lambda room: float(np.hypot(*np.subtract(ROOMS[room], (x, y)))))


def run_demo(folder: Path, laps: int) -> None:
    """Leaves the node's memory and log in `folder`."""
    os.environ.update(isolated_environment(folder / "ros"))
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = rclpy.create_node("demo_robot")
        with MemoryClient(node, timeout=PATIENCE_SECONDS) as client:
            Demo(node, client, folder).run(laps)
    finally:
        rclpy.try_shutdown()
