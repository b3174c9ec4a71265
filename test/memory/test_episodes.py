"""Marking episodes, maps, the order of time, and listeners."""

import pytest
from memory_rig import CORNERS, SECOND, corner, feed, network, visit, wander

from sdrn_memory.memory import History, Memory, NotFoundError, ReadOnlyError
from sdrn_memory.networks import Channel, RobustSDRN


def summary(memory):
    return [(e.label, e.outcome, e.marked) for e in memory.episodes()]


def test_an_outcome_never_goes_to_an_episode_that_was_not_marked(path):
    with Memory.open(path, network()) as memory:
        attempt = memory.begin_episode("cup")
        visit(memory, [0, 1])
    with Memory.open(path) as memory:
        visit(memory, [2], start=10)
        with pytest.raises(NotFoundError, match="set_episode"):
            memory.end_episode("slipped")
        memory.set_episode(attempt, outcome="slipped")
        assert summary(memory) == [("cup", "slipped", True), ("", "", False)]
        assert memory.events()[-1].in_progress
    with Memory.read(path) as memory:
        assert len(memory.events(outcome="slipped")) == 2


@pytest.mark.parametrize("cut", [Memory.split_episode, lambda memory: memory.begin_map("odom")])
def test_an_outcome_reaches_the_attempt_that_was_cut_short(memory, settle, cut):
    memory.begin_map("map")
    attempt = memory.begin_episode("cup")
    visit(memory, [0, 1])
    cut(memory)
    visit(memory, [2], start=10)
    settle(memory)
    assert memory.end_episode("ok") == attempt
    assert summary(memory) == [("cup", "ok", True), ("", "", False)]
    with pytest.raises(NotFoundError):
        memory.end_episode("again")


def test_an_episode_can_be_corrected_at_any_time(memory, settle):
    first = memory.begin_episode("a")
    visit(memory, [0, 1])
    second = memory.begin_episode("b")
    visit(memory, [2], start=10)
    settle(memory)
    memory.set_episode(first, label="", outcome="ok")
    memory.set_episode(second, outcome="going well")
    for _ in range(2):
        assert summary(memory) == [("", "ok", True), ("b", "going well", True)]
        assert (memory.events(label="a"), len(memory.events(outcome="ok"))) == ([], 2)
        memory.flush()
    memory.forget(episode=first)
    for missing in (first, 99):
        with pytest.raises(NotFoundError, match="no episode"):
            memory.set_episode(missing, label="x")


def test_a_frozen_memory_says_that_it_cannot_mark(memory):
    memory.learning = False
    with pytest.raises(ReadOnlyError, match="learning is off"):
        memory.begin_episode("cup")


def test_a_label_with_no_category_names_the_present_one(memory):
    with pytest.raises(NotFoundError, match="no present category"):
        memory.set_label(None, "dock")
    first, second = visit(memory, [0, 1])
    assert memory.set_label(None, "dock") == second
    memory.learning = False
    memory.observe(99 * SECOND, corner(0))
    assert memory.set_label(label="desk") == first
    assert memory.network.labels() == {first: "desk", second: "dock"}


def test_a_label_that_cannot_be_stored_is_refused_by_the_network_too(memory):
    (category,) = visit(memory, [0])
    with pytest.raises(ValueError, match="not text"):
        memory.network.set_label(category, "\udc80")
    memory.flush()


def test_maps_and_last_positions_outlast_a_restart(path):
    with Memory.open(path, RobustSDRN([Channel("pose", kind="place")]), robot="r2") as memory:
        assert (memory.begin_map("odom"), memory.last_position("pose")) == (0, None)
        feed(memory, [{"pose": place} for place in CORNERS])
        assert (memory.begin_map("odom"), memory.last_position("pose")) == (1, None)
        memory.observe(4 * SECOND, {"pose": [1, 2]})
        memory.observe(3 * SECOND, {"pose": [1, 1.9]}, late=True)
    with Memory.open(path) as memory:
        assert (memory.map, list(memory.last_position("pose"))) == (1, [1, 2])
        assert [(m.id, m.frame, m.robot) for m in memory.info().maps] == [
            (0, "odom", "r2"),
            (1, "odom", "r2"),
        ]
        assert [(e.map, e.robot) for e in memory.events()] == [(0, "r2")] * 4 + [(1, "r2")]
        memory.enter_map(0)
        assert list(memory.last_position("pose")) == list(CORNERS[-1])
        with pytest.raises(ValueError, match="map"):
            memory.enter_map(2)


def test_recordings_are_in_the_order_of_their_dates(memory, settle):
    for day in (3, 1, 4, 2):
        feed(memory, wander(3000, day), start=day * 10_000)
        settle(memory)
    starts = [event.start for event in memory.events()]
    assert starts == sorted(starts)
    assert [episode.id for episode in memory.episodes()] == [1, 3, 0, 2]
    assert [hit.event.start for hit in memory.recall(limit=1000, offset=2500)] == starts[::-1][
        2500:3500
    ]
    assert memory.recall(until=29_000 * SECOND)[0].event.end == 22_999 * SECOND


def test_a_listener_that_raises_is_reported_and_stops_nothing(memory, caplog):
    heard = []
    memory.on_event = lambda event: heard.append(event.id) or int("x")
    visit(memory, [0, 1, 2])
    assert heard == [0, 1]
    assert "a listener raised ValueError" in memory.status().error
    assert len(caplog.records) == 1
    memory.on_event = heard.append
    visit(memory, [3], start=15)
    assert memory.status().error == ""


def test_events_follow_a_split_and_the_label_stays_where_it_was_given(path):
    line = [{"pose": [x / 10, 0]} for x in range(40)]
    with Memory.open(path, RobustSDRN([Channel("pose", kind="place")])) as memory:
        heard = []
        memory.on_regroup(lambda change: heard.append((change.splits, memory.grouping_count)))
        feed(memory, line + line[::-1])
        parent, count = memory.set_label(None, "door"), memory.grouping_count
        child = memory.split(parent)
        assert heard == [(((parent, child),), count + 1)]
    with Memory.read(path) as memory:
        events, history = memory.events(), memory.history()
        assert (events[-1].category, events[-1].label) == (parent, "door")
        assert {event.label for event in events if event.category == child} == {""}
        assert (history.categories[-1], history.into[-1], history.parents[-1]) == (
            child,
            History.BORN,
            parent,
        )
        assert history.sizes[-1] == len(memory.network)
