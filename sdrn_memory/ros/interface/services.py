"""Serving requests: on which thread each runs, and in what order with the samples."""

import traceback
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node

from sdrn_memory import srv
from sdrn_memory.ros.interface import codes, commands, questions
from sdrn_memory.ros.interface.service_names import SERVICES
from sdrn_memory.ros.node.live_memory import LiveMemory
from sdrn_memory.ros.node.workers import Workers, flattened, outcome
from sdrn_memory.ros.receive.pump import Pump

MAX_WAITING_REQUESTS = 100

# These refer to the present moment, so they wait for messages that are still being paired too.
MARKS = {srv.Annotate, srv.BeginEpisode, srv.EndEpisode, srv.SetLabel}
# These change what ids mean, so they run between two samples.
AMONG_SAMPLES = {srv.Load, srv.Merge, srv.Reframe, srv.Reset, srv.SetEpisode, srv.SplitCategory}


class Services:
    """Every request first waits for the messages that arrived before it.

    Then a change is made on the pump's thread, in its place among the samples, and the rest go to
    a worker, where they cannot hold the samples up. A service's handler is the function of its
    name in `questions` or `commands`.
    """

    def __init__(self, node: Node, live: LiveMemory, pump: Pump, workers: Workers) -> None:
        self._node, self._live, self._pump, self._workers = node, live, pump, workers
        self._waiting = 0
        group = ReentrantCallbackGroup()
        self._services = [
            node.create_service(kind, f"~/{name}", self._callback(kind), callback_group=group)
            for kind, name in SERVICES.items()
        ]

    def close(self) -> None:
        for service in self._services:
            self._node.destroy_service(service)

    def _callback(self, kind: Any) -> Callable[[Any, Any], Any]:
        handler = getattr(questions, SERVICES[kind], None) or getattr(commands, SERVICES[kind])
        hand_on = self._live.mark if kind in MARKS else self._workers.call

        def answer(request: Any) -> Any:
            try:
                fields = handler(self._live, request)
                return kind.Response(success=True, code=kind.Response.OK, **fields)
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
                if kind in AMONG_SAMPLES:
                    return await self._outcome(self._pump.call(job))
                return await self._outcome(flattened(self._pump.call(partial(hand_on, job))))
            except Exception as error:
                return codes.failure(kind.Response, error)
            finally:
                self._waiting -= 1

        return callback

    async def _outcome(self, future: "Future[Any]") -> Any:
        return await outcome(future, self._node.executor)
