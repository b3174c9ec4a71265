import json
import os
import shutil

import numpy as np
import pytest

from benchmarks.camera import START, albert, learn, shows, write_bag
from sdrn_memory import Memory
from sdrn_memory.core.limits import SECOND
from sdrn_memory.vision import DEFAULT_MODEL, decode, model, same_view

pytestmark = pytest.mark.skipif(
    not os.environ.get("SDRN_MODEL_TESTS"),
    reason="downloads and runs pretrained models; set SDRN_MODEL_TESTS=1, with the camera extra",
)

NUMBERS = [10, 40, 100, 120, 188, 200, 267, 313]
THINGS = {"a person": 10, "a notice board": 188, "a coffee machine": 267, "a whiteboard": 313}
PLACES_ONLY = "facebook/dinov2-small"


@pytest.fixture(scope="module")
def frames(data_dir):
    return dict(zip(NUMBERS, albert(data_dir, NUMBERS), strict=True))


@pytest.fixture(scope="module")
def bag(frames, tmp_path_factory):
    return write_bag(tmp_path_factory.mktemp("albert") / "bag", frames.values())


@pytest.mark.parametrize(("name", "key"), [(DEFAULT_MODEL, "siglip"), (PLACES_ONLY, "dinopatch")])
def test_embeddings_are_those_computed_apart(data_dir, frames, name, key):
    known = np.load(data_dir / "camera/freiburg_albert/embeddings.npz")[f"run_{key}"][267]
    assert model.load(name).embed_image(decode(frames[267][1])) @ known > 0.995


def test_a_bag_is_asked_in_words_and_by_a_picture(bag, frames, tmp_path):
    learn(bag, tmp_path / "m.db")
    with Memory.read(tmp_path / "m.db") as memory:
        for thing, number in THINGS.items():
            seconds, jpeg, pose = frames[number]
            event = memory.recall(text=f"Where did I see {thing}?")[0].event
            assert shows(event, [seconds]), thing
            assert event.features["pose"][:2] == pytest.approx(pose[:2])
            assert memory.recall({"camera": jpeg})[0].event.id == event.id
            assert memory.recall({"camera": memory.picture(event.id)})[0].event.id == event.id
        assert memory.recall(text="a whiteboard")[0].recognized
        assert not memory.recall(text="a dog")[0].recognized


def test_a_model_may_move_to_a_folder_but_not_be_exchanged(bag, frames, tmp_path, capsys):
    from huggingface_hub import try_to_load_from_cache

    learn(bag, tmp_path / "m.db", model=PLACES_ONLY)
    with Memory.read(tmp_path / "m.db") as memory:
        layout = memory.layouts["camera"]
        with pytest.raises(ValueError, match="cannot read text"):
            memory.recall(text="a whiteboard")
    cached = os.path.dirname(try_to_load_from_cache(PLACES_ONLY, "config.json"))  # noqa: PTH120
    model.model_for(json.loads(json.dumps(layout)), str(shutil.copytree(cached, tmp_path / "own")))
    later = write_bag(tmp_path / "later", [(10**4, *frames[10][1:])])
    with pytest.raises(RuntimeError):
        learn(later, tmp_path / "m.db", ("pose", "camera"), "--append", model=DEFAULT_MODEL)
    assert f"made with the model {PLACES_ONLY!r}" in capsys.readouterr().err
    with pytest.raises(ValueError, match="cannot load the model"):
        model.load(str(tmp_path / "missing"))


def test_the_node_pairs_late_embeddings_with_their_poses(bench, frames):
    from geometry_msgs.msg import PoseWithCovarianceStamped
    from ros_bench import wait_until
    from sensor_msgs.msg import CompressedImage

    from sdrn_memory.ros.interface.convert import time_message

    bench.start({"channels": {"pose": {"topic": "pose"}, "camera": {"topic": "camera"}}})
    poses = bench.publisher("pose", PoseWithCovarianceStamped)
    camera = bench.publisher("camera", CompressedImage)
    for step in range(20 * len(NUMBERS) + 1):
        pose = PoseWithCovarianceStamped()
        pose.header.frame_id, pose.header.stamp = "map", time_message(START + step * SECOND // 10)
        pose.pose.pose.position.x = step / 4
        poses.publish(pose)
        if step % 20 == 10:
            jpeg = frames[NUMBERS[step // 20]][1]
            camera.publish(CompressedImage(header=pose.header, format="jpeg", data=jpeg))

    def pictured():
        return [hit.event for hit in bench.client.recall(limit=1000) if hit.event.has_picture]

    wait_until(lambda: len(pictured()) >= len(NUMBERS), 240)
    stamps = [(each.header.stamp.sec, each.header.stamp.nanosec) for each in bench.categories]
    assert stamps == sorted(stamps)
    events = {key: bench.client.recall({"camera": frames[key][1]})[0].event for key in NUMBERS}
    positions = [event.features["pose"][0] for event in events.values()]
    assert positions == pytest.approx(5 * np.arange(len(NUMBERS)) + 2.5)
    for thing in ("a person", "a coffee machine"):
        event = bench.client.recall(text=thing)[0].event
        assert event.id == events[THINGS[thing]].id
        assert same_view(bench.client.picture(event.id), frames[THINGS[thing]][1])
