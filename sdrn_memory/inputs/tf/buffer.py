"""The tree of frames with each link's recent history, and interpolation along a chain of links."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.limits import MAX_VALUE, SECOND
from sdrn_memory.inputs.sync.stamps import JUMP

_NORM_TOLERANCE = 1e-2  # Of a quaternion's squared norm, as in tf2.
_UNUSED_DEPTH = 500
_MAX_FRAMES = 10_000

Transform = tuple[float, ...]
"""x, y and z, and then a quaternion's x, y, z and w."""


class Link:
    """A child frame's pose in its parent over time. With no stamps, it holds at all times.

    Attributes:
        stray: A transform from far back. If the next is one too, the clock has jumped.
    """

    def __init__(self, parent: str, child: str, stamp: int, transform: Transform) -> None:
        self.parent, self.child = parent, child
        self.stamps, self.transforms = [stamp] if stamp else [], [transform]
        self.stray: tuple[int, Transform] | None = None

    def add(self, stamp: int, transform: Transform) -> bool:
        """Take a transform, unless it shows that the clock has jumped back."""
        stamps, transforms = self.stamps, self.transforms
        if stamp <= stamps[-1] - JUMP:
            if len(stamps) > 1 and stamp > stamps[-2]:  # The last stamp was the stray one.
                del stamps[-1], transforms[-1]
            elif self.stray:
                return False
            else:
                self.stray = stamp, transform
                return True
        self.stray = None
        at = len(stamps) if stamp > stamps[-1] else bisect_left(stamps, stamp)
        end = at + (at < len(stamps) and stamps[at] == stamp)
        stamps[at:end], transforms[at:end] = [stamp], [transform]
        return True

    def at(self, stamp: int, longest_gap: int) -> Transform | None:
        """The interpolated transform; None after the last, or far from the first and the others."""
        stamps = self.stamps
        if not stamps:
            return self.transforms[0]
        after = bisect_left(stamps, stamp)
        if after == len(stamps):
            return None
        if stamps[after] == stamp or not after:
            return self.transforms[after] if stamps[after] - stamp <= longest_gap else None
        gap = stamps[after] - stamps[after - 1]
        if gap > longest_gap:
            return None
        share = (stamp - stamps[after - 1]) / gap
        return _between(self.transforms[after - 1], self.transforms[after], share)


class Chain(NamedTuple):
    """The links from the common ancestor down to a fixed frame, and down to a body."""

    to_fixed: tuple[Link, ...]
    to_body: tuple[Link, ...]

    @property
    def moving(self) -> list[Link]:
        """The links that have stamps."""
        return [link for link in self.to_fixed + self.to_body if link.stamps]

    def at(self, stamp: int, longest_gap: int) -> Floats | None:
        """The body's pose in the fixed frame as a 4×4 matrix, if every link is known then."""
        from scipy.spatial.transform import Rotation  # Slow to import, and not always needed.

        transforms = [link.at(stamp, longest_gap) for link in self.to_fixed + self.to_body]
        if None in transforms:
            return None
        rows, matrices = np.array(transforms), np.zeros((len(transforms), 4, 4))
        matrices[:, :3, :3] = Rotation.from_quat(rows[:, 3:]).as_matrix()
        matrices[:, :3, 3], matrices[:, 3, 3] = rows[:, :3], 1
        steps = list(matrices[len(self.to_fixed) :])
        if self.to_fixed:
            steps[:0] = np.linalg.inv(matrices[: len(self.to_fixed)])[::-1]
        pose: Floats = steps[0]
        for step in steps[1:]:
            pose = pose @ step
        return pose


class TransformBuffer:
    """Takes TF messages. A link is replaced, never emptied, so that an earlier chain stays good.

    Attributes:
        revision: Rises when a link is made or replaced; chains must then be found anew.
        in_use: The child frames on the channels' chains, which keep `depth` transforms.
    """

    def __init__(self, depth: int) -> None:
        self.links: dict[str, Link] = {}
        self.revision = 0
        self.in_use: set[str] = set()
        self._depth = max(depth, _UNUSED_DEPTH)

    def add(self, message: Any, static: bool) -> list[tuple[str, str]]:
        """Take a message; gives the child frame and the fault of each transform that is refused."""
        faults = []
        for each in message.transforms:
            header, child = each.header, each.child_frame_id.lstrip("/")
            parent, t, q = header.frame_id.lstrip("/"), each.transform, each.transform.rotation
            t = t.translation
            transform = (t.x, t.y, t.z, q.x, q.y, q.z, q.w)
            stamp = 0 if static else header.stamp.sec * SECOND + header.stamp.nanosec
            link = self.links.get(child)
            if fault := _fault(parent, child, transform):
                faults.append((child, f"the transform from {parent} to {child} {fault}"))
            elif link is None or link.parent != parent or not (stamp and link.stamps):
                if link or len(self.links) < _MAX_FRAMES:
                    self._set(Link(parent, child, stamp, transform))
            elif not link.add(stamp, transform):
                self._start_again(link)
                self.links[child].add(stamp, transform)
            elif len(link.stamps) > 2 * (self._depth if child in self.in_use else _UNUSED_DEPTH):
                half = len(link.stamps) // 2
                del link.stamps[:half], link.transforms[:half]
        return faults

    def chain(self, fixed: str, body: str) -> Chain | None:
        """The links between two frames, if they are in one tree."""
        to_fixed, to_body = list(self.upward(fixed)), list(self.upward(body))
        if self.root(fixed) != self.root(body):
            return None
        while to_fixed and to_body and to_fixed[-1] is to_body[-1]:
            del to_fixed[-1], to_body[-1]
        return Chain(tuple(reversed(to_fixed)), tuple(reversed(to_body)))

    def root(self, frame: str) -> str:
        """The top of the frame's tree."""
        return [frame, *(link.parent for link in self.upward(frame))][-1]

    def frames(self) -> set[str]:
        """All that have been heard of."""
        return {*self.links, *(link.parent for link in self.links.values())}

    def upward(self, frame: str) -> Iterator[Link]:
        """The links from a frame to the top of its tree."""
        seen = set()
        while frame in self.links and frame not in seen:
            seen.add(frame)
            yield self.links[frame]
            frame = self.links[frame].parent

    def _set(self, link: Link) -> None:
        self.links[link.child] = link
        self.revision += 1

    def _start_again(self, jumped: Link) -> None:
        """The other links of a chain share the clock, and their history is now of the future."""
        for child in (
            self.in_use & self.links.keys() if jumped.child in self.in_use else [jumped.child]
        ):
            link = self.links[child]
            if link.stray:
                self._set(Link(link.parent, child, *link.stray))
            elif link.stamps:
                del self.links[child]


def _fault(parent: str, child: str, transform: Transform) -> str:
    x, y, z, qx, qy, qz, qw = transform
    if not abs(qx * qx + qy * qy + qz * qz + qw * qw - 1) < _NORM_TOLERANCE:
        return "has a quaternion that is not of unit length"
    if not math.hypot(x, y, z) < MAX_VALUE:
        return "has a translation that is not finite"
    return "" if parent and child and parent != child else "does not join two frames"


def _between(a: Transform, b: Transform, share: float) -> Transform:
    """Linear for the position, and spherical for the quaternion, which is left unnormalised.

    SciPy's `Slerp` gives the same, but takes fifty times as long for a single value.
    """
    dot = a[3] * b[3] + a[4] * b[4] + a[5] * b[5] + a[6] * b[6]
    angle = math.acos(min(abs(dot), 1 - 1e-12))
    of_a, of_b = math.sin((1 - share) * angle), math.copysign(math.sin(share * angle), dot)
    position = [p + (q - p) * share for p, q in zip(a[:3], b[:3], strict=True)]
    return (*position, *[of_a * p + of_b * q for p, q in zip(a[3:], b[3:], strict=True)])
