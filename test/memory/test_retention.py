import threading
import time

import numpy as np
import pytest
from memory_rig import SECOND, corner, feed, network, plain, visit, wander, write_memory

from sdrn_memory.memory import Memory
from sdrn_memory.memory.storage import files, writer
from sdrn_memory.networks import SDRN, Channel

DAY = 86_400


def test_by_default_nothing_is_removed(memory):
    for decade in range(20):
        visit(memory, [0, 1], start=decade * 10**8)
    memory.flush()
    assert memory.info().events == 40


def test_retention_by_age_spares_what_is_labelled(path):
    with Memory.open(path, network(), max_age=100) as memory:
        memory.begin_episode("keep")
        visit(memory, [0, 1])
        memory.end_episode()
        dock = visit(memory, [0, 1, 2, 3], start=10)[2]
        memory.set_label(dock, "dock")
        visit(memory, [0, 1], start=500)
        memory.flush()
        assert [event.start // SECOND for event in memory.events()] == [0, 5, 20, 500, 505]
        memory.set_label(dock, "")
        memory.flush()
        assert [event.start // SECOND for event in memory.events()] == [0, 5, 500, 505]


def test_one_wild_stamp_does_not_age_everything(path):
    with Memory.open(path, network(), max_age=100) as memory:
        visit(memory, [0, 1])
        memory.observe(10**18, corner(2))
        memory.flush()
        assert memory.info().events == 3


def test_retention_runs_by_itself(path):
    with Memory.open(path, network(), max_age=1) as memory:
        visit(memory, [0, 1, 2])
        deadline = time.monotonic() + 30
        while memory.info().events > 1 and time.monotonic() < deadline:
            time.sleep(0.05)
        assert [event.start for event in memory.events()] == [10 * SECOND]


def test_retention_by_size_removes_the_oldest(path):
    with Memory.open(path, network("sdrn", max_categories=20), max_size_mb=0.5) as memory:
        memory.begin_episode("keep")
        feed(memory, wander(50))
        memory.end_episode()
        kept = plain(memory.events())
        for lap in range(4):
            feed(memory, wander(1000, lap), start=50 + lap * 1000)
            memory.flush()
        events = memory.events()
    assert 0.3e6 < path.stat().st_size <= 0.5e6
    assert [row[4:] for row in plain(events[: len(kept)])] == [row[4:] for row in kept]
    assert np.all(np.diff([event.id for event in events[len(kept) :]]) == 1)
    assert events[-1].end == 4049 * SECOND


@pytest.mark.parametrize("option", ["max_age", "max_size_mb", "episode_gap"])
@pytest.mark.parametrize("value", [0, -1, float("nan"), "1"])
def test_a_bad_option_makes_no_file(path, option, value):
    with pytest.raises(ValueError, match=option):
        Memory.open(path, network(), **{option: value})
    assert not path.exists()


@pytest.mark.parametrize("max_age", [100, 7 * DAY])
@pytest.mark.parametrize("restart", [False, True])
def test_a_clock_that_is_a_year_ahead_for_a_minute_erases_nothing(path, max_age, restart):
    memory = Memory.open(path, network(), max_age=max_age)
    visit(memory, [0, 1, 2])
    if restart:
        memory.close()
        memory = Memory.open(path, max_age=max_age)
    with memory:
        for tenth in range(600):
            memory.observe(365 * DAY * SECOND + tenth * SECOND // 10, corner(3))
        memory.flush()
        visit(memory, [0], start=75)
        memory.flush()
        assert (memory.info().start, memory.status().removed) == (0, 0)


@pytest.mark.parametrize("step", [1, 600])
def test_a_jump_that_lasts_is_believed(path, step):
    with Memory.open(path, network(), max_age=DAY) as memory:
        visit(memory, [0, 1, 2])
        for second in range(2 * DAY, 2 * DAY + 3600, step):
            memory.observe(second * SECOND, corner(3))
        memory.flush()
        assert (memory.info().start, memory.status().removed) == (2 * DAY * SECOND, 3)


@pytest.mark.parametrize("width", [6, 384])
def test_the_file_and_its_log_never_pass_the_limit(path, width):
    peak, done, random = 0, threading.Event(), np.random.default_rng(0)
    centres = random.normal(size=(20, width))

    def watch():
        nonlocal peak
        while not done.wait(0.001):
            peak = max(peak, files.size_on_disk(path))

    with Memory.open(path, SDRN([Channel("x")], max_categories=20), max_size_mb=2) as memory:
        (watcher := threading.Thread(target=watch)).start()
        try:
            count = 3_000_000 // (8 * width + 64)
            feed(
                memory,
                (
                    {"x": centres[i] + random.normal(0, 0.3, width)}
                    for i in random.integers(20, size=count)
                ),
            )
            memory.flush()
        finally:
            done.set()
            watcher.join()
        assert memory.network.samples == count
        assert memory.status().removed > 0
        assert memory.status().notice == memory.status().error == ""
    assert 1.4e6 < peak <= 2e6


def test_a_lower_limit_shrinks_a_memory_when_it_is_opened(path):
    assert write_memory(path, 9000).stat().st_size > 1e6
    with Memory.open(path, max_size_mb=0.7) as memory:
        assert memory.status().bytes <= 0.7e6
        assert memory.info().events > 500


def test_one_labelled_place_does_not_crowd_out_the_rest(path):
    with Memory.open(path, network("sdrn", max_categories=20), max_size_mb=0.8) as memory:
        memory.begin_episode("rare")
        feed(memory, wander(50))
        for lap in range(6):
            memory.begin_episode("dock" if lap else "")
            feed(memory, wander(1500, lap), start=50 + lap * 1500)
        memory.flush()
        counts = {label: len(memory.events(label=label)) for label in ("rare", "dock")}
        assert counts["rare"] == memory.episodes()[0].last_event + 1
        assert 0.4 < counts["dock"] / memory.info().events < 0.75
        assert memory.info().end == 9049 * SECOND
        assert "labelled events" in memory.status().notice


def test_categories_that_fill_the_limit_leave_room_for_events_and_are_reported(path):
    with Memory.open(path, SDRN([Channel("x")], vigilance=0.999), max_size_mb=0.4) as memory:
        feed(memory, [{"x": row} for row in np.random.default_rng(0).normal(size=(600, 64))])
        memory.flush()
        assert 10 < memory.info().events < 100
        assert "categories leave no room" in memory.status().notice


def test_the_history_is_bounded_and_still_counts_right(path, monkeypatch):
    monkeypatch.setattr(writer, "_MOST_CHANGES", 100)
    with Memory.open(path, network("sdrn", vigilance=0.97)) as memory:
        for lap in range(20):
            feed(memory, wander(50, lap))
            memory.flush()
    with Memory.read(path) as memory:
        history = memory.history()
        assert 100 <= len(history.into) < 250
        assert history.earlier > 0
        assert history.sizes[-1] == len(memory.network)


def test_a_wrong_clock_at_the_very_start_is_not_believed_when_it_comes_again(path):
    with Memory.open(path, network(), max_age=DAY) as memory:
        for start in (0, 100):
            visit(memory, [3], start=365 * DAY + start, stay=3)
            memory.flush()
            visit(memory, [0, 1, 2], start=start)
        assert memory.status().removed == 0
