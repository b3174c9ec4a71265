"""Checks on a caller's numbers and texts. Each gives the value, or a ValueError that names it."""

import math
from numbers import Integral, Real
from typing import Any

from sdrn_memory.core.limits import EARLIEST, LATEST, MAX_NAME_LENGTH


def number(what: str, value: Any, least: float, most: float = math.inf) -> float:
    """A finite number in [least, most], or a ValueError that names it."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise ValueError(f"{what} must be a number, not {value!r:.60}")
    if not least <= float(value) <= most or math.isinf(value):
        raise ValueError(f"{what} must be a finite number from {least:g} to {most:g}, not {value}")
    return float(value)


def positive(what: str, value: Any, most: float = math.inf) -> float:
    """A finite number in (0, most], or a ValueError that names it."""
    if number(what, value, 0, most) == 0:
        raise ValueError(f"{what} must be above 0")
    return float(value)


def integer(what: str, value: Any, least: int, most: int) -> int:
    """A whole number in [least, most], or a ValueError that names it."""
    if not isinstance(value, bool) and isinstance(value, Integral) and least <= int(value) <= most:
        return int(value)
    raise ValueError(f"{what} must be a whole number from {least} to {most}, not {value!r:.60}")


def stamp(what: str, value: Any) -> int:
    """`value` as integer nanoseconds."""
    return integer(f"{what}, in nanoseconds,", value, EARLIEST, LATEST)


def text(what: str, value: object) -> str:
    """`value` as a label or an outcome; None is ""."""
    if value is None:
        return ""
    if not isinstance(value, str):
        raise ValueError(f"{what} must be text, not {value!r:.40}")
    if len(value) > MAX_NAME_LENGTH:
        raise ValueError(f"{what} has {len(value)} characters; the limit is {MAX_NAME_LENGTH}")
    if any(c == "\0" or "\ud800" <= c <= "\udfff" for c in value):
        raise ValueError(f"{what} holds a NUL or a byte that is not text: {value!r:.40}")
    return str(value)
