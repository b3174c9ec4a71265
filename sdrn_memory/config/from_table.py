"""Suggests channels for the columns of a table, from their names and what they hold."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from sdrn_memory.config.from_file import Suggestion, as_yaml, config_text
from sdrn_memory.inputs.files.table_samples import pick_columns
from sdrn_memory.inputs.files.table_times import (
    TimeColumn,
    find_time,
    is_about_time,
    runs_like_a_clock,
    words,
)
from sdrn_memory.inputs.files.tables import (
    NUMBERED,
    TRUTH,
    Table,
    is_missing,
    is_number,
    plain_numbers,
    without_unit,
)

_ROWS_LOOKED_AT = 500
_AXES = ("x", "y", "z", "w", "roll", "pitch", "yaw")
# A name is a stem and a component: pose_0, q[3], position.x, AccX, "Gyroscope x", x_acc, tx.
_COMPONENTS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<stem>.*?)[\[(]?(?P<part>\d{1,6})[\])]?",
        r"(?P<stem>.*?)(?P<part>roll|pitch|yaw)",
        r"(?P<part>[xyzw])[-_ .](?P<stem>.+)",
        r"(?P<stem>.*?)(?P<part>[xyzw])(?:[-_ ]?axis|_m|_m_s2?|_rad(?:_s)?|_dps|_g)?",
    )
]
_BOOKKEEPING = re.compile(
    r"(.*\W)?(seq|header\W.*)|.*(covariance|stamp).*"
    r"|unnamed: \d+|index|step|row|id|frame|label|episode"
    r"|(.*\W)?(n(ano)?secs?|layout\W.*|intensities\W?\d+\W?)",
    re.IGNORECASE,
)
_POSITION_WORDS = {"p", "t", "pos", "pose", "position", "point", "translation", "location", "odom"}
_MOTION_WORDS = {"twist", "linear", "angular", "velocity", "vel", "orientation", "rotation", "std"}
_QUATERNION_WORDS = {"q", "quat", "quaternion", "orientation", "rotation"}
_BEAM = re.compile(r"ranges[_.\[]?\d+\]?$")
_HEADINGS = {"yaw", "theta", "heading"}


class _Group(NamedTuple):
    """Columns that share a stem, by component: a number, or the index of an axis."""

    stem: str
    numbered: bool
    columns: dict[int, int]

    def in_order(self) -> list[int]:
        return [self.columns[part] for part in sorted(self.columns)]


def suggest_config(table: Table) -> str:
    """A config for all columns of numbers. It reads the table through."""
    rows, time = _spread_of_rows(table), find_time(table)
    cells = ([row[at].strip() for row in rows] for at in range(len(table.names)))
    readings = [[cell for cell in column if not is_missing(cell)] for column in cells]
    usable = [
        column
        for column, name in enumerate(table.names)
        if column not in time.columns
        and (NUMBERED.fullmatch(name) or not _is_bookkeeping(table, column))
        and (readings[column] or _BEAM.search(name))
        and 2 * sum(map(is_number, readings[column])) >= len(readings[column])
    ]
    groups = _group(table, usable)
    if not groups:
        raise ValueError("there are no columns of numbers to learn from")
    channels = _name_channels(table, groups, readings)
    is_ragged = 2 * sum(all(row[at].strip() for at in usable) for row in rows) < len(rows)
    suggestions = []
    for name, (columns, settings) in channels.items():
        if is_ragged and len(channels) > 1 and not NUMBERED.fullmatch(table.names[columns[0]]):
            settings["hold"] = True  # Each sensor writes rows of its own.
        constant = len(rows) > 50 and all(len(set(readings[at])) < 2 for at in columns)
        suggestions.append(Suggestion(name, settings, "seems constant" * constant, not constant))
    return config_text(suggestions, _time_lines(table, time), [])


def _spread_of_rows(table: Table) -> list[list[str]]:
    """Rows from all over the table, and those with each column's first two values."""
    kept, telling, stride = [], [], 1
    steady = dict.fromkeys(range(len(table.names)), "")
    for count, row in enumerate(table.rows()):
        differing = [at for at, first in steady.items() if row[at] and row[at] != first]
        if differing := [at for at in differing if not is_missing(row[at])]:
            telling.append(row)
            for column in differing:
                if not steady.pop(column):
                    steady[column] = row[column]
        elif count % stride == 0:
            kept.append(row)
            if len(kept) > _ROWS_LOOKED_AT:
                kept, stride = kept[::2], stride * 2 + 1  # Odd, so as not to beat with a sensor.
    return telling + kept


def _is_bookkeeping(table: Table, column: int) -> bool:
    name = table.names[column]
    is_index = name == "column 1" and table.names[1:2] not in ([], ["column 2"])
    is_clock = is_about_time(name) and runs_like_a_clock(table, column)
    return is_index or is_clock or bool(_BOOKKEEPING.fullmatch(name))


def _group(table: Table, columns: Sequence[int]) -> list[_Group]:
    """A pattern counts only if it finds a column's partners: `index` is no `inde` x."""
    groups, left = [], list(columns)
    for pattern in _COMPONENTS:
        found: dict[str, _Group] = {}
        for column in left:
            if match := pattern.fullmatch(without_unit(table.names[column])):
                part, stem = match["part"].lower(), match["stem"]
                group = found.setdefault(stem, _Group(stem, part.isdecimal(), {}))
                group.columns.setdefault(int(part) if group.numbered else _AXES.index(part), column)
        for group in found.values():
            if len(group.columns) > 1 or (group.numbered and group.stem.endswith("_")):
                groups.append(group)
                taken = set(group.columns.values())
                left = [column for column in left if column not in taken]
    groups += [_Group(without_unit(table.names[column]), False, {-1: column}) for column in left]
    return sorted(groups, key=lambda group: min(group.columns.values()))


def _name_channels(
    table: Table, groups: list[_Group], readings: list[list[str]]
) -> dict[str, tuple[list[int], dict[str, Any]]]:
    """The first position becomes a place, and takes the orientation that goes with it."""
    turns = [group for group in groups if _is_orientation(table, group, readings)]
    place = next((group for group in groups if _is_position(table, group, bool(turns))), None)
    turn = next((g for g in turns if place and _parent(g.stem) == _parent(place.stem)), None)
    channels = {}
    for group in groups:
        columns = group.in_order()
        settings: dict[str, Any] = {"columns": _column_names(table, group)}
        name = re.sub(r"^field\.", "", group.stem).strip("_-./ ") or "xyz" * (not group.numbered)
        if turn and group is not place and (group is turn or group.stem == turn.stem != ""):
            continue
        if _is_nameless_pose(table, columns, readings):
            name, settings["kind"] = "pose", "place"
        elif group is place:
            name, settings["kind"] = "pose", "place"
            if turn:
                form = "angle({})" if len(turn.columns) == 1 else "{}"
                settings["columns"] += [form.format(table.names[at]) for at in turn.in_order()]
        elif len(columns) > 8 and _BEAM.search(table.names[columns[0]]):
            settings["kind"] = "scan"
        elif all(cell.lower() in TRUTH for column in columns for cell in readings[column]):
            settings["kind"] = "discrete"
        channels[name + "_" * (name in channels)] = columns, settings
    return channels


def _column_names(table: Table, group: _Group) -> list[str]:
    names = [table.names[column] for column in group.in_order()]
    if group.numbered and len(names) > 4:
        pattern = group.stem + re.sub(r"\d+", "*", names[0][len(group.stem) :], count=1)
        if pick_columns(table, pattern) == group.in_order():
            return [pattern]
    return names


def _is_position(table: Table, group: _Group, has_orientation: bool) -> bool:
    if group.numbered or sorted(group.columns) not in ([0, 1], [0, 1, 2]):
        return False
    unit, stem = table.units[group.columns[0]], set(words(group.stem)) - {"field"}
    if unit not in ("", "m") or stem & _MOTION_WORDS:
        return False
    # A phone's accelerometer is a bare x, y and z too.
    is_bare_position = not stem and bool(unit or has_orientation or len(group.columns) == 2)
    return is_bare_position or bool(stem & _POSITION_WORDS)


def _is_nameless_pose(table: Table, columns: list[int], readings: list[list[str]]) -> bool:
    """Three numbers and a unit quaternion, as in a trajectory file with no header."""
    if len(columns) != 7 or not table.names[columns[0]].startswith("column "):
        return False
    rows = zip(*(plain_numbers(readings[column]) for column in columns[3:]), strict=False)
    return all(abs(math.hypot(*row) - 1) < 0.01 for row in rows)


def _is_orientation(table: Table, group: _Group, readings: list[list[str]]) -> bool:
    """A quaternion with named axes, or a heading in radians."""
    stem, first = words(group.stem), group.in_order()[0]
    if len(group.columns) == 1:
        is_heading = bool(_HEADINGS.intersection(stem[-1:])) and "deg" not in table.units[first]
        return is_heading and all(abs(angle) < math.tau for angle in plain_numbers(readings[first]))
    has_axes = not group.numbered and sorted(group.columns) == [0, 1, 2, 3]
    return has_axes and bool(_QUATERNION_WORDS.intersection(stem))


def _parent(stem: str) -> list[str]:
    """`odom/pose` for both `odom/pose/position/` and `odom/pose/orientation/`."""
    return re.split(r"[./]", stem.rstrip("./"))[:-1]


def _time_lines(table: Table, time: TimeColumn) -> list[str]:
    if not time.columns:
        return [
            "# No column of times was found, so rows are a second apart; see table.time_column."
        ]
    names = [table.names[column] for column in time.columns]
    lines = ["table:", f"  time_column: {as_yaml(names if len(names) > 1 else names[0])}"]
    if time.unit:
        remark = "  # A guess from the values: check it (s, ms, us or ns)." * time.is_guess
        lines.append(f"  time_unit: {time.unit}{remark}")
    return lines
