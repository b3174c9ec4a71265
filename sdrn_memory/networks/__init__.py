"""Online clustering of multi-channel samples. Needs only NumPy, SciPy and numba."""

from .channels import Channel
from .dendrogram import Dendrogram
from .network import Network
from .quadratic import QuadraticART
from .results import Categories, Grouping, State, Step
from .robust import RobustSDRN
from .sdrn import SDRN

MODELS: dict[str, type[Network]] = {
    model.model: model for model in (RobustSDRN, SDRN, QuadraticART)
}

__all__ = [
    "MODELS",
    "SDRN",
    "Categories",
    "Channel",
    "Dendrogram",
    "Grouping",
    "Network",
    "QuadraticART",
    "RobustSDRN",
    "State",
    "Step",
]
