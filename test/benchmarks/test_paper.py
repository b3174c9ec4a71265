import numpy as np
import pytest

from benchmarks import datasets

metrics = pytest.importorskip("sklearn.metrics")
pytest.importorskip("matplotlib")
paper = pytest.importorskip("benchmarks.paper")


def test_davies_bouldin_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    rows, clusters = rng.random((200, 3)), 3 * rng.integers(20, size=200)
    expected = metrics.davies_bouldin_score(rows, clusters)
    assert paper.davies_bouldin(rows, clusters) == pytest.approx(expected)


def test_sdrn_agrees_with_the_published_table(data_dir):
    agreeing = 0
    for name in datasets.UCI:
        scores = paper.measure(paper.sdrn, datasets.load(data_dir, name), runs=100)
        agreeing += paper.agreement(name, paper.mean_of(scores)).sum()
    assert agreeing >= 16
