"""Events on disk, in blocks of consecutive rows, with the tables that say which block to read."""

import json
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter

import numpy as np

from sdrn_memory.core.arrays import Ints
from sdrn_memory.core.errors import DamagedError
from sdrn_memory.core.limits import LATEST
from sdrn_memory.memory.storage.database import put_blobs, put_rows, select
from sdrn_memory.memory.storage.rows import (
    CATEGORY,
    END,
    EPISODE,
    FEATURES,
    ID,
    START,
    joined,
    no_rows,
    seal,
    verified,
    width_of,
    words_of,
)

# A shelf has the time range of the blocks whose ids agree above this many bits.
SHELF_BITS = 13
ON_SHELF = f"blocks.id BETWEEN shelves.id << {SHELF_BITS} AND (shelves.id + 1 << {SHELF_BITS}) - 1"
# The block that would hold the event with the id :first.
HOLDER = "coalesce((SELECT max(id) FROM blocks WHERE id <= :first), 0)"

_BLOCK_WORDS = 1000
_LEAST_BLOCK_EVENTS = 8
_SPAN_WORDS = 1 << 16
_PARTS_AT_ONCE = 8
_AROUND = f"id BETWEEN {HOLDER} AND :last"


def events_per_block(width: int) -> int:
    """Small enough to read for one event's sake, and to rewrite at every flush."""
    return max(_LEAST_BLOCK_EVENTS, _BLOCK_WORDS // (FEATURES + width + 1))


def blocks_per_span(width: int) -> int:
    """The most blocks to read at once."""
    return max(1, _SPAN_WORDS // (events_per_block(width) * (FEATURES + width + 1)))


def read(db: sqlite3.Connection, width: int, condition: str, **values: object) -> Ints:
    """The events in the blocks whose `id` meets the condition, by rising id."""
    query = f"SELECT width, data FROM block_data WHERE {condition} ORDER BY id"
    parts = []
    for stored_width, alike in groupby(select(db, "ib", query, **values), itemgetter(0)):
        if not 0 < stored_width < 1 << 32:
            raise DamagedError("its events have an impossible width")
        rows = words_of(map(itemgetter(1), alike), "events", FEATURES + stored_width + 1)
        parts.append(verified(rows, "events"))
    return joined(parts, width)


def read_between(db: sqlite3.Connection, width: int, first: int, last: int) -> Ints:
    """The events whose ids lie in [first, last]."""
    return between(read(db, width, _AROUND, first=first, last=last), first, last)


def count_around(db: sqlite3.Connection, first: int, last: int) -> int:
    """The number of events in the blocks that hold the ids in [first, last]."""
    query = f"SELECT total(events) FROM blocks WHERE {_AROUND}"
    count = int(db.execute(query, {"first": first, "last": last}).fetchone()[0])
    if not 0 <= count <= last + _BLOCK_WORDS:
        raise DamagedError("its table of blocks has impossible counts")
    return count


def read_these(db: sqlite3.Connection, width: int, ids: Ints) -> Ints:
    """Those of the given events that are in the file, by rising id."""
    holders = "SELECT (SELECT max(id) FROM blocks WHERE id <= value) FROM json_each(:ids)"
    step = 2 * blocks_per_span(width)
    ids = np.sort(ids)
    return joined(
        [
            among(read(db, width, f"id IN ({holders})", ids=json.dumps(some.tolist())), some)
            for some in (ids[first : first + step] for first in range(0, len(ids), step))
        ],
        width,
    )


def between(rows: Ints, first: int, last: int) -> Ints:
    """Of rows by rising id, those whose ids lie in [first, last]."""
    ids = rows[:, ID]
    return rows[ids.searchsorted(first) : ids.searchsorted(last, "right")]


def among(rows: Ints, ids: Ints) -> Ints:
    """Of rows by rising id, those with one of the ids."""
    if not len(rows):
        return rows
    places = np.minimum(rows[:, ID].searchsorted(ids), len(rows) - 1)
    found: Ints = rows[places[rows[places, ID] == ids]]
    return found


def append(db: sqlite3.Connection, parts: Sequence[Ints]) -> None:
    """Add events. The first may be a later state of the last one stored."""
    for first in range(0, len(parts), _PARTS_AT_ONCE):
        _append(db, parts[first : first + _PARTS_AT_ONCE])


def _append(db: sqlite3.Connection, parts: Sequence[Ints]) -> None:
    width = width_of(parts[-1])
    size = events_per_block(width)
    rows = joined([no_rows(width), *parts], width)
    last_block = "SELECT id, last_event, events FROM blocks ORDER BY id DESC LIMIT 1"
    for block, last_event, events in select(db, "iii", last_block):
        if events < size or last_event >= rows[0, ID]:
            earlier = between(read(db, width, "id = :id", id=block), 0, rows[0, ID] - 1)
            rows = np.concatenate([earlier, rows])
            _drop(db, block)
    _write(db, rows, size)


def remove(db: sqlite3.Connection, width: int, ids: Ints, open_episodes: list[int]) -> None:
    """Remove events, given by rising id, and the episodes left empty unless they are open."""
    first, last = int(ids[0]), int(ids[-1])
    rows = read(db, width, _AROUND, first=first, last=last)
    doomed = np.isin(rows[:, ID], ids)
    gone = rows[doomed]
    query = f"SELECT id, last_event FROM blocks WHERE {_AROUND}"
    for block, last_event in select(db, "ii", query, first=first, last=last):
        place = slice(*rows[:, ID].searchsorted([block, last_event + 1]))
        if doomed[place].any():
            _drop(db, block)
            db.execute(
                """DELETE FROM visits
                    WHERE block = ? AND category IN (SELECT value FROM json_each(?))""",
                (block, json.dumps(rows[place, CATEGORY].tolist())),
            )
            if len(kept := rows[place][~doomed[place]]):
                _write(db, kept, len(kept))
    db.execute(
        f"""DELETE FROM shelves WHERE id BETWEEN ? AND ? AND NOT EXISTS
            (SELECT 1 FROM blocks WHERE {ON_SHELF})""",
        (int(rows[0, ID]) >> SHELF_BITS, last >> SHELF_BITS),
    )
    episodes, counts = np.unique(gone[:, EPISODE], return_counts=True)
    put_rows(
        db,
        """UPDATE episodes SET forgotten = forgotten + lost.column2
            FROM ({}) AS lost WHERE id = lost.column1""",
        np.column_stack([episodes, counts]).tolist(),
    )
    db.execute(
        """DELETE FROM episodes WHERE forgotten > last_event - first_event
            AND id IN (SELECT value FROM json_each(?))""",
        (json.dumps(np.setdiff1d(episodes, open_episodes).tolist()),),
    )


def spans(
    db: sqlite3.Connection, width: int, upper: int, seek: Callable[[int], int]
) -> Iterator[tuple[int, int]]:
    """Ranges [first, last] of event ids that cover whole blocks, from `upper` downward.

    `seek(id)` gives the highest id up to that one which is worth reading, or -1. Ranges grow
    while it skips nothing.
    """
    query = "SELECT id, last_event FROM blocks WHERE id <= :target ORDER BY id DESC LIMIT :count"
    bounds = f"SELECT min(id), max(last_event) FROM ({query}) GROUP BY NULL"
    count = 0
    while upper >= 0 and (target := seek(upper)) >= 0:
        skipped = upper - target >= events_per_block(width)
        count = 1 if skipped else min(2 * count + 1, blocks_per_span(width))
        if not (found := select(db, "ii", bounds, target=target, count=count)):
            return
        first, last = found[0]
        if first > target:
            raise DamagedError("its blocks are out of order")
        yield first, min(last, upper)
        if count == blocks_per_span(width):
            time.sleep(0)  # A long scan lets the thread that observes have the GIL.
        upper = first - 1


def check(db: sqlite3.Connection) -> None:
    """Read every block; DamagedError unless all is as the table of blocks says."""
    expected = count_around(db, 0, LATEST)
    newest = select(db, "i", "SELECT width FROM block_data ORDER BY id DESC LIMIT 1")
    width = max(1, newest[0][0]) if newest else 1
    found = sum(len(read_between(db, width, *span)) for span in spans(db, width, LATEST, int))
    if found != expected:
        raise DamagedError(f"it has {found} events where it should have {expected}")


def _drop(db: sqlite3.Connection, block: int) -> None:
    db.execute("DELETE FROM blocks WHERE id = ?", (block,))
    db.execute("DELETE FROM block_data WHERE id = ?", (block,))


def _write(db: sqlite3.Connection, rows: Ints, size: int) -> None:
    firsts = np.arange(0, len(rows), size)
    counts = np.diff(firsts, append=len(rows))
    ids = rows[firsts, ID]
    earliest = np.minimum.reduceat(rows[:, START], firsts)
    latest = np.maximum.reduceat(rows[:, END], firsts)
    insert = f"INSERT INTO block_data SELECT id, {width_of(rows)}, data FROM blob"
    put_blobs(db, insert, ids, seal(rows), counts * rows.shape[1])
    blocks = np.column_stack([ids, rows[firsts + counts - 1, ID], counts, earliest, latest])
    put_rows(db, "INSERT INTO blocks {}", blocks.tolist())
    db.execute(
        f"""INSERT INTO shelves SELECT id >> {SHELF_BITS}, min(earliest), max(latest)
            FROM blocks WHERE id BETWEEN ? AND ? GROUP BY 1
            ON CONFLICT (id) DO UPDATE SET
            earliest = min(earliest, excluded.earliest), latest = max(latest, excluded.latest)""",
        (int(ids[0]), int(ids[-1])),
    )
    step = max(1, 4096 // size)
    for first in range(0, len(ids), step):
        visited = {
            block: list(set(rows[start : start + size, CATEGORY].tolist()))
            for block, start in np.column_stack([ids, firsts])[first : first + step].tolist()
        }
        db.execute(
            """INSERT OR IGNORE INTO visits SELECT category.value, block.key
                FROM json_each(?) AS block, json_each(block.value) AS category""",
            (json.dumps(visited),),
        )


def down_to(first: int, upper: int) -> int:
    """A seeker for `spans` that takes every id from `first` on."""
    return upper if upper >= first else -1
