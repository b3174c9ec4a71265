"""When changes should be saved, and how far learning may run ahead of the file."""

import time
from collections.abc import Callable

from sdrn_memory.memory.storage.store import RESERVED_IDS

MAX_BACKLOG_BYTES = 16 << 20

# While the robot is parked, only counts and means change, and they wait this long to be saved.
_PARKED_SECONDS = 30.0
_SECONDS_UNTIL_PARKED = 2.0


class Pacing:
    """Times are by the monotonic clock.

    Attributes:
        has_room: Whether another sample can be learned before the file has caught up.
        changed_at: When the oldest change that no batch has taken was made.
        on_change, on_backlog: Called when there is something to save, and when there is much.
    """

    def __init__(self) -> None:
        self.most_backlog_bytes = MAX_BACKLOG_BYTES
        self.on_change: Callable[[], None] = lambda: None
        self.on_backlog: Callable[[], None] = lambda: None
        self.changed_at: float | None = None
        self._batch_at = 0.0
        self.start_afresh()

    def start_afresh(self) -> None:
        """Learn nothing until a batch is saved: before that, a crash would leave no trace."""
        self._allowance = self._allowance_at_batch = 0
        self.has_room = False
        self.touch()

    def count_sample(self) -> None:
        """Note that a sample was learned."""
        self._allowance -= 1
        if not self._allowance:
            self.has_room = False
        if self.changed_at is None:
            self.note_change()

    def note_change(self) -> None:
        """There is something to save, which can wait if the robot is parked."""
        if self.changed_at is None:
            self.changed_at = time.monotonic()
            self.on_change()

    def touch(self) -> None:
        """There is something to save soon."""
        self._active_at = time.monotonic()
        self.note_change()

    def note_backlog(self, nbytes: int) -> None:
        """So much is waiting."""
        self.has_room = self._allowance > 0 and nbytes < self.most_backlog_bytes
        if nbytes > self.most_backlog_bytes // 4:
            self.on_backlog()

    def is_due(self) -> bool:
        """Whether the changes should be saved now."""
        is_active = self._batch_at < self._active_at + _SECONDS_UNTIL_PARKED
        return is_active or time.monotonic() > self._batch_at + _PARKED_SECONDS

    def note_batch(self, *, whole: bool) -> None:
        """A batch was taken, of the `whole` of the changes or without the events."""
        self._batch_at, self._allowance_at_batch = time.monotonic(), self._allowance
        if whole:
            self.changed_at = None

    def note_saved(self) -> None:
        """That batch is on disk."""
        self._allowance += RESERVED_IDS - self._allowance_at_batch
