"""A real full disk: a small file system that a child mounts for itself."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
from memory_rig import (
    SECOND,
    feed,
    make_read_only,
    network,
    on_a_small_disk,
    plain,
    traces,
    wander,
    write_memory,
)

from sdrn_memory.memory import Memory, MemoryDirectory, StorageError

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

DISK_BYTES = 3_000_000
SAMPLES = wander(2000)


@pytest.fixture(autouse=True)
def _warm(tmp_path_factory):
    write_memory(tmp_path_factory.mktemp("warm") / "m.db")


def learn_until_full(path):
    """The memory, with events waiting that the disk has no room for."""
    memory = Memory.open(path, network())
    with suppress(StorageError):
        while True:
            feed(memory, SAMPLES[:1000], memory.network.samples)
            memory.flush()
    feed(memory, SAMPLES, memory.network.samples)
    assert "full" in memory.status().error
    return memory


def take_the_rest(folder):
    """As another program would."""
    with suppress(OSError), (folder / "log").open("ab", buffering=0) as file:
        while file.write(bytes(4096)):
            pass
    assert shutil.disk_usage(folder).free == 0


def reopened(memory, **options):
    with suppress(StorageError):
        memory.close()
    take_the_rest(memory.path.parent)
    return Memory.open(memory.path, **options)


@pytest.mark.parametrize("restart", [False, True])
def test_forget_makes_room(path, restart):
    def run():
        memory = learn_until_full(path)
        memory = reopened(memory) if restart else memory
        take_the_rest(path.parent)
        until = memory.info().end * 3 // 4
        kept = [event.id for event in memory.events() if event.start > until]
        assert memory.forget(until=until) > 2000
        feed(memory, SAMPLES[:10], 10**6)
        memory.close()
        with Memory.read(path) as memory:
            assert [event.id for event in memory.events(until=10**6 * SECOND - 1)] == kept
            assert memory.info().end == (10**6 + 9) * SECOND

    on_a_small_disk(path.parent, DISK_BYTES, run)


def test_a_little_is_forgotten_while_the_disk_stays_full(path):
    def run():
        memory = learn_until_full(path)
        take_the_rest(path.parent)
        for event in (memory.events(limit=1, offset=99)[0], memory.recall(limit=5)[-1].event):
            count = memory.info().events
            assert memory.forget(since=event.start, until=event.end) == 1
            assert memory.info().events == count - 1
        (path.parent / "log").unlink()
        memory.forget(until=memory.info().end // 2)
        count = memory.info().events
        memory.close()
        with Memory.read(path) as memory:
            assert sum(each.event_count for each in memory.episodes()) == count
            assert memory.events(since=event.start, until=event.end) == []

    on_a_small_disk(path.parent, DISK_BYTES, run)


@pytest.mark.parametrize("restart", [False, True])
def test_reset_works_and_removing_its_snapshot_makes_room(path, restart):
    def run():
        memory, directory = learn_until_full(path), MemoryDirectory(path.parent)
        memory = reopened(memory) if restart else memory
        take_the_rest(path.parent)
        kept = directory.reset(memory)
        assert memory.info().events == 0
        with Memory.read(directory.path_of(kept)) as old:
            assert old.info().events > 2000
        directory.remove(kept)
        feed(memory, SAMPLES)
        memory.close()

    on_a_small_disk(path.parent, DISK_BYTES, run)


def test_a_size_limit_makes_room(path):
    def run():
        with reopened(learn_until_full(path), max_size_mb=1) as memory:
            samples = memory.network.samples
            feed(memory, SAMPLES, 10**6)
            memory.flush()
            assert memory.network.samples == samples + len(SAMPLES)
            assert memory.status().bytes <= 1e6

    on_a_small_disk(path.parent, DISK_BYTES, run)


def test_a_disk_that_others_filled_while_it_was_closed_needs_a_little_room(path, tmp_path_factory):
    original = write_memory(tmp_path_factory.mktemp("roomy") / "m.db", 9000)

    def run():
        shutil.copyfile(original, path)
        take_the_rest(path.parent)
        with pytest.raises(StorageError, match="needs 1 MB"), Memory.open(path) as memory:
            memory.forget(until=0)
        assert path.read_bytes() == original.read_bytes()
        os.truncate(log := path.parent / "log", log.stat().st_size - 400_000)
        with Memory.open(path) as memory:
            assert memory.forget(episode=memory.episodes()[0].id) > 2000
            assert not traces(path.parent, "lap 0")

    on_a_small_disk(path.parent, DISK_BYTES, run)


@pytest.mark.parametrize("free", [0, 30_000, 100_000])
def test_a_migration_without_room_changes_nothing(path, free):
    original = Path(__file__).with_name("stored") / "format-1-robust.db"

    def run():
        shutil.copyfile(original, path)
        (path.parent / "spare").write_bytes(bytes(free))
        take_the_rest(path.parent)
        (path.parent / "spare").unlink()
        with pytest.raises(OSError, match=r"full|No space"):
            Memory.open(path)
        assert path.read_bytes() == original.read_bytes()
        assert shutil.disk_usage(path.parent).free >= free
        with Memory.read(path) as memory:
            assert memory.info().events == 390

    on_a_small_disk(path.parent, DISK_BYTES, run)


@pytest.mark.parametrize("suffixes", [[""], ["", "-wal"], ["", "-wal", "-shm"]])
def test_a_copy_of_a_live_memory_opens_in_a_read_only_folder(tmp_path_factory, suffixes):
    path, folder = tmp_path_factory.mktemp("live") / "m.db", tmp_path_factory.mktemp("copy")

    def run():
        memory = Memory.open(write_memory(path))
        feed(memory, SAMPLES[:20], 10**6)
        memory.split_episode()
        memory.flush()
        expected = plain(memory.events())
        if "-wal" not in suffixes:
            memory._file.writer.empty_log()
        for suffix in suffixes:
            shutil.copyfile(f"{path}{suffix}", folder / f"m.db{suffix}")
        make_read_only(folder)
        with Memory.read(folder / "m.db") as copy:
            assert plain(copy.events()) == expected

    on_a_small_disk(folder, DISK_BYTES, run)
