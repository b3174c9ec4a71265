"""A network as its kernels see it, and the same as the plain floats that are stored."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.channel import Channel
from sdrn_memory.core.jit import inline_kernel, template
from sdrn_memory.core.limits import KINDS, MAX_TOTAL_SIZE, MAX_VALUE
from sdrn_memory.networks.union_find import MAX_ID

Records = NDArray[Any]

REFUSED = -1  # What a kernel returns for a bad sample.
VECTOR, PLACE, SCAN, EMBEDDING, DISCRETE = range(len(KINDS))

CHANNEL = np.dtype(
    [
        ("start", np.int64),  # Where its values start in a packed sample.
        ("size", np.int64),  # 0 until it is known.
        ("row", np.int64),  # Where its block starts in a cell's row.
        ("state", np.int64),  # Where its block starts in the state.
        ("kind", np.int64),
        ("axes", np.int64),
        ("weight", np.float64),  # γ: the weights sum to 1.
        ("vigilance", np.float64),
        ("rate", np.float64),
    ]
)
# What the user gave for one dimension, or 0.
HINT = np.dtype([("resolution", np.float64), ("scale", np.float64)])
# On the last sample. All are floats, so that Python reads them and the matches in one call.
REPORT = np.dtype(
    [
        ("category", np.float64),
        ("cell", np.float64),
        ("is_new", np.float64),
        ("recognized", np.float64),
        ("novelty", np.float64),
        ("pending", np.float64),  # Not 0 if the kernel has left work for `Network._settle`.
    ]
)
# The first fields of every model's counters. A `State` holds them by name.
COUNTERS = [("size", np.int64), ("next_id", np.int64), ("samples", np.int64)]


class Arrays(NamedTuple):
    """The first `counters[0].size` cells are in use.

    A cell's row and the state hold a block for each channel, which is NaN until it is seen.
    `counters`, `options` and `report` are one record each.
    """

    cells: Records
    rows: Floats
    changed: NDArray[np.bool_]
    entries: Ints  # Slots from which the model starts a search.
    counters: Records
    state: Floats
    channels: Records
    hints: Records
    options: Records
    report: Records
    matches: Floats
    work: Floats  # The model's scratch space, and what it derives from the state.
    candidates: Ints  # Scratch space for the slots within two links of a cell.


class Contents(NamedTuple):
    """The part of the arrays that is stored."""

    cells: Records
    rows: Floats
    counters: Records
    state: Floats


class Layout:
    """Where each channel's block starts in a row and in the state, and where the last ends."""

    def __init__(
        self, channels: Sequence[Channel], widths: Callable[[Channel, int], tuple[int, int]]
    ) -> None:
        total = sum(channel.size or 0 for channel in channels)
        if total > MAX_TOTAL_SIZE:
            raise ValueError(f"the channels have {total} values; the limit is {MAX_TOTAL_SIZE}")
        blocks = [widths(channel, channel.size) if channel.size else (0, 0) for channel in channels]
        self.rows, self.state = np.cumsum([(0, 0), *blocks], axis=0).T

    def widened(self, contents: Contents, wider: "Layout") -> Contents:
        """The contents, with NaN blocks for the channels that have a size only in `wider`."""
        rows = np.repeat(self.rows[:-1], np.diff(wider.rows) - np.diff(self.rows))
        state = np.repeat(self.state[:-1], np.diff(wider.state) - np.diff(self.state))
        return contents._replace(
            rows=np.insert(contents.rows, rows, np.nan, axis=1),
            state=np.insert(contents.state, state, np.nan),
        )


def as_floats(records: Records) -> Floats:
    """A row for each record, with its fields side by side."""
    columns = [records[name] for name in records.dtype.names or ()]
    return np.column_stack(columns).astype(np.float64)


def as_records(floats: Floats, dtype: np.dtype[Any]) -> Records:
    """The inverse of `as_floats`; ValueError if a whole number's place holds something else."""
    records, start = np.zeros(len(floats), dtype), 0
    for name in dtype.names or ():
        field = records[name]
        values = floats[:, start : (start := start + math.prod(field.shape[1:]))]
        if field.dtype.kind == "i" and not (np.abs(values) <= MAX_ID).all():
            raise ValueError(f"a stored {name} is impossible")
        field[:] = values.reshape(field.shape)
    return records


def field_count(dtype: np.dtype[Any]) -> int:
    """The width of `as_floats`. Every number in a record takes eight bytes."""
    return dtype.itemsize // 8


@template
def part(values: Floats, channel: Any) -> Floats:
    """A channel's share of a packed sample."""
    return values[channel.start : channel.start + channel.size]


@inline_kernel
def has(sample: Floats, channel: Any) -> bool:
    """Whether a packed sample has the channel."""
    return channel.size > 0 and not np.isnan(sample[channel.start])


@inline_kernel
def begin_report(report: Any, matches: Floats, sample: Floats, absent: int) -> bool:
    """Clear the report. False unless the sample's only unusable values are the `absent` ones."""
    unusable = 0
    for i in range(len(sample)):
        unusable += not abs(sample[i]) <= MAX_VALUE
    report.category = report.cell = -1
    report.is_new = report.recognized = 0
    report.novelty = 1
    for channel in range(len(matches)):
        matches[channel] = np.nan
    return unusable == absent


Kernel = Callable[[Arrays, Floats, int, Ints], int]
