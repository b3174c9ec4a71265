"""What the figures share: axes, in the page's pixels, and colours."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.colours import colour

# What a figure hands to its part of the template.
Figure = dict[str, Any]

# For groups and episode labels, so that they do not look like categories.
PALETTE = (
    "#4269d0",
    "#e0a010",
    "#e4604e",
    "#3aa88f",
    "#9a62d6",
    "#e584b0",
    "#6fb1e8",
    "#96694d",
    "#7fa532",
    "#33566e",
)


@dataclass(frozen=True)
class Axis:
    """Takes the values from `low` to `high` to the pixels from `start` to `stop`."""

    low: float
    high: float
    start: float
    stop: float

    def __call__(self, values: Any) -> Floats:
        shares = (np.asarray(values, np.float64) - self.low) / ((self.high - self.low) or 1)
        return np.round(self.start + shares * (self.stop - self.start), 1)

    def ticks(self, spacing: float = 80, whole: bool = False) -> list[tuple[float, str]]:
        """The pixel and text of round values, at least `spacing` pixels apart."""
        least = ((self.high - self.low) or 1) * spacing / max(abs(self.stop - self.start), spacing)
        power = 10.0 ** math.floor(math.log10(least))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
        step = max(step, 1) if whole else step
        form = f",.{max(0, -math.floor(math.log10(step)))}f" if 1e-7 < step < 1e9 else ".3g"
        steps = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [(float(self(i * step)), format(i * step, form)) for i in steps]


def hex_colour(category: int) -> str:
    """The colour that the category has in RViz."""
    return "#" + bytes(round(255 * part) for part in colour(category)).hex()
