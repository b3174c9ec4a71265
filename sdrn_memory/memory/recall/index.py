"""The index for recall by cue, which lives in the file so that memory does not grow with it.

Consecutive events form a run. A run has a tree for each channel, and one for all together. A tree
is a header with the box of every leaf, and the leaves: up to 256 events that are alike, with their
features rounded to a byte each. New events form small runs, which merge into larger ones.
"""

from functools import partial

import numpy as np

from sdrn_memory.core.arrays import Ints
from sdrn_memory.core.errors import DamagedError
from sdrn_memory.core.limits import MAX_CHANNELS
from sdrn_memory.memory.recall.index_kernels import encode_leaves, place_points, split_points
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.recording.columns import Columns
from sdrn_memory.memory.storage import blocks
from sdrn_memory.memory.storage.index_tables import Built, Run, runs, unindexed
from sdrn_memory.memory.storage.rows import ID, seal

_LEAST_RUN_EVENTS = 256
# A run is built in RAM, where an event takes its features as float32 and 16 such words more.
_MOST_RUN_WORDS = 8 << 20
_ALL_CHANNELS = MAX_CHANNELS


def gaps(stored: list[Run], last: int) -> list[tuple[int, int]]:
    """The ranges of ids up to `last` that no run covers."""
    firsts = [0, *(run.last + 1 for run in stored)]
    lasts = [*(run.first - 1 for run in stored), last]
    return [(a, min(b, last)) for a, b in zip(firsts, lasts, strict=True) if a <= min(b, last)]


def trees(columns: Columns, width: int) -> dict[int, slice]:
    """The number and the columns of each tree in a run of that width."""
    found = {n: place for n, place in enumerate(columns.slices.values()) if place.stop <= width}
    return found | {_ALL_CHANNELS: slice(0, width)} if len(found) > 1 else found


def next_run(view: View, upto: int, most_bytes: float | None = None) -> Run | None:
    """The events that should be indexed next, with the runs that they swallow.

    None once the events up to the id `upto` need nothing more.
    """
    most = _MOST_RUN_WORDS // (view.width + 16)
    most = min(most, max(64, int((most_bytes or 1e18) // (8 * view.width + 64))))
    stored = runs(view.db)
    count = max(1, most // blocks.events_per_block(view.width))
    for first, limit in gaps(stored, view.last_saved):
        if first > upto:
            break
        for last, events in [unindexed(view.db, first, limit, count)]:
            if not events:
                break
            if events < min(_LEAST_RUN_EVENTS, most // 2) and limit == view.last_saved:
                break
            if last < first:
                raise DamagedError("its blocks are out of order")
            for run in reversed([run for run in stored if run.last < first]):
                if run.events > 2 * events or run.events + events > most:
                    break
                first, events = run.first, events + run.events
            return Run(0, first, min(last, limit), events, view.width, 0)
    return None


def build(view: View, run: Run, stop: Ints) -> Built | None:
    """Make a run's trees; None if `stop[0]` was set meanwhile."""
    scales = np.concatenate(
        [1 / (view.units[p] * np.sqrt(p.stop - p.start)) for p in view.columns.slices.values()]
    )
    origin = np.full(run.width, np.nan)
    room = blocks.count_around(view.db, run.first, run.last)
    points, ids = np.empty((room, run.width), np.float32), np.empty(room, np.int64)
    count = 0
    for first, last in blocks.spans(
        view.db, view.width, run.last, partial(blocks.down_to, run.first)
    ):
        if stop[0]:
            return None
        rows = np.ascontiguousarray(view.between(max(first, run.first), last))
        if count + len(rows) > room:
            raise DamagedError("it has more events than its table of blocks says")
        ids[count : count + len(rows)] = rows[:, ID]
        place_points(rows.view(np.float64), origin, scales, points[count : count + len(rows)])
        count += len(rows)
    origin = np.nan_to_num(origin)
    built = {}
    for tree, place in trees(view.columns, run.width).items():
        members = np.arange(count)
        if tree != _ALL_CHANNELS:
            members = members[~np.isnan(points[:count, place.start])]
        edges = split_points(points, place.start, place.stop, members, stop)
        if stop[0]:
            return None
        boxes, leaves, lengths = encode_leaves(
            points, ids, place.start, members, edges, origin[place], scales[place]
        )
        header = np.concatenate(
            [
                origin[place].view(np.int64),
                scales[place].view(np.int64),
                boxes.ravel().view(np.int64),
                [0],
            ]
        )
        seal(header[None])
        built[tree] = header, leaves, lengths
    return Built(run._replace(events=count), built)
