"""Recall events or episodes, or ask where a place is, what has changed or what follows.

With no cue, lists the latest events that pass the filters.
"""

import argparse
from pathlib import Path

from sdrn_memory.cli.files import add_memory_argument, read_memory
from sdrn_memory.cli.filters import add_filter_arguments
from sdrn_memory.cli.printing import add_json_argument, print_json, print_table

_FLAGS = {
    "episodes": "the episodes with a stretch like a cue of several steps, and what came next",
    "outcomes": "how the attempt in progress, or one like the cue, is likely to end",
    "next": "the categories that usually follow --category, or else the latest event",
    "changes": "what differed from what had been seen from there before, latest first",
    "revisit": "the earlier moment that the latest events repeat",
}
# The options that go with each question, beside the filters.
_TAKES = {
    "events": ("cue", "cue_file", "image", "text", "min_score", "channel"),
    "episodes": ("cue", "cue_file", "channel"),
    "outcomes": ("cue", "cue_file", "channel"),
    "like": ("channel",),
    "revisit": ("min_score", "channel"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_memory_argument(parser)
    question = parser.add_argument_group("instead of events").add_mutually_exclusive_group()
    for name, meaning in _FLAGS.items():
        question.add_argument(f"--{name}", action="store_const", const=True, help=meaning)
    question.add_argument(
        "--like", type=int, metavar="EPISODE", help="the other episodes most like this one"
    )
    question.add_argument(
        "--locate",
        metavar="LABEL",
        help="a pose at which the robot stood there; or a category's id",
    )
    cue = parser.add_argument_group("cue")
    source = cue.add_mutually_exclusive_group()
    source.add_argument(
        "--cue",
        action="append",
        metavar="CHANNEL=V,V,...",
        help="a channel's values; repeat it for more channels or, with --episodes, more steps",
    )
    source.add_argument(
        "--cue-file",
        type=Path,
        metavar="CSV",
        help="a CSV of <channel>_<i> columns, with one row or, with --episodes, one for each step",
    )
    cue.add_argument("--image", type=Path, metavar="FILE", help="a picture, for a camera channel")
    cue.add_argument("--text", help="what was said, detected or seen, in plain words")
    cue.add_argument(
        "--channel",
        action="append",
        help="use only this channel for --cue-file, --image, --like or --revisit; repeatable",
    )
    cue.add_argument("--min-score", type=float, help="leave out results that score less (0 to 1)")
    add_filter_arguments(parser)
    parser.add_argument(
        "--limit", type=int, default=10, help="results in a page (default: 10; at most 1000)"
    )
    parser.add_argument("--offset", type=int, default=0, help="results to skip")
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    from sdrn_memory.cli.query.answers import QUESTIONS

    name = next((each for each in QUESTIONS if getattr(args, each, None) is not None), "events")
    for option in _TAKES["events"]:
        if getattr(args, option) is not None and option not in _TAKES.get(name, ()):
            raise ValueError(f"--{name} takes no --{option.replace('_', '-')}")
    if args.channel and not (args.cue_file or args.image or name in ("like", "revisit")):
        raise ValueError("--channel goes with --cue-file, --image, --like or --revisit")
    with read_memory(args.memory) as memory:
        answer = QUESTIONS[name](memory, args)
    if args.json:
        print_json(answer.records)
        return
    if answer.rows:
        print_table(answer.rows)
    if remark := answer.remark if answer.rows else "Nothing was found.":
        print(remark)
