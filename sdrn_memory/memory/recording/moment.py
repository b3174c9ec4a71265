"""What a query takes from the state in RAM."""

from dataclasses import dataclass
from typing import Any

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.memory.recording.attachments import Attachment
from sdrn_memory.memory.recording.columns import Columns
from sdrn_memory.memory.recording.journal import Unsaved
from sdrn_memory.memory.storage.store import Facts
from sdrn_memory.networks import Channel
from sdrn_memory.networks.filing import Filing


@dataclass(frozen=True, slots=True)
class Moment:
    """One instant of the state in RAM, which later samples leave alone.

    Attributes:
        filing: Which category each cell and each old id is in.
        history: The unsaved rows of it.
        passing: The latest events that were seen while not learning; the last is in progress.
        generation: Rises whenever stored events are removed or rewritten.
        derived: What queries have made of this file, such as caches.
    """

    model: str
    channels: tuple[Channel, ...]
    columns: Columns
    units: Floats
    filing: Filing
    labels: dict[int, str]
    facts: Facts
    robot: str
    history: list[tuple[int, ...]]
    unsaved: Unsaved
    attachments: tuple[Attachment, ...]
    passing: list[Ints]
    generation: int
    derived: dict[str, Any]
