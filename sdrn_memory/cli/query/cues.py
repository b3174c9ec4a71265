"""Where `query` gets its cue: from the command line, a CSV file, an image or a stored episode."""

import argparse
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from sdrn_memory.cli.filters import parse_vector
from sdrn_memory.inputs.files.table_samples import Samples, find_columns, numbered_columns
from sdrn_memory.inputs.files.table_times import TimeColumn
from sdrn_memory.inputs.files.tables import Table
from sdrn_memory.memory import MAX_CUE_LENGTH, Memory

# For each channel, its values at each step.
Steps = dict[str, list[Any]]


def given_steps(args: argparse.Namespace) -> Steps:
    """The steps of --cue or --cue-file; empty if there is neither."""
    if args.cue_file:
        try:
            return _file_steps(args.cue_file, args.channel or ())
        except UnicodeDecodeError:
            raise ValueError(f"{args.cue_file} is not UTF-8 text: save it as CSV UTF-8") from None
        except ValueError as error:
            raise ValueError(f"{args.cue_file}: {error}") from None
    steps: Steps = {}
    for text in args.cue or ():
        name, values = parse_vector("--cue", text)
        earlier = steps.setdefault(name, [])
        if earlier and len(earlier[0]) != len(values):
            raise ValueError(f"--cue {name} has {len(earlier[0])} values, and then {len(values)}")
        earlier.append(values)
    return steps


def image_cue(memory: Memory, args: argparse.Namespace) -> dict[str, Any]:
    """--image, for the --channel or else the first camera; empty if there is none."""
    if not args.image:
        return {}
    cameras = [name for name, layout in memory.layouts.items() if layout.get("model")]
    if not cameras:
        raise ValueError("--image needs a memory with a camera channel")
    _check_channels(args.channel or (), cameras)
    return dict.fromkeys(args.channel or cameras[:1], args.image)


def episode_steps(memory: Memory, episode: int, channels: Sequence[str]) -> Steps:
    """An episode's events, thinned to the longest cue, in these or else the weighted channels."""
    stride = -(-memory.episode(episode).event_count // MAX_CUE_LENGTH)
    kept = ((table, table.ids % stride == 0) for table in memory.event_tables(episode=episode))
    parts = [{name: rows[mask] for name, rows in table.features.items()} for table, mask in kept]
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    present = {name: ~np.isnan(rows[:, 0]) for name, rows in columns.items()}
    _check_channels(channels, [name for name in present if present[name].any()])
    weighted = [channel.name for channel in memory.network.channels if channel.weight]
    names = channels or [name for name in weighted if name in present and present[name].any()]
    complete = np.flatnonzero(np.all([present[name] for name in names], axis=0))[:MAX_CUE_LENGTH]
    if not names or not len(complete):
        raise ValueError(f"no event of episode {episode} has all channels: pick some by --channel")
    return {name: list(columns[name][complete]) for name in names}


def _file_steps(path: Path, channels: Sequence[str]) -> Steps:
    with path.open(encoding="utf-8-sig", newline="") as file:
        table = Table(file)
        if not (available := numbered_columns(table)):
            raise ValueError("a cue needs columns named <channel>_<i>, such as pose_0, pose_1")
        _check_channels(channels, available)
        columns = {name: find_columns(table, name, None) for name in channels or available}
        samples = Samples(table, columns, TimeColumn((), "", False))
        rows = list(islice(samples, MAX_CUE_LENGTH + 1))
    if lines := [*table.cut_rows, *(each[0] for each in samples.skipped.values())]:
        raise ValueError(f"row {min(lines)}: a number is missing")
    if not 0 < len(rows) <= MAX_CUE_LENGTH:
        raise ValueError(f"a cue needs 1 to {MAX_CUE_LENGTH} rows of numbers under the header")
    for row in rows:
        if odd := row.sample.keys() ^ rows[0].sample.keys():
            raise ValueError(
                f"row {row.line}: channel {min(odd)} is empty in some rows only: "
                "pick the others by --channel"
            )
    return {name: [row.sample[name] for row in rows] for name in rows[0].sample}


def _check_channels(wanted: Sequence[str], available: Iterable[str]) -> None:
    if missing := set(wanted).difference(available):
        raise ValueError(f"--channel {min(missing)} is not among {', '.join(available)}")
