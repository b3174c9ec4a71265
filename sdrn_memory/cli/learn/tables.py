"""`sdrn-memory learn` on tables."""

import argparse
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice, pairwise
from pathlib import Path
from statistics import median
from typing import Any

from tqdm import tqdm

from sdrn_memory.app import build
from sdrn_memory.cli.learn.output import PROGRESS, Output, finish, read_config, writing
from sdrn_memory.config import Settings
from sdrn_memory.config.from_table import suggest_config
from sdrn_memory.core.limits import SECOND
from sdrn_memory.inputs.files.table_samples import (
    Columns,
    Row,
    Samples,
    farthest_range,
    find_columns,
    learn_rows,
    named_column,
    numbered_columns,
    pick_columns,
)
from sdrn_memory.inputs.files.table_times import TimeColumn, find_time
from sdrn_memory.inputs.files.tables import NUMBERED, TRUTH, Table, is_missing, is_number
from sdrn_memory.memory import Memory
from sdrn_memory.networks import Network

_ROWS_FOR_PACE = 100


class _NeedsConfigError(ValueError):
    """The table is not in the `<channel>_<i>` layout."""


def learn(args: argparse.Namespace) -> None:
    notes: list[str] = []
    path = args.inputs[0]
    if not args.output:
        return _print_config(path, args.encoding)
    parameters = read_config(args).parameters
    try:
        with writing(args, notes) as output:
            for path in args.inputs:
                _learn_table(path, args, parameters, output)
    except _NeedsConfigError as error:
        _print_config(path, args.encoding)
        raise ValueError(
            f"{path}: {error}, so nothing was learned: save the config above and give it with "
            "--config"
        ) from None
    return finish(args, notes)


def _print_config(path: Path, encoding: str) -> None:
    with _lines_of(path, encoding) as lines, _naming(path):
        config = suggest_config(Table(lines))
    print(config)


def _learn_table(
    path: Path, args: argparse.Namespace, parameters: Mapping[str, Any], output: Output
) -> None:
    with _lines_of(path, args.encoding) as lines:
        with _naming(path):
            table = Table(lines)
        settings, unused = _settings(table, parameters, args.config)
        with settings.naming_files():
            time, channels = _layout(table, settings, path)
        samples = Samples(table, channels, time, settings["table.time_format"])
        with _naming(path):
            rows = iter(samples)
            if not (first := list(islice(rows, _ROWS_FOR_PACE))):
                raise ValueError("there are no rows of numbers under the header")
        options = build.memory_options(settings) | {"robot": settings["robot"]}
        if "episodes.gap" not in parameters:
            options["episode_gap"] = max(options["episode_gap"], _pause_among(first))
        network = build.network(settings)
        if not args.config and output.draft.exists():
            network = _as_stored(output.draft, network)
        with Memory.open(output.draft, network, **options) as memory:
            if not output.is_new(memory, path, digest := _digest(path, first)):
                return
            with output.recording(memory, {digest: path}), _naming(path):
                learn_rows(memory, chain(first, rows), named_column(table, "episode") is not None)
    notes = [f"column {name!r} was not used" for name in unused]
    if time.is_guess:
        name = table.names[time.columns[0]]
        notes.append(f"column {name!r} was taken for times in {time.unit}; see table.time_unit")
    for name, skipped in samples.skipped.items():
        what = f"channel {name}: a number is missing or not finite" if name else "no time"
        notes.append(f"{what} in {_rows(skipped)}; skipped")
    if table.cut_rows:
        notes.append(f"too few cells in {_rows(table.cut_rows)}; skipped")
    output.notes += [f"{path}: " * (len(args.inputs) > 1) + note for note in notes]


@contextmanager
def _lines_of(path: Path, encoding: str) -> Iterator[Iterator[str]]:
    with (
        path.open(encoding=encoding, newline="") as file,
        tqdm(total=path.stat().st_size, unit="B", **PROGRESS) as progress,
    ):

        def lines() -> Iterator[str]:
            for line in file:
                progress.update(len(line))
                yield line

        yield lines()


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {getattr(error, 'encoding', 'such').upper()} text: give its encoding, "
            "such as --encoding cp1252 or --encoding utf-16, or save it as CSV UTF-8"
        ) from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _settings(
    table: Table, parameters: Mapping[str, Any], config: Path | None
) -> tuple[Settings, list[str]]:
    """With the config's channels, or else all of `<channel>_<i>`; and the columns of text."""
    named = {key.split(".")[1] for key in parameters if key.startswith("channels.")}
    numbered = numbered_columns(table)
    defaults = {f"channels.{name}.topic": "table" for name in named or [*numbered] or ["none"]}
    for name, columns in numbered.items() if not named else ():
        cells = {row[at].lower() for row in table.top for at in columns.values()} - {""}
        if cells and cells <= TRUTH.keys():
            defaults[f"channels.{name}.kind"] = "discrete"
    settings = Settings.from_parameters({**defaults, **parameters}, str(config or ""))
    if named:
        return settings, []
    if not numbered:
        raise _NeedsConfigError("it has no columns named <channel>_<i>")
    time, unused = _time(table, settings), []
    for column, name in enumerate(table.names):
        known = NUMBERED.fullmatch(name) or name.lower() in ("label", "episode", "step", "column 1")
        cells = {row[column] for row in table.top if not is_missing(row[column])}
        if not known and column not in time.columns:
            if any(map(is_number, cells)):  # It may be a channel's, with a typo in its name.
                raise _NeedsConfigError(f"column {name!r} holds numbers, but is no <channel>_<i>")
            unused += [name] * (bool(cells) or not name.startswith("column "))
    return settings, unused


def _time(table: Table, settings: Settings) -> TimeColumn:
    names = settings["table.time_column"]
    if names and len(names) > 2:
        raise ValueError("table.time_column is one column, or two")
    try:
        columns = names and [pick_columns(table, name)[0] for name in names if name]
    except ValueError as error:
        raise ValueError(f"table.time_column: {error}") from None
    time = find_time(table, columns, settings["table.time_unit"] or "")
    return time._replace(is_guess=False) if settings["table.time_format"] else time


def _layout(table: Table, settings: Settings, path: Path) -> tuple[TimeColumn, dict[str, Columns]]:
    channels = {}
    for name in settings.channel_names:
        values = settings.channel(name)
        try:
            columns = find_columns(table, name, values["columns"])
        except ValueError as error:
            raise ValueError(f"channels.{name}.columns, in {path}: {error}") from None
        no_return = farthest_range(table, columns) if values["kind"] == "scan" else None
        channels[name] = columns._replace(hold=values["hold"], no_return=no_return)
    return _time(table, settings), channels


def _as_stored(path: Path, default: Network) -> Network:
    """With no config, a memory keeps its settings and all its channels, and gains the new ones."""
    with Memory.read(path) as memory:
        stored = memory.network
    listed = {channel.name: channel for channel in default.channels}
    kept = [replace(c, retired=c.retired and c.name not in listed) for c in stored.channels]
    names = {channel.name for channel in kept}
    added = [channel for name, channel in listed.items() if name not in names]
    return type(stored)(kept + added, **stored.settings())


def _digest(path: Path, first: Sequence[Row]) -> str:
    if not path.is_file():  # A pipe cannot be read twice.
        return hashlib.sha256(repr(first).encode()).hexdigest()
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block.replace(b"\r", b""))
    return digest.hexdigest()


def _pause_among(rows: Sequence[Row]) -> float:
    """Seconds that would be a pause. In a log of one row a minute, a minute is none."""
    steps = [abs(later.stamp - earlier.stamp) for earlier, later in pairwise(rows)]
    return 5 * median(steps or [0]) / SECOND


def _rows(lines: Sequence[int]) -> str:
    return (
        f"1 row (row {lines[0]})" if len(lines) == 1 else f"{len(lines)} rows, from row {lines[0]}"
    )
