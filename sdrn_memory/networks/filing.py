"""Which category each cell and each old id belonged to at one instant."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Ints
from sdrn_memory.networks.union_find import FORGOTTEN, UnionFind


class Filing:
    """Never changes, so any thread may use it. Its calls are those of `Network`."""

    def __init__(
        self, category_ids: UnionFind, cell_ids: UnionFind, cells: Ints, categories: Ints
    ) -> None:
        self._category_ids, self._cell_ids = category_ids.copy(), cell_ids.copy()
        order = np.argsort(cells, kind="stable")
        self._cells = np.append(FORGOTTEN, cells[order])
        self._categories = np.append(FORGOTTEN, categories[order])
        self.next_id, self.next_cell = category_ids.next_id, cell_ids.next_id

    def resolve(self, category: int) -> int:
        return self._category_ids.find(category)

    def resolve_many(self, categories: Any) -> Ints:
        return self._category_ids.find_many(categories)

    def categories_of(self, cells: Any) -> Ints:
        found: Ints = self._categories[self._cells.searchsorted(self._cell_ids.find_many(cells))]
        return found

    def cells_of(self, categories: Iterable[int]) -> Ints:
        wanted = np.isin(self._categories[1:], self.resolve_many(list(categories)))
        return self._cell_ids.members(self._cells[1:][wanted])
