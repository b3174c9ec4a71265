"""A category's colour, the same in RViz and in the report."""

import colorsys

# Irrational steps, so that ids of like hue, such as 0 and 21, still differ in shade.
_HUE_STEP = (5**0.5 - 1) / 2
_SHADE_STEP = 2**0.5 - 1


def colour(category: int) -> tuple[float, float, float]:
    """Red, green and blue in [0, 1]. The hue is far from those of neighbouring ids."""
    return colorsys.hsv_to_rgb(
        category * _HUE_STEP % 1, 0.7, 0.95 - 0.4 * (category * _SHADE_STEP % 1)
    )
