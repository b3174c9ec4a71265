"""Samples become events and episodes. Nothing here touches the disk."""

from dataclasses import dataclass, replace

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.jit import inline_kernel, lean_kernel, sum_kernel
from sdrn_memory.memory.recording.columns import TOLERANCE, Columns
from sdrn_memory.memory.records import Episode
from sdrn_memory.memory.storage.rows import (
    CATEGORY,
    COUNT,
    END,
    EPISODE,
    FEATURES,
    ID,
    START,
    features_of,
    no_rows,
    width_of,
)

_BUFFER_WORDS = 1 << 15

# The kernel's integers. The event in progress is row _ROW of the buffer, unless its count is 0.
_ROW, _VOTES, _STAY, _QUIET, _EPISODE_START, _EPISODE_END, _RECENT = range(7)
_RECENT_CATEGORIES = 4
# Its vectors: 1/tolerance², the last sample, the noise's variance, and the mean of the stay.
_PRECISION, _PREVIOUS, _NOISE, _ANCHOR = range(4)
# For each channel: where it is in a packed sample and in a row, and its samples in this event.
_SOURCE, _COLUMN, _SIZE, _SEEN = range(4)

# After this many samples in one spot, what still varies is noise, however large it is. A change
# of category sets that count back, so it is reached only where such changes are rare.
_PARKED_SAMPLES = 200
_CHANGE_COST = 20
# Noise is taken to reach 5 standard deviations, and is averaged over about 32 samples.
_NOISE_REACH_SQUARED = 25.0
_NOISE_SAMPLES = 32
# What varies by more than 2 tolerances from sample to sample is not noise on a boundary.
_CALM_SQUARED = 4.0


@sum_kernel
def _departures(
    packed: Floats, plan: Ints, vectors: Floats, mean: Floats
) -> tuple[float, float, float, bool]:
    """max over channels of mean((x − μ)²/tolerance²), from the event and, less noise, the stay.

    Also the like measure of the noise, and whether the sample is within its reach of the event.
    """
    from_event, from_stay, loudest, within_noise = 0.0, 0.0, 0.0, True
    for c in range(len(plan)):
        source, column, size = plan[c, _SOURCE], plan[c, _COLUMN], plan[c, _SIZE]
        if np.isnan(packed[source]) or plan[c, _SEEN] == 0:
            continue
        x, mu = packed[source:], mean[column:]
        precision, variance = vectors[_PRECISION, column:], vectors[_NOISE, column:]
        anchor = vectors[_ANCHOR, column:]
        drift, reach, shift = 0.0, 0.0, 0.0
        for j in range(size):
            noise = _NOISE_REACH_SQUARED * variance[j] * precision[j]
            drift += (x[j] - mu[j]) ** 2 * precision[j]
            reach += noise
            shift += (x[j] - anchor[j]) ** 2 * precision[j] / (1.0 + noise)
        from_event = max(from_event, drift / size)
        from_stay = max(from_stay, shift / size)
        loudest = max(loudest, reach / (_NOISE_REACH_SQUARED * size))
        within_noise &= drift <= reach + 1e-6 * size
    return from_event, from_stay, loudest, within_noise


@inline_kernel
def _average(mean: Floats, x: Floats, count: int) -> None:
    """μ += (x − μ)/n, whatever μ was before the first."""
    rate = 1 / count
    for j in range(len(x)):
        mean[j] = x[j] if count == 1 else mean[j] + rate * (x[j] - mean[j])


@inline_kernel
def _absorb(packed: Floats, plan: Ints, vectors: Floats, mean: Floats, stay: int) -> None:
    """Average x into the event and the stay, and ½(x − previous x)² into the noise."""
    for c in range(len(plan)):
        source, column, size = plan[c, _SOURCE], plan[c, _COLUMN], plan[c, _SIZE]
        if np.isnan(packed[source]):
            continue
        plan[c, _SEEN] += 1
        x, previous = packed[source : source + size], vectors[_PREVIOUS, column:]
        anchor, variance = vectors[_ANCHOR, column:], vectors[_NOISE, column:]
        in_stay = 1 if np.isnan(anchor[0]) else stay
        if in_stay > 1:
            rate = 1 / min(in_stay, _NOISE_SAMPLES)
            for j in range(size):
                variance[j] += rate * (0.5 * (x[j] - previous[j]) ** 2 - variance[j])
        _average(mean[column:], x, plan[c, _SEEN])
        _average(anchor, x, in_stay)
        _average(previous, x, 1)


@lean_kernel
def record_sample(
    packed: Floats, plan: Ints, vectors: Floats, state: Ints, rows: Ints, stamp: int, category: int
) -> int:
    """Add a sample to the event in progress, or to a new one. Gives the finished rows' number."""
    row = rows[state[_ROW]]
    recent = False
    for i in range(_RECENT, len(state)):
        recent |= state[i] == category
    if row[COUNT] == 0:
        state[_STAY] = state[_QUIET] = 0
    else:
        mean = row[FEATURES:].view(np.float64)
        drift, shift, noise, within_noise = _departures(packed, plan, vectors, mean)
        crossed, on_boundary = category != row[CATEGORY], recent and noise <= _CALM_SQUARED
        changed = crossed and not (on_boundary and within_noise)
        # Early in a stay, the noise is not known well enough to tell a move by.
        if shift > 1.0 and (changed or state[_STAY] >= _NOISE_SAMPLES):
            state[_STAY] = state[_QUIET] = 0
        quiet = state[_QUIET] + (-_CHANGE_COST if changed else 1)
        state[_QUIET] = min(max(quiet, 0), 4 * _PARKED_SAMPLES)
        if changed or (drift > 1.0 and state[_QUIET] < _PARKED_SAMPLES):
            state[_ROW] += 1
            following = rows[state[_ROW]]
            following[ID], following[EPISODE], following[COUNT] = row[ID] + 1, row[EPISODE], 0
            row = following
    mean = row[FEATURES:].view(np.float64)
    if row[COUNT] == 0:
        row[START], row[END], state[_VOTES] = stamp, stamp, 0
        mean[:] = np.nan
        plan[:, _SEEN] = 0
    if not recent:
        for i in range(len(state) - 1, _RECENT, -1):
            state[i] = state[i - 1]
        state[_RECENT] = category
    # On a boundary, the event belongs to the category that most of its samples fell in.
    if state[_VOTES] == 0:
        row[CATEGORY] = category
    state[_VOTES] += 1 if category == row[CATEGORY] else -1
    row[COUNT] += 1
    row[START], row[END] = min(row[START], stamp), max(row[END], stamp)
    state[_EPISODE_START] = min(state[_EPISODE_START], stamp)
    state[_EPISODE_END] = max(state[_EPISODE_END], stamp)
    state[_STAY] += 1
    _absorb(packed, plan, vectors, mean, state[_STAY])
    return int(state[_ROW])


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


class Recorder:
    """Cuts the stream into events and episodes, and holds them until they are saved.

    An event ends when the category changes, or when a channel moves further from the event's
    mean than the tolerance. Noise does neither: not on the boundary of two categories, nor
    after a long stay in one spot.
    """

    def __init__(self, next_event: int, next_episode: int) -> None:
        self.next_episode = next_episode
        self.in_episode = False
        self.marked = False
        self.backlog_bytes = 0
        self.finished = 0
        self._episode: Episode | None = None
        self._ended: dict[int, Episode] = {}
        self._parts: list[Ints] = []
        self._state = np.full(_RECENT + _RECENT_CATEGORIES, -1, np.int64)
        self._state[_ROW] = 0
        self._plan = np.zeros((0, 4), np.int64)
        self._vectors = np.zeros((4, 0))
        self._rows = no_rows(0, 2)
        self._rows[0, ID] = next_event

    @property
    def next_event(self) -> int:
        """The lowest id that no event has had."""
        row = self._rows[self.finished]
        return int(row[ID]) + bool(row[COUNT])

    @property
    def open_episode(self) -> int:
        """The id of the episode in progress, or -1."""
        return self._episode.id if self._episode else -1

    def arrange(self, columns: Columns, sources: dict[str, slice]) -> None:
        """Follow a change in the channels. `sources` places them in a packed sample."""
        self._set_aside()
        known, rows = width_of(self._rows), self._rows
        self._rows = no_rows(columns.width, 2 + _BUFFER_WORDS // (FEATURES + columns.width))
        features_of(self._rows)[0] = np.nan
        self._rows[0, : FEATURES + known] = rows[0, :-1]
        plan = np.zeros((len(columns.slices), 4), np.int64)
        plan[: len(self._plan)] = self._plan
        for line, (name, place) in zip(plan, columns.slices.items(), strict=True):
            line[:_SEEN] = sources[name].start, place.start, place.stop - place.start
        vectors = np.zeros((4, columns.width))
        vectors[_ANCHOR] = np.nan
        vectors[:, :known] = self._vectors
        self._plan, self._vectors = plan, vectors

    def skip_ids_to(self, next_event: int, next_episode: int) -> None:
        """Go on from these ids. No event is in progress or unsaved."""
        self._rows[self.finished, ID], self.next_episode = next_event, next_episode

    def measure_by(self, units: Floats) -> None:
        """Take up the length of each column's unit."""
        self._vectors[_PRECISION] = (TOLERANCE * units) ** -2.0

    def record(self, packed: Floats, stamp: int, category: int) -> Ints | None:
        """Add a sample to the open episode. Gives the event that this ended, if any."""
        finished = record_sample(
            packed, self._plan, self._vectors, self._state, self._rows, stamp, category
        )
        return None if finished == self.finished else self._note_finished()

    def regroup(self, survivor: int, absorbed: tuple[int, ...]) -> None:
        """Follow a grouping, which is no change of category."""
        if self._rows[self.finished, CATEGORY] in absorbed:
            self._rows[self.finished, CATEGORY] = survivor
        for i in range(_RECENT, len(self._state)):
            if self._state[i] in absorbed:
                self._state[i] = survivor

    def end_event(self) -> Ints | None:
        """End the event in progress and give it, if there is one."""
        row = self._rows[self.finished]
        if not row[COUNT]:
            return None
        self._state[_ROW] += 1
        self._rows[self.finished + 1, :FEATURES] = row[ID] + 1, row[EPISODE], 0, 0, 0, 0
        return self._note_finished()

    def begin_episode(self, label: str, marked: bool) -> int:
        """Open an episode. The one before has been ended."""
        number, first = self.next_episode, self.next_event
        self.next_episode += 1
        self._episode = Episode(number, label, "", 0, 0, first, first - 1, 0)
        self.in_episode, self.marked = True, marked
        self._rows[self.finished, EPISODE] = number
        self._state[_EPISODE_START] = np.iinfo(np.int64).max
        self._state[_EPISODE_END] = np.iinfo(np.int64).min
        return number

    def end_episode(self, outcome: str = "", label: str = "") -> Ints | None:
        """End the open episode, if any, and give the event that ends with it."""
        if episode := self.episode_so_far():
            if episode.event_count:
                label = label or episode.label
                self._ended[episode.id] = replace(episode, outcome=outcome, label=label)
            self._episode, self.in_episode, self.marked = None, False, False
        return self.end_event()

    def episode_so_far(self) -> Episode | None:
        """The open episode."""
        if not (opened := self._episode):
            return None
        first, stop = opened.first_event, self.next_event
        start, end = self._state[_EPISODE_START:_RECENT].tolist()
        return Episode(opened.id, opened.label, "", start, end, first, stop - 1, stop - first)

    def unsaved(self) -> Unsaved:
        """A picture that later samples leave alone."""
        in_progress = bool(self._rows[self.finished, COUNT])
        latest = self._rows[: self.finished + in_progress].copy()
        parts = [*self._parts, latest] if len(latest) else [*self._parts]
        episodes = dict(self._ended)
        if (episode := self.episode_so_far()) and episode.event_count:
            episodes[episode.id] = episode
        return Unsaved(
            parts,
            episodes,
            int(parts[0][0, ID]) if parts else self.next_event,
            int(latest[-1, ID]) if in_progress else -1,
            self.open_episode,
        )

    def saved(self, unsaved: Unsaved) -> None:
        """Let go of what is now on disk in its final state."""
        if unsaved.parts:
            last = unsaved.parts[-1][-1, ID]
            keep_from = last if unsaved.in_progress >= 0 else last + 1
            self._set_aside()
            self._parts = [
                part[max(0, keep_from - part[0, ID]) :]
                for part in self._parts
                if part[-1, ID] >= keep_from
            ]
            self.backlog_bytes = sum(part.nbytes for part in self._parts)
        for number in unsaved.episodes.keys() - {unsaved.open_episode}:
            del self._ended[number]

    def _note_finished(self) -> Ints:
        self.finished += 1
        if self.finished + 1 < len(self._rows):
            return self._rows[self.finished - 1 : self.finished].copy()
        self._set_aside()
        return self._parts[-1][-1:]

    def _set_aside(self) -> None:
        """Move the finished rows out of the buffer."""
        if self.finished:
            self._parts.append(self._rows[: self.finished].copy())
            self.backlog_bytes += self._parts[-1].nbytes
            self._rows[0] = self._rows[self.finished]
            self._state[_ROW] = self.finished = 0
