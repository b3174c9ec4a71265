"""What all networks share: samples in, steps out, and the categories and cells in between."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

import numpy as np

from sdrn_memory.core import checks
from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.bounds import BOUNDS
from sdrn_memory.core.channel import Channel, checked_channels, reconciled, sized_like
from sdrn_memory.core.jit import bind
from sdrn_memory.networks.arrays import REFUSED, Contents, Kernel
from sdrn_memory.networks.categories import CategoryTable
from sdrn_memory.networks.cells import CellTable, Schema
from sdrn_memory.networks.filing import Filing
from sdrn_memory.networks.hierarchy.dendrogram import Dendrogram, Fields, build_dendrogram
from sdrn_memory.networks.packing import Sample, count_rows
from sdrn_memory.networks.results import PENDING, Categories, Cells, Regrouping, State, Step
from sdrn_memory.networks.union_find import FORGOTTEN, MAX_ID, NO_IDS, NO_MERGES, UnionFind

Self = TypeVar("Self", bound="Network")


class Network(ABC):
    """Sorts samples into categories as they come. Not thread-safe: lock, or work on a `copy`.

    A sample maps channel names to vectors; a channel that is missing or None is absent. Bad input
    raises ValueError and changes nothing. A category is a group of cells, and a sample falls in
    one cell. A model fills in the abstract methods.

    Attributes:
        revision: Rises whenever a cell changes category.
    """

    model: ClassVar[str]
    _schema: ClassVar[Schema]

    def __init__(
        self, channels: Sequence[Channel], vigilance: float = 0.5, max_categories: int = 100_000
    ) -> None:
        self.vigilance = BOUNDS["vigilance"].check("vigilance", vigilance)
        self.max_categories = BOUNDS["max_categories"].check("max_categories", max_categories)
        self.revision = self._map = 0
        self._filing: tuple[object, Filing] | None = None
        self._last_id = np.empty(1, np.int64)
        self._learn: Kernel | None = None
        self._predict: Kernel | None = None
        self._categories = CategoryTable(UnionFind("category"), {})
        self._cells = CellTable(self._schema, checked_channels(channels))
        self._configure()

    @abstractmethod
    def _kernels(self) -> tuple[Kernel, Kernel]:
        """Those that learn and that predict rows of packed samples."""

    @abstractmethod
    def _configure(self) -> None:
        """Put the settings in the arrays, and what is derived from them and the state."""

    @abstractmethod
    def _settle(self) -> None:
        """Do what the learning kernel left pending."""

    @abstractmethod
    def _checked(self, state: State) -> tuple[Contents, UnionFind]:
        """A stored state's contents and cell ids; ValueError if the kernels cannot use them."""

    @abstractmethod
    def _ranges(self) -> Floats:
        """The unit of each dimension of a packed sample."""

    @abstractmethod
    def _boxes(self, name: str) -> tuple[Floats, Floats, Floats]:
        """Each category's centre, low and high corner in a channel, by rising id."""

    @abstractmethod
    def _cell_categories(self) -> Ints:
        """The category of each cell in the table."""

    @abstractmethod
    def _mark_label(self, category: int, text: str, cell: int | None) -> None:
        """Let the kernels know of a label."""

    @abstractmethod
    def _reseed(self, slots: Ints, packed: Floats, counts: Ints, owners: Ints) -> None:
        """Make these cells anew from the rows that they own, and the state from all the cells."""

    @abstractmethod
    def cells(self, channels: Sequence[str] | None = None) -> Cells:
        """Every cell, with its values in these channels or in all."""

    @abstractmethod
    def reframe(
        self, channel: str, x: float, y: float, yaw: float, map: int, onto: int
    ) -> Regrouping:
        """Turn a map's positions by `yaw` about its origin, shift them, and put them in `onto`."""

    @abstractmethod
    def start_category(self, packed: Floats) -> int:
        """Make a category of one cell at these values, whatever they match; give the cell."""

    @abstractmethod
    def _enter_map(self, map: int) -> None:
        """Let the kernels know the map."""

    @property
    def map(self) -> int:
        """The map of the samples to come. It is not stored."""
        return self._map

    @map.setter
    def map(self, map: int) -> None:
        self._map = checks.integer("map", map, 0, MAX_ID)
        self._enter_map(map)

    @property
    def cell_count(self) -> int:
        return len(self._cells)

    @property
    def channels(self) -> tuple[Channel, ...]:
        return self._cells.channels

    @property
    def slices(self) -> dict[str, slice]:
        """Where each channel of known size lies in a packed sample."""
        return self._cells.packer.slices

    @property
    def packed(self) -> Floats:
        """The sample last given to `learn_one` or `predict_one`; the next one overwrites it."""
        return self._cells.packer.packed

    @property
    def samples(self) -> int:
        """How many samples were learned."""
        return int(self._cells.samples[0])

    @property
    def next_id(self) -> int:
        return self._categories.ids.next_id

    @property
    def next_cell(self) -> int:
        return self._cells.ids.next_id

    def __len__(self) -> int:
        return len(self._categories.ids)

    def settings(self) -> dict[str, Any]:
        """The constructor's keywords, as JSON can hold them."""
        return {"vigilance": self.vigilance, "max_categories": self.max_categories}

    def warm_up(self) -> None:
        """Compile or load the kernels now, so that the first sample does not wait for it."""
        self._bound()

    def learn_one(self, sample: Sample) -> Step:
        """Assign a sample to a category, which learns from it, or start a new one."""
        table = self._cells
        packer = table.packer
        learn = self._learn or self._bound()[0]
        if learn(table.arrays, packer.buffer, packer.fill(sample), self._last_id) == REFUSED:
            parts = packer.checked(sample)
            self._take_sizes(parts)
            absent = table.packer.write(parts, self.packed)
            self._bound()[0](table.arrays, table.packer.buffer, absent, self._last_id)
        report = table.report.tolist()
        if report[PENDING]:
            regrouping = self._settled()
            return Step(table.report.tolist(), table.names, regrouping)
        return Step(report, table.names)

    def predict_one(self, sample: Sample) -> Step:
        """The nearest category, and whether the sample matches it. Changes nothing."""
        table = self._cells
        packer = table.packer
        predict = self._predict or self._bound()[1]
        if predict(table.arrays, packer.buffer, packer.fill(sample), self._last_id) == REFUSED:
            absent = packer.write(packer.checked(sample), packer.packed)
            predict(table.arrays, packer.buffer, absent, self._last_id)
        return Step(table.report.tolist(), table.names)

    def learn_many(self, samples: Sample) -> Ints:
        """`learn_one` for each row in turn. The ids are those given on arrival: see `resolve`."""
        table = self._cells
        parts = table.packer.checked_many(samples)
        ids = np.empty(count_rows(parts), np.int64)
        if len(ids):
            self._take_sizes(parts)
        learn, _ = self._bound()
        for rows, packed, absent in table.packer.chunks(parts):
            done = 0
            while done < len(packed):
                try:
                    done += learn(table.arrays, packed[done:], absent, ids[rows][done:])
                finally:  # Ctrl-C arrives as the kernel returns; the tables must still follow.
                    if table.report[PENDING]:
                        self._settled()
                ids[rows][done - 1] = table.arrays.report["category"][0]
        return ids

    def predict_many(self, samples: Sample) -> Ints:
        """The nearest category of each row, or -1 if there is none. Changes nothing."""
        packer = self._cells.packer
        parts = packer.checked_many(samples)
        ids = np.empty(count_rows(parts), np.int64)
        for rows, packed, absent in packer.chunks(parts):
            self._bound()[1](self._cells.arrays, packed, absent, ids[rows])
        return ids

    def resolve(self, category: int) -> int:
        """The id that a category has now; -1 if it was forgotten, ValueError if never issued."""
        return self._categories.ids.find(category)

    def resolve_many(self, categories: Any) -> Ints:
        """`resolve` for an array of ids, in which -1 stays -1."""
        return self._categories.ids.find_many(categories)

    def merges(self) -> dict[int, int]:
        """Each absorbed id, and what it resolves to."""
        absorbed = self._categories.ids.merges()[:, 0]
        return dict(zip(absorbed.tolist(), self.resolve_many(absorbed).tolist(), strict=True))

    def categories_of(self, cells: Any) -> Ints:
        """The category that each cell is in now, or -1."""
        return self.filing().categories_of(cells)

    def cells_of(self, categories: Iterable[int]) -> Ints:
        """Every cell id, old ones too, that is in one of the categories, in rising order."""
        return self.filing().cells_of(categories)

    def filing(self) -> Filing:
        """This instant's answers to `resolve`, `categories_of` and `cells_of`."""
        table, instant = self._cells, (self.revision, self.next_id, self.next_cell, self.cell_count)
        if not self._filing or self._filing[0] != instant:
            cells = (table.records["id"], self._cell_categories())
            self._filing = instant, Filing(self._categories.ids, table.ids, *cells)
        return self._filing[1]

    def skip_ids_to(self, next_id: int) -> None:
        """Issue no category id below this one from now on."""
        next_id = max(self.next_id, checks.integer("next_id", next_id, 0, MAX_ID))
        self._cells.arrays.counters["next_id"] = self._categories.ids.next_id = next_id

    def label(self, category: int) -> str:
        """A category's label, or ""."""
        labels = self._categories.labels
        return labels.get(category) or labels.get(self.resolve(category), "")

    def labels(self) -> dict[int, str]:
        return dict(self._categories.labels)

    def set_label(self, category: int, text: str, cell: int | None = None) -> None:
        """Name a category; "" removes its label. Differently labelled categories never merge.

        In a split the label stays with `cell`: by default the latest sample's, if that is in the
        category.
        """
        text, survivor = checks.text("a label", text), self._live(category)
        self._mark_label(survivor, text, cell)
        self._categories.set_label(survivor, text)

    def split(self, category: int) -> int:
        """Divide a category in two, and give the id of the new part."""
        raise ValueError(f"category {self._live(category)} is a single cell, and cannot be split")

    def forget(self, categories: Iterable[int]) -> None:
        """Remove categories. Their ids, and those they absorbed, resolve to -1 from now on."""
        cells = self._cells.records["id"][self._slots_in(categories)]
        self.relearn(cells, NO_IDS, np.empty((0, len(self.packed))), NO_IDS)

    def relearn(self, cells: Ints, kept_cells: Ints, packed: Floats, counts: Ints) -> Ints:
        """Make cells anew from the kept events alone, and give the categories left empty.

        The events come as their cells, their packed values and their numbers of samples.
        """
        table, before = self._cells, np.unique(self._cell_categories())
        cells = np.setdiff1d(table.ids.find_many(cells), [FORGOTTEN])
        if not len(cells):
            return NO_IDS
        owners = table.ids.find_many(kept_cells)
        table.remove(table.slots_of(np.setdiff1d(cells, owners)), FORGOTTEN)
        slots = table.slots_of(np.intersect1d(cells, owners))
        emptied = np.setdiff1d(before, self._cell_categories())
        self._categories.forget(emptied)
        self._reseed(slots, packed, counts, table.slots_of(owners))
        self.revision += 1
        return emptied

    def cells_holding(self, cells: Ints, first_samples: Ints, counts: Ints) -> Ints:
        """The cells that hold something of these events, and so are to `relearn` when they go.

        An event's first sample is numbered as `samples` counts, or is -1 if that is not known.
        """
        return np.unique(cells)

    def include(self, packed: Floats, counts: Ints, own_cells: int) -> tuple[Ints, Regrouping]:
        """Learn a run of another memory's events, and give their cells.

        Where categories are groups of cells, those with ids below `own_cells` keep theirs.
        """
        steps = []
        for row, count in zip(packed, counts.tolist(), strict=True):
            steps.append(step := self.learn_one(self._cells.packer.unpacked(row)))
            self._cells.records["count"][self._cells.records["id"] == step.cell] += count - 1
            self._cells.samples[0] += count - 1
        groupings = tuple(grouping for step in steps for grouping in step.groupings)
        splits = tuple(split for step in steps for split in step.splits)
        return np.array([step.cell for step in steps], np.int64), Regrouping(groupings, splits)

    def set_aside(self, name: str) -> str:
        """Retire a channel under a new name, which is given, and begin an unsized one."""
        old, names = self._cells.packer.channel(name), self._cells.names
        aside = next(each for n in range(1, len(names) + 1) if (each := f"{name}~{n}") not in names)
        channels = [
            replace(old, name=aside, retired=True) if c.name == name else c for c in self.channels
        ]
        hints: dict[str, Any] = {
            key: None for key in ("resolution", "scale") if np.ndim(getattr(old, key))
        }
        fresh = replace(old, size=None, kind="vector", **hints)
        self._set_channels([*channels, fresh])
        return aside

    def adopt(self, categories: Ints, packed: Floats, counts: Ints) -> Ints:
        """The cells for a format 1 memory's events, oldest first, which named their categories."""
        return categories

    def declare(self, channel: Channel) -> None:
        """Give a channel this one's kind, and its size and resolution unless it has a size.

        One that the network lacks is added, retired.
        """
        if channel.name in self._cells.names:
            self._replace([sized_like(self._cells.packer.channel(channel.name), channel)])
        else:
            self._set_channels([*self.channels, replace(channel, retired=True)])

    def tune(
        self, vigilance: float | None = None, weights: Mapping[str, float] | None = None
    ) -> Regrouping:
        """Change the vigilance or some channels' weights."""
        if vigilance is not None:
            vigilance = BOUNDS["vigilance"].check("vigilance", vigilance)
        channel = self._cells.packer.channel
        self._replace([replace(channel(name), weight=new) for name, new in (weights or {}).items()])
        self.vigilance = self.vigilance if vigilance is None else vigilance
        self._configure()
        return Regrouping()

    def categories(self, channels: Sequence[str] | None = None) -> Categories:
        """Every category's id, sample count, centre and box, in the channels' own units.

        `channels` names those whose centres and boxes are wanted; by default, all.
        """
        ids, owners = np.unique(self._cell_categories(), return_inverse=True)
        counts = np.bincount(owners, self._cells.records["count"], len(ids)).astype(np.int64)
        centres, lows, highs = {}, {}, {}
        for name in self._sized(channels):
            centres[name], lows[name], highs[name] = self._boxes(name)
        return Categories(ids, counts, centres, lows, highs)

    def ranges(self) -> dict[str, Floats]:
        """M: what each dimension's differences are divided by. 0 where nothing has varied yet."""
        ranges = self._ranges()
        return {name: ranges[part].copy() for name, part in self.slices.items()}

    def dendrogram(self, samples: Sample | None = None) -> Dendrogram:
        """A tree over the categories, by the samples' shared activation or else by their boxes."""
        parts = None if samples is None else self._cells.packer.checked_many(samples)
        return build_dendrogram(self._fields(), parts)

    def copy(self: Self) -> Self:
        """An independent network that behaves the same."""
        return copy.deepcopy(self)

    def state(self) -> State:
        """Everything that `restore` needs."""
        state = self._stored(np.arange(len(self._cells)))
        merges, cell_merges = self._categories.ids.merges(), self._cells.ids.merges()
        return replace(state, merges=merges, cell_merges=cell_merges, labels=self.labels())

    def take_changes(self) -> State:
        """What changed since the last call or `restore`; all of it at first and after resizing."""
        (_, merges), labels = self._categories.ids.take_changes(), self._categories.relabelled
        (removed, cell_merges), self._categories.relabelled = self._cells.ids.take_changes(), {}
        if (slots := self._cells.take_changed()) is None:
            return self.state()
        state = replace(self._stored(slots), complete=False, removed=removed)
        return replace(state, merges=merges, cell_merges=cell_merges, labels=labels)

    def restore(self, state: State) -> None:
        """Continue from a stored state, under this network's own weights and settings.

        Our channels that it lacks join it, and its channels that we lack are retired. ValueError,
        with nothing changed, if it is damaged, of another model, or a channel's meaning differs.
        """
        if state.model != self.model:
            raise ValueError(f"the stored model is {state.model!r}, not {self.model!r}")
        channels = reconciled(self.channels, state.channels)
        state = replace(state, merges=np.array(state.merges, np.int64).reshape(-1, 2))
        contents, cell_ids = self._checked(state)
        table = CellTable(self._cells.schema, state.channels, contents, cell_ids)
        table.set_channels(channels)
        earlier, self._cells = self._cells, table
        try:
            live = np.unique(self._cell_categories())
            ids = UnionFind("category", live, state.merges, state.next_id)
            self._categories = CategoryTable(ids, state.labels)
        except ValueError:
            self._cells = earlier
            raise
        table.all_changed |= state.format == 1
        self.revision += 1
        self._configure()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_learn": None, "_predict": None}

    def __repr__(self) -> str:
        names = ", ".join(self._cells.names)
        return f"<{type(self).__name__}: {len(self)} categories over {names}>"

    def _fields(self) -> Fields:
        """How the categories respond to samples, for the dendrogram."""
        return Fields(self.categories(), self.channels, self.ranges())

    def _bound(self) -> tuple[Kernel, Kernel]:
        if self._learn is None or self._predict is None:
            arguments = (self._cells.arrays, np.empty((1, 1)), 0, self._last_id)
            self._learn, self._predict = (bind(each, *arguments) for each in self._kernels())
        return self._learn, self._predict

    def _settled(self) -> Regrouping:
        self._settle()
        self._cells.report[PENDING] = 0
        self._cells.make_room()
        return self._categories.take_regrouping()

    def _live(self, category: int) -> int:
        if (survivor := self.resolve(category)) == FORGOTTEN:
            raise ValueError(f"category {category} was forgotten")
        return survivor

    def _slots_in(self, categories: Iterable[int]) -> Ints:
        wanted = self.resolve_many(list(categories))
        return np.flatnonzero(np.isin(self._cell_categories(), wanted))

    def _sized(self, names: Sequence[str] | None) -> list[str]:
        wanted = self.channels if names is None else map(self._cells.packer.channel, names)
        return [channel.name for channel in wanted if channel.size]

    def _take_sizes(self, parts: Mapping[str, Floats]) -> None:
        channel = self._cells.packer.channel
        unsized = parts.keys() - self.slices.keys()
        self._replace([replace(channel(name), size=parts[name].shape[-1]) for name in unsized])

    def _replace(self, replacements: Sequence[Channel]) -> None:
        by_name = {channel.name: channel for channel in replacements}
        self._set_channels([by_name.get(channel.name, channel) for channel in self.channels])

    def _set_channels(self, channels: Sequence[Channel]) -> None:
        if tuple(channels) != self.channels:
            self._cells.set_channels(checked_channels(channels))
            self._configure()

    def _stored(self, slots: Ints) -> State:
        ids, rows, vector = self._cells.as_stored(slots)
        about = (self.model, self.settings(), self.channels, self.samples, self.next_id)
        return State(
            *about, vector, ids, rows, NO_IDS, NO_MERGES, {}, True, next_cell=self.next_cell
        )
