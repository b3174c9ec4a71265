"""Writing one instant of a memory to its file, and reading it back."""

import json
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sdrn_memory.core.arrays import Ints
from sdrn_memory.core.checks import integer
from sdrn_memory.core.errors import DamagedError, MismatchError
from sdrn_memory.memory.recording.attachments import Attachment
from sdrn_memory.memory.recording.journal import Unsaved
from sdrn_memory.memory.records import Map
from sdrn_memory.memory.storage import attachments, blocks, episodes
from sdrn_memory.memory.storage.database import number, put_blobs, put_rows, select
from sdrn_memory.memory.storage.rows import seal, verified, words_of
from sdrn_memory.networks import MODELS, Channel, Network, State
from sdrn_memory.networks.union_find import MAX_ID

# The last three are logs: compressed rows of int64, under the count of rows up to their end.
SCHEMA = """
CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL, crc INTEGER NOT NULL);
CREATE TABLE cells (id INTEGER PRIMARY KEY, deflated INTEGER NOT NULL, data BLOB NOT NULL);
CREATE TABLE merges (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE cell_merges (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE history (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
"""

# No more samples than this are learned beyond what the file holds. So ids that skip this far
# after a crash are past every id that was handed out.
RESERVED_IDS = 1 << 20

HISTORY_FIELDS = 5
_ROWS_IN_A_CHUNK = 512
_WORDS_AT_ONCE = 1 << 18
_LEAST_DEFLATED_BYTES = 2000
_PLAIN_FACTS = (
    *("columns", "layouts", "label_stamps", "label_tags"),
    *("corrections", "added", "recordings", "forgetting"),
)


class Counters(NamedTuple):
    """A memory's totals, and the next id of each kind. `changes` counts the rows of history."""

    samples: int = 0
    categories: int = 0
    cells: int = 0
    groupings: int = 0
    changes: int = 0
    next_category: int = 0
    next_event: int = 0
    next_episode: int = 0


@dataclass(frozen=True)
class Facts:
    """What a memory knows apart from its network and its events. No part is changed in place.

    Attributes:
        columns: The channels' order in an event.
        label_stamps: When each label was last given to the place where the robot was.
        label_tags, corrections: See `recording.edits`.
        added: The first and last id of each run of events that was merged in, or appended out of
            turn, and so is not on the robot's way to the present.
        recordings: What was learned from files, by their digests.
        origin: The writer of the latest episodes, or 0.
        origins: For each other writer, the ids there of the events that were taken in, as edges:
            from the first up to the second, from the third up to the fourth, and so on.
        clock: The latest stamp that retention believes.
        forgetting: What a `forget` that is under way has still to do.
    """

    counters: Counters = field(default_factory=Counters)
    columns: list[str] = field(default_factory=list)
    layouts: dict[str, dict[str, Any]] = field(default_factory=dict)
    maps: tuple[Map, ...] = (Map(0, "", ""),)
    map: int = 0
    label_stamps: dict[str, int] = field(default_factory=dict)
    label_tags: dict[str, int] = field(default_factory=dict)
    corrections: dict[str, int] = field(default_factory=dict)
    added: list[list[int]] = field(default_factory=list)
    recordings: dict[str, Any] = field(default_factory=dict)
    origin: int = 0
    origins: dict[int, list[int]] = field(default_factory=dict)
    clock: int | None = None
    forgetting: dict[str, Any] | None = None

    def with_origin_closed(self) -> "Facts":
        """The facts as another writer finds them."""
        facts = self.having(self.origin, 0, self.counters.next_event) if self.origin else self
        return replace(facts, origin=0)

    def having(self, writer: int, start: int, stop: int) -> "Facts":
        """The facts once a writer's events from the id `start` up to `stop` are taken in."""
        edges = set(self.origins.get(writer, ())) ^ {start, stop}
        return replace(self, origins=self.origins | {writer: sorted(edges)})


@dataclass(frozen=True)
class Batch:
    """Everything that changed between two instants. `history` has rows of `History`'s fields."""

    network: State
    facts: Facts
    history: list[tuple[int, ...]]
    unsaved: Unsaved
    attachments: tuple[Attachment, ...]
    nbytes: int


def write(db: sqlite3.Connection, batch: Batch, *, closed: bool) -> None:
    """Bring the file up to the batch's instant. `closed` promises that no id will follow."""
    write_network(db, batch.network)
    write_facts(db, batch.facts, closed=closed)
    append_log(db, "history", np.array(batch.history, np.int64))
    blocks.append(db, batch.unsaved.parts)
    episodes.write(db, batch.unsaved.episodes.values())
    episodes.remove_empty(db, list(batch.unsaved.episodes.keys() - {batch.unsaved.open_episode}))
    attachments.write(db, batch.attachments)


def write_facts(db: sqlite3.Connection, facts: Facts, *, closed: bool) -> None:
    """What changes with every sample is kept apart from what is long and seldom changes."""
    positions = [{name: list(at) for name, at in each.positions.items()} for each in facts.maps]
    present, positions[facts.map] = positions[facts.map], {}
    put_facts(
        db,
        counters=facts.counters._asdict(),
        present={"map": facts.map, "positions": present, "clock": facts.clock},
        maps=[
            [m.frame, m.robot, m.origin, at] for m, at in zip(facts.maps, positions, strict=True)
        ],
        origins=[facts.origin, facts.origins],
        closed=closed,
        **{name: getattr(facts, name) for name in _PLAIN_FACTS},
    )


def put_facts(db: sqlite3.Connection, **facts: Any) -> None:
    """Store bytes as they are, and anything else as JSON."""
    values = (
        each if isinstance(each, bytes) else json.dumps(each).encode() for each in facts.values()
    )
    put_rows(
        db,
        """INSERT INTO facts {} ON CONFLICT (name) DO UPDATE
            SET value = excluded.value, crc = excluded.crc WHERE value != excluded.value""",
        [(name, value, zlib.crc32(value)) for name, value in zip(facts, values, strict=True)],
    )


def get_facts(db: sqlite3.Connection, condition: str = "1") -> dict[str, Any]:
    """The checked facts, by name."""
    stored = {}
    for name, value, crc in select(db, "tbi", f"SELECT * FROM facts WHERE {condition}"):
        if zlib.crc32(value) != crc:
            raise DamagedError(f"its record {name!r:.40} fails its check")
        stored[name] = np.frombuffer(value) if name == "vector" else json.loads(value)
    return stored


def read_facts(db: sqlite3.Connection) -> tuple[Facts, bool]:
    """The facts, and whether the last writer closed the file."""
    with misfits_as_damage():
        stored = get_facts(db, "name != 'vector'")
        present, (origin, origins) = stored["present"], stored["origins"]
        stored["maps"][present["map"]][-1] = present["positions"]
        counters = (
            integer("a counter", stored["counters"][k], 0, MAX_ID) for k in Counters._fields
        )
        facts = Facts(
            counters=Counters(*counters),
            maps=tuple(
                Map(key, frame, robot, {name: np.array(at[name]) for name in at}, made_by)
                for key, (frame, robot, made_by, at) in enumerate(stored["maps"])
            ),
            map=present["map"],
            clock=present["clock"],
            origin=origin,
            origins={int(writer): taken for writer, taken in origins.items()},
            **{name: stored[name] for name in _PLAIN_FACTS},
        )
        return facts.with_origin_closed(), stored["closed"] is True


def write_network(db: sqlite3.Connection, network: State) -> None:
    """Bring the stored network up to date. Rows that are as they were are not written."""
    gone = "NOT IN" if network.complete else "IN"
    listed = network.ids if network.complete else network.removed
    if network.complete or len(listed):
        db.execute(
            f"DELETE FROM cells WHERE id {gone} (SELECT value FROM json_each(?))",
            (json.dumps(listed.tolist()),),
        )
    step = 1 + _WORDS_AT_ONCE // network.rows.shape[1]
    for first in range(0, len(network.ids), step):
        ids, values = network.ids[first : first + step], network.rows[first : first + step]
        rows = np.column_stack([ids, values.view(np.int64), np.zeros_like(ids)])
        _write_cells(db, seal(rows))
    facts: dict[str, Any] = {}
    for log, merges in (("merges", network.merges), ("cell_merges", network.cell_merges)):
        if network.complete:
            db.execute(f"DELETE FROM {log}")
        if network.complete or len(merges):
            facts[log] = append_log(db, log, merges)
    if network.complete or network.labels:
        labels = {} if network.complete else get_facts(db, "name = 'labels'")["labels"]
        labels |= {str(key): text for key, text in network.labels.items()}
        facts["labels"] = {key: text for key, text in labels.items() if text}
    setup = {
        "model": network.model,
        "settings": network.settings,
        "channels": [vars(channel) for channel in network.channels],
    }
    put_facts(
        db, setup=setup, next_cell=network.next_cell, vector=network.vector.tobytes(), **facts
    )


def read_network(
    db: sqlite3.Connection, facts: Facts, network: Network | None, path: Path
) -> Network:
    """The stored network, in `network` if one is given."""
    with misfits_as_damage():
        stored, counters = get_facts(db), facts.counters
        merges, cell_merges = (
            read_log(db, log, stored[log], 2) for log in ("merges", "cell_merges")
        )
        if (len(merges), len(cell_merges)) != (stored["merges"], stored["cell_merges"]):
            raise DamagedError("some of its merges are missing")
        state = replace(
            read_state(stored, _read_cells(db), counters.cells),
            samples=counters.samples,
            next_id=counters.next_category,
            next_cell=stored["next_cell"],
            merges=merges,
            cell_merges=cell_merges,
            labels={int(key): text for key, text in stored["labels"].items()},
        )
        if not set(facts.columns) <= {channel.name for channel in state.channels if channel.size}:
            raise DamagedError("its events have channels that its network lacks")
        if network is None:
            network = MODELS[state.model](state.channels, **state.settings)
        else:
            refuse_misfit(state, network, path)
        network.restore(state)
        return network


def read_state(stored: dict[str, Any], blobs: list[bytes], count: int) -> State:
    """The part of a network's state that lies alike in every format: facts, and sealed rows."""
    if len(blobs) != count:
        raise DamagedError(f"it has {len(blobs)} cells of {count}")
    row_words = max(2, len(blobs[0]) // 8) if blobs else 2
    rows = verified(words_of(blobs, "cells", row_words), "cells")
    setup = stored["setup"]
    return State(
        model=setup["model"],
        settings=setup["settings"],
        channels=tuple(Channel(**channel) for channel in setup["channels"]),
        samples=0,
        next_id=0,
        vector=stored["vector"],
        ids=rows[:, 0],
        rows=rows.view(np.float64)[:, 1:-1],
        removed=np.empty(0, np.int64),
        merges=np.empty((0, 2), np.int64),
        labels={},
        complete=True,
    )


def refuse_misfit(stored: State, network: Network, path: Path) -> None:
    """MismatchError if the network cannot continue a stored one."""
    if stored.model != network.model:
        raise MismatchError(
            f"{path} does not fit the settings: its model is {stored.model!r}, not "
            f"{network.model!r}. Set that model, or start a new memory"
        )
    if network.samples not in (0, stored.samples):
        raise MismatchError(
            f"the given network has learned {network.samples} samples, which resuming the "
            f"{stored.samples} of {path} would discard"
        )
    theirs = {channel.name: channel for channel in stored.channels}
    for ours in network.channels:
        other = theirs.get(ours.name, ours)
        for key, unset in (("size", None), ("kind", "vector")):
            was, now = getattr(other, key), getattr(ours, key)
            if was != now and unset not in (was, now):
                raise MismatchError(
                    f"{path} does not fit the settings: its channel {ours.name!r} has {key} {was}, "
                    f"not {now}. Put that back, or give the changed channel a new name: the old "
                    "one is then retired, and can still be recalled by"
                )


def append_log(db: sqlite3.Connection, log: str, rows: Ints) -> int:
    """Add rows to a log, and give the number that it has ever had."""
    end = max(0, number(db, f"SELECT id FROM {log} ORDER BY id DESC LIMIT 1"))
    chunks = (
        rows[first : first + _ROWS_IN_A_CHUNK] for first in range(0, len(rows), _ROWS_IN_A_CHUNK)
    )
    values = [(end := end + len(chunk), zlib.compress(chunk.tobytes())) for chunk in chunks]
    put_rows(db, f"INSERT INTO {log} {{}}", values)
    return end


def read_log(db: sqlite3.Connection, log: str, end: int, fields: int) -> Ints:
    """What is left of the first `end` rows of a log."""
    chunks = select(db, "ib", f"SELECT id, data FROM {log} WHERE id <= :end ORDER BY id", end=end)
    parts = [words_of([_inflated(data, log)], log, fields) for _, data in chunks]
    ends = [key for key, _ in chunks]
    if ends and (ends[-1] != end or np.diff(ends).tolist() != [len(part) for part in parts[1:]]):
        raise DamagedError(f"some of its {log} are missing")
    return np.concatenate([np.empty((0, fields), np.int64), *parts])


def _write_cells(db: sqlite3.Connection, rows: Ints) -> None:
    """Long rows are deflated if that shortens the first well, as for a rounded embedding."""
    update = """ON CONFLICT (id) DO UPDATE SET deflated = excluded.deflated, data = excluded.data
        WHERE data != excluded.data"""
    size = rows[0].nbytes
    if size >= _LEAST_DEFLATED_BYTES and len(zlib.compress(rows[0].tobytes(), 1)) < 0.7 * size:
        values = [(int(row[0]), 1, zlib.compress(row.tobytes(), 1)) for row in rows]
        put_rows(db, f"INSERT INTO cells {{}} {update}", values)
    else:
        insert = f"INSERT INTO cells SELECT id, 0, data FROM blob WHERE true {update}"
        put_blobs(db, insert, rows[:, 0], rows, rows.shape[1])


def _read_cells(db: sqlite3.Connection) -> list[bytes]:
    stored = select(db, "ib", "SELECT deflated, data FROM cells")
    return [_inflated(data, "cells") if deflated else data for deflated, data in stored]


def _inflated(data: bytes, what: str) -> bytes:
    try:
        return zlib.decompress(data)
    except zlib.error:
        raise DamagedError(f"its {what} fail their check") from None


def trim_history(db: sqlite3.Connection, most: int) -> None:
    """Keep about so many of the latest changes."""
    db.execute("DELETE FROM history WHERE id <= (SELECT max(id) FROM history) - ?", (most,))


@contextmanager
def misfits_as_damage() -> Iterator[None]:
    """Stored values that pass their checks, yet make no sense."""
    try:
        yield
    except (MismatchError, DamagedError):
        raise
    except KeyError as error:
        raise DamagedError(f"{error} is missing or unknown") from None
    except (ValueError, TypeError, AttributeError, IndexError) as error:
        raise DamagedError(str(error)) from None
