"""Filters made ready for one view."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from sdrn_memory.core.arrays import Ints, Mask
from sdrn_memory.core.limits import LATEST
from sdrn_memory.memory.storage.rows import ID

# A set of ids as rising edges: from the first up to the second, from the third up to the fourth...
ALL_IDS = np.array([0, LATEST], np.int64)


class Filter(NamedTuple):
    """One filter.

    `test` says which rows pass. The others spare reading: `seek` gives the highest id, up to a
    given one, that may pass, and `edges` a set that holds all indexed events that do.
    """

    test: Callable[[Ints], Mask]
    seek: Callable[[int], int] = int
    edges: Callable[[], Ints] = ALL_IDS.view


@dataclass(frozen=True)
class Choice:
    """Filters that an event must all pass, and the map that they name, if any."""

    filters: tuple[Filter, ...] = ()
    map: int | None = None

    def narrowed(self, by: Filter) -> "Choice":
        """This choice and one more filter."""
        return replace(self, filters=(*self.filters, by))

    def before(self, event: int) -> "Choice":
        """This choice among the events with lower ids."""
        return self.narrowed(
            Filter(
                lambda rows: rows[:, ID] < event,
                lambda upper: min(upper, event - 1),
                lambda: edges_of([(0, event - 1)]),
            )
        )

    def seek(self, upper: int) -> int:
        """The highest id up to `upper` that no filter rules out, or -1."""
        agreed = turn = 0
        while agreed < len(self.filters) and upper >= 0:
            found = min(upper, self.filters[turn % len(self.filters)].seek(upper))
            agreed = agreed + 1 if found == upper else 1
            upper, turn = found, turn + 1
        return upper

    def edges(self) -> Ints:
        """The set of indexed events that no filter rules out."""
        sets = [each.edges() for each in self.filters]
        return reduce(_intersection, sets) if sets else ALL_IDS

    def mask(self, rows: Ints) -> Mask:
        """Which rows pass."""
        passed = np.ones(len(rows), np.bool_)
        for each in self.filters:
            passed &= each.test(rows)
        return passed

    def passing(self, rows: Ints) -> Ints:
        """The rows that pass."""
        return rows[self.mask(rows)] if self.filters else rows


def edges_of(spans: Iterable[tuple[int, int]]) -> Ints:
    """The set of the ids in ranges [first, last] that do not overlap."""
    edges = [edge for first, last in sorted(spans) if first <= last for edge in (first, last + 1)]
    return np.array(edges, np.int64)


def _intersection(first: Ints, second: Ints) -> Ints:
    edges = np.union1d(first, second)
    inside = first.searchsorted(edges, "right") & second.searchsorted(edges, "right") & 1
    changes: Ints = edges[np.diff(inside, prepend=0) != 0]
    return changes
