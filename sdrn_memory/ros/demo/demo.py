"""The demo with a node of its own, or as `demo_robot` beside a launched one."""

import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from itertools import count
from pathlib import Path

import rclpy
from rclpy.signals import SignalHandlerOptions

from sdrn_memory.core.limits import SECOND
from sdrn_memory.ros.client.client import MemoryClient
from sdrn_memory.ros.demo.feed import PATIENCE_SECONDS, Feed
from sdrn_memory.ros.demo.robot import STEP_SECONDS
from sdrn_memory.ros.demo.story import Story
from sdrn_memory.ros.node.process import NodeProcess, isolated_environment

PARAMS_FILE = Path(str(files(__package__) / "demo.yaml"))
# How much faster than life `demo_robot` drives, so that a lap takes under a minute.
SPEED_UP = 4


def run_demo(folder: Path, laps: int) -> None:
    """As fast as the node goes, and with a restart. Leaves the memory and the log in `folder`."""
    os.environ.update(isolated_environment(folder / "ros"))
    stamps = count(time.time_ns() - 3600 * SECOND, round(STEP_SECONDS * SECOND))
    with robot_node([]) as (feed, client):
        story = Story(feed, client, stamps)
        with running_node(feed, folder):
            story.learn_the_rooms(laps)
            story.name_the_rooms()
        print("The node is restarted.", flush=True)
        with running_node(feed, folder):
            story.find("kitchen")
            story.notice_a_box()


def main() -> None:
    """`demo_robot`: the same story on the wall clock, then patrols until it is stopped."""

    def stamps() -> Iterator[int]:
        while True:
            time.sleep(STEP_SECONDS / SPEED_UP)
            yield time.time_ns()

    def stop(*_: object) -> None:
        # A terminal and ros2 launch each send a signal.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    with suppress(KeyboardInterrupt), robot_node(sys.argv) as (feed, client):
        feed.wait_for_the_node()
        story = Story(feed, client, stamps())
        story.learn_the_rooms(1)
        story.name_the_rooms()
        story.find("kitchen")
        story.notice_a_box()
        while True:
            story.patrol()


@contextmanager
def robot_node(arguments: list[str]) -> Iterator[tuple[Feed, MemoryClient]]:
    """The robot's side of the graph: its sensors, and a client of the memory."""
    rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = rclpy.create_node("demo_robot", start_parameter_services=False)
        with MemoryClient(node, timeout=PATIENCE_SECONDS) as client:
            yield Feed(node), client
    finally:
        rclpy.try_shutdown()


@contextmanager
def running_node(feed: Feed, folder: Path) -> Iterator[NodeProcess]:
    """The memory node on the demo's config, with its memory and its log in `folder`."""
    log_path = folder / "node.log"
    with (
        log_path.open("ab") as log,
        NodeProcess(PARAMS_FILE, ["-p", "storage.directory:=."], log, folder) as process,
    ):
        try:
            feed.wait_for_the_node(lambda: process.poll() is not None)
            yield process
        except OSError as error:
            raise OSError(f"{error}; see {log_path}") from None
    feed.wait_for_it_to_go()
