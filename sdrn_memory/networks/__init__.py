"""Online clustering of multi-channel samples. Needs only NumPy, SciPy and numba."""

from .channels import Channel
from .dendrogram import Dendrogram
from .network import Network
from .quadratic import QuadraticART
from .results import Categories, Grouping, State, Step
from .sdrn import SDRN

MODELS: dict[str, type[Network]] = {model.model: model for model in (SDRN, QuadraticART)}

__all__ = [
    "MODELS",
    "SDRN",
    "Categories",
    "Channel",
    "Dendrogram",
    "Grouping",
    "Network",
    "QuadraticART",
    "State",
    "Step",
]
