"""Recall events or episodes, or ask what usually follows.

With no cue, lists the latest events that pass the filters.
"""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from sdrn_memory.cli.files import add_memory_argument, read_memory
from sdrn_memory.cli.filters import add_filter_arguments, filters_from
from sdrn_memory.cli.printing import add_json_argument, print_json, print_table
from sdrn_memory.report.times import duration, moment

if TYPE_CHECKING:
    from sdrn_memory.memory import Event, Hit, Memory

_SHOWN_VALUES = 3
_SHOWN_UPCOMING = 6


class _Answer(NamedTuple):
    records: list[dict[str, Any]]  # For programs.
    rows: list[dict[str, object]]  # For people,
    remark: str  # with this beneath them.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_memory_argument(parser)
    question = parser.add_argument_group("instead of events").add_mutually_exclusive_group()
    question.add_argument(
        "--episodes",
        action="store_true",
        help="the episodes with a stretch like a cue of several steps, and what came next",
    )
    question.add_argument(
        "--like", type=int, metavar="EPISODE", help="the other episodes most like this one"
    )
    question.add_argument(
        "--next",
        action="store_true",
        help="the categories that usually follow --category, or else the latest event",
    )
    cue = parser.add_argument_group("cue")
    source = cue.add_mutually_exclusive_group()
    source.add_argument(
        "--cue",
        action="append",
        default=[],
        metavar="CHANNEL=V,V,...",
        help="a channel's values; repeat it for more channels or, with --episodes, more steps",
    )
    source.add_argument(
        "--cue-file",
        type=Path,
        metavar="CSV",
        help="a CSV as `learn` reads it, with one row or, with --episodes, a row for each step",
    )
    cue.add_argument(
        "--channel",
        action="append",
        default=[],
        help="use only this channel of --cue-file or --like; repeatable",
    )
    add_filter_arguments(parser)
    parser.add_argument(
        "--limit", type=int, default=10, help="results in a page (default: 10; at most 1000)"
    )
    parser.add_argument("--offset", type=int, default=0, help="results to skip")
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    if args.channel and not args.cue_file and args.like is None:
        raise ValueError("--channel goes with --cue-file or --like")
    if (args.cue or args.cue_file) and (args.next or args.like is not None):
        raise ValueError("--next and --like take no cue")
    ask = _next if args.next else _episodes if args.episodes or args.like is not None else _events
    with read_memory(args.memory) as memory:
        answer = ask(memory, args)
    if args.json:
        print_json(answer.records)
        return
    if answer.rows:
        print_table(answer.rows)
    if remark := answer.remark if answer.rows else "Nothing was found.":
        print(remark)


def _events(memory: "Memory", args: argparse.Namespace) -> _Answer:
    from sdrn_memory.cli.cues import given_steps

    steps = given_steps(args)
    if (count := max(map(len, steps.values()), default=0)) > 1:
        raise ValueError(f"the cue has {count} steps: give one, or add --episodes")
    cue = {name: values for name, (values,) in steps.items()}
    filters = filters_from(args, memory)
    hits = memory.recall(cue, limit=args.limit, offset=args.offset, **filters)
    remarks = []
    if cue and not args.offset and not any(hit.recognized for hit in hits):
        verdict = "Not seen within the filters" if filters else "Never seen"
        remarks.append(f"{verdict}: these are only the nearest events.")
    if len(hits) == args.limit:
        remarks.append(f"Next page: --offset {args.offset + args.limit}")
    channels = [channel.name for channel in memory.network.channels]
    rows = [_scores(hit, cue) | _event_row(hit.event, channels) for hit in hits]
    return _Answer([asdict(hit) for hit in hits], rows, " ".join(remarks))


def _episodes(memory: "Memory", args: argparse.Namespace) -> _Answer:
    from sdrn_memory.cli.cues import episode_steps, given_steps
    from sdrn_memory.memory import MAX_RESULTS

    if filters_from(args, memory):
        raise ValueError("filters choose events, so they do not go with --episodes or --like")
    if args.like is not None:
        steps = episode_steps(memory, args.like, args.channel)
    elif not (steps := given_steps(args)):
        raise ValueError("--episodes needs --cue or --cue-file; for a stored episode, use --like")
    page = _page(args)
    found = memory.recall_episodes(steps, limit=min(page.stop + 1, MAX_RESULTS))
    hits = [hit for hit in found if hit.episode.id != args.like][page]
    rows: list[dict[str, object]] = [
        {
            "score": f"{hit.score:.3f}",
            "episode": hit.episode.id,
            "label": hit.episode.label,
            "outcome": hit.episode.outcome,
            "matched until": moment(hit.matched.end),
            "next categories": _route(hit.upcoming),
        }
        for hit in hits
    ]
    return _Answer([asdict(hit) for hit in hits], rows, "")


def _next(memory: "Memory", args: argparse.Namespace) -> _Answer:
    if filters_from(args, memory).keys() - {"categories"} or args.widen:
        raise ValueError("--next takes no filter but one --category")
    category, *others = args.category or [None]
    if others:
        raise ValueError("--next takes one --category")
    page, labels = _page(args), memory.network.labels()
    records: list[dict[str, Any]] = [
        {"category": key, "label": labels.get(key, ""), "probability": probability}
        for key, probability in memory.next_categories(category, limit=page.stop)[page]
    ]
    rows = [record | {"probability": f"{record['probability']:.3f}"} for record in records]
    return _Answer(records, rows, "")


def _page(args: argparse.Namespace) -> slice:
    from sdrn_memory.core.checks import integer
    from sdrn_memory.memory import MAX_RESULTS

    limit = integer("limit", args.limit, 1, MAX_RESULTS)
    offset = integer("offset", args.offset, 0, MAX_RESULTS - limit)
    return slice(offset, offset + limit)


def _scores(hit: "Hit", cue: Mapping[str, object]) -> dict[str, object]:
    if not cue:
        return {}
    each = " ".join(f"{name} {score:.2f}" for name, score in hit.scores.items())
    return {
        "score": f"{hit.score:.3f}",
        "match": "good" if hit.recognized else "poor",
        "by channel": each if len(cue) > 1 else "",
    }


def _event_row(event: "Event", channels: Sequence[str]) -> dict[str, object]:
    row: dict[str, object] = {
        "event": event.id,
        "category": event.category,
        "label": event.label,
        "episode": event.episode,
        "start": moment(event.start),
        "length": duration(event.end - event.start),
        "samples": event.count,
    }
    for name in channels:
        values = event.features.get(name, ())
        # The sign keeps a channel named "label" apart from that column.
        row[f"{name}="] = ",".join(map(_brief, values)) if len(values) <= _SHOWN_VALUES else ""
    return row


def _brief(value: float) -> str:
    """Four digits, but never fewer than two decimals, which a UTM coordinate needs."""
    return f"{value:.2f}" if 100 <= abs(value) < 1e12 else f"{value:.4g}"


def _route(events: Sequence["Event"]) -> str:
    names = (name for name, _ in groupby(event.label or str(event.category) for event in events))
    route = list(islice(names, _SHOWN_UPCOMING + 1))
    return " > ".join(route[:_SHOWN_UPCOMING] + ["..."] * (len(route) > _SHOWN_UPCOMING))
