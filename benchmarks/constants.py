"""What halving and doubling each of RobustSDRN's constants does.

python -m benchmarks.constants DATA
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import places, quality
from sdrn_memory.networks import RobustSDRN
from sdrn_memory.networks.robust.constants import Constants

OF_PLACES = ("cell_radius", "place_cost", "place_length", "inertia", "lookahead", "door")


def on_buildings(data: Path) -> str:
    found = []
    for name in places.BUILDINGS:
        route = places.route(data, name)
        net, published, _ = places.learned(route)
        scores = places.scores(route["pose"][:, :2], published)
        found.append((scores.revisits, scores.flicker, len(net)))
    return "{:.2f}, {:.2f}, {:.0f}".format(*np.mean(found, axis=0))


def on_streams(data: Path) -> str:
    method = partial(quality.second_pass, RobustSDRN)
    found = [quality.measure(method, quality.load(data, name), 1) for name in quality.TUNING]
    return "{:.3f}, {:.3f}".format(*np.mean(found, axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    data = parser.parse_args().data
    print(f"Published ids' revisits, flicker and places: {on_buildings(data)}.")
    print(f"AMI and ARI: {on_streams(data)}.\n")
    print("| Constant | Value | Halved | Doubled |\n|---|---|---|---|")
    for name, value in Constants()._asdict().items():
        results = []
        for factor in (0.5, 2):
            RobustSDRN.constants = Constants(**{name: type(value)(factor * value)})
            results.append((on_buildings if name in OF_PLACES else on_streams)(data))
        print(f"| `{name}` | {value} | {' | '.join(results)} |", flush=True)


if __name__ == "__main__":
    main()
