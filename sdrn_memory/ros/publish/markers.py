"""`~/markers`: the categories of one spatial channel as boxes in RViz."""

from typing import NamedTuple

import numpy as np
from rclpy.node import Node
from visualization_msgs.msg import Marker, MarkerArray

from sdrn_memory.core.colours import colour
from sdrn_memory.inputs.spatial import spatial_axes, spatial_channel
from sdrn_memory.memory import Memory
from sdrn_memory.ros.receive import qos

# Publishing holds the GIL, so a large memory goes out in pieces.
MARKERS_PER_MESSAGE = 100
THINNEST_METRES = 0.05
TEXT_METRES = 0.25
LIT, DIM = 0.9, 0.3


class Box(NamedTuple):
    centre: tuple[float, ...]
    size: tuple[float, ...]
    text: str
    alpha: float


class Markers:
    """Sends what changed since the last `update`, and everything when someone new subscribes."""

    def __init__(self, node: Node, channel: str, frame_id: str) -> None:
        self._node, self._channel, self._frame_id = node, channel, frame_id
        self._publisher = qos.advertise(node, MarkerArray, "~/markers", 1000)
        self._viewers: set[bytes] = set()
        self._shown: dict[int, Box] = {}

    @property
    def is_watched(self) -> bool:
        return bool(self._publisher.get_subscription_count())

    def update(self, memory: Memory, current: int) -> None:
        layouts = memory.layouts
        channel = spatial_channel(memory.network.channels, layouts, self._channel)
        if channel is None:
            return
        layout = layouts.get(channel.name, {})
        frame_id = self._frame_id or layout.get("frame_id") or "map"
        boxes = _boxes(memory, channel.name, spatial_axes(channel, layout), current)

        markers = []
        infos = self._node.get_subscriptions_info_by_topic(self._publisher.topic_name)
        viewers = {bytes(info.endpoint_gid) for info in infos}
        if viewers - self._viewers:
            markers.append(Marker(action=Marker.DELETEALL))
            self._shown = {}
        for category in self._shown.keys() - boxes.keys():
            markers += [_marker(ns, category, frame_id, Marker.DELETE) for ns in ("boxes", "ids")]
        for category, box in boxes.items():
            if box != self._shown.get(category):
                markers += _drawn(category, box, frame_id)
        for start in range(0, len(markers), MARKERS_PER_MESSAGE):
            piece = markers[start : start + MARKERS_PER_MESSAGE]
            self._publisher.publish(MarkerArray(markers=piece))
        self._viewers, self._shown = viewers, boxes

    def close(self) -> None:
        self._publisher.publish(MarkerArray(markers=[Marker(action=Marker.DELETEALL)]))
        self._node.destroy_publisher(self._publisher)


def _boxes(memory: Memory, channel: str, axes: int, current: int) -> dict[int, Box]:
    with memory.locked() as network:
        table, labels = network.categories([channel]), network.labels()
    seen = ~np.isnan(table.lows[channel][:, 0])
    lows, highs = (
        np.pad(ends[channel][seen, :axes], ((0, 0), (0, 3 - axes)))
        for ends in (table.lows, table.highs)
    )
    centres = ((lows + highs) / 2).tolist()
    sizes = np.maximum(highs - lows, THINNEST_METRES).tolist()
    return {
        category: Box(
            tuple(centre),
            tuple(size),
            f"{category}:{labels[category]}" if category in labels else str(category),
            LIT if category == current else DIM,
        )
        for category, centre, size in zip(table.ids[seen].tolist(), centres, sizes, strict=True)
    }


def _marker(namespace: str, category: int, frame_id: str, action: int) -> Marker:
    marker = Marker(ns=namespace, id=category % 2**31, action=action, frame_locked=True)
    marker.header.frame_id = frame_id
    return marker


def _drawn(category: int, box: Box, frame_id: str) -> list[Marker]:
    cube, text = (_marker(ns, category, frame_id, Marker.ADD) for ns in ("boxes", "ids"))
    for marker in (cube, text):
        position = marker.pose.position
        position.x, position.y, position.z = box.centre
    cube.type = Marker.CUBE
    cube.scale.x, cube.scale.y, cube.scale.z = box.size
    cube.color.r, cube.color.g, cube.color.b = colour(category)
    cube.color.a = box.alpha
    text.type = Marker.TEXT_VIEW_FACING
    text.text = box.text
    text.pose.position.z += box.size[2] / 2 + TEXT_METRES
    text.scale.z = TEXT_METRES
    text.color.r = text.color.g = text.color.b = text.color.a = 1.0
    return [cube, text]
