"""Finds a table's column of times and its unit, and reads it."""

import math
import re
from collections.abc import Callable, Sequence
from datetime import datetime
from decimal import Decimal
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from sdrn_memory.core.limits import LATEST, SECOND
from sdrn_memory.core.times import DATE, parse_date
from sdrn_memory.inputs.files.tables import (
    CLOCK,
    NUMBERED,
    Table,
    is_missing,
    is_number,
    plain_numbers,
    without_unit,
)

UNITS = {"s": SECOND, "ms": 10**6, "us": 1000, "ns": 1, "min": 60 * SECOND, "h": 3600 * SECOND}
_UNIT_WORDS = {
    "s": "s|secs?|seconds?",
    "ms": "ms|msecs?|millis(econds?)?",
    "us": "[uµμ]s|usecs?|micros(econds?)?",
    "ns": "ns|%time|nsecs?|nanos(ec(ond)?s?)?",  # `%time` is rostopic's.
    "min": "min|minutes?",
    "h": "h|hours?",
}
_TIME_WORD = re.compile(
    r"(date|unix|up)?time(stamp)?s?|stamp|date|utc|epoch|elapsed|ts|(milli|micro|nano)s"
    r"|(n|nano|milli|micro)?sec(ond)?s?"
)
_EPOCH_SECONDS = (10**9, 4 * 10**9)  # The years 2001 to 2096.


class TimeColumn(NamedTuple):
    """Where a table's times are: one column, two, or none. `unit` is "" for dates."""

    columns: tuple[int, ...]
    unit: str
    is_guess: bool


def words(name: str) -> list[str]:
    """A name's words in lower case, without its unit."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", without_unit(name))
    return re.findall(r"[^\W_]+", spaced.lower())


def is_about_time(name: str) -> bool:
    """Whether the name is like those of columns of times."""
    parts = words(name)
    is_t = name[:1] == "t" and parts[0] == "t" and all(map(_unit_named, parts[1:]))
    return not NUMBERED.fullmatch(name) and (is_t or any(map(_TIME_WORD.fullmatch, parts)))


def find_time(table: Table, columns: Sequence[int] | None = None, unit: str = "") -> TimeColumn:
    """What is not given is taken from the names, or else guessed from the first rows."""
    columns = tuple(_find_columns(table) if columns is None else columns)
    values = _numbers(table, columns[0]) if columns else []
    if unit or not values:
        return TimeColumn(columns, unit, False)
    name = table.names[columns[0]]
    if stated := next(
        filter(None, map(_unit_named, [table.units[columns[0]], name, *words(name)])), ""
    ):
        return TimeColumn(columns, stated, False)
    size = max(map(abs, values))
    possible = [each for each in ("s", "ms", "us") if size * UNITS[each] <= LATEST] + ["ns"]
    numbered = any(map(NUMBERED.fullmatch, table.names))
    if len(columns) > 1 or (name.lower() == "time" and numbered and possible[0] == "s"):
        return TimeColumn(columns, "s", False)
    if any(value != int(value) for value in values):
        return TimeColumn(columns, possible[0], True)
    # Whole numbers count from 1970 at a usual pace, or else from a boot at a robot's pace.
    step = median([abs(b - a) for a, b in pairwise(values) if a != b] or [0])
    low, high = (bound * SECOND / UNITS[possible[0]] for bound in _EPOCH_SECONDS)
    hours = step * UNITS[possible[0]] / UNITS["h"]
    if low <= size <= high and (hours <= 1 or hours == int(hours)):
        return TimeColumn(columns, possible[0], True)
    quick = (each for each in possible if step * UNITS[each] < 2 * SECOND)
    return TimeColumn(columns, next(quick, "ns"), True)


def time_reader(
    table: Table, time: TimeColumn, date_format: str = ""
) -> Callable[[list[str]], int | None]:
    """A function from a row to its time in nanoseconds, or None if it has none."""
    first = time.columns[0]

    def from_numbers(cells: list[str]) -> int | None:
        stamp = Decimal(table.number(cells, first)) * UNITS[time.unit]
        if len(time.columns) > 1:
            stamp += Decimal(table.number(cells, time.columns[1]))
        if stamp.is_finite() and abs(stamp) > LATEST:
            raise table.fault(f"{cells[first]} is too large for a time in {time.unit}", first)
        return round(stamp) if stamp.is_finite() else None

    def from_text(cells: list[str]) -> int | None:
        text = " ".join(cells[column].strip() for column in time.columns).strip()
        if is_missing(text):
            return None
        try:
            if date_format:
                return round(datetime.strptime(text, date_format).timestamp() * 1e6) * 1000
            if not (clock := CLOCK.fullmatch(text)):
                return parse_date(text)
        except ValueError as error:
            hint = "" if date_format else "; set table.time_format, such as '%d/%m/%Y %H:%M:%S'"
            raise table.fault(f"{text[:40]!r}: {error}{hint}", first) from None
        days, hours, minutes, seconds = map(int, clock.groups("0")[:4])
        whole = ((days * 24 + hours) * 60 + minutes) * 60 + seconds
        return round(Decimal(f"{whole}.{clock[5] or 0}") * SECOND)

    return from_numbers if time.unit and not date_format else from_text


def _unit_named(word: str) -> str:
    return next((u for u, forms in _UNIT_WORDS.items() if re.fullmatch(forms, word, re.I)), "")


def _cells(table: Table, column: int) -> list[str]:
    return [row[column] for row in table.top if not is_missing(row[column])]


def _numbers(table: Table, column: int) -> list[float]:
    """Near enough for a guess; none if the column starts with something else."""
    cells = _cells(table, column)
    if not cells or not is_number(cells[0]):
        return []
    return [value for value in plain_numbers(cells) if math.isfinite(value)] or [0.5]


def runs_like_a_clock(table: Table, column: int) -> bool:
    """Whether the first rows hold dates, or numbers that mostly rise."""
    cells, values = _cells(table, column), _numbers(table, column)
    if 2 * len(cells) <= len(table.top):
        return False
    if not values:
        return bool(re.search(r"\d[-/.:]\d", cells[0]))
    steps = [later - earlier for earlier, later in pairwise(values) if later != earlier]
    return len(values) == 1 or sum(step > 0 for step in steps) > 0.85 * len(steps) > 0


def _find_columns(table: Table) -> Sequence[int]:
    named = [column for column, name in enumerate(table.names) if is_about_time(name)]
    plain = [column for column in named if table.names[column].lower() == "time"]
    found = plain + [column for column in named if runs_like_a_clock(table, column)]
    if not found:
        return _find_nameless(table) or _find_pair(table, named)
    starts = {column: [*_cells(table, column), ""][0] for column in found}
    clocks = [column for column in found if CLOCK.fullmatch(starts[column])]
    days = [c for c in found if not is_number(starts[c]) and starts[c] and ":" not in starts[c]]
    if days and clocks:
        return days[0], clocks[0]
    return _find_pair(table, [c for c in named if c >= found[0]][:2]) or found[:1]


def _find_pair(table: Table, columns: Sequence[int]) -> Sequence[int]:
    """Seconds and nanoseconds, side by side."""
    units = {column: _unit_named(words(table.names[column])[-1]) for column in columns}
    return next(((c, c + 1) for c in units if (units[c], units.get(c + 1)) == ("s", "ns")), ())


def _find_nameless(table: Table) -> Sequence[int]:
    """A first column with no name holds times, unless it only numbers the rows."""
    if table.names[0] not in ("column 1", "Unnamed: 0") or len(table.names) < 2 or not table.top:
        return ()
    values, following = _numbers(table, 0), _numbers(table, 1)
    is_whole = all(cell.isdecimal() for cell in _cells(table, 0))
    if is_whole and values and values[0] >= _EPOCH_SECONDS[0] and table.names[1] == "column 2":
        are_nanoseconds = following and all(0 <= each == int(each) < SECOND for each in following)
        if are_nanoseconds and values[0] < _EPOCH_SECONDS[1] and max(following) > 10**6:
            return 0, 1
    if not runs_like_a_clock(table, 0) or (not values and not DATE.match(table.top[0][0])):
        return (0,) * bool(CLOCK.fullmatch(table.top[0][0]))
    has_header = table.names[1] != "column 2"
    return () if is_whole and has_header and values[0] < _EPOCH_SECONDS[0] else (0,)
