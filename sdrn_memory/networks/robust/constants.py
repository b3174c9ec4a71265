"""RobustSDRN's constants. `benchmarks.constants` shows what halving and doubling each does."""

from typing import NamedTuple

DEFAULT_VIGILANCE = 0.9
MAX_LINKS = 10  # A cell's links to its nearest cells, or to those that the robot drove to.


class Constants(NamedTuple):
    """At the default vigilance. Squared distances are in units of the variance of all the data."""

    # Places.
    cell_radius: float = 0.7  # Metres from every cell at which a new one starts.
    place_cost: float = 0.01  # Of two cells in one place, in links: the Potts model's resolution.
    place_length: float = 3.0  # Metres between two cells at which that cost has doubled.
    inertia: float = 2.0  # What a cell must gain, in links, to leave its place.
    lookahead: float = 1.5  # A newborn cell stands for this many more that will follow it.
    door: float = 0.3  # The weight of a link into a room; any other has 1.

    # Other categories.
    cells_per_category: int = 300  # For one as wide as the world; a narrow one has fewer.
    match_edge: float = 1.5  # A cell matches this many times the square of its longest link.
    separation: float = 3.4  # Deviations between two groups that show a valley between them.
    least_valley: float = 0.4  # The share of that valley which groups are credited with anyway.
    modularity: float = 0.7  # The resolution at which few links between groups count as evidence.
    smallest_gap: float = 0.15  # The evidence about groups that lie closer is discounted.
    largest_gap: float = 0.7  # Groups whose centres lie farther apart are never one.

    # Both.
    fence: float = 10.0  # So many times the usual distance is a world apart.
    hysteresis: float = 0.1  # The share by which evidence must pass a tie to change anything.
