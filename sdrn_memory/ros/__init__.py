"""The ROS 2 side: the node, its services, and a client for them."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sdrn_memory.ros.client.client import MemoryClient

__all__ = ["MemoryClient"]


def __getattr__(name: str) -> Any:
    # On demand, so that the node's signal handlers are in place before the slow imports.
    if name != "MemoryClient":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from sdrn_memory.ros.client.client import MemoryClient

    return MemoryClient
