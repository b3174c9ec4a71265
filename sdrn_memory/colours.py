"""A category's colour, the same in RViz and in the report."""

import colorsys

_GOLDEN_RATIO = 0.6180339887498949


def colour(category: int) -> tuple[float, float, float]:
    """Red, green and blue in [0, 1]. The hue is far from those of neighbouring ids."""
    return colorsys.hsv_to_rgb(category * _GOLDEN_RATIO % 1, 0.7, 0.9)
