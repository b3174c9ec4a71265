"""`~/markers`: one channel's categories in RViz, as tiles for places and otherwise as boxes."""

import math
import time
from typing import NamedTuple

import numpy as np
from rclpy.node import Node
from visualization_msgs.msg import Marker, MarkerArray

from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.colours import colour
from sdrn_memory.memory import Memory
from sdrn_memory.networks import Channel, RobustSDRN
from sdrn_memory.ros.interface.convert import DEFAULT_FRAME, point_message
from sdrn_memory.ros.receive import qos

# Publishing holds the GIL, so a large memory goes out in pieces.
MARKERS_PER_MESSAGE = 100
# Drawing takes at most this share of the time, however many categories there are.
TIME_SHARE = 0.1
THINNEST_METRES = 0.05
LONE_TILE_METRES = 0.5
TEXT_METRES = 0.25
LIT, DIM = 0.9, 0.3


class Shape(NamedTuple):
    """A box, or one of that size at each of `tiles`, which are relative to `centre`."""

    centre: list[float]
    size: list[float]
    tiles: list[list[float]]


class Drawing(NamedTuple):
    shape: Shape
    text: str
    alpha: float


class Markers:
    """Sends what changed since the last `update`, and everything when someone new subscribes."""

    def __init__(self, node: Node, channel: str, frame_id: str) -> None:
        self._node, self._channel, self._frame_id = node, channel, frame_id
        self._publisher = qos.advertise(node, MarkerArray, "~/markers", 1000)
        self._viewers: set[bytes] = set()
        self._shown: dict[int, Drawing] = {}
        self._next_update = 0.0

    @property
    def is_due(self) -> bool:
        now = time.monotonic()
        return now >= self._next_update and bool(self._publisher.get_subscription_count())

    def update(self, memory: Memory, current: int) -> None:
        started = time.monotonic()
        self._next_update = math.inf
        try:
            if channel := self._chosen(memory):
                self._draw(memory, channel, current)
        finally:
            self._next_update = started + (time.monotonic() - started) / TIME_SHARE

    def close(self) -> None:
        self._publisher.publish(MarkerArray(markers=[Marker(action=Marker.DELETEALL)]))
        self._node.destroy_publisher(self._publisher)

    def _chosen(self, memory: Memory) -> Channel | None:
        sized = [each for each in memory.network.channels if each.size]
        if self._channel:
            return next((each for each in sized if each.name == self._channel), None)
        return next((each for each in sized if each.axes and not each.retired), None)

    def _draw(self, memory: Memory, channel: Channel, current: int) -> None:
        layout = memory.layouts.get(channel.name, {})
        frame_id = self._frame_id or layout.get("frame", layout.get("frame_id")) or DEFAULT_FRAME
        has_cells = channel.axes and isinstance(memory.network, RobustSDRN)
        shapes = (_tiles if has_cells else _boxes)(memory, channel)
        with memory.locked() as network:
            labels = network.labels()
        drawings = {
            category: Drawing(
                shape,
                f"{category}:{labels[category]}" if category in labels else str(category),
                LIT if category == current else DIM,
            )
            for category, shape in shapes.items()
        }

        markers = []
        infos = self._node.get_subscriptions_info_by_topic(self._publisher.topic_name)
        viewers = {bytes(info.endpoint_gid) for info in infos}
        if viewers - self._viewers:
            markers.append(Marker(action=Marker.DELETEALL))
            self._shown = {}
        for category in self._shown.keys() - drawings.keys():
            markers += [_marker(ns, category, frame_id, Marker.DELETE) for ns in ("boxes", "ids")]
        for category, drawing in drawings.items():
            if drawing != self._shown.get(category):
                markers += _drawn(category, drawing, frame_id)
        for start in range(0, len(markers), MARKERS_PER_MESSAGE):
            piece = markers[start : start + MARKERS_PER_MESSAGE]
            self._publisher.publish(MarkerArray(markers=piece))
        self._viewers, self._shown = viewers, drawings


def _boxes(memory: Memory, channel: Channel) -> dict[int, Shape]:
    with memory.locked() as network:
        table = network.categories([channel.name])
    seen = ~np.isnan(table.lows[channel.name][:, 0])
    lows, highs = (_xyz(ends[channel.name][seen], channel) for ends in (table.lows, table.highs))
    centres = ((lows + highs) / 2).tolist()
    sizes = np.maximum(highs - lows, THINNEST_METRES).tolist()
    return {
        category: Shape(centre, size, [])
        for category, centre, size in zip(table.ids[seen].tolist(), centres, sizes, strict=True)
    }


def _tiles(memory: Memory, channel: Channel) -> dict[int, Shape]:
    """A box round a place would reach through walls, so each of its cells in this map is a tile."""
    from scipy.spatial import KDTree  # Slow to import, and needed only while someone looks.

    with memory.locked() as network:
        cells = network.cells([channel.name])
    values = cells.values[channel.name]
    seen = ~np.isnan(values[:, 0]) & (cells.maps == memory.map)
    # Rounded, so that a place is not sent again for each small step of a cell.
    points, categories = _xyz(values[seen], channel).round(1), cells.categories[seen]
    side = LONE_TILE_METRES
    if len(distinct := np.unique(points, axis=0)) > 1:
        side = round(float(np.median(KDTree(distinct).query(distinct, 2)[0][:, 1])), 1)
    order = np.argsort(categories, kind="stable")
    ids, starts = np.unique(categories[order], return_index=True)
    shapes = {}
    for category, own in zip(ids.tolist(), np.split(points[order], starts[1:]), strict=False):
        centre = own[np.square(own - own.mean(0)).sum(1).argmin()]
        size = [side, side, THINNEST_METRES]
        shapes[category] = Shape(centre.tolist(), size, (own - centre).tolist())
    return shapes


def _xyz(values: Floats, channel: Channel) -> Floats:
    leading = values[:, : channel.axes or 2]
    return np.pad(leading, ((0, 0), (0, 3 - leading.shape[1])))


def _marker(namespace: str, category: int, frame_id: str, action: int) -> Marker:
    marker = Marker(ns=namespace, id=category % 2**31, action=action, frame_locked=True)
    marker.header.frame_id = frame_id
    return marker


def _drawn(category: int, drawing: Drawing, frame_id: str) -> list[Marker]:
    shape = drawing.shape
    body, text = (_marker(ns, category, frame_id, Marker.ADD) for ns in ("boxes", "ids"))
    for marker in (body, text):
        marker.pose.position = point_message(shape.centre)
    body.type = Marker.CUBE_LIST if shape.tiles else Marker.CUBE
    body.points = list(map(point_message, shape.tiles))
    body.scale.x, body.scale.y, body.scale.z = shape.size
    body.color.r, body.color.g, body.color.b = colour(category)
    body.color.a = drawing.alpha
    text.type = Marker.TEXT_VIEW_FACING
    text.text = drawing.text
    text.pose.position.z += shape.size[2] / 2 + TEXT_METRES
    text.scale.z = TEXT_METRES
    text.color.r = text.color.g = text.color.b = text.color.a = 1.0
    return [body, text]
