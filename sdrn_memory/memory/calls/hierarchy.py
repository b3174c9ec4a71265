"""A memory's dendrogram, which is built again only when what it rests on has changed."""

import hashlib
from typing import NamedTuple

from sdrn_memory.memory.file import MemoryFile
from sdrn_memory.networks import Network, RobustSDRN
from sdrn_memory.networks.filing import Filing
from sdrn_memory.networks.hierarchy.dendrogram import Dendrogram


class Hierarchy(NamedTuple):
    """A tree, what ids meant at its instant, and two ways to tell that it is still the same."""

    tree: Dendrogram
    filing: Filing
    instant: tuple[object, ...]
    digest: bytes


def hierarchy_of(file: MemoryFile, kept: Hierarchy | None) -> Hierarchy:
    """The present one, with as much of the kept one as still holds."""
    with file.live.paused() as network:
        counts = file.live.generation, network.samples, network.revision, network.next_id
        instant = (*counts, network.channels, network.vigilance)
    if kept and kept.instant == instant:
        return kept
    digest = _digest(network := file.copy_network())
    tree = kept.tree if kept and kept.digest == digest else network.dendrogram()
    return Hierarchy(tree, network.filing(), instant, digest)


def _digest(network: Network) -> bytes:
    cells, digest = network.cells(), hashlib.sha256(repr(network.channels).encode())
    # A robust cell counts once, so a familiar sample changes nothing. Other models' boxes grow.
    counts = cells.counts[: 0 if isinstance(network, RobustSDRN) else None]
    values = (*cells.values.values(), *network.ranges().values())
    for part in (cells.categories, cells.maps, counts, *values):
        digest.update(part.tobytes())
    return digest.digest()
