"""A network's categories as records: their arrays, ids, labels and stored state."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

import numpy as np

from sdrn_memory.core import checks
from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.channel import Channel
from sdrn_memory.core.checks import integer
from sdrn_memory.core.limits import MAX_CHANNELS, MAX_TOTAL_SIZE
from sdrn_memory.networks import table
from sdrn_memory.networks.ledger import FORGOTTEN, MAX_ID, Ledger
from sdrn_memory.networks.results import State
from sdrn_memory.networks.table import (
    COUNT,
    ID,
    LABEL,
    NEXT_ID,
    ROW_HEADER,
    SAMPLES,
    SIZE,
    STATE_HEADER,
    Arrays,
)

Self = TypeVar("Self", bound="Catalogue")

_NO_IDS = np.empty(0, np.int64)
_NO_MERGES = np.empty((0, 2), np.int64)


class Catalogue(ABC):
    """The bookkeeping half of `Network`."""

    model: ClassVar[str]
    _ROW_EXTRAS: ClassVar[int] = 0  # The model's columns between the header and the blocks.
    _STATE_EXTRAS: ClassVar[int] = 0  # Likewise in the state; they start as 0.
    _net: Arrays

    def __init__(self, channels: Sequence[Channel]) -> None:
        listed = tuple(channels) if isinstance(channels, Iterable) else ()
        if not 0 < len(listed) <= MAX_CHANNELS or not all(isinstance(c, Channel) for c in listed):
            raise ValueError(f"a network needs a list of 1 to {MAX_CHANNELS} Channel objects")
        names = [channel.name for channel in listed]
        if len(set(names)) < len(names):
            raise ValueError(f"channel {max(names, key=names.count)!r} is listed twice")
        self._ledger = Ledger(_NO_IDS, _NO_MERGES, 0)
        self.map = 0
        self.revision = 0
        self._labels: dict[int, str] = {}
        self._label_codes = {"": 0}
        self._start_tracking(everything=True)
        row_starts, state_starts = self._block_starts(listed)
        state = np.full(state_starts[-1], np.nan)
        state[: state_starts[0]] = 0
        self._install(listed, np.empty((0, row_starts[-1])), state)

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """The constructor's keywords, as JSON can hold them."""

    @abstractmethod
    def _block_widths(self, channel: Channel, size: int) -> tuple[int, int]:
        """A channel's width in a row and in the state; ValueError if the model cannot take it."""

    @abstractmethod
    def _install(self, channels: tuple[Channel, ...], rows: Floats, state: Floats) -> None:
        """Build the kernels' arrays around these rows and this state."""

    channels: tuple[Channel, ...]

    def __len__(self) -> int:
        return int(self._net.state[SIZE])

    @property
    def samples(self) -> int:
        """How many samples were learned."""
        return int(self._net.state[SAMPLES])

    @property
    def next_id(self) -> int:
        return self._ledger.next_id

    def skip_ids_to(self, next_id: int) -> None:
        """Issue no id below this one from now on."""
        next_id = max(self.next_id, integer("next_id", next_id, 0, MAX_ID))
        self._net.state[NEXT_ID] = self._ledger.next_id = next_id

    def resolve(self, category: int) -> int:
        """The id that a category has now; -1 if it was forgotten, ValueError if never issued."""
        return self._ledger.resolve(category)

    def resolve_many(self, categories: Any) -> Ints:
        """`resolve` for an array of ids, in which -1 stays -1."""
        return self._ledger.resolve_many(categories)

    def aliases(self, category: int) -> list[int]:
        """Every id that resolves to the same survivor, which comes first."""
        aliases: list[int] = self._ledger.aliases(category).tolist()
        return aliases

    def categories_of(self, cells: Any) -> Ints:
        """The category that each cell is in now, or -1."""
        return self.resolve_many(cells)

    def cells_of(self, categories: Any) -> Ints:
        """Every cell id that is in one of the categories, in rising order."""
        found = [self._ledger.aliases(category) for category in categories]
        return np.unique(np.concatenate([_NO_IDS, *found]))

    def cells_born(self, first_samples: Ints, counts: Ints) -> Ints:
        """The cells that these runs of samples started."""
        return _NO_IDS

    def adopt(self, categories: Ints, packed: Floats, counts: Ints) -> Ints:
        """The cells for events of a format 1 memory, which named their categories."""
        return categories

    def relearn(self, cells: Ints, kept_cells: Ints, packed: Floats, counts: Ints) -> Ints:
        """Make cells what the kept events alone make them; give the categories left empty."""
        emptied = np.setdiff1d(self.resolve_many(cells), [-1, *self.resolve_many(kept_cells)])
        self.forget(emptied)
        return emptied

    def split(self, category: int) -> int:
        """Divide a category in two, and give the new part's id."""
        raise ValueError(f"category {self.resolve(category)} is one cell, and cannot be split")

    def merges(self) -> dict[int, int]:
        """Each absorbed id, and what it resolves to."""
        absorbed = self._ledger.merges()[:, 0]
        return dict(zip(absorbed.tolist(), self.resolve_many(absorbed).tolist(), strict=True))

    def label(self, category: int) -> str:
        """A category's label, or ""."""
        return self._labels.get(category) or self._labels.get(self.resolve(category), "")

    def labels(self) -> dict[int, str]:
        return dict(self._labels)

    def set_label(self, category: int, text: str, cell: int | None = None) -> None:
        """Name a category; "" removes its label. Differently labelled categories never merge."""
        _check_label(text)
        survivor = self.resolve(category)
        if survivor == FORGOTTEN:
            raise ValueError(f"category {category} was forgotten")
        self._rows[self._rows[:, ID] == survivor, LABEL] = self._label_code(text)
        self._note_label(survivor, text)

    def forget(self, categories: Iterable[int]) -> None:
        """Remove categories. Their ids, and those they absorbed, resolve to -1 from now on."""
        ids = np.setdiff1d(self.resolve_many(list(categories)), [FORGOTTEN])
        kept = ~np.isin(self._rows[:, ID], ids)
        size = int(kept.sum())
        order = np.arange(size)
        holes = np.flatnonzero(~kept[:size])
        order[holes] = size + np.flatnonzero(kept[size:])
        changed = self._net.changed[order]
        changed[holes] = True
        self._install(self.channels, self._rows[order], self._net.state)
        self._net.changed[:size] = changed
        self._ledger.bequeath(ids, FORGOTTEN)
        self._forgotten.append(ids)
        self.revision += 1
        for category in self._labels.keys() & ids.tolist():
            self._note_label(category, "")

    def copy(self: Self) -> Self:
        """An independent network that behaves the same."""
        return copy.deepcopy(self)

    def state(self) -> State:
        """Everything that `restore` needs."""
        return self._export(
            np.arange(len(self)), _NO_IDS, self._ledger.merges(), self.labels(), True
        )

    def take_changes(self) -> State:
        """What changed since the last call or `restore`; all of it at first and after resizing."""
        if self._everything_changed:
            changes = self.state()
        else:
            merges = np.concatenate([_NO_MERGES, *self._merged])
            removed = np.concatenate([merges[:, 0], *self._forgotten])
            slots = np.flatnonzero(self._net.changed[: len(self)])
            changes = self._export(slots, removed, merges, self._relabelled, False)
        self._net.changed[:] = False
        self._start_tracking(everything=False)
        return changes

    def restore(self, state: State) -> None:
        """Continue from a stored state, under this network's own weights and settings.

        ValueError, with nothing changed, if the state is damaged or of other channels or model.
        """
        if state.model != self.model:
            raise ValueError(f"the stored model is {state.model!r}, not {self.model!r}")
        channels = self._reconciled(state.channels)
        added = (Channel(channel.name) for channel in channels[len(state.channels) :])
        state = replace(state, channels=(*state.channels, *added))
        row_starts, state_starts = self._block_starts(state.channels)
        ids, merges = np.array(state.ids, np.int64), np.array(state.merges, np.int64).reshape(-1, 2)
        rows = np.array(state.rows, np.float64) if len(ids) else np.empty((0, row_starts[-1]))
        next_id = integer("the stored next id", state.next_id, 0, MAX_ID)
        samples = integer("the stored sample count", state.samples, 0, MAX_ID)
        vector = np.concatenate([[len(ids), next_id, samples], np.ravel(state.vector)])
        if rows.shape != (len(ids), row_starts[-1]) or len(vector) != state_starts[-1]:
            raise ValueError("the stored categories do not have the size of their channels")
        if (
            np.isinf(rows).any()
            or not (rows[:, COUNT] >= 1).all()
            or (rows[:, COUNT] > MAX_ID).any()
        ):
            raise ValueError("the stored categories hold impossible values")
        ledger = Ledger(ids, merges, next_id)
        for text in state.labels.values():
            _check_label(text)
        live = set(ids.tolist())
        labels = {key: text for key, text in state.labels.items() if text and key in live}
        order = np.argsort(rows[:, ID], kind="stable")
        rows[:, ID] = ids
        rows[:, LABEL] = [self._label_code(labels.get(key, "")) for key in ids.tolist()]
        self._check_stored(state.channels, rows, vector)
        self._resize(state.channels, channels, rows[order], vector)
        self._ledger, self._labels = ledger, labels
        self._start_tracking(everything=self._everything_changed)

    def _check_stored(self, channels: Sequence[Channel], rows: Floats, state: Floats) -> None:
        """Raise ValueError for stored values that the kernels cannot work with."""
        starts, _ = self._block_starts(channels)
        for channel, start, stop in zip(channels, starts, starts[1:], strict=False):
            unseen = np.isnan(rows[:, start:stop])
            if (unseen[:, :1] != unseen).any():
                raise ValueError(f"channel {channel.name!r}: a stored category is partly NaN")

    @property
    def _rows(self) -> Floats:
        return self._net.rows[: len(self)]

    def _block_starts(self, channels: Sequence[Channel]) -> tuple[list[int], list[int]]:
        """Where each channel's block starts in a row and in the state, and where the last ends."""
        total = sum(channel.size or 0 for channel in channels)
        if total > MAX_TOTAL_SIZE:
            raise ValueError(f"the channels have {total} values; the limit is {MAX_TOTAL_SIZE}")
        rows, state = [ROW_HEADER + self._ROW_EXTRAS], [STATE_HEADER + self._STATE_EXTRAS]
        for channel in channels:
            widths = self._block_widths(channel, channel.size) if channel.size else (0, 0)
            rows.append(rows[-1] + widths[0])
            state.append(state[-1] + widths[1])
        return rows, state

    def _resize(
        self, old: Sequence[Channel], new: tuple[Channel, ...], rows: Floats, state: Floats
    ) -> None:
        """Install rows and a state laid out for `old`, adding blocks for newly sized channels."""
        (row_starts, state_starts), (new_rows, new_state) = map(self._block_starts, (old, new))
        row_places = np.repeat(row_starts[:-1], np.diff(new_rows) - np.diff(row_starts))
        state_places = np.repeat(state_starts[:-1], np.diff(new_state) - np.diff(state_starts))
        rows = np.insert(rows, row_places, np.nan, axis=1)
        self._install(new, rows, np.insert(state, state_places, np.nan))
        self._everything_changed = len(row_places) > 0

    def _reconciled(self, stored: Sequence[Channel]) -> tuple[Channel, ...]:
        """Our channels in the stored order; an unsized one takes its stored size and resolution."""
        ours = {channel.name: channel for channel in self.channels}
        known = [
            sized_like(ours.pop(channel.name), channel)
            if channel.name in ours
            else replace(channel, retired=True)
            for channel in stored
        ]
        return (*known, *ours.values())

    def _collect(self) -> Ints:
        """Enter what the kernel did in the ledger; return its merges."""
        net = self._net
        self._ledger.issue_up_to(int(net.state[NEXT_ID]))
        if not net.report[table.MERGES]:
            return _NO_MERGES
        merges = net.merges[: int(net.report[table.MERGES])].copy()
        net.report[table.MERGES] = 0
        self.revision += 1
        self._ledger.bequeath(merges[:, 0], merges[:, 1])
        if not self._everything_changed:
            self._merged.append(merges)
        if self._labels:
            for absorbed, survivor in merges.tolist():
                if absorbed in self._labels:
                    self._note_label(survivor, self._labels[absorbed])
                    self._note_label(absorbed, "")
        return merges

    def _start_tracking(self, everything: bool) -> None:
        self._everything_changed = everything
        self._merged: list[Ints] = []
        self._forgotten: list[Ints] = []
        self._relabelled: dict[int, str] = {}

    def _label_code(self, text: str) -> int:
        return self._label_codes.setdefault(text, len(self._label_codes))

    def _note_label(self, category: int, text: str) -> None:
        self._labels[category] = self._relabelled[category] = text
        if not text:
            del self._labels[category]

    def _export(
        self, slots: Ints, removed: Ints, merges: Ints, labels: dict[int, str], complete: bool
    ) -> State:
        rows = self._net.rows[slots]
        ids = rows[:, ID].astype(np.int64)
        # A stored row holds its slot in place of its id, so that a restored network sums and
        # searches in the same order.
        rows[:, ID], rows[:, LABEL] = slots, 0
        return State(
            model=self.model,
            settings=self.settings(),
            channels=self.channels,
            samples=self.samples,
            next_id=self.next_id,
            vector=self._net.state[STATE_HEADER:].copy(),
            ids=ids,
            rows=rows,
            removed=removed,
            merges=merges,
            labels=labels,
            complete=complete,
        )


def sized_like(ours: Channel, other: Channel) -> Channel:
    """Our channel with the other's size, and its resolution if we have neither yet."""
    if ours.kind == "vector":
        ours = replace(ours, kind=other.kind)
    elif other.kind not in ("vector", ours.kind):
        raise ValueError(f"channel {ours.name!r}: the kind is {ours.kind} here, not {other.kind}")
    if ours.size is None:
        resolution = other.resolution if ours.resolution is None else ours.resolution
        return replace(ours, size=other.size, resolution=resolution)
    if other.size not in (None, ours.size):
        raise ValueError(f"channel {ours.name!r}: the size is {ours.size} here, not {other.size}")
    return ours


def _check_label(text: str) -> None:
    checks.text("a label", text)
