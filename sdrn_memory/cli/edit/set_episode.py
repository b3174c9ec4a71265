"""Name an episode, or correct its outcome."""

import argparse

from sdrn_memory.cli.files import add_memory_argument, open_memory


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_memory_argument(parser, changes=True)
    parser.add_argument("episode", type=int, help="its id")
    parser.add_argument("--label", help="its new label; '' removes it")
    parser.add_argument("--outcome", help="its new outcome; '' removes it")


def run(args: argparse.Namespace) -> None:
    if args.label is None and args.outcome is None:
        raise ValueError("give --label, --outcome or both")
    with open_memory(args.memory) as memory:
        memory.set_episode(args.episode, label=args.label, outcome=args.outcome)
