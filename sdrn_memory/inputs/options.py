"""What the inputs layer is told. `sdrn_memory.config` holds each option's meaning and default."""

from collections.abc import Callable
from typing import Any, NamedTuple

from sdrn_memory.core.limits import SECOND
from sdrn_memory.networks import Step

Vector = Any
"""A tuple of numbers or a one-dimensional array."""

Sample = dict[str, Vector]

# What a channel may deliver in place of a vector: a `PoseHistory`, a `Frame`, or `Words`.
TF, CAMERA, WORDS = "tf", "camera", "words"


class Words(tuple[str, ...]):
    """Phrases for the event of their moment."""

    __slots__ = ()


class Source(NamedTuple):
    """Where a channel comes from, and how its messages become one vector."""

    name: str
    topic: str
    type: str
    tf: tuple[str, ...] | None
    kind: str | None
    fields: tuple[str, ...] | None
    reduce: tuple[str, ...]
    required: bool
    hold: bool
    frame_id: str
    child_frame_id: str
    same_origin: bool
    joints: tuple[str, ...] | None
    bins: int
    mount: tuple[float, ...] | None
    model: str
    keyframes: bool
    min_score: float


class Topic(NamedTuple):
    """A topic to read.

    Attributes:
        names: Its spellings; the first that has a publisher, or messages in a bag, is meant.
        type: The message type, or "" if it is to be discovered.
        keys: Each message goes to `Pipeline.feed` under each of these.
        channels: The channels that it serves.
        setting: The key that asks for it.
        latched: Whether its publishers are transient-local.
        optional: Whether all may be well without it.
    """

    names: tuple[str, ...]
    type: str
    keys: tuple[str, ...]
    channels: tuple[str, ...]
    setting: str
    latched: bool = False
    optional: bool = False


def _ignore(*_: object) -> None:
    pass


class Listeners(NamedTuple):
    """Who is told what, on the pipeline's thread.

    Attributes:
        on_step: Each sample's stamp and what the memory made of it.
        on_late_step: The same for a frame's or words' sample that came after later ones.
        on_jump: That the clock has jumped back and the episode has been closed.
        on_map: Why another map has begun.
        on_problem: A channel's name and a line of text, as often as things go wrong.
    """

    on_step: Callable[[int, Step], None] = _ignore
    on_late_step: Callable[[int, Step], None] = _ignore
    on_jump: Callable[[], None] = _ignore
    on_map: Callable[[str], None] = _ignore
    on_problem: Callable[[str, str], None] = _ignore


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
