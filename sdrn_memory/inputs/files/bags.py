"""Reads rosbag2 (sqlite3 or MCAP, folder or bare file) and ROS 1 bags, through `rosbags`."""

from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

try:
    from rosbags import rosbag1, rosbag2
    from rosbags.interfaces import Connection, MessageDefinitionFormat
    from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore
    from rosbags.typesys.store import Typestore
except ImportError as error:
    raise OSError(f"reading a bag needs rosbags: pip install rosbags ({error})") from None

_FEATURE = ("std_msgs/Header header\nfloat64[] values", "sdrn_memory/msg/Feature")
_IDL_SEPARATOR = "=" * 80 + "\nIDL: "


class Topic(NamedTuple):
    """A topic's message type, and how many messages the bag holds of it."""

    type: str
    messages: int


class Bag:
    """An open bag; see `open_bag`."""

    def __init__(
        self, path: Path, reader: rosbag1.Reader | rosbag2.Reader, definitions: Sequence[Path]
    ) -> None:
        self.path = path
        self.topics: dict[str, Topic] = {}
        for each in sorted(reader.connections, key=lambda each: (each.topic, each.msgcount)):
            earlier = self.topics.get(_absolute(each.topic), Topic("", 0)).messages
            self.topics[_absolute(each.topic)] = Topic(each.msgtype, earlier + each.msgcount)
        self.seconds = reader.duration / 1e9
        self._reader, self._definitions = reader, definitions
        self._is_ros1 = isinstance(reader, rosbag1.Reader)

    def messages(self, topics: Collection[str]) -> Generator[tuple[str, str, int, Any], None, None]:
        """Topic, type, time received (ns) and message, in the order of recording.

        A message that cannot be decoded comes as None.
        """
        connections = [each for each in self._reader.connections if _absolute(each.topic) in topics]
        routes = {
            each.id: (_absolute(each.topic), each.msgtype, self._decoder(each))
            for each in connections
        }
        with _explained(self.path):
            for connection, received, raw in self._reader.messages(connections):
                topic, message_type, decode = routes[connection.id]
                try:
                    message = decode(raw)
                except Exception:  # Bad bytes fail in as many ways as a decoder has steps.
                    message = None
                yield topic, message_type, received, message

    def _decoder(self, connection: Connection) -> Callable[[Any], Any]:
        form, text = connection.msgdef.format, connection.msgdef.data
        if form == MessageDefinitionFormat.NONE or not text.strip():
            store = self._standard_types
        else:
            store = get_typestore(Stores.EMPTY)
            with _explained(self.path):
                store.register(_parse(text, connection.msgtype, form))
        try:
            store.get_msgdef(connection.msgtype)
        except Exception:
            raise ValueError(
                f"the bag does not define {connection.msgtype}, the type of {connection.topic}: "
                "give the folder of its package, and of those it uses, with --definitions"
            ) from None
        decode = store.deserialize_ros1 if self._is_ros1 else store.deserialize_cdr
        return partial(decode, typename=connection.msgtype)

    @cached_property
    def _standard_types(self) -> Typestore:
        # Humble was the last release to record bags without their definitions.
        store = get_typestore(Stores.ROS2_HUMBLE)
        types = get_types_from_msg(*_FEATURE)
        for folder in self._definitions:
            files = sorted(folder.resolve().rglob("msg/*.msg"))
            if not files:
                raise ValueError(f"{folder} holds no msg/*.msg files")
            for file in files:
                with _explained(file):
                    name = f"{file.parents[1].name}/msg/{file.stem}"
                    types |= get_types_from_msg(file.read_text(encoding="utf-8"), name)
        store.register({name: each for name, each in types.items() if name not in store.types})
        return store


@contextmanager
def open_bag(path: Path, definitions: Sequence[Path] = ()) -> Iterator[Bag]:
    """Open a bag. `definitions` are package folders, for types that the bag does not define."""
    if path.name == "metadata.yaml":
        path = path.parent
    if path.is_dir() and not (path / "metadata.yaml").exists():
        raise ValueError(f"{path} has no metadata.yaml: give the .mcap, .db3 or .bag file itself")
    with _explained(path):
        is_ros1 = path.suffix == ".bag" and path.is_file()
        reader = rosbag1.Reader(path) if is_ros1 else rosbag2.Reader(path)
        reader.open()
    try:
        yield Bag(path, reader, definitions)
    finally:
        reader.close()


def _absolute(topic: str) -> str:
    """ROS 1 bags may hold relative names."""
    return "/" + topic.lstrip("/")


def _parse(text: str, message_type: str, form: MessageDefinitionFormat) -> dict[str, Any]:
    if form == MessageDefinitionFormat.MSG:
        return get_types_from_msg(text, message_type)
    files = [each.partition("\n")[2] for each in text.split(_IDL_SEPARATOR)[1:]] or [text]
    return {name: each for file in files for name, each in get_types_from_idl(file).items()}


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    """A damaged file surfaces from rosbags as the error of whichever library met it first."""
    try:
        yield
    except Exception as error:
        cause = " ".join(str(error).split())[:300] or type(error).__name__
        raise ValueError(f"cannot read {path}: {cause}") from None
