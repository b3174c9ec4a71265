"""Divide a category in two, and print the new one's id. Past events follow their part."""

import argparse

from sdrn_memory.cli.files import add_memory_argument, open_memory


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_memory_argument(parser, changes=True)
    parser.add_argument("category", type=int, help="its id; an old one resolves")


def run(args: argparse.Namespace) -> None:
    with open_memory(args.memory) as memory:
        child = memory.split(args.category)
    print(child)
