"""A storage directory: the live memory and its snapshots, which untrusted callers name."""

import os
import time
from itertools import count
from pathlib import Path

from sdrn_memory.core.limits import MAX_FILE_NAME_BYTES
from sdrn_memory.memory.memory import Memory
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

    def names(self) -> list[str]:
        """The snapshots' names."""
        return sorted(
            path.stem for path in self.folder.glob(f"*{_SUFFIX}") if path != self.live_path
        )

    def save(self, memory: Memory, name: str, overwrite: bool = False) -> Path:
        """Write a snapshot, and give its file."""
        path = self.path_of(name)
        memory.save(path, overwrite)
        return path

    def load(self, memory: Memory, name: str, network: Network | None = None) -> str:
        """Make `memory` a copy of a snapshot. Gives the name under which the old one is kept.

        See `Memory.replace` for `network`.
        """
        return self._replace(memory, self.path_of(name), network, "before-load")

    def reset(self, memory: Memory, network: Network | None = None) -> str:
        """Empty `memory`. Gives the name under which the old one is kept."""
        return self._replace(memory, None, network, "before-reset")

    def _replace(
        self, memory: Memory, source: Path | None, network: Network | None, prefix: str
    ) -> str:
        stem = f"{prefix}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}"
        names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        name = next(name for name in names if not os.path.lexists(self.folder / (name + _SUFFIX)))
        memory.replace(source, network, self.path_of(name))
        return name
