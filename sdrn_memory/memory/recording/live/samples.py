"""The path of a sample, and of its words and pictures."""

from collections.abc import Mapping

from sdrn_memory.core.errors import NotFoundError
from sdrn_memory.memory.recording.events import Recorder
from sdrn_memory.memory.recording.live.episodes import LiveEpisodes
from sdrn_memory.memory.storage.rows import (
    ID,
    START,
)
from sdrn_memory.networks import Step
from sdrn_memory.networks.packing import Sample


class LiveSamples(LiveEpisodes):
    """The part of `Live` that learns and records."""

    def observe(
        self,
        stamp: int,
        sample: Sample,
        words: tuple[str, ...],
        pictures: Mapping[str, bytes] | None,
        late: bool,
    ) -> Step:
        """Learn a sample and record it, or only recognise it."""
        with self._lock:
            if not (self.learning and self.pacing.has_room):
                return self._recognise(stamp, sample, late)
            step = self.network.learn_one(sample)
            journal, recorder = self._journal, self._recorder
            if step.is_new or step.groupings or step.splits:
                self._chronicle.note(stamp, step)
            if not late:
                last, self._last_stamp, self._last_cell = self._last_stamp, stamp, step.cell
                if last is not None and not -self._gap <= stamp - last <= self._gap:
                    self._break()
                self._is_recorded = True
                self._clock.tick(stamp)
                self._atlas.follow(sample)
            if words and (current := recorder.current()) is not None:
                key, start = current[0, [ID, START]].tolist()
                if self._attachments.is_news(key, stamp - start, words):
                    self._take(recorder.end_event())
            episode = journal.episode or self._begin_episode("", marked=False)
            if (ended := recorder.record(stamp, step, episode.id)) is not None:
                self._take(ended)
            if stamp < journal.earliest:
                journal.earliest = stamp
            if stamp > journal.latest:
                journal.latest = stamp
            if words or pictures:
                self._attach(words, pictures, sample)
            self.pacing.count_sample()
            return step

    def set_learning(self, learning: bool) -> None:
        """A pause in learning is a break in time."""
        with self._changing():
            if self.learning and not learning:
                self._break()
            if learning:
                self._passer = None
            self.learning = learning

    def annotate(self, words: tuple[str, ...]) -> None:
        """Put words on the event in progress, or on the first of an episode just begun."""
        with self._changing():
            if self._recorder.current() is None:
                if not (self.learning and self._journal.episode):
                    raise NotFoundError("no event is being recorded, so there is none to annotate")
                self._attachments.add(self._recorder.next_event, words)
            else:
                self._attach(words, None, None)

    def _recognise(self, stamp: int, sample: Sample, late: bool) -> Step:
        if self._closed:
            raise ValueError(self._closed)
        step = self.network.predict_one(sample)
        if not late:
            self._last_cell, self._is_recorded = step.cell, False
            self._atlas.follow(sample)
        if not self.learning and self.network.slices:
            if not self._passer:
                self._passer = Recorder(self.network, list(self._recorder.columns.slices), 0)
                self._passing.clear()
            if (ended := self._passer.record(stamp, step, -1)) is not None:
                self._passing.append(ended)
        if self._atlas.positions:
            self.pacing.note_change()
        return step

    def _attach(
        self, words: tuple[str, ...], pictures: Mapping[str, bytes] | None, sample: Sample | None
    ) -> None:
        before = self._attachments.backlog_bytes
        self._attachments.add(self._recorder.next_event - 1, words, pictures, sample)
        if self._attachments.backlog_bytes > before:
            self.pacing.touch()
            self.pacing.note_backlog(self.backlog_bytes)
