"""A network whose categories are single cells, which its kernels merge."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.pose import moved
from sdrn_memory.networks.arrays import Contents
from sdrn_memory.networks.cells import stored_contents
from sdrn_memory.networks.network import Network
from sdrn_memory.networks.results import Cells, Regrouping, State
from sdrn_memory.networks.union_find import UnionFind


class FlatNetwork(Network):
    """A cell has its category's id. As published, these models know no kinds and no maps."""

    @abstractmethod
    def _corners(self, blocks: Floats, size: int) -> tuple[Floats, Floats, Floats]:
        """Centres, lows and highs from a channel's block of each row."""

    @abstractmethod
    def _blocks(self, lows: Floats, highs: Floats) -> Floats:
        """A channel's block for each of these boxes."""

    @abstractmethod
    def _global_block(self, lows: Floats, highs: Floats) -> Floats:
        """A channel's block of the state, if these boxes were all that it had seen."""

    @abstractmethod
    def _least_ranges(self, resolutions: Floats, vigilance: float) -> Floats:
        """The ranges at which a channel's categories would be as fine as its resolutions."""

    def cells(self, channels: Sequence[str] | None = None) -> Cells:
        table = self.categories(channels)
        return Cells(
            table.ids,
            table.ids,
            table.counts,
            np.full(len(table), -1),
            np.isin(table.ids, list(self.labels())),
            table.centres,
        )

    def skip_ids_to(self, next_id: int) -> None:
        super().skip_ids_to(next_id)
        self._cells.ids.next_id = self.next_id

    def reframe(
        self, channel: str, x: float, y: float, yaw: float, map: int, onto: int
    ) -> Regrouping:
        blocks = self._cells.blocks(channel)
        _, lows, highs = self._corners(blocks, self._cells.packer.channel(channel).size or 0)
        centres, halves = moved((lows + highs) / 2, x, y, yaw), (highs - lows) / 2
        cos, sin = abs(np.cos(yaw)), abs(np.sin(yaw))
        halves[:, :2] = halves[:, :2] @ [[cos, sin], [sin, cos]]
        blocks[:] = self._blocks(centres - halves, centres + halves)
        self._cells.all_changed = True
        self._restate()
        return Regrouping()

    def _enter_map(self, map: int) -> None:
        pass

    def start_category(self, packed: Floats) -> int:
        table = self._cells
        table.make_room(2)
        counters, slot, cell = table.arrays.counters, len(table), self._categories.begin()
        table.arrays.cells[slot] = table.arrays.cells[0]
        counters["size"], counters["next_id"] = slot + 1, self.next_id
        table.records["id"][slot], table.records["label"][slot] = cell, 0
        table.ids.issue_up_to(self.next_id)
        self._reseed(np.array([slot]), packed[None], np.array([1]), np.array([slot]))
        return cell

    def _configure(self) -> None:
        net = self._cells.arrays
        net.options["max_categories"] = self.max_categories
        net.channels["vigilance"] = [
            self.vigilance if channel.vigilance is None else channel.vigilance
            for channel in self.channels
        ]
        self._code_labels(self._categories.labels)

    def _settle(self) -> None:
        table, net = self._cells, self._cells.arrays
        for ids in (table.ids, self._categories.ids):
            ids.issue_up_to(int(net.counters["next_id"][0]))
        for gone in net.cells[len(table) : len(table.ids)][::-1]:
            table.ids.union(gone["id"][None], gone["label"])
            self._categories.merge(int(gone["id"]), int(gone["label"]))
            self.revision += 1

    def _checked(self, state: State) -> tuple[Contents, UnionFind]:
        contents = stored_contents(self._cells.schema, state)
        return contents, UnionFind("category", contents.cells["id"], state.merges, state.next_id)

    def _ranges(self) -> Floats:
        net = self._cells.arrays
        ranges = np.zeros(len(self.packed))
        for channel, part in zip(
            net.channels[net.channels["size"] > 0], self.slices.values(), strict=True
        ):
            low, high = net.state[channel["state"] :][: 2 * channel["size"]].reshape(2, -1)
            hints = net.hints[part]
            least = self._least_ranges(hints["resolution"], channel["vigilance"])
            ranges[part] = np.fmax(np.where(hints["scale"], hints["scale"], high - low), least)
        return ranges

    def _boxes(self, name: str) -> tuple[Floats, Floats, Floats]:
        blocks = self._cells.blocks(name)[np.argsort(self._cell_categories())]
        return self._corners(blocks, self._cells.packer.channel(name).size or 0)

    def _cell_categories(self) -> Ints:
        ids: Ints = self._cells.records["id"]
        return ids

    def _mark_label(self, category: int, text: str, cell: int | None) -> None:
        self._code_labels(self._categories.labels | {category: text})

    def _code_labels(self, labels: dict[int, str]) -> None:
        codes = {text: code for code, text in enumerate(dict.fromkeys(["", *labels.values()]))}
        records = self._cells.records
        records["label"] = 0
        records["label"][self._cells.slots_of(list(labels))] = [codes[t] for t in labels.values()]

    def _reseed(self, slots: Ints, packed: Floats, counts: Ints, owners: Ints) -> None:
        table = self._cells
        for slot in slots:
            own = owners == slot
            lows, highs = np.fmin.reduce(packed[own]), np.fmax.reduce(packed[own])
            for name, part in self.slices.items():
                table.blocks(name)[slot] = self._blocks(lows[None, part], highs[None, part])
            table.records["count"][slot], table.arrays.changed[slot] = counts[own].sum(), True
        self._restate()

    def _restate(self) -> None:
        net = self._cells.arrays
        net.state[:] = np.nan
        for channel, start in zip(self.channels, net.channels["state"], strict=True):
            if channel.size:
                _, lows, highs = self._boxes(channel.name)
                if (seen := ~np.isnan(lows[:, 0])).any():
                    block = self._global_block(lows[seen], highs[seen])
                    net.state[start : start + len(block)] = block
