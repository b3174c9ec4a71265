"""Reads a serialised message in place, which is much quicker than building its objects.

The messages of a topic mostly differ only in their numbers: their texts and list lengths repeat.
For each such shape, a ctypes structure gives the fields as attributes, and only those that a
channel uses are ever read. rosbags decodes the first message of a shape, and all of odd types.
"""

import ctypes
import struct
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys.store import Typestore

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_NUMBERS = {
    name: np.dtype(name).newbyteorder("<") for name in ("bool", "float32", "float64", *_INTEGERS)
}
_CDR_LITTLE_ENDIAN = b"\0\1"
_CDR_PREAMBLE = 4
_LENGTH = 4
_MAX_SHAPES = 64
_MAX_BYTES = 16_384  # An overlay copies the message; rosbags gives large arrays as views.


class _Shape(NamedTuple):
    read_constants: Callable[[Any], tuple[bytes, ...]]
    constants: tuple[bytes, ...]
    overlay: Callable[[Any], Any]


class _UnusualTypeError(Exception):
    """The message has a field that overlays leave to rosbags."""


def decoder(store: Typestore, message_type: str, is_ros1: bool) -> Callable[[Any], Any]:
    """A function from a serialised message to an object with its fields."""
    decode = partial(
        store.deserialize_ros1 if is_ros1 else store.deserialize_cdr, typename=message_type
    )
    shapes: dict[int, list[_Shape]] = {}
    attempts = 0

    def read(raw: Any) -> Any:
        nonlocal attempts
        for read_constants, constants, overlay in shapes.get(len(raw), ()):
            if read_constants(raw) == constants:
                return overlay(raw)
        message = decode(raw)
        plain = is_ros1 or raw[:2] == _CDR_LITTLE_ENDIAN
        if attempts < _MAX_SHAPES and plain and len(raw) <= _MAX_BYTES:
            attempts += 1
            try:
                shape = _Survey(store, raw, is_ros1).shape(message_type, message)
                shapes.setdefault(len(raw), []).append(shape)
            except _UnusualTypeError:
                pass
        return message

    return read


class _Survey:
    """Walks a decoded message, working out where in the bytes each field lies."""

    def __init__(self, store: Typestore, raw: Any, is_ros1: bool) -> None:
        self._store, self._raw, self._is_ros1 = store, raw, is_ros1
        self._at = self._constants_end = 0
        self._constants_format = "<"
        if not is_ros1:
            self._pass_constant(_CDR_PREAMBLE)

    def shape(self, message_type: str, message: Any) -> _Shape:
        structure = self._structure(message_type, message, start=0)
        if not 0 <= len(self._raw) - self._at < (1 if self._is_ros1 else 4):
            raise _UnusualTypeError
        read_constants = struct.Struct(self._constants_format).unpack_from
        return _Shape(read_constants, read_constants(self._raw), structure.from_buffer_copy)

    def _structure(self, message_type: str, message: Any, start: int) -> Any:
        fields = self._store.get_msgdef(message_type).fields
        members: list[tuple[str, Any]] = []
        extras: dict[str, Any] = {}
        end = start

        def place(name: str, kind: Any, at: int) -> None:
            nonlocal end
            members.extend([(f"_before_{name}", ctypes.c_char * (at - end)), (name, kind)])
            end = at + ctypes.sizeof(kind)

        for name, field in fields:
            value = getattr(message, name)
            if field[0] == Nodetype.NAME:
                at = self._at
                place(name, self._structure(field[1], value, at), at)
            elif field[0] == Nodetype.BASE and field[1][0] == "string":
                self._pass_text()
                extras[name] = value
            elif field[0] == Nodetype.BASE:
                dtype = _number_type(field[1][0])
                place(name, np.ctypeslib.as_ctypes_type(dtype), self._pass_numbers(dtype, 1))
            else:
                if field[0] == Nodetype.SEQUENCE:
                    self._pass_length()
                extras[name] = self._list(field[1][0], value, start)
        members.append(("_rest", ctypes.c_char * (self._at - end)))
        names = dict.fromkeys(name for name, _ in fields)
        extras["get_fields_and_field_types"] = staticmethod(lambda: names)
        layout = {"_pack_": 1, "_layout_": "ms", "_fields_": members}
        return type("Overlay", (ctypes.Structure,), {**layout, **extras})

    def _list(self, item: Any, value: Any, start: int) -> Any:
        if item[0] != Nodetype.BASE:
            raise _UnusualTypeError
        if item[1][0] == "string":
            for _ in value:
                self._pass_text()
            return value
        dtype, count = _number_type(item[1][0]), len(value)
        offset = self._pass_numbers(dtype, count) - start
        return property(lambda overlay: np.ndarray(count, dtype, overlay, offset))

    def _pass_numbers(self, dtype: np.dtype[Any], count: int) -> int:
        """Step over numbers, and give where they begin. CDR aligns each to its size."""
        if count and not self._is_ros1:
            self._at += (_CDR_PREAMBLE - self._at) % dtype.itemsize
        begin = self._at
        self._at += count * dtype.itemsize
        return begin

    def _pass_length(self) -> int:
        self._at = self._pass_numbers(_NUMBERS["uint32"], 1)
        length = int.from_bytes(self._raw[self._at : self._at + _LENGTH], "little")
        self._pass_constant(_LENGTH)
        return length

    def _pass_text(self) -> None:
        self._pass_constant(self._pass_length())

    def _pass_constant(self, size: int) -> None:
        self._constants_format += f"{self._at - self._constants_end}x{size}s"
        self._at = self._constants_end = self._at + size


def _number_type(name: str) -> np.dtype[Any]:
    if name not in _NUMBERS:
        raise _UnusualTypeError
    return _NUMBERS[name]
