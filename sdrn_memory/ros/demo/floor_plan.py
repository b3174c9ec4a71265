"""A small simulated world for the demo: four rooms, and what a robot senses in them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from sdrn_memory.core.arrays import Floats

# x0, y0, x1, y1 in metres: the outer walls, the inner ones with their doors, and some furniture.
WALLS = np.array(
    [
        *([0, 0, 12, 0], [12, 0, 12, 8], [12, 8, 0, 8], [0, 8, 0, 0]),
        *([5, 0, 5, 1.3], [5, 2.7, 5, 5.3], [5, 6.7, 5, 8]),
        *([0, 4, 1.3, 4], [2.7, 4, 9.3, 4], [10.7, 4, 12, 4]),
        *([7, 0.8, 9, 0.8], [6.5, 7.2, 8, 7.2], [0.6, 5, 0.6, 7]),
    ]
)
ROOMS = {"dock": (2.5, 2.0), "workshop": (8.5, 2.0), "store": (8.5, 6.0), "kitchen": (2.5, 6.0)}
ROUTE = np.array([[2.0, 2.0], [10.0, 2.0], [10.0, 6.0], [2.0, 6.0], [2.0, 2.0]])
STEP_METRES = 0.1
BEAMS = 72
APPEARANCE_SIZE = 16


@dataclass(frozen=True)
class Reading:
    position: Floats
    heading: float
    ranges: Floats  # a full turn, from straight behind
    appearance: Floats


class FloorPlan:
    """The same rooms for every seed; the seed sets the sensor noise."""

    def __init__(self, seed: int = 0) -> None:
        self._noise = np.random.default_rng(seed)
        self._looks = np.random.default_rng(0).normal(size=(len(ROOMS), APPEARANCE_SIZE))

    def lap(self) -> Iterator[Reading]:
        for start, end in pairwise(ROUTE):
            leg = end - start
            steps = round(float(np.linalg.norm(leg)) / STEP_METRES)
            for position in np.linspace(start, end, steps, endpoint=False):
                yield self.sense(position, float(np.arctan2(leg[1], leg[0])))

    def sense(self, position: Floats, heading: float) -> Reading:
        # The view blends the rooms, the nearest most.
        distances = np.linalg.norm(np.array(list(ROOMS.values())) - position, axis=1)
        blend = np.exp(-distances)
        look = blend @ self._looks / blend.sum()
        return Reading(
            position + self._noise.normal(0, 0.02, 2),
            heading,
            _cast_beams(position, heading) + self._noise.normal(0, 0.02, BEAMS),
            look + self._noise.normal(0, 0.02, APPEARANCE_SIZE),
        )


def _cast_beams(position: Floats, heading: float) -> Floats:
    """Solve position + range·beam = wall start + along·wall, and keep each beam's nearest hit."""
    angles = heading + np.linspace(-np.pi, np.pi, BEAMS, endpoint=False)
    beam_x, beam_y = np.cos(angles)[:, None], np.sin(angles)[:, None]
    start_x, start_y = (WALLS[:, :2] - position).T
    wall_x, wall_y = (WALLS[:, 2:] - WALLS[:, :2]).T
    with np.errstate(divide="ignore", invalid="ignore"):
        crossing = beam_x * wall_y - beam_y * wall_x
        ranges = (start_x * wall_y - start_y * wall_x) / crossing
        along = (start_x * beam_y - start_y * beam_x) / crossing
    hits = (ranges > 0) & (np.abs(along - 0.5) <= 0.5 + 1e-9)
    nearest: Floats = np.where(hits, ranges, np.inf).min(axis=1)
    return nearest
