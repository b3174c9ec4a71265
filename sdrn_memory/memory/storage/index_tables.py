"""The tables of the index for recall by cue: runs of events, and the nodes of their trees."""

import json
import sqlite3
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sdrn_memory.core.arrays import Ints
from sdrn_memory.core.errors import DamagedError
from sdrn_memory.memory.storage.database import put_blobs, select
from sdrn_memory.memory.storage.rows import verified, words_of

SCHEMA = """
CREATE TABLE index_runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, first_event INTEGER NOT NULL,
    last_event INTEGER NOT NULL, events INTEGER NOT NULL, width INTEGER NOT NULL,
    kinds INTEGER NOT NULL, earliest INTEGER NOT NULL, latest INTEGER NOT NULL,
    total INTEGER NOT NULL);
CREATE TABLE index_nodes (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
"""

_RUN_BITS, _TREE_BITS = 28, 20


class Run(NamedTuple):
    """Indexed events: those with ids in [first, last], when they had `width` features.

    `kinds` is a digest of the kinds that their channels had. The last two bound their stamps.
    """

    id: int
    first: int
    last: int
    events: int
    width: int
    kinds: int
    earliest: int = 0
    latest: int = 0


@dataclass(frozen=True)
class Built:
    """A run that is ready to store: for each tree, its header, its leaves and their lengths."""

    run: Run
    trees: dict[int, tuple[Ints, Ints, Ints]]

    @property
    def nbytes(self) -> int:
        """About what it takes in the file."""
        return sum(header.nbytes + leaves.nbytes for header, leaves, _ in self.trees.values())


def node_id(run: int, tree: int) -> int:
    """The id of a tree's header. Its leaves follow."""
    return run << _RUN_BITS | tree << _TREE_BITS


def runs(db: sqlite3.Connection) -> list[Run]:
    """The stored runs, oldest events first."""
    rows = select(db, "iiiiiiiii", "SELECT * FROM index_runs ORDER BY first_event")
    if any(_total(row[:-1]) != row[-1] for row in rows):
        raise DamagedError("its table of runs fails its check")
    return [Run(*row[:-1]) for row in rows]


def version(db: sqlite3.Connection) -> object:
    """Differs whenever the runs do, since their ids only rise."""
    return db.execute("SELECT max(id), count(*) FROM index_runs").fetchall()


def nodes(db: sqlite3.Connection, ids: list[int]) -> list[bytes]:
    """The nodes with these ids, in this order, not yet checked."""
    query = """SELECT data FROM json_each(:ids)
        CROSS JOIN index_nodes ON index_nodes.id = value"""
    found = select(db, "b", query, ids=json.dumps(ids))
    if len(found) != len(ids):
        raise DamagedError("its index lacks a node")
    return [data for (data,) in found]


def unindexed(db: sqlite3.Connection, first: int, last: int, most_blocks: int) -> tuple[int, int]:
    """The last id and the number of the events in the first blocks from `first` to `last`.

    The file's last block is left out, as it is still being written.
    """
    query = """SELECT max(last_event), sum(events) FROM (SELECT last_event, events FROM blocks
        WHERE id BETWEEN coalesce((SELECT max(id) FROM blocks WHERE id <= :first), 0) AND :last
        AND last_event >= :first AND id < (SELECT max(id) FROM blocks)
        ORDER BY id LIMIT :count) GROUP BY NULL"""
    found = select(db, "ii", query, first=first, last=last, count=most_blocks)
    return found[0] if found else (last, 0)


def store(db: sqlite3.Connection, built: Built) -> None:
    """Put a run in the file, in place of those that it swallowed."""
    for swallowed in drop(db, built.run.first, built.run.last):
        _delete(db, node_id(swallowed, 0), node_id(swallowed + 1, 0) - 1)
    fields = built.run[1:]
    added = db.execute("INSERT INTO index_runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, 0)", fields)
    run = added.lastrowid or 0
    db.execute("UPDATE index_runs SET total = ? WHERE id = ?", (_total((run, *fields)), run))
    insert = "INSERT INTO index_nodes SELECT id, data FROM blob"
    for tree, (header, leaves, lengths) in built.trees.items():
        ids = node_id(run, tree) + np.arange(1 + len(lengths))
        put_blobs(db, insert, ids[:1], header, len(header))
        put_blobs(db, insert, ids[1:], leaves, lengths)


def drop(db: sqlite3.Connection, first: int, last: int) -> list[int]:
    """Remove the runs that hold any event in [first, last], and give their ids.

    That takes next to no room on the disk. Their nodes stay until `sweep`.
    """
    query = "DELETE FROM index_runs WHERE last_event >= ? AND first_event <= ? RETURNING id"
    return [run for (run,) in db.execute(query, (first, last)).fetchall()]


def sweep(db: sqlite3.Connection, most_bytes: int) -> bool:
    """Delete nodes of dropped runs, at least one and about this much; whether there were any."""
    kept = sorted(run.id for run in runs(db))
    query = (
        "SELECT id, ifnull(length(data), 0) FROM index_nodes WHERE id >= ? AND id < ? ORDER BY id"
    )
    for before, after in zip([-1, *kept], [*kept, 1 << 62 - _RUN_BITS], strict=True):
        first, last = node_id(before + 1, 0), -1
        cursor = db.execute(query, (first, node_id(after, 0)))
        for last, length in cursor:  # noqa: B007
            if (most_bytes := most_bytes - length) <= 0:
                break
        cursor.close()
        if last >= 0:
            _delete(db, first, last)
            return True
    return False


def check(db: sqlite3.Connection) -> None:
    """Read the whole index; DamagedError at the first fault."""
    runs(db)
    for (node,) in db.execute("SELECT data FROM index_nodes"):
        verified(words_of([node], "index nodes").T, "index nodes")


def _total(fields: tuple[int, ...]) -> int:
    return sum(fields) % (1 << 63)


def _delete(db: sqlite3.Connection, first: int, last: int) -> None:
    db.execute("DELETE FROM index_nodes WHERE id BETWEEN ? AND ?", (first, last))
