"""Places are the communities of the graph that the robot has driven.

Their quality is that of the constant Potts model (Traag, Van Dooren and Nesterov, 2011): a link
within a place earns its weight, and each pair of cells in it costs a little. The model has no
global scale, so a larger world leaves old places alone. A wall cuts the links, and a door weakens
one: a room is a dead end that the robot has left by the way it came in.
"""

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints, Mask
from sdrn_memory.networks.arrays import DISCRETE, VECTOR
from sdrn_memory.networks.cells import CellTable
from sdrn_memory.networks.robust.constants import Constants
from sdrn_memory.networks.robust.grouping.communities import compact, improved, louvain
from sdrn_memory.networks.robust.grouping.graph import edges, summed
from sdrn_memory.networks.robust.records import UNFILED, positions

_NEAR = 2.0  # Cells within so many radii are linked too, if at most four links lie between them.
_USUAL_CONTRAST = 3.0  # Up to this many times the usual, a change along a link is no border.
_LEAST_ROOM_CELLS = 4
_ONE_VISIT = 3  # The times that it takes the robot into most of a room's cells: in, across and out.


def affinities(
    table: CellTable, slots: Ints, constants: Constants, stretch: float
) -> tuple[Floats, Floats, Ints]:
    """For each two cells, their link's weight and the cost of one place; and each cell's room."""
    axes = positions(table)[slots].T
    squares = np.sum([np.subtract.outer(axis, axis) ** 2 for axis in axes], axis=0) / stretch**2
    first, second, _ = edges(table, slots)
    driven = summed(first, second, np.ones(len(first)), len(slots)) > 0
    around = (driven + np.eye(len(slots))).astype(np.float32)
    around = np.linalg.matrix_power(around, 4)
    links = np.triu(driven | (around > 0) & (squares < (_NEAR * constants.cell_radius) ** 2), 1)
    weights = np.zeros(links.shape)
    ends = np.nonzero(links)
    degrees = (table.records["links"][slots] >= 0).sum(axis=1)
    is_here = slots == table.arrays.counters["last"][0] - 1
    rooms = _rooms(driven, degrees, is_here, squares < (2 * constants.place_length) ** 2)
    weights[ends] = 1 - _contrast(table, slots, *ends)
    weights[rooms[:, None] != rooms] *= constants.door
    costs = constants.place_cost * (1 + squares / constants.place_length**2)
    return weights + weights.T, costs, rooms


def regrouped(
    table: CellTable, slots: Ints, constants: Constants, stretch: float, inertia: float
) -> Ints:
    """A partition of these cells: their places, changed wherever that gains more than `inertia`."""
    weights, costs, rooms = affinities(table, slots, constants, stretch)
    categories = table.records["category"][slots]
    # A room shows only as the robot leaves it, so the ids given on that visit may be corrected.
    once = np.bincount(rooms + 1, np.where(table.records["visits"][slots] > _ONE_VISIT, 1, -1)) < 0
    inertias = np.where((rooms >= 0) & once[rooms + 1], 0.0, inertia)
    parts = np.unique(categories, return_inverse=True)[1]
    if (newborn := categories == UNFILED).any():
        # Ending a place at the frontier, not later in its middle, keeps the ids already given true.
        costs[newborn] *= 1 + constants.lookahead
        costs[:, newborn] *= 1 + constants.lookahead
        inertias[newborn] = 0
    affinity, each = weights - costs, np.arange(len(slots))
    parts = improved(affinity, parts, each, inertias)
    parts = improved(affinity, parts, compact(louvain(affinity) * len(slots) + parts), inertias)
    parts = improved(affinity, parts, parts, inertias / 2)  # An absorbed id still resolves.
    return louvain(((weights != 0) & (parts[:, None] == parts)).astype(np.float64))


def _rooms(driven: Mask, degrees: Ints, is_here: Mask, is_near: Mask) -> Ints:
    """For each cell in a small dead end, the outermost junction that cuts it off; else -1."""
    # Earth the robot's cell and the links that lead elsewhere, and feed a current into a cell: all
    # that lies behind it is then at its potential.
    earthed = np.maximum(degrees, driven.sum(axis=1)) + is_here + 1e-9
    potentials = np.linalg.inv(np.diag(earthed) - driven)
    behind = potentials > (1 - 1e-4) * potentials.diagonal()[:, None]
    behind &= ~behind.T
    sizes = behind.sum(axis=1) * (degrees > 2) * (is_near | ~behind).all(axis=1)
    claims = behind * np.where(sizes >= _LEAST_ROOM_CELLS, sizes, 0)[:, None]
    return np.where(claims.any(axis=0), claims.argmax(axis=0), -1)


def _contrast(table: CellTable, slots: Ints, first: Ints, second: Ints) -> Floats:
    """How much the other channels weaken each link: by their weight, where they change sharply."""
    net, total = table.arrays, np.zeros(len(first))
    place = net.options["place"][0]
    for index, channel in enumerate(net.channels):
        if index != place and channel["weight"] and channel["size"] and not channel["axes"]:
            values = net.rows[slots, channel["start"] : channel["start"] + channel["size"]]
            steps = np.nan_to_num(values[first] - values[second], copy=False)
            if channel["kind"] == DISCRETE:
                sharp = steps.any(axis=1)
            else:
                if channel["kind"] == VECTOR:
                    steps /= np.abs(steps).max(axis=0, initial=1e-300)
                squares = np.einsum("ij,ij->i", steps, steps)
                usual = max(squares.sum() / max(1, len(squares)), 1e-300)
                sharp = np.clip(squares / (_USUAL_CONTRAST * usual) - 1, 0, 1)
            total += sharp * channel["weight"] / net.channels["weight"][place]
    return total / 2
