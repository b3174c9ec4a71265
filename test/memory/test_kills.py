"""A child is killed at each step of an operation in turn, until it gets through them all."""

import os
import shutil
import signal
import sys
from itertools import count
from pathlib import Path

import pytest
from memory_rig import SECOND, fork, plain, traces, write_memory

from sdrn_memory.memory import Memory, MemoryDirectory
from sdrn_memory.memory.storage import writer

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:.*snapshots")

# The calls that change the disk. A kill comes just before one.
STEPS = {"commit", "backup", "link", "replace", "unlink", "fsync"}
STATEMENTS_IN_A_STEP = 100
FORMAT_1 = Path(__file__).with_name("stored") / "format-1-robust.db"


def kill_at(step):
    """From now on, in this thread."""
    steps, statements = count(), count(1)

    def watch(frame, event, function):
        if event == "c_call" and not isinstance(getattr(function, "__self__", None), str | bytes):
            name = function.__name__
            due = name in STEPS or (
                name == "execute" and next(statements) % STATEMENTS_IN_A_STEP == 0
            )
            if due and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(watch)


def contents(path, **options):
    with Memory.open(path, **options) as memory:
        network, episodes = memory.network, memory.episodes()
        return plain(memory.events()), episodes, network.labels(), network.categories().ids.tolist()


def outcomes(original, operation, *, opened=True, stride=1):
    """The live file after a kill at each step, and at last after none."""
    for step in count(0, stride):
        path = original.parent.with_name(f"step {step}") / "memory.db"
        shutil.copytree(original.parent, path.parent)

        def run(step=step, path=path):
            subject = Memory.open(path) if opened else path
            kill_at(step)
            operation(subject)

        status = os.waitstatus_to_exitcode(os.waitpid(fork(run), 0)[1])
        assert status in (0, -signal.SIGKILL)
        yield path
        shutil.rmtree(path.parent)
        if not status:
            assert step > 1
            return


@pytest.fixture
def original(tmp_path):
    path = tmp_path / "original" / "memory.db"
    for each, samples in ((path, 300), (path.with_name("other.db"), 60)):
        with Memory.open(write_memory(each, samples, kind="place")) as memory:
            memory.warm_up()
    return path


def split(memory):
    table = memory.network.categories()
    memory.split(table.ids[table.counts.argmax()])
    memory.flush()


OPERATIONS = {
    "reset": lambda memory: MemoryDirectory(memory.path.parent).reset(memory),
    "load": lambda memory: MemoryDirectory(memory.path.parent).load(memory, "other"),
    "forget": lambda memory: memory.forget(since=50 * SECOND, until=650 * SECOND),
    "split": split,
    "merge": lambda memory: memory.merge(memory.path.with_name("other.db")),
    "reframe": lambda memory: memory.reframe(1, 2, 0.5),
}
KEEP_A_SNAPSHOT = {"reset", "load", "merge", "reframe"}


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_is_done_wholly_or_not_at_all(original, name):
    before, seen = contents(original, read_only=True), []
    for path in outcomes(original, OPERATIONS[name]):
        directory = MemoryDirectory(path.parent)
        assert not any(path.samefile(each) for each in path.parent.glob("before-*.db"))
        seen.append(contents(path, read_only=True))
        assert contents(path) == seen[-1]
        kept = [each.name for each in directory.snapshots() if each.automatic]
        assert len(kept) == (name in KEEP_A_SNAPSHOT and seen[-1] != before)
        assert all(contents(directory.path_of(each)) == before for each in kept)
        assert not list(path.parent.glob(".*"))
    done = seen.index(seen[-1])
    assert done > 0
    assert seen == [before] * done + [seen[-1]] * (len(seen) - done)


def test_a_forget_of_many_steps_is_finished_by_the_next_writer(original, monkeypatch):
    monkeypatch.setattr(writer, "_STEP_BYTES", 1)
    original.with_name("other.db").unlink()
    before, read, written = contents(original), [], []
    for path in outcomes(original, OPERATIONS["forget"], stride=3):
        read.append(contents(path, read_only=True))
        written.append(contents(path))
        assert bool(traces(path.parent, "lap 1")) == (written[-1] == before)
    assert all(each in (before, written[-1]) for each in written)
    assert any(each not in (before, written[-1]) for each in read)


def test_a_migration_loses_nothing(tmp_path):
    (original := tmp_path / "original" / "memory.db").parent.mkdir()
    before = contents(shutil.copyfile(FORMAT_1, original), read_only=True)
    formats = []
    for path in outcomes(original, lambda path: Memory.open(path).close(), opened=False):
        with Memory.read(path) as memory:
            formats.append(memory.info().format)
        assert formats[-1] == 2 or path.read_bytes() == FORMAT_1.read_bytes()
        assert contents(path, read_only=True) == contents(path) == before
    assert formats == sorted(formats)
    assert min(formats.count(1), formats.count(2)) > 2
