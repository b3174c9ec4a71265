"""What became of every id that was ever issued."""

import copy
from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Ints
from sdrn_memory.core.checks import integer

MAX_ID = 2**53  # Stored rows hold ids as float64.
FORGOTTEN = -1
NO_IDS = np.empty(0, np.int64)
NO_MERGES = np.empty((0, 2), np.int64)


class UnionFind:
    """Rising ids, each with its parent: itself, an older id that absorbed it, or FORGOTTEN.

    An id takes 16 bytes, and a gap in the ids none. `len` counts those that are their own parent.
    """

    def __init__(
        self, what: str, live: Ints = NO_IDS, merges: Ints = NO_MERGES, next_id: int = 0
    ) -> None:
        ids = np.concatenate([live, merges[:, 0]])
        order = np.argsort(ids)
        self._entries = np.stack([ids[order], np.concatenate([live, merges[:, 1]])[order]])
        self._what, self._size, self._live = what, len(ids), len(live)
        self._unsaved: list[Ints] = []
        self.next_id = integer(f"the next {what} id", next_id, 0, MAX_ID)
        ids, parents = self._entries
        if len(ids) and (ids[0] < 0 or ids[-1] >= next_id or not np.diff(ids).all()):
            raise ValueError(f"{what} ids are repeated or were never issued")
        if (merges[:, 1] >= merges[:, 0]).any() or (parents < FORGOTTEN).any():
            raise ValueError(f"a merge does not lead to an older {what}")

    def __len__(self) -> int:
        return self._live

    def copy(self) -> "UnionFind":
        twin = copy.copy(self)
        twin._entries, twin._unsaved = self._entries[:, : self._size].copy(), []
        return twin

    def issue_up_to(self, next_id: int) -> None:
        size = self._size + next_id - self.next_id
        if size > self._entries.shape[1]:
            self._entries = np.pad(self._entries, ((0, 0), (0, size)))
        self._entries[:, self._size : size] = np.arange(self.next_id, next_id)
        self._live += size - self._size
        self._size, self.next_id = size, next_id

    def union(self, absorbed: Ints, parents: Ints | int) -> None:
        """Point live ids at older ones, or at FORGOTTEN."""
        self._entries[1, self._entries[0, : self._size].searchsorted(absorbed)] = parents
        self._live -= len(absorbed)
        self._unsaved.append(np.column_stack(np.broadcast_arrays(absorbed, parents)))

    def take_changes(self) -> tuple[Ints, Ints]:
        """The ids that have ceased to be live since the last call, and the merges among them."""
        changes, self._unsaved = np.concatenate([NO_MERGES, *self._unsaved]), []
        return changes[:, 0], changes[changes[:, 1] != FORGOTTEN]

    def find(self, key: int) -> int:
        if not self.next_id:
            raise ValueError(f"{self._what} {key!r:.60} was never issued")
        key = integer(f"an issued {self._what} id", key, 0, self.next_id - 1)
        ids, parents = self._entries[:, : self._size]
        while (place := ids.searchsorted(key)) < len(ids) and ids[place] == key:
            if parents[place] == key:
                return key
            key = int(parents[place])
        return FORGOTTEN

    def find_many(self, keys: Any) -> Ints:
        """Like `find`, but -1 (none) stays -1."""
        wanted = np.asarray(keys)
        if wanted.size and wanted.dtype.kind not in "iu":
            raise ValueError(f"{self._what} ids must be whole numbers, not {wanted.dtype.name}")
        unknown = wanted[(wanted < FORGOTTEN) | (wanted >= self.next_id)]
        if unknown.size:
            raise ValueError(f"{self._what} {unknown[0]} was never issued")
        if not self._size:
            return np.full(wanted.shape, FORGOTTEN, np.int64)
        ids, parents = self._entries[:, : self._size]
        found = wanted.astype(np.int64).ravel()
        moving = np.arange(len(found))
        while len(moving):
            before = found[moving]
            places = ids.searchsorted(before).clip(max=len(ids) - 1)
            found[moving] = np.where(ids[places] == before, parents[places], FORGOTTEN)
            moving = moving[found[moving] != before]
        return found.reshape(wanted.shape)

    def merges(self) -> Ints:
        """Rows of (absorbed id, the id that absorbed it)."""
        ids, parents = entries = self._entries[:, : self._size]
        return entries[:, (parents != ids) & (parents != FORGOTTEN)].T.copy()

    def members(self, roots: Ints) -> Ints:
        """Every id that leads to one of these live ids, in rising order."""
        ids, parents = self._entries[:, : self._size]
        found, wave = [roots], roots
        while len(wave := ids[np.isin(parents, wave) & (parents != ids)]):
            found.append(wave)
        return np.unique(np.concatenate(found))
