"""A `Category` as the bytes that DDS sends. rclpy takes longer to make them than a sample takes."""

import sys
from functools import lru_cache
from struct import Struct

from sdrn_memory.networks import Step
from sdrn_memory.ros.interface.convert import time_fields

_PLAIN_CDR = bytes([0, sys.byteorder == "little", 0, 0])


def serialised(stamp_ns: int, step: Step, label: str) -> bytes:
    matches = step.matches
    layout, text, channels = _layout(label, *matches)
    return _PLAIN_CDR + layout.pack(
        *time_fields(stamp_ns), 1, step.category, *text,
        step.is_new, step.recognized, step.novelty, *channels, *matches.values(),
    )  # fmt: skip


@lru_cache(maxsize=1024)
def _layout(label: str, *channels: str) -> tuple[Struct, list[object], list[object]]:
    """CDR aligns its fields as C does. A string is its length, its bytes and a null."""
    texts = [each.encode() + b"\0" for each in (label, *channels)]
    first, *others = (f"I{len(text)}s" for text in texts)
    fields: list[object] = [field for text in texts for field in (len(text), text)]
    count = len(channels)
    return (
        Struct(f"iIIxq{first}??dI{''.join(others)}I{count}d"),
        fields[:2],
        [count, *fields[2:], count],
    )
