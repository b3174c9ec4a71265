"""The calls that change nothing."""

import copy
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.checks import integer
from sdrn_memory.core.limits import LATEST
from sdrn_memory.memory.calls.base import Calls
from sdrn_memory.memory.calls.hierarchy import hierarchy_of
from sdrn_memory.memory.recall.filters import listed
from sdrn_memory.memory.recall.places import trail
from sdrn_memory.memory.recall.questions import Questions
from sdrn_memory.memory.records import Event, History, Info, Map, Status
from sdrn_memory.memory.storage import attachments, files
from sdrn_memory.networks import Network
from sdrn_memory.networks.hierarchy.dendrogram import Dendrogram

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")


def _asking(
    question: Callable[Concatenate[Questions, Arguments], Answer],
) -> Callable[Concatenate["Asking", Arguments], Answer]:
    """A method that hands its call to the memory's `Questions`."""

    @wraps(question)
    def ask(self: "Asking", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Answer:
        return question(self._questions, *args, **kwargs)

    return ask


class Asking(Calls):
    """Questions about the events and the network."""

    recall = _asking(Questions.recall)
    recall_episodes = _asking(Questions.recall_episodes)
    outcomes = _asking(Questions.outcomes)
    locate = _asking(Questions.locate)
    revisit = _asking(Questions.revisit)
    changes = _asking(Questions.changes)
    watch_changes = _asking(Questions.watch_changes)
    next_categories = _asking(Questions.next_categories)
    events = _asking(Questions.events)
    event_tables = _asking(Questions.event_tables)
    episodes = _asking(Questions.episodes)
    episode = _asking(Questions.episode)

    @property
    def network(self) -> Network:
        """The network. While another thread observes, use `locked` or `network_copy`."""
        return self._live.network

    @property
    def grouping_count(self) -> int:
        """How many groupings and splits there have been."""
        return self._live.groupings

    @property
    def layouts(self) -> dict[str, dict[str, Any]]:
        """What `set_layout` was told about each channel."""
        return copy.deepcopy(self._live.facts().layouts)

    @property
    def recordings(self) -> dict[str, Any]:
        """What `add_recording` was told, by digest."""
        return copy.deepcopy(self._live.facts().recordings)

    @property
    def map(self) -> int:
        """The id of the map that samples are put in."""
        return self.network.map

    def maps(self) -> list[Map]:
        """Every map, by rising id."""
        return list(self._live.facts().maps)

    def last_position(self, channel: str) -> Floats | None:
        """A place channel's last values in the present map, also from before a restart."""
        facts = self._live.facts()
        values = facts.maps[facts.map].positions.get(channel)
        return None if values is None else values.copy()

    def present_event(self) -> Event | None:
        """The last that the robot lived through, also before a restart or a merge."""
        with self._file.view() as view:
            return next(iter(trail.events(view, trail.present(view))), None)

    def picture(self, event_id: int, channel: str | None = None) -> bytes | None:
        """An event's JPEG from a camera, by default the first; None if it has none."""
        event_id = integer("an event's id", event_id, 0, LATEST)
        with self._file.view() as view:
            return attachments.picture(view.db, view.attachments, event_id, channel)

    def locked(self) -> AbstractContextManager[Network]:
        """The network, to be read while no sample is learned. Be quick, and change nothing."""
        return self._live.paused()

    def network_copy(self) -> Network:
        """The network as it is now, for work that takes long."""
        return self._file.copy_network()

    def dendrogram(self) -> Dendrogram:
        """A tree over the categories. It is built again only once they have changed."""
        self._hierarchy = hierarchy = hierarchy_of(self._file, self._hierarchy)
        return copy.deepcopy(hierarchy.tree)

    def widen(self, categories: Iterable[int] | int, group_count: int | None = None) -> list[int]:
        """Every category that shares a group of the hierarchy with one of these.

        The dendrogram is cut into `group_count` groups, or by default where it chooses.
        """
        self._hierarchy = hierarchy = hierarchy_of(self._file, self._hierarchy)
        survivors = [hierarchy.filing.resolve(category) for category in listed(categories)]
        groups = hierarchy.tree.cut(group_count)
        wanted = {groups[category] for category in survivors if category in groups}
        return [category for category, group in groups.items() if group in wanted]

    def history(self) -> History:
        """When categories were lately born, split, grouped or forgotten."""
        with self._file.view() as view:
            return view.history()

    def info(self) -> Info:
        """The totals."""
        with self._file.view() as view:
            events, episodes, start, end = view.totals()
        return Info(
            path=str(self.path),
            format=self._file.format,
            model=view.model,
            channels={channel.name: channel.size for channel in view.channels},
            samples=view.counters.samples,
            categories=view.counters.categories,
            groupings=view.counters.groupings,
            events=events,
            episodes=episodes,
            start=start,
            end=end,
            bytes=files.size_on_disk(self.path),
            maps=view.maps,
        )

    def status(self) -> Status:
        """The state of the store."""
        return self._file.status(self._listeners.error)
