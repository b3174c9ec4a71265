"""The camera path with the real model, through `sdrn-memory learn`: answers, bytes and time.

python -m benchmarks.camera DATA [text] [bytes] [speed]
"""

import argparse
import contextlib
import io
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import yaml
from PIL import Image
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore
from scipy.stats import mannwhitneyu

from sdrn_memory import Channel, Memory, RobustSDRN
from sdrn_memory.cli.main import main as command
from sdrn_memory.core.limits import SECOND
from sdrn_memory.vision import DEFAULT_MODEL, decode, model

START = 1_700_000_000 * SECOND
TYPES = get_typestore(Stores.ROS2_JAZZY)


def new(name, *values):
    return TYPES.types[name.replace("/", "/msg/")](*values)


def write_bag(path, frames):
    """A bag of (seconds, JPEG, (x, y, yaw) or None), on the topics `camera` and `pose`."""
    with Writer(path, version=9) as bag:
        connections = {}
        for seconds, jpeg, pose in frames:
            stamp = START + round(seconds * SECOND)
            when = new("builtin_interfaces/Time", *divmod(stamp, SECOND))
            header, data = new("std_msgs/Header", when, "map"), np.frombuffer(jpeg, np.uint8)
            messages = {"/camera": new("sensor_msgs/CompressedImage", header, "jpeg", data)}
            if pose is not None:
                x, y, yaw = pose
                turn = new("geometry_msgs/Quaternion", 0, 0, np.sin(yaw / 2), np.cos(yaw / 2))
                spot = new("geometry_msgs/Pose", new("geometry_msgs/Point", x, y, 0), turn)
                spot = new("geometry_msgs/PoseWithCovariance", spot, np.zeros(36))
                messages["/pose"] = new("geometry_msgs/PoseWithCovarianceStamped", header, spot)
            for topic, message in messages.items():
                kind = message.__msgtype__
                if topic not in connections:
                    connections[topic] = bag.add_connection(topic, kind, typestore=TYPES)
                bag.write(connections[topic], stamp, TYPES.serialize_cdr(message, kind))
    return path


def learn(bag, output, channels=("pose", "camera"), *options, **camera):
    """Learn a bag with nothing set but the topics; gives the CPU time."""
    settings = {name: {"topic": name} for name in channels}
    settings["camera"] |= camera
    config = output.with_suffix(".yaml")
    config.write_text(yaml.safe_dump({"/**": {"ros__parameters": {"channels": settings}}}))
    start = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()):
        if command(["learn", str(bag), "--config", str(config), "-o", str(output), *options]):
            raise RuntimeError(f"could not learn {bag}")
    return time.process_time() - start


def albert(data, numbers=range(439)):
    """Those frames of the Albert run, with their own times and poses."""
    folder = data / "camera" / "freiburg_albert"
    poses = np.load(folder / "poses.npz")
    seconds = (poses["stamp_ns"] - poses["stamp_ns"][0]) / SECOND
    return [
        (seconds[i], (folder / "run" / f"{i:04d}.jpg").read_bytes(), poses["pose"][i])
        for i in numbers
    ]


def shows(event, seconds):
    """Whether the event's own frame was taken at one of these times."""
    return bool((np.abs((event.start - START) / SECOND - np.asarray(seconds)) < 0.01).any())


def filmed(jpeg, random, pan=0.0, zoom=1.0, gain=1.0):
    """A part of a frame, as a noisy 640×480 camera would deliver it."""
    image = decode(jpeg)
    half = np.array(image.size) * 0.4 * zoom
    centre = np.array(image.size) * (0.5 + pan, 0.5)
    part = image.resize((640, 480), box=(*(centre - half), *(centre + half)))
    pixels = np.asarray(part) * gain + random.normal(0, 3, (480, 640, 1))
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


def text(data, folder):
    source, frames = data / "camera" / "freiburg_albert", albert(data)
    labels = json.loads((source / "text_labels.json").read_text())
    present, things = labels["present"], [*labels["present"], *labels["absent"]]
    learn(write_bag(folder / "albert", frames), folder / "albert.db")
    with Memory.read(folder / "albert.db") as memory:
        hits = [memory.recall(text=f"where did I see {thing}?", limit=5) for thing in things]
        info = memory.info()
    prompts = model.load(DEFAULT_MODEL).embed_texts([f"a photo of {thing}" for thing in things])
    cosines = prompts @ np.load(source / "embeddings.npz")["run_siglip"].T
    right = {
        "recall(text=)": [
            [shows(hit.event, [frames[i][0] for i in numbers]) for hit in found]
            for found, numbers in zip(hits, present.values(), strict=False)
        ],
        "cosine over every frame": [
            np.isin(np.argsort(-row)[:5], numbers)
            for row, numbers in zip(cosines, present.values(), strict=False)
        ],
    }
    scores = [[found[0].score for found in hits], cosines.max(axis=1)]
    count = len(present)
    for (name, found), best in zip(right.items(), scores, strict=True):
        area = mannwhitneyu(best[:count], best[count:]).statistic / count / len(labels["absent"])
        first, five = sum(each[0] for each in found), sum(map(any, found))
        print(f"{name}: first {first}, among five {five} of {count}; AUROC {area:.2f}")
    sure = [found[0].recognized for found in hits]
    print(f"recognized: {sum(sure[:count])} present and {sum(sure[count:])} absent things")
    print(f"{info.events} events of {info.bytes / info.events / 1000:.1f} kB")


def size(data, folder):
    random, frames, sizes = np.random.default_rng(0), albert(data, range(250, 275)), []
    for lap in range(10):
        again = [
            (
                seconds + 600 * lap,
                filmed(jpeg, random, *random.uniform((-0.04, 0.96, 0.9), (0.04, 1.04, 1.1))),
                pose + random.normal(0, 0.03, 3),
            )
            for seconds, jpeg, pose in frames
        ]
        bag, options = write_bag(folder / f"lap{lap}", again), ["--append"] * (lap > 0)
        learn(bag, folder / "laps.db", ("pose", "camera"), *options)
        sizes.append((folder / "laps.db").stat().st_size)
    network = RobustSDRN([Channel("camera", kind="embedding")])
    with Memory.open(folder / "kitchen.db", network) as memory:
        memory.flush()
        empty = memory.path.stat().st_size
        for i, values in enumerate(np.load(data / "camera" / "kitchen_30hz.npz")["siglip"]):
            memory.observe(i * SECOND // 30, {"camera": values})
        print(f"four seconds of hand-held video: {memory.info().events} events")
    added = np.diff(sizes, prepend=empty)
    print(f"kB added by each lap: {added // 1000}; tenth / first {added[-1] / added[0]:.2f}")
    print(f"mean of the last five / first {added[5:].mean() / added[0]:.2f}")


def speed(data, folder):
    random, encoder = np.random.default_rng(0), model.load(DEFAULT_MODEL)
    things = {"a whiteboard": 303, "a person": 10, "a coffee machine": 267, "a notice board": 188}
    stills = [jpeg for _, jpeg, _ in albert(data, [*things.values(), 100, 200, 40, 120])]
    pans = np.linspace(-0.09, 0.09, 45)
    videos = {
        "moving": [filmed(jpeg, random, pan) for jpeg in stills for pan in pans],
        "parked": [filmed(stills[0], random) for _ in range(30)] * 60,
    }
    encoder.embed_image(decode(stills[0]))
    ours = {}
    for name, video in videos.items():
        bag = write_bag(folder / name, [(i / 30, jpeg, None) for i, jpeg in enumerate(video)])
        runs = (learn(bag, folder / f"{name}{run}.db", ["camera"]) for run in range(2))
        ours[name] = min(runs)
        print(f"{name}: {ours[name] * 30 / len(video):.3f} cores at 30 Hz")
    start = time.process_time()
    every = np.array([encoder.embed_image(decode(jpeg)) for jpeg in videos["moving"]])
    theirs = time.process_time() - start
    print(
        f"frame by frame: {theirs / len(every) * 1000:.0f} ms, {theirs / ours['moving']:.1f}× ours"
    )
    with Memory.read(folder / "moving0.db") as memory:
        scenes = [
            (
                round((memory.recall(text=thing)[0].event.start - START) * 30 / SECOND) // 45,
                int((every @ encoder.embed_texts([f"a photo of {thing}"])[0]).argmax()) // 45,
            )
            for thing in things
        ]
    print(f"the same scene first for {sum(a == b for a, b in scenes)} of {len(things)} things")


def main():
    parts = {"text": text, "bytes": size, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    args = parser.parse_args()
    for name in args.parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](args.data, Path(folder))


if __name__ == "__main__":
    main()
