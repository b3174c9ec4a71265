import numpy as np
import pytest
from memory_rig import LOOKS, SECOND, corner, feed, network, plain, traces, visit, wander

from sdrn_memory.memory import History, LockedError, Memory, MemoryDirectory
from sdrn_memory.memory.storage import database, readers
from sdrn_memory.memory.upkeep import forgetting
from sdrn_memory.networks import MODELS

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

SECRET = {"pose": np.array([31.23456789, -47.654321]), "look": np.full(4, 19.87654321)}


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


def test_forgetting_by_episode_or_time_leaves_the_categories_that_have_other_events(memory):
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
    assert len(memory.network) == 2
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
    assert not traces(path.parent, "private errand")


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("kind", ["vector", "place"])
@pytest.mark.parametrize("by", ["time", "episode", "category"])
def test_no_file_holds_what_is_forgotten_and_nothing_recognises_it(path, model, kind, by):
    with Memory.open(path, network(model, kind)) as memory:
        feed(memory, wander(300))
        episode = memory.begin_episode()
        category = memory.observe(300 * SECOND, SECRET, words=["xylophone"]).category
        memory.end_episode()
        memory.flush()
        assert memory.network.predict_one(SECRET).recognized
        assert traces(path.parent, SECRET["pose"][0])
        filters = {"time": {"since": 300 * SECOND}, "episode": {"episode": episode}}
        with Memory.read(path) as reader:
            assert memory.forget(**filters.get(by, {"categories": category})) >= 1
            assert reader.events()[-1].words == ("xylophone",)
        for secret in (*SECRET["pose"], SECRET["look"][0], "xylophon"):
            assert not traces(path.parent, secret)
        assert not memory.recall(SECRET)[0].recognized
        assert model == "sdrn" or not memory.network.predict_one(SECRET).recognized
        assert memory.last_position("pose") is None
        table = memory.network.categories()
        assert table.highs["pose"].max() < 20
    with Memory.read(path) as memory:
        assert memory.network.ranges()["look"].max() < 15


def test_a_reader_that_keeps_the_log_from_being_emptied_is_named(memory, path, monkeypatch):
    monkeypatch.setattr(readers, "SMALL_BYTES", 0)
    monkeypatch.setattr(database.checkpoint, "__defaults__", (0.05,))
    visit(memory, [0, 1])
    memory.observe(10 * SECOND, SECRET)
    memory.flush()
    with Memory.read(path) as reader:
        before = plain(reader.events())
        with pytest.raises(LockedError, match="Close that reader, and forget again"):
            memory.forget(since=10 * SECOND)
        assert plain(reader.events()) == before
    assert memory.forget(since=10 * SECOND) == 0
    assert not traces(path.parent, SECRET["pose"][0])


def test_snapshots_that_were_kept_unasked_are_named(memory, path):
    directory = MemoryDirectory(path.parent)
    visit(memory, [0, 1])
    directory.load(memory, kept := directory.reset(memory))
    with pytest.warns(UserWarning, match=kept):
        memory.forget(until=0)


def test_a_long_history_is_relearned_from_a_part_with_the_same_counts(path, monkeypatch):
    monkeypatch.setattr(forgetting, "_MOST_KEPT_BYTES", 1000)
    with Memory.open(path, network(kind="place")) as memory:
        places = visit(memory, [0, 1, 2, 3] * 200, stay=2)[-4:]
        assert memory.forget(until=7 * SECOND) == 4
        table = memory.network.categories()
        assert set(table.ids) == set(places)
        assert table.counts == pytest.approx([398] * 4, abs=15)


def test_a_regrouping_during_forget_leaves_no_event_without_a_category(path, monkeypatch):
    with Memory.open(path, network(kind="place")) as memory:
        steps = feed(memory, [{"pose": [x / 2, 0.0]} for x in range(60)])
        carry_out = forgetting._carry_out

        def regroup_first(live, *rest):
            assert live.regroup(lambda net: net.tune(vigilance=0.1)).groupings
            return carry_out(live, *rest)

        monkeypatch.setattr(forgetting, "_carry_out", regroup_first)
        before = len(memory.events())
        gone = memory.forget(categories=steps[0])
        assert all(event.category >= 0 for event in memory.events())
        assert 0 < gone == before - len(memory.events())
