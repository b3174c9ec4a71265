"""How messages decide a new channel's shape: by a vote, which later messages can overturn."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from sdrn_memory.core.limits import SECOND
from sdrn_memory.inputs.encoders.encoder import BAD_MESSAGE, Encoder
from sdrn_memory.inputs.encoders.message_types import short_type

QUORUM = 3
FIRM_SUPPORT = 5
_LONGEST_VOTE = SECOND
_VOTES_COUNTED = 100


class Message(NamedTuple):
    """A message, its type's name, and when it was received."""

    message: Any
    type: str
    received: int

    @property
    def frame(self) -> str:
        """Its header's frame, or ""."""
        return str(getattr(getattr(self.message, "header", None), "frame_id", "")).lstrip("/")


class Candidate(NamedTuple):
    """An encoder, and the message that it was made from."""

    encoder: Encoder
    example: Message

    def votes(self, messages: Sequence[Message]) -> int:
        """How many of the latest of these would have decided the same."""
        encoder, votes = self.encoder, 0
        for each in messages[-_VOTES_COUNTED:]:
            if short_type(each.type) == encoder.context.type:
                with suppress(*BAD_MESSAGE):
                    votes += fits(encoder, self.example.frame, each)
        return votes


def fits(encoder: Encoder, frame: str, each: Message) -> bool:
    """Whether a message bears out an encoder's shape and its frame. An empty frame suits any."""
    is_elsewhere = encoder.frame_bound and frame and each.frame not in ("", frame)
    return not is_elsewhere and encoder.fits(each.message)


def elect(
    early: Sequence[Message], latest: Candidate, make: Callable[[Message], Encoder], waited: int
) -> Candidate | None:
    """The winner once the latest messages agree, or after a second; until then, None."""
    if not latest.encoder.is_guess:
        return latest
    last = early[-QUORUM:]
    agreed = latest.votes(last) == QUORUM and not latest.encoder.is_partial
    if not agreed and waited < _LONGEST_VOTE:
        return None
    # Of those that would decide alike the first wins, and gives an origin or a field of view.
    candidates = [Candidate(make(each), each) for each in (*early[:QUORUM], *last)]
    return max(candidates, key=lambda each: each.votes(last if agreed else early))


class Challenge:
    """A run of like messages that do not fit the channel."""

    def __init__(self, make: Callable[[Message], Encoder]) -> None:
        self._make = make
        self._rival: Candidate | None = None
        self._votes = 0

    def end(self) -> None:
        """A message has fitted."""
        self._rival = None

    def wins(self, misfit: Message, support: int) -> bool:
        """Count one more; gives whether the run now far outnumbers the channel's support."""
        if self._rival and self._rival.votes([misfit]):
            self._votes += 1
        else:
            self._rival, self._votes = Candidate(self._make(misfit), misfit), 1
        return self._votes >= QUORUM * support
