"""Streams and small memories for the tests of sdrn_memory.memory."""

import ctypes
import os
import signal
import sys
import time
import traceback
from pathlib import Path

import numpy as np
import pytest

from sdrn_memory.memory import Memory
from sdrn_memory.networks import MODELS, Channel

SECOND = 10**9
CORNERS = np.array([[0.0, 0.0], [10.0, 0.0], [10.0, 10.0], [0.0, 10.0]])
LOOKS = np.eye(4) * 5


def network(model="robust", kind="vector", **settings):
    """Channels for `corner` and `wander`."""
    channels = [Channel("pose", 2, resolution=0.05, kind=kind), Channel("look", 4)]
    return MODELS[model](channels, **settings)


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


def write_memory(path, count=600, model="robust", kind="vector"):
    """A closed memory with episodes, a label and an index."""
    with Memory.open(path, network(model, kind)) as memory:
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


def fork(job):
    """Run a job in a child, which starts with our warm kernels. Gives its process id."""
    if child := os.fork():
        return child
    try:
        job()
        os._exit(0)
    except BaseException:
        traceback.print_exc()
        sys.stderr.flush()
        os._exit(1)


def kill(child):
    os.kill(child, signal.SIGKILL)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def on_a_small_disk(folder, size, job):
    """Run a job in a child that has a file system of this size, and of its own, at `folder`."""
    libc, user, group = ctypes.CDLL(None), os.getuid(), os.getgid()
    new_user_and_mounts, not_allowed = 0x10020000, 77

    def run():
        try:
            assert libc.unshare(new_user_and_mounts) == 0
            for name, text in [
                ("setgroups", "deny"),
                ("uid_map", f"0 {user} 1"),
                ("gid_map", f"0 {group} 1"),
            ]:
                Path("/proc/self", name).write_text(text)
            assert libc.mount(b"tmpfs", bytes(folder), b"tmpfs", 0, f"size={size}".encode()) == 0
        except (AssertionError, AttributeError, OSError):
            os._exit(not_allowed)
        job()

    status = os.waitstatus_to_exitcode(os.waitpid(fork(run), 0)[1])
    if status == not_allowed:
        pytest.skip("this system does not let a user mount a file system of their own")
    assert status == 0


def make_read_only(folder):
    """For a job of `on_a_small_disk`."""
    remount_read_only = 33
    assert ctypes.CDLL(None).mount(b"", bytes(folder), b"", remount_read_only, None) == 0


def traces(folder, secret):
    """How many files hold some text, or a number as a float."""
    wanted = secret.encode() if isinstance(secret, str) else np.float64(secret).tobytes()

    # Another process must read them: closing a file here would drop SQLite's locks on it.
    def search():
        os._exit(sum(wanted in file.read_bytes() for file in folder.rglob("*") if file.is_file()))

    return os.waitstatus_to_exitcode(os.waitpid(fork(search), 0)[1])
