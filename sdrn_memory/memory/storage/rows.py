"""Events as they lie in memory and on disk: rows of 64-bit words that carry their own check."""

import math
import zlib
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdrn_memory.core.arrays import Floats, Ints, Mask
from sdrn_memory.core.errors import DamagedError
from sdrn_memory.core.limits import MAX_TOTAL_SIZE

# A row is these words, then the features as float64, then the check word. FIRST_SAMPLE is the
# network's count of samples after the event's first, or -1 if that is unknown.
ID, EPISODE, CELL, START, END, COUNT, FIRST_SAMPLE, FEATURES = range(8)

# Every row's words add up to this. It is not 0, so that a zeroed page fails the check.
CHECK_SUM = 0x5344524E4D454D31

_LEAST_NARROW = 16
_NARROW_SIZES = (1, 2, 4)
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
    features = features_of(rows)
    found: list[dict[str, Floats]] = [{} for _ in range(len(rows))]
    for name, part in columns.items():
        for channels, values in zip(found, features[:, part], strict=True):
            if not math.isnan(values[0]):
                channels[name] = values
    return found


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
    """How rows lie on disk: runs of features that fewer bytes hold exactly take no more.

    `runs` are pairs of int32: a number of features, and the bytes that each of them takes.
    """

    def __init__(self, runs: bytes) -> None:
        pairs = np.frombuffer(runs, np.int32, len(runs) // 8 * 2).reshape(-1, 2).tolist()
        self.runs, self.width, self._salt = runs, sum(n for n, _ in pairs), zlib.crc32(runs)
        if not 0 < self.width <= MAX_TOTAL_SIZE or any(
            count <= 0 or size not in (*_NARROW_SIZES, 8) or count * size % 8
            for count, size in pairs
        ):
            raise DamagedError("its events have an impossible width")
        # Each run's words in RAM and on disk, and the bytes of a value.
        self._parts: list[tuple[slice, slice, int]] = []
        first = self._words = 0
        for count, size in [(FEATURES, 8), *pairs]:
            on_disk = slice(self._words, self._words + count * size // 8)
            self._parts.append((slice(first, first + count), on_disk, size))
            first, self._words = first + count, on_disk.stop

    def encode(self, rows: Ints) -> Ints:
        """Sealed rows for the disk."""
        stored = np.empty((len(rows), self._words + 1), np.int64)
        for in_ram, on_disk, size in self._parts:
            words = rows[:, in_ram]
            if size < 8:
                words = _narrowed(words.view(np.float64), size).view(np.int64)
            stored[:, on_disk] = words
        return seal(stored, self._salt)

    def decode(self, blobs: Iterable[bytes], ids: Ints | None = None) -> Ints:
        """The checked rows in the blobs, or those of them with the given ids."""
        stored = verified(words_of(blobs, "events", self._words + 1), "events", self._salt)
        if ids is not None:
            stored = among(stored, ids)
        if self._words == FEATURES + self.width:
            return stored
        rows = no_rows(self.width, len(stored))
        for in_ram, on_disk, size in self._parts:
            if size < 8:
                rows.view(np.float64)[:, in_ram] = _values(stored[:, on_disk], size)
            else:
                rows[:, in_ram] = stored[:, on_disk]
        return rows


encoding = lru_cache(maxsize=64)(Encoding)


def encoding_for(rows: Ints) -> Encoding:
    """A short encoding that loses nothing of the rows."""
    values, sizes = features_of(rows), np.full(width_of(rows), 8)
    for size in _NARROW_SIZES if len(sizes) >= _LEAST_NARROW else ():
        # The first row rules most columns out, at little cost.
        for columns in _long_runs((sizes == 8) & _is_exact(values[:1], size)):
            for exact in _long_runs(_is_exact(values[:, columns], size)):
                sizes[columns][exact][: (exact.stop - exact.start) * size // 8 * 8 // size] = size
    firsts = np.flatnonzero(np.diff(sizes, prepend=0))
    runs = np.column_stack([np.diff(firsts, append=len(sizes)), sizes[firsts]])
    return encoding(runs.astype(np.int32).tobytes())


def _is_exact(values: Floats, size: int) -> Mask:
    """For each column, whether so many bytes hold all its values."""
    with np.errstate(over="ignore", invalid="ignore"):
        exact: Mask = (_values(_narrowed(values, size), size) == values) | np.isnan(values)
    return np.asarray(exact.all(axis=0))


def _long_runs(mask: Mask) -> list[slice]:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).tolist()
    return [slice(start, stop) for start, stop in edges if stop - start >= _LEAST_NARROW]


def _narrowed(values: Floats, size: int) -> NDArray[Any]:
    if size == 1:
        return np.asarray(np.where(np.isnan(values), -128, values * 256), np.int8, "C")
    return values.astype(f"f{size}", "C")


def _values(narrowed: NDArray[Any], size: int) -> NDArray[Any]:
    return _BYTE_VALUES[narrowed.view(np.uint8)] if size == 1 else narrowed.view(f"f{size}")
