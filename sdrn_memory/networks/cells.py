"""A network's cells, in arrays that grow, with their ids and their stored form."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.channel import Channel
from sdrn_memory.core.checks import integer
from sdrn_memory.core.limits import KINDS
from sdrn_memory.networks.arrays import (
    CHANNEL,
    COUNTERS,
    HINT,
    REPORT,
    Arrays,
    Contents,
    Layout,
    Records,
    as_floats,
    as_records,
    field_count,
)
from sdrn_memory.networks.packing import Packer
from sdrn_memory.networks.results import State
from sdrn_memory.networks.union_find import FORGOTTEN, MAX_ID, UnionFind

_RESERVED_VALUES = 1 << 23
_BY_SLOT = ("cells", "rows", "changed", "entries")


class Schema(NamedTuple):
    """A model's records. A cell's has an `id` and a `count`, and may have `links` to slots."""

    cell: np.dtype[Any]
    counters: np.dtype[Any]
    options: np.dtype[Any]
    # A channel's width in a row and in the state; ValueError if the model cannot take it.
    widths: Callable[[Channel, int], tuple[int, int]]


class CellTable:
    """Holds the `arrays`. A cell's slot is its place in them, and changes when others go.

    Attributes:
        report: The floats of `arrays.report` and `arrays.matches`.
        all_changed: Whether the next changes must be all the cells.
    """

    arrays: Arrays

    def __init__(
        self,
        schema: Schema,
        channels: Sequence[Channel],
        contents: Contents | None = None,
        ids: UnionFind | None = None,
    ) -> None:
        self.schema, self.all_changed = schema, contents is None
        self.ids = UnionFind("cell") if ids is None else ids
        self._layout = layout = Layout(channels, schema.widths)
        empty = np.zeros(0, schema.cell), np.zeros((0, layout.rows[-1]))
        nothing = np.zeros(1, schema.counters), np.full(layout.state[-1], np.nan)
        self._install(tuple(channels), contents or Contents(*empty, *nothing))

    def __len__(self) -> int:
        return int(self._size[0])

    def __getstate__(self) -> dict[str, Any]:
        used = {name: getattr(self.arrays, name)[: len(self) + 1] for name in _BY_SLOT}
        return {**self.__dict__, "arrays": self.arrays._replace(**used)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state
        self._hold(self.arrays)  # A copy of a view is no view.

    @property
    def records(self) -> Records:
        return self.arrays.cells[: len(self)]

    @property
    def rows(self) -> Floats:
        return self.arrays.rows[: len(self)]

    def blocks(self, name: str) -> Floats:
        """A view of one channel's block in each row."""
        index = self.names.index(name)
        return self.rows[:, self._layout.rows[index] : self._layout.rows[index + 1]]

    def slots_of(self, cells: Any) -> Ints:
        """Where each cell, or the one that absorbed it, is now; -1 if it was forgotten."""
        found, ids = self.ids.find_many(cells), np.append(self.records["id"], FORGOTTEN)
        order = np.argsort(ids)
        slots: Ints = np.where(found < 0, -1, order[ids[order].searchsorted(found)])
        return slots

    def set_channels(self, channels: tuple[Channel, ...]) -> None:
        """Change channels, or add some at the end. The model must then configure the arrays."""
        added = [Channel(channel.name) for channel in channels[len(self.channels) :]]
        old, new = (Layout(c, self.schema.widths) for c in ([*self.channels, *added], channels))
        changed = self.arrays.changed[: len(self)]
        contents = Contents(self.records, self.rows, self.arrays.counters, self.arrays.state)
        self.all_changed |= bool(old.rows[-1] != new.rows[-1])
        self._layout = new
        self._install(channels, old.widened(contents, new))
        self.arrays.changed[: len(changed)] = changed

    def make_room(self, count: int = 1) -> None:
        """Let so many more cells fit."""
        net = self.arrays
        if len(self) + count > len(net.cells):
            # Untouched room costs nothing, while copying many rows holds up a sample.
            spare = min(16 * len(self), _RESERVED_VALUES // max(1, net.rows.shape[1]))
            length = len(self) + max(len(self) // 2, spare) + count + 15
            grown = {name: _extended(getattr(net, name), length) for name in _BY_SLOT}
            self.arrays = net._replace(**grown)

    def remove(self, slots: Ints, heirs: Ints | int) -> Ints:
        """Remove cells, whose ids lead to `heirs` from now on; give each old slot's new one.

        The last cells move into the gaps. Links to removed cells become -1.
        """
        net, before = self.arrays, len(self)
        self.ids.union(net.cells["id"][slots], heirs)
        size, moved = before - len(slots), np.append(np.arange(before), -1)
        moved[slots] = -1
        gaps, last = np.sort(slots[slots < size]), size + np.flatnonzero(moved[size:] >= 0)
        moved[last] = gaps
        net.cells[gaps], net.rows[gaps], net.changed[gaps] = net.cells[last], net.rows[last], True
        net.rows[size:before] = 0
        self._size[0] = size
        if "links" in (net.cells.dtype.names or ()):
            links = self.records["links"]
            stale = np.nonzero((moved != np.append(np.arange(before), -1))[links])
            links[stale], net.changed[stale[0]] = moved[links[stale]], True
        return moved

    def take_changed(self) -> Ints | None:
        """The slots that changed since the last call, or None for all."""
        slots = None if self.all_changed else np.flatnonzero(self.arrays.changed[: len(self)])
        self.arrays.changed[: len(self)], self.all_changed = False, False
        return slots

    def as_stored(self, slots: Ints) -> tuple[Ints, Floats, Floats]:
        """The ids, rows and vector of a `State`."""
        net = self.arrays
        records = net.cells[slots]
        ids = records["id"].copy()
        # A stored row holds its slot in place of its id, so that links hold, and a restored
        # network sums and searches in the same order.
        records["id"] = slots
        if "label" in (records.dtype.names or ()):
            records["label"] = 0
        vector = np.concatenate([as_floats(net.counters)[0, len(COUNTERS) :], net.state])
        return ids, np.hstack([as_floats(records), net.rows[slots]]), vector

    def _install(self, channels: tuple[Channel, ...], contents: Contents) -> None:
        if channels != getattr(self, "channels", None):
            self.packer = Packer(channels)
        self.channels, self.names = channels, tuple(channel.name for channel in channels)
        records, hints = np.zeros(len(channels), CHANNEL), np.zeros(self.packer.width, HINT)
        weights = np.array([0 if channel.retired else channel.weight for channel in channels])
        records["weight"] = weights / (weights.sum() or 1)
        records["row"], records["state"] = self._layout.rows[:-1], self._layout.state[:-1]
        for record, channel in zip(records, channels, strict=True):
            record["kind"], record["axes"] = KINDS.index(channel.kind), channel.axes
            if part := self.packer.slices.get(channel.name):
                record["start"], record["size"] = part.start, part.stop - part.start
                hints["resolution"][part] = channel.resolution or 0
                hints["scale"][part] = channel.scale or 0
        size, counters = len(contents.cells), contents.counters
        counters["size"] = size
        self.report = np.zeros(field_count(REPORT) + len(channels))
        cells, rows = (_extended(array, size + 16) for array in (contents.cells, contents.rows))
        changed, options = np.zeros(len(cells), np.bool_), np.zeros(1, self.schema.options)
        stored, given = (
            (cells, rows, changed, changed.astype(np.int64), counters, contents.state),
            (records, hints, options),
        )
        work = np.zeros(4 * (self.packer.width + len(channels)))
        links = cells["links"].shape[1] if "links" in (cells.dtype.names or ()) else 0
        self._hold(
            Arrays(
                *stored,
                *given,
                self.report,
                self.report,
                work,
                np.zeros(links * (links + 1) + 1, np.int64),
            )
        )

    def _hold(self, arrays: Arrays) -> None:
        self.report = np.array(self.report)
        report, matches = np.split(self.report, [field_count(REPORT)])
        self.arrays = arrays._replace(report=report.view(REPORT), matches=matches)
        self._size, self.samples = arrays.counters["size"], arrays.counters["samples"]


def stored_contents(schema: Schema, state: State) -> Contents:
    """The inverse of `CellTable.as_stored`; ValueError for what no network could have stored."""
    layout, header = Layout(state.channels, schema.widths), field_count(schema.cell)
    ids, width = np.array(state.ids, np.int64), header + layout.rows[-1]
    rows = np.array(state.rows, np.float64) if len(ids) else np.empty((0, width))
    next_id = integer("the stored next id", state.next_id, 0, MAX_ID)
    samples = integer("the stored sample count", state.samples, 0, MAX_ID)
    vector = np.concatenate([[len(ids), next_id, samples], np.ravel(state.vector)])
    counters, blocks = np.split(vector, [field_count(schema.counters)])
    lengths = (len(counters), len(blocks))
    if rows.shape != (len(ids), width) or lengths != (
        field_count(schema.counters),
        layout.state[-1],
    ):
        raise ValueError("the stored cells do not have the size of their channels")
    order = np.argsort(rows[:, 0], kind="stable")
    cells, rows = as_records(rows[order, :header], schema.cell), rows[order, header:]
    cells["id"] = ids[order]
    if np.isinf(rows).any() or not (cells["count"] >= 1).all():
        raise ValueError("the stored cells hold impossible values")
    for channel, start, stop in zip(state.channels, layout.rows, layout.rows[1:], strict=False):
        unseen = np.isnan(rows[:, start:stop])
        if (unseen[:, :1] != unseen).any():
            raise ValueError(f"channel {channel.name!r}: a stored cell is partly NaN")
    return Contents(cells, rows, as_records(counters[None], schema.counters), blocks)


def _extended(array: Records, length: int) -> Records:
    longer = np.zeros((length, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer
