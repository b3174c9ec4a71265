"""Made-up scenes and image messages, and a small stand-in for a pretrained model."""

import io
import threading
from types import SimpleNamespace

import numpy as np
from PIL import Image

from sdrn_memory import Channel, Memory, RobustSDRN
from sdrn_memory.vision import model, small_jpeg

SECOND = 10**9
COLOURS = {"red": (220, 30, 30), "green": (30, 220, 30), "blue": (30, 30, 220)}


def scene(seed, thing=None, size=(256, 192)):
    """Grey tiles with sharp edges, and perhaps a thing of that colour among them."""
    tiles = np.random.default_rng(seed).integers(40, 220, (6, 8), np.uint8)
    image = Image.fromarray(tiles).resize(size, Image.Resampling.NEAREST).convert("RGB")
    if thing:
        image.paste(COLOURS[thing], (96, 64, 160, 128))
    return image


def noisy(image, seed, deviation=3):
    noise = np.random.default_rng(seed).normal(0, deviation, (image.height, image.width, 3))
    return Image.fromarray((np.asarray(image) + noise).clip(0, 255).astype(np.uint8))


def encoded(image, format="JPEG", **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def raw_message(pixels, encoding="rgb8", padding=0, width=None, height=None):
    pixels = np.ascontiguousarray(pixels)
    rows = np.pad(pixels.view(np.uint8).reshape(len(pixels), -1), ((0, 0), (0, padding)))
    return SimpleNamespace(
        encoding=encoding,
        height=height or len(pixels),
        width=width or pixels.shape[1],
        step=rows.shape[1],
        is_bigendian=pixels.dtype.byteorder == ">",
        data=rows.tobytes(),
    )


class TileModel:
    """Sees the tiles of a `scene` and the colour of its thing, and reads the names of colours."""

    reads_text = True
    log_odds = (40.0, -8.0)

    def __init__(self, name):
        self.name, self.calls = name, 0
        self.fingerprint = np.random.default_rng(list(name.encode()[-4:])).normal(size=8).tolist()
        self.may_run = threading.Event()
        self.may_run.set()

    def embed_image(self, image):
        assert self.may_run.wait(30)
        self.calls += 1
        cells = np.asarray(image.resize((8, 6), Image.Resampling.BOX), float).reshape(-1, 3)
        colours = (cells - cells.mean(axis=1, keepdims=True)).max(axis=0)
        vector = np.concatenate([cells.mean(axis=1) - 130, 1.5 * colours])
        return vector / np.linalg.norm(vector)

    embed_crops = model.Model.embed_crops

    def embed_query(self, subject):
        return np.array([0.0] * 48 + [name in subject for name in COLOURS])


def use_tile_models(monkeypatch):
    """Gives the stand-in for the default model; any other name gets one of its own."""
    models = {}
    monkeypatch.setattr(model, "load", lambda name: models.setdefault(name, TileModel(name)))
    monkeypatch.setattr(model, "require_extra", lambda: None)
    monkeypatch.setattr(model, "use_one_core", lambda: None)
    return model.load(model.DEFAULT_MODEL)


def open_memory(path, **options):
    channels = [Channel("pose", 2, kind="place"), Channel("camera", kind="embedding")]
    return Memory.open(path, RobustSDRN(channels), **options)


def see(memory, second, x, image, words=()):
    """Observe an image at [x, 0], as a camera channel would."""
    sample = {"pose": [x, 0.0], "camera": TileModel("").embed_image(image)}
    pictures = {"camera": small_jpeg(image)}
    memory.observe(round(second * SECOND), sample, words=words, pictures=pictures)
    return pictures["camera"]
