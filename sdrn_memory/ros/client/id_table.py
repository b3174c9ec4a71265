"""A subscriber's copy of what each category id resolves to."""

import threading
from collections import deque
from collections.abc import Callable

from sdrn_memory import msg, srv

BACKLOG = 10_000


class IdTable:
    """Follows `~/grouping`, and fetches the whole state after a gap or a `~/changed` message."""

    def __init__(self, fetch: Callable[[], srv.GetCategories.Response]) -> None:
        self._fetch = fetch
        self._lock = threading.Lock()
        # The callbacks only note things: they run on the thread that `fetch` waits for.
        self._groupings: deque[msg.Grouping] = deque(maxlen=BACKLOG)
        self._changes = 0
        self._changes_fetched = -1
        self._sequence = 0
        self._survivors: dict[int, int] = {}
        self._living: set[int] = set()
        self._next_id = 0

    def on_grouping(self, grouping: msg.Grouping) -> None:
        self._groupings.append(grouping)

    def on_changed(self, _: object) -> None:
        self._changes += 1

    def resolve(self, category: int) -> int:
        with self._lock:
            if self._changes != self._changes_fetched or not self._apply_groupings():
                self._refresh()
            while category in self._survivors:
                category = self._survivors[category]
            return category if category in self._living or category >= self._next_id else -1

    def _apply_groupings(self) -> bool:
        """False if one is missing."""
        while self._groupings:
            grouping = self._groupings.popleft()
            if grouping.sequence > self._sequence + 1:
                return False
            if grouping.sequence > self._sequence:
                self._sequence = grouping.sequence
                self._survivors.update(dict.fromkeys(grouping.absorbed, grouping.survivor))
        return True

    def _refresh(self) -> None:
        changes, self._changes_fetched = self._changes, -1
        self._groupings.clear()
        state = self._fetch()
        self._survivors = dict(zip(state.absorbed, state.survivors, strict=True))
        self._living = {each.id for each in state.categories}
        self._sequence, self._next_id = state.sequence, state.next_id
        self._changes_fetched = changes
