"""A simulated week of patrols through the real node, with all that can go wrong in a week.

Usage: python -m benchmarks.endurance [--patrols 24] [--folder FOLDER]

The demo's robot and config, at 2 Hz while it drives and one sample in 20 s while it is parked.
Costs are the node's CPU time; the questions are a recall and the changes of the last lap.
The full disk is a limit of 0 on the size of the node's files. It needs ROS 2 and Linux.
"""

import argparse
import math
import os
import resource
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from sdrn_memory import msg
from sdrn_memory.core.limits import SECOND
from sdrn_memory.memory import Memory, MemoryDirectory
from sdrn_memory.ros import MemoryClient
from sdrn_memory.ros.demo.demo import robot_node, running_node
from sdrn_memory.ros.demo.feed import Feed
from sdrn_memory.ros.demo.floor_plan import CORRIDOR_Y, ROOMS
from sdrn_memory.ros.demo.robot import PATROL, Reading, Robot
from sdrn_memory.ros.node.process import isolated_environment

DAY = 86_400 * SECOND
DRIVING_SECONDS, PARKED_SECONDS = 0.5, 20.0
TRIP_METRES = 350.0

Answered = list[tuple[Reading, msg.Category]]


@dataclass(frozen=True)
class Day:
    """A row of the table. `same_id` is against the id that the first day had at that spot."""

    what: str
    places: int
    same_id: float
    rooms_named_rightly: float
    false_changes: int
    samples_sent: int
    samples_stored: int
    file_mb: float
    node_us_a_sample: float
    questions_ms: float
    resident_mb: float


class Week(ExitStack):
    def __init__(self, feed: Feed, client: MemoryClient, folder: Path, patrols: int) -> None:
        super().__init__()
        self._feed, self._client, self._folder, self._patrols = feed, client, folder, patrols
        self._robot = Robot(step_seconds=DRIVING_SECONDS)
        self._now = time.time_ns() - 8 * DAY
        self._sent = 0
        self._process = self.enter_context(running_node(feed, folder))

    def live(self) -> Iterator[Day]:
        for _ in range(2):
            self._lap()
        for room in PATROL:
            self._drive(self._robot.visit(room))
            self._client.set_label(None, room)
        first = [each for visit in self._lap().values() for each in visit]
        self._spots = KDTree([reading.pose[:2] for reading, _ in first])
        self._first_ids = np.array([answer.category for _, answer in first])
        yield self._day("patrols")
        yield self._day("glitches on every lap", self._glitch)
        self._reboot(signal.SIGINT)
        yield self._day("a reboot")
        self._long_trip()
        yield self._day(f"a trip of {TRIP_METRES:.0f} m")
        with self._full_disk():
            self._drive(each for room in PATROL for each in self._robot.visit(room))
        yield self._day("a lap on a full disk")
        self._reboot(signal.SIGKILL)
        yield self._day("a power cut")
        yield self._day("patrols")

    def _day(self, what: str, before_each_lap: Callable[[], None] = lambda: None) -> Day:
        tally: Counter[str] = Counter()
        sent, cpu, asking = self._sent, self._cpu_seconds(), 0.0
        for _ in range(self._patrols):
            start = self._now
            before_each_lap()
            for room, visit in self._lap().items():
                nearest = self._spots.query([reading.pose[:2] for reading, _ in visit])[1]
                ids = [answer.category for _, answer in visit]
                tally.update(samples=len(ids), same=int(np.sum(self._first_ids[nearest] == ids)))
                tally.update(visits=1, named=visit[-1][1].label == room == self._located(room))
            asking -= self._cpu_seconds()
            tally.update(changes=len(self._client.changes(since=start)))
            self._client.recall({"pose": visit[-1][0].pose[:2]})
            asking += self._cpu_seconds()
            self._park(start + DAY // 24)
        self._now += DAY - self._patrols * DAY // 24
        cost = (self._cpu_seconds() - cpu - asking) / (self._sent - sent)
        self._client.save("check", overwrite=True)
        with Memory.read(self._folder / "check.db") as memory:
            stored = memory.info().samples
        return Day(
            what,
            len(self._client.categories()),
            tally["same"] / tally["samples"],
            tally["named"] / tally["visits"],
            tally["changes"],
            self._sent,
            stored,
            MemoryDirectory(self._folder).live_path.stat().st_size / 1e6,
            cost * 1e6,
            asking / self._patrols * 1e3,
            int(self._proc("statm")[1]) * resource.getpagesize() / 1e6,
        )

    def _lap(self) -> dict[str, Answered]:
        self._client.begin_episode("patrol")
        visits = {room: self._drive(self._robot.visit(room)) for room in PATROL}
        self._client.end_episode("done")
        return visits

    def _park(self, until: int) -> None:
        samples = int((until - self._now) / SECOND / PARKED_SECONDS)
        self._drive((self._robot.sense() for _ in range(samples)), PARKED_SECONDS)

    def _drive(self, readings: Iterable[Reading], seconds: float = DRIVING_SECONDS) -> Answered:
        stamped = {}
        for reading in readings:
            self._now += round(seconds * SECOND)
            stamped[self._now] = reading
        answers = self._feed.send(stamped.items())
        self._sent += len(stamped)
        return [(stamped[stamp], answer) for stamp, answer in answers.items() if stamp in stamped]

    def _located(self, label: str) -> str:
        position = self._client.locate(label).position[:2]
        return min(ROOMS, key=lambda room: math.dist(ROOMS[room], position))

    def _glitch(self) -> None:
        """A localiser that jumps or is lost, a lidar that is blind or cut short, a wrong clock."""
        good, random = self._robot.sense(), np.random.default_rng(self._sent)
        faults = [replace(good, pose=random.normal(0, 1000, 3)) for _ in range(3)]
        faults.append(replace(good, pose=np.full(3, np.nan)))
        faults += [replace(good, ranges=each) for each in (good.ranges * np.nan, good.ranges[:7])]
        self._drive(each for fault in faults for each in (fault, good))
        for stamp in (SECOND, self._now + 365 * DAY):
            self._feed.drivers.publish(stamp, good)
            self._drive([good] * 3)

    def _long_trip(self) -> None:
        x, y = ROOMS["dock"]
        way_out = [(x, CORRIDOR_Y), (x - TRIP_METRES, CORRIDOR_Y)]
        self._drive(self._robot.drive([*way_out, way_out[0], (x, y)]))

    def _reboot(self, how: signal.Signals) -> None:
        self._process.stop(how)
        self.close()
        self._robot.restart_odometry()
        self._now += 120 * SECOND
        self._process = self.enter_context(running_node(self._feed, self._folder))

    @contextmanager
    def _full_disk(self) -> Iterator[None]:
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.prlimit(self._process.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
        yield
        time.sleep(3)  # so that several writes have failed
        with suppress(OSError):
            self._client.save("no-room")
            raise AssertionError("the node could still write")
        resource.prlimit(self._process.pid, resource.RLIMIT_FSIZE, limits)

    def _cpu_seconds(self) -> float:
        user, system = map(int, self._proc("stat")[13:15])
        return (user + system) / os.sysconf("SC_CLK_TCK")

    def _proc(self, name: str) -> list[str]:
        return Path(f"/proc/{self._process.pid}/{name}").read_text().split()


def week(folder: Path, patrols: int) -> Iterator[Day]:
    """Each day's figures. The patrols start on the hour."""
    with robot_node([]) as (feed, client), Week(feed, client, folder, patrols) as robot:
        yield from robot.live()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--patrols", type=int, default=24, choices=range(1, 25), metavar="1..24")
    parser.add_argument("--folder", type=Path, help="an empty folder to leave the memory in")
    args = parser.parse_args()
    print(
        "| Day | Places | Same id | Rooms named rightly | False changes | Samples sent | stored "
        "| File, MB | Node, µs a sample | Two questions, ms | Resident MB |\n" + "|---" * 11 + "|"
    )
    row = "| {} | {} | {:.1%} | {:.0%} | {} | {:,} | {:,} | {:.1f} | {:.0f} | {:.0f} | {:.0f} |"
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(isolated_environment(Path(scratch)))
        for day in week((args.folder or Path(scratch)).resolve(), args.patrols):
            print(row.format(*astuple(day)), flush=True)


if __name__ == "__main__":
    main()
