from concurrent.futures import wait
from types import SimpleNamespace

import numpy as np
import pytest
from camera_rig import SECOND, noisy, raw_message, scene
from PIL import ImageFilter

from sdrn_memory.inputs.camera import Camera, check_model, read_words
from sdrn_memory.vision import model


def message(image):
    return raw_message(np.asarray(image))


def chosen(camera, images, rate=30):
    """The numbers of the images that were encoded."""
    frames = [camera.look(message(image), i * SECOND // rate) for i, image in enumerate(images)]
    return [i for i, frame in enumerate(frames) if frame and frame not in frames[:i]]


def test_a_still_view_is_encoded_once_and_again_when_a_thing_comes(tiles):
    images = [noisy(scene(0, "red" if i >= 45 else None), i) for i in range(60)]
    first, second = chosen(Camera({}, keyframes=False), images)
    assert first == 0
    assert 45 <= second <= 51
    assert tiles.calls == 2


def test_a_slow_drift_is_noticed(tiles):
    wide = scene(0, size=(512, 192))
    images = [wide.crop((x, 0, x + 256, 192)) for x in range(0, 90)]
    assert 3 <= len(chosen(Camera({}), images)) <= 8


def test_a_fast_camera_costs_under_half_its_frames_whatever_it_sees(tiles):
    assert len(chosen(Camera({}), map(scene, range(90)))) == 30
    assert tiles.calls < 45


def test_blurred_and_dark_frames_are_passed_over_and_reported(tiles):
    blurred, dark = scene(1).filter(ImageFilter.GaussianBlur(4)), scene(2).point(lambda v: v // 16)
    problems = []
    camera = Camera({}, report=problems.append)
    assert chosen(camera, [blurred, scene(0), *[dark] * 12, scene(3)], rate=1) == [1, 14]
    assert problems == ["the camera's frames are too dark to be used"]


def test_a_clock_that_jumps_back_does_not_blind_the_camera(tiles):
    camera = Camera({})
    assert camera.look(message(scene(0)), 100 * SECOND)
    assert camera.look(message(scene(1)), 0)


def test_only_new_views_get_crops_and_no_keyframes_means_no_picture(tiles):
    camera, images = Camera({}), [scene(0), scene(0).point(lambda v: v + 30 * (v > 200)), scene(1)]
    images[1].paste((255, 255, 255), (10, 10, 40, 40))
    frames = [camera.look(message(image), i * SECOND) for i, image in enumerate(images)]
    assert [frame.result().picture.crops is not None for frame in frames] == [True, False, True]
    assert Camera({}, keyframes=False).look(message(scene(0)), 0).result().picture is None


def test_a_live_camera_does_not_wait_for_the_model_and_its_backlog_is_bounded(tiles):
    tiles.may_run.clear()
    problems = []
    camera = Camera({}, live=True, report=problems.append)
    frames = [camera.look(message(scene(i)), 60 * i * SECOND) for i in range(40)]
    waiting = list(filter(None, frames))
    assert 30 <= len(waiting) < 40
    assert problems
    assert not any(frame.done() for frame in waiting)
    tiles.may_run.set()
    assert not wait(waiting, 30).not_done


def test_another_model_is_refused_and_the_same_one_may_move(tiles):
    layout = Camera({}, model="hub/model-a").look(message(scene(0)), 0).result().model
    check_model(layout, "/folder/model-a")
    with pytest.raises(ValueError, match="made with the model 'hub/model-a'"):
        check_model(layout, "hub/model-b")
    with pytest.raises(ValueError, match="what is now under that name is another"):
        Camera(layout | {"model": "hub/model-b"}).look(message(scene(0)), 0)


def test_without_the_extra_a_camera_says_what_to_install(monkeypatch):
    monkeypatch.setattr(model, "find_spec", lambda name: name != "torch")
    with pytest.raises(ValueError, match=r"needs torch: .*pip install '\.\[camera\]'"):
        Camera({}).look(message(scene(0)), 0)


def detection(**scores):
    hypotheses = [SimpleNamespace(class_id=name, score=score) for name, score in scores.items()]
    return SimpleNamespace(results=[SimpleNamespace(hypothesis=each) for each in hypotheses])


def test_words_are_texts_and_the_classes_over_a_score():
    assert read_words(SimpleNamespace(data=" door open\0"), 0.5) == ("door open",)
    assert read_words(SimpleNamespace(data=""), 0.5) == ()
    found = [detection(cup=0.9, bowl=0.1), detection(), detection(cup=0.6, cat=float("nan"))]
    assert read_words(SimpleNamespace(detections=found), 0.5) == ("cup",)
    assert read_words(found[0], 0.05) == ("cup", "bowl")
    assert read_words(SimpleNamespace(results=[SimpleNamespace(id=56, score=1)]), 0.5) == ("56",)
    with pytest.raises(ValueError, match="limit"):
        read_words(SimpleNamespace(data="a" * 20_000), 0.5)
