"""The allowed range of each numeric setting, for the networks' arguments and the config alike."""

from typing import Any, NamedTuple

from sdrn_memory.core.checks import integer, number, positive
from sdrn_memory.core.limits import MAX_VALUE


class Bounds(NamedTuple):
    """From `least` to `most`, both allowed; with `positive`, 0 is not."""

    least: float = 0
    most: float = MAX_VALUE
    positive: bool = False
    whole: bool = False

    def check(self, what: str, value: Any) -> Any:
        """The value as a float, or an int if `whole`; else a ValueError that names `what`."""
        if self.whole:
            return integer(what, value, int(self.least), int(self.most))
        if self.positive:
            positive(what, value, self.most)
        return number(what, value, self.least, self.most)

    def __str__(self) -> str:
        least = "> 0" if self.positive else f">= {self.least:.12g}"
        most = f"<= {self.most:.12g}"
        return " and ".join([least] * (self.least > -MAX_VALUE) + [most] * (self.most < MAX_VALUE))


BOUNDS = {
    "vigilance": Bounds(0, 1),
    "max_categories": Bounds(1, 10_000_000, whole=True),
    "iou_threshold": Bounds(0, 2),
    "learning_rate": Bounds(0, 1, positive=True),
    "global_learning_rate": Bounds(0, 1, positive=True),
    "slope": Bounds(positive=True),
    "sharpness": Bounds(1e-3, 1e6),
    "weight": Bounds(),
    "resolution": Bounds(),
    "scale": Bounds(1 / MAX_VALUE, positive=True),
}
