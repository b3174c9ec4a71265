"""What the demo's robot does and asks. All that it prints about the memory comes from the node."""

from collections.abc import Iterable, Iterator

from sdrn_memory.ros.client.client import MemoryClient
from sdrn_memory.ros.demo.feed import Feed
from sdrn_memory.ros.demo.robot import PATROL, Reading, Robot

BOX = (12.9, 3.0)


class Story:
    """`stamps` sets the pace: it gives each reading's stamp, and may wait for it."""

    def __init__(self, feed: Feed, client: MemoryClient, stamps: Iterator[int]) -> None:
        self._feed, self._client, self._stamps = feed, client, stamps
        self._robot = Robot()

    def learn_the_rooms(self, laps: int) -> None:
        for lap in range(1, laps + 1):
            self.patrol()
            print(f"Lap {lap}: {len(self._client.categories())} places.", flush=True)

    def name_the_rooms(self) -> None:
        print("One more lap, and in each room it is told the name:", flush=True)
        for room in PATROL:
            self._drive(self._robot.visit(room))
            self._client.set_label(None, room)
        for category, info in self._client.categories().items():
            x, y = info.centre["pose"][:2]
            print(f"  place {category:<3} around ({x:4.1f}, {y:3.1f})  {info.label}".rstrip())

    def find(self, room: str) -> None:
        x, y, _ = (location := self._client.locate(room)).position
        print(f"Where is the {room}? At ({x:.1f}, {y:.1f}) in {location.frame}.", flush=True)
        label = self._drive(self._robot.go_to(x, y))
        print(f"  It drives there, and ~/category says {label!r}.", flush=True)
        self._drive(self._robot.visit("dock"))

    def notice_a_box(self) -> None:
        self._show_changes("so far", 0)
        print(f"A box is put down at {BOX}, and the robot drives another lap.", flush=True)
        self._robot.put_down_box(*BOX)
        since = next(self._stamps)
        self.patrol()
        self._show_changes("on that lap", since)

    def patrol(self) -> None:
        self._client.begin_episode("patrol")
        for room in PATROL:
            self._drive(self._robot.visit(room))
        self._client.end_episode("done")

    def _show_changes(self, when: str, since: int) -> None:
        changes = self._client.changes(since=since)
        print(f"What has changed {when}?{'' if changes else ' Nothing.'}", flush=True)
        for change in changes:
            x, y, _ = change.position
            seen_from = (
                f"the {label}"
                if (label := change.event.label)
                else f"place {change.event.category}"
            )
            print(f"  Something at ({x:.1f}, {y:.1f}), seen from {seen_from}.", flush=True)

    def _drive(self, readings: Iterable[Reading]) -> str:
        """The label of the place in which the robot ends up."""
        answers = self._feed.send((next(self._stamps), reading) for reading in readings)
        return str(answers[max(answers)].label)
