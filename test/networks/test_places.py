"""With a place channel, RobustSDRN's categories are places."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from network_rig import CORRIDORS, agreement, lap, learned, patrol

from benchmarks import places
from sdrn_memory.networks import Channel, RobustSDRN

POSE = Channel("pose", kind="place")


def line(start, stop, y=0.0, step=0.1):
    x = np.arange(start, stop, step if stop > start else -step)
    return np.column_stack([x, np.full(len(x), y)])


def site(laps=2):
    return np.vstack([lap(CORRIDORS, seed) for seed in range(laps)])


@pytest.mark.parametrize("building", places.BUILDINGS)
@pytest.mark.parametrize(
    ("rate", "names"), [(None, ["pose", "scan"]), (1, ["pose"]), (30, ["pose"])]
)
def test_in_a_real_building_a_revisit_has_the_same_id(data_dir, building, rate, names):
    route = places.route(data_dir, building, rate)
    _, published, filed = places.learned({name: route[name] for name in names})
    for ids, revisits, flicker in ((filed, 0.9, 0.05), (published, 0.8, 0.1)):
        scores = places.scores(route["pose"][:, :2], ids)
        assert scores.revisits >= revisits
        assert scores.compact >= 0.98
        assert scores.flicker <= flicker
        assert scores.stay >= 3


@pytest.mark.parametrize("rate", [None, 1, 30])
def test_most_real_offices_are_one_place_each(data_dir, rate):
    pose = places.route(data_dir, "freiburg079", rate)["pose"]
    whole, _, count = places.whole_rooms(places.offices(pose), places.learned({"pose": pose})[2])
    assert whole > count / 2


@pytest.mark.parametrize("labelled", [False, True])
def test_a_room_ends_at_its_door(labelled):
    net, depth = RobustSDRN([POSE]), np.arange(0, 4.5, 0.1)
    for door in (4, 8, 12):
        way_in = np.column_stack([np.full(len(depth), door), depth])
        net.learn_many({"pose": np.vstack([line(door - 4, door), way_in])})
        if labelled:
            net.set_label(net.predict_one({"pose": way_in[-1]}).category, f"room at {door}")
        net.learn_many({"pose": way_in[::-1]})
    net.learn_many({"pose": line(12, 22)})
    corridor = set(net.predict_many({"pose": line(5, 22)}))
    for door in (8, 12):
        (room,) = set(net.predict_many({"pose": [[door, y] for y in (1.5, 3, 4.4)]}))
        assert room not in corridor
        assert net.label(room) == f"room at {door}" * labelled


def test_stepping_over_a_border_and_back_does_not_flicker():
    net, ids = learned({"pose": (path := line(0, 20))}, POSE)
    border = path[np.flatnonzero(np.diff(ids))[0], 0] - 0.3
    pacing = np.vstack([line(border - 0.5, border + 0.5), line(border + 0.5, border - 0.5)] * 10)
    changes = np.flatnonzero(np.diff(net.learn_many({"pose": pacing})))
    assert (np.diff(changes) >= 12).all()


@pytest.mark.parametrize("located", [0, 800])
def test_among_places_the_samples_without_a_position_are_one_steady_category(located):
    net, views = RobustSDRN([POSE, Channel("scan")]), patrol(CORRIDORS, 0)
    known = net.learn_many({name: views[name][:located] for name in ("pose", "scan")})
    (lost,) = set(net.learn_many({"scan": views["scan"]}))
    assert lost not in net.resolve_many(known)


def test_the_heading_has_no_effect():
    xy, yaw = site(), np.random.default_rng(0).uniform(-np.pi, np.pi, 1600)
    turning = np.column_stack([xy, np.cos(yaw), np.sin(yaw)])
    assert learned({"pose": turning}, POSE)[1].tolist() == learned({"pose": xy}, POSE)[1].tolist()


def test_no_place_reaches_through_a_wall():
    there, back = line(0, 20), line(20, 0, y=0.9)
    _, ids = learned({"pose": np.vstack([there, back, back[::-1], there[::-1]] * 2)}, POSE)
    assert set(ids[:120]).isdisjoint(ids[280:400])


def test_noise_on_a_border_does_not_flicker():
    net, ids = learned({"pose": (path := line(0, 20))}, POSE)
    border = path[np.flatnonzero(np.diff(ids))[0]]
    parked = net.learn_many({"pose": np.random.default_rng(0).normal(border, 0.01, (1000, 2))})
    assert np.count_nonzero(np.diff(parked)) <= 1


@pytest.mark.parametrize("change", [3.0, 10.0])
@pytest.mark.parametrize("kind", ["vector", "discrete"])
def test_another_channels_weight_moves_a_border(change, kind):
    path = np.vstack([line(0, 20), line(20, 0)])
    floor = (path[:, :1] > change).astype(float)
    if kind == "vector":
        floor += np.random.default_rng(0).normal(0, 0.01, floor.shape)

    def is_border(weight):
        net, _ = learned(
            {"pose": path, "floor": floor}, POSE, Channel("floor", weight=weight, kind=kind)
        )
        return len(set(net.predict_many({"pose": [[change - 0.8, 0], [change + 0.8, 0]]}))) == 2

    assert is_border(3)
    assert not is_border(0.01)


def test_vigilance_sets_the_size():
    counts = [len(learned({"pose": site()}, POSE, vigilance=v)[0]) for v in (0.6, 0.9, 0.98)]
    assert 1.4 * counts[0] < counts[1] < counts[2] / 1.4


@pytest.mark.parametrize("position", [0, 300])
@pytest.mark.parametrize("count", [3, 200])
def test_wild_poses_leave_the_places(position, count):
    wild = np.random.default_rng(0).uniform(-1e4, 1e4, (count, 2))
    net, _ = learned({"pose": np.insert(site(), position, wild, axis=0)}, POSE)
    clean, _ = learned({"pose": site()}, POSE)
    assert agreement(*(each.predict_many({"pose": site()}) for each in (net, clean))) > 0.95


def test_a_long_trip_leaves_the_places():
    net, _ = learned({"pose": site(1)}, POSE)
    before = net.predict_many({"pose": site(1)})
    net.learn_many({"pose": np.vstack([line(0, -500, step=0.5), line(-500, 0, step=0.5), site()])})
    assert np.mean(net.predict_many({"pose": site(1)}) == before) > 0.9


def test_places_of_different_maps_never_match():
    net, ids = learned({"pose": site(1)}, POSE)
    net.map = 1
    assert net.predict_one({"pose": [0, 0]}).category == -1
    assert set(net.learn_many({"pose": site(1)})).isdisjoint(ids)


@pytest.mark.parametrize("end", [0, -1])
def test_a_split_lasts_and_the_label_stays_where_it_was_given(end):
    net, ids = learned({"pose": (path := line(0, 30))}, POSE)
    members = path[ids == ids[150]][4:-4]
    here = net.learn_one({"pose": members[end]})
    net.set_label(here.category, "dock")
    child = net.split(here.category)
    for _ in range(3):
        net.learn_many({"pose": np.vstack([path[::-1], path])})
    assert net.predict_one({"pose": members[end]}).category == here.category
    assert net.predict_one({"pose": members[-1 - end]}).category == child
    assert net.labels() == {here.category: "dock"}


def test_a_place_named_at_the_start_does_not_follow_the_robot():
    net = RobustSDRN([POSE])
    net.set_label(dock := net.learn_one({"pose": [0, 0]}).category, "dock")
    net.learn_many({"pose": site(4)})
    assert np.hypot(*site()[net.predict_many({"pose": site()}) == dock].T).max() < 9
    assert net.label(net.predict_one({"pose": [0, 0]}).category) == "dock"


@settings(max_examples=15)
@given(seed=st.integers(0, 1000), pause=st.integers(1, 399))
def test_a_batch_and_a_resumed_network_equal_an_unbroken_loop(seed, pause):
    rng = np.random.default_rng(seed)
    angles = np.cumsum(rng.normal(0, 0.4, 400))
    batch = {"pose": np.cumsum(0.4 * np.column_stack([np.cos(angles), np.sin(angles)]), axis=0)}
    batch["look"] = np.sin(batch["pose"] @ rng.normal(size=(2, 8)))
    channels = [POSE, Channel("look", kind="embedding")]
    whole, first, resumed = (RobustSDRN(channels) for _ in range(3))
    ids = [whole.learn_one({k: v[i] for k, v in batch.items()}).category for i in range(400)]
    early = first.learn_many({name: rows[:pause] for name, rows in batch.items()})
    resumed.restore(first.state())
    late = resumed.learn_many({name: rows[pause:] for name, rows in batch.items()})
    assert [*early, *late] == ids
    assert resumed.state().rows.tobytes() == whole.state().rows.tobytes()
