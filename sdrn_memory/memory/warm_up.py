"""Loading the memory's kernels before they are needed."""

import numpy as np

from sdrn_memory.memory import cue, index_kernels, recorder, sequences
from sdrn_memory.networks.jit import bind


def load_kernels() -> None:
    """Compile each kernel, or load it from the cache, for its one signature."""
    i1, i2 = np.zeros(1, np.int64), np.zeros((1, 1), np.int64)
    f1, f2 = np.zeros(1), np.zeros((1, 1))
    s2, s3 = np.zeros((1, 1), np.float32), np.zeros((1, 1, 1), np.float32)
    metric = (i1, f1, f1)
    bind(recorder.record_sample, f1, i2, f2, i1, i2, 0, 0)
    bind(cue.row_distances, f2, f1, *metric)
    bind(index_kernels.place_points, f2, f1, f1, s2)
    bind(index_kernels.split_points, s2, 0, 0, i1, i1)
    bind(index_kernels.encode_leaves, s2, i1, 0, i1, i1, f1, f1)
    bind(index_kernels.rank_leaves, i1, 0, 0, f1, *metric)
    bind(index_kernels.scan_leaves, i1, 0, f1, *metric, f1, i1)
    bind(sequences.warp, i1, s2, i1, i1, s3, f2, f1, f1, 0, f1, i1, f1, i1)
    bind(sequences.end_match, f1, i1, f1, i1)
