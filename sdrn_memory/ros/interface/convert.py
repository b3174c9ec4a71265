"""The library's records as ROS messages, and back."""

from array import array
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from numpy.typing import ArrayLike

from sdrn_memory import msg
from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.limits import SECOND
from sdrn_memory.memory import Episode, EpisodeHit, Event, Hit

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


def event_message(event: Event) -> msg.Event:
    return msg.Event(
        **_copied(event, "id", "category", "label", "episode", "count", "in_progress"),
        start=time_message(event.start),
        end=time_message(event.end),
        features=channel_messages(event.features),
    )


def event_record(message: msg.Event) -> Event:
    return Event(
        **_copied(message, "id", "category", "label", "episode", "count", "in_progress"),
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


_EPISODE_FIELDS = ("id", "label", "outcome", "first_event", "last_event", "event_count")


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


def _copied(source: object, *names: str) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names}
