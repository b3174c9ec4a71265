"""From a spanning tree to a linkage matrix, and from that to groups."""

import math
from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.jit import kernel, lean_kernel

# A branch's contrast is the mean, over its samples, of log(height of its split / core distance).
FAINT_CONTRAST = 0.23  # In two dimensions; less in more, where distances even out.
CLEAR_CONTRAST = 0.52  # In a sheet, the branch is then about three times as dense as the split.


# Of a node of the tree. The first four are sums over its samples.
_BRANCH = np.dtype(
    [
        ("mass", np.float64),
        ("thinness", np.float64),
        ("core_logs", np.float64),
        ("joining_logs", np.float64),
        ("contrast", np.float64),
        ("below", np.float64),  # The stability of the best choice of branches under it, or -1.
        ("distinct", np.bool_),
        ("clear", np.bool_),
    ],
    align=True,
)


@lean_kernel
def root_of(parents: Ints, member: int) -> int:
    """Union-find, with path halving."""
    while parents[member] != member:
        parents[member] = parents[parents[member]]
        member = parents[member]
    return member


def linkage_of(edges: Ints, heights: Floats) -> Floats:
    """SciPy's linkage matrix for the edges of a spanning tree, given by rising height."""
    linkage = np.column_stack([edges, heights, heights])
    _join(np.ascontiguousarray(edges), np.arange(2 * len(edges) + 1), linkage)
    return linkage


@kernel
def _join(edges: Ints, parents: Ints, linkage: Floats) -> None:
    count = len(edges) + 1
    for step in range(count - 1):
        first, second = root_of(parents, edges[step, 0]), root_of(parents, edges[step, 1])
        parents[first] = parents[second] = count + step
        linkage[step, 0], linkage[step, 1], linkage[step, 3] = (
            min(first, second),
            max(first, second),
            0,
        )
        for node in (first, second):
            linkage[step, 3] += linkage[node - count, 3] if node >= count else 1


@kernel
def inherit(linkage: Floats, groups: Ints) -> None:
    """Give each node below one that has a group (not -1) that group."""
    for step in range(len(linkage) - 1, -1, -1):
        group = groups[len(linkage) + 1 + step]
        if group >= 0:
            groups[int(linkage[step, 0])] = groups[int(linkage[step, 1])] = group


def choose_branches(
    linkage: Floats, masses: Floats, cores: Floats, thinness: Floats, least_mass: float, width: int
) -> Ints:
    """The nodes to take as groups: each one's own number, and -1 for the others.

    A split counts if both sides have `least_mass` and more than faint contrast. It is always made
    if both have clear contrast. Otherwise it is made if the samples stay together longer in the
    sides than in their parent, in log height: HDBSCAN's excess of mass.

    `thinness` is 1 in a sheet of samples and 2 along a thread, where chance leaves wider gaps.
    """
    nodes, groups = np.zeros(2 * len(masses) - 1, _BRANCH), np.full(2 * len(masses) - 1, -1)
    nodes["contrast"], nodes["below"], leaves = -np.inf, -1, nodes[: len(masses)]
    leaves["mass"], leaves["thinness"] = masses, masses * thinness
    leaves["core_logs"] = leaves["joining_logs"] = masses * np.log(cores)
    _choose(linkage, nodes, float(least_mass), FAINT_CONTRAST * min(1, 2 / width), groups)
    return groups


@kernel
def _choose(linkage: Floats, nodes: Any, least_mass: float, faint: float, groups: Ints) -> None:
    for step in range(len(linkage)):
        node, level = nodes[len(linkage) + 1 + step], math.log(linkage[step, 2])
        sides = int(linkage[step, 0]), int(linkage[step, 1])
        for side in sides:
            branch = nodes[side]
            node.mass += branch.mass
            node.thinness += branch.thinness
            node.core_logs += branch.core_logs
            if branch.mass >= least_mass:
                branch.contrast = level - branch.core_logs / branch.mass
                branch.distinct = branch.contrast > faint or branch.below >= 0
                allowance = min(max(branch.thinness / branch.mass, 1.0), 2.0)
                branch.clear = branch.contrast > CLEAR_CONTRAST * allowance
        node.joining_logs = node.mass * level
        first, second = nodes[sides[0]], nodes[sides[1]]
        if first.distinct and second.distinct:
            node.below = np.inf if first.clear and second.clear else 0
            for side in sides:
                stability = nodes[side].mass * level - nodes[side].joining_logs
                if stability >= nodes[side].below:
                    groups[side] = side
                node.below += max(stability, nodes[side].below)
            continue
        if second.distinct or (not first.distinct and first.contrast < second.contrast):
            first, second = second, first
        if first.mass >= least_mass:  # It carries on, and the other side trickles into it.
            node.joining_logs, node.below = first.joining_logs + second.mass * level, first.below


@kernel
def adopt_strays(edges: Ints, groups: Ints, parents: Ints) -> None:
    """Give each leaf of group -1 the first group that it reaches along edges of rising height.

    `parents` starts as the leaves' own numbers.
    """
    for step in range(len(edges)):
        first, second = root_of(parents, edges[step, 0]), root_of(parents, edges[step, 1])
        if groups[first] < 0:
            parents[first] = second
        elif groups[second] < 0:
            parents[second] = first
    for leaf in range(len(groups)):
        groups[leaf] = groups[root_of(parents, leaf)]
