"""Where is the kitchen? A pose at which the robot really stood."""

import math

import numpy as np

from sdrn_memory.core import checks
from sdrn_memory.core.arrays import Ints
from sdrn_memory.core.channel import Channel
from sdrn_memory.core.errors import NotFoundError
from sdrn_memory.core.limits import LATEST
from sdrn_memory.core.pose import heading
from sdrn_memory.memory.recall.answers import Location
from sdrn_memory.memory.recall.filters import Filters, choose
from sdrn_memory.memory.recall.places.trail import (
    frame_of,
    required_place_channel,
    values_of,
    xyz,
)
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.storage.rows import END, joined

_LATEST_VISITS = 256


def locate(view: View, target: str | int) -> Location:
    """Where a label was given; or else the latest visits' pose that is nearest to their middle."""
    channel = required_place_channel(view, "locate")
    stamp = None
    if isinstance(target, str):
        categories = view.labelled(checks.text("label", target)) if target else []
        if not categories:
            known = sorted(set(view.labels.values()))
            raise NotFoundError(f"no place has the label {target!r}; the labels are {known!s:.200}")
        stamp = view.label_stamps.get(target)
    else:
        categories = [checks.integer("a category id", target, 0, LATEST)]

    # Names given in different maps are all kept, and only the present map can be driven in.
    wanted: list[Filters] = [{"map": view.map}, {}]
    if stamp is not None:
        at: Filters = {"since": stamp, "until": stamp}
        wanted = [filters for each in wanted for filters in (each | at, each)]
    for filters in wanted:
        if len(rows := _visits(view, channel, filters | {"categories": categories})):
            break
    else:
        raise NotFoundError(f"{target!r} has no event with a position")
    if "since" in filters:
        rows = rows[rows[:, END] == rows[:, END].min()]
    maps = view.maps_of(rows)
    rows = rows[maps == maps[0]]
    poses = values_of(view, channel.name, rows)
    positions = poses[:, : channel.axes]
    best = np.linalg.norm(positions - positions.mean(axis=0), axis=1).argmin()
    (event,), yaw = view.events(rows[[best]]), float(heading(poses[best]))
    return Location(
        xyz(positions[best]),
        None if math.isnan(yaw) else yaw,
        frame_of(view, channel, event.map),
        event.map,
        event.end if "since" in filters else event.start,
        event.category,
    )


def _visits(view: View, channel: Channel, filters: Filters) -> Ints:
    """The latest events that pass and have a position, latest first."""
    choice, parts = choose(view, filters), list[Ints]()
    for rows in view.latest_first(choice) if channel.name in view.columns.slices else ():
        parts.append(rows[~np.isnan(values_of(view, channel.name, rows)[:, 0])][::-1])
        if sum(map(len, parts)) >= _LATEST_VISITS:
            break
    return joined(parts, view.width)[:_LATEST_VISITS]
