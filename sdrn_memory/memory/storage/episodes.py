"""The table of episodes. A row's check is the CRC-32 of its other fields, plus `forgotten`."""

import json
import sqlite3
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Ints
from sdrn_memory.core.errors import DamagedError
from sdrn_memory.memory.records import Episode, Origin
from sdrn_memory.memory.storage.database import number, put_rows, select

SCHEMA = """
CREATE TABLE episodes (
    id INTEGER PRIMARY KEY, label TEXT NOT NULL, outcome TEXT NOT NULL,
    earliest INTEGER NOT NULL, latest INTEGER NOT NULL,
    first_event INTEGER NOT NULL, last_event INTEGER NOT NULL, events INTEGER NOT NULL,
    marked INTEGER NOT NULL, map INTEGER NOT NULL, robot TEXT NOT NULL,
    origin INTEGER NOT NULL, origin_id INTEGER NOT NULL, origin_event INTEGER NOT NULL,
    crc INTEGER NOT NULL, forgotten INTEGER NOT NULL);
CREATE INDEX episodes_by_label ON episodes (label) WHERE label != '';
CREATE INDEX episodes_by_outcome ON episodes (outcome) WHERE outcome != '';
"""
_KINDS = "ittiiiiiiitiiiii"
_LISTED = "IN (SELECT value FROM json_each(:ids))"


def write(db: sqlite3.Connection, episodes: Iterable[Episode]) -> None:
    """Add or update episodes, whose `event_count` includes the events removed from the file."""
    rows = [
        (
            *(e.id, e.label, e.outcome, e.start, e.end, e.first_event, e.last_event),
            *(e.event_count, int(e.marked), e.map, e.robot, *e.origin),
        )
        for e in episodes
    ]
    put_rows(
        db,
        """INSERT INTO episodes {} ON CONFLICT (id) DO UPDATE SET
            (label, outcome, earliest, latest, last_event, events, map, crc) =
            (excluded.label, excluded.outcome, excluded.earliest, excluded.latest,
            excluded.last_event, excluded.events, excluded.map, excluded.crc + forgotten)""",
        [(*row, _crc(row), 0) for row in rows],
    )


def read(db: sqlite3.Connection, ids: Sequence[int] | None = None) -> list[tuple[Episode, int]]:
    """Those episodes, or all, as they were written; each with the number of its removed events."""
    query = "SELECT * FROM episodes" + ("" if ids is None else f" WHERE id {_LISTED}")
    found = []
    for *row, crc, forgotten in select(db, _KINDS, query, ids=json.dumps(ids)):
        if _crc(row) + forgotten != crc:
            raise DamagedError(f"its episode {row[0]} fails its check")
        row[8], row[11:] = bool(row[8]), [Origin(*row[11:])]
        found.append((Episode(*row), forgotten))
    return found


def note_removed(db: sqlite3.Connection, owners: Ints, unsaved: Collection[int]) -> None:
    """Count removed events, given their episodes, and remove the finished ones left empty."""
    ids, counts = np.unique(owners, return_counts=True)
    put_rows(
        db,
        """UPDATE episodes SET forgotten = forgotten + lost.column2, crc = crc + lost.column2
            FROM ({}) AS lost WHERE id = lost.column1""",
        np.column_stack([ids, counts]).tolist(),
    )
    remove_empty(db, [key for key in ids.tolist() if key not in unsaved])


def remove_empty(db: sqlite3.Connection, ids: Sequence[int]) -> None:
    """Remove those of the episodes that have no events."""
    if ids:
        query = f"DELETE FROM episodes WHERE id {_LISTED} AND forgotten >= events"
        db.execute(query, {"ids": json.dumps(ids)})


def count(db: sqlite3.Connection, below: int, but: Sequence[int]) -> int:
    """How many episodes with a first event `below` have events, leaving some out."""
    query = f"""SELECT count(*) FROM episodes
        WHERE first_event < :below AND events > forgotten AND id NOT {_LISTED}"""
    return number(db, query, below=below, ids=json.dumps(but))


def starts(db: sqlite3.Connection) -> dict[int, int]:
    """The earliest stamp of each episode, by the id of its first event."""
    return dict(select(db, "ii", "SELECT first_event, earliest FROM episodes"))


def last_like(
    db: sqlite3.Connection, fields: Mapping[str, Any], highest: int, upper: int
) -> tuple[int, int]:
    """The last episode with these fields, an id up to `highest` and an event up to `upper`.

    Gives its id and its last event's, or -1 twice.
    """
    query = f"""SELECT id, last_event FROM episodes WHERE {_like(fields)}
        AND id <= :highest AND first_event <= :upper ORDER BY id DESC LIMIT 1"""
    found = select(db, "ii", query, highest=highest, upper=upper, **fields)
    return found[0] if found else (-1, -1)


def all_like(db: sqlite3.Connection, fields: Mapping[str, Any], ids: Sequence[int]) -> list[int]:
    """Those of the episodes that have these fields."""
    query = f"SELECT id FROM episodes NOT INDEXED WHERE id {_LISTED} AND {_like(fields)}"
    return [key for (key,) in select(db, "i", query, ids=json.dumps(ids), **fields)]


def spans_like(db: sqlite3.Connection, fields: Mapping[str, Any]) -> list[tuple[int, int, int]]:
    """The id, the first event and the last of each episode that has these fields."""
    query = f"SELECT id, first_event, last_event FROM episodes WHERE {_like(fields)}"
    return select(db, "iii", query, **fields)


def _like(fields: Mapping[str, Any]) -> str:
    # SQLite uses a partial index only for a query that repeats its condition.
    indexed = [f"{name} != ''" for name in ("label", "outcome") if fields.get(name)]
    return " AND ".join([*indexed, *(f"{name} = :{name}" for name in fields)])


def _crc(fields: Sequence[object]) -> int:
    return zlib.crc32("\0".join(map(str, fields)).encode())
