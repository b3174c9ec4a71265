"""A hidden node, on a thread of its own, that calls a memory node's services."""

import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import rclpy
from rclpy.context import Context
from rclpy.executors import ExternalShutdownException, SingleThreadedExecutor
from rclpy.node import Node

from sdrn_memory.ros.interface import codes
from sdrn_memory.ros.interface.service_names import SERVICES
from sdrn_memory.ros.node.workers import interrupt
from sdrn_memory.ros.receive import qos


class Connection:
    def __init__(self, node: Node | None, name: str) -> None:
        self._name = name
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
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(self._node)
        self._closed = False
        self._thread = threading.Thread(target=self._spin, name="memory client", daemon=True)
        self._thread.start()

    def listen(self, kind: type, topic: str, callback: Callable[[Any], None], kept: int) -> None:
        """Subscribe to one of the node's latched topics, of which `kept` messages are wanted."""
        self._node.create_subscription(kind, f"{self._name}/{topic}", callback, qos.latched(kept))

    def call(self, kind: Any, timeout: float, fields: dict[str, Any]) -> Any:
        """The response, or the exception that it reports."""
        if self._closed:
            raise ValueError("the client is closed")
        deadline = time.monotonic() + timeout
        client = self._clients[kind]
        service = self._node.resolve_service_name(client.srv_name)
        while not client.service_is_ready():
            if time.monotonic() > deadline:
                raise TimeoutError(f"{service} was not found in {timeout:g} s")
            time.sleep(0.01)
        answered = threading.Event()
        future = client.call_async(kind.Request(**fields))
        future.add_done_callback(lambda _: answered.set())
        if not answered.wait(deadline - time.monotonic()):
            client.remove_pending_request(future)
            raise TimeoutError(f"{service} did not answer in {timeout:g} s")
        codes.raise_for(future.result())
        return future.result()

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

    def _spin(self) -> None:
        with suppress(ExternalShutdownException):
            while not self._closed and self._node.context.ok():
                self._executor.spin_once()
