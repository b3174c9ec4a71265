"""What differs between some events and what was seen from there before."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints, Mask
from sdrn_memory.core.channel import Channel
from sdrn_memory.core.pose import heading
from sdrn_memory.memory.recall.calibration import Measure
from sdrn_memory.memory.recall.filters import Filters, choose
from sdrn_memory.memory.recall.places.trail import LONGEST_PAUSE, trail, values_of, xyz
from sdrn_memory.memory.recall.scans.differences import Scans, differences
from sdrn_memory.memory.recall.scans.lidar import Lidar
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.storage.rows import END, EPISODE, ID, START, joined

# An event is compared with the latest earlier ones within this many metres,
_AROUND, _EARLIER = 3.0, 192
# but not with those of this pass: the last 5 m of the way there, unless the robot has lingered.
_THIS_PASS = 5.0
# Poses are alike within these metres and radians. The latest few such views are what is normal.
_LIKE_POSITION, _LIKE_HEADING, _NORMAL_VIEWS = 0.75, np.radians(20), 8
# The usual difference between like poses is that of events up to this many apart, at this quantile.
_PROBES, _NEIGHBOURS, _USUAL, _RARE = 128, 4, 0.8, 0.96
_OTHER_PASS, _LEAST_REVISITS, _NEARLY_UNRELATED, _SLIGHTLY_APART = 16, 8, 0.77, 0.05


class Sighting(NamedTuple):
    """One event's view of a change. `size` is the difference over the least that counts."""

    channel: str
    size: float
    row: Ints
    before: Ints
    position: tuple[float, float, float]


def sightings(view: View, place: Channel, rows: Ints) -> list[Sighting]:
    """The changes that these events show, in the order of the events."""
    others = [name for name, each in view.columns.channels.items() if each.kind != "place"]
    if not others or place.name not in view.columns.slices:
        return []
    rows = rows[~np.isnan(values_of(view, place.name, rows)[:, 0])]
    found: list[Sighting] = []
    while len(rows):
        way = trail(view, int(rows[-1, ID]))
        # The later half of a full trail has the other half behind it.
        count = (np.cumprod(np.isin(rows[::-1, ID][:64], way[-64:, ID]))).sum()
        rows, present = rows[:-count], rows[-count:]
        pool, earlier = _earlier(view, place, present, way)
        if earlier.any():
            for name in others:
                found += _compare(view, place, name, present, pool, earlier)
    return sorted(found, key=lambda each: (each.row[START], each.row[ID]))


def _earlier(view: View, place: Channel, present: Ints, way: Ints) -> tuple[Ints, Mask]:
    """Earlier events, latest first, and for each present one which of them it is compared with."""

    def positions(rows: Ints) -> Floats:
        return values_of(view, place.name, rows)[:, : place.axes]

    way = way[~np.isnan(positions(way)[:, 0])]
    travel = np.cumsum([0, *np.linalg.norm(np.diff(positions(way), axis=0), axis=1)])
    at = way[:, ID].searchsorted(present[:, ID])
    this_pass = (travel[at, None] - travel < _THIS_PASS) & (
        way[:, START] > present[:, START, None] - LONGEST_PAUSE
    )
    pass_began = way[this_pass.argmax(axis=1), ID]

    here = positions(present)
    centre = (here.min(axis=0) + here.max(axis=0)) / 2
    radius = np.linalg.norm(here - centre, axis=1).max() + _AROUND
    filters = Filters(near=(place.name, centre, radius), map=int(view.maps_of(present[:1])[0]))
    # A frozen memory may be shown any recording, whatever its date.
    passing = present[:, ID, None] >= view.counters.next_event
    if not passing.any():
        filters["until"] = int(present[:, START].max())
    episodes = view.episodes(np.unique(present[:, EPISODE]).tolist())
    began = np.array(
        [[episodes[key].start if key in episodes else 0] for key in present[:, EPISODE]]
    )

    parts, masks, counts = [], [np.zeros((len(present), 0), np.bool_)], np.zeros((len(present), 1))
    for part in view.in_time_order(choose(view, filters), latest_first=True):
        mask = np.linalg.norm(positions(part) - here[:, None], axis=2) <= _AROUND
        # An older recording may have been learned later.
        mask &= (part[:, ID] < pass_began[:, None]) | (
            (part[:, ID] > present[:, ID, None]) & (part[:, END] < began)
        )
        mask &= (part[:, START] <= present[:, START, None]) | passing
        mask &= counts + mask.cumsum(axis=1) <= _EARLIER
        counts += mask.sum(axis=1, keepdims=True)
        useful = mask.any(axis=0)
        parts.append(part[useful])
        masks.append(mask[:, useful])
        if counts.min() == _EARLIER:
            break
    return joined(parts, view.width), np.hstack(masks)


def _compare(
    view: View, place: Channel, name: str, present: Ints, pool: Ints, earlier: Mask
) -> Iterator[Sighting]:
    rows = np.concatenate([present, pool])
    poses, values = values_of(view, place.name, rows), values_of(view, name, rows)
    has, count = ~np.isnan(values[:, 0]), len(present)
    earlier = earlier & has[:count, None] & has[count:]
    compared = np.flatnonzero(earlier.any(axis=1)).tolist()
    if not compared:
        return
    if view.columns.channels[name].kind == "scan" and not np.isnan(heading(poses[0])):
        lidar = Lidar.of(values.shape[1], view.layouts.get(name, {}))
        scans = Scans(lidar.poses(poses), lidar.ranges(values))
        for i in compared:
            witnesses = count + np.flatnonzero(earlier[i])
            for middle, size, witness in differences(lidar, scans, i, witnesses):
                position = xyz(np.append(middle, poses[i, 2 : place.axes]))
                yield Sighting(name, size, rows[i], rows[witness], position)
        return
    measure = Measure(view, view.channel(name))
    key = (place.name, measure.scales.tobytes())
    if key not in (known := measure.experience.least_changes):
        known = measure.experience.least_changes = {key: _least_change(view, place, measure)}
    points, (least, retraced, least_if_retraced) = measure.points(rows), known[key]
    for i in compared:
        apart = _apart(place, poses[i], poses[count:])
        if len(like := np.flatnonzero(earlier[i] & (apart <= 1))[:_NORMAL_VIEWS]):
            likest = like[apart[like].argmin()]
            size = float(measure.between(points[count + like], points[i]).min())
            size /= least_if_retraced if apart[likest] <= retraced else least
            if size > 1:
                yield Sighting(name, size, rows[i], pool[likest], xyz(poses[i, : place.axes]))


def _apart(place: Channel, first: Floats, second: Floats) -> Floats:
    """How far poses are from each other, where up to 1 is alike."""
    metres = np.linalg.norm((first - second)[..., : place.axes], axis=-1)
    turn = np.arccos(np.cos(np.nan_to_num(heading(first) - heading(second))))
    apart: Floats = np.maximum(metres / _LIKE_POSITION, turn / _LIKE_HEADING)
    return apart


def _least_change(view: View, place: Channel, measure: Measure) -> tuple[float, float, float]:
    """A distance well beyond what is usual between like poses, and what would be recognised.

    What differs from step to step may yet be the same on each pass. So this also gives how far
    apart the poses of two passes usually are, and a lesser distance that is enough within that.
    """
    experience = measure.experience
    poses, points = values_of(view, place.name, experience.rows), experience.points
    probes = np.arange(0, len(poses), len(poses) // _PROBES + 1)
    apart = _apart(place, poses[probes, None], poses)
    ago = probes[:, None] - np.arange(len(poses))

    # Noise has a longer tail in few dimensions: this is about the 99.5% point of χ² over its 80%.
    margin = 2 + 3 / len(measure.scales)

    def beyond_usual(which: Ints, others: Ints) -> float:
        distances = measure.between(points[probes[which]], points[others])
        usual, rare = np.quantile(distances, [_USUAL, _RARE]) if len(distances) else (0.0, 0.0)
        # A cosine has no long tail: twice a large difference is more than unrelated views show.
        is_view = measure.channel.kind == "embedding"
        return float(min(margin * usual, rare) if is_view else margin * usual)

    neighbours = (apart <= 1) & (ago > 0) & (ago <= _NEIGHBOURS)
    if not neighbours.any():
        neighbours = ago == 1
    least = max(beyond_usual(*neighbours.nonzero()), margin * measure.bar)
    apart[(ago <= _OTHER_PASS) | np.isnan(apart)] = np.inf
    nearest = apart.min(axis=1, initial=np.inf)
    if len(again := np.flatnonzero(nearest <= 1)) < _LEAST_REVISITS:
        return least, 0.0, least
    mixed = np.random.default_rng(0).permutation(probes)
    unrelated = float(np.median(measure.between(points[probes], points[mixed])))
    repeated = beyond_usual(again, apart[again].argmin(axis=1))
    lesser = min(least, max(repeated, _NEARLY_UNRELATED * unrelated, measure.bar))
    return least, float(np.quantile(nearest[again], _USUAL)) + _SLIGHTLY_APART, lesser
