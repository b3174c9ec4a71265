"""Taking in what another memory has and ours has never had."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.channel import sized_like
from sdrn_memory.core.errors import MismatchError
from sdrn_memory.core.frames import is_odometry
from sdrn_memory.core.limits import EARLIEST
from sdrn_memory.memory.draft import Draft, events_in
from sdrn_memory.memory.file import MemoryFile
from sdrn_memory.memory.fleet.corrections import latest_corrections, newer_texts
from sdrn_memory.memory.fleet.labels import Label, labels_of, place_label, unknown, withdrawn
from sdrn_memory.memory.fleet.novel import Twins, new_episodes, twins_of
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.recording.edits import REMOVED
from sdrn_memory.memory.records import Episode, Map, MergeReport
from sdrn_memory.memory.storage.rows import CELL, COUNT, END, ID, START, features_of, repacked
from sdrn_memory.networks import Network, Regrouping

_SAME_SPOT = 0.5  # m: an event that was copied while in progress may have gone on a little.


def merge(file: MemoryFile, other: MemoryFile) -> MergeReport:
    """The file is rewritten only if something is new."""
    with other.view() as source:
        facts, theirs = source.facts, other.copy_network()
        with file.view() as ours:
            _check_channels(ours, source, other)
            twins = twins_of(ours, source)
            new, (_, keys) = new_episodes(ours, source, twins), _joined_maps(ours, source, twins)
            tags, is_news = ours.facts.label_tags, bool(new or newer_texts(ours, source))
        if not (
            is_news
            or withdrawn(network := file.copy_network(), tags, facts.label_tags)
            or unknown(labels_of(theirs, facts.label_tags, tags, keys), network)
        ):
            return MergeReport(0, 0, (), "")
        with file.rewrite("before-merge") as draft:
            # The robot may have gone on meanwhile, and even begun another map.
            maps, keys = _joined_maps(draft.view(), source, twins)
            _take_corrections(draft, source)
            tags, first = draft.facts.label_tags, draft.facts.counters.next_event
            for category in withdrawn(draft.network, tags, facts.label_tags):
                draft.network.set_label(category, "")
            removed = {tag: at for tag, at in facts.label_tags.items() if at == REMOVED}
            named = set(draft.network.labels().values())
            stamps = {text: at for text, at in draft.facts.label_stamps.items() if text in named}
            draft.facts = replace(
                draft.facts,
                maps=maps,
                label_tags=tags | removed,
                layouts=facts.layouts | draft.facts.layouts,
                label_stamps=facts.label_stamps | stamps,
            )
            for channel in source.channels:
                draft.network.declare(channel)
            labels = labels_of(theirs, facts.label_tags, tags, keys)
            events, conflicts = _take_in(draft, source, new, keys, labels)
            recordings = _recordings_here(draft.view(), source) | draft.facts.recordings
            added = draft.facts.added + [[first, draft.facts.counters.next_event - 1]] * bool(new)
            draft.facts = replace(draft.facts, recordings=recordings, added=added)
    return MergeReport(events, len(new), conflicts, draft.kept.stem)


def _take_corrections(draft: Draft, source: View) -> None:
    newer = newer_texts(draft.view(), source)
    draft.change_episodes(lambda each: replace(each, **newer.get(each.id, {})))
    draft.facts = replace(draft.facts, corrections=latest_corrections(draft.view(), source))


def _take_in(
    draft: Draft, source: View, new: list[Episode], keys: list[int], labels: list[Label]
) -> tuple[int, tuple[str, ...]]:
    """Learn the events, so that the labels meet the places as they end up; then store them."""
    network, present, own_cells = draft.network, draft.network.map, draft.network.next_cell
    learned: list[list[Ints]] = []
    categories = set()
    for episode in new:
        network.map = keys[episode.map]
        learned.append([])
        for rows in events_in(source, episode):
            cells, regrouping = network.include(
                _packed(rows, source, network), rows[:, COUNT], own_cells
            )
            draft.note(regrouping)
            learned[-1].append(cells)
            categories |= set(source.categories_of(rows[:, CELL]).tolist())
    labels = [each for each in labels if each.category in categories or unknown([each], network)]
    placed = [(label, place_label(label, network)) for label in labels]
    draft.note(Regrouping())
    network.map = present
    owners = network.categories_of([each.cell for _, each in placed]).tolist()
    tags = {
        tag: owner
        for (label, _), owner in zip(placed, owners, strict=True)
        if owner >= 0
        for tag in label.tags
    }
    draft.facts = replace(draft.facts, label_tags=draft.facts.label_tags | tags)

    def refile(parts: list[Ints], rows: Ints) -> None:
        theirs, cells = source.categories_of(rows[:, CELL]), parts.pop(0)
        ours = network.categories_of(cells)
        for label, (cell, beside, _) in placed:
            stamp = source.facts.label_stamps.get(label.text, EARLIEST)
            named_then = (rows[:, START] <= stamp) & (stamp <= rows[:, END])
            if cell >= 0:
                cells[(theirs == label.category) & (named_then | (ours == beside))] = cell
        rows[:, CELL] = cells

    events = sum(
        draft.append(source, episode, partial(refile, parts), keys[episode.map])
        for episode, parts in zip(new, learned, strict=True)
    )
    return events, tuple(each.conflict for _, each in placed if each.conflict)


def _recordings_here(ours: View, source: View) -> dict[str, Any]:
    """The source's recordings, with the ids that their first and last episodes have here."""
    own = {each.origin[:2]: each.id for each in ours.episodes().values()}
    ids = {e.id: own[e.origin[:2]] for e in source.episodes().values() if e.origin[:2] in own}
    recordings = dict(source.facts.recordings)
    for digest, facts in recordings.items():
        if span := facts.get("episodes"):
            here = [ids[key] for key in range(span[0], span[1] + 1) if key in ids] or [-1]
            recordings[digest] = facts | {"episodes": [min(here), max(here)]}
    return recordings


def _packed(rows: Ints, source: View, network: Network) -> Floats:
    return repacked(rows, source.columns.slices, network.slices)


def _check_channels(ours: View, source: View, other: MemoryFile) -> None:
    """MismatchError if a name means one thing here and another there."""
    theirs = {channel.name: channel for channel in source.channels}
    for channel in ours.channels:
        models = {view.layouts.get(channel.name, {}).get("model") for view in (ours, source)} - {
            None
        }
        try:
            sized_like(channel, theirs.get(channel.name, channel))
            if len(models) > 1:
                raise ValueError(
                    f"channel {channel.name!r}: they have the models {sorted(map(str, models))}"
                )
        except ValueError as error:
            raise MismatchError(f"{other.path} cannot be merged: {error}") from None


def _joined_maps(ours: View, source: View, twins: Twins) -> tuple[tuple[Map, ...], list[int]]:
    """Our maps with the source's that are none of them, and our id for each of the source's."""
    places = [channel.name for channel in source.channels if channel.axes]
    layouts = [(ours.layouts.get(name), source.layouts.get(name)) for name in places]
    alike = all(_origin(a) == _origin(b) for a, b in layouts if a and b)
    types = [layout.get("type", "") for _, layout in layouts if layout] or [""]
    maps, keys, apart = list(ours.maps), [], _moved_apart(ours, source)
    for theirs in source.maps:
        fixed = alike and not all(is_odometry(theirs.frame, each) for each in types)
        # Without a frame to go by, only first maps can be meant to be the same.
        named = [
            each.id
            for each in ours.maps
            if fixed and each.frame == theirs.frame and (each.frame or each.id == theirs.id == 0)
        ]
        named = [key for key in named if (key, theirs.id) not in apart]
        same = [each.id for each in ours.maps if each.origin == theirs.origin]
        same += [own[0].map for each, own in twins.items() if each.map == theirs.id] + named
        if not same:
            maps.append(replace(theirs, id=len(maps)))
        keys.append(same[0] if same else len(maps) - 1)
    return tuple(maps), keys


def _moved_apart(ours: View, source: View) -> set[tuple[int, int]]:
    """Our maps and theirs that have one event in two spots, since only one was reframed."""
    own, theirs = (
        sorted(v.episodes().values(), key=lambda e: e.event_count) for v in (ours, source)
    )
    known = {each.origin[:2]: each for each in own}
    longest = {(a.map, b.map): (a, b) for b in theirs if (a := known.get(b.origin[:2]))}
    names = [c.name for c in source.channels if c.axes and c.name in ours.columns.slices]
    apart = set()
    for pair, (a, b) in longest.items():
        (our_ids, here), (their_ids, there) = _spots(ours, a, names), _spots(source, b, names)
        _, i, j = np.intersect1d(our_ids, their_ids, return_indices=True)
        if (np.abs(here[i] - there[j]) > _SAME_SPOT).any():
            apart.add(pair)
    return apart


def _spots(view: View, episode: Episode, names: list[str]) -> tuple[Ints, Floats]:
    """The ids that an episode's events were first given, and x and y of these channels."""
    columns = [view.columns.slices[name].start + axis for name in names for axis in (0, 1)]
    ids, spots = [np.arange(0)], [np.empty((0, len(columns)))]
    for rows in events_in(view, episode):
        ids.append(rows[:, ID] + episode.origin.first_event - episode.first_event)
        spots.append(features_of(rows)[:, columns])
    return np.concatenate(ids), np.concatenate(spots)


def _origin(layout: Mapping[str, Any]) -> object:
    return layout.get("facts", {}).get("origin") or layout.get("frame_id", "")
