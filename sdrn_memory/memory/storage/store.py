"""Writing one instant of a memory to its file, and reading it back."""

import json
import sqlite3
import zlib
from contextlib import closing
from dataclasses import asdict, astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Ints
from sdrn_memory.core.checks import integer
from sdrn_memory.core.errors import DamagedError, MismatchError
from sdrn_memory.memory.recording.recorder import Unsaved
from sdrn_memory.memory.records import History
from sdrn_memory.memory.storage import blocks, database
from sdrn_memory.memory.storage.database import put_blobs, put_rows, select
from sdrn_memory.memory.storage.rows import seal, verified, words_of
from sdrn_memory.networks import MODELS, Channel, Network, State
from sdrn_memory.networks.ledger import MAX_ID

# No more samples than this are learned beyond what the file holds. So ids that skip this far
# after a crash are past every id that was handed out.
RESERVED_IDS = 1 << 20

_HISTORY_WORDS = 5
_WORDS_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Counters:
    """A memory's totals, and the next id of each kind."""

    samples: int = 0
    categories: int = 0
    groupings: int = 0
    next_category: int = 0
    next_event: int = 0
    next_episode: int = 0


@dataclass(frozen=True)
class Facts:
    """What a memory knows apart from its network and its events."""

    counters: Counters
    columns: list[str]
    layouts: dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Batch:
    """Everything that changed between two instants. `history` has rows of `History`'s fields."""

    network: State
    facts: Facts
    unsaved: Unsaved
    history: list[tuple[int, int, int, int]]


def write(db: sqlite3.Connection, batch: Batch, *, closed: bool) -> None:
    """Bring the file up to the batch's instant. `closed` promises that no id will follow."""
    network, facts = batch.network, batch.facts
    setup = {
        "model": network.model,
        "settings": network.settings,
        "channels": [vars(channel) for channel in network.channels],
        "columns": facts.columns,
        "layouts": facts.layouts,
    }
    _put_facts(
        db,
        setup=json.dumps(setup).encode(),
        counters=json.dumps(asdict(facts.counters)).encode(),
        vector=network.vector.tobytes(),
    )
    mark(db, closed=closed)
    _write_network(db, network)
    blocks.append(db, batch.unsaved.parts)
    put_rows(
        db,
        """INSERT INTO episodes (id, label, outcome, earliest, latest, first_event, last_event) {}
            ON CONFLICT (id) DO UPDATE SET label = excluded.label, outcome = excluded.outcome,
            earliest = excluded.earliest, latest = excluded.latest, last_event = excluded.last_event
        """,
        [
            (e.id, e.label, e.outcome, e.start, e.end, e.first_event, e.last_event)
            for e in batch.unsaved.episodes.values()
        ],
    )
    for first in range(0, len(batch.history), 2048):
        rows = np.array([(*change, 0) for change in batch.history[first : first + 2048]], np.int64)
        db.execute("INSERT INTO history (data) VALUES (?)", (seal(rows).data,))


def mark(db: sqlite3.Connection, *, closed: bool) -> None:
    """Note whether the file's counters are final, or a writer may hand out ids beyond them."""
    _put_facts(db, closed=json.dumps(closed).encode())


def read(
    db: sqlite3.Connection, network: Network | None, path: Path
) -> tuple[Network, Facts, bool]:
    """The stored network, in `network` if one is given; the facts; and whether it was closed."""
    stored = {}
    for name, value, crc in select(db, "tbi", "SELECT name, value, crc FROM facts"):
        if zlib.crc32(value) != crc:
            raise DamagedError(f"its record {name!r:.40} fails its check")
        stored[name] = value
    try:
        setup, closed = json.loads(stored["setup"]), json.loads(stored["closed"])
        counters = Counters(**json.loads(stored["counters"]))
        for number in astuple(counters):
            integer("a counter", number, 0, MAX_ID)
        state = _read_network(db, setup, counters, stored["vector"])
        facts = Facts(counters, list(setup["columns"]), dict(setup["layouts"]))
        if not set(facts.columns) <= {channel.name for channel in state.channels if channel.size}:
            raise ValueError("its events have channels that its network lacks")
        if network is None:
            network = MODELS[state.model](state.channels, **state.settings)
        elif difference := _difference(state, network):
            raise MismatchError(f"{path} does not fit the settings: {difference}")
        network.restore(state)
    except (MismatchError, DamagedError):
        raise
    except KeyError as error:
        raise DamagedError(f"{error} is missing or unknown") from None
    except (ValueError, TypeError, AttributeError) as error:
        raise DamagedError(str(error)) from None
    return network, facts, closed is True


def read_history(db: sqlite3.Connection) -> Ints:
    """Rows of `History`'s fields."""
    blobs = (data for (data,) in select(db, "b", "SELECT data FROM history ORDER BY id"))
    return verified(words_of(blobs, "history records", _HISTORY_WORDS), "history records")[:, :-1]


def births(network: Network) -> list[tuple[int, int, int, int]]:
    """A history for the categories that a network has before it is given a memory."""
    return [(network.samples, 0, id_, History.BORN) for id_ in network.categories().ids.tolist()]


def check(db: sqlite3.Connection) -> None:
    """Read the whole file, and raise DamagedError at the first fault."""
    (verdict,) = db.execute("PRAGMA integrity_check(1)").fetchone()
    if verdict != "ok":
        raise DamagedError(str(verdict).splitlines()[-1])
    blocks.check(db)
    read_history(db)
    for (node,) in db.execute("SELECT data FROM nodes"):
        verified(words_of([node], "index nodes").T, "index nodes")


def write_draft(draft: Path, batch: Batch) -> None:
    """Write a batch to a draft, which may still be empty, and leave it closed."""
    with closing(database.connect_draft(draft)) as db:
        if not draft.stat().st_size:
            database.create_tables(db)
        with database.transaction(db):
            write(db, batch, closed=True)


def _put_facts(db: sqlite3.Connection, **facts: bytes) -> None:
    put_rows(
        db,
        """INSERT INTO facts {} ON CONFLICT (name) DO UPDATE
            SET value = excluded.value, crc = excluded.crc WHERE value != excluded.value""",
        [(name, value, zlib.crc32(value)) for name, value in facts.items()],
    )


def _write_network(db: sqlite3.Connection, network: State) -> None:
    if network.complete:
        for table in ("categories", "merges", "labels"):
            db.execute(f"DELETE FROM {table}")
    insert = "INSERT OR REPLACE INTO categories SELECT id, data FROM blob"
    step = 1 + _WORDS_AT_ONCE // network.rows.shape[1]
    for first in range(0, len(network.ids), step):
        ids, values = network.ids[first : first + step], network.rows[first : first + step]
        rows = np.column_stack([ids, values.view(np.int64), np.zeros_like(ids)])
        put_blobs(db, insert, ids, seal(rows), rows.shape[1])
    put_rows(db, "DELETE FROM categories WHERE id IN ({})", network.removed[:, None].tolist())
    put_rows(db, "INSERT OR REPLACE INTO merges {}", network.merges.tolist())
    put_rows(db, "INSERT OR REPLACE INTO labels {}", list(network.labels.items()))
    if "" in network.labels.values():
        db.execute("DELETE FROM labels WHERE label = ''")


def _read_network(
    db: sqlite3.Connection, setup: dict[str, Any], counters: Counters, vector: bytes
) -> State:
    blobs = [data for (data,) in select(db, "b", "SELECT data FROM categories")]
    if len(blobs) != counters.categories:
        raise DamagedError(f"it has {len(blobs)} categories of {counters.categories}")
    row_words = max(2, len(blobs[0]) // 8) if blobs else 2
    rows = verified(words_of(blobs, "categories", row_words), "categories")
    del blobs
    merges = select(db, "ii", "SELECT absorbed, survivor FROM merges")
    return State(
        model=setup["model"],
        settings=setup["settings"],
        channels=tuple(Channel(**channel) for channel in setup["channels"]),
        samples=counters.samples,
        next_id=counters.next_category,
        vector=np.frombuffer(vector),
        ids=rows[:, 0],
        rows=rows.view(np.float64)[:, 1:-1],
        removed=np.empty(0, np.int64),
        merges=np.array(merges, np.int64).reshape(-1, 2),
        labels=dict(select(db, "it", "SELECT category, label FROM labels")),
        complete=True,
    )


def _difference(stored: State, network: Network) -> str:
    """What keeps a network from continuing a stored one, or ""."""
    if stored.model != network.model:
        return f"its model is {stored.model!r}, not {network.model!r}"
    theirs = {channel.name: channel.size for channel in stored.channels}
    ours = {channel.name: channel.size for channel in network.channels}
    differences = [
        *(f"it has a channel {name!r} that they lack" for name in theirs if name not in ours),
        *(f"it has no channel {name!r}" for name in ours if name not in theirs),
        *(
            f"its channel {name!r} has size {theirs[name]}, not {size}"
            for name, size in ours.items()
            if size and theirs.get(name) not in (None, size)
        ),
    ]
    if network.samples not in (0, stored.samples):
        differences.append(
            f"the given network has learned {network.samples} samples, which resuming the "
            f"file's {stored.samples} would discard"
        )
    return "; ".join(differences)
