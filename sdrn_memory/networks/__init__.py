"""Online clustering of multi-channel samples. Needs only NumPy, SciPy and numba."""

from .channels import Channel
from .network import Network
from .results import Categories, Grouping, State, Step
from .sdrn import SDRN

MODELS: dict[str, type[Network]] = {model.model: model for model in (SDRN,)}

__all__ = ["MODELS", "SDRN", "Categories", "Channel", "Grouping", "Network", "State", "Step"]
