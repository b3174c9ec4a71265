"""Which way each value of a scan channel looks, and from where."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.pose import heading

# Without a layout, a range beyond this many metres stands for "no return".
_DEFAULT_RANGE_MAX = 50.0


@dataclass(frozen=True)
class Lidar:
    """Sector k spans `first` + [k, k + 1)·`step` radians, and its value is its nearest return.

    `mount` is the sensor's x, y and yaw on the robot; a `flipped` one hangs upside down.
    """

    first: float
    step: float
    size: int
    range_max: float
    mount: tuple[float, float, float]
    flipped: bool

    @classmethod
    def of(cls, size: int, layout: Mapping[str, Any]) -> "Lidar":
        """From a channel's layout. Without one, the scan is the half circle ahead."""
        facts = {**layout.get("facts", {}), **layout}
        span = facts.get("angle_span", math.pi)
        first = facts.get("angle_min", -span / 2)
        x, y, yaw, flipped = facts.get("mount") or (0.0, 0.0, 0.0, False)
        range_max = facts.get("range_max", _DEFAULT_RANGE_MAX)
        first = -first - span if flipped else first
        return cls(float(first), span / size, size, range_max, (x, y, yaw), bool(flipped))

    @property
    def all_round(self) -> bool:
        """Whether the last sector borders on the first."""
        return (self.size + 0.5) * self.step > math.tau

    @property
    def angles(self) -> Floats:
        """The middle of each sector."""
        return self.first + (np.arange(self.size) + 0.5) * self.step

    def ranges(self, values: Floats) -> Floats:
        """A channel's values, counter-clockwise: infinite for no return, and 0 for no reading."""
        ordered = values[..., ::-1] if self.flipped else values
        return np.where(ordered >= self.range_max, np.inf, np.maximum(ordered, 0))

    def poses(self, places: Floats) -> Floats:
        """The sensor's x, y and yaw for each row of a place channel."""
        x, y, turn = self.mount
        yaw = heading(places)
        cos, sin = np.cos(yaw), np.sin(yaw)
        return np.column_stack(
            [places[:, 0] + x * cos - y * sin, places[:, 1] + x * sin + y * cos, yaw + turn]
        )
