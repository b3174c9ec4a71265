"""Bags as recorders leave them when things go wrong."""

import pytest
from input_rig import START, ns, rosbags_message, tf_message, typestore, yaw


def poses(count=60, start=START, topic="/pose", store="ROS2_HUMBLE", side=0.0):
    """A walk along x at 10 Hz."""
    for step in range(count):
        time, place = start + step / 10, (step / 2, side, 0)
        fields = {"pose__position": place, "header__frame_id": "map"}
        yield time, topic, rosbags_message("geometry_msgs/PoseStamped", time, store, **fields)


def transforms(time, *links):
    """Each link is a parent, a child and a shift along x."""
    return tf_message(rosbags_message, time, *((a, b, (x, 0, 0), yaw(0)) for a, b, x in links))


def write_mcap(path, messages, schema=None, qos="", profile="ros2", compression="NONE", **options):
    """By MCAP's own writer. `schema` is an encoding and a text, for every type."""
    mcap = pytest.importorskip("mcap.writer")
    store = typestore("ROS1_NOETIC" if profile == "ros1" else "ROS2_HUMBLE")
    encoding = "ros1" if profile == "ros1" else "cdr"
    with path.open("wb") as file:
        writer = mcap.Writer(file, compression=mcap.CompressionType[compression], **options)
        writer.start(profile)
        channels = {}
        for time, topic, message in messages:
            name = message.__msgtype__
            if (topic, name) not in channels:
                text, _ = store.generate_msgdef(name, ros_version=int(profile[-1]))
                form, text = schema or (f"{profile}msg", text)
                spelled = name.replace("/msg/", "/") if profile == "ros1" else name
                key = writer.register_schema(spelled, form, text.encode())
                about = {"offered_qos_profiles": qos}
                channels[topic, name] = writer.register_channel(topic, encoding, key, about)
            raw = bytes(getattr(store, f"serialize_{encoding}")(message, name))
            writer.add_message(channels[topic, name], ns(time), raw, ns(time))
        writer.finish()
    return path


def cut(path, share):
    """Keep only the start of a file."""
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    return path
