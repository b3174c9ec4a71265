"""What an encoder is, and the one that serves every type by picking its fields."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.jit import lean_kernel
from sdrn_memory.core.limits import MAX_SIZE, MAX_VALUE
from sdrn_memory.inputs.encoders.fields import (
    FieldError,
    Part,
    Reader,
    as_angle,
    find_parts,
    numeric_fields,
)
from sdrn_memory.inputs.encoders.message_types import KNOWN_TYPES, MessageType, kind_of
from sdrn_memory.inputs.options import Source, Vector

BAD_MESSAGE = (ValueError, TypeError, AttributeError, LookupError, ArithmeticError)
_IN_A_FRAME = re.compile(r"(^|\.)(pose|position|point|translation)\b")
_IN_A_POSE = re.compile(r"(.*?)\b(position|translation)\b")
_SIBLINGS = {"position": "orientation", "translation": "rotation"}


class SizeError(ValueError):
    """A message gives another number of values than the channel has."""


class Context(NamedTuple):
    """What an encoder is made with.

    Attributes:
        early: The channel's first messages.
        facts: What first messages decided, such as a field of view. It is stored with the memory,
            so that values mean the same after a restart; empty for a new channel.
        layout: All that is stored about the channel.
        keep_facts: To be called when the facts have changed.
        report: Told of a problem that costs no message.
        now: Gives the time at which the present message was received.
        timeout: How long a value stays good, in nanoseconds.
        live: Whether messages come as they happen, so that none may wait for slow work.
    """

    source: Source
    type: str
    early: Sequence[Any]
    facts: dict[str, Any]
    layout: dict[str, Any]
    keep_facts: Callable[[], None]
    report: Callable[[str], None]
    now: Callable[[], int]
    timeout: int
    live: bool


class Encoder:
    """Turns the messages of one type into a channel's values. It is made from an example.

    Attributes:
        encode: Gives a message's value, or None if it has nothing new; ValueError for a bad one.
        kind: The channel's kind unless the settings give one, or "camera" or "words".
        columns: The path and size of each stretch of the vector; none if it is no vector.
        resolution: The type's default for each value; 0 where there is none.
        frame_bound: Whether the values mean nothing in another frame than their header's.
        is_guess: Whether another example might have given other columns or facts.
        is_partial: Whether usual fields are left out, as the example did not measure them.
    """

    encode: Reader
    kind = "vector"
    columns: Sequence[list[Any]] = ()
    resolution: Sequence[float] = ()
    frame_bound = is_guess = is_partial = False

    def __init__(self, context: Context, example: Any) -> None:
        self.context = context

    @classmethod
    def patience(cls, context: Context) -> int:
        """How long after the first message more should be gathered, given those so far."""
        return 0

    def fits(self, message: Any) -> bool:
        """False if this message, as the example, would have decided otherwise."""
        return True

    def has_more(self, message: Any) -> bool:
        """Whether the message measures a usual field that was left out."""
        return False


class FieldEncoder(Encoder):
    """Lays the fields that the settings pick, or the type's usual ones, end to end."""

    def __init__(self, context: Context, example: Any) -> None:
        super().__init__(context, example)
        self.known = KNOWN_TYPES.get(context.type, MessageType((), {}))
        source, facts = context.source, context.facts
        paths = source.fields or facts.get("fields") or self.usual_fields(example)
        if not source.fields:
            facts["fields"] = paths
            self.is_partial = len(paths) < len(self.known.fields)
        found = {part.path: part for path in paths for part in self.find(path, example)}
        self._parts = parts = list(found.values())
        self.checks = self.checks_for(list(found), example)
        for check in self.checks:
            check(example)
        stretches = [part.read(example) for part in parts]
        self.columns = [[path, len(each)] for path, each in zip(found, stretches, strict=True)]
        self.size = sum(map(len, stretches))
        if not self.size:
            raise ValueError(f"{' and '.join(paths)} is empty")
        if self.size > MAX_SIZE:
            raise FieldError(f"it gives {self.size} values; a channel may have {MAX_SIZE}")
        self.resolution = [
            each for path, size in self.columns for each in [self.known.resolution(path)] * size
        ]
        self.kind = kind_of(self.known.kind, list(found), source.reduce)
        is_place = source.kind == "place" and "origin" not in facts
        self.frame_bound = is_place or any(map(_IN_A_FRAME.search, found))
        self._readers = _merge_attributes(parts)
        has_arrays = not all(isinstance(stretch, tuple) for stretch in stretches)
        self.is_guess |= has_arrays or self.is_partial
        self.encode = self._to_array if has_arrays else self._to_tuple
        self.encode(example)

    def usual_fields(self, example: Any) -> list[str]:
        """The paths to use if the settings pick none."""
        if not self.known.fields:
            choices = ", ".join(numeric_fields(example)) or "none"
            raise FieldError(f"{self.context.type} needs `fields`; those with numbers: {choices}")
        return list(self.known.fields)

    def find(self, path: str, example: Any) -> list[Part]:
        """The parts that a path picks."""
        if angle := re.fullmatch(r"angle\((.*)\)", path):
            return [as_angle(part) for part in self.find(angle[1], example)]
        return self.find_plain(path, example)

    def find_plain(self, path: str, example: Any) -> list[Part]:
        """Like `find`, for a path without `angle`. A sensor's encoder adds its own here."""
        return find_parts(example, path)

    def checks_for(self, paths: list[str], example: Any) -> list[Callable[[Any], object]]:
        """Functions that raise ValueError for a message whose values are not to be trusted."""
        # A null quaternion is how odometry says that it is lost, whichever fields are picked.
        quaternions = {
            each[1] + _SIBLINGS[each[2]] for each in map(_IN_A_POSE.match, paths) if each
        }
        if self.context.type == "nav_msgs/Odometry":
            quaternions.add("pose.pose.orientation")
        checks: list[Callable[[Any], object]] = []
        for path in sorted(quaternions - set(paths)):
            with suppress(FieldError):
                checks.append(find_parts(example, path)[0].read)
        return checks

    def fits(self, message: Any) -> bool:
        try:
            self.encode(message)
        except SizeError:
            return False
        except ValueError:
            pass
        return not self.has_more(message)

    def _to_tuple(self, message: Any) -> Vector:
        for check in self.checks:
            check(message)
        vector: tuple[float, ...] = ()
        for read in self._readers:
            vector += read(message)
        if math.hypot(*vector) <= MAX_VALUE and len(vector) == self.size:
            return vector
        raise self._fault(message)

    def _to_array(self, message: Any) -> Vector:
        for check in self.checks:
            check(message)
        if len(self._readers) == 1:
            vector = self._readers[0](message)
        else:
            stretches = [part.read(message) for part in self._parts]
            if any(len(a) != size for a, (_, size) in zip(stretches, self.columns, strict=True)):
                raise self._fault(message)
            vector = np.concatenate(stretches, dtype=np.float64)
        if len(vector) == self.size and all_usable(vector):
            return vector
        raise self._fault(message)

    def _fault(self, message: Any) -> ValueError:
        for part, (_, size) in zip(self._parts, self.columns, strict=True):
            values = part.read(message)
            if len(values) != size:
                return SizeError(f"{part.path} has {len(values)} values, not {size}")
            for value in values:
                if not abs(float(value)) <= MAX_VALUE:
                    return ValueError(f"{part.path} holds {value}")
        return ValueError("the values are too large")


@lean_kernel
def all_usable(values: Floats) -> bool:
    """|value| ≤ MAX_VALUE for every value, which NaN fails."""
    usable = True
    for value in values:
        usable &= abs(value) <= MAX_VALUE
    return usable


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
