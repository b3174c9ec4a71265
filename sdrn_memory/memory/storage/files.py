"""A memory in the file system: its side files, the writer's lock and atomic replacement."""

import fcntl
import glob
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sdrn_memory.core.errors import LockedError

SIDE_SUFFIXES = ("-wal", "-shm", "-journal", "-lock")


class WriterLock:
    """The right to write a memory file. The system takes it back when the process dies."""

    def __init__(self, path: Path) -> None:
        # A side file, since closing any descriptor of the file itself drops SQLite's locks.
        self._path = side_file(path, "-lock")
        while True:
            self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
            try:
                fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.close(self._descriptor)
                raise LockedError(f"{path} is locked: another writer has it open") from None
            if os.fstat(self._descriptor).st_nlink:
                return
            os.close(self._descriptor)  # its last holder removed it as we opened it

    def close(self) -> None:
        """Give the right up."""
        self._path.unlink(missing_ok=True)
        os.close(self._descriptor)


def side_file(path: Path, suffix: str) -> Path:
    """One of the files that accompany a memory while it is open."""
    return path.with_name(path.name + suffix)


def log_bytes(path: Path) -> int:
    """The size of a memory's write-ahead log."""
    try:
        return side_file(path, "-wal").stat().st_size
    except FileNotFoundError:
        return 0


def size_on_disk(path: Path) -> int:
    """The bytes of the file and its log; OSError if the file has gone."""
    return path.stat().st_size + log_bytes(path)


def sync(path: Path) -> None:
    """Put a closed file, or a folder's entries, beyond the reach of a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def keep(path: Path, name: Path) -> None:
    """Give a closed file a second name, with its log if a reader kept that from being emptied."""
    if log_bytes(path):
        shutil.copyfile(side_file(path, "-wal"), side_file(name, "-wal"))
        sync(side_file(name, "-wal"))
    try:
        os.link(path, name)
    except OSError:  # FAT has no links.
        shutil.copyfile(path, name)
        sync(name)
    sync(name.parent)


def remove_drafts(path: Path) -> None:
    """Remove the drafts for `path` that a crash left. The caller holds the lock on `path`."""
    for folder in path.parent.glob(f".{glob.escape(path.name)}.draft-*"):
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def draft_for(path: Path) -> Iterator[Path]:
    """An empty file beside `path`, which is removed unless it has been published."""
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.draft-", dir=path.parent) as folder:
        draft = Path(folder, "memory")
        draft.touch()
        yield draft


def publish(draft: Path, path: Path) -> None:
    """Put a finished draft in place, atomically. The caller holds the lock on `path`."""
    sync(draft)
    # SQLite would replay an old log into the new file.
    for suffix in ("-wal", "-shm", "-journal"):
        side_file(path, suffix).unlink(missing_ok=True)
    draft.replace(path)
    sync(path.parent)
