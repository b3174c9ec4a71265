"""The time by which events age."""

from sdrn_memory.core.limits import SECOND

_ORDINARY_STEP = 2 * SECOND
# A jump forward is believed once the stream has run on for this fraction of it: a night after
# five minutes, and any jump after a day.
_DOUBT = 100
_MOST_DOUBT = 86_400 * SECOND
# An earlier time takes over once it has run for longer than the believed one had, or for this long.
_MOST_HELD = 3600 * SECOND


class AgeClock:
    """Follows the stamps, but not a jump forward until it has lasted. A wrong clock jumps back.

    Attributes:
        believed: The latest time that is beyond doubt, or None before the first stamp.
    """

    def __init__(self, believed: int | None) -> None:
        self.believed = believed
        self._stamp: int | None = None
        self._steps = (0, 0)
        self._run_on = 0
        self._held = 0 if believed is None else _MOST_HELD

    @property
    def now(self) -> int | None:
        """The present, or None before the first stamp since the memory was opened."""
        if self._stamp is None or self.believed is None:
            return None
        return min(self._stamp, self.believed)

    def tick(self, stamp: int) -> None:
        """Take a sample's stamp."""
        last, self._stamp = self._stamp, stamp
        if self.believed is None:
            self.believed = stamp
        elif 0 <= (ahead := stamp - self.believed) <= _ORDINARY_STEP:
            self.believed, self._run_on = stamp, 0
            self._held += ahead
        elif last is not None:
            # A jump is no time that has passed, but the steps of a sparse stream are.
            step = max(0, stamp - last)
            passed = step if step <= _ORDINARY_STEP else min(step, *self._steps)
            self._steps = (self._steps[1], step)
            if (ahead > 0) != (last > self.believed):
                self._run_on = 0
            self._run_on += passed
            if ahead > 0:
                self.believed, self._held = min(stamp, self.believed + passed), self._held + passed
            needed = min(ahead // _DOUBT, _MOST_DOUBT) if ahead > 0 else min(self._held, _MOST_HELD)
            if self._run_on >= needed:
                self.believed, self._held, self._run_on = stamp, self._run_on, 0
