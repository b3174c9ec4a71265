"""The values of a `place` channel: a position, and perhaps an orientation after it.

An even number of values starts with x and y, and an odd number with x, y and z. Two more values
are the cosine and sine of the heading, four a quaternion (x, y, z, w), and six the body's x axis
and then its y axis. Any other remainder is carried along as it is.
"""

from typing import TYPE_CHECKING

import numpy as np

from sdrn_memory.core.arrays import Floats

if TYPE_CHECKING:
    from scipy.spatial.transform import Rotation


def position_size(size: int) -> int:
    """How many of a place's `size` values are its position."""
    return 2 + size % 2


def heading(poses: Floats) -> Floats:
    """The yaw of one pose or of each row, in radians; NaN where there is no orientation."""
    rest = np.moveaxis(poses[..., position_size(poses.shape[-1]) :], -1, 0)
    yaw = np.full(poses.shape[:-1], np.nan)
    if len(rest) in (2, 6):
        yaw = np.arctan2(rest[1], rest[0])
    elif len(rest) == 4:
        x, y, z, w = rest
        yaw = np.arctan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
    return yaw


def moved(poses: Floats, x: float, y: float, yaw: float) -> Floats:
    """Rows of poses, turned by `yaw` about the origin and then shifted. NaN rows stay NaN."""
    turn, axes = _about_z(yaw), position_size(poses.shape[1])
    result = np.array(poses, np.float64)
    rest = result[:, axes:]
    for start in (0, *{2: [axes], 6: [axes, axes + 3]}.get(rest.shape[1], [])):
        result[:, start : start + 2] = poses[:, start : start + 2] @ turn.as_matrix()[:2, :2].T
    if rest.shape[1] == 4 and (known := np.linalg.norm(rest, axis=1) > 0).any():
        rest[known] = (turn * turn.from_quat(rest[known])).as_quat()
    result[:, :2] += (x, y)
    return result


def _about_z(yaw: float) -> "Rotation":
    from scipy.spatial.transform import Rotation  # Slow to import, and seldom needed.

    return Rotation.from_rotvec([0, 0, yaw])
