"""Camera topics, and topics of words."""

from sdrn_memory.inputs.camera.frames import IMAGE_TYPES, Camera, Frame, check_model
from sdrn_memory.inputs.camera.late import LateFrames
from sdrn_memory.inputs.camera.words import WORD_TYPES, read_words

__all__ = [
    "IMAGE_TYPES",
    "WORD_TYPES",
    "Camera",
    "Frame",
    "LateFrames",
    "check_model",
    "read_words",
]
