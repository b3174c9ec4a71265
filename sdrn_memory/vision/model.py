"""Pretrained image and image-text models, run by PyTorch through Transformers."""

import logging
import os
import threading
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sdrn_memory.core.arrays import Floats
from sdrn_memory.vision.images import INSTALL, decode, is_image, pillow

if TYPE_CHECKING:
    from PIL.Image import Image

DEFAULT_MODEL = "google/siglip-base-patch16-224"
CROP = 0.6  # The share of an image's width and height that a crop has.

_THINGS = (
    *("chair", "table", "lamp", "box", "cup", "bag", "book", "phone"),
    *("plant", "door", "window", "shelf", "cable", "tool", "toy", "ball"),
)
_FINGERPRINT_SIZE = 32
_SAME_MODEL = 0.99  # The cosine of two fingerprints. Arithmetic in 16 bits leaves 0.999.

logger = logging.getLogger(__name__)
_loading = threading.Lock()


class Model:
    """Turns images, and texts if it can, into unit vectors. Any thread may call it.

    Attributes:
        log_odds: The scale and bias that make a cosine the log odds of a match, as SigLIP has.
    """

    def __init__(self, name: str) -> None:
        # Or the hub's client goes online even for a model that is in the cache.
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        import torch
        import transformers

        self.name = name
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        if name.startswith(("/", "~", ".")) and not Path(name, "config.json").is_file():
            raise ValueError(f"cannot load the model {name!r}: it is no folder with a config.json")
        try:
            try:  # Asking the hub first would make a robot with no network wait.
                self._read()
            except (OSError, TypeError):
                if Path(name).is_dir():
                    raise
                _download(name)
                self._read()
        except Exception as error:  # Each of the libraries underneath has errors of its own.
            cause = str(error).strip().partition("\n")[0]
            raise ValueError(f"cannot load the model {name!r}: {cause}") from error
        self.log_odds: tuple[float, float] | None = None
        if (bias := getattr(self._network, "logit_bias", None)) is not None:
            self.log_odds = self._network.logit_scale.exp().item(), bias.item()
        if torch.cuda.is_available():
            self._network.to("cuda")
        elif getattr(torch.cpu, "_is_avx512_bf16_supported", bool)():
            self._network.to(torch.bfloat16)  # Three times as fast, at a cosine of 0.9999.
        self._lock = threading.Lock()

    @property
    def reads_text(self) -> bool:
        """Whether texts and images have their vectors in one space."""
        return hasattr(self._network, "get_text_features")

    @cached_property
    def fingerprint(self) -> list[float]:
        """The start of a test pattern's vector, which tells models apart whatever their names."""
        y, x, band = np.indices((224, 224, 3))
        pattern = (128 + 127 * np.sin(x * y / 300 + x // 28 * band)).astype(np.uint8)
        vector = self.embed_image(pillow().fromarray(pattern))
        return list(vector[:_FINGERPRINT_SIZE].round(4).tolist())

    def embed_image(self, image: "Image") -> Floats:
        """The vector of the whole image, which is squashed to the model's shape, not cropped."""
        import torch

        processor, network = self._processor, self._network
        size = getattr(processor, "crop_size", None) or processor.size
        shape = [size.get(side) or size.get("shortest_edge") for side in ("width", "height")]
        given = processor(
            image.resize((shape[0], shape[1])),
            do_resize=False,
            do_center_crop=False,
            return_tensors="pt",
        )
        pixels = given["pixel_values"].to(network.device, network.dtype)
        with self._lock, torch.inference_mode():
            if self.reads_text:
                output = network.get_image_features(pixel_values=pixels)
            else:  # The mean over the patches tells places apart better than the class token does.
                states = network(pixel_values=pixels).last_hidden_state.float()
                output = states[:, 1:].mean(1) if states.ndim == 3 else states.mean((2, 3))
            return _unit_rows(output).ravel()

    def embed_crops(self, image: "Image") -> Floats:
        """A row for each corner of the image, in which small things are larger."""
        (width, height), starts = image.size, (0, 1 - CROP)
        boxes = [(x, y, x + CROP, y + CROP) for y in starts for x in starts]
        corners = np.rint(np.multiply(boxes, (width, height) * 2)).astype(int).tolist()
        return np.array([self.embed_image(image.crop(box)) for box in corners])

    def embed_query(self, subject: str) -> Floats:
        """The vector whose product with an image's says how well it shows, say, "a mug"."""
        prompts = self.embed_texts([f"a photo of {subject}", f"where did I see {subject}?"])
        mean: Floats = prompts.mean(axis=0)
        return mean / np.linalg.norm(mean) - self._anything / 2

    @cached_property
    def _anything(self) -> Floats:
        """Some images are close to every text (hubs). Taking this away tells against them."""
        mean: Floats = self.embed_texts([f"a photo of a {each}" for each in _THINGS]).mean(axis=0)
        return mean

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        """A row for each text. What is beyond the model's length is cut off."""
        import torch

        length = self._network.config.text_config.max_position_embeddings
        with self._lock, torch.inference_mode():
            tokens = self._tokenizer(
                list(texts),
                padding="max_length",  # As SigLIP was trained.
                max_length=length,
                truncation=True,
                return_tensors="pt",
            )
            return _unit_rows(self._network.get_text_features(**tokens.to(self._network.device)))

    def _read(self) -> None:
        from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

        # A memory's file names its model, so a model must not be able to run code.
        options = {"local_files_only": True, "trust_remote_code": False}
        self._processor = AutoImageProcessor.from_pretrained(self.name, **options)
        network = AutoModel.from_pretrained(self.name, use_safetensors=True, **options)
        self._network = network.float().eval()
        if self.reads_text:
            self._tokenizer = AutoTokenizer.from_pretrained(self.name, **options)


def require_extra() -> None:
    """ValueError, saying what to install, unless a model can be run. This imports nothing."""
    if missing := [name for name in ("PIL", "torch", "transformers") if not find_spec(name)]:
        raise ValueError(f"a camera needs {' and '.join(missing)}: {INSTALL}")


def load(name: str) -> Model:
    """The model of that hub name or in that folder. It is loaded once."""
    folder = Path(name).expanduser()
    with _loading:
        return _load(str(folder.resolve()) if folder.is_dir() else name)


def use_one_core() -> None:
    """Keep the models of this process to one thread."""
    require_extra()
    import torch

    torch.set_num_threads(1)


def model_for(layout: Mapping[str, Any], name: str = "") -> Model:
    """The model `name`, by default a channel's own; ValueError if another made its vectors."""
    own = layout.get("model", "")
    model = load(name or own or DEFAULT_MODEL)
    if stored := layout.get("fingerprint"):
        ours = model.fingerprint
        if np.dot(stored, ours) < _SAME_MODEL * np.linalg.norm(stored) * np.linalg.norm(ours):
            other = "what is now under that name" if model.name == own else repr(model.name)
            raise ValueError(
                f"the memory was made with the model {own!r}, and {other} is another: "
                "restore it, or give the channel a new name"
            )
    return model


def as_vector(value: Any, layout: Mapping[str, Any]) -> Any:
    """An image's embedding by the model of a channel's layout; any other value as it is."""
    if not (layout.get("model") and is_image(value)):
        return value
    image = decode(value)
    return model_for(layout).embed_image(image)


@cache
def _load(name: str) -> Model:
    require_extra()
    return Model(name)


def _download(name: str) -> None:
    from huggingface_hub import snapshot_download
    from tqdm import tqdm

    class Progress(tqdm):  # type: ignore[misc]
        """Shown in a launch's log too, where the hub's own bar hides."""

        def __init__(self, *args: Any, **options: Any) -> None:
            options.pop("name", None)
            super().__init__(*args, **options | {"disable": False, "mininterval": 2})

    logger.warning("downloading the model %s; this happens once", name)
    files = ["*.json", "*.model", "*.safetensors", "*.txt"]
    snapshot_download(name, allow_patterns=files, tqdm_class=Progress)


def _unit_rows(output: Any) -> Floats:
    rows: Floats = getattr(output, "pooler_output", output).cpu().double().numpy()
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))
