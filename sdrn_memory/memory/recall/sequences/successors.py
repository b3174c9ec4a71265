"""What usually follows a category?"""

from collections import Counter

import numpy as np

from sdrn_memory.memory.recall.choice import Choice, Filter
from sdrn_memory.memory.recall.filters import choose
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.storage.rows import CELL, EPISODE, ID

# It is judged by about this many of the latest departures from the category.
_LATEST_DEPARTURES = 2000


def successors(view: View, category: int) -> list[tuple[int, float]]:
    """The categories that came directly after this one within an episode, and their shares."""
    choice = choose(view, {"categories": category})
    counts: Counter[int] = Counter()
    # Seeking asks after each of the category's cells, so it waits until reading finds nothing.
    ours = np.zeros(0, np.bool_)
    skipping = Filter(choice.mask, lambda upper: upper if ours.any() else choice.seek(upper))
    for first, last in view.spans(Choice((skipping,))):
        rows = view.between(first, last + 1)
        ours = choice.mask(rows)
        leaves = (
            ours[:-1] & ~ours[1:] & (np.diff(rows[:, ID]) == 1) & (np.diff(rows[:, EPISODE]) == 0)
        )
        following = view.categories_of(rows[1:, CELL][leaves])
        counts.update(following[following >= 0].tolist())
        if counts.total() >= _LATEST_DEPARTURES:
            break
    ranked, total = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0])), counts.total()
    return [(following, count / total) for following, count in ranked]
