"""Reads a CSV of samples: `<channel>_<i>` columns, and optional `time`, `label` and `episode`."""

import csv
import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from itertools import chain, groupby, islice
from operator import attrgetter
from typing import NamedTuple

from sdrn_memory.core.limits import SECOND
from sdrn_memory.inputs.options import Sample
from sdrn_memory.inputs.sync.stamps import StampChecker
from sdrn_memory.memory import Memory

_NAMED_COLUMNS = ("time", "label", "episode", "step")
_FEATURE_COLUMN = re.compile(r"([\w-]+)_([0-9]{1,6})")
_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]{1,3})?")
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2}([.,'’\s])[0-9]{3}(\1[0-9]{3})*((?!\1)[.,][0-9]+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_MAX_TITLE_ROWS = 100
_MAX_SECONDS = 9e9  # In nanoseconds, this fits 64 bits.


class Row(NamedTuple):
    """One row of a table. `line` counts from 1, and `stamp` is in nanoseconds."""

    line: int
    stamp: int
    sample: Sample
    label: str
    episode: str


class Table:
    """A CSV whose header has been read. ValueError names the row and the cause of any fault.

    Attributes:
        channels: The columns of each channel, in the order of their numbers.
        ignored: Columns of text that have no part in the layout.
    """

    def __init__(self, lines: Iterable[str]) -> None:
        self.ignored: set[str] = set()
        lines = iter(lines)
        top = list(islice(lines, _MAX_TITLE_ROWS))
        self._title_rows, self._delimiter = _find_header(top)
        rest = chain(top[self._title_rows :], lines)
        self._reader = csv.reader(
            rest, delimiter=self._delimiter, skipinitialspace=True, strict=True
        )
        self._line = self._title_rows + 1
        self._records = self._read_records()
        self._header = [name.strip() for name in next(self._records)]
        while not self._header[-1]:
            self._header.pop()
        self._named: dict[str, int] = {}
        self._others: list[int] = []
        self.channels = self._sort_columns()
        self._decimal_mark = ""

    @property
    def has_episodes(self) -> bool:
        """Whether there is an `episode` column."""
        return "episode" in self._named

    def rows(self, channels: Iterable[str]) -> Iterator[Row]:
        """The rows, with these channels. With no `time` column they are a second apart."""
        columns = [(name, self.channels[name]) for name in channels]
        time, label, episode = map(self._named.get, ("time", "label", "episode"))
        width, count, current = len(self._header), 0, ""
        for cells in self._records:
            if not "".join(cells).strip() or self._repeats_header(cells):
                continue
            if len(cells) != width or self._others:
                self._check_shape(cells)
            sample = {}
            for name, indices in columns:
                if vector := self._vector(cells, indices):
                    sample[name] = vector
            if episode is not None:  # A spreadsheet saves merged cells in their first row only.
                current = cells[episode].strip() or current
            stamp = count * SECOND if time is None else self._stamp(cells, time)
            count += 1
            if sample:
                text = "" if label is None else cells[label].strip()
                yield Row(self._line, stamp, sample, text, current)

    def _read_records(self) -> Iterator[list[str]]:
        try:
            for cells in self._reader:
                yield cells
                self._line = self._title_rows + self._reader.line_num + 1
        except csv.Error as error:
            raise self._fault(f"{error}; is a quote left open?") from None

    def _fault(self, cause: str, column: int | None = None) -> ValueError:
        where = "" if column is None else f", column {self._header[column]}"
        return ValueError(f"row {self._line}{where}: {cause}")

    def _sort_columns(self) -> dict[str, list[int]]:
        numbered: dict[str, dict[int, int]] = {}
        for column, name in enumerate(self._header):
            if feature := _FEATURE_COLUMN.fullmatch(name):
                first = numbered.setdefault(feature[1], {}).setdefault(int(feature[2]), column)
            elif name.lower() in _NAMED_COLUMNS:
                first = self._named.setdefault(name.lower(), column)
            else:
                first = column
                if name or column:  # pandas and R write row numbers in a nameless first column.
                    self._others.append(column)
            if first != column:
                raise self._fault(f"there are two columns {name}")
        for name, indices in numbered.items():
            missing = set(range(min(*indices, 1), max(indices))) - set(indices)
            if missing:
                raise self._fault(f"column {name}_{min(missing)} is missing")
        return {name: [each[i] for i in sorted(each)] for name, each in numbered.items()}

    def _repeats_header(self, cells: list[str]) -> bool:
        header = self._header
        return cells[0].strip() == header[0] and [c.strip() for c in cells[: len(header)]] == header

    def _check_shape(self, cells: list[str]) -> None:
        width = len(self._header)
        if len(cells) < width or "".join(cells[width:]).strip():
            raise self._fault(f"it has {len(cells)} cells, but the header has {width}")
        for column in self._others:
            name, text = self._header[column], cells[column].strip()
            if name not in self.ignored and _NUMBER.fullmatch(text):
                raise self._fault(
                    f"column {name or column + 1!r} holds numbers, but is not time, label, episode "
                    "or step: name it <channel>_0 to learn from it, or remove it"
                )
            if text:
                self.ignored.add(name)

    def _vector(self, cells: list[str], columns: list[int]) -> "array[float] | None":
        """None if all the channel's cells are empty."""
        texts = [cells[column] for column in columns]
        if self._decimal_mark != ",":
            try:
                return array("d", map(float if self._decimal_mark else int, texts))
            except (ValueError, OverflowError):
                pass
        if not "".join(texts).strip():
            return None
        return array("d", [float(self._number(cells, column)) for column in columns])

    def _stamp(self, cells: list[str], column: int) -> int:
        seconds = Decimal(self._number(cells, column))
        if abs(seconds) > _MAX_SECONDS:
            raise self._fault(f"{cells[column]} is too large for a time in seconds", column)
        return round(seconds * SECOND)

    def _number(self, cells: list[str], column: int) -> str:
        """The cell as Python writes numbers. A file has one decimal mark throughout."""
        text = cells[column].strip().replace("−", "-")
        if not _NUMBER.fullmatch(text):
            if not (grouped := _GROUPED.fullmatch(text)):
                cause = f"{text[:40]!r} is not a plain number" if text else "the cell is empty"
                raise self._fault(cause, column)
            text = text.replace(grouped[1], "")
        mark = "," if "," in text else "." if "." in text else self._decimal_mark
        if mark != self._decimal_mark:
            if self._decimal_mark or (self._delimiter != ";" and _MAYBE_THOUSANDS.fullmatch(text)):
                raise self._fault(
                    f"the {mark!r} in {text} may mark decimals or thousands: save numbers with "
                    "one decimal mark and no thousands separator",
                    column,
                )
            self._decimal_mark = mark
        return text.replace(",", ".")


def _find_header(top: list[str]) -> tuple[int, str]:
    """The header's index and delimiter. It is the row with the most feature columns."""
    best, found = 0, (0, ",")
    for index, line in enumerate(top):
        for delimiter in ",;\t|":
            cells = [cell.strip().strip('"').strip() for cell in line.split(delimiter)]
            if best and all(map(_NUMBER.fullmatch, cells[:2])):
                return found
            features = sum(_FEATURE_COLUMN.fullmatch(cell) is not None for cell in cells)
            named = sum(cell.lower() in _NAMED_COLUMNS for cell in cells)
            if features and features + named > best and not any(map(_NUMBER.fullmatch, cells)):
                best, found = features + named, (index, delimiter)
    if not best:
        raise ValueError(
            "row 1: no header with columns named <channel>_<i>, such as pose_0, pose_1"
        )
    return found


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
