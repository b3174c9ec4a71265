"""Bringing a file of an earlier format up to date, in order, and all in one transaction."""

import hashlib
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Ints
from sdrn_memory.core.errors import DamagedError
from sdrn_memory.core.pose import position_size
from sdrn_memory.memory.recording.columns import Columns
from sdrn_memory.memory.records import Episode, Map, Origin
from sdrn_memory.memory.storage import blocks, database, episodes, schema, store
from sdrn_memory.memory.storage.database import number, select
from sdrn_memory.memory.storage.rows import (
    CELL,
    COUNT,
    END,
    EPISODE,
    FIRST_SAMPLE,
    START,
    joined,
    repacked,
    verified,
    words_of,
)
from sdrn_memory.networks import MODELS, Channel, Network

_FORMAT_1 = """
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
CREATE TABLE blocks (
    id INTEGER PRIMARY KEY, last_event INTEGER NOT NULL, events INTEGER NOT NULL,
    earliest INTEGER NOT NULL, latest INTEGER NOT NULL);
CREATE TABLE block_data (id INTEGER PRIMARY KEY, width INTEGER NOT NULL, data BLOB NOT NULL);
"""
_DERIVED_IN_FORMAT_1 = ("shelves", "visits", "runs", "nodes")
_BLOCKS_AT_ONCE = 64

_POSITION = re.compile(r"(.*\b(position|point|translation)\.|)x")
_BARE_POSITIONS = ("geometry_msgs/Pose2D", "geometry_msgs/Point")


def migrate(db: sqlite3.Connection, path: Path, network: Network | None) -> None:
    """Bring a copy of the file at `path` up to date, if `network` can go on from it."""
    db.execute("PRAGMA legacy_alter_table = ON")  # A user's views keep naming our tables.
    with database.transaction(db):
        for version in range(number(db, "PRAGMA user_version"), schema.FORMAT):
            with store.misfits_as_damage():
                _MIGRATIONS[version](db, path, network)
            db.execute(f"PRAGMA user_version = {version + 1}")


def _name_cells(db: sqlite3.Connection, path: Path, wanted: Network | None) -> None:
    """Format 2: events name cells, episodes have maps and origins, and all has a check."""
    schema.check_tables(db, _FORMAT_1)
    schema.check_pages(db)
    stored = store.get_facts(db)
    setup, counters = stored["setup"], stored["counters"]
    network = _network_of_format_1(db, stored, path, wanted)
    events = number(db, "SELECT coalesce(sum(events), 0) FROM blocks")
    users_indexes = _set_tables_aside(db)

    columns = Columns(network, setup["columns"])
    places = {c.name: network.slices[c.name] for c in network.channels if c.axes}
    positions, origins, counts, clock = {}, dict[int, int](), dict[int, int](), None
    for rows in _events_of_format_1(db, columns.width):
        packed = repacked(rows, columns.slices, network.slices)
        for key, first, count in zip(*np.unique(rows[:, EPISODE], True, False, True), strict=True):
            # Every copy of the file must find the same origins, or a merge would double them.
            digest = hashlib.sha256(
                rows[first, [EPISODE, START]].tobytes() + packed[first].tobytes()
            )
            origins.setdefault(int(key), int.from_bytes(digest.digest()[:7], "big"))
            counts[int(key)] = counts.get(int(key), 0) + int(count)
        for name, part in places.items():
            if len(present := packed[~np.isnan(packed[:, part.start]), part]):
                positions[name] = present[-1]
        rows[:, CELL] = network.adopt(rows[:, CELL].copy(), packed, rows[:, COUNT].copy())
        blocks.append(db, [rows])
        clock = int(rows[-1, END])
    kept = [
        # Format 1 did not note which episodes were marked; those with a label or an outcome were.
        Episode(
            *(key, label, outcome, start, end, first, last, counts[key], bool(label or outcome)),
            origin=Origin(origins[key], key, first),
        )
        for key, label, outcome, start, end, first, last, _ in select(
            db, "ittiiiii", "SELECT * FROM old_episodes"
        )
        if key in counts
    ]
    if sum(episode.event_count for episode in kept) != events:
        raise DamagedError("some of its events or episodes are missing")
    episodes.write(db, kept)

    blobs = (data for (data,) in select(db, "b", "SELECT data FROM old_history ORDER BY id"))
    history = verified(words_of(blobs, "history records", 5), "history records")
    history[:, -1] = -1  # The check's place is now that of a split's parent.
    state = network.state()
    store.write_network(db, state)
    weightiest = sorted((c for c in network.channels if c.axes), key=lambda c: -c.weight)
    frames = (_frame(setup["layouts"].get(channel.name, {})) for channel in weightiest)
    facts = store.Facts(
        counters=store.Counters(**counters)._replace(
            categories=len(network),
            next_category=network.next_id,
            cells=len(state.ids),
            changes=store.append_log(db, "history", history),
        ),
        columns=setup["columns"],
        layouts=setup["layouts"],
        maps=(Map(0, next(frames, ""), "", positions, min(origins.values(), default=0)),),
        origins={each.origin.writer: [0, each.last_event + 1] for each in kept},
        clock=clock,
    )
    store.write_facts(db, facts, closed=stored["closed"])
    for name in re.findall(r"TABLE (\w+)", _FORMAT_1):
        db.execute(f"DROP TABLE old_{name}")
    for statement in users_indexes:
        with suppress(sqlite3.OperationalError):  # Its table or column is no more.
            db.execute(statement)


def _network_of_format_1(
    db: sqlite3.Connection, stored: dict[str, Any], path: Path, wanted: Network | None
) -> Network:
    counters, layouts = stored["counters"], stored["setup"]["layouts"]
    blobs = [data for (data,) in select(db, "b", "SELECT data FROM categories")]
    state = store.read_state(stored, blobs, counters["categories"])
    if wanted is not None:
        store.refuse_misfit(replace(state, samples=counters["samples"]), wanted, path)
    given = {c.name: c.kind for c in (wanted.channels if wanted is not None else ())}
    channels = [
        replace(c, kind=given[c.name])
        if given.get(c.name, "vector") != "vector"
        else replace(c, kind=_kind(c, layouts.get(c.name, {})))
        for c in state.channels
    ]
    network = MODELS[state.model](channels, **state.settings)
    network.restore(
        replace(
            state,
            format=1,
            samples=counters["samples"],
            next_id=counters["next_category"],
            merges=np.array(select(db, "ii", "SELECT * FROM merges"), np.int64).reshape(-1, 2),
            labels=dict(select(db, "it", "SELECT * FROM labels")),
        )
    )
    return network


def _kind(channel: Channel, layout: dict[str, Any]) -> str:
    """What a channel's values meant, by the message type and the fields that they came from."""
    columns, kind = layout.get("columns", []), layout.get("type", "")
    paths = [path for path, _ in columns]
    if not columns or channel.size != sum(
        size for _, size in columns
    ):  # Several statistics of each field.
        return "vector"
    if layout.get("settings", {}).get("reduce") in (["std"], ["min"], ["max"]):
        return "vector"
    if (kind, paths) == ("sensor_msgs/LaserScan", ["ranges"]):
        return "scan"
    if paths == ["east_north"]:
        return "place"
    if (found := _POSITION.fullmatch(paths[0])) and (found[1] or kind in _BARE_POSITIONS):
        axes = "xyz"[: position_size(channel.size or 0)]
        position, rest = paths[: len(axes)], paths[len(axes) :]
        turned = all(re.search(r"orientation|rotation|theta", path) for path in rest)
        if position == [found[1] + axis for axis in axes] and turned:
            return "place"
    return "vector"


def _frame(layout: dict[str, Any]) -> str:
    """What a place's coordinates were measured from."""
    if origin := layout.get("facts", {}).get("origin"):
        return "gps {:.7f} {:.7f}".format(*origin)
    return str(layout.get("frame_id", ""))


def _set_tables_aside(db: sqlite3.Connection) -> list[str]:
    """Rename the old tables and make the new. Gives the statements of the user's own indexes."""
    names = re.findall(r"TABLE (\w+)", _FORMAT_1)
    statements = []
    query = "SELECT name, tbl_name, sql FROM sqlite_master WHERE type = 'index' AND sql NOT NULL"
    for name, table, statement in select(db, "ttt", query):
        if table in (*names, *_DERIVED_IN_FORMAT_1):
            db.execute('DROP INDEX "{}"'.format(name.replace('"', '""')))
            statements.append(statement)  # Ours will be there already.
    for name in _DERIVED_IN_FORMAT_1:
        db.execute(f"DROP TABLE IF EXISTS {name}")
    for name in names:
        db.execute(f"ALTER TABLE {name} RENAME TO old_{name}")
    for statement in schema.SCHEMA.split(";"):  # `executescript` would commit.
        db.execute(statement)
    return statements


def _events_of_format_1(db: sqlite3.Connection, width: int) -> Iterator[Ints]:
    """The old events as today's rows. Their blocks go, so that the new ones take their room."""
    query = f"SELECT * FROM old_block_data ORDER BY id LIMIT {_BLOCKS_AT_ONCE}"
    while found := select(db, "iib", query):
        db.execute("DELETE FROM old_block_data WHERE id <= ?", (found[-1][0],))
        parts = (
            verified(words_of([data], "events", known + 7), "events") for _, known, data in found
        )
        yield joined([np.insert(rows, FIRST_SAMPLE, -1, axis=1) for rows in parts], width)


# By the format that each starts from.
_MIGRATIONS: dict[int, Callable[[sqlite3.Connection, Path, Network | None], None]] = {
    1: _name_cells,
}
