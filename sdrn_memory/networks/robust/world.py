"""The world is the cells from which the scale is taken. This decides when they are read anew.

A *young* scale follows the cells. Once the stream has come back to where it has been, the scale is
*held*: it follows only new cells that the stream jumps to and fro among, so that another kind of
thing widens it and a long trip does not. A label makes it *final*.
"""

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.networks.cells import CellTable
from sdrn_memory.networks.robust import scale
from sdrn_memory.networks.robust.constants import MAX_LINKS, Constants
from sdrn_memory.networks.robust.records import (
    APART,
    FARTHEST,
    HELD,
    JUMP,
    LONGEST_STEP,
    NOWHERE,
    STALE,
    YOUNG,
    work_vectors,
)
from sdrn_memory.networks.robust.scale import Statistics

LEAST_CATEGORIES = 4  # Fewer may be a parked robot, or a burst of wild readings.
_LEAST_BIRTHS = 2 * MAX_LINKS
_FAR = 2.0  # Deviations from the centre, beyond any corner of an evenly filled site.
_WAYPOINTS = 32
# The mean square step between so many waypoints, over their variance, is 0.05 on a trip out and
# back, and 2 among samples drawn at random.
_TO_AND_FRO = 0.25


def is_grown(table: CellTable, constants: Constants) -> bool:
    """Whether enough categories have a neighbourhood of their own to tell a world by."""
    if table.arrays.counters["scaled"][0] < constants.cells_per_category:
        return False
    return bool(np.count_nonzero(_sizes(table)[1] > MAX_LINKS) >= LEAST_CATEGORIES)


def halt(table: CellTable) -> int | None:
    """The category that has nearly all of the world's cells, if one has."""
    return _dominant(*_sizes(table)[:2])


def established(table: CellTable) -> int:
    """How many of the world's categories have more than a few samples; a halt is one."""
    ids, cells, samples = _sizes(table)
    return int(np.count_nonzero(samples > MAX_LINKS)) if _dominant(ids, cells) is None else 1


def refresh(table: CellTable, constants: Constants) -> bool:
    """Take the scale from the cells anew, if its stage allows; true if it has moved much."""
    counters, old = table.arrays.counters[0], scale.statistics(table)
    if counters["stage"] == YOUNG and counters["returned"] and is_grown(table, constants):
        counters["stage"] = HELD
    factors, scaled = work_vectors(table.arrays)[0].copy(), counters["scaled"]
    read = scale.measure(table, constants)
    new = scale.statistics(table)
    if counters["stage"] == YOUNG:
        counters["established"] = established(table)
    if counters["stage"] == YOUNG or (
        counters["stage"] == HELD and _is_lived_in(table, read, old, new, constants)
    ):
        counters["unscaled_from"], counters["returned"] = counters["next_cell"], False
    else:  # Only a channel that is new takes its scale.
        new = {key: np.where(np.isnan(old[key]), new[key], old[key]) for key in new}
        counters["scaled"] = scaled
        scale.set_statistics(table, new)
        scale.derive(table)
    _convert_lengths(table, factors)
    counters["drift"] += np.sqrt(np.mean(_changes(table, old, new) ** 2))
    if moved := bool(counters["drift"] > constants.hysteresis):
        counters["drift"] = 0
        counters["epoch"] += 1
    return moved


def _sizes(table: CellTable) -> tuple[Ints, Ints, Ints]:
    """The world's categories, and the number of cells and of samples in each."""
    inside = table.records["outlying"] == 0
    ids, owners = np.unique(table.records["category"][inside], return_inverse=True)
    return ids, np.bincount(owners), np.bincount(owners, table.records["count"][inside])


def _dominant(ids: Ints, sizes: Ints) -> int | None:
    return int(ids[sizes.argmax()]) if 4 * sizes.max(initial=0) > 3 * sizes.sum() else None


def _is_lived_in(
    table: CellTable, slots: Ints, old: Statistics, new: Statistics, constants: Constants
) -> bool:
    """Whether the latest of these cells add to the world, and are no glitch, halt or drive."""
    cells, counters = table.records, table.arrays.counters[0]
    is_new = (cells["id"] >= counters["unscaled_from"]) & (cells["outlying"] == 0)
    varied = (old["variance"] + new["variance"] > 0) & scale.weighted(table)
    if len(slots := slots[is_new[slots]]) < _LEAST_BIRTHS or not varied.any():
        return False
    before, now = old["variance"][varied], new["variance"][varied]
    growth, larger = (now - before) / (now + before), np.maximum(now, before)
    birth_rate = is_new.sum() / (1 + counters["samples"] - cells["born"][slots[0]])
    longest_step = min(cells["step"][is_new].max(), LONGEST_STEP) * np.mean(before / larger)
    if birth_rate < constants.hysteresis or growth.mean() < -constants.hysteresis:
        return False
    offsets = np.nan_to_num(table.rows[slots][:, varied] - old["centre"][varied])
    way = offsets * growth.clip(constants.fence**-2) / np.sqrt(larger)
    far = (offsets**2 / np.where(before > 0, before, now)).mean(axis=1) > _FAR**2
    is_stretched = _changes(table, old, new).mean() > constants.hysteresis
    if is_stretched:
        extents = np.maximum(old["extent"], constants.fence**-2 * new["extent"])[varied]
        shares = offsets / extents
        usual = shares[np.argsort(np.abs(shares).max(axis=1))[: 1 - _LEAST_BIRTHS]]
        if (np.abs(usual) < 0.5 + constants.hysteresis).all() and np.abs(shares).max() > 1:
            return False  # A few cells did it.
        if 4 * np.sum(way[far] ** 2) > np.sum(way**2):  # The far ones did.
            way = way[far]
    if longest_step < JUMP or len(way) * is_new.sum() < _LEAST_BIRTHS * len(slots):
        return False
    way = way[:: -(-len(way) // _WAYPOINTS)]
    return bool(np.sum(np.diff(way, axis=0) ** 2) > _TO_AND_FRO * len(way) * way.var(axis=0).sum())


def _changes(table: CellTable, old: Statistics, new: Statistics) -> Floats:
    """The share by which each varied dimension's extent differs, or a single 0."""
    before, now = np.nan_to_num(old["extent"]), np.nan_to_num(new["extent"])
    varied = (now + before > 0) & scale.weighted(table)
    shares: Floats = np.abs(now - before)[varied] / np.maximum(now, before)[varied]
    return shares if len(shares) else np.zeros(1)


def _convert_lengths(table: CellTable, old_factors: Floats) -> None:
    """Bring the cells' links to the new scale, roughly, until each is measured again."""
    factors, cells = work_vectors(table.arrays)[0], table.records
    own = np.flatnonzero((cells["map"] == NOWHERE) & (cells["linked"] != STALE))
    both = (factors > 0) & (old_factors > 0) & scale.weighted(table)
    change = 2 * np.mean(np.log(factors[both] / old_factors[both])) if both.any() else 0
    if abs(change) > np.log(1.5):
        lengths, ratio = cells["lengths"][own], np.exp(min(change, 200))
        with np.errstate(over="ignore"):
            cells["lengths"][own] = np.where(
                lengths < APART, (lengths * ratio).clip(max=FARTHEST), APART
            )
        cells["step"][own] = (cells["step"][own] * ratio).clip(max=LONGEST_STEP)
        table.arrays.changed[own] = True
