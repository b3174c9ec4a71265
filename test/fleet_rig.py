"""Robots that drive one route, each with a memory of its own."""

from network_rig import CORRIDORS, lap

from sdrn_memory.memory import Memory
from sdrn_memory.networks import MODELS, Channel

TENTH = 100_000_000
ROUTE = lap(CORRIDORS, 0, 400)


def opened(folder, robot, frame="map", model="robust", more=()):
    network = MODELS[model]([Channel("pose", kind="place"), *more])
    memory = Memory.open(folder / f"{robot}.db", network, robot=robot)
    memory.begin_map(frame)
    return memory


def drive(memory, poses, start=0, labels=None, **others):
    for step, pose in enumerate(poses):
        memory.observe((start + step) * TENTH, {"pose": pose, **others})
        if labels and step in labels:
            memory.set_label(None, labels[step])
    memory.flush()
