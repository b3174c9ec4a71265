"""The part of a memory that is in RAM, and the path of a sample through it."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.errors import NotFoundError, ReadOnlyError
from sdrn_memory.core.limits import LATEST
from sdrn_memory.memory.recording.atlas import Atlas, new_origin
from sdrn_memory.memory.recording.attachments import Attachment, Attachments
from sdrn_memory.memory.recording.chronicle import Chronicle
from sdrn_memory.memory.recording.clock import AgeClock
from sdrn_memory.memory.recording.edits import REMOVED, corrected, tags_by_category
from sdrn_memory.memory.recording.events import Recorder
from sdrn_memory.memory.recording.journal import Journal, Unsaved
from sdrn_memory.memory.recording.moment import Moment
from sdrn_memory.memory.recording.pacing import Pacing
from sdrn_memory.memory.records import Episode, Event, Origin
from sdrn_memory.memory.storage.rows import (
    CELL,
    COUNT,
    ID,
    START,
    channels_in,
    joined,
    repacked,
    widened,
)
from sdrn_memory.memory.storage.store import Batch, Counters, Facts
from sdrn_memory.networks import Channel, Network, Regrouping, Step
from sdrn_memory.networks.packing import Sample

_PASSING_EVENTS = 64


class Live:
    """Owns the network and all that changes with it. Any thread may call any method.

    Attributes:
        has_news: Whether `take_news` has anything. It has events only if it `wants_events`.
        generation: See `Moment`.
    """

    def __init__(self, network: Network, facts: Facts, gap: int = LATEST, robot: str = "") -> None:
        self._lock = threading.RLock()
        self._gap, self._robot = gap, robot
        self._closed = ""
        self._news: list[Event | Regrouping] = []
        self.learning = self.has_news = False
        self.wants_events: Callable[[], object] = bool
        self.generation = 0
        self.pacing = Pacing()
        self.load(network, facts)

    def load(self, network: Network, facts: Facts) -> None:
        """Become the state of a file."""
        with self._lock:
            counters = facts.counters
            self.network, self._facts, self._next_episode = network, facts, counters.next_episode
            self._recorder = Recorder(network, facts.columns, counters.next_event)
            self._chronicle = Chronicle(network, counters.changes, counters.groupings)
            self._atlas = Atlas(network, facts.maps, facts.map, self._robot)
            self._journal, self._attachments = Journal(), Attachments()
            self._clock = AgeClock(facts.clock)
            self._passer: Recorder | None = None
            self._passing: deque[Ints] = deque(maxlen=_PASSING_EVENTS - 1)
            self._derived: dict[str, Any] = {}
            self._last_stamp: int | None = None
            self._last_cell = self._interrupted = -1
            self._saved_positions: dict[str, Floats] = {}
            self._batch_lost = self._is_recorded = False
            self.generation += 1
            self.pacing.start_afresh()

    @contextmanager
    def paused(self) -> Iterator[Network]:
        """The network, while samples and changes wait; ValueError once the memory is closed."""
        with self._lock:
            if self._closed:
                raise ValueError(self._closed)
            yield self.network

    def close(self, message: str) -> None:
        """Refuse samples, changes and questions from now on."""
        with self._lock:
            self._closed, self.learning = message, False

    def moment(self) -> Moment:
        """This instant."""
        with self._lock:
            if self._closed:
                raise ValueError(self._closed)
            network, recorder = self.network, self._recorder
            current = self._passer.current() if self._passer else None
            return Moment(
                network.model,
                network.channels,
                recorder.columns,
                recorder.units(),
                network.filing(),
                network.labels(),
                self.facts(),
                self._robot,
                self._chronicle.unsaved[:],
                self._journal.unsaved(recorder.current(), recorder.next_event),
                self._attachments.unsaved(),
                [] if current is None else [*self._passing, current],
                self.generation,
                self._derived,
            )

    def facts(self) -> Facts:
        """All but the network and the events, as of now."""
        with self._lock:
            network, chronicle = self.network, self._chronicle
            counters = Counters(
                network.samples,
                len(network),
                network.cell_count,
                chronicle.groupings,
                chronicle.saved + len(chronicle.unsaved),
                network.next_id,
                self._recorder.next_event,
                self._next_episode,
            )
            return replace(
                self._facts,
                counters=counters,
                columns=list(self._recorder.columns.slices),
                maps=self._atlas.maps(),
                map=network.map,
                clock=self._clock.believed,
            )

    @property
    def groupings(self) -> int:
        """How many groupings and splits there have been."""
        return self._chronicle.groupings

    @property
    def now(self) -> int | None:
        """The time by which events age."""
        return self._clock.now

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

    def take_news(self) -> list[Event | Regrouping]:
        """The events that have ended, and what calls did to the categories, in their order."""
        with self._lock:
            news, self._news, self.has_news = self._news, [], False
            return news

    def set_learning(self, learning: bool) -> None:
        """A pause in learning is a break in time."""
        with self._changing():
            if self.learning and not learning:
                self._break()
            if learning:
                self._passer = None
            self.learning = learning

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

    def annotate(self, words: tuple[str, ...]) -> None:
        """Put words on the event in progress, or on the first of an episode just begun."""
        with self._changing():
            if self._recorder.current() is None:
                if not (self.learning and self._journal.episode):
                    raise NotFoundError("no event is being recorded, so there is none to annotate")
                self._attachments.add(self._recorder.next_event, words)
            else:
                self._attach(words, None, None)

    def set_label(self, category: int | None, label: str) -> int:
        """Name a category, by default the present one, and give its id."""
        with self._changing() as network:
            present = int(network.categories_of(np.array([self._last_cell]))[0])
            if category is None and present < 0:
                raise NotFoundError("there is no present category: no sample has arrived yet")
            category = present if category is None else category
            is_here = network.resolve(category) == present
            category, tags = network.resolve(given := category), self._facts.label_tags
            replaced = tags_by_category(tags, network).get(category, ())
            network.set_label(given, label, self._last_cell if is_here and present >= 0 else None)
            tags = tags | dict.fromkeys(replaced, REMOVED)
            if label:
                tags[str(new_origin())] = category
            stamps = self._label_stamps()
            if label and is_here and self._is_recorded and self._last_stamp is not None:
                stamps[label] = self._last_stamp
                if any(channel.axes for channel in network.channels):
                    self._take(self._recorder.pin())
            self.amend_facts(label_stamps=stamps, label_tags=tags)
            return category

    def regroup(self, change: Callable[[Network], Regrouping]) -> Regrouping:
        """Let a call change the categories, and enter and announce what it did."""
        with self._changing() as network:
            self._chronicle.note(
                self._last_stamp or self._clock.believed or 0, done := change(network)
            )
            self.announce(done)
            return done

    def announce(self, regrouping: Regrouping) -> None:
        """Add to the news."""
        with self._lock:
            if regrouping.groupings or regrouping.splits:
                self._news.append(regrouping)
                self.has_news = True

    def declare(self, channel: Channel) -> None:
        """See `Network.declare`."""
        with self._changing() as network:
            network.declare(channel)

    def set_aside(self, name: str) -> str:
        """See `Network.set_aside`. The channel's past in the events goes by the new name too."""
        with self._changing() as network:
            self._take(self._recorder.end_event())
            facts, retired = self.facts(), network.set_aside(name)
            columns = [retired if each == name else each for each in facts.columns]
            self._recorder = Recorder(network, columns, facts.counters.next_event)
            layouts = {retired if key == name else key: each for key, each in facts.layouts.items()}
            self.amend_facts(layouts=layouts)
            self._atlas.rename(name, retired)
            self._passer, self._derived = None, {}
            return retired

    def amend_facts(self, **fields: Any) -> None:
        """Replace some of the `Facts` that only callers change."""
        with self._lock:
            self._facts = replace(self._facts, **fields)
            self.pacing.touch()

    def discard_current(self, test: Callable[[Ints], Any]) -> None:
        """End the event in progress, unannounced, if it passes a test of rows."""
        with self._lock:
            if (current := self._recorder.current()) is not None and test(current)[0]:
                self._recorder.end_event()
                self._journal.add(current)
                self.pacing.touch()

    def forget(
        self, ids: Ints, maps: list[int], cells: Ints, categories: list[int], kept: list[Ints]
    ) -> None:
        """Discard ended events, the last positions in maps, and categories.

        The cells become what the kept events make them. No batch is on its way to the file.
        """
        with self._changing() as network:
            columns, before = self._recorder.columns, network.categories(()).ids
            rows = joined(kept, columns.width)
            network.forget(categories)
            packed = repacked(rows, columns.slices, network.slices)
            network.relearn(cells, rows[:, CELL].copy(), packed, rows[:, COUNT].copy())
            ended = np.setdiff1d(before, network.categories(()).ids).tolist()
            self._chronicle.note_forgotten(self._last_stamp or self._clock.believed or 0, ended)
            self.amend_facts(label_stamps=self._label_stamps())
            self._journal.drop(ids)
            self._attachments.drop(set(ids.tolist()))
            for key in maps:
                self._atlas.clear(key)
            self._passer = None
            self.pacing.note_backlog(self.backlog_bytes)

    def touch(self) -> None:
        """Note that there is something to save soon."""
        with self._lock:
            self.pacing.touch()

    def is_due(self) -> bool:
        """Whether the changes should be saved now. Those of a parked robot can wait."""
        with self._lock:
            if self._atlas.has_left(self._saved_positions):
                self.pacing.touch()
            return self.pacing.is_due()

    @property
    def backlog_bytes(self) -> int:
        """The size of the ended events that are waiting, with their words and pictures."""
        return self._journal.nbytes + self._attachments.backlog_bytes

    def take_batch(self, *, complete: bool = False, events: bool = True) -> Batch:
        """What changed since the last batch, which was saved or lost; or the whole network."""
        with self._lock:
            changes = self.network.take_changes()
            if (complete or self._batch_lost) and not changes.complete:
                changes = self.network.state()
            unsaved, attached = Unsaved([], {}, 0, -1, -1), tuple[Attachment, ...]()
            if events:
                unsaved = self._journal.unsaved(self._recorder.current(), self._recorder.next_event)
                attached = self._attachments.unsaved()
            self._batch_lost = True  # Until it is saved.
            self.pacing.note_batch(whole=events)
            self._saved_positions = dict(self._atlas.positions)
            nbytes = changes.rows.nbytes + events * self.backlog_bytes
            return Batch(
                changes, self.facts(), self._chronicle.unsaved[:], unsaved, attached, nbytes
            )

    def saved(self, batch: Batch) -> None:
        """Let go of what the last batch put on disk."""
        with self._lock:
            self._journal.saved(batch.unsaved)
            self._attachments.saved(batch.attachments)
            self._chronicle.let_go(len(batch.history))
            self.pacing.note_saved()
            self._batch_lost = False
            self.pacing.note_backlog(self.backlog_bytes)

    @contextmanager
    def _changing(self) -> Iterator[Network]:
        with self.paused() as network:
            yield network
            self.pacing.touch()

    def _label_stamps(self) -> dict[str, int]:
        named = set(self.network.labels().values())
        return {text: stamp for text, stamp in self._facts.label_stamps.items() if text in named}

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

    def _attach(
        self, words: tuple[str, ...], pictures: Mapping[str, bytes] | None, sample: Sample | None
    ) -> None:
        before = self._attachments.backlog_bytes
        self._attachments.add(self._recorder.next_event - 1, words, pictures, sample)
        if self._attachments.backlog_bytes > before:
            self.pacing.touch()
            self.pacing.note_backlog(self.backlog_bytes)

    def _take(self, ended: Ints | None) -> None:
        """Keep and announce an event that has ended."""
        if ended is None:
            return
        self._journal.add(ended)
        self.pacing.touch()
        self.pacing.note_backlog(self.backlog_bytes)
        if self.wants_events():
            network, attached, columns = self.network, self._attachments, self._recorder.columns
            key, episode, _, start, end, count = ended[0, : COUNT + 1].tolist()
            category = int(network.categories_of(ended[:, CELL])[0])
            self._news.append(
                Event(
                    *(key, category, network.label(category) if category >= 0 else ""),
                    *(episode, start, end, count),
                    channels_in(widened(ended, columns.width).copy(), columns.slices)[0],
                    *(False, network.map, self._robot),
                    *(attached.words_of(key), attached.has_picture(key)),
                )
            )
            self.has_news = True
