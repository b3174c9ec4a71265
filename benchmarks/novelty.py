"""How well novelty tells a kind that was never learned from those that were.

python -m benchmarks.novelty DATA

Each kind in turn is left out. Two thirds of the other kinds' episodes are learned; the rest of
them, and the kind left out, are scored. So a familiar sample is from a run or object never seen.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import IsolationForest
from sklearn.metrics import pairwise_distances_argmin_min, roc_auc_score
from tqdm import tqdm

from benchmarks import datasets
from benchmarks.datasets import Dataset
from benchmarks.peers import balanced
from sdrn_memory.networks import Channel, RobustSDRN

Scores = NDArray[np.float64]

SETS = ("borealtc", "eth80", "robotasks9", "mfeat")


def novelty(vigilance: float, known: Dataset, test: Dataset) -> Scores:
    net = RobustSDRN([Channel(name) for name in known.channels], vigilance)
    net.learn_many(known.channels)
    samples = ({name: rows[i] for name, rows in test.channels.items()} for i in range(len(test)))
    return np.array([net.predict_one(sample).novelty for sample in samples])


def isolation_forest(known: Dataset, test: Dataset) -> Scores:
    return -IsolationForest(random_state=0).fit(known.matrix()).score_samples(test.matrix())


def nearest_neighbour(known: Dataset, test: Dataset) -> Scores:
    return pairwise_distances_argmin_min(balanced(test, like=known), balanced(known))[1]


METHODS: dict[str, Callable[[Dataset, Dataset], Scores]] = {
    "RobustSDRN": partial(novelty, 0.9),
    "RobustSDRN, vigilance 0.99": partial(novelty, 0.99),
    "IsolationForest": isolation_forest,
    "Nearest of all samples": nearest_neighbour,
}


def split(stream: Dataset, left_out: str) -> tuple[Dataset, Dataset]:
    """What is learned and what is scored. Without episodes, each row counts as one."""
    episodes = np.arange(len(stream)) if stream.episodes is None else stream.episodes
    scored = stream.labels == left_out
    for label in np.unique(stream.labels):
        scored |= np.isin(episodes, np.unique(episodes[stream.labels == label])[::3])
    return stream.take(~scored), stream.take(scored)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    data = parser.parse_args().data
    streams = [datasets.load(data, name).streamed(0) for name in SETS]
    areas: dict[str, dict[str, list[float]]] = {method: {} for method in METHODS}
    rounds = [(stream, label) for stream in streams for label in np.unique(stream.labels)]
    for stream, label in tqdm(rounds, leave=False):
        known, test = split(stream, label)
        for method, score in METHODS.items():
            area = roc_auc_score(test.labels == label, score(known, test))
            areas[method].setdefault(stream.name, []).append(area)
    print("| Mean AUROC |", " | ".join(SETS), "|\n" + "|---" * (1 + len(SETS)) + "|")
    for method, by_set in areas.items():
        print(f"| {method} |", " | ".join(f"{np.mean(each):.2f}" for each in by_set.values()), "|")


if __name__ == "__main__":
    main()
