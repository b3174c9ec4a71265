import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from memory_rig import SECOND, corner, feed, network, plain, visit, wait_until, wander, write_memory

from sdrn_memory.memory import (
    DamagedError,
    ForeignError,
    LockedError,
    Memory,
    MismatchError,
    NewerFormatError,
    NotFoundError,
    ReadOnlyError,
    UnreadableError,
    file,
)
from sdrn_memory.memory.storage import database, files, readers, rows
from sdrn_memory.networks import MODELS, SDRN, Channel, RobustSDRN


@pytest.mark.parametrize("model", MODELS)
def test_a_restart_changes_nothing_that_follows(path, model):
    samples, twin = wander(900), network(model)
    categories = []
    for start in (0, 300, 600):
        with Memory.open(path, network(model) if start < 600 else None) as memory:
            categories += feed(memory, samples[start : start + 150], start)
            memory.flush()
            categories += feed(memory, samples[start + 150 : start + 300], start + 150)
    assert categories == [twin.learn_one(sample).category for sample in samples]
    assert list(path.parent.iterdir()) == [path]
    with Memory.read(path) as memory:
        assert memory.network.merges() == twin.merges()
        assert memory.history().sizes[-1] == len(twin)
        assert sum(event.count for event in memory.events()) == 900


def test_a_network_that_has_learned_can_start_a_memory_but_not_resume_another(path):
    net = network()
    net.learn_many({"pose": [[0, 0], [9, 9]], "look": np.eye(4)[:2]})
    with pytest.raises(MismatchError, match="has learned 2 samples"):
        Memory.open(write_memory(path.with_name("other.db")), net)
    net.take_changes()
    Memory.open(path, net).close()
    with Memory.open(path) as memory:
        assert memory.history().sizes[-1] == len(memory.network) == len(net)


def test_new_weights_vigilance_and_order_are_accepted_and_layouts_kept(path):
    with Memory.open(write_memory(path)) as memory:
        memory.set_layout("pose", {"frame_id": "map"})
    net = RobustSDRN([Channel("look", weight=3), Channel("pose")], vigilance=0.5)
    with Memory.open(path, net) as memory:
        assert memory.network is net
        assert net.samples == 600
    with Memory.read(path) as memory:
        pose, look = memory.network.channels
        assert (memory.network.vigilance, look.weight, pose.resolution) == (0.5, 3, 0.05)
        assert memory.layouts == {"pose": {"frame_id": "map"}}


@pytest.mark.parametrize(
    ("net", "cause"),
    [
        (RobustSDRN([Channel("pose", 3), Channel("look")]), "'pose' has size 2, not 3"),
        (network("sdrn"), "model is 'robust', not 'sdrn'"),
    ],
)
def test_other_channels_are_refused(path, net, cause):
    before = write_memory(path, 30).read_bytes()
    with pytest.raises(MismatchError, match=cause):
        Memory.open(path, net)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def execute(path, statement):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(statement)


@pytest.mark.parametrize(
    ("spoil", "error", "cause"),
    [
        (lambda p: p.write_bytes(p.read_bytes()[:8192]), DamagedError, "truncated"),
        (lambda p: p.write_bytes(p.read_bytes()[:-1]), DamagedError, "truncated"),
        (lambda p: p.write_bytes(p.read_bytes()[:50]), DamagedError, "truncated"),
        (lambda p: p.write_bytes(b""), ForeignError, "empty"),
        (lambda p: p.write_text("shopping list\n" * 99), ForeignError, "not an SQLite file"),
        (lambda p: execute(p, "PRAGMA application_id = 7"), ForeignError, "another program"),
        (lambda p: execute(p, "PRAGMA user_version = 3"), NewerFormatError, "newer format 3"),
        (lambda p: execute(p, "DROP TABLE merges"), DamagedError, "tables"),
        (lambda p: execute(p, "DELETE FROM facts"), DamagedError, "missing"),
        (lambda p: execute(p, "DELETE FROM cells WHERE id = 0"), DamagedError, "cells"),
        (lambda p: execute(p, "DELETE FROM block_data WHERE id = 0"), DamagedError, "events"),
        (lambda p: execute(p, "UPDATE block_data SET data = 'x'"), DamagedError, "wrong type"),
    ],
)
def test_an_unusable_file_is_refused_and_left_alone(path, spoil, error, cause):
    spoil(write_memory(path))
    before = path.read_bytes()
    for options in ({}, {"read_only": True}):
        with pytest.raises(error, match=cause) as refusal:
            Memory.open(path, network(), **options)
        assert str(path) in str(refusal.value)
    assert path.read_bytes() == before


def test_a_missing_file_needs_a_network(path):
    for opening in (Memory.open, Memory.read):
        with pytest.raises(NotFoundError):
            opening(path)
    with pytest.raises(ForeignError, match="not a file"):
        Memory.open(path.parent, network())
    assert list(path.parent.iterdir()) == []


def test_an_odd_file_name_is_only_a_name(tmp_path):
    path = write_memory(tmp_path / "new folder" / "a?mode=memory#%20 é[1].db", 30)
    assert list(path.parent.iterdir()) == [path]


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return write_memory(tmp_path_factory.mktemp("sound") / "m.db").read_bytes()


def use_fully(path):
    with Memory.open(path) as memory:
        memory.recall(corner(0), label="lap 1", since=0)
        memory.recall({"look": corner(1)["look"]}, outcome="ok")
        memory.recall_episodes({"pose": [[1, 1], [5, 5]]})
        memory.next_categories(), memory.info(), memory.history(), memory.episodes()
        features = plain(memory.events()), memory.episodes(), memory.network.labels()
        feed(memory, wander(300))
        memory.forget(until=5 * SECOND)
        return features


@settings(max_examples=120)
@given(seed=st.integers(0, 2**32), count=st.sampled_from([1, 3, 30]), large=st.booleans())
def test_a_damaged_file_gives_a_clear_error_or_true_events(
    tmp_path_factory, sound, seed, count, large
):
    """Half the damage goes to the starts and ends of pages, where SQLite keeps its structure."""
    random = np.random.default_rng(seed)
    data = np.frombuffer(sound, np.uint8).copy()
    places = random.integers(len(data), size=count)
    near_edge = (places // 4096 * 4096 + random.integers(-60, 20, count)) % len(data)
    data[near_edge if seed % 2 else places] ^= random.integers(1, 256, count, np.uint8)
    path = tmp_path_factory.mktemp("damaged") / "bad.db"
    path.write_bytes(data.tobytes())
    refused_or_true(path, sound, large)


NUMBERS = {
    "blocks": ["id", "last_event", "events", "earliest"],
    "block_data": ["id", "encoding"],
    "episodes": ["id", "label", "first_event", "last_event", "forgotten", "outcome", "map"],
    "facts": ["name", "value"],
    "zones": ["id", "latest"],
    "index_runs": ["id", "first_event", "last_event", "events", "width"],
    "index_nodes": ["id", "data"],
    "history": ["id", "data"],
    "merges": ["id", "data"],
}


@settings(max_examples=120)
@given(
    place=st.sampled_from([(table, name) for table in NUMBERS for name in NUMBERS[table]]),
    value=st.sampled_from([-(2**63), -1, 0, 1, 3, 77, 10**4, 2**40, 2**63 - 1, 0.5, "'x'"]),
    end=st.sampled_from(["min", "max"]),
    large=st.booleans(),
)
def test_a_wrong_number_in_any_table_does_likewise(
    tmp_path_factory, sound, place, value, end, large
):
    path = tmp_path_factory.mktemp("damaged") / "bad.db"
    path.write_bytes(sound)
    table, column = place
    with suppress(sqlite3.IntegrityError):
        row = f"rowid = (SELECT {end}(rowid) FROM {table})"
        execute(path, f"UPDATE {table} SET {column} = {value} WHERE {row}")
    refused_or_true(path, sound, large)


def refused_or_true(path, sound, large):
    """A large file is not read through when it is opened."""
    with pytest.MonkeyPatch.context() as patch:
        if large:
            patch.setattr(readers, "SMALL_BYTES", 0)
        try:
            features = use_fully(path)
        except UnreadableError as error:
            assert str(path) in str(error)
            assert "\n" not in str(error)
            return
    path.with_name("good.db").write_bytes(sound)
    with Memory.read(path.with_name("good.db")) as good:
        truth = plain(good.events()), good.episodes(), good.network.labels()
    assert features[2] == truth[2]
    if large:
        assert all(set(a) <= set(b) for a, b in zip(features, truth, strict=True))
    else:
        assert features == truth


@pytest.mark.parametrize("small_up_to", [0, 10**9])
def test_a_copy_of_the_network_is_current_and_independent(memory, monkeypatch, small_up_to):
    monkeypatch.setattr(file, "_VALUES_COPIED_IN_A_MOMENT", small_up_to)
    feed(memory, wander(200))
    memory.tune(vigilance=0.95, weights={"look": 2})
    copy = memory.network_copy()
    assert [copy.learn_one(s).category for s in wander(200, 1)] == feed(memory, wander(200, 1))
    assert copy.samples == memory.network.samples == 400


def test_an_emptied_index_is_rebuilt(path):
    with Memory.read(write_memory(path)) as memory:
        before = plain(hit.event for hit in memory.recall(corner(2)))
    execute(path, "DELETE FROM index_runs; DELETE FROM index_nodes")
    with Memory.open(path) as memory:
        memory.flush()
        assert plain(hit.event for hit in memory.recall(corner(2))) == before
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("SELECT sum(events) FROM index_runs").fetchone()[0] > 400


def test_a_second_writer_is_refused(memory, path):
    path.with_name("link.db").symlink_to(path)
    for name in (path, path.with_name("link.db")):
        with pytest.raises(LockedError, match="another writer"):
            Memory.open(name, network())
    visit(memory, [0])
    memory.close()
    with Memory.open(path) as again:
        assert again.info().samples == 5


def test_read_only_leaves_the_file_byte_identical(path):
    before = write_memory(path).read_bytes()
    with Memory.open(path, network(vigilance=0.7), read_only=True) as memory:
        assert memory.observe(0, wander(1)[0]).category >= 0
        memory.tune(weights={"pose": 2})
        memory.set_layout("pose", {"frame_id": "map"})
        memory.split_episode()
        assert len(memory.recall(corner(0))) == 10
        for change in (
            memory.begin_episode,
            lambda: memory.set_label(0, "x"),
            lambda: memory.forget(since=0),
            lambda: setattr(memory, "learning", True),
        ):
            with pytest.raises(ReadOnlyError):
                change()
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_closed_memory_says_so(memory, path):
    memory.close()
    for call in (
        memory.recall,
        memory.flush,
        memory.begin_episode,
        lambda: visit(memory, [0]),
        lambda: memory.forget(since=0),
        lambda: memory.save(path.with_name("x")),
    ):
        with pytest.raises(ValueError, match="is closed"):
            call()


def test_queries_readers_and_snapshots_see_one_instant_while_learning_goes_on(memory, path):
    samples, done = wander(500), threading.Event()

    def learn():
        while not done.wait(0.002) and memory.network.samples < 10_000:
            feed(memory, samples[:5], memory.network.samples)

    learner = threading.Thread(target=learn)
    learner.start()
    try:
        for _ in range(8):
            memory.save(path.with_name("copy.db"), overwrite=True)
            with Memory.read(path.with_name("copy.db")) as copy:
                assert sum(event.count for event in copy.events()) == copy.network.samples
            with Memory.read(path) as reader:
                memory.flush()
                assert reader.info().events == len(reader.events())
                assert len(reader.recall(samples[0])) == min(10, reader.info().events)
            ids = [event.id for event in memory.events()]
            assert ids == list(range(len(ids)))
    finally:
        done.set()
        learner.join()
    assert memory.status().error == ""


@pytest.mark.parametrize("small_up_to", [0, 10**9])
def test_a_reader_keeps_its_instant_until_it_is_refreshed(path, monkeypatch, small_up_to):
    monkeypatch.setattr(readers, "SMALL_BYTES", small_up_to)
    monkeypatch.setattr(database.checkpoint, "__defaults__", (0.05,))
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.05)
    with Memory.read(write_memory(path, 60)) as early, Memory.open(path) as memory:
        visit(memory, [0], start=1000, stay=10)
        memory.flush()
        with Memory.read(path) as reader:
            before = reader.events(), reader.episodes(), reader.info().samples
            visit(memory, [0], start=1010, stay=15)
            with suppress(LockedError):
                memory.forget(until=999 * SECOND)
            assert (reader.events(), reader.episodes(), reader.info().samples) == before
            assert (before[0][-1].count, before[2]) == (10, 70)
            reader.refresh()
            assert [event.count for event in reader.events()] == [25]
        assert early.info().samples == sum(event.count for event in early.events()) == 60


def test_channels_join_retire_and_come_back(path):
    with Memory.read(write_memory(path, 60)) as memory:
        before = memory.events()
    with Memory.open(path, RobustSDRN([Channel("smell"), Channel("pose")])) as memory:
        assert [(c.name, c.retired) for c in memory.network.channels] == [
            ("pose", False),
            ("look", True),
            ("smell", False),
        ]
        assert memory.events() == before
        memory.observe(1000 * SECOND, {"pose": [1, 1], "smell": [4, 5, 6]})
        assert memory.recall({"look": before[7].features["look"]})[0].event.id == before[7].id
    with Memory.open(path, network()) as memory:
        assert [c.retired for c in memory.network.channels] == [False, False, True]
        memory.observe(2000 * SECOND, corner(0))
        assert [list(e.features) for e in memory.events()[-2:]] == [
            ["pose", "smell"],
            ["pose", "look"],
        ]
        assert memory.recall({"smell": [4, 5, 6]})[0].event.start == 1000 * SECOND


def test_a_channel_of_another_kind_is_refused_with_the_way_on(path):
    Memory.open(path, RobustSDRN([Channel("x", 4, kind="scan")])).close()
    with pytest.raises(MismatchError, match=r"kind scan, not place.*new name"):
        Memory.open(path, RobustSDRN([Channel("x", kind="place")]))


@given(seed=st.integers(0, 10**6), sizes=st.lists(st.integers(1, 70), min_size=1, max_size=4))
def test_rows_come_back_from_their_encoding_as_they_were(seed, sizes):
    random = np.random.default_rng(seed)
    parts = [
        random.normal(size=(5, size)).astype(random.choice(["f2", "f4", "f8"]))
        * random.choice([1, 1e6, np.nan], (5, 1), p=[0.9, 0.02, 0.08])
        for size in sizes
    ]
    parts = [np.rint(part * 50) / 256 if seed % 2 else part for part in parts]
    given = rows.no_rows(sum(sizes), 5)
    given[:, rows.ID], rows.features_of(given)[:] = range(5), np.hstack(parts)
    encoding = rows.encoding_for(given)
    found = encoding.decode([encoding.encode(given).tobytes()], np.array([1, 3, 9]))
    assert np.array_equal(rows.features_of(found), np.hstack(parts)[[1, 3]], equal_nan=True)


def test_each_run_of_features_takes_the_fewest_bytes_that_hold_it():
    values = np.random.default_rng(0).uniform(-0.4, 0.4, (5, 40))
    parts = [values[:, :3], values.astype("f4"), values.astype("f2"), np.rint(values * 256) / 256]
    given = rows.no_rows(123, 5)
    rows.features_of(given)[:] = np.hstack(parts)
    stored = rows.encoding_for(given).encode(given)
    assert stored[0].nbytes == rows.no_rows(3, 1).nbytes + 40 * (4 + 2 + 1)


def test_an_embedding_event_takes_little_room(path):
    looks = np.random.default_rng(0).normal(size=(3000, 384))
    with Memory.open(path, SDRN([Channel("look", kind="embedding")], max_categories=4)) as memory:
        feed(memory, [{"look": look} for look in looks])
        before = memory.events()
    assert path.stat().st_size / len(before) <= 1500
    with Memory.read(path) as memory:
        assert plain(memory.events()) == plain(before)


def test_a_reader_of_a_large_file_gets_out_of_the_way_of_the_log(path, monkeypatch):
    for name in ("SMALL_BYTES", "_MOST_LOG_GROWTH", "_SECONDS_BETWEEN_LOOKS"):
        monkeypatch.setattr(readers, name, 0.001)
    with Memory.open(write_memory(path, 60)) as memory, Memory.read(path) as reader:
        before = reader.events()
        visit(memory, [0, 1], start=1000)
        assert memory.forget(until=999 * SECOND) == len(before)
        assert files.log_bytes(path) == 0
        assert reader.events() == before


@pytest.mark.filterwarnings("ignore:.*snapshots")
def test_every_kind_of_call_goes_on_beside_the_others(path):
    samples, done = wander(500), threading.Event()
    other = write_memory(path.with_name("other.db"), 60, kind="place")
    with Memory.open(path, network(kind="place"), max_size_mb=3) as memory:
        memory.warm_up()

        def learn():
            for second in count(10_000):
                if done.wait(0.001):
                    return
                memory.observe(second * SECOND, samples[second % 500], words=["mug"])

        def ask():
            while not done.wait(0.005):
                memory.recall(samples[0]), memory.recall(label="a"), memory.recall(text="mug")
                memory.info(), memory.history(), memory.status(), memory.network_copy()

        with ThreadPoolExecutor() as threads:
            running = [threads.submit(learn), threads.submit(ask)]
            try:
                for _ in range(2):
                    episode = memory.begin_episode("a")
                    wait_until(lambda key=episode: len(memory.events(episode=key)) > 20)
                    memory.end_episode("ok")
                    memory.set_label(None, "here")
                    assert memory.forget(episode=episode) > 20
                    wait_until(lambda: memory.recall(text="mug"))
                    assert memory.forget(categories=memory.recall()[0].event.category)
                    memory.merge(other), memory.reframe(1), memory.replace(memory.replace(None))
                    assert all(event.category >= 0 for event in memory.events())
            finally:
                done.set()
            for each in running:
                each.result()
    with Memory.read(path) as memory:
        assert memory.history().sizes[-1] == len(memory.network)


def test_cells_of_rounded_embeddings_are_deflated_and_lose_nothing(path):
    looks = np.random.default_rng(0).integers(-30, 30, (40, 768)) / 512
    with Memory.open(path, SDRN([Channel("look")], vigilance=1.0)) as memory:
        feed(memory, [{"look": look} for look in looks])
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("SELECT max(length(data)) FROM cells").fetchone()[0] < looks[0].nbytes / 2
    with Memory.read(path) as memory:
        assert np.array_equal(memory.network.categories().centres["look"], looks)
