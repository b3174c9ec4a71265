"""Laser scans, as the nearest return in each sector of the field of view."""

import math
from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.jit import lean_kernel
from sdrn_memory.inputs.encoders.encoder import FieldEncoder
from sdrn_memory.inputs.encoders.fields import Part
from sdrn_memory.inputs.options import Vector

_UNSTATED_RANGE = 100.0  # m, for a driver that gives no finite range_max
_SAME_VIEW = 0.2  # rad; a spinning lidar's first and last angle vary from scan to scan.
_LEAST_COVER = 0.9
_STEADY_SCANS = 20


@lean_kernel
def nearest_in_sectors(
    ranges: Floats, first: float, step: float, span: float, near: float, far: float, out: Floats
) -> int:
    """out[k] = the least range whose angle first + i·step lies in the k-th part of span, or far.

    Gives the number of valid readings. By REP 117, −inf is too near and +inf is open space.
    """
    sectors, valid = len(out), 0
    per_radian = sectors / span
    for sector in range(sectors):
        out[sector] = far
    for i in range(len(ranges)):
        distance = near if ranges[i] == -math.inf else ranges[i]
        if not (near <= distance and ranges[i] != 0.0):
            continue
        # The nudge keeps a beam on a border in one sector whatever float32 did to its angle.
        angle = first + i * step + 1e-5
        if not 0.0 <= angle < math.tau:
            angle %= math.tau
        if 0.0 <= angle <= span + 1e-4:
            sector = min(int(angle * per_radian), sectors - 1)
            out[sector] = min(out[sector], distance)
            valid += 1
    return valid


class ScanEncoder(FieldEncoder):
    """Sectors run counter-clockwise. One with no return holds the scan's own range_max.

    Facts: angle_min, angle_span, and range_max, which is the driver's usual or else its largest.
    """

    _far = 0.0
    _steady = 0

    def find_plain(self, path: str, example: Any) -> list[Part]:
        if path != "ranges":
            return super().find_plain(path, example)
        facts = self.context.facts
        if "angle_span" not in facts:
            facts["angle_min"], facts["angle_span"] = _field_of_view(example)
            facts["range_max"] = _reach(example)
        return [Part(path, self._read)]

    def fits(self, message: Any) -> bool:
        facts = self.context.facts
        if "angle_span" not in facts:
            return super().fits(message)
        start, span = _field_of_view(message)
        turned = 0 if span == math.tau else math.remainder(start - facts["angle_min"], math.tau)
        return bool(max(abs(turned), abs(span - facts["angle_span"])) < _SAME_VIEW)

    def _read(self, scan: Any) -> Vector:
        facts = self.context.facts
        ranges, first = np.array(scan.ranges, np.float64), scan.angle_min - facts["angle_min"]
        step, far = float(scan.angle_increment), _reach(scan)
        if not (len(ranges) and step and math.isfinite(first + step)):
            raise ValueError("the scan has no beams, or its angles are not usable")
        near = float(scan.range_min) if scan.range_min > 0 else 0.0
        nearest, span = np.empty(self.context.source.bins), float(facts["angle_span"])
        if (sweep := abs(step) * (len(ranges) + 1)) < _LEAST_COVER * span:  # The rest is unseen.
            raise ValueError(
                f"the scan covers {math.degrees(sweep):.0f}° of the channel's "
                f"{math.degrees(span):.0f}°; if that is to stay, give the channel a new name"
            )
        if not nearest_in_sectors(ranges, float(first), step, span, near, far, nearest):
            raise ValueError("the scan has no valid reading")
        self._far, self._steady = far, self._steady + 1 if far == self._far else 0
        if far > facts["range_max"] or (far < facts["range_max"] and self._steady > _STEADY_SCANS):
            facts["range_max"] = far
            self.context.keep_facts()
        return nearest


def _reach(scan: Any) -> float:
    return float(scan.range_max) if 0 < scan.range_max < math.inf else _UNSTATED_RANGE


def _field_of_view(scan: Any) -> tuple[float, float]:
    """The angle at which it starts, counter-clockwise, and its span."""
    sweep = scan.angle_increment * (len(scan.ranges) - 1)
    if len(scan.ranges) < 2 or not 0 < abs(sweep) < math.inf:
        raise ValueError("the scan has no beams, or its angle_increment is 0 or not finite")
    # A lidar whose beam count varies may sweep less in one scan than it declares.
    declared = scan.angle_max - scan.angle_min
    span = float(abs(declared if 1 < declared / sweep < 2 else sweep))
    start = float(scan.angle_min - (span if sweep < 0 else 0))
    return start, math.tau if span + 1.5 * abs(scan.angle_increment) > math.tau else span
