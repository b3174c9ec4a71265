"""The index for recall by cue, which lives in the file.

Consecutive events form a run. A run has a tree (see `tree.py`) for each channel, and one for
all that are not embeddings. New events form small runs, which merge into larger ones.
"""

import zlib
from functools import partial

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.channel import Channel
from sdrn_memory.core.errors import DamagedError
from sdrn_memory.core.limits import EARLIEST, LATEST, MAX_CHANNELS
from sdrn_memory.memory.recall.cue import point_scales, point_size, points
from sdrn_memory.memory.recall.index.tree import FAR, Shape, Singles, build_tree
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.recording.columns import Columns
from sdrn_memory.memory.storage import blocks, index_tables
from sdrn_memory.memory.storage.index_tables import Built, Run
from sdrn_memory.memory.storage.rows import END, ID, START, features_of

JOINT_TREE = MAX_CHANNELS

# Until they make a run, events are read in full by every search.
_LEAST_RUN_EVENTS = 64
_MOST_RUN_EVENTS = 1 << 16
# A run is built in RAM, from this many float32.
_MOST_RUN_VALUES = 1 << 24
_LEAST_COARSE_SIZE = 64


def usable_runs(view: View) -> list[Run]:
    """The runs that were built for the channels as they are now, oldest events first."""

    def read() -> list[Run]:
        stored = index_tables.runs(view.db)
        kinds = {width: _kinds(view.columns, width) for width in {run.width for run in stored}}
        return [run for run in stored if run.kinds == kinds[run.width]]

    return view.latest("runs", (index_tables.version(view.db), view.columns), read)


def gaps(stored: list[Run], last: int) -> list[tuple[int, int]]:
    """The ranges of ids up to `last` that no run covers."""
    firsts = [0, *(run.last + 1 for run in stored)]
    lasts = [*(run.first - 1 for run in stored), last]
    return [(a, min(b, last)) for a, b in zip(firsts, lasts, strict=True) if a <= min(b, last)]


def during(view: View, since: int, until: int) -> list[tuple[int, int]]:
    """Ranges of ids that hold the indexed events which overlap a range of time."""
    runs, spans = usable_runs(view), []
    zone_maps: dict[int, Ints] = view.derived("zone maps", dict)
    for run in runs:
        if since <= run.earliest and run.latest <= until:
            spans.append((run.first, run.last))
        elif since <= run.latest and run.earliest <= until:
            if (zones := zone_maps.get(run.id)) is None:
                for gone in set(zone_maps) - {each.id for each in runs}:
                    zone_maps.pop(gone, None)
                zones = zone_maps[run.id] = blocks.zone_map(view.db, run.first, run.last)
            firsts, lasts, earliest, latest = zones
            if (low := latest.searchsorted(since)) < (
                high := earliest.searchsorted(until, "right")
            ):
                spans.append(
                    (max(int(firsts[low]), run.first), min(int(lasts[high - 1]), run.last))
                )
    return spans


def trees(columns: Columns, width: int) -> dict[int, list[Channel]]:
    """The number and the channels of each tree in a run of that width."""
    channels = [columns.channels[n] for n, place in columns.slices.items() if place.stop <= width]
    found = {number: [channel] for number, channel in enumerate(channels)}
    joint = [channel for channel in channels if channel.kind != "embedding"]
    return found | {JOINT_TREE: joint} if len(joint) > 1 else found


def shape_of(channels: list[Channel]) -> Shape:
    """That of the tree which holds these channels."""
    size = sum(map(point_size, channels))
    return Shape(size, channels[0].kind == "embedding" and size >= _LEAST_COARSE_SIZE)


def next_run(view: View, upto: int, most_bytes: float | None = None) -> Run | None:
    """The events that should be indexed next, with the runs that they swallow.

    None once the events up to the id `upto` need nothing more. A run takes about `most_bytes` in
    the file at most, unless that is less than the least run.
    """
    if not (shapes := [*map(shape_of, trees(view.columns, view.width).values())]):
        return None
    most = min(_MOST_RUN_EVENTS, _MOST_RUN_VALUES // sum(shape.size for shape in shapes))
    if most_bytes is not None:
        event_bytes = sum(shape.event_bytes for shape in shapes)
        most = min(most, max(int(most_bytes // event_bytes), _LEAST_RUN_EVENTS))
    stored, most_blocks = usable_runs(view), -(-most // blocks.events_per_block(view.width))
    for first, limit in gaps(stored, view.last_saved):
        if first > upto:
            break
        last, events = index_tables.unindexed(view.db, first, limit, most_blocks)
        if not events or (events < _LEAST_RUN_EVENTS and limit == view.last_saved):
            continue
        for run in reversed([run for run in stored if run.last < first]):
            if run.events > 2 * events or run.events + events > most:
                break
            first, events = run.first, events + run.events
        return Run(0, first, min(last, limit), events, view.width, _kinds(view.columns, view.width))
    return None


def build(view: View, run: Run, stop: Ints) -> Built | None:
    """Make a run's trees; None if `stop[0]` was set meanwhile."""
    room = blocks.count_around(view.db, run.first, run.last)
    coordinates = {name: _Coordinates(view, c, room) for name, c in view.columns.channels.items()}
    heads, start = np.empty((room, END + 1), np.int64), room
    for first, last in blocks.spans(
        view.db, view.width, run.last, partial(blocks.down_to, run.first)
    ):
        if stop[0]:
            return None
        rows = view.between(max(first, run.first), last)
        if (start := start - len(rows)) < 0:
            raise DamagedError("it has more events than its table of blocks says")
        heads[start : start + len(rows)] = rows[:, : END + 1]
        for name, place in view.columns.slices.items():
            coordinates[name].put(start, features_of(rows)[:, place])
    built, heads = {}, heads[start:]
    for number, channels in trees(view.columns, run.width).items():
        if stop[0]:
            return None
        parts = [coordinates[channel.name] for channel in channels]
        built[number] = _tree(parts, start, heads[:, ID])
    earliest, latest = heads[:, START].min(initial=LATEST), heads[:, END].max(initial=EARLIEST)
    return Built(run._replace(events=len(heads), earliest=int(earliest), latest=int(latest)), built)


class _Coordinates:
    """A channel's points in the coordinates of a run's trees."""

    def __init__(self, view: View, channel: Channel, room: int) -> None:
        self.channel, self.scales = channel, point_scales(view, channel)
        self.origin = np.zeros(len(self.scales))
        self.values: Singles = np.empty((room, len(self.scales)), np.float32)
        self._has_origin = False

    def put(self, start: int, values: Floats) -> None:
        found = points(self.channel, values)
        # An origin among the data keeps map coordinates precise in float32.
        if not self._has_origin and len(some := found[~np.isnan(found[:, 0])][:9]):
            self.origin, self._has_origin = np.sort(some, axis=0)[len(some) // 2], True
        with np.errstate(over="ignore"):
            found = (found - self.origin) * self.scales
        self.values[start : start + len(found)] = found.clip(-FAR, FAR, out=found)


def _tree(parts: list[_Coordinates], start: int, ids: Ints) -> tuple[Ints, Ints, Ints]:
    """The events of a leaf have the same channels, and the same states."""
    values = [part.values[start:] for part in parts]
    absent = np.column_stack([np.isnan(each[:, 0]) for each in values])
    states = [v for v, part in zip(values, parts, strict=True) if part.channel.kind == "discrete"]
    members = np.flatnonzero(~absent.all(axis=1))
    groups = np.zeros(len(members), np.int64)
    if len(parts) > 1 or states:
        for column in np.nan_to_num(np.hstack([absent, *states]))[members].T:
            ranks = np.unique(column, return_inverse=True)[1]
            groups = np.unique(groups * len(members) + ranks, return_inverse=True)[1]
    joined = values[0] if len(values) == 1 else np.hstack(values)
    return build_tree(
        joined if len(members) == len(ids) else joined[members],
        groups,
        ids[members],
        np.concatenate([part.origin for part in parts]),
        np.concatenate([part.scales for part in parts]),
        shape_of([part.channel for part in parts]),
    )


def _kinds(columns: Columns, width: int) -> int:
    kinds = [columns.channels[n].kind for n, place in columns.slices.items() if place.stop <= width]
    return zlib.crc32(" ".join(kinds).encode())
