"""The index and the filters, against plain NumPy."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from memory_rig import SECOND, feed

from sdrn_memory.core.errors import DamagedError
from sdrn_memory.memory import Memory
from sdrn_memory.memory.recall.choice import Choice, Filter, edges_of
from sdrn_memory.memory.recall.index import search
from sdrn_memory.networks import SDRN, Channel

EVENTS = 4000
CHANNELS = [
    Channel("pose", 7, kind="place"),
    Channel("look", 97, kind="embedding"),
    Channel("state", 1, kind="discrete"),
]


def draw(count, seed):
    """The look follows the pose, at any length, and is often absent."""
    random, mixing = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(3, 97))
    positions = random.uniform(0, [100, 100, 2], (count, 3))
    looks = random.normal(np.sin(positions @ mixing / 20), 0.2) * random.uniform(1, 9, (count, 1))
    return [
        {"pose": [*(p + 5e6), 0, 0, 0, 1], "look": None if i % 3 == 2 else look, "state": [i % 300]}
        for i, (p, look) in enumerate(zip(positions, looks, strict=True))
    ]


@pytest.fixture(scope="module")
def indexed(tmp_path_factory):
    """Several runs, wild readings, and events that are in no run yet."""
    samples = draw(EVENTS, 1)
    for i in range(0, EVENTS, 400):
        samples[i]["pose"][0] = 10.0 ** (8 + i // 40)
    with Memory.open(tmp_path_factory.mktemp("m") / "m.db", SDRN(CHANNELS, vigilance=0)) as memory:
        for first, stop in [(0, 2800), (2800, 3700), (3700, 3990)]:
            feed(memory, samples[first:stop], first)
            memory.flush()
        feed(memory, samples[3990:], 3990)
        tables = list(memory.event_tables())
        yield memory, {n: np.vstack([t.features[n] for t in tables]) for n in samples[0]}


def ids(hits):
    return [hit.event.id for hit in hits]


def filters_and_mask(kind, features):
    seconds, centre = np.arange(EVENTS), [5e6 + 30, 5e6 + 60]
    near = np.linalg.norm(features["pose"][:, :2] - centre, axis=1) <= 15
    during = (seconds >= 2500) & (seconds <= 3000)
    place, time = {"near": ("pose", centre, 15)}, {"since": 2500 * SECOND, "until": 3000 * SECOND}
    return {
        "none": ({}, seconds >= 0),
        "place": (place, near),
        "time": (time, during),
        "both": (place | time, near & during),
    }[kind]


every_filter = pytest.mark.parametrize("kind", ["none", "place", "time", "both"])


@every_filter
def test_embeddings_rank_by_cosine(indexed, kind):
    memory, features = indexed
    filters, passes = filters_and_mask(kind, features)
    looks = features["look"] / np.linalg.norm(features["look"], axis=1, keepdims=True)
    found = []
    for cue in filter(lambda sample: sample["look"] is not None, draw(30, 2)):
        best = np.argsort(np.where(passes, -looks @ cue["look"], np.nan))[:10]
        hits = ids(memory.recall({"look": 1000 * cue["look"]}, **filters))
        assert passes[hits].all()
        found.append(np.isin(best, hits))
    assert np.mean(found) >= 0.97


@every_filter
@pytest.mark.parametrize("given_values", [2, 3, 7])
def test_places_rank_exactly_by_the_leading_values_given(indexed, kind, given_values):
    memory, features = indexed
    filters, passes = filters_and_mask(kind, features)
    for cue in draw(10, 2):
        offsets = (features["pose"] - cue["pose"])[:, :given_values]
        best = np.argsort(np.where(passes, np.linalg.norm(offsets, axis=1), np.nan))[:10]
        assert ids(memory.recall({"pose": cue["pose"][:given_values]}, **filters)) == list(best)


@given(x=st.floats(-20, 120), y=st.floats(0, 100), radius=st.floats(0, 40))
def test_near_alone_gives_all_that_is_near(indexed, x, y, radius):
    memory, features = indexed
    near = ("pose", [5e6 + x, 5e6 + y], radius)
    expected = np.flatnonzero(np.linalg.norm(features["pose"][:, :2] - near[1], axis=1) <= radius)
    assert [event.id for event in memory.events(near=near)] == list(expected)
    assert ids(memory.recall(near=near)) == list(expected[::-1][:10])


def test_a_state_matches_exactly_and_outranks_the_other_channels(indexed):
    memory, features = indexed
    equal = np.flatnonzero(features["state"][:, 0] == 57)
    assert ids(memory.recall({"state": [57]})) == list(equal[::-1][:10])
    for cue in draw(2, 2):
        for other in ("pose", "look"):
            assert set(ids(memory.recall({"state": [57], other: cue[other]}))) <= set(equal)
    assert not any(hit.recognized for hit in memory.recall({"state": [57.5]}))


def test_a_cue_of_several_trees_finds_the_best_of_all(indexed):
    memory, _ = indexed
    samples = draw(5, 2)
    for place, look in zip(samples, [0, 1, 4, 0, 3], strict=True):
        cue = {"pose": place["pose"], "look": samples[look]["look"]}
        assert ids(memory.recall(cue)) == ids(memory.recall(cue, limit=1000))[:10]


@pytest.mark.parametrize("count", [20, 600])
def test_positions_of_different_maps_are_never_compared(path, count):
    route = [{"pose": [i, 0], "sign": [i]} for i in range(count)]
    network = SDRN([Channel("pose", kind="place"), Channel("sign", scale=2)], vigilance=0)
    with Memory.open(path, network, robot="ada") as memory:
        maps = [memory.begin_map("odom")]
        feed(memory, route)
        maps.append(memory.begin_map("odom"))
        feed(memory, [{"pose": [i + 0.5, 0], "sign": [i + 5000]} for i in range(count)], count)
        memory.flush()
        for question in ({"cue": {"pose": [7, 0]}}, {"near": ("pose", [7, 0], 3)}):
            assert {hit.event.map for hit in memory.recall(**question)} == {maps[1]}
            assert {hit.event.map for hit in memory.recall(**question, map=maps[0])} == {maps[0]}
        (hit,) = memory.recall({"pose": [15, 0], "sign": [7]}, limit=1)
        assert (hit.event.id, list(hit.scores)) == (7, ["sign"])
        assert len(memory.events(robot="ada", marked=False)) == 2 * count
        assert memory.recall({"sign": [7]}, robot="bob") == memory.events(marked=True) == []


def test_a_channel_that_changes_kind_is_indexed_anew(path):
    rows = np.random.default_rng(0).normal(size=(500, 8))
    with Memory.open(path, SDRN([Channel("x", 8)], vigilance=0.95)) as memory:
        feed(memory, [{"x": row} for row in rows])
    with Memory.open(path, SDRN([Channel("x", 8, kind="embedding")], vigilance=0.95)) as memory:
        for _ in range(2):
            assert ids(memory.recall({"x": 100 * rows[7]}, limit=1)) == [7]
            memory.flush()


def test_neighbours_are_found_among_many_small_clusters_with_nothing_in_common(path):
    random = np.random.default_rng(0)
    sights = random.normal(size=(300, 128))
    looks = random.normal(sights[random.integers(300, size=6050)], 1)
    looks /= np.linalg.norm(looks, axis=1, keepdims=True)
    with Memory.open(path, SDRN([Channel("x", kind="embedding")], vigilance=0)) as memory:
        feed(memory, [{"x": look} for look in looks[50:]])
        memory.flush()
        found = [
            np.isin(np.argsort(-looks[50:] @ cue)[:10], ids(memory.recall({"x": cue})))
            for cue in looks[:50]
        ]
    assert np.mean(found) >= 0.97


def test_an_embedding_takes_under_1500_bytes_with_its_index(path):
    looks = np.random.default_rng(0).normal(size=(3000, 384))
    with Memory.open(path, SDRN([Channel("x", kind="embedding")], vigilance=0)) as memory:
        feed(memory, [{"x": look} for look in looks])
        assert memory.info().events == len(looks)
    assert path.stat().st_size < 1500 * len(looks)


@pytest.mark.parametrize(
    "damage",
    [
        "zeroblob(length(data)) WHERE id % (1 << 20) = 0",
        "zeroblob(length(data)) WHERE id % (1 << 20) > 0",
        """coalesce((SELECT min(data) FROM index_nodes AS other WHERE other.id != index_nodes.id
            AND length(other.data) = length(index_nodes.data)), data) WHERE id % (1 << 20) > 0""",
    ],
)
def test_a_damaged_node_is_noticed_when_it_is_read(path, damage):
    with Memory.open(path, SDRN(CHANNELS, vigilance=0)) as memory:
        feed(memory, draw(400, 1))
        memory.flush()
        with closing(sqlite3.connect(path)) as db, db:
            db.execute(f"UPDATE index_nodes SET data = {damage}")
        with pytest.raises(DamagedError, match="index"):
            memory.recall({"pose": [5e6, 5e6]}, limit=400)


@pytest.mark.parametrize("room", [1, 200_000])
def test_answers_are_the_same_when_the_leaves_outgrow_their_room(indexed, monkeypatch, room):
    memory, _ = indexed
    memory.flush()
    cues = [{name: each[name]} for each in draw(2, 3) for name in ("pose", "look")] * 2
    expected = [ids(memory.recall(cue)) for cue in cues]
    monkeypatch.setattr(search, "_MOST_BYTES", room)
    with Memory.read(memory.path) as reader:
        assert [ids(reader.recall(cue)) for cue in cues] == expected


@pytest.fixture(scope="module")
def gappy(tmp_path_factory):
    """The clock jumps about, and some events are forgotten. Gives each event's second and value."""
    random, path = np.random.default_rng(0), tmp_path_factory.mktemp("m") / "m.db"
    with Memory.open(path, SDRN([Channel("x", 2, kind="place")], vigilance=0)) as memory:
        for first, count in [(500, 900), (0, 300), (200, 100), (1400, 90)]:
            angles = np.arange(count) / 20
            route = 250 + random.uniform(50, 200) * np.array([np.cos(angles), np.sin(3 * angles)]).T
            feed(memory, [{"x": x} for x in random.normal(route, 0.1)], first)
            memory.flush()
        for second in range(0, 1400, 170):
            memory.forget(since=second * SECOND, until=(second + 20) * SECOND)
        memory.flush()
        events = memory.events()
        assert len(events) > 1000
        assert all(event.start == event.end for event in events)
        yield memory, np.array([(e.id, e.start / SECOND, *e.features["x"]) for e in events])


@given(since=st.integers(0, 1500), length=st.integers(0, 1500), radius=st.floats(0, 400))
def test_filters_select_among_ids_with_gaps_and_stamps_in_no_order(gappy, since, length, radius):
    memory, events = gappy
    events = events[(since <= events[:, 1]) & (events[:, 1] <= since + length)]
    events = events[np.linalg.norm(events[:, 2:] - 200, axis=1) <= radius]
    best = events[np.linalg.norm(events[:, 2:] - 300, axis=1).argsort()[:10], 0]
    filters = {"since": since * SECOND, "until": (since + length) * SECOND}
    hits = memory.recall({"x": [300, 300]}, near=("x", [200, 200], radius), **filters)
    assert ids(hits) == list(best)


def test_runs_from_before_a_channel_joined_are_searched_with_the_later_ones(path):
    values = np.random.default_rng(0).uniform(0, 1, (1200, 2))
    channels = [Channel(name, 1, scale=1) for name in "ab"]
    with Memory.open(path, SDRN(channels[:1], vigilance=0)) as memory:
        feed(memory, [{"a": [a]} for a, _ in values[:900]])
    with Memory.open(path, SDRN(channels, vigilance=0)) as memory:
        feed(memory, [{"a": [a], "b": [b]} for a, b in values[900:]], 900)
        memory.flush()
        for cue in ({"a": [0.3]}, {"a": [0.3], "b": [0.5]}, {"a": [0.3], "b": [1.5]}):
            assert ids(memory.recall(cue)) == ids(memory.recall(cue, limit=1000))[:10]


def test_an_event_that_is_indexed_during_a_question_is_found_once(path, monkeypatch):
    with Memory.open(path, SDRN([Channel("x", 1, scale=1)], vigilance=0)) as memory:
        with memory._file.writing()[0].exclusive():  # Nothing is saved before the question begins.
            feed(memory, [{"x": [i]} for i in range(400)])
            moment = memory._live.moment()
        memory.flush()
        monkeypatch.setattr(memory._live, "moment", lambda: moment)
        assert ids(memory.recall({"x": [7.1]}, limit=3)) == [7, 8, 6]
        monkeypatch.undo()


def test_threads_find_their_events_while_runs_are_merged_and_forgotten(path, monkeypatch):
    monkeypatch.setattr(search, "_MOST_BYTES", 150_000)
    looks = np.random.default_rng(0).normal(size=(1500, 80))
    samples, done = [{"x": look} for look in looks], threading.Event()

    def ask(memory, event):
        while True:
            assert ids(memory.recall(samples[event], limit=1)) == [event]
            if done.wait(0.001):
                return

    with Memory.open(path, SDRN([Channel("x", kind="embedding")], vigilance=0)) as memory:
        feed(memory, samples[:300])
        with ThreadPoolExecutor() as pool:
            askers = [pool.submit(ask, memory, event) for event in (7, 250)]
            try:
                for first in range(300, len(samples), 150):
                    feed(memory, samples[first : first + 150], first)
                    memory.flush()
                    memory.forget(since=first * SECOND, until=first * SECOND)
                    assert first not in ids(memory.recall(samples[first]))
            finally:
                done.set()
        for asker in askers:
            asker.result()


@given(st.lists(st.sets(st.integers(0, 30)), min_size=1, max_size=3))
def test_sets_of_ids_intersect(sets):
    filters = [Filter(bool, int, edges_of((i, i) for i in each).copy) for each in sets]
    inside = Choice(tuple(filters)).edges().searchsorted(np.arange(31), "right") % 2
    assert set(np.flatnonzero(inside)) == set.intersection(*sets)


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        ({"cue": {"pose": [1]}}, "pose"),
        ({"cue": {"pose": [0] * 8}}, "expected 7"),
        ({"cue": {"look": [1, 2]}}, "expected 97"),
        ({"marked": "yes"}, "marked"),
        ({"map": "odom"}, "map"),
        ({"robot": 3}, "robot"),
    ],
)
def test_a_bad_cue_or_filter_names_its_fault(indexed, question, cause):
    with pytest.raises(ValueError, match=cause):
        indexed[0].recall(**question)
