"""Which encoder reads which message type. A new sensor needs an encoder, and a line here."""

from typing import Any

import numpy as np

from sdrn_memory.core.limits import SECOND
from sdrn_memory.inputs.camera import IMAGE_TYPES, WORD_TYPES, Camera, read_words
from sdrn_memory.inputs.encoders import sensors
from sdrn_memory.inputs.encoders.encoder import Context, Encoder, FieldEncoder, all_usable
from sdrn_memory.inputs.encoders.fields import FieldError
from sdrn_memory.inputs.encoders.gps import FixEncoder
from sdrn_memory.inputs.encoders.joints import JointEncoder
from sdrn_memory.inputs.encoders.message_types import KNOWN_TYPES, short_type
from sdrn_memory.inputs.encoders.scan import ScanEncoder, nearest_in_sectors
from sdrn_memory.inputs.options import CAMERA, WORDS, Source, Words


class CameraEncoder(Encoder):
    """Gives a `Frame`, whose embedding may come later."""

    kind = CAMERA

    def __init__(self, context: Context, example: Any) -> None:
        super().__init__(context, example)
        source = context.source
        camera = Camera(
            context.layout,
            model=source.model,
            keyframes=source.keyframes,
            live=context.live,
            report=context.report,
        )
        # Without stamps, or with stuck ones, a camera would seem never to be due for a look.
        stamps = [0]

        def look(image: Any) -> Any:
            stamps.append(image.header.stamp.sec * SECOND + image.header.stamp.nanosec)
            return camera.look(image, context.now() if stamps.pop(0) == stamps[0] else stamps[0])

        self.encode = look


class WordsEncoder(Encoder):
    """Gives `Words`."""

    kind = WORDS

    def __init__(self, context: Context, example: Any) -> None:
        super().__init__(context, example)
        self.encode = lambda message: Words(read_words(message, context.source.min_score)) or None


_WITHOUT_FIELDS: dict[str, type[Encoder]] = {
    **dict.fromkeys(IMAGE_TYPES, CameraEncoder),
    **dict.fromkeys(WORD_TYPES, WordsEncoder),
}
_ENCODERS: dict[str, type[Encoder]] = {
    **{name: sensors.ArrayEncoder for name in KNOWN_TYPES if name.endswith("MultiArray")},
    "geometry_msgs/Pose2D": sensors.Pose2DEncoder,
    "sensor_msgs/BatteryState": sensors.BatteryEncoder,
    "sensor_msgs/Imu": sensors.ImuEncoder,
    "sensor_msgs/JointState": JointEncoder,
    "sensor_msgs/LaserScan": ScanEncoder,
    "sensor_msgs/NavSatFix": FixEncoder,
    "sensor_msgs/Range": sensors.RangeEncoder,
}


def encoder_for(source: Source, message_type: str) -> type[Encoder]:
    """The encoder for a type's short name; FieldError if the settings do not suit the type."""
    if message_type.endswith(("/TFMessage", "/tfMessage")):
        raise FieldError(
            "one TF message holds only some of the transforms: in place of topic and fields, "
            "give the channel two frames, as in tf: [map, base_link]"
        )
    if source.joints and message_type != "sensor_msgs/JointState":
        raise FieldError(f"`joints` is for JointState, and this is a {message_type}")
    if message_type in _WITHOUT_FIELDS and not source.fields:
        if source.reduce != ("latest",):
            raise FieldError(f"`reduce` is for numbers, and this is a {message_type}")
        return _WITHOUT_FIELDS[message_type]
    return _ENCODERS.get(message_type, FieldEncoder)


def needs_only_topic(message_type: str) -> bool:
    """Whether a channel of this type works with no other key than `topic`."""
    return short_type(message_type) in KNOWN_TYPES.keys() | _WITHOUT_FIELDS.keys()


def warm_up() -> None:
    """Compile or load the encoders' kernels."""
    values = np.ones(1)
    all_usable(values)
    nearest_in_sectors(values, 0.0, 1.0, 1.0, 0.0, 1.0, values)
