"""A thread for work in the background."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress

logger = logging.getLogger(__name__)


class Worker:
    """A thread that runs a job a little while after it is woken, and again after a failure.

    `error` is the last run's message, or "" if it went well.
    """

    def __init__(self, name: str, delay: float, job: Callable[[], None]) -> None:
        self.error = ""
        self._name, self._delay, self._job = name, delay, job
        self._wanted, self._urgent = threading.Event(), threading.Event()
        self._stopped = False
        self._thread = threading.Thread(target=self._serve, name=name, daemon=True)
        self._thread.start()

    def wake(self) -> None:
        """Ask for a run."""
        self._wanted.set()

    def hurry(self) -> None:
        """Ask for a run at once, unless the last one failed."""
        if not self.error and not self._urgent.is_set():
            self._urgent.set()
            self.wake()

    def run(self) -> None:
        """Run the job in the caller's thread."""
        try:
            self._job()
        except Exception as error:
            self.error = str(error) or type(error).__name__
            self.wake()
            raise
        self.error = ""

    def stop(self) -> None:
        """Start no other run."""
        self._stopped = True
        self._urgent.set()
        self.wake()

    def close(self) -> None:
        """Stop, and wait for the run in hand."""
        self.stop()
        self._thread.join()

    def _serve(self) -> None:
        reported = ""
        while not self._stopped:
            self._wanted.wait()
            self._urgent.wait(self._delay)
            self._wanted.clear()
            self._urgent.clear()
            if self._stopped:
                return
            with suppress(Exception):  # It is in `error`, and another run has been asked for.
                self.run()
            if self.error not in ("", reported) and not self._stopped:
                logger.error("%s failed, and will be tried again: %s", self._name, self.error)
            reported = self.error
