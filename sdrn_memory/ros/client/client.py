"""The node's services as Python calls."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from numpy.typing import ArrayLike
from rclpy.node import Node
from std_msgs.msg import String

from sdrn_memory import msg, srv
from sdrn_memory.core import checks
from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.limits import MAX_VALUE
from sdrn_memory.memory import Change, EpisodeHit, Hit, Location, Map, MergeReport, Snapshot
from sdrn_memory.memory.recording.attachments import checked_phrase
from sdrn_memory.ros.client.connection import Connection
from sdrn_memory.ros.client.id_table import IdTable
from sdrn_memory.ros.interface import convert
from sdrn_memory.ros.interface.filters import UINT32_MAX, count_field, filter_fields, id_field
from sdrn_memory.ros.publish.outputs import GROUPINGS_KEPT


@dataclass(frozen=True)
class CategoryInfo:
    """A living category: its label or "", its samples, and its centre in each channel."""

    label: str
    count: int
    centre: dict[str, Floats]


@dataclass(frozen=True)
class Hierarchy:
    """Each category's group, in the order of the leaves of `linkage`, a SciPy linkage matrix."""

    groups: dict[int, int]
    linkage: Floats


class MemoryClient:
    """Calls a memory node. The arguments, results and exceptions are those of `Memory`.

    It has a hidden node and a thread of its own, so a call may be made from any thread, and from
    inside your node's callbacks. Each raises TimeoutError if no answer comes in time.

    Args:
        node: Your node, whose context and namespace are used. None starts a context of its own.
        name: The memory node's name, absolute or relative to that namespace.
        timeout: Seconds for each call, finding the service included.
    """

    def __init__(
        self, node: Node | None = None, name: str = "sdrn_memory", *, timeout: float = 10.0
    ) -> None:
        self.timeout = checks.positive("timeout", timeout)
        self._connection = Connection(node, name)
        self._ids = IdTable(lambda: self._call(srv.GetCategories))
        self._connection.listen(msg.Grouping, "grouping", self._ids.on_grouping, GROUPINGS_KEPT)
        self._connection.listen(String, "changed", self._ids.on_changed, 1)

    def recall(
        self,
        cue: Mapping[str, Any] | None = None,
        *,
        text: str | None = None,
        min_score: float | None = None,
        limit: int = 10,
        offset: int = 0,
        **filters: Any,
    ) -> list[Hit]:
        """Events like the cue or the text, or the latest. A picture's file is read on this side.

        Beside `Memory`'s filters, `widen=True` takes in each category's whole group, of
        `group_count` groups.
        """
        response = self._call(
            srv.Query,
            text=checked_phrase(text or ""),
            min_score=_min_score(min_score),
            **convert.cue_fields(cue or {}),
            **_page(limit, offset),
            **filter_fields(**filters),
        )
        return list(map(convert.hit_record, response.results))

    def recall_episodes(
        self, cue: Mapping[str, ArrayLike] | None = None, *, limit: int = 10, **filters: Any
    ) -> list[EpisodeHit]:
        """Episodes like a sequence, whose rows are steps; with none, like the one in progress."""
        fields = _sequence(cue or {}) | filter_fields(**filters)
        response = self._call(srv.QueryEpisodes, limit=count_field("limit", limit), **fields)
        return list(map(convert.episode_hit_record, response.results))

    def outcomes(
        self, cue: Mapping[str, ArrayLike] | None = None, **filters: Any
    ) -> dict[str, float]:
        """The likelihood of each outcome of the attempt in progress, or of a sequence."""
        response = self._call(srv.Outcomes, **_sequence(cue or {}), **filter_fields(**filters))
        return dict(zip(response.outcomes, response.probabilities, strict=True))

    def revisit(
        self, *, channels: Iterable[str] | None = None, min_score: float | None = None
    ) -> Hit | None:
        """The earlier moment that the present repeats."""
        names = [channels] if isinstance(channels, str) else list(channels or ())
        response = self._call(srv.GetRevisit, channels=names, min_score=_min_score(min_score))
        return convert.hit_record(response.result) if response.found else None

    def changes(self, *, limit: int = 10, offset: int = 0, **filters: Any) -> list[Change]:
        """What was not as it had been before, the latest first."""
        response = self._call(srv.Changes, **_page(limit, offset), **filter_fields(**filters))
        return list(map(convert.change_record, response.changes))

    def locate(self, target: str | int) -> Location:
        """A pose at which the robot stood, for a label or a category."""
        return convert.location_record(self._locate(target))

    def goal(self, target: str | int) -> PoseStamped:
        """`locate` as a goal for Nav2. ValueError if the place is not in the present map."""
        response = self._locate(target)
        if not response.in_present_map:
            raise ValueError(f"{target!r} is in map {response.map}, which the robot has left")
        return response.pose

    def picture(self, event_id: int, channel: str | None = None) -> bytes | None:
        """An event's keyframe as a JPEG, or None if it has none."""
        response = self._call(
            srv.GetPicture, event=id_field("event_id", event_id), **_texts(channel=channel)
        )
        return bytes(response.picture.data) or None

    def next_categories(
        self, category: int | None = None, *, limit: int = 10
    ) -> list[tuple[int, float]]:
        """The likely successors of a category, or of the current one, with probabilities."""
        response = self._call(
            srv.NextCategories,
            category=id_field("category", category),
            limit=count_field("limit", limit),
        )
        return list(zip(response.categories, response.probabilities, strict=True))

    def categories(self) -> dict[int, CategoryInfo]:
        """The living categories, by id."""
        return {
            each.id: CategoryInfo(each.label, each.count, convert.channel_vectors(each.centre))
            for each in self._call(srv.GetCategories, include_centres=True).categories
        }

    def hierarchy(self, group_count: int | None = None) -> Hierarchy:
        """The dendrogram, cut into so many groups or where the memory chooses."""
        response = self._call(srv.GetHierarchy, group_count=count_field("group_count", group_count))
        groups = dict(zip(response.categories, response.groups, strict=True))
        return Hierarchy(groups, np.array(response.linkage, np.float64).reshape(-1, 4))

    def resolve(self, category: int) -> int:
        """The id that a category has now, or -1 if it was forgotten. Seldom needs the node."""
        return self._ids.resolve(category)

    @property
    def map(self) -> int:
        """The map that samples now go into."""
        return int(self._call(srv.GetMaps).present)

    def maps(self) -> list[Map]:
        """The maps, without their last positions."""
        return [Map(each.id, each.frame, each.robot, {}) for each in self._call(srv.GetMaps).maps]

    def begin_episode(self, label: str | None = None) -> int:
        """End the episode in progress, begin a marked one, and return its id."""
        return int(self._call(srv.BeginEpisode, **_texts(label=label)).episode)

    def end_episode(self, outcome: str | None = None, label: str | None = None) -> int:
        """End the marked episode that is under way, and return its id."""
        return int(self._call(srv.EndEpisode, **_texts(outcome=outcome, label=label)).episode)

    def set_episode(self, id: int, label: str | None = None, outcome: str | None = None) -> None:
        """Name or correct an episode. None leaves a text as it is, and "" removes it."""
        self._call(
            srv.SetEpisode,
            episode=id_field("the episode", id),
            clear_label=label == "",
            clear_outcome=outcome == "",
            **_texts(label=label, outcome=outcome),
        )

    def annotate(self, text: str) -> None:
        """Put words on the present moment."""
        self._call(srv.Annotate, text=checked_phrase(text))

    def set_label(self, category: int | str | None = None, label: str | None = None) -> int:
        """Name a category, by default the present one, and return its id. "" removes the label."""
        if isinstance(category, str) and label is None:
            category, label = None, category
        if label is None:
            raise ValueError('set_label needs a label; "" removes one')
        fields = {"category": id_field("category", category), **_texts(label=label)}
        return int(self._call(srv.SetLabel, **fields).category)

    def split(self, category: int) -> int:
        """Divide a category in two, and return the new id."""
        return int(
            self._change(srv.SplitCategory, category=id_field("category", category)).category
        )

    def forget(
        self,
        *,
        categories: Iterable[int] | int | None = None,
        episode: int | None = None,
        since: int | None = None,
        until: int | None = None,
    ) -> int:
        """Remove the events that pass every filter, and return how many there were."""
        filters = filter_fields(categories=categories, episode=episode, since=since, until=until)
        return int(self._change(srv.Forget, **filters).events)

    def save(self, name: str, *, overwrite: bool = False) -> None:
        """Write a snapshot under a name inside the node's storage directory."""
        self._call(srv.Save, overwrite=bool(overwrite), **_texts(name=name))

    def load(self, name: str) -> str:
        """Replace the live memory with a snapshot; returns the name that the old one was given."""
        return str(self._change(srv.Load, **_texts(name=name)).snapshot)

    def reset(self) -> str:
        """Start an empty memory; returns the name that the old one was given."""
        return str(self._change(srv.Reset).snapshot)

    def merge(self, name: str) -> MergeReport:
        """Take in the memory that has this name in the node's storage directory."""
        done = self._change(srv.Merge, **_texts(name=name))
        return MergeReport(done.events, done.episodes, tuple(done.conflicts), done.snapshot)

    def reframe(
        self,
        x: float = 0.0,
        y: float = 0.0,
        yaw: float = 0.0,
        *,
        map: int | None = None,
        onto: int | None = None,
    ) -> str:
        """Move a map, in place or onto another; returns the name that the old memory was given."""
        move = {"x": x, "y": y, "yaw": yaw}
        response = self._change(
            srv.Reframe,
            map=id_field("map", map),
            onto=id_field("onto", onto),
            **{
                key: checks.number(key, value, -MAX_VALUE, MAX_VALUE) for key, value in move.items()
            },
        )
        return str(response.snapshot)

    def snapshots(self) -> list[Snapshot]:
        """The snapshots in the node's storage directory."""
        return [
            Snapshot(each.name, each.bytes, convert.nanoseconds(each.modified), each.automatic)
            for each in self._call(srv.ListSnapshots).snapshots
        ]

    def remove_snapshot(self, name: str) -> None:
        """Delete a snapshot for good."""
        self._call(srv.RemoveSnapshot, **_texts(name=name))

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> "MemoryClient":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _locate(self, target: str | int) -> Any:
        if isinstance(target, str):
            return self._call(srv.Locate, **_texts(label=target))
        return self._call(srv.Locate, category=id_field("category", target))

    def _change(self, kind: Any, **fields: Any) -> Any:
        """A call after which `resolve` must not wait for `~/changed` to arrive."""
        response = self._call(kind, **fields)
        self._ids.on_changed(None)
        return response

    def _call(self, kind: Any, **fields: Any) -> Any:
        return self._connection.call(kind, self.timeout, fields)


def _texts(**texts: str | None) -> dict[str, str]:
    return {what: checks.text(what, value) for what, value in texts.items()}


def _min_score(score: float | None) -> float:
    return -1.0 if score is None else checks.number("min_score", score, 0, 1)


def _page(limit: int, offset: int) -> dict[str, int]:
    offset = checks.integer("offset", offset, 0, UINT32_MAX)
    return {"limit": count_field("limit", limit), "offset": offset}


def _sequence(cue: Mapping[str, ArrayLike]) -> dict[str, Any]:
    lengths = {len(np.atleast_1d(rows)) for rows in cue.values()}
    if len(lengths) > 1:
        raise ValueError(f"the cue's channels have different numbers of steps: {lengths}")
    return {"cue": convert.channel_messages(cue), "steps": max(lengths, default=0)}
