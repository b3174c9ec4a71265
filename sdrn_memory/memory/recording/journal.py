"""The episode in progress, and the events and episodes that the file does not have yet."""

from dataclasses import dataclass, replace

import numpy as np

from sdrn_memory.core.arrays import Ints
from sdrn_memory.core.limits import EARLIEST, LATEST
from sdrn_memory.memory.records import Episode
from sdrn_memory.memory.storage.rows import EPISODE, ID, between, joined, width_of

_PART_BYTES = 1 << 18


@dataclass(frozen=True, slots=True)
class Unsaved:
    """What the file does not have yet, or has in an older state.

    `parts` hold every event from `first_event` on, oldest first. `in_progress` is the id of
    the event that has not ended and `open_episode` that of the episode; each may be -1.
    """

    parts: list[Ints]
    episodes: dict[int, Episode]
    first_event: int
    in_progress: int
    open_episode: int


class Journal:
    """Holds what has happened until it is saved.

    Attributes:
        episode: The episode in progress, as it began.
        earliest, latest: The range of its stamps.
        nbytes: The size of the ended events.
    """

    def __init__(self) -> None:
        self.episode: Episode | None = None
        self.earliest, self.latest = LATEST, EARLIEST
        self.nbytes = 0
        self._ended: dict[int, Episode] = {}
        self._parts: list[Ints] = []
        self._loose: list[Ints] = []
        self._loose_bytes = 0
        self._saved_in_progress = -1

    def add(self, event: Ints) -> None:
        """Take an event that has ended."""
        self._loose.append(event)
        self._loose_bytes += event.nbytes
        self.nbytes += event.nbytes
        if self._loose_bytes > _PART_BYTES:
            self._gather()

    def begin(self, episode: Episode) -> None:
        """Open an episode. The one before has been ended."""
        self.episode, self.earliest, self.latest = episode, LATEST, EARLIEST

    def end(self, next_event: int) -> None:
        """End the episode in progress, if any. One that never had an event is not kept."""
        if episode := self.so_far(next_event):
            self._ended[episode.id] = episode
        self.episode = None

    def so_far(self, next_event: int) -> Episode | None:
        """The episode in progress, once it has an event."""
        if not (began := self.episode) or next_event == began.first_event:
            return None
        return replace(
            began,
            start=self.earliest,
            end=self.latest,
            last_event=next_event - 1,
            event_count=began.event_count + next_event - began.first_event,
        )

    def find(self, key: int) -> Episode | None:
        """An episode that is in progress, as it began, or one that is unsaved."""
        return self.episode if self.episode and self.episode.id == key else self._ended.get(key)

    def amend(self, episode: Episode) -> None:
        """Take a new state of an episode that `find` gave, or that is in the file."""
        if self.episode and self.episode.id == episode.id:
            self.episode = episode
        else:
            self._ended[episode.id] = episode

    def unsaved(self, current: Ints | None, next_event: int) -> Unsaved:
        """A picture that later samples leave alone, given the event in progress."""
        if len(self._loose) > 1:
            self._loose = [_joined(self._loose)]
        newest = self._loose if current is None else [*self._loose, current]
        parts = [*self._parts, _joined(newest)] if newest else self._parts[:]
        episodes = dict(self._ended)
        if episode := self.so_far(next_event):
            episodes[episode.id] = episode
        return Unsaved(
            parts,
            episodes,
            int(parts[0][0, ID]) if parts else next_event,
            -1 if current is None else next_event - 1,
            self.episode.id if self.episode else -1,
        )

    def saved(self, unsaved: Unsaved) -> None:
        """Let go of what is now on disk in its final state."""
        if unsaved.parts:
            self._gather()
            first = unsaved.parts[-1][-1, ID] + (unsaved.in_progress < 0)
            self._keep([between(part, first, LATEST) for part in self._parts])
            self._saved_in_progress = unsaved.in_progress
        for key, episode in unsaved.episodes.items():
            if self._ended.get(key) is episode:
                del self._ended[key]

    def drop(self, ids: Ints) -> None:
        """Discard ended events. No batch is on its way to the file."""
        self._gather()
        doomed = [np.isin(part[:, ID], ids) for part in self._parts]
        for part, mask in zip(self._parts, doomed, strict=True):
            # The file counts one that it had in an older state.
            owners = part[mask & (part[:, ID] != self._saved_in_progress), EPISODE]
            for key, count in np.column_stack(np.unique(owners, return_counts=True)).tolist():
                if episode := self.find(key):
                    self.amend(replace(episode, event_count=episode.event_count - count))
        self._keep([part[~mask] for part, mask in zip(self._parts, doomed, strict=True)])

    def _gather(self) -> None:
        if self._loose:
            self._parts.append(_joined(self._loose))
            self._loose, self._loose_bytes = [], 0

    def _keep(self, parts: list[Ints]) -> None:
        self._parts = [part for part in parts if len(part)]
        self.nbytes = sum(part.nbytes for part in self._parts)


def _joined(parts: list[Ints]) -> Ints:
    if parts[0].shape[1] == parts[-1].shape[1]:
        return np.concatenate(parts)
    return joined(parts, width_of(parts[-1]))
