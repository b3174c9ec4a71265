"""Whether categories outlast wild readings, a long trip, another order and a looped recording.

python -m benchmarks.lasting DATA
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

from benchmarks import places, quality
from benchmarks.datasets import Dataset
from sdrn_memory.networks import Channel, RobustSDRN

Stream = dict[str, places.Floats]

SETS = ("r15", "mfeat", "digits", "docstrings", "robotasks9", "borealtc", "eth80")
WILD = (3, 30, 200)
ORDERS = 8


def learned(stream: Stream, kind: str = "vector") -> RobustSDRN:
    net = RobustSDRN([Channel(name, kind=kind) for name in stream])
    net.learn_many(stream)
    return net


def after_wild(stream: Stream, at: int, kind: str = "vector") -> str:
    """The ARI with the clean partition, after readings a thousand deviations out."""
    rng, clean, scores = np.random.default_rng(0), learned(stream, kind).predict_many(stream), []
    for count in WILD:
        spoilt = {}
        for name, rows in stream.items():
            wild = rng.normal(
                rows.mean(0), 1e3 * (rows.std(0) + rows.std()), (count, rows.shape[1])
            )
            spoilt[name] = np.insert(rows, at, wild, axis=0)
        scores.append(adjusted_rand_score(clean, learned(spoilt, kind).predict_many(stream)))
    return ", ".join(f"{score:.2f}" for score in scores)


def in_both_orders(dataset: Dataset, order: int) -> list[float]:
    """The AMI with the classes mixed, and with one after another."""
    mixed = dataset.streamed(order)
    names, classes = np.unique(mixed.labels, return_inverse=True)
    turns = np.random.default_rng(order).permutation(len(names))[classes]
    return [
        adjusted_mutual_info_score(each.labels, learned(each.channels).predict_many(each.channels))
        for each in (mixed, mixed.take(np.argsort(turns, kind="stable")))
    ]


def after_trip(site: places.Floats, laps: int, kind: str) -> float:
    """The share of the site's samples that keep their ids after 25 times its length and back."""
    net = learned({"x": np.tile(site, (laps, 1))}, kind)
    before = net.predict_many({"x": site})
    out = np.arange(0, 25 * np.ptp(site[:, 0]), 0.5)
    trip = site[-1] + np.outer(np.concatenate([out, out[::-1]]), [0.6, 0.8])
    net.learn_many({"x": np.random.default_rng(0).normal(trip, 0.03)})
    return float(np.mean(net.predict_many({"x": site}) == before))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    data = parser.parse_args().data
    print("| Set | Wild at the start | Wild halfway | AMI shuffled, sorted |\n|---|---|---|---|")
    site = places.route(data, "freiburg079")["pose"][:, :2]
    wild = (after_wild({"x": site}, at, "place") for at in (0, len(site) // 2))
    print(f"| freiburg079, as a place | {' | '.join(wild)} | |")
    for name in SETS:
        stream = (dataset := quality.load(data, name)).streamed(0)
        wild = (after_wild(stream.channels, at) for at in (0, len(stream) // 2))
        scores = np.mean([in_both_orders(dataset, order) for order in range(ORDERS)], axis=0)
        print(f"| {name} | {' | '.join(wild)} | {scores[0]:.3f}, {scores[1]:.3f} |", flush=True)
    for kind in ("place", "vector"):
        kept = ", ".join(f"{after_trip(site, laps, kind):.2f}" for laps in (1, 3))
        print(f"\nIds kept as a {kind} after a long trip that follows one and three laps: {kept}")
    stream = quality.load(data, "borealtc").streamed(0).channels
    net, merges = learned(stream), []
    for _ in range(10):
        merges.append(len(net.merges()))
        net.learn_many(stream)
    print(f"\nMerges in each further loop of borealtc: {np.diff(merges).tolist()}")


if __name__ == "__main__":
    main()
