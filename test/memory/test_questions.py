import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from memory_rig import CORNERS, LOOKS, SECOND, feed, network, plain, visit, wander

from sdrn_memory.memory import MAX_CUE_LENGTH, MAX_RESULTS, Memory
from sdrn_memory.networks import MODELS, Channel, RobustSDRN


def test_an_empty_memory_answers_nothing(path):
    with Memory.open(path, RobustSDRN([Channel("x"), Channel("y", 1)])) as memory:
        for cue in (None, {"x": [1]}, {"y": [1]}):
            assert memory.recall(cue, near=("x", [0], 1)) == []
            assert memory.recall_episodes(cue and {name: [[1]] for name in cue}) == []
        assert memory.next_categories() == memory.events() == memory.episodes() == []
        assert (memory.info().events, memory.info().start) == (0, None)


def test_a_cue_on_one_channel_fills_in_the_others(memory, settle):
    visit(memory, [0, 1, 2, 3])
    settle(memory)
    for index in range(4):
        best, second = memory.recall({"look": LOOKS[index] + 0.05}, limit=2)
        assert np.array_equal(best.event.features["pose"], CORNERS[index])
        assert best.event.in_progress == (index == 3)
        assert best.scores == {"look": pytest.approx(best.score)}
        assert best.recognized
        assert not second.recognized
        assert 1 > best.score > 0.5 > second.score > 0


def test_never_seen_is_an_answer(memory):
    visit(memory, [0, 1, 2, 3])
    assert not memory.recall({"look": [5, 5, 5, 5]})[0].recognized
    (hit,) = memory.recall({"pose": CORNERS[1], "look": [3, 5, 3, 3]}, limit=1)
    assert not hit.recognized
    assert hit.scores["pose"] == 1 > 0.5 > hit.scores["look"]


def test_a_least_score_leaves_hits_out_and_is_the_bar_for_recognised(memory):
    visit(memory, [0, 1, 2, 3])
    cue = {"look": LOOKS[2] + 0.5}
    best, second, *_ = memory.recall(cue)
    assert not best.recognized
    (hit,) = memory.recall(cue, min_score=(best.score + second.score) / 2)
    assert (hit.event, hit.score, hit.recognized) == (best.event, best.score, True)
    assert memory.recall(cue, min_score=0.5) == []


def test_a_reader_gives_the_scores_that_the_writer_does(memory, path):
    samples = wander(700)
    for second, sample in enumerate(samples):
        memory.observe(second * SECOND, sample)
        hits = memory.recall(wander(1, 5)[0]) if second % 33 == 6 else None
    memory.flush()
    with Memory.read(path) as reader:
        assert reader.recall(wander(1, 5)[0]) == hits


def test_the_very_first_samples_can_be_recalled(path):
    points = np.array([[0, 0], [4, 1], [1, 7], [9, 9]]) + 5e6
    with Memory.open(path, RobustSDRN([Channel("x")])) as memory:
        for count, point in enumerate(points, 1):
            memory.observe(count, {"x": point})
            for stamp, earlier in enumerate(points[:count], 1):
                (hit,) = memory.recall({"x": earlier + 0.01 * (count > 1)}, limit=1)
                assert (hit.event.start, hit.recognized) == (stamp, True)


def test_a_channel_of_weight_zero_is_recallable(path):
    tags = np.random.default_rng(0).normal(size=(25, 8))
    channels = [Channel("pose", resolution=0.1), Channel("tag", weight=0)]
    with Memory.open(path, RobustSDRN(channels)) as memory:
        feed(memory, [{"pose": [0, 0], "tag": tag} for tag in tags])
        assert len(memory.network) == 1
        for second in (0, 17, 24):
            for cue in ({}, {"pose": [0, 0]}):
                (hit,) = memory.recall({"tag": tags[second], **cue}, limit=1)
                assert (hit.event.start, hit.score) == (second * SECOND, 1)


@pytest.mark.parametrize("model", MODELS)
def test_a_sample_with_only_a_weightless_channel_is_remembered(path, model):
    with Memory.open(path, MODELS[model]([Channel("pose"), Channel("tag", weight=0)])) as memory:
        memory.on_event = lambda event: None
        categories = feed(memory, [{"tag": [0]}, {"tag": [9]}, {"pose": [1]}, {"tag": [5]}])
        memory.flush()
        assert memory.recall({"tag": [9]})[0].event.start == SECOND
        assert memory.events()[0].category == memory.network.resolve_many(categories)[0]
        assert all(category >= 0 for category, _ in memory.next_categories())


@pytest.mark.parametrize("count", [3, 40])
def test_rare_channels_are_found_however_poor_the_match(path, count):
    with Memory.open(
        path, RobustSDRN([Channel("pose", 2), Channel("a", 1), Channel("b", 1)])
    ) as memory:
        samples = [{"pose": sample["pose"]} for sample in wander(2000)]
        for i in range(count):
            samples[i * 20] |= {"a": [i], "b": [i]}
        feed(memory, samples)
        memory.flush()
        for cue in ({"a": [99]}, {"a": [99], "b": [99]}):
            found = [hit.event.features["a"][0] for hit in memory.recall(cue)]
            assert found == list(range(count))[::-1][:10]


class Busy(tuple):
    """A memory, its events and its episodes, which are too long for hypothesis to print."""

    __repr__ = object.__repr__


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """Many blocks and an index, stamps that restart, a gap from forgetting, and unsaved events."""
    with Memory.open(tmp_path_factory.mktemp("busy") / "m.db", network()) as memory:
        for lap in range(24):
            memory.begin_episode(f"lap {lap % 3}")
            categories = feed(memory, wander(400, lap), start=lap % 8 * 300)
            if lap == 22:
                memory.forget(since=1000 * SECOND, until=1100 * SECOND)
                memory.flush()
            memory.end_episode("ok" if lap % 2 else "failed")
        memory.set_label(categories[0], "lap 1")
        memory.set_label(categories[1], "dock")
        yield Busy((memory, memory.events(), {e.id: e for e in memory.episodes()}))


FILTERS = st.fixed_dictionaries(
    {},
    optional={
        "since": st.integers(0, 1200).map(SECOND.__mul__),
        "until": st.integers(1200, 2600).map(SECOND.__mul__),
        "near": st.tuples(
            st.just("look"), st.sampled_from([[5, 5], [2, 8, 5, 5]]), st.floats(1, 8)
        ),
        "categories": st.lists(st.integers(0, 5), max_size=8),
        "label": st.sampled_from(["lap 0", "lap 1", "dock", "x' OR 1 --"]),
        "episode": st.integers(0, 25),
        "outcome": st.sampled_from(["ok", "failed"]),
    },
)


def passing(busy, filters):
    memory, events, episodes = busy
    tests = {
        "since": lambda e, since: e.end >= since,
        "until": lambda e, until: e.start <= until,
        "near": lambda e, n: np.linalg.norm(e.features[n[0]][: len(n[1])] - n[1]) <= n[2],
        "categories": lambda e, ids: e.category in ids,
        "label": lambda e, label: label in (e.label, episodes[e.episode].label),
        "episode": lambda e, episode: e.episode == episode,
        "outcome": lambda e, outcome: episodes[e.episode].outcome == outcome,
    }
    for key, value in filters.items():
        wanted = set(map(memory.network.resolve, value)) if key == "categories" else value
        events = [event for event in events if tests[key](event, wanted)]
    return events


@given(filters=FILTERS, offset=st.sampled_from([0, 3, 450]))
def test_filters_combine_and_page(busy, filters, offset):
    memory, expected = busy[0], passing(busy, filters)
    latest = sorted(expected, key=lambda e: (e.end, e.id), reverse=True)
    oldest = sorted(expected, key=lambda e: (busy[2][e.episode].start, e.id))
    page = slice(offset, offset + 20)
    hits = memory.recall(limit=20, offset=offset, **filters)
    assert plain(hit.event for hit in hits) == plain(latest[page])
    assert plain(memory.events(limit=20, offset=offset, **filters)) == plain(oldest[page])
    ids = [key for table in memory.event_tables(**filters) for key in table.ids]
    assert ids == [event.id for event in oldest]


@given(
    filters=st.just({}) | FILTERS,
    seed=st.integers(0, 999),
    channels=st.sampled_from([["pose"], ["look"], ["pose", "look"]]),
)
def test_the_index_finds_what_a_full_search_does(busy, filters, seed, channels):
    memory, expected = busy[0], passing(busy, filters)
    cue = {name: wander(1, seed)[0][name] for name in channels}
    ranges = memory.network.ranges()
    units = {name: np.sort(ranges[name])[len(ranges[name]) // 2] for name in channels}
    distances = sum(
        np.mean(
            ((np.array([e.features[n] for e in expected]).reshape(-1, len(x)) - x) / units[n]) ** 2,
            axis=1,
        )
        for n, x in cue.items()
    )
    nearest = [expected[i].id for i in np.argsort(distances)[:10]]
    pages = memory.recall(cue, limit=4, **filters) + memory.recall(
        cue, limit=6, offset=4, **filters
    )
    assert [hit.event.id for hit in pages] == nearest


def test_totals_agree_with_the_lists(busy):
    memory, events, episodes = busy
    info = memory.info()
    assert (info.events, info.episodes, info.samples) == (len(events), len(episodes), 9600)
    assert (info.start, info.end) == (0, max(event.end for event in events))
    assert sum(episode.event_count for episode in episodes.values()) == len(events)


def test_an_old_id_finds_the_events_of_its_survivor(path):
    with Memory.open(path, network(max_categories=5)) as memory:
        feed(memory, wander(300))
    with Memory.open(path) as memory:
        feed(memory, wander(300, 1))
        events = memory.events()
        assert memory.grouping_count > 0
        for absorbed, survivor in memory.network.merges().items():
            found = memory.events(categories=absorbed)
            assert plain(found) == plain(e for e in events if e.category == survivor)


def test_widening_reaches_along_a_corridor_and_no_further(path):
    along = np.tile(np.linspace(0, 10, 500), 2)
    with Memory.open(path, RobustSDRN([Channel("pose", scale=10)], vigilance=0.99)) as memory:
        near, far = (feed(memory, [{"pose": [x, y]} for x in along]) for y in (0, 10))
        corridor = set(memory.network.resolve_many(near).tolist())
        assert len(corridor) > 2
        assert set(memory.widen(near[0], 2)) == corridor
        assert len(memory.widen([near[0], far[0]], 2)) == len(memory.network)


def test_one_rare_sight_is_found_among_many_wide_events(path):
    random = np.random.default_rng(0)
    sights = random.normal(size=(8, 96))[random.integers(8, size=20_000)]
    sights += random.normal(0, 0.5, sights.shape)
    rare = random.choice(len(sights), 10, replace=False)
    sights[rare] = random.normal(size=(10, 96))
    sights[5, 0] = 1e12
    with Memory.open(path, RobustSDRN([Channel("x")], max_categories=50)) as memory:
        feed(memory, [{"x": sight} for sight in sights])
        memory.flush()
        for second in rare:
            (hit,) = memory.recall({"x": sights[second] + random.normal(0, 0.2, 96)}, limit=1)
            assert hit.event.start == second * SECOND


def circle(turns, steps):
    angles = np.linspace(*turns, steps) * 2 * np.pi
    return np.column_stack([np.cos(angles), np.sin(angles)]) + 5e6


@pytest.fixture
def rounds(path):
    """Two ways round the same circle, so that only the order tells them apart."""
    with Memory.open(path, RobustSDRN([Channel("pose")])) as memory:
        for label, turns in [("left", (0, 1)), ("right", (1, 0))] * 2:
            memory.begin_episode(label)
            feed(memory, [{"pose": point} for point in circle(turns, 200)])
            memory.end_episode(f"went {label}")
        yield memory


@pytest.mark.parametrize("steps", [5, 300])
def test_a_noisy_fragment_at_another_speed_finds_its_episode(rounds, settle, steps):
    settle(rounds)
    cue = circle((0.6, 0.3), steps) + np.random.default_rng(0).normal(0, 0.03, (steps, 2))
    hits = rounds.recall_episodes({"pose": cue})
    assert [hit.episode.outcome for hit in hits] == ["went right"] * 2 + ["went left"] * 2
    assert hits[1].score > 3 * hits[2].score
    assert hits[0].matched.start / SECOND == pytest.approx(140, abs=10)
    assert plain(hits[0].upcoming) == plain(
        e for e in rounds.events(episode=hits[0].episode.id) if e.id > hits[0].matched.id
    )


def test_with_no_cue_the_episode_in_progress_is_matched_against_the_others(rounds):
    assert rounds.recall_episodes() == []
    current = rounds.begin_episode()
    feed(rounds, [{"pose": point} for point in circle((0, 0.4), 50)])
    hits = rounds.recall_episodes()
    assert hits[0].episode.label == "left"
    assert current not in [hit.episode.id for hit in hits]


def test_filters_choose_among_episodes(rounds, settle):
    settle(rounds)
    cue, (first, *_) = {"pose": circle((0.6, 0.3), 20)}, rounds.episodes()

    def found(**filters):
        return [hit.episode.label for hit in rounds.recall_episodes(cue, **filters)]

    assert found(outcome="went left") == found(label="left") == ["left"] * 2
    assert found(episode=first.id) == ["left"]
    assert found(marked=False) == found(since=10**15) == []
    hits = rounds.recall_episodes(cue, until=50 * SECOND)
    assert [hit.matched.start <= 50 * SECOND for hit in hits] == [True] * 4


def test_an_attempt_is_compared_with_marked_ones_and_they_vote(rounds, settle):
    start = [{"pose": point} for point in circle((0, 0.2), 30)]
    assert rounds.outcomes() == {}
    feed(rounds, start)
    rounds.begin_episode()
    settle(rounds)
    assert all(hit.episode.marked for hit in rounds.recall_episodes({"pose": circle((0, 0.2), 9)}))
    feed(rounds, start)
    assert [hit.episode.marked for hit in rounds.recall_episodes()] == [True] * 4
    assert [hit.episode.marked for hit in rounds.recall_episodes(marked=False)] == [False]
    outcomes = rounds.outcomes()
    assert list(outcomes) == ["went left", "went right"]
    assert outcomes["went left"] > 0.9
    assert sum(outcomes.values()) == pytest.approx(1)
    assert rounds.outcomes(label="right") == {"went right": 1}


@given(seed=st.integers(0, 999), length=st.integers(1, 12), limit=st.sampled_from([1, 3, 30]))
def test_episodes_rank_as_by_plain_dtw(busy, seed, length, limit):
    from benchmarks.recall import subsequence_dtw

    memory, events, episodes = busy
    cue = np.array([sample["pose"] for sample in wander(length, seed)])
    edges = np.cumsum([0, *(episode.event_count for episode in episodes.values())])
    costs = subsequence_dtw(cue, np.array([event.features["pose"] for event in events]), edges)
    hits = memory.recall_episodes({"pose": cue}, limit=limit)
    assert [hit.episode.id for hit in hits] == [list(episodes)[i] for i in costs.argsort()[:limit]]


def test_what_usually_follows(memory, settle):
    for index in [0, 1, 2, 3] * 3:
        visit(memory, [index])
        memory.split_episode()
    *_, b, a, c, _ = visit(memory, [0, 1, 0, 1, 0, 1, 0, 2, 0] * 40, start=100)
    memory.split_episode()
    d, _ = visit(memory, [3, 0], start=2000)
    settle(memory)
    assert memory.next_categories(a) == memory.next_categories() == [(b, 0.75), (c, 0.25)]
    assert memory.next_categories(a, limit=1) == [(b, 0.75)]
    assert memory.next_categories(d) == [(a, 1.0)]


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda m: m.recall({"smell": [1]}), "unknown channel 'smell'"),
        (lambda m: m.recall({"pose": [1]}), "pose.*expected 2"),
        (lambda m: m.recall({"pose": [1, np.inf]}), "pose.*finite"),
        (lambda m: m.recall({"pose": None}), "None"),
        (lambda m: m.recall([1, 2]), "maps channel names"),
        (lambda m: m.recall(limit=MAX_RESULTS + 1), "limit.*1000"),
        (lambda m: m.recall({"pose": [1, 1]}, offset=10**6), "offset.*10000"),
        (lambda m: m.recall({"pose": [1, 1]}, min_score=2), "min_score"),
        (lambda m: m.recall({"pose": [1, 1]}, text="mug"), "not both"),
        (lambda m: m.recall(text=" "), "what to look for"),
        (lambda m: m.outcomes(marked="yes"), "marked"),
        (lambda m: m.recall(since=2, until=1), "later than"),
        (lambda m: m.recall(since=1.5), "nanoseconds"),
        (lambda m: m.recall(near=("pose", [0, 0, 0], 1)), "expected 2"),
        (lambda m: m.recall(near=("pose", [0, 0], -1)), "radius"),
        (lambda m: m.recall(categories=[99]), "never issued"),
        (lambda m: m.recall(label="x" * 256), "limit is 255"),
        (lambda m: m.recall(lable="x"), "no filter"),
        (lambda m: m.recall_episodes({"pose": np.zeros((MAX_CUE_LENGTH + 1, 2))}), "10000"),
        (lambda m: m.recall_episodes({"pose": [[0, 0]], "look": LOOKS}), "differ"),
        (lambda m: m.recall_episodes({"pose": []}), "steps"),
        (lambda m: m.next_categories(99), "never issued"),
        (lambda m: m.episode(7), "no episode 7"),
    ],
)
def test_a_bad_question_names_its_fault(memory, ask, cause):
    visit(memory, [0, 1])
    with pytest.raises(ValueError, match=cause):
        ask(memory)
