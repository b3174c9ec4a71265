"""Which attempt was like this one, what came next, and how is it likely to end?"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.limits import MAX_UPCOMING
from sdrn_memory.memory.recall.cache import Cache
from sdrn_memory.memory.recall.calibration import Measure, score
from sdrn_memory.memory.recall.choice import Choice
from sdrn_memory.memory.recall.cue import Cue
from sdrn_memory.memory.recall.filters import Filters, choose
from sdrn_memory.memory.recall.sequences.warping import Stretch, best_matches
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.records import Episode, EpisodeHit
from sdrn_memory.memory.storage.rows import EPISODE, ID, features_of

_CACHE_BYTES = 32 << 20
_STRETCH_EVENTS, _STRETCH_VALUES = 8192, 1 << 17
# With no cue, episodes are recalled by this many of the latest events.
_EVENTS_AS_CUE = 64
# So many episodes vote on the outcome, each by its score to this power.
_VOTERS, _SHARPNESS = 32, 3


class _Match(NamedTuple):
    score: float
    episode: Episode
    end: int


def episode_hits(
    view: View, steps: Mapping[str, Floats] | None, filters: Filters, count: int
) -> list[EpisodeHit]:
    """The best episodes for a cue, or without one for the episode in progress."""
    hits = []
    for value, episode, end in _matches(view, steps, filters, count):
        rows = view.between(end, min(end + MAX_UPCOMING, max(end, episode.last_event)))
        matched, *upcoming = view.events(rows)
        hits.append(EpisodeHit(value, episode, matched, upcoming))
    return hits


def outcomes(view: View, steps: Mapping[str, Floats] | None, filters: Filters) -> dict[str, float]:
    """The share of each outcome among the nearest episodes that have one, likeliest first."""
    for count in (_VOTERS, _VOTERS**2):
        matches = _matches(view, steps, filters, count)
        voters = [match for match in matches if match.episode.outcome][:_VOTERS]
        if len(matches) < count or 2 * len(voters) >= _VOTERS:
            break
    votes: defaultdict[str, float] = defaultdict(float)
    for match in voters:
        votes[match.episode.outcome] += (match.score / voters[0].score) ** _SHARPNESS
    total = sum(votes.values())
    return {key: vote / total for key, vote in sorted(votes.items(), key=lambda pair: -pair[1])}


def _matches(
    view: View, steps: Mapping[str, Floats] | None, filters: Filters, count: int
) -> list[_Match]:
    filters = Filters(**filters)
    # Only a marked episode can be under way before it has events.
    episode = view.unsaved.episodes.get(view.unsaved.open_episode)
    is_marked = episode.marked if episode else view.unsaved.open_episode >= 0
    if is_marked and filters.get("marked") is None and filters.get("episode") is None:
        filters["marked"] = True
    choice, excluded = choose(view, filters), -1
    if steps is None:
        steps, excluded = _latest_steps(view), view.unsaved.open_episode
    if steps.keys().isdisjoint(view.columns.slices):
        return []
    cue = Cue(view, steps, choice.map)
    if all(value is None for key, value in filters.items() if key != "marked"):
        stretches = _cached_stretches(view, cue, choice, filters.get("marked"))
    else:
        spans = reversed(list(view.spans(choice)))
        stretches = (Stretch.of(cue, [choice.passing(view.between(*span))]) for span in spans)
    ends, costs = best_matches(cue, stretches, count, excluded)
    owners = dict(view.these(ends)[:, [ID, EPISODE]].tolist())
    episodes = view.episodes(list(owners.values()))
    bar = cue.shares @ [Measure(view, channel).bar for channel in cue.channels]
    return [
        _Match(value, episodes[owners[end]], end)
        for end, value in zip(ends.tolist(), score(costs, bar).tolist(), strict=True)
        if owners.get(end) in episodes  # Not so in a damaged file.
    ]


def _latest_steps(view: View) -> dict[str, Floats]:
    """The latest events of the episode in progress, in the weighted channels of the last one."""
    if not (episode := view.unsaved.episodes.get(view.unsaved.open_episode)):
        return {}
    first = max(episode.first_event, episode.last_event - _EVENTS_AS_CUE + 1)
    features = features_of(view.between(first, episode.last_event))
    shared = {
        name: features[:, place]
        for name, place in view.columns.slices.items()
        if view.channel(name).weight and not np.isnan(features[-1:, place.start]).all()
    }
    complete = np.ones(len(features), np.bool_)
    for values in shared.values():
        complete &= ~np.isnan(values[:, 0])
    return {name: values[complete] for name, values in shared.items()}


def _cached_stretches(
    view: View, cue: Cue, choice: Choice, marked: bool | None
) -> Iterator[Stretch]:
    """The events that pass, oldest first. Saved ones are cut at fixed ids, for use again."""
    cache = view.derived("stretches", partial(Cache[Stretch], _CACHE_BYTES))
    length = max(16, min(_STRETCH_EVENTS, _STRETCH_VALUES // cue.steps.shape[1]))

    def read(first: int, last: int) -> Stretch:
        spans = takewhile(lambda span: span[1] >= first, view.spans(choice.before(last + 1)))
        parts = (view.between(max(low, first), min(high, last)) for low, high in sorted(spans))
        return Stretch.of(cue, map(choice.passing, parts))

    cache.next_round()
    last = -1
    while (first := view.first_saved_from(last + 1)) >= 0:
        first -= first % length
        last = min(first + length - 1, view.last_saved)
        key = (tuple(cue.channels), cue.map, marked, view.generation, first, last)
        yield cache.get(key, partial(read, first, last))
    for part in view.recent:
        yield Stretch.of(cue, [choice.passing(part)])
