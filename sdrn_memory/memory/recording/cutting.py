"""When an event ends: the constants, and the kernel that takes a sample.

An event holds the samples that lie within a tolerance of it in every channel. Each kind of channel
has a tolerance of its own, which noise may widen (see `noise.py`). A `vector` channel keeps the
mean of the event's samples, and the other kinds keep one real sample.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.jit import inline_kernel, lean_kernel, sum_kernel
from sdrn_memory.core.limits import KINDS, SECOND
from sdrn_memory.memory.storage.rows import (
    CELL,
    COUNT,
    END,
    EPISODE,
    FEATURES,
    FIRST_SAMPLE,
    ID,
    START,
)

# vector: this share of the range. scan: a beam's difference over the sum of its two ranges.
TOLERANCE = 0.05
# place: metres. Beside a scan or a camera, a turn counts as the move of a point 1 m ahead.
STEP = 0.4
# embedding: the least cosine with the kept sample. Half of that difference is enough if it comes
# in one step, and an eighth in an event that has lasted.
LEAST_COSINE = 0.93
# A slight change in a scan or an embedding ends the event after this long.
LASTING = 0.9 * SECOND
# Noise is told from movement by this many events.
NOISE_EVENTS = 32

SUDDEN, SLIGHT = 1 / 2, 1 / 8
VECTOR, PLACE, SCAN, EMBEDDING, DISCRETE = map(
    KINDS.index, ("vector", "place", "scan", "embedding", "discrete")
)
MOST_WAVERING = 3
_SECTORS = 36

CHANNEL = np.dtype(
    [
        ("kind", np.int64),
        ("source", np.int64),  # Where it starts in a packed sample,
        ("column", np.int64),  # and in an event's features.
        ("size", np.int64),
        ("measured", np.int64),  # How many leading values the tolerance applies to.
        ("turns", np.bool_),  # Whether the orientation after those counts.
        ("rested", np.bool_),
        ("seen", np.int64),  # Its samples in this event.
        ("reach", np.float64),  # Noise reaches this many mean squared steps; 0 if there is none.
        ("agreed", np.int64, _SECTORS),  # When each sector of a scan last agreed; or when kept.
    ],
    align=True,
)
STATE = np.dtype(
    [
        ("category", np.int64),  # Of the event in progress.
        ("wavering", np.int64, MOST_WAVERING),  # Categories among which noise alone moves it.
        ("strayed", np.int64),  # The latest samples in a row that were in another of those.
    ],
    align=True,
)
Records = NDArray[np.void]


class PerColumn(NamedTuple):
    """What the kernel knows of each column. All but `previous` are squares of differences."""

    limits: Floats  # The tolerance in force, from `least` to `most`.
    least: Floats
    most: Floats
    squared_steps: Floats  # From sample to sample, averaged while there is noise.
    previous: Floats


@sum_kernel
def _dot(x: Floats, y: Floats) -> float:
    total = 0.0
    for j in range(len(x)):
        total += x[j] * y[j]
    return total


@inline_kernel
def _inverse_length(x: Floats) -> float:
    square = _dot(x, x)
    return 1 / math.sqrt(square) if square > 0 else 0.0


@sum_kernel
def _departure(x: Floats, gain: float, kept: Floats, kept_gain: float, limits: Floats) -> float:
    """mean((x·gain − kept·kept_gain)² / limit)."""
    total = 0.0
    for j in range(len(x)):
        total += (x[j] * gain - kept[j] * kept_gain) ** 2 / limits[j]
    return total / len(x)


@inline_kernel
def _turn(x: Floats, kept: Floats) -> float:
    """The squared chord of the angle between two orientations, as `core.pose` lays them out."""
    squares = dot = 0.0
    for j in range(len(x)):
        squares += (x[j] - kept[j]) ** 2
        dot += x[j] * kept[j]
    if len(x) == 4:
        return 4 * (1 - dot * dot) if squares else 0.0
    return squares / 2 if len(x) == 6 else squares


@inline_kernel
def _has_lasted(since: int, stamp: int, times: float = 1.0) -> bool:
    return abs(float(stamp) - float(since)) > times * LASTING


@inline_kernel
def _beams_differ(first: float, second: float, limit: float) -> bool:
    return (first - second) ** 2 > max(limit, (TOLERANCE * (first + second)) ** 2)


@lean_kernel
def _scan_differs(
    channel: Any, x: Floats, kept: Floats, previous: Floats, limits: Floats, stamp: int
) -> bool:
    """Whether most beams differ, or two sectors side by side do at once, or one has for a while."""
    sectors, differing, jumped = min(_SECTORS, len(x)), 0, False
    for sector in range(sectors):
        first, stop = sector * len(x) // sectors, (sector + 1) * len(x) // sectors
        changed = sudden = 0
        for j in range(first, stop):
            if _beams_differ(x[j], kept[j], limits[j]):
                changed += 1
                sudden += _beams_differ(x[j], previous[j], limits[j])
        if 2 * changed <= stop - first:
            channel.agreed[sector] = stamp
        if _has_lasted(channel.agreed[sector], stamp) or (jumped and 2 * sudden > stop - first):
            return True
        differing, jumped = differing + changed, 2 * sudden > stop - first
    return 2 * differing > len(x)


@lean_kernel
def _embedding_differs(
    channel: Any, x: Floats, kept: Floats, previous: Floats, limits: Floats, stamp: int
) -> bool:
    gain, kept_gain = _inverse_length(x), _inverse_length(kept)
    if _departure(x, gain, kept, kept_gain, limits) <= 1:
        return False
    drift = (1 - _dot(x, kept) * gain * kept_gain) / (1 - LEAST_COSINE)
    step = (1 - _dot(x, previous) * gain * _inverse_length(previous)) / (1 - LEAST_COSINE)
    # Noise is as far from the sample before as from any other, once there is another.
    leads_away = channel.seen <= 2 or drift > (1 + SUDDEN) * step
    return drift > 1 or step > SUDDEN or (leads_away and _has_lasted(channel.agreed[0], stamp))


@lean_kernel
def _differs(channel: Any, x: Floats, features: Floats, columns: PerColumn, stamp: int) -> bool:
    first, stop = channel.column, channel.column + channel.size
    kept, previous = features[first:stop], columns.previous[first:stop]
    limits = columns.limits[first:stop]
    if channel.kind == SCAN:
        return _scan_differs(channel, x, kept, previous, limits, stamp)
    if channel.kind == EMBEDDING:
        return _embedding_differs(channel, x, kept, previous, limits, stamp)
    if channel.kind == DISCRETE:
        differs = False
        for j in range(len(x)):
            differs |= x[j] != kept[j]
        return differs
    departure = _departure(x[: channel.measured], 1.0, kept, 1.0, limits)
    if channel.turns:
        departure += _turn(x[channel.measured :], kept[channel.measured :]) / STEP**2
    # Once in a long event, see whether the robot has come to rest short of a whole step.
    if channel.kind == PLACE and not channel.rested and _has_lasted(channel.agreed[0], stamp, 10.0):
        channel.rested = True
        return departure > SLIGHT
    return departure > 1


@lean_kernel
def _follow_noise(channel: Any, x: Floats, columns: PerColumn) -> None:
    """Narrow the limits as the steps from sample to sample die down. A held value is no step."""
    first = channel.column
    previous, squared_steps = columns.previous[first:], columns.squared_steps[first:]
    least, most, limits = columns.least[first:], columns.most[first:], columns.limits[first:]
    repeated = True
    for j in range(len(x)):
        repeated &= x[j] == previous[j]
    if not repeated:
        gain = _inverse_length(x) ** 2 if channel.kind == EMBEDDING else 1.0
        for j in range(len(x)):
            squared_steps[j] += (gain * (x[j] - previous[j]) ** 2 - squared_steps[j]) / NOISE_EVENTS
            limits[j] = max(least[j], min(most[j], 2 * channel.reach * squared_steps[j]))


@lean_kernel
def _copy(x: Floats, to: Floats) -> None:
    for j in range(len(x)):
        to[j] = x[j]


@lean_kernel
def _round_to_half(x: Floats) -> None:
    """Round to float16, if that can hold a vector of this length, so that it is stored small."""
    if 2.0**-15 < _inverse_length(x) < 2.0**6:
        for j in range(len(x)):
            # Veltkamp's split, and for float16's subnormals a fixed grid.
            large = x[j] * (2.0**42 + 1)
            tiny = (x[j] + 1.5 * 2.0**28) - 1.5 * 2.0**28
            x[j] = large - (large - x[j]) if abs(x[j]) >= 2.0**-14 else tiny


@lean_kernel
def _absorb(
    packed: Floats, channels: Records, columns: PerColumn, features: Floats, stamp: int
) -> None:
    # The place is that of the event's scan, or else of its first frame.
    new_view = had_scan = False
    for channel in channels:
        is_view = channel.kind == SCAN or channel.kind == EMBEDDING
        new_view |= is_view and channel.seen == 0 and not np.isnan(packed[channel.source])
        had_scan |= channel.kind == SCAN and channel.seen > 0
    for channel in channels:
        x = packed[channel.source : channel.source + channel.size]
        if np.isnan(x[0]):
            continue
        kept = features[channel.column : channel.column + channel.size]
        channel.seen += 1
        if channel.seen == 1 or (channel.kind == PLACE and new_view and not had_scan):
            _copy(x, kept)
            for sector in range(_SECTORS):
                channel.agreed[sector] = stamp
            if channel.kind == EMBEDDING:
                _round_to_half(kept)
        elif channel.kind == VECTOR:
            rate = 1 / channel.seen
            for j in range(len(x)):
                kept[j] += rate * (x[j] - kept[j])
        if channel.reach:
            _follow_noise(channel, x, columns)
        _copy(x, columns.previous[channel.column :])


@inline_kernel
def _leaves_category(state: Any, category: int) -> bool:
    sample_wavers = event_wavers = False
    for i in range(MOST_WAVERING):
        sample_wavers |= state.wavering[i] == category
        event_wavers |= state.wavering[i] == state.category
    state.strayed = 0 if category == state.category else state.strayed + 1
    return bool(state.strayed > (NOISE_EVENTS if sample_wavers and event_wavers else 0))


@lean_kernel
def record_sample(
    packed: Floats, channels: Records, states: Records, columns: PerColumn, rows: Ints,
    stamp: int, category: int, cell: int, episode: int, samples: int,
) -> bool:  # fmt: skip
    """Add a sample to the event in `rows[0]`, or else end that and move it to `rows[1]`."""
    state, row = states[0], rows[0]
    features = row[FEATURES:-1].view(np.float64)
    ends = row[COUNT] > 0 and _leaves_category(state, category)
    for channel in channels:
        x = packed[channel.source : channel.source + channel.size]
        if row[COUNT] and not ends and channel.seen and not np.isnan(x[0]):
            ends = _differs(channel, x, features, columns, stamp)
    if ends:
        for j in range(len(row)):
            rows[1, j] = row[j]
        row[ID], row[COUNT] = row[ID] + 1, 0
    if not row[COUNT]:
        row[EPISODE], row[CELL], row[FIRST_SAMPLE] = episode, cell, samples
        row[START], row[END], state.strayed = stamp, stamp, 0
        state.category = category
        for j in range(len(features)):
            features[j] = np.nan
        for channel in channels:
            channel.seen, channel.rested = 0, False
    row[COUNT] += 1
    row[START], row[END] = min(row[START], stamp), max(row[END], stamp)
    _absorb(packed, channels, columns, features, stamp)
    return ends
