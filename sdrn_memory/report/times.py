"""Stamps and durations as people read them."""

from datetime import datetime

from sdrn_memory.core.limits import SECOND

# Earlier stamps count from the start of a simulation or a recording, not from 1970.
_FIRST_DATE = 10**8 * SECOND


def is_date(stamp: int) -> bool:
    """Whether a stamp comes from a wall clock."""
    return stamp >= _FIRST_DATE


def moment(stamp: int) -> str:
    """A stamp to the millisecond, as a local date or else as seconds. `parse_time` reads both."""
    if not is_date(stamp):
        return f"{stamp // 10**6 / 1000:.3f}s"
    seconds, rest = divmod(stamp, SECOND)
    local = datetime.fromtimestamp(seconds).astimezone().replace(microsecond=rest // 1000)
    return local.isoformat(timespec="milliseconds")


def duration(nanoseconds: float) -> str:
    """A length of time, in the largest unit of which it has two."""
    seconds = nanoseconds / SECOND
    unit, length = time_unit(seconds)
    return f"{seconds / length:,.1f} {unit}"


def time_unit(seconds: float) -> tuple[str, int]:
    """The unit that suits so many seconds, and its length in seconds."""
    units = (("days", 86_400), ("h", 3600), ("min", 60))
    return next((unit for unit in units if seconds >= 2 * unit[1]), ("s", 1))
