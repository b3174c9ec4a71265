"""Compiling the kernels, or loading them from the cache, before they are needed.

Unlike running a kernel, that holds the GIL. Each has one signature.
"""

from sdrn_memory.memory.recall import cue
from sdrn_memory.memory.recall.index import forest
from sdrn_memory.memory.recall.scans import differences, matching
from sdrn_memory.memory.recall.sequences import warping
from sdrn_memory.networks.hierarchy import dendrogram


def warm_up_queries() -> None:
    """The kernels of recall and of the dendrogram, so that no query delays a sample for them."""
    forest.kernel()
    cue.warm_up()
    warping.warm_up()
    matching.warm_up()
    differences.warm_up()
    dendrogram.warm_up()
