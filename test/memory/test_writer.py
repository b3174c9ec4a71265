"""Crashes and full disks. Each happens to a child, forked so that it starts with warm kernels."""

import mmap
import os
import resource
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from memory_rig import SECOND, feed, fork, kill, network, wait_until, wander, write_memory

from sdrn_memory.memory import Memory, StorageError
from sdrn_memory.memory.recording import pacing
from sdrn_memory.memory.storage import store, writer
from sdrn_memory.memory.upkeep import background
from sdrn_memory.networks import Channel, RobustSDRN

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

SAMPLES = wander(4000)


def sample(index):
    """An endless stream that keeps making and grouping categories."""
    base = SAMPLES[index % len(SAMPLES)]
    return {"pose": base["pose"] + index * 0.003, "look": base["look"]}


@pytest.fixture
def shared(tmp_path_factory):
    """Integers that a child writes and its parent reads."""
    with Memory.open(tmp_path_factory.mktemp("warm") / "m.db", network()) as memory:
        memory.warm_up()
    return np.frombuffer(mmap.mmap(-1, 64), np.int64)


SEEN, FLUSHED, CATEGORY, EVENT = range(4)


def live_on(path, shared, random):
    """Open, learn, flush, save and close, over and over, telling the parent what is promised."""
    while True:
        memory = Memory.open(path, network())
        memory.on_event = lambda event: shared.__setitem__(EVENT, event.id)
        first_id = memory.network.next_id
        if memory.network.samples and first_id <= shared[CATEGORY]:
            os._exit(2)
        while random.random() > 0.002:
            index = memory.network.samples
            step = memory.observe(index * SECOND, sample(index))
            shared[SEEN], shared[CATEGORY] = index + 1, max(shared[CATEGORY], step.category)
            if random.random() < 0.01:
                memory.flush()
                shared[FLUSHED] = index + 1
            elif random.random() < 0.002:
                memory.save(path.with_name("copy.db"), overwrite=True)
        memory.close()


@pytest.mark.parametrize("life", range(10))
def test_twelve_random_kills(path, shared, monkeypatch, life):
    """Each child goes on from the file, and must stay equal to a twin that never crashed."""
    monkeypatch.setattr(writer, "FLUSH_SECONDS", 0.002)
    monkeypatch.setattr(background, "_UPKEEP_SECONDS", 0.002)
    random, twin = np.random.default_rng(life), network()
    shared[EVENT] = shared[CATEGORY] = -1
    for _ in range(12):
        child = fork(lambda: live_on(path, shared, random))
        time.sleep(random.uniform(0, 0.12))
        kill(child)
        if not path.exists():
            assert shared[SEEN] == 0
            continue
        with Memory.read(path) as memory:
            net = memory.network_copy()
            tables = list(memory.event_tables())
        assert shared[FLUSHED] <= net.samples <= shared[SEEN] + 1
        assert sum(table.counts.sum() for table in tables) == net.samples
        assert all((table.categories >= 0).all() for table in tables)
        for index in range(twin.samples, net.samples):
            twin.learn_one(sample(index))
        ours, theirs = net.categories(), twin.categories()
        assert np.array_equal(ours.counts, theirs.counts)
        assert np.array_equal(ours.centres["pose"], theirs.centres["pose"])
        shared[SEEN] = net.samples
        if path.with_name("copy.db").exists():
            with Memory.read(path.with_name("copy.db")) as copy:
                assert sum(t.counts.sum() for t in copy.event_tables()) == copy.network.samples
    with Memory.open(path, network()) as memory:
        assert memory.network.next_id > shared[CATEGORY]
        memory.observe(0, sample(0))
        assert memory.recall(until=0)[0].event.id > shared[EVENT]


def test_changes_reach_the_disk_unasked(path, shared):
    def learn_and_idle():
        feed(Memory.open(path, network()), SAMPLES[:100])
        shared[SEEN] = 100
        time.sleep(60)

    def stored():
        with Memory.read(path) as memory:
            return memory.network.samples

    child = fork(learn_and_idle)
    try:
        wait_until(lambda: shared[SEEN] and stored() == 100)
    finally:
        kill(child)
    before = path.read_bytes()
    assert stored() == 100
    assert path.read_bytes() == before


def limit_files_to(size):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))


def test_on_a_full_disk_it_keeps_recognising_and_catches_up(path, shared):
    def run():
        twin = network()
        with Memory.open(path, network()) as memory:
            categories = feed(memory, SAMPLES[:1000])
            memory.flush()
            limit_files_to(20_000)
            categories += feed(memory, SAMPLES[1000:2000], 1000)
            wait_until(lambda: memory.status().error)
            categories += feed(memory, SAMPLES[2000:], 2000)
            assert categories == [twin.learn_one(each).category for each in SAMPLES]
            assert memory.recall(SAMPLES[1500])[0].event.start == 1500 * SECOND
            for call in (memory.flush, lambda: memory.save(path.with_name("copy.db"))):
                with pytest.raises(StorageError):
                    call()
            assert memory.status().unsaved_age > 0
            limit_files_to(resource.RLIM_INFINITY)
            wait_until(lambda: not memory.status().error)
            assert memory.status().unsaved_age == 0
            os._exit(0)

    assert os.waitpid(fork(run), 0)[1] == 0
    assert not path.with_name("copy.db").exists()
    with Memory.read(path) as memory:
        assert sum(event.count for event in memory.events()) == memory.network.samples == 4000


def test_it_starts_on_a_full_disk_and_learns_once_there_is_room(path, shared):
    def run():
        limit_files_to(1)
        with Memory.open(path) as memory:
            assert min(feed(memory, SAMPLES[:50])) >= 0
            assert memory.network.samples == 600
            assert "only recognised" in memory.status().error
            limit_files_to(resource.RLIM_INFINITY)
            wait_until(lambda: not memory.status().error)
            feed(memory, SAMPLES[:50])

    write_memory(path)
    assert os.waitpid(fork(run), 0)[1] == 0
    with Memory.read(path) as memory:
        assert memory.network.samples == 650


def test_a_program_that_never_closes_loses_nothing(path):
    script = f"""
from sdrn_memory import Channel, Memory, RobustSDRN
Memory.open({str(path)!r}, RobustSDRN([Channel("x")])).observe(0, {{"x": [1.0]}})
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert list(path.parent.iterdir()) == [path]
    with Memory.read(path) as memory:
        assert memory.info().events == 1


def test_a_long_outage_bounds_the_backlog_and_reuses_no_id(path, shared, monkeypatch):
    monkeypatch.setattr(pacing, "RESERVED_IDS", 500)

    def run():
        with Memory.open(path, network()) as memory:
            feed(memory, SAMPLES[:2000])
            assert memory.network.samples == 2000
            memory.flush()
            limit_files_to(1)
            assert min(feed(memory, SAMPLES[2000:], 2000)) >= 0
            assert memory.network.samples == 2500
            assert "only recognised" in memory.status().error
            limit_files_to(resource.RLIM_INFINITY)
            wait_until(lambda: not memory.status().error)
            feed(memory, SAMPLES[:10], 4000)

    assert os.waitpid(fork(run), 0)[1] == 0
    with Memory.read(path) as memory:
        assert memory.network.samples == 2510


def test_a_parked_robot_is_saved_seldom_and_a_moving_one_at_once(path, monkeypatch):
    monkeypatch.setattr(writer, "FLUSH_SECONDS", 0.002)
    monkeypatch.setattr(pacing, "_SECONDS_UNTIL_PARKED", 0.05)
    saved, write = [], store.write
    monkeypatch.setattr(
        store,
        "write",
        lambda db, batch, closed: saved.append(batch) or write(db, batch, closed=closed),
    )
    with Memory.open(path, RobustSDRN([Channel("pose", 2, kind="place")])) as memory:

        def has_waited(x, seconds):
            memory.observe(memory.network.samples, {"pose": [x, 0]})
            return memory.status().unsaved_age > seconds

        wait_until(lambda: has_waited(0, 0.2))
        count = len(saved)
        wait_until(lambda: has_waited(0.01, 0.5))
        assert len(saved) == count
        has_waited(0.1, 0)
        wait_until(lambda: saved[-1].facts.counters.samples == memory.network.samples)
        assert memory.info().events == 1
