"""What makes RobustSDRN a good memory for a robot."""

import numpy as np
import pytest

from benchmarks import datasets
from sdrn_memory.networks import Channel, RobustSDRN

SEEDS = range(3)
RECTANGLE = [(0, 0), (20, 0), (20, 10), (0, 10)]
CORRIDORS = [(0, 0), (20, 0), (20, 4), (5, 4), (5, 8), (20, 8), (20, 12), (0, 12)]


def blobs(kinds, size, count, seed=0, spread=0.03):
    """Shuffled samples of clusters on distinct corners of a grid, and each one's cluster."""
    rng = np.random.default_rng(seed)
    side = max(2, int(np.ceil((2 * kinds) ** (1 / size))))
    centres = np.unique(rng.integers(side, size=(4 * kinds + 20, size)), axis=0)
    labels = rng.permutation(count) % kinds
    return rng.permutation(centres)[labels] + rng.normal(0, spread, (count, size)), labels


def lap(corners, seed, count=800):
    """Noisy positions around a closed route."""
    points = np.array([*corners, corners[0]], float)
    lengths = np.append(0, np.cumsum(np.hypot(*np.diff(points, axis=0).T)))
    steps = np.linspace(0, lengths[-1], count, endpoint=False)
    path = np.column_stack([np.interp(steps, lengths, axis) for axis in points.T])
    return path + np.random.default_rng(seed).normal(0, 0.03, path.shape)


def patrol(corners, seed):
    """A lap with a scan and an appearance that are functions of the place."""
    pose = lap(corners, seed)
    world, noise = np.random.default_rng(99), np.random.default_rng(seed)
    views = {
        name: np.sin(pose @ world.normal(0, 0.25, (2, size)) + world.uniform(0, 7, size))
        for name, size in (("scan", 36), ("look", 128))
    }
    return {"pose": pose} | {k: v + noise.normal(0, 0.05, v.shape) for k, v in views.items()}


def learned(batch, *channels, **settings):
    net = RobustSDRN(channels or [Channel(name) for name in batch], **settings)
    return net, net.resolve_many(net.learn_many(batch))


def agreement(first, second):
    """Of the pairs of samples that either partition puts together, the share that both do."""

    def pairs(*labels):
        _, counts = np.unique(np.column_stack(labels), axis=0, return_counts=True)
        return (counts * (counts - 1)).sum()

    both = pairs(first, second)
    return both / (pairs(first) + pairs(second) - both)


@pytest.mark.parametrize(
    ("kinds", "size", "vigilance"),
    [
        (4, 2, 0.9),
        (8, 384, 0.9),
        (30, 64, 0.97),
        (30, 4, 0.99),
        (1000, 32, 0.99),
        (1000, 512, 0.9),
        (10_000, 2, 0.9999),
        (10_000, 64, 0.99),
    ],
)
def test_separate_clusters_become_as_many_categories(kinds, size, vigilance):
    rows, labels = blobs(kinds, size, max(600, 5 * kinds))
    net, ids = learned({"x": rows}, vigilance=vigilance)
    assert len(net) == pytest.approx(kinds, rel=0.03)
    assert agreement(ids, labels) > 0.95
    assert agreement(net.predict_many({"x": rows}), labels) > 0.95


@pytest.mark.parametrize("heavy", ["narrow", "wide"])
def test_a_channels_say_follows_its_weight_not_its_size(heavy):
    parts = {"narrow": blobs(3, 2, 900, seed=1), "wide": blobs(3, 300, 900, seed=2)}
    channels = [Channel(name, weight=50 if name == heavy else 1) for name in parts]
    _, ids = learned({name: rows for name, (rows, _) in parts.items()}, *channels)
    assert agreement(ids, parts[heavy][1]) > 0.95


@pytest.mark.parametrize("size", [20, 200])
def test_a_wide_channel_of_noise_does_not_drown_a_narrow_one(size):
    rows, labels = blobs(4, 2, 2000)
    net, ids = learned({"x": rows, "noise": np.random.default_rng(0).normal(size=(2000, size))})
    assert agreement(ids, labels) > 0.9
    assert len(net) < 80


def test_births_and_groupings_die_down_on_a_steady_stream():
    rng = np.random.default_rng(0)
    rows = rng.normal(rng.random((200, 34))[rng.integers(200, size=100_000)], 0.02)
    batch = {"pose": rows[:, :2], "look": rows[:, 2:]}
    net, _ = learned(batch)
    issued = net.next_id
    net.learn_many(batch)
    assert net.next_id - issued < 50


def test_with_equal_weights_a_narrow_channel_counts_beside_a_wide_one():
    (narrow, first), (wide, second) = blobs(2, 2, 900, seed=1), blobs(2, 300, 900, seed=2)
    _, ids = learned({"narrow": narrow, "wide": wide})
    assert agreement(ids, 2 * first + second) > 0.95


@pytest.mark.parametrize("seed", SEEDS)
def test_a_channel_of_weight_0_has_no_effect_on_categories(seed):
    batch = patrol(CORRIDORS, seed)
    noise = np.random.default_rng(seed).standard_cauchy((800, 4000))
    channels = [Channel("noise", weight=0), *map(Channel, batch)]
    assert learned(batch | {"noise": noise}, *channels)[1].tolist() == learned(batch)[1].tolist()


def test_a_channel_of_weight_0_is_remembered_and_recallable():
    rows, labels = blobs(4, 2, 400)
    tags = np.eye(4)[labels]
    net, ids = learned({"x": rows, "tag": tags}, Channel("x"), Channel("tag", weight=0))
    assert net.predict_many({"tag": tags}).tolist() == ids.tolist()
    step = net.predict_one({"x": rows[0], "tag": 1 - tags[0]})
    assert step.recognized
    assert step.matches["tag"] < 0.5
    assert not net.learn_one({"tag": [9, 9, 9, 9]}).is_new


def test_a_channels_own_vigilance_makes_it_finer():
    batch = {"pose": lap(RECTANGLE, 0)}
    assert len(learned(batch, Channel("pose", vigilance=0.99))[0]) > 2 * len(learned(batch)[0])


@pytest.mark.parametrize(("factor", "offset"), [((1e5, 1), 0), (1, (5e5, 5e6)), ((-1e-3, 7), 5e3)])
def test_a_dimensions_unit_and_origin_leave_the_partition(factor, offset):
    for rows in (lap(CORRIDORS, 0), blobs(9, 2, 900, spread=0.15)[0]):
        moved = rows * factor + offset
        assert learned({"x": moved})[1].tolist() == learned({"x": rows})[1].tolist()


@pytest.mark.parametrize("position", [0, 1, 3, 10, 100, 500])
@pytest.mark.parametrize("size", [2, 64])
def test_one_wild_reading_does_no_harm(position, size):
    rows, labels = blobs(4, size, 600)
    wild = rows[0].copy()
    wild[0] = 1e6
    net, ids = learned({"x": np.insert(rows, position, wild, axis=0)})
    assert agreement(np.delete(ids, position), labels) > 0.98
    assert agreement(net.predict_many({"x": rows}), labels) > 0.98
    assert net.ranges()["x"].max() < 10


@pytest.mark.parametrize("glitch", [7.0, 1e6])
def test_constant_dimensions_and_channels_do_no_harm(glitch):
    rows, _ = blobs(9, 2, 900, spread=0.08)
    constant = np.full((900, 20), 7.0)
    constant[400, 0] = glitch
    _, alone = learned({"x": rows})
    for batch in ({"x": np.hstack([rows, constant])}, {"x": rows, "idle": constant}):
        assert agreement(learned(batch)[1], alone) > (0.95 if glitch != 7 else 0.999)


def test_a_change_in_a_constant_dimension_is_not_recognized():
    rows, _ = blobs(4, 2, 400)
    net, _ = learned({"x": np.column_stack([rows, np.zeros(400)])})
    assert net.predict_one({"x": [*rows[0], 0]}).recognized
    assert not net.predict_one({"x": [*rows[0], 1]}).recognized
    assert net.learn_one({"x": [*rows[0], 1]}).is_new


@pytest.mark.parametrize("size", [1, 2, 8, 360])
def test_a_parked_robot_is_one_category_with_a_resolution(size):
    rows = np.random.default_rng(size).normal(5e6, 0.02, (5000, size))
    net, _ = learned({"x": rows}, Channel("x", resolution=0.05))
    assert net.next_id == 1


@pytest.mark.parametrize(("size", "moving"), [(2, 2), (3, 1), (8, 8), (8, 2), (180, 180)])
@pytest.mark.parametrize("parked", [500, 10_000])
def test_parked_categories_collapse_once_the_robot_moves(size, moving, parked):
    rng = np.random.default_rng(0)
    net, ids = learned({"x": rng.normal(0, 0.01, (parked, size))})
    drive = rng.normal(0, 0.01, (500, size))
    drive[:, :moving] += np.linspace(0, 10, 500)[:, None] * rng.uniform(0.5, 1, moving)
    net.learn_many({"x": drive})
    assert len(set(net.resolve_many(ids))) <= 2  # The robot may drive off within one of them.
    assert 3 <= len(net) <= 30


def test_a_parked_camera_without_a_resolution_does_not_flood_the_memory():
    net, _ = learned({"x": np.random.default_rng(0).normal(size=(10_000, 384))})
    assert net.next_id < 2000


def test_a_long_stop_hardly_changes_the_places():
    route = lap(CORRIDORS, 0)
    net, _ = learned({"pose": np.vstack([route, lap(CORRIDORS, 1)])})
    places = len(net)
    net.learn_many({"pose": np.random.default_rng(0).normal(route[-1], 0.03, (200_000, 2))})
    net.learn_many({"pose": lap(CORRIDORS, 2)})
    assert len(net) == pytest.approx(places, abs=2)


@pytest.mark.parametrize("corners", [RECTANGLE, CORRIDORS])
@pytest.mark.parametrize("names", [["pose"], ["pose", "scan", "look"]])
@pytest.mark.parametrize("vigilance", [0.9, 0.99])
def test_a_second_lap_adds_at_most_5_percent(corners, names, vigilance):
    first, second = ({name: patrol(corners, seed)[name] for name in names} for seed in (0, 1))
    net, _ = learned(first, vigilance=vigilance)
    places = len(net)
    steps = [net.learn_one({name: second[name][i] for name in names}) for i in range(800)]
    assert 6 <= len(net) <= 1.05 * places
    assert np.mean([step.recognized for step in steps]) > 0.98


def test_a_second_lap_of_a_real_building_adds_at_most_5_percent(data_dir):
    lap = datasets.load(data_dir, "intel").channels
    net, _ = learned(lap)
    places = len(net)
    net.learn_many(lap)
    assert 6 <= len(net) <= 1.05 * places


def test_with_a_scale_categories_keep_their_size():
    path = np.column_stack([np.arange(20_000) * 0.05, np.zeros(20_000)])
    net, ids = learned({"x": path}, Channel("x", scale=10))
    counts = net.categories().counts
    assert np.median(counts[-20:]) == pytest.approx(np.median(counts[:20]), rel=0.1)
    assert counts.max() * 0.05 < 10
    assert len(learned({"x": path})[0]) < len(set(ids)) / 10


@pytest.mark.parametrize("absent", [slice(0, 2), slice(1, 3)])
def test_a_channel_may_be_absent_for_laps_and_join_later(absent):
    laps = [patrol(CORRIDORS, seed) for seed in range(4)]
    for batch in laps[absent]:
        del batch["look"]
    net = RobustSDRN([Channel(name) for name in ("pose", "scan", "look")])
    sizes = []
    for batch in laps:
        ids = net.learn_many(batch)
        sizes.append(len(net))
    assert max(sizes) <= 1.25 * sizes[0]
    assert np.mean(net.predict_many({"look": batch["look"]}) == net.resolve_many(ids)) > 0.8


@pytest.mark.parametrize("size", [3, 32, 512])
def test_novelty_means_the_same_at_any_dimension(size):
    rows, labels = blobs(6, size, 1200)
    net, _ = learned({"x": rows[:900][labels[:900] > 0]})
    steps = [net.predict_one({"x": row}) for row in rows[900:]]
    for step, label in zip(steps, labels[900:], strict=True):
        assert step.recognized == (label > 0)
        assert step.novelty < 0.25 if label > 0 else step.novelty > 0.5


def test_the_matches_show_a_known_place_that_looks_different():
    batch = patrol(CORRIDORS, 0)
    net, _ = learned(batch)
    sample = {name: rows[300] for name, rows in batch.items()}
    assert min(net.predict_one(sample).matches.values()) > 0.5
    matches = net.predict_one(sample | {"look": np.random.default_rng(0).normal(size=128)}).matches
    assert matches["look"] < 0.5 < min(matches["pose"], matches["scan"])


def test_something_seen_once_is_recognized():
    rows, labels = blobs(6, 32, 600)
    net, _ = learned({"x": rows[labels > 0]})
    first, again = rows[labels == 0][:2]
    category = net.learn_one({"x": first}).category
    step = net.predict_one({"x": again})
    assert (step.category, step.recognized) == (category, True)


def test_at_the_limit_ids_resolve_and_memory_is_bounded():
    rows, _ = blobs(2000, 8, 4000)
    net, ids = learned({"x": rows}, vigilance=0.999, max_categories=100)
    assert len(net) == 100 < net.next_id
    assert set(ids) == set(net.categories().ids)
    assert len(net._net.rows) == 101
    assert RobustSDRN([Channel("x")]).max_categories == 100_000


def test_a_category_holds_the_exact_mean_and_variance_of_its_samples():
    batch = patrol(CORRIDORS, 0)
    net, ids = learned(batch)
    table = net.categories()
    assert net.merges()
    for index, category in enumerate(table.ids):
        members = batch["pose"][ids == category]
        half_width = table.highs["pose"][index] - table.centres["pose"][index]
        assert table.centres["pose"][index] == pytest.approx(members.mean(axis=0))
        assert half_width == pytest.approx(np.sqrt(3) * members.std(axis=0))
