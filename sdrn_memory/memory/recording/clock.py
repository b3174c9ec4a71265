"""The time by which events age."""

from sdrn_memory.core.limits import SECOND

_ORDINARY_STEP = 2 * SECOND
# A jump forward is believed once the stream has run on for this fraction of it: a night after
# five minutes, and a year after four days.
_DOUBT = 100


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

    @property
    def now(self) -> int | None:
        """The present, or None before the first stamp since the memory was opened."""
        if self._stamp is None or self.believed is None:
            return None
        return min(self._stamp, self.believed)

    def tick(self, stamp: int) -> None:
        """Take a sample's stamp."""
        last, self._stamp = self._stamp, stamp
        if self.believed is None or 0 <= stamp - self.believed <= _ORDINARY_STEP:
            self.believed, self._run_on = stamp, 0
        elif stamp < self.believed:
            self._run_on = 0
        elif last is not None:
            # A jump is no time that has passed, but the steps of a sparse stream are.
            step = max(0, stamp - last)
            passed = step if step <= _ORDINARY_STEP else min(step, *self._steps)
            self._steps = (self._steps[1], step)
            self._run_on += passed
            self.believed = min(stamp, self.believed + passed)
            if self._run_on * _DOUBT >= stamp - self.believed:
                self.believed, self._run_on = stamp, 0
