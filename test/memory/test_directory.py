import os

import pytest
from hypothesis import given
from hypothesis import strategies as st
from memory_rig import corner, feed, network, plain, visit, wander, write_memory

from sdrn_memory.memory import (
    AlreadyExistsError,
    DamagedError,
    LockedError,
    Memory,
    MemoryDirectory,
    MismatchError,
    NotFoundError,
    ReadOnlyError,
)
from sdrn_memory.memory.storage import files
from sdrn_memory.networks import Channel, RobustSDRN


@pytest.fixture
def directory(path):
    directory = MemoryDirectory(path.parent)
    assert directory.live_path == path
    return directory


@pytest.mark.parametrize(
    "name",
    [
        "",
        " ",
        "../x",
        "/etc/x",
        "a/b",
        "a\\b",
        "..",
        ".x",
        "a\0",
        "a\n",
        "é" * 101,
        "memory",
        "memory.db",
    ],
)
def test_bad_names_are_refused(directory, name):
    with pytest.raises(ValueError, match=r"name|live"):
        directory.path_of(name)


@given(name=st.text() | st.text("./\\-memory.dbwal~", max_size=14))
def test_a_name_is_refused_or_is_a_snapshot_in_the_folder(tmp_path_factory, name):
    directory = MemoryDirectory(tmp_path_factory.getbasetemp())
    try:
        path = directory.path_of(name)
    except ValueError:
        return
    assert path.resolve().parent == directory.folder
    assert path.suffix == ".db"
    assert path != directory.live_path


def test_links_lead_nowhere(directory, memory, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "other.db"
    (directory.folder / "soft.db").symlink_to(outside)
    (directory.folder / "side.db-wal").symlink_to(outside)
    os.link(directory.live_path, directory.folder / "hard.db")
    for name in ("soft", "side", "hard"):
        with pytest.raises(ValueError, match=r"link|live"):
            directory.save(memory, name, overwrite=True)
    assert not outside.exists()


def test_save_overwrites_only_when_asked(directory, memory):
    visit(memory, [0])
    saved = directory.save(memory, "night lap")
    before = saved.read_bytes()
    visit(memory, [1], start=5)
    with pytest.raises(AlreadyExistsError):
        directory.save(memory, "night lap.db")
    assert saved.read_bytes() == before
    with Memory.open(saved), pytest.raises(LockedError):
        directory.save(memory, "night lap", overwrite=True)
    directory.save(memory, "night lap", overwrite=True)
    with Memory.open(saved) as copy:
        assert plain(copy.events()) == plain(memory.events())
        assert copy.network.next_id == memory.network.next_id
    assert [each.name for each in directory.snapshots()] == ["night lap"]


def test_load_keeps_the_replaced_memory_and_reuses_no_id(directory, memory):
    visit(memory, [0, 1])
    saved = directory.save(memory, "two")
    early, saved_bytes = plain(memory.events()), saved.read_bytes()
    used = max(feed(memory, wander(200), start=10))
    late = plain(memory.events())
    with Memory.read(directory.live_path) as reader:
        seen = reader.info().events
        kept = directory.load(memory, "two")
        assert reader.info().events == seen
    assert plain(memory.events()) == early
    assert memory.observe(0, {"pose": [99, 99], "look": [9, 9, 9, 9]}).category > used
    assert memory.events()[-1].id > late[-1][0]
    directory.load(memory, kept)
    assert plain(memory.events()) == late
    assert saved.read_bytes() == saved_bytes


def test_reset_keeps_a_snapshot_and_the_settings(directory, memory):
    memory.tune(vigilance=0.8)
    used = max(visit(memory, [0, 1, 2]))
    first, second = directory.reset(memory), directory.reset(memory)
    assert first != second
    assert (memory.events(), len(memory.network), memory.network.vigilance) == ([], 0, 0.8)
    memory.close()
    with Memory.open(directory.live_path) as again:
        assert again.observe(0, corner(0)).category > used
    with Memory.read(directory.path_of(first)) as kept:
        assert kept.info().events == 3


def test_a_failed_load_leaves_the_live_memory_alone(directory, memory):
    Memory.open(directory.path_of("other"), RobustSDRN([Channel("look", 3)])).close()
    cut = write_memory(directory.path_of("cut"))
    cut.write_bytes(cut.read_bytes()[:40960])
    episode = memory.begin_episode()
    visit(memory, [0, 1])
    for name, error in [("other", MismatchError), ("cut", DamagedError), ("none", NotFoundError)]:
        with pytest.raises(error, match=name):
            directory.load(memory, name)
    visit(memory, [1], start=10)
    assert [(e.episode, e.count) for e in memory.events()] == [(episode, 5), (episode, 10)]
    assert [each.name for each in directory.snapshots()] == ["cut", "other"]


@pytest.mark.parametrize("step", ["sync", "publish"])
def test_a_reset_that_fails_at_the_last_step_leaves_it_working(
    directory, memory, monkeypatch, step
):
    def fail(*_):
        raise OSError("no space left")

    visit(memory, [0, 1])
    monkeypatch.setattr(files, step, fail)
    with pytest.raises(OSError, match="no space"):
        directory.reset(memory)
    visit(memory, [2], start=10)
    memory.flush()
    assert memory.info().events == 3
    assert [each.name for each in directory.snapshots()] == []


def test_a_read_only_memory_can_be_saved_but_not_replaced(directory):
    with Memory.open(write_memory(directory.live_path), network(), read_only=True) as memory:
        directory.save(memory, "copy")
        with pytest.raises(ReadOnlyError):
            directory.load(memory, "copy")
        with pytest.raises(ReadOnlyError):
            directory.reset(memory)
