"""Every setting: its type, default, bounds and meaning."""

from sdrn_memory.config.declaration import Declaration

_YEARS_100 = 3.2e9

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
        "How alike the samples of a category must be: higher gives more, finer categories. "
        "Unset, the model's own default.",
        at_least=0,
        at_most=1,
        changeable=True,
    ),
    "max_categories": Declaration(
        int,
        100_000,
        "At this many categories the closest pair is grouped to make room.",
        at_least=2,
        at_most=10_000_000,
    ),
    "iou_threshold": Declaration(
        float,
        None,
        "The overlap above which two categories may be grouped. Unset, 0.85.",
        at_least=0,
        at_most=2,
        models=("sdrn",),
    ),
    "learning_rate": Declaration(
        float,
        None,
        "How far a category moves toward a sample. Unset, 0.8 for sdrn, and 0.05 for quadratic, "
        "which allows at most 0.5.",
        above=0,
        at_most=1,
        models=("sdrn", "quadratic"),
    ),
    "sharpness": Declaration(
        float,
        None,
        "How narrow a new neuron is: higher gives more, smaller categories. Unset, the model's "
        "own default.",
        at_least=1e-3,
        at_most=1e6,
        models=("quadratic",),
    ),
    "global_learning_rate": Declaration(
        float,
        None,
        "How far the box of all inputs grows toward a sample. Unset, 1.",
        above=0,
        at_most=1,
        models=("sdrn",),
    ),
    "slope": Declaration(
        float,
        None,
        "How fast activation falls with distance. Unset, 1.",
        above=0,
        models=("sdrn",),
    ),
    "learning": Declaration(
        bool, True, "False freezes the memory: it only recognises.", changeable=True
    ),
    "autostart": Declaration(
        bool, True, "The node configures and activates itself. False leaves that to a manager."
    ),
    "queue_depth": Declaration(
        int,
        10_000,
        "Messages of one channel that may wait, in its subscription and again for their partners. "
        "Beyond that the oldest are dropped and counted.",
        at_least=1,
        at_most=1_000_000,
    ),
    "storage.directory": Declaration(
        str,
        "",
        "The folder of the node's memory and its snapshots. Empty, a folder under ROS_HOME named "
        "after the node.",
    ),
    "storage.read_only": Declaration(
        bool, False, "Recognise from an existing memory and never write to it."
    ),
    "storage.max_age": Declaration(
        float,
        None,
        "Seconds after which events are forgotten, unless labelled. Unset, they are kept.",
        above=0,
        at_most=_YEARS_100,
    ),
    "storage.max_size_mb": Declaration(
        float,
        None,
        "Megabytes beyond which the oldest events are forgotten, unless labelled. Unset, no limit.",
        above=0,
        at_most=1e9,
    ),
    "episodes.gap": Declaration(
        float,
        30.0,
        "Seconds without a sample that end an unmarked episode.",
        above=0,
        at_most=_YEARS_100,
    ),
    "sampling.rate": Declaration(
        float,
        None,
        "Samples a second, on the messages' own clock. Unset, the slowest live channel sets the "
        "pace.",
        at_least=1e-6,
        at_most=1e6,
    ),
    "sampling.trigger": Declaration(
        str, "", "A channel whose every message makes one sample. Not with sampling.rate."
    ),
    "sampling.timeout": Declaration(
        float,
        2.0,
        "Seconds between messages beyond which a channel counts as silent and is left out. "
        "A message waits this long, and one second more, for its partners.",
        above=0,
        at_most=1e6,
    ),
    "markers.channel": Declaration(
        str,
        "",
        "The channel whose first values are drawn as x, y and z in RViz. Empty, the node chooses.",
    ),
    "markers.frame_id": Declaration(
        str, "", "The frame of the markers. Empty, the frame of that channel's messages."
    ),
}

CHANNEL = {
    "topic": Declaration(
        str,
        None,
        "The topic to read; the only key that a channel needs. Without a leading slash it is "
        "inside the node's namespace.",
        form=(r"(/|~/)?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", "a topic name such as odom or /robot/scan"),
    ),
    "type": Declaration(
        str,
        "",
        "The message type. Empty, it is discovered from the graph or the bag.",
        form=(r"(\w+/(msg/)?\w+)?", "a type such as sensor_msgs/msg/Imu"),
    ),
    "fields": Declaration(
        str,
        None,
        "The numbers, arrays or parts of the message that make the vector. Unset, the type's "
        "default.",
        form=(
            r"(?=(angle\(.*\)|[^()]*)$)(angle\()?"
            r"[A-Za-z]\w*(\[(-?\d{1,9}|-?\d{0,9}:-?\d{0,9})\])?"
            r"(\.[A-Za-z]\w*(\[(-?\d{1,9}|-?\d{0,9}:-?\d{0,9})\])?)*\)?",
            "a path such as pose.position.x, data[0:3] or angle(heading)",
        ),
        many=True,
    ),
    "weight": Declaration(
        float,
        1.0,
        "The channel's say in categories, whatever its size. At 0 it is only remembered.",
        at_least=0,
        changeable=True,
    ),
    "resolution": Declaration(
        float,
        None,
        "The smallest difference that matters, in the vector's units; a list gives one for each "
        "value. Unset, the type's default.",
        at_least=0,
        many=True,
    ),
    "scale": Declaration(
        float,
        None,
        "A fixed range, so that categories keep their size as the robot explores; a list gives "
        "one for each value. Unset, the range is learned.",
        above=0,
        many=True,
    ),
    "reduce": Declaration(
        str,
        ("latest",),
        "How the messages between two samples become one vector. Several are laid end to end.",
        choices=("latest", "mean", "std", "peak"),
        many=True,
    ),
    "required": Declaration(bool, False, "No sample is made without this channel."),
    "hold": Declaration(bool, False, "While the topic is silent, its last value is used."),
    "frame_id": Declaration(
        str,
        "",
        "The only frame to accept. Empty, a position must stay in the frame that it first had.",
    ),
    "joints": Declaration(
        str,
        None,
        "JointState only: the joints to use, in this order. Unset, all that are heard in the "
        "first second, sorted by name.",
        many=True,
    ),
    "bins": Declaration(
        int,
        36,
        "LaserScan only: the number of equal sectors that the field of view is cut into.",
        at_least=1,
        at_most=4096,
    ),
    "vigilance": Declaration(
        float,
        None,
        "This channel's own vigilance. Unset, the general one.",
        at_least=0,
        at_most=1,
        models=("sdrn",),
    ),
    "learning_rate": Declaration(
        float,
        None,
        "This channel's own learning rate. Unset, the general one.",
        above=0,
        at_most=1,
        models=("sdrn",),
    ),
}
