"""The files that commands take and make."""

import argparse
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from sdrn_memory.memory import Memory


def add_memory_argument(parser: argparse.ArgumentParser, changes: bool = False) -> None:
    writer = "that no node has open" if changes else "which a node may be writing"
    parser.add_argument("memory", type=Path, help=f"a memory file, {writer}")


def read_memory(path: Path) -> "Memory":
    from sdrn_memory.memory import Memory

    return Memory.read(path)


def open_memory(path: Path) -> "Memory":
    """An existing memory, to be changed under its own settings."""
    from sdrn_memory.core.errors import LockedError
    from sdrn_memory.memory import Memory

    if not path.exists():
        raise FileNotFoundError(f"there is no memory at {path}")
    try:
        return Memory.open(path)
    except LockedError as error:
        raise LockedError(f"{error}; if it is a node, call its service or stop it") from None


@contextmanager
def new_memory(path: Path, overwrite: bool) -> Iterator[Path]:
    """A free name for a memory, which appears at `path` only once it is complete."""
    from sdrn_memory.memory.storage import files

    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder: give a file, such as {path}/memory.db")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"the folder {path.parent} does not exist")
    real = path.resolve()
    with closing(files.WriterLock(real)):
        if real.exists() and not overwrite:
            raise FileExistsError(f"{path} exists: choose another name, or add --overwrite")
        files.remove_drafts(real)
        with files.draft_for(real) as draft:
            draft.unlink()
            yield draft
            files.publish(draft, real)


def print_totals(path: Path) -> None:
    with read_memory(path) as memory:
        info = memory.info()
    print(
        f"{path}: {info.samples} samples, {info.categories} categories, "
        f"{info.events} events, {info.episodes} episodes"
    )


def check_output(path: Path, memory: Path, overwrite: bool) -> None:
    """Refuse a path that is not free. A memory and its side files are never replaced."""
    from sdrn_memory.memory.storage.files import SIDE_SUFFIXES

    real = Path(os.path.realpath(path))
    if not real.parent.is_dir():
        raise FileNotFoundError(f"the folder {path.parent} does not exist")
    if real.exists() and not real.is_file():
        raise ValueError(f"{path} is a folder or a device: name a file")
    owners = {real.parent / real.name.removesuffix(suffix) for suffix in SIDE_SUFFIXES} | {real}
    # Opening our own memory a second time would drop SQLite's locks, so that test comes first.
    if any(each.is_file() and (each.samefile(memory) or _is_database(each)) for each in owners):
        raise ValueError(f"{path} is a memory or database, or part of one: choose another name")
    if real.exists() and not overwrite:
        raise FileExistsError(f"{path} exists: choose another name, or add --overwrite")


@contextmanager
def whole_file(path: Path) -> Iterator[TextIO]:
    """A text file that appears at `path` only once it is complete."""
    from sdrn_memory.memory.storage.files import draft_for

    path = Path(os.path.realpath(path))
    with draft_for(path) as draft:
        with draft.open("w", encoding="utf-8", newline="") as file:
            yield file
        draft.replace(path)


def _is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"
