"""Learn a memory from a bag or a CSV file.

Given a bag and no --config, prints a config to start from.
"""

import argparse
import sys
from contextlib import closing
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "input",
        type=Path,
        help="a rosbag2 folder, a .mcap, .db3 or ROS 1 .bag file, or a CSV file",
    )
    parser.add_argument("-o", "--output", type=Path, help="the memory file to write")
    parser.add_argument(
        "-c",
        "--config",
        type=Path,
        help="the node's parameter file; without it, one is printed for the bag's topics",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an existing memory")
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


def run(args: argparse.Namespace) -> None:
    from sdrn_memory.cli import offline
    from sdrn_memory.config.parameter_file import NodeParameters, read_parameters
    from sdrn_memory.memory import Memory
    from sdrn_memory.memory.storage import files

    if not args.input.exists():
        raise FileNotFoundError(f"{args.input} does not exist")
    is_bag = offline.is_bag(args.input)
    if is_bag and not args.config:
        print(offline.config_for_bag(args.input, args.definitions))
        if args.output:
            raise ValueError("nothing was learned: save the config above and give it with --config")
        return
    _check_output(args)
    config = read_parameters(args.config, args.node) if args.config else NodeParameters("", {})

    output = args.output.resolve()
    with closing(files.WriterLock(output)):
        if output.exists() and not args.overwrite:
            raise FileExistsError(f"{args.output} exists: choose another name, or add --overwrite")
        files.remove_drafts(output)
        with files.draft_for(output) as draft:
            draft.unlink()
            if is_bag:
                notes = offline.learn_bag(args.input, config, args.definitions, draft)
            else:
                notes = offline.learn_table(args.input, config, draft)
            with Memory.read(draft) as memory:
                info = memory.info()
            files.publish(draft, output)
    for note in notes:
        print(note, file=sys.stderr)
    print(
        f"{args.output}: {info.samples} samples, {info.categories} categories, "
        f"{info.events} events, {info.episodes} episodes"
    )


def _check_output(args: argparse.Namespace) -> None:
    output: Path | None = args.output
    if output is None:
        raise ValueError("give the memory file to write with --output")
    if output.is_dir():
        raise IsADirectoryError(f"{output} is a folder: give a file, such as {output}/memory.db")
    if not output.parent.is_dir():
        raise FileNotFoundError(f"the folder {output.parent} does not exist")
    if output.exists():
        inside_bag = args.input.is_dir() and output.parent.samefile(args.input)
        if inside_bag or any(path and output.samefile(path) for path in (args.input, args.config)):
            raise ValueError(f"{output} is an input: choose another --output")
