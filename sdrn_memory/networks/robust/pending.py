"""The work that the learning kernel leaves to Python, of which a sample waits for one piece."""

import numpy as np

from sdrn_memory.networks.cells import CellTable
from sdrn_memory.networks.robust import scale, takeover, world
from sdrn_memory.networks.robust.constants import Constants
from sdrn_memory.networks.robust.distances import keep_borders, link_each
from sdrn_memory.networks.robust.grouping.grouper import Grouper
from sdrn_memory.networks.robust.records import (
    NEW_DIMENSION,
    NOWHERE,
    REGROUP,
    RESCALE,
    UNFILED,
    UNLINKED,
)

_QUICK_CELLS = 100  # So few are both scaled and regrouped while one sample waits.


def work_off(table: CellTable, grouper: Grouper, constants: Constants) -> bool:
    """Rescale and regroup after a sample; false if there was no need."""
    counters, pending = table.arrays.counters[0], int(table.arrays.report["pending"][0])
    table.ids.issue_up_to(int(counters["next_cell"]))
    is_outlying = table.records["outlying"][counters["last"] - 1]
    if is_outlying or pending & RESCALE:
        took_back = takeover.take_back(table, constants)
        if takeover.gives_way(table, grouper, constants, at_once=took_back) or took_back:
            pending |= RESCALE
    slot = int(counters["last"]) - 1
    cell = table.records[slot]
    # A wild reading does none of the world's work, which would change what comes of it.
    sweeps = counters["sweep"] and not cell["outlying"]
    if not (sweeps or pending & (NEW_DIMENSION | RESCALE | REGROUP)):
        return False
    if pending & NEW_DIMENSION:
        scale.widen(table, slot, constants)
        cell["linked"] = UNLINKED
        link_each(table.arrays, np.array([slot]))
    _plan_sweep(
        table, grouper, constants, bool(pending & RESCALE and world.refresh(table, constants))
    )
    if pending & REGROUP:
        may_wait = cell["category"] != UNFILED and cell["map"] == NOWHERE
        if may_wait and pending & RESCALE and scale.world_size(table) > _QUICK_CELLS:
            grouper.make_due(table.records["category"] == cell["category"])
        else:
            grouper.regroup_latest()
    elif sweeps and not pending & RESCALE:
        grouper.sweep()
    return True


def _plan_sweep(table: CellTable, grouper: Grouper, constants: Constants, rescaled: bool) -> None:
    """What was a category of a small world may be a detail of a larger one."""
    counters, size = table.arrays.counters[0], scale.world_size(table)
    if rescaled or size > (1 + constants.hysteresis) * counters["swept"]:
        counters["swept"] = size
        chosen = (table.records["map"] == NOWHERE) & (table.records["outlying"] == 0)
        if not rescaled:
            keep_borders(table.arrays, chosen)
        grouper.make_due(chosen)
