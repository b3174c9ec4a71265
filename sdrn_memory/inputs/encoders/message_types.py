"""The message types that need no `fields`: what is read from each, and at what resolution."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_ANGLE = 0.05  # rad, about 3°
_TWIST = {"linear": 0.05, "angular": 0.05}
_ACCEL = {"linear": 0.2, "angular": 0.2}
_WRENCH = {"force": 0.5, "torque": 0.05}
_POSE = {"position": 0.01, "orientation": _ANGLE}
_ESTIMATED_POSE = {"position": 0.05, "orientation": _ANGLE}
_TRANSFORM = {"translation": 0.01, "rotation": _ANGLE}
_WHOLE_NUMBERS = [f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
_FRACTIONS = ["Float32", "Float64"]
_WRAPPERS = re.compile(r"^((pose|twist|accel|wrench|transform|point|vector)\.)+")
_SYNONYMS = {"translation": "position", "rotation": "orientation", "quaternion": "orientation"}
# The fields that give values laid out as core/pose.py has them.
_PLACE = re.compile(
    r"position\.x position\.y( position\.z)?( orientation(\.yaw)?)?"
    r"|x y( angle\(theta\))?|east_north( altitude)?"
)


class MessageType(NamedTuple):
    """`resolutions` is by path, in the message's own units, and also serves other `fields`."""

    fields: tuple[str, ...]
    resolutions: dict[str, float]
    kind: str = "vector"

    def resolution(self, path: str) -> float:
        """The default for the values at a path; 0 if there is none."""
        inner = path.removeprefix("angle(").removesuffix(")") + "."
        found = (each for key, each in self.resolutions.items() if inner.startswith(f"{key}."))
        return next(found, 0)


def _all_of(resolutions: dict[str, float], under: str = "", kind: str = "vector") -> MessageType:
    paths = {f"{under}{path}": resolution for path, resolution in resolutions.items()}
    return MessageType(tuple(paths), paths, kind)


def _family(
    name: str, plain: dict[str, float], estimated: dict[str, float], kind: str = "vector"
) -> dict[str, MessageType]:
    field = f"{name.lower()}."
    return {
        f"geometry_msgs/{name}": _all_of(plain),
        f"geometry_msgs/{name}Stamped": _all_of(plain, field),
        f"geometry_msgs/{name}WithCovariance": _all_of(estimated, field, kind),
        f"geometry_msgs/{name}WithCovarianceStamped": _all_of(estimated, field * 2, kind),
    }


_ODOMETRY = _all_of(_ESTIMATED_POSE, "pose.pose.")
# Half a step, so that neighbouring values can be told apart.
_STATE = _all_of({"data": 0.5}, kind="discrete")

TF_POSE = _all_of(_ESTIMATED_POSE, kind="place")

PLAIN_TYPES = {
    "sdrn_memory/Feature": _all_of({"values": 0}),
    **{f"std_msgs/{name}MultiArray": _all_of({"data": 0}) for name in _FRACTIONS + _WHOLE_NUMBERS},
    **{f"std_msgs/{name}": _all_of({"data": 0}) for name in _FRACTIONS},
    **{f"std_msgs/{name}": _STATE for name in ["Bool", "Byte", "Char", *_WHOLE_NUMBERS]},
}
"""Bare numbers. Fractions have no known unit, and so no default resolution."""

KNOWN_TYPES = {
    **PLAIN_TYPES,
    **_family("Pose", _POSE, _ESTIMATED_POSE, "place"),
    **_family("Twist", _TWIST, _TWIST),
    **_family("Accel", _ACCEL, _ACCEL),
    "geometry_msgs/Pose2D": _all_of({"x": 0.05, "y": 0.05, "theta": _ANGLE}, kind="place"),
    "geometry_msgs/Point": _all_of(dict.fromkeys("xyz", 0.01)),
    "geometry_msgs/PointStamped": _all_of({"point": 0.01}),
    "geometry_msgs/Vector3": _all_of(dict.fromkeys("xyz", 0)),
    "geometry_msgs/Vector3Stamped": _all_of({"vector": 0}),
    "geometry_msgs/Quaternion": MessageType(("w",), {"orientation": _ANGLE, "yaw": _ANGLE}),
    "geometry_msgs/QuaternionStamped": _all_of({"quaternion": _ANGLE}),
    "geometry_msgs/Transform": _all_of(_TRANSFORM),
    "geometry_msgs/TransformStamped": _all_of(_TRANSFORM, "transform."),
    "geometry_msgs/Wrench": _all_of(_WRENCH),
    "geometry_msgs/WrenchStamped": _all_of(_WRENCH, "wrench."),
    "nav_msgs/Odometry": MessageType(
        _ODOMETRY.fields,
        _ODOMETRY.resolutions | _all_of(_TWIST, "twist.twist.").resolutions,
        "place",
    ),
    "sensor_msgs/Imu": _all_of(
        {"orientation": _ANGLE, "angular_velocity": 0.05, "linear_acceleration": 0.2}
    ),
    "sensor_msgs/JointState": MessageType(
        ("position",), {"position": 0.01, "velocity": 0.05, "effort": 0.5}
    ),
    "sensor_msgs/LaserScan": _all_of({"ranges": 0.1}, kind="scan"),
    "sensor_msgs/Range": _all_of({"range": 0.02}),
    "sensor_msgs/NavSatFix": MessageType(
        ("east_north",),
        {"east_north": 2.0, "latitude": 2e-5, "longitude": 2e-5, "altitude": 5.0},
        "place",
    ),
    "sensor_msgs/MagneticField": _all_of({"magnetic_field": 1e-6}),
    "sensor_msgs/BatteryState": _all_of({"voltage": 0.1, "current": 0.1, "percentage": 0.01}),
    "sensor_msgs/Temperature": _all_of({"temperature": 0.5}),
    "sensor_msgs/FluidPressure": _all_of({"fluid_pressure": 10.0}),
    "sensor_msgs/RelativeHumidity": _all_of({"relative_humidity": 0.01}),
    "sensor_msgs/Illuminance": _all_of({"illuminance": 10.0}),
}


def short_type(message_type: str) -> str:
    """The package and name, whether or not `msg` stood between them."""
    return message_type.replace("/msg/", "/")


def quantity(path: str) -> str:
    """What a path measures, whichever type wraps it: pose.pose.position.x is position.x."""
    first, dot, rest = _WRAPPERS.sub("", path).partition(".")
    return _SYNONYMS.get(first, first) + dot + rest


def kind_of(usual: str, paths: Sequence[str], reduce: Sequence[str]) -> str:
    """A type's usual kind if the picked paths, so reduced, still are one; else a vector."""
    quantities = " ".join(map(quantity, paths))
    fits = {"place": _PLACE.fullmatch(quantities), "scan": quantities == "ranges"}.get(usual, True)
    reducers = [["latest"]] if usual == "discrete" else [["latest"], ["mean"]]
    return usual if fits and list(reduce) in reducers else "vector"
