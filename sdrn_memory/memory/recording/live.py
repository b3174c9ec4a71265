"""The part of a memory that is in RAM, and the path of a sample through it."""

import threading
import time
from array import array
from collections import defaultdict
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.memory.recording.columns import Columns
from sdrn_memory.memory.recording.recorder import Recorder
from sdrn_memory.memory.records import History
from sdrn_memory.memory.storage.store import RESERVED_IDS, Batch, Counters, Facts
from sdrn_memory.networks import Channel, Network, Step
from sdrn_memory.networks.packing import Sample

MAX_BACKLOG_BYTES = 16 << 20

_SAMPLES_BETWEEN_MEASURES = 512


class Live:
    """The network and the recorder, which change together. Callers hold `lock`."""

    def __init__(self, network: Network, facts: Facts) -> None:
        self.lock = threading.RLock()
        self.network = network
        self.recorder = Recorder(facts.counters.next_event, facts.counters.next_episode)
        self.layouts = facts.layouts
        self.groupings = facts.counters.groupings
        # The ids that each survivor has absorbed, since asking the network means a search.
        self._absorbed: defaultdict[int, array[int]] = defaultdict(lambda: array("q"))
        for absorbed, survivor in network.merges().items():
            self._absorbed[survivor].append(absorbed)
        self.history: list[tuple[int, int, int, int]] = []
        # Events that have ended and are still to be announced.
        self.ended: list[Ints] = []
        # Counts the times that events were removed, so that caches can tell.
        self.removals = 0
        # How many ids a writer that did not close the file may have handed out beyond it.
        self.unsaved_ids = 0
        # When the oldest change that no batch has taken was made, on the monotonic clock.
        self.changed_at: float | None = None
        # Whether a thread is working on the file.
        self.writing = False
        self.on_change: Callable[[], None] = lambda: None
        self.on_backlog: Callable[[], None] = lambda: None
        self._last_stamp: int | None = None
        self._stamp_before: int | None = None
        self._allowance = RESERVED_IDS
        self._allowance_at_batch = RESERVED_IDS
        self._announced_ids = network.next_id
        self._until_measure = 0
        self._measured: tuple[object, ...] = ()
        self._arrange(facts.columns)

    @property
    def has_room(self) -> bool:
        """Whether another sample can be learned before the file has caught up."""
        return self._allowance > 0 and self.recorder.backlog_bytes < MAX_BACKLOG_BYTES

    @property
    def now(self) -> int | None:
        """The present by the stream's clock, which one wild stamp does not move."""
        if self._last_stamp is None or self._stamp_before is None:
            return None
        return min(self._last_stamp, self._stamp_before)

    @property
    def columns(self) -> Columns:
        """The layout of an event's features."""
        if self.network.slices is not self._sources:
            self._arrange(list(self._columns.slices))
        return self._columns

    def channel(self, name: str) -> Channel:
        """The channel of that name."""
        channels = {channel.name: channel for channel in self.network.channels}
        if not isinstance(name, str) or name not in channels:
            raise ValueError(f"unknown channel {name!r:.60}; there are {list(channels)}")
        return channels[name]

    def units(self) -> Floats:
        """The length that counts as 1 in each column. Callers leave the array as it is."""
        state = (self.network.samples, self.network.channels)
        if state != self._measured:
            self._units, self._measured = self.columns.units(self.network), state
        return self._units

    def learn(self, stamp: int, sample: Sample, gap: int) -> Step:
        """Learn a sample and record it. A step in time of more than `gap` ns is a break."""
        network, recorder = self.network, self.recorder
        step = network.learn_one(sample)
        self._allowance -= 1
        self._until_measure -= 1
        if self._until_measure < 0 or network.slices is not self._sources:
            recorder.measure_by(self.units())
            self._until_measure = min(network.samples // 8, _SAMPLES_BETWEEN_MEASURES)
        if step.groupings or step.is_new:
            self._note_categories(stamp, step)
        last = self._last_stamp
        if last is not None and not -gap <= stamp - last <= gap:
            self.split()
        if not recorder.in_episode:
            recorder.begin_episode("", marked=False)
        self._stamp_before, self._last_stamp = last, stamp
        if (ended := recorder.record(network.packed, stamp, step.category)) is not None:
            self.ended.append(ended)
            if recorder.backlog_bytes > MAX_BACKLOG_BYTES // 4 and not self.writing:
                self.on_backlog()
        if self.changed_at is None:
            self.touch()
        return step

    def split(self) -> None:
        """A break in time ends the event, and the episode unless it is marked."""
        if self.recorder.marked:
            self.end_event()
        else:
            self.end_episode()

    def end_event(self) -> None:
        """End the event in progress, if any."""
        self._note_ended(self.recorder.end_event())

    def end_event_if(self, test: Callable[[Ints], NDArray[np.bool_]]) -> None:
        """End the event in progress, unannounced, if it passes a test of rows."""
        unsaved = self.recorder.unsaved()
        if unsaved.in_progress >= 0 and test(unsaved.parts[-1][-1:])[0]:
            self.recorder.end_event()
            self.touch()

    def end_episode(self, outcome: str = "", label: str = "") -> None:
        """End the episode in progress, if any."""
        self._note_ended(self.recorder.end_episode(outcome, label))

    def survivors(self, categories: list[int]) -> set[int]:
        """What the ids resolve to, less the forgotten."""
        return set(self.network.resolve_many(categories).tolist()) - {-1} if categories else set()

    def aliases(self, categories: list[int]) -> Ints:
        """Every id that resolves like one of these, in rising order."""
        survivors = self.survivors(categories)
        ids = array("q", survivors)
        for survivor in survivors & self._absorbed.keys():
            ids.extend(self._absorbed[survivor])
        return np.sort(np.asarray(ids, np.int64))

    def forget(self, categories: list[int]) -> None:
        """Remove the categories that the ids resolve to."""
        survivors = self.survivors(categories)
        self.network.forget(survivors)
        instant = (self.network.samples, self._last_stamp or 0)
        self.history += [(*instant, category, History.FORGOTTEN) for category in survivors]
        self.touch()

    def skip_past(self, used: Counters) -> None:
        """Hand out no id that `used` has, nor any that was handed out before a crash."""
        margin, self.unsaved_ids = self.unsaved_ids, 0
        own = self.counters()
        self.network.skip_ids_to(max(used.next_category, own.next_category + margin))
        self._announced_ids = self.network.next_id
        self.recorder.skip_ids_to(
            max(used.next_event, own.next_event + margin),
            max(used.next_episode, own.next_episode + margin),
        )
        self.groupings = max(self.groupings, used.groupings)

    def await_writer(self) -> None:
        """Learn nothing until a batch is saved: before that, a crash would leave no trace."""
        self._allowance = 0
        self.touch()

    def touch(self) -> None:
        """Note that there is something to save."""
        if self.changed_at is None:
            self.changed_at = time.monotonic()
            self.on_change()

    def counters(self) -> Counters:
        """The totals and next ids of this instant."""
        network, recorder = self.network, self.recorder
        return Counters(
            network.samples,
            len(network),
            self.groupings,
            network.next_id,
            recorder.next_event,
            recorder.next_episode,
        )

    def take_batch(self, *, complete: bool = False) -> Batch:
        """What changed since the last batch, which must have been saved; or the whole network."""
        changes = self.network.take_changes()
        if complete and not changes.complete:
            changes = self.network.state()
        facts = Facts(self.counters(), list(self.columns.slices), dict(self.layouts))
        self.changed_at = None
        self._allowance_at_batch = self._allowance
        return Batch(changes, facts, self.recorder.unsaved(), self.history[:])

    def saved(self, batch: Batch) -> None:
        """Let go of what the last batch put on disk."""
        self.recorder.saved(batch.unsaved)
        del self.history[: len(batch.history)]
        self._allowance += RESERVED_IDS - self._allowance_at_batch

    def _arrange(self, earlier: list[str]) -> None:
        self._sources = self.network.slices
        self._columns = Columns(self.network, earlier)
        self.recorder.arrange(self._columns, self._sources)
        self._until_measure, self._measured = 0, ()

    def _note_ended(self, event: Ints | None) -> None:
        if event is not None:
            self.ended.append(event)
        self.touch()

    def _note_categories(self, stamp: int, step: Step) -> None:
        network = self.network
        instant = (network.samples, stamp)
        # A category that was grouped at its birth is known only by having been issued.
        newest = network.next_id - 1
        if newest >= self._announced_ids:
            self.history.append((*instant, newest, History.BORN))
            self._announced_ids = newest + 1
        for survivor, absorbed in step.groupings:
            self.groupings += 1
            self.history += [(*instant, category, survivor) for category in absorbed]
            for category in absorbed:
                self._absorbed[survivor].append(category)
                self._absorbed[survivor].extend(self._absorbed.pop(category, ()))
            self.recorder.regroup(survivor, absorbed)
