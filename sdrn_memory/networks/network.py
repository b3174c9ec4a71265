"""What all networks share: learning and predicting through their kernels, and their settings."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.channel import Channel
from sdrn_memory.core.checks import integer, number
from sdrn_memory.core.jit import bind
from sdrn_memory.networks.catalogue import Catalogue, sized_like
from sdrn_memory.networks.hierarchy.dendrogram import Dendrogram, Fields, build_dendrogram
from sdrn_memory.networks.packing import Packer, Sample, count_rows
from sdrn_memory.networks.results import Categories, Grouping, Regrouping, Step
from sdrn_memory.networks.table import (
    CHANNEL,
    COUNT,
    ID,
    IS_NEW,
    MATCHES,
    MERGES,
    REFUSED,
    SIZE,
    Arrays,
)

Kernel = Callable[[Arrays, Floats, int, Ints], int]

CATEGORY_LIMIT = 10_000_000


class Network(Catalogue):
    """Sorts samples into categories as they come. Not thread-safe: lock, or work on a `copy`.

    A sample maps channel names to vectors; a channel that is missing or None is absent. Bad input
    raises ValueError and changes nothing.
    """

    def __init__(self, channels: Sequence[Channel], vigilance: float, max_categories: int) -> None:
        self.vigilance = number("vigilance", vigilance, 0, 1)
        self.max_categories = integer("max_categories", max_categories, 1, CATEGORY_LIMIT)
        self._last_id = np.empty(1, np.int64)
        self._learn: Kernel | None = None
        self._predict: Kernel | None = None
        super().__init__(channels)

    @abstractmethod
    def _kernels(self) -> tuple[Kernel, Kernel]:
        """The model's uses of `learn_rows` and `predict_rows`."""

    @abstractmethod
    def _boxes(self, blocks: Floats, channel: Any) -> tuple[Floats, Floats, Floats]:
        """Centres, lows and highs from a channel's block of each row."""

    @abstractmethod
    def _ranges(self) -> Floats:
        """The unit of each dimension of a packed sample."""

    def _options(self) -> list[float]:
        """The model's settings for its kernels, which find them from OPTIONS_HEADER on."""
        return []

    def _rate(self, channel: Channel) -> float:
        """The learning rate for the channel's record."""
        return 0.0

    def _scratch(self, capacity: int, width: int) -> tuple[Floats, NDArray[np.float32]]:
        """`work` and the two-dimensional `cache`, for so many rows and values in a sample."""
        return np.zeros(width), np.zeros((0, 0), np.float32)

    def _derive(self) -> None:
        """Fill `work` and `cache` from the rows and the state, whenever the arrays are new."""

    def settings(self) -> dict[str, Any]:
        return {"vigilance": self.vigilance, "max_categories": self.max_categories}

    def warm_up(self) -> None:
        """Compile or load the kernels now, so that the first sample does not wait for it."""
        self._bound()

    def learn_one(self, sample: Sample) -> Step:
        """Assign a sample to a category, which learns from it, or start a new one."""
        packer = self._packer
        learn = self._learn or self._bound()[0]
        if learn(self._net, packer.buffer, packer.fill(sample), self._last_id) == REFUSED:
            parts = packer.checked(sample)
            self._take_sizes(parts)
            absent = self._packer.write(parts, self.packed)
            learn(self._net, self._packer.buffer, absent, self._last_id)
        report = self._net.report.tolist()
        if report[IS_NEW] or report[MERGES]:
            return Step(report, self._names, _groupings(self._settle()))
        return Step(report, self._names)

    def predict_one(self, sample: Sample) -> Step:
        """The nearest category, and whether the sample matches it. Changes nothing."""
        packer = self._packer
        predict = self._predict or self._bound()[1]
        if predict(self._net, packer.buffer, packer.fill(sample), self._last_id) == REFUSED:
            absent = packer.write(packer.checked(sample), packer.packed)
            predict(self._net, packer.buffer, absent, self._last_id)
        return Step(self._net.report.tolist(), self._names)

    def learn_many(self, samples: Sample) -> Ints:
        """`learn_one` for each row in turn. The ids are those given on arrival: see `resolve`."""
        parts = self._packer.checked_many(samples)
        ids = np.empty(count_rows(parts), np.int64)
        if len(ids):
            self._take_sizes(parts)
        learn, _ = self._bound()
        for rows, packed, absent in self._packer.chunks(parts):
            done = 0
            while done < len(packed):
                try:
                    done += learn(self._net, packed[done:], absent, ids[rows][done:])
                finally:  # Ctrl-C arrives as the kernel returns; the ledger must still follow.
                    self._settle()
        return ids

    def predict_many(self, samples: Sample) -> Ints:
        """The nearest category of each row, or -1 if there is none. Changes nothing."""
        parts = self._packer.checked_many(samples)
        ids = np.empty(count_rows(parts), np.int64)
        for rows, packed, absent in self._packer.chunks(parts):
            self._predict_chunk(packed, absent, ids[rows])
        return ids

    def _predict_chunk(self, packed: Floats, absent: int, ids: Ints) -> None:
        self._bound()[1](self._net, packed, absent, ids)

    @property
    def slices(self) -> dict[str, slice]:
        """Where each channel of known size lies in a packed sample."""
        return self._packer.slices

    @property
    def packed(self) -> Floats:
        """The sample last given to `learn_one` or `predict_one`; the next one overwrites it."""
        return self._packer.packed

    def pack(self, sample: Sample) -> Floats:
        """A checked sample as one new vector, NaN where absent, without the unsized channels."""
        packed = np.empty(self._packer.width)
        self._packer.write(self._packer.checked(sample), packed)
        return packed

    def declare(self, channel: Channel) -> None:
        """Give a channel of unknown size this one's size, and its resolution unless it has one."""
        self._replace_channels([sized_like(self._packer.channel(channel.name), channel)])

    def tune(
        self, vigilance: float | None = None, weights: Mapping[str, float] | None = None
    ) -> Regrouping:
        """Change the vigilance or some channels' weights, for the samples to come."""
        vigilance = self.vigilance if vigilance is None else number("vigilance", vigilance, 0, 1)
        tuned = {
            name: replace(self._packer.channel(name), weight=weight)
            for name, weight in (weights or {}).items()
        }
        channels = tuple(tuned.get(channel.name, channel) for channel in self.channels)
        _total_weight(channels)
        self.vigilance = vigilance
        self._rebuild(channels)
        return Regrouping()

    def categories(self, channels: Sequence[str] | None = None) -> Categories:
        """Every category's id, sample count, centre and box, in the channels' own units.

        `channels` names those whose centres and boxes are wanted; by default, all.
        """
        wanted = self._names if channels is None else channels
        for name in wanted:
            self._packer.channel(name)
        order = np.argsort(self._rows[:, ID])
        starts, _ = self._block_starts(self.channels)
        centres, lows, highs = {}, {}, {}
        for index, (name, record) in enumerate(zip(self._names, self._net.channels, strict=True)):
            if record["size"] and name in wanted:
                blocks = self._rows[order, starts[index] : starts[index + 1]]
                centres[name], lows[name], highs[name] = self._boxes(blocks, record)
        ids, counts = (self._rows[order, column].astype(np.int64) for column in (ID, COUNT))
        return Categories(ids, counts, centres, lows, highs)

    def ranges(self) -> dict[str, Floats]:
        """M: what each dimension's differences are divided by. 0 where nothing has varied yet."""
        ranges = self._ranges()
        return {name: ranges[part].copy() for name, part in self.slices.items()}

    def dendrogram(self, samples: Sample | None = None) -> Dendrogram:
        """A tree over the categories, by the samples' shared activation or else by their boxes."""
        parts = None if samples is None else self._packer.checked_many(samples)
        return build_dendrogram(self._fields(), parts)

    def _fields(self) -> Fields:
        """How the categories respond to samples, for the dendrogram."""
        return Fields(self.categories(), self.channels, self.ranges())

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_learn": None, "_predict": None}

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self)} categories over {', '.join(self._names)}>"

    def _bound(self) -> tuple[Kernel, Kernel]:
        if self._learn is None or self._predict is None:
            arguments = (self._net, np.empty((1, 1)), 0, self._last_id)
            self._learn, self._predict = (bind(each, *arguments) for each in self._kernels())
        return self._learn, self._predict

    def _settle(self) -> Ints:
        """Collect the kernel's merges, and leave room for one more category."""
        merges = self._collect()
        if len(self) == len(self._net.rows):
            self._rebuild(self.channels)
        return merges

    def _take_sizes(self, parts: Mapping[str, Floats]) -> None:
        if len(self.slices) < len(self.channels):
            self._replace_channels(
                [
                    replace(self._packer.channel(name), size=part.shape[-1])
                    for name, part in parts.items()
                    if name not in self.slices
                ]
            )

    def _replace_channels(self, replacements: Sequence[Channel]) -> None:
        by_name = {channel.name: channel for channel in replacements}
        channels = tuple(by_name.get(channel.name, channel) for channel in self.channels)
        if channels != self.channels:
            self._resize(self.channels, channels, self._rows, self._net.state)
            self._everything_changed = True

    def _rebuild(self, channels: tuple[Channel, ...]) -> None:
        changed = self._net.changed[: len(self)]
        self._install(channels, self._rows, self._net.state)
        self._net.changed[: len(changed)] = changed

    def _install(self, channels: tuple[Channel, ...], rows: Floats, state: Floats) -> None:
        total_weight = _total_weight(channels)
        if channels != getattr(self, "channels", None):
            self._packer = Packer(channels)
        self.channels = channels
        self._names = tuple(channel.name for channel in channels)
        row_starts, state_starts = self._block_starts(channels)
        records = np.zeros(len(channels), CHANNEL)
        hints = np.zeros((2, self._packer.width))
        for index, channel in enumerate(channels):
            part = self.slices.get(channel.name, slice(0, 0))
            records[index] = (
                part.start,
                channel.size or 0,
                row_starts[index],
                state_starts[index],
                channel.weight / total_weight,
                self.vigilance if channel.vigilance is None else channel.vigilance,
                self._rate(channel),
            )
            if channel.size:
                hints[0, part], hints[1, part] = channel.resolution or 0, channel.scale or 0
        capacity = max(len(rows), min(2 * len(rows) + 15, self.max_categories)) + 1
        work, cache = self._scratch(capacity, self._packer.width)
        self._net = Arrays(
            rows=np.zeros((capacity, row_starts[-1])),
            state=state,
            channels=records,
            hints=hints,
            options=np.array([self.max_categories, *self._options()], np.float64),
            report=np.zeros(MATCHES + len(channels)),
            merges=np.zeros((2 * capacity, 2), np.int64),
            changed=np.zeros(capacity, np.bool_),
            work=work,
            cache=cache,
        )
        self._net.rows[: len(rows)] = rows
        state[SIZE] = len(rows)
        self._derive()


def _total_weight(channels: Sequence[Channel]) -> float:
    total = sum(channel.weight for channel in channels)
    if total == 0:
        raise ValueError("at least one channel needs a weight above 0")
    return total


def _groupings(merges: Ints) -> tuple[Grouping, ...]:
    """One sample's merges, gathered under the ids that outlived them all."""
    absorbed_by: dict[int, tuple[int, ...]] = {}
    for absorbed, survivor in merges.tolist():
        inherited = absorbed_by.pop(absorbed, ())
        absorbed_by[survivor] = (*absorbed_by.get(survivor, ()), absorbed, *inherited)
    return tuple(Grouping(key, tuple(sorted(ids))) for key, ids in absorbed_by.items())
