"""The small encoders: types whose definitions say more than their fields show."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sdrn_memory.inputs.encoders.encoder import Context, FieldEncoder
from sdrn_memory.inputs.encoders.fields import Part, as_angle
from sdrn_memory.inputs.options import Vector


class ArrayEncoder(FieldEncoder):
    """A MultiArray's values start at its data_offset. Fact: whether the channel heeds that."""

    def find_plain(self, path: str, example: Any) -> list[Part]:
        facts = self.context.facts
        if path != "data" or not facts.setdefault("data_offset", not self.context.layout):
            return super().find_plain(path, example)
        return [Part(path, lambda array: np.array(array.data[array.layout.data_offset :], float))]


class Pose2DEncoder(FieldEncoder):
    """Its theta is an angle."""

    def find(self, path: str, example: Any) -> list[Part]:
        if path == "theta":
            return [as_angle(part) for part in self.find_plain(path, example)]
        return super().find(path, example)


class RangeEncoder(FieldEncoder):
    """By REP 117, −inf is too near to measure and +inf is nothing in range."""

    def __init__(self, context: Context, example: Any) -> None:
        super().__init__(context, example)
        is_range = self.columns == [["range", 1]] and context.source.reduce == ("latest",)
        if is_range and _is_binary(example):
            self.kind = "discrete"

    def find_plain(self, path: str, example: Any) -> list[Part]:
        return [Part(path, _read_range)] if path == "range" else super().find_plain(path, example)


def _is_binary(ranger: Any) -> bool:
    return bool(ranger.min_range == ranger.max_range and math.isinf(ranger.range))


def _read_range(ranger: Any) -> Vector:
    distance, least, most = ranger.range, ranger.min_range, ranger.max_range
    if _is_binary(ranger):
        return (0.0 if distance < 0 else most or 1.0,)
    if distance == -math.inf:
        return (least,)
    if distance < least:
        raise ValueError(f"range is {distance:.3g}, below min_range")
    return (most if distance > most > 0 else distance,)


class _PartlyMeasured(FieldEncoder):
    """Leaves out the usual fields that the driver marks as not measured."""

    def is_measured(self, message: Any, field: str) -> bool:
        raise NotImplementedError

    def usual_fields(self, example: Any) -> list[str]:
        if fields := [field for field in self.known.fields if self.is_measured(example, field)]:
            return fields
        raise ValueError("the driver marks every field as not measured")

    def fits(self, message: Any) -> bool:
        used = self.context.facts.get("fields", ())
        return all(self.is_measured(message, field) for field in used) and super().fits(message)

    def has_more(self, message: Any) -> bool:
        used = self.context.facts.get("fields", self.known.fields)
        return any(self.is_measured(message, f) for f in self.known.fields if f not in used)


class BatteryEncoder(_PartlyMeasured):
    """NaN means not measured."""

    def is_measured(self, message: Any, field: str) -> bool:
        return not math.isnan(getattr(message, field))


class ImuEncoder(_PartlyMeasured):
    """A covariance of −1 means not measured, and so does a null quaternion."""

    def is_measured(self, message: Any, field: str) -> bool:
        if getattr(message, f"{field}_covariance")[0] == -1:
            return False
        q = message.orientation
        return field != "orientation" or bool(q.x or q.y or q.z or q.w)

    def checks_for(self, paths: list[str], example: Any) -> list[Callable[[Any], object]]:
        used = [f"{field}_covariance" for field in self.known.fields if field in "".join(paths)]

        def check(imu: Any) -> None:
            for covariance in used:
                if getattr(imu, covariance)[0] == -1:
                    raise ValueError(f"{covariance} is -1, which marks the field as not measured")

        return [check]
