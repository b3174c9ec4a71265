"""The experiments of the s-DRN paper: its Table I, the effect of scale, and that of vigilance.

python -m benchmarks.paper DATA [--runs 100] [--pictures docs/images]
"""

import argparse
from collections.abc import Callable
from itertools import product
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix
from sklearn.mixture import GaussianMixture
from tqdm import tqdm

from benchmarks import datasets
from benchmarks.drn import drn_categories
from benchmarks.pictures import save
from sdrn_memory.networks import SDRN, Channel

Array = NDArray[np.float64]
Method = Callable[..., NDArray[np.int64]]

MEASURES = ("DBI", "Purity", "NMI", "Clusters")
SCALES = tuple(10**power for power in range(6))
VIGILANCES = tuple(tenth / 10 for tenth in range(1, 10))

# Table I of the paper: the means of DBI, purity and NMI.
PUBLISHED = {
    "s-DRN": {
        "balance": (1.0707, 0.8137, 0.2572),
        "liver": (0.6951, 0.3642, 0.1309),
        "blood": (0.4802, 0.7679, 0.0306),
        "banknote": (0.8734, 0.7088, 0.1630),
        "car": (1.1625, 0.8041, 0.2246),
        "wholesale": (0.3720, 0.4975, 0.0748),
    },
    "DRN": {
        "balance": (1.3065, 0.6734, 0.1459),
        "liver": (1.0624, 0.3426, 0.0594),
        "blood": (0.5851, 0.7645, 0.0264),
        "banknote": (0.9437, 0.6040, 0.0525),
        "car": (1.6907, 0.7145, 0.1404),
        "wholesale": (2.3920, 0.5065, 0.0698),
    },
    "k-means": {
        "balance": (1.6059, 0.6805, 0.1592),
        "liver": (1.1229, 0.3526, 0.1483),
        "blood": (0.4588, 0.7620, 0.0535),
        "banknote": (0.9871, 0.7653, 0.1976),
        "car": (1.8841, 0.6944, 0.1742),
        "wholesale": (0.7585, 0.5818, 0.1447),
    },
    "GMM": {
        "balance": (1.6562, 0.6899, 0.1383),
        "liver": (1.7940, 0.3364, 0.1069),
        "blood": (0.8218, 0.7541, 0.0130),
        "banknote": (1.5829, 0.7754, 0.2861),
        "car": (1.9428, 0.6963, 0.1492),
        "wholesale": (1.7571, 0.5674, 0.2075),
    },
}
PUBLISHED_SDRN_DEVIATIONS = {
    "balance": (0.0622, 0.0230, 0.0185),
    "liver": (0.1266, 0.0134, 0.0341),
    "blood": (0.0609, 0.0010, 0.0029),
    "banknote": (0.2124, 0.0633, 0.0648),
    "car": (0.0571, 0.0179, 0.0148),
    "wholesale": (0.1930, 0.0170, 0.0246),
}


def sdrn(rows: Array, classes: int, vigilance: float = 0.5) -> NDArray[np.int64]:
    net = SDRN([Channel("x")], vigilance)
    net.learn_many({"x": rows})
    return net.predict_many({"x": rows})


def drn(rows: Array, classes: int, vigilance: float = 0.7) -> NDArray[np.int64]:
    return drn_categories(rows, vigilance)


def k_means(rows: Array, classes: int) -> NDArray[np.int64]:
    half = len(rows) // 2
    return KMeans(classes, n_init=1, random_state=0).fit(rows[:half]).predict(rows[half:])


def gmm(rows: Array, classes: int) -> NDArray[np.int64]:
    half = len(rows) // 2
    # The default ridge is lost in rounding on large values, and a covariance becomes singular.
    model = GaussianMixture(classes, reg_covar=1e-6 * rows.var(axis=0).min(), random_state=0)
    return model.fit(rows[:half]).predict(rows[half:])


METHODS: dict[str, Method] = {"s-DRN": sdrn, "DRN": drn, "k-means": k_means, "GMM": gmm}


def davies_bouldin(rows: Array, clusters: NDArray[np.int64]) -> float:
    """Eq 14; NaN for one cluster. scikit-learn's is the same, but slow with many clusters."""
    _, members, counts = np.unique(clusters, return_inverse=True, return_counts=True)
    if len(counts) == 1:
        return np.nan
    centres = np.column_stack([np.bincount(members, column) / counts for column in rows.T])
    scatter = np.bincount(members, np.linalg.norm(rows - centres[members], axis=1)) / counts
    apart = cdist(centres, centres)
    apart[apart == 0] = np.inf
    return float(((scatter[:, None] + scatter) / apart).max(axis=1).mean())


def measure(
    method: Method, dataset: datasets.Dataset, runs: int, scale: float = 1, **settings: float
) -> Array:
    """The measures for `runs` shuffles, on the last rows: those that the method labels."""
    scores = []
    for seed in range(runs):
        shuffled = dataset.shuffled(seed)
        rows = scale * shuffled.matrix()
        clusters = method(rows, len(set(shuffled.labels)), **settings)
        rows, labels = rows[-len(clusters) :], shuffled.labels[-len(clusters) :]
        purity = contingency_matrix(labels, clusters).max(axis=0).sum() / len(rows)
        nmi = normalized_mutual_info_score(labels, clusters, average_method="geometric")
        scores.append((davies_bouldin(rows, clusters), purity, nmi, len(set(clusters))))
    return np.array(scores)


def mean_of(scores: Array) -> Array:
    """Each measure's mean over the runs in which it is defined."""
    return np.ma.masked_invalid(scores).mean(axis=0).filled(np.nan)


def agreement(name: str, means: Array) -> NDArray[np.bool_]:
    """Whether each measure of s-DRN is within two published deviations of the table, or better."""
    shortfall = (means[:3] - PUBLISHED["s-DRN"][name]) * (1, -1, -1)
    return shortfall <= 2 * np.array(PUBLISHED_SDRN_DEVIATIONS[name])


def table_one(sets: dict[str, datasets.Dataset], runs: int) -> None:
    lines = [
        "| Set | Method | " + " | ".join(f"{m} | published" for m in MEASURES[:3]) + " | Clusters |"
    ]
    lines.append("|---" * 9 + "|")
    agreeing = 0
    for name, method in tqdm(list(product(sets, METHODS)), desc="Table I"):
        scores = measure(METHODS[method], sets[name], runs)
        means = mean_of(scores)
        agrees = agreement(name, means) if method == "s-DRN" else np.ones(3, bool)
        agreeing += agrees.sum() if method == "s-DRN" else 0
        cells = zip(means, np.nanstd(scores, axis=0), agrees, PUBLISHED[method][name], strict=False)
        texts = [f"{m:.3f} ± {sd:.3f}{'' if ok else ' †'} | {p:.3f}" for m, sd, ok, p in cells]
        lines.append(f"| {name} | {method} | {' | '.join(texts)} | {means[3]:.0f} |")
    print("\n".join(lines))
    print(f"\ns-DRN is within two published deviations, or better, in {agreeing} of 18 cells.")
    print("† marks the others.\n")


def print_means(corner: str, columns: list[str], means: dict[str, Array]) -> None:
    print(f"| {corner} | {' | '.join(columns)} |\n" + "|---" * (len(columns) + 1) + "|")
    for name, values in means.items():
        print(f"| {name} | {' | '.join(f'{value:.3f}' for value in values)} |")
    print()


def scale_experiment(liver: datasets.Dataset, runs: int, pictures: Path | None) -> None:
    means = {
        name: np.array([mean_of(measure(method, liver, runs, scale)) for scale in SCALES])
        for name, method in tqdm(METHODS.items(), desc="Scale")
    }
    for column, title in enumerate(MEASURES):
        by_scale = {name: values[:, column] for name, values in means.items()}
        print_means(f"{title} on liver", [f"×{scale:,}" for scale in SCALES], by_scale)
    if pictures:
        figure, panels = plt.subplots(1, 4, figsize=(11, 2.8), layout="constrained")
        for column, panel in enumerate(panels):
            for name, values in means.items():
                panel.semilogx(SCALES, values[:, column], "o-", label=name)
            panel.set(xlabel="input scale", title=f"{MEASURES[column]} on liver")
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
        save(figure, pictures / "paper-scale.png")


def vigilance_sweep(sets: dict[str, datasets.Dataset], runs: int, pictures: Path | None) -> None:
    dbi: dict[str, dict[str, Array]] = {"DRN": {}, "s-DRN": {}}
    for method, name in tqdm(list(product(dbi, sets)), desc="Vigilance"):
        scores = [measure(METHODS[method], sets[name], runs, vigilance=v) for v in VIGILANCES]
        dbi[method][name] = np.array([mean_of(each)[0] for each in scores])
    spreads = {method: np.nanstd(list(dbi[method].values()), axis=1) for method in dbi}
    spreads = {method: np.append(values, values.mean()) for method, values in spreads.items()}
    print_means("Deviation of DBI over vigilance", [*sets, "mean"], spreads)
    if pictures:
        figure, panels = plt.subplots(1, 2, figsize=(10, 3.4), sharey=True, layout="constrained")
        for panel, method in zip(panels, dbi, strict=True):
            for name, values in dbi[method].items():
                panel.plot(VIGILANCES, values, "o-", label=name)
            panel.set(xlabel="vigilance", title=f"DBI of {method}")
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
        save(figure, pictures / "paper-vigilance.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--runs", type=int, default=100, help="shuffles; the plots take a fifth")
    parser.add_argument("--pictures", type=Path, help="a folder to write the plots to")
    args = parser.parse_args()
    sets = {name: datasets.load(args.data, name) for name in datasets.UCI}
    table_one(sets, args.runs)
    scale_experiment(sets["liver"], max(1, args.runs // 5), args.pictures)
    vigilance_sweep(sets, max(1, args.runs // 5), args.pictures)


if __name__ == "__main__":
    main()
