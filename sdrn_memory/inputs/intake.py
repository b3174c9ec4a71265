"""One channel's way in: encodes its messages, watches their frames and keeps its counts."""

import copy
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

from sdrn_memory.core.limits import LATEST, SECOND
from sdrn_memory.inputs.encoders.encoder import Context, Encoder
from sdrn_memory.inputs.encoders.fields import FieldError, field_names
from sdrn_memory.inputs.encoders.message_types import PLAIN_TYPES, short_type
from sdrn_memory.inputs.encoders.registry import encoder_for
from sdrn_memory.inputs.layout import Layout
from sdrn_memory.inputs.options import CAMERA, WORDS, Vector

BAD_MESSAGE = (ValueError, TypeError, AttributeError, LookupError, ArithmeticError)
# A new channel's shape is decided by this many like messages, or by those of its first second.
_QUORUM = 3
_FIRST_SECOND = SECOND
# Until this many messages have borne it out, `_QUORUM` times as many in a row overturn it.
_FIRM_SUPPORT = 5
_MAX_EARLY_MESSAGES = 10_000


@dataclass(frozen=True)
class ChannelStatus:
    """How a channel is doing.

    Attributes:
        received: Messages, good and bad.
        rejected: Messages that gave no vector.
        dropped: Good messages that reached no sample: too late, too old or too many.
        rate: Messages a second, lately.
        age: Seconds since the last message; None before the first.
        problem: The last thing that went wrong, or "".
        misconfigured: Whether no vector is made because the settings do not suit the messages.
        frame_id: The frame of its vectors.
        silent: Whether samples are being made without it.
        notice: Why the present map was begun, or "".
    """

    received: int
    rejected: int
    dropped: int
    rate: float
    age: float | None
    problem: str
    misconfigured: bool
    frame_id: str
    silent: bool
    notice: str = ""


class Intake:
    """Passes (stamp or None, time received, value) on to `deliver`, or counts a fault.

    Attributes:
        kind: What it delivers: the channel's kind, or TF, CAMERA or WORDS; "" while unknown.
        is_plain: Whether its messages are bare numbers.
        waiting_since: When the oldest message that it has not passed on was received.
    """

    deliver: Callable[[int | None, int, Vector], None]

    def __init__(self, layout: Layout) -> None:
        self.layout, self.source, self.topic = layout, layout.source, layout.source.topic
        self.received = self.rejected = 0
        self.heard: int | None = None
        self.rejected_at: int | None = None
        self.problem = self.kind = ""
        self.misconfigured = self.is_plain = False

    @property
    def waiting_since(self) -> int:
        return LATEST

    def settle(self, now: int | None) -> None:
        """Let time pass; None means that no more messages will come."""

    def why_silent(self, now: int, timeout: int) -> str:
        """Why it gives no values, or ""."""
        if self.heard is None:
            return f"nothing has arrived on {self.topic}"
        if now - self.heard > timeout:
            return f"nothing on {self.topic} for {(now - self.heard) / SECOND:.0f} s"
        return self.problem if self.rejected_at == self.heard else ""

    def report(self, problem: str) -> None:
        """Remember a problem and tell the listener."""
        self.problem = problem
        self.layout.on_problem(self.source.name, problem)

    def reject(self, why: object, count: int = 1) -> None:
        """Count messages that gave no value."""
        self.rejected += count
        self.rejected_at = self.heard
        self.report(f"message on {self.topic} skipped: {why}")


class _Message(NamedTuple):
    message: Any
    type: str
    received: int


class _Reader:
    """The encoder for one of a topic's types, and the frames that it last found good."""

    def __init__(self, encoder: Encoder, example: Any) -> None:
        self.encoder, self.encode = encoder, encoder.encode
        self.has_header = "stamp" in field_names(getattr(example, "header", None))
        self.has_child = "child_frame_id" in field_names(example)
        self.frame: str | None = None
        self.child = ""


class TopicIntake(Intake):
    """Reads a topic. Its first messages decide the channel's shape, but not for ever.

    `on_change` is told when the channel's kind or frame has become known.
    """

    def __init__(
        self, layout: Layout, timeout: int, live: bool, on_change: Callable[[], None]
    ) -> None:
        super().__init__(layout)
        self._timeout, self._live, self._on_change = timeout, live, on_change
        self._readers: dict[str, _Reader] = {}
        self._early: list[_Message] = []
        self._rival: Encoder | None = None
        self._rival_votes = 0
        self._on_trial = "support" in layout.stored
        with suppress(FieldError):  # So that no sample waits for a camera's first message.
            known = short_type(self.source.type) or layout.stored.get("type", "")
            if (kind := encoder_for(self.source, known).kind) in (CAMERA, WORDS):
                self.kind = kind

    @property
    def waiting_since(self) -> int:
        return self._early[0].received if self._early else LATEST

    def take(self, message: Any, message_type: str, now: int) -> None:
        """Handle one message, received at `now`; None stands for one that was unreadable."""
        self.received += 1
        self.heard = now
        reader = self._readers.get(message_type)
        if message is None:
            self.reject(f"it cannot be decoded as {message_type}")
        elif (
            self._on_trial
            and not self._early
            and self._overturns(_Message(message, message_type, now))
        ):
            self._start_afresh(_Message(message, message_type, now))
        elif reader is None or self._early:
            self._early.append(_Message(message, message_type, now))
            self.settle(now)
        else:
            self._read(reader, message, now)

    def settle(self, now: int | None) -> None:
        """Make an encoder from the waiting messages, once they suffice."""
        early = self._early
        if not early:
            return
        is_last_chance = now is None or len(early) >= _MAX_EARLY_MESSAGES
        waited = None if is_last_chance else cast(int, now) - early[0].received
        while not self.layout.stored:
            count = len(early)
            if not self._decide(waited) and len(early) in (0, count):
                return
        while early:
            message, message_type, received = early[0]
            try:
                if message_type not in self._readers:
                    encoder = self._make(early[0], waited)
                    if encoder is None:
                        return
                    self._adopt(encoder, early[0])
            except BAD_MESSAGE as error:
                self._reject_early(0, error)
            else:
                del early[0]
                self._read(self._readers[message_type], message, received)

    def _read(self, reader: _Reader, message: Any, received: int) -> None:
        stamp = None
        try:
            if reader.has_header:
                header = message.header
                if header.frame_id != reader.frame or (
                    reader.has_child and message.child_frame_id != reader.child
                ):
                    self._check_frames(reader, message)
                stamp = header.stamp.sec * SECOND + header.stamp.nanosec
            value = reader.encode(message)
        except BAD_MESSAGE as error:
            self.reject(error)
        else:
            if value is not None:
                self.deliver(stamp, received, value)

    def _check_frames(self, reader: _Reader, message: Any) -> None:
        frame, child = message.header.frame_id, message.child_frame_id if reader.has_child else ""
        was_unknown = not self.layout.stored.get("frame_id")
        if change := self.layout.check_frames(frame, child, reader.encoder.frame_bound):
            self.report(f"message on {self.topic} used although {change}")
        reader.frame, reader.child = frame, child
        if was_unknown:
            self._on_change()

    def _decide(self, waited: int | None) -> bool:
        """Adopt a new channel's shape, if the latest messages agree on it or time is up."""
        early = self._early
        try:
            encoder = self._make(early[-1], waited)
        except BAD_MESSAGE as error:
            self._reject_early(-1, error)
            return False
        if encoder is None:
            return False
        example = early[-1]
        if encoder.is_guess:
            latest = early[-_QUORUM:]
            agreed = self._votes(encoder, latest) == _QUORUM and not encoder.is_partial
            if not agreed and waited is not None and waited < _FIRST_SECOND:
                return False
            # Of the messages that would decide alike, the first gives the origin and the like.
            candidates = [(self._make(each, None), each) for each in early[:_QUORUM] + latest]
            encoder, example = max(
                cast(list[tuple[Encoder, _Message]], candidates),
                key=lambda each: self._votes(each[0], latest if agreed else early),
            )
        support = _FIRM_SUPPORT
        if self.layout.channel.size is None and encoder.columns:
            support = min(max(self._votes(encoder, early[-100:]), 1), support)
        try:
            self._adopt(encoder, example, facts=encoder.context.facts, support=support)
        except BAD_MESSAGE as error:
            self._reject_early(-1, error)
            return False
        self._on_trial = bool(encoder.columns)
        return True

    def _votes(self, encoder: Encoder, messages: list[_Message]) -> int:
        votes = 0
        for each in messages:
            with suppress(*BAD_MESSAGE):
                votes += short_type(each.type) == encoder.context.type and encoder.fits(
                    each.message
                )
        return votes

    def _make(self, example: _Message, waited: int | None, afresh: bool = False) -> Encoder | None:
        """None if the encoder wants to see more messages first."""
        message_type = short_type(example.type)
        stored = {} if afresh else dict(self.layout.stored)
        is_own_type = stored.get("type") == message_type
        facts = copy.deepcopy(self.layout.stored.get("facts", {})) if is_own_type else {}

        def keep_facts() -> None:
            reader = self._readers.get(example.type)
            if reader and reader.encoder.context.facts is facts:
                self.layout.update(facts=facts)

        early = [each.message for each in self._early or [example] if each.type == example.type]
        context = Context(
            self.source,
            message_type,
            early,
            facts,
            stored if is_own_type or "model" in stored else {},
            keep_facts,
            self.report,
            lambda: self.heard or 0,
            self._timeout,
            self._live,
        )
        encoder_type = encoder_for(self.source, message_type)
        if waited is not None and waited < encoder_type.patience(context):
            return None
        return encoder_type(context, example.message)

    def _adopt(self, encoder: Encoder, example: _Message, **keys: Any) -> None:
        message_type = encoder.context.type
        self.layout.adopt(message_type, encoder.kind, encoder.columns, encoder.resolution, **keys)
        self._readers[example.type] = _Reader(encoder, example.message)
        self.is_plain, self.misconfigured = message_type in PLAIN_TYPES, False
        self.kind = self.layout.channel.kind if encoder.columns else encoder.kind
        self._on_change()

    def _reject_early(self, index: int, error: Exception) -> None:
        """A fault of the settings is one of all waiting messages of that type."""
        early, count = self._early, len(self._early)
        message_type = early.pop(index).type
        if isinstance(error, FieldError):
            early[:] = [each for each in early if each.type != message_type]
        self.misconfigured = isinstance(error, FieldError) and not self._readers
        self.reject(error, count - len(early))

    def _overturns(self, each: _Message) -> bool:
        """Count a message for or against a shape that few have borne out, or that is partial."""
        support, reader = self.layout.stored["support"], self._readers.get(each.type)
        is_firm = support >= _FIRM_SUPPORT
        try:
            if is_firm:
                self._on_trial = not reader or reader.encoder.is_partial
                fits = not (reader and reader.encoder.has_more(each.message))
            else:
                fits = reader.encoder.fits(each.message) if reader else self._is_alike(each)
            if fits:
                self._rival = None
            elif self._rival and self._votes(self._rival, [each]):
                self._rival_votes += 1
            else:
                self._rival, self._rival_votes = self._make(each, None, afresh=True), 1
        except BAD_MESSAGE:
            return False
        if fits and not is_firm:
            self.layout.update(support=support + 1)
        return not fits and self._rival_votes >= _QUORUM * support and self.layout.memory.learning

    def _is_alike(self, each: _Message) -> bool:
        encoder = cast(Encoder, self._make(each, None))
        try:
            self.layout.check(encoder.context.type, encoder.kind, encoder.columns)
        except FieldError:
            return False
        return encoder.fits(each.message)

    def _start_afresh(self, first: _Message) -> None:
        kept_as = self.layout.set_aside()
        self.report(
            f"the first messages on {self.topic} were unlike those that follow, so the channel "
            f"starts afresh; what they gave is kept as {kept_as}"
        )
        self._readers, self._early, self._rival, self._on_trial = {}, [first], None, False
        self.settle(first.received)
