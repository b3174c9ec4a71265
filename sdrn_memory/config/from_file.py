"""The parameter file that `sdrn-memory learn` prints."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sdrn_memory.core.limits import MAX_CHANNELS

_PLAIN = re.compile(r"(?!(y|n|yes|no|on|off|true|false|null|inf|infinity|nan)$)[a-z/][\w/.]*", re.I)


class Suggestion(NamedTuple):
    """A channel's settings. One that is not `wanted` is written as a comment."""

    name: str
    settings: dict[str, Any]
    remark: str
    wanted: bool


def config_text(channels: Sequence[Suggestion], top: Iterable[str], unusable: Sequence[str]) -> str:
    """`top` are lines of general settings. If no channel is wanted, all are switched on."""
    lines = [
        "# Keep the channels that you want, and give this file to --config.",
        "/**:",
        "  ros__parameters:",
        *(f"    {line}" for line in top),
        "    channels:",
    ]
    switched_on = min(sum(each.wanted for each in channels) or len(channels), MAX_CHANNELS)
    taken: set[str] = set()
    for index, channel in enumerate(sorted(channels, key=lambda each: not each.wanted)):
        stem = name = re.sub(r"[^\w-]+", "_", channel.name)[-60:].strip("_") or "values"
        while name in taken:
            name = f"{stem}_{len(taken)}"
        taken.add(name)
        entry = f"{as_yaml(name)}: {as_yaml(channel.settings)}  # {channel.remark}".rstrip(" #")
        lines.append(f"      {'# ' * (index >= switched_on)}{entry}")
    if unusable:
        lines += ["# Not usable:", *(f"#   {' '.join(each.split())}" for each in unusable)]
    return "\n".join(lines)


def as_yaml(value: Any) -> str:
    """One line that ROS reads back as this value. Unlike YAML, it takes `y` for true."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {as_yaml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(as_yaml, value)) + "]"
    is_plain = isinstance(value, str) and _PLAIN.fullmatch(value)
    return str(value) if is_plain else json.dumps(value, ensure_ascii=False)
