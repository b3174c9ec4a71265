"""The services that only read: each turns a request into one call on the memory."""

from typing import Any

import numpy as np

from sdrn_memory import msg, srv
from sdrn_memory.core.arrays import Floats
from sdrn_memory.ros.interface import convert
from sdrn_memory.ros.interface.filters import id_or_none, request_filters
from sdrn_memory.ros.node.live_memory import LiveMemory

DEFAULT_LIMIT = 10

Fields = dict[str, Any]


def query(live: LiveMemory, request: srv.Query.Request) -> Fields:
    hits = live.memory.recall(
        convert.cue_record(request.cue, request.images),
        text=request.text or None,
        min_score=_min_score(request),
        limit=request.limit or DEFAULT_LIMIT,
        offset=request.offset,
        **_filters(live, request),
    )
    return {"results": list(map(convert.hit_message, hits))}


def query_episodes(live: LiveMemory, request: srv.QueryEpisodes.Request) -> Fields:
    hits = live.memory.recall_episodes(
        _sequence(live, request), limit=request.limit or DEFAULT_LIMIT, **_filters(live, request)
    )
    return {"results": list(map(convert.episode_hit_message, hits))}


def outcomes(live: LiveMemory, request: srv.Outcomes.Request) -> Fields:
    likely = live.memory.outcomes(_sequence(live, request), **_filters(live, request))
    return {"outcomes": list(likely), "probabilities": convert.doubles(list(likely.values()))}


def get_revisit(live: LiveMemory, request: srv.GetRevisit.Request) -> Fields:
    hit = live.memory.revisit(channels=request.channels or None, min_score=_min_score(request))
    return {"found": True, "result": convert.hit_message(hit)} if hit else {}


def changes(live: LiveMemory, request: srv.Changes.Request) -> Fields:
    found = live.memory.changes(
        limit=request.limit or DEFAULT_LIMIT, offset=request.offset, **_filters(live, request)
    )
    return {"changes": list(map(live.change_message, found))}


def locate(live: LiveMemory, request: srv.Locate.Request) -> Fields:
    if bool(request.label) == (request.category != -1):
        raise ValueError("give either a label or a category")
    location = live.memory.locate(request.label or request.category)
    return convert.location_fields(location, live.frame_of(location.frame, location.map)) | {
        "in_present_map": location.map == live.memory.map
    }


def get_picture(live: LiveMemory, request: srv.GetPicture.Request) -> Fields:
    jpeg = live.memory.picture(request.event, request.channel or None)
    return {"picture": convert.picture_message(jpeg, "jpeg")} if jpeg else {}


def next_categories(live: LiveMemory, request: srv.NextCategories.Request) -> Fields:
    category = live.current if request.category == -1 else request.category
    ranked = live.memory.next_categories(id_or_none(category), limit=request.limit or DEFAULT_LIMIT)
    return {
        "categories": convert.longs([category for category, _ in ranked]),
        "probabilities": convert.doubles([probability for _, probability in ranked]),
    }


def get_categories(live: LiveMemory, request: srv.GetCategories.Request) -> Fields:
    with live.memory.locked() as network:
        table = network.categories(None if request.include_centres else [])
        labels, merges = network.labels(), network.merges()
        position = {"sequence": live.memory.grouping_count, "next_id": network.next_id}
    categories = []
    for row, category in enumerate(table.ids.tolist()):
        centre = {
            name: centres[row]
            for name, centres in table.centres.items()
            if not np.isnan(centres[row, 0])
        }
        categories.append(
            msg.CategoryInfo(
                id=category,
                label=labels.get(category, ""),
                count=int(table.counts[row]),
                centre=convert.channel_messages(centre),
            )
        )
    return {
        "categories": categories,
        "absorbed": convert.longs(list(merges)),
        "survivors": convert.longs(list(merges.values())),
        **position,
    }


def get_hierarchy(live: LiveMemory, request: srv.GetHierarchy.Request) -> Fields:
    tree = live.memory.dendrogram()
    groups = tree.cut(request.group_count or None)
    return {
        "categories": convert.longs(list(groups)),
        "groups": convert.longs(list(groups.values())),
        "linkage": convert.doubles(tree.linkage),
    }


def get_maps(live: LiveMemory, _: srv.GetMaps.Request) -> Fields:
    maps = [msg.Map(id=each.id, frame=each.frame, robot=each.robot) for each in live.memory.maps()]
    return {"maps": maps, "present": live.memory.map}


def list_snapshots(live: LiveMemory, _: srv.ListSnapshots.Request) -> Fields:
    snapshots = [
        msg.Snapshot(
            name=each.name,
            bytes=each.bytes,
            modified=convert.time_message(each.modified),
            automatic=each.automatic,
        )
        for each in live.directory.snapshots()
    ]
    return {"snapshots": snapshots}


def _min_score(request: Any) -> float | None:
    return None if request.min_score == -1 else request.min_score


def _filters(live: LiveMemory, request: Any) -> Fields:
    filters = request_filters(request)
    if request.widen:
        if not request.categories:
            raise ValueError("widen needs categories")
        filters["categories"] = live.memory.widen(request.categories, request.group_count or None)
    return filters


def _sequence(live: LiveMemory, request: Any) -> dict[str, Floats]:
    sizes = {channel.name: channel.size for channel in live.memory.network.channels}
    return {
        name: _as_steps(name, values, request.steps, sizes.get(name))
        for name, values in convert.channel_vectors(request.cue).items()
    }


def _as_steps(name: str, values: Floats, steps: int, size: int | None) -> Floats:
    """A channel's flat values, with a row for each step."""
    width = len(values) // steps if steps else size or len(values)
    if not width or len(values) % width or steps not in (0, len(values) // width):
        whole = f"{steps} steps" if steps else f"steps of {size}"
        raise ValueError(f"channel {name[:80]!r}: {len(values)} values do not make {whole}")
    return values.reshape(-1, width)
