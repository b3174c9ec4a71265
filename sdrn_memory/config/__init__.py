"""The settings, declared once for the node, the command line and the manual."""

from sdrn_memory.config.declaration import Declaration
from sdrn_memory.config.settings import Settings

__all__ = ["Declaration", "Settings"]
