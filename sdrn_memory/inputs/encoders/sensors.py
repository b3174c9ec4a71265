"""Readers for sensors whose raw fields would make poor vectors: scans, ranges, joints and GPS.

What the first message decides is kept in `facts`, which is stored with the memory, so that a
vector means the same after a restart.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.jit import lean_kernel
from sdrn_memory.inputs.encoders.fields import FieldError, Reader
from sdrn_memory.inputs.options import Source, Vector

JOINT_FIELDS = ("position", "velocity", "effort")
_UNSTATED_RANGE = 100.0  # m, for a driver that gives no finite range_max
_EARTH_RADIUS = 6_378_137.0  # m, WGS 84
_EARTH_ECCENTRICITY_SQUARED = 6.69437999014e-3


@lean_kernel
def nearest_in_sectors(
    ranges: Floats, first: float, step: float, span: float, near: float, far: float, out: Floats
) -> None:
    """out[k] = min(out[k], ranges whose angle first + i·step lies in the k-th part of span)."""
    sectors = len(out)
    per_radian = sectors / span
    for i in range(len(ranges)):
        distance = near if ranges[i] == -math.inf else ranges[i]
        if not (near <= distance <= far and ranges[i] != 0.0):
            continue
        # The nudge keeps a beam on a border in one sector whatever float32 did to its angle.
        angle = first + i * step + 1e-5
        if not 0.0 <= angle < math.tau:
            angle %= math.tau
        if 0.0 <= angle <= span + 1e-4:
            sector = min(int(angle * per_radian), sectors - 1)
            out[sector] = min(out[sector], distance)


def scan_reader(first: Any, source: Source, facts: dict[str, Any]) -> Reader:
    """The nearest return in each sector, counter-clockwise; range_max where there is none."""
    if "angle_span" not in facts:
        sweep = first.angle_increment * (len(first.ranges) - 1)
        if len(first.ranges) < 2 or not 0 < abs(sweep) < math.inf:
            raise ValueError("the scan has no beams, or its angle_increment is 0 or not finite")
        # A lidar whose beam count varies may sweep less in its first scan than it declares.
        declared = first.angle_max - first.angle_min
        span = abs(declared if 1 < declared / sweep < 2 else sweep)
        facts["angle_min"] = float(first.angle_min - (span if sweep < 0 else 0))
        facts["angle_span"] = (
            math.tau if span + 1.5 * abs(first.angle_increment) > math.tau else span
        )
        stated = 0 < first.range_max < math.inf
        facts["range_max"] = float(first.range_max) if stated else _UNSTATED_RANGE
    start, span = facts["angle_min"], float(facts["angle_span"])
    empty = np.full(source.bins, facts["range_max"], np.float64)

    def read(scan: Any) -> Vector:
        ranges, offset = np.array(scan.ranges, np.float64), scan.angle_min - start
        step = float(scan.angle_increment)
        if not (len(ranges) and step and math.isfinite(offset + step)):
            raise ValueError("the scan has no beams, or its angles are not usable")
        near = float(scan.range_min) if scan.range_min > 0 else 0.0
        far = float(scan.range_max) if scan.range_max > 0 else math.inf
        nearest = empty.copy()
        nearest_in_sectors(ranges, float(offset), step, span, near, far, nearest)
        return nearest

    return read


def read_range(message: Any) -> Vector:
    """By REP 117, −inf is too near to measure and +inf is nothing in range."""
    distance = message.range
    if distance < message.min_range:
        return (message.min_range,)
    return (message.max_range,) if distance > message.max_range > 0 else (distance,)


def east_north_reader(first: Any, facts: dict[str, Any]) -> Reader:
    """Metres east and north of the memory's first fix."""
    latitude, longitude = facts.setdefault("origin", [first.latitude, first.longitude])
    bulge = 1 - _EARTH_ECCENTRICITY_SQUARED * math.sin(math.radians(latitude)) ** 2
    east_per_degree = math.radians(_EARTH_RADIUS / bulge**0.5 * math.cos(math.radians(latitude)))
    north_per_degree = math.radians(_EARTH_RADIUS * (1 - _EARTH_ECCENTRICITY_SQUARED) / bulge**1.5)
    return lambda fix: (
        math.remainder(fix.longitude - longitude, 360) * east_per_degree,
        (fix.latitude - latitude) * north_per_degree,
    )


def check_fix(fix: Any) -> None:
    """ValueError if the receiver does not know where it is."""
    # A driver that forgets to set the status leaves it at unknown (−2), with a real position.
    if fix.status.status == -1 or (fix.latitude == 0 and fix.longitude == 0):
        raise ValueError("the receiver has no fix")


def joint_reader(
    early: Sequence[Any],
    field: str,
    source: Source,
    facts: dict[str, Any],
    report: Callable[[str], None],
) -> Reader | None:
    """The last value heard of each joint's `field`, by name; None if no joint reports it."""
    values: dict[str, float] = {}

    def hear(state: Any) -> None:
        numbers = getattr(state, field).tolist()
        if numbers and len(numbers) != len(state.name):
            raise ValueError(f"{len(state.name)} joints are named, but {field} has {len(numbers)}")
        for name, number in zip(state.name, numbers, strict=False):
            if math.isfinite(number):
                values[name] = number

    for state in reversed(early):
        if len(getattr(state, field)) == len(state.name):
            hear(state)
    heard = {name for state in early for name in state.name}
    wanted = source.joints or sorted(heard)
    joints = facts.setdefault("joints", {}).setdefault(
        field, [name for name in wanted if name in values or name not in heard]
    )
    known = set(joints)

    def read(state: Any) -> Vector:
        hear(state)
        if not source.joints and not values.keys() <= known:
            names = ", ".join(sorted(values.keys() - known))
            known.update(values)
            report(f"the {field} of {names} came too late to be used: list all under `joints`")
        try:
            return tuple([values[name] for name in joints])
        except KeyError as missing:
            names = ", ".join(sorted(values)) or "none"
            raise FieldError(f"no {field} of joint {missing} so far; heard: {names}") from None

    return read if joints else None
