"""The stated limits on channels, and the kernels' cache."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from sdrn_memory.core import jit
from sdrn_memory.core.limits import MAX_CHANNELS, MAX_SIZE, MAX_TOTAL_SIZE
from sdrn_memory.networks import Channel, RobustSDRN


@pytest.mark.parametrize("sizes", [[3] * MAX_CHANNELS, [MAX_SIZE, MAX_TOTAL_SIZE - MAX_SIZE]])
def test_a_network_works_at_its_limits(sizes):
    rng = np.random.default_rng(0)
    batch = {f"c{i}": np.tile(rng.random((2, size)), (3, 1)) for i, size in enumerate(sizes)}
    assert RobustSDRN([Channel(name) for name in batch]).learn_many(batch).tolist() == [0, 1] * 3


def test_past_a_limit_the_refusal_states_it():
    with pytest.raises(ValueError, match=str(MAX_CHANNELS)):
        RobustSDRN([Channel(f"c{i}") for i in range(MAX_CHANNELS + 1)])
    with pytest.raises(ValueError, match=str(MAX_SIZE)):
        Channel("x", MAX_SIZE + 1)
    net = RobustSDRN([Channel(name) for name in "abc"])
    with pytest.raises(ValueError, match=str(MAX_SIZE)):
        net.learn_one({"a": np.zeros(MAX_SIZE + 1)})
    with pytest.raises(ValueError, match=str(MAX_TOTAL_SIZE)):
        net.learn_one(dict.fromkeys("abc", np.zeros(MAX_SIZE)))
    assert net.samples == 0
    assert not net.slices


@pytest.mark.parametrize(("home_is_writable", "hits"), [(True, ["0", "1"]), (False, ["0", "0"])])
def test_kernels_are_cached_from_a_read_only_install(tmp_path, home_is_writable, hits):
    install, home = tmp_path / "install", tmp_path / "home"
    install.mkdir()
    shutil.copy(Path(jit.__file__), install)
    (install / "double.py").write_text(
        "from jit import lean_kernel\n@lean_kernel\ndef double(x):\n    return 2 * x\n"
    )
    # A file in a folder's place stops even root from writing there.
    (install / "__pycache__").touch()
    home.mkdir() if home_is_writable else home.touch()
    env = os.environ | {"HOME": str(home), "XDG_CACHE_HOME": str(home / "cache")}
    env.pop("NUMBA_CACHE_DIR", None)
    code = "from double import double; print(double(4), len(double.stats.cache_hits))"
    for expected in hits:
        output = subprocess.check_output([sys.executable, "-c", code], cwd=install, env=env)
        assert output.decode().split() == ["8", expected]


def test_a_cached_kernel_follows_a_constant_that_it_imports(tmp_path):
    shutil.copy(Path(jit.__file__), tmp_path)
    (tmp_path / "width.py").write_text(
        "from jit import lean_kernel\nfrom columns import COUNT\n"
        "@lean_kernel\ndef width():\n    return COUNT\n"
    )
    code = "from width import width; print(width(), len(width.stats.cache_hits))"
    for count, hits in [("3", "0"), ("3", "1"), ("40", "0")]:
        (tmp_path / "columns.py").write_text(f"COUNT = {count}\n")
        output = subprocess.check_output([sys.executable, "-B", "-c", code], cwd=tmp_path)
        assert output.decode().split() == [count, hits]
