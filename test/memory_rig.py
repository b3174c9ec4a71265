"""Streams and small memories for the tests of sdrn_memory.memory."""

import numpy as np

from sdrn_memory.memory import Memory
from sdrn_memory.networks import MODELS, Channel

SECOND = 10**9
CORNERS = np.array([[0.0, 0.0], [10.0, 0.0], [10.0, 10.0], [0.0, 10.0]])
LOOKS = np.eye(4) * 5


def network(model="robust", **settings):
    """Channels for `corner` and `wander`."""
    return MODELS[model]([Channel("pose", 2, resolution=0.05), Channel("look", 4)], **settings)


def corner(index):
    """The sample at one of four places that are far apart and look different."""
    return {"pose": CORNERS[index], "look": LOOKS[index]}


def visit(memory, corners, start=0, stay=5):
    """Stay at each corner in turn, a sample a second. Gives the last category of each stay."""
    steps = [
        memory.observe((start + i) * SECOND, corner(index))
        for i, index in enumerate(np.repeat(corners, stay))
    ]
    return [step.category for step in steps[stay - 1 :: stay]]


def wander(count, seed=0):
    """Samples that jump among 20 clusters, so that nearly every one is an event."""
    centres = np.random.default_rng(99).uniform(0, 10, (20, 6))
    random = np.random.default_rng(seed)
    rows = centres[random.integers(20, size=count)] + random.normal(0, 0.3, (count, 6))
    return [{"pose": row[:2], "look": row[2:]} for row in rows]


def feed(memory, samples, start=0):
    """Observe a sample a second, and give the categories."""
    return [memory.observe((start + i) * SECOND, s).category for i, s in enumerate(samples)]


def write_memory(path, count=600, model="robust"):
    """A closed memory with episodes, a label and an index."""
    with Memory.open(path, network(model)) as memory:
        for number, samples in enumerate(np.array_split(wander(count), 3)):
            memory.begin_episode(f"lap {number}")
            category = feed(memory, samples, number * count)[-1]
            memory.end_episode("ok")
        memory.set_label(category, "dock")
    return path


def plain(events):
    """Events as values that can be compared."""
    return [
        (
            e.id,
            e.category,
            e.label,
            e.episode,
            e.start,
            e.end,
            e.count,
            *((name, *values) for name, values in e.features.items()),
        )
        for e in events
    ]
