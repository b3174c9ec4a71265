"""Connections for queries. Each query has one to itself, and sees one instant of the file."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from sdrn_memory.core.errors import ForeignError, NotFoundError
from sdrn_memory.memory.storage import database, files, migrations, schema
from sdrn_memory.networks import Network

# A file up to this size is read through when it is opened, and a reader takes a copy of it.
SMALL_BYTES = 32 << 20
_COPY_IN_RAM_BYTES = 2 * SMALL_BYTES
_PAGES_COPIED_AT_ONCE = 1024
# A writer's log grows for as long as a reader holds an instant of the file itself.
_MOST_LOG_GROWTH = 4 << 20
_SECONDS_BETWEEN_LOOKS = 1.0


class Readers:
    """A pool of connections to a file, or else the one connection to an instant of it."""

    def __init__(self, path: Path, instant: sqlite3.Connection | None = None) -> None:
        self._path, self._instant = path, instant
        self._idle = [instant] if instant else []
        self._busy: list[sqlite3.Connection] = []
        self._closing = self._closed = False
        self._returned = threading.Condition()
        if instant and instant.in_transaction:
            most = files.log_bytes(path) + _MOST_LOG_GROWTH
            threading.Thread(target=self._make_way, args=(most,), daemon=True).start()

    def take(self) -> sqlite3.Connection | None:
        """A connection to hand to `using`, or None once the pool is closed."""
        with database.translated(self._path), self._returned:
            self._returned.wait_for(lambda: self._idle or self._closed or not self._instant)
            if self._closed:
                return None
            self._busy.append(self._idle.pop() if self._idle else connect(self._path))
            return self._busy[-1]

    @contextmanager
    def using(self, db: sqlite3.Connection) -> Iterator[None]:
        """Read in one transaction, and then return the connection."""
        try:
            with database.translated(self._path):
                if self._instant:
                    yield
                else:
                    with database.transaction(db, "DEFERRED"):
                        yield
        finally:
            with self._returned:
                self._busy.remove(db)
                self._idle.append(db)
                self._returned.notify_all()

    def copy(self, db: sqlite3.Connection, draft: Path) -> None:
        """Fill an empty file with what a connection in use sees."""

        def go_on(*_: int) -> None:
            if self._closing:
                raise ValueError(f"the memory at {self._path} is closed")

        schema.definitions(db)  # A transaction's instant is that of its first reading.
        with database.drafting(draft) as copy:
            db.backup(copy, pages=_PAGES_COPIED_AT_ONCE, progress=go_on)
            # The copy has the original's note that it uses a log.
            copy.executescript("SELECT 1 FROM facts; PRAGMA journal_mode = OFF")

    def abandon_copies(self) -> None:
        """Make the copies that are under way fail, before closing."""
        self._closing = True

    def close(self) -> None:
        """Wait for the connections in use, then close them all."""
        with self._returned:
            self._closed = True
            self._returned.notify_all()
            self._returned.wait_for(lambda: not self._busy)
            while self._idle:
                self._idle.pop().close()

    def _make_way(self, most_log: int) -> None:
        """Move to a copy once the log is long. Without room for one, stay."""
        while files.log_bytes(self._path) <= most_log and not self._closed:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        with self._returned, suppress(sqlite3.Error):
            self._returned.wait_for(lambda: self._idle or self._closed)
            if not self._closed:
                self._idle[0] = _moved_to_a_copy(self._idle[0])


def connect(path: Path) -> sqlite3.Connection:
    """A connection that changes nothing."""
    if not path.exists():
        raise NotFoundError(f"there is no memory at {path}")
    if not path.is_file():
        raise ForeignError(f"{path} is not a memory: it is not a file")
    db = database.connect(path, "mode=ro")
    try:
        db.execute("PRAGMA schema_version")
    except sqlite3.OperationalError as error:
        db.close()
        if "locked" in str(error):
            raise
        # No index to the log can be made beside the file, so it has no writer. Keep one in RAM.
        db = database.connect(
            path, "mode=ro&vfs=unix-none" if files.log_bytes(path) else "immutable=1"
        )
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
    except sqlite3.DatabaseError:
        pass  # `format_of` names the cause.
    return db


def is_memory(path: Path) -> bool:
    """Whether a file says that it is a memory, sound or not."""
    if not path.is_file():
        return False
    # SQLite must do the reading: closing a descriptor of our own would drop its locks.
    with suppress(sqlite3.Error), closing(database.connect(path, "immutable=1")) as db:
        db.execute("PRAGMA writable_schema = ON")  # Or a truncated file shows no header.
        return database.number(db, "PRAGMA application_id") == schema.APPLICATION_ID
    return False


def instant_of(path: Path, network: Network | None) -> tuple[sqlite3.Connection, int]:
    """A connection that will always see the file as it is now, and the file's format.

    A small file is copied, so that its writer never has a reader in its way. So is an old one,
    and the copy is migrated.
    """
    with database.translated(path), ExitStack() as stack:
        db = stack.enter_context(closing(connect(path)))
        db.execute("BEGIN")
        version = schema.format_of(db, path)
        if version < schema.FORMAT or database.used_bytes(db) <= SMALL_BYTES:
            db = stack.enter_context(closing(_moved_to_a_copy(db)))
            migrations.migrate(db, path, network)
        stack.pop_all()
        return db, version


def _moved_to_a_copy(db: sqlite3.Connection) -> sqlite3.Connection:
    """A private copy of what `db` sees, which is closed. A large one spills to a temporary file."""
    copy = sqlite3.connect("", isolation_level=None, check_same_thread=False)
    with ExitStack() as on_failure:
        on_failure.callback(copy.close)
        copy.execute(f"PRAGMA cache_size = {-_COPY_IN_RAM_BYTES >> 10}")
        db.backup(copy)
        on_failure.pop_all()
    db.close()
    return copy
