"""A storage directory: the live memory and its snapshots, which untrusted callers name."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from sdrn_memory.core.errors import NotFoundError
from sdrn_memory.core.limits import MAX_FILE_NAME_BYTES
from sdrn_memory.memory.memory import Memory
from sdrn_memory.memory.opening import copy_memory
from sdrn_memory.memory.records import Snapshot
from sdrn_memory.memory.storage import database, files, readers
from sdrn_memory.memory.storage.files import SIDE_SUFFIXES
from sdrn_memory.networks import Network

_LIVE_NAME = "memory.db"
_SUFFIX = ".db"


class MemoryDirectory:
    """Saves, loads and resets by name. No name reaches outside the folder, or the live memory."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(os.path.realpath(Path(folder).expanduser()))
        self.live_path = self.folder / _LIVE_NAME

    def path_of(self, name: str) -> Path:
        """The snapshot's file: the name, with ".db" added unless it ends so."""
        if not isinstance(name, str) or not name.strip():
            raise ValueError("a snapshot needs a name")
        if not name.isprintable() or name.startswith(".") or "/" in name or "\\" in name:
            raise ValueError(
                f"{name!r:.60} is no snapshot name: a name is printable text that has no slash "
                "and does not start with a dot"
            )
        if len(name.encode()) > MAX_FILE_NAME_BYTES:
            raise ValueError(f"a snapshot's name has at most {MAX_FILE_NAME_BYTES} bytes")
        path = self.folder / (name if name.endswith(_SUFFIX) else name + _SUFFIX)
        if any(Path(f"{path}{suffix}").is_symlink() for suffix in ("", *SIDE_SUFFIXES)):
            raise ValueError(f"{name!r} is a link, which could lead out of the storage directory")
        live = self.live_path
        if path == live or (path.exists() and live.exists() and path.samefile(live)):
            raise ValueError(f"{name!r} is the live memory; choose another name")
        return path

    def snapshots(self) -> list[Snapshot]:
        """The memories in the folder, other than the live one, by name."""
        found = []
        for path in sorted(self.folder.glob(f"[!.]*{_SUFFIX}")):
            with suppress(OSError, ValueError):
                if readers.is_memory(self.path_of(path.name)):
                    size, modified = files.size_on_disk(path), path.stat().st_mtime_ns
                    found.append(Snapshot(path.stem, size, modified, files.is_automatic(path)))
        return found

    def remove(self, name: str) -> None:
        """Delete a snapshot; NotFoundError if no memory has that name."""
        if not readers.is_memory(path := self.path_of(name)):
            raise NotFoundError(f"there is no snapshot {name!r} in {self.folder}")
        with closing(files.WriterLock(path)):
            path.unlink()
            for suffix in set(SIDE_SUFFIXES) - {"-lock"}:
                files.side_file(path, suffix).unlink(missing_ok=True)

    def save(self, memory: Memory, name: str, overwrite: bool = False) -> Path:
        """Write a snapshot, and give its file."""
        path = self.path_of(name)
        memory.save(path, overwrite)
        return path

    def load(self, memory: Memory, name: str, network: Network | None = None) -> str:
        """Make `memory` a copy of a snapshot. Gives the name under which the old one is kept.

        See `Memory.replace` for `network`.
        """
        return memory.replace(self.path_of(name), network).stem

    def reset(self, memory: Memory, network: Network | None = None) -> str:
        """Empty `memory`. Gives the name under which the old one is kept."""
        return memory.replace(None, network).stem


class Rewriting(NamedTuple):
    """A copy of a memory to open and change, and the name under which the original will be kept."""

    draft: Path
    kept: Path


@contextmanager
def rewriting(path: str | os.PathLike[str], reason: str) -> Iterator[Rewriting]:
    """Change a closed memory all at once or not at all. `reason` begins the snapshot's name."""
    path = Path(os.path.realpath(path))
    with closing(files.WriterLock(path)):
        files.remove_drafts(path)
        with files.draft_for(path) as draft:
            copy_memory(path, draft, None)
            yield (names := Rewriting(draft, files.snapshot_path(path, reason)))
            database.fold_log(path)
            files.publish(draft, path, names.kept)
