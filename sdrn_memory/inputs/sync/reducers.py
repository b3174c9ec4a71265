"""Makes one vector of the messages that a channel sent between two samples."""

from collections.abc import Callable, Sequence
from operator import itemgetter

import numpy as np

from sdrn_memory.core.arrays import Floats
from sdrn_memory.inputs.options import Vector


def _mean(rows: Floats) -> Vector:
    return np.add.reduce(rows) / len(rows)


def _std(rows: Floats) -> Vector:
    return np.sqrt(_mean(np.square(rows - _mean(rows))))


def _peak(rows: Floats) -> Vector:
    """In each dimension the value farthest from zero, with its sign."""
    return rows[np.abs(rows).argmax(axis=0), np.arange(rows.shape[1])]


_REDUCERS: dict[str, Callable[[Floats], Vector]] = {
    "latest": itemgetter(-1),
    "mean": _mean,
    "std": _std,
    "peak": _peak,
}


def reducer(names: Sequence[str]) -> Callable[[Sequence[Vector]], Vector]:
    """A function of the vectors, oldest first, that lays the named reductions end to end."""
    if list(names) == ["latest"]:
        return itemgetter(-1)
    functions = [_REDUCERS[name] for name in names]

    def reduce(vectors: Sequence[Vector]) -> Vector:
        rows = np.array(vectors, np.float64)
        return np.concatenate([function(rows) for function in functions])

    return reduce
