"""What a merge needs to tell a newer text from an older one.

Labels are an observed-remove set: each naming has a tag of its own, which stays known once the
label is gone. Of two corrections of an episode, the later wins.
"""

import time
from collections.abc import Mapping

from sdrn_memory.memory.records import Episode
from sdrn_memory.networks import Network

REMOVED = -1
"""In place of a tag's category."""


def tags_by_category(tags: Mapping[str, int], network: Network) -> dict[int, set[str]]:
    """The tags of each labelled category. One that format 1 labelled has the same in every copy."""
    found: dict[int, set[str]] = {category: set() for category in network.labels()}
    for tag, category in zip(tags, network.resolve_many(list(tags.values())).tolist(), strict=True):
        found.get(category, set()).add(tag)
    return {key: each or {f"{key} {network.label(key)}"} for key, each in found.items()}


def correction_key(episode: Episode, field: str) -> str:
    """It is the same in every memory that has the episode."""
    return f"{episode.origin.writer} {episode.origin.episode} {field}"


def corrected(
    corrections: dict[str, int], episode: Episode, texts: Mapping[str, str]
) -> dict[str, int]:
    """The times of the corrections, once an episode has these texts. A first text is none."""
    for field, text in texts.items():
        key, old = correction_key(episode, field), getattr(episode, field)
        if text != old and (old or key in corrections):
            corrections = corrections | {key: max(time.time_ns(), corrections.get(key, 0) + 1)}
    return corrections
