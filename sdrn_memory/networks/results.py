"""What a network hands out: the step of one sample, the table of categories, the stored state."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sdrn_memory.core.arrays import Floats, Ints, Mask
from sdrn_memory.core.channel import Channel
from sdrn_memory.networks.union_find import NO_MERGES

# A report is the fields of `arrays.REPORT` in their order, and then each channel's match.
_CATEGORY, _CELL, _IS_NEW, _RECOGNIZED, _NOVELTY, PENDING, _MATCHES = range(7)


class Grouping(NamedTuple):
    """A merge: from now on the absorbed ids resolve to the survivor."""

    survivor: int
    absorbed: tuple[int, ...]


class Split(NamedTuple):
    """A division: some of the parent's cells are now a category of their own."""

    parent: int
    child: int


class Regrouping(NamedTuple):
    """What a call did to the categories. The splits came first."""

    groupings: tuple[Grouping, ...] = ()
    splits: tuple[Split, ...] = ()


_NOTHING = Regrouping()


class Step:
    """What a network made of one sample."""

    __slots__ = ("_names", "_report", "category", "groupings", "splits")

    def __init__(
        self, report: list[float], names: tuple[str, ...], regrouping: Regrouping = _NOTHING
    ) -> None:
        self._report = report
        self._names = names
        self.category = int(report[_CATEGORY])
        """The category's id, or -1 if none shares a channel with the sample."""
        self.groupings, self.splits = regrouping

    @property
    def cell(self) -> int:
        """The cell that took the sample. `Network.categories_of` follows it through splits."""
        return int(self._report[_CELL])

    @property
    def is_new(self) -> bool:
        """Whether the category began with this sample."""
        return self._report[_IS_NEW] != 0

    @property
    def recognized(self) -> bool:
        """Whether the sample passed the match of a category that existed before it."""
        return self._report[_RECOGNIZED] != 0

    @property
    def novelty(self) -> float:
        """From 0 (familiar) to 1 (like nothing seen), before the sample was learned."""
        return self._report[_NOVELTY]

    @property
    def matches(self) -> dict[str, float]:
        """Each channel's match in [0, 1] with the nearest category, where both have the channel."""
        pairs = zip(self._names, self._report[_MATCHES:], strict=True)
        return {name: match for name, match in pairs if not math.isnan(match)}

    def _fields(self) -> dict[str, object]:
        names = (
            "category",
            "cell",
            "is_new",
            "recognized",
            "novelty",
            "matches",
            "groupings",
            "splits",
        )
        return {name: getattr(self, name) for name in names}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Step) and self._fields() == other._fields()

    def __repr__(self) -> str:
        return f"Step({', '.join(f'{key}={value!r}' for key, value in self._fields().items())})"


@dataclass(frozen=True)
class Categories:
    """One row per category, by rising id. A channel that a category never saw is NaN."""

    ids: Ints
    counts: Ints
    centres: dict[str, Floats]
    lows: dict[str, Floats]
    highs: dict[str, Floats]

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True)
class Cells:
    """One row per cell. A channel that a cell never saw is NaN, and a cell in no map has -1."""

    ids: Ints
    categories: Ints
    counts: Ints
    maps: Ints
    labelled: Mask  # Whether its category's label was given there.
    values: dict[str, Floats]


@dataclass(frozen=True)
class State:
    """All of a network (`complete`), or what has changed in it, as copies.

    To keep a stored state current: drop its rows if `complete`; then write `rows` by id, delete
    `removed`, add both kinds of merges, and write `labels`, where "" deletes one.
    """

    model: str
    settings: dict[str, Any]
    channels: tuple[Channel, ...]
    samples: int
    next_id: int
    vector: Floats  # What the model knows apart from its cells.
    ids: Ints  # Of the cells.
    rows: Floats
    removed: Ints  # Cells that were absorbed or forgotten.
    merges: Ints  # Rows of (absorbed, survivor); the survivor may itself be absorbed later.
    labels: dict[int, str]
    complete: bool
    cell_merges: Ints = field(default_factory=NO_MERGES.copy)
    next_cell: int = 0
    format: int = 2
