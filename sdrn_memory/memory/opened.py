"""An open memory file with all that belongs to it: opening, copying and closing."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from sdrn_memory.core.arrays import Ints
from sdrn_memory.core.errors import AlreadyExistsError, LockedError, ReadOnlyError, StorageError
from sdrn_memory.memory.recall.cache import Cache
from sdrn_memory.memory.recall.search import HEADER_CACHE_BYTES
from sdrn_memory.memory.recall.sequences import TRACK_CACHE_BYTES, Track
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.recording.live import Live
from sdrn_memory.memory.storage import database, files, store
from sdrn_memory.memory.storage.store import RESERVED_IDS, Counters, Facts
from sdrn_memory.memory.storage.writer import Writer
from sdrn_memory.memory.upkeep import Retention, Upkeep
from sdrn_memory.networks import Network

# A file up to this size is read through when it is opened. In a larger one, a part is checked
# whenever it is read.
_CHECKED_BYTES = 32 << 20
_VALUES_COPIED_IN_A_MOMENT = 100_000


class Opened:
    """A memory's state in RAM and its file. It is read-only until `start_writing`."""

    def __init__(self, live: Live, readers: database.Readers) -> None:
        self.live, self.readers, self.path = live, readers, readers.path
        self.headers: Cache[Ints] = Cache(HEADER_CACHE_BYTES)
        self.tracks: Cache[Track] = Cache(TRACK_CACHE_BYTES)
        self.writer: Writer | None = None
        self.upkeep: Upkeep | None = None
        # What is open at this path after `hand_over`.
        self.successor = self

    @classmethod
    def read(cls, path: Path, network: Network | None, *, thorough: bool = False) -> "Opened":
        """Load a file, into `network` if one is given. The file is not changed."""
        with ExitStack() as on_failure:
            readers = on_failure.enter_context(closing(database.Readers(path)))
            with readers.connection() as db, database.transaction(db, "DEFERRED"):
                if thorough or path.stat().st_size <= _CHECKED_BYTES:
                    store.check(db)
                network, facts, closed = store.read(db, network, path)
            live = Live(network, facts)
            live.unsaved_ids = 0 if closed else RESERVED_IDS
            on_failure.pop_all()
        return cls(live, readers)

    def start_writing(self, retention: Retention) -> None:
        """Become the file's writer. The caller holds its lock."""
        self.live.skip_past(self.live.counters())
        try:
            self.writer = Writer(self.live, self.path)
        except BaseException:
            self.readers.close()
            raise
        self.upkeep = Upkeep(self.live, self.writer, self.view, retention)

    def writing(self) -> tuple[Writer, Upkeep]:
        """The writer and its upkeep; ReadOnlyError if there are none."""
        if not self.writer or not self.upkeep:
            raise ReadOnlyError(f"{self.path} is open read-only")
        return self.writer, self.upkeep

    @contextmanager
    def view(self) -> Iterator[View]:
        """This instant's events."""
        with self.readers.connection() as db, database.transaction(db, "DEFERRED"):
            yield View(self.live, db)

    def copy_network(self) -> Network:
        """This instant's network. A large one comes from the file, so that no sample waits."""
        live, writer = self.live, self.writer
        with live.lock:
            large = len(live.network) * live.columns.width > _VALUES_COPIED_IN_A_MOMENT
        if large and writer:
            with suppress(StorageError):  # Then the file is behind, and samples must wait.
                live.touch()
                writer.flush()
                with self.view() as view:
                    return store.read(view.db, None, self.path)[0]
        with live.lock:
            return live.network.copy()

    def copy_to(self, draft: Path) -> None:
        """Fill an empty file with this instant, as a memory that was closed there."""
        if self.writer:
            self.live.touch()
            self.writer.flush()
        with self.readers.connection() as db, database.translated(draft):
            db.execute("VACUUM INTO ?", (str(draft),))
            if self.writer:
                with closing(database.connect_draft(draft)) as copy:
                    store.mark(copy, closed=True)

    def draft_successor(self, draft: Path, source: Path | None, network: Network | None) -> Live:
        """Fill an empty file with a checked copy of `source`, or with an empty memory."""
        layouts = {}
        if network is None:
            present = self.live.network
            network, layouts = (
                type(present)(present.channels, **present.settings()),
                self.live.layouts,
            )
        if source is None:
            fresh = new_live(network)
            fresh.layouts.update(layouts)
            write_draft(draft, fresh)
            return fresh
        with closing(Opened.read(source, network.copy(), thorough=True)) as original:
            original.copy_to(draft)
        # The source may have a writer, so what counts is the copy.
        with closing(Opened.read(draft, network)) as copied:
            return copied.live

    def hand_over(self, fresh: Live, draft: Path, keep_as: Path, retention: Retention) -> None:
        """Put the draft of `fresh` in this file's place. Nothing else changes `live` meanwhile."""
        writer, _ = self.writing()
        if os.path.lexists(keep_as):
            raise AlreadyExistsError(f"{keep_as} exists")
        fresh.skip_past(self.live.counters())
        write_draft(draft, fresh)
        writer.flush()
        if not writer.checkpoint():
            raise LockedError(f"{self.path} is being read; try again in a moment")
        following = self.live
        try:
            self.close()
            files.keep(self.path, keep_as)
            files.publish(draft, self.path)
        finally:
            if not draft.exists():
                following = fresh
            else:
                keep_as.unlink(missing_ok=True)
            self.successor = Opened(following, database.Readers(self.path))
            self.successor.start_writing(retention)

    def interrupt(self) -> None:
        """Cut short the long work that other threads are doing, before closing."""
        if self.upkeep:
            self.upkeep.stop()
        self.readers.interrupt()

    def close(self) -> None:
        """End the episode, save and let go. If saving fails, it still lets go."""
        self.interrupt()
        if self.upkeep:
            self.upkeep.worker.close()
        self.readers.close()
        writer, self.writer = self.writer, None
        if writer:
            with closing(writer):
                with self.live.lock:
                    self.live.end_episode()
                writer.finish()


def new_live(network: Network) -> Live:
    """The state of a memory that has no events yet."""
    live = Live(network, Facts(Counters(), [], {}))
    live.history += store.births(network)
    return live


def write_draft(draft: Path, live: Live) -> None:
    """Put a state that no one else is using in a draft, which may still be empty."""
    batch = live.take_batch(complete=not draft.stat().st_size)
    with database.translated(draft):
        store.write_draft(draft, batch)
    live.saved(batch)


def create(path: Path, network: Network) -> Opened:
    """Make a memory file, whole or not at all. The caller holds its lock."""
    live = new_live(network)
    with files.draft_for(path) as draft:
        write_draft(draft, live)
        files.publish(draft, path)
    return Opened(live, database.Readers(path))
