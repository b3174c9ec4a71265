"""The part of a memory that is in RAM."""

from sdrn_memory.memory.recording.live.curating import LiveCurating
from sdrn_memory.memory.recording.live.samples import LiveSamples


class Live(LiveSamples, LiveCurating):
    """Each base has one job, and all share the state and the lock of `LiveState`."""
