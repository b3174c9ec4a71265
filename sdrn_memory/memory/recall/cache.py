"""A cache with a size limit, for what recall derives from the file."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, Generic, Protocol, TypeVar


class Sized(Protocol):
    """Anything that knows its size in bytes."""

    @property
    def nbytes(self) -> int: ...


Item = TypeVar("Item", bound=Sized)


class Cache(Generic[Item]):
    """Keeps items until it is full, then drops those that the last two rounds left unused.

    A query visits its items in the same order every time. Dropping the least recently used would
    then keep nothing that is needed, once there is more than fits.
    """

    def __init__(self, max_bytes: int) -> None:
        self._room = max_bytes
        self._items: dict[Hashable, tuple[Item, int]] = {}
        self._round = 0
        self._swept = 0
        self._lock = threading.Lock()

    def next_round(self) -> None:
        """Note the start of a query."""
        self._round += 1

    def get(self, key: Hashable, make: Callable[[], Item]) -> Item:
        """The item kept under `key`, or a newly made one."""
        with self._lock:
            if kept := self._items.get(key):
                self._items[key] = kept[0], self._round
                return kept[0]
        item = make()
        with self._lock:
            if item.nbytes > self._room and self._swept != self._round:
                self._swept = self._round
                self._drop([k for k, (_, used) in self._items.items() if used < self._round - 1])
            if item.nbytes <= self._room and key not in self._items:
                self._items[key] = item, self._round
                self._room -= item.nbytes
        return item

    def drop(self, is_obsolete: Callable[[Any], bool]) -> None:
        """Let go of the items whose keys pass a test."""
        with self._lock:
            self._drop(list(filter(is_obsolete, self._items)))

    def _drop(self, keys: list[Hashable]) -> None:
        for key in keys:
            self._room += self._items.pop(key)[0].nbytes
