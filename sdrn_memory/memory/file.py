"""An open memory file with all that belongs to it: opening, copying, replacing and closing.

Three locks guard it, and are taken in this order: `MemoryFile`'s for long work, the `Writer`'s for
a transaction, and `Live`'s for the state in RAM.
"""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from sdrn_memory.core.errors import (
    DiskError,
    LockedError,
    NotFoundError,
    ReadOnlyError,
    StorageError,
)
from sdrn_memory.memory import forgetting
from sdrn_memory.memory.draft import Draft
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.recording.live import Live
from sdrn_memory.memory.retention import Limits
from sdrn_memory.memory.storage import database, files, migrations, readers, schema, store
from sdrn_memory.memory.storage.database import Connection
from sdrn_memory.memory.storage.readers import Readers
from sdrn_memory.memory.storage.store import RESERVED_IDS, Counters, Facts
from sdrn_memory.memory.storage.writer import Writer
from sdrn_memory.memory.upkeep import Upkeep
from sdrn_memory.networks import Network

_VALUES_COPIED_IN_A_MOMENT = 100_000

logger = logging.getLogger(__name__)


class MemoryFile:
    """A memory's state in RAM and its file. Without `limits`, it is a reader of one instant."""

    def __init__(
        self, path: Path, network: Network | None, limits: Limits | None, gap: int, robot: str
    ) -> None:
        self.path, self.format = path, schema.FORMAT
        self.writer: Writer | None = None
        self.upkeep: Upkeep | None = None
        self.closed = False
        self._work = threading.RLock()
        self._has_own_settings = network is not None
        with ExitStack() as stack:
            if limits is None:
                self._readers, network, facts = self._read_instant(network)
                stack.callback(lambda: self._readers.close())
                self.live = Live(network, facts, gap, robot)
            else:
                if network is None and not path.exists():
                    raise NotFoundError(
                        f"there is no memory at {path}; give a network to start one"
                    )
                path.parent.mkdir(parents=True, exist_ok=True)
                stack.enter_context(closing(files.WriterLock(path)))
                self.live = Live(*_prepare(path, network), gap, robot)
                self._readers = Readers(path)
                self._start_writing(limits, stack)
            self._resources = stack.pop_all()

    def writing(self) -> tuple[Writer, Upkeep]:
        """The writer and its upkeep; ReadOnlyError if there are none."""
        if not self.writer or not self.upkeep:
            raise ReadOnlyError(f"{self.path} is open read-only")
        return self.writer, self.upkeep

    @contextmanager
    def working(self) -> Iterator[None]:
        """For the calls that work on the file at length, one at a time."""
        with self._work:
            if self.closed:
                raise ValueError(self._closed_message)
            yield

    @contextmanager
    def view(self) -> Iterator[View]:
        """This instant."""
        db = None
        while not db:  # The file may be exchanged for another meanwhile.
            pool, moment = self._readers, self.live.moment()
            db = pool.take() if pool is self._readers else None
        with pool.using(db):
            yield View(moment, db)

    def refresh(self) -> None:
        """Move a reader on to the present."""
        with self.working():
            if not self.writer:
                network = _empty_like(self.live.network) if self._has_own_settings else None
                pool, network, facts = self._read_instant(network)
                with closing(self._readers), self.live.paused():
                    self.live.load(network, facts)
                    self._readers = pool

    def copy_network(self) -> Network:
        """This instant's network. A large one comes from the file, so that no sample waits."""
        with self.live.paused() as network:
            values = self.live.facts().counters.cells * len(network.packed)
            if values <= _VALUES_COPIED_IN_A_MOMENT or not self.writer:
                return network.copy()
        with suppress(StorageError):  # Then the file is behind, and samples must wait.
            self.writer.flush()
            with self.view() as view:
                copy = store.read_network(view.db, store.read_facts(view.db)[0], None, self.path)
                copy.map = view.map
                return copy
        with self.live.paused() as network:
            return network.copy()

    def copy_to(self, draft: Path) -> None:
        """Fill an empty file with this instant, as a memory that was closed there."""
        if self.writer:
            self.writer.flush()
        with self.view() as view:
            self._readers.copy(view.db, draft)
        if self.writer:
            with database.drafting(draft) as db:
                store.put_facts(db, closed=True)

    def replace(self, source: Path | None, network: Network | None, keep_as: Path) -> None:
        """Become a copy of the memory at `source`, or an empty one."""
        writer, _ = self.writing()
        layouts = self.live.facts().layouts if network is None else {}
        network = _empty_like(self.live.network) if network is None else network
        writer.free_reserve()
        with files.draft_for(self.path) as draft:
            if source is None:
                _create(draft, network, layouts)
            else:
                copy_memory(source, draft, network)
            with self._paused():
                try:
                    writer.flush()
                except DiskError:
                    if source:  # A reset is a way out of a full disk.
                        raise
                    logger.warning("the disk is full: %s lacks the latest events", keep_as)
                self._exchange(draft, network, keep_as)

    @contextmanager
    def rewrite(self, reason: str) -> Iterator[Draft]:
        """A draft that takes the file's place, unless the block raises. The episode ends first.

        Samples and questions wait meanwhile. `reason` begins the name of the old file's snapshot.
        """
        with self.working(), self._paused(), files.draft_for(self.path) as path:
            self.live.interrupt_episode()
            self.copy_to(path)
            with database.drafting(path, self.path) as db, database.transaction(db):
                facts, _ = store.read_facts(db)
                network = store.read_network(db, facts, None, path)
                network.map = facts.map
                draft = Draft(db, network, facts, files.snapshot_path(self.path, reason))
                yield draft
                draft.finish()
            self._exchange(path, _empty_like(draft.network), draft.kept)
            for regrouping in draft.regroupings:
                self.live.announce(regrouping)

    @contextmanager
    def _paused(self) -> Iterator[None]:
        """While nothing is learned or saved."""
        with self.writing()[0].exclusive(), self.live.paused():
            yield

    def _exchange(self, draft: Path, network: Network, keep_as: Path) -> None:
        """Put a draft in the file's place, while paused. A failure leaves the file in use."""
        writer, upkeep = self.writing()
        with database.drafting(draft) as db:
            network, facts = _read(db, network, draft, self.live.facts().counters)
            store.write_facts(db, facts, closed=True)
        writer.empty_log()
        self.live.end_episode()
        with suppress(DiskError):
            writer.finish()
        writer.empty_log()
        try:
            self._readers.close()
            writer.disconnect()
            files.publish(draft, self.path, keep_as)
        finally:
            self._readers = Readers(self.path)
            if not draft.exists():
                self.live.load(network, facts)
            with suppress(DiskError):  # The worker reports it, and goes on trying.
                writer.flush()
            upkeep.worker.wake()

    def close(self) -> None:
        """End the episode, save and let go. If saving fails, it still lets go."""
        if self.upkeep:
            self.upkeep.stop()
        self._readers.abandon_copies()
        with self._work:
            if self.closed:
                return
            self.closed = True
        with self._resources:
            try:
                with self.live.paused():
                    self.live.set_learning(False)
                    self.live.end_episode()
                if self.writer:  # It may have to read, to make room.
                    self.writer.finish()
            finally:
                self.live.close(self._closed_message)

    @property
    def _closed_message(self) -> str:
        return f"the memory at {self.path} is closed"

    def _read_instant(self, network: Network | None) -> tuple[Readers, Network, Facts]:
        db, self.format = readers.instant_of(self.path, network)
        with ExitStack() as on_failure, database.translated(self.path):
            pool = on_failure.enter_context(closing(Readers(self.path, db)))
            network, facts = _read(db, network, self.path)
            on_failure.pop_all()
        return pool, network, facts

    def _start_writing(self, limits: Limits, stack: ExitStack) -> None:
        self.writer = writer = stack.enter_context(
            closing(Writer(self.live, self.path, limits.bytes))
        )
        self.upkeep = Upkeep(self.live, writer, self.view, limits, self._work)
        stack.callback(lambda: self._readers.close())
        stack.callback(self.upkeep.worker.close)
        with self._work, suppress(DiskError):  # The workers report it, and go on trying.
            self.upkeep.worker.wake()
            try:
                forgetting.finish(self.live, writer, self.view)
            finally:
                writer.flush()


def _prepare(path: Path, network: Network | None) -> tuple[Network, Facts]:
    """Make or migrate the file if need be, and read it. The caller holds its lock."""
    files.remove_drafts(path)
    files.Reserve(path).release_if_needed()
    if network is not None and not path.exists():
        with files.draft_for(path) as draft:
            _create(draft, network, {})
            files.publish(draft, path)
    with database.translated(path):
        with closing(readers.connect(path)) as db, database.transaction(db, "DEFERRED"):
            if is_current := schema.format_of(db, path) == schema.FORMAT:
                found = _read(db, network, path, Counters())
        if is_current and _is_writable(path):
            return found
        with files.draft_for(path) as draft:
            copy_memory(path, draft, network)
            with database.drafting(draft, path) as db:
                found = _read(db, network, path, Counters())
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


def _read(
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


def _create(draft: Path, network: Network, layouts: dict[str, dict[str, object]]) -> None:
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
            _read(copy, None if network is None else network.copy(), source, whole=True)


def _empty_like(network: Network) -> Network:
    return type(network)(network.channels, **network.settings())
