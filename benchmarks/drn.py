"""DRN, the baseline of the s-DRN paper, for one channel.

It differs from s-DRN in two steps. Its activation exp(−α·d) is not divided by the range. And it
links the two most active categories at each sample, and merges a linked pair whose union matches.
"""

import numpy as np
from numpy.typing import NDArray

from sdrn_memory.core.jit import kernel
from sdrn_memory.networks.sdrn.kernels import grow, match

Array = NDArray[np.float64]

LEARNING_RATE = 0.8


@kernel
def _two_most_active(lows: Array, highs: Array, live: list[int], x: Array) -> tuple[int, int]:
    """By exp(−d), which is 0 for every category when the input's scale is large."""
    first = second = -1
    best = second_best = -1.0
    for category in live:
        squares = 0.0
        for i in range(len(x)):
            squares += max(lows[category, i] - x[i], x[i] - highs[category, i], 0.0) ** 2
        activation = np.exp(-np.sqrt(squares))
        if activation > best:
            first, best, second, second_best = category, activation, first, best
        elif activation > second_best:
            second, second_best = category, activation
    return first, second


@kernel
def drn_categories(rows: Array, vigilance: float) -> NDArray[np.int64]:
    """Learn the rows in one pass, and give each one's category in a second."""
    lows, highs = rows.copy(), rows.copy()  # A category is numbered by the row that started it.
    world = rows[0].copy(), rows[0].copy()
    live, linked = [0], np.zeros((len(rows), len(rows)), np.bool_)
    for row in range(1, len(rows)):
        point = rows[row], rows[row]
        grow(world, point, 1.0)
        ranges = world[1] - world[0]
        winner, second = _two_most_active(lows, highs, live, rows[row])
        if second >= 0:
            linked[winner, second] = linked[second, winner] = True
        if match((lows[winner], highs[winner]), point, ranges) >= vigilance:
            grow((lows[winner], highs[winner]), point, LEARNING_RATE)
        else:
            live.append(row)
        for other in live:
            older, younger = min(winner, other), max(winner, other)
            kept, gone = (lows[older], highs[older]), (lows[younger], highs[younger])
            if other != winner and linked[winner, other] and match(kept, gone, ranges) >= vigilance:
                grow(kept, gone, 1.0)
                linked[older] |= linked[younger]
                linked[:, older] = linked[older].copy()
                live.remove(younger)
                break
    return np.array([_two_most_active(lows, highs, live, x)[0] for x in rows])
