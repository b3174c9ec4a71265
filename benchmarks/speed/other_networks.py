"""SDRN, QuadraticART and the dendrogram, at a usual size and at ten times that.

A job's time may grow as its work does, with a margin for logarithms and caches.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.speed.measure import Row, best_seconds
from sdrn_memory.networks import SDRN, Categories, Channel, Network, QuadraticART
from sdrn_memory.networks.hierarchy import dendrogram

Batch = dict[str, NDArray[np.float64]]
Job = Callable[[], object]


def stream(categories: int, samples: int, size: int) -> Batch:
    """Tight clusters on a grid in the first two dimensions, each seen at least once."""
    rng = np.random.default_rng(0)
    places = rng.choice(4 * categories, categories, replace=False)
    centres = rng.random((categories, size))
    centres[:, :2] = np.column_stack(np.divmod(places, int(2 * categories**0.5)))
    rows = centres[rng.permutation(samples) % categories]
    return {"x": rows + rng.normal(0, 0.01, rows.shape)}


def network(model: type[Network]) -> Network:
    """One whose categories are a little smaller than the grid of `stream`."""
    if model is SDRN:
        return SDRN([Channel("x", scale=1)], vigilance=0.9)
    return model([Channel("x", scale=8)])


def learning(model: type[Network], categories: int, samples: int, size: int) -> Job:
    batch = stream(categories, samples, size)
    return lambda: network(model).learn_many(batch)


def tree(model: type[Network], categories: int, samples: int, size: int) -> Job:
    net = network(model)
    net.learn_many(stream(categories, 2 * categories, size))
    batch = stream(categories, samples, size) if samples else None
    return partial(net.dendrogram, batch)


def embedding_tree(categories: int) -> Job:
    """Point categories of 384 dimensions, in 30 loose clusters."""
    rng = np.random.default_rng(0)
    points = rng.normal(size=(30, 384))[rng.integers(30, size=categories)]
    points = {"x": points + rng.normal(0, 0.5, points.shape)}
    table = Categories(np.arange(categories), np.full(categories, 5), points, points, points)
    fields = dendrogram.Fields(table, [Channel("x", 384)], {"x": np.ones(384)})
    return partial(dendrogram.build_dendrogram, fields, None)


def growth(what: str, usual: Job, tenfold: Job) -> Row:
    seconds = best_seconds({"usual": usual, "tenfold": tenfold}, rounds=2)
    ratio = seconds["tenfold"] / seconds["usual"]
    return Row(
        what=what,
        ours=f"{seconds['tenfold']:.3g} s",
        peer="a tenth of that size",
        theirs=f"{seconds['usual']:.3g} s",
        result=f"{ratio:.1f}× the time",
    )


def rows(data: Path) -> Iterator[Row]:
    dendrogram.warm_up()
    for model in (SDRN, QuadraticART):
        network(model).warm_up()
        name, usual = f"`{model.__name__}.learn_many`, d = 4", learning(model, 100, 20_000, 4)
        yield growth(
            f"{name}, 100 categories: 200,000 samples", usual, learning(model, 100, 200_000, 4)
        )
        yield growth(
            f"{name}, 20,000 samples: 1,000 categories", usual, learning(model, 1000, 20_000, 4)
        )
    yield growth(
        "`dendrogram()`, d = 2: 10,000 categories",
        tree(QuadraticART, 1000, 0, 2),
        tree(QuadraticART, 10_000, 0, 2),
    )
    yield growth(
        "`dendrogram(samples)`, d = 2: 10,000 categories and a million samples",
        tree(QuadraticART, 1000, 100_000, 2),
        tree(QuadraticART, 10_000, 1_000_000, 2),
    )
    yield growth(
        "`dendrogram()`, d = 384: 10,000 categories", embedding_tree(1000), embedding_tree(10_000)
    )
