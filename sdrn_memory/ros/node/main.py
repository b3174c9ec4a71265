"""`memory_node`: the process, its threads and its signals."""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from queue import SimpleQueue
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from sdrn_memory.ros.node.node import MemoryNode

# The longest that a query's Python code can keep a sample waiting at a time. The default is 5 ms.
SWITCH_INTERVAL_SECONDS = 0.0002
THREAD_END_SECONDS = 0.2


class Process:
    """The main thread only waits, so that a signal is heard whatever else is going on."""

    def __init__(self) -> None:
        self._exit_codes: SimpleQueue[int] = SimpleQueue()
        self._node: MemoryNode | None = None
        self._threads: list[threading.Thread] = []

    def run(self) -> int:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: self._exit_codes.put(0))
        self._start_thread(self._control)
        code = self._exit_codes.get()
        if self._node is None or code:
            return code
        code = self._guarded(self._node.stop)
        for thread in self._threads:
            thread.join(THREAD_END_SECONDS)
        if not any(thread.is_alive() for thread in self._threads):
            self._guarded(self._node.leave_graph)
        return code

    def _control(self) -> None:
        try:
            import rclpy
            from rclpy.signals import SignalHandlerOptions

            from sdrn_memory.ros.node.node import MemoryNode
        except ModuleNotFoundError as error:
            raise ValueError(
                f"{error}. The node needs ROS 2; pip has it for Linux on x86-64 only"
            ) from None
        try:
            rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        except RuntimeError as error:  # rcl could not parse the arguments or the YAML file.
            hint = "; in a list with fractions, write 2.0 for 2" * ("same type" in str(error))
            raise ValueError(f"{error}{hint}") from None
        self._node = node = MemoryNode()
        self._start_thread(node.pump.run)
        node.run()

    def _start_thread(self, work: Callable[[], None]) -> None:
        def run_until_failure() -> None:
            if code := self._guarded(work):
                self._exit_codes.put(code)

        thread = threading.Thread(target=run_until_failure, daemon=True)
        thread.start()
        self._threads.append(thread)

    @staticmethod
    def _guarded(work: Callable[[], None]) -> int:
        try:
            work()
        except (ValueError, OSError) as error:
            print(f"memory_node: {error}", file=sys.stderr)
            return 1
        except Exception:
            traceback.print_exc()
            return 1
        return 0


def main() -> NoReturn:
    # NumPy's BLAS would start a spinning thread on each core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.setswitchinterval(SWITCH_INTERVAL_SECONDS)
    code = Process().run()
    sys.stdout.flush()
    sys.stderr.flush()
    # The memory is closed. A thread may still be compiling or answering, and is not waited for.
    os._exit(code)


if __name__ == "__main__":
    main()
