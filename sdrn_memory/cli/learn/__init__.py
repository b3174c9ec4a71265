"""Learn a memory from bags or tables.

With no --config, prints one to start from. A CSV of <channel>_<i> columns needs none.
"""

import argparse
import codecs
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        type=Path,
        nargs="+",
        metavar="INPUT",
        help="a rosbag2 folder, a .mcap, .db3 or ROS 1 .bag file, or a table such as a CSV file",
    )
    parser.add_argument("-o", "--output", type=Path, help="the memory file to write")
    parser.add_argument("-c", "--config", type=Path, help="the node's parameter file")
    existing = parser.add_mutually_exclusive_group()
    existing.add_argument("--overwrite", action="store_true", help="replace an existing memory")
    existing.add_argument(
        "--append",
        action="store_true",
        help="go on with an existing memory, and keep the old one as a snapshot",
    )
    parser.add_argument("--robot", metavar="NAME", help="the robot that made the recordings")
    parser.add_argument(
        "--node",
        metavar="NAME",
        help="the node's full name, such as /robot1/sdrn_memory: picks its part of the config, "
        "and the namespace of relative topics",
    )
    parser.add_argument(
        "--definitions",
        type=Path,
        action="append",
        default=[],
        metavar="FOLDER",
        help="a package with msg/*.msg files, for types that the bag does not define; repeatable",
    )
    parser.add_argument(
        "--encoding",
        type=_encoding,
        default="utf-8-sig",
        help="a table's encoding, such as cp1252 or utf-16 (default: utf-8)",
    )


def run(args: argparse.Namespace) -> None:
    from sdrn_memory.inputs.files.formats import is_bag

    for path in args.inputs:
        if not path.exists():
            raise FileNotFoundError(f"{path} does not exist")
    kinds = {is_bag(path): path for path in args.inputs}
    if len(kinds) > 1:
        raise ValueError(f"{kinds[True]} is a bag and {kinds[False]} is not: learn them in turn")
    if args.output and args.output.exists():
        inside_bag = any(args.output.parent.samefile(path) for path in args.inputs)
        if inside_bag or any(p and args.output.samefile(p) for p in (*args.inputs, args.config)):
            raise ValueError(f"{args.output} is an input: choose another --output")
    if (args.config or args.append) and not args.output:
        raise ValueError("give the memory file to write with --output")
    if True in kinds:
        from sdrn_memory.cli.learn.bags import learn
    else:
        from sdrn_memory.cli.learn.tables import learn
    learn(args)


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is no text encoding") from None
    return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name
