"""Chooses the frames of a camera that are worth encoding, and has them encoded."""

import queue
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.limits import SECOND
from sdrn_memory.memory.recording.attachments import Keyframe
from sdrn_memory.vision import decode, model, pixels, refuse_depth, small_jpeg
from sdrn_memory.vision.images import MODEL_SIDE

if TYPE_CHECKING:
    from PIL.Image import Image

IMAGE_TYPES = frozenset({"sensor_msgs/Image", "sensor_msgs/CompressedImage"})

# A little under round periods, so that a camera at just that rate loses no frame to jitter.
_LOOK_PERIOD = 90 * SECOND // 1000
_STILL_PERIOD = 190 * SECOND // 1000
_SMALL_CHANGE_PERIOD = 450 * SECOND // 1000
_LARGE_CHANGE = 0.25  # The share of the view whose change is encoded without that wait.
_CROPS_PERIOD = 950 * SECOND // 1000
_NEW_VIEW = 0.93  # Below this cosine to the last cropped frame, another is worth its crops.
# The shares of one core that the model may take on a robot: for frames, and for four crops.
_FRAME_DUTY, _CROP_DUTY = 0.45, 0.35 / 4
_SIDE_FOR_CROPS = round(MODEL_SIDE / model.CROP)
_MOST_WAITING = 32
_COMPLAINT_PERIOD = 10 * SECOND
_RETRY_SECONDS = 60.0


class Encoded(NamedTuple):
    """A frame's embedding and its small JPEG, and the keys that name the model in a layout."""

    embedding: Floats
    picture: bytes | None
    model: dict[str, Any]


class Frame(Future[Encoded]):
    """A frame that was chosen for encoding."""


class Camera:
    """Looks at an image topic's messages. The choice follows from their pixels and stamps.

    Args:
        layout: What the memory has stored about the channel.
        model: A hub name or a folder; by default the memory's own, or else `DEFAULT_MODEL`.
        keyframes: Whether to make pictures.
        live: Encode on another thread, and no more often than one core allows.
        report: Told why no frame has been of use for a while.
    """

    def __init__(
        self,
        layout: Mapping[str, Any],
        *,
        model: str = "",
        keyframes: bool = True,
        live: bool = False,
        report: Callable[[str], None] = lambda problem: None,
    ) -> None:
        self._layout, self._model, self._keyframes = dict(layout), model, keyframes
        self._report, self._worker = report, _worker() if live else None
        self._frame: Frame | None = None
        self._thumbnail: pixels.Thumbnail | None = None
        self._still = False
        self._looked = self._pause = self._chosen = 0
        self._cropped: tuple[int, Floats] | None = None
        self._flawed_since: int | None = None
        self._failure: tuple[str, float] | None = None

    def look(self, message: Any, stamp: int) -> Frame | None:
        """A new frame; the last one again if the view is the same; or None for one of no use.

        ValueError for a message that is no colour or mono image, or if the model is unusable.
        """
        if self._failure and time.monotonic() < self._failure[1]:
            raise ValueError(self._failure[0])
        if 0 <= stamp - self._looked < self._pause:
            return self._frame if self._still else None
        if self._frame is None:
            refuse_depth(message)
            model.require_extra()
        self._looked, self._still = stamp, False
        image = decode(message)
        thumbnail, change = pixels.thumbnail(image), 1.0
        if self._thumbnail is not None:
            change = pixels.change(self._thumbnail, thumbnail)
        self._pause = _LOOK_PERIOD
        if not change:
            self._still, self._pause, self._flawed_since = True, _STILL_PERIOD, None
            return self._frame
        too_soon = change < _LARGE_CHANGE and 0 <= stamp - self._chosen < _SMALL_CHANGE_PERIOD
        if too_soon or self._is_flawed(image, stamp):
            return None
        return self._choose(message, image, thumbnail, stamp)

    def _is_flawed(self, image: "Image", stamp: int) -> bool:
        if not (flaw := pixels.flaw(image)):
            self._flawed_since = None
        elif self._flawed_since is None:
            self._flawed_since = stamp
        elif abs(stamp - self._flawed_since) >= _COMPLAINT_PERIOD:
            self._flawed_since = stamp
            self._report(f"the camera's frames are too {flaw} to be used")
        return bool(flaw)

    def _choose(
        self, message: Any, image: "Image", thumbnail: pixels.Thumbnail, stamp: int
    ) -> Frame | None:
        if self._worker and self._worker.waiting >= _MOST_WAITING:
            self._report("frames are skipped until the model has caught up")
            return None
        frame = self._frame = Frame()
        self._thumbnail, self._chosen = thumbnail, stamp
        if self._worker:
            self._pause = max(self._pause, self._worker.period(_FRAME_DUTY))
            self._worker.submit(lambda: self._encode(frame, message, image, stamp))
        else:
            self._encode(frame, message, image, stamp)
            frame.result()
        return frame

    def _encode(self, frame: Frame, message: Any, image: "Image", stamp: int) -> float:
        """Gives the seconds that the model took for the whole frame."""
        if not frame.set_running_or_notify_cancel():
            return 0.0
        try:
            if self._failure and time.monotonic() < self._failure[1]:
                raise ValueError(self._failure[0])
            if self._worker:
                model.use_one_core()
            encoder = model.model_for(self._layout, self._model)
            named = {"model": encoder.name, "fingerprint": encoder.fingerprint}
            start = time.monotonic()
            embedding, picture = _rounded(encoder.embed_image(image)), None
            seconds = time.monotonic() - start
            if self._keyframes:
                picture = Keyframe(small_jpeg(image))
                if encoder.reads_text and self._wants_crops(embedding, stamp):
                    picture.crops = encoder.embed_crops(decode(message, _SIDE_FOR_CROPS))
                    self._cropped = stamp, embedding
            frame.set_result(Encoded(embedding, picture, named))
            return seconds
        except Exception as error:  # PyTorch's too, such as a GPU that is out of memory.
            self._failure = str(error), time.monotonic() + _RETRY_SECONDS
            self._thumbnail, self._still = None, False
            frame.set_exception(ValueError(str(error)))
            return 0.0

    def _wants_crops(self, embedding: Floats, stamp: int) -> bool:
        if self._cropped is None:
            return True
        period = max(_CROPS_PERIOD, self._worker.period(_CROP_DUTY) if self._worker else 0)
        then, view = self._cropped
        return abs(stamp - then) >= period and float(embedding @ view) < _NEW_VIEW


def check_model(layout: Mapping[str, Any], name: str) -> None:
    """ValueError if `name` is not the model that made the stored channel."""
    if name and layout.get("model", name) != name:
        model.model_for(layout, name)


def _rounded(embedding: Floats) -> Floats:
    """In 256ths, of which the file keeps a byte each. That leaves a cosine of 0.9995."""
    return np.asarray(np.rint(embedding * min(256, 127 / np.abs(embedding).max())) / 256)


class _Worker:
    """The one thread that encodes for all cameras. A download does not keep a process alive."""

    def __init__(self) -> None:
        self._jobs: queue.Queue[Callable[[], float]] = queue.Queue()
        self._seconds = 0.2
        threading.Thread(target=self._serve, name="encoding frames", daemon=True).start()

    @property
    def waiting(self) -> int:
        """The frames that are not done."""
        return self._jobs.unfinished_tasks

    def period(self, duty: float) -> int:
        """The time between images that takes this share of a core; longer while some wait."""
        return int(self._seconds * max(1, (self.waiting + 3) / 4) / duty * SECOND)

    def submit(self, job: Callable[[], float]) -> None:
        self._jobs.put(job)

    def _serve(self) -> None:
        while True:
            if seconds := self._jobs.get()():
                self._seconds += (seconds - self._seconds) / 4
            self._jobs.task_done()


_worker = cache(_Worker)
