"""Samples become events. Nothing here touches the disk."""

from collections.abc import Callable, Sequence

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.jit import bind
from sdrn_memory.core.limits import KINDS
from sdrn_memory.memory.recording.columns import Columns
from sdrn_memory.memory.recording.cutting import (
    CHANNEL,
    NOISE_EVENTS,
    PLACE,
    SCAN,
    STATE,
    PerColumn,
    record_sample,
)
from sdrn_memory.memory.recording.noise import NO_NOISE, Noise, noise_in, only_visitors
from sdrn_memory.memory.storage.rows import CELL, COUNT, ID, features_of, no_rows, widened
from sdrn_memory.networks import Network, Step

_SAMPLES_BETWEEN_MEASURES = 512
_TIMES_AS_MANY_IN_DOUBT = 6
_NO_CATEGORY = -2


class Recorder:
    """Cuts a network's stream into events.

    Nothing that it has found out about the stream outlives `end_event`, so a memory that is
    closed and resumed has nothing to store for it.
    """

    def __init__(self, network: Network, column_names: Sequence[str], next_event: int) -> None:
        self._network = network
        # The event in progress, unless its count is 0, and the one that the kernel last ended.
        self._rows = no_rows(0, 2)
        self._rows[0, ID] = next_event
        self._states = np.zeros(1, STATE)
        self._channels = np.zeros(0, CHANNEL)
        self._per_column = PerColumn(*np.zeros((len(PerColumn._fields), 0)))
        self._kernel: Callable[..., bool] | None = None
        self._units_at = (-1, -1)
        self._arrange(column_names)
        self._start_afresh()

    @property
    def columns(self) -> Columns:
        """The layout of an event's features."""
        if self._network.channels is not self._arranged_for:
            self._arrange(list(self._columns.slices))
        return self._columns

    @property
    def next_event(self) -> int:
        """The lowest id that no event has had."""
        return int(self._rows[0, ID]) + bool(self._rows[0, COUNT])

    def units(self) -> Floats:
        """`Columns.units` of this instant. Callers leave the array as it is."""
        columns, instant = self.columns, (self._network.samples, self._network.revision)
        if instant != self._units_at:
            self._units, self._units_at = columns.units(self._network), instant
        return self._units

    def current(self) -> Ints | None:
        """A copy of the event in progress, if there is one."""
        return self._rows[:1].copy() if self._rows[0, COUNT] else None

    def warm_up(self) -> Callable[..., bool]:
        """Compile or load the kernel."""
        arrays = np.empty(0), self._channels, self._states, self._per_column, self._rows
        self._kernel = bind(record_sample, *arrays, 0, 0, 0, 0, 0)
        return self._kernel

    def skip_ids_to(self, next_event: int) -> None:
        """Go on from this id. No event is in progress."""
        self._rows[0, ID] = next_event

    def record(self, stamp: int, step: Step, episode: int) -> Ints | None:
        """Add the sample that the network has just learned. Gives the event that this ended."""
        network = self._network
        self._until_measure -= 1
        if self._until_measure < 0 or network.channels is not self._arranged_for:
            self._measure()
        if network.revision != self._revision:
            self._follow_categories()
        if not (self._kernel or self.warm_up())(
            network.packed, self._channels, self._states, self._per_column, self._rows,
            stamp, step.category, step.cell, episode, network.samples,
        ):  # fmt: skip
            return None
        self._latest.append(ended := self._rows[1:].copy())
        if not len(self._latest) % NOISE_EVENTS:
            self._look_for_noise()
        return ended

    def end_event(self) -> Ints | None:
        """End the event in progress and give it, if there is one."""
        self._start_afresh()
        return self._end()

    def pin(self) -> Ints | None:
        """End the event in progress at the latest place and scan, and give it, if there is one."""
        kept = features_of(self._rows)[0]
        for channel, place in zip(self._channels, self._columns.slices.values(), strict=True):
            if channel["seen"] and channel["kind"] in (PLACE, SCAN):
                kept[place] = self._per_column.previous[place]
        return self._end()

    def _arrange(self, earlier: Sequence[str]) -> None:
        """Follow a change in the network's channels."""
        network = self._network
        self._arranged_for = network.channels
        self._columns = columns = Columns(network, earlier)
        self._until_measure, self._units_at = 0, (-1, -1)
        self._latest: list[Ints] = []
        known = len(self._per_column.limits)
        self._rows = widened(self._rows, columns.width)
        self._per_column = PerColumn(
            *(np.pad(values, (0, columns.width - known)) for values in self._per_column)
        )
        self._channels = np.append(
            self._channels, np.zeros(len(columns.slices) - len(self._channels), CHANNEL)
        )
        sees = any(c.kind in ("scan", "embedding") and not c.retired for c in network.channels)
        for record, (name, place) in zip(self._channels, columns.slices.items(), strict=True):
            channel = columns.channels[name]
            record["kind"], record["source"] = KINDS.index(channel.kind), network.slices[name].start
            record["column"], record["size"] = place.start, place.stop - place.start
            record["measured"] = channel.axes or record["size"]
            record["turns"] = sees and record["size"] - record["measured"] in (2, 4, 6)

    def _start_afresh(self) -> None:
        self._until_measure, self._latest = 0, []
        self._allow_for(NO_NOISE)

    def _measure(self) -> None:
        """Take up the tolerances, which follow the network's ranges."""
        tolerances = self.columns.tolerances(self.units())
        limits, least, most, _, _ = self._per_column
        least[:] = tolerances**2
        np.maximum(least, np.minimum(limits, most), out=limits)
        self._until_measure = min(self._network.samples // 8, _SAMPLES_BETWEEN_MEASURES)

    def _follow_categories(self) -> None:
        """A grouping or a split is no change of category."""
        self._revision = self._network.revision
        cells = [self._rows[0, CELL]] if self._rows[0, COUNT] else []
        categories = self._network.categories_of(np.array([*self._wavering, *cells], np.int64))
        self._states["wavering"] = _NO_CATEGORY
        self._states["wavering"][0, : len(self._wavering)] = categories[: len(self._wavering)]
        if cells:
            self._states["category"] = categories[-1]

    def _look_for_noise(self) -> None:
        rows = np.concatenate(self._latest)
        categories = self._network.categories_of(rows[:, CELL])
        if self._channels["reach"].any() and only_visitors(rows, categories):
            self._latest = []  # They say nothing against the noise that was found.
            return
        noise = noise_in(rows, categories, self._channels, self._per_column.least)
        if noise.doubtful and len(rows) < _TIMES_AS_MANY_IN_DOUBT * NOISE_EVENTS:
            noise = NO_NOISE
        else:
            self._latest = []
        self._allow_for(noise)

    def _allow_for(self, noise: Noise) -> None:
        limits, least, most, squared_steps, _ = self._per_column
        self._channels["reach"], squared_steps[:] = noise.reaches, noise.squared_steps
        most[:] = squared_steps * np.repeat(self._channels["reach"], self._channels["size"])
        np.maximum(least, most, out=limits)
        self._wavering, self._revision = noise.wavering, -1

    def _end(self) -> Ints | None:
        ended = self.current()
        self._rows[0, ID], self._rows[0, COUNT] = self.next_event, 0
        return ended
