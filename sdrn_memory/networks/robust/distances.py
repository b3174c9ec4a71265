"""Squared distances between samples and cells, and the links from a cell to its nearest."""

from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints, Mask
from sdrn_memory.core.jit import inline_kernel, inner_kernel, lean_kernel, sum_kernel
from sdrn_memory.networks.arrays import DISCRETE, Arrays, Records, has
from sdrn_memory.networks.robust.records import (
    APART,
    FARTHEST,
    UNLINKED,
    folded_factors,
    vectors_of,
)

# Dimensions summed before the first look at whether the rest still matters, and between two looks.
HEAD, _BLOCK = 8, 64


@sum_kernel
def _block(x: Floats, y: Floats, factors: Floats, start: int, stop: int) -> float:
    total = 0.0
    for i in range(np.uint64(start), np.uint64(stop)):
        total += ((x[i] - y[i]) * factors[i]) ** 2
    return total


@sum_kernel
def head_distance(x: Floats, y: Floats, factors: Floats) -> float:
    """The part of `plain_distance` that comes from one cache line."""
    total = 0.0
    for i in range(HEAD):
        total += ((x[i] - y[i]) * factors[i]) ** 2
    return total


@inline_kernel
def plain_distance(x: Floats, y: Floats, factors: Floats, enough: float) -> float:
    """Over all dimensions, cut short once it passes `enough`; NaN if one lacks a channel.

    With folded factors it is never more than `distance`, and rules cells out several times as fast.
    """
    if len(x) < HEAD:  # Setting up a SIMD loop takes longer.
        total = 0.0
        for i in range(len(x)):
            total += ((x[i] - y[i]) * factors[i]) ** 2
        return total
    total, start = head_distance(x, y, factors), HEAD
    while start < len(x) and not total > enough:
        total += _block(x, y, factors, start, min(start + _BLOCK, len(x)))
        start += _BLOCK
    return total


@inline_kernel
def channel_distance(x: Floats, y: Floats, factors: Floats, channel: Any, enough: float) -> float:
    """In one channel, cut short once it passes `enough`."""
    total, start, stop = 0.0, channel.start, channel.start + channel.size
    while start < stop and total <= enough:
        total += _block(x, y, factors, start, min(start + _BLOCK, stop))
        start += _BLOCK
    if channel.kind == DISCRETE:
        return APART if total else 0.0
    return min(total, FARTHEST)


@inline_kernel
def distance(
    x: Floats, y: Floats, channels: Records, factors: Floats, shares: Floats, enough: float
) -> float:
    """The mean by `shares` over the channels that both have; infinite if none, or past `enough`."""
    total = weight = 0.0
    for index in range(len(channels)):
        channel, share = channels[index], shares[index]
        if share > 0 and has(x, channel) and has(y, channel):
            total += share * channel_distance(x, y, factors, channel, (enough - total) / share)
            weight += share
            if total > enough:
                return np.inf
    return total / weight if weight else np.inf


@inline_kernel
def metres(x: Floats, y: Floats, place: Any) -> float:
    """The square of the distance between two positions."""
    total = 0.0
    for i in range(place.start, place.start + place.axes):
        total += (x[i] - y[i]) ** 2
    return total


@inner_kernel
def remoteness(net: Arrays, values: Floats) -> float:
    """The squared distance of packed values from the world's centre, in units of the fence."""
    factors, centre, _, _, weights, _ = vectors_of(net)
    total = weight = 0.0
    for index in range(len(weights)):
        channel = net.channels[index]
        if weights[index] > 0 and channel.kind != DISCRETE and has(values, channel):
            total += weights[index] * channel_distance(values, centre, factors, channel, np.inf)
            weight += weights[index]
    return total / weight / float(net.options[0].fence) ** 2 if total > 0 else 0.0


@lean_kernel
def keep_borders(net: Arrays, chosen: Mask) -> None:
    """Leave chosen only the cells that have another category's about as near as their nearest."""
    for slot in range(len(chosen)):
        cell, foreign = net.cells[slot], APART
        for at in range(len(cell.links)):
            if cell.links[at] >= 0 and net.cells[cell.links[at]].category != cell.category:
                foreign = min(foreign, cell.lengths[at])
        chosen[slot] &= foreign <= net.options[0].fence * cell.lengths[0]


@inner_kernel
def offer_link(cell: Any, slot: int, length: float) -> bool:
    """Link a cell to another, if that is nearer than one of its links; they are kept in order."""
    if length >= cell.lengths[-1] or length > 2 * FARTHEST:
        return False
    for other in cell.links:
        if other == slot:
            return False
    at = len(cell.links) - 1
    while at > 0 and cell.lengths[at - 1] > length:
        cell.links[at], cell.lengths[at] = cell.links[at - 1], cell.lengths[at - 1]
        at -= 1
    cell.links[at], cell.lengths[at] = slot, length
    return True


@inner_kernel
def link(net: Arrays, slot: int, nearby: bool) -> None:
    """Link a cell to its nearest, and offer it to the others.

    `nearby` looks only at the cells that it is linked to and at theirs, as NN-descent does.
    """
    cells, rows, channels, candidates = net.cells, net.rows, net.channels, net.candidates
    factors, _, _, _, weights, _ = vectors_of(net)
    cell, count, folded = cells[slot], 0, folded_factors(net)
    for near in cell.links:
        if near >= 0:
            candidates[count], count = near, count + 1
            for other in cells[near].links:
                candidates[count], count = other, count + (other >= 0)
    nearby &= count > 0
    for at in range(len(cell.links)):
        cell.links[at], cell.lengths[at] = -1, APART
    cell.linked, net.changed[slot] = net.counters[0].epoch, True
    # Once those are linked, most others are ruled out by their first dimensions.
    for turn in range(count + (0 if nearby else net.counters[0].size)):
        other = candidates[turn] if turn < count else turn - count
        if other != slot and cells[other].map == cell.map:
            enough = max(cell.lengths[-1], cells[other].lengths[-1])
            if plain_distance(rows[slot], rows[other], folded, enough) > enough:
                continue
            length = distance(rows[slot], rows[other], channels, factors, weights, enough)
            offer_link(cell, other, length)
            net.changed[other] |= offer_link(cells[other], slot, length)


@lean_kernel
def link_each(net: Arrays, slots: Ints) -> None:
    for slot in slots:
        link(net, slot, net.cells[slot].linked != UNLINKED)


@lean_kernel
def nearest_outside(net: Arrays, slot: int) -> tuple[int, float]:
    """The nearest cell of another category in the same map, or -1, and its squared distance."""
    cells, rows, channels, best, least = net.cells, net.rows, net.channels, -1, 2 * FARTHEST
    factors, _, _, _, weights, _ = vectors_of(net)
    for other in range(net.counters[0].size):
        if cells[other].category != cells[slot].category and cells[other].map == cells[slot].map:
            square = distance(rows[slot], rows[other], channels, factors, weights, least)
            if square < least:
                best, least = other, square
    return best, least


@lean_kernel
def join(net: Arrays, slot: int, other: int) -> bool:
    """Link two places' cells, as the robot drove between them; true if that is news."""
    news = False
    for first, second in ((slot, other), (other, slot)):
        links, free = net.cells[first].links, -1
        for at in range(len(links)):
            if links[at] == second:
                free = -1
                break
            if links[at] < 0 and free < 0:
                free = at
        if free >= 0:
            links[free], net.changed[first], news = second, True, True
    return news
