"""Keeps the categories up to date with the cells, one small region of the graph at a time."""

import numpy as np

from sdrn_memory.core.arrays import Ints, Mask
from sdrn_memory.networks.categories import CategoryTable
from sdrn_memory.networks.cells import CellTable
from sdrn_memory.networks.robust.constants import Constants
from sdrn_memory.networks.robust.distances import link_each, nearest_outside
from sdrn_memory.networks.robust.grouping import clusters, graph, places
from sdrn_memory.networks.robust.grouping.communities import compact
from sdrn_memory.networks.robust.grouping.points import scaled
from sdrn_memory.networks.robust.records import LABELLED, PINNED, UNFILED, positions

# These bound the time that a sample waits.
_PLACE_CELLS = 150
_VALUES_RELINKED = 10_000
_SMALL_CATEGORY = 64
_PAIRS_MEASURED = 4096
_PASSES = 4  # Over all categories, after a change of the settings or the scale.
_ALL_ONE = 1e12  # A looseness at which nothing is told apart.


class Grouper:
    """Regroups, splits and thins the categories of one network. Any call may change slots.

    `looseness` is 1 − vigilance over its default, and `stretch` the size of places over theirs.

    Attributes:
        fixed_below: Cells with lower ids keep their categories.
    """

    def __init__(
        self,
        cells: CellTable,
        categories: CategoryTable,
        constants: Constants,
        looseness: float,
        stretch: float,
        max_categories: int,
    ) -> None:
        self._table, self._categories, self._constants = cells, categories, constants
        self._looseness, self._stretch, self._max_categories = looseness, stretch, max_categories
        self._changes = self.fixed_below = 0

    def take_changes(self) -> int:
        """How often cells have changed category since the last call."""
        changes, self._changes = self._changes, 0
        return changes

    def regroup_latest(self) -> None:
        """Regroup around the latest sample's cell."""
        cells, counters = self._table.records, self._table.arrays.counters[0]
        cell = cells[counters["last"] - 1]
        before = cells["category"][cell["links"][0]] if cell["category"] < 0 else cell["category"]
        self._regroup(int(counters["last"]) - 1)
        counters["stay"] *= cells["category"][counters["last"] - 1] == before

    def make_due(self, chosen: Mask) -> None:
        """Have the categories of some cells regrouped in the course of the next samples."""
        table, due = self._table, self._table.records["due"]
        due[chosen] = (due[chosen] + 1).clip(_PASSES, 2 * _PASSES)  # The longest waiting go first.
        table.arrays.changed[: len(table)] |= chosen
        table.arrays.counters["sweep"] |= chosen.any()

    def sweep(self) -> None:
        """Do a little of what is due, for one category after another: links first."""
        table, cells = self._table, self._table.records
        # The newest categories were made under the least fitting scale.
        due = cells["due"].max()
        own = graph.slots_in(table, [cells["category"][cells["due"] == due].max()])
        if not due:
            table.arrays.counters["sweep"] = False
        elif len(own) <= _SMALL_CATEGORY or not self._relink(own):
            self._regroup(int(own[cells["due"][own].argmax()]), eagerly=due > 1)

    def hand_over(self, old: int, same: Ints) -> None:
        """Part the newest cell from the category of another, whose last sample it has taken.

        It stands for the cells that are the `same`, and so may take the id and the label along.
        """
        table, new = self._table, len(self._table) - 1
        cells, category = table.records, table.records["category"][old]
        table.ids.issue_up_to(int(table.arrays.counters["next_cell"][0]))
        cells["category"][new] = category
        cells["count"][old] -= 1
        if len(gone := same if cells["count"][old] else np.union1d(same, [old])):
            oldest = gone[cells["id"][gone].argmin()]
            cells["id"][[oldest, new]] = cells["id"][[new, oldest]]
            cells["count"][new] += cells["count"][gone].sum()
            cells["anchor"][new] = np.bitwise_or.reduce(cells["anchor"][gone])
            graph.absorb(table, gone, np.full(len(gone), new))
        slots = graph.slots_in(table, [category])
        self._commit(slots, compact((slots == table.arrays.counters["last"] - 1).astype(np.int64)))

    def swallow_neighbours(self, own: Ints) -> None:
        """Merge the category of these cells with those that they are linked to."""
        table, category = self._table, self._table.records["category"][own[0]]
        slots = graph.slots_in(table, [category, *graph.neighbours(table, own, self._anchors())])
        self._commit(slots, np.zeros(len(slots), np.int64))

    def regroup_all(self, slots: Ints) -> None:
        """Regroup the categories of these cells, until they rest."""
        table, ids = self._table, self._table.records["id"][slots]
        while self._relink(slots):
            pass
        for _ in range(_PASSES):
            before, present = self._changes, table.slots_of(ids)
            for cell in ids[np.unique(table.records["category"][present], return_index=True)[1]]:
                self._regroup(int(table.slots_of([cell])[0]), eagerly=True)
            if self._changes == before:
                break

    def split(self, category: int) -> int:
        """Divide a category where its graph is weakest, for good; give the new part's id."""
        table, cells = self._table, self._table.records
        slots, child = graph.slots_in(table, [category]), self._categories.ids.next_id
        if len(slots) < 2:
            raise ValueError(f"category {category} is a single cell, and cannot be split")
        if len(self._categories.ids) >= self._max_categories:
            raise ValueError(f"there are {self._max_categories} categories, which is the limit")
        parts = graph.bisected(table, slots)
        self._commit(slots, parts)
        for members in (slots[parts == 0], slots[parts == 1]):
            anchor = members[np.lexsort((cells["count"][members], cells["anchor"][members]))[-1]]
            cells["anchor"][anchor] |= PINNED
        return child

    def _regroup(self, slot: int, *, eagerly: bool = False) -> None:
        """Reconsider a cell's category and its neighbours; places `eagerly` have no inertia."""
        table, cells, ids = self._table, self._table.records, self._categories.ids
        own, before = graph.slots_in(table, [cells["category"][slot]]), (len(ids), ids.next_id)
        passes, cells["due"][own], table.arrays.changed[own] = cells["due"][own].max(), 0, True
        if cells["map"][slot] < 0:
            self._regroup_cluster(slot, own)
            if passes > 1 and before != (len(ids), ids.next_id):  # A change may lead to another.
                cells["due"][own] = passes - 1
            graph.thin(table, graph.slots_in(table, [cells["category"][slot]]))
        elif table.arrays.options["place"][0] >= 0:
            self._regroup_place(slot, 0 if eagerly else self._constants.inertia)
        while len(ids) > self._max_categories and self._merge_closest():
            pass

    def _regroup_cluster(self, slot: int, own: Ints) -> None:
        table, cells = self._table, self._table.records
        # A large category has neighbours enough by its links, and those are renewed in sweeps.
        nearest = nearest_outside(table.arrays, slot)[0] if len(own) <= _SMALL_CATEGORY else -1
        if len(own) <= _SMALL_CATEGORY:
            self._relink(own)
        around = graph.neighbours(table, own, self._anchors(), nearest)
        slots = graph.slots_in(table, [cells["category"][slot], *around])
        # Among places, all that can be said of a sample without a position is that it has none.
        has_places = any(c.kind == "place" and c.weight and not c.retired for c in table.channels)
        looseness = _ALL_ONE if has_places else self._looseness
        parts = clusters.regrouped(table, slots, len(own), self._constants, looseness)
        self._commit(slots, self._sparing_fixed(slots, parts))
        cells["fresh"][own] = False

    def _regroup_place(self, slot: int, inertia: float) -> None:
        table, slots = self._table, self._around_place(slot)
        near = np.arange(len(slots))
        if len(slots) > 2 * _PLACE_CELLS:  # No place is so large, but a format 1 category is.
            away = np.linalg.norm(positions(table)[slots] - positions(table)[slot], axis=1)
            near = np.sort(np.argsort(away, kind="stable")[:_PLACE_CELLS])
        parts = len(slots) + np.unique(table.records["category"][slots], return_inverse=True)[1]
        parts[near] = places.regrouped(table, slots[near], self._constants, self._stretch, inertia)
        self._commit(slots, self._sparing_fixed(slots, compact(parts)))

    def _relink(self, slots: Ints) -> bool:
        """Measure the oldest of these cells' links again, if any are from an earlier scale."""
        table, linked = self._table, self._table.records["linked"][slots]
        stale = (linked != table.arrays.counters["epoch"][0]) & (table.records["map"][slots] < 0)
        if found := bool(stale.any()):
            most = max(1, _VALUES_RELINKED // (table.packer.width + 64))
            link_each(table.arrays, slots[stale][np.argsort(linked[stale], kind="stable")[:most]])
        return found

    def _anchors(self) -> dict[int, str | None]:
        """See `graph.may_merge`."""
        cells = self._table.records
        pinned = cells["category"][cells["anchor"] & PINNED > 0].tolist()
        return {**self._categories.labels, **dict.fromkeys(pinned)}

    def _around_place(self, slot: int) -> Ints:
        """The cells of a cell's place and its neighbours. A newborn's is the one it came from."""
        table, cells = self._table, self._table.records
        category, links = cells["category"][slot], cells["links"][slot]
        newborn = [UNFILED] if category == UNFILED and links.max() >= 0 else []
        own = graph.slots_in(table, [cells["category"][links.max()] if newborn else category])
        around = graph.neighbours(table, own, self._anchors())
        return graph.slots_in(table, sorted({cells["category"][own[0]], *around, *newborn}))

    def _sparing_fixed(self, slots: Ints, parts: Ints) -> Ints:
        """The partition with the fixed cells in their categories, joined by their parts' others."""
        cells = self._table.records
        if not self.fixed_below or not (fixed := cells["id"][slots] < self.fixed_below).any():
            return parts
        homes = np.unique(cells["category"][slots], return_inverse=True)[1]
        overlap = np.zeros((parts.max() + 1, homes.max() + 1))
        np.add.at(overlap, (parts[fixed], homes[fixed]), 1)
        taken = np.where(
            overlap.any(axis=1), overlap.argmax(axis=1), homes.max() + 1 + np.arange(len(overlap))
        )
        return compact(np.where(fixed, homes, taken[parts]))

    def _commit(self, slots: Ints, parts: Ints) -> None:
        """Make each part a category. An id stays with its anchor's part, or else the largest.

        The slots come category by category.
        """
        cells, categories = self._table.records, self._categories
        before, size = cells["category"][slots], parts.max() + 1
        borders = np.flatnonzero(np.diff(before))
        if (
            before.min() >= 0
            and len(borders) == size - 1
            and np.array_equal(borders, np.flatnonzero(np.diff(parts)))
        ):
            return
        olds, homes = np.unique(before, return_inverse=True)
        anchors, fixed = cells["anchor"][slots], cells["id"][slots] < self.fixed_below
        sizes = np.where(cells["map"][slots] < 0, cells["count"][slots], 1)
        claims = sizes / sizes.sum() + 2 * fixed + 1e4 * (anchors > 0) + 1e8 * (anchors & LABELLED)
        overlap = np.bincount(homes * size + parts, claims, len(olds) * size).reshape(-1, size)
        overlap[olds == UNFILED] = 0
        heirs, ids = np.where(olds == UNFILED, -1, overlap.argmax(axis=1)), np.full(size, UNFILED)
        for part in sorted(set(range(size)).difference(heirs.tolist())):
            parent = int(olds[overlap[:, part].argmax()])
            if not overlap[:, part].any():
                ids[part] = categories.begin()
            else:
                room = len(categories.ids) < self._max_categories
                ids[part] = categories.split(parent) if room else parent
        for old, part in zip(olds.tolist(), heirs.tolist(), strict=True):
            if part >= 0 and ids[part] == UNFILED:
                ids[part] = old
            elif part >= 0:
                categories.merge(old, int(ids[part]))
        after = categories.ids.find_many(ids)[parts]
        self._table.arrays.changed[slots[after != before]] = True
        if (moved := (after != before) & (before != UNFILED)).any():
            self._changes += 1
            touched = slots[np.isin(after, np.append(after[moved], before[moved]))]
            cells["quota"][touched], self._table.arrays.changed[touched] = 0, True
        cells["category"][slots] = after

    def _merge_closest(self) -> bool:
        """Merge the closest two categories that some cells, the newest among them, can find."""
        table, categories = self._table, self._table.records["category"]
        anchors, best = self._anchors(), (np.inf, 0, 0)
        for slot in range(len(table) - 1, -1, -max(1, len(table) ** 2 // _PAIRS_MEASURED)):
            own = int(categories[slot])
            if (label := anchors.get(own, "")) is None:
                continue
            barred = [key for key, other in anchors.items() if not graph.may_merge(label, other)]
            if len(others := np.flatnonzero(~np.isin(categories, [own, *barred]))):
                squares = (scaled(table, others, slot) ** 2).sum(axis=1)
                best = min(best, (squares.min(), own, int(categories[others[squares.argmin()]])))
        if found := bool(best[0] < np.inf):
            slots = graph.slots_in(table, list(best[1:]))
            self._commit(slots, np.zeros(len(slots), np.int64))
        return found
