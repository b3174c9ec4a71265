"""When other cells take the place of the world's, which the scale was taken from.

A parked robot's noise is a world of its own, in which all that follows is outlying. So are wild
readings at the very start, in which all that follows is a speck. The first gives way to the
outlying cells. The second is set aside, and learning begins again as if it had never come.
"""

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.networks.cells import CellTable
from sdrn_memory.networks.robust import scale, world
from sdrn_memory.networks.robust.constants import MAX_LINKS, Constants
from sdrn_memory.networks.robust.grouping import points
from sdrn_memory.networks.robust.grouping.graph import absorb, slots_in
from sdrn_memory.networks.robust.grouping.grouper import Grouper
from sdrn_memory.networks.robust.records import (
    APART,
    ASIDE,
    FINAL,
    JUMP,
    LONGEST_BURST,
    NOWHERE,
    SCATTERED,
    STALE,
    YOUNG,
    previous_part,
    work_vectors,
)

_BEYOND_DOUBT = 0.3  # A margin for the test for noise, which is made again and again.


def begin(table: CellTable, grouper: Grouper, constants: Constants) -> tuple[int, Ints, Floats]:
    """Set every cell aside, and the counters back, as the probe and the sample before are a speck.

    Gives that sample's slot, those of its category in the speck, and both samples.
    """
    counters = table.arrays.counters
    if table.records["outlying"][counters["last"][0] - 1]:
        _shrink_halt(table, grouper)
    net, cells, last = table.arrays, table.records, int(counters["last"][0]) - 1
    previous = np.concatenate([previous_part(net, channel) for channel in net.channels])
    samples = np.array([previous, work_vectors(net)[2]])
    own = np.flatnonzero(cells["category"] == cells["category"][last])
    reach = constants.fence**2 * _squares(table, samples[1:], previous)[0]
    speck = own[_squares(table, table.rows[own], previous) <= reach]
    cells["map"], cells["outlying"], cells["entry"], cells["due"] = ASIDE, True, False, 0
    net.changed[: len(table)], net.state[:] = True, np.nan
    lasting = counters[["size", "next_id", "samples", "next_cell"]].copy()
    counters[:] = 0
    counters[list(lasting.dtype.names or ())] = lasting
    scale.derive(table)
    return last, speck, samples


def take_back(table: CellTable, constants: Constants) -> bool:
    """Undo `begin` if the stream has gone about as far out as the cells set aside; true if so."""
    cells, counters = table.records, table.arrays.counters[0]
    if not len(aside := np.flatnonzero(cells["map"] == ASIDE)):
        return False
    centre, latest = work_vectors(table.arrays)[1], aside[cells["id"][aside].argmax()]
    sample, away = _squares(table, table.rows[[counters["last"] - 1, latest]], centre)
    if not away < (reach := constants.fence**2 * min(sample, APART)):
        return False
    aside = aside[_squares(table, table.rows[aside], centre) < reach]
    cells["map"][aside], cells["linked"][aside], cells["entry"][aside] = NOWHERE, STALE, True
    table.arrays.changed[aside] = True
    counters["lived"] += cells["count"][aside].sum()
    counters["misled"] = True
    return True


def gives_way(table: CellTable, grouper: Grouper, constants: Constants, at_once: bool) -> bool:
    """Give the outlying cells a say in the scale, if the stream lives among them; true if so.

    A world of one category gives way soon, or `at_once`. Any other outlasts a burst of wild
    readings, and noise out there. Outlying cells that outnumber it are left to `world.refresh`.
    """
    counters = table.arrays.counters[0]
    if counters["stage"] == FINAL:
        return False
    is_young = counters["stage"] == YOUNG
    has_left = at_once or len(_strays(table, np.clip(counters["scaled"], 1, MAX_LINKS)))
    if has_left and is_young and world.established(table) < 2:
        _shrink_halt(table, grouper)
    elif has_left and _dwarfs_world(table, _strays(table, LONGEST_BURST), constants):
        _shrink(table)
    elif len(outlying := scale.outlying_slots(table)) < max(counters["scaled"], 1) or (
        is_young and not points.is_smooth(*_latest(table, outlying))
    ):
        return False
    outlying = scale.outlying_slots(table)  # Shrinking moves slots.
    table.records["outlying"][outlying], table.arrays.changed[outlying] = False, True
    return True


def _squares(table: CellTable, rows: Floats, origin: Floats) -> Floats:
    """The sums of the rows' squared, scaled offsets from an origin."""
    factors = work_vectors(table.arrays)[0] * scale.weighted(table)
    with np.errstate(over="ignore"):
        squares: Floats = np.nansum(((rows - origin) * factors) ** 2, axis=1)
    return squares


def _strays(table: CellTable, count: int) -> Ints:
    """The outlying cells born in twice `count` samples, or none if they are fewer than `count`."""
    slots = scale.outlying_slots(table)
    recent: Ints = slots[table.records["born"][slots] > table.samples[0] - 2 * count]
    return recent if len(recent) >= count else recent[:0]


def _dwarfs_world(table: CellTable, slots: Ints, constants: Constants) -> bool:
    """Whether these cells are no noise, and the world is within a step of theirs, and small."""
    if not len(slots):
        return False
    scaled, step = _latest(table, slots)
    variances = scaled.var(axis=0)[scaled.any(axis=0)]
    return bool(
        step > JUMP
        and len(variances)
        and np.median(variances) * len(variances) > constants.fence**2
        and not points.is_noise(scaled, step, _BEYOND_DOUBT)
    )


def _latest(table: CellTable, slots: Ints) -> tuple[Floats, float]:
    """The latest of these cells as points, and their usual squared step."""
    slots = slots[np.argsort(table.records["id"][slots])][-points.noise_budget(table) :]
    return points.scaled(table, slots, slots[0]), float(np.median(table.records["step"][slots]))


def _shrink_halt(table: CellTable, grouper: Grouper) -> None:
    """Shrink a world that is nearly all one category of noise, with the pieces that it has shed."""
    if (category := world.halt(table)) is None or table.arrays.options["place"][0] >= 0:
        return
    own = slots_in(table, [category])
    # With fewer cells it may be several things that have yet to split.
    if len(own) > MAX_LINKS**2 or (
        len(own) > 2 * MAX_LINKS and points.is_noise(*_latest(table, own), _BEYOND_DOUBT)
    ):
        grouper.swallow_neighbours(own)
        _shrink(table)


def _shrink(table: CellTable) -> None:
    """Leave each of the world's categories its oldest cell: in a larger world it is a point."""
    cells, counters = table.records, table.arrays.counters[0]
    slots = np.flatnonzero((cells["outlying"] == 0) & (cells["map"] == NOWHERE))
    slots = slots[np.lexsort((cells["id"][slots], cells["category"][slots]))]
    heirs = slots[np.searchsorted(cells["category"][slots], cells["category"][slots])]
    cells["entry"][heirs], cells["step"][heirs], table.arrays.changed[heirs] = True, 0, True
    gone, heirs = slots[slots != heirs], heirs[slots != heirs]
    np.add.at(cells["count"], heirs, cells["count"][gone])
    np.bitwise_or.at(cells["anchor"], heirs, cells["anchor"][gone])
    counters["lived"] = cells["count"][scale.outlying_slots(table)].sum()
    counters["stage"], counters["returned"], counters["stride"] = YOUNG, False, SCATTERED
    absorb(table, gone, heirs)
