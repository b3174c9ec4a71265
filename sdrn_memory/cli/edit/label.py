"""Name a category, so that it can be located and is never grouped with another name."""

import argparse

from sdrn_memory.cli.files import add_memory_argument, open_memory


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_memory_argument(parser, changes=True)
    parser.add_argument("category", type=int, help="its id; an old one resolves")
    parser.add_argument("label", help="the name; '' removes it")


def run(args: argparse.Namespace) -> None:
    with open_memory(args.memory) as memory:
        memory.set_label(args.category, args.label)
