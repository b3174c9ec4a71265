"""Where is the kitchen? A pose at which the robot really stood."""

import math
from itertools import product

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
from sdrn_memory.memory.storage.rows import CELL, END, START, joined

_LATEST_VISITS = 256
_BORDER = 2.0  # metres


def locate(view: View, target: str | int) -> Location:
    """Where a label was given; or else the latest visits' pose that is nearest to their middle."""
    main = required_place_channel(view, "locate")
    stamp = None
    if isinstance(target, str):
        categories = view.labelled(checks.text("label", target)) if target else []
        if not categories:
            known = sorted(set(view.labels.values()))
            raise NotFoundError(f"no place has the label {target!r}; the labels are {known!s:.200}")
        stamp = view.label_stamps.get(target)
    else:
        categories = [checks.integer("a category id", target, 0, LATEST)]

    # A label may be older than the main channel. Only the present map can be driven in.
    others = [each for each in view.channels if each.axes and each.name != main.name]
    for filters, channel in product((Filters(map=view.map), Filters()), (main, *others)):
        if len(rows := _visits(view, channel, filters | {"categories": categories})):
            break
    else:
        raise NotFoundError(f"{target!r} has no event with a position")
    maps = view.maps_of(rows)
    rows, filters = rows[maps == maps[0]], Filters(map=int(maps[0]))
    positions = values_of(view, channel.name, rows)[:, : channel.axes]
    row = rows[np.linalg.norm(positions - positions.mean(axis=0), axis=1).argmin()]
    category, when = int(view.categories_of(row[[CELL]])[0]), int(row[START])
    if stamp is not None:
        # A border may have moved past the label since, and another robot may share its stamp.
        for given in _visits(view, channel, filters | {"since": stamp, "until": stamp}):
            at = values_of(view, channel.name, given[None])[0, : channel.axes]
            nearby = Filters(categories=categories, near=(channel.name, at, _BORDER))
            if len(_visits(view, channel, filters | nearby, 1)):
                row, when = given, stamp
                if given[END] == stamp:
                    break
    pose = values_of(view, channel.name, row[None])[0]
    yaw, map_id = float(heading(pose)), int(maps[0])
    return Location(
        xyz(pose[: channel.axes]),
        None if math.isnan(yaw) else yaw,
        frame_of(view, channel, map_id),
        map_id,
        when,
        category,
    )


def _visits(view: View, channel: Channel, filters: Filters, count: int = _LATEST_VISITS) -> Ints:
    """The latest events that pass and have a position, latest first."""
    choice, parts = choose(view, filters), list[Ints]()
    for rows in view.latest_first(choice) if channel.name in view.columns.slices else ():
        parts.append(rows[~np.isnan(values_of(view, channel.name, rows)[:, 0])][::-1])
        if sum(map(len, parts)) >= count:
            break
    return joined(parts, view.width)[:count]
