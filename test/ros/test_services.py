"""The services, through the client and raw. One node serves them all, and is reset for each."""

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2, which pip has for Linux on x86-64 only")

import queue
from functools import partial

import numpy as np
from ros_bench import feature_channels, shared_bench, wait_until
from scipy.cluster.hierarchy import is_valid_linkage

from sdrn_memory import SDRN, Channel, Memory, msg, srv
from sdrn_memory.memory import AlreadyExistsError, MismatchError, NotFoundError, UnreadableError
from sdrn_memory.ros import MemoryClient
from sdrn_memory.ros.interface import codes
from sdrn_memory.ros.interface.service_names import SERVICES

STOPS = {"dock": (0, 0), "door": (10, 0), "shelf": (10, 10), "desk": (0, 10)}
LOOKS = dict(zip(STOPS, np.eye(4), strict=True))


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with shared_bench(tmp_path_factory.mktemp("services")) as bench:
        channels = feature_channels("look", "pose")
        channels["pose"]["scale"] = 10.0
        channels["look"]["scale"] = 1.0
        bench.start({"channels": channels})
        yield bench


@pytest.fixture
def bench(running):
    running.client.reset()
    return running


def visit(bench, *stops):
    """The category of each stop, after ten samples there."""
    stays = [stop for stop in stops for _ in range(10)]
    heard = bench.send(pose=[STOPS[stop] for stop in stays], look=[LOOKS[stop] for stop in stays])
    return dict(zip(stays, (each.category for each in heard), strict=True))


def tour(bench, label, outcome, *stops):
    episode = bench.client.begin_episode(label)
    ids = visit(bench, *stops)
    assert bench.client.end_episode(outcome) == episode
    return episode, ids


def places(hits):
    names = {position: name for name, position in STOPS.items()}
    return [names[tuple(hit.event.features["pose"].round())] for hit in hits]


def test_a_cue_in_one_channel_brings_back_the_others(bench):
    ids = visit(bench, *STOPS)

    best = bench.client.recall({"look": LOOKS["shelf"]})[0]
    current = bench.client.recall({"look": LOOKS["desk"]})[0]
    unseen = bench.client.recall({"look": [9, 9, 9, 9]})[0]

    assert (places([best]), best.event.category, best.recognized) == (["shelf"], ids["shelf"], True)
    assert best.scores == {"look": pytest.approx(1)}
    assert current.event.in_progress and not unseen.recognized


def test_an_empty_query_gives_the_latest_events(bench):
    ids = visit(bench, *STOPS)

    response = bench.call(srv.Query, "query")

    assert response.success and response.code == srv.Query.Response.OK
    assert [each.event.category for each in response.results] == list(ids.values())[::-1]


def test_filters_combine_and_results_come_in_pages(bench):
    day, ids = tour(bench, "day", "ok", "dock", "door", "shelf")
    tour(bench, "night", "stuck", "dock", "desk")
    recall = bench.client.recall
    door = recall(categories=[ids["door"]])[0].event

    assert places(recall(label="night")) == places(recall(outcome="stuck")) == ["desk", "dock"]
    assert places(recall(episode=day, near=("pose", [9, 5], 6))) == ["shelf", "door"]
    assert places(recall(since=door.start, until=door.end)) == ["door"]
    assert places(recall(limit=2, offset=1)) == ["dock", "shelf"]
    with pytest.raises(ValueError, match="1000"):
        recall(limit=1001)


def test_finished_events_are_published(bench):
    events = bench.listen(msg.Event, "sdrn_memory/event")
    wait_until(list(bench.node.subscriptions)[-1].get_publisher_count)
    bench.client.next_categories()

    episode, ids = tour(bench, "", "", "dock", "door")

    wait_until(lambda: len(events) == 2)
    assert [(e.category, e.count, e.episode) for e in events] == [
        (category, 10, episode) for category in ids.values()
    ]


def test_episodes_are_recalled_by_a_sequence_or_by_the_one_in_progress(bench):
    _, ids = tour(bench, "left", "ok", "dock", "door", "shelf")
    tour(bench, "right", "stuck", "dock", "desk", "shelf")

    by_cue = bench.client.recall_episodes({"pose": [STOPS["dock"], STOPS["desk"]]})[0]
    flat = [msg.ChannelValues(name="pose", values=[0.0, 0.0, 0.0, 10.0])]
    raw = bench.call(srv.QueryEpisodes, "query_episodes", cue=flat).results[0]
    visit(bench, "dock", "door")
    by_present = bench.client.recall_episodes()[0]

    assert (by_cue.episode.label, by_cue.episode.outcome) == ("right", "stuck")
    assert raw.episode.label == "right"
    assert by_present.episode.label == "left"
    assert [event.category for event in by_present.upcoming] == [ids["shelf"]]
    assert bench.client.next_categories() == [(ids["shelf"], 1.0)]
    assert dict(bench.client.next_categories(ids["dock"]))[ids["door"]] == pytest.approx(2 / 3)
    with pytest.raises(ValueError, match="pose"):
        bench.client.recall_episodes({"pose": np.zeros((4, 3))})


def test_a_label_appears_in_category_messages_and_stays_text(bench):
    label = "dock'; DROP TABLE events; -- ü"
    bench.client.set_label(visit(bench, "dock", "door")["dock"], label)

    assert bench.send(pose=[STOPS["dock"]], look=[LOOKS["dock"]])[0].label == label
    assert set(places(bench.client.recall(label=label))) == {"dock"}
    assert bench.call(srv.SetLabel, "set_label", label="here").success
    assert set(places(bench.client.recall(label="here"))) == {"dock"}


def test_attempts_have_filters_likely_outcomes_and_corrections(bench):
    client = bench.client
    left, _ = tour(bench, "left", "ok", "dock", "door", "shelf")
    visit(bench, "dock", "door")
    with pytest.raises(NotFoundError):
        client.end_episode("meant for no attempt")
    right, _ = tour(bench, "right", "stuck", "dock", "desk", "shelf")
    client.begin_episode()
    visit(bench, "dock", "door")

    assert [hit.episode.id for hit in client.recall_episodes()] == [left, right]
    assert [hit.episode.marked for hit in client.recall_episodes(marked=False)] == [False]
    assert [hit.episode.id for hit in client.recall_episodes(outcome="stuck")] == [right]
    assert next(iter(client.outcomes())) == "ok" and sum(
        client.outcomes().values()
    ) == pytest.approx(1)
    assert next(iter(client.outcomes({"pose": [STOPS["dock"], STOPS["desk"]]}))) == "stuck"

    client.set_episode(left, outcome="late")
    client.set_episode(right, label="")
    texts = [(hit.episode.label, hit.episode.outcome) for hit in client.recall_episodes()]
    assert texts == [("left", "late"), ("", "stuck")]
    with pytest.raises(NotFoundError):
        client.set_episode(10**9, label="none")


def test_a_least_score_leaves_out_what_is_below_it(bench):
    visit(bench, *STOPS)

    assert places(bench.client.recall({"pose": STOPS["door"]}, min_score=0.9)) == ["door"]
    assert len(bench.client.recall({"pose": STOPS["door"]}, min_score=0)) == len(STOPS)
    assert not bench.call(srv.Query, "query", min_score=7.0).success


def test_a_question_that_the_channels_cannot_answer_names_what_is_missing(bench):
    visit(bench, "dock")
    bench.client.set_label(label="dock")

    for question in (bench.client.changes, lambda: bench.client.locate("dock")):
        with pytest.raises(ValueError, match="place"):
            question()
    with pytest.raises(ValueError, match="look"):
        bench.client.recall({"look": b"not a picture"})
    with pytest.raises(ValueError, match="colour"):
        bench.client.recall(colour="red")


def test_snapshots_are_listed_and_removed(bench):
    bench.client.save("mine")
    kept = bench.client.reset()
    listed = {each.name: each for each in bench.client.snapshots()}
    assert (listed["mine"].automatic, listed[kept].automatic) == (False, True)
    assert listed["mine"].bytes == (bench.storage / "mine.db").stat().st_size

    bench.client.remove_snapshot(kept)

    assert {each.name for each in bench.client.snapshots()} == listed.keys() - {kept}
    with pytest.raises(NotFoundError):
        bench.client.remove_snapshot(kept)


def test_forget_removes_what_was_asked_and_refuses_an_empty_filter(bench):
    first, ids = tour(bench, "", "", "dock", "door")
    _, later = tour(bench, "", "", "shelf", "door")

    response = bench.call(srv.Forget, "forget")
    assert (response.success, response.code) == (False, srv.Forget.Response.INVALID_REQUEST)
    assert bench.client.forget(categories=[ids["door"]]) == 2
    assert bench.client.forget(episode=first) == 1

    assert places(bench.client.recall()) == ["shelf"]
    assert bench.client.resolve(ids["door"]) == -1
    assert bench.client.resolve(ids["dock"]) == -1
    assert bench.client.resolve(later["shelf"]) == later["shelf"]


def test_save_overwrites_only_when_asked_and_load_keeps_what_it_replaces(bench):
    saved = visit(bench, "dock", "door")
    bench.client.save("morning")
    later = visit(bench, "shelf")["shelf"]
    with pytest.raises(AlreadyExistsError):
        bench.client.save("morning")

    kept = bench.client.load("morning")

    assert list(bench.client.categories()) == list(saved.values())
    assert visit(bench, "desk")["desk"] > later
    bench.client.save("morning", overwrite=True)
    bench.client.load(kept)
    assert places(bench.client.recall()) == ["shelf", "door", "dock"]


def test_reset_keeps_a_snapshot(bench):
    visit(bench, "dock")

    kept = bench.client.reset()

    assert bench.client.recall() == [] and bench.client.categories() == {}
    bench.client.load(kept)
    assert places(bench.client.recall()) == ["dock"]


@pytest.mark.parametrize("name", ["", "..", "../out", "a/b", "memory", "memory.db", "x" * 500])
def test_a_name_reaches_nothing_but_a_snapshot(bench, name):
    client = bench.client
    for call in (
        partial(client.save, overwrite=True),
        client.load,
        client.merge,
        client.remove_snapshot,
    ):
        with pytest.raises(ValueError, match="name"):
            call(name)
    assert not (bench.storage.parent / "out.db").exists()


def test_a_failed_load_says_why_and_leaves_the_live_memory_alone(bench):
    ids = visit(bench, "dock", "door")
    (bench.storage / "notes.db").write_text("not a memory")
    Memory.open(bench.storage / "other.db", SDRN([Channel("sound", 3)])).close()

    for name, error in [
        ("missing", NotFoundError),
        ("notes", UnreadableError),
        ("other", MismatchError),
    ]:
        with pytest.raises(error, match=name):
            bench.client.load(name)

    assert visit(bench, "dock", "door") == ids


def test_the_hierarchy_groups_neighbours_and_a_query_widens_to_the_group(bench):
    xs = np.tile(np.repeat([0, 4, 40, 44], 10), 3)
    heard = bench.send(pose=[[x, 0] for x in xs], look=[LOOKS["dock"]] * len(xs))
    ids = [bench.client.resolve(each.category) for each in heard[-31::10]]

    hierarchy = bench.client.hierarchy(2)
    widened = bench.client.recall(categories=ids[:1], widen=True, group_count=2)

    assert [hierarchy.groups[id] for id in ids] == [0, 0, 1, 1]
    assert is_valid_linkage(hierarchy.linkage)
    assert {hit.event.category for hit in widened} == set(ids[:2])
    bench.client.reset()
    assert bench.client.hierarchy().groups == {}


@pytest.mark.parametrize("cue", [{"smell": [1]}, {"pose": [1, 2, 3]}, {"pose": [np.nan, 0]}])
def test_a_bad_cue_names_its_channel(bench, cue):
    visit(bench, "dock")

    with pytest.raises(ValueError, match=next(iter(cue))):
        bench.client.recall(cue)


def test_the_client_works_inside_a_callback(bench):
    ids = visit(bench, "dock")
    answers = queue.SimpleQueue()

    timer = bench.node.create_timer(0.05, lambda: answers.put(bench.client.categories()))

    assert list(answers.get(timeout=30)) == [ids["dock"]]
    timer.cancel()


def test_the_client_times_out_when_there_is_no_node(bench):
    with (
        MemoryClient(name="nobody", timeout=0.2) as client,
        pytest.raises(TimeoutError, match="/nobody/query"),
    ):
        client.recall()


def test_a_code_has_one_number_in_every_service():
    for name in ["OK", *codes.EXCEPTIONS]:
        numbers = {getattr(kind.Response, name, None) for kind in SERVICES} - {None}
        assert len(numbers) == 1, name
