"""Write events, categories and episodes as CSV or JSON, and pictures as JPEG.

Given a folder, writes all three tables there. Otherwise writes one, to a file or standard output.
"""

import argparse
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from sdrn_memory.cli.files import add_memory_argument, check_output, read_memory, whole_file
from sdrn_memory.cli.filters import add_filter_arguments, filters_from
from sdrn_memory.cli.printing import add_json_argument, print_json, print_table

if TYPE_CHECKING:
    from sdrn_memory.memory import Filters, Memory

TABLES = ("events", "categories", "episodes")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_memory_argument(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        help="a .csv or .json file, or a folder for CSV files (default: standard output)",
    )
    parser.add_argument(
        "--table", choices=TABLES, help="the table to write (default: events; in a folder, all)"
    )
    parser.add_argument(
        "--pictures", type=Path, metavar="DIR", help="write each event's picture as DIR/<id>.jpg"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace existing files")
    add_filter_arguments(parser)
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    from sdrn_memory.cli.export import tables

    with read_memory(args.memory) as memory, ExitStack() as drafts:
        filters = filters_from(args, memory)
        next(memory.event_tables(**filters), None)  # Bad filters are refused before any writing.
        to_file = args.output not in (None, Path("-"))
        targets = _targets(args.output, args.table) if to_file else {}
        for path in targets.values():
            check_output(path, memory.path, args.overwrite)
        written = [_write_pictures(memory, filters, args)] if args.pictures else []
        if not to_file and (args.output or args.table or not args.pictures):
            write = tables.write_json if args.json else tables.write_csv
            write(getattr(tables, args.table or "events")(memory, filters), sys.stdout)
            return
        for name, path in targets.items():
            write = tables.write_json if path.suffix.lower() == ".json" else tables.write_csv
            file = drafts.enter_context(whole_file(path))
            rows = write(getattr(tables, name)(memory, filters), file)
            written.append({"table": name, "rows": rows, "file": str(path)})
    (print_json if args.json else print_table)(written)


def _write_pictures(
    memory: "Memory", filters: "Filters", args: argparse.Namespace
) -> dict[str, object]:
    from sdrn_memory.memory.storage.files import draft_for

    folder = args.pictures.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    with draft_for(folder / "pictures") as draft:
        names = []
        for table in memory.event_tables(**filters):
            for event in table.ids.tolist():
                if picture := memory.picture(event):
                    names.append(f"{event}.jpg")
                    check_output(folder / names[-1], memory.path, args.overwrite)
                    draft.with_name(names[-1]).write_bytes(picture)
        for name in names:
            draft.with_name(name).replace(folder / name)
    return {"table": "pictures", "rows": len(names), "file": str(args.pictures)}


def _targets(output: Path, table: str | None) -> dict[str, Path]:
    """The file of each table to write. A folder is made if it is missing."""
    if output.suffix.lower() in (".csv", ".json") and not output.is_dir():
        return {table or "events": output}
    if (output.exists() or output.suffix) and not output.is_dir():
        raise ValueError(f"{output} is neither a folder nor a .csv or .json file")
    output.mkdir(parents=True, exist_ok=True)
    return {name: output / f"{name}.csv" for name in ([table] if table else TABLES)}
