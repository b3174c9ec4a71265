import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from memory_rig import CORNERS, SECOND, corner, feed, network, plain, visit, wander

from sdrn_memory.memory import Memory, NotFoundError
from sdrn_memory.networks import MODELS, SDRN, Channel, RobustSDRN


@pytest.mark.parametrize("model", MODELS)
def test_observe_answers_like_learn_one(path, model):
    twin = network(model)
    with Memory.open(path, network(model)) as memory:
        for stamp, sample in enumerate(wander(300)):
            assert memory.observe(stamp, sample) == twin.learn_one(sample)
        assert memory.history().sizes[-1] == len(twin)


def test_an_event_is_one_stay(memory, settle):
    announced = []
    memory.on_event = announced.append
    categories = visit(memory, [0, 1, 2, 0])
    settle(memory)
    events = memory.events()
    assert [(e.start // SECOND, e.end // SECOND, e.count) for e in events] == [
        (0, 4, 5),
        (5, 9, 5),
        (10, 14, 5),
        (15, 19, 5),
    ]
    assert [e.category for e in events] == list(memory.network.resolve_many(categories))
    assert [e.in_progress for e in events] == [False, False, False, True]
    assert np.array_equal([e.features["pose"] for e in events], CORNERS[[0, 1, 2, 0]])
    assert [e.id for e in announced] == [e.id for e in events[:3]]


@given(seed=st.integers(0, 1000), offset=st.sampled_from([0.0, 5e6]))
def test_events_hold_the_mean_of_every_sample_once(tmp_path_factory, seed, offset):
    random = np.random.default_rng(seed)
    walk = random.normal(size=(300, 2)).cumsum(axis=0) + offset
    with Memory.open(tmp_path_factory.mktemp("m") / "m.db", RobustSDRN([Channel("x")])) as memory:
        for i, point in enumerate(walk):
            memory.observe(i, {"x": point})
            if random.random() < 0.005:
                memory.flush()
        events = memory.events()
    assert sum(event.count for event in events) == len(walk)
    for event in events:
        assert event.count == event.end - event.start + 1
        mean = walk[event.start : event.end + 1].mean(axis=0)
        assert event.features["x"] == pytest.approx(mean, abs=1e-7)


def test_drift_within_a_category_ends_events(path):
    with Memory.open(path, SDRN([Channel("x", 1)], vigilance=0.0)) as memory:
        feed(memory, [{"x": [x]} for x in (0, 100, *np.linspace(0, 100, 1000))])
        assert len(memory.network) == 1
        assert 8 <= len(memory.events()) <= 15


def test_going_back_and_forth_is_not_noise(memory):
    visit(memory, [0, 1] * 300, stay=1)
    assert len(memory.events()) == 600


@pytest.mark.parametrize("resolution", [0.05, None])
def test_a_parked_robot_extends_one_event_and_its_file_does_not_grow(path, resolution):
    """Without a resolution, it has moved before. The sensor of weight 0 gives only noise."""
    random = np.random.default_rng(0)
    channels = [Channel("pose", resolution=resolution), Channel("hiss", weight=0)]
    with Memory.open(path, RobustSDRN(channels)) as memory:
        route = [] if resolution else np.linspace([20, 10, 5], [0, 0, 0], 500)
        feed(memory, [{"pose": p + random.normal(0, 0.01, 3)} for p in route])

        def park(start):
            feed(
                memory,
                [{"pose": p[:3], "hiss": p[3:]} for p in random.normal(0, 0.01, (5000, 6))],
                start,
            )
            memory.flush()
            memory.save(path.with_name("copy.db"), overwrite=True)
            return memory.info().events, path.with_name("copy.db").stat().st_size

        (events, size), (later_events, later_size) = park(500), park(5500)
        assert later_events == events
        # The rarest readings of the noise's tails still start a cell, and may open a page.
        assert later_size - size <= (0 if resolution else 4096)
        assert events <= 400


def test_a_parked_robot_with_a_resolution_is_one_event_from_the_start(path):
    noise = np.random.default_rng(0).normal(5e6, 0.03, (3000, 2))
    with Memory.open(path, RobustSDRN([Channel("pose", resolution=0.05)])) as memory:
        feed(memory, [{"pose": point} for point in noise])
        assert [event.count for event in memory.events()] == [3000]


def test_shuffled_heavy_tailed_data_is_not_taken_for_noise(path):
    random = np.random.default_rng(0)
    rows = random.standard_t(3, (200, 8))[random.integers(200, size=3000)]
    with Memory.open(path, RobustSDRN([Channel("x")])) as memory:
        feed(memory, [{"x": row} for row in rows])
        assert memory.info().events > 1500


def test_unmarked_episodes_split_at_gaps_and_restarts(path):
    with Memory.open(path, network(), episode_gap=10) as memory:
        for second in (0, 1, 11, 22, 21, 23, 5, 5):
            memory.observe(second * SECOND, corner(0))
    with Memory.open(path) as memory:
        memory.observe(6 * SECOND, corner(0))
        spans = [(e.start // SECOND, e.end // SECOND) for e in memory.episodes()]
        assert spans == [(0, 11), (5, 5), (6, 6), (21, 23)]
        assert [event.count for event in memory.events()] == [3, 2, 1, 3]


def test_a_marked_episode_outlasts_gaps_but_not_a_clock_jump(memory, settle):
    visit(memory, [0])
    first = memory.begin_episode("grasp")
    visit(memory, [0, 1], start=5)
    visit(memory, [1], start=1000)
    assert memory.end_episode("slipped") == first
    second = memory.begin_episode("draft")
    memory.split_episode()
    visit(memory, [2], start=1005)
    assert memory.end_episode(label="final") == second
    memory.begin_episode("cut short")
    visit(memory, [2], start=1010)
    memory.split_episode()
    visit(memory, [2])
    settle(memory)
    episodes = sorted(memory.episodes(), key=lambda episode: episode.id)
    assert [(e.label, e.outcome, e.event_count) for e in episodes] == [
        ("", "", 1),
        ("grasp", "slipped", 3),
        ("final", "", 1),
        ("cut short", "", 1),
        ("", "", 1),
    ]
    assert memory.episode(first).end == 1004 * SECOND
    assert memory.info().episodes == 5


def test_there_must_be_an_episode_to_end(memory):
    with pytest.raises(NotFoundError, match="episode"):
        memory.end_episode("ok")


def test_a_channel_may_join_late_or_come_and_go(path):
    channels = [Channel("early"), Channel("late"), Channel("steady")]
    with Memory.open(path, RobustSDRN(channels)) as memory:
        feed(memory, [{"steady": [x]} for x in range(600)])
        memory.flush()
        feed(memory, [{"steady": [700], "late": [1, 2] if i % 2 else None} for i in range(9)], 600)
        feed(memory, [{"early": [3], "late": [9, 9], "steady": [0]}], 609)
        before = memory.events()
    with Memory.read(path) as memory:
        assert plain(memory.events()) == plain(before)
        assert memory.events()[:-1] == before[:-1] != before[1:]
        assert list(before[0].features) == ["steady"]
        assert list(before[-2].features["late"]) == [1, 2]
        assert memory.recall({"late": [9, 9]})[0].event.features["early"] == [3]
        assert all("late" in hit.event.features for hit in memory.recall({"late": [0, 0]}))


@pytest.mark.parametrize(
    ("stamp", "sample", "cause"),
    [
        (1.5, corner(1), "stamp"),
        (2**63, corner(1), "stamp"),
        (None, corner(1), "stamp"),
        (10**15, {"pose": [1, np.nan]}, "pose"),
        (10**15, {"pose": [1, 2, 3]}, "pose"),
        (10**15, {"smell": [1]}, "smell"),
    ],
)
def test_a_bad_sample_changes_nothing(memory, stamp, sample, cause):
    visit(memory, [0])
    with pytest.raises(ValueError, match=cause):
        memory.observe(stamp, sample)
    memory.observe(np.int64(5 * SECOND), corner(0))
    assert [event.count for event in memory.events()] == [6]


def test_with_learning_off_it_only_recognises(memory):
    visit(memory, [0, 1, 2, 3] * 3)
    memory.learning = False
    before = plain(memory.events()), memory.network.samples
    assert memory.observe(0, corner(1)).recognized
    assert not memory.observe(1, {"pose": [90, 90], "look": [9, 9, 9, 9]}).recognized
    assert (plain(memory.events()), memory.network.samples) == before
    memory.learning = True
    assert memory.observe(2, {"pose": [90, 90], "look": [9, 9, 9, 9]}).is_new
