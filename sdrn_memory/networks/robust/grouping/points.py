"""Cells as points in the network's scale, and whether they are smooth, or mere noise."""

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.jit import sum_kernel
from sdrn_memory.networks.arrays import DISCRETE
from sdrn_memory.networks.cells import CellTable
from sdrn_memory.networks.robust.constants import MAX_LINKS
from sdrn_memory.networks.robust.records import FARTHEST, work_vectors

STEPS_ACROSS = 4  # The variance of a smooth stream is over this many times its squared step.
# These bound the time that a sample waits.
_LEAST_NOISE_CELLS, _NOISE_VALUES = 48, 32_768
_MOST_PROBES, _PROBE_VALUES = 128, 2048
_FARTHEST_OFFSET = FARTHEST**0.5


def scaled(table: CellTable, slots: Ints, origin: int) -> Floats:
    """Cells as points around another, between which the squared distance is the network's."""
    return in_groups(table, slots, origin, np.zeros(len(slots), np.int64))[0]


def in_groups(
    table: CellTable, slots: Ints, origin: int, groups: Ints
) -> tuple[Floats, Floats, Floats]:
    """The `scaled` points, their squared lengths, and the sum of each group's."""
    net, start = table.arrays, table.rows[origin]
    shares = net.channels["weight"] * (net.channels["kind"] != DISCRETE)
    shares *= ~np.isnan(start[net.channels["start"]]) * (net.channels["size"] > 0)
    roots = np.repeat(np.sqrt(shares / (shares.sum() or 1)), net.channels["size"])
    points, squares = np.empty((len(slots), len(start))), np.empty(len(slots))
    sums = np.zeros((groups.max() + 1, len(start)))
    _gather(net.rows, slots, start, work_vectors(net)[0] * roots, groups, points, squares, sums)
    return points, squares, sums


@sum_kernel
def _gather(
    rows: Floats, slots: Ints, origin: Floats, factors: Floats, groups: Ints,
    points: Floats, squares: Floats, sums: Floats,
) -> None:  # fmt: skip
    for at in range(len(slots)):
        row, point, total, square = rows[slots[at]], points[at], sums[groups[at]], 0.0
        for i in range(len(row)):
            offset = (row[i] - origin[i]) * factors[i]
            offset = offset if offset == offset else 0.0  # The cell lacks this channel.
            offset = min(max(offset, -_FARTHEST_OFFSET), _FARTHEST_OFFSET)
            point[i], total[i], square = offset, total[i] + offset, square + offset * offset
        squares[at] = square


def noise_budget(table: CellTable) -> int:
    """Wide noise costs much room, and shows as noise in few cells."""
    return max(_LEAST_NOISE_CELLS, _NOISE_VALUES // table.packer.width)


def is_smooth(points: Floats, step: float) -> bool:
    """Whether a stream with this usual squared step took many steps to cross the points."""
    mean = points.mean(axis=0)
    return bool(STEPS_ACROSS * step < np.vdot(points, points) / len(points) - mean @ mean)


def is_noise(points: Floats, step: float, margin: float = 0.0) -> bool:
    """Whether points lie no closer together than they would with their dimensions shuffled.

    Modularity finds communities even in a parked robot's noise, if that is all there is. `margin`
    is the logarithm of a ratio of squared distances that does not count.
    """
    if len(points) <= MAX_LINKS or not (varied := points.any(axis=0)).any():
        return True
    if is_smooth(points, step):
        return False
    points = points if varied.all() else points[:, varied]
    count, size = points.shape
    squares = np.einsum("ij,ij->i", points, points)
    probes = min(count, _MOST_PROBES, 2 * MAX_LINKS + _PROBE_VALUES // size)
    draws = np.random.default_rng(0).integers(count, size=(probes, size))
    nearest, shuffled = _neighbourhoods(points[draws, np.arange(size)], points, squares, 0)
    ratios = (
        shuffled
        - _neighbourhoods(points[np.arange(probes) * count // probes], points, squares, 1)[1]
    )
    # A faint difference shows better beside the nearest real point, which cancels the slope of the
    # density. But in many dimensions, one central point is the nearest to all.
    if size <= 2 * MAX_LINKS and ratios.mean() < np.log(2):
        ratios = shuffled - _neighbourhoods(points[nearest], points, squares, 1)[1]
    return bool(ratios.mean() <= max(min(size / 2, 3) * ratios.std() / np.sqrt(probes), margin))


def _neighbourhoods(
    probes: Floats, points: Floats, squares: Floats, skip: int
) -> tuple[Ints, Floats]:
    """Each probe's nearest point, and the log of its mean square to the four after `skip`."""
    lengths = squares - 2 * probes @ points.T
    few = np.sort(np.partition(lengths, skip + 3, axis=1)[:, : skip + 4], axis=1)[:, skip:]
    mean = few.mean(axis=1) + np.einsum("ij,ij->i", probes, probes)
    return lengths.argmin(axis=1), np.log(np.maximum(mean, 1e-300))
