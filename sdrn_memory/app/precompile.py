"""Compile every kernel into numba's cache, so that a first launch does not wait for it.

`colcon build` and `make` run this. After a plain `pip install`, anyone may:
`python -m sdrn_memory.app.precompile`.
"""

import gc
import logging
import sys
import tempfile
from pathlib import Path

from sdrn_memory.inputs.encoders import registry
from sdrn_memory.memory import Memory, warm_up_queries
from sdrn_memory.networks import MODELS, Channel


def main() -> None:
    # Progress is no fault here, and colcon flags whatever goes to standard error.
    logging.basicConfig(stream=sys.stdout, format="%(message)s")
    gc.freeze()  # With the next line, this spares a sixth of the time.
    gc.set_threshold(500_000, 1000)
    with tempfile.TemporaryDirectory() as folder:
        for name, model in MODELS.items():
            with Memory.open(Path(folder, f"{name}.db"), model([Channel("any", 2)])) as memory:
                memory.warm_up()
    warm_up_queries()
    registry.warm_up()


if __name__ == "__main__":
    main()
