"""The events nearest to a cue."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.errors import DamagedError
from sdrn_memory.memory.recall import index
from sdrn_memory.memory.recall.cache import Cache
from sdrn_memory.memory.recall.choice import Choice
from sdrn_memory.memory.recall.cue import Cue
from sdrn_memory.memory.recall.index_kernels import rank_leaves, scan_leaves
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.storage import blocks, index_tables
from sdrn_memory.memory.storage.rows import ID, joined, no_rows, verified, words_of

HEADER_CACHE_BYTES = 32 << 20

# Leaves hold rounded values, so a few more events than wanted are read in full.
_SPARE = 4
# In many dimensions boxes rule little out. Then the search ends once it has read this many
# leaves, and three times as many as it took to find the last improvement.
_LEAST_LEAVES = 64
_PATIENCE = 3
_BATCH_VALUES = 1 << 12


def nearest(
    view: View, cue: Cue, choice: Choice, count: int, headers: Cache[Ints]
) -> tuple[Ints, Floats]:
    """The `count` nearest events that pass, nearest first, and their distances."""
    if runs := index_tables.runs(view.db):
        # Filters that most events pass can be applied afterwards. Others leave little to read.
        for wanted in (count, 4 * count + 100) if choice.filters else (count,):
            pool = wanted + _SPARE + wanted // 4
            candidates = _candidates(view, cue, runs, pool, headers)
            indexed = view.these(candidates)
            rows, distances = _best(view, cue, chain([indexed], _unindexed(view, runs)), wanted)
            passed = choice.mask(rows)
            if len(candidates) < pool:  # The index has no more events with these channels.
                enough = passed.sum() >= count or len(rows) < wanted
            else:  # Some may lack the channels, or be later than a reader's instant.
                enough = (
                    passed.sum() >= count and np.isfinite(cue.distances(indexed)).sum() >= wanted
                )
            if enough:
                return rows[passed][:count], distances[passed][:count]
    return _best(view, cue, view.latest_first(choice), count)


def _best(view: View, cue: Cue, parts: Iterable[Ints], count: int) -> tuple[Ints, Floats]:
    """Of equally near events, the latest comes first."""
    rows, distances = no_rows(view.width), np.empty(0)
    for part in parts:
        found = cue.distances(part)
        near = np.flatnonzero(found <= (distances[-1] if len(rows) == count else 1e300))
        if len(near):
            near = near[np.lexsort((-part[near, ID], found[near]))[:count]]
            rows = joined([rows, part[near]], view.width)
            distances = np.concatenate([distances, found[near]])
            order = np.lexsort((-rows[:, ID], distances))[:count]
            rows, distances = rows[order], distances[order]
    return rows, distances


def _unindexed(view: View, runs: list[index_tables.Run]) -> Iterator[Ints]:
    yield from view.recent
    for first, last in index.gaps(runs, view.last_saved):
        if last - first < blocks.blocks_per_span(view.width) * blocks.events_per_block(view.width):
            yield view.between(first, last)
            continue
        for low, high in blocks.spans(view.db, view.width, last, partial(blocks.down_to, first)):
            yield view.between(max(low, first), high)


def _candidates(
    view: View, cue: Cue, runs: list[index_tables.Run], pool: int, headers: Cache[Ints]
) -> Ints:
    """The ids of the indexed events that are nearest by their rounded values."""
    start = int(cue.metric.columns[0]) if len(cue.places) == 1 else 0
    headers.next_round()
    firsts, ranks = [], []
    for run in runs:
        for tree, place in reversed(index.trees(view.columns, run.width).items()):
            if len(cue.places) > 1 or place in cue.places.values():
                node, size = index_tables.node_id(run.id, tree), place.stop - place.start
                header = headers.get(node, partial(_header, view, node, size))
                firsts.append(node + 1)
                ranks.append(rank_leaves(header, start, size, cue.steps[0], *cue.metric))
                break
    best, best_ids = np.full(pool, np.inf), np.full(pool, -1, np.int64)
    if not ranks:
        return best_ids[:0]
    bounds, keys = np.concatenate(ranks, axis=1)
    edges = np.cumsum([0, *(rank.shape[1] for rank in ranks)])
    offsets = np.array(firsts) - edges[:-1]

    def read(leaves: Ints) -> int:
        nodes = leaves + offsets[edges.searchsorted(leaves, "right") - 1]
        blobs = index_tables.nodes(view.db, nodes.tolist())
        words = words_of(blobs, "index leaves").reshape(-1)
        useful = scan_leaves(words, start, cue.steps[0], *cue.metric, best, best_ids)
        if useful < 0 or len(blobs) != len(nodes):
            raise DamagedError("its index leaves fail their check")
        return useful

    # A first few leaves give a distance to beat, which spares sorting the rest.
    done = min(len(keys), 4 + pool // 64)
    first_leaves = np.argpartition(keys, done - 1)[:done] if done else best_ids[:0]
    useful = read(first_leaves)
    bounds[first_leaves] = np.nan
    queue = np.flatnonzero(bounds <= best[-1])
    queue = queue[np.argsort(keys[queue])]
    while len(queue) and done < max(_LEAST_LEAVES, _PATIENCE * useful):
        batch = queue[: min(2 * done, 4 + _BATCH_VALUES // view.width)]
        if found := read(batch):
            useful = done + found
        done, queue = done + len(batch), queue[len(batch) :]
        queue = queue[bounds[queue] <= best[-1]]
    return best_ids[best_ids >= 0]


def _header(view: View, node: int, size: int) -> Ints:
    blobs = index_tables.nodes(view.db, [node])
    words = words_of(blobs, "index headers").reshape(-1)
    if len(words) <= 2 * size or (len(words) - 1) % size:
        raise DamagedError("its index headers have the wrong length")
    verified(words[None], "index headers")
    return words
