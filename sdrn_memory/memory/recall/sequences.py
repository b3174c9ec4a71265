"""The episodes that hold a stretch like a sequence cue, and the categories that follow another."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.jit import kernel
from sdrn_memory.memory.recall.cache import Cache
from sdrn_memory.memory.recall.cue import Cue
from sdrn_memory.memory.recall.filters import choose
from sdrn_memory.memory.recall.index_tree import Singles
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.storage import blocks
from sdrn_memory.memory.storage.rows import CELL, EPISODE, ID

TRACK_CACHE_BYTES = 32 << 20
# "What usually follows" is judged by about this many of the latest departures from a category.
_LATEST_DEPARTURES = 2000
_BOUNDING_STEPS = 32
# Keeps a float32 bound below the float64 cost that it bounds.
_ROUNDING = 0.999
_TRACK_EVENTS = 8192
_TRACK_VALUES = 1 << 17

# The kernel's state between tracks.
_EPISODE, _ACTIVE, _MATCH_END = range(3)


@dataclass(frozen=True)
class Track:
    """Consecutive events in the columns of a cue, ready to be matched.

    `values` are float32 differences from `origin`, NaN where absent. The events from `edges[i]` up
    to `edges[i + 1]` are of `episodes[i]` and lie in `boxes[:, :, i]`, a low and a high corner.
    """

    ids: Ints
    origin: Floats
    values: Singles
    episodes: Ints
    edges: Ints
    boxes: Singles

    @property
    def nbytes(self) -> int:
        """The size in memory."""
        return sum(int(array.nbytes) for array in vars(self).values())


def best_episodes(
    view: View, cue: Cue, count: int, excluded: int, tracks: Cache[Track]
) -> tuple[Ints, Floats]:
    """The event at which each of the best `count` episodes ends its match, and the match's cost.

    The cost is the mean distance of the cue's steps. The episode `excluded` is left out.
    """
    scales, penalties = cue.metric
    best, best_ends = np.full(count, np.inf), np.full(count, -1, np.int64)
    costs = np.empty(len(cue.steps) + 1)
    state = np.array([-1, 0, -1], np.int64)
    for track in _tracks(view, cue, tracks):
        warp(
            track.ids, track.values, track.episodes, track.edges, track.boxes,
            cue.steps - track.origin, scales, penalties, excluded, costs, state, best, best_ends,
        )  # fmt: skip
    end_match(costs, state, best, best_ends)
    found = best_ends >= 0
    return best_ends[found], best[found] / len(cue.steps)


def successors(view: View, category: int) -> Counter[int]:
    """How often each other category came directly after this one, within an episode."""
    choice = choose(view, {"categories": category})
    counts: Counter[int] = Counter()
    for first, last in view.spans(choice):
        rows = view.between(first, last + 1)
        ours = choice.mask(rows)
        leaves = (
            ours[:-1] & ~ours[1:] & (np.diff(rows[:, ID]) == 1) & (np.diff(rows[:, EPISODE]) == 0)
        )
        following = view.categories_of(rows[1:][leaves, CELL])
        counts.update(following[following >= 0].tolist())
        if counts.total() >= _LATEST_DEPARTURES:
            break
    return counts


def _tracks(view: View, cue: Cue, cache: Cache[Track]) -> Iterator[Track]:
    """All events, oldest first. Saved ones are cut at fixed ids, so that tracks can be reused."""
    length = max(16, min(_TRACK_EVENTS, _TRACK_VALUES // cue.steps.shape[1]))

    def saved(first: int, last: int) -> Track:
        spans = blocks.spans(view.db, view.width, last, partial(blocks.down_to, first))
        return _track((view.between(max(a, first), b) for a, b in reversed(list(spans))), cue)

    cache.next_round()
    first = 0
    while (found := view.first_saved_from(first)) >= 0:
        first = found // length * length
        last = min(first + length - 1, view.last_saved)
        key = (tuple(cue.places), cue.map, view.generation, first, last)
        yield cache.get(key, partial(saved, first, last))
        if last == view.last_saved:
            break
        first = last + 1
    for part in view.recent:
        yield _track([part], cue)


def _track(parts: Iterable[Ints], cue: Cue) -> Track:
    """Events that have none of the columns are left out."""
    heads, features = [np.empty((0, 2), np.int64)], [np.empty((0, cue.steps.shape[1]))]
    for part in parts:
        chosen = cue.points(part)
        shared = ~np.isnan(chosen).all(axis=1)
        heads.append(part[shared][:, [ID, EPISODE]])
        features.append(chosen[shared])
    (ids, episodes), values = np.concatenate(heads).T.copy(), np.concatenate(features)
    # Sorting puts absent values last.
    sample = np.sort(values[:: len(values) // 9 + 1], axis=0)
    middle = (~np.isnan(sample)).sum(axis=0, keepdims=True) // 2
    origin = (
        np.take_along_axis(sample, middle, axis=0)[0]
        if len(sample)
        else np.zeros(cue.steps.shape[1])
    )
    origin = np.nan_to_num(origin)
    offsets = np.ascontiguousarray((values - origin).clip(-1e38, 1e38), np.float32)
    starts = np.flatnonzero(np.diff(episodes, prepend=-1))
    boxes = np.stack([f.reduceat(offsets, starts).T for f in (np.minimum, np.maximum)]).copy()
    return Track(ids, origin, offsets, episodes[starts], np.append(starts, len(ids)), boxes)


@kernel
def keep_best(distances: Floats, payloads: Ints, distance: float, payload: int) -> None:
    """Enter a result that beats the last of a rising list; of equals, the higher payload leads."""
    place = len(distances) - 1
    while place > 0 and (distance, -payload) < (distances[place - 1], -payloads[place - 1]):
        distances[place], payloads[place] = distances[place - 1], payloads[place - 1]
        place -= 1
    distances[place], payloads[place] = distance, payload


@kernel
def end_match(costs: Floats, state: Ints, best: Floats, best_ends: Ints) -> None:
    """Enter the episode that was being matched in `best`, if it made it."""
    if state[_MATCH_END] >= 0:
        keep_best(best, best_ends, costs[-1], state[_MATCH_END])
    state[_ACTIVE], state[_MATCH_END] = 0, -1


@kernel
def _least_costs(boxes: Singles, steps: Floats, scales: Floats) -> Singles:
    """For each box, Σ over some of the steps of the squared distance to it: no match costs less."""
    totals = np.zeros(boxes.shape[2], np.float32)
    for i in range(0, len(steps), 1 + len(steps) // _BOUNDING_STEPS):
        for j in range(len(scales)):
            x, scale, lows, highs = (
                np.float32(steps[i, j]),
                np.float32(scales[j]),
                boxes[0, j],
                boxes[1, j],
            )
            for piece in range(len(totals)):
                below, above = lows[piece] - x, x - highs[piece]
                gap = (below if below > above else above) * scale
                totals[piece] += gap * gap if gap > 0 else np.float32(0)
    return totals


@kernel
def warp(
    ids: Ints, values: Singles, episodes: Ints, edges: Ints, boxes: Singles,
    steps: Floats, scales: Floats, penalties: Floats, excluded: int,
    costs: Floats, state: Ints, best: Floats, best_ends: Ints,
) -> None:  # fmt: skip
    """Subsequence DTW: D[i, e] = d(step i, event e) + min(D[i−1, e], D[i−1, e−1], D[i, e−1]).

    `costs` holds the last event's column, as far as it can still enter `best`, and then the
    episode's best cost so far. So an episode may go on in the next track.
    """
    length, least = len(steps), _least_costs(boxes, steps, scales)
    for piece in range(len(episodes)):
        if episodes[piece] != state[_EPISODE]:
            end_match(costs, state, best, best_ends)
            state[_EPISODE] = episodes[piece]
        limit = costs[-1] if state[_MATCH_END] >= 0 else best[-1]
        whole = 0 < piece < len(episodes) - 1
        if episodes[piece] == excluded or (whole and least[piece] * _ROUNDING > limit):
            continue
        active = state[_ACTIVE]
        for e in range(edges[piece], edges[piece + 1]):
            above, diagonal, reached = 0.0, 0.0, 0
            for i in range(length):
                before = costs[i] if i < active else np.inf
                cost = min(above, diagonal, before)
                if cost <= limit:
                    for j in range(len(scales)):
                        x = values[e, j]
                        cost += (
                            penalties[j] if np.isnan(x) else ((x - steps[i, j]) * scales[j]) ** 2
                        )
                elif i >= active:
                    break
                costs[i], above, diagonal = cost, cost, before
                reached = i + 1 if cost <= limit else reached
            active = reached
            if active == length and (above < limit or state[_MATCH_END] < 0):
                limit, costs[-1], state[_MATCH_END] = above, above, ids[e]
        state[_ACTIVE] = active
