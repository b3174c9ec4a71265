"""Where have I been? A Bayes filter over the earlier events, with one more state for a new place.

At each event the belief moves on along the earlier route, and is weighed by each channel's
evidence. Only the likeliest events are followed, and the index proposes others to join them, so a
step costs the same in a memory of any size.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.memory.recall.calibration import first_id
from sdrn_memory.memory.recall.choice import Choice, Filter, edges_of
from sdrn_memory.memory.recall.cue import Cue
from sdrn_memory.memory.recall.index.nearest import nearest
from sdrn_memory.memory.recall.places.evidence import Evidence
from sdrn_memory.memory.recall.places.trail import last_id, trail, values_of
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.records import Hit
from sdrn_memory.memory.storage.rows import FEATURES, ID

# How many events further along the earlier route the next event is, and how likely that is.
_MOVES = np.arange(-1, 4)
_MOVE_CHANCES = np.array([0.04, 0.13, 0.66, 0.13, 0.04])
# The chances, at each event, of joining some earlier route and of leaving it for a new place.
_JOIN, _LEAVE = 0.1, 0.1
# The chance of joining is shared among the events, counted as no fewer and no more than these.
_SHARED_AMONG = (300, 10_000)
_FOLLOWED, _PROPOSED = 12, 32
# A first call, or one after a long while, starts this many events back.
_CATCH_UP = 24
# The moments just past reach back over this many events that are unlike the present. Scans make
# events at every few decimetres, and at every turn.
_JUST_PAST, _JUST_PAST_SCANS = 10, 30
_SAME_MOMENT = 2  # events


@dataclass(frozen=True)
class _Belief:
    """After the event `after`: earlier events, likeliest first, and the chance of a new place."""

    after: int = -1
    ids: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    chances: Floats = field(default_factory=lambda: np.empty(0))
    new: float = 1.0
    scores: dict[str, float] = field(default_factory=dict)  # Of the likeliest, by channel.

    @property
    def score(self) -> float:
        """The likeliest moment against a new place. Other laps of one route are not its rivals."""
        here = float(self.chances[np.abs(self.ids - self.ids[0]) <= _SAME_MOMENT].sum())
        return here / (here + self.new)


@dataclass(frozen=True)
class _Progress:
    """The beliefs before and after the latest event, which may still change."""

    key: tuple[object, ...] = ()
    features: bytes = b""
    before: _Belief = _Belief()
    latest: _Belief = _Belief()


class RevisitFilter:
    """Remembers how far it got, so that a call at every sample takes one step at most."""

    def __init__(self) -> None:
        self._progress = _Progress()

    def revisit(self, view: View, names: Sequence[str], least: float) -> Hit | None:
        """The likeliest earlier event by these channels; recognised if it scores `least`."""
        rows = trail(view, last_id(view))
        key, progress = (tuple(names), view.generation), self._progress
        first, before, latest = max(0, len(rows) - _CATCH_UP), _Belief(), _Belief()
        if progress.key == key:
            for done in (
                first + np.flatnonzero(rows[first:, ID] == progress.latest.after)
            ).tolist():
                unchanged = rows[done, FEATURES:-1].tobytes() == progress.features
                first, before = done + unchanged, progress.before
                latest = progress.latest if unchanged else before
        for index in range(first, len(rows)):
            before, latest = latest, _step(view, names, rows[: index + 1], latest)
        if not len(latest.ids):
            return None
        self._progress = _Progress(key, rows[-1, FEATURES:-1].tobytes(), before, latest)
        (event,) = view.events(view.these(latest.ids[:1]))
        return Hit(latest.score, latest.scores, latest.score >= least, event)


def _step(view: View, names: Sequence[str], rows: Ints, belief: _Belief) -> _Belief:
    """The belief after the last of `rows`, which are the way there."""
    evidences, map_id = {}, int(view.maps_of(rows[-1:])[0])
    for name in names:
        if (has := ~np.isnan(values_of(view, name, rows)[:, 0]))[-1]:
            evidences[name] = Evidence(view, name, rows[has])
    moved = (belief.ids[:, None] + _MOVES).ravel()
    proposed, horizon = moved[:0], int(belief.ids.max(initial=-1)) + _MOVES[-1] + 1
    if evidences:
        horizon = _just_past(rows, list(evidences.values()))
        cue = Cue(view, {name: evidence.cue[None] for name, evidence in evidences.items()}, map_id)
        proposed = nearest(view, cue, _earlier(view, horizon), _PROPOSED)[0][:, ID]
    ids = np.union1d(moved, proposed)
    candidates = _earlier(view, min(horizon, rows[-1, ID])).passing(view.these(ids[ids >= 0]))
    if not len(candidates):
        return _Belief(int(rows[-1, ID]))

    arriving = np.outer(belief.chances, _MOVE_CHANCES).ravel() * (1 - _JOIN - _LEAVE)
    chances = np.bincount(ids.searchsorted(moved), arriving, len(ids))
    chances = chances[ids.searchsorted(candidates[:, ID])]
    chances = chances + _JOIN / np.clip(horizon - first_id(view, 0), *_SHARED_AMONG)
    new = belief.new * (1 - _JOIN) + (1 - belief.new) * _LEAVE
    elsewhere = view.maps_of(candidates) != map_id
    ratios = {
        name: evidence.log_ratios(candidates, elsewhere) for name, evidence in evidences.items()
    }
    if ratios:
        chances *= np.exp(np.nansum(list(ratios.values()), axis=0).clip(-100, 100))
    kept = np.lexsort((-candidates[:, ID], -chances))[:_FOLLOWED]
    total = chances[kept].sum() + new
    scores = {name: float(1 / (1 + np.exp(-each[kept[0]]))) for name, each in ratios.items()}
    return _Belief(
        int(rows[-1, ID]),
        candidates[kept, ID],
        chances[kept] / total,
        float(new / total),
        {name: value for name, value in scores.items() if value == value},
    )


def _earlier(view: View, horizon: int) -> Choice:
    """The events before the moments just past, and those that were added from elsewhere since."""
    if not (added := [(first, last) for first, last in view.facts.added if first >= horizon]):
        return Choice().before(horizon)
    edges = edges_of([(0, horizon - 1), *added])
    return Choice().narrowed(
        Filter(lambda rows: edges.searchsorted(rows[:, ID], "right") % 2 == 1, edges=edges.view)
    )


def _just_past(rows: Ints, evidences: list[Evidence]) -> int:
    """The id at which the moments just past begin."""
    has_scan = any(evidence.measure.experience.lidar for evidence in evidences)
    count = _JUST_PAST_SCANS if has_scan else _JUST_PAST
    unlike = np.unique(np.concatenate([evidence.unlike(rows) for evidence in evidences]))
    return int(rows[unlike[-count] if len(unlike) >= count else 0, ID])
