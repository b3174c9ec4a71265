import io
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from camera_rig import encoded, noisy, raw_message, scene
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter
from rosbags.highlevel import AnyReader
from scipy.ndimage import uniform_filter1d

from sdrn_memory.vision import decode, pixels, same_view, small_jpeg
from sdrn_memory.vision.images import PICTURE_BYTES

IMAGE = scene(0, "red")
RGB = np.asarray(IMAGE)
GREY = np.asarray(IMAGE.convert("L"))


def error(image, expected=IMAGE):
    expected = expected.convert("RGB").resize(image.size, Image.Resampling.BOX)
    return np.abs(np.asarray(image, float) - np.asarray(expected)).mean()


@pytest.mark.parametrize("padding", [0, 7])
@pytest.mark.parametrize(
    ("encoding", "order"),
    [
        ("rgb8", [0, 1, 2]),
        ("bgr8", [2, 1, 0]),
        ("8UC3", [2, 1, 0]),
        ("rgba8", [0, 1, 2, 1]),
        ("bgra8", [2, 1, 0, 1]),
    ],
)
def test_colour(encoding, order, padding):
    assert error(decode(raw_message(RGB[..., order], encoding, padding))) == 0


@pytest.mark.parametrize("word", ["<u2", ">u2"])
@pytest.mark.parametrize("bits", [10, 12, 16])
def test_deep_pixels(word, bits):
    def deep(values):
        return (values.astype(int) << (bits - 8)).astype(word)

    assert error(decode(raw_message(deep(RGB[..., [2, 1, 0, 0]]), "bgra16", 3))) == 0
    assert error(decode(raw_message(deep(GREY), "mono16")), IMAGE.convert("L")) == 0


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_bayer(pattern):
    mosaic = np.empty_like(GREY)
    for corner, colour in enumerate(pattern):
        cells = np.s_[corner // 2 :: 2, corner % 2 :: 2]
        mosaic[cells] = RGB[..., "rgb".index(colour)][cells]
    assert error(decode(raw_message(mosaic, f"bayer_{pattern}8", 4))) == 0


def test_yuv():
    y, u, v = np.moveaxis(np.asarray(IMAGE.convert("YCbCr")), 2, 0)
    first, second, u, v = y[:, ::2], y[:, 1::2], u[:, ::2], v[:, ::2]
    for encoding, values in {
        "yuv422": np.dstack([u, first, v, second]),
        "yuv422_yuy2": np.dstack([first, u, second, v]),
        "nv12": np.vstack([y, np.dstack([u, v])[::2].reshape(96, -1)]),
        "nv21": np.vstack([y, np.dstack([v, u])[::2].reshape(96, -1)]),
    }.items():
        assert error(decode(raw_message(values, encoding, 2, 256, 192))) < 1.5, encoding


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_files_and_compressed_messages(tmp_path, format):
    data = encoded(IMAGE.resize((1024, 768), Image.Resampling.NEAREST), format)
    (path := tmp_path / "a.img").write_bytes(data)
    message = SimpleNamespace(format="", data=np.frombuffer(data, np.uint8))
    for value in (data, path, str(path), message, Image.open(path)):
        assert 224 <= min(decode(value).size) < 448
        assert error(decode(value)) < 3


def test_a_phones_photo_is_turned_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert error(decode(encoded(IMAGE.rotate(90, expand=True), exif=exif))) < 3


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (raw_message(GREY.astype("u2"), "16UC1"), "'16UC1' is a depth image"),
        (raw_message(GREY.astype("f4"), "32FC1"), "'32FC1' is a depth image"),
        (SimpleNamespace(format="16UC1; compressedDepth png", data=b""), "depth image"),
        (raw_message(GREY, "rgb8"), "no rgb8 image of 256×192"),
        (raw_message(GREY, "h264"), "'h264'"),
        (raw_message(GREY[:1], "mono8"), "empty"),
        (encoded(IMAGE)[:900], "truncated"),
        (b"", "not a JPEG"),
        ("missing.jpg", "missing.jpg"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_is_no_image_is_refused_by_name(value, cause):
    with pytest.raises(ValueError, match=cause):
        decode(value)


@given(st.sampled_from(["JPEG", "PNG"]), st.integers(0, 400), st.binary(min_size=1, max_size=4))
def test_a_damaged_file_is_an_image_or_a_value_error(format, at, damage):
    data = encoded(IMAGE, format)
    try:
        assert decode(data[:at] + damage + data[at + len(damage) :]).mode == "RGB"
    except ValueError as refusal:
        assert "the image" in str(refusal)


def test_without_pillow_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "PIL", None)
    with pytest.raises(ValueError, match=r"pip install '\.\[camera\]'"):
        decode(b"")


def test_even_noise_makes_a_small_picture():
    jpeg = small_jpeg(noisy(scene(0, size=(440, 440)), 0, 80))
    assert len(jpeg) <= PICTURE_BYTES
    assert min(Image.open(io.BytesIO(jpeg)).size) > 100


def test_a_view_is_the_same_from_nearly_the_same_spot_unless_a_thing_has_come():
    def view(thing, shift, gain):
        image = scene(1, thing).crop((shift, 0, 236 + shift, 192))
        return small_jpeg(noisy(image.point(lambda value: value * gain), shift))

    assert same_view(view(None, 0, 1), view(None, 16, 0.85))
    assert not same_view(view(None, 0, 1), view("red", 16, 1))
    assert not same_view(view(None, 0, 1), b"\xff\xd8")


@pytest.mark.parametrize("name", ["spot_raw.bag", "spot_compressed.bag"])
def test_a_real_robots_images(data_dir, name):
    decoded = refused = 0
    with AnyReader([data_dir / "bags" / name]) as bag:
        for connection, _, data in bag.messages():
            if connection.msgtype.endswith("Image"):
                message = bag.deserialize(data, connection.msgtype)
                if "depth" in connection.topic:
                    with pytest.raises(ValueError, match="depth image"):
                        decode(message)
                    refused += 1
                else:
                    assert pixels.flaw(decode(message)) == "", connection.topic
                    decoded += 1
    assert decoded and refused


@pytest.mark.parametrize("run", ["freiburg_albert/run", "gardens_point/night_right"])
def test_real_frames_are_of_use_until_blurred_or_dark(data_dir, run):
    for path in sorted((data_dir / "camera" / run).glob("*.jpg"))[::40]:
        image = decode(path)
        smeared = Image.fromarray(uniform_filter1d(np.asarray(image), 25, axis=1))
        assert pixels.flaw(image) == ""
        assert pixels.flaw(noisy(image.filter(ImageFilter.GaussianBlur(4)), 0)) == "blurred"
        assert pixels.flaw(smeared) == "blurred"
        assert pixels.flaw(noisy(image.point(lambda value: value // 20), 0)) == "dark"
