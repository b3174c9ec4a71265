"""A copy of a memory that is being rewritten, to take the original's place all at once."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from sdrn_memory.core.arrays import Ints
from sdrn_memory.core.limits import LATEST
from sdrn_memory.memory.recall.choice import Choice
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.recording.chronicle import Chronicle
from sdrn_memory.memory.recording.columns import Columns
from sdrn_memory.memory.recording.live import Live
from sdrn_memory.memory.records import Episode
from sdrn_memory.memory.storage import attachments, blocks, episodes, index_tables, store
from sdrn_memory.memory.storage.database import Connection
from sdrn_memory.memory.storage.rows import (
    EPISODE,
    FEATURES,
    FIRST_SAMPLE,
    ID,
    features_of,
    no_rows,
    repacked,
)
from sdrn_memory.memory.storage.store import Facts
from sdrn_memory.networks import Network, Regrouping

_SWEEP_BYTES = 1 << 30


class Draft:
    """Change the `network`, assign new `facts`, and add or change events.

    Attributes:
        kept: The name that the original will have.
        regroupings: What `note` was told.
    """

    def __init__(self, db: Connection, network: Network, facts: Facts, kept: Path) -> None:
        self._db, self.network, self.facts, self.kept = db, network, facts, kept
        self._chronicle = Chronicle(network, facts.counters.changes, facts.counters.groupings)
        self.regroupings: list[Regrouping] = []

    def view(self) -> View:
        """The draft as it is now."""
        return View(Live(self.network, self.facts).moment(), self._db)

    def note(self, regrouping: Regrouping) -> None:
        """Enter in the history what a call on the network did, new categories included."""
        self._chronicle.note(self.facts.clock or 0, regrouping)
        self.regroupings.append(regrouping)

    def append(
        self, source: View, episode: Episode, change: Callable[[Ints], None], map: int
    ) -> int:
        """Copy a stretch of an episode with its words and pictures, and give its number of events.

        `change` gives each part of its rows our cells, in place. They are in the source's layout.
        """
        counters, columns = self.facts.counters, Columns(self.network, self.facts.columns)
        key, shift = counters.next_episode, counters.next_event - episode.first_event
        count = 0
        for theirs in events_in(source, episode):
            change(theirs := theirs.copy())
            rows = no_rows(columns.width, len(theirs))
            rows[:, :FEATURES] = theirs[:, :FEATURES]
            features_of(rows)[:] = repacked(theirs, source.columns.slices, columns.slices)
            rows[:, ID], rows[:, EPISODE], rows[:, FIRST_SAMPLE] = theirs[:, ID] + shift, key, -1
            blocks.append(self._db, [rows])
            attachments.copy(source.db, self._db, {k: k + shift for k in theirs[:, ID].tolist()})
            count += len(rows)
        first, last = episode.first_event + shift, episode.last_event + shift
        ours = replace(
            episode, id=key, first_event=first, last_event=last, event_count=count, map=map
        )
        episodes.write(self._db, [ours])
        writer, _, start = episode.origin
        self.facts = replace(
            self.facts.having(writer, start, start + last + 1 - first),
            counters=counters._replace(next_episode=key + 1, next_event=last + 1),
            columns=list(columns.slices),
        )
        return count

    def change_events(self, choice: Choice, change: Callable[[Ints], None]) -> None:
        """Let `change` alter the features and cells of the events that pass, in place."""
        view = self.view()
        for span in list(view.spans(choice)):
            rows = view.between(*span)
            if (mask := choice.mask(rows)).any():
                change(chosen := rows[mask])
                rows[mask] = chosen
                blocks.overwrite(self._db, rows)
        index_tables.drop(self._db, 0, LATEST)
        while index_tables.sweep(self._db, _SWEEP_BYTES):
            pass

    def change_episodes(self, change: Callable[[Episode], Episode]) -> None:
        """Let `change` give each episode another label, outcome or map."""
        episodes.write(self._db, [change(episode) for episode, _ in episodes.read(self._db)])

    def finish(self) -> None:
        """Store the network and the facts."""
        history = np.array(self._chronicle.unsaved, np.int64)
        counters = self.facts.counters._replace(
            changes=store.append_log(self._db, "history", history),
            groupings=self._chronicle.groupings,
        )
        live = Live(self.network, replace(self.facts, counters=counters))
        store.write(self._db, live.take_batch(complete=True), closed=True)


def events_in(view: View, episode: Episode) -> Iterator[Ints]:
    """The events from an episode's first to its last, in parts by rising id."""
    first, last = episode.first_event, episode.last_event
    if first <= last:
        spans = blocks.spans(view.db, view.width, last, partial(blocks.down_to, first))
        parts = (view.between(max(low, first), high) for low, high in reversed(list(spans)))
        yield from filter(len, parts)
