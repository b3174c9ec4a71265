"""Telling noise from movement, by the events that it has caused.

A sensor that is noisier than its tolerance ends event after event while the robot stands still.
Such events are brief and lead nowhere: each is as far from the next as from any other.
"""

from typing import NamedTuple

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.memory.recording.columns import directions
from sdrn_memory.memory.recording.cutting import (
    DISCRETE,
    EMBEDDING,
    MOST_WAVERING,
    NOISE_EVENTS,
    SCAN,
    SLIGHT,
    TOLERANCE,
    VECTOR,
    Records,
)
from sdrn_memory.memory.storage.rows import CELL, COUNT, features_of

# Noise reaches this many standard deviations, and is no more correlated in time than this.
_DEVIATIONS = 4.0
_MOST_CORRELATION = 0.25
_MOST_KURTOSIS = 4.0  # A Gaussian has 3.


class Noise(NamedTuple):
    """Each column's mean squared step, and for each channel how many times that a step may be.

    `wavering` has a cell of each category among which the noise moves the robot. `doubtful`
    noise is in a `vector`, which has no scale to tell it from data in no order.
    """

    squared_steps: Floats | float
    reaches: Floats | float
    wavering: tuple[int, ...]
    doubtful: bool


NO_NOISE = Noise(0.0, 0.0, (), False)


def only_visitors(rows: Ints, categories: Ints) -> bool:
    """Whether these events are one long stay in a category, broken by visits of others."""
    at_home = categories == categories[rows[:, COUNT].argmax()]
    is_long = 4 * rows[at_home, COUNT].mean() > NOISE_EVENTS
    return bool(is_long and 2 * np.count_nonzero(np.diff(at_home)) > len(rows))


def noise_in(rows: Ints, categories: Ints, channels: Records, limits: Floats) -> Noise:
    """The noise that explains all of these consecutive events, if any does.

    `limits` are the columns' squared tolerances.
    """
    # A few strays into other categories end events by themselves, and say nothing of the rest.
    usual = categories == np.sort(categories)[len(categories) // 2]
    if 4 * np.count_nonzero(~usual) < len(rows):
        rows, categories = rows[usual], categories[usual]
    cells = dict(zip(categories.tolist(), rows[:, CELL].tolist(), strict=True))
    # Noise on a border makes visits of a sample or two. Longer ones are visitors.
    brief = rows[:, COUNT] <= (NOISE_EVENTS if len(cells) == 1 else 2)
    if len(cells) > MOST_WAVERING or 4 * np.count_nonzero(brief) < len(rows):
        return NO_NOISE
    squared_steps, reaches, doubtful = np.zeros(len(limits)), np.zeros(len(channels)), False
    for number, (kind, column, size) in enumerate(
        channels[["kind", "column", "measured"]].tolist()
    ):
        if kind == DISCRETE:
            continue
        place = slice(column, column + size)
        values, least = features_of(rows)[:, place], limits[place]
        values = values[~np.isnan(values[:, 0])]
        if kind == EMBEDDING:
            values = directions(values)
        elif kind == SCAN and len(values):
            least = np.maximum(least, (2 * TOLERANCE * values.min(axis=0)) ** 2)
        with np.errstate(over="ignore", invalid="ignore"):
            squares, reaches[number], independent = _white_noise(values, least, kind == SCAN)
            loud = (squares / least).mean() > (1 / SLIGHT if kind == EMBEDDING else 2**2)
        # Real things in no order look like loud noise, but for their categories and for values
        # that vary together. Directions that are over 60° apart have more noise than signal.
        things = len(cells) > 1 or not independent or (kind == EMBEDDING and squares.sum() > 1)
        if np.isnan(reaches[number]) or (loud and things):
            return NO_NOISE
        squared_steps[place] = squares.mean() if kind == EMBEDDING else squares
        doubtful |= kind == VECTOR and reaches[number] > 0
    return Noise(squared_steps, reaches, tuple(cells.values()) if len(cells) > 1 else (), doubtful)


def _white_noise(values: Floats, limits: Floats, is_scan: bool) -> tuple[Floats, float, bool]:
    """Each dimension's mean squared step; the reach; and whether the dimensions vary on their own.

    The reach is 0 if all is still, and NaN if the values go somewhere.
    """
    steps = np.diff(values, axis=0)
    moved = steps.any(axis=1)
    departures = (values - values[:1]) ** 2 / limits
    beyond = (departures if is_scan else departures.mean(axis=1)) > 1
    if 4 * np.count_nonzero(moved) < NOISE_EVENTS or not beyond.any():
        return np.zeros(len(limits)), 0.0, True
    values, steps = values[1:][moved], steps[moved]
    squares = (steps**2).mean(axis=0)
    scales = np.maximum(squares, limits)
    shares = squares / scales
    # Von Neumann's ratio: uncorrelated values have a mean squared step of twice their variance.
    if shares.sum() < 2 * (1 - _MOST_CORRELATION) * (values.var(axis=0, ddof=1) / scales).sum():
        return squares, np.nan, False
    steps /= np.sqrt(scales)
    products = steps @ steps.T
    lengths = products.diagonal()
    # The mean squared cosine of independent steps is 1 over their degrees of freedom.
    freedom = max(1, lengths.mean() ** 2 / (products[np.triu_indices(len(steps), 2)] ** 2).mean())
    reach = float(1 + _DEVIATIONS / np.sqrt(1 if is_scan else min(freedom, len(limits)))) ** 2
    # Wild readings and heavy tails are no measure of noise. But a beam may flicker between ranges.
    powers = steps**2
    fourths = (powers**2).sum(axis=0) @ np.count_nonzero(powers, axis=0)
    kurtosis = fourths / (powers.sum(axis=0) ** 2).sum()
    if not (lengths.max() <= reach * np.median(lengths) if is_scan else kurtosis <= _MOST_KURTOSIS):
        return squares, np.nan, False
    return squares, reach, 2 * freedom > shares.sum() ** 2 / (shares @ shares)
