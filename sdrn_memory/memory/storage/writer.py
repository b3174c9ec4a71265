"""The thread that keeps the file up to date, so that the sample path never waits for the disk."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from sdrn_memory.core.arrays import Ints
from sdrn_memory.core.errors import DiskError, LockedError
from sdrn_memory.core.worker import Worker
from sdrn_memory.memory.recording.live import Live
from sdrn_memory.memory.recording.pacing import MAX_BACKLOG_BYTES
from sdrn_memory.memory.storage import (
    attachments,
    blocks,
    database,
    episodes,
    files,
    index_tables,
    store,
)
from sdrn_memory.memory.storage.rows import EPISODE, ID

# A change waits this long for others to join it, which leaves the rest of a second for the disk.
FLUSH_SECONDS = 0.3
# What a transaction writes to the log whatever it holds: a page or two of each table.
OVERHEAD_BYTES = 64 << 10

_LOG_BYTES = 256 << 10
_LONG_LOG_BYTES = 32 << 20
_STEP_BYTES = 8 << 20
_STEPS_IN_A_LIMIT = 50
_MOST_CHANGES = 100_000
_LIMIT_BYTES_FOR_A_CHANGE = 2000  # So that the history takes at most a twentieth of the room.


class Writer:
    """Changes the file, one transaction at a time. The caller holds the file's lock.

    A transaction takes room in the log before it frees any. So under a limit on the size, and on
    a full disk, work is done in small steps.

    Attributes:
        is_busy: Whether a thread is working on the file.
        make_room: Called with the bytes that are about to be added.
    """

    def __init__(self, live: Live, path: Path, limit: int | None) -> None:
        self._live, self._path, self._limit = live, path, limit
        self._lock = threading.RLock()
        self._db: sqlite3.Connection | None = None
        self._failed_at: float | None = None
        self.is_busy = False
        self.step_bytes = min(MAX_BACKLOG_BYTES, (limit or 1 << 62) // _STEPS_IN_A_LIMIT)
        self._reserve = files.Reserve(path, 3 * self.step_bytes + OVERHEAD_BYTES)
        self.make_room: Callable[[int], None] = lambda _: None
        self.on_saved: Callable[[], None] = lambda: None
        self.worker = Worker("saving the memory", FLUSH_SECONDS, self._save_if_due)
        live.pacing.on_change, live.pacing.on_backlog = self.worker.wake, self._hurry
        # What waits for a full disk must fit once some room is made.
        live.pacing.most_backlog_bytes = min(self.step_bytes, files.disk_bytes(path)[0] // 16)

    @property
    def unsaved_age(self) -> float:
        """Seconds since the oldest change that is not on disk."""
        since = self._failed_at or self._live.pacing.changed_at
        return time.monotonic() - since if since else 0.0

    @contextmanager
    def exclusive(self) -> Iterator[sqlite3.Connection]:
        """The writing connection, while no other thread saves."""
        with self._lock, database.translated(self._path):
            if not self._db:
                self.free_reserve()
                self._db = database.connect_writer(self._path, min(_LOG_BYTES, self.step_bytes))
            was_busy, self.is_busy = self.is_busy, True
            try:
                yield self._db
            finally:
                self.is_busy = was_busy

    @contextmanager
    def transaction(self, adding: int | None = None) -> Iterator[sqlite3.Connection]:
        """Changes that are made all together or not at all.

        They are `adding` so many bytes, or else they shrink the file and may use the reserve.
        """
        with self.exclusive() as db:
            if adding is None:
                self.free_reserve()
            else:
                # More than a few steps is a whole network, which takes the place of the old.
                self.make_room(min(adding, 4 * self.step_bytes))
                self._check_room(adding)
            self._trim_log(db)
            try:
                with database.transaction(db):
                    yield db
            except sqlite3.OperationalError:
                with suppress(sqlite3.OperationalError):  # What it wrote of the log is of no use.
                    database.checkpoint(db, 0)
                raise

    def flush(self) -> None:
        """Return once every change so far is on disk."""
        self._live.touch()  # The network may have been changed directly.
        self.worker.run()

    def finish(self) -> None:
        """Save the last changes, and promise that no more ids will be handed out."""
        with self._lock:
            self._save(closed=True)

    def steps(self, ids: Ints, width: int) -> list[Ints]:
        """Rising ids, in groups that one transaction can remove. There is at least one."""
        with self.exclusive() as db:
            self.free_reserve()
            size = blocks.events_per_block(width)
            stored = blocks.count_around(db, 0, self._live.facts().counters.next_event)
            block_bytes = database.used_bytes(db) * size / max(stored, size)
            places = np.cumsum(np.diff(ids // size, prepend=0) != 0)
            steps = places // max(1, int(self._room_for_a_step() / block_bytes))
            return np.split(ids, np.flatnonzero(np.diff(steps)) + 1)

    def remove(self, ids: Ints, *, erase: bool = False, with_state: bool = False) -> int:
        """Remove a step's events, and give the number that the file had.

        `erase` leaves no trace of them in what they shared with others. `with_state` saves a batch
        in the same transaction, without its events if there is no room for them.
        """
        with self.exclusive():
            moment = self._live.moment()
            batch = self._live.take_batch(events=self._has_room()) if with_state else None
            with self.transaction() as db:
                gone = blocks.remove(db, moment.columns.width, ids)
                episodes.note_removed(db, gone[:, EPISODE], moment.unsaved.episodes)
                attachments.remove(db, ids.tolist(), erase=erase)
                if len(gone):
                    index_tables.drop(db, int(gone[0, ID]), int(gone[-1, ID]))
                if batch:
                    store.write(db, batch, closed=False)
                elif erase:
                    store.put_facts(db, forgetting=moment.facts.forgetting)
            self._live.generation += bool(len(gone))
            if batch:
                self._live.saved(batch)
            return len(gone)

    def sweep(self) -> None:
        """Remove what is left of the index of removed events."""
        while True:
            with self.transaction() as db:
                if not index_tables.sweep(db, self._room_for_a_step()):
                    return

    def empty_log(self) -> None:
        """Fold the log into the file; LockedError if a reader is in the way."""
        with self.exclusive() as db:
            self.free_reserve()
            if not database.checkpoint(db):
                raise LockedError(f"another program is reading {self._path}")

    def free_reserve(self) -> None:
        """Let go of the reserve if the disk has little other room."""
        self._reserve.release_if_needed()

    def disconnect(self) -> None:
        """Leave the file closed, until it is next needed."""
        with self._lock:
            db, self._db = self._db, None
            if db:
                self.free_reserve()
                database.close_writer(db)

    def close(self) -> None:
        """Stop, without saving."""
        self.worker.close()
        self.disconnect()
        self._reserve.leave()

    def _hurry(self) -> None:
        if not self.is_busy:
            self.worker.hurry()

    def _room_for_a_step(self) -> int:
        return min(self.step_bytes, _STEP_BYTES, files.free_bytes(self._path, growing=False) // 4)

    def _has_room(self) -> bool:
        try:
            self._check_room(self._live.backlog_bytes)
        except DiskError:
            return False
        return True

    def _check_room(self, adding: int) -> None:
        """The last of the disk is never used, or no removal could be written to the log."""
        lacking = self._reserve.keep()
        if files.free_bytes(self._path) < 2 * (adding + OVERHEAD_BYTES) + lacking:
            raise database.disk_full(self._path)

    def _trim_log(self, db: sqlite3.Connection) -> None:
        """SQLite finds no moment to start the log afresh while readers overlap."""
        length = files.log_bytes(self._path)
        if self._limit and length > self.step_bytes:
            if not database.checkpoint(db) and files.size_on_disk(self._path) > self._limit * 0.9:
                raise LockedError(f"a reader of {self._path} keeps its log from being emptied")
        elif length > min(_LONG_LOG_BYTES, files.free_bytes(self._path, growing=False) // 4):
            database.checkpoint(db, FLUSH_SECONDS)

    def _save_if_due(self) -> None:
        with self._lock:
            if not self._failed_at and self._live.pacing.changed_at is None:
                return
            if self._failed_at or self._live.is_due():
                self._save(closed=False)
                self.on_saved()
            else:
                self.worker.wake()

    def _save(self, *, closed: bool) -> None:
        live = self._live
        self._failed_at = self._failed_at or live.pacing.changed_at or time.monotonic()
        with self.exclusive():
            self.make_room(live.backlog_bytes)
            self._check_room(live.backlog_bytes)  # Before a batch is taken that would be lost.
            batch = live.take_batch()
            with self.transaction(batch.nbytes) as db:
                store.write(db, batch, closed=closed)
                if batch.history:
                    most = (self._limit or 1 << 62) // _LIMIT_BYTES_FOR_A_CHANGE
                    store.trim_history(db, min(_MOST_CHANGES, most))
        live.saved(batch)
        self._failed_at = None
