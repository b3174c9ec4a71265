"""The equations of Su and Liu's quadratic neurons.

A block is b, then W row by row, then the corners of the box around the samples that it has won.
As published, r = Wx − b. With scaling, b is the neuron's centre and r = W(x − b)/(M·size).
"""

import math
from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.core.jit import inline_kernel, inner_kernel, lean_kernel, template
from sdrn_memory.networks.arrays import Arrays, has, part
from sdrn_memory.networks.flat.kernels import (
    absorb,
    add_category,
    by_age,
    is_older,
    knows,
    learn_rows,
    predict_rows,
    size_of,
)
from sdrn_memory.networks.quadratic.extremes import note
from sdrn_memory.networks.sdrn.kernels import corners, grow

SETTLING_COUNT = 20.0  # With scaling, a neuron's steps have fallen to a quarter by this count.
LEAST_WEIGHT = 1e-200  # A channel of weight 0 decides only where there is no other.
FAR = 1e50  # Scaled differences stop here, so that their squares stay finite.


@template
def won_box(row: Floats, channel: Any) -> tuple[Floats, Floats]:
    return corners(row, channel.row + channel.size * (channel.size + 1), channel.size)


@inner_kernel
def energy_limit(vigilance: float) -> float:
    """Out > θ when s²‖r‖² is below this."""
    return -math.log(vigilance) if vigilance > 0 else np.inf


@inner_kernel
def measure(net: Arrays, sample: Floats) -> None:
    """Put 1/(M·size) in `work`: 0 for a dimension that has not varied, 1 without scaling."""
    for channel in net.channels:
        low, high = corners(net.state, channel.state, channel.size)
        # A difference of the resolution in every dimension must leave Out above θ.
        limit = max(energy_limit(channel.vigilance), 1e-3)
        per_resolution = net.options[0].first_sharpness / math.sqrt(limit * channel.size)
        for i in range(channel.size):
            at = channel.start + i
            extent = net.hints[at].scale or high[i] - low[i] or abs(sample[at] - low[i])
            least = net.hints[at].resolution * per_resolution
            unit = (extent if extent > least else least) * channel.size
            net.work[at] = 1.0 if not net.options[0].scaling else 1 / unit if unit > 1e-300 else 0.0


@inline_kernel
def share(net: Arrays, channel: Any) -> float:
    """A channel's factor in ‖r‖². With scaling, it makes its share γ whatever the size."""
    return float(
        max(channel.weight, LEAST_WEIGHT) * (channel.size if net.options[0].scaling else 1)
    )


@inline_kernel
def residual(net: Arrays, sample: Floats, row: Floats, channel: Any, enough: float) -> float:
    """‖r‖² in one channel, cut short once it passes `enough`. Leaves W's input and r in `work`."""
    size, scaling, work = channel.size, net.options[0].scaling, net.work
    inputs, outputs = len(sample), 2 * len(sample)
    for i in range(size):
        x = sample[channel.start + i]
        if scaling:
            x = min(max((x - row[channel.row + i]) * work[channel.start + i], -FAR), FAR)
        work[inputs + i] = x
    squares = 0.0
    for k in range(size):
        r = 0.0 if scaling else -row[channel.row + k]
        for i in range(size):
            r += row[channel.row + size * (k + 1) + i] * work[inputs + i]
        work[outputs + k] = r
        squares += r * r
        if squares > enough:
            break
    return squares


@inner_kernel
def winner(net: Arrays, sample: Floats) -> tuple[int, float]:
    """The slot with the largest Out = exp(−s²‖r‖²), or -1, and its s²‖r‖²."""
    best, least = -1, np.inf
    for slot in range(size_of(net)):
        row = net.rows[slot]
        shares = 0.0
        for channel in net.channels:
            if has(sample, channel) and knows(row, channel):
                shares += share(net, channel)
        if shares == 0:
            continue
        energy = 0.0
        for channel in net.channels:
            if energy <= least and has(sample, channel) and knows(row, channel):
                factor = net.cells[slot].sharpness ** 2 * share(net, channel) / shares
                # The margin keeps rounding from letting a sum that was cut short win.
                energy += factor * residual(net, sample, row, channel, 1.001 * least / factor)
        if energy < least or (energy == least and is_older(net, slot, best)):
            best, least = slot, energy
    return best, least


@inner_kernel
def resonates(net: Arrays, sample: Floats, slot: int, energy: float) -> bool:
    """Report a neuron's Out, in all and by channel; true if Out > θ."""
    row = net.rows[slot]
    limit, shares = 0.0, 0.0
    for index in range(len(net.channels)):
        channel = net.channels[index]
        if has(sample, channel) and knows(row, channel):
            squares = residual(net, sample, row, channel, np.inf)
            net.matches[index] = math.exp(-(net.cells[slot].sharpness ** 2) * squares)
            limit += share(net, channel) * energy_limit(channel.vigilance)
            shares += share(net, channel)
    passed = energy < limit / shares
    net.report[0].category, net.report[0].recognized = net.cells[slot].id, passed
    net.report[0].novelty = 1 - math.exp(-energy)
    return passed


@inner_kernel
def climb(net: Arrays, sample: Floats, slot: int, energy: float) -> None:
    """b += η_b·2s²·Out·r;  W −= η_w·2s²·Out·r·xᵀ;  s −= η_s·2s·Out·‖r‖²."""
    row = net.rows[slot]
    s, out, rate = net.cells[slot].sharpness, math.exp(-energy), net.options[0].rate
    scaling, inputs, outputs = net.options[0].scaling, len(sample), 2 * len(sample)
    if scaling:
        # The gradient only ever widens a neuron, so its steps must have a finite sum.
        rate /= (1 + net.cells[slot].count / SETTLING_COUNT) ** 2
    centre_step = rate * 2 * (s / net.options[0].first_sharpness) ** 2 * out
    for channel in net.channels:
        if has(sample, channel) and knows(row, channel):
            size, x = channel.size, part(sample, channel)
            squares = residual(net, sample, row, channel, np.inf)
            shape_step = centre_step
            if scaling:
                # Here W's input is of the order of 1/s. A light channel may be much further off.
                shape_step = rate * 2 * s * s * math.exp(-max(energy, s * s * squares))
            for k in range(size):
                r = net.work[outputs + k]
                row[channel.row + k] += centre_step * (
                    x[k] - row[channel.row + k] if scaling else r
                )
                for i in range(size):
                    row[channel.row + size * (k + 1) + i] -= shape_step * r * net.work[inputs + i]
    net.cells[slot].sharpness -= rate * 2 * out * energy / s


@inner_kernel
def learn_sample(net: Arrays, sample: Floats) -> None:
    """Steps 1.2 to 1.4."""
    for channel in net.channels:
        if has(sample, channel):
            note(net.state[channel.state :], part(sample, channel))
    measure(net, sample)
    slot, energy = winner(net, sample)
    if slot >= 0 and resonates(net, sample, slot, energy):
        climb(net, sample, slot, energy)
    else:
        slot = add_category(net, energy / net.options[0].first_sharpness ** 2)
        net.cells[slot].sharpness = net.options[0].first_sharpness
    row = net.rows[slot]
    for channel in net.channels:
        if has(sample, channel):
            x = part(sample, channel)
            if not knows(row, channel):
                for k in range(channel.size):
                    row[channel.row + k] = x[k]
                    for i in range(channel.size):
                        row[channel.row + channel.size * (k + 1) + i] = k == i
            grow(won_box(row, channel), (x, x), 1.0)
    net.cells[slot].count += 1
    net.changed[slot] = True
    net.report[0].category = net.cells[slot].id


@inner_kernel
def predict_sample(net: Arrays, sample: Floats) -> None:
    measure(net, sample)
    slot, energy = winner(net, sample)
    if slot >= 0:
        resonates(net, sample, slot, energy)


@inner_kernel
def distance(net: Arrays, slot: int, other: int) -> float:
    """The weighted square of the distance between two neurons' b."""
    first, second = net.rows[slot], net.rows[other]
    total, shares = 0.0, 0.0
    for channel in net.channels:
        if knows(first, channel) and knows(second, channel):
            shares += share(net, channel)
            for i in range(channel.size):
                apart = first[channel.row + i] - second[channel.row + i]
                total += share(net, channel) * (apart * net.work[channel.start + i]) ** 2
    return total / shares if shares else np.inf


@inner_kernel
def merge(net: Arrays, slot: int, other: int) -> int:
    """The older neuron takes the mean of both, weighted by their counts."""
    survivor, absorbed = by_age(net, slot, other)
    kept, gone = net.rows[survivor], net.rows[absorbed]
    fraction = net.cells[absorbed].count / (net.cells[survivor].count + net.cells[absorbed].count)
    net.cells[survivor].sharpness += fraction * (
        net.cells[absorbed].sharpness - net.cells[survivor].sharpness
    )
    for channel in net.channels:
        if knows(gone, channel):
            both = knows(kept, channel)
            for at in range(channel.row, channel.row + channel.size * (channel.size + 1)):
                kept[at] = kept[at] + fraction * (gone[at] - kept[at]) if both else gone[at]
            grow(won_box(kept, channel), won_box(gone, channel), 1.0)
    return absorb(net, survivor, absorbed)


@lean_kernel
def learn(net: Arrays, samples: Floats, absent: int, ids: Ints) -> int:
    return learn_rows(net, samples, absent, ids, learn_sample, distance, merge)


@lean_kernel
def predict(net: Arrays, samples: Floats, absent: int, ids: Ints) -> int:
    return predict_rows(net, samples, absent, ids, predict_sample)
