"""The tools. A language model reads their docstrings and annotations, and has no other manual."""

import math
import time
from typing import Annotated, Any

from mcp.server.mcpserver import Image
from pydantic import Field

from sdrn_memory.core import pose
from sdrn_memory.core.times import parse_time
from sdrn_memory.memory import Event, Filters, Memory
from sdrn_memory.report.times import moment

Answer = dict[str, Any]

_TIME = "An ISO 8601 date such as 2026-03-01T22:00 (local unless it has a zone), or seconds: 12.5s"
Since = Annotated[str | None, Field(description=f"Only from this time on. {_TIME}")]
Until = Annotated[str | None, Field(description=f"Only up to this time. {_TIME}")]
Label = Annotated[str | None, Field(description="Only in the place or episode with this label")]
Near = Annotated[
    list[float] | None,
    Field(description="Only within `radius` of this [x, y]", min_length=2, max_length=3),
]
Radius = Annotated[float, Field(description="In metres, for `near`", ge=0)]
Limit = Annotated[int, Field(description="The most results to give", ge=1, le=50)]

_MOST_LABELS = 200
_MOST_WORDS = 30


class Tools:
    """Questions whose answers are small, and hold no vectors."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def overview(self) -> Answer:
        """What the memory holds: its span of time, its sensors, the labels of its places, and
        its latest event, which says where the robot last was."""
        info, network = self._memory.info(), self._memory.network
        return {
            "now": moment(time.time_ns()),
            "start": None if info.start is None else moment(info.start),
            "end": None if info.end is None else moment(info.end),
            "events": info.events,
            "episodes": info.episodes,
            "places": info.categories,
            "labels": sorted(set(network.labels().values()))[:_MOST_LABELS],
            "channels": {each.name: each.kind for each in network.channels if each.size},
            "latest": next((self._event(hit.event) for hit in self._memory.recall(limit=1)), None),
        }

    def search(
        self,
        text: Annotated[
            str | None, Field(description="A short description, such as 'a coffee machine'")
        ] = None,
        since: Since = None,
        until: Until = None,
        label: Label = None,
        near: Near = None,
        radius: Radius = 2.0,
        episode: Annotated[int | None, Field(description="Only in the episode of this id")] = None,
        limit: Limit = 5,
    ) -> Answer:
        """Find when and where the robot saw something, in its camera's pictures and its recorded
        words; best first, each from another moment. With no text, the latest events that pass
        the filters.

        The nearest pictures are given even if the thing was never seen. `recognized` is fair
        evidence that it was; otherwise, check the first few with `picture`."""
        filters = self._filters(since, until, label, near, radius)
        filters["episode"] = episode
        hits = self._memory.recall(text=text or None, limit=limit, **filters)
        return {
            "events": [
                ({"score": round(hit.score, 2), "recognized": hit.recognized} if text else {})
                | self._event(hit.event)
                for hit in hits
            ]
        }

    def locate(
        self, place: Annotated[str | int, Field(description="A place's label, or its id")]
    ) -> Answer:
        """Where a place is: a pose at which the robot has stood, fit to be a navigation goal.
        For the pose from which a thing was seen, use `search`."""
        is_id = str(place).isdecimal() and place not in self._memory.network.labels().values()
        found = self._memory.locate(int(place) if is_id else place)
        return {
            "position": _rounded(found.position),
            "heading": None if found.heading is None else round(found.heading, 2),
            "frame": found.frame,
            "map": found.map,
            "place": found.category,
            "time": moment(found.stamp),
        }

    def changes(
        self,
        since: Since = None,
        until: Until = None,
        label: Label = None,
        near: Near = None,
        radius: Radius = 2.0,
        limit: Limit = 10,
    ) -> Answer:
        """What differed from the last time that the robot looked from the same spot; latest
        first. `position` is that of a new obstacle for a laser scan, and otherwise the robot's.
        Compare the pictures of `before` and `after` to see what it was."""
        filters = self._filters(since, until, label, near, radius)
        return {
            "changes": [
                {
                    "channel": change.channel,
                    "score": round(change.score, 2),
                    "position": _rounded(change.position),
                    "frame": change.frame,
                    "before": self._event(change.before),
                    "after": self._event(change.event),
                }
                for change in self._memory.changes(limit=limit, **filters)
            ]
        }

    def episodes(
        self,
        since: Since = None,
        until: Until = None,
        label: Annotated[str | None, Field(description="Only those with this label")] = None,
        outcome: Annotated[str | None, Field(description="Only those that ended so")] = None,
        limit: Limit = 20,
    ) -> Answer:
        """The robot's runs, patrols and attempts, latest first, with their outcomes. `count` is
        how many pass the filters. For what happened in one, give its id to `search`."""
        first = parse_time("since", since) if since else -math.inf
        last = parse_time("until", until) if until else math.inf
        found = [
            each
            for each in reversed(self._memory.episodes())
            if each.end >= first and each.start <= last
            if (label or each.label, outcome or each.outcome) == (each.label, each.outcome)
        ]
        return {
            "count": len(found),
            "episodes": [
                {
                    "episode": each.id,
                    "label": each.label,
                    "outcome": each.outcome,
                    "robot": each.robot,
                    "start": moment(each.start),
                    "end": moment(each.end),
                    "events": each.event_count,
                }
                for each in found[:limit]
            ],
        }

    def picture(
        self, event: Annotated[int, Field(description="The id of an event with `has_picture`")]
    ) -> Image:
        """What the robot's camera saw at an event, as a small JPEG."""
        if (jpeg := self._memory.picture(event)) is None:
            raise ValueError(f"event {event} has no picture")
        return Image(data=jpeg, format="jpeg")

    def _filters(
        self, since: Since, until: Until, label: Label, near: Near, radius: float
    ) -> Filters:
        filters = Filters(
            since=parse_time("since", since) if since else None,
            until=parse_time("until", until) if until else None,
            label=label,
        )
        if near:
            if not (place := next((c for c in self._memory.network.channels if c.axes), None)):
                raise ValueError("this memory has no positions, so `near` cannot be used")
            filters["near"] = place.name, near[: place.axes], radius
        return filters

    def _event(self, event: Event) -> Answer:
        answer: Answer = {"event": event.id, "start": moment(event.start), "end": moment(event.end)}
        for channel in self._memory.network.channels:
            values = event.features.get(channel.name)
            if values is not None and channel.axes and "position" not in answer:
                heading = float(pose.heading(values))
                answer["position"] = _rounded(values[: channel.axes])
                answer["heading"] = None if math.isnan(heading) else round(heading, 2)
                answer["frame"] = self._memory.maps()[event.map].frame
                answer["map"] = event.map
            elif values is not None and channel.kind == "discrete":
                answer.setdefault("states", {})[channel.name] = _rounded(values[:_MOST_WORDS])
        texts = {"label": event.label, "robot": event.robot, "words": event.words[:_MOST_WORDS]}
        return (
            answer
            | {"place": event.category, "episode": event.episode, "has_picture": event.has_picture}
            | {key: text for key, text in texts.items() if text}
        )


def _rounded(values: Any) -> list[float]:
    return [round(float(value), 2) for value in values]
