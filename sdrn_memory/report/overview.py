"""What the figures are drawn from: the categories, their tree, and one pass over the events."""

from collections.abc import Callable

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.memory import EventTable, Memory
from sdrn_memory.report.plot import PALETTE, Figure, hex_colour

_MOST_SAMPLED_EVENTS = 50_000
_MOST_SAMPLED_VALUES = 4_000_000


class Overview:
    """A memory at one instant. A category's row is its place in `table`.

    Attributes:
        largest: The rows, from the most samples to the fewest.
        event_counts: The number of events in each row.
        sampled_ids, sampled_rows, sampled_maps, sampled: A bounded random sample of the events.
    """

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self.info = memory.info()
        self.network = memory.network_copy()
        self.table = self.network.categories()
        self.tree = self.network.dendrogram()
        self.episodes = memory.episodes()
        self.largest = np.argsort(-self.table.counts, kind="stable")
        self.event_counts = np.zeros(len(self.table), np.int64)
        self.sampled_ids = self.sampled_rows = self.sampled_maps = np.empty(0, np.int64)
        self.sampled: dict[str, Floats] = {}

    def scan(self, visit: Callable[[EventTable, Ints], None]) -> None:
        """Count and sample the events, and show each batch with its rows to `visit`."""
        width = sum(centres.shape[1] for centres in self.table.centres.values())
        wanted = min(_MOST_SAMPLED_EVENTS, _MOST_SAMPLED_VALUES // max(width, 1))
        random = np.random.default_rng(0)
        maps = {episode.id: episode.map for episode in self.episodes}
        heads = [np.empty((0, 3), np.int64)]
        sampled = {name: [centres[:0]] for name, centres in self.table.centres.items()}
        for events in self._memory.event_tables():
            rows = self._rows_of(events.categories)
            visit(events, rows)
            self.event_counts += np.bincount(rows[rows >= 0], minlength=len(self.table))
            picked = (rows >= 0) & (random.random(len(rows)) * self.info.events < wanted)
            heads.append(np.column_stack([events.ids, rows, events.episodes])[picked])
            for name, parts in sampled.items():
                parts.append(events.features[name][picked])
        self.sampled_ids, self.sampled_rows, episodes = np.concatenate(heads).T
        self.sampled_maps = np.array([maps.get(key, 0) for key in episodes.tolist()], np.int64)
        self.sampled = {name: np.concatenate(parts) for name, parts in sampled.items()}

    def category(self, row: int) -> Figure:
        """What the page says of a category, wherever it appears."""
        key, group = int(self.table.ids[row]), int(self.tree.groups[row])
        return {
            "id": key,
            "label": self.network.label(key),
            "colour": hex_colour(key),
            "group": group,
            "group_colour": PALETTE[group % len(PALETTE)],
            "samples": int(self.table.counts[row]),
            "events": int(self.event_counts[row]),
        }

    def notable(self) -> list[int]:
        """The rows: those with a label first, then by size."""
        labelled = np.isin(self.table.ids[self.largest], list(self.network.labels()))
        rows: list[int] = self.largest[np.argsort(~labelled, kind="stable")].tolist()
        return rows

    def _rows_of(self, categories: Ints) -> Ints:
        """-1 for a category that was forgotten, or that is newer than our instant."""
        rows = self.table.ids.searchsorted(categories)
        return np.where(np.append(self.table.ids, -2)[rows] == categories, rows, -1)
