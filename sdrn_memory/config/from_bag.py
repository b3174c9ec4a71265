"""Suggests channels for the topics of a bag."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from itertools import islice, pairwise
from typing import Any

import numpy as np

from sdrn_memory.config.from_file import Suggestion, as_yaml, config_text
from sdrn_memory.core.limits import SECOND
from sdrn_memory.inputs.camera import IMAGE_TYPES, WORD_TYPES
from sdrn_memory.inputs.encoders.fields import numeric_fields
from sdrn_memory.inputs.encoders.message_types import short_type
from sdrn_memory.inputs.encoders.registry import needs_only_topic
from sdrn_memory.inputs.files.bags import Bag

Trial = Callable[[Mapping[str, Any], Iterator[tuple[str, str, int, Any]]], str]
"""From a channel's settings and its messages to its kind; ValueError if they make no sample."""

_TF_TYPES = ("tf2_msgs/TFMessage", "tf/tfMessage")
_NOT_SENSORS = re.compile(
    r"(rcl_interfaces|rosgraph_msgs|tf2?(_msgs)?|diagnostic_msgs|bond|visualization_msgs)/.*"
    r"|(lifecycle|statistics|action|actionlib)_msgs/.*|rosbag2_interfaces/.*|theora_.*"
    r"|.*/(PointCloud2?|OccupancyGrid(Update)?|CameraInfo)"
)
_BASE_FRAME = re.compile(r"(.*[/_])?(base_link|base_footprint|body|base)")
_QUIET_GAP = 2 * SECOND
_SLOW_RATE, _USUAL_RATE = 3.0, 10.0  # Hz
_MESSAGES_LOOKED_AT = 50
_TRANSFORMS_LOOKED_AT = 50_000
_LONGEST_BYTE_VECTOR = 32
_LONGEST_PHRASE = 500


def suggest_config(bag: Bag, trial: Trial) -> str:
    """Each channel is tried on the bag. Those that need a choice of the user's are comments."""
    vectors, cameras, words, unusable = [], [], [], []
    poses = [pose for topic in bag.topics for pose in _tf_channels(bag, topic, trial)]
    poses = [each._replace(wanted=not index) for index, each in enumerate(poses)]
    has_pose = bool(poses and _BASE_FRAME.fullmatch(poses[0].settings["tf"][1]))
    for topic, (types, count) in bag.topics.items():
        short = short_type(types[0])
        if _NOT_SENSORS.fullmatch(short):
            continue
        name = re.sub(r"\W+", "_", topic)[-60:].strip("_")
        plain = Suggestion(name, {"topic": topic}, f"{short}, {count} messages", True)
        try:
            if short in IMAGE_TYPES:
                cameras.append(_camera(bag, plain))
            elif short in WORD_TYPES:
                words.append(_words(bag, plain))
            else:
                vectors.append(_vector(bag, plain, trial, has_pose))
        except ValueError as error:
            unusable.append(f"{topic}: {error}")
    if cameras:
        from sdrn_memory.vision.model import require_extra

        try:  # Each camera costs a model's time, so one is switched on, in colour if possible.
            require_extra()
            cameras.sort(key=lambda each: not each.wanted)
            cameras = [each._replace(wanted=not index) for index, each in enumerate(cameras)]
        except (ValueError, OSError) as error:
            unusable += [f"{each.settings['topic']}: {error}" for each in cameras]
            cameras = []
    if not (poses or cameras or any(each.wanted for each in vectors)):
        vectors = [each._replace(wanted=True) for each in vectors]
    usable = poses + vectors + cameras
    if not usable:
        listed = ", ".join(f"{name} ({each.types[0]})" for name, each in bag.topics.items())
        raise ValueError(
            "; ".join([f"{bag.name} has no usable topic", *unusable, f"it has {listed}"])
        )
    return config_text(usable + words, _pace(bag, vectors), unusable)


def _pace(bag: Bag, vectors: list[Suggestion]) -> list[str]:
    """By default the slowest topic sets the pace, which a battery's should not."""
    paced = [each for each in vectors if each.wanted and "hold" not in each.settings]
    topics = {each.name: bag.topics[each.settings["topic"]] for each in paced}
    rates = {name: topic.messages / max(bag.seconds, 1) for name, topic in topics.items()}
    quick = [name for name, rate in rates.items() if rate > _SLOW_RATE]
    if not quick or 3 * min(rates.values()) > min(_USUAL_RATE, *map(rates.__getitem__, quick)):
        return []
    scans = [name for name in quick if short_type(topics[name].types[0]).endswith("/LaserScan")]
    pace = {"trigger": scans[0]} if scans else {"rate": _USUAL_RATE}
    return [f"sampling: {as_yaml(pace)}  # Unset, the slowest topic would set the pace."]


def _first_messages(bag: Bag, topic: str, count: int) -> list[tuple[str, str, int, Any]]:
    with closing(bag.messages([topic])) as stream:
        if early := [each for each in islice(stream, count) if each[3] is not None]:
            return early
    raise ValueError("its messages cannot be decoded")


def _vector(bag: Bag, plain: Suggestion, trial: Trial, has_pose: bool) -> Suggestion:
    settings, topic = dict(plain.settings), plain.settings["topic"]
    early = _first_messages(bag, topic, _MESSAGES_LOOKED_AT)
    messages = [message for _, message_type, _, message in early if message_type == early[0][1]]
    if not (is_known := needs_only_topic(early[0][1])):
        fields = numeric_fields(messages[-1])
        settings["fields"] = [name for name in fields if _is_steady_vector(messages, name)]
        if not settings["fields"]:
            raise ValueError("it holds only text, raw bytes or lists of varying length")
    elif any(_holds_bytes(getattr(message, "data", None)) for message in messages):
        raise ValueError("it holds raw bytes; if they are values, list it as a channel")
    with closing(bag.messages([topic])) as stream:
        kind = trial(settings, stream)
    gaps = [later[2] - earlier[2] for earlier, later in pairwise(early)]
    is_quiet = max([bag.seconds * SECOND / bag.topics[topic].messages, *gaps]) > _QUIET_GAP
    if is_quiet and (kind == "discrete" or "Pose" in early[0][1]):
        settings["hold"] = True  # It is sent only on change, as amcl's pose is.
    return plain._replace(settings=settings, wanted=is_known and not (has_pose and kind == "place"))


def _is_steady_vector(messages: list[Any], field: str) -> bool:
    values = [getattr(message, field) for message in messages]
    sizes = [np.size(value) for value in values if isinstance(value, np.ndarray)] or [1]
    usual = max(sizes, key=sizes.count)
    return (
        bool(usual) and 2 * sizes.count(usual) > len(sizes) and not any(map(_holds_bytes, values))
    )


def _holds_bytes(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return (
            value.dtype.kind in "iu" and value.itemsize == 1 and len(value) > _LONGEST_BYTE_VECTOR
        )
    return any(map(_holds_bytes, getattr(value, "__dict__", {}).values()))


def _camera(bag: Bag, plain: Suggestion) -> Suggestion:
    from sdrn_memory.vision import refuse_depth

    refuse_depth(image := _first_messages(bag, plain.settings["topic"], 3)[-1][3])
    return plain._replace(
        wanted="mono" not in getattr(image, "encoding", "") + getattr(image, "format", "")
    )


def _words(bag: Bag, plain: Suggestion) -> Suggestion:
    for *_, message in _first_messages(bag, plain.settings["topic"], 3):
        text = getattr(message, "data", "").lstrip()
        if len(text) > _LONGEST_PHRASE or text.startswith(("<", "{")):
            raise ValueError("it holds documents, not words")
    return plain


def _tf_channels(bag: Bag, topic: str, trial: Trial) -> Iterator[Suggestion]:
    """For each tree, the pose of the robot's base; or for an arm, of its last moving link."""
    if short_type(bag.topics[topic].types[0]) not in _TF_TYPES or topic.endswith("_static"):
        return
    topics, parents, moving = (topic, f"{topic}_static"), {}, set()
    for name in bag.topics.keys() & topics:
        with closing(bag.messages([name])) as stream:
            for *_, message in islice(stream, _TRANSFORMS_LOOKED_AT):
                for link in getattr(message, "transforms", ()):
                    child = link.child_frame_id.lstrip("/")
                    parents[child] = link.header.frame_id.lstrip("/")
                    moving |= {child} if name == topic else set()
    chains = [_ancestry(frame, parents) for frame in sorted(parents)]
    chains = [chain for chain in chains if moving.intersection(chain[:-1])]
    bases = [chain for chain in chains if _BASE_FRAME.fullmatch(chain[0])]
    bases.sort(key=lambda chain: (not chain[0].endswith("base_link"), len(chain)))
    ends = sorted((chain for chain in chains if chain[0] in moving), key=len, reverse=True)
    robots: set[str] = set()
    for chain in bases or ends[:1]:
        settings: dict[str, Any] = {"tf": ["map" if "map" in chain[1:] else chain[-1], chain[0]]}
        if (robot := chain[0].rpartition("/")[0]) not in robots:
            try:
                with closing(bag.messages(topics)) as stream:
                    trial(settings | {"topic": topic}, stream)
            except ValueError:
                continue
            robots.add(robot)
            settings |= {"topic": topic} if topic != "/tf" else {}
            yield Suggestion(f"{robot}_pose", settings, f"from {topic}", True)


def _ancestry(frame: str, parents: Mapping[str, str]) -> list[str]:
    chain = [frame]
    while (parent := parents.get(chain[-1])) and parent not in chain:
        chain.append(parent)
    return chain
