"""When messages arrived, also where the middleware does not say."""

from collections.abc import Sequence

from sdrn_memory.core.limits import SECOND
from sdrn_memory.ros.compat import MessageInfo

# A message that took longer than this on its way is taken to come from a clock that is behind.
LONGEST_TRANSIT_NS = SECOND // 10


class ArrivalTimes:
    """One topic's arrival times, in system time (ns).

    Fast DDS and Zenoh give them. Cyclone DDS gives the time of the take, or 0, and then the time
    of sending stands in, corrected if the sender's clock cannot be the same as ours.
    """

    def __init__(self) -> None:
        self._are_given = False
        self._offset = 0

    def of(self, infos: Sequence[MessageInfo], after: int, taking: int, now: int) -> list[int]:
        """For messages that came between `after` and `now`; taking them began at `taking`."""
        self._are_given = self._are_given or 0 < infos[0]["received_timestamp"] < taking
        if self._are_given:
            times = [info["received_timestamp"] for info in infos]
        else:
            sent = [info["source_timestamp"] for info in infos]
            least, most = after - sent[0], now - sent[-1]
            if least - LONGEST_TRANSIT_NS <= 0 <= most:
                self._offset = 0
            else:
                self._offset = min(max(self._offset, least), most)
            times = [time + self._offset for time in sent]
        # Messages that DDS held back behind a lost one count as arriving with it.
        for index, time in enumerate(times):
            times[index] = after = min(time, now) if time > after else after
        return times
