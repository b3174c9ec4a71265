"""The TF topics: they feed buffers and pose channels, and show how lidars are mounted."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from sdrn_memory.core.limits import LATEST
from sdrn_memory.inputs.encoders.encoder import BAD_MESSAGE
from sdrn_memory.inputs.layout import Layout
from sdrn_memory.inputs.options import Sampling
from sdrn_memory.inputs.tf.buffer import TransformBuffer
from sdrn_memory.inputs.tf.poses import TfIntake
from sdrn_memory.inputs.topics import tf_keys

_USUAL_BODIES = ("base_link", "base_footprint")  # REP 105 and REP 120


class TfListeners:
    """One buffer for each pair of TF topics, which its channels share.

    Attributes:
        takers: By `Topic.keys`, a function of a message, its type and when it was received.
    """

    def __init__(self, layouts: Sequence[Layout], sampling: Sampling) -> None:
        self.takers: dict[str, Callable[[Any, str, int], None]] = {}
        self._layouts, self._sampling = layouts, sampling
        self._trees: dict[str, tuple[TransformBuffer, list[TfIntake]]] = {}
        for layout in layouts:
            key, static_key = tf_keys(layout.source)
            tree = self._trees.setdefault(key, (TransformBuffer(sampling.queue_depth), []))
            self.takers[key] = partial(_take, *tree, False)
            self.takers[static_key] = partial(_take, *tree, True)
        self._unmounted = list(layouts)

    def add(self, layout: Layout, on_change: Callable[[], None]) -> TfIntake:
        """Start a channel of poses."""
        buffer, intakes = self._trees[tf_keys(layout.source)[0]]
        intakes.append(TfIntake(layout, self._sampling, buffer, on_change))
        return intakes[-1]

    def find_mounts(self) -> None:
        """Store where each lidar sits on the robot, as soon as that is known."""
        for layout in [each for each in self._unmounted if each.stored.get("columns")]:
            if "angle_span" in layout.stored.get("facts", {}):
                given = layout.source.mount
                mount = [*given, 0] if given else self._mount(layout.stored["frame_id"])
                if mount is None:
                    continue
                layout.update(mount=mount)
            self._unmounted.remove(layout)

    def _mount(self, sensor: str) -> list[float] | None:
        places = [layout for layout in self._layouts if layout.channel.kind == "place"]
        bodies = [layout.stored.get("child_frame_id", "") for layout in places]
        for body in list(filter(None, bodies)) or _USUAL_BODIES * bool(places):
            for buffer, _ in self._trees.values():
                if body != sensor and (chain := buffer.chain(body, sensor)):
                    newest = min((link.stamps[-1] for link in chain.moving), default=0)
                    if (pose := chain.at(newest, LATEST)) is not None:
                        place = (*pose[:2, 3].tolist(), math.atan2(pose[1, 0], pose[0, 0]))
                        return [*(round(each, 6) for each in place), int(pose[2, 2] < 0)]
        return None


def _take(
    buffer: TransformBuffer,
    intakes: list[TfIntake],
    static: bool,
    message: Any,
    message_type: str,
    now: int,
) -> None:
    try:
        faults = buffer.add(message, static)
    except BAD_MESSAGE:
        faults = [("", f"it cannot be decoded as a TFMessage; its type is {message_type}")]
    for intake in intakes:
        intake.update(now, faults, static)
