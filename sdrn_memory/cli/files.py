"""The files that the reading commands take and make."""

import argparse
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from sdrn_memory.memory import Memory


def add_memory_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("memory", type=Path, help="a memory file; a node may be writing it")


def read_memory(path: Path) -> "Memory":
    from sdrn_memory.memory import Memory

    return Memory.read(path)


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
