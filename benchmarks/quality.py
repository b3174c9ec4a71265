"""How well the categories agree with the true classes, beside other clusterers.

python -m benchmarks.quality DATA [--orders 5] [--peers [NAME ...]] [--search]
"""

import argparse
import random
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn import datasets as bundled
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score
from sklearn.neighbors import NearestNeighbors
from tqdm import tqdm

from benchmarks import datasets, peers
from benchmarks.datasets import Dataset
from benchmarks.shapes import generated_shapes
from sdrn_memory.networks import SDRN, Channel, Network, RobustSDRN

Labels = NDArray[np.int64]
Method = Callable[[Dataset], Labels]

# RobustSDRN's constants were chosen on these sets.
TUNING = (*datasets.STREAMS, "aggregation", "hepta", "lsun", "banknote", "digits", "wine", "iris")
# And on these, which came later.
LATER_TUNING = (
    "jain",
    "spiral",
    "chainlink",
    "atom",
    "flame",
    "breast_cancer",
    "helloworld",
    "borealtc_100hz",
    "wholesale",
    "car",
)
HELD_OUT = ("balance", "liver", "blood")  # With the generated shapes.

# Each peer's setting with the best mean AMI on the eight streams, and those that --search tries.
PEERS: dict[str, tuple[Callable[[float], peers.Peer], float, tuple[float, ...]]] = {
    "Birch": (peers.Birch, 0.8, (0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9)),
    "DBSTREAM": (peers.DBSTREAM, 1.0, (0.8, 0.9, 1.0, 1.2)),
    "DenStream": (peers.DenStream, 0.5, (0.45, 0.5, 0.55, 0.6, 0.7, 0.85)),
    "FuzzyART": (peers.FuzzyART, 0.85, (0.6, 0.7, 0.8, 0.85, 0.9, 0.95)),
    "FusionART": (peers.FusionART, 0.4, (0.3, 0.4, 0.55, 0.7)),
}


def second_pass(model: type[Network], stream: Dataset) -> Labels:
    net = model([Channel(name) for name in stream.channels])
    net.learn_many(stream.channels)
    return net.predict_many(stream.channels)


def as_filed(model: type[Network], stream: Dataset) -> Labels:
    """The categories under which the samples' events end up, with no second pass."""
    net = model([Channel(name) for name in stream.channels])
    rows = zip(*stream.channels.values(), strict=True)
    steps = [net.learn_one(dict(zip(stream.channels, row, strict=True))) for row in rows]
    return net.categories_of([step.cell for step in steps])


def on_arrival(model: type[Network], stream: Dataset) -> Labels:
    """What a subscriber ends up with: the published ids, resolved through the groupings."""
    net = model([Channel(name) for name in stream.channels])
    return net.resolve_many(net.learn_many(stream.channels))


def by_peer(name: str, setting: float, stream: Dataset) -> Labels:
    peer = PEERS[name][0](setting)
    rows = peer.prepare(stream)
    peer.learn_many(rows)
    return peer.predict_many(rows)


def k_means(stream: Dataset) -> Labels:
    model = KMeans(len(np.unique(stream.labels)), n_init=10, random_state=0)
    return model.fit_predict(peers.balanced(stream))


def leiden(stream: Dataset) -> Labels:
    """Communities of the ten-nearest-neighbour graph of up to 1,000 rows, at resolution 0.5."""
    import igraph

    rows = peers.balanced(stream)
    exemplars = rows[np.random.default_rng(0).permutation(len(rows))[:1000]]
    search = NearestNeighbors(n_neighbors=10).fit(exemplars)
    edges = np.column_stack(search.kneighbors_graph().nonzero())
    igraph.set_random_number_generator(random.Random(0))
    graph = igraph.Graph(len(exemplars), edges.tolist())
    found = graph.community_leiden("modularity", resolution=0.5, n_iterations=-1).membership
    return np.array(found)[search.kneighbors(rows, 1, return_distance=False)[:, 0]]


def load(data: Path, name: str) -> Dataset:
    if not hasattr(bundled, f"load_{name}"):
        return datasets.load(data, name)
    rows, labels = getattr(bundled, f"load_{name}")(return_X_y=True)
    return Dataset(name, {"x": rows}, labels.astype(str))


def measure(method: Method, dataset: Dataset, orders: int) -> NDArray[np.float64]:
    """AMI, ARI and the number of categories in use, averaged over stream orders."""
    scores = []
    for order in range(orders):
        stream = dataset.streamed(order)
        found = method(stream)
        ami = adjusted_mutual_info_score(stream.labels, found)
        scores.append((ami, adjusted_rand_score(stream.labels, found), len(np.unique(found))))
    return np.mean(scores, axis=0)


def print_table(methods: dict[str, tuple[Method, int]], sets: list[Dataset]) -> None:
    print("\n| Method | AMI | ARI |", " | ".join(dataset.name for dataset in sets), "|")
    print("|---" * (3 + len(sets)) + "|")
    with tqdm(total=len(methods) * len(sets), leave=False) as progress:
        for name, (method, orders) in methods.items():
            scores = []
            for dataset in sets:
                progress.set_description(f"{name}, {dataset.name}")
                scores.append(measure(method, dataset, orders))
                progress.update()
            ami, ari, _ = np.mean(scores, axis=0)
            cells = " | ".join(f"{each[0]:.2f} ({each[2]:.0f})" for each in scores)
            progress.write(f"| {name} | {ami:.3f} | {ari:.3f} | {cells} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--orders", type=int, default=5, help="stream orders for RobustSDRN")
    parser.add_argument("--peer-orders", type=int, default=1, help="and for the slower others")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--search", action="store_true", help="try the peers' other settings")
    args = parser.parse_args()
    methods: dict[str, tuple[Method, int]] = {}
    if not args.search:
        methods["RobustSDRN"] = partial(second_pass, RobustSDRN), args.orders
        methods["RobustSDRN, as filed"] = partial(as_filed, RobustSDRN), args.peer_orders
        methods["RobustSDRN, on arrival"] = partial(on_arrival, RobustSDRN), args.peer_orders
        methods["SDRN"] = partial(second_pass, SDRN), args.peer_orders
        methods["k-means, told the number of classes"] = k_means, args.peer_orders
        methods["Leiden, in batch"] = leiden, args.peer_orders
    for name in args.peers:
        _, best, tried = PEERS[name]
        for setting in tried if args.search else (best,):
            methods[f"{name} {setting}"] = partial(by_peer, name, setting), args.peer_orders
    print("Mean AMI and ARI, then each set's AMI (and categories).")
    if args.search:
        print_table(methods, [load(args.data, name) for name in datasets.STREAMS])
        return
    print_table(methods, [*(load(args.data, name) for name in HELD_OUT), *generated_shapes(0)])
    for names in (LATER_TUNING, TUNING):
        print_table(methods, [load(args.data, name) for name in names])


if __name__ == "__main__":
    main()
