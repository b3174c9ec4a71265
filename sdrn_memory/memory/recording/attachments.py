"""The words and pictures of events, until they are saved."""

import zlib
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.limits import SECOND

MAX_PHRASE_LENGTH = 10_000
MAX_PICTURE_BYTES = 1 << 20
SKETCH_SIZE = 128

# New words join an event that is younger than this, and end an older one so that their time is
# known. A detector that flickers then makes few events.
_FRESH = 5 * SECOND
_REMEMBERED_EVENTS = 16
_STEPS = 96  # Four crops of 768 values then deflate to half a page of the file.


class Keyframe(bytes):
    """A JPEG that comes with the embeddings of some crops of it, a row each."""

    crops: Floats | None = None


class Picture(NamedTuple):
    """What is stored of a frame. Vectors are signed bytes, since only their direction counts.

    Attributes:
        jpeg: Empty if the event has its picture already, and this only brings the crops.
        sketch: A short stand-in for the frame's embedding, by which like views are found.
        crops: The crops' vectors, end to end and deflated; or empty.
    """

    channel: str
    jpeg: bytes
    sketch: bytes
    crops: bytes


class Attachment(NamedTuple):
    """What one sample added to an event."""

    event: int
    words: tuple[str, ...]
    pictures: tuple[Picture, ...]


def phrases(words: Iterable[str] | str) -> tuple[str, ...]:
    """One text or several, less the blank and the repeated; or a ValueError."""
    several = [words] if isinstance(words, str) or not isinstance(words, Iterable) else words
    return tuple(dict.fromkeys(filter(None, map(checked_phrase, several))))


def checked_phrase(text: object) -> str:
    """The text without space around it, or a ValueError."""
    if not isinstance(text, str):
        raise ValueError(f"words must be text, not {text!r:.40}")
    if len(text) > MAX_PHRASE_LENGTH:
        raise ValueError(f"the text has {len(text)} characters; the limit is {MAX_PHRASE_LENGTH}")
    return text.encode(errors="replace").decode().replace("\0", " ").strip()


def checked(
    words: Iterable[str] | str, pictures: Mapping[str, bytes] | None, sample: Mapping[str, Any]
) -> tuple[tuple[str, ...], Mapping[str, bytes]]:
    """A sample's phrases and its pictures; or a ValueError."""
    if pictures is not None and not isinstance(pictures, Mapping):
        raise ValueError(f"pictures map channel names to JPEGs; got {type(pictures).__name__}")
    for channel, jpeg in (pictures or {}).items():
        if sample.get(channel) is None:
            raise ValueError(f"the sample has a picture for {channel!r:.60}, but no values")
        if not isinstance(jpeg, bytes) or not jpeg.startswith(b"\xff\xd8"):
            raise ValueError(f"the picture for {channel!r} must be the bytes of a JPEG")
        if len(jpeg) > MAX_PICTURE_BYTES:
            raise ValueError(f"the picture for {channel!r} is over {MAX_PICTURE_BYTES} bytes")
    return phrases(words), pictures or {}


class Attachments:
    """Gives an event each phrase once, and the first picture and crops of each camera."""

    def __init__(self) -> None:
        self.backlog_bytes = 0
        self._unsaved: list[Attachment] = []
        self._latest: dict[int, tuple[set[str], dict[str, bool]]] = {}

    def is_news(self, event: int, age: int, words: tuple[str, ...]) -> bool:
        """Whether the words should end the event in progress, which began `age` ns ago."""
        return age > _FRESH and not set(words).issubset(self.words_of(event))

    def add(
        self,
        event: int,
        words: tuple[str, ...],
        pictures: Mapping[str, bytes] | None = None,
        sample: Mapping[str, Any] | None = None,
    ) -> None:
        """Attach what the event does not have yet."""
        known, cameras = self._latest.setdefault(event, (set(), {}))
        if len(self._latest) > _REMEMBERED_EVENTS:
            del self._latest[next(iter(self._latest))]
        words = tuple(phrase for phrase in words if phrase not in known)
        taken = []
        for channel, jpeg in (pictures or {}).items():
            crops = getattr(jpeg, "crops", None)
            if sample and channel not in cameras:
                taken.append(
                    Picture(channel, bytes(jpeg), _sketch(sample[channel]), _packed(crops))
                )
            elif crops is not None and not cameras[channel]:
                taken.append(Picture(channel, b"", b"", _packed(crops)))
        if words or taken:
            known.update(words)
            cameras.update((picture.channel, bool(picture.crops)) for picture in taken)
            self._unsaved.append(Attachment(event, words, tuple(taken)))
            self.backlog_bytes += _size(self._unsaved[-1])

    def words_of(self, event: int) -> tuple[str, ...]:
        """The words of the event in progress, or of one that has just ended."""
        return tuple(sorted(self._latest[event][0])) if event in self._latest else ()

    def has_picture(self, event: int) -> bool:
        """Like `words_of`."""
        return event in self._latest and bool(self._latest[event][1])

    def unsaved(self) -> tuple[Attachment, ...]:
        """What the file does not have yet, oldest first."""
        return tuple(self._unsaved)

    def drop(self, events: set[int]) -> None:
        """Discard what is unsaved of these events. No batch may be on its way to the file."""
        self._unsaved = [each for each in self._unsaved if each.event not in events]
        self._latest = {key: each for key, each in self._latest.items() if key not in events}
        self.backlog_bytes = sum(map(_size, self._unsaved))

    def saved(self, unsaved: tuple[Attachment, ...]) -> None:
        """Let go of what is now on disk."""
        del self._unsaved[: len(unsaved)]
        self.backlog_bytes -= sum(map(_size, unsaved))


def _size(attachment: Attachment) -> int:
    pictures = sum(len(each.jpeg) + len(each.crops) for each in attachment.pictures)
    return pictures + sum(map(len, attachment.words))


def _bytes(vectors: Floats) -> bytes:
    return np.rint(vectors * _STEPS / (np.abs(vectors).max() or 1)).astype(np.int8).tobytes()


def _packed(crops: Floats | None) -> bytes:
    return b"" if crops is None else zlib.compress(_bytes(crops))


def _sketch(values: Any) -> bytes:
    """A random projection, which keeps cosines (Johnson and Lindenstrauss)."""
    vector = np.atleast_1d(np.asarray(values, np.float64))
    return _bytes(vector @ _projection(len(vector)))


@cache
def _projection(size: int) -> Floats:
    # Sketches are stored, and only the legacy generator's stream is frozen.
    return np.random.RandomState(0).standard_normal((size, SKETCH_SIZE))
