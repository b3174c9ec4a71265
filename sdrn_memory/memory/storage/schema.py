"""The file's format: making its tables, telling it from other files, and checking it through."""

import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

from sdrn_memory.core.errors import DamagedError, ForeignError, NewerFormatError
from sdrn_memory.core.limits import LATEST
from sdrn_memory.memory.storage import attachments, blocks, episodes, index_tables, store
from sdrn_memory.memory.storage.files import log_bytes

FORMAT = 2
APPLICATION_ID = int.from_bytes(b"SDRN", "big")
SCHEMA = "".join(part.SCHEMA for part in (store, blocks, episodes, index_tables, attachments))

_LEAST_PAGE_BYTES = 512
_EPISODES_READ_QUICKLY = 10_000


def create(db: sqlite3.Connection) -> None:
    """Make an empty file a memory file."""
    db.executescript(f"""
        PRAGMA auto_vacuum = FULL;
        PRAGMA application_id = {APPLICATION_ID};
        PRAGMA user_version = {FORMAT};
        {SCHEMA}
    """)


def format_of(db: sqlite3.Connection, path: Path) -> int:
    """The file's format; an UnreadableError unless it is a memory that this version knows."""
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
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT:
        raise NewerFormatError(
            f"{path} has the newer format {version}, and this version reads up to format {FORMAT}"
        )
    if version < 1:
        raise DamagedError(f"there is no format {version}")
    (page_size,) = db.execute("PRAGMA page_size").fetchone()
    # While there is a log, it completes a page that a full disk cut short.
    if path.stat().st_size % page_size and not log_bytes(path):
        raise DamagedError("it is truncated in the middle of a page")
    return version


def check_tables(db: sqlite3.Connection, schema: str = SCHEMA) -> None:
    """DamagedError unless ours are as `schema` makes them. A user may add tables and indexes."""
    ours, found = _definitions(schema), definitions(db)
    # SQLite runs what the schema says, so a changed one could do anything, or never end.
    if not ours.items() <= found.items():
        raise DamagedError("its tables are not those of its format")
    for name, table in db.execute(
        "SELECT name, tbl_name FROM sqlite_master WHERE type = 'trigger'"
    ):
        if table.lower() in ours:
            raise DamagedError(f"the trigger {name!r:.40} was added to its tables; drop it")


def definitions(db: sqlite3.Connection) -> dict[str, str]:
    """The statement that made each table and index, less those that SQLite makes for itself."""
    return dict(
        db.execute("""SELECT name, sql FROM sqlite_master WHERE name NOT LIKE 'sqlite%'
            AND NOT sql LIKE 'CREATE TABLE ''%'""")
    )


def check(db: sqlite3.Connection, facts: store.Facts, *, whole: bool) -> None:
    """Raise DamagedError at the first fault, in the `whole` file or in what is quickly read."""
    if whole:
        check_pages(db)
    elif episodes.count(db, LATEST, []) > _EPISODES_READ_QUICKLY:
        return
    counts = {e.id: e.event_count - forgotten for e, forgotten in episodes.read(db)}
    if sum(counts.values()) != blocks.count_around(db, 0, LATEST) or (
        whole and blocks.check(db) != {key: count for key, count in counts.items() if count}
    ):
        raise DamagedError("its episodes differ from its events")
    if whole:
        store.read_log(db, "history", facts.counters.changes, store.HISTORY_FIELDS)
        index_tables.check(db)
        attachments.check(db)


def check_pages(db: sqlite3.Connection) -> None:
    """SQLite's own check."""
    (verdict,) = db.execute("PRAGMA integrity_check(1)").fetchone()
    if verdict != "ok":
        raise DamagedError(str(verdict).splitlines()[-1])


@cache
def _definitions(schema: str) -> dict[str, str]:
    with closing(sqlite3.connect(":memory:")) as model:
        model.executescript(schema)
        return definitions(model)
