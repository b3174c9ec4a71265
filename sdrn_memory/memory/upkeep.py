"""The slow work on a file: indexing, forgetting and retention. One piece of it runs at a time."""

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np

from sdrn_memory.core.arrays import Ints, Mask
from sdrn_memory.core.checks import positive
from sdrn_memory.core.limits import EARLIEST
from sdrn_memory.memory.recall import index
from sdrn_memory.memory.recall.filters import Filters, choose, is_among
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.recording.live import Live
from sdrn_memory.memory.storage import blocks
from sdrn_memory.memory.storage.rows import CATEGORY, END, EPISODE, ID
from sdrn_memory.memory.storage.writer import Worker, Writer

_UPKEEP_SECONDS = 0.5
# Removal means indexing anew, so retention works in strides: by age, at most this often...
_MOST_SECONDS_BETWEEN_PRUNINGS = 60.0
# ...and by size, down to this share of the limit.
_SHARE_KEPT = 0.9
# Spans removed in one transaction, which holds up the saving of new events.
_SPANS_AT_ONCE = 8


@dataclass(frozen=True)
class Retention:
    """Limits on the age of events, in seconds by their stamps, and on the file's size."""

    max_age: float | None
    max_size_mb: float | None

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            if limit is not None:
                positive(name, limit)


class Upkeep:
    """Keeps the index and the retention limits, in a thread of its own."""

    def __init__(
        self,
        live: Live,
        writer: Writer,
        view: Callable[[], AbstractContextManager[View]],
        retention: Retention,
    ) -> None:
        self._live, self._writer, self._view, self._retention = live, writer, view, retention
        self._lock = threading.RLock()
        self._stop = np.zeros(1, np.int64)
        self._pruned_at = -np.inf
        # Up to this id, retention has found only what it must spare, under these labels.
        self._spared: tuple[int, dict[int, str]] = (-1, {})
        self.worker = Worker("upkeep of the memory", _UPKEEP_SECONDS, self._tend)
        writer.on_saved = self.worker.wake
        self.worker.wake()

    def catch_up(self) -> None:
        """Do all that is due, now."""
        self._pruned_at = -np.inf
        self.worker.run()

    def stop(self) -> None:
        """Abandon the work in hand."""
        self._stop[0] = 1
        self.worker.stop()

    def forget(self, filters: Filters, categories: list[int]) -> int:
        """Remove the events that pass and then the categories; give the number of events."""
        live = self._live
        with self._lock:
            with self._view() as view:
                choice = choose(view, filters)
                with live.lock:
                    live.end_event_if(choice.mask)
                    given = {key: value for key, value in filters.items() if value is not None}
                    if given == {"episode": live.recorder.open_episode}:
                        live.end_episode()
            self._writer.flush()
            with self._view() as view:
                choice = choose(view, filters)
                removed = self._remove(view, self._saved_spans(view, choice.seek), choice.mask)
            if categories:
                # Events have gone first, so that a failure leaves none without its category.
                with live.lock:
                    aliases = live.aliases(categories)

                    def in_categories(rows: Ints) -> Mask:
                        return is_among(rows[:, CATEGORY], aliases)

                    live.end_event_if(in_categories)
                    live.forget(categories)
                self._writer.flush()
                latest = view.last_saved + 1
                with self._view() as view:
                    spans = self._saved_spans(view, lambda upper: blocks.down_to(latest, upper))
                    removed += self._remove(view, spans, in_categories)
            self._writer.checkpoint()  # The log still holds what was removed.
        return removed

    def _tend(self) -> None:
        with self._lock:
            self._prune_by_age()
            self._prune_by_size()
            with self._live.lock:
                last = self._live.recorder.next_event
            while not self._stop[0] and self._index_a_run(last):
                self._writer.trim_log()
            self._prune_by_size()

    def _index_a_run(self, last: int) -> bool:
        """Whether there was one to build among the events up to `last`."""
        with self._view() as view:
            run = index.next_run(view, last)
            if not run:
                return False
            with self._live.lock:
                units = self._live.units()[: view.width]
            built = index.build(view, run, units, self._stop)
        if built:
            with self._writer.transaction() as db:
                index.store(db, built)
        return True

    def _prune_by_age(self) -> None:
        max_age, now = self._retention.max_age, self._live.now
        if max_age is None or now is None:
            return
        if time.monotonic() < self._pruned_at + min(max_age / 10, _MOST_SECONDS_BETWEEN_PRUNINGS):
            return
        oldest = max(EARLIEST, now - int(min(max_age, 1e11) * 1e9))
        with self._view() as view:
            choice = choose(view, {"until": oldest})
            self._prune(view, choice.seek, lambda rows: rows[:, END] < oldest)
        self._pruned_at = time.monotonic()

    def _prune_by_size(self) -> None:
        if self._retention.max_size_mb is None:
            return
        limit = self._retention.max_size_mb * 1e6
        with self._view() as view:
            query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            if (size := view.number(query)) <= limit:
                return
            events = blocks.count_around(view.db, 0, view.last_saved)
            excess = int(events * (1 - _SHARE_KEPT * limit / size)) + 1
            removed = self._prune(view, int, lambda rows: np.ones(len(rows), np.bool_), excess)
        if removed:
            self._prune_by_size()

    def _prune(
        self,
        view: View,
        seek: Callable[[int], int],
        due: Callable[[Ints], Mask],
        most: float = np.inf,
    ) -> int:
        """Remove the oldest events that are due, up to `most`, sparing what is labelled."""
        with self._live.lock:
            labels = self._live.network.labels()
            labelled = self._live.aliases(list(labels))
        settled = self._spared[0] if self._spared[1] == labels else -1
        unbroken = True

        def doomed(rows: Ints) -> Mask:
            nonlocal most, settled, unbroken
            episodes = view.episodes(np.unique(rows[:, EPISODE]).tolist()).values()
            named = np.array([episode.id for episode in episodes if episode.label], np.int64)
            free = ~(is_among(rows[:, CATEGORY], labelled) | is_among(rows[:, EPISODE], named))
            mask: Mask = free & due(rows) & (rows[:, ID] <= view.last_saved)
            mask &= np.cumsum(mask) <= most
            most -= int(mask.sum())
            unbroken = unbroken and not (free & ~mask).any()
            if unbroken and len(rows):
                settled = int(rows[-1, ID])
            return mask

        first = settled + 1
        spans = self._saved_spans(view, lambda upper: blocks.down_to(first, seek(upper)))
        removed = self._remove(view, (span for span in spans if most > 0), doomed)
        self._spared = settled, labels
        return removed

    def _saved_spans(self, view: View, seek: Callable[[int], int]) -> list[tuple[int, int]]:
        return list(blocks.spans(view.db, view.width, view.last_saved, seek))[::-1]

    def _remove(
        self, view: View, spans: Iterable[tuple[int, int]], doomed: Callable[[Ints], Mask]
    ) -> int:
        removed = 0
        chosen: list[Ints] = []
        for span in spans:
            if self._stop[0]:
                raise ValueError("the memory was closed before all was removed")
            rows = view.between(*span)
            if len(ids := rows[doomed(rows), ID]):
                chosen.append(ids)
            if len(chosen) == _SPANS_AT_ONCE:
                removed += self._remove_ids(chosen)
                chosen = []
        return removed + self._remove_ids(chosen)

    def _remove_ids(self, groups: list[Ints]) -> int:
        if not groups:
            return 0
        with self._writer.transaction() as db:
            with self._live.lock:
                width, open_episode = self._live.columns.width, self._live.recorder.open_episode
                unsaved = list(self._live.recorder.unsaved().episodes)
            for ids in groups:
                blocks.remove(db, width, ids, [open_episode, *unsaved])
                index.drop(db, int(ids[0]), int(ids[-1]))
        self._live.removals += 1
        self.worker.wake()
        return sum(map(len, groups))
