"""Where each channel lies in an event's features, and what its differences are measured by."""

from collections.abc import Sequence

import numpy as np

from sdrn_memory.core.arrays import Floats
from sdrn_memory.networks import Network

# An event holds samples within this many units of its mean, as a root mean square over a channel.
TOLERANCE = 0.05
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

    def units(self, network: Network) -> Floats:
        """The length that counts as 1 in each column: about the range of its values."""
        units = np.empty(self.width)
        ranges = network.ranges()
        for channel in network.channels:
            if place := self.slices.get(channel.name):
                floor = np.multiply(channel.resolution or 0, _RESOLUTIONS_IN_TOLERANCE / TOLERANCE)
                units[place] = np.maximum(_evened(ranges[channel.name]), floor)
        units[units < _LEAST_UNIT] = _UNIT_BEFORE_ANY_CHANGE
        return units


def _evened(ranges: Floats) -> Floats:
    """Ranges that are alike become the same, so that a map or an embedding keeps its geometry."""
    varied = ranges[ranges > 0]
    if not len(varied):
        return ranges
    varied.sort()
    typical = varied[len(varied) // 2]
    evened: Floats = np.where(ranges > 0, np.clip(typical, ranges / 2, ranges * 2), typical)
    return evened
