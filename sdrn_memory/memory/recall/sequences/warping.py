"""Subsequence dynamic time warping of a cue over the events of each episode."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.jit import bind, kernel, lean_kernel
from sdrn_memory.memory.recall.cue import Cue
from sdrn_memory.memory.storage.rows import EPISODE, ID

Singles = NDArray[np.float32]
Records = NDArray[np.void]

_BOUNDING_STEPS = 32
# Keeps a float32 bound below the float64 cost that it bounds.
_ROUNDING = 0.999

# The match under way: how many steps can still be extended, and the best end and cost so far.
MATCH = np.dtype(
    [("episode", np.int64), ("active", np.int64), ("end", np.int64), ("cost", np.float64)]
)


@dataclass(frozen=True)
class Stretch:
    """Consecutive events as points of a cue's channels, ready to be matched.

    `values` are float32 differences from `origin`, NaN where absent. The events from `edges[i]` up
    to `edges[i + 1]` are of `episodes[i]` and lie in `boxes[:, :, i]`, a low and a high corner.
    """

    ids: Ints
    origin: Floats
    values: Singles
    episodes: Ints
    edges: Ints
    boxes: Singles

    @classmethod
    def of(cls, cue: Cue, parts: Iterable[Ints]) -> "Stretch":
        """Events that have none of the cue's channels are left out."""
        heads, points = [np.empty((0, 2), np.int64)], [cue.steps[:0]]
        for part in parts:
            found = cue.points(part)
            shared = ~np.isnan(found).all(axis=1)
            heads.append(part[:, [ID, EPISODE]][shared])
            points.append(found[shared])
        (ids, episodes), values = np.concatenate(heads).T.copy(), np.concatenate(points)
        # A median, since one wild value would cost the others their precision. NaN sorts last.
        sample = np.sort(np.vstack([values[:: len(values) // 9 + 1], cue.steps[:1] * np.nan]), 0)
        middle = (~np.isnan(sample)).sum(axis=0, keepdims=True) // 2
        origin = np.nan_to_num(np.take_along_axis(sample, middle, axis=0)[0])
        offsets = np.ascontiguousarray((values - origin).clip(-1e38, 1e38), np.float32)
        starts = np.flatnonzero(np.diff(episodes, prepend=-1))
        boxes = np.stack([f.reduceat(offsets, starts).T for f in (np.minimum, np.maximum)]).copy()
        return cls(ids, origin, offsets, episodes[starts], np.append(starts, len(ids)), boxes)

    @property
    def nbytes(self) -> int:
        """The size in memory."""
        return sum(int(array.nbytes) for array in vars(self).values())


def best_matches(
    cue: Cue, stretches: Iterable[Stretch], count: int, excluded: int
) -> tuple[Ints, Floats]:
    """The event at which each of the best `count` episodes ends its match, and the match's cost.

    The cost is the mean distance of the cue's steps. The episode `excluded` is left out.
    """
    best, best_ends = np.full(count, np.inf), np.full(count, -1, np.int64)
    costs, match = np.empty(len(cue.steps)), np.array([(-1, 0, -1, np.inf)], MATCH)
    for each in stretches:
        warp(
            each.ids, each.values, each.episodes, each.edges, each.boxes, cue.steps - each.origin,
            cue.metric.scales, cue.metric.penalties, excluded, costs, match, best, best_ends,
        )  # fmt: skip
    end_match(match, best, best_ends)
    found = best_ends >= 0
    return best_ends[found], best[found] / len(cue.steps)


@lean_kernel
def end_match(matches: Records, best: Floats, best_ends: Ints) -> None:
    """Enter the match in `best`, a rising list, if it made it. Of equals, the later leads."""
    match, place = matches[0], len(best) - 1
    if match["end"] >= 0:
        while place > 0 and match["cost"] <= best[place - 1]:
            best[place], best_ends[place] = best[place - 1], best_ends[place - 1]
            place -= 1
        best[place], best_ends[place] = match["cost"], match["end"]
    match["active"], match["end"] = 0, -1


@kernel
def _least_costs(boxes: Singles, steps: Floats, scales: Floats) -> Singles:
    """For each box, Σ over some of the steps of the squared distance to it: no match costs less."""
    totals = np.zeros(boxes.shape[2], np.float32)
    for i in range(0, len(steps), 1 + len(steps) // _BOUNDING_STEPS):
        for j in range(len(scales)):
            x, scale = np.float32(steps[i, j]), np.float32(scales[j])
            lows, highs = boxes[0, j], boxes[1, j]
            for piece in range(len(totals)):
                below, above = lows[piece] - x, x - highs[piece]
                gap = (below if below > above else above) * scale
                totals[piece] += gap * gap if gap > 0 else np.float32(0)
    return totals


@kernel
def warp(
    ids: Ints, values: Singles, episodes: Ints, edges: Ints, boxes: Singles,
    steps: Floats, scales: Floats, penalties: Floats, excluded: int,
    costs: Floats, matches: Records, best: Floats, best_ends: Ints,
) -> None:  # fmt: skip
    """D[i, e] = d(step i, event e) + min(D[i−1, e], D[i−1, e−1], D[i, e−1]).

    `costs` holds the last event's column, as far as it can still enter `best`. So an episode may
    go on in the next stretch.
    """
    match, length, least = matches[0], len(steps), _least_costs(boxes, steps, scales)
    for piece in range(len(episodes)):
        if episodes[piece] != match["episode"]:
            end_match(matches, best, best_ends)
            match["episode"] = episodes[piece]
        limit = match["cost"] if match["end"] >= 0 else best[-1]
        whole = 0 < piece < len(episodes) - 1
        if episodes[piece] == excluded or (whole and least[piece] * _ROUNDING > limit):
            continue
        active = match["active"]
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
            if active == length and (above < limit or match["end"] < 0):
                limit, match["cost"], match["end"] = above, above, ids[e]
        match["active"] = active


def warm_up() -> None:
    """Compile or load the kernels."""
    ints, floats, match = np.zeros(1, np.int64), np.zeros(1), np.zeros(1, MATCH)
    stretch = ints, np.zeros((1, 1), np.float32), ints, ints, np.zeros((1, 1, 1), np.float32)
    bind(warp, *stretch, floats[None], floats, floats, 0, floats, match, floats, ints)
    bind(end_match, match, floats, ints)
