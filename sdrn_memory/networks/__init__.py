"""Online clustering of multi-channel samples. Needs only NumPy, SciPy and numba."""

from sdrn_memory.core.channel import Channel
from sdrn_memory.networks.hierarchy.dendrogram import Dendrogram
from sdrn_memory.networks.network import Network
from sdrn_memory.networks.quadratic.network import QuadraticART
from sdrn_memory.networks.results import Categories, Cells, Grouping, Regrouping, Split, State, Step
from sdrn_memory.networks.robust.network import RobustSDRN
from sdrn_memory.networks.sdrn.network import SDRN

MODELS: dict[str, type[Network]] = {
    model.model: model for model in (RobustSDRN, SDRN, QuadraticART)
}

__all__ = [
    "MODELS",
    "SDRN",
    "Categories",
    "Cells",
    "Channel",
    "Dendrogram",
    "Grouping",
    "Network",
    "QuadraticART",
    "Regrouping",
    "RobustSDRN",
    "Split",
    "State",
    "Step",
]
