"""Stamps and durations as people read and type them."""

import re
from datetime import datetime
from decimal import Decimal

from sdrn_memory.core.limits import SECOND

# Earlier stamps count from the start of a simulation or a recording, not from 1970.
_FIRST_DATE = 10**8 * SECOND
_MOST_SECONDS = 2**63 // SECOND
_NUMBER = re.compile(r"([-+]?[0-9]{1,30}(\.[0-9]*)?) ?(s|ns)?")
_DATE = re.compile(r"(\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(\.\d+)?)?)?) ?(Z|[-+]\d\d:\d\d)?")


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


def parse_time(option: str, text: str) -> int:
    """Nanoseconds from an ISO 8601 date (local without a zone), seconds or nanoseconds."""
    text = text.strip()
    if number := _NUMBER.fullmatch(text):
        value, unit = Decimal(number[1]), number[3] or ("s" if number[2] else "")
        if not unit and 10**6 <= abs(value) <= _MOST_SECONDS:
            raise ValueError(f"{option} {text} may be seconds or nanoseconds: add s or ns")
        in_nanoseconds = unit == "ns" or (not unit and abs(value) > _MOST_SECONDS)
        return round(value if in_nanoseconds else value * SECOND)
    if not (date := _DATE.fullmatch(text)):
        raise ValueError(
            f"{option} {text!r:.60} is not a time such as 2026-03-01T22:00, 12.5s or 12500000000ns"
        )
    # datetime keeps only microseconds, so the fraction is added apart.
    fraction, zone = date[2] or "", (date[3] or "").replace("Z", "+00:00")
    try:
        whole = datetime.fromisoformat(date[1].removesuffix(fraction) + zone).timestamp()
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{option} {text}: {error}") from None
    return round((int(whole) + Decimal(fraction or 0)) * SECOND)
