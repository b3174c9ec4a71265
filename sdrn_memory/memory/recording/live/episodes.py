"""Beginning and ending episodes, and changing maps, which does so too."""

from dataclasses import replace
from typing import Any

from sdrn_memory.core.errors import NotFoundError, ReadOnlyError
from sdrn_memory.memory.recording.atlas import new_origin
from sdrn_memory.memory.recording.edits import corrected
from sdrn_memory.memory.recording.live.state import LiveState
from sdrn_memory.memory.records import Episode, Origin


class LiveEpisodes(LiveState):
    """The part of `Live` that marks episodes and maps."""

    def begin_episode(self, label: str) -> int:
        """End the episode in progress, and begin a marked one."""
        with self._changing():
            if not self.learning:
                raise ReadOnlyError("learning is off, so no episode can be recorded or marked")
            self._end_episode()
            self._interrupted = -1
            return self._begin_episode(label, marked=True).id

    def attempt(self) -> int:
        """The id of the marked episode that is under way, or that a jump or a new map cut short."""
        with self._changing():
            if (episode := self._journal.episode) and episode.marked:
                return episode.id
            if self._interrupted < 0:
                raise NotFoundError(
                    "no marked episode is in progress. One that a restart cut short can be given "
                    "its outcome with set_episode"
                )
            return self._interrupted

    def end_episode(self) -> None:
        """End the episode in progress, if any."""
        with self._changing():
            self._end_episode()
            self._interrupted = -1

    def interrupt_episode(self) -> None:
        """End the episode in progress unasked, unless it has no events yet."""
        with self._changing():
            if episode := self._journal.so_far(self._recorder.next_event):
                self._interrupted = episode.id if episode.marked else self._interrupted
                self._end_episode()

    def amend_episode(self, key: int, stored: Episode | None, **texts: Any) -> bool:
        """Change an episode that is in RAM, or else the `stored` one. False if there is neither."""
        with self._changing():
            if episode := self._journal.find(key) or stored:
                self._journal.amend(replace(episode, **texts))
                self.amend_facts(corrections=corrected(self._facts.corrections, episode, texts))
            return episode is not None

    def begin_map(self, frame: str) -> int:
        """Put the samples to come in a new map."""
        with self._changing():
            self.enter_map(key := self._atlas.add(frame))
            return key

    def enter_map(self, key: int) -> None:
        """Put the samples to come in a map, and in an episode of their own."""
        with self._changing():
            if (key := self._atlas.checked(key)) != self.network.map:
                self.interrupt_episode()
                if episode := self._journal.episode:
                    self._journal.amend(replace(episode, map=key))
                self._atlas.enter(key)
                self._passer, self._last_cell = None, -1

    def _begin_episode(self, label: str, marked: bool) -> Episode:
        if not self._facts.origin:
            self._facts = replace(self._facts, origin=new_origin())
        key, first = self._next_episode, self._recorder.next_event
        self._next_episode += 1
        place = self.network.map, self._robot, Origin(self._facts.origin, key, first)
        self._journal.begin(episode := Episode(key, label, "", 0, 0, first, 0, 0, marked, *place))
        self.pacing.touch()
        return episode

    def _end_episode(self) -> None:
        self._take(self._recorder.end_event())
        self._journal.end(self._recorder.next_event)

    def _break(self) -> None:
        """A break in time ends the event, and the episode unless it is marked."""
        if self._journal.episode and self._journal.episode.marked:
            self._take(self._recorder.end_event())
        else:
            self._end_episode()
