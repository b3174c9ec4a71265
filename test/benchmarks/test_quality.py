"""The default network keeps its quality on the public streams."""

from functools import partial

import numpy as np
import pytest

from sdrn_memory.networks import RobustSDRN


def test_the_default_setting_agrees_with_the_true_classes(data_dir):
    for peer in ("sklearn", "river", "artlib"):
        pytest.importorskip(peer, reason="the benchmark's peers are not installed")
    from benchmarks import quality

    method = partial(quality.second_pass, RobustSDRN)
    streams = [quality.load(data_dir, name) for name in quality.TUNING]
    ami, ari, _ = np.mean([quality.measure(method, stream, 3) for stream in streams], axis=0)
    assert ami >= 0.74
    assert ari >= 0.62
