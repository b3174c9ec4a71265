"""How the number of categories rose, and how many were split off, grouped or forgotten."""

import numpy as np

from sdrn_memory.memory import History
from sdrn_memory.report.plot import Axis, Figure

LEFT, RIGHT, TOP, BOTTOM = 56, 520, 8, 222


def draw_growth(history: History, samples: int) -> Figure | None:
    """Running totals against the samples learned, a point for each pixel."""
    if not len(history.into):
        return None
    totals = {
        "made": np.cumsum(history.into == History.BORN),
        "split": np.cumsum(history.parents >= 0),
        "grouped": np.cumsum(history.into >= 0),
        "forgotten": np.cumsum(history.into == History.FORGOTTEN),
        "categories": history.sizes,
    }
    # The history is bounded, so that a long one has lost its start.
    first = int(history.samples[0]) if history.earlier else 0
    highest = max(total.max() for total in totals.values())
    x, y = Axis(first, samples, LEFT, RIGHT), Axis(0, 1.05 * highest, BOTTOM, TOP)
    moments = np.unique(np.linspace(first, samples, RIGHT - LEFT).round())
    changes = history.samples.searchsorted(moments, "right")
    lines = []
    for name, total in totals.items():
        if name not in ("split", "forgotten") or total[-1]:
            heights = y(np.append(0, total)[changes])
            steps = np.flatnonzero(np.diff(heights, prepend=BOTTOM))
            corners = zip(x(moments[steps]).tolist(), heights[steps].tolist(), strict=True)
            path = "".join(f"H{across}V{up}" for across, up in corners)
            lines.append(
                {"name": name, "last": int(total[-1]), "path": f"M{LEFT} {BOTTOM}{path}H{RIGHT}"}
            )
    return {"x": x, "y": y, "lines": lines}
