"""Move a map: turn it by --yaw about its origin, then shift it by --x and --y.

Its events, places and labels move with it. The old memory is kept as a snapshot.
"""

import argparse

from sdrn_memory.cli.files import add_memory_argument, open_memory, print_totals


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_memory_argument(parser, changes=True)
    parser.add_argument("--x", type=float, default=0.0, help="metres")
    parser.add_argument("--y", type=float, default=0.0, help="metres")
    parser.add_argument("--yaw", type=float, default=0.0, help="radians, counter-clockwise")
    parser.add_argument("--map", type=int, metavar="ID", help="the map (default: the latest)")
    parser.add_argument("--onto", type=int, metavar="ID", help="the map that it becomes part of")


def run(args: argparse.Namespace) -> None:
    if not (args.x or args.y or args.yaw) and args.onto is None:
        raise ValueError("give --x, --y, --yaw or --onto")
    with open_memory(args.memory) as memory:
        memory.reframe(args.x, args.y, args.yaw, map=args.map, onto=args.onto)
        if args.onto is not None and args.map in (None, memory.map):
            memory.enter_map(args.onto)  # Questions go by the present map, which is now empty.
    print_totals(args.memory)
