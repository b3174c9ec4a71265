"""Grouping for cells without a position.

A category is cut into pieces, the communities of its cells' neighbour graph. The pieces and the
neighbouring categories are then joined wherever the `criteria` find no reason to keep them apart.
"""

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints, Mask
from sdrn_memory.networks.cells import CellTable
from sdrn_memory.networks.robust import scale
from sdrn_memory.networks.robust.constants import MAX_LINKS, Constants
from sdrn_memory.networks.robust.grouping.communities import compact, louvain
from sdrn_memory.networks.robust.grouping.criteria import CRITERIA, MEMBER, agglomerate
from sdrn_memory.networks.robust.grouping.graph import edges, summed
from sdrn_memory.networks.robust.grouping.points import (
    STEPS_ACROSS,
    in_groups,
    is_noise,
    noise_budget,
)
from sdrn_memory.networks.robust.records import APART, FARTHEST, SCATTERED, YOUNG, work_vectors

_RANK_WEIGHTS = np.arange(1.0, MAX_LINKS + 1) ** -0.5  # A nearer neighbour counts more.
_DEGREE = 2 * _RANK_WEIGHTS.sum()
_TINY_VALUES = 4096  # In the cells of a category that is too small to divide.
# These bound the time that a sample waits.
_NEIGHBOUR_CELLS_READ = 48
_MOST_NODES = 200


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
    joined, scatters, noisy = _joined(
        table, slots, groups, own, spacings, links, constants, looseness
    )

    # A category that takes most of the samples has cells to spare, however narrow it seems.
    lived = max(table.arrays.counters["lived"][0], 1)
    shares = np.bincount(joined[groups], cells["count"][slots])[joined] / lived
    # One that is too small to divide, as a halt is, has none: they would shrink the scale.
    steps = STEPS_ACROSS * _median(cells["step"][slots[:own]])
    tiny = scatters < min(steps, looseness * constants.smallest_gap / constants.separation**2)
    shares = np.maximum(np.sqrt(scatters), 2 * shares * ~tiny).clip(max=1)
    budgets = constants.cells_per_category * shares
    budgets[tiny] = budgets[tiny].clip(max=_TINY_VALUES // table.packer.width)
    if noisy:
        budgets = budgets.clip(max=noise_budget(table))
    cells["budget"][slots[:own]] = np.maximum(budgets, MAX_LINKS + 1)[pieces]
    cells["entry"][slots[:own]] = False
    # The links lead from any cell of a small piece into the others of its part.
    starts = np.where(np.bincount(pieces)[pieces] > MAX_LINKS, pieces, -1 - joined[pieces])
    cells["entry"][slots[np.unique(starts, return_index=True)[1]]] = True
    return compact(_outvoted(joined[groups], own, first, second, weights))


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
    groups = groups[read]
    points, squares, sums = in_groups(table, slots[read], slots[0], groups)
    steps, nearest = table.records["step"][slots[read]], table.records["lengths"][slots[read], 0]
    members, counts = np.zeros(len(read), MEMBER), np.bincount(groups)
    members["group"], members["own"], members["spacing"] = groups, read < own, spacings[read]
    members["square"], members["stands_for"] = squares, (sizes / counts)[groups]
    members["samples"] = table.records["count"][slots[read]]
    members["stride"] = np.sqrt(np.minimum(steps, 4 * _median(steps)))
    products = points @ (sums / counts[:, None]).T

    *_, weights, resolutions = work_vectors(table.arrays)
    world_size = max(scale.world_size(table), len(slots))
    noisy = table.arrays.counters["stage"][0] == YOUNG and 4 * len(slots) > world_size
    noisy &= 2 * own > len(slots) or len(points) < 2 * noise_budget(table)
    # In a plane, things in rows and columns would pass for noise.
    dimensions = np.count_nonzero(sums.any(axis=0))
    noisy = bool(noisy and dimensions > 2 and is_noise(points, _median(steps)))
    widest = FARTHEST if table.records["outlying"][slots[0]] else SCATTERED
    criteria = (
        constants.separation,
        looseness * constants.smallest_gap,
        looseness * constants.largest_gap,
        looseness,
        weights @ resolutions,
        min(_median(nearest), _median(steps), widest) / 2 * (len(slots) > 2),
        constants.modularity / looseness * _DEGREE / world_size,
        noisy,
        dimensions,
        _DEGREE / 2,
        constants.hysteresis,
        constants.least_valley,
    )
    agglomerate(members, products, links, np.zeros_like(links), np.array([criteria], CRITERIA))
    joined, after = np.zeros(len(sizes), np.int64), members["group"]
    joined[groups] = after
    scatters = (members["square"] - products[np.arange(len(read)), after]).clip(0)
    return joined, np.bincount(after, scatters)[joined] / np.bincount(after)[joined], noisy


def _outvoted(parts: Ints, own: int, first: Ints, second: Ints, weights: Floats) -> Ints:
    """The partition, with each of the first `own` cells moved where most of its links lead."""
    count = parts.max() + 1
    votes = np.bincount(first * count + parts[second], weights, len(parts) * count)
    votes += np.bincount(second * count + parts[first], weights, len(votes))
    votes = votes.reshape(-1, count)[:own]
    outvoted = votes.max(axis=1) > 2 * votes[np.arange(own), parts[:own]]
    outvoted &= np.bincount(parts)[parts[:own]] > MAX_LINKS  # A smaller part must link outward.
    parts[:own] = np.where(outvoted, votes.argmax(axis=1), parts[:own])
    return parts


def _median(values: Floats) -> float:
    return float(np.sort(values)[len(values) // 2])
