"""What all of a memory's calls share."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from sdrn_memory.memory.calls.hierarchy import Hierarchy
from sdrn_memory.memory.calls.listeners import Listeners
from sdrn_memory.memory.file import MemoryFile
from sdrn_memory.memory.recall.questions import Questions
from sdrn_memory.memory.recording.live import Live
from sdrn_memory.memory.records import Event
from sdrn_memory.networks import Regrouping


class Calls:
    """Holds the open file, and tells the listeners what a call did."""

    def __init__(self, file: MemoryFile) -> None:
        self._file, self._live = file, file.live
        self._listeners = Listeners()
        self._hierarchy: Hierarchy | None = None
        self._questions = Questions(file.view)

    @property
    def path(self) -> Path:
        """The file."""
        return self._file.path

    @property
    def read_only(self) -> bool:
        """Whether the file is left as it is."""
        return self._file.writer is None

    @property
    def on_event(self) -> Callable[[Event], None] | None:
        """Called with each event that has ended, in the thread that ended it.

        What it raises is logged and shown by `status`, and is never taken for the caller's fault.
        """
        return self._listeners.on_event

    @on_event.setter
    def on_event(self, callback: Callable[[Event], None] | None) -> None:
        self.on_event_while(lambda: callback, callback)

    def on_event_while(
        self, is_wanted: Callable[[], object], callback: Callable[[Event], None] | None
    ) -> None:
        """Set `on_event`, but spare making an event whenever `is_wanted()` is false."""
        self._listeners.on_event, self._live.wants_events = callback, is_wanted

    def on_regroup(self, callback: Callable[[Regrouping], None]) -> None:
        """Likewise call this with the splits and groupings that come from a call, not a sample."""
        self._listeners.on_regroup.append(callback)

    @contextmanager
    def _announcing(self) -> Iterator[Live]:
        """For a change that a read-only memory may make too. Listeners hear of it afterwards."""
        try:
            yield self._live
        finally:
            self._listeners.tell(self._live.take_news())

    def _changing(self) -> AbstractContextManager[Live]:
        self._file.writing()
        return self._announcing()
