"""Eq 1, the global weight: the unit in which each dimension is measured.

It is taken from the cells, less those far beyond the rest, so a wild reading has no part in it.
"""

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints, Mask
from sdrn_memory.core.jit import sum_kernel
from sdrn_memory.networks.arrays import DISCRETE, EMBEDDING, VECTOR
from sdrn_memory.networks.cells import CellTable
from sdrn_memory.networks.robust.constants import MAX_LINKS, Constants
from sdrn_memory.networks.robust.records import (
    APART,
    ASIDE,
    FARTHEST,
    LONGEST_BURST,
    SCATTERED,
    STATISTICS,
    YOUNG,
    folded_vector,
    work_vectors,
)

_VALUES_READ = 160_000  # Of the cells' values, at one go; more would hold up the sample.
_LEAST_CELLS_READ = 48
_CELLS_FOR_MEDIANS = 31
_RESOLUTIONS_IN_A_WORLD = 20.0  # The least extent, so that noise is not blown up to a world.

_EMBEDDING_RESOLUTION = 0.1  # The default between unit vectors: a cosine of 0.995.
_TINY = 1e-150

Statistics = dict[str, Floats]


def statistics(table: CellTable) -> Statistics:
    """Each of `STATISTICS` as a packed vector; NaN where a channel is unseen."""
    vectors: Floats = np.take(table.arrays.state, _places(table))
    return dict(zip(STATISTICS, vectors, strict=True))


def set_statistics(table: CellTable, vectors: Statistics) -> None:
    table.arrays.state[_places(table)] = [vectors[key] for key in STATISTICS]


def extents(table: CellTable) -> Floats:
    """Each dimension's range: the user's, or the learned one, and at least its resolution."""
    hints = table.arrays.hints
    learned = np.fmax(statistics(table)["extent"], hints["resolution"])
    ranges: Floats = np.where(hints["scale"], hints["scale"], learned)
    return ranges


def world_size(table: CellTable) -> int:
    """The number of the world's cells. Those born under a held scale have yet to be accepted."""
    counters = table.arrays.counters[0]
    return int(counters["scaled"] + counters["inliers"] * (counters["stage"] == YOUNG))


def outlying_slots(table: CellTable) -> Ints:
    """The cells beyond the fence, but for those that were set aside."""
    return np.flatnonzero(table.records["outlying"] * (table.records["map"] != ASIDE))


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


def measure(table: CellTable, constants: Constants) -> Ints:
    """Set the statistics from the world's cells; give those that were read, oldest first."""
    net, counters, cells = table.arrays, table.arrays.counters[0], table.records
    places = _places(table)
    net.state[places] = np.nan
    counters["inliers"] = counters["scaled"] = 0
    slots = np.flatnonzero((cells["map"] != ASIDE) & (cells["outlying"] == 0))
    if count := len(slots):
        outlying = outlying_slots(table)[-_most_read(table) :]
        slots = _in_pairs(slots[np.argsort(cells["id"][slots])], _most_read(table))
        within = _within_fence(table, slots, outlying, constants)
        inside, admitted = within[: len(slots)], outlying[within[len(slots) :]]
        counters["scaled"] = count * inside.mean() + len(admitted)
        cells["outlying"][admitted], net.changed[admitted] = False, True
        if counters["stage"] == YOUNG:
            cells["outlying"][slots[~inside]], net.changed[slots[~inside]] = True, True
        admitted = admitted[:: count // len(slots)]
        slots, inside = np.append(slots, admitted), np.append(inside, np.ones(len(admitted), bool))
        for part in table.packer.slices.values():
            seen = ~np.isnan(net.rows[slots, part.start])
            chosen = slots[seen & inside if (seen & inside).any() else seen]
            if not len(chosen):
                chosen = np.flatnonzero(~np.isnan(table.rows[:, part.start]))[-len(slots) :]
            if len(chosen):
                net.state[places[:, part]] = _statistics_of(net.rows, chosen, part)
        slots = slots[inside][np.argsort(cells["id"][slots[inside]])]
    derive(table)
    return slots


def widen(table: CellTable, slot: int, constants: Constants) -> None:
    """Give a unit to the dimensions in which a cell is the first to differ, unless it is wild."""
    factors, centre, *_ = work_vectors(table.arrays)
    offsets, known = np.nan_to_num(table.rows[slot] - centre), statistics(table)
    if np.abs(offsets * factors).max() < constants.fence:
        counters = table.arrays.counters[0]
        first = (factors == 0) & (offsets != 0) & ~np.isnan(known["extent"])
        known["extent"][first] = np.abs(offsets[first])
        known["variance"][first] = offsets[first] ** 2 / max(
            counters["scaled"] + counters["inliers"], 1
        )
        set_statistics(table, known)
        counters["stage"], counters["stride"] = YOUNG, counters["stride"] or SCATTERED
        derive(table)


def _places(table: CellTable) -> Ints:
    """Where each statistic of each dimension lies in the state."""
    channels = table.arrays.channels
    shifts, sizes = np.repeat(
        [channels["state"] - channels["start"], channels["size"]], channels["size"], 1
    )
    places: Ints = np.arange(len(sizes)) + shifts + np.arange(len(STATISTICS))[:, None] * sizes
    return places


def weighted(table: CellTable) -> Mask:
    """Which dimensions have a say in the scale."""
    channels = table.arrays.channels
    return np.repeat((channels["weight"] > 0) & (channels["kind"] != DISCRETE), channels["size"])


def _in_pairs(order: Ints, most: int) -> Ints:
    """At most so many slots, evenly spread, in pairs that were born one after the other."""
    if len(order) <= most:
        return order
    firsts = np.arange(most // 2) * (len(order) - 2) // (most // 2 - 1)
    return np.append(order[(firsts[:, None] + np.arange(2)).ravel()], order[-1])


def _most_read(table: CellTable) -> int:
    return max(_LEAST_CELLS_READ, _VALUES_READ // table.packer.width)


def _within_fence(table: CellTable, slots: Ints, others: Ints, constants: Constants) -> Mask:
    """Which of the cells, and then of the others, lie near most of the former, or recur."""
    middle, inverse = _robust_scale(table.rows[slots[:: -(-len(slots) // _CELLS_FOR_MEDIANS)]])
    for part in table.packer.slices.values():
        # The bins of a histogram that are empty so far are not wild when they fill.
        if len(units := np.sort(inverse[part][inverse[part] > 0])) > MAX_LINKS:
            inverse[part] = inverse[part].clip(max=units[len(units) // 2])
    squares = np.empty(len(slots) + len(others))
    _squares(
        table.arrays.rows, np.append(slots, others), middle, inverse * weighted(table), squares
    )
    usual = np.sort(squares[: len(slots)])[(len(slots) - 1) // 2]
    squares /= constants.fence**2 * max(usual, 1)
    inside: Mask = squares <= 1
    # A state that is rarer than the others is far beyond their noise, but it is no wild reading.
    if len(far := np.flatnonzero(~inside & (squares <= constants.fence**4))):
        cells, far_slots = table.records, np.append(slots, others)[far]
        spacing = np.median(cells["lengths"][slots[inside[: len(slots)]], -1])
        ages = cells["lived"][cells["links"][far_slots]] - cells["lived"][far_slots, None]
        is_dense = cells["lengths"][far_slots, -1] < min(constants.fence * spacing, APART)
        inside[far] = is_dense & (np.abs(ages).max(axis=1) > LONGEST_BURST)
    return inside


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
    """Of the offsets from the first: the least, the most, the sum, that of squares and of steps.

    And the number of zeros.
    """
    low, high, total, squares, steps, zeros = sums[0], sums[1], sums[2], sums[3], sums[4], sums[5]
    first = rows[slots[0], start:]
    for at in range(1, len(slots)):
        row, before = rows[slots[at], start:], rows[slots[at - 1], start:]
        for i in range(len(low)):
            offset = row[i] - first[i]
            low[i], high[i] = min(low[i], offset), max(high[i], offset)
            total[i], squares[i] = total[i] + offset, squares[i] + offset**2
            steps[i] += at % 2 * (row[i] - before[i]) ** 2
            zeros[i] += row[i] == 0


def _statistics_of(rows: Floats, slots: Ints, part: slice) -> list[Floats]:
    low, high, total, squares, steps, zeros = sums = np.zeros((6, part.stop - part.start))
    _add_up(rows, slots, part.start, sums)
    mean = total / len(slots)
    variance = (squares / len(slots) - mean**2).clip(0)
    # Half the mean square step is the variance of what does not last. The 4 is for few steps.
    jitter = (steps / 2 + 4 * variance) / (len(slots) // 2 + 4)
    smoothness = 1 - np.divide(jitter, variance, out=np.ones(len(mean)), where=variance > 0)
    extent, is_rare = high - low, 2 * zeros > len(slots)
    # The bins of a histogram share a unit, and those that are nearly empty so far will fill.
    if np.count_nonzero(is_rare * extent) > MAX_LINKS:
        extent[is_rare] = extent[is_rare].clip(np.median(extent[extent > 0]))
    return [rows[slots[0], part] + mean, extent, variance, smoothness.clip(0)]
