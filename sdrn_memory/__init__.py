"""Perception memory and multimodal recall for robots."""

import sys
from importlib import import_module
from pathlib import Path
from pkgutil import extend_path
from typing import TYPE_CHECKING, Any

# The generated `msg` and `srv` packages are installed apart from an editable source tree.
__path__ = extend_path(__path__, __name__)
# The libraries that `colcon build` fetched because the system lacks them.
for _folder in __path__:
    sys.path[:0] = map(str, Path(f"{_folder}.libs").glob("lib/python*/site-packages"))

if TYPE_CHECKING:
    from sdrn_memory.memory import Memory
    from sdrn_memory.networks import SDRN, Channel, QuadraticART, RobustSDRN

__all__ = ["SDRN", "Channel", "Memory", "QuadraticART", "RobustSDRN"]


def __getattr__(name: str) -> Any:
    # On demand, so that importing a message type or asking for --help does not load numba.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    layer = "memory" if name == "Memory" else "networks"
    return getattr(import_module(f"{__name__}.{layer}"), name)
