"""Which channel says where the robot is, for drawing a memory on a map."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from sdrn_memory.networks import Channel

_PLACE_FIELD = re.compile(r"(^|\.)(position|point|translation|east_north)(\.x)?$")
_PLACE_NAME = re.compile(r"pos(e|ition)|odom|place|location|gps|^xyz?$", re.IGNORECASE)


def spatial_channel(
    channels: Sequence[Channel], layouts: Mapping[str, Mapping[str, Any]], chosen: str = ""
) -> Channel | None:
    """The `chosen` channel, or one whose fields or else name say it is a place; None if unsized."""
    if chosen:
        return next((each for each in channels if each.name == chosen and each.size), None)
    planar = [
        each
        for each in channels
        if (each.size or 0) >= 2 and "JointState" not in layouts.get(each.name, {}).get("type", "")
    ]
    by_field = [each for each in planar if _PLACE_FIELD.search(_paths(layouts.get(each.name))[0])]
    by_name = [each for each in planar if _PLACE_NAME.search(each.name)]
    return next(iter(by_field + by_name), None)


def spatial_axes(channel: Channel, layout: Mapping[str, Any] | None) -> int:
    """How many of a channel's first values are x, y and z. A third value may be a heading."""
    size, paths = channel.size or 0, _paths(layout)
    if size >= 3 and (paths[2].endswith(".z") or _PLACE_FIELD.search(paths[2])):
        return 3
    return min(size, 2)


def _paths(layout: Mapping[str, Any] | None) -> list[str]:
    """The field that each of the first three values came from, or ""."""
    columns = (layout or {}).get("columns", [])
    return [*(path for path, size in columns[:3] for _ in range(min(size, 3))), "", "", ""][:3]
