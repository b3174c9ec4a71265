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


def flattened(outer: "Future[Future[Result]]") -> "Future[Result]":
    """The outcome of a job whose result is the future of another."""
    result: Future[Result] = Future()

    def follow(_: object) -> None:
        inner: Future[Any] = outer if outer.exception() else outer.result()
        inner.add_done_callback(lambda _: fulfil(result, inner.result))

    outer.add_done_callback(follow)
    return result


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


class Refresher:
    """Runs a job on a worker. Requests that come while it runs make it run once more."""

    def __init__(
        self, workers: Workers, job: Callable[[], None], on_error: Callable[[Exception], None]
    ) -> None:
        self._workers, self._job, self._on_error = workers, job, on_error
        self._lock = threading.Lock()
        self._is_wanted = self._is_running = False

    def request(self) -> None:
        with self._lock:
            self._is_wanted, was_running, self._is_running = True, self._is_running, True
        if not was_running:
            self._workers.call(self._run)

    def _run(self) -> None:
        while True:
            with self._lock:
                self._is_running, self._is_wanted = self._is_wanted, False
                if not self._is_running:
                    return
            try:
                self._job()
            except Exception as error:
                self._on_error(error)
