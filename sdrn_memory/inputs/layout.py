"""What the memory has stored about one channel, and the checks that its meaning stays the same."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypedDict, cast

from sdrn_memory.core.channel import Channel
from sdrn_memory.inputs.camera import check_model
from sdrn_memory.inputs.encoders.encoder import Encoder
from sdrn_memory.inputs.encoders.fields import FieldError
from sdrn_memory.inputs.encoders.message_types import KNOWN_TYPES, PLAIN_TYPES, TF_POSE, quantity
from sdrn_memory.inputs.options import CAMERA, Source
from sdrn_memory.memory import Memory

_GO_ON = "restore that, or give the channel a new name: the old one is then retired, and recallable"


class Stored(TypedDict, total=False):
    """A channel's entry in `Memory.layouts`.

    Attributes:
        type: The type of its first messages.
        frame_id, child_frame_id: Their frames.
        frame: The frame that its values are in; "" for metres from a GPS origin.
        settings: Those that shape its values.
        columns: The path and size of each stretch of its values.
        facts: What its encoder keeps.
        support: How many messages have borne all this out, counted up to a few.
        mount: A lidar's x, y and yaw on the robot, and 1 if it is upside down.
    """

    type: str
    frame_id: str
    child_frame_id: str
    frame: str
    settings: dict[str, Any]
    columns: Sequence[list[Any]]
    facts: dict[str, Any]
    support: int
    mount: list[float]


class Layout:
    """ValueError at once if the settings give a stored channel another meaning.

    Attributes:
        stored: Empty until the channel's first messages have been adopted.
        last_type: The type of its messages when the memory was last used, or "".
    """

    def __init__(
        self, source: Source, memory: Memory, on_problem: Callable[[str, str], None]
    ) -> None:
        self.source, self.memory, self.on_problem = source, memory, on_problem
        stored = cast(Stored, memory.layouts.get(source.name, {}))
        self.last_type = stored.get("type", "")
        self.stored: Stored = stored if self.channel.size else {}  # Without values, no meaning.
        self._check_settings()

    @property
    def channel(self) -> Channel:
        """The channel as the network has it now."""
        return next(each for each in self.memory.network.channels if each.name == self.source.name)

    def update(self, **keys: Any) -> None:
        """Store these, and leave the other keys, such as a camera's model, as they are."""
        name = self.source.name
        stored = self.memory.layouts.get(name, {})
        if stored | keys != stored:
            self.memory.set_layout(name, stored | keys)
        self.stored = cast(Stored, stored | keys)

    def adopt(
        self,
        message_type: str,
        kind: str,
        columns: Sequence[list[Any]],
        resolution: Sequence[float],
        **keys: Any,
    ) -> None:
        """Declare and describe a new channel; FieldError unless a stored one is much the same."""
        channel, repeats = self.channel, len(self.source.reduce)
        self.check(message_type, kind, columns)
        if columns and channel.size is None:
            if channel.resolution is None and any(resolution):
                channel = replace(channel, resolution=list(resolution) * repeats)
            try:
                size = len(resolution) * repeats
                self.memory.declare(replace(channel, size=size, kind=self.source.kind or kind))
            except ValueError as error:
                raise FieldError(error) from None
        if not self.stored:
            settings = self._shaping_settings()
            self.update(type=message_type, frame_id="", settings=settings, columns=columns, **keys)

    def set_aside(self) -> str:
        """Start the channel afresh; gives the name under which the old one is retired."""
        kept_as = self.memory.set_aside(self.source.name)
        self.stored = {}
        return kept_as

    def check_frames(self, frame: str, child: str, frame_bound: bool) -> str:
        """ValueError for frames that may not be used; else a warning, or "". Empty ones pass."""
        source, stored = self.source, self.stored
        frame, child = frame.lstrip("/"), child.lstrip("/")  # ROS 1 wrote a leading slash.
        for key, given in (("frame_id", frame), ("child_frame_id", child)):
            if (pinned := getattr(source, key).lstrip("/")) and given != pinned:
                raise ValueError(f"its frame is {given!r}, but {key} is set to {pinned!r}")
        old, old_child = stored.get("frame_id") or frame, stored.get("child_frame_id") or child
        if child and child != old_child and not source.child_frame_id:
            raise ValueError(
                f"it is about {child!r}, but the memory's is about {old_child!r}: "
                "choose one with child_frame_id"
            )
        change = frame and frame != old and f"its frame is {frame!r}, but the memory's is {old!r}"
        if change and frame_bound:
            raise ValueError(f"{change}, and positions in two frames cannot be compared; {_GO_ON}")
        of_values = old if frame_bound else child or old
        if "origin" in stored.get("facts", {}):
            of_values = ""
        self.update(frame_id=old, child_frame_id=child or old_child, frame=of_values)
        return change or ""

    def check_tf(self, fixed: str, body: str) -> None:
        """ValueError if the stored poses are of other frames."""
        old = self.stored.get("frame_id") or fixed, self.stored.get("child_frame_id") or body
        if old != (fixed, body):
            self._refuse("tf", [fixed, body], list(old))

    def check(self, message_type: str, kind: str, columns: Sequence[list[Any]]) -> None:
        """FieldError unless such values measure the same, as Odometry, PoseStamped and TF do."""
        old_type, old = self.stored.get("type", message_type), self.stored.get("columns", ())
        is_bare = old and columns and {old_type, message_type} & PLAIN_TYPES.keys()
        is_alike = [quantity(path) for path, _ in old] == [quantity(path) for path, _ in columns]
        if not (old_type == message_type or is_bare or is_alike):
            raise FieldError(
                f"it is a {message_type}, but the memory was made from {old_type}; {_GO_ON}"
            )
        size, old_size = sum(n for _, n in columns) * len(self.source.reduce), self.channel.size
        if kind != CAMERA and old_size not in (None, size):
            raise FieldError(f"it gives {size} values, but the memory has {old_size}; {_GO_ON}")

    def suits(self, encoder: Encoder) -> bool:
        """Whether `check` lets its values pass."""
        try:
            self.check(encoder.context.type, encoder.kind, encoder.columns)
        except FieldError:
            return False
        return True

    def _shaping_settings(self) -> dict[str, Any]:
        source = self.source
        lists = {"fields": source.fields, "reduce": source.reduce, "joints": source.joints}
        return {key: each and list(each) for key, each in lists.items()} | {"bins": source.bins}

    def _check_settings(self) -> None:
        source, stored = self.source, self.stored
        try:
            check_model(stored, source.model)
        except ValueError as error:
            raise ValueError(f"channels.{source.name}.model: {error}") from None
        if source.kind and self.channel.size and source.kind != self.channel.kind:
            self._refuse("kind", source.kind, self.channel.kind)
        settings = stored.get("settings", {})
        for key, value in self._shaping_settings().items():
            if settings.get(key, value) != value and not self._means_the_same(key, value):
                self._refuse(key, value, settings[key])

    def _means_the_same(self, key: str, value: Any) -> bool:
        """Whether a changed setting only spells out, or leaves out, what the memory has anyway."""
        stored, facts = self.stored, self.stored.get("facts", {})
        if key == "bins":
            return "angle_span" not in facts
        if key == "joints":
            return value is None or list(facts.get("joints", {}).values())[:1] == [value]
        if key != "fields":
            return False
        usual = facts.get("fields") or KNOWN_TYPES.get(stored["type"], TF_POSE).fields
        spellings = [stored["settings"]["fields"] or usual, [path for path, _ in stored["columns"]]]
        return list(map(quantity, value or usual)) in [list(map(quantity, s)) for s in spellings]

    def _refuse(self, key: str, value: Any, old: Any) -> None:
        raise ValueError(
            f"channels.{self.source.name}.{key} is {value or 'unset'}, but the memory was "
            f"made with {old or 'it unset'}: {_GO_ON}"
        )
