"""The tree against the paper's equivalent sets and SciPy, and the automatic cut on known shapes."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from benchmarks import datasets
from sdrn_memory.memory import Memory
from sdrn_memory.networks import MODELS, Channel, QuadraticART
from sdrn_memory.networks.hierarchy import cut as dendrogram_cut
from sdrn_memory.networks.hierarchy import links as dendrogram_links
from sdrn_memory.networks.hierarchy.box_tree import tree_over
from sdrn_memory.networks.hierarchy.dendrogram import warm_up

every_model = pytest.mark.parametrize("model", MODELS, ids=list(MODELS))
with_and_without = pytest.mark.parametrize("given_samples", [True, False])

FINE_VIGILANCE = {"robust": 0.995, "sdrn": 0.97, "quadratic": 0.5}


def learned(model, batch):
    net = MODELS[model]([Channel(name) for name in batch], FINE_VIGILANCE[model])
    net.learn_many(batch)
    return net


def groups_of(net, batch, given_samples=True):
    cut = net.dendrogram(batch if given_samples else None).cut()
    return np.array([cut[category] for category in net.predict_many(batch)])


def same_partition(first, second):
    return len(set(first)) == len(set(second)) == len(set(zip(first, second, strict=True)))


def rings(count=1500):
    rng = np.random.default_rng(0)
    angles, labels = rng.uniform(0, 2 * np.pi, count), rng.integers(2, size=count)
    radii = 1 + labels + rng.normal(0, 0.04, count)
    return radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)]), labels


def scattered(seed, count, size):
    rng = np.random.default_rng(seed)
    rows = rng.uniform(-0.5, 0.5, (6, size))[rng.integers(6, size=count)]
    return rows + rng.normal(0, 0.05, rows.shape)


@given(seed=st.integers(0, 10_000), size=st.integers(1, 3), used=st.sampled_from([5, 300]))
def test_every_level_gives_the_papers_equivalent_sets(seed, size, used):
    rows = scattered(seed, 300, size)
    net = QuadraticART([Channel("x")], sharpness=24, learning_rate=0.3, scaling=False)
    net.learn_many({"x": rows})
    rows = rows[:used]
    energies = []
    # A stored neuron ends in s, b, W and its box.
    for neuron in net.state().rows[:, -1 - size * (size + 3) : -2 * size]:
        s, b, w = neuron[0], neuron[1 : 1 + size], neuron[1 + size :].reshape(size, size)
        energies.append(s**2 * ((rows @ w.T - b) ** 2).sum(axis=1))
    linkage = net.dendrogram({"x": rows}).linkage
    for level in (1, 2, 3, 5, 8, 13, 30, 100, 400):
        limit = -level * np.log(0.9)  # Out ≥ α^level
        active = (np.array(energies) <= limit).astype(int)
        _, sets = connected_components(active @ active.T)
        assert same_partition(sets, hierarchy.fcluster(linkage, limit**0.5 / 24, "distance"))


@given(seed=st.integers(0, 10_000), size=st.sampled_from([1, 2, 20]))
def test_without_samples_point_categories_get_single_linkage(seed, size):
    rows = scattered(seed, 150, size)
    net = MODELS["sdrn"]([Channel("x", scale=1)], vigilance=1)
    net.learn_many({"x": rows})
    expected = hierarchy.cophenet(hierarchy.linkage(rows / np.sqrt(size), "single"))
    np.testing.assert_allclose(hierarchy.cophenet(net.dendrogram().linkage), expected)


@given(seed=st.integers(0, 10_000), wanted=st.sampled_from([4.0, 17.5, 1e4]))
def test_density_is_measured_over_exactly_the_nearest_samples(seed, wanted):
    points = scattered(seed, 60, 2)
    masses = np.random.default_rng(seed).integers(0, 5, 60).astype(float)
    boxes = np.stack([points, points], axis=1)
    space = dendrogram_links.Space(boxes, np.empty((0, 0)), np.array([2]), np.ones((60, 1)), 1.0)
    blocks = tree_over(boxes, np.arange(0, 61, 15))
    squares = np.sort(np.repeat(cdist(points, points) ** 2, masses.astype(int), axis=1)).clip(1e-3)
    held = np.clip([[wanted], [2 * wanted]] - np.arange(squares.shape[1]), 0, 1)
    found = dendrogram_links.mean_squares(space, blocks, masses, np.full(60, 1e-3), wanted)
    np.testing.assert_allclose(found, held @ squares.T / held.sum(axis=1, keepdims=True))


@every_model
@with_and_without
def test_scipy_takes_the_linkage_and_cuts_it_alike(model, given_samples):
    rows = scattered(0, 400, 4)
    batch = {"a": rows[:, :1], "b": rows[:, 1:]}
    net = learned(model, batch)
    before = net.state().rows.tobytes()
    tree = net.dendrogram(batch if given_samples else None)
    assert net.state().rows.tobytes() == before
    assert tree.ids.tolist() == net.categories().ids.tolist() == list(tree.cut())
    assert hierarchy.is_valid_linkage(tree.linkage)
    assert hierarchy.is_monotonic(tree.linkage)
    assert len(hierarchy.dendrogram(tree.linkage, no_plot=True)["leaves"]) == len(net)
    for n in range(1, len(net) + 1):
        assert list(dict.fromkeys(tree.cut(n).values())) == list(range(n))
    for n in (2, 3, 6):
        theirs = hierarchy.fcluster(tree.linkage, n, "maxclust")
        assert same_partition(list(tree.cut(n).values()), theirs)
    for n in (0, len(net) + 1, 2.5):
        with pytest.raises(ValueError, match="number of groups"):
            tree.cut(n)


@every_model
@with_and_without
def test_the_cut_finds_rings(model, given_samples):
    rows, labels = rings()
    batch = {"x": rows * 1e-2 + [5e6, 0]}
    assert same_partition(groups_of(learned(model, batch), batch, given_samples), labels)


@with_and_without
def test_strays_do_not_fool_the_cut(given_samples):
    rows, labels = rings()
    strays = [[4, 4], [4.05, 4], [-3.5, 0], [0, -4], [3, -3], [0, 0], [1.5, 0], [-4, 4], [1e9, 0]]
    batch = {"x": np.vstack([rows, strays])}
    groups = groups_of(learned("quadratic", batch), batch, given_samples)
    assert same_partition(groups[: len(rows)], labels)
    assert set(groups) == {0, 1}


def test_places_of_different_maps_are_never_one_group():
    net, way = MODELS["robust"]([Channel("pose", kind="place")]), np.linspace([0, 0], [40, 0], 200)
    places = []
    for net.map in (0, 1):
        net.learn_many({"pose": way})
        places.append(set(net.predict_many({"pose": way})))
    tree = net.dendrogram()
    for cut in (tree.cut(), tree.cut(2)):
        assert {cut[place] for place in places[0]}.isdisjoint(cut[place] for place in places[1])


def test_one_blob_is_one_group():
    batch = {"x": np.random.default_rng(0).normal(size=(3000, 2))}
    assert set(groups_of(learned("quadratic", batch), batch)) == {0}


def test_the_cut_finds_the_published_shapes(data_dir):
    metrics = pytest.importorskip("sklearn.metrics")
    scores = []
    for name in datasets.SHAPES:
        for seed in range(3):
            shape = datasets.load(data_dir, name).shuffled(seed)
            groups = groups_of(learned("quadratic", shape.channels), shape.channels)
            scores.append(metrics.adjusted_rand_score(shape.labels, groups))
    assert np.mean(scores) >= 0.93


@every_model
def test_the_tree_of_no_category_or_one(model):
    net = MODELS[model]([Channel("x")])
    assert net.dendrogram().cut() == {}
    net.learn_one({"x": [1.0]})
    tree = net.dendrogram({"x": [[1.0]]})
    assert tree.linkage.shape == (0, 4)
    assert tree.cut() == tree.cut(1) == {0: 0}


@every_model
def test_categories_with_no_channel_in_common_join_at_the_top(model):
    net = MODELS[model]([Channel("a"), Channel("b"), Channel("never")], FINE_VIGILANCE[model])
    rows = scattered(0, 200, 2)
    net.learn_many({"a": rows})
    net.learn_many({"b": rows})
    table = net.categories()
    first = set(table.ids[np.isfinite(table.centres["a"][:, 0])])
    cut = net.dendrogram().cut(2)
    assert {category for category, group in cut.items() if group == 0} == first
    linkage = net.dendrogram({"a": rows}).linkage
    assert hierarchy.is_valid_linkage(linkage)
    assert np.isfinite(linkage).all()


def test_a_channel_of_weight_zero_does_not_shape_the_tree():
    rows, labels = rings()
    batch = {"x": rows, "noise": np.random.default_rng(1).random((len(rows), 3))}
    net = QuadraticART([Channel("x"), Channel("noise", weight=0)])
    net.learn_many(batch)
    assert same_partition(groups_of(net, batch), labels)


@every_model
@given(st.lists(st.lists(st.floats(-1e150, 1e150), min_size=2, max_size=2), min_size=2))
def test_any_finite_values_give_a_tree(model, rows):
    net = learned(model, {"x": rows})
    for tree in (net.dendrogram(), net.dendrogram({"x": rows})):
        assert len(tree.cut()) == len(tree.linkage) + 1 == len(net)
        assert np.isfinite(tree.linkage).all()


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        ({"x": np.zeros((5, 3))}, "'x'"),
        ({"x": [[0, np.nan]]}, "'x'"),
        ({"y": np.zeros((5, 2))}, "'y'"),
        ({"x": np.zeros((0, 2))}, "no samples"),
    ],
)
def test_bad_samples_are_refused(samples, cause):
    with pytest.raises(ValueError, match=cause):
        learned("quadratic", {"x": rings()[0]}).dendrogram(samples)


@with_and_without
def test_many_wide_categories_are_grouped_along_their_principal_axes(given_samples):
    rng = np.random.default_rng(0)
    labels = np.arange(1200) % 8
    rows = rng.normal(size=(8, 300))[labels] + rng.normal(size=(1200, 300))
    batch = {"image": np.vstack([rows, np.full(300, 1e9)])}
    net = MODELS["sdrn"]([Channel("image", scale=1), Channel("never", 200)], vigilance=1)
    net.learn_many(batch)
    tree = net.dendrogram(batch if given_samples else None)
    assert same_partition(tree.groups[:1200], labels)


def test_among_many_categories_of_many_dimensions_the_tree_is_nearly_exact():
    rng = np.random.default_rng(0)
    labels = rng.integers(10, size=2000)
    rows = rng.normal(size=(10, 24))[labels] + rng.normal(0, 0.3, (2000, 24))
    net = MODELS["sdrn"]([Channel("x", scale=1)], vigilance=1)
    net.learn_many({"x": rows})
    tree, exact = net.dendrogram(), hierarchy.linkage(rows / np.sqrt(24), "single")
    assert tree.linkage[:, 2].sum() == pytest.approx(exact[:, 2].sum(), rel=0.02)
    assert same_partition(list(tree.cut(10).values()), labels)


def test_memory_does_not_grow_as_samples_times_categories():
    rows = np.random.default_rng(0).random((100_000, 2))
    net = QuadraticART([Channel("x")], sharpness=200)
    net.learn_many({"x": rows[:3000]})
    warm_up()
    tracemalloc.start()
    net.dendrogram({"x": rows})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(net) > 2000
    assert peak < 10 * rows.nbytes


def test_nothing_is_left_to_compile_after_warming_up():
    warm_up()
    for model in MODELS:
        batch = {"a": np.asfortranarray(scattered(0, 200, 3)), "b": scattered(1, 200, 1)}
        net = learned(model, batch)
        for samples in (None, batch, {"a": batch["a"]}, {"b": batch["b"]}):
            net.dendrogram(samples).cut(2)
    for kernel in (
        dendrogram_links.find_winners,
        dendrogram_links.least_links,
        dendrogram_links.find_mean_squares,
        dendrogram_cut.inherit,
        dendrogram_cut.adopt_strays,
    ):
        assert len(kernel.signatures) == 1
        assert kernel.targetoptions["nogil"]


@pytest.mark.parametrize("model", MODELS)
def test_a_memory_builds_its_tree_again_only_after_a_change(tmp_path, monkeypatch, model):
    built, build = [], MODELS[model].dendrogram
    monkeypatch.setattr(MODELS[model], "dendrogram", lambda net: built.append(1) or build(net))
    with Memory.open(tmp_path / "memory.db", MODELS[model]([Channel("x", scale=1)])) as memory:
        for stamp, value in enumerate([0, 10, 20, 500]):
            memory.observe(stamp, {"x": [value]})
            memory.widen(0)
            tree = memory.dendrogram()
            assert len(built) == stamp + 1
            assert np.array_equal(tree.linkage, build(memory.network).linkage)
        memory.forget(int(tree.ids[-1]))
        assert memory.dendrogram().ids.tolist() == tree.ids[:-1].tolist()
