"""From a message type's name to its class, and from a message's bytes to its fields."""

import re
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from typing import Any

from rclpy.serialization import deserialize_message
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore

from sdrn_memory.inputs.encoders.message_types import short_type

# rclpy names a field's type as IDL does: double, double[9], sequence<string<8>, 5>.
_FIELD_TYPE = re.compile(r"(sequence<)?([\w/]+)[^[]*(\[\d+\])?")
_MSG_NAMES = {"boolean": "bool", "octet": "byte", "float": "float32", "double": "float64"}


def message_class(type_name: str) -> Any:
    """The class of `package/msg/Name` or `package/Name`; ValueError if it is not installed."""
    package, _, name = short_type(type_name).partition("/")
    try:
        return getattr(import_module(f"{package}.msg"), name)
    except (ImportError, AttributeError):
        raise ValueError(
            f"the message type {type_name} is not installed; source the workspace that has it"
        ) from None


@cache
def decoder(type_name: str) -> Callable[[bytes], Any]:
    """Gives the message, or None if the bytes are not one.

    rosbags, which decodes bags too, takes a quarter of rclpy's time. rclpy has the last word on
    what rosbags cannot read, such as wide strings and text that is not UTF-8.
    """
    by_rclpy = partial(_by_rclpy, message_class(type_name))
    store, name = get_typestore(Stores.EMPTY), _full_name(type_name)
    try:
        store.register(_definitions(type_name))
        store.get_msgdef(name)
    except (TypesysError, ValueError, KeyError):
        return by_rclpy

    def decode(data: bytes) -> Any:
        try:
            return store.deserialize_cdr(data, name)
        except (SerdeError, IndexError):
            return by_rclpy(data)

    return decode


def _by_rclpy(kind: type, data: bytes) -> Any:
    try:
        return deserialize_message(data, kind)
    except (RuntimeError, ValueError, MemoryError):
        return None


def _definitions(type_name: str) -> dict[str, Any]:
    """The type's and those of its parts, as they are installed."""
    lines, types = [], dict[str, Any]()
    for field, text in message_class(type_name).get_fields_and_field_types().items():
        (is_sequence, item, length), *_ = _FIELD_TYPE.findall(text)
        if item in ("wstring", "wchar", "long"):
            raise ValueError(f"rosbags does not read a {text}")
        if "/" in item:
            types |= _definitions(item)
        lines.append(f"{_MSG_NAMES.get(item, item)}{'[]' if is_sequence else length} {field}")
    return types | get_types_from_msg("\n".join(lines), _full_name(type_name))


def _full_name(type_name: str) -> str:
    return short_type(type_name).replace("/", "/msg/")
