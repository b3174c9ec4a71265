"""A simulated building: six rooms with doors on a corridor, and a lidar's view of it."""

from itertools import pairwise

import numpy as np

from sdrn_memory.core.arrays import Floats

Point = tuple[float, float]

# The middle of each room, in metres. Its door is in line with that, on the corridor.
ROOMS: dict[str, Point] = {
    "dock": (2.25, 2.0),
    "store": (6.75, 2.0),
    "workshop": (11.25, 2.0),
    "lab": (11.25, 8.0),
    "office": (6.75, 8.0),
    "kitchen": (2.25, 8.0),
}
CORRIDOR_Y = 5.0
DOOR_WIDTH = 1.0
WALL_THICKNESS = 0.12


def door_x(x: float) -> float:
    """Where the nearest doors are, along the corridor."""
    return min((middle for middle, _ in ROOMS.values()), key=lambda middle: abs(middle - x))


def outline(*corners: Point) -> Floats:
    """The walls from corner to corner, each as x0, y0, x1, y1."""
    return np.array([(*start, *end) for start, end in pairwise(corners)])


def rectangle(x0: float, y0: float, x1: float, y1: float) -> Floats:
    return outline((x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0))


def box(x: float, y: float, side: float = 0.5) -> Floats:
    """The sides of a box that is centred there."""
    return rectangle(x - side / 2, y - side / 2, x + side / 2, y + side / 2)


def _walls() -> Floats:
    doors = sorted({x for x, _ in ROOMS.values()})
    ends = [0.0, *(x + side * DOOR_WIDTH / 2 for x in doors for side in (-1, 1)), 13.5]
    half = WALL_THICKNESS / 2
    pieces = np.reshape(ends, (-1, 2))
    along_corridor = [(x0, y - half, x1, y + half) for x0, x1 in pieces for y in (4.0, 6.0)]
    between_rooms = [(x - half, y, x + half, y + 4) for x in (4.5, 9.0) for y in (0.0, 6.0)]
    furniture = [
        *((0.0, 0.0, 0.5, 1.0), (4.5, 0.0, 4.9, 3.0), (9.8, 0.0, 12.8, 0.5), (13.0, 6.5, 13.5, 10)),
        *((5.0, 9.4, 6.4, 10.0), (7.2, 9.4, 8.6, 10.0), (0.0, 7.0, 0.6, 10.0), (2.5, 9.5, 4.5, 10)),
    ]
    # The outer wall is open at the corridor's west end.
    outer = outline((0, 4), (0, 0), (13.5, 0), (13.5, 10), (0, 10), (0, 6))
    solids = [*along_corridor, *between_rooms, *furniture]
    return np.vstack([outer, *(rectangle(*each) for each in solids)])


WALLS = _walls()


def cast_beams(walls: Floats, origin: Floats, angles: Floats) -> Floats:
    """The range to the nearest wall at each angle, or infinity.

    Solves origin + range·beam = wall start + along·wall for each beam and wall.
    """
    beam_x, beam_y = np.cos(angles)[:, None], np.sin(angles)[:, None]
    start_x, start_y = (walls[:, :2] - origin).T
    wall_x, wall_y = (walls[:, 2:] - walls[:, :2]).T
    with np.errstate(divide="ignore", invalid="ignore"):
        crossing = beam_x * wall_y - beam_y * wall_x
        ranges = (start_x * wall_y - start_y * wall_x) / crossing
        along = (start_x * beam_y - start_y * beam_x) / crossing
    hits = (ranges > 0) & (np.abs(along - 0.5) <= 0.5 + 1e-9)
    nearest: Floats = np.where(hits, ranges, np.inf).min(axis=1)
    return nearest
