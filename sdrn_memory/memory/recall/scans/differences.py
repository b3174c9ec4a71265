"""Things that have come or gone, between a scan and the earlier scans from around there."""

import math
from typing import NamedTuple

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints, Mask
from sdrn_memory.core.jit import bind, kernel
from sdrn_memory.memory.recall.scans.lidar import Lidar

# All in metres. Further out, an error of a degree in the heading moves a wall too far to judge.
_REACH = 4.5
_WITNESS_REACH = 8.0
_POSE_ERROR = 0.1
_ON_SURFACE = 0.2
_WELL_PAST = 0.3
# Wider than a pair of legs. Less will do in wide sectors, which lose a thing's edges.
_LEAST_WIDTH, _LESS_PER_RADIAN = 0.32, 0.6
# A point is judged by the latest scans that had a view of it. A tenth of them may disagree.
_WITNESSES = 40
_DISSENT = 0.1
# If more than this share of a view differs, the pose or the scan is wrong, and not the world.
_MOST_CHANGED = 0.6
_LEAST_WITNESSES_OF_GONE, _LIKE_VIEW, _LEAST_SIZE_OF_GONE = 3, 1.0, 1.25


class Difference(NamedTuple):
    """A thing's middle, its width over the least that counts, and an earlier scan that differs."""

    middle: Floats
    size: float
    witness: int


class Scans(NamedTuple):
    """Rows of the sensor's x, y and yaw, and of `Lidar.ranges`."""

    poses: Floats
    ranges: Floats


def differences(lidar: Lidar, scans: Scans, present: int, earlier: Ints) -> list[Difference]:
    """What the `present` row shows where the `earlier` rows saw through, and the reverse.

    The earlier rows are given latest first.
    """
    offsets = scans.poses[earlier] - scans.poses[present]
    apart = np.hypot(offsets[:, 0], offsets[:, 1]) + np.abs(np.sin(offsets[:, 2] / 2)) * 2
    likest = int(earlier[apart.argmin()])
    found = []

    points, through, blocked, witnesses = _votes(lidar, scans, present, earlier, True)
    come = (through > 0) & (blocked <= _DISSENT * (through + blocked))
    if come.sum() > _MOST_CHANGED * np.count_nonzero(through + blocked):
        return []
    for beams, size in _things(lidar, points, scans.ranges[present], come):
        # One sector may hold only the edge of a wall, which no view from elsewhere can tell.
        if len(beams) > 1 or apart.min() < _LIKE_VIEW:
            witness = int(witnesses[beams[len(beams) // 2]])
            found.append(Difference(points[beams].mean(axis=0), size, witness))

    points, gone, kept, _ = _votes(lidar, scans, likest, np.array([present]), True)
    # One view is thin evidence of an absence: a partition cannot be seen end on.
    if 0 < gone.sum() <= _MOST_CHANGED * (gone + kept).sum() and apart.min() < _LIKE_VIEW:
        _, through, blocked, _ = _votes(lidar, scans, likest, earlier, False)
        solid = (blocked >= _LEAST_WITNESSES_OF_GONE) & (through <= _DISSENT * (through + blocked))
        for beams, size in _things(lidar, points, scans.ranges[likest], solid & (gone > 0)):
            if size >= _LEAST_SIZE_OF_GONE and len(beams) > 1:
                found.append(Difference(points[beams].mean(axis=0), size, likest))
    return found


def _votes(
    lidar: Lidar, scans: Scans, row: int, others: Ints, for_free: bool
) -> tuple[Floats, Ints, Ints, Ints]:
    return count_votes(*scans, lidar.first, lidar.step, lidar.all_round, row, others, for_free)


def _things(lidar: Lidar, points: Floats, ranges: Floats, marked: Mask) -> list[tuple[Ints, float]]:
    """The runs of marked beams that are wide enough, and their widths over the least."""
    beams = np.flatnonzero(marked)
    least = max(_LEAST_WIDTH - _LESS_PER_RADIAN * lidar.step, _LEAST_WIDTH / 2)
    if ranges[beams].sum() * lidar.step < least:
        return []
    # Start after the widest gap, so that a thing across the seam of a full circle stays whole.
    gaps = np.linalg.norm(points[beams] - points[np.roll(beams, 1)], axis=1)
    apart = gaps > _WELL_PAST + ranges[beams] * lidar.step
    beams, apart = (np.roll(each, -gaps.argmax()) for each in (beams, apart))
    runs = np.split(beams, np.flatnonzero(apart[1:]) + 1)
    sizes = [float(ranges[run].sum()) * lidar.step / least for run in runs]
    return [(run, size) for run, size in zip(runs, sizes, strict=True) if size >= 1]


@kernel
def count_votes(
    poses: Floats, ranges: Floats, first: float, step: float, all_round: bool,
    row: int, others: Ints, for_free: bool,
) -> tuple[Floats, Ints, Ints, Ints]:  # fmt: skip
    """Put a row's returns in the world, and look at each from the other rows in turn.

    Gives the points, how many saw through each, how many saw something there, and the latest that
    saw through. Counting stops once a point cannot be free, or unless `for_free`, occupied.
    """
    size = ranges.shape[1]
    points, votes = np.zeros((size, 2)), np.zeros((3, size), np.int64)
    through, blocked, witnesses = votes[0], votes[1], votes[2]
    against = blocked if for_free else through
    for k in range(size):
        own = ranges[row, k]
        if not 0 < own < _REACH:
            continue
        angle = poses[row, 2] + first + (k + 0.5) * step
        x, y = poses[row, 0] + own * math.cos(angle), poses[row, 1] + own * math.sin(angle)
        points[k, 0], points[k, 1] = x, y
        for other in others:
            dx, dy = x - poses[other, 0], y - poses[other, 1]
            distance = math.sqrt(dx * dx + dy * dy)
            sector = (math.atan2(dy, dx) - poses[other, 2] - first) % math.tau / step
            if not _POSE_ERROR < distance < _WITNESS_REACH or not (all_round or sector < size):
                continue
            spread = max(_POSE_ERROR / step, own / 2) / distance
            # The return lies anywhere across its sector, which from the side is nearer or further.
            depth = abs(dx * math.sin(angle) - dy * math.cos(angle)) / distance * own * step / 2
            clear, struck = True, False
            for beam in range(math.floor(sector - spread), math.floor(sector + spread) + 1):
                seen = ranges[other, beam % size] if all_round or 0 <= beam < size else 0.0
                clear &= seen > distance + _WELL_PAST + depth
                struck |= seen > 0 and abs(seen - distance) < _ON_SURFACE + depth
            if clear and not through[k]:
                witnesses[k] = other
            through[k] += clear
            blocked[k] += struck
            if through[k] + blocked[k] == _WITNESSES or against[k] > _DISSENT * _WITNESSES:
                break
    return points, through, blocked, witnesses


def warm_up() -> None:
    """Compile or load the kernel."""
    bind(count_votes, *np.zeros((2, 1, 1)), 0.0, 0.0, False, 0, np.zeros(1, np.int64), False)
