"""From a spanning tree to a linkage matrix, and from that to groups."""

import math

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.jit import kernel
from sdrn_memory.networks.hierarchy.links import root_of

# A branch's contrast is the mean, over its samples, of log(height of its split / core distance).
FAINT_CONTRAST = 0.23  # In two dimensions; less in more, where distances even out.
CLEAR_CONTRAST = 0.52  # In a sheet, the branch is then about three times as dense as the split.


@kernel
def linkage_of(edges: Ints, heights: Floats) -> Floats:
    """SciPy's linkage matrix for the edges of a spanning tree, given by rising height."""
    count = len(edges) + 1
    parents, sizes, linkage = np.arange(2 * count - 1), np.ones(2 * count), np.empty((count - 1, 4))
    for step in range(count - 1):
        first, second = root_of(parents, edges[step, 0]), root_of(parents, edges[step, 1])
        parents[first] = parents[second] = count + step
        sizes[count + step] = sizes[first] + sizes[second]
        linkage[step, 0], linkage[step, 1] = min(first, second), max(first, second)
        linkage[step, 2], linkage[step, 3] = heights[step], sizes[count + step]
    return linkage


@kernel
def inherit(linkage: Floats, groups: Ints) -> None:
    """Give each node below one that has a group (not -1) that group."""
    for step in range(len(linkage) - 1, -1, -1):
        group = groups[len(linkage) + 1 + step]
        if group >= 0:
            groups[int(linkage[step, 0])] = groups[int(linkage[step, 1])] = group


@kernel
def choose_branches(
    linkage: Floats, masses: Floats, cores: Floats, thinness: Floats, least_mass: float, width: int
) -> Ints:
    """The nodes to take as groups: each one's own number, and -1 for the others.

    A split counts if both sides have `least_mass` and more than faint contrast. It is always made
    if both have clear contrast. Otherwise it is made if the samples stay together longer in the
    sides than in their parent, in log height: HDBSCAN's excess of mass.

    `thinness` is 1 in a sheet of samples and 2 along a thread, where chance leaves wider gaps.
    """
    count = len(masses)
    nodes, faint = 2 * count - 1, FAINT_CONTRAST * min(1, 2 / width)
    # Sums over each node's samples.
    mass, thin, core_logs, joining_logs = np.zeros((4, nodes))
    for leaf in range(count):
        mass[leaf], thin[leaf] = masses[leaf], masses[leaf] * thinness[leaf]
        core_logs[leaf] = joining_logs[leaf] = masses[leaf] * math.log(cores[leaf])
    contrast, groups = np.full(nodes, -np.inf), np.full(nodes, -1)
    distinct, clear = np.zeros((2, nodes), np.bool_)
    below = np.full(nodes, -1.0)  # The stability of the best choice of branches under a node.
    for step in range(count - 1):
        node, level = count + step, math.log(linkage[step, 2])
        first, second = int(linkage[step, 0]), int(linkage[step, 1])
        for sums in (mass, thin, core_logs):
            sums[node] = sums[first] + sums[second]
        joining_logs[node] = mass[node] * level
        for branch in (first, second):
            if mass[branch] >= least_mass:
                contrast[branch] = level - core_logs[branch] / mass[branch]
                distinct[branch] = contrast[branch] > faint or below[branch] >= 0
                allowance = min(max(thin[branch] / mass[branch], 1), 2)
                clear[branch] = contrast[branch] > CLEAR_CONTRAST * allowance
        if distinct[first] and distinct[second]:
            below[node] = np.inf if clear[first] and clear[second] else 0
            for branch in (first, second):
                stability = mass[branch] * level - joining_logs[branch]
                if stability >= below[branch]:
                    groups[branch] = branch
                below[node] += max(stability, below[branch])
        else:
            if (distinct[first], contrast[first]) < (distinct[second], contrast[second]):
                first, second = second, first
            if mass[first] >= least_mass:  # It carries on, and the other side trickles into it.
                joining_logs[node] = joining_logs[first] + mass[second] * level
                below[node] = below[first]
    return groups


@kernel
def adopt_strays(edges: Ints, groups: Ints) -> None:
    """Give each leaf of group -1 the first group that it reaches along edges of rising height."""
    parents = np.arange(len(groups))
    for step in range(len(edges)):
        first, second = root_of(parents, edges[step, 0]), root_of(parents, edges[step, 1])
        if groups[first] < 0:
            parents[first] = second
        elif groups[second] < 0:
            parents[second] = first
    for leaf in range(len(groups)):
        groups[leaf] = groups[root_of(parents, leaf)]
