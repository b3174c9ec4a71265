"""`memory_node`: the process, its threads and its signals."""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from sdrn_memory.ros.node.node import MemoryNode

# The longest that a query's Python code can keep a sample waiting at a time. The default is 5 ms.
SWITCH_INTERVAL_SECONDS = 0.0002
THREAD_END_SECONDS = 0.2


class Process:
    """The main thread only waits. After a signal, or any thread's failure, it saves the memory."""

    def __init__(self) -> None:
        self._exit_codes: SimpleQueue[int] = SimpleQueue()
        self._node: MemoryNode | None = None
        self._threads: list[threading.Thread] = []

    def run(self) -> int:
        signals = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
            signals.append(signal.SIGHUP)
        for number in signals:
            signal.signal(number, lambda *_: self._exit_codes.put(0))
        threading.excepthook = lambda failure: self._fail(failure.exc_value)
        self._start_thread(self._control)
        code = self._exit_codes.get()
        if self._node is None:
            return code
        if not self._succeeds(self._node.stop):
            code = 1
        for thread in self._threads:
            thread.join(THREAD_END_SECONDS)
        if not any(thread.is_alive() for thread in self._threads):
            self._succeeds(self._node.leave_graph)
        return code

    def _control(self) -> None:
        try:
            from sdrn_memory.ros.node.node import start_node
        except ModuleNotFoundError as error:
            raise ValueError(
                f"{error}. The node needs ROS 2; pip has it for Linux on x86-64 only"
            ) from None
        node = start_node()
        self._start_thread(lambda: self._pump(node))
        self._node = node
        node.run()

    def _pump(self, node: "MemoryNode") -> None:
        # Saving is one of the pump's jobs, so it must outlive its own failure.
        while not self._succeeds(node.pump.run):
            pass

    def _start_thread(self, work: Callable[[], None]) -> None:
        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        self._threads.append(thread)

    def _succeeds(self, work: Callable[[], None]) -> bool:
        try:
            work()
        except Exception as error:
            self._fail(error)
            return False
        return True

    def _fail(self, error: BaseException | None) -> None:
        with suppress(OSError):  # The terminal may be gone.
            if isinstance(error, ValueError | OSError):
                print(f"memory_node: {error}", file=sys.stderr)
            else:
                traceback.print_exception(error)
        self._exit_codes.put(1)


def main() -> NoReturn:
    # NumPy's BLAS would start a spinning thread on each core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.setswitchinterval(SWITCH_INTERVAL_SECONDS)
    code = Process().run()
    with suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
    # The memory is closed. A thread may still be compiling or answering, and is not waited for.
    os._exit(code)


if __name__ == "__main__":
    main()
