"""Generated clusters of many shapes, on which no constant of the automatic cut was chosen."""

import numpy as np
from numpy.typing import NDArray

from benchmarks.datasets import Dataset

Array = NDArray[np.float64]


def generated_shapes(seed: int) -> list[Dataset]:
    """Each set's rows are sorted by label. The label of background noise is "noise"."""
    rng = np.random.default_rng(seed)
    normal, uniform = rng.normal, rng.uniform

    def arc(count: int, radius: float | Array, noise: float, turn: float = 2 * np.pi) -> Array:
        angles = uniform(0, turn, count)
        return (radius * np.array([np.cos(angles), np.sin(angles)])).T + normal(
            0, noise, (count, 2)
        )

    def disc(count: int, radius: float) -> Array:
        return arc(count, radius * np.sqrt(rng.random(count)), 0)

    def curve(count: int, noise: float, *coordinates: Array) -> Array:
        return np.column_stack(coordinates) + normal(0, noise, (count, len(coordinates)))

    def wave(height: float) -> Array:
        x = uniform(0, 12, 500)
        return curve(500, 0.1, x, np.sin(x) + height)

    def helix(phase: float) -> Array:
        t = uniform(0, 3 * np.pi, 700)
        return curve(700, 0.05, np.cos(t + phase), np.sin(t + phase), t)

    def corner(signs: tuple[int, int]) -> Array:
        legs = uniform((1, 1), (6, 2), (300, 2))
        return np.vstack([legs[:150], legs[150:, ::-1]]) * signs

    def diamond(x: float) -> Array:
        return uniform(-0.5, 0.5, (400, 2)) @ [[1, 1], [-1, 1]] + (x, 0)

    mixing, eyes = normal(size=(2, 20)), [[(-2, 2)], [(2, 2)]]
    clusters = {
        "target": [disc(300, 1), arc(600, 3, 0.15), arc(900, 5, 0.15)],
        "smile": [arc(700, 5, 0.1), -arc(200, 3, 0.12, np.pi), *normal(eyes, 0.3, (2, 80, 2))],
        "waves": [wave(height) for height in (0, 2, 4)],
        "corners": [corner((x, y)) for x in (-1, 1) for y in (-1, 1)],
        "diamonds": [diamond(0), diamond(2.05)],
        "sizes": [disc(1500, 3), *(np.add(disc(100, 0.7), (4.7, y)) for y in (2, -2))],
        "helices": [helix(0), helix(np.pi)],
        "tetra": [normal(vertex, 0.2, (150, 3)) for vertex in (*np.eye(3), np.ones(3))],
        "rings 20-d": [arc(600, r, 0.05) @ mixing + normal(0, 0.05, (600, 20)) for r in (1, 2)],
        "cluttered": [arc(800, 3, 0.12), disc(400, 1), normal((6, 0), 0.4, (300, 2))],
    }
    sets = []
    for name, parts in clusters.items():
        labels = [str(label) for label, part in enumerate(parts) for _ in part]
        if name == "cluttered":
            parts, labels = [*parts, uniform((-5, -5), (8, 5), (150, 2))], labels + ["noise"] * 150
        sets.append(Dataset(name, {"x": np.vstack(parts)}, np.array(labels)))
    return sets
