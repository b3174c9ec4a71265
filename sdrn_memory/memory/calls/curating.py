"""The calls that change what was learned."""

import warnings
from collections.abc import Iterable, Mapping

from sdrn_memory.core import checks
from sdrn_memory.memory.calls.base import Calls
from sdrn_memory.memory.fleet.reframe import reframe
from sdrn_memory.memory.recall.filters import Filters, listed
from sdrn_memory.memory.storage import files
from sdrn_memory.memory.upkeep import forgetting
from sdrn_memory.networks import Network, Regrouping, Split


class Curating(Calls):
    """Naming, regrouping, forgetting and moving."""

    def set_label(self, category: int | None = None, label: str | None = None) -> int:
        """Name a category, by default the present one, and give its id. "" removes the name.

        Differently named categories never merge.
        """
        if isinstance(category, str) and label is None:
            category, label = None, category
        label = checks.text("label", label)
        with self._changing() as live:
            return live.set_label(category, label)

    def split(self, category: int) -> int:
        """Divide a category in two, and give the new part's id. Past events follow their part."""

        def divide(network: Network) -> Regrouping:
            return Regrouping((), (Split(network.resolve(category), network.split(category)),))

        with self._changing() as live:
            return live.regroup(divide).splits[0].child

    def forget(
        self,
        categories: Iterable[int] | int | None = None,
        episode: int | None = None,
        since: int | None = None,
        until: int | None = None,
    ) -> int:
        """Remove for good the events that pass all the given filters; give their number.

        The network unlearns them. With `categories` alone, those categories go too. Without any
        filter, ValueError.
        """
        ids = None if categories is None else listed(categories)
        if (episode, since, until) == (None, None, None) and not ids:
            raise ValueError("forget needs categories, an episode or a time; it never removes all")
        filters = Filters(categories=ids, episode=episode, since=since, until=until)
        with self._changing() as live, self._file.working():
            removed = forgetting.forget(live, self._file.writing()[0], self._file.view, filters)
        if kept := sorted(
            each.stem for each in self.path.parent.iterdir() if files.is_automatic(each)
        ):
            warnings.warn(
                f"these snapshots may still hold what was forgotten: {', '.join(kept)}",
                stacklevel=2,
            )
        return removed

    def tune(
        self, vigilance: float | None = None, weights: Mapping[str, float] | None = None
    ) -> None:
        """Change the vigilance or some channels' weights. A read-only file does not keep it."""
        with self._announcing() as live:
            live.regroup(lambda network: network.tune(vigilance, weights))

    def reframe(
        self,
        x: float = 0.0,
        y: float = 0.0,
        yaw: float = 0.0,
        *,
        map: int | None = None,
        onto: int | None = None,
    ) -> str:
        """Turn a map (by default the present one) about its origin, and then shift it.

        Its events, places and labels move, into the map `onto` if that is given. Gives the name of
        the snapshot that keeps the old file.
        """
        with self._changing(), self._file.working():
            return reframe(self._file, x, y, yaw, map, onto)
