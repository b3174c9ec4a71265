"""Streams for the tests of networks, and a measure of how alike two partitions are."""

import numpy as np

from sdrn_memory.networks import Channel, RobustSDRN

CORRIDORS = [(0, 0), (20, 0), (20, 4), (5, 4), (5, 8), (20, 8), (20, 12), (0, 12)]


def blobs(kinds, size, count, seed=0, spread=0.03):
    """Shuffled samples of clusters on distinct corners of a grid, and each one's cluster."""
    rng = np.random.default_rng(seed)
    side = max(2, int(np.ceil((2 * kinds) ** (1 / size))))
    centres = np.unique(rng.integers(side, size=(4 * kinds + 20, size)), axis=0)
    labels = rng.permutation(count) % kinds
    return rng.permutation(centres)[labels] + rng.normal(0, spread, (count, size)), labels


def lap(corners, seed, count=800):
    """Noisy positions around a closed route."""
    points = np.array([*corners, corners[0]], float)
    lengths = np.append(0, np.cumsum(np.hypot(*np.diff(points, axis=0).T)))
    steps = np.linspace(0, lengths[-1], count, endpoint=False)
    path = np.column_stack([np.interp(steps, lengths, axis) for axis in points.T])
    return path + np.random.default_rng(seed).normal(0, 0.03, path.shape)


def patrol(corners, seed):
    """A lap with a scan and an appearance that are functions of the place."""
    pose = lap(corners, seed)
    world, noise = np.random.default_rng(99), np.random.default_rng(seed)
    views = {
        name: np.sin(pose @ world.normal(0, 0.25, (2, size)) + world.uniform(0, 7, size))
        for name, size in (("scan", 36), ("look", 128))
    }
    return {"pose": pose} | {k: v + noise.normal(0, 0.05, v.shape) for k, v in views.items()}


def learned(batch, *channels, **settings):
    """The network, and the category under which each sample is filed at the end."""
    net = RobustSDRN(channels or [Channel(name) for name in batch], **settings)
    rows = zip(*batch.values(), strict=True)
    cells = [net.learn_one(dict(zip(batch, row, strict=True))).cell for row in rows]
    return net, net.categories_of(cells)


def agreement(first, second):
    """Of the pairs of samples that either partition puts together, the share that both do."""

    def pairs(*labels):
        _, counts = np.unique(np.column_stack(labels), axis=0, return_counts=True)
        return (counts * (counts - 1)).sum()

    both = pairs(first, second)
    return both / (pairs(first) + pairs(second) - both)
