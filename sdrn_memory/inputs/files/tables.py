"""Reads a text table: finds its delimiter and header, and gives its cells as numbers."""

import csv
import math
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from sdrn_memory.core.times import DATE

NUMBER = re.compile(r"[-+−]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+−]?[0-9]{1,3})?")
CLOCK = re.compile(r"(?:(\d+) days?,? )?(\d+):(\d\d):(\d\d)(?:[.,:](\d+))?")
NUMBERED = re.compile(r"([\w-]+)_([0-9]{1,6})")
"""`<channel>_<i>`, the layout that needs no config."""
TRUTH = {"true": "1", "false": "0"}

_MISSING = re.compile(r"|-|[-+]?nan|[-+]?inf(inity)?|#?n/?a|<na>|nat|null|none", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2}([.,'’\s])[0-9]{3}(\1[0-9]{3})*((?!\1)[.,][0-9]+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_UNIT = re.compile(r"\s*[\[(]([^\[(]*[^\d\[(][^\[(]*|)[\])]$")
_TOP_LINES = 200
_SNIFFED_CHARACTERS = 1000


def is_missing(cell: str) -> bool:
    """Whether a cell is one of the ways in which programs write "no reading"."""
    return bool(_MISSING.fullmatch(cell.strip()))


def is_number(cell: str) -> bool:
    """Whether a cell is a number in some locale, or true or false."""
    cell = cell.strip()
    return bool(NUMBER.fullmatch(cell) or _GROUPED.fullmatch(cell)) or cell.lower() in TRUTH


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a time, and so no column's name."""
    return is_number(cell) or bool(DATE.fullmatch(cell.strip()) or CLOCK.fullmatch(cell.strip()))


def plain_numbers(cells: Iterable[str]) -> list[float]:
    """Those that are plainly numbers: enough for a guess, while `Table.number` is exact."""
    return [float(c.replace(",", ".").replace("−", "-")) for c in cells if NUMBER.fullmatch(c)]


def without_unit(name: str) -> str:
    """`acc_x` from `acc_x [m s^-2]`."""
    return _UNIT.sub("", name) or name


class Table:
    """A table whose header has been read. ValueError names the row and the cause of any fault.

    Attributes:
        names: Each column's; "column 3" where the header has none.
        units: Each column's, from its name or a row of units; or "".
        top: The first rows of data.
        line: The number of the row last given, from 1.
        cut_rows: The numbers of the rows that were passed over for having too few cells.
    """

    def __init__(self, lines: Iterable[str]) -> None:
        self.cut_rows: list[int] = []
        self._decimal_mark = ""
        lines = (line.strip("\0") for line in lines)  # A power cut leaves NULs at the end.
        top = list(islice(lines, _TOP_LINES))
        self._delimiter = max(",;\t| ", key=lambda each: _characters_in_values(top, each))
        rows = [_split(line, self._delimiter) for line in top]
        at, self._header = _find_header(rows)
        self.line = at + 1
        self.names = ["".join(filter(str.isprintable, _single_spaced(n))) for n in self._header]
        units = [unit[1] if (unit := _UNIT.search(name)) else "" for name in self.names]
        for column, name in enumerate(self.names):
            if not name or name in self.names[:column]:
                if NUMBERED.fullmatch(name) or name.lower() in ("time", "label", "episode"):
                    raise self.fault(f"there are two columns {name}")
                self.names[column] = f"column {column + 1}"
        self._start = at + 1 if any(self._header) else at
        below = rows[self._start] if self._start < len(rows) else []
        if _is_units_row(below):
            given = (cell.strip("[]()") for cell in chain(below, [""] * len(units)))
            units = [new or old for old, new in zip(units, given, strict=False)]
            self._start += 1
        self.units: list[str] = units
        self.top = [
            row
            for row in rows[self._start :]
            if len(row) >= len(self.names) and not self._is_filler(row)
        ]
        self._lines = chain(top[self._start :], lines)

    def rows(self) -> Iterator[list[str]]:
        """The cells of each row of data. It can be called once."""
        lines = map(_single_spaced, self._lines) if self._delimiter == " " else self._lines
        reader = csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True, strict=True)
        self.line, width, count = self._start + 1, len(self.names), 0
        try:
            for cells in reader:
                if self._is_filler(cells):
                    pass
                elif len(cells) < width:
                    self.cut_rows.append(self.line)
                elif len(cells) > width and "".join(cells[width:]).strip():
                    raise self.fault(f"it has {len(cells)} cells, but the header has {width}")
                else:
                    count += 1
                    yield cells
                self.line = self._start + reader.line_num + 1
        except csv.Error as error:
            raise self.fault(f"{error}; is a quote left open?") from None
        if len(self.cut_rows) > 1 + count // 10:
            self.line = self.cut_rows[0]
            raise self.fault(f"it and {len(self.cut_rows) - 1} more have fewer than {width} cells")

    def fault(self, cause: str, column: int | None = None) -> ValueError:
        """An error that names the present row."""
        where = "" if column is None else f", column {self.names[column]}"
        return ValueError(f"row {self.line}{where}: {cause}")

    def vector(self, cells: list[str], columns: Sequence[int]) -> "array[float] | None":
        """These cells' numbers, not finite where a reading is missing; None if all are empty."""
        texts = [cells[column] for column in columns]
        if self._decimal_mark != ",":
            try:
                return array("d", map(float if self._decimal_mark else int, texts))
            except (ValueError, OverflowError):
                pass
        if not "".join(texts).strip():
            return None
        return array("d", [float(self.number(cells, column)) for column in columns])

    def number(self, cells: list[str], column: int) -> str:
        """The cell as Python writes numbers. A file has one decimal mark throughout."""
        text = cells[column].strip().replace("−", "-")
        if not NUMBER.fullmatch(text):
            if is_missing(text):
                return text if "inf" in text.lower() else str(math.nan)
            if text.lower() in TRUTH:
                return TRUTH[text.lower()]
            if not (grouped := _GROUPED.fullmatch(text)):
                raise self.fault(f"{text[:40]!r} is not a plain number", column)
            text = text.replace(grouped[1], "")
        mark = "," if "," in text else "." if "." in text else self._decimal_mark
        if mark != self._decimal_mark:
            if self._decimal_mark or (self._delimiter != ";" and _MAYBE_THOUSANDS.fullmatch(text)):
                raise self.fault(
                    f"the {mark!r} in {text} may mark decimals or thousands: save numbers with "
                    "one decimal mark and no thousands separator",
                    column,
                )
            self._decimal_mark = mark
        return text.replace(",", ".")

    def _is_filler(self, cells: list[str]) -> bool:
        """Whether it is an empty row, a comment, or the header again."""
        first = cells[0].strip() if cells else ""
        if first[:1].isdigit() and first != self._header[0]:
            return False
        if _is_comment(cells) or not "".join(cells).strip():
            return True
        return _as_names(cells)[: len(self._header)] == self._header


def _single_spaced(line: str) -> str:
    return " ".join(line.split())


def _split(line: str, delimiter: str) -> list[str]:
    if re.match(r"#|% ", line) and (delimiter == " " or delimiter not in line):
        return re.split(r"[,;\s]+", line.strip())  # A header typed by hand, as for NumPy's savetxt.
    line = _single_spaced(line) if delimiter == " " else line
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:  # It is reported when its turn comes.
        cells = []
    return [cell.strip() for cell in cells]


def _characters_in_values(lines: list[str], delimiter: str) -> float:
    """The right delimiter makes most of the text into numbers and times."""
    rows = (_split(line[:_SNIFFED_CHARACTERS], delimiter) for line in lines)
    count = sum(len(cell.strip(",")) + 1 for row in rows for cell in row if is_value(cell))
    return count * (0.6 if delimiter == " " else 1)  # Spaces also stand beside other delimiters.


def _is_comment(cells: list[str]) -> bool:
    first = cells[0].strip() if cells else ""
    if not first.startswith(("#", "%")) or is_missing(first):
        return False
    return first[1:2] in ("", " ", "#") or not any(map(is_value, cells))


def _as_names(cells: list[str]) -> list[str]:
    """NumPy and others write the header as a comment."""
    names = [cell.strip() for cell in cells]
    if names and re.match(r"#|%($| )", names[0]):
        names[:1] = filter(None, [names[0].lstrip("#% ")])
    return names


def _is_units_row(cells: list[str]) -> bool:
    words = [cell for cell in cells if not is_missing(cell)]
    return bool(words) and not _is_comment(cells) and not any(map(is_value, words))


def _find_header(rows: list[list[str]]) -> tuple[int, list[str]]:
    """The index and cells of the row that names the most columns; with none, the first of data."""
    data = {at: row for at, row in enumerate(rows) if any(map(is_value, row))}
    data = {at: row for at, row in data.items() if not _is_comment(row)}
    filled = Counter(column for row in data.values() for column, c in enumerate(row) if is_value(c))
    numeric = [column for column, count in filled.items() if 2 * count > len(data)] or [*filled]
    ranked = []
    for at, row in enumerate(rows):
        names = _as_names(row)
        if at in data and not (at == 0 and _numbers_its_columns(rows)):
            continue
        named = sum(bool(names[column]) for column in numeric if column < len(names))
        if any(names) and 2 * named >= len(numeric):
            fits = any(len(each) == len(names) for each in data.values())
            known = sum(bool(NUMBERED.fullmatch(n) or "time" in n.lower()) for n in names)
            if not _is_comment(row) or fits or known:
                ranked.append((fits, known, len(set(names) - {""}), -at))
    if ranked and (not data or -max(ranked)[-1] < max(data)):
        at = -max(ranked)[-1]
        header = _as_names(rows[at])
        while not header[-1] and len(header) - 1 not in filled:
            header.pop()
        return at, header
    if not data:
        raise ValueError("row 1: there is no header, and there are no rows of numbers")
    full = {at: row for at, row in data.items() if max(numeric) < len(row)}
    first = min(full, key=lambda at: (not all(full[at][column] for column in numeric), at))
    return first, [""] * Counter(map(len, full.values())).most_common(1)[0][0]


def _numbers_its_columns(rows: list[list[str]]) -> bool:
    """Whether the first row is `time,0,1,2`, as pandas writes the columns of an array."""
    numbers = [cell for cell in rows[0] if is_value(cell)]
    if len(numbers) < 2 or numbers != [str(i) for i in range(len(numbers))]:
        return False
    return any(not cell.isdecimal() for row in rows[1:] for cell in row if is_value(cell))
