"""The categories on a map, or else on the plane in which they differ most."""

from collections import Counter, defaultdict
from itertools import count

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.channel import Channel
from sdrn_memory.core.pca import principal_axes
from sdrn_memory.report.overview import Overview
from sdrn_memory.report.plot import Axis, Figure

LEFT, RIGHT, TOP, BOTTOM = 70, 750, 8, 488
MOST_IN_DETAIL = 400  # With more categories, each is only a dot.
MOST_DOTS = 6000
MOST_CAPTIONS = 70
MOST_MAPS = 4


def draw_maps(overview: Overview, channel: Channel | None) -> list[Figure]:
    """The maps in `channel` that have the most events, or with None the projection."""
    if not len(overview.table):
        return []
    if channel is None:
        centres, events = _projected(overview)
    else:
        centres = overview.table.centres[channel.name][:, :2]
        events = overview.sampled[channel.name][:, :2]
    is_place, sizes = bool(channel and channel.axes), Counter(overview.sampled_maps.tolist())
    figures: dict[int | None, Figure | None]
    if is_place and len(sizes) > 1:
        figures = {key: _one_map(overview, events, key) for key, _ in sizes.most_common(MOST_MAPS)}
    else:
        figures = {None: _draw(overview, centres, events, len(centres))}
    return [
        figure | {"channel": channel and channel.name, "is_place": is_place, "map": key}
        for key, figure in figures.items()
        if figure
    ]


def _one_map(overview: Overview, events: Floats, key: int) -> Figure | None:
    """Each category lies at the mean of its events in this map, as it may have some in others."""
    own = (overview.sampled_maps == key) & np.isfinite(events[:, 0])
    rows, centres = overview.sampled_rows[own], np.zeros((len(overview.table), 2))
    counts = np.bincount(rows, minlength=len(centres))
    np.add.at(centres, rows, events[own] / counts[rows, None])
    centres[counts == 0] = np.nan
    return _draw(overview, centres, np.where(own[:, None], events, np.nan), len(set(rows)))


def _draw(overview: Overview, centres: Floats, events: Floats, expected: int) -> Figure | None:
    """The categories that have a position, of the `expected` number; None if none has."""
    table = overview.table
    placed = np.isfinite(centres).all(axis=1)
    if not placed.any():
        return None
    x, y = _axes(np.concatenate([centres[placed], events[np.isfinite(events).all(axis=1)]]))

    def pixels(points: Floats) -> Floats:
        return np.column_stack([x(points[:, 0]), y(points[:, 1])])

    centres, events = pixels(centres), pixels(events)
    rows = np.array(overview.notable())
    rows = rows[_in_frame(centres[rows])]
    unplaced, detailed = expected - len(rows), len(rows) <= MOST_IN_DETAIL
    if not detailed:
        rows = rows[_thinned(centres[rows])]
    sizes = np.sqrt(table.counts / table.counts.max())
    radii = np.round(2.2 + 8 * sizes if detailed else 1.7 + 1.3 * sizes, 1)
    marks = {
        row: overview.category(row) | {"x": across, "y": down, "radius": float(radii[row])}
        for row, (across, down) in zip(rows.tolist(), centres[rows].tolist(), strict=True)
    }
    if detailed:
        for row, dots in _event_dots(events, overview.sampled_rows).items():
            marks.get(row, {})["dots"] = dots
    return {
        "x": x,
        "y": y,
        "marks": list(marks.values())[::-1],
        "captions": _captions([each for each in marks.values() if detailed or each["label"]]),
        "detailed": detailed,
        "unplaced": unplaced,
    }


def _projected(overview: Overview) -> tuple[Floats, Floats]:
    """Centres and sampled events on two principal components, in the network's units."""
    size, ranges = len(overview.table), overview.network.ranges()
    parts = []
    for channel in overview.network.channels:
        if channel.name not in ranges:
            continue
        values = np.concatenate(
            [overview.table.centres[channel.name], overview.sampled[channel.name]]
        )
        seen = values[np.isfinite(values[:, 0])]
        middle = np.median(seen[:: len(seen) // 1000 + 1], axis=0) if len(seen) else 0
        units = np.where(ranges[channel.name] > 1e-150, ranges[channel.name], np.inf)
        # An absent channel lies in the middle, and a wild reading may not turn the plane.
        scaled = np.nan_to_num((values - middle) / units, copy=False).clip(-2, 2)
        parts.append(scaled * np.sqrt(channel.weight / values.shape[1]))
    points = np.hstack([*parts, np.zeros((len(parts[0]), 2))])
    points -= points.mean(axis=0)
    points /= np.abs(points).max() or 1
    points = points @ principal_axes(points, 2)
    return points[:size], points[size:]


def _axes(points: Floats) -> tuple[Axis, Axis]:
    """Axes of equal scale around the points, leaving out a few that lie far from the rest."""
    low, high = np.quantile(points, [0.02, 0.98], axis=0, method="nearest")
    reach = (high - low).max() or np.inf
    near = points[((points >= low - reach) & (points <= high + reach)).all(axis=1)]
    low, high = near.min(axis=0), near.max(axis=0)
    middle, frame = (low + high) / 2, np.array([RIGHT - LEFT, BOTTOM - TOP])
    per_pixel = 1.1 * ((high - low) / frame).max()
    if per_pixel <= 1e-13 * np.abs(middle).max():
        per_pixel = max(0.004, 1e-12 * np.abs(middle).max())
    low, high = middle - per_pixel * frame / 2, middle + per_pixel * frame / 2
    return Axis(low[0], high[0], LEFT, RIGHT), Axis(low[1], high[1], BOTTOM, TOP)


def _in_frame(pixels: Floats) -> Ints:
    return np.flatnonzero(((pixels >= (LEFT, TOP)) & (pixels <= (RIGHT, BOTTOM))).all(axis=1))


def _thinned(pixels: Floats) -> Ints:
    """The index of the first point in each square of the finest grid that leaves few enough."""
    grids = (np.unique(pixels // side @ (1, RIGHT), return_index=True)[1] for side in count(2))
    return np.sort(next(firsts for firsts in grids if len(firsts) <= MOST_DOTS))


def _event_dots(pixels: Floats, rows: Ints) -> dict[int, str]:
    """For each category, a path with a dot at each of its events."""
    shown = _in_frame(pixels)
    shown = shown[_thinned(pixels[shown])]
    paths: dict[int, str] = defaultdict(str)
    for row, (across, down) in zip(rows[shown].tolist(), pixels[shown].tolist(), strict=True):
        paths[row] += f"M{across:.0f} {down:.0f}h0"
    return paths


def _captions(marks: list[Figure]) -> list[Figure]:
    """The first marks whose names, written above them, do not run into each other."""
    captions: list[Figure] = []
    for mark in marks:
        half_width = 3.5 * min(len(mark["label"] or str(mark["id"])), 24) + 2
        x = min(max(mark["x"], LEFT + half_width), RIGHT - half_width)
        y = round(max(mark["y"] - mark["radius"] - 3, TOP + 11), 1)
        if all(
            abs(x - other["x"]) > half_width + other["half_width"] or abs(y - other["y"]) > 13
            for other in captions
        ):
            captions.append(mark | {"x": x, "y": y, "half_width": half_width})
        if len(captions) == MOST_CAPTIONS:
            break
    return captions
