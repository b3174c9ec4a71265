"""Grouping for cells without a position.

A category is cut into pieces, the communities of its cells' neighbour graph. The pieces and the
neighbouring categories are then joined wherever the `criteria` find no reason to keep them apart.
"""

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints, Mask
from sdrn_memory.networks.arrays import DISCRETE
from sdrn_memory.networks.cells import CellTable
from sdrn_memory.networks.robust import world
from sdrn_memory.networks.robust.constants import MAX_LINKS, Constants
from sdrn_memory.networks.robust.grouping.communities import compact, louvain
from sdrn_memory.networks.robust.grouping.criteria import CRITERIA, MEMBER, agglomerate
from sdrn_memory.networks.robust.grouping.graph import edges, summed
from sdrn_memory.networks.robust.records import APART, FARTHEST, YOUNG, work_vectors

_RANK_WEIGHTS = np.arange(1.0, MAX_LINKS + 1) ** -0.5  # A nearer neighbour counts more.
_DEGREE = 2 * _RANK_WEIGHTS.sum()
# These bound the time that a sample waits.
_NEIGHBOUR_CELLS_READ = 48
_MOST_NODES = 200
_NOISE_VALUES = 32_768
_MOST_PROBES = 128
_PROBE_VALUES = 2048


def regrouped(
    table: CellTable, slots: Ints, own: int, constants: Constants, looseness: float
) -> Ints:
    """A partition of these cells, in which the first `own`, one category, may have parted.

    Those cells are also given their budget, and one in each piece becomes an entry.
    """
    cells = table.records
    first, second, ranks = edges(table, slots)
    lengths = cells["lengths"][slots]
    longest = np.where(lengths < APART, lengths, 0).max(axis=1)
    spacings = np.log(longest + 1e-300) / np.log(constants.fence**2)
    weights = _RANK_WEIGHTS[ranks] * (np.abs(spacings[first] - spacings[second]) <= 1)
    # A few cells that are close, and far from all else, must be a piece although they link out.
    leaps = (lengths[:own, 1:] > constants.fence * lengths[:own, :-1]) & (lengths[:own, 1:] < APART)
    leaps &= lengths[:own, 1:] > looseness * constants.largest_gap
    reach = np.full(len(slots), -1.0)
    reach[:own] = np.where(leaps, lengths[:own, :-1], np.inf).min(axis=1)
    inner = lengths[first, ranks] <= np.minimum(reach[first], reach[second])
    pieces = _pieces(first[inner], second[inner], weights[inner], ranks[inner] == 0, own)
    categories = cells["category"][slots]
    groups = np.cumsum(np.diff(categories, prepend=categories[0]) != 0) + pieces.max()
    groups[:own] = pieces
    links = summed(groups[first], groups[second], weights, groups.max() + 1)
    joined, scatters, is_noise = _joined(
        table, slots, groups, own, spacings, links, constants, looseness
    )

    # A category that takes most of the samples has cells to spare, however narrow it seems.
    lived = max(table.arrays.counters["lived"][0], 1)
    shares = np.bincount(joined[groups], cells["count"][slots])[joined] / lived
    budgets = constants.cells_per_category * np.maximum(np.sqrt(scatters), 2 * shares).clip(max=1)
    if is_noise:
        budgets = budgets.clip(max=_noise_budget(table))
    cells["budget"][slots[:own]] = np.maximum(budgets, MAX_LINKS + 1)[pieces]
    cells["entry"][slots[:own]] = False
    # The links lead from any cell of a small piece into the others of its part.
    starts = np.where(np.bincount(pieces)[pieces] > MAX_LINKS, pieces, -1 - joined[pieces])
    cells["entry"][slots[np.unique(starts, return_index=True)[1]]] = True
    return compact(_outvoted(joined[groups], own, first, second, weights))


def scaled(table: CellTable, slots: Ints, origin: int) -> Floats:
    """Cells as points around another, between which the squared distance is the network's."""
    net, start = table.arrays, table.rows[origin]
    shares = net.channels["weight"] * (net.channels["kind"] != DISCRETE)
    shares *= ~np.isnan(start[net.channels["start"]]) * (net.channels["size"] > 0)
    roots = np.repeat(np.sqrt(shares / (shares.sum() or 1)), net.channels["size"])
    factors = work_vectors(net)[0] * roots
    used = slice(None) if factors.all() else np.flatnonzero(factors)
    points: Floats = net.rows[slots][:, used]
    points -= start[used]
    with np.errstate(over="ignore", invalid="ignore"):
        points *= factors[used]
        if not np.vdot(points, points) < FARTHEST:  # Or some cell lacks a channel.
            points = np.nan_to_num(points).clip(-(FARTHEST**0.5), FARTHEST**0.5)
    return points


def _pieces(first: Ints, second: Ints, weights: Floats, is_nearest: Mask, count: int) -> Ints:
    """The communities of greatest modularity; or single cells, if nearly all are linked."""
    nodes = np.arange(count)
    if 2 * count <= MAX_LINKS:
        return nodes
    if count > _MOST_NODES:  # Each goes with its nearest, down to a pair that are each other's.
        nodes[first[is_nearest]] = second[is_nearest]
        roots = nodes
        for _ in range(4):
            roots = roots[roots]
        nodes = compact(np.minimum(roots, nodes[roots]))
    links = summed(nodes[first], nodes[second], weights, nodes.max() + 1)
    degrees = links.sum(axis=1)
    links -= np.outer(degrees, degrees / max(degrees.sum(), 1))
    return louvain(links)[nodes]


def _joined(
    table: CellTable,
    slots: Ints,
    groups: Ints,
    own: int,
    spacings: Floats,
    links: Floats,
    constants: Constants,
    looseness: float,
) -> tuple[Ints, Floats, bool]:
    """For each group, the one that it joins and their variance; and whether all is noise."""
    sizes, turns = np.bincount(groups), np.arange(len(slots))
    read = np.flatnonzero((turns < own) | (turns % -(-sizes // _NEIGHBOUR_CELLS_READ)[groups] == 0))
    points, groups = scaled(table, slots[read], slots[0]), groups[read]
    steps, nearest = table.records["step"][slots[read]], table.records["lengths"][slots[read], 0]
    members, counts = np.zeros(len(read), MEMBER), np.bincount(groups)
    members["group"], members["own"], members["spacing"] = groups, read < own, spacings[read]
    members["square"], members["stands_for"] = (
        np.einsum("ij,ij->i", points, points),
        (sizes / counts)[groups],
    )
    members["samples"] = table.records["count"][slots[read]]
    members["stride"] = np.sqrt(np.minimum(steps, 4 * _median(steps)))
    averaging = (groups == np.arange(len(sizes))[:, None]) / counts[:, None]
    products = points @ (averaging @ points).T

    *_, weights, resolutions = work_vectors(table.arrays)
    world_size = max(world.size(table), len(slots))
    is_noise = table.arrays.counters["stage"][0] == YOUNG and 4 * len(slots) > world_size
    is_noise &= 2 * own > len(slots) or len(points) < 2 * _noise_budget(table)
    is_noise = is_noise and _is_noise(points, _median(steps))
    criteria = (
        constants.separation,
        looseness * constants.smallest_gap,
        looseness * constants.largest_gap,
        looseness,
        weights @ resolutions,
        min(_median(nearest), _median(steps), 2) / 2 * (len(slots) > 2),
        constants.modularity / looseness * _DEGREE / world_size,
        is_noise,
        _DEGREE / 2,
        constants.hysteresis,
        constants.least_valley,
    )
    agglomerate(members, products, links, np.zeros_like(links), np.array([criteria], CRITERIA))
    joined, after = np.zeros(len(sizes), np.int64), members["group"]
    joined[groups] = after
    scatters = (members["square"] - products[np.arange(len(read)), after]).clip(0)
    return joined, np.bincount(after, scatters)[joined] / np.bincount(after)[joined], is_noise


def _noise_budget(table: CellTable) -> int:
    """Wide noise costs much room, and shows as noise in few cells."""
    return max(_NEIGHBOUR_CELLS_READ, _NOISE_VALUES // table.packer.width)


def _is_noise(points: Floats, step: float) -> bool:
    """Whether points lie no closer together than they would with their dimensions shuffled.

    Modularity finds communities even in a parked robot's noise, if that is all there is.
    """
    count, size = points.shape
    if count <= MAX_LINKS or not size:
        return True
    squares, mean = np.einsum("ij,ij->i", points, points), points.mean(axis=0)
    if 4 * step < squares.mean() - mean @ mean:  # The stream is smooth.
        return False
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
    return bool(ratios.mean() <= min(size / 2, 3) * ratios.std() / np.sqrt(probes))


def _neighbourhoods(
    probes: Floats, points: Floats, squares: Floats, skip: int
) -> tuple[Ints, Floats]:
    """Each probe's nearest point, and the log of its mean square to the four after `skip`."""
    lengths = squares - 2 * probes @ points.T
    few = np.sort(np.partition(lengths, skip + 3, axis=1)[:, : skip + 4], axis=1)[:, skip:]
    mean = few.mean(axis=1) + np.einsum("ij,ij->i", probes, probes)
    return lengths.argmin(axis=1), np.log(np.maximum(mean, 1e-300))


def _outvoted(parts: Ints, own: int, first: Ints, second: Ints, weights: Floats) -> Ints:
    """The partition, with each of the first `own` cells moved where most of its links lead."""
    count = parts.max() + 1
    keys = np.concatenate([first * count + parts[second], second * count + parts[first]])
    votes = np.bincount(keys, np.concatenate([weights, weights]), len(parts) * count)
    votes = votes.reshape(-1, count)[:own]
    outvoted = votes.max(axis=1) > 2 * votes[np.arange(own), parts[:own]]
    outvoted &= np.bincount(parts)[parts[:own]] > MAX_LINKS  # A smaller part must link outward.
    parts[:own] = np.where(outvoted, votes.argmax(axis=1), parts[:own])
    return parts


def _median(values: Floats) -> float:
    return float(np.sort(values)[len(values) // 2])
