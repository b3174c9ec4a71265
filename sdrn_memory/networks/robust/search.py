"""Choice and match: the cell that a sample resonates with."""

import math

import numpy as np

from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.jit import inline_kernel, inner_kernel
from sdrn_memory.networks.arrays import EMBEDDING, Arrays, has
from sdrn_memory.networks.robust.constants import MAX_LINKS
from sdrn_memory.networks.robust.distances import (
    HEAD,
    channel_distance,
    distance,
    head_distance,
    metres,
    plain_distance,
)
from sdrn_memory.networks.robust.records import (
    APART,
    NOWHERE,
    folded_factors,
    vectors_of,
)

ANYWHERE = -3  # As the map to search: every cell.
_NEAR = 1.0  # Half the square of the usual distance between two samples.


@inner_kernel
def prepare(net: Arrays, sample: Floats) -> tuple[int, bool]:
    """Fill the probe and the shares. Give the sample's map, and whether any of it has weight."""
    _, _, probe, shares, weights, _ = vectors_of(net)
    total, present = 0.0, 0
    for index in range(len(shares)):
        channel = net.channels[index]
        first, stop, norm = np.uint64(channel.start), np.uint64(channel.start + channel.size), 0.0
        if channel.kind == EMBEDDING:
            for i in range(first, stop):
                norm += sample[i] ** 2
        factor = 1 / math.sqrt(norm) if norm > 0 else 1.0
        for i in range(first, stop):
            probe[i] = sample[i] * factor
        total += weights[index] * has(sample, channel)
        present += has(sample, channel)
    for index in range(len(shares)):
        shares[index] = weights[index] if total else 1 / present
    place = net.options[0].place
    located = place >= 0 and has(sample, net.channels[place])
    return net.options[0].map if located else NOWHERE, total > 0


@inner_kernel
def nearest(net: Arrays, within: int, guess: int, is_whole: bool) -> tuple[int, float]:
    """Eq 2: the slot nearest to the probe in a map, or -1, and its squared distance."""
    cells, rows, channels, options = net.cells, net.rows, net.channels, net.options[0]
    factors, _, probe, shares, _, _ = vectors_of(net)
    best, least, folded = -1, np.inf, folded_factors(net)
    if within >= 0:
        place = channels[options.place]
        if guess >= 0 and cells[guess].map == within:
            least = metres(probe, rows[guess], place)
            if least < (options.radius / 2) ** 2:
                return guess, least
            best = guess
        for slot in range(net.counters[0].size):
            square = metres(probe, rows[slot], place)
            if square < least and cells[slot].map == within:
                best, least = slot, square
        return best, least
    for turn in range(-1 if guess >= 0 else 0, net.counters[0].size):
        slot = guess if turn < 0 else turn
        if is_whole and plain_distance(probe, rows[slot], folded, least) > least:
            continue
        square = distance(probe, rows[slot], channels, factors, shares, least)
        if square < least and (within == ANYWHERE or cells[slot].map == within):
            best, least = slot, square
    return best, least


@inline_kernel
def closeness(square: float, edge: float) -> float:
    """1 at the cell, ½ at the edge of the match, 0 far away."""
    return edge / (edge + square) if square else 1.0


@inner_kernel
def resolution(net: Arrays) -> float:
    """The squared distance from the probe that does not matter."""
    _, _, probe, shares, _, floors = vectors_of(net)
    total = weight = 0.0
    for index in range(len(shares)):
        if has(probe, net.channels[index]):
            total, weight = total + shares[index] * floors[index], weight + shares[index]
    return total / weight


@inner_kernel
def resonates(net: Arrays, slot: int, square: float, located: bool) -> tuple[bool, bool]:
    """Eq 3, which fills the report: whether a cell matches the probe.

    Also whether they differ in a dimension that has never varied, and so has no unit yet.
    """
    cell, row, options, report = net.cells[slot], net.rows[slot], net.options[0], net.report[0]
    factors, _, probe, shares, _, _ = vectors_of(net)
    edge = 0.0
    if cell.map < 0:
        for at in range(len(cell.links)):
            if cell.links[at] >= 0 and net.cells[cell.links[at]].category == cell.category:
                edge = options.match_edge * cell.lengths[at]
    edge = max(edge or min(options.largest_gap, cell.lengths[0] / 4), resolution(net))
    unscaled = False
    for index in range(len(shares)):
        channel = net.channels[index]
        if located and index == options.place:
            net.matches[index] = closeness(square, options.radius**2)
        elif has(probe, channel) and has(row, channel):
            own = channel_distance(probe, row, factors, channel, np.inf)
            if options.has_unscaled and shares[index] > 0 and not located:
                for i in range(channel.start, channel.start + (channel.axes or channel.size)):
                    if factors[i] == 0 and probe[i] != row[i]:
                        own, unscaled = APART, True
            net.matches[index] = closeness(own, edge)
    match = 0.0 if unscaled else closeness(square, options.radius**2 if located else edge)
    report.category, report.cell = cell.category, cell.id
    report.recognized, report.novelty = match >= 0.5, 1 - match
    return match >= 0.5, unscaled


@inline_kernel
def _likeliest_entry(net: Arrays) -> tuple[int, float]:
    """The entry nearest in the first dimensions, or -1; and a square that no other is within."""
    rows, entries, probe, folded = net.rows, net.entries, vectors_of(net)[2], folded_factors(net)
    if len(probe) < 2 * HEAD:
        return -1, 0.0
    best, least, second = -1, np.inf, np.inf
    for turn in range(net.options[0].entries):
        square = head_distance(probe, rows[entries[turn]], folded)
        if square < second:
            second = max(square, least)
            if square < least:
                best, least = entries[turn], square
    return best, second


@inner_kernel
def descend(net: Arrays, guess: int) -> tuple[int, float]:
    """Like `nearest` for a whole sample, but only from the nearest entry down the links."""
    cells, rows, entries = net.cells, net.rows, net.entries
    factors, _, probe, shares, _, _ = vectors_of(net)
    folded = folded_factors(net)
    best, least, start = -1, np.inf, -1
    if guess >= 0 and cells[guess].map == NOWHERE:
        square = plain_distance(probe, rows[guess], folded, least)
        if square < least:
            best, least = guess, square
    if best < 0 or least > cells[best].lengths[MAX_LINKS // 2]:
        likeliest, rival = _likeliest_entry(net)
        for turn in range(-1 if likeliest >= 0 else 0, net.options[0].entries):
            slot = likeliest if turn < 0 else entries[turn]
            square = plain_distance(probe, rows[slot], folded, least)
            if square < least:
                best, least = slot, square
            if least < rival:
                break
    while best != start:
        start = best
        for slot in cells[start].links:
            square = plain_distance(probe, rows[slot], folded, least) if slot >= 0 else np.inf
            if square < least:
                best, least = slot, square
    if best < 0:
        return -1, np.inf
    return best, distance(probe, rows[best], net.channels, factors, shares, np.inf)


@inner_kernel
def search(net: Arrays, within: int, guess: int) -> tuple[int, float, bool, bool]:
    """The first cell that resonates, or else the nearest: what `nearest` and `resonates` give."""
    probe = vectors_of(net)[2]
    # The links were made for whole samples without a position.
    whole = within == NOWHERE or (within == ANYWHERE and net.options[0].place < 0)
    for channel in net.channels:
        whole &= has(probe, channel) or not channel.size
    slot, square, passed, unscaled = -1, np.inf, False, False
    for thorough in range(0 if whole else 1, 2):
        if not passed:
            slot, square = (
                nearest(net, within, max(slot, guess), whole) if thorough else descend(net, guess)
            )
            # Among cells that are all far apart, links lead nowhere in particular.
            if slot >= 0 and (thorough or square < _NEAR):
                passed, unscaled = resonates(net, slot, square, within >= 0)
    return slot, square, passed, unscaled
