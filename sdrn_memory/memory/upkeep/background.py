"""The slow work on a file, in a thread of its own: the index, retention, and finishing a forget."""

import threading
from contextlib import suppress

import numpy as np

from sdrn_memory.core.errors import DiskError
from sdrn_memory.core.worker import Worker
from sdrn_memory.memory.recall.index import runs as index
from sdrn_memory.memory.recording.live import Live
from sdrn_memory.memory.storage import index_tables
from sdrn_memory.memory.storage.writer import Writer
from sdrn_memory.memory.upkeep import forgetting
from sdrn_memory.memory.upkeep.retention import Limits, Retention

_UPKEEP_SECONDS = 0.5


class Upkeep:
    """Does one piece of work at a time, while it holds `work`, the file's lock for long work."""

    def __init__(
        self,
        live: Live,
        writer: Writer,
        view: forgetting.OpenView,
        limits: Limits,
        work: threading.RLock,
    ) -> None:
        self._live, self._writer, self._view, self._work = live, writer, view, work
        self._limited = limits.bytes is not None
        self._stop = np.zeros(1, np.int64)
        self._at_once = self._unswept = True
        self.retention = Retention(live, writer, view, limits)
        self.worker = Worker("upkeep of the memory", _UPKEEP_SECONDS, self._tend)
        writer.on_saved, writer.make_room = self.worker.wake, self.retention.make_room

    def catch_up(self) -> None:
        """Do all that is due, now."""
        self._at_once = True
        self.worker.run()

    def stop(self) -> None:
        """Abandon the work in hand."""
        self._stop[0] = 1
        self.worker.stop()

    def _tend(self) -> None:
        with self._work:
            if self._stop[0]:
                return
            at_once, self._at_once = self._at_once, False
            forgetting.finish(self._live, self._writer, self._view)
            if self._unswept:  # A crash may have come between a removal and its sweep.
                self._writer.sweep()
                self._unswept = False
            self.retention.tend(now=at_once)
            last = self._live.facts().counters.next_event
            with suppress(DiskError):  # Recall reads what has no index.
                while not self._stop[0] and self._index_a_run(last):
                    pass

    def _index_a_run(self, last: int) -> bool:
        """Whether there was one to build among the events up to `last`."""
        with self._view() as view:
            run = index.next_run(view, last, self._writer.step_bytes if self._limited else None)
            built = index.build(view, run, self._stop) if run else None
        if built:
            with self._writer.transaction(built.nbytes) as db:
                if self._live.generation == view.generation:  # Or else some of them may be gone.
                    index_tables.store(db, built)
        return built is not None
