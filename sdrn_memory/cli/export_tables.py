"""The tables of `sdrn-memory export`, and their two formats. Events stream in batches."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple, TextIO

import numpy as np
from numpy.typing import NDArray

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.memory import EventTable, Filters, Memory

# A spreadsheet would run a cell that starts with one of these as a formula.
_FORMULA_STARTS = ("=", "+", "-", "@")
_NEEDS_QUOTES = re.compile(r'[,;"\s]')
_BATCH_VALUES = 1 << 16


class Texts(NamedTuple):
    """A column of users' texts: row i has `texts[codes[i]]`."""

    texts: list[str]
    codes: Ints


class Batch(NamedTuple):
    """Some rows: columns of texts, integers or dates, and vectors that are NaN where absent."""

    columns: Mapping[str, Texts | NDArray[Any]]
    vectors: Mapping[str, Floats]


class Tables:
    """Each table is a series of batches, of which the first may be empty and gives the header.

    With filters, there are only the categories and episodes of the events that pass.
    """

    def __init__(self, memory: Memory, filters: Filters) -> None:
        self._memory, self._filters, self._network = memory, filters, memory.network
        self._episode_by_id = {episode.id: episode for episode in memory.episodes()}
        # Bad filters are refused before anything is written.
        next(memory.event_tables(**filters), None)

    def named(self, name: str) -> Iterator[Batch]:
        tables = {
            "events": self._events,
            "categories": self._categories,
            "episodes": self._episodes,
        }
        return tables[name]()

    def _events(self) -> Iterator[Batch]:
        labels, none = self._network.labels(), np.empty(0, np.int64)
        sizes = {name: part.stop - part.start for name, part in self._network.slices.items()}
        features = {name: np.empty((0, size)) for name, size in sizes.items()}
        empty = EventTable(none, none, none, none, none, none, features)
        for table in chain([empty], self._memory.event_tables(**self._filters)):
            yield Batch(
                {
                    "id": table.ids,
                    "category": table.categories,
                    "label": _texts(table.categories, lambda key: labels.get(key, "")),
                    "episode": table.episodes,
                    "episode_label": self._episode_texts(table.episodes, "label"),
                    "outcome": self._episode_texts(table.episodes, "outcome"),
                    **_times(table.starts, table.ends),
                    "samples": table.counts,
                },
                {name: table.features[name] for name in sizes},
            )

    def _categories(self) -> Iterator[Batch]:
        table, labels = self._network.categories(), self._network.labels()
        absorbed: dict[int, list[int]] = defaultdict(list)
        for old, survivor in sorted(self._network.merges().items()):
            absorbed[survivor].append(old)
        vectors = {
            f"{name}{part}": values[name]
            for name in table.centres
            for part, values in (("", table.centres), (".low", table.lows), (".high", table.highs))
        }
        rows = np.flatnonzero(self._chosen(table.ids, "categories"))
        width = sum(values.shape[1] for values in vectors.values())
        for part in np.array_split(rows, len(rows) * width // _BATCH_VALUES + 1):
            ids = table.ids[part]
            yield Batch(
                {
                    "id": ids,
                    "label": _texts(ids, lambda key: labels.get(key, "")),
                    "samples": table.counts[part],
                    "absorbed": _texts(ids, lambda key: " ".join(map(str, absorbed[key]))),
                },
                {name: values[part] for name, values in vectors.items()},
            )

    def _episodes(self) -> Iterator[Batch]:
        rows = [(e.id, e.start, e.end, e.event_count) for e in self._episode_by_id.values()]
        table = np.array(rows, np.int64).reshape(-1, 4)
        ids, starts, ends, counts = table[self._chosen(table[:, 0], "episodes")].T
        columns: dict[str, Texts | Ints] = {
            "id": ids,
            "label": self._episode_texts(ids, "label"),
            "outcome": self._episode_texts(ids, "outcome"),
            **_times(starts, ends),
            "events": counts,
        }
        yield Batch(columns, {})

    def _chosen(self, ids: Ints, column: str) -> NDArray[np.bool_]:
        """Which ids are in this column of an event that passes the filters; all, if none is set."""
        chosen = np.full(len(ids), not self._filters)
        for table in self._memory.event_tables(**self._filters) if self._filters else ():
            chosen |= np.isin(ids, getattr(table, column))
        return chosen

    def _episode_texts(self, ids: Ints, field: str) -> Texts:
        # A running writer may have removed an episode meanwhile.
        return _texts(ids, lambda key: getattr(self._episode_by_id.get(key), field, ""))


def write_csv(batches: Iterable[Batch], file: TextIO) -> int:
    """Write a header and the rows, with a column for each value of a vector; count the rows."""
    count = 0
    for index, (columns, vectors) in enumerate(batches):
        if not index:
            wide = (f"{name}_{i}" for name, rows in vectors.items() for i in range(rows.shape[1]))
            file.write(",".join(map(_cell, [*columns, *wide])) + "\n")
        cells = [_written(column, _cell, str) for column in columns.values()]
        cells += [_listed(rows, "{}", "," * (rows.shape[1] - 1)) for rows in vectors.values()]
        file.write("".join([f"{line}\n" for line in map(",".join, zip(*cells, strict=True))]))
        count += len(cells[0])
    return count


def write_json(batches: Iterable[Batch], file: TextIO) -> int:
    """Write an array with an object on each line; count the rows."""
    count = 0
    file.write("[")
    for columns, vectors in batches:
        cells = [_written(column, json.dumps, '"{}"'.format) for column in columns.values()]
        cells += [_listed(rows, "[{}]", "null") for rows in vectors.values()]
        form = ", ".join(
            _slots(columns) + ['"features": {' + ", ".join(_slots(vectors)) + "}"] * bool(vectors)
        )
        lines = [f"\n{{{form % row}}}" for row in zip(*cells, strict=True)]
        file.write("," * bool(count and lines) + ",".join(lines))
        count += len(lines)
    file.write("\n]\n")
    return count


def _slots(names: Iterable[str]) -> list[str]:
    return [json.dumps(name).replace("%", "%%") + ": %s" for name in names]


def _texts(ids: Ints, text_of: Callable[[int], str]) -> Texts:
    distinct, codes = np.unique(ids, return_inverse=True)
    return Texts([text_of(key) for key in distinct.tolist()], codes)


def _times(starts: Ints, ends: Ints) -> dict[str, Any]:
    """Exact stamps, also as dates, since a spreadsheet rounds a number of 19 digits."""
    dates = np.datetime_as_string(starts.astype("datetime64[ns]"), timezone="UTC")
    return {"start_ns": starts, "end_ns": ends, "start_utc": dates}


def _written(
    column: Texts | NDArray[Any], quote: Callable[[str], str], date: Callable[[str], str]
) -> list[str]:
    if isinstance(column, Texts):
        return list(map(list(map(quote, column.texts)).__getitem__, column.codes.tolist()))
    return list(map(date if column.dtype.kind == "U" else str, column.tolist()))


def _listed(rows: Floats, form: str, absent: str) -> list[str]:
    """Each row's values between commas, with as many digits as give them back exactly."""
    lines = [form.format(",".join(map(repr, row))) for row in rows.tolist()]
    for row in np.flatnonzero(np.isnan(rows[:, 0])).tolist():
        lines[row] = absent
    return lines


def _cell(text: str) -> str:
    """A text as a CSV cell that a spreadsheet shows and does not run."""
    if text.lstrip().startswith(_FORMULA_STARTS):
        text = f"'{text}"
    return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text
