"""The Louvain method (Blondel et al., 2008), on a small dense matrix of affinities.

An affinity is a link's weight less what the null model expects, so one routine serves modularity
and the constant Potts model. A partition's quality is the sum of the affinities within its parts.
"""

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints, Mask
from sdrn_memory.core.jit import lean_kernel

_LEAST_GAIN = 1e-9


@lean_kernel
def _move_nodes(affinity: Floats, parts: Ints, inertia: Floats, pull: Floats, waits: Mask) -> None:
    """As in the Leiden method, a node is looked at again only once a neighbour has moved."""
    moved = True
    while moved:
        moved = False
        for node in range(len(parts)):
            if not waits[node]:
                continue
            for part in range(len(pull)):
                pull[part] = 0.0
            for other in range(len(parts)):
                if other != node:
                    pull[parts[other]] += affinity[node, other]
            best, most = parts[node], pull[parts[node]] + inertia[node] + _LEAST_GAIN
            for part in range(len(pull)):
                if pull[part] > most:
                    best, most = part, pull[part] + _LEAST_GAIN
            if best != parts[node]:
                parts[node], moved = best, True
                for other in range(len(parts)):
                    waits[other] |= (affinity[node, other] > 0) & (parts[other] != best)
            waits[node] = False


@lean_kernel
def _add_up(matrix: Floats, parts: Ints, sums: Floats) -> None:
    for node in range(len(parts)):
        for other in range(len(parts)):
            sums[parts[node], parts[other]] += matrix[node, other]


def compact(parts: Ints) -> Ints:
    """The same partition, numbered from 0 without gaps."""
    return (np.cumsum(np.bincount(parts) > 0) - 1)[parts]


def between(matrix: Floats, parts: Ints) -> Floats:
    """The sums of a matrix over each pair of parts."""
    sums = np.zeros((parts.max() + 1,) * 2)
    _add_up(matrix, parts, sums)
    return sums


def improved(affinity: Floats, parts: Ints, units: Ints, inertia: Floats) -> Ints:
    """The partition after moving whole units, while a move gains more than their nodes' inertia.

    Each unit lies within one part. It may join another part, or start one.
    """
    moved = np.empty(units.max() + 1, np.int64)
    moved[units] = parts
    pull = np.empty(len(moved) + 1)
    _move_nodes(
        affinity if (units == np.arange(len(units))).all() else between(affinity, units),
        moved,
        np.bincount(units, inertia).view(np.float64),
        pull,
        np.ones(len(moved), np.bool_),
    )
    return compact(moved)[units]


def louvain(affinity: Floats) -> Ints:
    """A partition of high quality: move nodes, then move the parts that they form, and so on."""
    parts, count, inertia = np.arange(len(affinity)), -1, np.zeros(len(affinity))
    while count != (count := parts.max()):
        parts = improved(affinity, parts, parts, inertia)
    return parts
