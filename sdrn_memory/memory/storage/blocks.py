"""Events on disk, in blocks of consecutive rows, with the tables that say which block to read.

`blocks` and `zones` are zone maps of time at two scales; `visits` is an inverted index of cells.
"""

import heapq
import json
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from sdrn_memory.core.arrays import Ints
from sdrn_memory.core.errors import DamagedError
from sdrn_memory.memory.storage.database import number, put_blobs, put_rows, select
from sdrn_memory.memory.storage.rows import (
    CELL,
    END,
    EPISODE,
    FEATURES,
    FIRST_SAMPLE,
    ID,
    START,
    between,
    encoding,
    encoding_for,
    joined,
    no_rows,
    width_of,
)

SCHEMA = """
CREATE TABLE blocks (
    id INTEGER PRIMARY KEY, last_event INTEGER NOT NULL, events INTEGER NOT NULL,
    earliest INTEGER NOT NULL, latest INTEGER NOT NULL);
CREATE TABLE block_data (id INTEGER PRIMARY KEY, encoding BLOB NOT NULL, data BLOB NOT NULL);
CREATE TABLE zones (id INTEGER PRIMARY KEY, earliest INTEGER NOT NULL, latest INTEGER NOT NULL);
CREATE TABLE visits (cell INTEGER, block INTEGER, PRIMARY KEY (cell, block)) WITHOUT ROWID;
"""

# Gives the highest event id, up to a given one, that is worth reading, or -1.
Seeker = Callable[[int], int]

# A zone has the blocks whose ids agree above this many bits.
_ZONE_BITS = 13
_IN_ZONE = f"blocks.id BETWEEN zones.id << {_ZONE_BITS} AND (zones.id + 1 << {_ZONE_BITS}) - 1"
# The block that would hold the event with the id :first.
_HOLDER = "coalesce((SELECT max(id) FROM blocks WHERE id <= :first), 0)"
_AROUND = f"id BETWEEN {_HOLDER} AND :last"

_BLOCK_WORDS = 1000
_LEAST_BLOCK_EVENTS = 8
_SPAN_WORDS = 1 << 16
_PARTS_AT_ONCE = 8
_PRIME = 2**31 - 1  # To hash a cell and a block into one number.


class Span(NamedTuple):
    """Consecutive ids, and a range that holds the stamps of their events."""

    first: int
    last: int
    earliest: int
    latest: int


def events_per_block(width: int) -> int:
    """Small enough to read for one event's sake, and to rewrite at every flush."""
    return max(_LEAST_BLOCK_EVENTS, _BLOCK_WORDS // (FEATURES + width + 1))


def blocks_per_span(width: int) -> int:
    """The most blocks to read at once."""
    return max(1, _SPAN_WORDS // (events_per_block(width) * (FEATURES + width + 1)))


def read_between(db: sqlite3.Connection, width: int, first: int, last: int) -> Ints:
    """The events whose ids lie in [first, last]."""
    return between(_read(db, width, _AROUND, first=first, last=last), first, last)


def read_these(db: sqlite3.Connection, width: int, ids: Ints) -> Ints:
    """Those of the events, given by rising id, that are in the file."""
    holders = "SELECT (SELECT max(id) FROM blocks WHERE id <= value) FROM json_each(:ids)"
    step = 2 * blocks_per_span(width)
    return joined(
        [
            _read(db, width, f"id IN ({holders})", some, ids=str(some.tolist()))
            for some in (ids[first : first + step] for first in range(0, len(ids), step))
        ],
        width,
    )


def count_around(db: sqlite3.Connection, first: int, last: int) -> int:
    """The number of events in the blocks that hold the ids in [first, last]."""
    query = f"SELECT total(events) FROM blocks WHERE {_AROUND}"
    count = int(db.execute(query, {"first": first, "last": last}).fetchone()[0])
    if not 0 <= count <= last + _BLOCK_WORDS:
        raise DamagedError("its table of blocks has impossible counts")
    return count


def totals_before(db: sqlite3.Connection, event: int) -> tuple[int, list[tuple[int, int, int]]]:
    """The id of the event's block; and for the blocks before, their events and range of time."""
    query = f"""SELECT sum(events), min(earliest), max(latest) FROM blocks
        WHERE id < {_HOLDER} GROUP BY NULL"""
    return number(db, f"SELECT {_HOLDER}", first=event), select(db, "iii", query, first=event)


def first_from(db: sqlite3.Connection, first: int) -> int:
    """The lowest id from `first` on that a block covers, or -1."""
    query = f"""SELECT max(id, :first) FROM blocks
        WHERE last_event >= :first AND id >= {_HOLDER} ORDER BY id LIMIT 1"""
    return number(db, query, first=first)


def seek_time(db: sqlite3.Connection, since: int, until: int, upper: int) -> int:
    """A `Seeker` for the events that overlap a range of time."""
    query = f"""SELECT last_event FROM zones CROSS JOIN blocks
        WHERE zones.id <= :upper >> {_ZONE_BITS}
        AND zones.latest >= :since AND zones.earliest <= :until
        AND blocks.id >= zones.id << {_ZONE_BITS}
        AND blocks.id <= min(:upper, (zones.id + 1 << {_ZONE_BITS}) - 1)
        AND blocks.latest >= :since AND blocks.earliest <= :until
        ORDER BY zones.id DESC, blocks.id DESC LIMIT 1"""
    return number(db, query, upper=upper, since=since, until=until)


def zone_map(db: sqlite3.Connection, first: int, last: int) -> Ints:
    """For the blocks that hold the ids in [first, last], four rows that rise.

    They are each block's first and last id, the earliest stamp from it on, and the latest up to it.
    """
    query = f"SELECT id, last_event, earliest, latest FROM blocks WHERE {_AROUND} ORDER BY id"
    found = np.array(select(db, "iiii", query, first=first, last=last), np.int64).reshape(-1, 4)
    firsts, lasts, earliest, latest = found.T
    earliest = np.minimum.accumulate(earliest[::-1])[::-1]
    return np.array([firsts, lasts, earliest, np.maximum.accumulate(latest)])


def seek_cells(db: sqlite3.Connection, cells: str, upper: int) -> int:
    """A `Seeker` for the events in some cells, which are listed in JSON."""
    query = """SELECT last_event FROM blocks WHERE id <= (
            SELECT max((SELECT max(block) FROM visits WHERE cell = value AND block <= :upper))
            FROM json_each(:cells))
        ORDER BY id DESC LIMIT 1"""
    return number(db, query, upper=upper, cells=cells)


def down_to(first: int, upper: int) -> int:
    """A `Seeker` that takes every id from `first` on."""
    return upper if upper >= first else -1


def spans(
    db: sqlite3.Connection, width: int, upper: int, seek: Seeker
) -> Iterator[tuple[int, int]]:
    """Ranges [first, last] of event ids that cover whole blocks, from `upper` downward."""
    return (span[:2] for span in timed_spans(db, width, upper, seek))


def timed_spans(
    db: sqlite3.Connection, width: int, upper: int, seek: Seeker, lowest: int = 0
) -> Iterator[Span]:
    """Like `spans`, with times, in the blocks from `lowest`. They grow while nothing is skipped."""
    query = """SELECT min(id), min(max(last_event), :upper), min(earliest), max(latest)
        FROM (SELECT * FROM blocks WHERE id BETWEEN :lowest AND :target
            ORDER BY id DESC LIMIT :count) GROUP BY NULL"""
    count = 0
    while upper >= lowest and (target := min(upper, seek(upper))) >= lowest:
        skipped = upper - target >= events_per_block(width)
        count = 1 if skipped else min(2 * count + 1, blocks_per_span(width))
        found = select(db, "iiii", query, upper=upper, lowest=lowest, target=target, count=count)
        if not found:
            return
        span = Span(*found[0])
        if span.first > target:
            raise DamagedError("its blocks are out of order")
        yield span
        if count == blocks_per_span(width):
            time.sleep(0)  # A long scan lets the thread that observes have the GIL.
        upper = span.first - 1


def spans_by_time(db: sqlite3.Connection, width: int, upper: int, seek: Seeker) -> Iterator[Span]:
    """Like `timed_spans`, by falling `latest`. A zone is looked into only once it is next."""
    query = f"""SELECT -latest, id << {_ZONE_BITS} FROM zones WHERE id <= :upper >> {_ZONE_BITS}"""
    rest = "SELECT max(latest) FROM blocks WHERE id BETWEEN :first AND :last GROUP BY NULL"
    # Keyed by a bound on the stamps and by id: a span, or what is left of a zone.
    heap: list[tuple[int, int, int, Span | Iterator[Span]]] = []
    ruled_out = range(0)

    def in_zone(first: int) -> Iterator[Span]:
        nonlocal ruled_out
        top = number(db, last_in_zone, first=first)
        if first in ruled_out and top in ruled_out:
            return
        top = min(top, upper)
        if (target := seek(top)) < first:
            ruled_out = range(target + 1, top + 1)
        yield from timed_spans(db, width, min(top, target), seek, first)

    last_in_zone = f"""SELECT last_event FROM blocks
        WHERE id BETWEEN :first AND :first + {(1 << _ZONE_BITS) - 1} ORDER BY id DESC LIMIT 1"""
    heap += [
        (key, -first, 0, in_zone(first)) for key, first in select(db, "ii", query, upper=upper)
    ]
    heapq.heapify(heap)
    while heap:
        _, place, _, item = heapq.heappop(heap)
        if isinstance(item, Span):
            yield item
        elif span := next(item, None):
            heapq.heappush(heap, (-span.latest, -span.first, 1, span))
            for (latest,) in select(db, "i", rest, first=-place, last=span.first - 1):
                heapq.heappush(heap, (-latest, place, 0, item))


def append(db: sqlite3.Connection, parts: Sequence[Ints]) -> None:
    """Add events. The first may be a later state of the last one stored."""
    last_block = "SELECT id, last_event, events FROM blocks ORDER BY id DESC LIMIT 1"
    for first in range(0, len(parts), _PARTS_AT_ONCE):
        some = parts[first : first + _PARTS_AT_ONCE]
        width = width_of(some[-1])
        size = events_per_block(width)
        rows = joined([no_rows(width), *some], width)
        for block, last_event, events in select(db, "iii", last_block):
            if events < size or last_event >= rows[0, ID]:
                earlier = between(_read(db, width, "id = :id", id=block), 0, rows[0, ID] - 1)
                rows = np.concatenate([earlier, rows])
                _drop(db, block)
        _write(db, rows, size)


def remove(db: sqlite3.Connection, width: int, ids: Ints) -> Ints:
    """Remove events, given by rising id. Gives the headers of those that were there."""
    query = """SELECT id FROM blocks WHERE id IN (
        SELECT (SELECT max(id) FROM blocks WHERE id <= value) FROM json_each(:ids))"""
    gone = [no_rows(0)[:, :FEATURES]]
    for (block,) in select(db, "i", query, ids=json.dumps(ids.tolist())):
        rows = _read(db, width, "id = :id", id=block)
        if (doomed := ids.take(ids.searchsorted(rows[:, ID]), mode="clip") == rows[:, ID]).any():
            gone.append(rows[doomed, :FEATURES])
            _drop(db, block)
            db.execute(
                "DELETE FROM visits WHERE block = ? AND cell IN (SELECT value FROM json_each(?))",
                (block, json.dumps(rows[:, CELL].tolist())),
            )
            if len(kept := rows[~doomed]):
                _write(db, kept, len(kept))
    db.execute(f"DELETE FROM zones WHERE NOT EXISTS (SELECT 1 FROM blocks WHERE {_IN_ZONE})")
    return np.concatenate(gone)


def overwrite(db: sqlite3.Connection, rows: Ints) -> None:
    """Store new features or cells for all the events of a span."""
    ends = {"first": int(rows[0, ID]), "last": int(rows[-1, ID])}
    for table in ("block_data", "blocks"):
        db.execute(f"DELETE FROM {table} WHERE id BETWEEN :first AND :last", ends)
    _write(db, rows, events_per_block(width_of(rows)))


def check(db: sqlite3.Connection) -> dict[int, int]:
    """Read every block; DamagedError unless the other tables agree with them.

    Gives the number of events in each episode.
    """
    listed = np.array(select(db, "iiiii", "SELECT * FROM blocks ORDER BY id"), np.int64)
    listed = listed.reshape(-1, 5)
    headers = []
    for runs, data in db.execute("SELECT encoding, data FROM block_data ORDER BY id"):
        if not isinstance(runs, bytes) or not isinstance(data, bytes):
            raise DamagedError("a table holds a value of the wrong type")
        headers.append(encoding(runs).decode([data])[:, :FIRST_SAMPLE].copy())
    if len(headers) != len(listed) or not all(map(len, headers)):
        raise DamagedError("some of its events are missing")
    if not headers:
        return {}
    rows = np.concatenate(headers)
    firsts = np.cumsum([0, *map(len, headers[:-1])])
    astray = f"""SELECT count(*) FROM blocks LEFT JOIN zones ON zones.id = blocks.id >> {_ZONE_BITS}
        LEFT JOIN block_data ON block_data.id = blocks.id WHERE block_data.id IS NULL
        OR NOT coalesce(zones.earliest <= blocks.earliest AND zones.latest >= blocks.latest, 0)"""
    owners = rows[firsts, ID].repeat(np.diff(firsts, append=len(rows)))
    query = f"SELECT json_group_array(cell % {_PRIME} * {_PRIME} + block % {_PRIME}) FROM visits"
    visits = json.loads(select(db, "t", query)[0][0])
    if (
        not np.array_equal(listed, _summaries(rows, firsts))
        or number(db, astray)
        or not np.isin(np.fmod(rows[:, CELL], _PRIME) * _PRIME + owners % _PRIME, visits).all()
    ):
        raise DamagedError("its events differ from its tables of them")
    episodes, counts = np.unique(rows[:, EPISODE], return_counts=True)
    return dict(zip(episodes.tolist(), counts.tolist(), strict=True))


def _read(
    db: sqlite3.Connection, width: int, condition: str, only: Ints | None = None, **values: object
) -> Ints:
    """The events in the blocks whose `id` meets the condition, by rising id."""
    query = f"SELECT encoding, data FROM block_data WHERE {condition} ORDER BY id"
    parts = [
        encoding(runs).decode(map(itemgetter(1), alike), only)
        for runs, alike in groupby(select(db, "bb", query, **values), itemgetter(0))
    ]
    return joined(parts, width)


def _drop(db: sqlite3.Connection, block: int) -> None:
    db.execute("DELETE FROM blocks WHERE id = ?", (block,))
    db.execute("DELETE FROM block_data WHERE id = ?", (block,))


def _summaries(rows: Ints, firsts: Ints) -> Ints:
    """The rows of `blocks`, for blocks that start at these places."""
    counts = np.diff(firsts, append=len(rows))
    earliest = np.minimum.reduceat(rows[:, START], firsts)
    latest = np.maximum.reduceat(rows[:, END], firsts)
    lasts = rows[firsts + counts - 1, ID]
    return np.column_stack([rows[firsts, ID], lasts, counts, earliest, latest])


def _write(db: sqlite3.Connection, rows: Ints, size: int) -> None:
    firsts = np.arange(0, len(rows), size)
    summaries, chosen = _summaries(rows, firsts), encoding_for(rows)
    ids, stored = summaries[:, 0], chosen.encode(rows)
    insert = f"INSERT INTO block_data SELECT id, x'{chosen.runs.hex()}', data FROM blob"
    put_blobs(db, insert, ids, stored, summaries[:, 2] * stored.shape[1])
    put_rows(db, "INSERT INTO blocks {}", summaries.tolist())
    db.execute(
        f"""INSERT INTO zones SELECT id >> {_ZONE_BITS}, min(earliest), max(latest)
            FROM blocks WHERE id BETWEEN ? AND ? GROUP BY 1
            ON CONFLICT (id) DO UPDATE SET
            earliest = min(earliest, excluded.earliest), latest = max(latest, excluded.latest)""",
        (int(ids[0]), int(ids[-1])),
    )
    step = max(1, 4096 // size)
    for first in range(0, len(ids), step):
        visited = {
            block: list(set(rows[start : start + size, CELL].tolist()))
            for block, start in np.column_stack([ids, firsts])[first : first + step].tolist()
        }
        db.execute(
            """INSERT OR IGNORE INTO visits SELECT cell.value, block.key
                FROM json_each(?) AS block, json_each(block.value) AS cell""",
            (json.dumps(visited),),
        )
