"""Satellite fixes, as metres east and north of an origin."""

import math
from collections.abc import Callable
from typing import Any

from sdrn_memory.inputs.encoders.encoder import FieldEncoder
from sdrn_memory.inputs.encoders.fields import Part

_EARTH_RADIUS = 6_378_137.0  # m, WGS 84
_ECCENTRICITY_SQUARED = 6.69437999014e-3
_SAME_SITE = 0.5  # degrees


class FixEncoder(FieldEncoder):
    """Fact: origin, the latitude and longitude of the first fix."""

    is_guess = True

    def find_plain(self, path: str, example: Any) -> list[Part]:
        if path != "east_north":
            return super().find_plain(path, example)
        _check_fix(example)
        first = [example.latitude, example.longitude]
        latitude, longitude = self.context.facts.setdefault("origin", first)
        angle = math.radians(latitude)
        bulge = 1 - _ECCENTRICITY_SQUARED * math.sin(angle) ** 2
        east_per_degree = math.radians(_EARTH_RADIUS / bulge**0.5 * math.cos(angle))
        north_per_degree = math.radians(_EARTH_RADIUS * (1 - _ECCENTRICITY_SQUARED) / bulge**1.5)

        def read(fix: Any) -> tuple[float, float]:
            east = math.remainder(fix.longitude - longitude, 360) * east_per_degree
            return east, (fix.latitude - latitude) * north_per_degree

        return [Part(path, read)]

    def checks_for(self, paths: list[str], example: Any) -> list[Callable[[Any], object]]:
        return [_check_fix]

    def fits(self, message: Any) -> bool:
        _check_fix(message)
        here = message.latitude, message.longitude
        pairs = zip(here, self.context.facts.get("origin", here), strict=True)
        return not any(abs(math.remainder(a - b, 360)) > _SAME_SITE for a, b in pairs)


def _check_fix(fix: Any) -> None:
    # A driver that forgets to set the status leaves it at unknown (−2), with a real position.
    if fix.status.status == -1 or (fix.latitude == 0 and fix.longitude == 0):
        raise ValueError("the receiver has no fix")
