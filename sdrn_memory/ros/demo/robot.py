"""A simulated differential-drive robot with a lidar, drifting odometry and a localiser."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from sdrn_memory.core.arrays import Floats
from sdrn_memory.ros.demo.floor_plan import CORRIDOR_Y, ROOMS, WALLS, Point, box, cast_beams, door_x

PATROL = (*list(ROOMS)[1:], "dock")
STEP_SECONDS = 0.1
SPEED = 0.6  # m/s
TURN_RATE = 1.5  # rad/s
ARRIVAL_METRES = 0.2
LIDAR_AHEAD = 0.1  # of base_link, in metres
BEAM_ANGLES = np.linspace(-math.pi, math.pi, 360, endpoint=False)
RANGE_MAX = 12.0

# Standard deviations, in metres and radians.
RANGE_NOISE = 0.01
WAYPOINT_NOISE = 0.08
LOCALISER_NOISE = (0.02, 0.02, 0.005)
DRIFT_PER_STEP = (0.002, 0.002, 0.0005)


@dataclass(frozen=True)
class Reading:
    pose: Floats  # x, y and yaw on the map, as the localiser has them
    drift: Floats  # the same for the origin of the odometry
    ranges: Floats

    @property
    def odometry(self) -> tuple[float, float, float]:
        """The pose as seen from that origin."""
        x, y, yaw = (self.pose - self.drift).tolist()
        cos, sin = math.cos(self.drift[2]), math.sin(self.drift[2])
        return cos * x + sin * y, cos * y - sin * x, yaw


class Robot:
    """It starts in the dock. No two laps are quite the same."""

    def __init__(self, seed: int = 0, step_seconds: float = STEP_SECONDS) -> None:
        self._step_seconds = step_seconds
        self._random = np.random.default_rng(seed)
        self._pose = np.array([*ROOMS["dock"], 0.0])
        self._drift = np.zeros(3)
        self._walls = WALLS

    def put_down_box(self, x: float, y: float) -> None:
        self._walls = np.vstack([self._walls, box(x, y)])

    def restart_odometry(self) -> None:
        self._drift = self._pose

    def go_to(self, x: float, y: float) -> Iterator[Reading]:
        """From the middle of a room, along the corridor, to a point in another."""
        out_x, in_x = (door_x(each) for each in (self._pose[0], x))
        yield from self.drive([(out_x, CORRIDOR_Y), (in_x, CORRIDOR_Y), (in_x, y), (x, y)])

    def visit(self, room: str) -> Iterator[Reading]:
        """Go to a room, once round it, and back to its middle."""
        x, y = ROOMS[room]
        corners = [(x + dx, y + dy) for dx, dy in ((1, 1), (1, -1), (-1, -1), (-1, 1))]
        yield from self.go_to(x, y)
        yield from self.drive([*corners, (x, y)])

    def drive(self, waypoints: Iterable[Point]) -> Iterator[Reading]:
        for waypoint in waypoints:
            goal = self._random.normal(waypoint, WAYPOINT_NOISE)
            while math.dist(goal, self._pose[:2]) > ARRIVAL_METRES:
                self._step_toward(goal)
                yield self.sense()

    def sense(self) -> Reading:
        x, y, yaw = self._pose
        lidar = np.array([x + LIDAR_AHEAD * math.cos(yaw), y + LIDAR_AHEAD * math.sin(yaw)])
        ranges = self._random.normal(cast_beams(self._walls, lidar, yaw + BEAM_ANGLES), RANGE_NOISE)
        ranges[ranges > RANGE_MAX] = math.inf
        return Reading(self._random.normal(self._pose, LOCALISER_NOISE), self._drift, ranges)

    def _step_toward(self, goal: Floats) -> None:
        x, y, yaw = self._pose
        error = math.remainder(math.atan2(goal[1] - y, goal[0] - x) - yaw, math.tau)
        yaw += math.copysign(min(abs(error), TURN_RATE * self._step_seconds), error)
        # It slows down to turn.
        metres = SPEED * self._step_seconds * max(math.cos(error), 0.0) ** 4
        self._pose = np.array([x + metres * math.cos(yaw), y + metres * math.sin(yaw), yaw])
        self._drift = self._random.normal(self._drift, DRIFT_PER_STEP)
