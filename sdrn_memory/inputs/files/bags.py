"""Reads rosbag2 (sqlite3 or MCAP) and ROS 1 recordings, whole or in pieces."""

import re
from collections import Counter
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from sdrn_memory.core.limits import SECOND
from sdrn_memory.inputs.files.bag_file import BagFile
from sdrn_memory.inputs.files.definitions import Definitions
from sdrn_memory.inputs.files.formats import BAG_NAME

# A file that starts so long after another ends is the next piece of a split recording.
_SPLIT_GAP = range(-SECOND, 30 * SECOND)


class Topic(NamedTuple):
    """A topic's message types, the commonest first, and how many messages the bag holds of it."""

    types: tuple[str, ...]
    messages: int


class Bag:
    """One recording, in one file or several; see `open_bags`.

    Attributes:
        topics: Those that have messages, by their absolute names.
    """

    def __init__(self, files: Sequence[BagFile], definitions: Sequence[Path]) -> None:
        self.files = files
        self.name = str(files[0].path) + f" and {len(files) - 1} more" * (len(files) > 1)
        self.seconds = sum(file.end - file.start for file in files) / SECOND
        self._counts = sum((file.counts for file in files), Counter())
        self._definitions = Definitions(self._counts, definitions)
        self.topics: dict[str, Topic] = {}
        for stream, count in sorted(self._counts.items(), key=lambda x: (x[0].topic, -x[1])):
            types, earlier = self.topics.get(stream.topic, ((), 0))
            types += (stream.type,) * (stream.type not in types)
            self.topics[stream.topic] = Topic(types, earlier + count)

    def messages(
        self, topics: Collection[str], files: Sequence[BagFile] | None = None
    ) -> Generator[tuple[str, str, int, Any], None, None]:
        """Topic, type, time received (ns) and message, in the order of recording.

        A message that cannot be decoded comes as None.
        """
        decoders = {s: self._definitions.decoder(s) for s in self._counts if s.topic in topics}
        for file in self.files if files is None else files:
            for stream, received, raw in file.records(topics):
                try:
                    message = decoders[stream](raw)
                except Exception:  # Bad bytes fail in as many ways as a decoder has steps.
                    message = None
                yield stream.topic, stream.type, received, message


@contextmanager
def open_bags(
    paths: Sequence[Path], definitions: Sequence[Path], notes: list[str]
) -> Iterator[list[Bag]]:
    """The recordings in these files and folders, oldest first. `notes` is told what is missing.

    `definitions` are package folders, for types that the bags do not define.
    """
    with ExitStack() as resources:
        pieces = [piece for path in paths for piece in _open_pieces(path, resources, notes)]
        recordings: list[list[BagFile]] = []
        seen: dict[str, Path] = {}
        for piece in sorted(pieces, key=lambda files: files[0].start):
            for file in piece:
                if len(pieces) > 1 and file.digest in seen:
                    notes.append(f"{file.path} is the same recording as {seen[file.digest]}")
                elif recordings and (file is not piece[0] or _follows(recordings[-1][-1], file)):
                    recordings[-1].append(file)
                else:
                    recordings.append([file])
                if len(pieces) > 1:
                    seen.setdefault(file.digest, file.path)
        try:
            yield [Bag(files, definitions) for files in recordings]
        finally:  # Some damage shows only on reading.
            notes += [
                f"{file.path} is cut short or damaged ({file.damage}); what is whole was read"
                for piece in pieces
                for file in piece
                if file.damage
            ]


def _follows(earlier: BagFile, later: BagFile) -> bool:
    return later.start > earlier.start and later.start - earlier.end in _SPLIT_GAP


def _open_pieces(path: Path, resources: ExitStack, notes: list[str]) -> list[list[BagFile]]:
    """Runs of files that are known to belong together: a rosbag2 folder's, or single ones."""
    path = path.parent if path.name == "metadata.yaml" else path
    listed, declared = _read_metadata(path / "metadata.yaml")
    paths = listed if path.is_dir() else [path]
    is_listed = bool(listed) and all(each.exists() for each in listed)
    if path.is_dir() and not is_listed:
        named = (each for each in path.iterdir() if BAG_NAME.fullmatch(each.name))
        paths = sorted(filter(Path.is_file, named), key=_natural_order)
    if not paths:
        raise ValueError(f"{path} holds no .mcap, .db3 or .bag file; for many bags, give {path}/*")
    files, faults = [], []
    for each in paths:
        try:
            files.append(BagFile(each, resources))
        except ValueError as error:
            faults.append(str(error))
    if not (files := [file for file in files if file.counts.total()]):
        raise ValueError(faults[0] if faults else f"{path} holds no messages")
    notes += faults
    if (found := sum(file.counts.total() for file in files)) < declared:
        notes.append(f"{path} declares {declared} messages, but only {found} can be read")
    return [files] if is_listed else [[file] for file in files]


def _read_metadata(path: Path) -> tuple[list[Path], int]:
    """The files and the number of messages. All else is read from the files, which know better."""
    with suppress(OSError, yaml.YAMLError, LookupError, TypeError, ValueError):
        about = yaml.safe_load(path.read_bytes())["rosbag2_bagfile_information"]
        names = [Path(each).name for each in about["relative_file_paths"]]
        return [path.with_name(name) for name in names], int(about["message_count"])
    return [], 0


def _natural_order(path: Path) -> list[Any]:
    """So that a_10 comes after a_9."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", path.name)]
