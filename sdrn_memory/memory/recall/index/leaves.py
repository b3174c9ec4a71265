"""The leaves that were read lately, checked and laid end to end for a kernel to read."""

import threading

import numpy as np

from sdrn_memory.core.arrays import Ints
from sdrn_memory.core.errors import DamagedError
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.storage import index_tables
from sdrn_memory.memory.storage.rows import CHECK_SUM, words_of

_MOST_WORDS = 6 << 20
_ENTRY_WORDS = 16  # What a leaf's entry in the dict takes.


class Leaves:
    """When they fill their room, it starts empty again. Words once given out never change."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._clear(0)

    def get(self, view: View, nodes: list[int]) -> tuple[Ints, Ints]:
        """Words that hold these leaves, and where each starts: with its length, then itself."""
        with self._lock:
            while missing := [node for node in nodes if node not in self._starts]:
                self._add(missing, index_tables.nodes(view.db, missing), len(nodes))
            return self._words, np.array([self._starts[node] for node in nodes])

    def _add(self, nodes: list[int], blobs: list[bytes], wanted: int) -> None:
        words = words_of(blobs, "index leaves").ravel()
        lengths = np.array([len(blob) // 8 for blob in blobs])
        starts = lengths.cumsum() - lengths
        if not lengths.all() or (np.add.reduceat(words, starts) != CHECK_SUM).any():
            raise DamagedError("its index leaves fail their check")
        size = len(words) + len(nodes)
        if self._used + size + _ENTRY_WORDS * len(self._starts) > len(self._words):
            self._clear(max(_MOST_WORDS, size))
            if len(nodes) < wanted:
                return
        self._words[self._used : self._used + size] = np.insert(words, starts, lengths)
        starts += self._used + np.arange(len(nodes))
        self._starts.update(zip(nodes, starts.tolist(), strict=True))
        self._used += size

    def _clear(self, room: int) -> None:
        self._words, self._used = np.empty(room, np.int64), 0
        self._starts: dict[int, int] = {}
