"""One channel's door: converts its messages, watches their frame and keeps its counts."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from sdrn_memory.core.limits import SECOND
from sdrn_memory.inputs.encoders.converter import Converter
from sdrn_memory.inputs.encoders.fields import FieldError, field_names
from sdrn_memory.inputs.encoders.message_types import PLAIN_TYPES, short_type
from sdrn_memory.inputs.options import Source, Vector
from sdrn_memory.memory import Memory

BAD_MESSAGE = (ValueError, TypeError, AttributeError, LookupError, ArithmeticError)
_JOINT_ROLL_CALL = SECOND
_MAX_EARLY_MESSAGES = 10_000
_SHAPING_SETTINGS = ("fields", "reduce", "joints", "bins")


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
        misconfigured: Whether no vector was ever made because the settings do not suit the type.
        frame_id: The frame of its vectors.
        silent: Whether samples are being made without waiting for it.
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
    """`take` passes (stamp or None, time received, vector) on to `deliver`, or counts a fault."""

    def __init__(
        self,
        source: Source,
        memory: Memory,
        deliver: Callable[[int | None, int, Vector], None],
        on_problem: Callable[[str, str], None] | None,
    ) -> None:
        self.source, self.deliver = source, deliver
        self.received = self.rejected = 0
        self.heard: int | None = None
        self.rejected_at: int | None = None
        self.problem = ""
        self.misconfigured = self.is_plain = False
        self._memory, self._on_problem = memory, on_problem
        self._layout = dict(memory.layouts.get(source.name, {}))
        self.frame_id: str = self._layout.get("frame_id", "")
        self._converter: Converter | None = None
        self._has_header = False
        self._good_frame: str | None = None
        self._type = ""
        self._early: list[tuple[Any, int]] = []
        self._check_settings()

    def take(self, message: Any, message_type: str, now: int) -> None:
        """Handle one message, received at `now`; None stands for one that was unreadable."""
        self.received += 1
        self.heard = now
        converter = self._converter
        if message is None:
            self._reject(ValueError(f"it cannot be decoded as {message_type}"), 1)
            return
        if converter is None:
            self._type = short_type(message_type)
            self._early.append((message, now))
            self.settle(now)
            return
        stamp = None
        try:
            if self._has_header:
                header = message.header
                if header.frame_id != self._good_frame:
                    self._check_frame(header.frame_id, converter.is_place)
                time = header.stamp
                stamp = time.sec * SECOND + time.nanosec
            vector = converter.convert(message)
        except BAD_MESSAGE as error:
            self._reject(error, 1)
        else:
            self.deliver(stamp, now, vector)

    def settle(self, now: int | None) -> None:
        """Make the converter from the first messages, once they suffice or `now` is None."""
        if not self._early:
            return
        early = self._early
        try:
            if now is not None and self._expects_more_joints(now):
                return
            self._converter = self._begin([message for message, _ in early])
        except BAD_MESSAGE as error:
            self._early = []
            self.misconfigured = isinstance(error, FieldError)
            self._reject(error, len(early))
            return
        self._early, self.misconfigured = [], False
        self.received -= len(early)
        for message, received in early:
            self.take(message, self._type, received)

    def report(self, problem: str) -> None:
        """Remember a problem and tell the listener."""
        self.problem = problem
        if self._on_problem:
            self._on_problem(self.source.name, problem)

    def _reject(self, error: Exception, count: int) -> None:
        self.rejected += count
        self.rejected_at = self.heard
        self.report(f"message on {self.source.topic} skipped: {error}")

    def _expects_more_joints(self, now: int) -> bool:
        """Several publishers may each know some joints, so the first message is not enough."""
        if self._type != "sensor_msgs/JointState" or len(self._early) >= _MAX_EARLY_MESSAGES:
            return False
        stored = self._layout.get("facts", {}).get("joints", {}).values()
        wanted = {name for names in stored for name in names} or set(self.source.joints or ())
        if wanted and wanted <= {name for state, _ in self._early for name in state.name}:
            return False
        patience = 5 * _JOINT_ROLL_CALL if wanted else _JOINT_ROLL_CALL
        return now - self._early[0][1] < patience

    def _begin(self, early: list[Any]) -> Converter:
        same_type = self._layout.get("type") == self._type
        facts = copy.deepcopy(self._layout.get("facts", {})) if same_type else {}
        converter = Converter(self.source, self._type, early, facts, self.report)
        self.is_plain = self._type in PLAIN_TYPES
        self._has_header = "stamp" in field_names(getattr(early[0], "header", None))
        self._check_columns(converter)
        frame_id = early[0].header.frame_id if self._has_header else None
        if frame_id is not None:
            self._check_frame(frame_id, converter.is_place)
        self._declare(converter)
        if not self._layout:
            self.frame_id = (frame_id or "").lstrip("/")
            self._layout = {
                "type": self._type,
                "frame_id": self.frame_id,
                "settings": self._shaping_settings(),
                "columns": converter.columns,
                "facts": facts,
            }
            self._memory.set_layout(self.source.name, self._layout)
        return converter

    def _declare(self, converter: Converter) -> None:
        name, repeats = self.source.name, len(self.source.reduce)
        channel = next(each for each in self._memory.network.channels if each.name == name)
        size = converter.size * repeats
        if channel.size is None:
            default = converter.resolution * repeats if any(converter.resolution) else None
            resolution = default if channel.resolution is None else channel.resolution
            try:
                self._memory.declare(replace(channel, size=size, resolution=resolution))
            except ValueError as error:
                raise FieldError(error) from None
        elif channel.size != size:
            raise FieldError(f"it gives {size} values, but the memory has {channel.size}")

    def _check_frame(self, frame_id: str, is_place: bool) -> None:
        # ROS 1 wrote frames with a leading slash.
        frame, pinned = frame_id.lstrip("/"), self.source.frame_id.lstrip("/")
        if pinned and frame != pinned:
            raise ValueError(f"its frame is {frame!r}, but frame_id is set to {pinned!r}")
        if self._layout and frame != self.frame_id:
            change = f"its frame is {frame!r}, but the memory's is {self.frame_id!r}"
            if is_place:
                raise ValueError(f"{change}, and positions in two frames cannot be compared")
            self.report(f"message on {self.source.topic} used although {change}")
        self._good_frame = frame_id

    def _check_columns(self, converter: Converter) -> None:
        """Another type will do if it measures the same, as PoseStamped and Odometry do."""
        stored_type = self._layout.get("type", self._type)
        if stored_type == self._type or self.is_plain or stored_type in PLAIN_TYPES:
            return
        old, new = (
            [path.split(".")[-2:][-1 if size > 1 else 0] for path, size in columns]
            for columns in (self._layout["columns"], converter.columns)
        )
        if old != new:
            raise FieldError(f"it is a {self._type}, but the memory was made from {stored_type}")

    def _shaping_settings(self) -> dict[str, Any]:
        values = {key: getattr(self.source, key) for key in _SHAPING_SETTINGS}
        return {
            key: list(each) if isinstance(each, tuple) else each for key, each in values.items()
        }

    def _check_settings(self) -> None:
        stored = self._layout.get("settings", {})
        for key, value in self._shaping_settings().items():
            if stored.get(key, value) != value:
                raise ValueError(
                    f"channels.{self.source.name}.{key} is {value or 'unset'}, but the memory was "
                    f"made with {stored[key] or 'it unset'}: restore it, or start a new memory"
                )
