"""Events, episodes, recall and the file that keeps them."""

from sdrn_memory.core.errors import (
    AlreadyExistsError,
    DamagedError,
    ForeignError,
    LockedError,
    MismatchError,
    NewerFormatError,
    NotFoundError,
    ReadOnlyError,
    StorageError,
    UnreadableError,
)
from sdrn_memory.core.limits import MAX_CUE_LENGTH, MAX_RESULTS
from sdrn_memory.memory.directory import MemoryDirectory, rewriting
from sdrn_memory.memory.memory import DEFAULT_EPISODE_GAP, Memory
from sdrn_memory.memory.recall.answers import Change, Location
from sdrn_memory.memory.recall.filters import Filters
from sdrn_memory.memory.records import (
    Episode,
    EpisodeHit,
    Event,
    EventTable,
    History,
    Hit,
    Info,
    Map,
    MergeReport,
    Snapshot,
    Status,
)
from sdrn_memory.memory.warm_up import warm_up_queries

__all__ = [
    "DEFAULT_EPISODE_GAP",
    "MAX_CUE_LENGTH",
    "MAX_RESULTS",
    "AlreadyExistsError",
    "Change",
    "DamagedError",
    "Episode",
    "EpisodeHit",
    "Event",
    "EventTable",
    "Filters",
    "ForeignError",
    "History",
    "Hit",
    "Info",
    "Location",
    "LockedError",
    "Map",
    "Memory",
    "MemoryDirectory",
    "MergeReport",
    "MismatchError",
    "NewerFormatError",
    "NotFoundError",
    "ReadOnlyError",
    "Snapshot",
    "Status",
    "StorageError",
    "UnreadableError",
    "rewriting",
    "warm_up_queries",
]
