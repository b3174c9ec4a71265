import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from memory_rig import LOOKS, SECOND, corner, feed, network, plain, visit, wander

from sdrn_memory.memory import History, Memory


def test_labels_are_kept_and_stay_text(path):
    label = "dock'); DROP TABLE labels; -- ünï 💡"
    with Memory.open(path, network()) as memory:
        first, second = visit(memory, [0, 1])
        memory.set_label(first, label)
        memory.set_label(second, "gone")
        memory.flush()
        memory.set_label(second, "")
        for bad in ("a\0b", "\udc80", 5):
            with pytest.raises(ValueError, match="label"):
                memory.set_label(first, bad)
    with Memory.read(path) as memory:
        assert memory.network.labels() == {first: label}
        assert [hit.event.label for hit in memory.recall(label=label)] == [label]


def test_forget_refuses_an_empty_filter(memory):
    visit(memory, [0, 1])
    for filters in ({}, {"categories": []}, {"categories": [0, 99]}):
        with pytest.raises(ValueError, match=r"needs categories|issued"):
            memory.forget(**filters)
    assert memory.forget(categories=[], since=0) == 0
    assert [event.in_progress for event in memory.events()] == [False, True]


def test_forgetting_a_category_removes_it_and_its_events(path):
    with Memory.open(path, network()) as memory:
        doomed = visit(memory, [0, 1, 2, 3, 1])[-1]
        assert memory.forget(categories=doomed) == 2
        assert memory.history().into[-1] == History.FORGOTTEN
    with Memory.open(path) as memory:
        assert memory.network.resolve(doomed) == -1
        assert not memory.recall({"look": LOOKS[1]})[0].recognized
        assert memory.episodes()[0].event_count == memory.info().events == 3
        assert memory.observe(0, corner(1)).category > doomed


def test_forgetting_by_episode_or_time_leaves_the_categories(memory):
    episodes = []
    for lap in range(3):
        episodes.append(memory.begin_episode())
        categories = visit(memory, [0, 1, 2], start=lap * 15)
    assert memory.forget(episode=episodes[1]) == 3
    assert memory.forget(categories=categories[0], until=14 * SECOND) == 1
    assert memory.forget(since=42 * SECOND) == 1
    visit(memory, [2], start=45)
    assert [event.start // SECOND for event in memory.events()] == [5, 10, 30, 35, 45]
    assert [(e.id, e.event_count) for e in memory.episodes()] == [
        (episodes[0], 2),
        (episodes[2], 3),
    ]
    assert memory.forget(episode=episodes[2]) == 3
    assert len(memory.network) == 3
    assert memory.info().episodes == 1


def test_what_is_forgotten_leaves_the_index_the_caches_and_the_disk(memory, path):
    secret = {"pose": np.array([3.123456789, 4.0]), "look": np.full(4, 11.0)}
    feed(memory, wander(1000))
    episode = memory.begin_episode("private errand")
    memory.observe(1000 * SECOND, secret)
    memory.end_episode()
    feed(memory, wander(1000), start=1001)
    memory.flush()
    steps = {name: [values] for name, values in secret.items()}
    assert memory.recall_episodes(steps)[0].episode.id == episode
    assert memory.recall(secret)[0].score == 1
    memory.forget(episode=episode, categories=memory.recall(secret)[0].event.category)
    assert memory.recall(secret)[0].score < 1
    assert len(memory.recall_episodes(steps, limit=1)) == 1
    assert episode not in [hit.episode.id for hit in memory.recall_episodes(steps)]
    assert not any(b"private errand" in file.read_bytes() for file in path.parent.iterdir())


@settings(max_examples=15)
@given(seed=st.integers(0, 10**6))
def test_any_mix_of_learning_forgetting_and_restarts_keeps_the_rest(tmp_path_factory, seed):
    random, path = np.random.default_rng(seed), tmp_path_factory.mktemp("mix") / "m.db"
    memory, expected, now = Memory.open(path, network()), {}, 0
    for turn in range(25):
        action = random.choice(["learn", "learn", "forget", "flush", "restart"])
        if action == "learn":
            count = random.choice([1, 30, 700])
            memory.begin_episode()
            feed(memory, wander(count, seed + turn), now)
            expected |= {event.id: event for event in memory.events(since=now * SECOND)}
            now += count
        elif action == "forget":
            since, until = sorted(random.integers(now + 200, size=2) * SECOND)
            kept = {k: e for k, e in expected.items() if e.end < since or e.start > until}
            assert memory.forget(since=since, until=until) == len(expected) - len(kept)
            expected = kept
        elif action == "flush":
            memory.flush()
        else:
            memory.close()
            memory = Memory.open(path)
        assert [event.id for event in memory.events()] == list(expected)
        assert (
            sum(e.event_count for e in memory.episodes()) == memory.info().events == len(expected)
        )
        for key in random.permutation(list(expected))[:5]:
            assert memory.recall(expected[key].features, limit=1)[0].event.id == key
            assert memory.recall(until=expected[key].end, limit=1)[0].event.id == key
    memory.close()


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
    with Memory.open(path, network(), max_size_mb=0.5) as memory:
        memory.begin_episode("keep")
        feed(memory, wander(50))
        memory.end_episode()
        kept = plain(memory.events())
        for lap in range(4):
            feed(memory, wander(4000, lap), start=50 + lap * 4000)
            memory.flush()
        events = memory.events()
    assert 0.3e6 < path.stat().st_size <= 0.5e6
    assert [row[4:] for row in plain(events[: len(kept)])] == [row[4:] for row in kept]
    assert np.all(np.diff([event.id for event in events[len(kept) :]]) == 1)
    assert events[-1].end == 16_049 * SECOND


@pytest.mark.parametrize("option", ["max_age", "max_size_mb", "episode_gap"])
@pytest.mark.parametrize("value", [0, -1, float("nan"), "1"])
def test_a_bad_option_makes_no_file(path, option, value):
    with pytest.raises(ValueError, match=option):
        Memory.open(path, network(), **{option: value})
    assert not path.exists()
