"""A memory in the file system: its side files, the writer's lock and atomic replacement."""

import fcntl
import glob
import os
import re
import resource
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from sdrn_memory.core.errors import LockedError

SIDE_SUFFIXES = ("-wal", "-shm", "-journal", "-lock", "-reserve")

_RESERVE_BYTES = 2 << 20
_FILLING_BYTES, _NEARLY_FULL_BYTES = 1 << 30, 256 << 20
_MTIME_SECONDS = 2.5  # FAT's tick is 2 s.
_DRAFT, _KEPT = "memory", "kept-"


class WriterLock:
    """The right to write a memory file. The system takes it back when the process dies."""

    def __init__(self, path: Path) -> None:
        # A side file, since closing any descriptor of the file itself drops SQLite's locks.
        self._path = side_file(path, "-lock")
        while True:
            self._descriptor = _open_no_link(str(self._path), os.O_RDWR | os.O_CREAT)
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


def version_of(path: Path) -> object:
    """Something that differs once a memory's files have changed."""
    stats = []
    for each in (path, side_file(path, "-wal")):
        with suppress(FileNotFoundError):
            stats.append(each.stat())
    # A change within the same tick of the file system's clock would not show.
    if any(time.time() - each.st_mtime < _MTIME_SECONDS for each in stats):
        return object()
    return [(each.st_ino, each.st_size, each.st_mtime_ns) for each in stats]


def sync(path: Path) -> None:
    """Put a closed file, or a folder's entries, beyond the reach of a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def free_bytes(path: Path, *, growing: bool = True) -> int:
    """The room for a memory's log, or for the file too, under the process's limit on a file."""
    limit, _ = resource.getrlimit(resource.RLIMIT_FSIZE)
    free = disk_bytes(path)[1]
    if limit == resource.RLIM_INFINITY:
        return free
    return min(free, limit - growing * size_on_disk(path))


class Reserve:
    """Room that is set aside on a disk that is filling up, since removing takes room too."""

    def __init__(self, path: Path, most_bytes: int = _RESERVE_BYTES) -> None:
        self._path = side_file(path, "-reserve")
        self._bytes = min(most_bytes, _RESERVE_BYTES, disk_bytes(path)[0] // 8)

    def keep(self, below: int = _FILLING_BYTES) -> int:
        """Hold what it can while the disk has less room than `below`. Gives the bytes it lacks."""
        if (free := self._free()) > below:
            self._path.unlink(missing_ok=True)
            return 0
        with suppress(OSError), open(self._path, "ab", 0, opener=_open_no_link) as file:
            # Zeros could be compressed away.
            file.write(os.urandom(max(0, min(free, self._bytes - file.tell()))))
            return max(0, self._bytes - file.tell())
        return self._bytes

    def leave(self) -> None:
        """Hold it for the next writer if the disk is all but full."""
        self.keep(_NEARLY_FULL_BYTES)

    def release_if_needed(self) -> None:
        """Give it to the disk if that has less room of its own."""
        if self._free() < self._bytes:
            self._path.unlink(missing_ok=True)

    def _free(self) -> int:
        return disk_bytes(self._path)[1]


def remove_drafts(path: Path) -> None:
    """Tidy up after a crash. The caller holds the lock on `path`."""
    for folder in path.parent.glob(f".{glob.escape(path.name)}.draft-*"):
        _tidy(folder, path)


@contextmanager
def draft_for(path: Path) -> Iterator[Path]:
    """An empty file beside `path`, which is removed unless it has been published."""
    folder = Path(tempfile.mkdtemp(prefix=f".{path.name}.draft-", dir=path.parent))
    try:
        (folder / _DRAFT).touch()
        yield folder / _DRAFT
    finally:
        _tidy(folder, path)


def publish(draft: Path, path: Path, keep_as: Path | None = None) -> None:
    """Put a finished draft in place, atomically. The caller holds the lock on `path`.

    The file that was there, which is closed and has no log, becomes `keep_as` beside it. It gets
    that name only once it has lost its own, so that a snapshot is never the live file too.
    """
    if path.exists():
        shutil.copymode(path, draft)
    sync(draft)
    if keep_as:
        kept = draft.with_name(_KEPT + keep_as.name)
        try:
            os.link(path, kept)
        except OSError:  # FAT has no links.
            shutil.copyfile(path, kept)
            sync(kept)
        sync(draft.parent)
    # SQLite would replay an old log into the new file.
    for suffix in ("-wal", "-shm", "-journal"):
        side_file(path, suffix).unlink(missing_ok=True)
    draft.replace(path)
    if keep_as:
        kept.replace(keep_as)
    sync(path.parent)


def snapshot_path(path: Path, reason: str) -> Path:
    """A free name beside `path`, under which to keep it: the reason and the time."""
    stem = f"{reason}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}"
    names = (f"{stem}.db" if number == 1 else f"{stem}-{number}.db" for number in count(1))
    return next(each for each in map(path.with_name, names) if not os.path.lexists(each))


def is_automatic(path: Path) -> bool:
    """Whether `snapshot_path` gave the name."""
    return bool(re.fullmatch(r"before-[a-z]+-\d{8}T\d{6}Z(-\d+)?\.db", path.name))


def disk_bytes(path: Path) -> tuple[int, int]:
    """The total and the free bytes. Some file systems give zeros, for having no limit."""
    usage = shutil.disk_usage(path.parent)
    return (usage.total, usage.free) if usage.total else (sys.maxsize, sys.maxsize)


def _open_no_link(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW, 0o666)


def _tidy(folder: Path, path: Path) -> None:
    if not (folder / _DRAFT).exists():  # It was published, and the old file may still be here.
        for kept in folder.glob(f"{_KEPT}*"):
            kept.replace(path.with_name(kept.name.removeprefix(_KEPT)))
    for kept in folder.glob(f"{_KEPT}*"):  # Before the draft, whose absence would mean the above.
        kept.unlink()
    shutil.rmtree(folder, ignore_errors=True)
