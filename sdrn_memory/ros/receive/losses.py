"""Counting the messages that a full queue or a lossy link dropped."""


class LossCounter:
    """Finds gaps in publishers' sequence numbers.

    Jazzy does not say which publisher sent a message, so each number is taken to continue the
    nearest run below it. That is exact for one publisher, and a lower bound for several.
    """

    def __init__(self) -> None:
        self.lost = 0
        self._publishers: frozenset[bytes] = frozenset()
        self._latest: list[int] = []

    def expect(self, publishers: frozenset[bytes]) -> None:
        """Start afresh when the topic's publishers, given by their ids, have changed."""
        if publishers != self._publishers:
            self._publishers = publishers
            self._latest.clear()

    def saw(self, sequence: int) -> None:
        latest = self._latest
        if sequence - 1 in latest:
            latest[latest.index(sequence - 1)] = sequence
        elif len(latest) < max(1, len(self._publishers)):
            latest.append(sequence)
        elif earlier := [number for number in latest if number < sequence]:
            self.lost += sequence - max(earlier) - 1
            latest[latest.index(max(earlier))] = sequence
        else:
            # Lower than any so far: a publisher that the graph has not shown yet.
            self._latest = [sequence]
