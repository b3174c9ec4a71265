"""s-DRN's grouping criteria, for groups of cells without a position.

Two groups stay apart if their centres are far (distance), or if they do not overlap along the line
between their centres (IoU) and are not both within a small part of the world (size).
"""

import math

import numpy as np

from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.jit import inner_kernel, lean_kernel
from sdrn_memory.networks.arrays import Records
from sdrn_memory.networks.robust.constants import MAX_LINKS

MEMBER = np.dtype(
    [
        ("group", np.int64),
        ("own", np.float64),  # 1 in the category that is being regrouped.
        ("square", np.float64),  # Of its distance from the origin.
        ("stride", np.float64),  # Its usual distance from the sample before.
        ("spacing", np.float64),  # The logarithm of its longest link, to the base of the fence.
        ("samples", np.float64),
        ("stands_for", np.float64),  # How many cells, if only some are read.
    ]
)
CRITERIA = np.dtype(
    [
        ("separation", np.float64),
        ("smallest_gap", np.float64),
        ("largest_gap", np.float64),
        ("looseness", np.float64),
        ("resolution", np.float64),  # The squared distance that does not matter.
        ("scatter", np.float64),  # What to assume of groups too small to show their own.
        ("chance_links", np.float64),  # Between two cells, under modularity's null model.
        ("is_noise", np.float64),
        ("dimensions", np.float64),
        ("few_links", np.float64),  # Those of one cell. Fewer are evidence even in noise.
        ("hysteresis", np.float64),
        ("least_valley", np.float64),
    ]
)
# Noise alone parts centres by the scatter over the sizes, and halves of itself by 1.27 mean square
# steps. A gap must be this many times either.
_ABOVE_CHANCE = 1.5
# How far few links may make up for a shallow valley, beyond a factor of 1. With more than this,
# uniform noise in a plane falls apart.
_TRUST_FOR_WIDTH, _TRUST_FOR_DIMENSION = 0.15, 0.25
_CELLS_AT_A_GAP = 3  # Across a true gap there are fewer links than so many cells have.


@inner_kernel
def _moments(
    members: Records, products: Floats, group: int, other: int
) -> tuple[float, float, float, float, float, float, float, float]:
    """A group's size and the sums that `_evidence` needs, projected on the line to the other."""
    size = along = squares = scatter = strides = spacing = cells = own = 0.0
    for i in range(len(members)):
        member = members[i]
        if member.group == group:
            projection = products[i, group] - products[i, other]
            size, along, squares = size + 1, along + projection, squares + projection**2
            scatter, strides = scatter + member.square - products[i, group], strides + member.stride
            spacing, cells, own = (
                spacing + member.spacing,
                cells + member.stands_for,
                own + member.own,
            )
    squares = max(squares - along**2 / size, 0.0)
    return (
        size,
        along / size,
        squares,
        max(scatter, 0.0),
        strides,
        spacing / size,
        cells,
        own / size,
    )


@inner_kernel
def _doubt_of_centre(members: Records, group: int, size: float, own: float, pooled: float) -> float:
    """How far a group's centre is off by chance, squared. A lone cell's samples bear it out."""
    if size == 1:
        for member in members:
            if member.group == group:
                return float(pooled / member.samples)
    return own / (size - 1) / size


@inner_kernel
def _evidence(
    members: Records, products: Floats, a: int, b: int, links: float, criteria: Records
) -> float:
    """Above 1 if two groups are to be apart. `products` has each member times each centre."""
    rule = criteria[0]
    size_a, along_a, squares_a, scatter_a, strides_a, spacing_a, cells_a, own_a = _moments(
        members, products, a, b
    )
    size_b, along_b, squares_b, scatter_b, strides_b, spacing_b, cells_b, own_b = _moments(
        members, products, b, a
    )
    gap, size = along_a + along_b, size_a + size_b
    if own_a + own_b == 0:
        return np.inf
    if gap <= rule.resolution:
        return 0.0
    scatter, step = (
        (scatter_a + scatter_b + rule.scatter) / (size - 1),
        ((strides_a + strides_b) / size) ** 2,
    )
    chance = _doubt_of_centre(members, a, size_a, scatter_a, scatter)
    chance += _doubt_of_centre(members, b, size_b, scatter_b, scatter)
    signal = max(gap - _ABOVE_CHANCE * chance, 0.0)
    step *= _ABOVE_CHANCE * (1 + MAX_LINKS / min(size_a, size_b) ** 2)  # Noise has tails.
    far = math.sqrt(signal / (rule.largest_gap + rule.looseness * step))

    pooled = (squares_a + squares_b) / gap / max(size - 2, 1.0) + rule.resolution / 4 + 1e-12 * gap
    width = math.sqrt((squares_a / gap + pooled) / size_a) + math.sqrt(
        (squares_b / gap + pooled) / size_b
    )
    # Few points in few dimensions leave gaps by chance.
    flatness = pooled / max(scatter, pooled)
    doubt = math.sqrt(flatness / min(size_a, size_b))
    valley = 2 * signal / math.sqrt(gap) / width / (rule.separation * (1 + doubt))
    # A shallow valley will do where the graph is nearly cut, and a deep one is asked where not.
    links = max(links, 1e-9)
    cut = max(math.sqrt(rule.chance_links * cells_a * cells_b / links), 0.5)
    # But along a line or in a plane, any cloud's graph is nearly cut. Only a true gap counts there.
    severed = (1 - flatness) * rule.few_links / links
    if rule.is_noise:
        cut = min(cut, max(1.0, severed)) / (1 + flatness**2 / 2)
    else:
        valley = max(valley, rule.least_valley)
        if step > scatter:  # A smooth stream is to be cut into stretches all the same.
            trust = _TRUST_FOR_WIDTH * (1 / flatness - 1)
            trust += _TRUST_FOR_DIMENSION * (rule.dimensions - 2)
            cut = min(cut, max(1 + trust, _CELLS_AT_A_GAP * severed))
    valley *= cut
    if abs(spacing_a - spacing_b) > 1:
        valley = np.inf
    valley = min(valley, rule.separation) * min(1.0, math.sqrt((gap + scatter) / rule.smallest_gap))

    together = own_a > 0.5 and own_b > 0.5
    return float(max(valley, far) * (1 - rule.hysteresis if together else 1 + rule.hysteresis))


@lean_kernel
def agglomerate(
    members: Records, products: Floats, links: Floats, evidence: Floats, criteria: Records
) -> None:
    """Join groups while some pair has evidence below 1; first that with the least for each link.

    `evidence` starts as zeros. Its diagonal marks the groups that have been absorbed.
    """
    count, joined = len(links), -1
    while True:
        first, second, least = -1, -1, np.inf
        for a in range(count):
            for b in range(a + 1, count):
                if evidence[a, a] == 0 and evidence[b, b] == 0:
                    if joined in (-1, a, b):
                        evidence[a, b] = _evidence(members, products, a, b, links[a, b], criteria)
                    if evidence[a, b] < 1 and evidence[a, b] / (links[a, b] + 1) < least:
                        first, second, least = a, b, evidence[a, b] / (links[a, b] + 1)
        if first < 0:
            return
        kept = gone = 0
        for member in members:
            kept += member.group == first
            if member.group == second:
                gone, member.group = gone + 1, first
        for i in range(len(members)):
            products[i, first] += gone / (kept + gone) * (products[i, second] - products[i, first])
        for other in range(count):
            links[first, other] = links[other, first] = links[first, other] + links[second, other]
        joined, evidence[second, second] = first, 1
