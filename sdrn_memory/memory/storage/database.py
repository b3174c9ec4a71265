"""The SQLite file: its schema, its connections, and the statements that all tables share."""

import json
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Ints
from sdrn_memory.core.errors import (
    DamagedError,
    DiskError,
    ForeignError,
    LockedError,
    NewerFormatError,
    NotFoundError,
    StorageError,
)
from sdrn_memory.memory.storage.files import log_bytes

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"SDRN", "big")

_KINDS = {"i": int, "t": str, "b": bytes}
_LEAST_PAGE_BYTES = 512
_BUSY_SECONDS = 5.0
# Binding a blob copies it while holding the GIL, so no statement is given much more than this.
_STATEMENT_WORDS = 1 << 16

SCHEMA = """
CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL, crc INTEGER NOT NULL);
CREATE TABLE categories (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE merges (absorbed INTEGER PRIMARY KEY, survivor INTEGER NOT NULL);
CREATE TABLE labels (category INTEGER PRIMARY KEY, label TEXT NOT NULL);
CREATE TABLE history (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE episodes (
    id INTEGER PRIMARY KEY, label TEXT NOT NULL, outcome TEXT NOT NULL,
    earliest INTEGER NOT NULL, latest INTEGER NOT NULL,
    first_event INTEGER NOT NULL, last_event INTEGER NOT NULL,
    forgotten INTEGER NOT NULL DEFAULT 0);
CREATE INDEX episodes_by_label ON episodes (label, first_event) WHERE label != '';
CREATE INDEX episodes_by_outcome ON episodes (outcome, first_event) WHERE outcome != '';
CREATE TABLE blocks (
    id INTEGER PRIMARY KEY, last_event INTEGER NOT NULL, events INTEGER NOT NULL,
    earliest INTEGER NOT NULL, latest INTEGER NOT NULL);
CREATE TABLE block_data (id INTEGER PRIMARY KEY, width INTEGER NOT NULL, data BLOB NOT NULL);
CREATE TABLE shelves (id INTEGER PRIMARY KEY, earliest INTEGER NOT NULL, latest INTEGER NOT NULL);
CREATE TABLE visits (category INTEGER, block INTEGER, PRIMARY KEY (category, block)) WITHOUT ROWID;
CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, first_event INTEGER NOT NULL,
    last_event INTEGER NOT NULL, events INTEGER NOT NULL, width INTEGER NOT NULL,
    total INTEGER NOT NULL);
CREATE TABLE nodes (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
"""


@contextmanager
def translated(path: Path) -> Iterator[None]:
    """Turn SQLite's errors into ours, and make them name the file."""
    try:
        yield
    except DamagedError as error:
        if str(error).startswith(str(path)):
            raise
        raise DamagedError(f"{path} is damaged: {error}") from None
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        cause = str(error).partition("\n")[0]
        # Python 3.10 gives no error codes, so the wording is all there is to go by.
        if "locked" in cause:
            raise LockedError(f"{path} is in use by another program") from error
        if "interrupted" in cause:
            raise ValueError(f"the memory at {path} is closed") from error
        if "I/O" in cause or "is full" in cause:
            raise DiskError(f"cannot use {path}: {cause}") from error
        if "unable to open" in cause or "readonly" in cause:
            raise StorageError(f"cannot use {path}: {cause}") from error
        raise DamagedError(f"{path} is damaged: {cause}") from error


def _check_header(path: Path, db: sqlite3.Connection) -> None:
    try:
        (application,) = db.execute("PRAGMA application_id").fetchone()
    except sqlite3.DatabaseError as error:
        if "not a database" in str(error):
            raise ForeignError(f"{path} is not a memory: it is not an SQLite file") from None
        if "malformed" in str(error):
            raise DamagedError(f"it is truncated or overwritten ({error})") from None
        raise
    if application != APPLICATION_ID:
        size = path.stat().st_size
        if 1 < size < _LEAST_PAGE_BYTES:
            raise DamagedError("it is truncated")
        cause = "another program's SQLite file" if size > 1 else "empty"
        raise ForeignError(f"{path} is not a memory: it is {cause}")
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > FORMAT:
        raise NewerFormatError(
            f"{path} has the newer format {version}, and this version reads format {FORMAT}"
        )
    (page_size,) = db.execute("PRAGMA page_size").fetchone()
    # While there is a log, it completes a page that a full disk cut short.
    if path.stat().st_size % page_size and not log_bytes(path):
        raise DamagedError("it is truncated in the middle of a page")
    with closing(sqlite3.connect(":memory:")) as model:
        model.executescript(SCHEMA)
        # SQLite runs what the schema says, so a changed one could do anything, or never end.
        listing = "SELECT name, sql FROM sqlite_master WHERE name NOT LIKE 'sqlite%' ORDER BY 1"
        if db.execute(listing).fetchall() != model.execute(listing).fetchall():
            raise DamagedError(f"its tables are not those of format {FORMAT}")


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    return sqlite3.connect(
        f"{path.as_uri()}?mode={mode}",
        uri=True,
        timeout=_BUSY_SECONDS,
        isolation_level=None,
        check_same_thread=False,
    )


def connect_writer(path: Path) -> sqlite3.Connection:
    """A connection whose commits survive a power cut and never block a reader."""
    db = _connect(path, "rw")
    try:
        # Changing mode rewrites two bytes. A journal for that, left by a crash, would stop readers.
        if db.execute("PRAGMA journal_mode").fetchone() != ("wal",):
            db.execute("PRAGMA journal_mode = MEMORY")
        db.executescript("""
            PRAGMA synchronous = FULL;
            PRAGMA fullfsync = ON;
            PRAGMA secure_delete = ON;
            PRAGMA temp_store = MEMORY;
            PRAGMA journal_mode = WAL;
            PRAGMA wal_autocheckpoint = 64;
            PRAGMA journal_size_limit = 1048576;
        """)
    except sqlite3.Error:
        db.close()
        raise
    return db


def checkpoint(db: sqlite3.Connection) -> bool:
    """Move the log into the file and empty it. False if a reader is in the way."""
    db.execute("PRAGMA busy_timeout = 300")
    try:
        return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    finally:
        db.execute(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000:.0f}")


def close_writer(db: sqlite3.Connection) -> None:
    """Fold the log into the file, which then stands alone and opens on read-only media too.

    Where a reader or a full disk prevents that, the log stays, and nothing is lost.
    """
    with closing(db), suppress(sqlite3.OperationalError):
        checkpoint(db)
        db.execute("PRAGMA busy_timeout = 0")
        db.execute("PRAGMA journal_mode = MEMORY")


def connect_draft(path: Path) -> sqlite3.Connection:
    """A connection to a draft, which needs no journal since it is thrown away on failure."""
    db = _connect(path, "rw")
    db.executescript("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF")
    return db


def create_tables(db: sqlite3.Connection) -> None:
    """Make an empty file a memory file."""
    db.executescript(f"""
        PRAGMA auto_vacuum = FULL;
        PRAGMA application_id = {APPLICATION_ID};
        PRAGMA user_version = {FORMAT};
        {SCHEMA}
    """)


@contextmanager
def transaction(db: sqlite3.Connection, kind: str = "IMMEDIATE") -> Iterator[sqlite3.Connection]:
    """All or nothing; for a reader, one instant of the file."""
    db.execute(f"BEGIN {kind}")
    try:
        yield db
        db.commit()
    finally:
        db.rollback()


def put_blobs(
    db: sqlite3.Connection, insert: str, ids: Ints, words: Ints, lengths: Ints | int
) -> None:
    """Run `insert`, which selects from `blob(id, data)`, on consecutive pieces of `words`.

    One statement takes many rows: each statement gives up the GIL and must win it back, which
    beside a busy thread takes milliseconds.
    """
    edges = np.concatenate([[0], np.cumsum(np.broadcast_to(lengths, len(ids)))])
    flat = words.reshape(-1)
    first = 0
    while first < len(ids):
        stop = min(int(np.searchsorted(edges, edges[first] + _STATEMENT_WORDS)), first + 512)
        stop = min(stop, len(ids))
        cuts = (edges[first : stop + 1] - edges[first]) * 8
        pieces = np.column_stack([ids[first:stop], cuts[:-1] + 1, np.diff(cuts)])
        db.execute(
            f"""WITH blob(id, data) AS (
                SELECT json_extract(value, '$[0]'),
                    substr(?, json_extract(value, '$[1]'), json_extract(value, '$[2]'))
                FROM json_each(?)) {insert}""",
            (flat[edges[first] : edges[stop]].data, json.dumps(pieces.tolist())),
        )
        first = stop


def put_rows(db: sqlite3.Connection, statement: str, rows: Sequence[Sequence[object]]) -> None:
    """Run `statement`, with `{}` standing for a VALUES list, on many rows at a time."""
    for first in range(0, len(rows), 1000):
        some = rows[first : first + 1000]
        marks = f"({','.join('?' * len(some[0]))})"
        values = "VALUES " + ",".join([marks] * len(some))
        db.execute(statement.format(values), [field for row in some for field in row])


def select(db: sqlite3.Connection, kinds: str, query: str, **values: object) -> list[Any]:
    """A query's rows, whose columns must be of the `kinds` i(nteger), t(ext) or b(lob)."""
    rows = db.execute(query, values).fetchall()
    if list(map(type, chain.from_iterable(rows))) != [_KINDS[kind] for kind in kinds] * len(rows):
        raise DamagedError("a table holds a value of the wrong type")
    return rows


class Readers:
    """Read-only connections to one file, so that each query has its own."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise NotFoundError(f"there is no memory at {path}")
        if not path.is_file():
            raise ForeignError(f"{path} is not a memory: it is not a file")
        self.path = path
        self._idle: list[sqlite3.Connection] = []
        self._busy: list[sqlite3.Connection] = []
        self.closed = False
        self._returned = threading.Condition()
        try:
            with self.connection() as db:
                _check_header(path, db)
        except BaseException:
            self.close()
            raise

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        """A connection for the caller alone."""
        with translated(self.path):
            with self._returned:
                if self.closed:
                    raise ValueError(f"the memory at {self.path} is closed")
                db = self._idle.pop() if self._idle else _connect(self.path, "ro")
                self._busy.append(db)
            try:
                yield db
            finally:
                with self._returned:
                    self._busy.remove(db)
                    self._idle.append(db)
                    self._returned.notify_all()

    def interrupt(self) -> None:
        """Make the statements that are running fail, and refuse new callers."""
        with self._returned:
            self.closed = True
            for db in self._busy:
                db.interrupt()

    def close(self) -> None:
        """Wait for the connections in use, then close them all."""
        with self._returned:
            self.closed = True
            self._returned.wait_for(lambda: not self._busy)
            while self._idle:
                self._idle.pop().close()
