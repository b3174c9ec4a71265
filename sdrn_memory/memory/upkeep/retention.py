"""Removing old events, to keep a memory within its limits of age and size."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np

from sdrn_memory.core.arrays import Ints
from sdrn_memory.core.checks import positive
from sdrn_memory.core.limits import EARLIEST, SECOND
from sdrn_memory.memory.recall.choice import Choice
from sdrn_memory.memory.recall.filters import choose
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.recording.live import Live
from sdrn_memory.memory.storage import database
from sdrn_memory.memory.storage.database import PAGE_BYTES
from sdrn_memory.memory.storage.rows import CELL, END, EPISODE, FEATURES, ID, no_rows
from sdrn_memory.memory.storage.writer import OVERHEAD_BYTES, Writer

# Removal means indexing anew, so retention works in strides: by age, at most this often...
_MOST_SECONDS_BETWEEN_PRUNINGS = 60.0
# ...and by size, from the first of these shares of the room down to the second.
_SHARE_BEGUN, _SHARE_KEPT = 0.98, 0.93
# Events have at least this share of the limit, whatever the categories take.
_LEAST_SHARE = 0.1
# A transaction may touch two pages for each cell, but seldom more than this share of the file.
_SHARE_TOUCHED = 0.12
_UNLABELLED = 0


@dataclass(frozen=True)
class Limits:
    """Limits on the age of events, in seconds by their stamps, and on the size on disk."""

    max_age: float | None = None
    max_size_mb: float | None = None

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            if limit is not None:
                positive(name, limit)

    @property
    def bytes(self) -> int | None:
        """`max_size_mb` in bytes."""
        return None if self.max_size_mb is None else max(1, int(min(self.max_size_mb, 1e12) * 1e6))


class Retention:
    """Keeps the limits. `removed` and `notice` are those of `Status`."""

    def __init__(
        self,
        live: Live,
        writer: Writer,
        view: Callable[[], AbstractContextManager[View]],
        limits: Limits,
    ) -> None:
        self._live, self._writer, self._view, self._limits = live, writer, view, limits
        self.removed = self._labelled_removed = 0
        # What the file takes with the fewest events, once that has proved too much.
        self._least_room = 0
        self._next_by_age = 0.0

    @property
    def notice(self) -> str:
        """What it could not do as asked, or ""."""
        if self._least_room:
            return "the categories leave no room under max_size_mb, so the file may exceed it"
        if self._labelled_removed:
            return (
                f"labelled events took over half of max_size_mb, so {self._labelled_removed} "
                "of the oldest under the commonest labels were removed"
            )
        return ""

    def tend(self, *, now: bool) -> None:
        """Do what is due, or all that can be done `now`."""
        if now or time.monotonic() >= self._next_by_age:
            self._prune_by_age()
        self.make_room(0, _SHARE_BEGUN)

    def make_room(self, adding: int, share: float = 1.0) -> None:
        """Remove events until the file can take so many more bytes, and its log a transaction."""
        if not (limit := self._limits.bytes):
            return
        touched = min(2 * PAGE_BYTES * self._live.facts().counters.cells, _SHARE_TOUCHED * limit)
        room = limit - touched - 3 * self._writer.step_bytes - OVERHEAD_BYTES
        if self._least_room and self._size() < _SHARE_KEPT * room:
            self._least_room = 0
        room = max(room, self._least_room)
        while (size := self._size()) + adding > share * room:
            # What is not events stays, so each round removes less than it aims to.
            share, generation = (_SHARE_BEGUN + _SHARE_KEPT) / 2, self._live.generation
            if not self._prune_share((size + adding - _SHARE_KEPT * room) / size, limit):
                if self._live.generation != generation:  # Another thread was removing them.
                    continue
                self._least_room = max(self._least_room, int(size / _SHARE_KEPT))
                return

    def _size(self) -> int:
        with self._writer.exclusive() as db:
            return database.used_bytes(db)

    def _prune_by_age(self) -> None:
        max_age, now, began = self._limits.max_age, self._live.now, time.monotonic()
        if max_age is None or now is None:
            return
        oldest = max(EARLIEST, now - int(min(max_age, 1e11) * SECOND))
        with self._view() as view:
            headers, labels = _labelled_headers(view, choose(view, {"until": oldest}))
        self._remove(headers[(labels == _UNLABELLED) & (headers[:, END] < oldest), ID], view.width)
        # Labelled events are read again each time, which must not come to take all the time.
        pause = min(max_age / 10, _MOST_SECONDS_BETWEEN_PRUNINGS)
        self._next_by_age = began + max(pause, 20 * (time.monotonic() - began))

    def _prune_share(self, share: float, limit: int) -> int:
        """Remove this share of the events, the oldest under each label, and give their number."""
        with self._view() as view:
            headers, labels = _labelled_headers(view, Choice())
        counts = np.bincount(labels, minlength=1)
        least = int(_LEAST_SHARE * limit / no_rows(view.width, 1).nbytes)
        doomed = counts - _fair_shares(counts, max(least, int(len(labels) * (1 - share)) - 1))
        order = np.lexsort((headers[:, END], labels))
        ranks = np.arange(len(order)) - np.repeat(np.cumsum(counts) - counts, counts)
        self._labelled_removed += int(doomed[1:].sum())
        return self._remove(np.sort(headers[order[ranks < doomed[labels[order]]], ID]), view.width)

    def _remove(self, ids: Ints, width: int) -> int:
        if not len(ids):
            return 0
        count = sum(map(self._writer.remove, self._writer.steps(ids, width)))
        self._writer.sweep()
        self._writer.on_saved()
        self.removed += count
        return count


def _labelled_headers(view: View, choice: Choice) -> tuple[Ints, Ints]:
    """The headers of the saved events that pass, by rising id, and a number for each's label."""
    parts = [rows[rows[:, ID] <= view.last_saved, :FEATURES] for rows in view.latest_first(choice)]
    headers = np.concatenate([np.empty((0, FEATURES), np.int64), *reversed(parts)])
    numbers = {"": _UNLABELLED}

    def numbered(keys: Ints, labels: dict[int, str]) -> Ints:
        found, places = np.unique(keys, return_inverse=True)
        each = [numbers.setdefault(labels.get(key, ""), len(numbers)) for key in found.tolist()]
        return np.array(each, np.int64)[places]

    owners = view.episodes(np.unique(headers[:, EPISODE]).tolist())
    by_episode = numbered(headers[:, EPISODE], {key: each.label for key, each in owners.items()})
    by_category = numbered(view.categories_of(headers[:, CELL]), view.labels)
    return headers, np.where(by_category == _UNLABELLED, by_episode, by_category)


def _fair_shares(counts: Ints, total: int) -> Ints:
    """How many events stay under each label, the first being none, if `total` may stay in all.

    Labelled events are spared up to half of that. Beyond it, the labels share max-min fairly.
    """
    labelled = min(int(counts[1:].sum()), max(total // 2, total - int(counts[0])))
    rising = np.sort(counts[1:])
    # If the labels before each one keep all, it and the others can each keep this many.
    levels = (labelled - (np.cumsum(rising) - rising)) // np.arange(len(rising), 0, -1)
    kept = np.minimum(counts[1:], levels.max(initial=0))
    return np.append(min(counts[0], total - kept.sum()), kept)
