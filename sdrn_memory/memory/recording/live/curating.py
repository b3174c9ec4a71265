"""What callers do to categories, channels and past events."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Ints
from sdrn_memory.core.errors import NotFoundError
from sdrn_memory.memory.recording.atlas import new_origin
from sdrn_memory.memory.recording.edits import REMOVED, tags_by_category
from sdrn_memory.memory.recording.events import Recorder
from sdrn_memory.memory.recording.live.state import LiveState
from sdrn_memory.memory.storage.rows import (
    CELL,
    COUNT,
    joined,
    repacked,
)
from sdrn_memory.networks import Channel, Network, Regrouping


class LiveCurating(LiveState):
    """The part of `Live` that names, regroups and forgets."""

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

    def _label_stamps(self) -> dict[str, int]:
        named = set(self.network.labels().values())
        return {text: stamp for text, stamp in self._facts.label_stamps.items() if text in named}
