"""The library's records as ROS messages, and back."""

import math
import os
from array import array
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, PoseStamped
from numpy.typing import ArrayLike
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from sdrn_memory import msg
from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.limits import SECOND
from sdrn_memory.memory import Change, Episode, EpisodeHit, Event, Hit, Location

# For positions that name no frame, such as a GPS channel's metres east and north.
DEFAULT_FRAME = "map"
# What a ROS time can hold; a file learned from a CSV may have stamps beyond it.
EARLIEST_NS, LATEST_NS = -(2**31) * SECOND, 2**31 * SECOND - 1


def time_fields(stamp_ns: int) -> tuple[int, int]:
    return divmod(min(max(stamp_ns, EARLIEST_NS), LATEST_NS), SECOND)


def time_message(stamp_ns: int) -> Time:
    seconds, nanoseconds = time_fields(int(stamp_ns))
    return Time(sec=seconds, nanosec=nanoseconds)


def nanoseconds(time: Time) -> int:
    return int(time.sec * SECOND + time.nanosec)


def doubles(values: ArrayLike) -> "array[float]":
    """A `float64[]` field. rclpy takes an `array` as it is, and walks through anything else."""
    return array("d", np.asarray(values, np.float64).tobytes())


def longs(values: ArrayLike) -> "array[int]":
    """An `int64[]` field."""
    return array("q", np.asarray(values, np.int64).tobytes())


def channel_messages(vectors: Mapping[str, ArrayLike]) -> list[msg.ChannelValues]:
    return [msg.ChannelValues(name=name, values=doubles(each)) for name, each in vectors.items()]


def channel_vectors(messages: Iterable[msg.ChannelValues]) -> dict[str, Floats]:
    vectors = {}
    for message in messages:
        if message.name in vectors:
            raise ValueError(f"channel {message.name[:80]!r} is given twice")
        vectors[message.name] = np.array(message.values, np.float64)
    return vectors


def picture_message(data: bytes, format: str = "") -> CompressedImage:
    return CompressedImage(format=format, data=array("B", data))


def cue_fields(cue: Mapping[str, Any]) -> dict[str, Any]:
    """A cue's values are vectors, or pictures: files, their bytes, or image messages."""
    vectors, images = {}, []
    for name, value in cue.items():
        if isinstance(value, str | os.PathLike):
            value = Path(value).read_bytes()
        if isinstance(value, bytes):
            value = picture_message(value)
        if isinstance(value, Image | CompressedImage):
            form = "raw" if isinstance(value, Image) else "compressed"
            images.append(msg.ChannelImage(name=name, **{form: value}))
        else:
            vectors[name] = value
    return {"cue": channel_messages(vectors), "images": images}


def cue_record(
    vectors: Iterable[msg.ChannelValues], images: Iterable[msg.ChannelImage]
) -> dict[str, Any]:
    cue: dict[str, Any] = channel_vectors(vectors)
    for image in images:
        if image.name in cue:
            raise ValueError(f"channel {image.name[:80]!r} is given twice")
        cue[image.name] = image.raw if len(image.raw.data) else image.compressed
    return cue


_EVENT_FIELDS = (
    "id", "category", "label", "episode", "count", "in_progress", "map", "robot", "has_picture",
)  # fmt: skip


def event_message(event: Event) -> msg.Event:
    return msg.Event(
        **_copied(event, *_EVENT_FIELDS),
        words=list(event.words),
        start=time_message(event.start),
        end=time_message(event.end),
        features=channel_messages(event.features),
    )


def event_record(message: msg.Event) -> Event:
    return Event(
        **_copied(message, *_EVENT_FIELDS),
        words=tuple(message.words),
        start=nanoseconds(message.start),
        end=nanoseconds(message.end),
        features=channel_vectors(message.features),
    )


def hit_message(hit: Hit) -> msg.Recollection:
    return msg.Recollection(
        score=float(hit.score),
        recognized=bool(hit.recognized),
        channels=list(hit.scores),
        scores=doubles(list(hit.scores.values())),
        event=event_message(hit.event),
    )


def hit_record(message: msg.Recollection) -> Hit:
    scores = dict(zip(message.channels, message.scores, strict=True))
    return Hit(message.score, scores, message.recognized, event_record(message.event))


_EPISODE_FIELDS = (
    "id", "label", "outcome", "first_event", "last_event", "event_count", "marked", "map", "robot",
)  # fmt: skip


def episode_hit_message(hit: EpisodeHit) -> msg.EpisodeRecollection:
    episode = msg.Episode(
        **_copied(hit.episode, *_EPISODE_FIELDS),
        start=time_message(hit.episode.start),
        end=time_message(hit.episode.end),
    )
    return msg.EpisodeRecollection(
        score=float(hit.score),
        episode=episode,
        matched=event_message(hit.matched),
        upcoming=list(map(event_message, hit.upcoming)),
    )


def episode_hit_record(message: msg.EpisodeRecollection) -> EpisodeHit:
    episode = Episode(
        **_copied(message.episode, *_EPISODE_FIELDS),
        start=nanoseconds(message.episode.start),
        end=nanoseconds(message.episode.end),
    )
    upcoming = list(map(event_record, message.upcoming))
    return EpisodeHit(message.score, episode, event_record(message.matched), upcoming)


def map_suffix(map_id: int) -> str:
    """What follows a frame's name when the position is not in the present map."""
    return f"_of_map_{map_id}"


def change_message(change: Change, frame: str) -> msg.Change:
    return msg.Change(
        header=Header(stamp=time_message(change.event.end), frame_id=frame),
        channel=change.channel,
        score=float(change.score),
        event=event_message(change.event),
        before=event_message(change.before),
        position=point_message(change.position),
    )


def change_record(message: msg.Change) -> Change:
    point = message.position
    return Change(
        channel=message.channel,
        score=message.score,
        event=event_record(message.event),
        before=event_record(message.before),
        position=(point.x, point.y, point.z),
        frame=message.header.frame_id.removesuffix(map_suffix(message.event.map)),
    )


def point_message(position: Iterable[float]) -> Point:
    return Point(**dict(zip("xyz", map(float, position), strict=False)))


def location_fields(location: Location, frame: str) -> dict[str, Any]:
    goal = PoseStamped(header=Header(frame_id=frame))
    goal.pose.position = point_message(location.position)
    half_turn = (location.heading or 0.0) / 2
    goal.pose.orientation.z, goal.pose.orientation.w = math.sin(half_turn), math.cos(half_turn)
    return {
        "pose": goal,
        "has_heading": location.heading is not None,
        "stamp": time_message(location.stamp),
        **_copied(location, "category", "map"),
    }


def location_record(response: Any) -> Location:
    point, turn = response.pose.pose.position, response.pose.pose.orientation
    return Location(
        position=(point.x, point.y, point.z),
        heading=2 * math.atan2(turn.z, turn.w) if response.has_heading else None,
        frame=response.pose.header.frame_id.removesuffix(map_suffix(response.map)),
        stamp=nanoseconds(response.stamp),
        **_copied(response, "category", "map"),
    )


def _copied(source: object, *names: str) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names}
