import time

import numpy as np
import pytest
from camera_rig import SECOND, encoded, noisy, scene
from input_rig import START, Rig, ns, odometry, rosbags_message
from rosbags import typesys
from rosbags.rosbag2 import Writer

from sdrn_memory import Memory
from sdrn_memory.cli.main import main

CHANNELS = {"pose": {}, "camera": {}}
SPEED = 0.5


def image(seconds, picture, delay=0.0):
    data = np.frombuffer(encoded(picture), np.uint8)
    message = rosbags_message("sensor_msgs/CompressedImage", START + seconds, data=data)
    return START + seconds + delay, "camera", message


def poses(times, speed=SPEED, delay=0.0):
    return [(START + t + delay, "pose", odometry(START + t, speed * t, frame="map")) for t in times]


def frames_of(rig, tiles, count):
    """The event that shows each of the first scenes."""
    cues = [tiles.embed_image(scene(number)) for number in range(count)]
    hits = [rig.memory.recall({"camera": cue}, limit=1)[0] for cue in cues]
    for hit, cue in zip(hits, cues, strict=True):
        assert hit.event.features["camera"] @ cue > 0.99
        assert hit.event.has_picture
    return [hit.event for hit in hits]


@pytest.fixture
def rig_for(tmp_path, tiles):
    rigs = []
    yield lambda *args, **keys: rigs.append(Rig(tmp_path / "m.db", *args, **keys)) or rigs[-1]
    tiles.may_run.set()
    for rig in rigs:
        rig.memory.close()


@pytest.mark.parametrize("period", [0.1, 1.5, 10, 60])
@pytest.mark.parametrize("delay", [-0.01, 0.01])
def test_frames_and_poses_that_come_in_pairs_stay_paired(rig_for, tiles, period, delay):
    times = np.arange(8) * period
    images = [image(t, scene(number), delay) for number, t in enumerate(times)]
    rig = rig_for(CHANNELS).play([*images, *poses(times, 1 / period)])
    assert [event.features["pose"][0] for event in frames_of(rig, tiles, 8)] == pytest.approx(
        range(8)
    )


@pytest.mark.parametrize("held_up", [False, True])
def test_a_frame_meets_the_pose_of_its_stamp_and_holds_nothing_up(rig_for, tiles, held_up):
    rig = rig_for(CHANNELS, live=held_up, episodes__gap=3)
    if held_up:
        tiles.may_run.clear()
    times = 0.55 + 2 * np.arange(5)
    images = [image(t, scene(number), delay=0.3) for number, t in enumerate(times)]
    rig.play([*images, *poses(np.arange(150) / 10)], finish=False)
    assert rig.samples[-1][0] - START > 14.5
    tiles.may_run.set()
    rig.pipeline.finish()
    events = frames_of(rig, tiles, 5)
    assert [event.features["pose"][0] for event in events] == pytest.approx(SPEED * times)
    for event, seconds in zip(events, times, strict=True):
        assert event.start / SECOND - 1e-3 <= START + seconds <= event.end / SECOND + 1e-3
    stamps = [stamp for stamp, _ in rig.samples]
    assert stamps == sorted(stamps)
    assert len(rig.memory.episodes()) == len(rig.memory.maps()) == 1
    assert rig.memory.last_position("pose")[0] == pytest.approx(14.9 * SPEED)


@pytest.mark.parametrize("channels", [CHANNELS, {"camera": {}}], ids=["with a pose", "alone"])
def test_a_parked_camera_is_one_event_and_one_frame(rig_for, tiles, channels):
    stills = [noisy(scene(0), seed) for seed in range(5)]
    images = [image(step / 30, stills[step % 5]) for step in range(300)]
    others = poses(np.arange(100) / 10, 0) if "pose" in channels else []
    rig = rig_for(channels).play([*images, *others])
    (event,) = rig.memory.events()
    assert event.has_picture
    assert event.end - event.start > 9.5 * SECOND
    assert tiles.calls == 5  # The frame and its crops.


def test_no_keyframes_means_no_pictures(rig_for):
    rig = rig_for({"camera": {"keyframes": False}}).play(
        [image(t, scene(t, "red")) for t in (0, 9)]
    )
    assert [event.has_picture for event in rig.memory.events()] == [False, False]
    assert rig.memory.recall(text="red")[0].recognized


def test_a_model_that_fails_is_reported_and_the_other_channels_go_on(rig_for, tiles):
    def fail(_):
        raise RuntimeError("out of memory")

    tiles.embed_image = fail
    rig = rig_for(CHANNELS, live=True)
    rig.play([image(0.55, scene(0)), *poses(np.arange(20) / 10)], finish=False)
    deadline = time.monotonic() + 30
    while not rig.problems and time.monotonic() < deadline:
        rig.pipeline.tick((START + 2) * SECOND)
    assert "out of memory" in rig.problems[0]
    rig.play([image(2.55, scene(1)), *poses(np.arange(20, 40) / 10)])
    assert rig.samples[-1][0] == pytest.approx(START + 3.9)


def test_a_string_topic_puts_words_where_they_were_said(rig_for):
    said = (START + 6.05, "said", rosbags_message("std_msgs/String", data="spilt coffee"))
    rig = rig_for({"pose": {}, "said": {}}).play([said, *poses(np.arange(100) / 10)])
    (hit,) = rig.memory.recall(text="coffee")
    assert hit.event.features["pose"][0] == pytest.approx(3, abs=0.5)


@pytest.mark.parametrize("array", ["Detection2DArray", "Detection3DArray"])
def test_detections_in_a_bag_become_words(tmp_path, array):
    single = array.removesuffix("Array")
    store = typesys.get_typestore(typesys.Stores.ROS2_HUMBLE)
    definitions = {  # Less the boxes and poses, which are not read.
        "ObjectHypothesis": "string class_id\nfloat64 score",
        "ObjectHypothesisWithPose": "ObjectHypothesis hypothesis",
        single: "std_msgs/Header header\nObjectHypothesisWithPose[] results\nstring id",
        array: f"std_msgs/Header header\n{single}[] detections",
    }
    for name, text in definitions.items():
        store.register(typesys.get_types_from_msg(text, f"vision_msgs/msg/{name}"))
    scored, result, one, several = (store.types[f"vision_msgs/msg/{name}"] for name in definitions)
    with Writer(tmp_path / "bag", version=9) as bag:
        topics = [("/pose", "nav_msgs/msg/Odometry"), ("/seen", several.__msgtype__)]
        connections = [bag.add_connection(*each, typestore=store) for each in topics]
        for step, (seconds, _, pose) in enumerate(poses(np.arange(100) / 10)):
            scores = {"potted_plant": 0.9, "dog": 0.2} if step == 60 else {}
            found = [one(pose.header, [result(scored(*each))], "") for each in scores.items()]
            for topic, message in zip(
                connections, [pose, several(pose.header, found)], strict=True
            ):
                bag.write(topic, ns(seconds), store.serialize_cdr(message, topic.msgtype))
    channels = "{pose: {topic: pose}, seen: {topic: seen}}"
    (config := tmp_path / "c.yaml").write_text(
        f"/**: {{ros__parameters: {{channels: {channels}}}}}"
    )
    output = tmp_path / "m.db"
    assert not main(["learn", str(tmp_path / "bag"), "--config", str(config), "-o", str(output)])
    with Memory.read(output) as memory:
        (hit,) = memory.recall(text="where are the potted plants?")
    assert hit.recognized
    assert hit.event.words == ("potted_plant",)
    assert hit.event.features["pose"][0] == pytest.approx(3, abs=0.5)
