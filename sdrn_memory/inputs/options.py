"""What the inputs layer is told. `sdrn_memory.config` holds each option's meaning and default."""

from typing import Any, NamedTuple

from sdrn_memory.core.limits import SECOND

Vector = Any
"""A tuple of numbers or a one-dimensional array."""

Sample = dict[str, Vector]


class Source(NamedTuple):
    """Where a channel comes from, and how its messages become one vector."""

    name: str
    topic: str
    fields: tuple[str, ...] | None
    reduce: tuple[str, ...]
    required: bool
    hold: bool
    frame_id: str
    joints: tuple[str, ...] | None
    bins: int


class Sampling(NamedTuple):
    """When samples are made. `rate` is in hertz and `timeout` in seconds."""

    rate: float | None
    trigger: str
    timeout: float
    queue_depth: int

    @property
    def timeout_ns(self) -> int:
        """The longest gap between two messages of a live channel."""
        return round(self.timeout * SECOND)

    @property
    def wait_ns(self) -> int:
        """How long a message waits for its partners, which may spend a second on the way."""
        return self.timeout_ns + SECOND
