"""The stated limits, and the checks on stamps and texts."""

from typing import Any

from sdrn_memory.networks.channels import MAX_NAME_LENGTH, integer

MAX_RESULTS = 1000
MAX_CUE_OFFSET = 10_000
MAX_CUE_LENGTH = 10_000
MAX_UPCOMING = 200
MAX_FILE_NAME_BYTES = 200
MAX_LAYOUT_BYTES = 1_000_000
LATEST = 2**63 - 1
EARLIEST = -LATEST


def stamp(what: str, value: Any) -> int:
    """`value` as integer nanoseconds."""
    return integer(f"{what}, in nanoseconds,", value, EARLIEST, LATEST)


def text(what: str, value: object) -> str:
    """`value` as a label or an outcome; None is ""."""
    if value is None:
        return ""
    if not isinstance(value, str):
        raise ValueError(f"{what} must be text, not {value!r:.40}")
    if len(value) > MAX_NAME_LENGTH:
        raise ValueError(f"{what} has {len(value)} characters; the limit is {MAX_NAME_LENGTH}")
    if any(c == "\0" or "\ud800" <= c <= "\udfff" for c in value):
        raise ValueError(f"{what} holds a NUL or a byte that is not text: {value!r:.40}")
    return str(value)
