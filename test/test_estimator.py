import doctest
import subprocess
import sys

import numpy as np
import pytest

pytest.importorskip("sklearn", "1.6", reason="the estimator needs scikit-learn 1.6 or later")

from sklearn.base import clone
from sklearn.datasets import make_moons
from sklearn.exceptions import NotFittedError
from sklearn.metrics import homogeneity_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from sdrn_memory import Channel, estimator
from sdrn_memory.estimator import SDRNClusterer
from sdrn_memory.networks import MODELS

RANDOM = np.random.default_rng(0)
KINDS = RANDOM.integers(0, 3, 300)
BLOBS = 10 * np.eye(3)[KINDS] + RANDOM.normal(0, 0.3, (300, 3))


@parametrize_with_checks([SDRNClusterer(model) for model in MODELS])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_example():
    assert doctest.testmod(estimator) == (0, 3)


@pytest.mark.parametrize("model", MODELS)
def test_in_a_pipeline(model):
    pipeline = make_pipeline(StandardScaler(), SDRNClusterer(model))
    assert homogeneity_score(KINDS, pipeline.fit_predict(BLOBS)) > 0.95
    assert homogeneity_score(KINDS, pipeline.predict(BLOBS)) > 0.95


@pytest.mark.parametrize("model", MODELS)
def test_batches_teach_what_the_network_learns_at_once(model):
    network = MODELS[model]([Channel("x")])
    ids = network.resolve_many(network.learn_many({"x": BLOBS}))
    clusterer = SDRNClusterer(model, grouped=False)
    clusterer.partial_fit(BLOBS[:100]).partial_fit(BLOBS[100:])
    assert clusterer.categories_[clusterer.labels_].tolist() == ids[100:].tolist()
    predicted = clusterer.categories_[clusterer.predict(BLOBS)]
    assert predicted.tolist() == network.predict_many({"x": BLOBS}).tolist()


def test_quadratic_neurons_are_gathered_into_the_dendrograms_groups():
    points, moons = make_moons(1000, noise=0.04, random_state=0)
    clusterer = SDRNClusterer("quadratic").fit(points)
    network = clusterer.network_
    assert clusterer.clusters_.tolist() == list(network.dendrogram({"x": points}).cut().values())
    assert 5 * len(set(clusterer.labels_)) < len(network)
    assert homogeneity_score(moons, clusterer.labels_) > 0.95
    clusterer.partial_fit(points[:10])
    assert clusterer.clusters_.tolist() == list(network.dendrogram().cut().values())


def test_columns_go_to_weighted_channels():
    noisy = np.hstack([BLOBS, np.random.default_rng(1).normal(size=(300, 5))])
    channels = {"blobs": slice(0, 3), Channel("noise", weight=0): [3, 4]}
    clusterer = clone(SDRNClusterer(channels=channels)).fit(noisy)
    assert [(c.size, c.weight) for c in clusterer.network_.channels] == [(3, 1), (2, 0)]
    assert clusterer.labels_.tolist() == SDRNClusterer().fit(BLOBS).labels_.tolist()


def test_columns_by_name():
    pandas = pytest.importorskip("pandas", reason="a data frame needs pandas")
    frame = pandas.DataFrame(BLOBS, columns=["x", "y", "z"])
    by_name = SDRNClusterer(channels={"plane": ["z", "x"], "height": "y"}).fit(frame)
    by_index = SDRNClusterer(channels={"plane": [2, 0], "height": 1}).fit(BLOBS)
    assert by_name.predict(frame).tolist() == by_index.predict(BLOBS).tolist()


def test_settings_reach_the_network():
    clusterer = SDRNClusterer(vigilance=0.999, model_params={"max_categories": 2}).fit(BLOBS)
    assert (clusterer.network_.vigilance, set(clusterer.labels_)) == (0.999, {0, 1})


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"model": "art"}, "robust"),
        ({"vigilance": 2}, "vigilance"),
        ({"channels": [0, 1]}, "map names to columns"),
        ({"channels": {"a": [0, 3]}}, "'a'.*0 to 2"),
        ({"channels": {"a": ["x"]}}, "'a'"),
        ({"channels": {"a": []}}, "'a'"),
    ],
)
def test_a_bad_setting_is_named_and_leaves_nothing_half_fitted(settings, cause):
    clusterer = SDRNClusterer().fit(BLOBS).set_params(**settings)
    with pytest.raises(ValueError, match=cause):
        clusterer.fit(BLOBS)
    with pytest.raises(NotFittedError):
        clusterer.predict(BLOBS)


def test_only_the_estimator_needs_scikit_learn():
    script = """
import sys
sys.modules["sklearn"] = None
from sdrn_memory import Memory, RobustSDRN
import sdrn_memory.estimator
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "estimator needs scikit-learn" in done.stderr.splitlines()[-1]
