"""Events and episodes over time. Episodes lie end to end, since clocks pause and restart."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.limits import SECOND
from sdrn_memory.memory import EventTable
from sdrn_memory.report.overview import Overview
from sdrn_memory.report.plot import PALETTE, Axis, Figure
from sdrn_memory.report.times import is_date, moment, time_unit

LEFT, RIGHT, TOP, HEIGHT = 110, 1110, 36, 280
MOST_OWN_LANES = 160  # With more categories, neighbouring ids share a lane.
SHARED_LANES = 80
SHADES = 4


class EventGrid:
    """Counts the events in each cell of a grid, so that any number of them fits."""

    def __init__(self, overview: Overview) -> None:
        self._overview, episodes = overview, overview.episodes
        self._episode_ids = np.array([episode.id for episode in episodes], np.int64)
        self._by_id = np.argsort(self._episode_ids)
        self._starts = np.array([episode.start for episode in episodes], np.float64)
        lengths = np.array([episode.end - episode.start for episode in episodes], np.float64)
        self.recorded = float(lengths.sum())
        # The last sample of an event lasts about as long as any other.
        self._period = self.recorded / max(overview.info.samples - len(episodes), 1) or SECOND
        self._edges = np.concatenate([[0], np.cumsum(lengths + self._period)])
        self._shared = len(overview.table) > MOST_OWN_LANES
        self._lanes = SHARED_LANES if self._shared else len(overview.table)
        self._columns = 1000 if self._lanes <= 40 else 500
        self._changes = np.zeros((self._lanes, self._columns + 1), np.int64)

    def add(self, events: EventTable, rows: Ints) -> None:
        """Enter events, each in the lane of its category's row."""
        known = (rows >= 0) & np.isin(events.episodes, self._episode_ids)
        episodes = self._by_id[
            self._episode_ids.searchsorted(events.episodes[known], sorter=self._by_id)
        ]
        lanes = rows[known] * self._lanes // max(len(self._overview.table), 1)

        def column(stamps: Ints, later: float) -> Floats:
            elapsed: Floats = stamps[known] - self._starts[episodes] + self._edges[episodes] + later
            return elapsed * (self._columns / float(self._edges[-1]))

        first = column(events.starts, 0).round().clip(0, self._columns - 1).astype(np.int64)
        stop = column(events.ends, self._period).round().clip(first + 1, self._columns)
        np.add.at(self._changes, (lanes, first), 1)
        np.add.at(self._changes, (lanes, stop.astype(np.int64)), -1)

    def draw(self) -> Figure | None:
        """The figure, or None if no event was entered."""
        counts = self._changes.cumsum(axis=1)[:, :-1]
        if not counts.any():
            return None
        unit, length = time_unit(self._edges[-1] / SECOND)
        x = Axis(0, self._edges[-1] / SECOND / length, LEFT, RIGHT)
        heights = self._lane_heights()
        bottom = TOP + float(heights.sum())
        middles = np.round(bottom - heights.cumsum() + heights / 2, 1)
        size = len(self._overview.table)
        lanes = [
            self._overview.category(-(-lane * size // self._lanes))
            | {"y": float(middles[lane]), "height": round(float(height - (height > 5)), 1)}
            for lane, height in enumerate(heights)
        ]
        shades = np.ceil(SHADES * np.log1p(counts) / np.log1p(counts.max()))
        return {
            "x": x,
            "y": Axis(0, 1, round(bottom, 1), TOP),
            "ticks": [(at, f"{text} {unit}", self._date_at(at)) for at, text in x.ticks(125)],
            "column_width": (RIGHT - LEFT) / self._columns,
            "named": _spaced(lanes, 24 if self._shared else 11),
            "bars": [
                lane | {"shade": shade / SHADES, "path": path}
                for lane, row in zip(lanes, shades if self._shared else counts > 0, strict=True)
                for shade in range(1, SHADES + 1)
                if (path := _runs(row == shade))
            ],
            "shared": self._shared,
            **self._episode_strip(),
        }

    def _lane_heights(self) -> Floats:
        """In pixels. A large category gets a taller lane."""
        sizes = np.ones(self._lanes) if self._shared else np.sqrt(self._overview.table.counts)
        heights: Floats = HEIGHT * sizes / sizes.sum()
        return heights.clip(1.5, 20)

    def _episode_at(self, pixels: Floats) -> tuple[Ints, Floats]:
        """The index of the episode at each pixel, and the nanoseconds since it began."""
        elapsed = (pixels - LEFT) / (RIGHT - LEFT) * self._edges[-1]
        indices = self._edges[:-1].searchsorted(elapsed, "right") - 1
        return indices, elapsed - self._edges[indices]

    def _date_at(self, pixel: float) -> str:
        (index,), (elapsed,) = self._episode_at(np.array([pixel]))
        episode = self._overview.episodes[index]
        stamp = min(episode.start + int(elapsed), episode.end)
        return moment(stamp)[:19].replace("T", " ") if is_date(stamp) else ""

    def _episode_strip(self) -> Figure:
        """At most one episode for every two pixels, coloured by its label, or else its outcome."""
        episodes = self._overview.episodes
        names = Counter(episode.label or episode.outcome for episode in episodes)
        del names[""]
        common = [name for name, _ in names.most_common(len(PALETTE))]
        legend = dict(zip(common, PALETTE, strict=False))
        indices, _ = self._episode_at(np.arange(LEFT + 1, RIGHT, 2, dtype=np.float64))
        shown, firsts, widths = np.unique(indices, return_index=True, return_counts=True)
        strip = [
            {
                "episode": episodes[index],
                "x": LEFT + 2 * first,
                "width": 2 * width - (width > 1),
                "colour": legend.get(episodes[index].label or episodes[index].outcome),
            }
            for index, first, width in np.column_stack([shown, firsts, widths]).tolist()
        ]
        return {"strip": strip, "legend": legend}


def _spaced(lanes: list[Figure], pixels: int) -> list[Figure]:
    """The lanes whose names fit beside them, taking the tallest first."""
    named: list[Figure] = []
    for lane in sorted(lanes, key=lambda lane: (not lane["label"], -lane["height"])):
        if all(abs(lane["y"] - other["y"]) >= pixels for other in named):
            named.append(lane)
    return named


def _runs(filled: NDArray[np.bool_]) -> str:
    """A path with a line along each run of filled cells, in units of columns."""
    steps = np.diff(np.flatnonzero(np.diff(filled, prepend=False, append=False)), prepend=0)
    return "".join(f"m{gap} 0h{length}" for gap, length in steps.reshape(-1, 2).tolist())
