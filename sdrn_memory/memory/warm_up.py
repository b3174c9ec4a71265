"""Compiling the kernels, or loading them from the cache, before they are needed.

Unlike running a kernel, that holds the GIL. Each has one signature, which is given here.
"""

import numpy as np

from sdrn_memory.core.jit import bind
from sdrn_memory.memory.recall import index_kernels, sequences
from sdrn_memory.networks.hierarchy import dendrogram

# Integers, floats and singles of 1, 2 or 3 dimensions.
_I1 = np.zeros(1, np.int64)
_F1, _F2 = np.zeros(1), np.zeros((1, 1))
_S2, _S3 = np.zeros((1, 1), np.float32), np.zeros((1, 1, 1), np.float32)


def warm_up_queries() -> None:
    """The kernels of recall and of the dendrogram, so that no query delays a sample for them."""
    index_kernels.warm_up()
    bind(sequences.warp, _I1, _S2, _I1, _I1, _S3, _F2, _F1, _F1, 0, _F1, _I1, _F1, _I1)
    bind(sequences.end_match, _F1, _I1, _F1, _I1)
    dendrogram.warm_up()
