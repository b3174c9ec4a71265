"""Decides when a place's coordinates have a new origin, as odometry's have after a restart."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sdrn_memory.core.frames import is_odometry
from sdrn_memory.core.limits import SECOND
from sdrn_memory.core.pose import heading
from sdrn_memory.inputs.layout import Layout, Stored
from sdrn_memory.inputs.options import Sample, Vector
from sdrn_memory.memory import Memory

_SAME_SPOT = 1.0  # m: about what a robot covers in the last second, which a crash may lose.
_SAME_HEADING = math.pi / 4
_ORIGIN = 0.25  # m
_BRISK = 2.0  # m/s, which any robot may reach between two samples.
_FASTEST = 70.0  # m/s
_LONGEST_DROPOUT = 30 * SECOND
_OPENING_SAMPLES = 100


class _Fix(NamedTuple):
    """`stamp` is None for one from before this run, or from before a jump of the clock."""

    stamp: int | None
    values: Vector


class MapKeeper:
    """Watches the weightiest place channel, and begins and enters the memory's maps.

    Args:
        before_change: Called while the old map is still the present one.
        on_map: Told why another map has begun.

    Attributes:
        channel: The name of the channel that is watched, or "".
        notice: Why the present map was begun, or "".
    """

    def __init__(
        self,
        memory: Memory,
        timeout: int,
        before_change: Callable[[], None],
        on_map: Callable[[str], None],
    ) -> None:
        self.channel = self.notice = ""
        self._memory, self._timeout = memory, timeout
        self._before_change, self._on_map = before_change, on_map
        self._layouts: list[Layout] = []
        self._last: _Fix | None = None
        self._leap: _Fix | None = None
        self._stopped_at: int | None = None  # The time of a last fix from before this run.
        self._speed = 0.0
        self._ends: dict[int, tuple[_Fix, int]] = {}  # Where, and when, each map was left.
        self._openings: dict[tuple[int, float, float], int] = {}
        self._samples_in_map = 0
        self._frame: str | None = None
        self._may_restart = False

    def watch(self, layouts: Sequence[Layout]) -> None:
        """Choose anew among these channels, at the next sample."""
        self._layouts = [layout for layout in layouts if layout.channel.kind == "place"]
        self._frame = None

    def forget_time(self) -> None:
        """The clock has jumped."""
        self._last, self._leap = self._last and self._last._replace(stamp=None), None
        self._stopped_at = None

    def check(self, stamp: int, sample: Sample) -> None:
        """Change to the map that this sample is in."""
        if self._frame is None:
            self._choose()
        if not self._may_restart or (values := sample.get(self.channel)) is None:
            return
        fix, last, leap = _Fix(stamp, values), self._last, self._leap
        if last and last.stamp is not None and stamp < last.stamp <= stamp + self._timeout:
            return  # It is only late.
        self._leap = None
        if last is None or self._goes_on(last, fix):
            self._follow(last, fix)
        elif (known := self._known_map(fix)) is not None:
            self._change(last, fix, known)
        elif (
            _at_origin(values)
            or not self._is_recent(leap or last, fix)
            or (leap and self._goes_on(leap, fix))
        ):
            self._change(last, fix, None)
        elif leap and _speed(last, leap) < _FASTEST > _speed(leap, fix):
            self._follow(leap, fix)
        else:
            self._leap = fix  # It may be a wild reading.

    def _choose(self) -> None:
        self._frame = ""
        if not self._layouts:
            return
        # It is the one whose positions the network makes its places of.
        order = [channel.name for channel in self._memory.network.channels]
        layout = min(self._layouts, key=lambda e: (-e.channel.weight, order.index(e.source.name)))
        self._frame, self._may_restart = _description(layout.stored), _may_restart(layout)
        memory = self._memory
        self._leave_retired_map(self._frame)
        present = memory.maps()[memory.map]
        if layout.source.name != self.channel:
            self.channel = layout.source.name
            values = memory.last_position(self.channel)
            self._last = None if values is None else _Fix(None, values)
            event = memory.present_event()
            self._stopped_at = event.end if event and event.map == memory.map else None
            was_forgotten = values is None and present.frame == self._frame != ""
            if was_forgotten and self._may_restart and memory.network.samples:
                memory.begin_map(self._frame)
        if self._frame and len(memory.maps()) == 1 and not (present.frame or present.positions):
            memory.begin_map(self._frame)  # This only names it.

    def _leave_retired_map(self, frame: str) -> None:
        """A pose in another frame that takes the place of the old one is in another map."""
        memory, names = self._memory, {layout.source.name for layout in self._layouts}
        present = memory.maps()[memory.map]
        is_retired = bool(present.positions) and names.isdisjoint(present.positions)
        if frame and present.frame not in ("", frame) and is_retired:
            self._before_change()
            if known := [each.id for each in memory.maps() if each.frame == frame]:
                memory.enter_map(known[-1])
            else:
                memory.begin_map(frame)

    def _is_recent(self, last: _Fix, fix: _Fix) -> bool:
        return last.stamp is not None and 0 <= (fix.stamp or 0) - last.stamp <= self._timeout

    def _goes_on(self, last: _Fix, fix: _Fix) -> bool:
        elapsed = 0 if last.stamp is None else (fix.stamp or 0) - last.stamp
        if not self._is_recent(last, fix):
            if _at_origin(fix.values):
                # That is where odometry starts, so only a robot that stood just so goes on.
                return _distance(last.values, fix.values) <= _SAME_SPOT and not _turned(last, fix)
            if last.stamp is None and self._has_driven_on(last, fix):
                return True
            elapsed *= 0 < elapsed <= _LONGEST_DROPOUT
        reach = _SAME_SPOT + max(2 * self._speed, _BRISK) * elapsed / SECOND
        return _distance(last.values, fix.values) <= reach

    def _has_driven_on(self, last: _Fix, fix: _Fix) -> bool:
        """Whether, while nobody listened, it came from its last position, not from the origin."""
        if self._stopped_at is None:
            return False
        elapsed = (fix.stamp or 0) - self._stopped_at
        reach = _SAME_SPOT + _BRISK * elapsed / SECOND
        driven, from_origin = _distance(last.values, fix.values), math.hypot(*fix.values[:2])
        is_likelier = driven < from_origin and elapsed <= _LONGEST_DROPOUT
        return driven <= reach and (is_likelier or from_origin > reach)

    def _follow(self, last: _Fix | None, fix: _Fix) -> None:
        stamp, values = fix.stamp or 0, fix.values
        if last and (speed := _speed(last, fix)) < _FASTEST:
            self._speed = speed
        if self._samples_in_map < _OPENING_SAMPLES:
            self._samples_in_map += 1
            self._openings[stamp, values[0], values[1]] = self._memory.map
        self._last = fix

    def _known_map(self, fix: _Fix) -> int | None:
        """The map of a recording that is played again, or one that wild readings interrupted."""
        if (key := (fix.stamp or 0, fix.values[0], fix.values[1])) in self._openings:
            return self._openings[key]
        for id_, (end, left_at) in reversed(self._ends.items()):
            if 0 <= (fix.stamp or 0) - left_at <= _LONGEST_DROPOUT and self._goes_on(end, fix):
                return id_
        return None

    def _change(self, last: _Fix, fix: _Fix, known: int | None) -> None:
        memory = self._memory
        if known != memory.map:
            self._before_change()
            if not _at_origin(fix.values):
                self._ends[memory.map] = last, fix.stamp or 0
            elif known is None:
                self._ends.clear()
            if known is None:
                memory.begin_map(self._frame or "")
                self._samples_in_map = 0
            else:
                self._ends.pop(known, None)
                memory.enter_map(known)
            self.notice = (
                f"{self._frame} does not go on from its last position, which is "
                f"{_distance(last.values, fix.values):.1f} m away, so this is map {memory.map}; "
                "earlier places stay recallable, but are not matched by position. If the robot "
                f"always starts at one spot, set channels.{self.channel}.same_origin"
            )
            self._on_map(self.notice)
        self._speed = 0.0
        self._follow(None, fix)


def _may_restart(layout: Layout) -> bool:
    frame, message_type = layout.stored.get("frame_id", ""), layout.stored.get("type", "")
    return is_odometry(frame, message_type) and not layout.source.same_origin


def _description(stored: Stored) -> str:
    if origin := stored.get("facts", {}).get("origin"):
        return f"gps {origin[0]:.7f} {origin[1]:.7f}"
    return stored.get("frame_id", "")


def _distance(a: Vector, b: Vector) -> float:
    return math.hypot(a[0] - b[0], a[1] - b[1])


def _speed(earlier: _Fix, later: _Fix) -> float:
    elapsed = 0 if earlier.stamp is None else (later.stamp or 0) - earlier.stamp
    return _distance(earlier.values, later.values) * SECOND / elapsed if elapsed > 0 else math.inf


def _at_origin(values: Vector) -> bool:
    return math.hypot(values[0], values[1]) <= _ORIGIN


def _turned(a: _Fix, b: _Fix) -> bool:
    first, second = heading(np.array([a.values, b.values], np.float64))
    return bool(abs(np.angle(np.exp(1j * (first - second)))) > _SAME_HEADING)
