"""The events nearest to a cue, with scores that say whether they are the same thing."""

from collections.abc import Mapping

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.memory.recall.calibration import Measure, score
from sdrn_memory.memory.recall.choice import Choice
from sdrn_memory.memory.recall.cue import UNRELATED, Cue
from sdrn_memory.memory.recall.index.nearest import nearest
from sdrn_memory.memory.recall.scans.matching import mismatches
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.records import Hit
from sdrn_memory.memory.storage.rows import features_of

# The index finds scans with a like profile. This many of them are then laid over the cue.
_MATCHED_SCANS = 48


def best_hits(
    view: View, values: Mapping[str, Floats], choice: Choice, page: slice, least: float
) -> list[Hit]:
    """A page of hits, best first, for a row of values in each channel.

    One is recognised if each of its channels scores `least`.
    """
    if values.keys().isdisjoint(view.columns.slices):
        return []
    cue = Cue(view, values, choice.map)
    measures = {channel.name: Measure(view, channel) for channel in cue.channels}
    bars = np.array([measure.bar for measure in measures.values()])
    has_scan = any(measure.experience.lidar for measure in measures.values())
    rows, totals = nearest(view, cue, choice, max(page.stop, has_scan * _MATCHED_SCANS))
    distances = cue.channel_distances(rows)
    if has_scan:
        for column, (name, measure) in enumerate(measures.items()):
            if measure.experience.lidar:
                _match_scans(measure, values[name][0], rows, distances[:, column])
        totals = np.nan_to_num(distances, nan=UNRELATED) @ cue.shares
        order = np.arange(len(rows))
        order[:_MATCHED_SCANS] = np.argsort(totals[:_MATCHED_SCANS], kind="stable")
        rows, distances, totals = (
            rows[order],
            distances[order],
            np.maximum.accumulate(totals[order]),
        )
    hits = []
    for total, row, event in zip(
        score(totals[page], cue.shares @ bars).tolist(),
        score(distances[page], bars).tolist(),
        view.events(rows[page]),
        strict=True,
    ):
        each = {name: value for name, value in zip(measures, row, strict=True) if value == value}
        hits.append(Hit(total, each, min(each.values()) >= least, event))
    return hits


def _match_scans(measure: Measure, scan: Floats, rows: Ints, distances: Floats) -> None:
    """Put the mismatch of the first scans in place of the distance of their profiles."""
    experience, seen = measure.experience, np.flatnonzero(~np.isnan(distances))
    assert experience.lidar
    matched, found = seen[seen < _MATCHED_SCANS], np.ones(len(seen))
    scans = features_of(rows[matched])[:, measure.place]
    found[: len(matched)] = mismatches(experience.lidar, scan, scans)
    distances[seen] = measure.bar * (found / experience.scan_bar) ** 2
