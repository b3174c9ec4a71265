"""A picture of each place, and the latest changes with their pictures before and after."""

import base64

import numpy as np

from sdrn_memory.memory import Memory
from sdrn_memory.report.overview import Overview
from sdrn_memory.report.plot import Figure

MOST_PLACES = 48
MOST_CHANGES = 12
EVENTS_FOR_CHANGES = 5000  # Each is compared anew.
_MOST_BYTES = 1_000_000
_TRIES = 5


class Gallery:
    """Puts pictures into the page until its room for them is used up."""

    def __init__(self, memory: Memory, overview: Overview) -> None:
        self._memory, self._overview = memory, overview
        self._room = _MOST_BYTES

    def changes(self) -> list[Figure]:
        """Those among the latest events, the latest first."""
        if not any(channel.axes for channel in self._overview.network.channels):
            return []
        oldest = self._memory.recall(limit=1, offset=EVENTS_FOR_CHANGES)
        since = oldest[0].event.end if oldest else None
        return [
            {
                "change": change,
                "before": self._data_url(change.before.id, change.channel),
                "after": self._data_url(change.event.id, change.channel),
            }
            for change in self._memory.changes(limit=MOST_CHANGES, since=since)
        ]

    def places(self) -> list[Figure]:
        """For the notable categories, the view that is most like their other views."""
        overview, figures = self._overview, []
        cameras = [each.name for each in overview.network.channels if each.kind == "embedding"]
        for row in overview.notable()[: 2 * MOST_PLACES]:
            urls = (
                self._data_url(event, camera)
                for camera in cameras
                for event in self._typical(row, camera)
            )
            if url := next(filter(None, urls), None):
                figures.append(overview.category(row) | {"picture": url})
        return figures[:MOST_PLACES]

    def _typical(self, row: int, camera: str) -> list[int]:
        overview = self._overview
        if (views := overview.sampled.get(camera)) is None:
            return []
        own = np.flatnonzero((overview.sampled_rows == row) & np.isfinite(views[:, 0]))
        likeness = views[own] @ views[own].sum(axis=0)
        return list(overview.sampled_ids[own[np.argsort(-likeness)[:_TRIES]]].tolist())

    def _data_url(self, event: int, channel: str) -> str | None:
        jpeg = self._memory.picture(event, channel) or self._memory.picture(event)
        if jpeg is None or len(jpeg) > self._room:
            return None
        self._room -= len(jpeg)
        return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
