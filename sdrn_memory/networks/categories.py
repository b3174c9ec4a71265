"""The ids and labels of a network's categories, and what has happened to them."""

from collections.abc import Mapping

import numpy as np

from sdrn_memory.core import checks
from sdrn_memory.core.arrays import Ints
from sdrn_memory.networks.results import Grouping, Regrouping, Split
from sdrn_memory.networks.union_find import FORGOTTEN, UnionFind


class CategoryTable:
    """Every birth, merge, split and removal of a category passes through here."""

    def __init__(self, ids: UnionFind, labels: Mapping[int, str]) -> None:
        self.ids = ids
        self.labels = {
            category: checks.text("a label", text)
            for category, text in labels.items()
            if text and 0 <= category < ids.next_id and ids.find(category) == category
        }
        self.relabelled: dict[int, str] = {}
        self._absorbed: dict[int, tuple[int, ...]] = {}
        self._splits: list[Split] = []

    def begin(self) -> int:
        """Issue the id of a new category."""
        self.ids.issue_up_to(self.ids.next_id + 1)
        return self.ids.next_id - 1

    def split(self, parent: int) -> int:
        """Issue the id of a new part of a category."""
        child = self.begin()
        self._splits.append(Split(parent, child))
        return child

    def merge(self, absorbed: int, survivor: int) -> None:
        """The survivor is the older, and takes over a label."""
        self.ids.union(np.array([absorbed]), survivor)
        inherited = self._absorbed.pop(absorbed, ())
        self._absorbed[survivor] = (*self._absorbed.get(survivor, ()), absorbed, *inherited)
        if absorbed in self.labels:
            self.set_label(survivor, self.labels[absorbed])
            self.set_label(absorbed, "")

    def forget(self, categories: Ints) -> None:
        self.ids.union(categories, FORGOTTEN)
        for category in self.labels.keys() & categories.tolist():
            self.set_label(category, "")

    def set_label(self, category: int, text: str) -> None:
        self.labels[category] = self.relabelled[category] = text
        if not text:
            del self.labels[category]

    def take_regrouping(self) -> Regrouping:
        """The splits and merges since the last call, each merge under the id that outlived it."""
        groupings = (Grouping(key, tuple(sorted(ids))) for key, ids in self._absorbed.items())
        regrouping = Regrouping(tuple(groupings), tuple(self._splits))
        self._absorbed, self._splits = {}, []
        return regrouping
