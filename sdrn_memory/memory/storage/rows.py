"""Events as they lie in memory and on disk: rows of 64-bit words that carry their own check."""

from collections.abc import Iterable, Sequence

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.errors import DamagedError

# A row is these words, then the mean features as float64, then the check word.
ID, EPISODE, CATEGORY, START, END, COUNT, FEATURES = range(7)

# Every row's words add up to this. It is not 0, so that a zeroed page fails the check.
CHECK_SUM = 0x5344524E4D454D31


def no_rows(width: int, count: int = 0) -> Ints:
    """Room for `count` events of `width` features."""
    return np.zeros((count, FEATURES + width + 1), np.int64)


def width_of(rows: Ints) -> int:
    """The number of features in each row."""
    return int(rows.shape[1]) - FEATURES - 1


def features_of(rows: Ints) -> Floats:
    """A view of the rows' features, which are NaN where a channel was absent."""
    return rows.view(np.float64)[:, FEATURES:-1]


def widened(rows: Ints, width: int) -> Ints:
    """The rows, with the channels that joined after they were made marked as absent."""
    known = width_of(rows)
    if known == width:
        return rows
    wide = no_rows(width, len(rows))
    features_of(wide)[:] = np.nan
    shared = FEATURES + min(known, width)
    wide[:, :shared] = rows[:, :shared]
    return wide


def joined(parts: Sequence[Ints], width: int) -> Ints:
    """Sets of rows, one after another."""
    if len(parts) == 1:
        return widened(parts[0], width)
    return np.concatenate([no_rows(width), *(widened(part, width) for part in parts)])


def seal(rows: Ints) -> Ints:
    """Set the last word of each row, in place, so that the row passes `verified`."""
    rows[:, -1] = CHECK_SUM - rows[:, :-1].sum(axis=1)
    return rows


def words_of(blobs: Iterable[bytes], what: str, row_words: int = 1) -> Ints:
    """Blobs from the file as rows of `row_words` words, not yet checked."""
    try:
        return np.frombuffer(bytearray().join(blobs), np.int64).reshape(-1, row_words)
    except (TypeError, ValueError):
        raise DamagedError(f"its {what} have the wrong length") from None


def verified(rows: Ints, what: str) -> Ints:
    """The rows, if each still has the sum that `seal` gave it."""
    if (rows.sum(axis=1) != CHECK_SUM).any():
        raise DamagedError(f"its {what} fail their check")
    return rows
