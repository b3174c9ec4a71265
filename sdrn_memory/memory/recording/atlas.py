"""A memory's maps, and the robot's last position in each."""

import secrets
from dataclasses import replace

import numpy as np

from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.checks import integer
from sdrn_memory.memory.records import Map
from sdrn_memory.networks import Channel, Network
from sdrn_memory.networks.packing import Sample

_LEAST_MOVE = 0.05  # m
_RESOLUTIONS_IN_A_MOVE = 3


def new_origin() -> int:
    """A number that no other map or writer has."""
    return 1 + secrets.randbits(62)


class Atlas:
    """Keeps the network's `map`. `positions` are the last values of each place channel there."""

    def __init__(self, network: Network, maps: tuple[Map, ...], present: int, robot: str) -> None:
        self._network, self._maps, self._robot = network, list(maps), robot
        if not maps[0].origin:
            self._maps[0] = replace(maps[0], origin=new_origin())
        if len(maps) == 1 and not network.samples:
            self._maps[0] = replace(self._maps[0], robot=robot)
        self._channels: tuple[Channel, ...] = ()
        self._places: list[tuple[str, slice]] = []
        self.positions = dict(maps[present].positions)
        network.map = present

    def maps(self) -> tuple[Map, ...]:
        """All of them as they are now. A map's id is its index."""
        present = self._network.map
        self._maps[present] = replace(self._maps[present], positions=dict(self.positions))
        return tuple(self._maps)

    def add(self, frame: str) -> int:
        """Make a map and give its id. The first one takes the frame if it is still unused."""
        if len(self._maps) == 1 and not self._maps[0].frame and not self.positions:
            self._maps[0] = replace(self._maps[0], frame=frame)
        else:
            self._maps.append(Map(len(self._maps), frame, self._robot, {}, new_origin()))
        return len(self._maps) - 1

    def checked(self, key: int) -> int:
        """The id of a map, or a ValueError."""
        return integer("a map's id", key, 0, len(self._maps) - 1)

    def enter(self, key: int) -> None:
        """Put the samples to come in this map."""
        self.positions = dict(self.maps()[key].positions)
        self._network.map = key

    def clear(self, key: int) -> None:
        """Forget the last position in a map."""
        self._maps[key] = replace(self._maps[key], positions={})
        if key == self._network.map:
            self.positions = {}

    def rename(self, channel: str, name: str) -> None:
        """Follow a channel's change of name."""
        self._maps = [
            replace(
                each, positions={name if k == channel else k: v for k, v in each.positions.items()}
            )
            for each in self.maps()
        ]
        self.positions = dict(self._maps[self._network.map].positions)

    def follow(self, sample: Sample) -> None:
        """Take the places of the sample that the network was last given."""
        network = self._network
        if network.channels is not self._channels:
            self._channels = network.channels
            self._places = [(c.name, network.slices[c.name]) for c in network.channels if c.axes]
        for name, part in self._places:
            if sample.get(name) is not None:
                self.positions[name] = network.packed[part].copy()

    def has_left(self, earlier: dict[str, Floats]) -> bool:
        """Whether the robot has moved or turned since it was at these positions."""
        for channel in self._channels:
            if channel.axes and (now := self.positions.get(channel.name)) is not None:
                least = np.multiply(channel.resolution or 0, _RESOLUTIONS_IN_A_MOVE)
                moved = np.abs(now - earlier.get(channel.name, np.inf))
                if (moved > np.maximum(least, _LEAST_MOVE)).any():
                    return True
        return False
