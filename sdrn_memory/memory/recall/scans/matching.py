"""Correlative scan matching: how well other scans fit one, at the best shift and turn.

The scan becomes a grid that is 1 on its surfaces and −1 in the space that it saw through. Another
scan's fit is the sum of the grid under its points, tried at every pose in a window.
"""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.jit import bind, kernel, lean_kernel
from sdrn_memory.memory.recall.scans.lidar import Lidar

Singles = NDArray[np.float32]

# Lengths are in cells, of 0.2 m indoors and larger where most returns are further than 8 m.
_CELL = 0.2
_REACH = 50
_WINDOW = 12
_CENTRE = _REACH + _WINDOW
_BLUR = 0.75
_SPACING = 1.5
# A scan of one corner or of a bare corridor fits many places, so its misfit counts for more. What
# tells is the part of its fit to itself that it loses at the least when shifted by _SLIDE.
_SLIDE, _USUALLY_TELLING, _DOUBT = 5, 27.0, 0.6
_TURNS = np.radians(np.arange(-36.0, 37.0, 3.0))
_WIDEST_STEP = math.radians(2)


def mismatches(lidar: Lidar, scan: Floats, others: Floats) -> Floats:
    """For each row of `others`, from 0 if it is the same scan to 1 if nothing fits."""
    ranges, others = lidar.ranges(scan), lidar.ranges(others)
    returns = np.sort(ranges[(ranges > 0) & (ranges < np.inf)])
    cell = max(_CELL, 1.25 * returns[len(returns) * 3 // 4] / _REACH) if len(returns) else _CELL
    cells = np.minimum(np.vstack([ranges, others]) / cell, 2 * _REACH)
    # The grid is too coarse to tell the very same view from one a little way off.
    direct = np.abs(cells[1:] - cells[0]).mean(axis=1)
    turns = _likeliest_turns(lidar, cells) if lidar.all_round else np.zeros(len(others))
    lidar, cells = _upsampled(lidar, np.ascontiguousarray(cells))
    distances, sectors = _polar_cells(lidar)
    grid = -(distances < np.append(cells[0], 0)[sectors] - 2 * _BLUR).astype(np.float32)
    misfits = least_misfits(grid, cells, np.cos(lidar.angles), np.sin(lidar.angles), turns, _TURNS)
    found: Floats = np.minimum(misfits, direct).clip(0, 1)
    return found


def _likeliest_turns(lidar: Lidar, cells: Floats) -> Floats:
    """The turn that lays each later row best over the first, by circular cross-correlation."""
    spectra = np.fft.rfft(np.log1p(cells))
    correlations = np.fft.irfft(spectra[0] * spectra[1:].conj(), lidar.size)
    turns: Floats = correlations.argmax(axis=1) * lidar.step
    return turns


def _upsampled(lidar: Lidar, cells: Floats) -> tuple[Lidar, Floats]:
    """Wide sectors as several beams each, along the wall that joins like neighbours."""
    factor = math.ceil(lidar.step / _WIDEST_STEP)
    if factor == 1:
        return lidar, cells
    own = np.arange(lidar.size).repeat(factor)
    offsets = np.tile((np.arange(factor) + 0.5) / factor - 0.5, lidar.size)
    here = cells[:, own]
    rise = cells[:, (own + np.sign(offsets).astype(int)).clip(0, lidar.size - 1)] - here
    joined = np.abs(rise) < 3 * lidar.step * np.minimum(here, here + rise)
    finer = replace(lidar, step=lidar.step / factor, size=lidar.size * factor)
    return finer, np.ascontiguousarray(here + joined * rise * np.abs(offsets))


@lru_cache(8)
def _polar_cells(lidar: Lidar) -> tuple[Floats, Ints]:
    """Each cell's distance and sector; one past the last sector where it is out of view."""
    axis = np.arange(2 * _CENTRE) - _CENTRE + 0.5
    sectors = (np.arctan2(axis, axis[:, None]) - lidar.first) % math.tau // lidar.step
    return np.hypot(axis, axis[:, None]), np.minimum(sectors, lidar.size).astype(np.int64)


@lean_kernel
def _correlate(grid: Singles, xs: Floats, ys: Floats, turn: float, sums: Singles) -> None:
    """The sum of the grid under the turned points, for each shift in the window."""
    cos, sin = math.cos(turn), math.sin(turn)
    for u in range(_WINDOW):
        for v in range(_WINDOW):
            sums[u, v] = 0
    for k in range(len(xs)):
        # Unsigned indices spare the test for negative ones, which would prevent SIMD.
        top = np.uint64(cos * xs[k] - sin * ys[k] + _CENTRE - _WINDOW // 2)
        left = np.uint64(sin * xs[k] + cos * ys[k] + _CENTRE - _WINDOW // 2)
        for u in range(_WINDOW):
            for v in range(_WINDOW):
                sums[u, v] += grid[top + np.uint64(u), left + np.uint64(v)]


@lean_kernel
def _paint(grid: Singles, x: float, y: float) -> None:
    for i in range(int(x + _CENTRE) - 2, int(x + _CENTRE) + 3):
        for j in range(int(y + _CENTRE) - 2, int(y + _CENTRE) + 3):
            gap = (i + 0.5 - _CENTRE - x) ** 2 + (j + 0.5 - _CENTRE - y) ** 2
            if gap < (2 * _BLUR) ** 2:
                grid[i, j] = max(grid[i, j], math.exp(-gap / (2 * _BLUR**2)))


@kernel
def least_misfits(
    grid: Singles, cells: Floats, cos: Floats, sin: Floats, turns: Floats, around: Floats
) -> Floats:
    """Paint the first row's surfaces, and give how far each later row's best fit falls short."""
    xs, ys, misfits = np.empty(len(cos)), np.empty(len(cos)), np.empty(len(turns))
    sums, middle = np.empty((_WINDOW, _WINDOW), np.float32), _WINDOW // 2
    own, doubt = 0, 1.0
    for row in range(len(cells)):
        count = 0
        for k in range(len(cos)):
            if not 0 < cells[row, k] < _REACH:
                continue
            x, y = cells[row, k] * cos[k], cells[row, k] * sin[k]
            if row == 0:
                _paint(grid, x, y)
            # Evenly spaced points let a far wall count as much as a near one.
            if count == 0 or (x - xs[count - 1]) ** 2 + (y - ys[count - 1]) ** 2 > _SPACING**2:
                xs[count], ys[count] = x, y
                count += 1
        best = np.float32(0)
        for turn in around if row else around[:1]:
            _correlate(grid, xs[:count], ys[:count], turns[row - 1] + turn if row else 0.0, sums)
            for u in range(_WINDOW):
                for v in range(_WINDOW):
                    if row or max(abs(u - middle), abs(v - middle)) >= _SLIDE:
                        best = max(best, sums[u, v])
        if row:
            misfits[row - 1] = (1 - 2 * best / max(1, own + count)) * doubt
        else:
            own, doubt = count, (_USUALLY_TELLING / max(1, sums[middle, middle] - best)) ** _DOUBT
    return misfits


def warm_up() -> None:
    """Compile or load the kernel."""
    bind(least_misfits, np.zeros((1, 1), np.float32), np.zeros((1, 1)), *np.zeros((4, 1)))
