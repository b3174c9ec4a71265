"""The default network: s-DRN's steps on small cells, under a grouping that can be revised."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.channel import Channel
from sdrn_memory.core.pose import moved
from sdrn_memory.networks.arrays import Contents, Kernel
from sdrn_memory.networks.hierarchy.dendrogram import Fields
from sdrn_memory.networks.network import Network
from sdrn_memory.networks.results import Cells, Regrouping, State
from sdrn_memory.networks.robust import editing, kernels, pending, scale, stored, takeover, world
from sdrn_memory.networks.robust.constants import DEFAULT_VIGILANCE, Constants
from sdrn_memory.networks.robust.distances import link_each
from sdrn_memory.networks.robust.grouping.grouper import Grouper
from sdrn_memory.networks.robust.records import (
    BEGINNING,
    FINAL,
    LABELLED,
    NOWHERE,
    SCHEMA,
    UNKNOWN,
    UNLINKED,
    previous_part,
)
from sdrn_memory.networks.union_find import UnionFind


class RobustSDRN(Network):
    """s-DRN for wide, noisy and time-ordered data, with nothing known about it in advance.

    A cell holds one real sample, and is linked to its neighbours. The nearest cell takes a sample
    that matches it; otherwise a new cell starts. A category is a group of cells, so it can merge,
    split and be corrected. With a `place` channel, the cells lie along the robot's way, and the
    categories are places: groups of cells that the robot has driven between.

    Args:
        vigilance: ρ. The higher, the smaller the categories. At 0.9 a place is about a room.
        max_categories: At this many, the closest pair is grouped to make room.

    >>> net = RobustSDRN([Channel("position", 2, scale=10)])
    >>> net.learn_many({"position": [[0, 0], [8, 5], [0.2, 0], [8, 5.1]]}).tolist()
    [0, 1, 0, 1]
    >>> net.predict_one({"position": [3, 9]}).recognized
    False
    """

    model = "robust"
    _schema = SCHEMA
    constants = Constants()

    def __init__(
        self,
        channels: Sequence[Channel],
        vigilance: float = DEFAULT_VIGILANCE,
        max_categories: int = 100_000,
    ) -> None:
        super().__init__(channels, vigilance, max_categories)

    def warm_up(self) -> None:
        super().warm_up()
        # A world that grows, and then only fills, calls on every kernel.
        RobustSDRN([Channel("x")]).learn_many({"x": np.sin(np.outer(np.arange(40), [1, 2.4]))})

    def cells(self, channels: Sequence[str] | None = None) -> Cells:
        table = self._cells
        columns = (table.records[name].copy() for name in ("id", "category", "count", "map"))
        ids, categories, counts, maps = columns
        maps = maps.clip(NOWHERE)
        values = {name: table.blocks(name).copy() for name in self._sized(channels)}
        return Cells(ids, categories, counts, maps, table.records["anchor"] & LABELLED > 0, values)

    def _fields(self) -> Fields:
        return Fields.of_cells(self.cells(), self.channels, self.ranges())

    def split(self, category: int) -> int:
        child = self._grouper.split(self._live(category))
        self._categories.take_regrouping()
        self._after_grouping()
        return child

    def tune(
        self, vigilance: float | None = None, weights: Mapping[str, float] | None = None
    ) -> Regrouping:
        """Change the vigilance or some channels' weights, and regroup under them."""
        before = (self.vigilance, self.channels)
        super().tune(vigilance, weights)
        if before != (self.vigilance, self.channels) and len(self):
            self._bound()
            self._cells.arrays.counters["epoch"] += 1
            self._grouper.regroup_all(np.arange(len(self._cells)))
            self._after_grouping()
        return self._categories.take_regrouping()

    def restore(self, state: State) -> None:
        super().restore(state)
        if state.format > 1 and state.settings.get("vigilance") != self.vigilance:
            self._grouper.make_due(np.ones(self.cell_count, np.bool_))

    def adopt(self, categories: Ints, packed: Floats, counts: Ints) -> Ints:
        categories = self.resolve_many(categories)
        cells = stored.adopt(self._cells, categories, packed, counts)
        self.revision += 1
        self._configure()
        return cells

    def cells_holding(self, cells: Ints, first_samples: Ints, counts: Ints) -> Ints:
        records, order = self._cells.records, np.argsort(first_samples)
        starts, stops = first_samples[order], np.maximum.accumulate((first_samples + counts)[order])
        named = np.isin(records["id"], self._cells.ids.find_many(cells))
        held = named & ((records["born"] == UNKNOWN) | (first_samples < 0).any())
        for numbers in (records["born"], records["completed"]):
            run = starts.searchsorted(numbers, "right") - 1
            held |= (numbers < np.append(np.where(starts < 0, 0, stops), 0)[run]) & (numbers > 0)
        ids: Ints = records["id"][held]
        return ids

    def relearn(self, cells: Ints, kept_cells: Ints, packed: Floats, counts: Ints) -> Ints:
        for channel in self._cells.arrays.channels:  # It may be among what is forgotten.
            previous_part(self._cells.arrays, channel)[:] = np.nan
        return super().relearn(cells, kept_cells, packed, counts)

    def include(self, packed: Floats, counts: Ints, own_cells: int) -> tuple[Ints, Regrouping]:
        self._grouper.fixed_below = own_cells
        try:
            return super().include(packed, counts, own_cells)
        finally:
            self._grouper.fixed_below = 0

    def start_category(self, packed: Floats) -> int:
        (slot,) = editing.append(self._cells, self._categories.begin(), packed[None])
        self._cells.records["count"][slot] = self._cells.records["entry"][slot] = 1
        self._configure()
        return self.next_cell - 1

    def reframe(
        self, channel: str, x: float, y: float, yaw: float, map: int, onto: int
    ) -> Regrouping:
        table = self._cells
        slots, blocks = np.flatnonzero(table.records["map"] == map), table.blocks(channel)
        blocks[slots] = moved(blocks[slots], x, y, yaw)
        table.arrays.changed[slots] = True
        if onto != map:
            self._bound()
            editing.lay_over(table, slots, onto)
            self._grouper.regroup_all(slots)
        editing.rescale(table, self.constants)
        self._after_grouping()
        self.revision += 1
        return self._categories.take_regrouping()

    def _kernels(self) -> tuple[Kernel, Kernel]:
        # Edits leave links to be found here, so that they need no kernel themselves.
        link_each(self._cells.arrays, np.flatnonzero(self._cells.records["linked"] == UNLINKED))
        return kernels.learn, kernels.predict

    def _configure(self) -> None:
        net, constants = self._cells.arrays, self.constants
        options, channels, looseness = net.options[0], net.channels, _looseness(self.vigilance)
        channels["rate"] = [
            1 if channel.vigilance is None else looseness / _looseness(channel.vigilance)
            for channel in self.channels
        ]
        places = channels["weight"] * (channels["axes"] > 0)
        options["place"], stretch = places.argmax() if places.any() else -1, 1.0
        if places.any():
            channel = channels[options["place"]]
            hints = net.hints[channel["start"] : channel["start"] + channel["axes"]]
            stretch = math.sqrt(looseness / channel["rate"])
            stretch *= hints["scale"].max() / (4 * constants.place_length) or 1
            stretch = max(stretch, hints["resolution"].max() / constants.cell_radius)
        options["map"], options["radius"] = self.map, stretch * constants.cell_radius
        options["reach"] = max(stretch, 1) * constants.place_length
        options["margin"] = constants.hysteresis * options["radius"]
        options["match_edge"], options["fence"] = constants.match_edge, constants.fence
        options["largest_gap"] = looseness * constants.largest_gap
        options["finest"] = looseness * constants.smallest_gap / constants.fence**3
        editing.follow_kinds(self._cells)
        scale.derive(self._cells)
        settings = (constants, looseness, stretch, self.max_categories)
        self._grouper = Grouper(self._cells, self._categories, *settings)
        self._learn = self._predict = None
        self._after_grouping()

    def _settle(self) -> None:
        table, first_new = self._cells, self.next_id
        report, counters = table.arrays.report[0], table.arrays.counters[0]
        if int(report["pending"]) & BEGINNING:
            self._begin_world()
        elif not pending.work_off(table, self._grouper, self.constants):
            return
        cell = table.records[counters["last"] - 1]
        report["category"], report["cell"] = cell["category"], cell["id"]
        report["is_new"] = cell["category"] >= first_new
        self._after_grouping()

    def _begin_world(self) -> None:
        """Learn the previous sample and the one in hand as the first two."""
        table = self._cells
        last, speck, samples = takeover.begin(table, self._grouper, self.constants)
        table.samples[0] -= 1
        for turn, sample in enumerate(samples):
            self._after_grouping()
            table.make_room()
            self._bound()[0](table.arrays, sample[None], int(np.isnan(sample).sum()), self._last_id)
            if not turn:
                self._grouper.hand_over(last, speck)
            pending.work_off(table, self._grouper, self.constants)

    def _after_grouping(self) -> None:
        net = self._cells.arrays
        entries = np.flatnonzero(self._cells.records["entry"])
        net.entries[: len(entries)], net.options["entries"] = entries, len(entries)
        net.counters["next_id"] = self.next_id
        self.revision += self._grouper.take_changes()

    def _enter_map(self, map: int) -> None:
        self._cells.arrays.options["map"] = map

    def _checked(self, state: State) -> tuple[Contents, UnionFind]:
        return stored.upgraded(state) if state.format == 1 else stored.checked(state)

    def _ranges(self) -> Floats:
        return scale.extents(self._cells)

    def _boxes(self, name: str) -> tuple[Floats, Floats, Floats]:
        order = np.argsort(self._cell_categories(), kind="stable")
        values, records = self._cells.blocks(name)[order], self._cells.records[order]
        if not len(order):
            return values, values, values
        _, starts, owners = np.unique(records["category"], return_index=True, return_inverse=True)
        weights = np.where(np.isnan(values[:, :1]), 0, records["count"][:, None])
        with np.errstate(invalid="ignore"):
            shares = weights / np.add.reduceat(weights, starts)[owners]
        values = np.nan_to_num(values)
        means = np.add.reduceat(shares * values, starts)
        half_widths = np.sqrt(3 * np.add.reduceat(shares * (values - means[owners]) ** 2, starts))
        return means, means - half_widths, means + half_widths

    def _cell_categories(self) -> Ints:
        categories: Ints = self._cells.records["category"]
        return categories

    def _mark_label(self, category: int, text: str, cell: int | None) -> None:
        table, records = self._cells, self._cells.records
        last = table.arrays.counters["last"][0] - 1
        slot = last if cell is None else table.slots_of([cell])[0]
        members = np.flatnonzero(records["category"] == category)
        # Whoever names a category wants the others of its size to last too.
        if text and world.is_grown(table, self.constants):
            table.arrays.counters["stage"] = FINAL
        if not text or slot in members:
            records["anchor"][members] &= ~LABELLED
            records["anchor"][slot] |= LABELLED if text else 0
            table.arrays.changed[members] = True

    def _reseed(self, slots: Ints, packed: Floats, counts: Ints, owners: Ints) -> None:
        editing.reseed(self._cells, slots, packed, counts, owners)
        self._cells.arrays.counters["last"] = self._cells.arrays.counters["trail"] = 0
        editing.follow_kinds(self._cells)
        editing.rescale(self._cells, self.constants)
        self._configure()


def _looseness(vigilance: float) -> float:
    """1 − vigilance, over its default."""
    return max(1 - vigilance, 1e-9) / (1 - DEFAULT_VIGILANCE)
