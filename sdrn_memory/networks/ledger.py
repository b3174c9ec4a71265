"""What became of every id that was ever issued."""

from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Ints
from sdrn_memory.core.checks import integer

MAX_ID = 2**53  # Kernels hold ids as float64.
FORGOTTEN = -1


class Ledger:
    """Ids in rising order, each with its heir: itself, an older id that absorbed it, or FORGOTTEN.

    An id takes 16 bytes, and a gap in the ids none.
    """

    def __init__(self, live: Ints, merges: Ints, next_id: int) -> None:
        ids = np.concatenate([live, merges[:, 0]])
        order = np.argsort(ids)
        self._entries = np.stack([ids[order], np.concatenate([live, merges[:, 1]])[order]])
        self._size = len(ids)
        self.next_id = next_id
        ids, heirs = self._entries
        if len(ids) and (ids[0] < 0 or ids[-1] >= next_id or not np.diff(ids).all()):
            raise ValueError("category ids are repeated or were never issued")
        if (merges[:, 1] >= merges[:, 0]).any() or (heirs < FORGOTTEN).any():
            raise ValueError("a merge does not lead to an older category")

    def issue_up_to(self, next_id: int) -> None:
        size = self._size + next_id - self.next_id
        if size > self._entries.shape[1]:
            self._entries = np.pad(self._entries, ((0, 0), (0, size)))
        self._entries[:, self._size : size] = np.arange(self.next_id, next_id)
        self._size, self.next_id = size, next_id

    def bequeath(self, ids: Ints, heirs: Ints | int) -> None:
        self._entries[1, self._entries[0, : self._size].searchsorted(ids)] = heirs

    def resolve(self, category: int) -> int:
        if not self.next_id:
            raise ValueError(f"category {category!r:.60} was never issued")
        category = integer("an issued category id", category, 0, self.next_id - 1)
        ids, heirs = self._entries[:, : self._size]
        while (place := ids.searchsorted(category)) < len(ids) and ids[place] == category:
            if heirs[place] == category:
                return category
            category = int(heirs[place])
        return FORGOTTEN

    def resolve_many(self, categories: Any) -> Ints:
        """Like `resolve`, but -1 (no category) stays -1."""
        wanted = np.asarray(categories)
        if wanted.size and wanted.dtype.kind not in "iu":
            raise ValueError(f"category ids must be whole numbers, not {wanted.dtype.name}")
        unknown = wanted[(wanted < FORGOTTEN) | (wanted >= self.next_id)]
        if unknown.size:
            raise ValueError(f"category {unknown[0]} was never issued")
        if not self._size:
            return np.full(wanted.shape, FORGOTTEN, np.int64)
        ids, heirs = self._entries[:, : self._size]
        resolved = wanted.astype(np.int64).ravel()
        moving = np.arange(len(resolved))
        while len(moving):
            before = resolved[moving]
            places = ids.searchsorted(before).clip(max=len(ids) - 1)
            resolved[moving] = np.where(ids[places] == before, heirs[places], FORGOTTEN)
            moving = moving[resolved[moving] != before]
        return resolved.reshape(wanted.shape)

    def merges(self) -> Ints:
        """Rows of (absorbed id, the id that absorbed it)."""
        ids, heirs = entries = self._entries[:, : self._size]
        return entries[:, (heirs != ids) & (heirs != FORGOTTEN)].T.copy()

    def aliases(self, category: int) -> Ints:
        survivor = self.resolve(category)
        if survivor == FORGOTTEN:
            return np.empty(0, np.int64)
        ids = self._entries[0, : self._size]
        younger = ids[ids.searchsorted(survivor) :]
        found: Ints = younger[self.resolve_many(younger) == survivor]
        return found
