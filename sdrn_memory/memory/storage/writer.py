"""The threads that keep the file up to date, so that the sample path never waits for the disk."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sdrn_memory.core.errors import DiskError
from sdrn_memory.memory.recording.live import Live
from sdrn_memory.memory.storage import database, store
from sdrn_memory.memory.storage.files import log_bytes
from sdrn_memory.memory.storage.store import Batch

# A change waits this long for others to join it, which leaves the rest of a second for the disk.
FLUSH_SECONDS = 0.3
_LONG_LOG_BYTES = 32 << 20

logger = logging.getLogger(__name__)


class Worker:
    """A thread that runs a job a little while after it is woken, and again after a failure.

    `error` is the last run's message, or "" if it went well.
    """

    def __init__(self, name: str, delay: float, job: Callable[[], None]) -> None:
        self.error = ""
        self._name, self._delay, self._job = name, delay, job
        self._wanted, self._urgent = threading.Event(), threading.Event()
        self._stopped = False
        self._thread = threading.Thread(target=self._serve, name=name, daemon=True)
        self._thread.start()

    def wake(self) -> None:
        """Ask for a run."""
        self._wanted.set()

    def hurry(self) -> None:
        """Ask for a run at once, unless the last one failed."""
        if not self.error and not self._urgent.is_set():
            self._urgent.set()
            self.wake()

    def run(self) -> None:
        """Run the job in the caller's thread."""
        try:
            self._job()
        except Exception as error:
            self.error = str(error) or type(error).__name__
            self.wake()
            raise
        self.error = ""

    def stop(self) -> None:
        """Start no other run."""
        self._stopped = True
        self._urgent.set()
        self.wake()

    def close(self) -> None:
        """Stop, and wait for the run in hand."""
        self.stop()
        self._thread.join()

    def _serve(self) -> None:
        reported = ""
        while not self._stopped:
            self._wanted.wait()
            self._urgent.wait(self._delay)
            self._wanted.clear()
            self._urgent.clear()
            if self._stopped:
                return
            with suppress(Exception):  # It is in `error`, and another run has been asked for.
                self.run()
            if self.error not in ("", reported) and not self._stopped:
                logger.error("%s failed, and will be tried again: %s", self._name, self.error)
            reported = self.error


class Writer:
    """Saves each batch of changes in one transaction. The caller holds the file's lock."""

    def __init__(self, live: Live, path: Path) -> None:
        self._live, self._path = live, path
        self._lock = threading.RLock()
        # A batch that failed is written before any other, since those build on it.
        self._batch: Batch | None = None
        self._batch_changed_at: float | None = None
        self.on_saved: Callable[[], None] = lambda: None
        self._db: sqlite3.Connection | None = None
        self.worker = Worker("saving the memory", FLUSH_SECONDS, self._flush)
        live.on_change, live.on_backlog = self.worker.wake, self.worker.hurry
        live.await_writer()
        try:
            with suppress(DiskError):  # The worker reports it, and goes on trying.
                self.flush()
        except BaseException:
            self.close()
            raise

    @property
    def unsaved_age(self) -> float:
        """Seconds since the oldest change that is not on disk."""
        since = self._batch_changed_at or self._live.changed_at
        return time.monotonic() - since if since else 0.0

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """The writing connection, for changes that are made all together or not at all."""
        with self._connection() as db, database.transaction(db):
            yield db

    def flush(self) -> None:
        """Return once every change so far is on disk."""
        self.worker.run()

    def checkpoint(self) -> bool:
        """Move the log into the file and empty it. False if a reader is in the way."""
        with self._connection() as db:
            return database.checkpoint(db)

    def trim_log(self) -> None:
        """Empty a long log. SQLite never finds a moment for that while readers overlap."""
        if log_bytes(self._path) > _LONG_LOG_BYTES:
            self.checkpoint()

    def finish(self) -> None:
        """Save the last changes, and promise that no more ids will be handed out."""
        with self._lock:
            self._write(closed=True)

    def close(self) -> None:
        """Stop, without saving."""
        self.worker.close()
        with self._lock:
            if self._db:
                database.close_writer(self._db)

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        with self._lock, database.translated(self._path):
            self._db = self._db or database.connect_writer(self._path)
            self._live.writing = True
            try:
                yield self._db
            finally:
                self._live.writing = False

    def _flush(self) -> None:
        with self._lock:
            if self._batch or self._live.changed_at is not None:
                self._write(closed=False)
                self.on_saved()

    def _write(self, *, closed: bool) -> None:
        if self._batch:
            self._commit(self._batch, closed=False)
        with self._live.lock:
            self._batch_changed_at = self._live.changed_at
            self._batch = self._live.take_batch()
        self._commit(self._batch, closed=closed)

    def _commit(self, batch: Batch, *, closed: bool) -> None:
        with self.transaction() as db:
            store.write(db, batch, closed=closed)
        with self._live.lock:
            self._live.saved(batch)
            self._batch = self._batch_changed_at = None
