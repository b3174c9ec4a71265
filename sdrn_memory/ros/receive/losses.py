"""Counting the messages that a full queue or a lossy link dropped."""

from collections.abc import Sequence

from sdrn_memory.ros.compat import MessageInfo


class LossCounter:
    """Counts what was lost before it could be taken from DDS.

    With sequence numbers it finds their gaps. Jazzy does not say which publisher sent a message,
    so each number is taken to continue the nearest run below it: exact for one publisher, and a
    lower bound for several. Cyclone DDS and Humble give no numbers, and no DDS reports what a full
    queue overwrote; that is then estimated from the gap in the times of sending.
    """

    def __init__(self) -> None:
        self._missing = self._overwritten = 0
        self._publishers: frozenset[bytes] = frozenset()
        self._latest: list[int] = []
        self._last_sent = 0

    def total(self, reported: int) -> int:
        """`reported` is the middleware's own count of messages lost on the way."""
        return max(self._missing, reported + self._overwritten)

    def expect(self, publishers: frozenset[bytes]) -> None:
        """Start afresh when the topic's publishers, given by their ids, have changed."""
        if publishers != self._publishers:
            self._publishers = publishers
            self._latest.clear()

    def took(self, infos: Sequence[MessageInfo], was_full: bool) -> None:
        first, last = infos[0]["source_timestamp"], infos[-1]["source_timestamp"]
        if infos[0].get("publication_sequence_number") is not None:
            for info in infos:
                self._saw(info["publication_sequence_number"])
        elif was_full and 0 < self._last_sent < first < last:
            periods = (first - self._last_sent) * (len(infos) - 1) / (last - first)
            self._overwritten += max(0, round(periods) - 1)
        self._last_sent = last

    def _saw(self, sequence: int) -> None:
        latest = self._latest
        if sequence - 1 in latest:
            latest[latest.index(sequence - 1)] = sequence
        elif len(latest) < max(1, len(self._publishers)):
            latest.append(sequence)
        elif earlier := [number for number in latest if number < sequence]:
            self._missing += sequence - max(earlier) - 1
            latest[latest.index(max(earlier))] = sequence
        else:
            # Lower than any so far: a publisher that the graph has not shown yet.
            self._latest = [sequence]
