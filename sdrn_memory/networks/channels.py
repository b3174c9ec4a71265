"""Channels, and the checks on settings and on the values that a channel is given."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

MAX_CHANNELS = 64
MAX_SIZE = 65_536
MAX_TOTAL_SIZE = 131_072  # Of all channels together.
MAX_NAME_LENGTH = 255
MAX_VALUE = 1e150  # Sums of squares of such values still fit a float64.


@dataclass(frozen=True)
class Channel:
    """One modality of a sample.

    Attributes:
        size: Number of dimensions. None takes it from the first sample that has the channel.
        weight: The channel's say relative to the others, from 0 up.
        resolution: The smallest difference that matters, in the channel's own units; one number,
            or one for each dimension.
        scale: A fixed range to use in place of the learned one; given like `resolution`.
        vigilance: Overrides the network's for this channel, in [0, 1].
        learning_rate: Overrides `SDRN`'s for this channel, in (0, 1].
    """

    name: str
    size: int | None = None
    weight: float = 1.0
    resolution: Any = None
    scale: Any = None
    vigilance: float | None = None
    learning_rate: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not 0 < len(self.name) <= MAX_NAME_LENGTH:
            raise ValueError(
                f"a channel's name must be text of 1 to {MAX_NAME_LENGTH} characters, "
                f"not {self.name!r:.60}"
            )
        of = f"channel {self.name!r}:"
        checked: dict[str, Any] = {"weight": number(f"{of} weight", self.weight, 0, MAX_VALUE)}
        if self.size is not None:
            checked["size"] = integer(f"{of} size", self.size, 1, MAX_SIZE)
        if self.vigilance is not None:
            checked["vigilance"] = number(f"{of} vigilance", self.vigilance, 0, 1)
        if self.learning_rate is not None:
            checked["learning_rate"] = positive(f"{of} learning_rate", self.learning_rate, 1)
        if self.resolution is not None:
            checked["resolution"] = self._per_dimension("resolution", self.resolution, 0.0)
        if self.scale is not None:
            checked["scale"] = self._per_dimension("scale", self.scale, 1 / MAX_VALUE)
        for key, value in checked.items():
            object.__setattr__(self, key, value)

    def _per_dimension(self, key: str, value: Any, least: float) -> float | tuple[float, ...]:
        what = f"channel {self.name!r}: {key}"
        if np.ndim(value) == 0:
            return number(what, value, least, MAX_VALUE)
        if self.size not in (None, len(value)):
            raise ValueError(f"{what} has {len(value)} values, but the size is {self.size}")
        return tuple(number(what, item, least, MAX_VALUE) for item in value)

    def vector(self, values: Any) -> Floats:
        """The values of one sample as float64; ValueError unless they suit this channel."""
        array = np.atleast_1d(self._numbers(values))
        if array.ndim != 1:
            raise ValueError(f"channel {self.name!r}: expected a vector, got shape {array.shape}")
        return self._checked(array)

    def matrix(self, values: Any) -> Floats:
        """Like `vector`, for one row per sample."""
        array = self._numbers(values)
        if array.ndim == 1 and (self.size == 1 or not array.size):
            array = array.reshape(-1, self.size or 1)
        if array.ndim != 2:
            raise ValueError(
                f"channel {self.name!r}: expected one row per sample, got shape {array.shape}"
            )
        return self._checked(array)

    def _numbers(self, values: Any) -> Floats:
        try:
            array = np.asarray(values)
            if array.dtype.kind not in "biufO":
                raise TypeError(f"got {array.dtype.name}")
            return array.astype(np.float64, copy=False)
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"channel {self.name!r}: expected real numbers ({error})") from None

    def _checked(self, array: Floats) -> Floats:
        size = array.shape[-1]
        if not 0 < size <= MAX_SIZE or self.size not in (None, size):
            expected = self.size or f"1 to {MAX_SIZE}"
            raise ValueError(f"channel {self.name!r}: expected {expected} values, got {size}")
        if array.size and not -MAX_VALUE <= array.min() <= array.max() <= MAX_VALUE:
            *row, column = place = np.argwhere(~(np.abs(array) <= MAX_VALUE))[0]
            where = f"value {column}" + (f" of row {row[0]}" if row else "")
            raise ValueError(
                f"channel {self.name!r}: {where} is {array[tuple(place)]}; "
                f"values must be finite and within ±{MAX_VALUE:g}"
            )
        return array


def number(what: str, value: Any, least: float, most: float = math.inf) -> float:
    """A finite number in [least, most], or a ValueError that names it."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise ValueError(f"{what} must be a number, not {value!r:.60}")
    if not least <= float(value) <= most or math.isinf(value):
        raise ValueError(f"{what} must be a finite number from {least:g} to {most:g}, not {value}")
    return float(value)


def positive(what: str, value: Any, most: float = math.inf) -> float:
    """A finite number in (0, most], or a ValueError that names it."""
    if number(what, value, 0, most) == 0:
        raise ValueError(f"{what} must be above 0")
    return float(value)


def integer(what: str, value: Any, least: int, most: int) -> int:
    """A whole number in [least, most], or a ValueError that names it."""
    if not isinstance(value, bool) and isinstance(value, Integral) and least <= int(value) <= most:
        return int(value)
    raise ValueError(f"{what} must be a whole number from {least} to {most}, not {value!r:.60}")
