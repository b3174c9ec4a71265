"""The filters of `Memory`'s questions as the fields of a request, and back."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sdrn_memory.core.checks import integer, number, stamp, text
from sdrn_memory.core.limits import LATEST
from sdrn_memory.ros.interface import convert

UINT32_MAX = 2**32 - 1
_UNSET = -1


def id_field(what: str, value: object) -> int:
    return _UNSET if value is None else integer(what, value, 0, LATEST)


def count_field(what: str, value: int | None) -> int:
    return 0 if value is None else integer(what, value, 1, UINT32_MAX)


def id_or_none(field: int) -> int | None:
    return None if field == _UNSET else field


def _categories_field(what: str, value: Any) -> Any:
    ids = [id_field("a category", each) for each in (value if np.iterable(value) else [value])]
    if not ids:
        raise ValueError("categories is empty; pass None to take every category")
    return convert.longs(ids)


def _time_field(what: str, value: int) -> Any:
    if what == "until" and value == 0:
        raise ValueError("until is 0, which a request cannot tell from no limit")
    return convert.time_message(stamp(what, value))


def _marked(field: int) -> bool | None:
    return None if field == _UNSET else bool(integer("marked", field, _UNSET, 1))


_Filter = tuple[Callable[[str, Any], Any], Callable[[Any], Any]]
_TIME: _Filter = (_time_field, lambda field: convert.nanoseconds(field) or None)
_TEXT: _Filter = (text, lambda field: field or None)
_ID: _Filter = (id_field, id_or_none)
# How each is written to the field of its name, and read from it. `near` takes two fields.
_FILTERS: dict[str, _Filter] = {
    "since": _TIME,
    "until": _TIME,
    "categories": (_categories_field, lambda field: list(field) or None),
    "label": _TEXT,
    "outcome": _TEXT,
    "robot": _TEXT,
    "episode": _ID,
    "map": _ID,
    "marked": (lambda _, value: int(bool(value)), _marked),
}


def filter_fields(
    near: tuple[str, Any, float] | None = None,
    widen: bool = False,
    group_count: int | None = None,
    **filters: Any,
) -> dict[str, Any]:
    """Refuses what a request would read as "no filter", since that would match everything."""
    if unknown := filters.keys() - _FILTERS.keys():
        raise ValueError(f"{min(unknown)!r} is no filter: use {['near', *_FILTERS]}")
    fields = {
        name: _FILTERS[name][0](name, value) for name, value in filters.items() if value is not None
    }
    if near is not None:
        channel, centre, radius = near
        (fields["near"],) = convert.channel_messages({channel: centre})
        fields["radius"] = number("the radius", radius, 0)
    if widen:
        fields |= {"widen": True, "group_count": count_field("group_count", group_count)}
    return fields


def request_filters(request: Any) -> dict[str, Any]:
    """The filters that a request sets, of those that its type has."""
    filters = {
        name: read(getattr(request, name))
        for name, (_, read) in _FILTERS.items()
        if hasattr(request, name)
    }
    if hasattr(request, "near") and (request.near.name or request.near.values or request.radius):
        filters["near"] = (request.near.name, np.array(request.near.values), request.radius)
    return {name: value for name, value in filters.items() if value is not None}
