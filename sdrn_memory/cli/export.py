"""Write events, categories and episodes as CSV or JSON.

Given a folder, writes all three tables there. Otherwise writes one, to a file or standard output.
"""

import argparse
import sys
from contextlib import ExitStack
from pathlib import Path

from sdrn_memory.cli.files import add_memory_argument, check_output, read_memory, whole_file
from sdrn_memory.cli.filters import add_filter_arguments, filters_from
from sdrn_memory.cli.printing import add_json_argument, print_json, print_table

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
    parser.add_argument("--overwrite", action="store_true", help="replace existing files")
    add_filter_arguments(parser)
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    from sdrn_memory.cli import export_tables

    with read_memory(args.memory) as memory, ExitStack() as drafts:
        filters = filters_from(args, memory)
        tables = export_tables.Tables(memory, filters)
        if args.output in (None, Path("-")):
            write = export_tables.write_json if args.json else export_tables.write_csv
            write(tables.named(args.table or "events"), sys.stdout)
            return
        targets = _targets(args.output, args.table)
        for path in targets.values():
            check_output(path, memory.path, args.overwrite)
        written = []
        for name, path in targets.items():
            is_json = path.suffix.lower() == ".json"
            write = export_tables.write_json if is_json else export_tables.write_csv
            rows = write(tables.named(name), drafts.enter_context(whole_file(path)))
            written.append({"table": name, "rows": rows, "file": str(path)})
    (print_json if args.json else print_table)(written)


def _targets(output: Path, table: str | None) -> dict[str, Path]:
    """The file of each table to write. A folder is made if it is missing."""
    if output.suffix.lower() in (".csv", ".json") and not output.is_dir():
        return {table or "events": output}
    if (output.exists() or output.suffix) and not output.is_dir():
        raise ValueError(f"{output} is neither a folder nor a .csv or .json file")
    output.mkdir(parents=True, exist_ok=True)
    return {name: output / f"{name}.csv" for name in ([table] if table else TABLES)}
