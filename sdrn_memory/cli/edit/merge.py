"""Make one memory of several. The first one's ids stay.

If --output is the first memory, it is changed in place and the old one is kept as a snapshot.
"""

import argparse
from contextlib import ExitStack
from pathlib import Path

from sdrn_memory.cli.files import new_memory, open_memory, print_totals, read_memory
from sdrn_memory.cli.printing import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("first", type=Path, help="the memory whose ids and settings stay")
    parser.add_argument("others", type=Path, nargs="+", help="the memories to take in")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the memory to write")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing memory")


def run(args: argparse.Namespace) -> None:
    from sdrn_memory.memory import rewriting

    for path in (args.first, *args.others):
        read_memory(path).close()
    with ExitStack() as stack:
        if args.output.exists() and any(map(args.output.samefile, args.others)):
            raise ValueError(f"{args.output} is taken in: to merge into it, name it first")
        if args.output.exists() and args.output.samefile(args.first):
            rewrite = stack.enter_context(rewriting(args.first, "before-merge"))
            draft, lines = rewrite.draft, [f"The old memory is kept as {rewrite.kept}"]
        else:
            draft, lines = stack.enter_context(new_memory(args.output, args.overwrite)), []
            with read_memory(args.first) as first:
                first.save(draft)
        with open_memory(draft) as memory:
            reports = [memory.merge(path) for path in args.others]
    for path, report in zip(args.others, reports, strict=True):
        print(f"{path}: {report.events} new events in {report.episodes} episodes")
        lines += [f"{path}: conflicting labels, both kept: {each}" for each in report.conflicts]
    for line in lines:
        print(printable(line))
    print_totals(args.output)
