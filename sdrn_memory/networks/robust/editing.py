"""Changes to cells that no sample makes: forgetting, a new kind, and moving a map."""

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.networks.arrays import EMBEDDING, Records
from sdrn_memory.networks.cells import CellTable
from sdrn_memory.networks.robust import scale
from sdrn_memory.networks.robust.constants import MAX_LINKS, Constants
from sdrn_memory.networks.robust.distances import join
from sdrn_memory.networks.robust.grouping.graph import close_up_links
from sdrn_memory.networks.robust.records import (
    APART,
    ASIDE,
    CELL,
    NOWHERE,
    UNKNOWN,
    UNLINKED,
    positions,
    work_vectors,
)


def append(table: CellTable, category: int, rows: Floats) -> Ints:
    """Add cells with these values, no samples and no links; give their slots."""
    table.make_room(len(rows) + 1)
    counters, slots = table.arrays.counters[0], len(table) + np.arange(len(rows))
    ids = counters["next_cell"] + np.arange(len(rows))
    table.arrays.cells[slots] = new_cells(ids, category, 0)
    table.arrays.rows[slots], table.arrays.changed[slots] = rows, True
    counters["size"] += len(rows)
    counters["next_cell"] += len(rows)
    table.ids.issue_up_to(int(counters["next_cell"]))
    return slots


def new_cells(ids: Ints, categories: Ints | int, counts: Ints | int) -> Records:
    cells = np.zeros(len(ids), CELL)
    cells["id"], cells["category"], cells["count"], cells["map"] = ids, categories, counts, NOWHERE
    cells["born"] = cells["completed"] = UNKNOWN
    cells["linked"], cells["links"], cells["lengths"] = UNLINKED, -1, APART
    cells["entry"], cells["budget"] = ids == categories, MAX_LINKS
    return cells


def reseed(table: CellTable, slots: Ints, packed: Floats, counts: Ints, owners: Ints) -> None:
    """Give each cell the values of the nearest of the rows that it owns, and their count."""
    cells, factors, order = table.records, work_vectors(table.arrays)[0], np.argsort(owners)
    starts, stops = owners[order].searchsorted([slots, slots + 1])
    for slot, start, stop in zip(slots, starts, stops, strict=True):
        own = order[start:stop]
        offsets = np.nan_to_num((packed[own] - table.rows[slot]) * factors)
        lacking = np.isnan(packed[own]).sum(axis=1)
        table.rows[slot] = packed[own[np.lexsort((np.abs(offsets).sum(axis=1), lacking))[0]]]
        cells["count"][slot] = counts[own].sum()
    cells["born"][slots] = cells["completed"][slots] = UNKNOWN
    cells["linked"][slots[cells["map"][slots] < 0]] = UNLINKED
    table.arrays.changed[slots] = True
    close_up_links(table)


def rescale(table: CellTable, constants: Constants) -> None:
    """Take the scale from the cells as they now are. One that was final does not grow."""
    counters, old = table.arrays.counters[0], scale.statistics(table)
    scaled = counters["scaled"] + counters["inliers"]
    table.arrays.changed[: len(table)] |= table.records["outlying"] > 0
    table.records["outlying"] = table.records["map"] == ASIDE
    scale.measure(table, constants)
    counters["stage"] *= len(table) > 0
    if counters["stage"]:
        new = scale.statistics(table)
        grown = new["extent"] > old["extent"]
        scale.set_statistics(table, {key: np.where(grown, old[key], new[key]) for key in new})
        counters["scaled"] = min(scaled, counters["scaled"])
        scale.derive(table)


def follow_kinds(table: CellTable) -> None:
    """Bring cells that were made under other kinds, or from events, in line with the channels."""
    cells, net = table.records, table.arrays
    for channel in net.channels[net.channels["kind"] == EMBEDDING]:
        values = table.rows[:, channel["start"] : channel["start"] + channel["size"]]
        norms = np.sqrt(np.einsum("ij,ij->i", values, values))
        raw = np.flatnonzero((np.abs(norms - 1) > 1e-9) & (norms > 0))
        values[raw] /= norms[raw, None]
        net.changed[raw] = True
    if net.options["place"][0] >= 0:
        places = positions(table)
        found = np.flatnonzero((cells["map"] < 0) & ~np.isnan(places[:, 0]))
        links = cells["links"][found]
        near = np.linalg.norm(places[links] - places[found, None], axis=2) <= net.options["reach"]
        cells["links"][found], cells["lengths"][found] = np.where(near, links, -1), APART
        cells["map"][found], cells["linked"][found] = net.options["map"], 0
        cells["entry"][found], net.changed[found] = False, True
        placeless = cells["map"] < 0
        cells["links"][placeless[:, None] & np.isin(cells["links"], found)] = -1
        close_up_links(table)


def lay_over(table: CellTable, slots: Ints, onto: int) -> None:
    """Put cells in another map, each linked to the cells there that it lies on."""
    from scipy.spatial import KDTree  # Slow to import, and seldom needed.

    targets, places = np.flatnonzero(table.records["map"] == onto), positions(table)
    table.records["map"][slots] = onto
    radius = table.arrays.options["radius"][0]
    for slot, near in zip(
        slots, KDTree(places[targets]).query_ball_point(places[slots], radius), strict=True
    ):
        for target in targets[near]:
            join(table.arrays, slot, target)
