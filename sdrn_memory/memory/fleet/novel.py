"""Which of another memory's events ours has never had."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from sdrn_memory.core.limits import LATEST
from sdrn_memory.memory.draft import events_in
from sdrn_memory.memory.fleet.repeats import NEAR, Moments, are_alike, moments_of
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.records import Episode
from sdrn_memory.memory.storage.rows import END, FEATURES, ID, START

Twins = dict[Episode, list[Episode]]


def new_episodes(ours: View, source: View, twins: Twins) -> list[Episode]:
    """The source's episodes, cut down to the stretches of events that we have never had.

    What we had and have forgotten is not new, nor is what both learned from one recording. The
    source is a reader's view.
    """
    had, found = ours.facts.with_origin_closed().origins, []
    for episode in sorted(source.episodes().values(), key=lambda each: each.id):
        shift = episode.origin.first_event - episode.first_event
        edges = [-1, *had.get(episode.origin.writer, ()), LATEST]
        for start, stop in zip(edges[::2], edges[1::2], strict=True):
            first, last = (
                max(episode.first_event, start - shift),
                min(episode.last_event, stop - 1 - shift),
            )
            stretch = replace(episode, first_event=first, last_event=last)
            if not (parts := [rows[:, :FEATURES].copy() for rows in events_in(source, stretch)]):
                continue
            headers = np.concatenate(parts)
            repeated = np.zeros(len(headers), np.bool_)
            for twin in twins.get(episode, ()):
                repeated |= (headers[:, START] <= twin.end) & (headers[:, END] >= twin.start)
            flips = np.flatnonzero(np.diff(~repeated, prepend=False, append=False))
            for run in np.split(headers, flips)[1::2]:
                first, last = run[[0, -1], ID].tolist()
                found.append(
                    replace(
                        episode,
                        start=int(run[:, START].min()),
                        end=int(run[:, END].max()),
                        first_event=first,
                        last_event=last,
                        event_count=len(run),
                        origin=episode.origin._replace(first_event=first + shift),
                    )
                )
    return found


def twins_of(ours: View, source: View) -> Twins:
    """For the source's episodes, those of ours that hold their samples, learned a second time.

    They are of one robot, and come from the same file or else agree exactly. The values count even
    so, since one bag may hold several robots' topics.
    """
    episodes, by_extent, by_file = ours.episodes(), defaultdict(list), defaultdict(list)
    for each in episodes.values():
        by_extent[each.start, each.end].append(each.id)
    for digest in ours.facts.recordings.keys() & source.facts.recordings.keys():
        for key in _episodes_of(source, digest):
            by_file[key].append(_episodes_of(ours, digest))
    twins: Twins = defaultdict(list)
    for theirs in source.episodes().values():
        tolerances = dict.fromkeys(by_extent[theirs.start, theirs.end], 0.0)
        tolerances |= {key: NEAR for keys in by_file[theirs.id] for key in keys}
        for key, tolerance in tolerances.items():
            own = episodes.get(key)
            if not own or own.robot != theirs.robot or own.origin[:2] == theirs.origin[:2]:
                continue
            span = max(own.start, theirs.start), min(own.end, theirs.end)
            if span[0] <= span[1]:
                here, there = _moments(ours, own, span), _moments(source, theirs, span)
                if there.keys() <= here.keys() and are_alike(here, there, tolerance):
                    twins[theirs].append(own)
    return twins


def _episodes_of(view: View, digest: str) -> range:
    first, last = view.facts.recordings[digest].get("episodes", (0, -1))
    return range(first, last + 1)


def _moments(view: View, episode: Episode, span: tuple[int, int]) -> dict[str, Moments]:
    return moments_of(
        view.table(rows[(rows[:, END] >= span[0]) & (rows[:, START] <= span[1])])
        for rows in events_in(view, episode)
    )
