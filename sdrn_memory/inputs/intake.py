"""One channel's way in: encodes its messages, watches their frames and keeps its counts."""

import copy
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from sdrn_memory.core.limits import LATEST, SECOND
from sdrn_memory.inputs.election import FIRM_SUPPORT, Candidate, Challenge, Message, elect, fits
from sdrn_memory.inputs.encoders.encoder import BAD_MESSAGE, Context, Encoder
from sdrn_memory.inputs.encoders.fields import FieldError, field_names
from sdrn_memory.inputs.encoders.message_types import PLAIN_TYPES, short_type
from sdrn_memory.inputs.encoders.registry import encoder_for
from sdrn_memory.inputs.layout import Layout, Stored
from sdrn_memory.inputs.options import CAMERA, WORDS, Vector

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
        self._early: list[Message] = []
        self._challenge = Challenge(partial(self._make, afresh=True))
        self._on_trial = "support" in layout.stored
        with suppress(FieldError):  # So that no sample waits for a camera's first message.
            known = short_type(self.source.type) or layout.last_type
            if (kind := encoder_for(self.source, known).kind) in (CAMERA, WORDS):
                self.kind = kind

    @property
    def waiting_since(self) -> int:
        return self._early[0].received if self._early else LATEST

    def take(self, message: Any, message_type: str, now: int) -> None:
        """Handle one message, received at `now`; None stands for one that was unreadable."""
        self.received += 1
        self.heard = now
        if message is None:
            self.reject(f"it cannot be decoded as {message_type}")
            return
        if self._on_trial and not self._early:
            self._try(Message(message, message_type, now))
        reader = self._readers.get(message_type)
        if reader is None or self._early:
            self._early.append(Message(message, message_type, now))
            self.settle(now)
        else:
            self._read(reader, message, now)

    def settle(self, now: int | None) -> None:
        """Make an encoder from the waiting messages, once they suffice."""
        early, waited = self._early, LATEST
        if now is not None and 0 < len(early) < _MAX_EARLY_MESSAGES:
            waited = now - early[0].received
        while early and not self.layout.stored:
            count = len(early)
            self._decide(waited)
            if not self.layout.stored and len(early) == count:
                return
        while early:
            each = early[0]
            try:
                if each.type not in self._readers:
                    if self._must_wait(each, waited):
                        return
                    self._adopt(Candidate(self._make(each), each))
            except BAD_MESSAGE as error:
                self._reject_early(0, error)
            else:
                del early[0]
                self._read(self._readers[each.type], each.message, each.received)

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
        # It stays so if the frames are refused, and no message has had good ones.
        self.misconfigured = all(each.frame is None for each in self._readers.values())
        if change := self.layout.check_frames(frame, child, reader.encoder.frame_bound):
            self.report(f"message on {self.topic} used although {change}")
        reader.frame, reader.child, self.misconfigured = frame, child, False
        if was_unknown:
            self._on_change()

    def _decide(self, waited: int) -> None:
        """Adopt a new channel's shape, if the early messages can decide it."""
        early = self._early
        try:
            if self._must_wait(early[-1], waited):
                return
            winner = elect(early, Candidate(self._make(early[-1]), early[-1]), self._make, waited)
            if winner is None:
                return
            encoder, support = winner.encoder, FIRM_SUPPORT
            if self.layout.channel.size is None and encoder.columns:
                support = min(max(winner.votes(early), 1), support)
            self._adopt(winner, facts=encoder.context.facts, support=support)
        except BAD_MESSAGE as error:
            self._reject_early(-1, error)
        else:
            self._on_trial = bool(encoder.columns)

    def _must_wait(self, example: Message, waited: int) -> bool:
        context = self._context(example, self.layout.stored)
        return waited < encoder_for(self.source, context.type).patience(context)

    def _make(self, example: Message, afresh: bool = False) -> Encoder:
        context = self._context(example, {} if afresh else self.layout.stored)
        return encoder_for(self.source, context.type)(context, example.message)

    def _context(self, example: Message, stored: Stored) -> Context:
        message_type = short_type(example.type)
        is_own_type = stored.get("type") == message_type
        facts = copy.deepcopy(stored.get("facts", {})) if is_own_type else {}

        def keep_facts() -> None:
            reader = self._readers.get(example.type)
            if reader and reader.encoder.context.facts is facts:
                self.layout.update(facts=facts)

        return Context(
            source=self.source,
            type=message_type,
            early=[each.message for each in self._early or [example] if each.type == example.type],
            facts=facts,
            layout=dict(stored) if is_own_type or "model" in stored else {},
            keep_facts=keep_facts,
            report=self.report,
            now=lambda: self.heard or 0,
            timeout=self._timeout,
            live=self._live,
        )

    def _adopt(self, candidate: Candidate, **keys: Any) -> None:
        encoder, example = candidate
        message_type = encoder.context.type
        self.layout.adopt(message_type, encoder.kind, encoder.columns, encoder.resolution, **keys)
        self._readers[example.type] = _Reader(encoder, example.message)
        self.is_plain, self.misconfigured = message_type in PLAIN_TYPES, False
        self.kind = self.layout.channel.kind if encoder.columns else encoder.kind
        if self.kind == WORDS and not self.rejected:
            self.problem = ""  # It was missed, but words are due only now and then.
        self._on_change()

    def _reject_early(self, index: int, error: Exception) -> None:
        """A fault of the settings is one of all waiting messages of that type."""
        early, count = self._early, len(self._early)
        message_type = early.pop(index).type
        if isinstance(error, FieldError):
            early[:] = [each for each in early if each.type != message_type]
        self.misconfigured = isinstance(error, FieldError) and not self._readers
        self.reject(error, count - len(early))

    def _try(self, each: Message) -> None:
        """Count a message for or against a shape that few have borne out, or that is partial."""
        stored, reader = self.layout.stored, self._readers.get(each.type)
        support = stored["support"]
        try:
            if support >= FIRM_SUPPORT:
                self._on_trial = not reader or reader.encoder.is_partial
                is_borne_out = not (reader and reader.encoder.has_more(each.message))
            else:
                encoder = reader.encoder if reader else self._make(each)
                is_borne_out = self.layout.suits(encoder) and fits(
                    encoder, stored["frame_id"], each
                )
                self.layout.update(support=support + is_borne_out)
            is_overturned = not is_borne_out and self._challenge.wins(each, support)
        except BAD_MESSAGE:
            return
        if is_borne_out:
            self._challenge.end()
        elif is_overturned and self.layout.memory.learning:
            self._start_afresh()

    def _start_afresh(self) -> None:
        self._on_trial = False
        try:
            kept_as = self.layout.set_aside()
        except ValueError as error:  # As at the limit of channels.
            self.report(f"the channel cannot start afresh: {error}")
            return
        self.report(
            f"the first messages on {self.topic} were unlike those that follow, so the channel "
            f"starts afresh; what they gave is kept as {kept_as}"
        )
        self._readers = {}
        self._challenge.end()
