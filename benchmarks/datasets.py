"""Loading and ordering of the public data sets that the benchmarks and tests run on.

In a CSV, `<channel>_<i>` columns are features; `time`, `label` and `episode` describe the row.
An `.npz` has one array for each channel, and `label` and `episode` alike.
"""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

STREAMS = (
    "borealtc",
    "mfeat",
    "eth80",
    "docstrings",
    "occupancy",
    "robotasks9",
    "r15",
    "unbalance",
)
SHAPES = ("jain", "spiral", "chainlink", "atom", "lsun", "aggregation", "flame", "hepta")
UCI = ("balance", "liver", "blood", "banknote", "car", "wholesale")

_FEATURE_COLUMN = re.compile(r"(.+)_\d+")
_INTEL_MAX_RANGE = 10.0  # metres; a beam with no return reads about 81.9


@dataclass(frozen=True)
class Dataset:
    """Rows of samples. Labels and episodes are text, times are seconds; each may be None."""

    name: str
    channels: dict[str, NDArray[np.float64]]
    labels: NDArray[np.str_] | None = None
    episodes: NDArray[np.str_] | None = None
    times: NDArray[np.float64] | None = None

    def __len__(self) -> int:
        return len(next(iter(self.channels.values())))

    @property
    def sizes(self) -> dict[str, int]:
        """The number of dimensions of each channel."""
        return {name: values.shape[1] for name, values in self.channels.items()}

    def matrix(self) -> NDArray[np.float64]:
        """All channels side by side."""
        return np.hstack(list(self.channels.values()))

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_] | slice) -> "Dataset":
        """The given rows, in the given order."""
        return Dataset(
            self.name,
            {name: values[rows] for name, values in self.channels.items()},
            None if self.labels is None else self.labels[rows],
            None if self.episodes is None else self.episodes[rows],
            None if self.times is None else self.times[rows],
        )

    def shuffled(self, seed: int) -> "Dataset":
        """The rows in a random order."""
        return self.take(np.random.default_rng(seed).permutation(len(self)))

    def streamed(self, seed: int) -> "Dataset":
        """Episodes in a random order, each one's rows in theirs; shuffled if there are none."""
        if self.episodes is None:
            return self.shuffled(seed)
        names, episode_of_row = np.unique(self.episodes, return_inverse=True)
        turn = np.random.default_rng(seed).permutation(len(names))
        return self.take(np.argsort(turn[episode_of_row], kind="stable"))


def load(data: Path, name: str) -> Dataset:
    """The set called `name`, from whichever folder of `data` holds it, in the file's order."""
    paths = [*data.glob(f"*/{name}.csv"), *data.glob(f"*/{name}.npz")]
    if not paths:
        raise FileNotFoundError(f"no folder of {data} holds {name}.csv or {name}.npz")
    dataset = _read_csv(paths[0]) if paths[0].suffix == ".csv" else _read_npz(paths[0])
    if name == "intel":
        dataset.channels["scan"] = np.minimum(dataset.channels["scan"], _INTEL_MAX_RANGE)
    return dataset


def _read_csv(path: Path) -> Dataset:
    with path.open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    columns = dict(zip(header, np.array(rows).T, strict=True))
    features: dict[str, list[NDArray[np.str_]]] = {}
    for title, column in columns.items():
        if match := _FEATURE_COLUMN.fullmatch(title):
            features.setdefault(match[1], []).append(column)
    return Dataset(
        path.stem,
        {name: np.column_stack(parts).astype(np.float64) for name, parts in features.items()},
        columns.get("label"),
        columns.get("episode"),
        columns["time"].astype(np.float64) if "time" in columns else None,
    )


def _read_npz(path: Path) -> Dataset:
    with np.load(path) as file:
        arrays = dict(file)
    labels, episodes = arrays.pop("label", None), arrays.pop("episode", None)
    return Dataset(
        path.stem,
        {name: values.astype(np.float64) for name, values in arrays.items()},
        None if labels is None else labels.astype(str),
        None if episodes is None else episodes.astype(str),
    )
