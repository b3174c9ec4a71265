"""List the snapshots beside a memory, or remove some."""

import argparse
from pathlib import Path

from sdrn_memory.cli.printing import add_json_argument, print_json, print_table
from sdrn_memory.report.times import moment


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("memory", type=Path, help="a memory file, or a node's storage directory")
    parser.add_argument("--remove", nargs="+", default=[], metavar="NAME", help="remove these")
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    from sdrn_memory.memory import MemoryDirectory

    if not args.memory.exists():
        raise FileNotFoundError(f"{args.memory} does not exist")
    path = args.memory.resolve()
    directory = MemoryDirectory(path if path.is_dir() else path.parent)
    # Outside a node's directory, the memories next to this one are not its snapshots.
    is_nodes = path in (directory.folder, directory.live_path)
    found = {e.name: e for e in directory.snapshots() if is_nodes or e.automatic}
    names = dict.fromkeys(name.removesuffix(".db") for name in args.remove)
    if unknown := [name for name in names if name not in found]:
        raise ValueError(f"there is no snapshot {unknown[0]!r} in {directory.folder}")
    for name in names:
        directory.remove(name)
    left = [each._asdict() for name, each in found.items() if name not in names]
    if args.json:
        print_json(left)
    elif left:
        print_table([each | {"modified": moment(each["modified"])} for each in left])
    else:
        print("There are no snapshots.")
