"""Turns a table's rows into samples, and puts them in a memory."""

import math
import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from sdrn_memory.core.limits import MAX_VALUE, SECOND
from sdrn_memory.inputs.files.table_times import TimeColumn, time_reader
from sdrn_memory.inputs.files.tables import NUMBERED, Table, plain_numbers
from sdrn_memory.inputs.sync.stamps import StampChecker
from sdrn_memory.memory import Memory


class Row(NamedTuple):
    """One row of a table. `line` counts from 1, and `stamp` is in nanoseconds."""

    line: int
    stamp: int
    sample: dict[str, "array[float]"]
    label: str
    episode: str


class Columns(NamedTuple):
    """The columns of one channel.

    Attributes:
        angles: Those of them that give a cosine and a sine.
        hold: Whether the last reading stands in for empty cells.
        no_return: For a scan, the range of a beam that has none.
    """

    indices: Sequence[int]
    angles: frozenset[int] = frozenset()
    hold: bool = False
    no_return: float | None = None


def named_column(table: Table, name: str) -> int | None:
    """The column called `label` or `episode`, in any case."""
    return next((at for at, each in enumerate(table.names) if each.lower() == name), None)


def numbered_columns(table: Table) -> dict[str, dict[int, int]]:
    """For each channel of the `<channel>_<i>` layout, the column of each number."""
    channels: dict[str, dict[int, int]] = {}
    for column, name in enumerate(table.names):
        if parts := NUMBERED.fullmatch(name):
            channels.setdefault(parts[1], {})[int(parts[2])] = column
    return channels


def find_columns(table: Table, channel: str, names: Sequence[str] | None) -> Columns:
    """The columns that a `columns` setting picks; by default `<channel>_<i>`."""
    if names is None:
        if not (numbers := numbered_columns(table).get(channel)):
            raise ValueError(f"there is no column {channel}_0: name its columns under `columns`")
        if missing := set(range(min(*numbers, 1), max(numbers))) - set(numbers):
            raise table.fault(f"column {channel}_{min(missing)} is missing")
        return Columns([numbers[number] for number in sorted(numbers)])
    indices, angles = [], set[int]()
    for name in names:
        angle = None if name in table.names else re.fullmatch(r"angle\((.*)\)", name)
        picked = pick_columns(table, angle[1] if angle else name)
        indices += picked
        angles.update(picked if angle else ())
    return Columns(indices, frozenset(angles))


def pick_columns(table: Table, name: str) -> list[int]:
    """The column of this name, or those in which a number takes the place of its `*`."""
    if name in table.names:
        return [table.names.index(name)]
    pattern = re.compile(re.escape(name).replace(r"\*", r"(\d+)", 1))
    found = [(int(m[1]), at) for at, n in enumerate(table.names) if (m := pattern.fullmatch(n))]
    if not found:
        raise ValueError(f"there is no column {name!r}; there are {', '.join(table.names):.1000}")
    return [column for _, column in sorted(found)]


def farthest_range(table: Table, scan: Columns) -> float:
    """What a beam with no return reads: `range_max`, or else the most in the first rows."""
    stated = [at for at, name in enumerate(table.names) if name.endswith("range_max")]
    cells = (row[at] for row in table.top for at in stated[:1] or scan.indices)
    return max(plain_numbers(cells), default=math.inf)


class Samples:
    """Iterates over a table's samples. With no time column, rows are a second apart.

    Attributes:
        skipped: The rows in which each channel's reading, or under "" the time, was unusable.
    """

    def __init__(
        self, table: Table, channels: Mapping[str, Columns], time: TimeColumn, date_format: str = ""
    ) -> None:
        self.skipped: dict[str, list[int]] = {}
        self._table, self._channels = table, channels
        self._read_time = time_reader(table, time, date_format) if time.columns else None

    def __iter__(self) -> Iterator[Row]:
        table, current = self._table, ""
        label, episode = named_column(table, "label"), named_column(table, "episode")
        held: dict[str, array[float]] = {}
        for count, cells in enumerate(table.rows()):
            # A spreadsheet saves merged cells in their first row only.
            if episode is not None and cells[episode].strip() not in ("", current):
                current, held = cells[episode].strip(), {}
            sample = {}
            for name, columns in self._channels.items():
                vector = table.vector(cells, columns.indices)
                if vector and (vector := self._usable(name, columns, vector)):
                    sample[name] = vector
                    if columns.hold:
                        held[name] = vector
            if not sample:
                continue
            stamp = self._read_time(cells) if self._read_time else count * SECOND
            if stamp is None:
                self.skipped.setdefault("", []).append(table.line)
            else:
                text = "" if label is None else cells[label].strip()
                yield Row(table.line, stamp, held | sample, text, current)

    def _usable(self, name: str, columns: Columns, vector: "array[float]") -> "array[float] | None":
        if columns.no_return is not None and any(x > 0 for x in vector):
            vector = array("d", [x if 0 < x < math.inf else columns.no_return for x in vector])
        if not math.hypot(*vector) <= MAX_VALUE:
            self.skipped.setdefault(name, []).append(self._table.line)
            return None
        if not columns.angles:
            return vector
        values = array("d")
        for column, value in zip(columns.indices, vector, strict=True):
            values.extend(
                (math.cos(value), math.sin(value)) if column in columns.angles else [value]
            )
        return values


def learn_rows(memory: Memory, rows: Iterable[Row], has_episodes: bool) -> None:
    """Observe the rows. An episode takes its rows' commonest label, or else its own name."""

    def observe(row: Row) -> None:
        try:
            memory.observe(row.stamp, row.sample)
        except ValueError as error:
            raise ValueError(f"row {row.line}: {error}") from None

    if not has_episodes:
        _split_at_jumps(rows, observe, memory.split_episode)
        return
    for name, run in groupby(rows, attrgetter("episode")):
        labels: Counter[str] = Counter()
        memory.begin_episode()
        for row in run:
            observe(row)
            if row.label:
                labels[row.label] += 1
        try:
            memory.end_episode(label=max(labels, key=labels.__getitem__, default=name))
        except ValueError as error:
            raise ValueError(f"row {row.line}: {error}") from None


def _split_at_jumps(
    rows: Iterable[Row], observe: Callable[[Row], None], split: Callable[[], object]
) -> None:
    def sink(_stamp: int | None, _received: int, row: Row, jumped: bool) -> None:
        if jumped:
            split()
        observe(row)

    checker = StampChecker(sink)
    for row in rows:
        checker.add(row.stamp + 2**63, 0, row)  # In a table, zero and below are ordinary times.
    checker.expire(None)
