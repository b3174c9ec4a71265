"""Which encoder reads which message type."""

from sdrn_memory.inputs.camera import IMAGE_TYPES, WORD_TYPES
from sdrn_memory.inputs.encoders.message_types import KNOWN_TYPES, short_type


def needs_only_topic(message_type: str) -> bool:
    """Whether a channel of this type works with no other key than `topic`."""
    return short_type(message_type) in {*KNOWN_TYPES, *IMAGE_TYPES, *WORD_TYPES}
