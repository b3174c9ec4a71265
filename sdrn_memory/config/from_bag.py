"""Writes a ready-to-edit parameter file for the topics of a bag."""

import re
from contextlib import closing
from itertools import islice, pairwise
from typing import Any

from sdrn_memory.core.limits import MAX_CHANNELS
from sdrn_memory.inputs.encoders.fields import numeric_fields
from sdrn_memory.inputs.encoders.message_types import KNOWN_TYPES, short_type
from sdrn_memory.inputs.files.bags import Bag

_NOT_SENSORS = ("rcl_interfaces/", "rosgraph_msgs/", "tf2_msgs/", "diagnostic_msgs/", "bond/")
_NOT_VECTORS = re.compile(r"visualization_msgs/.*|.*/(\w*Image|PointCloud2?|OccupancyGrid)")
_QUIET_GAP = 2.0  # s
_MESSAGES_LOOKED_AT = 50


def suggest_config(bag: Bag) -> str:
    """Topics of known types are switched on; others with numbers in them are commented out."""
    ready, to_edit, unusable = [], [], []
    names: set[str] = set()
    for topic, (message_type, count) in bag.topics.items():
        short = short_type(message_type)
        if not count or short.startswith(_NOT_SENSORS) or _NOT_VECTORS.fullmatch(short):
            continue
        try:
            with closing(bag.messages([topic])) as stream:
                early = list(islice(stream, _MESSAGES_LOOKED_AT))
        except ValueError:
            unusable.append(f"#   {topic}: the bag does not define {short}; see --definitions")
            continue
        name = _channel_name(topic, names)
        entry = f"topic: {topic}" + (", hold: true" if _falls_quiet(bag, count, early) else "")
        remark = f"# {short}, {count} messages"
        if short in KNOWN_TYPES:
            ready.append(f"{name}: {{{entry}}}  {remark}")
        elif fields := numeric_fields(early[0][3]):
            quoted = ", ".join(f'"{field}"' for field in fields)
            to_edit.append(f"{name}: {{{entry}, fields: [{quoted}]}}  {remark}")
    if not ready and not to_edit:
        listed = ", ".join(f"{name} ({each.type})" for name, each in bag.topics.items()) or "none"
        raise ValueError(f"{bag.path} has no usable topic; its topics: {listed}")
    channels = ready + to_edit
    switched_on = min(len(ready or to_edit), MAX_CHANNELS)
    lines = [
        "# Keep the channels that you want, and give this file to --config or to the node.",
        "/**:",
        "  ros__parameters:",
        "    channels:",
        *(f"      {'# ' * (i >= switched_on)}{line}" for i, line in enumerate(channels)),
    ]
    return "\n".join(lines + (["# Not usable:", *unusable] if unusable else []))


def _channel_name(topic: str, taken: set[str]) -> str:
    stem = name = re.sub(r"\W+", "_", topic).strip("_")[-60:]
    while name in taken:
        name = f"{stem}_{len(taken)}"
    taken.add(name)
    return name


def _falls_quiet(bag: Bag, count: int, early: list[tuple[str, str, int, Any]]) -> bool:
    """Whether it is a pose that is sent only on change, as amcl's is."""
    if "Pose" not in early[0][1]:
        return False
    gaps = [(later[2] - earlier[2]) / 1e9 for earlier, later in pairwise(early)]
    return max([bag.seconds / count, *gaps]) > _QUIET_GAP
