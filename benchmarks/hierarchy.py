"""The dendrogram's automatic cut over each network, beside HDBSCAN, on clusters of any shape.

python -m benchmarks.hierarchy DATA [--runs 10] [--pictures docs/images]
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from sklearn.cluster import HDBSCAN
from sklearn.metrics import adjusted_rand_score
from tqdm import tqdm

from benchmarks import datasets
from benchmarks.datasets import Dataset
from benchmarks.pictures import save
from benchmarks.shapes import generated_shapes
from sdrn_memory.networks import SDRN, Channel, Network, QuadraticART, RobustSDRN

Labels = NDArray[np.int64]

FINE_ROBUST = 0.995
FINE_SDRN = 0.98


def groups(
    model: Callable[[list[Channel]], Network], dataset: Dataset, given_samples: bool = True
) -> Labels:
    """Learn in one pass, cut the tree, and give each row the group of its nearest category."""
    net = model([Channel(name) for name in dataset.channels])
    net.learn_many(dataset.channels)
    tree = net.dendrogram(dataset.channels if given_samples else None)
    return tree.groups[tree.ids.searchsorted(net.predict_many(dataset.channels))]


def hdbscan(dataset: Dataset, min_cluster_size: int = 5) -> Labels:
    return HDBSCAN(min_cluster_size=min_cluster_size, copy=True).fit_predict(dataset.matrix())


METHODS: dict[str, Callable[[Dataset], Labels]] = {
    "QuadraticART": partial(groups, QuadraticART),
    "QuadraticART, no samples": partial(groups, QuadraticART, given_samples=False),
    "RobustSDRN": partial(groups, RobustSDRN),
    f"RobustSDRN, ρ = {FINE_ROBUST}": partial(groups, partial(RobustSDRN, vigilance=FINE_ROBUST)),
    "SDRN": partial(groups, SDRN),
    f"SDRN, ρ = {FINE_SDRN}": partial(groups, partial(SDRN, vigilance=FINE_SDRN)),
    "HDBSCAN": hdbscan,
    "HDBSCAN, size 15": partial(hdbscan, min_cluster_size=15),
}
PICTURED = ("QuadraticART", f"RobustSDRN, ρ = {FINE_ROBUST}", f"SDRN, ρ = {FINE_SDRN}", "HDBSCAN")


def ari(dataset: Dataset, found: Labels) -> float:
    scored = dataset.labels != "noise"
    return adjusted_rand_score(dataset.labels[scored], found[scored])


def print_table(title: str, runs: list[list[Dataset]]) -> None:
    """The mean ARI of each method on each set, over the runs."""
    scores = np.mean(
        [
            [[ari(each, method(each)) for each in sets] for method in METHODS.values()]
            for sets in tqdm(runs, desc=title)
        ],
        axis=0,
    )
    names = [dataset.name for dataset in runs[0]]
    print(f"| {title} | mean | {' | '.join(names)} |\n" + "|---" * (len(names) + 2) + "|")
    for method, row in zip(METHODS, scores, strict=True):
        print(f"| {method} | **{row.mean():.3f}** | {' | '.join(f'{s:.2f}' for s in row)} |")
    print()


def scatter(panel: Axes, points: NDArray[np.float64], found: Labels, size: float) -> None:
    """Colour points by group; those with none (-1) are black."""
    palette = np.array(plt.get_cmap("tab20").colors)[np.r_[0:20:2, 1:20:2]]
    colours = np.where(found[:, None] < 0, 0, palette[found % len(palette)])
    panel.scatter(points[:, 0], points[:, 1], size, colours, linewidths=0)
    panel.set(xticks=[], yticks=[])


def draw_shapes(sets: list[Dataset], path: Path) -> None:
    figure, panels = plt.subplots(len(PICTURED), len(sets), figsize=(13, 7), layout="constrained")
    for row, method in zip(panels, PICTURED, strict=True):
        row[0].set_ylabel(method, fontsize=9)
        for panel, dataset in zip(row, sets, strict=True):
            found = METHODS[method](dataset)
            scatter(panel, dataset.matrix(), found, 6)
            panel.set_title(f"{dataset.name} {ari(dataset, found):.2f}", fontsize=9)
    save(figure, path)


def draw_map(intel: Dataset, path: Path) -> None:
    """Groups of the lab's places, learned in time order and cut without samples, as on a robot."""
    position, scan, heading = (intel.channels[name] for name in ("position", "scan", "heading"))
    bearings = np.arctan2(heading[:, 1:], heading[:, :1]) + np.linspace(-np.pi / 2, np.pi / 2, 180)
    walls = (position[:, None] + scan[..., None] * np.dstack([np.cos(bearings), np.sin(bearings)]))[
        scan < scan.max()
    ]
    quadratic = QuadraticART([Channel("position")])
    robust = RobustSDRN([Channel("position", kind="place")])
    places = quadratic.learn_many({"position": position})
    robust.learn_many({"position": position})
    rooms = robust.predict_many({"position": position})
    colourings = {
        "categories: QuadraticART on position": places,
        "groups of those": np.vectorize(quadratic.dendrogram().cut().get)(places),
        "groups of RobustSDRN's places": np.vectorize(robust.dendrogram().cut().get)(rooms),
    }
    figure, panels = plt.subplots(1, 3, figsize=(12, 4.3), layout="constrained")
    for panel, (title, found) in zip(panels, colourings.items(), strict=True):
        panel.plot(*walls.T, ",", color="0.7", zorder=0)
        scatter(panel, position, found, 16)
        panel.set(aspect="equal", title=f"{len(set(found))} {title}")
    save(figure, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--runs", type=int, default=10, help="shuffles")
    parser.add_argument("--pictures", type=Path, help="a folder to write the pictures to")
    args = parser.parse_args()
    seeds = range(100, 100 + args.runs)  # The defaults were chosen on seeds below 10.
    published = [datasets.load(args.data, name) for name in datasets.SHAPES]
    shuffles = [[dataset.shuffled(seed) for dataset in published] for seed in seeds]
    print_table("Published shapes", shuffles)
    generated = [[dataset.shuffled(seed) for dataset in generated_shapes(seed)] for seed in seeds]
    print_table("Generated shapes", generated)
    if args.pictures:
        draw_shapes(shuffles[0], args.pictures / "hierarchy-shapes.png")
        draw_map(datasets.load(args.data, "intel"), args.pictures / "hierarchy-intel.png")


if __name__ == "__main__":
    main()
