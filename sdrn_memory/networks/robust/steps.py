"""What the step from one sample to the next tells, for samples without a position."""

import numpy as np

from sdrn_memory.core.jit import inner_kernel
from sdrn_memory.networks.arrays import DISCRETE, Arrays, has, part
from sdrn_memory.networks.robust.constants import MAX_LINKS
from sdrn_memory.networks.robust.distances import distance, remoteness
from sdrn_memory.networks.robust.records import (
    APART,
    COPY,
    FARTHEST,
    JUMP,
    LONGEST_BURST,
    LONGEST_STEP,
    YOUNG,
    previous_values,
    vectors_of,
)


@inner_kernel
def is_halted(net: Arrays, slot: int, square: float) -> bool:
    """Whether a sample that stays in its cell is too near it to be new evidence."""
    cell = net.cells[slot]
    is_copy = square < COPY * cell.lengths[0] < COPY * APART
    is_copy &= net.cells[cell.links[0]].category == cell.category
    return bool(net.counters[0].established > 1 and (is_copy or square <= net.options[0].finest))


@inner_kernel
def note_step(net: Arrays, slot: int, last: int) -> None:
    """Update a cell's usual step with the probe's distance from the last sample's cell."""
    factors, _, probe, shares, _, _ = vectors_of(net)
    cell = net.cells[slot]
    step = distance(probe, net.rows[last], net.channels, factors, shares, np.inf)
    if step <= FARTHEST:
        # The world is no measure of the steps of a stream that stays outside it.
        if not (cell.outlying and net.cells[last].outlying and net.counters[0].established > 1):
            step = min(step, LONGEST_STEP)
        cell.step += (step - cell.step) / (2 if cell.step else 1)


@inner_kernel
def _step(net: Arrays) -> tuple[float, int]:
    """The squared distance from the previous sample to the probe, and in how many dimensions."""
    factors, _, probe, _, weights, _ = vectors_of(net)
    total, weight, size = 0.0, 0.0, 0
    for index in range(len(weights)):
        channel = net.channels[index]
        previous, values = previous_values(net, channel), part(probe, channel)
        if has(probe, channel) and not np.isnan(previous[0]) and channel.kind != DISCRETE:
            weight += weights[index]
            for i in range(len(values)):
                square = ((values[i] - previous[i]) * factors[channel.start + i]) ** 2
                total, size = total + weights[index] * square, size + (weights[index] * square > 0)
    return total / weight if size else 0.0, size


@inner_kernel
def begins_world(net: Arrays) -> bool:
    """Whether the probe and the sample before are a speck: among scattered cells, or far off."""
    counters, probe, fence = net.counters[0], vectors_of(net)[2], net.options[0].fence
    is_plain = counters.established < 2
    if counters.stage != YOUNG or not (is_plain or counters.lived - counters.run < LONGEST_BURST):
        return False
    step, size = _step(net)
    if size:
        far = max(remoteness(net, probe), 1.0) if is_plain else 1.0
        counters.run = counters.run + 1 if step / far < fence**-3 else 0
        is_scattered = counters.stride > JUMP * (counters.lived >= MAX_LINKS)
        if not counters.run:
            step = min(step, LONGEST_STEP)
            counters.stride += (step - counters.stride) / (MAX_LINKS if counters.stride else 1)
        elif far > 1 or (is_scattered and counters.scaled + counters.inliers > 1):
            # In few dimensions, samples lie close by chance.
            chance = (counters.lived + 1) * (step / far) ** (size * counters.run / 2)
            if chance < fence**-2 and (not counters.misled or 2 * counters.run > counters.lived):
                return True
    for channel in net.channels:
        previous, values = previous_values(net, channel), part(probe, channel)
        for i in range(len(values)):
            previous[i] = values[i]
    return False
