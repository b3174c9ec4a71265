"""Making, migrating, copying and reading a memory's file, before it is in use."""

from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from sdrn_memory.core.errors import (
    DiskError,
    LockedError,
)
from sdrn_memory.memory.recording.live import Live
from sdrn_memory.memory.storage import database, files, migrations, readers, schema, store
from sdrn_memory.memory.storage.database import Connection
from sdrn_memory.memory.storage.readers import Readers
from sdrn_memory.memory.storage.store import RESERVED_IDS, Counters, Facts
from sdrn_memory.networks import Network


def prepare(path: Path, network: Network | None) -> tuple[Network, Facts]:
    """Make or migrate the file if need be, and read it. The caller holds its lock."""
    files.remove_drafts(path)
    files.Reserve(path).release_if_needed()
    if network is not None and not path.exists():
        with files.draft_for(path) as draft:
            create(draft, network, {})
            files.publish(draft, path)
    with database.translated(path):
        with closing(readers.connect(path)) as db, database.transaction(db, "DEFERRED"):
            if is_current := schema.format_of(db, path) == schema.FORMAT:
                found = read(db, network, path, Counters())
        if is_current and _is_writable(path):
            return found
        with files.draft_for(path) as draft:
            copy_memory(path, draft, network)
            with database.drafting(draft, path) as db:
                found = read(db, network, path, Counters())
            database.fold_log(path)
            files.publish(draft, path)
        return found


def _is_writable(path: Path) -> bool:
    """False while a reader holds an instant of a closed file. It may keep that one."""
    try:
        with suppress(DiskError), database.translated(path):
            database.connect_writer(path).close()
    except LockedError:
        return False
    return True


def read(
    db: Connection,
    network: Network | None,
    path: Path,
    used: Counters | None = None,
    *,
    whole: bool = False,
) -> tuple[Network, Facts]:
    """A file's state. For a writer, ids go on past those `used`, and any that a crash hid."""
    schema.check_tables(db)
    facts, closed = store.read_facts(db)
    schema.check(db, facts, whole=whole or database.used_bytes(db) <= readers.SMALL_BYTES)
    if used is not None:
        own, margin = facts.counters._asdict(), 0 if closed else RESERVED_IDS
        for name in ("next_category", "next_event", "next_episode"):
            own[name] = max(own[name] + margin, getattr(used, name))
        own["groupings"] = max(own["groupings"], used.groupings)
        facts = replace(facts, counters=Counters(**own))
    return store.read_network(db, facts, network, path), facts


def create(draft: Path, network: Network, layouts: dict[str, dict[str, object]]) -> None:
    """Fill an empty file with a memory that has no events."""
    live = Live(network, Facts(layouts=layouts))
    with database.drafting(draft) as db:
        schema.create(db)
        with database.transaction(db):
            store.write(db, live.take_batch(complete=True), closed=True)


def copy_memory(source: Path, draft: Path, network: Network | None) -> None:
    """Fill an empty file with a memory, in the present format, if `network` can go on from it."""
    with database.translated(source), closing(readers.connect(source)) as db:
        with database.transaction(db, "DEFERRED"):
            schema.format_of(db, source)
            Readers(source).copy(db, draft)
        with database.drafting(draft, source) as copy:
            migrations.migrate(copy, source, network)
            read(copy, None if network is None else network.copy(), source, whole=True)
