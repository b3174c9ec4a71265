"""A channel whose value is one frame's pose in another, at whatever time a sample is made."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from sdrn_memory.core.limits import SECOND
from sdrn_memory.inputs.encoders.message_types import TF_POSE, kind_of, quantity
from sdrn_memory.inputs.intake import Intake
from sdrn_memory.inputs.layout import Layout
from sdrn_memory.inputs.options import TF, Sampling, Vector
from sdrn_memory.inputs.tf.buffer import Chain, Link, TransformBuffer
from sdrn_memory.inputs.topics import TF_TYPE

# Where each field lies among a position, the body's x and y axes, and the heading.
_VALUES = {
    "position.x": [0],
    "position.y": [1],
    "position.z": [2],
    "orientation": [3, 4, 5, 6, 7, 8],
    "orientation.yaw": [9, 10],
}
_FRAMES_LISTED = 12


class PoseHistory(NamedTuple):
    """The poses along a chain from `since` on. `stamp` is the newest when this was made."""

    chain: Chain
    stamp: int | None
    since: int
    longest_gap: int
    picks: list[int]
    is_constant: bool

    def after(self, nanoseconds: int) -> Vector | None:
        """The channel's values that long after `stamp`, or before it; None if they are unknown."""
        stamp = (self.stamp or 0) + nanoseconds
        if self.stamp is not None and stamp < self.since:
            return None
        if (pose := self.chain.at(stamp, self.longest_gap)) is None:
            return None
        forward, left, _, position = pose[:3].T.tolist()
        yaw = math.atan2(forward[1], forward[0])
        values = (*position, *forward, *left, math.cos(yaw), math.sin(yaw))
        return tuple([values[index] for index in self.picks])


class TfIntake(Intake):
    """Delivers a `PoseHistory` whenever every link of the chain has got further in time."""

    def __init__(
        self,
        layout: Layout,
        sampling: Sampling,
        buffer: TransformBuffer,
        on_change: Callable[[], None],
    ) -> None:
        super().__init__(layout)
        source = layout.source
        self._fixed, self._body = (frame.lstrip("/") for frame in source.tf or ())
        self.topic = f"TF from {self._fixed} to {self._body}"
        self._buffer, self._sampling = buffer, sampling
        self._revision = -1
        self._chain: Chain | None = None
        self._stamp: int | None = None
        self._since: int | None = None
        self._progressed: int | None = None
        self._complained = self._has_delivered = self._is_constant = False
        self._moving: list[Link] = []
        self._on_change = on_change
        self._paths = _paths(source.name, source.fields or TF_POSE.fields)
        self._columns = [[path, len(_VALUES[path])] for path in self._paths]
        self._picks = [index for path in self._paths for index in _VALUES[path]]
        self.kind = TF
        layout.check_tf(self._fixed, self._body)
        try:
            layout.check(TF_TYPE, TF, self._columns)
            replace(layout.channel, size=len(self._picks))
        except ValueError as error:
            raise ValueError(f"channels.{source.name}.tf: {error}") from None

    def update(self, now: int, faults: list[tuple[str, str]], static: bool) -> None:
        """Follow the buffer, which has taken a message and refused the `faults` in it."""
        self.received += 1
        self.heard = now
        if self._progressed is None:
            self._progressed = now
        for child, fault in faults:
            if self._chain is None or not child or child in self._buffer.in_use:
                self.reject(fault)
        is_new = self._revision != self._buffer.revision and self._find_chain()
        if self._chain is None:
            return
        stamp = min([link.stamps[-1] for link in self._moving], default=None)
        if stamp == self._stamp and not (is_new and stamp is None):
            return
        if self._since is None:
            # AMCL dates its link ahead, and means it to hold from the present until then.
            self._since = min(max((link.stamps[0] for link in self._moving), default=0), stamp or 0)
        self._stamp, self._progressed = stamp, now
        if not self._has_delivered:
            self._adopt()
        self._has_delivered, self.misconfigured = True, False
        self._is_constant = stamp is None and static
        gap = self._sampling.wait_ns
        history = PoseHistory(self._chain, stamp, self._since, gap, self._picks, self._is_constant)
        self.deliver(stamp, now, history)

    def settle(self, now: int | None) -> None:
        """Name the link that is missing or late."""
        if now is None and not self._has_delivered:
            self.misconfigured = True
            super().report(self._missing_link())
        elif self.heard is not None and not self._is_constant:
            is_stuck = self.heard - (self._progressed or 0) > self._sampling.timeout_ns
            is_faulty = is_stuck or self._spread() > self._sampling.wait_ns
            if is_faulty and not self._complained:
                super().report(self._missing_link())
            self._complained = is_faulty

    def report(self, problem: str) -> None:
        super().report(f"{problem}: {self._missing_link()}" if "silent" in problem else problem)

    def why_silent(self, now: int, timeout: int) -> str:
        is_stuck = self._progressed is None or now - self._progressed > timeout
        return self._missing_link() if is_stuck and not self._is_constant else ""

    def _adopt(self) -> None:
        """Not before the first pose, or a misspelt frame would be the memory's for ever."""
        kind = kind_of(TF_POSE.kind, self._paths, self.source.reduce)
        resolution = [TF_POSE.resolution(path) for path in self._paths for _ in _VALUES[path]]
        self.layout.adopt(TF_TYPE, kind, self._columns, resolution)
        self.layout.update(frame_id=self._fixed, frame=self._fixed, child_frame_id=self._body)
        self._on_change()

    def _missing_link(self) -> str:
        buffer, fixed, body = self._buffer, self._fixed, self._body
        if self._moving:
            link = min(self._moving, key=lambda each: each.stamps[-1])
            behind = f", {self._spread() / SECOND:.1f} s behind the others" * bool(self._spread())
            return f"the transform from {link.parent} to {link.child} is late{behind}"
        frames = sorted(buffer.frames())
        if not frames:
            return f"no transform between {fixed} and {body}, or any other, has arrived"
        if body in frames:
            root = buffer.root(body)
            # A robot among others may have its name in front of each frame's.
            like = [frame for frame in frames if frame.endswith(f"/{fixed}")]
            hint = f"; did you mean {like[0]}?" if like else ""
            return f"the link from {fixed} to {root} is missing: {body}'s tree ends there{hint}"
        frames.sort(key=lambda frame: (not frame.endswith((body, fixed)), "base" not in frame))
        listed = ", ".join(frames[:_FRAMES_LISTED]) + ", ..." * (len(frames) > _FRAMES_LISTED)
        return f"no link leads to the frame {body}; there are {listed}"

    def _spread(self) -> int:
        newest = [link.stamps[-1] for link in self._moving] or [0]
        return max(newest) - min(newest)

    def _find_chain(self) -> bool:
        """Gives whether it is another than before."""
        self._revision = self._buffer.revision
        chain = self._buffer.chain(self._fixed, self._body)
        links = chain.to_fixed + chain.to_body if chain else self._buffer.upward(self._body)
        self._buffer.in_use |= {link.child for link in links}
        if chain == self._chain:
            return False
        moving = chain.moving if chain else []
        if not (self._chain and moving == self._moving):
            self._since = None
        self._chain, self._moving = chain, moving
        return True


def _paths(channel: str, fields: tuple[str, ...]) -> list[str]:
    """Fields may be written as for a pose or a transform, or plainly as x, y, z and yaw."""
    paths = []
    for field in fields:
        path = quantity(field)
        path = {"yaw": "orientation.yaw"}.get(path, f"position.{path}" if len(path) == 1 else path)
        if path == "position":
            paths += ["position.x", "position.y", "position.z"]
        elif path in _VALUES or path[:-1] == "orientation.":
            paths.append(path if path in _VALUES else "orientation")
        else:
            raise ValueError(
                f"channels.{channel}.fields: a pose from TF has {', '.join(_VALUES)}, not {field}"
            )
    return list(dict.fromkeys(paths))
