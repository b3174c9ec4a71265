"""The options that choose events, for `query` and `export`."""

import argparse
from typing import TYPE_CHECKING, Any, cast

from sdrn_memory.core.times import parse_time

if TYPE_CHECKING:
    from sdrn_memory.memory import Filters, Memory

# These go to the memory as they are typed.
_PLAIN: dict[str, dict[str, Any]] = {
    "label": {"help": "events whose category or episode has this label"},
    "episode": {"type": int, "metavar": "ID", "help": "events of this episode"},
    "outcome": {"help": "events of the episodes that ended with this outcome"},
    "robot": {"metavar": "NAME", "help": "events that this robot lived through"},
    "map": {"type": int, "metavar": "ID", "help": "events in this map; `info` lists them"},
    "marked": {"action": argparse.BooleanOptionalAction, "help": "events of marked episodes"},
}


def add_filter_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "filters",
        "They combine. A TIME is a date such as 2026-03-01T22:00 (local, unless it ends in Z or "
        "+01:00), seconds such as 12.5s, or nanoseconds such as 12500000000ns.",
    )
    group.add_argument("--since", metavar="TIME", help="events that end at this time or later")
    group.add_argument("--until", metavar="TIME", help="events that start at this time or earlier")
    group.add_argument("--near", metavar="CHANNEL=X,Y", help="events within --radius of a point")
    group.add_argument("--radius", type=float, help="in the units of the channel of --near")
    group.add_argument(
        "--category",
        type=int,
        action="append",
        metavar="ID",
        help="events in this category; repeatable, and an old id resolves",
    )
    group.add_argument(
        "--widen", action="store_true", help="also the rest of each --category's group"
    )
    group.add_argument(
        "--groups",
        type=int,
        metavar="N",
        help="for --widen, cut the hierarchy into N groups (default: it chooses)",
    )
    for name, options in _PLAIN.items():
        group.add_argument(f"--{name}", **options)


def filters_from(args: argparse.Namespace, memory: "Memory") -> "Filters":
    """The filters that were given, and no others."""
    if (args.near is None) != (args.radius is None):
        raise ValueError("--near and --radius go together")
    if args.widen and not args.category:
        raise ValueError("--widen needs a --category")
    if args.groups is not None and not args.widen:
        raise ValueError("--groups goes with --widen")
    filters = {name: getattr(args, name) for name in _PLAIN if getattr(args, name) is not None}
    if args.since is not None:
        filters["since"] = parse_time("--since", args.since)
    if args.until is not None:
        filters["until"] = parse_time("--until", args.until)
    if args.near is not None:
        filters["near"] = (*parse_vector("--near", args.near), args.radius)
    if args.category:
        ids = args.category
        filters["categories"] = memory.widen(ids, args.groups) if args.widen else ids
    return cast("Filters", filters)


def parse_vector(option: str, text: str) -> tuple[str, list[float]]:
    """The channel and values of `pose=1,2`. Brackets and spaces, as programs print them, pass."""
    name, _, listing = text.rpartition("=")
    listing = listing.strip().strip("[]()")
    try:
        values = [float(value) for value in listing.split("," if "," in listing else None)]
    except ValueError:
        values = []
    if not name or not values:
        raise ValueError(
            f"{option} takes a channel and numbers, as in pose=1.5,2, not {text!r:.60}"
        )
    return name.strip(), values
