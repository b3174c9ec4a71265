"""What `changes` and `locate` answer with."""

from dataclasses import dataclass

from sdrn_memory.memory.records import Event


@dataclass(frozen=True, slots=True)
class Change:
    """Something that differs from what was seen from there before.

    Attributes:
        score: From 0.5, for the least difference that is reported, towards 1.
        event: The latest sighting of the change on that pass.
        before: The earlier event that it was compared with.
        position: x, y and z in the place channel's frame: of the thing itself for a scan, and
            otherwise of the robot.
    """

    channel: str
    score: float
    event: Event
    before: Event
    position: tuple[float, float, float]
    frame: str


@dataclass(frozen=True, slots=True)
class Location:
    """A pose at which the robot stood.

    Attributes:
        position: x, y and z in metres; z is 0 if the place channel has none.
        heading: The yaw in radians, or None if the place channel has no orientation.
        frame: The place channel's frame, or "" if its layout names none.
        map: The map that the position belongs to.
        stamp: When the robot stood there.
    """

    position: tuple[float, float, float]
    heading: float | None
    frame: str
    map: int
    stamp: int
    category: int
