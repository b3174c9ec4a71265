"""Channels, and the checks on the values that a channel is given."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.bounds import BOUNDS
from sdrn_memory.core.checks import integer
from sdrn_memory.core.limits import KINDS, MAX_CHANNELS, MAX_NAME_LENGTH, MAX_SIZE, MAX_VALUE
from sdrn_memory.core.pose import position_size


@dataclass(frozen=True)
class Channel:
    """One modality of a sample.

    Attributes:
        size: Number of dimensions. None takes it from the first sample that has the channel.
        weight: The channel's contribution relative to the others, from 0 up.
        resolution: The smallest difference that matters, in the channel's own units; one number,
            or one for each dimension.
        scale: A fixed range to use in place of the learned one; given like `resolution`.
        vigilance: Overrides the network's for this channel, in [0, 1].
        learning_rate: Overrides `SDRN`'s for this channel, in (0, 1].
        kind: What the values mean: "vector" (any numbers), "place" (x, y and perhaps z in metres,
            then perhaps an orientation), "scan" (ranges by angle), "embedding" (a direction,
            compared by cosine) or "discrete" (a state: equal or not).
        retired: A stored channel that the settings no longer list. It can still be recalled by.
    """

    name: str
    size: int | None = None
    weight: float = 1.0
    resolution: Any = None
    scale: Any = None
    vigilance: float | None = None
    learning_rate: float | None = None
    kind: str = "vector"
    retired: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not 0 < len(self.name) <= MAX_NAME_LENGTH:
            raise ValueError(
                f"a channel's name must be text of 1 to {MAX_NAME_LENGTH} characters, "
                f"not {self.name!r:.60}"
            )
        of = f"channel {self.name!r}:"
        if self.kind not in KINDS:
            raise ValueError(f"{of} kind must be one of {', '.join(KINDS)}, not {self.kind!r:.60}")
        checked = {"weight": BOUNDS["weight"].check(f"{of} weight", self.weight)}
        if self.size is not None:
            checked["size"] = integer(f"{of} size", self.size, self._least_size, MAX_SIZE)
        for key in ("vigilance", "learning_rate"):
            if (value := getattr(self, key)) is not None:
                checked[key] = BOUNDS[key].check(f"{of} {key}", value)
        for key in ("resolution", "scale"):
            if (value := getattr(self, key)) is not None:
                checked[key] = self._per_dimension(key, value)
        for key, value in checked.items():
            object.__setattr__(self, key, value)

    @property
    def axes(self) -> int:
        """How many leading values are a position: 2 or 3 for a sized place, and otherwise 0."""
        return position_size(self.size) if self.kind == "place" and self.size else 0

    @property
    def _least_size(self) -> int:
        return 2 if self.kind == "place" else 1

    def _per_dimension(self, key: str, value: Any) -> Any:
        what = f"channel {self.name!r}: {key}"
        if np.ndim(value) == 0:
            return BOUNDS[key].check(what, value)
        if self.size not in (None, len(value)):
            raise ValueError(f"{what} has {len(value)} values, but the size is {self.size}")
        return tuple(BOUNDS[key].check(what, item) for item in value)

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
        if not self._least_size <= size <= MAX_SIZE or self.size not in (None, size):
            expected = self.size or f"{self._least_size} to {MAX_SIZE}"
            raise ValueError(f"channel {self.name!r}: expected {expected} values, got {size}")
        if array.size and not -MAX_VALUE <= array.min() <= array.max() <= MAX_VALUE:
            *row, column = place = np.argwhere(~(np.abs(array) <= MAX_VALUE))[0]
            where = f"value {column}" + (f" of row {row[0]}" if row else "")
            raise ValueError(
                f"channel {self.name!r}: {where} is {array[tuple(place)]}; "
                f"values must be finite and within ±{MAX_VALUE:g}"
            )
        return array


def checked_channels(channels: Sequence[Channel]) -> tuple[Channel, ...]:
    """The channels, if a network can have them together."""
    listed = tuple(channels) if isinstance(channels, Iterable) else ()
    if not 0 < len(listed) <= MAX_CHANNELS or not all(isinstance(c, Channel) for c in listed):
        raise ValueError(f"a network needs a list of 1 to {MAX_CHANNELS} Channel objects")
    names = [channel.name for channel in listed]
    if len(set(names)) < len(names):
        raise ValueError(f"channel {max(names, key=names.count)!r} is listed twice")
    if not any(channel.weight for channel in listed if not channel.retired):
        raise ValueError("at least one channel needs a weight above 0")
    return listed


def sized_like(ours: Channel, other: Channel) -> Channel:
    """Our channel with the other's size and kind, and its resolution if we have no size yet.

    A vector may take another kind. ValueError for any other difference in kind or size.
    """
    if ours.kind != "vector" and other.kind not in ("vector", ours.kind):
        raise ValueError(f"channel {ours.name!r}: the kind is {ours.kind} here, not {other.kind}")
    if None not in (ours.size, other.size) and ours.size != other.size:
        raise ValueError(f"channel {ours.name!r}: the size is {ours.size} here, not {other.size}")
    unset = ours.size is None and ours.resolution is None
    return replace(
        ours,
        size=ours.size or other.size,
        resolution=other.resolution if unset else ours.resolution,
        kind=other.kind if ours.kind == "vector" else ours.kind,
    )


def reconciled(ours: Sequence[Channel], stored: Sequence[Channel]) -> tuple[Channel, ...]:
    """The stored channels under our settings, retired where we lack them, and then our new ones."""
    listed = {channel.name: channel for channel in ours}
    known = [
        sized_like(listed.pop(channel.name), channel)
        if channel.name in listed
        else replace(channel, retired=True)
        for channel in stored
    ]
    return checked_channels([*known, *listed.values()])
