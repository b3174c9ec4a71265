"""Carrying over what another memory has since said about episodes that both have."""

from typing import Any

from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.recording.edits import correction_key
from sdrn_memory.memory.records import Episode


def newer_texts(ours: View, source: View) -> dict[int, dict[str, Any]]:
    """By the ids of our episodes, the source's labels and outcomes that are newer than ours."""
    theirs = {each.origin[:2]: each for each in source.episodes().values()}

    def age(view: View, episode: Episode, field: str) -> tuple[int, bool]:
        when = view.facts.corrections.get(correction_key(episode, field), 0)
        return when, bool(getattr(episode, field))

    found = {}
    for episode in ours.episodes().values():
        other = theirs.get(episode.origin[:2], episode)
        texts = {
            field: getattr(other, field)
            for field in ("label", "outcome")
            if getattr(other, field) != getattr(episode, field)
            and age(source, other, field) > age(ours, episode, field)
        }
        if texts:
            found[episode.id] = texts
    return found


def latest_corrections(ours: View, source: View) -> dict[str, int]:
    """The later time of each correction."""
    own, theirs = ours.facts.corrections, source.facts.corrections
    return own | {key: max(when, own.get(key, 0)) for key, when in theirs.items()}
