"""The services that change the memory or its snapshots."""

from functools import partial

from sdrn_memory import srv
from sdrn_memory.core.errors import ReadOnlyError
from sdrn_memory.ros.interface.filters import id_or_none, request_filters
from sdrn_memory.ros.interface.questions import Fields
from sdrn_memory.ros.node.live_memory import LiveMemory


def begin_episode(live: LiveMemory, request: srv.BeginEpisode.Request) -> Fields:
    return {"episode": live.memory.begin_episode(request.label)}


def end_episode(live: LiveMemory, request: srv.EndEpisode.Request) -> Fields:
    return {"episode": live.memory.end_episode(request.outcome, request.label)}


def set_episode(live: LiveMemory, request: srv.SetEpisode.Request) -> Fields:
    live.memory.set_episode(
        request.episode,
        label="" if request.clear_label else request.label or None,
        outcome="" if request.clear_outcome else request.outcome or None,
    )
    return {}


def annotate(live: LiveMemory, request: srv.Annotate.Request) -> Fields:
    live.memory.annotate(request.text)
    return {}


def set_label(live: LiveMemory, request: srv.SetLabel.Request) -> Fields:
    return {"category": live.set_label(id_or_none(request.category), request.label)}


def split_category(live: LiveMemory, request: srv.SplitCategory.Request) -> Fields:
    return {"category": live.memory.split(request.category)}


def forget(live: LiveMemory, request: srv.Forget.Request) -> Fields:
    return {"events": live.forget(request_filters(request))}


def save(live: LiveMemory, request: srv.Save.Request) -> Fields:
    path = live.directory.save(live.memory, request.name, request.overwrite)
    return {"message": f"saved as {path.name}"}


def remove_snapshot(live: LiveMemory, request: srv.RemoveSnapshot.Request) -> Fields:
    if live.memory.read_only:
        raise ReadOnlyError("storage.read_only is set, so no snapshot is removed")
    live.directory.remove(request.name)
    return {}


def load(live: LiveMemory, request: srv.Load.Request) -> Fields:
    return {"snapshot": live.load(request.name)}


def reset(live: LiveMemory, _: srv.Reset.Request) -> Fields:
    return {"snapshot": live.reset()}


def merge(live: LiveMemory, request: srv.Merge.Request) -> Fields:
    path = live.directory.path_of(request.name)
    report = live.rewrite("merge", lambda: live.memory.merge(path))
    return {
        "events": report.events,
        "episodes": report.episodes,
        "conflicts": list(report.conflicts),
        "snapshot": report.snapshot,
    }


def reframe(live: LiveMemory, request: srv.Reframe.Request) -> Fields:
    moved, onto = id_or_none(request.map), id_or_none(request.onto)
    move = partial(live.memory.reframe, request.x, request.y, request.yaw, map=moved, onto=onto)
    return {"snapshot": live.rewrite("reframe", move)}
