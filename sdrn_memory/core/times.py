"""Times as people type them and logs hold them."""

import re
from datetime import datetime
from decimal import Decimal

from sdrn_memory.core.limits import LATEST, SECOND

_NUMBER = re.compile(r"([-+]?[0-9]{1,30}(\.[0-9]*)?) ?(s|ns)?")
DATE = re.compile(
    r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[T _]+(\d\d?):(\d\d)(?::(\d\d)([.,]\d+)?)?)?"
    r" ?(Z|UTC|GMT)?([-+]\d\d)?:?(\d\d)?"
)
"""ISO 8601, and its usual variations with the year first."""


def parse_date(text: str) -> int:
    """Nanoseconds from a date that matches `DATE`. It is local unless it has a zone."""
    if not (date := DATE.fullmatch(text)) or (date[10] and not date[9]):
        raise ValueError("it is not a date such as 2026-03-01T22:00")
    *parts, fraction, utc, hours, minutes = date.groups("")
    zone = f"{hours or '+00'}:{minutes or '00'}" if utc or hours else ""
    iso = "{}-{:0>2}-{:0>2}T{:0>2}:{:0>2}:{:0>2}".format(*parts) + zone
    try:  # datetime keeps only microseconds, so the fraction is added apart.
        whole = int(datetime.fromisoformat(iso).timestamp())
    except OverflowError as error:
        raise ValueError(error) from None
    return round((whole + Decimal(fraction.replace(",", ".") or 0)) * SECOND)


def parse_time(what: str, text: str) -> int:
    """Nanoseconds from a date, seconds or nanoseconds."""
    text = text.strip()
    if number := _NUMBER.fullmatch(text):
        value, unit = Decimal(number[1]), number[3] or ("s" if number[2] else "")
        if not unit and 10**6 <= abs(value) <= LATEST // SECOND:
            raise ValueError(f"{what} {text} may be seconds or nanoseconds: add s or ns")
        in_nanoseconds = unit == "ns" or (not unit and abs(value) > LATEST // SECOND)
        return round(value if in_nanoseconds else value * SECOND)
    if not DATE.fullmatch(text):
        raise ValueError(
            f"{what} {text!r:.60} is not a time such as 2026-03-01T22:00, 12.5s or 12500000000ns"
        )
    try:
        return parse_date(text)
    except ValueError as error:
        raise ValueError(f"{what} {text}: {error}") from None
