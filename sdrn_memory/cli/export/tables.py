"""The tables of `sdrn-memory export`, and their two formats. Events stream."""

import csv
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple, TextIO

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.memory import Filters, Memory

# A spreadsheet would run a cell that starts with one of these as a formula.
_FORMULA_STARTS = ("=", "+", "-", "@")
_TIMES = ("start_ns", "end_ns", "start_utc")

Vector = list[float] | None


class Export(NamedTuple):
    """A table. Each row has a cell for each column, and then a vector or None for each size."""

    columns: Sequence[str]
    sizes: Mapping[str, int]
    rows: Iterable[tuple[Sequence[Any], Sequence[Vector]]]


def events(memory: Memory, filters: Filters) -> Export:
    labels, sizes = memory.network.labels(), _sizes(memory)
    episode_by_id = {episode.id: episode for episode in memory.episodes()}

    def rows() -> Iterator[tuple[Sequence[Any], Sequence[Vector]]]:
        for table in memory.event_tables(**filters):
            categories = table.categories.tolist()
            owners = [episode_by_id[key] for key in table.episodes.tolist()]
            columns = (
                table.ids.tolist(),
                categories,
                [labels.get(key, "") for key in categories],
                table.episodes.tolist(),
                [episode.label for episode in owners],
                [episode.outcome for episode in owners],
                *_times(table.starts, table.ends),
                table.counts.tolist(),
            )
            vectors = [_vectors(table.features[name]) for name in sizes]
            yield from zip(zip(*columns, strict=True), zip(*vectors, strict=True), strict=True)

    names = ("id", "category", "label", "episode", "episode_label", "outcome", *_TIMES, "samples")
    return Export(names, sizes, rows())


def categories(memory: Memory, filters: Filters) -> Export:
    table, labels = memory.network.categories(), memory.network.labels()
    absorbed: dict[int, list[str]] = defaultdict(list)
    for old, survivor in sorted(memory.network.merges().items()):
        absorbed[survivor].append(str(old))
    vectors = {
        f"{name}{part}": values[name]
        for name in table.centres
        for part, values in (("", table.centres), (".low", table.lows), (".high", table.highs))
    }
    chosen = _chosen(memory, filters, "categories")
    rows = (
        (
            (key, labels.get(key, ""), int(table.counts[at]), " ".join(absorbed[key])),
            [None if np.isnan(each[at, 0]) else each[at].tolist() for each in vectors.values()],
        )
        for at, key in enumerate(table.ids.tolist())
        if not filters or key in chosen
    )
    sizes = {name: values.shape[1] for name, values in vectors.items()}
    return Export(("id", "label", "samples", "absorbed"), sizes, rows)


def episodes(memory: Memory, filters: Filters) -> Export:
    chosen = _chosen(memory, filters, "episodes")
    found = [episode for episode in memory.episodes() if not filters or episode.id in chosen]
    times = _times(*np.array([(e.start, e.end) for e in found], np.int64).reshape(-1, 2).T)
    rows = (
        ((e.id, e.label, e.outcome, *when, e.event_count, e.marked, e.map, e.robot), ())
        for e, *when in zip(found, *times, strict=True)
    )
    return Export(("id", "label", "outcome", *_TIMES, "events", "marked", "map", "robot"), {}, rows)


def write_csv(table: Export, file: TextIO) -> int:
    """Write a header and the rows, with a column for each value of a vector; count the rows."""
    # Before Python 3.12, a lone \r in a cell is quoted only if lines end in one.
    writer = csv.writer(SimpleNamespace(write=lambda line: file.write(line[:-2] + "\n")))
    wide = [f"{name}_{i}" for name, size in table.sizes.items() for i in range(size)]
    writer.writerow(map(_inert, [*table.columns, *wide]))
    blanks = [[None] * size for size in table.sizes.values()]
    count = 0
    for cells, vectors in table.rows:
        row = [_inert(cell) if cell and type(cell) is str else cell for cell in cells]
        for vector, blank in zip(vectors, blanks, strict=True):
            row += vector or blank
        writer.writerow(row)
        count += 1
    return count


def write_json(table: Export, file: TextIO) -> int:
    """Write an array with an object on each line; count the rows."""
    encode, count = json.JSONEncoder(allow_nan=False).encode, 0
    file.write("[")
    for cells, vectors in table.rows:
        row = dict(zip(table.columns, cells, strict=True))
        if vectors:
            row["features"] = dict(zip(table.sizes, vectors, strict=True))
        file.write((",\n" if count else "\n") + encode(row))
        count += 1
    file.write("\n]\n")
    return count


def _sizes(memory: Memory) -> dict[str, int]:
    return {each.name: each.size for each in memory.network.channels if each.size}


def _chosen(memory: Memory, filters: Filters, column: str) -> set[int]:
    """The ids in this column of the events that pass the filters, if there are any filters."""
    tables = memory.event_tables(**filters) if filters else ()
    return {key for table in tables for key in np.unique(getattr(table, column)).tolist()}


def _times(starts: Ints, ends: Ints) -> list[list[Any]]:
    """Exact stamps, also as dates, since a spreadsheet rounds a number of 19 digits."""
    dates = np.datetime_as_string(starts.astype("datetime64[ns]"), timezone="UTC")
    return [starts.tolist(), ends.tolist(), dates.tolist()]


def _vectors(rows: Floats) -> list[Vector]:
    vectors: list[Vector] = rows.tolist()
    for row in np.flatnonzero(np.isnan(rows[:, 0])).tolist():
        vectors[row] = None
    return vectors


def _inert(text: str) -> str:
    """A text that a spreadsheet shows and does not run."""
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
