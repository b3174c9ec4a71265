"""The memory: a network that learns, and a file of what it lived through."""

import atexit
import os
from contextlib import closing
from pathlib import Path

from sdrn_memory.core import checks
from sdrn_memory.core.checks import positive
from sdrn_memory.core.limits import SECOND
from sdrn_memory.memory.calls.asking import Asking
from sdrn_memory.memory.calls.curating import Curating
from sdrn_memory.memory.calls.observing import Observing
from sdrn_memory.memory.file import MemoryFile
from sdrn_memory.memory.fleet.merge import merge
from sdrn_memory.memory.records import MergeReport
from sdrn_memory.memory.storage import files
from sdrn_memory.memory.upkeep.retention import Limits
from sdrn_memory.networks import Network

DEFAULT_EPISODE_GAP = 30.0


class Memory(Observing, Asking, Curating):
    """An episodic memory in one SQLite file. Make one with `open` or `read`, and close it.

    Call `observe` from one thread. Every other method may be called from any thread, meanwhile.
    Times are integer nanoseconds. Bad input raises ValueError and changes nothing.
    """

    def __init__(self, file: MemoryFile) -> None:
        super().__init__(file)
        if file.writer:
            atexit.register(self._close_at_exit, os.getpid())

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        network: Network | None = None,
        *,
        read_only: bool = False,
        learning: bool = True,
        episode_gap: float = DEFAULT_EPISODE_GAP,
        max_age: float | None = None,
        max_size_mb: float | None = None,
        robot: str = "",
    ) -> "Memory":
        """Resume the memory at `path`, or start one there with `network`.

        Args:
            network: Takes on the stored categories, and keeps its own weights and vigilance. Its
                new channels join the memory, and the stored ones that it lacks are retired.
            read_only: Leave the file byte for byte as it is, and only recognise.
            learning: See the property.
            episode_gap: A step in time of more seconds than this ends an unmarked episode.
            max_age: Remove unlabelled events that are older, in seconds by their stamps.
            max_size_mb: Remove the oldest events to keep the file and its log within this.
            robot: The name that the episodes to come remember.
        """
        gap = int(min(positive("episode_gap", episode_gap), 1e11) * SECOND)
        limits, robot = Limits(max_age, max_size_mb), checks.text("robot", robot)
        if network is not None and not isinstance(network, Network):
            raise ValueError(f"network must be a Network, not {type(network).__name__}")
        path = Path(os.path.realpath(path))
        memory = cls(MemoryFile(path, network, None if read_only else limits, gap, robot))
        memory.learning = learning and not read_only
        return memory

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Memory":
        """Open a memory read-only, as it is at this instant, even while another writes it."""
        return cls.open(path, read_only=True)

    def __enter__(self) -> "Memory":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with closing(self):
            if error_type is None and not self._file.closed:
                self.flush()

    def refresh(self) -> None:
        """Move a read-only memory on to the present instant of its file."""
        self._file.refresh()

    def flush(self) -> None:
        """Return once all that was observed is on disk and indexed; OSError if it cannot be."""
        self._file.flush()

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write a snapshot of this instant, whole or not at all, while learning goes on."""
        self._file.save(Path(os.path.realpath(path)), overwrite)

    def replace(self, source: Path | None, network: Network | None = None) -> Path:
        """Become a copy of the memory at `source`, or an empty one. Gives where the old is kept.

        `network` is a new network with the settings to go on under; by default, the present
        ones. No id that was handed out is given to anything new. A failure changes nothing.
        """
        with self._changing(), self._file.working():
            kept = files.snapshot_path(self.path, "before-load" if source else "before-reset")
            self._file.replace(source, network, kept)
            return kept

    def merge(self, path: str | os.PathLike[str]) -> MergeReport:
        """Take in the events and labels of another memory that this one has never had.

        Our ids stay, and places in the same map become shared. The old file is kept as a snapshot.
        """
        with self._changing(), self._file.working(), Memory.read(path) as other:
            return merge(self._file, other._file)

    def close(self) -> None:
        """End the episode in progress, save, and let go of the file; OSError if saving fails.

        A snapshot that another thread is making fails.
        """
        atexit.unregister(self._close_at_exit)
        with self._announcing():
            self._file.close()
        self._listeners.on_regroup.clear()

    def _close_at_exit(self, owner: int) -> None:
        if os.getpid() == owner:  # A forked child has a copy of the memory, but not the file.
            self.on_event = None
            self.close()
