"""Turns the messages of one channel into vectors."""

import math
import re
from collections.abc import Callable, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.jit import lean_kernel
from sdrn_memory.core.limits import MAX_SIZE, MAX_VALUE
from sdrn_memory.inputs.encoders import sensors
from sdrn_memory.inputs.encoders.fields import (
    FieldError,
    Part,
    Reader,
    as_angle,
    find_parts,
    numeric_fields,
)
from sdrn_memory.inputs.encoders.message_types import KNOWN_TYPES, MessageType
from sdrn_memory.inputs.options import Source, Vector

_IMU, _FIX, _JOINTS = "sensor_msgs/Imu", "sensor_msgs/NavSatFix", "sensor_msgs/JointState"
_IMU_FIELDS = KNOWN_TYPES[_IMU].fields
_PLACES = re.compile(r"(^|\.)(pose|position|point|translation)\b")


@lean_kernel
def _all_usable(values: Floats) -> bool:
    """|value| ≤ MAX_VALUE for every value, which NaN fails."""
    usable = True
    for value in values:
        usable &= abs(value) <= MAX_VALUE
    return usable


def warm_up() -> None:
    """Compile or load this layer's kernels."""
    values = np.ones(1)
    _all_usable(values)
    sensors.nearest_in_sectors(values, 0.0, 1.0, 1.0, 0.0, 1.0, values)


class Converter:
    """Made from a channel's first messages; `convert` then gives a vector or raises ValueError.

    Attributes:
        size: Values in a vector.
        resolution: The type's default for each value; 0 where there is none.
        columns: The path and size of each stretch of the vector.
        is_place: Whether the vector holds a position, which means nothing in another frame.
    """

    def __init__(
        self,
        source: Source,
        message_type: str,
        early: Sequence[Any],
        facts: dict[str, Any],
        report: Callable[[str], None],
    ) -> None:
        self._source, self._type, self._facts, self._report = source, message_type, facts, report
        known = KNOWN_TYPES.get(message_type, MessageType((), {}))
        first = early[0]
        if source.joints and message_type != _JOINTS:
            raise FieldError(f"`joints` is for JointState, and this is a {message_type}")
        self._checks: list[Callable[[Any], None]] = []
        if message_type == _FIX:
            sensors.check_fix(first)
            self._checks.append(sensors.check_fix)
        paths = source.fields or facts.setdefault("fields", self._default_fields(known, first))
        parts = list(
            {part.path: part for path in paths for part in self._find(path, early)}.values()
        )
        if not parts:
            raise ValueError(f"no joint reports {' or '.join(paths)}")
        if message_type == _IMU:
            used = [name for name in _IMU_FIELDS if any(name in part.path for part in parts)]
            self._checks.append(_imu_check(used))

        stretches = [part.read(first) for part in parts]
        self.columns: list[list[Any]] = [
            [part.path, len(each)] for part, each in zip(parts, stretches, strict=True)
        ]
        self.size = sum(map(len, stretches))
        if not self.size:
            raise ValueError(f"{' and '.join(paths)} is empty")
        if self.size > MAX_SIZE:
            raise FieldError(f"it gives {self.size} values; a channel may have {MAX_SIZE}")
        self.resolution = [
            _resolution(known, part.path)
            for part, stretch in zip(parts, stretches, strict=True)
            for _ in range(len(stretch))
        ]
        self.is_place = message_type != _JOINTS and any(_PLACES.search(each.path) for each in parts)
        self._parts = parts
        self._readers = _merge_attributes(parts)
        plain = all(isinstance(stretch, tuple) for stretch in stretches)
        self.convert: Reader = self._to_tuple if plain else self._to_array
        self.convert(first)

    def _to_tuple(self, message: Any) -> Vector:
        for check in self._checks:
            check(message)
        vector: tuple[float, ...] = ()
        for read in self._readers:
            vector += read(message)
        if math.hypot(*vector) <= MAX_VALUE and len(vector) == self.size:
            return vector
        raise self._fault(message)

    def _to_array(self, message: Any) -> Vector:
        for check in self._checks:
            check(message)
        if len(self._readers) == 1:
            vector = self._readers[0](message)
        else:
            stretches = [part.read(message) for part in self._parts]
            if any(len(a) != size for a, (_, size) in zip(stretches, self.columns, strict=True)):
                raise self._fault(message)
            vector = np.concatenate(stretches, dtype=np.float64)
        if len(vector) == self.size and _all_usable(vector):
            return vector
        raise self._fault(message)

    def _fault(self, message: Any) -> ValueError:
        for part, (_, size) in zip(self._parts, self.columns, strict=True):
            values = part.read(message)
            if len(values) != size:
                return ValueError(f"{part.path} has {len(values)} values, not {size}")
            for value in values:
                if not abs(float(value)) <= MAX_VALUE:
                    return ValueError(f"{part.path} holds {value}")
        return ValueError("the values are too large")

    def _default_fields(self, known: MessageType, first: Any) -> list[str]:
        """The type's usual fields, less those that this driver does not measure."""
        paths = list(known.fields)
        if not paths:
            choices = ", ".join(numeric_fields(first)) or "none"
            raise FieldError(f"{self._type} needs `fields`; those with numbers: {choices}")
        if self._type == _IMU:
            paths = [path for path in paths if getattr(first, f"{path}_covariance")[0] != -1]
            if "orientation" in paths and not any(attrgetter(*"xyzw")(first.orientation)):
                paths.remove("orientation")
        elif self._type == "sensor_msgs/BatteryState":
            paths = [path for path in paths if not math.isnan(getattr(first, path))]
        if not paths and "fields" not in self._facts:
            raise ValueError("the driver marks every field as not measured")
        return paths

    def _find(self, path: str, early: Sequence[Any]) -> list[Part]:
        if self._type == "geometry_msgs/Pose2D" and path in ("theta", "angle(theta)"):
            return [as_angle(part) for part in find_parts(early[0], "theta")]
        if angle := re.fullmatch(r"angle\((.*)\)", path):
            return [as_angle(part) for part in self._find(angle[1], early)]
        if self._type == _JOINTS and path.partition("[")[0] in sensors.JOINT_FIELDS:
            if path not in sensors.JOINT_FIELDS:
                raise FieldError(f"{path}: joints come in any order, so pick them with `joints`")
            read = sensors.joint_reader(early, path, self._source, self._facts, self._report)
            return [Part(path, read)] if read else []
        if (self._type, path) == ("sensor_msgs/LaserScan", "ranges"):
            return [Part(path, sensors.scan_reader(early[0], self._source, self._facts))]
        if (self._type, path) == ("sensor_msgs/Range", "range"):
            return [Part(path, sensors.read_range)]
        if (self._type, path) == (_FIX, "east_north"):
            return [Part(path, sensors.east_north_reader(early[0], self._facts))]
        return find_parts(early[0], path)


def _imu_check(fields: list[str]) -> Callable[[Any], None]:
    covariances = [f"{field}_covariance" for field in fields]

    def check(imu: Any) -> None:
        for covariance in covariances:
            if getattr(imu, covariance).item(0) == -1:
                raise ValueError(f"{covariance} is -1, which marks the field as not measured")

    return check


def _resolution(known: MessageType, path: str) -> float:
    inner = path.removeprefix("angle(").removesuffix(")") + "."
    return next((each for key, each in known.resolutions.items() if inner.startswith(f"{key}.")), 0)


def _merge_attributes(parts: list[Part]) -> list[Reader]:
    """One reader for each run of plain attributes, as one attrgetter is much quicker than many."""
    readers: list[Reader] = []
    for plain, group in groupby(parts, key=lambda part: bool(part.attribute)):
        run = list(group)
        if plain and len(run) > 1:
            readers.append(attrgetter(*(part.attribute for part in run)))
        else:
            readers += [part.read for part in run]
    return readers
