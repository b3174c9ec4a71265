"""What each channel contributes to the categories."""

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.report.overview import Overview
from sdrn_memory.report.plot import Figure


def contributions(overview: Overview) -> list[Figure]:
    """Each channel's share of the weight, of the events that have it, and `explained`."""
    total_weight = sum(channel.weight for channel in overview.network.channels)
    figures = []
    for channel in overview.network.channels:
        values = overview.sampled.get(
            channel.name, np.full((len(overview.sampled_rows), 1), np.nan)
        )
        present = np.isfinite(values[:, 0])
        figures.append(
            {
                "channel": channel,
                "weight": channel.weight / total_weight,
                "present": float(present.mean()) if len(present) else None,
                "explained": explained(
                    values[present, : channel.axes or None], overview.sampled_rows[present]
                ),
            }
        )
    return figures


def explained(values: Floats, categories: Ints) -> float | None:
    """The share of the variance that the category accounts for; None if it cannot be told.

    1 − variance within / variance in all, averaged over the dimensions that vary. Both variances
    are unbiased, so that many small categories do not explain noise.
    """
    order = np.argsort(categories)
    _, starts, counts = np.unique(categories[order], return_index=True, return_counts=True)
    if len(values) == len(starts):
        return None
    spans = np.ptp(values, axis=0)
    if not spans.any():
        return 0.0
    values = (values[order] - values[0])[:, spans > 0] / spans[spans > 0]
    means = np.add.reduceat(values, starts) / counts[:, None]
    within = ((values - np.repeat(means, counts, axis=0)) ** 2).sum(axis=0)
    shares = 1 - within / (len(values) - len(starts)) / values.var(axis=0, ddof=1)
    return float(shares.clip(0, 1).mean())
