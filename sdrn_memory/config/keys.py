"""Every setting: its type, default, bounds and meaning."""

from sdrn_memory.config.declaration import Declaration
from sdrn_memory.core.bounds import BOUNDS, Bounds
from sdrn_memory.core.limits import KINDS, MAX_VALUE

_DURATION = Bounds(0, 3.2e9, positive=True)  # A hundred years, in seconds.
_STEP = r"[A-Za-z]\w*(\[(-?\d{1,9}|-?\d{0,9}:-?\d{0,9})\])?"

GENERAL = {
    "model": Declaration(
        str,
        "robust",
        "The network that forms categories.",
        choices=("robust", "sdrn", "quadratic"),
    ),
    "vigilance": Declaration(
        float,
        None,
        "Higher gives more, finer categories. Unset, the model's default.",
        BOUNDS["vigilance"],
        changeable=True,
    ),
    "max_categories": Declaration(
        int, 100_000, "At this many, the closest pair is grouped.", BOUNDS["max_categories"]
    ),
    "iou_threshold": Declaration(
        float,
        None,
        "The overlap above which categories may be grouped. Unset, 0.85.",
        BOUNDS["iou_threshold"],
        models=("sdrn",),
    ),
    "learning_rate": Declaration(
        float,
        None,
        "How far a category moves toward a sample. Unset, 0.8; for quadratic 0.05, at most 0.5.",
        BOUNDS["learning_rate"],
        models=("sdrn", "quadratic"),
    ),
    "sharpness": Declaration(
        float, None, "How narrow a new neuron is.", BOUNDS["sharpness"], models=("quadratic",)
    ),
    "global_learning_rate": Declaration(
        float,
        None,
        "How far the box of all inputs grows. Unset, 1.",
        BOUNDS["global_learning_rate"],
        models=("sdrn",),
    ),
    "slope": Declaration(
        float,
        None,
        "How fast activation falls with distance. Unset, 1.",
        BOUNDS["slope"],
        models=("sdrn",),
    ),
    "learning": Declaration(bool, True, "False only recognises.", changeable=True),
    "robot": Declaration(str, "", "The name on new episodes. Empty, the node's namespace."),
    "autostart": Declaration(bool, True, "False leaves activation to a lifecycle manager."),
    "queue_depth": Declaration(
        int,
        10_000,
        "Messages of a channel that may wait, in its subscription and again for partners.",
        Bounds(1, 1_000_000, whole=True),
    ),
    "storage.directory": Declaration(
        str,
        "",
        "The memory's folder; `~` and `$VARIABLES` are expanded. Empty, one under ROS_HOME.",
    ),
    "storage.read_only": Declaration(bool, False, "Recognise, and never write."),
    "storage.max_age": Declaration(
        float, None, "Seconds after which unlabelled events are forgotten.", _DURATION
    ),
    "storage.max_size_mb": Declaration(
        float,
        None,
        "The limit of the file's size. The oldest events make room.",
        Bounds(0, 1e9, positive=True),
    ),
    "episodes.gap": Declaration(
        float, 30.0, "Seconds without a sample that end an unmarked episode.", _DURATION
    ),
    "sampling.rate": Declaration(
        float,
        None,
        "Samples a second, by the stamps. Unset, the slowest channel's rate.",
        Bounds(1e-6, 1e6),
    ),
    "sampling.trigger": Declaration(str, "", "A channel whose every message makes a sample."),
    "sampling.timeout": Declaration(
        float,
        2.0,
        "Seconds after which a silent channel is left out.",
        Bounds(0, 1e6, positive=True),
    ),
    "markers.channel": Declaration(str, "", "The channel drawn in RViz. Empty, the place."),
    "markers.frame_id": Declaration(str, "", "The markers' frame. Empty, that channel's."),
    "table.time_column": Declaration(
        str,
        None,
        "A table's time, in one column or two. Unset, found by name; empty, a row a second.",
        many=True,
    ),
    "table.time_unit": Declaration(
        str,
        None,
        "Unset, the header's, or a guess.",
        choices=("s", "ms", "us", "ns", "min", "h"),
    ),
    "table.time_format": Declaration(str, "", "A strptime format, for dates not in ISO 8601."),
}

CHANNEL = {
    "topic": Declaration(
        str,
        None,
        "Without a leading slash, inside the node's namespace.",
        form=(r"(/|~/)?[\w.-]+(/[\w.-]+)*", "a topic name"),
    ),
    "tf": Declaration(str, None, "The fixed frame and the robot's: `[map, base_link]`.", many=True),
    "columns": Declaration(
        str,
        None,
        "A table's columns; `*` is any number. Unset, `<channel>_<i>`.",
        many=True,
    ),
    "type": Declaration(
        str,
        "",
        "Empty, it is discovered.",
        form=(r"(\w+/(msg/)?\w+)?", "a type such as sensor_msgs/msg/Imu"),
    ),
    "kind": Declaration(str, None, "What the values mean. Unset, by the type.", choices=KINDS),
    "fields": Declaration(
        str,
        None,
        "The parts of the message to use. Unset, the type's default.",
        form=(
            rf"(?=(angle\(.*\)|[^()]*)$)(angle\()?{_STEP}(\.{_STEP})*\)?",
            "a path such as pose.position.x, data[0:3] or angle(heading)",
        ),
        many=True,
    ),
    "weight": Declaration(
        float,
        1.0,
        "Its say in categories, whatever its size. At 0 it is only remembered.",
        BOUNDS["weight"],
        changeable=True,
    ),
    "resolution": Declaration(
        float,
        None,
        "The smallest difference that matters. Unset, the type's default.",
        BOUNDS["resolution"],
        many=True,
    ),
    "scale": Declaration(
        float, None, "A fixed range, in place of the learned one.", BOUNDS["scale"], many=True
    ),
    "reduce": Declaration(
        str,
        ("latest",),
        "How the messages between two samples become one vector.",
        choices=("latest", "mean", "std", "peak"),
        many=True,
    ),
    "required": Declaration(bool, False, "No sample is made without it."),
    "hold": Declaration(bool, False, "While it is silent, its last value is used."),
    "frame_id": Declaration(str, "", "The only frame to accept."),
    "child_frame_id": Declaration(str, "", "The only child frame to accept."),
    "same_origin": Declaration(
        bool, False, "Odometry always starts at one spot, so no new map begins."
    ),
    "joints": Declaration(str, None, "The joints to use, in order.", many=True),
    "bins": Declaration(int, 36, "A scan's number of sectors.", Bounds(1, 4096, whole=True)),
    "mount": Declaration(
        float,
        None,
        "A lidar's x, y and yaw on the robot. Unset, from TF.",
        Bounds(-MAX_VALUE),
        many=True,
    ),
    "model": Declaration(str, "", "A camera's model: a hub name or a folder."),
    "keyframes": Declaration(bool, True, "False keeps no pictures."),
    "min_score": Declaration(float, 0.5, "The least score of a detection.", Bounds(0, 1)),
    "vigilance": Declaration(
        float, None, "Overrides the general one.", BOUNDS["vigilance"], models=("robust", "sdrn")
    ),
    "learning_rate": Declaration(
        float, None, "Overrides the general one.", BOUNDS["learning_rate"], models=("sdrn",)
    ),
}
