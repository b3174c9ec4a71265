"""Moving a map, in place or onto another."""

from dataclasses import replace

import numpy as np

from sdrn_memory.core.arrays import Ints
from sdrn_memory.core.checks import integer, number
from sdrn_memory.core.limits import MAX_VALUE
from sdrn_memory.core.pose import moved
from sdrn_memory.memory.file import MemoryFile
from sdrn_memory.memory.recall.filters import choose
from sdrn_memory.memory.recording.atlas import new_origin
from sdrn_memory.memory.storage.rows import features_of


def reframe(
    file: MemoryFile, x: float, y: float, yaw: float, map: int | None, onto: int | None
) -> str:
    """Gives the name under which the old file is kept."""
    x, y, yaw = (
        number(name, value, -MAX_VALUE, MAX_VALUE)
        for name, value in (("x", x), ("y", y), ("yaw", yaw))
    )
    with file.view() as view:
        key = view.map if map is None else integer("a map's id", map, 0, len(view.maps) - 1)
        target = (
            key
            if onto is None
            else integer("the id of the map to move onto", onto, 0, len(view.maps) - 1)
        )
        # A map is the origin of the weightiest place channel, as it is for the network.
        channel = max(
            (c for c in view.channels if c.axes),
            key=lambda c: (not c.retired, c.weight),
            default=None,
        )
        if channel is None:
            raise ValueError("the memory has no place channel, so there is no map to move")
        if view.model != "robust" and len(view.maps) > 1:
            raise ValueError(f"the categories of model {view.model} span maps, so one cannot move")
    with file.rewrite("before-reframe") as draft:
        view = draft.view()
        part = view.columns.slices[channel.name]

        def move(rows: Ints) -> None:
            features_of(rows)[:, part] = moved(features_of(rows)[:, part], x, y, yaw)

        draft.change_events(choose(view, {"map": key}), move)
        draft.change_episodes(lambda each: replace(each, map=target) if each.map == key else each)
        draft.note(draft.network.reframe(channel.name, x, y, yaw, key, target))
        maps = list(draft.facts.maps)
        # Laid over another, the map stays the origin of the samples that may yet come in it.
        if target == key:
            positions = dict(maps[key].positions)
            if channel.name in positions:
                positions[channel.name] = moved(np.array([positions[channel.name]]), x, y, yaw)[0]
            maps[key] = replace(maps[key], positions=positions, origin=new_origin())
        draft.facts = replace(draft.facts, maps=tuple(maps))
    return draft.kept.stem
