"""The lifecycle node."""

import gc
import traceback
from collections.abc import Callable
from contextlib import closing, suppress

import rclpy
from rcl_interfaces.msg import SetParametersResult
from rclpy.exceptions import InvalidHandle
from rclpy.executors import SingleThreadedExecutor
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions

from sdrn_memory.memory import warm_up_queries
from sdrn_memory.ros import compat
from sdrn_memory.ros.interface.services import Services
from sdrn_memory.ros.node.live_memory import LiveMemory
from sdrn_memory.ros.node.parameters import changed_settings, declare_settings, explaining_files
from sdrn_memory.ros.node.workers import Workers, interrupt
from sdrn_memory.ros.receive.clock import ReceiveClock
from sdrn_memory.ros.receive.pump import Pump

NODE_NAME = "sdrn_memory"
WORKERS = 3
# One each for the markers, the revisits and the changes.
PUBLISHING_WORKERS = 3
# On a signal, queued messages are still learned for this long.
CATCH_UP_SECONDS = 1.0


class MemoryNode(LifecycleNode):  # type: ignore[misc]
    """Configured, it has its memory open and answers services; active, it takes samples too.

    `run` serves requests on the calling thread, while `pump.run` takes samples on another.
    """

    def __init__(self) -> None:
        with explaining_files(NODE_NAME):
            super().__init__(NODE_NAME, automatically_declare_parameters_from_overrides=True)
        self._settings = declare_settings(self)
        self.add_on_set_parameters_callback(self._on_parameters)
        self.pump = Pump(self.context, self._on_tick)
        self._receive_clock = ReceiveClock(self, self.pump)
        self._workers = Workers(WORKERS)
        self._publishing = Workers(PUBLISHING_WORKERS)
        self._live: LiveMemory | None = None
        self._memory_services: Services | None = None
        self._failure: Exception | None = None
        compat.refuse_impossible_transitions(self)
        self._requests = SingleThreadedExecutor(context=self.context)
        self._requests.add_node(self)
        self._is_stopping = self._has_opened = False

    def run(self) -> None:
        """Activate if `autostart` is set, raising what prevents it, and serve until `stop`."""
        if self._settings["autostart"]:
            for transition in (self.trigger_configure, self.trigger_activate):
                transition()
                if self._failure is not None:
                    raise self._failure
        while not self._is_stopping:
            # A service may be cleaned up while a request is being answered.
            with suppress(InvalidHandle):
                self._requests.spin_once()

    def stop(self) -> None:
        """From any thread: learn what has arrived, close the memory, and let both threads end."""
        self._is_stopping = True
        interrupt(self._requests)
        self.pump.hurry(CATCH_UP_SECONDS)
        closed = self.pump.call(self._close)
        self.pump.call(self.pump.stop)
        # While it is still being configured, no sample has been taken, and compiling may take long.
        if self._has_opened:
            closed.result()

    def leave_graph(self) -> None:
        """Once both threads have ended. Without it, peers go on seeing a node that is gone."""
        self._requests.shutdown()
        compat.destroy_lifecycle_node(self)
        self.context.shutdown()

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._transition("configure", self._open)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._transition("activate", self._activate)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._transition("deactivate", self._deactivate)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        # Even if the last save failed, the memory is closed and the node is unconfigured.
        self._transition("clean up", self._close)
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_error = on_cleanup

    def _transition(self, name: str, job: Callable[[], None]) -> TransitionCallbackReturn:
        self._failure = None
        try:
            self.pump.call(job).result()
        except Exception as error:
            self._failure = error
            is_expected = isinstance(error, ValueError | OSError)
            self.get_logger().error(
                f"cannot {name}: {error if is_expected else traceback.format_exc()}"
            )
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def _open(self) -> None:
        self.get_logger().info("configuring")
        with self._settings.naming_files():
            live = LiveMemory(
                self, self._settings, self.pump, self._publishing, self._receive_clock
            )
        self._memory_services = Services(self, live, self.pump, self._workers)
        self._live, self._has_opened = live, True
        self._workers.call(self._prepare_for_queries)

    def _activate(self) -> None:
        if self._live is not None:
            self._live.activate()
            self.get_logger().info(f"active on channels {', '.join(self._settings.channel_names)}")

    def _deactivate(self) -> None:
        if self._live is not None:
            self._live.deactivate()

    def _close(self) -> None:
        live, services = self._live, self._memory_services
        self._live = self._memory_services = None
        gc.unfreeze()
        if live is not None and services is not None:
            with closing(live):
                services.close()

    @staticmethod
    def _prepare_for_queries() -> None:
        # A full collection would walk through all of numba's objects, and stall a sample.
        gc.freeze()
        warm_up_queries()
        gc.freeze()

    def _on_tick(self) -> None:
        if self._live is not None:
            self._live.tick()

    def _on_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        def apply() -> None:
            settings = changed_settings(self._settings, parameters)
            if self._live is not None:
                self._live.apply(settings)
            self._settings = settings

        try:
            self.pump.call(apply).result()
        except ValueError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)


def start_node() -> MemoryNode:
    """Start ROS on the process's arguments. ValueError if they or the settings are bad."""
    with explaining_files(NODE_NAME):
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    return MemoryNode()
