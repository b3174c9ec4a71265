"""The callbacks that hear of events and regroupings."""

import logging
from collections.abc import Callable, Iterable
from typing import Any

from sdrn_memory.memory.records import Event
from sdrn_memory.networks import Regrouping

logger = logging.getLogger(__name__)


class Listeners:
    """What a listener raises is no fault of the call that made the news: it goes in `error`."""

    def __init__(self) -> None:
        self.on_event: Callable[[Event], None] | None = None
        self.on_regroup: list[Callable[[Regrouping], None]] = []
        self.error = ""

    def tell(self, news: Iterable[Event | Regrouping]) -> None:
        """Call them, while no lock is held."""
        for item in news:
            wanting: list[Any] = [self.on_event] if isinstance(item, Event) else self.on_regroup
            for listener in filter(None, wanting):
                try:
                    listener(item)
                except Exception as error:
                    before, self.error = self.error, f"a listener raised {error!r}"
                    if self.error != before:
                        logger.exception("a listener failed; the memory goes on")
                else:
                    self.error = ""
