"""Joint states, by name, from any number of publishers."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from sdrn_memory.core.limits import SECOND
from sdrn_memory.inputs.encoders.encoder import Context, FieldEncoder
from sdrn_memory.inputs.encoders.fields import FieldError, Part
from sdrn_memory.inputs.options import Vector

_FIELDS = ("position", "velocity", "effort")
_ROLL_CALL = SECOND


class JointEncoder(FieldEncoder):
    """Fact: joints, the names in use for each field."""

    def __init__(self, context: Context, example: Any) -> None:
        super().__init__(context, example)
        self.frame_bound = False

    def checks_for(self, paths: list[str], example: Any) -> list[Callable[[Any], object]]:
        if not paths:
            raise FieldError(
                f"no joint reports {' or '.join(self.context.source.fields or _FIELDS[:1])}"
            )
        return []

    @classmethod
    def patience(cls, context: Context) -> int:
        """Several publishers may each know some joints, so the first message is not enough."""
        stored = context.facts.get("joints", {}).values()
        wanted = {name for names in stored for name in names} or set(context.source.joints or ())
        if not wanted:
            return _ROLL_CALL
        return 0 if wanted <= _heard(context.early) else 5 * _ROLL_CALL

    def find_plain(self, path: str, example: Any) -> list[Part]:
        if path.partition("[")[0] not in _FIELDS:
            return super().find_plain(path, example)
        if path not in _FIELDS:
            raise FieldError(f"{path}: joints come in any order, so pick them with `joints`")
        field = _JointField(self.context, path)
        return [Part(path, field.read)] if field.joints else []


class _JointField:
    """One field's last finite value for each joint, and when it was heard."""

    def __init__(self, context: Context, field: str) -> None:
        self._context, self._field = context, field
        self._values: dict[str, float] = {}
        self._heard_at: dict[str, tuple[int, int]] = {}
        self._newest_stamp = 0
        for state in reversed(context.early):
            if len(getattr(state, field)) == len(_names(state)):
                self._hear(state)
        heard = _heard(context.early)
        wanted = context.source.joints or sorted(heard)
        self.joints: list[str] = context.facts.setdefault("joints", {}).setdefault(
            field, [name for name in wanted if name in self._values or name not in heard]
        )
        self._known = set(self.joints)

    def read(self, state: Any) -> Vector:
        context, values = self._context, self._values
        now = self._hear(state)
        if not context.source.joints and not values.keys() <= self._known:
            names = ", ".join(sorted(values.keys() - self._known))
            self._known.update(values)
            context.report(
                f"the {self._field} of {names} came too late to be used: list all under `joints`"
            )
        for name in self.joints:
            then = self._heard_at.get(name)
            if then is None:
                heard = ", ".join(sorted(values)) or "none"
                raise FieldError(f"no {self._field} of joint {name!r} so far; heard: {heard}")
            if then is not now and not context.source.hold:
                age = max(now[0] - then[0], now[1] - then[1])
                if age > context.timeout:
                    raise ValueError(f"no {self._field} of joint {name!r} for {age / SECOND:.0f} s")
        return tuple([values[name] for name in self.joints])

    def _hear(self, state: Any) -> tuple[int, int]:
        """Gives the present by the receive clock and by the stamps, which a replay may hurry."""
        names, numbers, stamp = _names(state), getattr(state, self._field), state.header.stamp
        if len(numbers) not in (0, len(names)):
            raise ValueError(f"{len(names)} joints are named, but {self._field} has {len(numbers)}")
        self._newest_stamp = max(self._newest_stamp, stamp.sec * SECOND + stamp.nanosec)
        now = self._context.now(), self._newest_stamp
        for name, number in zip(names, numbers.tolist(), strict=False):
            if math.isfinite(number):
                self._values[name], self._heard_at[name] = number, now
        return now


def _names(state: Any) -> Sequence[str]:
    """Joints without names go by their position, so written that they sort in order."""
    count = 0 if state.name else max(len(getattr(state, field)) for field in _FIELDS)
    return state.name or [f"{index:0{len(str(count - 1))}}" for index in range(count)]


def _heard(states: Sequence[Any]) -> set[str]:
    return {name for state in states for name in _names(state)}
