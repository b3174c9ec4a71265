"""What a memory holds in RAM, and how it is handed to questions and to the file."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.limits import LATEST
from sdrn_memory.memory.recording.atlas import Atlas
from sdrn_memory.memory.recording.attachments import Attachment, Attachments
from sdrn_memory.memory.recording.chronicle import Chronicle
from sdrn_memory.memory.recording.clock import AgeClock
from sdrn_memory.memory.recording.events import Recorder
from sdrn_memory.memory.recording.journal import Journal, Unsaved
from sdrn_memory.memory.recording.moment import Moment
from sdrn_memory.memory.recording.pacing import Pacing
from sdrn_memory.memory.records import Event
from sdrn_memory.memory.storage.rows import (
    CELL,
    COUNT,
    channels_in,
    widened,
)
from sdrn_memory.memory.storage.store import Batch, Counters, Facts
from sdrn_memory.networks import Network, Regrouping

_PASSING_EVENTS = 64


class LiveState:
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

    def take_news(self) -> list[Event | Regrouping]:
        """The events that have ended, and what calls did to the categories, in their order."""
        with self._lock:
            news, self._news, self.has_news = self._news, [], False
            return news

    def announce(self, regrouping: Regrouping) -> None:
        """Add to the news."""
        with self._lock:
            if regrouping.groupings or regrouping.splits:
                self._news.append(regrouping)
                self.has_news = True

    def amend_facts(self, **fields: Any) -> None:
        """Replace some of the `Facts` that only callers change."""
        with self._lock:
            self._facts = replace(self._facts, **fields)
            self.pacing.touch()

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
