"""An open memory file with all that belongs to it: opening, copying, replacing and closing.

Three locks guard it, and are taken in this order: `MemoryFile`'s for long work, the `Writer`'s for
a transaction, and `Live`'s for the state in RAM.
"""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from sdrn_memory.core.errors import (
    AlreadyExistsError,
    DiskError,
    NotFoundError,
    ReadOnlyError,
    StorageError,
)
from sdrn_memory.memory import opening
from sdrn_memory.memory.draft import Draft
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.recording.live import Live
from sdrn_memory.memory.records import Status
from sdrn_memory.memory.storage import database, files, readers, schema, store
from sdrn_memory.memory.storage.readers import Readers
from sdrn_memory.memory.storage.store import Facts
from sdrn_memory.memory.storage.writer import Writer
from sdrn_memory.memory.upkeep import forgetting
from sdrn_memory.memory.upkeep.background import Upkeep
from sdrn_memory.memory.upkeep.retention import Limits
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
        self._version: object = None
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
                self.live = Live(*opening.prepare(path, network), gap, robot)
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

    def status(self, other_error: str) -> Status:
        """The state of the store. An error of its own comes before the other."""
        writer, upkeep = self.writer, self.upkeep
        try:
            size = files.size_on_disk(self.path)
        except OSError as gone:
            return Status(f"the file cannot be reached: {gone}", 0, 0)
        if not writer or not upkeep:
            return Status(other_error, 0.0, size)
        error, retention = writer.worker.error or upkeep.worker.error, upkeep.retention
        if error and not self.live.pacing.has_room:
            error += "; samples are only recognised until the file has caught up"
        error = error or other_error
        return Status(error, writer.unsaved_age, size, retention.removed, retention.notice)

    def flush(self) -> None:
        """Save and index all that has happened."""
        with self.working():
            if self.writer and self.upkeep:
                self.writer.flush()
                self.upkeep.catch_up()

    def refresh(self) -> None:
        """Move a reader on to the present."""
        with self.working():
            if not self.writer and files.version_of(self.path) != self._version:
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

    def save(self, path: Path, overwrite: bool) -> None:
        """Write a snapshot, whole or not at all."""
        if path in [self.path, *(files.side_file(self.path, end) for end in files.SIDE_SUFFIXES)]:
            raise ValueError(f"{path} belongs to the memory itself; save under another name")
        if path.is_dir():
            raise ValueError(f"{path} is a folder")
        path.parent.mkdir(parents=True, exist_ok=True)
        with self.working(), closing(files.WriterLock(path)):
            if path.exists() and not overwrite:
                raise AlreadyExistsError(f"{path} exists, and overwriting was not asked for")
            files.remove_drafts(path)
            with files.draft_for(path) as draft:
                self._copy_to(draft)
                files.publish(draft, path)

    def _copy_to(self, draft: Path) -> None:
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
                opening.create(draft, network, layouts)
            else:
                opening.copy_memory(source, draft, network)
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
            self._copy_to(path)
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
            network, facts = opening.read(db, network, draft, self.live.facts().counters)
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
        version = files.version_of(self.path)
        db, self.format = readers.instant_of(self.path, network)
        with ExitStack() as on_failure:
            pool = on_failure.enter_context(closing(Readers(self.path, db)))
            with pool.using(db := pool.take() or db):
                network, facts = opening.read(db, network, self.path)
            on_failure.pop_all()
        self._version = version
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


def _empty_like(network: Network) -> Network:
    return type(network)(network.channels, **network.settings())
