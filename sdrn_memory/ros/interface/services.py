"""The services: each turns a request into one call on the memory."""

import traceback
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

import numpy as np
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node

from sdrn_memory import msg, srv
from sdrn_memory.core.arrays import Floats
from sdrn_memory.ros.interface import codes, convert
from sdrn_memory.ros.interface.service_names import SERVICES
from sdrn_memory.ros.node.live_memory import LiveMemory
from sdrn_memory.ros.node.workers import Workers, outcome
from sdrn_memory.ros.receive.pump import Pump

DEFAULT_LIMIT = 10
MAX_WAITING_REQUESTS = 100

Fields = dict[str, Any]
Handler = Callable[[Any], Fields]


class Services:
    """Every request first waits for the samples that arrived before it.

    Then a change is made on the pump's thread, in its place among the samples, and a question
    goes to a worker, where it cannot hold them up.
    """

    def __init__(self, node: Node, live: LiveMemory, pump: Pump, workers: Workers) -> None:
        self._node, self._live, self._pump, self._workers = node, live, pump, workers
        self._memory = live.memory
        self._waiting = 0
        among_samples: dict[Any, Handler] = {
            srv.BeginEpisode: self._begin_episode,
            srv.EndEpisode: self._end_episode,
            srv.Load: lambda request: {"snapshot": live.load(request.name)},
            srv.Reset: lambda _: {"snapshot": live.reset()},
            srv.SetLabel: self._set_label,
        }
        beside_samples: dict[Any, Handler] = {
            srv.Forget: self._forget,
            srv.GetCategories: self._get_categories,
            srv.GetHierarchy: self._get_hierarchy,
            srv.NextCategories: self._next_categories,
            srv.Query: self._query,
            srv.QueryEpisodes: self._query_episodes,
            srv.Save: self._save,
        }
        group = ReentrantCallbackGroup()
        self._services = [
            node.create_service(
                kind,
                f"~/{SERVICES[kind]}",
                self._callback(kind, handler, kind in among_samples),
                callback_group=group,
            )
            for kind, handler in (among_samples | beside_samples).items()
        ]

    def close(self) -> None:
        for service in self._services:
            self._node.destroy_service(service)

    def _callback(self, kind: Any, handler: Handler, on_pump: bool) -> Callable[[Any, Any], Any]:
        def answer(request: Any) -> Any:
            try:
                return kind.Response(success=True, code=kind.Response.OK, **handler(request))
            except Exception as error:
                if not isinstance(error, ValueError | OSError):
                    self._node.get_logger().error(traceback.format_exc())
                return codes.failure(kind.Response, error)

        async def callback(request: Any, _: Any) -> Any:
            if self._waiting >= MAX_WAITING_REQUESTS:
                busy = RuntimeError(f"{self._waiting} requests are waiting; try again later")
                return codes.failure(kind.Response, busy)
            job = partial(answer, request)
            self._waiting += 1
            try:
                if on_pump:
                    return await self._outcome(self._pump.call(job))
                started = await self._outcome(self._pump.call(partial(self._workers.call, job)))
                return await self._outcome(started)
            finally:
                self._waiting -= 1

        return callback

    async def _outcome(self, future: "Future[Any]") -> Any:
        return await outcome(future, self._node.executor)

    def _begin_episode(self, request: srv.BeginEpisode.Request) -> Fields:
        return {"episode": self._memory.begin_episode(request.label)}

    def _end_episode(self, request: srv.EndEpisode.Request) -> Fields:
        return {"episode": self._memory.end_episode(request.outcome, request.label)}

    def _set_label(self, request: srv.SetLabel.Request) -> Fields:
        self._live.set_label(request.category, request.label)
        return {}

    def _save(self, request: srv.Save.Request) -> Fields:
        path = self._live.directory.save(self._memory, request.name, request.overwrite)
        return {"message": f"saved as {path.name}"}

    def _forget(self, request: srv.Forget.Request) -> Fields:
        removed = self._memory.forget(**_event_filters(request))
        self._pump.call(self._live.announce_forgetting)
        return {"events": removed}

    def _query(self, request: srv.Query.Request) -> Fields:
        filters = _event_filters(request)
        filters |= {"label": request.label or None, "outcome": request.outcome or None}
        if request.near.name or request.near.values or request.radius:
            filters["near"] = (request.near.name, np.array(request.near.values), request.radius)
        if request.widen:
            if not request.categories:
                raise ValueError("widen needs categories")
            group_count = request.group_count or None
            filters["categories"] = self._memory.widen(request.categories, group_count)
        hits = self._memory.recall(
            convert.channel_vectors(request.cue),
            limit=request.limit or DEFAULT_LIMIT,
            offset=request.offset,
            **filters,
        )
        return {"results": list(map(convert.hit_message, hits))}

    def _query_episodes(self, request: srv.QueryEpisodes.Request) -> Fields:
        sizes = {channel.name: channel.size for channel in self._memory.network.channels}
        cue = {
            name: _as_steps(name, values, request.steps, sizes.get(name))
            for name, values in convert.channel_vectors(request.cue).items()
        }
        hits = self._memory.recall_episodes(cue, limit=request.limit or DEFAULT_LIMIT)
        return {"results": list(map(convert.episode_hit_message, hits))}

    def _next_categories(self, request: srv.NextCategories.Request) -> Fields:
        category = self._live.current if request.category == -1 else request.category
        ranked = self._memory.next_categories(
            _unless_unset(category), limit=request.limit or DEFAULT_LIMIT
        )
        return {
            "categories": convert.longs([category for category, _ in ranked]),
            "probabilities": convert.doubles([probability for _, probability in ranked]),
        }

    def _get_categories(self, request: srv.GetCategories.Request) -> Fields:
        with self._memory.locked() as network:
            table = network.categories(None if request.include_centres else [])
            labels, merges = network.labels(), network.merges()
            position = {"sequence": self._memory.grouping_count, "next_id": network.next_id}
        categories = []
        for row, category in enumerate(table.ids.tolist()):
            centre = {
                name: centres[row]
                for name, centres in table.centres.items()
                if not np.isnan(centres[row, 0])
            }
            categories.append(
                msg.CategoryInfo(
                    id=category,
                    label=labels.get(category, ""),
                    count=int(table.counts[row]),
                    centre=convert.channel_messages(centre),
                )
            )
        return {
            "categories": categories,
            "absorbed": convert.longs(list(merges)),
            "survivors": convert.longs(list(merges.values())),
            **position,
        }

    def _get_hierarchy(self, request: srv.GetHierarchy.Request) -> Fields:
        tree = self._memory.network_copy().dendrogram()
        groups = tree.cut(request.group_count or None)
        return {
            "categories": convert.longs(list(groups)),
            "groups": convert.longs(list(groups.values())),
            "linkage": convert.doubles(tree.linkage),
        }


def _unless_unset(id: int) -> int | None:
    return None if id == -1 else id


def _event_filters(request: Any) -> Fields:
    return {
        "categories": list(request.categories) or None,
        "episode": _unless_unset(request.episode),
        "since": convert.nanoseconds(request.since) or None,
        "until": convert.nanoseconds(request.until) or None,
    }


def _as_steps(name: str, values: Floats, steps: int, size: int | None) -> Floats:
    """A channel's flat values, with a row for each step."""
    width = len(values) // steps if steps else size or len(values)
    if not width or len(values) % width or steps not in (0, len(values) // width):
        whole = f"{steps} steps" if steps else f"steps of {size}"
        raise ValueError(f"channel {name[:80]!r}: {len(values)} values do not make {whole}")
    return values.reshape(-1, width)
