"""Remove events for good: those that pass all the given filters. No snapshot is kept."""

import argparse
import warnings

from sdrn_memory.cli.files import add_memory_argument, open_memory
from sdrn_memory.cli.printing import printable
from sdrn_memory.core.times import parse_time


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_memory_argument(parser, changes=True)
    parser.add_argument("--category", type=int, action="append", metavar="ID", help="repeatable")
    parser.add_argument("--episode", type=int, metavar="ID")
    parser.add_argument("--since", metavar="TIME", help="as for `query`")
    parser.add_argument("--until", metavar="TIME")


def run(args: argparse.Namespace) -> None:
    since, until = (
        None if text is None else parse_time(option, text)
        for option, text in (("--since", args.since), ("--until", args.until))
    )
    with open_memory(args.memory) as memory, warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always", UserWarning)
        removed = memory.forget(args.category, args.episode, since, until)
    print(f"{removed} events were forgotten")
    for note in notes:
        print(printable(str(note.message)))
