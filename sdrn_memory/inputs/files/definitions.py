"""Finds the definitions of a bag's types: in the bag, in package folders, or among ROS's own."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from rosbags.interfaces import Nodetype
from rosbags.typesys import (
    Stores,
    TypesysError,
    get_types_from_idl,
    get_types_from_msg,
    get_typestore,
)

from sdrn_memory.inputs.files.bag_file import Stream

_FEATURE = ("std_msgs/Header header\nfloat64[] values", "sdrn_memory/msg/Feature")
_IDL_FILE = re.compile(r"^=+\r?\nIDL: .*$", re.MULTILINE)
_IDL_MODULE = re.compile(r"^\s*module\s+\w+\s*\{", re.MULTILINE)
_IDL_DIRECTIVE = re.compile(r"^\s*#.*$", re.MULTILINE)
# Humble was the last release to record bags without their definitions.
_STANDARD = {"cdr": Stores.ROS2_HUMBLE, "ros1": Stores.ROS1_NOETIC}


class Definitions:
    """Makes a decoder for each stream. `folders` are packages with msg/*.msg files."""

    def __init__(self, streams: Iterable[Stream], folders: Sequence[Path]) -> None:
        self._streams = list(streams)
        self._files: dict[str, Path] = {}
        for folder in folders:
            if not (files := sorted(folder.resolve().rglob("msg/*.msg"))):
                raise ValueError(f"{folder} holds no msg/*.msg files")
            self._files |= {f"{file.parents[1].name}/msg/{file.stem}": file for file in files}

    def decoder(self, stream: Stream) -> Callable[[bytes], Any]:
        """A function from bytes to a message; ValueError if the stream cannot have one."""
        if stream.encoding not in _STANDARD:
            raise ValueError(f"{stream.topic} is encoded as {stream.encoding}, not as ROS does")
        types, wanted = {}, [stream.type]
        while wanted:
            if (name := wanted.pop()) not in types:
                types[name] = self._find(name, stream)
                for _, (kind, detail) in types[name][1]:
                    if kind in (Nodetype.ARRAY, Nodetype.SEQUENCE):
                        kind, detail = detail[0]
                    wanted += [detail] if kind == Nodetype.NAME else []
        store = get_typestore(Stores.EMPTY)
        store.register(types)
        decode = store.deserialize_ros1 if stream.encoding == "ros1" else store.deserialize_cdr
        return partial(decode, typename=stream.type)

    def _find(self, name: str, stream: Stream) -> Any:
        if own := _embedded(stream).get(name):
            return own
        if file := self._files.get(name):
            try:
                return get_types_from_msg(file.read_text(encoding="utf-8"), name)[name]
            except (TypesysError, ValueError) as error:
                raise ValueError(f"cannot read {file}: {error!s:.300}") from None
        for other in self._streams:
            if other.encoding == stream.encoding and name in _embedded(other):
                return _embedded(other)[name]
        if standard := _standard(stream.encoding).get(name):
            return standard
        raise ValueError(
            f"the bag does not define {name}, which {stream.topic} needs: give the folder of its "
            "package with --definitions"
        )


@cache
def _embedded(stream: Stream) -> dict[str, Any]:
    """The types in the bag's own text. One that does not parse may yet be found elsewhere."""
    text, types = stream.definition, dict[str, Any]()
    if _IDL_MODULE.search(text):
        # What a file includes follows it in the same text, so directives can go.
        for file in _IDL_FILE.split(text):
            with suppress(TypesysError):
                types |= get_types_from_idl(_IDL_DIRECTIVE.sub("", file))
    elif text.strip():
        with suppress(TypesysError):
            types |= get_types_from_msg(text, stream.type)
    return types


@cache
def _standard(encoding: str) -> dict[str, Any]:
    return {**get_typestore(_STANDARD[encoding]).fielddefs, **get_types_from_msg(*_FEATURE)}
