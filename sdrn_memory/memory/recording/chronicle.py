"""The births, splits, groupings and ends of categories, as rows of `History`'s fields."""

from collections.abc import Iterable

from sdrn_memory.memory.records import History
from sdrn_memory.networks import Network, Regrouping, Step


class Chronicle:
    """Follows a network's categories.

    Attributes:
        unsaved: The rows that the file does not have yet.
        saved: How many it has been given.
        groupings: The number of groupings and splits so far.
    """

    def __init__(self, network: Network, saved: int, groupings: int) -> None:
        self.unsaved: list[tuple[int, ...]] = []
        self.saved, self.groupings = saved, groupings
        self._network, self._next_id = network, network.next_id
        if not saved:  # It may have learned before it was given a memory.
            self._add(0, network.categories(()).ids.tolist(), History.BORN)

    def note(self, stamp: int, change: Step | Regrouping) -> None:
        """Enter what the network has just done."""
        parents = {split.child: split.parent for split in change.splits}
        # A category that was grouped at its birth is known only by having been issued.
        for category in range(self._next_id, self._network.next_id):
            self._add(stamp, [category], History.BORN, parents.get(category, -1))
        self._next_id = self._network.next_id
        for survivor, absorbed in change.groupings:
            self._add(stamp, absorbed, survivor)
        self.groupings += len(change.splits) + len(change.groupings)

    def note_forgotten(self, stamp: int, categories: Iterable[int]) -> None:
        """Enter the end of categories."""
        self._add(stamp, categories, History.FORGOTTEN)

    def let_go(self, count: int) -> None:
        """The file has been given so many more rows."""
        del self.unsaved[:count]
        self.saved += count

    def _add(self, stamp: int, categories: Iterable[int], into: int, parent: int = -1) -> None:
        samples = self._network.samples
        self.unsaved += [(samples, stamp, category, into, parent) for category in categories]
