"""Where each channel lies in an event's features, and what its differences are measured by."""

from collections.abc import Sequence

import numpy as np

from sdrn_memory.core.arrays import Floats
from sdrn_memory.memory.recording.cutting import LEAST_COSINE, SLIGHT, STEP, TOLERANCE
from sdrn_memory.networks import Network

_RESOLUTIONS_IN_TOLERANCE = 3.0
_UNIT_BEFORE_ANY_CHANGE = 1e-9
_LEAST_UNIT = 1e-140


class Columns:
    """The sized channels in the order in which they joined, so that old events stay a prefix."""

    def __init__(self, network: Network, earlier: Sequence[str]) -> None:
        self.slices: dict[str, slice] = {}
        self.width = 0
        for name in dict.fromkeys([*earlier, *network.slices]):
            source = network.slices[name]
            self.slices[name] = slice(self.width, self.width + source.stop - source.start)
            self.width = self.slices[name].stop
        self.channels = {c.name: c for c in network.channels if c.name in self.slices}

    def units(self, network: Network) -> Floats:
        """The length that counts as 1 in each column of a vector or a place: 20 tolerances.

        For a vector that is about the range of its values. A place's is the same in any world.
        """
        units = np.ones(self.width)
        ranges = network.ranges() if any(c.kind == "vector" for c in self.channels.values()) else {}
        for name, channel in self.channels.items():
            floor = np.multiply(channel.resolution or 0, _RESOLUTIONS_IN_TOLERANCE / TOLERANCE)
            if channel.kind == "vector":
                units[self.slices[name]] = np.maximum(_evened(ranges[name]), floor)
            elif channel.kind == "place":
                usual = channel.scale or STEP / TOLERANCE / np.sqrt(channel.axes)
                units[self.slices[name]] = np.maximum(usual, floor)
        units[units < _LEAST_UNIT] = _UNIT_BEFORE_ANY_CHANGE
        return units

    def tolerances(self, units: Floats) -> Floats:
        """How far a sample may be from its event in each column, as a root mean square.

        For an embedding, at unit length, and for a scan, this is the least that can end an event.
        """
        tolerances = TOLERANCE * units
        for name, channel in self.channels.items():
            place = self.slices[name]
            if channel.kind == "embedding":
                squared_chord = 2 * SLIGHT * (1 - LEAST_COSINE)
                tolerances[place] = np.sqrt(squared_chord / (place.stop - place.start))
            elif channel.kind == "scan":
                floor = np.multiply(channel.resolution or 0, _RESOLUTIONS_IN_TOLERANCE)
                tolerances[place] = np.maximum(floor, _UNIT_BEFORE_ANY_CHANGE)
        return tolerances


def directions(values: Floats) -> Floats:
    """Each row at unit length. A row of zeros stays as it is."""
    lengths = np.sqrt(np.einsum("ij,ij->i", values, values))
    scaled: Floats = values / np.where(lengths > 0, lengths, 1)[:, None]
    return scaled


def _evened(ranges: Floats) -> Floats:
    """Ranges that are alike become the same, so that a map or an embedding keeps its geometry."""
    varied = ranges[ranges > 0]
    if not len(varied):
        return ranges
    varied.sort()
    typical = varied[len(varied) // 2]
    evened: Floats = np.where(ranges > 0, np.clip(typical, ranges / 2, ranges * 2), typical)
    return evened
