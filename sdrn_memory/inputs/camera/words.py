"""The words in a message: its text, or the names of the classes that it has detected."""

from typing import Any

from sdrn_memory.memory.recording.attachments import phrases

_VISION = ("Detection2DArray", "Detection3DArray", "Detection2D", "Detection3D", "Classification")
WORD_TYPES = frozenset({"std_msgs/String", *(f"vision_msgs/{name}" for name in _VISION)})


def read_words(message: Any, min_score: float) -> tuple[str, ...]:
    """The phrases of a message of one of `WORD_TYPES`; ValueError if they cannot be kept."""
    if hasattr(message, "data"):
        return phrases(message.data)
    # Before Galactic, a result was itself the hypothesis, and its class was called `id`.
    hypotheses = [
        getattr(result, "hypothesis", result)
        for detection in getattr(message, "detections", [message])
        for result in detection.results
    ]
    return phrases(
        str(each.class_id if hasattr(each, "class_id") else each.id)
        for each in hypotheses
        if each.score >= min_score
    )
