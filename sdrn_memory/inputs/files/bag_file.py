"""One file of a bag, read by its index or, where that fails, record by record.

A damaged file surfaces as the error of whichever library meets it first: hence `Exception`.
"""

import hashlib
import shutil
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from io import BytesIO
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, NamedTuple

import zstandard
from mcap import records as mcap
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.stream_reader import StreamReader, breakup_chunk
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Connection
from rosbags.rosbag1.reader import Header, RecordType, decompressors, read_bytes, read_uint32
from rosbags.typesys.msg import normalize_msgtype

from sdrn_memory.inputs.files.formats import MAGIC, bag_format
from sdrn_memory.memory.storage.salvage import LOG_SUFFIXES, salvage_bag

_RECORDS_IN_DIGEST = 1000


class Stream(NamedTuple):
    """The messages of one type on one topic. `encoding` is "cdr", "ros1" or one that is no use."""

    topic: str
    type: str
    encoding: str
    definition: str


Record = tuple[Stream, int, bytes]
"""A serialised message, with the time at which it was received (ns)."""


class BagFile:
    """An open file; `resources` closes it. ValueError if nothing of it can be read.

    Attributes:
        counts: The messages in each stream.
        start, end: When the first and the last message were received.
        damage: What was wrong with the file, or "".
    """

    def __init__(self, path: Path, resources: ExitStack) -> None:
        self.path, self.damage = path, ""
        self.counts: Counter[Stream] = Counter()
        self.start = self.end = 0
        self._resources = resources
        self._reader: rosbag1.Reader | rosbag2.Reader | None = None
        self._streams: dict[int, Stream] = {}
        try:
            self._open(Path(resources.enter_context(TemporaryDirectory())))
        except Exception as error:
            raise ValueError(f"cannot read {path}: {_cause(error)}") from None

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """The readable messages on these topics, in the order of recording."""
        for stream, received, raw in self._stored(topics):
            if raw[:4] == MAGIC["zstd"] and stream.encoding == "cdr":
                with suppress(zstandard.ZstdError):  # Then it counts as undecodable.
                    raw = zstandard.ZstdDecompressor().decompressobj().decompress(raw)
            yield stream, received, raw

    @cached_property
    def digest(self) -> str:
        """The same for a copy of this recording, however it is named, stored or compressed."""
        digest = hashlib.sha256(str(self.counts.total()).encode())
        topics = {stream.topic for stream in self.counts}
        for _, received, raw in islice(self.records(topics), _RECORDS_IN_DIGEST):
            digest.update(b"%d%b" % (received, raw))
        return digest.hexdigest()

    def _open(self, scratch: Path) -> None:
        source = self.path.resolve()
        if bag_format(source) == "zstd":
            with zstandard.open(source) as packed, (source := scratch / "plain").open("wb") as out:
                shutil.copyfileobj(packed, out)
        if (form := bag_format(source)) not in ("bag", "mcap", "db3"):
            raise ValueError("it is not a bag" if source.stat().st_size else "it is empty")
        # rosbags goes by the suffix, and takes a # or ? in the path for part of a URI.
        self._link = scratch / f"link.{form}"
        self._link.symlink_to(source)
        logs = [Path(f"{source}{suffix}") for suffix in LOG_SUFFIXES]
        if not any(log.exists() and log.stat().st_size for log in logs):
            try:
                return self._open_index(self._link)
            except Exception as error:
                failure = _cause(error)
        else:
            failure = ""
        if form == "db3":
            salvage_bag(source, scratch / "salvaged.db3")
            self._open_index(scratch / "salvaged.db3")
            self.damage = failure if failure.startswith("Cannot open") else ""
        else:
            for stream, received, _ in self._scan():
                self.start, self.end = self.start if self.counts else received, received
                self.counts[stream] += 1
        if failure and not self.counts.total():
            raise ValueError(f"it holds no whole message ({failure})")
        return None

    def _open_index(self, path: Path) -> None:
        reader = rosbag1.Reader(path) if path.suffix == ".bag" else rosbag2.Reader(path)
        self._resources.enter_context(reader)
        self._reader, self.start, self.end = reader, reader.start_time, reader.end_time
        for each in reader.connections:
            self._streams[each.id] = stream = _stream_of(each)
            self.counts[stream] += each.msgcount

    def _stored(self, topics: Collection[str]) -> Iterator[Record]:
        reached = -1
        if reader := self._reader:
            wanted = [each for each in reader.connections if self._streams[each.id].topic in topics]
            try:
                for connection, reached, raw in reader.messages(wanted) if wanted else ():
                    yield self._streams[connection.id], reached, raw
                return
            except Exception as error:
                self.damage = _cause(error)
        yield from (each for each in self._scan() if each[0].topic in topics and each[1] > reached)

    def _scan(self) -> Iterator[Record]:
        def report(error: Exception) -> None:
            self.damage = self.damage or _cause(error)

        if scan := {".mcap": _scan_mcap, ".bag": _scan_ros1}.get(self._link.suffix):
            with self._link.open("rb") as file:
                try:
                    yield from scan(file, report)
                except Exception:
                    self.damage = self.damage or "it ends early"


def _stream(topic: str, message_type: str, encoding: str, definition: str) -> Stream:
    """ROS 1 allows relative topics, and leaves `msg` out of a type's name."""
    if message_type.count("/") == 1:
        message_type = normalize_msgtype(message_type)
    return Stream("/" + topic.lstrip("/"), message_type, encoding, definition)


def _stream_of(connection: Connection) -> Stream:
    encoding = getattr(connection.ext, "serialization_format", "ros1")
    return _stream(connection.topic, connection.msgtype, encoding, connection.msgdef.data)


def _scan_mcap(file: BinaryIO, report: Callable[[Exception], None]) -> Iterator[Record]:
    schemas: dict[int, tuple[str, str]] = {}
    streams: dict[int, Stream] = {}
    for record in _mcap_records(file, report):
        if isinstance(record, mcap.Message) and record.channel_id in streams:
            yield streams[record.channel_id], record.log_time, record.data
        elif isinstance(record, mcap.Schema):
            schemas[record.id] = record.name, record.data.decode(errors="replace")
        elif isinstance(record, mcap.Channel):
            name, definition = schemas.get(record.schema_id, ("", ""))
            streams[record.id] = _stream(record.topic, name, record.message_encoding, definition)


def _mcap_records(file: BinaryIO, report: Callable[[Exception], None]) -> Iterator[mcap.McapRecord]:
    """Passes over a bad chunk, and takes the whole records of one that was being written."""
    whole = 0
    try:
        for record in StreamReader(file, emit_chunks=True).records:
            whole = file.tell()
            try:
                yield from breakup_chunk(record, True) if type(record) is mcap.Chunk else [record]
            except Exception as error:
                report(error)
    except Exception:
        file.seek(whole)
        rest = ReadDataStream(file)
        if (rest.read1(), rest.read8())[0] != Opcode.CHUNK:
            raise
        chunk = mcap.Chunk.read(rest)
        if chunk.compression not in ("", "zstd"):
            raise
        unpack = zstandard.ZstdDecompressor().decompressobj().decompress
        data = unpack(chunk.data) if chunk.compression else chunk.data
        yield from StreamReader(BytesIO(data), skip_magic=True).records


def _scan_ros1(file: BinaryIO, report: Callable[[Exception], None]) -> Iterator[Record]:
    streams: dict[int, Stream] = {}

    def scan(source: BinaryIO, end: int) -> Iterator[Record]:
        while source.tell() < end:
            header = Header.read(source)
            kind, size = header.get_uint8("op"), read_uint32(source)
            compression = header.get("compression", b"").decode()
            if kind == RecordType.CHUNK and compression == "none":
                continue  # Its records follow as they are, even if it was never closed.
            if kind == RecordType.CONNECTION:
                source.seek(-4, 1)
                about = Header.read(source)
                name, text = about.get_string("type"), about.get_string("message_definition")
                stream = _stream(header.get_string("topic"), name, "ros1", text)
                streams[header.get_uint32("conn")] = stream
                continue
            data = read_bytes(source, size)
            if kind == RecordType.MSGDATA:
                yield streams[header.get_uint32("conn")], header.get_time("time"), data
            elif kind == RecordType.CHUNK:
                try:
                    data = decompressors[compression](data)
                    yield from scan(BytesIO(data), len(data))
                except Exception as error:
                    report(error)

    size = file.seek(0, 2)
    file.seek(0)
    file.readline()
    return scan(file, size)


def _cause(error: Exception) -> str:
    return " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__
