"""Write one self-contained web page that shows a memory."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from sdrn_memory.cli.files import add_memory_argument, check_output, read_memory, whole_file

if TYPE_CHECKING:
    from sdrn_memory.memory import Memory


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_memory_argument(parser)
    parser.add_argument(
        "-o", "--output", type=Path, help="the page (default: the memory's name with .html, here)"
    )
    parser.add_argument(
        "--map",
        default="",
        metavar="CHANNEL",
        help="the channel whose first two values are x and y (default: the place channel)",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an existing page")


def run(args: argparse.Namespace) -> None:
    output = args.output or Path(f"{args.memory.stem}.html")
    with read_memory(args.memory) as memory:
        write_report(memory, output, map_channel=args.map, overwrite=args.overwrite)
    print(output)


def write_report(
    memory: "Memory", path: str | Path, *, map_channel: str = "", overwrite: bool = False
) -> None:
    """Write the page, whole or not at all; FileExistsError if a file is in the way."""
    from sdrn_memory.report.page import render

    check_output(Path(path), memory.path, overwrite)
    page = render(memory, map_channel)
    with whole_file(Path(path)) as file:
        file.write(page)
