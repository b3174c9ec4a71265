"""What can be told from pixels alone, in a hundredth of the time that a model takes."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from sdrn_memory.vision.images import decode, pillow

if TYPE_CHECKING:
    from PIL.Image import Image

Thumbnail = NDArray[np.float32]

_GRID = (32, 24)
_DARK = 24  # Of 255, for the brightest hundredth of the pixels.
# Differences over 2 pixels, against those over 8, are 0.25 in a smooth image and 0.71 at sharp
# edges, whatever it shows. They are compared by the 4-norm, in which noise counts for little.
_BLURRED = 0.38
_NOISE = 16  # A cell of a thumbnail has changed once a colour is this far off.
_LEAST_CELLS = 4  # Half a percent of the view.
_MAX_GAIN = 1.5
_MAX_SHIFT = 4  # In cells.


def flaw(image: "Image") -> str:
    """Why an image is not worth encoding: "dark" or "blurred"; or ""."""
    grey = image.convert("L")
    grey.thumbnail((256, 256))
    if sum(grey.histogram()[_DARK:]) * 100 < grey.width * grey.height:
        return "dark"
    pixels = np.asarray(grey, np.float32)
    for lines in (pixels, pixels.T):  # Motion blurs in one direction.
        near, far = (np.linalg.norm((lines[step:] - lines[:-step]) ** 2) ** 0.5 for step in (2, 8))
        if near < _BLURRED * far:
            return "blurred"
    return ""


def thumbnail(image: "Image") -> Thumbnail:
    """The mean colour of each cell of a coarse grid, which noise and compression leave alone."""
    return np.asarray(image.resize(_GRID, pillow().Resampling.BILINEAR), np.float32)


def change(a: Thumbnail, b: Thumbnail) -> float:
    """The share of the view that differs by more than exposure and a slight shake; 0 for specks.

    A cell of either image has changed if its colour lies beyond all those around it in the other.
    """
    gain = float(np.median((b + 1) / (a + 1)).clip(1 / _MAX_GAIN, _MAX_GAIN))
    a, b = (np.minimum(each, 255 * min(gain, 1)) for each in (a * gain, b))
    beyond = np.zeros_like(a[1:-1, 1:-1])
    for one, other in ((a[1:-1, 1:-1], b), (b[1:-1, 1:-1], a)):
        low, high = _around(np.minimum, other), _around(np.maximum, other)
        beyond = np.maximum(beyond, np.maximum(one - high, low - one))
    changed = beyond.max(axis=2) > _NOISE
    return float(changed.mean()) if changed.sum() >= _LEAST_CELLS else 0.0


def same_view(first: bytes, second: bytes) -> bool:
    """Whether two JPEGs show the same things, from about the same spot. False if unreadable."""
    if first == second:
        return True
    try:
        a, b = thumbnail(decode(first)), thumbnail(decode(second))
    except ValueError:
        return False
    (height, width), shifts = a.shape[:2], range(-_MAX_SHIFT, _MAX_SHIFT + 1)
    overlaps = (
        (
            a[max(0, y) : height + min(0, y), max(0, x) : width + min(0, x)],
            b[max(0, -y) : height - max(0, y), max(0, -x) : width - max(0, x)],
        )
        for y in shifts[2:-2]
        for x in shifts
    )
    return not change(*min(overlaps, key=lambda pair: float((pair[0] - pair[1]).var())))


def _around(extreme: np.ufunc, cells: Thumbnail) -> Thumbnail:
    """The least or greatest of each three by three cells."""
    rows = extreme(extreme(cells[:-2], cells[1:-1]), cells[2:])
    found: Thumbnail = extreme(extreme(rows[:, :-2], rows[:, 1:-1]), rows[:, 2:])
    return found
