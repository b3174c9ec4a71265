"""Images from ROS messages and files, and the small JPEGs that events keep."""

import io
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from PIL.Image import Image

INSTALL = (
    "install the camera extra, with `pip install '.[camera]'` "
    "or `colcon build --cmake-args -DSDRN_EXTRAS=camera`"
)
PICTURE_BYTES = 5080  # With its row, a page and a quarter of the file.
MODEL_SIDE = 224  # What most models take.
MAX_PIXELS = 64_000_000

_PICTURE_SIDE = 256
_COLOUR = re.compile(r"(mono|rgba?|bgra?|bayer_[rgb]{4})(8|16)")
_OPENCV_NAMES = {"8uc1": "mono8", "8uc3": "bgr8", "8uc4": "bgra8"}
# Where Y, U and V lie among the four bytes of two pixels.
_PACKED_YUV = {"yuv422": (1, 0, 2), "uyvy": (1, 0, 2), "yuv422_yuy2": (0, 1, 3), "yuyv": (0, 1, 3)}
_DEPTH = re.compile(r"16[us]c1|32fc1|64fc1|compresseddepth")


def pillow() -> Any:
    """`PIL.Image`, or a ValueError that says what to install."""
    try:
        from PIL import Image
    except ImportError:
        raise ValueError(f"images need Pillow: {INSTALL}") from None
    return Image


def is_image(value: Any) -> bool:
    """Whether `decode` takes values of this type."""
    is_file = isinstance(value, str | bytes | bytearray | os.PathLike)
    return is_file or hasattr(value, "encoding") or hasattr(value, "format")


def refuse_depth(message: Any) -> None:
    """ValueError if an image message holds distances."""
    name = getattr(message, "encoding", None) or getattr(message, "format", None) or ""
    if _DEPTH.search(str(name).lower()):
        raise ValueError(f"{name!r} is a depth image; use the camera's colour or mono topic")


def decode(value: Any, side: int = MODEL_SIDE) -> "Image":
    """An `Image` or `CompressedImage` message, a file's path or bytes, or a PIL image, as RGB.

    A large image is shrunk by a whole factor, to no less than `side` pixels each way.
    """
    image = _full_size(value, side)
    return image.reduce(max(1, min(image.size) // side)).convert("RGB")


def _full_size(value: Any, side: int) -> "Image":
    if isinstance(value, pillow().Image):
        return cast("Image", value.convert("RGB"))
    if isinstance(value, str | os.PathLike):
        try:
            value = Path(value).read_bytes()
        except OSError as error:
            raise ValueError(
                f"cannot read the image {os.fspath(value)!r:.200}: {error.strerror}"
            ) from None
    if isinstance(value, bytes | bytearray):
        return _decompressed(value, side)
    refuse_depth(value)
    return _raw(value) if hasattr(value, "encoding") else _decompressed(bytes(value.data), side)


def small_jpeg(image: "Image") -> bytes:
    """The image in at most `PICTURE_BYTES`."""
    small, side = image.copy(), _PICTURE_SIDE
    while True:
        small.thumbnail((side, side))
        for quality in (85, 70, 55, 45, 35, 28):
            small.save(file := io.BytesIO(), "JPEG", quality=quality, optimize=True)
            if file.tell() <= PICTURE_BYTES:
                return file.getvalue()
        side = max(small.size) * 7 // 8


def _decompressed(data: bytes | bytearray, side: int) -> "Image":
    module = pillow()
    from PIL import ImageOps

    try:
        image: Image = module.open(io.BytesIO(data), formats=("JPEG", "PNG", "WEBP", "BMP", "TIFF"))
        if image.width * image.height > MAX_PIXELS:
            raise ValueError(f"it has more than {MAX_PIXELS} pixels")
        image.draft("RGB", (side, side))  # JPEG decodes faster at a smaller size.
        if image.mode.startswith(("I", "F")):
            image = module.fromarray(_to_8_bits(np.asarray(image)))
        else:
            ImageOps.exif_transpose(image, in_place=True)
        return image.convert("RGB")
    except module.UnidentifiedImageError:
        raise ValueError("the image is not a JPEG, PNG, WebP, BMP or TIFF") from None
    except (OSError, SyntaxError, ValueError, module.DecompressionBombError) as error:
        raise ValueError(f"the image cannot be decoded: {error}") from None


def _raw(message: Any) -> "Image":
    name = message.encoding.lower()
    name = _OPENCV_NAMES.get(name, name)
    if name in _PACKED_YUV:
        y, u, v = _PACKED_YUV[name]
        pairs = _pixels(message, message.width // 2, 4, "u1")
        return _from_yuv(pairs[..., y::2].reshape(len(pairs), -1), pairs[..., u], pairs[..., v])
    if name in ("nv12", "nv21"):
        planes = _pixels(message, message.width, 1, "u1", message.height * 3 // 2)[..., 0]
        chroma, u = planes[message.height :], int(name == "nv21")
        return _from_yuv(planes[: message.height], chroma[:, u::2], chroma[:, 1 - u :: 2])
    if not (parts := _COLOUR.fullmatch(name)):
        raise ValueError(
            f"the encoding {message.encoding!r:.40} is none of rgb, bgr, mono, bayer and yuv"
        )
    order, is_bayer = parts[1].removeprefix("bayer_"), name.startswith("bayer")
    word = "u1" if parts[2] == "8" else ">u2" if message.is_bigendian else "<u2"
    pixels = _pixels(message, message.width, 1 if is_bayer or order == "mono" else len(order), word)
    if is_bayer:  # Each square of four becomes one pixel, as the image is shrunk anyway.
        height, width = len(pixels) // 2, message.width // 2
        corners = [divmod(order.index(colour), 2) for colour in "rgb"]
        pixels = np.dstack([pixels[i::2, j::2][:height, :width] for i, j in corners])
        order = "rgb"
    pixels = _to_8_bits(pixels[..., :3] if word != "u1" else pixels)
    layout = "L" if order == "mono" else order.upper().replace("A", "X")[: pixels.shape[2]]
    mode = "L" if order == "mono" else "RGB"
    data = np.ascontiguousarray(pixels).data
    image: Image = pillow().frombytes(mode, pixels.shape[1::-1], data, "raw", layout)
    return image


def _pixels(message: Any, width: int, depth: int, word: str, rows: int = 0) -> NDArray[Any]:
    """The message's data as (row, column, value), without the padding of its rows."""
    rows, row_bytes = rows or message.height, width * depth * np.dtype(word).itemsize
    data, step = np.frombuffer(message.data, np.uint8), message.step
    if min(message.height, message.width) < 2:
        raise ValueError(f"the image is empty ({message.width}×{message.height})")
    if step < row_bytes or len(data) < rows * step:
        raise ValueError(
            f"{len(data)} bytes with a step of {step} are no {message.encoding} image of "
            f"{message.width}×{message.height}"
        )
    unpadded = data[: rows * step].reshape(rows, step)[:, :row_bytes]
    return unpadded.view(word).reshape(rows, width, depth)


def _to_8_bits(pixels: NDArray[Any]) -> NDArray[Any]:
    """Cameras of 10 and 12 bits leave the upper bits of their 16 unused."""
    if pixels.dtype == np.uint8:
        return pixels
    bits = max(10, int(pixels.max()).bit_length())
    return np.asarray(pixels // (1 << (bits - 8)), np.uint8)


def _from_yuv(*planes: NDArray[Any]) -> "Image":
    module, size = pillow(), planes[0].shape[::-1]
    bands = [module.fromarray(plane).resize(size, module.Resampling.NEAREST) for plane in planes]
    image: Image = module.merge("YCbCr", bands).convert("RGB")
    return image
