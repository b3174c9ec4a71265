"""What a memory answers with. Times are integer nanoseconds, and intervals include both ends."""

from dataclasses import dataclass, field, fields
from typing import NamedTuple

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints


@dataclass(frozen=True, slots=True, eq=False)
class Event:
    """One stay in a category.

    `category` is the surviving id and `label` is that category's, or "". `start` and `end` are
    the earliest and latest stamp, and `features` has each channel that was present: the mean of a
    `vector`, and one real sample of any other kind. `map` and `robot` are its episode's.
    """

    id: int
    category: int
    label: str
    episode: int
    start: int
    end: int
    count: int
    features: dict[str, Floats]
    in_progress: bool
    map: int = 0
    robot: str = ""
    words: tuple[str, ...] = ()
    has_picture: bool = False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Event) and self._values() == other._values()

    def _values(self) -> tuple[object, ...]:
        features = {name: values.tolist() for name, values in self.features.items()}
        return tuple(
            features if each.name == "features" else getattr(self, each.name)
            for each in fields(self)
        )


class Origin(NamedTuple):
    """Where an episode was first recorded, which merging keeps.

    `writer` is a random number for each time that a memory was opened to learn, so that copies of
    one file differ from then on. The ids are the episode's and its first event's there.
    """

    writer: int
    episode: int
    first_event: int


@dataclass(frozen=True, slots=True)
class Episode:
    """A run of events in one map, with ids in [first_event, last_event]. Unset texts are "".

    It is `marked` if `begin_episode` began it.
    """

    id: int
    label: str
    outcome: str
    start: int
    end: int
    first_event: int
    last_event: int
    event_count: int
    marked: bool = False
    map: int = 0
    robot: str = ""
    origin: Origin = field(default=Origin(0, 0, 0), compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Map:
    """One origin for the coordinates of places, and the robot that began it.

    `frame` describes the origin, `positions` has each place channel's last values in the map, and
    `origin` is a random number that tells the map from all others.
    """

    id: int
    frame: str
    robot: str
    positions: dict[str, Floats] = field(default_factory=dict, compare=False, repr=False)
    origin: int = field(default=0, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Hit:
    """A recalled event.

    Scores run from 1 (the same) towards 0, and are 0.5 where a match becomes a poor one.
    `scores` has each cue channel that the event has. `recognized` is true when every cue
    channel scores at least 0.5. With no cue the score is 1.
    """

    score: float
    scores: dict[str, float]
    recognized: bool
    event: Event


@dataclass(frozen=True, slots=True)
class EpisodeHit:
    """A recalled episode, the event at which the match ends, and the events that came next."""

    score: float
    episode: Episode
    matched: Event
    upcoming: list[Event]


@dataclass(frozen=True, slots=True)
class EventTable:
    """Events as arrays, a row each. `features` is NaN where a channel was absent."""

    ids: Ints
    categories: Ints
    episodes: Ints
    starts: Ints
    ends: Ints
    counts: Ints
    features: dict[str, Floats]

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True, slots=True)
class History:
    """The latest changes to the set of categories, oldest first.

    At stamp `stamps[i]`, with `samples[i]` samples learned, `categories[i]` was grouped into
    the category `into[i]`, or was BORN or FORGOTTEN. One that was born by a split has its
    parent in `parents`, and the others -1. There were `earlier` categories before the first.
    """

    BORN = -1
    FORGOTTEN = -2

    samples: Ints
    stamps: Ints
    categories: Ints
    into: Ints
    parents: Ints
    earlier: int = 0

    @property
    def sizes(self) -> Ints:
        """The number of categories after each change."""
        sizes: Ints = self.earlier + np.cumsum(np.where(self.into == self.BORN, 1, -1))
        return sizes


@dataclass(frozen=True, slots=True)
class Info:
    """A memory's totals. `start` and `end` are None while there are no events."""

    path: str
    format: int
    model: str
    channels: dict[str, int | None]
    samples: int
    categories: int
    groupings: int
    events: int
    episodes: int
    start: int | None
    end: int | None
    bytes: int
    maps: tuple[Map, ...] = ()


@dataclass(frozen=True, slots=True)
class Status:
    """The state of the store.

    `error` is "" while all is well, `unsaved_age` is how long the oldest unsaved change has
    waited, in seconds, and `bytes` is the size on disk. Retention has `removed` so many events
    since the memory was opened, and `notice` says if it could not do just as it was asked.
    """

    error: str
    unsaved_age: float
    bytes: int
    removed: int = 0
    notice: str = ""


class Snapshot(NamedTuple):
    """A saved memory. It is `automatic` if it was kept when the live one was replaced."""

    name: str
    bytes: int
    modified: int
    automatic: bool


@dataclass(frozen=True, slots=True)
class MergeReport:
    """What a merge took in. `snapshot` names the old file, or is "" if nothing was new."""

    events: int
    episodes: int
    conflicts: tuple[str, ...]
    snapshot: str
