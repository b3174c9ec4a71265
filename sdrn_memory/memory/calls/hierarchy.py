"""A memory's dendrogram, which is built again only when what it rests on has changed."""

import copy
import hashlib

from sdrn_memory.networks import Network, RobustSDRN
from sdrn_memory.networks.hierarchy.dendrogram import Dendrogram


class LatestDendrogram:
    """Keeps the last one. Any thread may ask."""

    def __init__(self) -> None:
        self._kept: tuple[bytes, Dendrogram] | None = None

    def of(self, network: Network) -> Dendrogram:
        """The tree of a network that does not learn meanwhile."""
        key, kept = _digest(network), self._kept
        if not kept or kept[0] != key:
            kept = self._kept = key, network.dendrogram()
        return copy.deepcopy(kept[1])


def _digest(network: Network) -> bytes:
    cells, digest = network.cells(), hashlib.sha256(repr(network.channels).encode())
    # A robust cell counts once, so a familiar sample changes nothing. Other models' boxes grow.
    counts = cells.counts[: 0 if isinstance(network, RobustSDRN) else None]
    values = (*cells.values.values(), *network.ranges().values())
    for part in (cells.categories, cells.maps, counts, *values):
        digest.update(part.tobytes())
    return digest.digest()
