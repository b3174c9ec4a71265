"""The node's services as Python calls."""

import threading
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import rclpy
from numpy.typing import ArrayLike
from rclpy.context import Context
from rclpy.executors import ExternalShutdownException, SingleThreadedExecutor
from rclpy.node import Node
from std_msgs.msg import String

from sdrn_memory import msg, srv
from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.checks import integer, positive, stamp, text
from sdrn_memory.core.limits import LATEST
from sdrn_memory.memory import EpisodeHit, Hit
from sdrn_memory.ros.client.id_table import IdTable
from sdrn_memory.ros.interface import codes, convert
from sdrn_memory.ros.interface.service_names import SERVICES
from sdrn_memory.ros.node.workers import interrupt
from sdrn_memory.ros.publish.outputs import GROUPINGS_KEPT
from sdrn_memory.ros.receive import qos

UINT32_MAX = 2**32 - 1


@dataclass(frozen=True)
class CategoryInfo:
    """A living category: its label or "", its samples, and its centre in each channel."""

    label: str
    count: int
    centre: dict[str, Floats]


@dataclass(frozen=True)
class Hierarchy:
    """Each category's group, in the order of the leaves of `linkage`, a SciPy linkage matrix."""

    groups: dict[int, int]
    linkage: Floats


class MemoryClient:
    """Calls a memory node. The arguments, results and exceptions are those of `Memory`.

    It has a hidden node and a thread of its own, so a call may be made from any thread, and from
    inside your node's callbacks. Each raises TimeoutError if no answer comes in time.

    Args:
        node: Your node, whose context and namespace are used. None starts a context of its own.
        name: The memory node's name, absolute or relative to that namespace.
        timeout: Seconds for each call, finding the service included.
    """

    def __init__(
        self, node: Node | None = None, name: str = "sdrn_memory", *, timeout: float = 10.0
    ) -> None:
        self.timeout = positive("timeout", timeout)
        self._owns_context = node is None
        context = Context() if node is None else node.context
        if self._owns_context:
            context.init()
        self._node = rclpy.create_node(
            f"_memory_client_{uuid.uuid4().hex[:8]}",
            context=context,
            namespace="/" if node is None else node.get_namespace(),
            # Or a remapped name would be given to this node too.
            use_global_arguments=False,
            enable_rosout=False,
            start_parameter_services=False,
        )
        self._clients = {
            kind: self._node.create_client(kind, f"{name}/{service}")
            for kind, service in SERVICES.items()
        }
        self._ids = ids = IdTable(lambda: self._call(srv.GetCategories))
        subscribe = self._node.create_subscription
        subscribe(msg.Grouping, f"{name}/grouping", ids.on_grouping, qos.latched(GROUPINGS_KEPT))
        subscribe(String, f"{name}/changed", ids.on_changed, qos.latched(1))
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(self._node)
        self._closed = False
        self._thread = threading.Thread(target=self._spin, name="memory client", daemon=True)
        self._thread.start()

    def recall(
        self,
        cue: Mapping[str, ArrayLike] | None = None,
        *,
        since: int | None = None,
        until: int | None = None,
        near: tuple[str, ArrayLike, float] | None = None,
        categories: Sequence[int] | None = None,
        widen: bool = False,
        group_count: int | None = None,
        label: str | None = None,
        episode: int | None = None,
        outcome: str | None = None,
        limit: int = 10,
        offset: int = 0,
    ) -> list[Hit]:
        """Events like the cue, or the latest. `widen` takes in each category's whole group."""
        filters = _event_filters(categories, episode, since, until)
        if near is not None:
            channel, centre, radius = near
            (filters["near"],) = convert.channel_messages({channel: centre})
            filters["radius"] = float(radius)
        response = self._call(
            srv.Query,
            cue=convert.channel_messages(cue or {}),
            widen=bool(widen),
            group_count=_count("group_count", group_count),
            label=text("label", label),
            outcome=text("outcome", outcome),
            limit=_count("limit", limit),
            offset=integer("offset", offset, 0, UINT32_MAX),
            **filters,
        )
        return list(map(convert.hit_record, response.results))

    def recall_episodes(
        self, cue: Mapping[str, ArrayLike] | None = None, *, limit: int = 10
    ) -> list[EpisodeHit]:
        """Episodes like a sequence, whose rows are steps; with none, like the one in progress."""
        steps = convert.channel_messages(cue or {})
        lengths = {len(np.atleast_1d(rows)) for rows in (cue or {}).values()}
        if len(lengths) > 1:
            raise ValueError(f"the cue's channels have different numbers of steps: {lengths}")
        response = self._call(
            srv.QueryEpisodes,
            cue=steps,
            steps=max(lengths, default=0),
            limit=_count("limit", limit),
        )
        return list(map(convert.episode_hit_record, response.results))

    def next_categories(
        self, category: int | None = None, *, limit: int = 10
    ) -> list[tuple[int, float]]:
        """The likely successors of a category, or of the current one, with probabilities."""
        response = self._call(
            srv.NextCategories, category=_id("category", category), limit=_count("limit", limit)
        )
        return list(zip(response.categories, response.probabilities, strict=True))

    def categories(self) -> dict[int, CategoryInfo]:
        """The living categories, by id."""
        return {
            each.id: CategoryInfo(each.label, each.count, convert.channel_vectors(each.centre))
            for each in self._call(srv.GetCategories, include_centres=True).categories
        }

    def hierarchy(self, group_count: int | None = None) -> Hierarchy:
        """The dendrogram, cut into so many groups or where the memory chooses."""
        response = self._call(srv.GetHierarchy, group_count=_count("group_count", group_count))
        groups = dict(zip(response.categories, response.groups, strict=True))
        return Hierarchy(groups, np.array(response.linkage, np.float64).reshape(-1, 4))

    def resolve(self, category: int) -> int:
        """The id that a category has now, or -1 if it was forgotten. Seldom needs the node."""
        return self._ids.resolve(category)

    def begin_episode(self, label: str | None = None) -> int:
        """End the episode in progress, begin a marked one, and return its id."""
        return int(self._call(srv.BeginEpisode, label=text("label", label)).episode)

    def end_episode(self, outcome: str | None = None, label: str | None = None) -> int:
        """End the episode in progress, and return its id."""
        texts = {"outcome": text("outcome", outcome), "label": text("label", label)}
        return int(self._call(srv.EndEpisode, **texts).episode)

    def set_label(self, category: int, label: str) -> None:
        """Name a category; "" removes its label."""
        self._call(srv.SetLabel, category=_id("category", category), label=text("label", label))

    def forget(
        self,
        *,
        categories: Sequence[int] | None = None,
        episode: int | None = None,
        since: int | None = None,
        until: int | None = None,
    ) -> int:
        """Remove the events that pass every filter, and return how many there were."""
        filters = _event_filters(categories, episode, since, until)
        return int(self._change(srv.Forget, **filters).events)

    def save(self, name: str, *, overwrite: bool = False) -> None:
        """Write a snapshot under a name inside the node's storage directory."""
        self._call(srv.Save, name=text("name", name), overwrite=bool(overwrite))

    def load(self, name: str) -> str:
        """Replace the live memory with a snapshot; returns the name that the old one was given."""
        return str(self._change(srv.Load, name=text("name", name)).snapshot)

    def reset(self) -> str:
        """Start an empty memory; returns the name that the old one was given."""
        return str(self._change(srv.Reset).snapshot)

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        interrupt(self._executor)
        self._thread.join()
        self._executor.shutdown()
        self._node.destroy_node()
        if self._owns_context:
            self._node.context.try_shutdown()

    def __enter__(self) -> "MemoryClient":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _spin(self) -> None:
        with suppress(ExternalShutdownException):
            while not self._closed and self._node.context.ok():
                self._executor.spin_once()

    def _change(self, kind: Any, **fields: Any) -> Any:
        """A call after which `resolve` must not wait for `~/changed` to arrive."""
        response = self._call(kind, **fields)
        self._ids.on_changed(None)
        return response

    def _call(self, kind: Any, **fields: Any) -> Any:
        if self._closed:
            raise ValueError("the client is closed")
        deadline = time.monotonic() + self.timeout
        client = self._clients[kind]
        service = self._node.resolve_service_name(client.srv_name)
        while not client.service_is_ready():
            if time.monotonic() > deadline:
                raise TimeoutError(f"{service} was not found in {self.timeout:g} s")
            time.sleep(0.01)
        answered = threading.Event()
        future = client.call_async(kind.Request(**fields))
        future.add_done_callback(lambda _: answered.set())
        if not answered.wait(deadline - time.monotonic()):
            client.remove_pending_request(future)
            raise TimeoutError(f"{service} did not answer in {self.timeout:g} s")
        codes.raise_for(future.result())
        return future.result()


def _count(what: str, value: int | None) -> int:
    return 0 if value is None else integer(what, value, 1, UINT32_MAX)


def _id(what: str, value: int | None) -> int:
    return -1 if value is None else integer(what, value, 0, LATEST)


def _event_filters(
    categories: Sequence[int] | None, episode: int | None, since: int | None, until: int | None
) -> dict[str, Any]:
    """Refuses what a request would read as "no filter", since that would match everything."""
    ids = [] if categories is None else [_id("a category", each) for each in categories]
    if categories is not None and not ids:
        raise ValueError("categories is empty; pass None to take every category")
    if until == 0:
        raise ValueError("until is 0, which a request cannot tell from no limit")
    return {
        "categories": convert.longs(ids),
        "episode": _id("episode", episode),
        "since": convert.time_message(stamp("since", since or 0)),
        "until": convert.time_message(stamp("until", until or 0)),
    }
