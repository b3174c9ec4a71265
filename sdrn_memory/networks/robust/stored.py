"""Taking up a stored state: checking it, and making cells of format 1's categories."""

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.networks.arrays import COUNTERS, Contents
from sdrn_memory.networks.cells import CellTable, Schema, stored_contents
from sdrn_memory.networks.results import State
from sdrn_memory.networks.robust import world
from sdrn_memory.networks.robust.constants import MAX_LINKS
from sdrn_memory.networks.robust.editing import append, new_cells
from sdrn_memory.networks.robust.records import (
    APART,
    ASIDE,
    FINAL,
    SCHEMA,
    STATISTICS,
    UNKNOWN,
    YOUNG,
    positions,
    work_vectors,
)
from sdrn_memory.networks.union_find import UnionFind

# A format 1 row has a count, a mean and a variance in each channel. Its state is not used.
_FORMAT_1 = Schema(
    np.dtype([("id", np.int64), ("label", np.int64), ("count", np.int64), ("gap", np.float64)]),
    np.dtype([*COUNTERS, ("unused", np.float64, 4)]),
    SCHEMA.options,
    lambda channel, size: (1 + 2 * size, 17 * size + 2),
)
_MEAN = -2  # As `completed`: the cell still holds a format 1 category's mean.
_ADOPTED_CELLS = 64  # For a category without places.


def checked(state: State) -> tuple[Contents, UnionFind]:
    """The contents and cell ids of a format 2 state, if the kernels can work with them."""
    cells, _, counters, blocks = contents = stored_contents(SCHEMA, state)
    slots = np.concatenate([cells["links"].ravel(), counters["last"] - 1, counters["trail"] - 1])
    lengths = np.append(cells["lengths"], cells["step"])
    if not (
        ((slots >= -1) & (slots < len(cells))).all()
        and ((lengths >= 0) & (lengths <= APART)).all()
        and (cells["category"] >= 0).all()
        and (cells["map"] >= ASIDE).all()
        and not np.isinf(blocks).any()
    ):
        raise ValueError("the stored cells hold impossible values")
    merges = np.array(state.cell_merges, np.int64).reshape(-1, 2)
    return contents, UnionFind("cell", cells["id"], merges, int(counters["next_cell"][0]))


def upgraded(state: State) -> tuple[Contents, UnionFind]:
    """A cell for each category of a format 1 state, at its mean and under its id."""
    old = stored_contents(_FORMAT_1, state)
    sizes = [channel.size for channel in state.channels if channel.size]
    rows = np.split(old.rows, np.cumsum([1 + 2 * size for size in sizes]), axis=1)
    boxes = np.split(old.state, np.cumsum([17 * size + 2 for size in sizes]))
    means, blocks = [old.rows[:, :0]], [np.empty(0)]
    for size, block, box in zip(sizes, rows, boxes, strict=False):
        means.append(block[:, 1 : 1 + size])
        blocks.append(_statistics(block, box[size : 2 * size] - box[:size]))
    cells = new_cells(old.cells["id"], old.cells["id"], old.cells["count"])
    cells["completed"] = _MEAN
    counters = np.zeros(1, SCHEMA.counters)
    counters["samples"], counters["scaled"] = state.samples, len(cells) * _ADOPTED_CELLS
    counters["next_id"] = counters["next_cell"] = state.next_id
    # A grown memory's scale is final, so that its ids stay.
    counters["stage"] = FINAL if len(cells) >= world.LEAST_CATEGORIES else YOUNG
    counters["lived"], counters["misled"] = state.samples, True
    counters["swept"], counters["established"] = counters["scaled"], len(cells)
    contents = Contents(cells, np.hstack(means), counters, np.concatenate(blocks))
    return contents, UnionFind("cell", cells["id"], state.merges, state.next_id)


def _statistics(block: Floats, extent: Floats) -> Floats:
    """A channel's `STATISTICS`, from each category's count, mean and variance in it."""
    if not len(seen := block[~np.isnan(block[:, 0])]):
        return np.full((len(STATISTICS) + 1) * len(extent), np.nan)
    shares, (means, variances) = seen[:, 0] / seen[:, 0].sum(), np.hsplit(seen[:, 1:], 2)
    centre = shares @ means
    variance = shares @ (variances + (means - centre) ** 2)
    return np.concatenate([centre, extent, variance, np.zeros(len(extent)), extent * np.nan])


def adopt(table: CellTable, categories: Ints, packed: Floats, counts: Ints) -> Ints:
    """Make cells of a format 1 memory's events, within their categories; give each one's cell."""
    place, located = table.arrays.options["place"][0], np.zeros(len(packed), np.bool_)
    if place >= 0:
        located = ~np.isnan(packed[:, table.arrays.channels["start"][place]])
    slots = np.full(len(packed), -1)
    for category in np.unique(categories[categories >= 0]).tolist():
        own = np.flatnonzero(categories == category)
        first = table.slots_of([category])[0]
        if table.records["completed"][first] == _MEAN:
            start = own[located[own].argmax()]
            table.rows[first] = np.where(np.isnan(packed[start]), table.rows[first], packed[start])
            table.records["completed"][first] = UNKNOWN
        if len(placed := own[located[own]]):
            slots[placed] = _by_position(table, category, packed[placed])
        if len(others := own[~located[own]]):
            slots[others] = _by_values(table, category, packed[others])
        # The first cell began with the category's whole count.
        totals, gains = table.records["count"], np.bincount(slots[own], counts[own], len(table))
        gains[first] = 0
        least = (gains > 0) & (totals == 0)
        spare = max(0, totals[first] - 1 - least.sum())
        gains = least + ((gains - least) * min(1, spare / max(1, (gains - least).sum()))).astype(
            np.int64
        )
        totals += gains
        totals[first] = max(1, totals[first] - gains.sum())
    _link_in_turn(table, slots[located & (slots >= 0)])
    table.all_changed = True
    return np.where(slots >= 0, np.append(table.records["id"], -1)[slots], -1)


def _by_position(table: CellTable, category: int, packed: Floats) -> Ints:
    """A cell for each square of a grid."""
    place, side = (
        table.arrays.channels[table.arrays.options["place"][0]],
        table.arrays.options["radius"][0],
    )
    members = np.flatnonzero(
        (table.records["category"] == category) & ~np.isnan(positions(table)[:, 0])
    )
    points = np.vstack([positions(table)[members], packed[:, place["start"] :][:, : place["axes"]]])
    _, firsts, squares = np.unique(
        np.floor(points / side), axis=0, return_index=True, return_inverse=True
    )
    slots, new = np.append(members, 0)[firsts.clip(max=len(members))], firsts >= len(members)
    slots[new] = append(table, category, packed[firsts[new] - len(members)])
    table.records["map"][slots], table.records["linked"][slots], table.records["entry"][slots] = (
        0,
        0,
        False,
    )
    found: Ints = slots[squares.ravel()[len(members) :]]
    return found


def _by_values(table: CellTable, category: int, packed: Floats) -> Ints:
    """Cells for some of the rows, evenly spread, and the nearest for each."""
    members = np.flatnonzero(table.records["category"] == category)
    chosen = added = members[:0]
    if (room := _ADOPTED_CELLS - len(members)) > 0:
        chosen = np.unique(np.linspace(0, len(packed) - 1, room + 1).astype(np.int64))[1:]
        chosen = chosen[np.unique(np.nan_to_num(packed[chosen]), axis=0, return_index=True)[1]]
        members = np.append(members, added := append(table, category, packed[chosen]))
    factors, origin = work_vectors(table.arrays)[0], table.rows[members[0]]
    factors = np.where(factors.any(), factors, 1)
    cells, points = (
        np.nan_to_num((rows - origin) * factors) for rows in (table.rows[members], packed)
    )
    found: Ints = members[((cells**2).sum(axis=1) - 2 * points @ cells.T).argmin(axis=1)]
    found[chosen] = added
    return found


def _link_in_turn(table: CellTable, slots: Ints) -> None:
    """Link the cells of consecutive events, as the robot drove between them."""
    pairs = np.unique(np.sort(np.column_stack([slots[:-1], slots[1:]]), axis=1), axis=0)
    links, reach = table.records["links"], table.arrays.options["reach"][0]
    for first, second in pairs[pairs[:, 0] != pairs[:, 1]].tolist():
        if np.linalg.norm(positions(table)[first] - positions(table)[second]) <= reach:
            for slot, other in ((first, second), (second, first)):
                if (
                    other not in links[slot]
                    and (used := np.count_nonzero(links[slot] >= 0)) < MAX_LINKS
                ):
                    links[slot, used] = other
