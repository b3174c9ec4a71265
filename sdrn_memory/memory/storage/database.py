"""The SQLite file: its connections, and the statements that all tables share."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Ints
from sdrn_memory.core.errors import DamagedError, DiskError, LockedError, StorageError
from sdrn_memory.memory.storage.files import free_bytes, log_bytes, side_file

# So that other packages can name it without importing sqlite3.
Connection = sqlite3.Connection

BUSY_SECONDS = 5.0
PAGE_BYTES = 4096

_LEAST_ROOM = 64 << 10  # For the log's index and a few pages.
_KINDS = {"i": int, "t": str, "b": bytes}
# Binding a blob copies it while holding the GIL, so no statement is given much more than this.
_STATEMENT_WORDS = 1 << 16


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
        if "is full" in cause:
            raise disk_full(path) from error
        if "I/O" in cause:
            raise DiskError(f"cannot use {path}: {cause}") from error
        if "unable to open" in cause or "readonly" in cause:
            raise StorageError(f"cannot use {path}: {cause}") from error
        raise DamagedError(f"{path} is damaged: {cause}") from error


def disk_full(path: Path) -> DiskError:
    """The error for a lack of room."""
    return DiskError(f"cannot write {path}: the disk is full")


def connect(path: Path, options: str) -> sqlite3.Connection:
    """A connection that any thread may use, and that begins no transaction by itself."""
    return sqlite3.connect(
        f"{path.as_uri()}?{options}",
        uri=True,
        timeout=BUSY_SECONDS,
        isolation_level=None,
        check_same_thread=False,
    )


def connect_writer(path: Path, most_log: int = 256 << 10) -> sqlite3.Connection:
    """A connection whose commits survive a power cut and never block a reader.

    Its log is folded into the file whenever it has reached `most_log` bytes.
    """
    if not side_file(path, "-shm").exists() and free_bytes(path, growing=False) < _LEAST_ROOM:
        raise DiskError(f"cannot write {path}: the disk is full, and even removing needs 1 MB free")
    db = connect(path, "mode=rw")
    try:
        # Changing mode rewrites two bytes. A journal for that, left by a crash, would stop readers.
        if db.execute("PRAGMA journal_mode").fetchone() != ("wal",):
            db.execute("PRAGMA journal_mode = MEMORY")
        db.executescript(f"""
            PRAGMA synchronous = FULL;
            PRAGMA fullfsync = ON;
            PRAGMA secure_delete = ON;
            PRAGMA temp_store = MEMORY;
            PRAGMA journal_mode = WAL;
            PRAGMA wal_autocheckpoint = {max(1, most_log // PAGE_BYTES)};
            PRAGMA journal_size_limit = {2 * most_log};
        """)
    except sqlite3.Error:
        db.close()
        raise
    return db


def checkpoint(db: sqlite3.Connection, seconds: float = BUSY_SECONDS) -> bool:
    """Move the log into the file and empty it. False if a reader is in the way for so long."""
    db.execute(f"PRAGMA busy_timeout = {seconds * 1000:.0f}")
    try:
        return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    finally:
        db.execute(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000:.0f}")


def close_writer(db: sqlite3.Connection) -> None:
    """Fold the log into the file, which then stands alone and opens on read-only media too.

    Where a reader or a full disk prevents that, the log stays, and nothing is lost.
    """
    with closing(db), suppress(sqlite3.OperationalError):
        checkpoint(db, 0.3)
        db.execute("PRAGMA busy_timeout = 0")
        db.execute("PRAGMA journal_mode = MEMORY")


def fold_log(path: Path) -> None:
    """Make a file that no writer has open stand alone, so that it can be renamed."""
    if log_bytes(path):
        with translated(path):
            close_writer(connect_writer(path))
    if log_bytes(path):
        raise LockedError(f"{path} is being read, or its disk is full; try again")


@contextmanager
def drafting(draft: Path, name: Path | None = None) -> Iterator[sqlite3.Connection]:
    """A connection to a draft, which needs no journal since it is thrown away on failure.

    Errors call it by the `name`.
    """
    with translated(name or draft), closing(connect(draft, "mode=rw")) as db:
        db.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA secure_delete = ON"
        )
        yield db


def used_bytes(db: sqlite3.Connection) -> int:
    """The size that the file has once its log is folded in."""
    return number(db, "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")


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


def number(db: sqlite3.Connection, query: str, **values: object) -> int:
    """The integer that a query gives, or -1 if it gives no row."""
    found = select(db, "i", query, **values)
    return int(found[0][0]) if found else -1
