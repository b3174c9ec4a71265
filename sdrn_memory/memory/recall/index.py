"""The index for recall by cue, which lives in the file so that memory does not grow with it.

Consecutive events form a run. A run has a tree for each channel, and one for all together. A tree
is a header with the box of every leaf, and the leaves: up to 256 events that are alike, with their
features rounded to a byte each. New events form small runs, which merge into larger ones.
"""

import sqlite3
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.errors import DamagedError
from sdrn_memory.core.limits import MAX_CHANNELS
from sdrn_memory.memory.recall.index_kernels import encode_leaves, place_points, split_points
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.recording.columns import Columns
from sdrn_memory.memory.storage import blocks
from sdrn_memory.memory.storage.database import put_blobs, select
from sdrn_memory.memory.storage.rows import ID, seal

_LEAST_RUN_EVENTS = 256
# A run is built in RAM, where an event takes its features as float32 and 16 such words more.
_MOST_RUN_WORDS = 8 << 20
_ALL_CHANNELS = MAX_CHANNELS


class Run(NamedTuple):
    """Indexed events: those with ids in [first, last], when they had `width` features."""

    id: int
    first: int
    last: int
    events: int
    width: int


@dataclass(frozen=True)
class Built:
    """A run that is ready to store: for each tree, its header, its leaves and their lengths."""

    run: Run
    trees: dict[int, tuple[Ints, Ints, Ints]]


def runs(db: sqlite3.Connection) -> list[Run]:
    """The stored runs, oldest events first."""
    query = "SELECT id, first_event, last_event, events, width, total FROM runs ORDER BY 2"
    rows = select(db, "iiiiii", query)
    if any(sum(row[:-1]) != row[-1] for row in rows):
        raise DamagedError("its table of runs fails its check")
    return [Run(*row[:-1]) for row in rows]


def gaps(stored: list[Run], last: int) -> list[tuple[int, int]]:
    """The ranges of ids up to `last` that no run covers."""
    firsts = [0, *(run.last + 1 for run in stored)]
    lasts = [*(run.first - 1 for run in stored), last]
    return [(a, min(b, last)) for a, b in zip(firsts, lasts, strict=True) if a <= min(b, last)]


def trees(columns: Columns, width: int) -> dict[int, slice]:
    """The number and the columns of each tree in a run of that width."""
    found = {n: place for n, place in enumerate(columns.slices.values()) if place.stop <= width}
    return found | {_ALL_CHANNELS: slice(0, width)} if len(found) > 1 else found


def node_id(run: int, tree: int) -> int:
    """The id of a tree's header. Its leaves follow."""
    return run << 28 | tree << 20


def next_run(view: View, upto: int) -> Run | None:
    """The events that should be indexed next, with the runs that they swallow.

    None once the events up to the id `upto` need nothing more.
    """
    most = _MOST_RUN_WORDS // (view.width + 16)
    stored = runs(view.db)
    # The last block is still being written.
    query = """SELECT max(last_event), sum(events) FROM (SELECT last_event, events FROM blocks
        WHERE id BETWEEN :first AND :last AND id < (SELECT max(id) FROM blocks)
        ORDER BY id LIMIT :count) GROUP BY NULL"""
    count = max(1, most // blocks.events_per_block(view.width))
    for first, limit in gaps(stored, view.last_saved):
        if first > upto:
            break
        for last, events in select(view.db, "ii", query, first=first, last=limit, count=count):
            if events < min(_LEAST_RUN_EVENTS, most // 2) and limit == view.last_saved:
                break
            if last < first:
                raise DamagedError("its blocks are out of order")
            for run in reversed([run for run in stored if run.last < first]):
                if run.events > 2 * events or run.events + events > most:
                    break
                first, events = run.first, events + run.events
            return Run(0, first, min(last, limit), events, view.width)
    return None


def build(view: View, run: Run, units: Floats, stop: Ints) -> Built | None:
    """Make a run's trees; None if `stop[0]` was set meanwhile."""
    scales = np.concatenate(
        [1 / (units[p] * np.sqrt(p.stop - p.start)) for p in view.columns.slices.values()]
    )
    origin = np.full(run.width, np.nan)
    room = blocks.count_around(view.db, run.first, run.last)
    points, ids = np.empty((room, run.width), np.float32), np.empty(room, np.int64)
    count = 0
    for first, last in blocks.spans(
        view.db, view.width, run.last, partial(blocks.down_to, run.first)
    ):
        if stop[0]:
            return None
        rows = np.ascontiguousarray(view.between(max(first, run.first), last))
        if count + len(rows) > room:
            raise DamagedError("it has more events than its table of blocks says")
        ids[count : count + len(rows)] = rows[:, ID]
        place_points(rows.view(np.float64), origin, scales, points[count : count + len(rows)])
        count += len(rows)
    origin = np.nan_to_num(origin)
    built = {}
    for tree, place in trees(view.columns, run.width).items():
        members = np.arange(count)
        if tree != _ALL_CHANNELS:
            members = members[~np.isnan(points[:count, place.start])]
        edges = split_points(points, place.start, place.stop, members, stop)
        if stop[0]:
            return None
        boxes, leaves, lengths = encode_leaves(
            points, ids, place.start, members, edges, origin[place], scales[place]
        )
        header = np.concatenate(
            [
                origin[place].view(np.int64),
                scales[place].view(np.int64),
                boxes.ravel().view(np.int64),
                [0],
            ]
        )
        seal(header[None])
        built[tree] = header, leaves, lengths
    return Built(run._replace(events=count), built)


def store(db: sqlite3.Connection, built: Built) -> None:
    """Put a run in the file, in place of those that it swallowed."""
    drop(db, built.run.first, built.run.last)
    run = db.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, 0)", built.run[1:]).lastrowid or 0
    db.execute("UPDATE runs SET total = ? WHERE id = ?", (run + sum(built.run[1:]), run))
    insert = "INSERT INTO nodes SELECT id, data FROM blob"
    for tree, (header, leaves, lengths) in built.trees.items():
        ids = node_id(run, tree) + np.arange(1 + len(lengths))
        put_blobs(db, insert, ids[:1], header, len(header))
        put_blobs(db, insert, ids[1:], leaves, lengths)


def drop(db: sqlite3.Connection, first: int, last: int) -> None:
    """Remove the runs that hold any event with an id in [first, last]."""
    for run in [run.id for run in runs(db) if run.last >= first and run.first <= last]:
        db.execute("DELETE FROM runs WHERE id = ?", (run,))
        db.execute(
            "DELETE FROM nodes WHERE id >= ? AND id < ?", (node_id(run, 0), node_id(run + 1, 0))
        )
