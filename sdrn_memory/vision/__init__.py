"""Images: decoding them, comparing their pixels, and the pretrained models that embed them.

Pillow, PyTorch and Transformers are the `camera` extra, and are imported only when used.
"""

from sdrn_memory.vision.images import decode, refuse_depth, small_jpeg
from sdrn_memory.vision.model import DEFAULT_MODEL, as_vector, model_for
from sdrn_memory.vision.pixels import same_view

__all__ = [
    "DEFAULT_MODEL",
    "as_vector",
    "decode",
    "model_for",
    "refuse_depth",
    "same_view",
    "small_jpeg",
]
