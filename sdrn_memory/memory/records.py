"""What a memory answers with. Times are integer nanoseconds, and intervals include both ends."""

from dataclasses import dataclass, fields

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints


@dataclass(frozen=True, slots=True, eq=False)
class Event:
    """One stay in a category.

    `category` is the surviving id and `label` is that category's, or "". `start` and `end` are
    the earliest and latest stamp, and `features` has the mean of each channel that was present.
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

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Event) and self._values() == other._values()

    def _values(self) -> tuple[object, ...]:
        features = {name: values.tolist() for name, values in self.features.items()}
        return tuple(
            features if each.name == "features" else getattr(self, each.name)
            for each in fields(self)
        )


@dataclass(frozen=True, slots=True)
class Episode:
    """A run of events, whose ids lie in [first_event, last_event]. Unset texts are ""."""

    id: int
    label: str
    outcome: str
    start: int
    end: int
    first_event: int
    last_event: int
    event_count: int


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
    """Each change to the set of categories, oldest first.

    At stamp `stamps[i]`, with `samples[i]` samples learned, `categories[i]` was grouped into
    the category `into[i]`, or was BORN or FORGOTTEN.
    """

    BORN = -1
    FORGOTTEN = -2

    samples: Ints
    stamps: Ints
    categories: Ints
    into: Ints

    @property
    def sizes(self) -> Ints:
        """The number of categories after each change."""
        return np.cumsum(np.where(self.into == self.BORN, 1, -1))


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


@dataclass(frozen=True, slots=True)
class Status:
    """The state of the store.

    `error` is "" while all is well, `unsaved_age` is how long the oldest unsaved change has
    waited, in seconds, and `bytes` is the size on disk.
    """

    error: str
    unsaved_age: float
    bytes: int
