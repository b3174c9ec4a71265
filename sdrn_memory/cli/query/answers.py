"""Each question of `sdrn-memory query`, answered for programs and for people."""

import argparse
from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby, islice
from typing import Any, NamedTuple

from sdrn_memory.cli.filters import filters_from
from sdrn_memory.cli.query.cues import episode_steps, given_steps, image_cue
from sdrn_memory.core.checks import integer
from sdrn_memory.memory import MAX_RESULTS, Event, Hit, Memory
from sdrn_memory.report.times import duration, moment

_SHOWN_VALUES = 3
_SHOWN_UPCOMING = 6
_SHOWN_WORDS = 60
# In JSON these stand beside an event, whose own keys are fixed.
_EVENT_EXTRAS = ("map", "robot", "words", "has_picture")


class Answer(NamedTuple):
    records: list[dict[str, Any]]  # For programs.
    rows: list[dict[str, Any]]  # For people,
    remark: str = ""  # with this beneath them.


def _events(memory: Memory, args: argparse.Namespace) -> Answer:
    steps = given_steps(args)
    if (count := max(map(len, steps.values()), default=0)) > 1:
        raise ValueError(f"the cue has {count} steps: give one, or add --episodes")
    cue = {name: values for name, (values,) in steps.items()} | image_cue(memory, args)
    filters, is_scored = filters_from(args, memory), bool(cue) or args.text is not None
    hits = memory.recall(
        cue,
        text=args.text,
        min_score=args.min_score,
        limit=args.limit,
        offset=args.offset,
        **filters,
    )
    remark = ""
    if is_scored and not args.offset and not any(hit.recognized for hit in hits):
        verdict = "Not seen within the filters" if filters else "Never seen"
        remark = f"{verdict if cue else 'No sure match'}: these are only the nearest events. "
    return _hits(memory, hits, is_scored, (remark + _next_page(hits, args)).strip())


def _revisit(memory: Memory, args: argparse.Namespace) -> Answer:
    _refuse_filters(memory, args, "--revisit")
    hit = memory.revisit(channels=args.channel, min_score=args.min_score)
    return _hits(memory, [hit] if hit else [], True, "")


def _episodes(memory: Memory, args: argparse.Namespace) -> Answer:
    filters = filters_from(args, memory)
    if args.like is not None:
        steps = episode_steps(memory, args.like, args.channel or ())
        if memory.episode(args.like).marked:
            filters.setdefault("marked", True)
    elif not (steps := given_steps(args)):
        raise ValueError("--episodes needs --cue or --cue-file; for a stored episode, use --like")
    page = _page(args)
    found = memory.recall_episodes(steps, limit=min(page.stop + 1, MAX_RESULTS), **filters)
    hits = [hit for hit in found if hit.episode.id != args.like][page]
    rows = [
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
    records = [
        {
            "score": hit.score,
            "episode": {key: each for key, each in asdict(hit.episode).items() if key != "origin"},
            "matched": _event_record(hit.matched),
            "upcoming": [_event_record(event) for event in hit.upcoming],
        }
        for hit in hits
    ]
    return Answer(records, rows)


def _outcomes(memory: Memory, args: argparse.Namespace) -> Answer:
    found = memory.outcomes(given_steps(args), **filters_from(args, memory))
    records = [{"outcome": text, "probability": chance} for text, chance in found.items()]
    return _chances(records[_page(args)])


def _next(memory: Memory, args: argparse.Namespace) -> Answer:
    if filters_from(args, memory).keys() - {"categories"} or args.widen:
        raise ValueError("--next takes no filter but one --category")
    category, *others = args.category or [None]
    if others:
        raise ValueError("--next takes one --category")
    page, labels = _page(args), memory.network.labels()
    found = memory.next_categories(category, limit=page.stop)[page]
    return _chances(
        [{"category": key, "label": labels.get(key, ""), "probability": p} for key, p in found]
    )


def _changes(memory: Memory, args: argparse.Namespace) -> Answer:
    changes = memory.changes(limit=args.limit, offset=args.offset, **filters_from(args, memory))
    rows = [
        {
            "score": f"{change.score:.3f}",
            "channel": change.channel,
            "position": _brief(change.position),
            "label": change.event.label,
            "event": change.event.id,
            "seen": moment(change.event.start),
            "before": change.before.id,
            "seen before": moment(change.before.start),
        }
        for change in changes
    ]
    records = [
        asdict(each) | {"event": _event_record(each.event), "before": _event_record(each.before)}
        for each in changes
    ]
    return Answer(records, rows, _next_page(changes, args))


def _locate(memory: Memory, args: argparse.Namespace) -> Answer:
    _refuse_filters(memory, args, "--locate")
    is_id = args.locate.isdecimal() and args.locate not in memory.network.labels().values()
    location = memory.locate(int(args.locate) if is_id else args.locate)
    readable = {
        "position": _brief(location.position),
        "heading": "" if location.heading is None else f"{location.heading:.3f}",
        "stamp": moment(location.stamp),
    }
    return Answer([asdict(location)], [asdict(location) | readable])


QUESTIONS = {
    "events": _events,
    "episodes": _episodes,
    "like": _episodes,
    "outcomes": _outcomes,
    "next": _next,
    "changes": _changes,
    "revisit": _revisit,
    "locate": _locate,
}


def _refuse_filters(memory: Memory, args: argparse.Namespace, question: str) -> None:
    if filters_from(args, memory):
        raise ValueError(f"{question} takes no filters")


def _page(args: argparse.Namespace) -> slice:
    limit = integer("limit", args.limit, 1, MAX_RESULTS)
    offset = integer("offset", args.offset, 0, MAX_RESULTS - limit)
    return slice(offset, offset + limit)


def _next_page(results: Sequence[object], args: argparse.Namespace) -> str:
    return f"Next page: --offset {args.offset + args.limit}" if len(results) == args.limit else ""


def _chances(records: list[dict[str, Any]]) -> Answer:
    return Answer(records, [r | {"probability": f"{r['probability']:.3f}"} for r in records])


def _hits(memory: Memory, hits: Sequence[Hit], is_scored: bool, remark: str) -> Answer:
    rows = [(_scores(hit) if is_scored else {}) | _event_row(memory, hit.event) for hit in hits]
    records = [
        asdict(hit)
        | {"event": _event_record(hit.event)}
        | {key: getattr(hit.event, key) for key in _EVENT_EXTRAS}
        for hit in hits
    ]
    return Answer(records, rows, remark)


def _event_record(event: Event) -> dict[str, Any]:
    return {key: value for key, value in asdict(event).items() if key not in _EVENT_EXTRAS}


def _scores(hit: Hit) -> dict[str, Any]:
    each = " ".join(f"{name} {score:.2f}" for name, score in hit.scores.items())
    return {
        "score": f"{hit.score:.3f}",
        "match": "good" if hit.recognized else "poor",
        "by channel": each if len(hit.scores) > 1 else "",
    }


def _event_row(memory: Memory, event: Event) -> dict[str, Any]:
    row: dict[str, Any] = {
        "event": event.id,
        "category": event.category,
        "label": event.label,
        "robot": event.robot,
        "map": event.map if len(memory.maps()) > 1 else "",
        "episode": event.episode,
        "start": moment(event.start),
        "length": duration(event.end - event.start),
        "samples": event.count,
    }
    for channel in memory.network.channels:
        values = event.features.get(channel.name, ())[: channel.axes or None]
        # The sign keeps a channel named "label" apart from that column.
        row[f"{channel.name}="] = _brief(list(values)) if len(values) <= _SHOWN_VALUES else ""
    words = "; ".join(event.words)[:_SHOWN_WORDS]
    return row | {"picture": "yes" * event.has_picture, "words": words}


def _brief(values: Sequence[float]) -> str:
    """Four digits, but never fewer than two decimals, which a UTM coordinate needs."""
    return ",".join(f"{x:.2f}" if 100 <= abs(x) < 1e12 else f"{x:.4g}" for x in values)


def _route(events: Sequence[Event]) -> str:
    names = (name for name, _ in groupby(event.label or str(event.category) for event in events))
    route = list(islice(names, _SHOWN_UPCOMING + 1))
    return " > ".join(route[:_SHOWN_UPCOMING] + ["..."] * (len(route) > _SHOWN_UPCOMING))
