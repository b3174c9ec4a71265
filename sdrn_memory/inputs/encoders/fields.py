"""Field paths: picks numbers and arrays out of a message of any type."""

import array
import dataclasses
import math
import re
from collections.abc import Callable, Iterator
from numbers import Real
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from sdrn_memory.inputs.options import Vector

MAX_PARTS = 4096
_KEY = re.compile(r"(\w+)(?:\[(-?\d+)\]|\[(-?\d*):(-?\d*)\])?", re.ASCII)
_LISTS = (list, tuple, array.array, np.ndarray)
_QUATERNION = ["x", "y", "z", "w"]
_NOT_FEATURES = ("header", "layout")

Key = str | int | slice
Reader = Callable[[Any], Vector]


class FieldError(ValueError):
    """The settings do not suit the message type, so that no later message will do better."""


class Part(NamedTuple):
    """A stretch of a channel's vector. `attribute` is set when one plain attribute holds it."""

    path: str
    read: Reader
    attribute: str = ""


def field_names(message: Any) -> list[str]:
    """The fields of an rclpy or rosbags message, without its constants; none for a plain value."""
    if hasattr(message, "get_fields_and_field_types"):
        return list(message.get_fields_and_field_types())
    if dataclasses.is_dataclass(message):
        fields = dataclasses.fields(message)
        return [field.name for field in fields if field.default is dataclasses.MISSING]
    return []


def find_parts(message: Any, path: str) -> list[Part]:
    """The parts that `path` picks from messages shaped like this one.

    A path to a nested message picks every number in it. A quaternion, or any component of one,
    gives the whole orientation, since components jump when the sign flips.
    """
    wanted: list[Key] = []
    for text in path.split("."):
        key = _KEY.fullmatch(text)
        if not key:
            raise FieldError(f"field {path!r} is not a path such as pose.position.x or data[0:3]")
        name, index, start, stop = key.groups()
        wanted.append(name)
        if index is not None:
            wanted.append(int(index))
        elif start is not None:
            wanted.append(slice(int(start) if start else None, int(stop) if stop else None))
    parts = []
    for part in _walk(message, (), wanted):
        parts.append(part)
        if len(parts) > MAX_PARTS:
            raise FieldError(f"field {path!r} picks more than {MAX_PARTS} separate numbers")
    if not parts:
        raise FieldError(f"field {path!r} holds no numbers")
    return parts


def numeric_fields(message: Any) -> list[str]:
    """The top-level fields that hold numbers."""
    parts = _walk(message, (), [])
    return list(dict.fromkeys(re.split(r"[.\[]", part.path)[0] for part in parts))


def as_angle(part: Part) -> Part:
    """The cosine and sine of each of the part's values, which do not jump at ±π."""

    def read(message: Any) -> Vector:
        return tuple(wave(angle) for angle in part.read(message) for wave in (math.cos, math.sin))

    return Part(f"angle({part.path})", read)


def orientation(quaternion: Any) -> tuple[float, ...]:
    """The body's x and y axes in its frame: the first two columns of the rotation matrix.

    They are the same for q and −q, and never jump. This runs for every message, and so is
    written out: SciPy's `Rotation` gives the same, but costs more than all the rest of the path.
    """
    x, y, z, w = quaternion.x, quaternion.y, quaternion.z, quaternion.w
    squared_norm = x * x + y * y + z * z + w * w
    if not squared_norm > 1e-12:
        raise ValueError("its quaternion is null or NaN, which means that the orientation is lost")
    s = 2.0 / squared_norm
    xs, ys, zs = x * s, y * s, z * s
    xy, wz, zz = x * ys, w * zs, z * zs
    return (
        1.0 - y * ys - zz,
        xy + wz,
        x * zs - w * ys,
        xy - wz,
        1.0 - x * xs - zz,
        y * zs + w * xs,
    )


def _heading(quaternion: Any) -> tuple[float, float]:
    forward = orientation(quaternion)
    yaw = math.atan2(forward[1], forward[0])
    return math.cos(yaw), math.sin(yaw)


def _walk(value: Any, keys: tuple[Key, ...], wanted: list[Key]) -> Iterator[Part]:
    names = field_names(value)
    if names == _QUATERNION and wanted in ([], ["yaw"], *([name] for name in names)):
        get = _getter(keys)
        if wanted == ["yaw"]:
            yield Part(_spell((*keys, "yaw")), lambda message: _heading(get(message)))
        else:
            yield Part(_spell(keys) or "orientation", lambda message: orientation(get(message)))
    elif wanted:
        for key in _next_keys(value, keys, wanted[0]):
            yield from _walk(_take(value, key), (*keys, key), wanted[1:])
    elif isinstance(value, Real | np.bool_):
        get = _getter(keys)
        plain = all(isinstance(key, str) for key in keys)
        yield Part(_spell(keys), lambda message: (get(message),), _spell(keys) if plain else "")
    elif _is_numbers(value):
        get = _getter(keys)
        yield Part(_spell(keys), lambda message: np.array(get(message), np.float64))
    elif isinstance(value, bytes):  # rclpy's form of a `byte`, which rosbags gives as a number.
        get = _getter(keys)
        yield Part(_spell(keys), lambda message: tuple(get(message)))
    else:
        for name in names:
            if name not in _NOT_FEATURES and not name.endswith("covariance"):
                yield from _walk(getattr(value, name), (*keys, name), [])


def _next_keys(value: Any, keys: tuple[Key, ...], key: Key) -> list[Key]:
    here = _spell(keys) or "the message"
    if isinstance(key, str):
        names = field_names(value)
        if key in names:
            return [key]
        if isinstance(value, _LISTS):
            raise FieldError(f"{here} is a list: pick from it, as in {here}[0] or {here}[0:2]")
        known = f"; it has {', '.join(names)}" if names else ""
        raise FieldError(f"{here} has no field {key!r}{known}")
    if not isinstance(value, _LISTS):
        raise FieldError(f"{here} is not a list")
    items = range(len(value))
    last = key if isinstance(key, int) else (key.stop or 0) - 1
    if not -len(items) <= last < len(items) or (isinstance(key, slice) and not items[key]):
        raise ValueError(f"{here} has {len(items)} items, too few for {_spell((*keys, key))}")
    return [key] if isinstance(key, int) or _is_numbers(value) else list(items[key])


def _is_numbers(value: Any) -> bool:
    return isinstance(value, _LISTS) and (
        isinstance(value[0], Real | np.bool_) if len(value) else not isinstance(value, list)
    )


def _take(value: Any, key: Key) -> Any:
    return getattr(value, key) if isinstance(key, str) else value[key]


def _getter(keys: tuple[Key, ...]) -> Callable[[Any], Any]:
    if keys and all(isinstance(key, str) for key in keys):
        return attrgetter(_spell(keys))

    def get(value: Any) -> Any:
        for key in keys:
            value = _take(value, key)
        return value

    return get


def _spell(keys: tuple[Key, ...]) -> str:
    text = ""
    for key in keys:
        if isinstance(key, slice):
            text += f"[{key.start or 0}:{'' if key.stop is None else key.stop}]"
        else:
            text += f".{key}" if isinstance(key, str) else f"[{key}]"
    return text.lstrip(".")
