"""After `warm_up`, no sample waits for a compiler."""

import subprocess
import sys
from pathlib import Path

SCRIPT = """
import sys
import numpy as np
from network_rig import CORRIDORS, blobs, patrol
from sdrn_memory.networks import Channel, RobustSDRN

def signatures():
    modules = [module for name, module in sys.modules.items() if name.startswith("sdrn_memory")]
    kernels = [each for module in modules for each in vars(module).values()]
    return {(each.__name__, s) for each in kernels for s in getattr(each, "signatures", ())}

RobustSDRN([Channel("x")]).warm_up()
ready = signatures()
places = RobustSDRN([Channel("pose", kind="place"), Channel("scan"), Channel("look")])
places.learn_many(patrol(CORRIDORS, 0))
clusters = RobustSDRN([Channel("x")])
clusters.learn_many({"x": np.vstack([np.full((3, 8), 1e6), blobs(6, 8, 1500, spread=0.2)[0]])})
print(len(ready), sorted(name for name, _ in signatures() - ready))
"""


def test_the_default_network_loads_no_further_kernel():
    path = f"import sys; sys.path.append({str(Path(__file__).parents[1])!r})"
    done = subprocess.run(
        [sys.executable, "-c", path + SCRIPT], capture_output=True, text=True, check=True
    )
    ready, late = done.stdout.split(maxsplit=1)
    assert int(ready) > 2
    assert late.strip() == "[]"
