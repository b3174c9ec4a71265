"""What makes RobustSDRN a good memory for a robot, on channels without a place."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from network_rig import CORRIDORS, agreement, blobs, lap, learned, patrol
from scipy.signal import lfilter
from sklearn.metrics import adjusted_mutual_info_score

from benchmarks import datasets
from sdrn_memory.networks import Channel, RobustSDRN


@pytest.mark.parametrize(
    ("kinds", "size", "vigilance"),
    [(4, 2, 0.9), (8, 384, 0.9), (30, 64, 0.9), (30, 4, 0.99), (500, 32, 0.99)],
)
def test_separate_clusters_become_as_many_categories(kinds, size, vigilance):
    rows, labels = blobs(kinds, size, max(600, 6 * kinds))
    net, ids = learned({"x": rows}, vigilance=vigilance)
    assert len(net) == pytest.approx(kinds, rel=0.05)
    assert agreement(ids, labels) > 0.95
    assert agreement(net.predict_many({"x": rows}), labels) > 0.95


@pytest.mark.parametrize("heavy", ["narrow", "wide"])
def test_a_channels_share_follows_its_weight_not_its_size(heavy):
    parts = {"narrow": blobs(3, 2, 900, seed=1), "wide": blobs(3, 300, 900, seed=2)}
    channels = [Channel(name, weight=500 if name == heavy else 1) for name in parts]
    _, ids = learned({name: rows for name, (rows, _) in parts.items()}, *channels)
    assert agreement(ids, parts[heavy][1]) > 0.95


@pytest.mark.parametrize("size", [20, 200])
def test_a_wide_channel_of_noise_does_not_drown_a_narrow_one(size):
    rows, labels = blobs(4, 2, 2000)
    _, ids = learned({"x": rows, "noise": np.random.default_rng(0).normal(size=(2000, size))})
    assert agreement(ids, labels) > 0.9


def test_with_equal_weights_a_narrow_channel_counts_beside_a_wide_one():
    (narrow, first), (wide, second) = blobs(2, 2, 900, seed=1), blobs(2, 300, 900, seed=2)
    _, ids = learned({"narrow": narrow, "wide": wide})
    assert agreement(ids, 2 * first + second) > 0.95


def test_a_channel_of_weight_0_is_recallable_and_has_no_effect_on_categories():
    rows, labels = blobs(4, 2, 400)
    tags = np.eye(4)[labels]
    net, ids = learned({"x": rows, "tag": tags}, Channel("x"), Channel("tag", weight=0))
    assert ids.tolist() == learned({"x": rows})[1].tolist()
    assert net.predict_many({"tag": tags}).tolist() == ids.tolist()
    step = net.predict_one({"x": rows[0], "tag": 1 - tags[0]})
    assert step.recognized
    assert step.matches["tag"] < 0.5
    assert not net.learn_one({"tag": [9, 9, 9, 9]}).is_new


def test_a_channels_own_vigilance_makes_it_finer():
    batch = {"pose": lap(CORRIDORS, 0)}
    assert len(learned(batch, Channel("pose", vigilance=0.99))[0]) > 1.5 * len(learned(batch)[0])


@pytest.mark.parametrize(("factor", "offset"), [((1e5, 1), 0), (1, (5e5, 5e6)), ((-1e-3, 7), 5e3)])
def test_a_dimensions_unit_and_origin_leave_the_partition(factor, offset):
    for rows in (lap(CORRIDORS, 0), blobs(9, 2, 900, spread=0.1)[0]):
        assert agreement(learned({"x": rows * factor + offset})[1], learned({"x": rows})[1]) > 0.95


def test_an_embedding_is_a_direction():
    rows, labels = blobs(5, 64, 500)
    lengths = np.random.default_rng(0).uniform(0.1, 10, (500, 1))
    _, ids = learned({"x": rows * lengths}, Channel("x", kind="embedding"))
    assert agreement(ids, labels) > 0.98


@pytest.mark.parametrize("size", [8, 64])
def test_a_few_things_without_noise_are_as_many_categories(size):
    rows, labels = blobs(4, size, 100, spread=0)
    assert agreement(learned({"x": rows})[1], labels) == 1


def test_states_are_equal_or_not():
    states = np.random.default_rng(0).choice([56, 57, 900], (300, 1))
    noise = np.random.default_rng(1).normal(size=(300, 8))
    net, ids = learned(
        {"class": states, "x": noise}, Channel("class", kind="discrete"), Channel("x")
    )
    assert len(set(zip(ids, states[:, 0], strict=True))) == len(net) <= 9
    assert not net.predict_one({"class": [58], "x": noise[0]}).recognized


@pytest.mark.parametrize("position", [0, 500])
@pytest.mark.parametrize("count", [3, 30, 200])
@pytest.mark.parametrize(
    ("kind", "size"), [("vector", 3), ("vector", 64), ("scan", 36), ("embedding", 64)]
)
def test_wild_readings_leave_the_partition(kind, position, count, size):
    rows = blobs(5, size, 1000)[0] - 0.4
    wild = np.random.default_rng(1).normal(0, 1e4, (count, size))
    clean, _ = learned({"x": rows}, Channel("x", kind=kind))
    net, _ = learned({"x": np.insert(rows, position, wild, axis=0)}, Channel("x", kind=kind))
    assert agreement(net.predict_many({"x": rows}), clean.predict_many({"x": rows})) > 0.95
    assert net.ranges()["x"].max() < 10


WILD = {
    "scattered": lambda rows, rng: rng.normal(0, 1e4, rows.shape),
    "a sentinel": lambda rows, rng: np.full(rows.shape, 1e6),
    "another unit": lambda rows, rng: 1e3 * rng.permutation(rows),
}


@pytest.mark.parametrize("wild", WILD)
@pytest.mark.parametrize(("position", "count"), [(0, 3), (0, 200), (1200, 200)])
def test_wild_readings_leave_a_real_streams_partition(data_dir, wild, position, count):
    stream = datasets.load(data_dir, "borealtc").streamed(0).take(slice(2000)).channels
    rng = np.random.default_rng(0)
    spoilt = {
        name: np.insert(rows, position, WILD[wild](rows[::10][:count], rng), axis=0)
        for name, rows in stream.items()
    }
    nets = [RobustSDRN([Channel(name) for name in stream]) for _ in range(2)]
    for net, batch in zip(nets, (stream, spoilt), strict=True):
        net.learn_many(batch)
    assert agreement(*(net.predict_many(stream) for net in nets)) > 0.95


@settings(max_examples=15)
@given(seed=st.integers(0, 1000), count=st.integers(1, 40), pause=st.integers(1, 60))
def test_after_a_wild_start_every_sample_is_counted_and_a_resumed_network_is_equal(
    seed, count, pause
):
    wild = np.random.default_rng(seed).normal(0, 1e5, (count, 6))
    rows = np.vstack([wild, blobs(4, 6, 120, seed)[0]])
    (whole, filed), (first, _) = learned({"x": rows}), learned({"x": rows[:pause]})
    resumed = RobustSDRN([Channel("x")])
    resumed.restore(first.state())
    resumed.learn_many({"x": rows[pause:]})
    assert resumed.state().rows.tobytes() == whole.state().rows.tobytes()
    assert whole.categories().counts.sum() == whole.samples == len(rows)
    assert set(filed[:count]).isdisjoint(filed[count:])


PHASES = {
    "parked": lambda rng, shape: rng.normal(rng.normal(size=shape[1]), 1e-4, shape),
    "drifting": lambda rng, shape: rng.normal(0, 1e-4, shape).cumsum(axis=0),
    "frozen": lambda rng, shape: np.full(shape, 1e6),
    "wild": lambda rng, shape: rng.normal(0, 1e5, shape),
    "things": lambda rng, shape: blobs(4, shape[1], shape[0])[0],
}


@settings(max_examples=15)
@given(
    phases=st.lists(
        st.tuples(st.sampled_from(list(PHASES)), st.sampled_from([3, 40, 330])),
        min_size=2,
        max_size=4,
    ),
    size=st.sampled_from([1, 2, 12]),
    limit=st.sampled_from([5, 1000]),
    seed=st.integers(0, 1000),
)
def test_whatever_takes_over_the_samples_and_a_label_stay_and_a_resumed_network_is_equal(
    phases, size, limit, seed
):
    rng = np.random.default_rng(seed)
    rows = np.vstack([PHASES[name](rng, (count, size)) for name, count in phases])
    whole, resumed = (RobustSDRN([Channel("x")], max_categories=limit) for _ in range(2))
    pause = rng.integers(1, len(rows))
    whole.set_label(whole.learn_many({"x": rows[:pause]})[-1], "dock")
    resumed.restore(whole.state())
    for net in (whole, resumed):
        net.learn_many({"x": rows[pause:]})
    assert resumed.state().rows.tobytes() == whole.state().rows.tobytes()
    assert whole.categories().counts.sum() == len(rows)
    assert list(whole.labels().values()) == ["dock"]
    assert len(whole) == len(whole.categories().ids) <= limit
    resumed.restore(whole.state())


def test_two_near_copies_in_a_row_are_no_new_world():
    rows, labels = blobs(6, 8, 600)
    rows[41] = rows[40] + 1e-6
    labels[41] = labels[40]
    net, ids = learned({"x": rows})
    assert len(net) == 6
    assert agreement(ids, labels) > 0.98


@pytest.mark.parametrize(("laps", "labelled"), [(1, False), (1, True), (3, False)])
def test_a_long_trip_leaves_the_site_as_it_was(laps, labelled):
    site = {"x": np.vstack([lap(CORRIDORS, seed) for seed in range(laps)])}
    net, _ = learned(site)
    if labelled:
        net.set_label(net.predict_one({"x": [0, 0]}).category, "dock")
    before, ranges = net.predict_many(site), net.ranges()["x"]
    away = np.concatenate([np.arange(0, -500, -0.5), np.arange(-500, 0, 0.5)])
    net.learn_many({"x": np.random.default_rng(0).normal(np.outer(away, [1, 0]), 0.03)})
    assert np.mean(net.predict_many(site) == before) > 0.9
    assert net.ranges()["x"] == pytest.approx(ranges, rel=0.5)


@pytest.mark.parametrize("later", ["daily trips", "a wide tour", "glitches"])
def test_months_of_rarer_things_leave_the_site_as_it_was(later):
    rng, laps = np.random.default_rng(0), [lap(CORRIDORS, seed) for seed in range(12)]
    net, _ = learned(site := {"x": np.vstack(laps[:3])})
    before = net.predict_many(site)
    for day, patrolled in enumerate(laps[3:]):
        if later == "daily trips":
            net.learn_many(
                {"x": lap([(0, 0), (-500 * np.cos(day / 9), -500 * np.sin(day / 9))], day)}
            )
        elif later == "a wide tour":
            net.learn_many({"x": lap([(0, 0), (-500, 0), (-500, -300), (0, -300)], day, 1500)})
        else:
            patrolled[::100] += rng.normal(0, 30, (8, 2))
        net.learn_many({"x": patrolled})
    assert np.mean(net.predict_many(site) == before) > 0.9


@pytest.mark.parametrize("noise", ["normal", "uniform"])
@pytest.mark.parametrize("size", [1, 2, 3, 36, 768])
def test_a_parked_robot_is_at_most_three_categories_and_stops_growing(noise, size):
    draw = getattr(np.random.default_rng(size), noise)
    net, _ = learned({"x": draw(size=(5000, size))})
    assert len(net) <= 3
    assert net.cell_count <= 1.5 * RobustSDRN.constants.cells_per_category


@pytest.mark.parametrize("size", [1, 8, 360])
def test_with_a_resolution_a_parked_robot_is_one_cell(size):
    rows = np.random.default_rng(size).normal(5e6, 0.005, (3000, size))
    net, _ = learned({"x": rows}, Channel("x", resolution=0.05))
    assert net.next_id == net.next_cell == 1


@pytest.mark.parametrize(("size", "moving"), [(2, 2), (8, 2), (180, 180)])
def test_a_robot_that_starts_parked_then_learns_its_route(size, moving):
    rng = np.random.default_rng(0)
    net, _ = learned({"x": (parked := rng.normal(0, 0.01, (2000, size)))})
    drive = rng.normal(0, 0.01, (1000, size))
    drive[:, :moving] += np.linspace(0, 10, 1000)[:, None] * rng.uniform(0.5, 1, moving)
    net.learn_many({"x": drive})
    assert len(set(net.predict_many({"x": parked}))) <= 4
    assert 3 <= len(net) <= 40


IDLING = {
    "white": lambda noise: noise,
    "drifting": lambda noise: lfilter([0.2], [1, -0.98], noise, axis=0),
    "correlated": lambda noise: 0.3 * noise + noise[:, :1],
}


@pytest.mark.parametrize("idling", IDLING)
@pytest.mark.parametrize("loudness", [1e-3, 1e-6])
@pytest.mark.parametrize(("kind", "size"), [("vector", 2), ("vector", 16), ("scan", 36)])
def test_a_robot_that_starts_parked_then_tells_things_apart(idling, loudness, kind, size):
    rows, labels = blobs(5, size, 900)
    noise = IDLING[idling](np.random.default_rng(0).normal(0, loudness, (1200, size)))
    net, _ = learned({"x": np.vstack([rows[0] + noise, rows])}, Channel("x", kind=kind))
    assert agreement(net.predict_many({"x": rows}), labels) > 0.95
    assert len(net) <= 8


@pytest.mark.parametrize("size", [2, 16])
@pytest.mark.parametrize("position", [100, 450])
def test_a_halt_leaves_the_categories(size, position):
    rows, labels = blobs(5, size, 900)
    net, _ = learned({"x": rows[:position]})
    before = net.predict_many({"x": rows[:position]})
    net.learn_many({"x": np.random.default_rng(0).normal(rows[position - 1], 1e-4, (3000, size))})
    net.learn_many({"x": rows[position:]})
    after = net.predict_many({"x": rows})
    assert np.mean(after[:position] == net.resolve_many(before)) > 0.95
    assert agreement(after, labels) > 0.95
    assert net.cell_count < 1.3 * learned({"x": rows})[0].cell_count


def test_a_label_given_while_parked_outlasts_wild_readings_and_the_first_drive():
    rows, _ = blobs(5, 8, 600)
    rng = np.random.default_rng(0)
    net, ids = learned({"x": (parked := rng.normal(rows[0], 1e-3, (500, 8)))})
    net.set_label(ids[-1], "dock")
    for part in (rng.normal(0, 1e4, (30, 8)), parked, rows):
        net.learn_many({"x": part})
    assert {net.label(each) for each in net.predict_many({"x": parked})} == {"dock"}


@pytest.mark.parametrize("size", [2, 16])
def test_a_sensor_that_gives_noise_for_long_leaves_the_categories(size):
    rows, _ = blobs(5, size, 900)
    net, _ = learned({"x": rows})
    before = net.predict_many({"x": rows})
    net.learn_many({"x": np.random.default_rng(0).normal(0, 1e3, (2000, size))})
    assert net.predict_many({"x": rows}).tolist() == before.tolist()
    assert len(net) < 100


@pytest.mark.parametrize("wild", WILD)
@pytest.mark.parametrize("count", [3, 200])
def test_wild_readings_leave_a_young_world(wild, count):
    rows, rng = blobs(3, 4, 200, spread=0.15)[0], np.random.default_rng(0)
    clean, _ = learned({"x": rows})
    net, _ = learned({"x": np.insert(rows, 70, WILD[wild](rows[:count], rng), axis=0)})
    assert agreement(net.predict_many({"x": rows}), clean.predict_many({"x": rows})) > 0.95


def test_a_change_in_a_constant_dimension_is_not_recognized():
    rows, _ = blobs(4, 2, 400)
    net, _ = learned({"x": np.column_stack([rows, np.zeros(400)])})
    assert net.predict_one({"x": [*rows[0], 0]}).recognized
    assert not net.predict_one({"x": [*rows[0], 1]}).recognized
    assert net.learn_one({"x": [*rows[0], 1]}).is_new


def test_one_kind_after_another_is_as_good_as_a_shuffle():
    rows, labels = blobs(8, 16, 1600, spread=0.2)
    order = np.argsort(labels, kind="stable")
    assert agreement(learned({"x": rows})[1], labels) > 0.95
    assert agreement(learned({"x": rows[order]})[1], labels[order]) > 0.95


def test_the_first_task_does_not_set_the_scale_for_all_that_follow(data_dir):
    mixed = datasets.load(data_dir, "robotasks9").streamed(0)
    scores = []
    for stream in (mixed, mixed.take(np.argsort(mixed.labels, kind="stable"))):
        net, ids = learned(stream.channels)
        scores.append(adjusted_mutual_info_score(stream.labels, ids))
        assert len(net) < 35
    assert scores[1] > scores[0] - 0.04


@pytest.mark.parametrize(("rows", "columns"), [(1, 4), (2, 2), (5, 8)])
def test_things_in_rows_and_columns_are_no_noise(rows, columns):
    rng = np.random.default_rng(0)
    labels = rng.integers(rows * columns, size=1500)
    centres = np.column_stack(np.divmod(labels, columns))[:, int(rows == 1) :]
    net, _ = learned({"x": (points := rng.normal(centres, 0.1))})
    assert agreement(net.predict_many({"x": points}), labels) > 0.95


@pytest.mark.parametrize("size", [2, 3])
def test_a_wide_round_cluster_stays_whole(size):
    points, labels = blobs(3, size, 3000, spread=0.13)
    net, _ = learned({"x": points})
    assert agreement(net.predict_many({"x": points}), labels) > 0.95


def test_a_state_that_is_rarer_than_the_others_counts_in_the_scale():
    rows, labels = blobs(5, 2, 1000)  # Three of the five have the same x.
    net, _ = learned({"x": rows})
    assert len(net) == 5
    assert agreement(net.predict_many({"x": rows}), labels) > 0.99


def test_a_bin_that_was_nearly_empty_does_not_crumble_the_next_kind(data_dir):
    mixed = datasets.load(data_dir, "eth80").streamed(1)
    turns = np.random.default_rng(1).permutation(8)[np.unique(mixed.labels, return_inverse=True)[1]]
    net, _ = learned(mixed.take(np.argsort(turns, kind="stable")).channels)
    assert np.count_nonzero(net.categories().counts <= 3) < 8


def test_a_looped_recording_settles(data_dir):
    stream = datasets.load(data_dir, "borealtc").streamed(0).channels
    net, _ = learned(stream)
    for _ in range(3):
        first = net.next_id
        net.learn_many(stream)
    assert net.next_id - first < 15


def test_laps_over_the_same_views_do_not_crumble_the_categories(data_dir):
    views, rng = datasets.load(data_dir, "eth80").channels["dino"], np.random.default_rng(0)
    net, _ = learned({"x": views})
    known = len(net)
    for _ in range(3):
        net.learn_many({"x": rng.normal(views, 0.005 * views.std())})
    assert len(net) <= 1.15 * known


def test_a_later_lap_adds_few_categories_and_is_recognized():
    net, _ = learned(patrol(CORRIDORS, 0))
    net.learn_many(patrol(CORRIDORS, 1))
    known, third = len(net), patrol(CORRIDORS, 2)
    steps = [net.learn_one({name: rows[i] for name, rows in third.items()}) for i in range(800)]
    assert 6 <= len(net) <= 1.15 * known
    assert np.mean([step.recognized for step in steps]) > 0.98


def test_a_category_splits_when_the_evidence_has_come():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=600)
    rows = rng.normal(size=(600, 4)) + 3 * labels[:, None]
    net = RobustSDRN([Channel("x")])
    steps = [net.learn_one({"x": row}) for row in rows]
    assert any(step.splits for step in steps)
    assert agreement(net.categories_of([step.cell for step in steps]), labels) > 0.9


def test_raising_the_vigilance_splits_what_was_learned():
    batch = {"x": lap(CORRIDORS, 0)}
    net, _ = learned(batch)
    before = len(net)
    regrouping = net.tune(vigilance=0.99)
    assert len(net) >= 1.5 * before
    assert len(net) == before + len(regrouping.splits) - sum(
        len(g.absorbed) for g in regrouping.groupings
    )


@pytest.mark.parametrize("size", [3, 32, 512])
def test_novelty_means_the_same_at_any_dimension(size):
    rows, labels = blobs(6, size, 1200)
    net, _ = learned({"x": rows[:900][labels[:900] > 0]})
    recognized = np.array([net.predict_one({"x": row}).recognized for row in rows[900:]])
    assert recognized[labels[900:] > 0].mean() > 0.98
    assert not recognized[labels[900:] == 0].any()


def test_something_seen_once_is_recognized():
    rows, labels = blobs(6, 32, 600)
    net, _ = learned({"x": rows[labels > 0]})
    first, again = rows[labels == 0][:2]
    category = net.learn_one({"x": first}).category
    step = net.predict_one({"x": again})
    assert (step.category, step.recognized) == (category, True)


def test_at_the_limit_ids_resolve():
    rows, _ = blobs(60, 8, 600)
    net, ids = learned({"x": rows}, vigilance=0.99, max_categories=20)
    assert len(net) == 20 < net.next_id
    assert set(ids) == set(net.categories().ids)
