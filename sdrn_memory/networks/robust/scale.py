"""Eq 1, the global weight: the unit in which each dimension is measured.

It is taken from the cells, less those far beyond the rest, so a wild reading has no part in it.
Once it has held while the stream went through the known world, it is final, and a long trip adds
categories without coarsening the old ones.
"""

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints, Mask
from sdrn_memory.core.jit import sum_kernel
from sdrn_memory.networks.arrays import DISCRETE, EMBEDDING, VECTOR
from sdrn_memory.networks.cells import CellTable
from sdrn_memory.networks.robust.constants import MAX_LINKS, Constants
from sdrn_memory.networks.robust.records import (
    APART,
    FARTHEST,
    LONGEST_STEP,
    NOWHERE,
    STATISTICS,
    folded_vector,
    work_vectors,
)

_VALUES_READ = 400_000  # Of the cells' values, at one go; more would hold up the sample.
_LEAST_CELLS_READ = 48
_CELLS_FOR_MEDIANS = 31
LEAST_CATEGORIES = 4  # Fewer may be a parked robot, or a burst of wild readings.
_RESOLUTIONS_IN_A_WORLD = 20.0  # The least extent, so that noise is not blown up to a world.

_EMBEDDING_RESOLUTION = 0.1  # The default between unit vectors: a cosine of 0.995.
_TINY = 1e-150


def statistics(table: CellTable) -> dict[str, Floats]:
    """Each of `STATISTICS` as a packed vector; NaN where a channel is unseen."""
    vectors: Floats = np.take(table.arrays.state, _places(table))
    return dict(zip(STATISTICS, vectors, strict=True))


def set_statistics(table: CellTable, vectors: dict[str, Floats]) -> None:
    table.arrays.state[_places(table)] = [vectors[key] for key in STATISTICS]


def extents(table: CellTable) -> Floats:
    """Each dimension's range: the user's, or the learned one, and at least its resolution."""
    hints = table.arrays.hints
    learned = np.fmax(statistics(table)["extent"], hints["resolution"])
    ranges: Floats = np.where(hints["scale"], hints["scale"], learned)
    return ranges


def derive(table: CellTable) -> None:
    """Fill `work` so that each channel has a variance of 1, whatever its size and units."""
    net, known = table.arrays, {key: np.nan_to_num(v) for key, v in statistics(table).items()}
    factors, centre, _, _, weights, floors = work_vectors(net)
    centre[:], weights[:] = known["centre"], net.channels["weight"]
    net.options["has_unscaled"] = False
    parts = [slice(c["start"], c["start"] + (c["axes"] or c["size"])) for c in net.channels]
    weighted = [known["smoothness"][part] for part, w in zip(parts, weights, strict=True) if w]
    smoothest = np.concatenate(weighted).max(initial=0)
    factors[:] = 0
    for index, (channel, part) in enumerate(zip(net.channels, parts, strict=True)):
        resolution, scale = net.hints["resolution"][part], net.hints["scale"][part]
        if channel["kind"] == DISCRETE or not channel["size"]:
            factors[part], floors[index] = 1, 0
            continue
        if channel["kind"] == EMBEDDING and not resolution.any():
            resolution = resolution + _EMBEDDING_RESOLUTION / np.sqrt(len(resolution))
        least = _RESOLUTIONS_IN_A_WORLD * resolution
        unit = np.where(scale, scale, np.maximum(known["extent"][part], least))
        if channel["kind"] != VECTOR:  # Its dimensions share a unit, and keep their geometry.
            unit[:], least = unit.max(), least * (channel["kind"] != EMBEDDING)
        inverse = np.divide(1, unit, out=np.zeros(len(unit)), where=unit > _TINY)
        spread = np.where(scale, 1 / 12, known["variance"][part] * inverse * inverse)
        floor = max(((least * inverse) ** 2).max() / 12, ((resolution * inverse) ** 2).sum())
        # A dimension that only jitters counts less than one that changes smoothly.
        counts = np.clip(1 - smoothest + known["smoothness"][part], 1 / 16, 1)
        if channel["kind"] != VECTOR:
            counts[:] = counts.mean()
        variance = max(spread @ counts / counts.max(), floor, _TINY)
        factors[part] = inverse * np.sqrt(counts * channel["rate"] / variance)
        floors[index] = ((resolution * factors[part]) ** 2).sum()
        net.options["has_unscaled"] |= bool(channel["weight"] and not inverse.all())
    sized = np.where(net.channels["kind"] == DISCRETE, FARTHEST, weights) * (weights > 0)
    folded_vector(net)[:] = factors * np.repeat(np.sqrt(sized), net.channels["size"])


def grown_categories(table: CellTable, constants: Constants) -> int:
    """How many categories have a neighbourhood of their own; 0 if too few to tell a world by."""
    sizes = np.unique(table.records["category"], return_counts=True)[1]
    grown = int(np.count_nonzero(sizes > MAX_LINKS))
    enough = table.arrays.counters["scaled"][0] >= constants.cells_per_category
    return grown if enough and grown >= LEAST_CATEGORIES else 0


def refresh(table: CellTable, constants: Constants) -> bool:
    """Take the scale from the cells anew, unless it is final; true if it has moved much."""
    counters, old = table.arrays.counters[0], statistics(table)
    new_channel = (np.isnan(old["extent"]) & ~np.isnan(table.rows[counters["last"] - 1])).any()
    if not new_channel and 0 < grown_categories(table, constants) <= 2 * counters["returns"]:
        counters["settled"] = True
        return False
    counters["settled"] = False
    factors = work_vectors(table.arrays)[0].copy()
    measure(table, constants)
    _convert_lengths(table, factors)
    new, before = np.nan_to_num(statistics(table)["extent"]), np.nan_to_num(old["extent"])
    varied = (new + before > 0) & _weighted(table)
    change = np.abs(new - before)[varied] / np.maximum(new, before)[varied]
    counters["drift"] += np.sqrt(np.mean(change**2)) if len(change) else 0
    if moved := bool(counters["drift"] > 2 * constants.hysteresis):
        counters["drift"] = counters["returns"] = 0
        counters["epoch"] += 1
    return moved


def measure(table: CellTable, constants: Constants) -> None:
    """Set the statistics from the cells within the fence."""
    net, counters = table.arrays, table.arrays.counters[0]
    net.state[:] = np.nan
    counters["inliers"] = counters["outliers"] = counters["scaled"] = 0
    if len(table):
        most = max(_LEAST_CELLS_READ, _VALUES_READ // table.packer.width)
        slots = _in_pairs(np.argsort(table.records["id"]), most, counters["last"] - 1)
        middle, inverse = _robust_scale(table.rows[slots[:: -(-len(slots) // _CELLS_FOR_MEDIANS)]])
        squares = np.empty(len(slots))
        _squares(net.rows, slots, middle, inverse * _weighted(table), squares)
        inside = squares <= constants.fence**2 * max(np.sort(squares)[(len(slots) - 1) // 2], 1)
        counters["scaled"] = len(table) * inside.mean()
        places = _places(table)
        for part in table.packer.slices.values():
            seen = ~np.isnan(net.rows[slots, part.start])
            if len(chosen := slots[seen & inside if (seen & inside).any() else seen]):
                net.state[places[:, part]] = _statistics_of(net.rows, chosen, part)
    derive(table)


def widen(table: CellTable, slot: int, constants: Constants) -> None:
    """Give a unit to the dimensions in which a cell is the first to differ, unless it is wild."""
    factors, centre, *_ = work_vectors(table.arrays)
    offsets, known = np.nan_to_num(table.rows[slot] - centre), statistics(table)
    if np.abs(offsets * factors).max() < constants.fence:
        first = (factors == 0) & (offsets != 0) & ~np.isnan(known["extent"])
        known["extent"][first] = np.abs(offsets[first])
        known["variance"][first] = offsets[first] ** 2 / len(table)
        set_statistics(table, known)
        table.arrays.counters["settled"] = table.arrays.counters["returns"] = 0
        derive(table)


def _convert_lengths(table: CellTable, old_factors: Floats) -> None:
    """Bring the cells' links to the new scale, roughly, until each is measured again."""
    factors, cells = work_vectors(table.arrays)[0], table.records
    both = (factors > 0) & (old_factors > 0) & _weighted(table)
    change = 2 * np.mean(np.log(factors[both] / old_factors[both])) if both.any() else 0
    if abs(change) > np.log(1.5):
        with np.errstate(over="ignore"):
            lengths = np.minimum(cells["lengths"] * np.exp(min(change, 200)), FARTHEST)
        cells["lengths"] = np.where(cells["lengths"] < APART, lengths, APART)
        cells["step"] = np.minimum(cells["step"] * np.exp(min(change, 200)), LONGEST_STEP)
        table.arrays.changed[: len(table)] |= cells["map"] == NOWHERE


def _places(table: CellTable) -> Ints:
    """Where each statistic of each dimension lies in the state."""
    channels = table.arrays.channels
    shifts, sizes = np.repeat(
        [channels["state"] - channels["start"], channels["size"]], channels["size"], 1
    )
    places: Ints = np.arange(len(sizes)) + shifts + np.arange(len(STATISTICS))[:, None] * sizes
    return places


def _weighted(table: CellTable) -> Mask:
    channels = table.arrays.channels
    return np.repeat((channels["weight"] > 0) & (channels["kind"] != DISCRETE), channels["size"])


def _in_pairs(order: Ints, most: int, newest: int) -> Ints:
    """At most so many slots, evenly spread, in pairs that were born one after the other."""
    if len(order) <= most:
        return order
    firsts = np.arange(most // 2) * (len(order) - 2) // (most // 2 - 1)
    return np.append(order[(firsts[:, None] + np.arange(2)).ravel()], newest)


def _robust_scale(rows: Floats) -> tuple[Floats, Floats]:
    """Each dimension's median, and 1 over its median deviation other than 0."""
    columns, seen = np.arange(rows.shape[1]), (rows == rows).sum(axis=0)
    middle = np.sort(rows, axis=0)[(seen - 1) // 2, columns]
    deviations = np.sort(np.abs(rows - middle), axis=0)
    zeros = (deviations == 0).sum(axis=0)
    usual = deviations[np.minimum((zeros + seen - 1) // 2, len(rows) - 1), columns]
    return middle, np.divide(1, usual, out=np.zeros(len(usual)), where=usual > _TINY)


@sum_kernel
def _squares(rows: Floats, slots: Ints, middle: Floats, inverse: Floats, squares: Floats) -> None:
    for at in range(len(slots)):
        row, total = rows[slots[at]], 0.0
        for i in range(len(row)):
            square = ((row[i] - middle[i]) * inverse[i]) ** 2
            total += square if square == square else 0.0
        squares[at] = total


@sum_kernel
def _add_up(rows: Floats, slots: Ints, start: int, sums: Floats) -> None:
    """Of the offsets from the first: the least, the most, the sum, that of squares and of steps."""
    low, high, total, squares, steps = sums[0], sums[1], sums[2], sums[3], sums[4]
    first = rows[slots[0], start:]
    for at in range(1, len(slots)):
        row, before = rows[slots[at], start:], rows[slots[at - 1], start:]
        for i in range(len(low)):
            offset = row[i] - first[i]
            low[i], high[i] = min(low[i], offset), max(high[i], offset)
            total[i], squares[i] = total[i] + offset, squares[i] + offset**2
            steps[i] += at % 2 * (row[i] - before[i]) ** 2


def _statistics_of(rows: Floats, slots: Ints, part: slice) -> list[Floats]:
    low, high, total, squares, steps = sums = np.zeros((5, part.stop - part.start))
    _add_up(rows, slots, part.start, sums)
    mean = total / len(slots)
    variance = (squares / len(slots) - mean**2).clip(0)
    # Half the mean square step is the variance of what does not last. The 4 is for few steps.
    jitter = (steps / 2 + 4 * variance) / (len(slots) // 2 + 4)
    smoothness = 1 - np.divide(jitter, variance, out=np.ones(len(mean)), where=variance > 0)
    return [rows[slots[0], part] + mean, high - low, variance, smoothness.clip(0)]
