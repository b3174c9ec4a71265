"""Events as they lie in memory and on disk: rows of 64-bit words that carry their own check."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.errors import DamagedError
from sdrn_memory.core.limits import MAX_TOTAL_SIZE

# A row is these words, then the features as float64, then the check word. FIRST_SAMPLE is the
# network's count of samples after the event's first, or -1 if that is unknown.
ID, EPISODE, CELL, START, END, COUNT, FIRST_SAMPLE, FEATURES = range(8)

# Every row's words add up to this. It is not 0, so that a zeroed page fails the check.
CHECK_SUM = 0x5344524E4D454D31

_LEAST_NARROW = 16
# What each byte stands for, in runs of one byte a value: a signed number of 256ths, or NaN.
_BYTE_VALUES = np.arange(256, dtype=np.uint8).view(np.int8) / 256
_BYTE_VALUES[128] = np.nan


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


def channels_in(rows: Ints, columns: Mapping[str, slice]) -> list[dict[str, Floats]]:
    """For each row, views of the channels that are present."""
    # NaN, which marks an absent channel, differs from itself.
    return [
        {name: row[part] for name, part in columns.items() if row[part.start] == row[part.start]}
        for row in features_of(rows)
    ]


def repacked(rows: Ints, columns: Mapping[str, slice], target: Mapping[str, slice]) -> Floats:
    """The rows' features with the channels in other places; NaN where `columns` lacks one."""
    packed = np.full((len(rows), max((part.stop for part in target.values()), default=0)), np.nan)
    for name, part in columns.items():
        packed[:, target[name]] = features_of(rows)[:, part]
    return packed


def between(rows: Ints, first: int, last: int) -> Ints:
    """Of rows by rising id, those whose ids lie in [first, last]."""
    ids = rows[:, ID]
    return rows[ids.searchsorted(first) : ids.searchsorted(last, "right")]


def among(rows: Ints, ids: Ints) -> Ints:
    """Of rows by rising id, those with one of the ids."""
    if not len(rows):
        return rows
    places = np.minimum(rows[:, ID].searchsorted(ids), len(rows) - 1)
    found: Ints = rows[places[rows[places, ID] == ids]]
    return found


def seal(rows: Ints, salt: int = 0) -> Ints:
    """Set the last word of each row, in place, so that the row passes `verified`."""
    rows[:, -1] = CHECK_SUM + salt - rows[:, :-1].sum(axis=1)
    return rows


def words_of(blobs: Iterable[bytes], what: str, row_words: int = 1) -> Ints:
    """Blobs from the file as rows of `row_words` words, not yet checked."""
    try:
        return np.frombuffer(bytearray().join(blobs), np.int64).reshape(-1, row_words)
    except (TypeError, ValueError):
        raise DamagedError(f"its {what} have the wrong length") from None


def verified(rows: Ints, what: str, salt: int = 0) -> Ints:
    """The rows, if each still has the sum that `seal` gave it."""
    if (rows.sum(axis=1) != CHECK_SUM + salt).any():
        raise DamagedError(f"its {what} fail their check")
    return rows


class Encoding:
    """How rows lie on disk: runs of features that one or two bytes hold exactly take no more.

    `edges` are int32: that number of bytes, where each such run starts and stops, and then the
    number of features.
    """

    def __init__(self, edges: bytes) -> None:
        self._bytes, *cuts = np.frombuffer(edges, np.int32, len(edges) // 4).tolist() or [0]
        cuts, in_a_word = [0, *cuts], 8 if self._bytes == 1 else 4
        if len(cuts) % 2 or cuts != sorted(cuts) or not 0 < cuts[-1] <= MAX_TOTAL_SIZE:
            raise DamagedError("its events have an impossible width")
        self.edges, self.width, self._salt = edges, cuts[-1], zlib.crc32(edges)
        # Each run's words in RAM and on disk, and whether it is narrow.
        self._runs: list[tuple[slice, slice, bool]] = []
        self._words = 0
        for number, (start, stop) in enumerate(pairwise([0, *(FEATURES + c for c in cuts[1:])])):
            words = (stop - start) // in_a_word if number % 2 else stop - start
            if number % 2 and (stop - start) % in_a_word:
                raise DamagedError("its events have an impossible width")
            on_disk = slice(self._words, self._words + words)
            self._runs.append((slice(start, stop), on_disk, bool(number % 2)))
            self._words += words

    def encode(self, rows: Ints) -> Ints:
        """Sealed rows for the disk."""
        stored = np.empty((len(rows), self._words + 1), np.int64)
        for in_ram, on_disk, narrow in self._runs:
            words = rows[:, in_ram]
            if narrow:
                words = _narrowed(words.view(np.float64), self._bytes).view(np.int64)
            stored[:, on_disk] = words
        return seal(stored, self._salt)

    def decode(self, blobs: Iterable[bytes], ids: Ints | None = None) -> Ints:
        """The checked rows in the blobs, or those of them with the given ids."""
        stored = verified(words_of(blobs, "events", self._words + 1), "events", self._salt)
        if ids is not None:
            stored = among(stored, ids)
        if len(self._runs) == 1:
            return stored
        rows = no_rows(self.width, len(stored))
        for in_ram, on_disk, narrow in self._runs:
            if narrow:
                rows.view(np.float64)[:, in_ram] = _values(stored[:, on_disk], self._bytes)
            else:
                rows[:, in_ram] = stored[:, on_disk]
        return rows


encoding = lru_cache(maxsize=64)(Encoding)


def encoding_for(rows: Ints) -> Encoding:
    """The shortest encoding that loses nothing of the rows."""
    values, best, most_saved = features_of(rows), [2], 0
    for size in (2, 1) if width_of(rows) >= _LEAST_NARROW else ():
        with np.errstate(over="ignore", invalid="ignore"):
            exact = (_values(_narrowed(values, size), size) == values) | np.isnan(values)
        edges, saved = [size], 0
        flips = np.diff(exact.all(axis=0), prepend=0, append=0)
        for start, stop in np.flatnonzero(flips).reshape(-1, 2):
            if (length := stop - start - (stop - start) % (8 // size)) >= _LEAST_NARROW:
                edges, saved = [*edges, start, start + length], saved + length * (8 - size)
        if saved <= most_saved:
            break
        best, most_saved = edges, saved
    return encoding(np.array([*best, width_of(rows)], np.int32).tobytes())


def _narrowed(values: Floats, size: int) -> NDArray[Any]:
    if size == 1:
        return np.asarray(np.where(np.isnan(values), -128, values * 256), np.int8, "C")
    return values.astype(np.float16)


def _values(narrowed: NDArray[Any], size: int) -> NDArray[Any]:
    return _BYTE_VALUES[narrowed.view(np.uint8)] if size == 1 else narrowed.view(np.float16)
