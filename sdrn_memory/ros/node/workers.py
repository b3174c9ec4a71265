"""Threads for slow services, so that one long answer holds up no other."""

import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

import rclpy.task
from rclpy.executors import Executor

Result = TypeVar("Result")

NICENESS = 10


def fulfil(future: "Future[Result]", job: Callable[[], Result]) -> None:
    """Run `job`, and put its result or its error in `future`."""
    try:
        future.set_result(job())
    except Exception as error:
        future.set_exception(error)


async def outcome(future: "Future[Result]", executor: Executor) -> Result:
    """Wait for another thread inside an rclpy callback, leaving the executor free."""
    finished = rclpy.task.Future(executor=executor)

    def resume(_: object) -> None:
        finished.set_result(True)
        executor.wake()

    future.add_done_callback(resume)
    await finished
    return future.result()


def interrupt(executor: Executor) -> None:
    """Make `spin_once` return in another thread. `wake` does not, and `shutdown` races with it."""
    executor.create_task(lambda: None)


class Workers:
    """Daemon threads, unlike ThreadPoolExecutor's: a long query must not delay the exit."""

    def __init__(self, count: int) -> None:
        self._jobs: SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = SimpleQueue()
        for _ in range(count):
            threading.Thread(target=self._work, name="worker", daemon=True).start()

    def call(self, job: Callable[[], Result]) -> "Future[Result]":
        result: Future[Result] = Future()
        self._jobs.put((result, job))
        return result

    def _work(self) -> None:
        if sys.platform == "linux":  # Where niceness is a thread's own, samples go first.
            os.nice(NICENESS)
        while True:
            fulfil(*self._jobs.get())
