"""The graph of cells: reading its links, cutting it in two, and thinning it."""

from collections.abc import Mapping, Sequence

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.networks.cells import CellTable
from sdrn_memory.networks.robust.records import APART, LONGEST_STEP, STALE

_NEIGHBOURS = 5  # Categories regrouped together with one.
_SLACK = 1.4  # A category is thinned at this many times its budget, so evidence can gather.


def edges(table: CellTable, slots: Ints) -> tuple[Ints, Ints, Ints]:
    """The links among these cells: the positions in `slots` of both ends, and the link's rank."""
    positions = np.full(len(table) + 1, -1)
    positions[slots] = np.arange(len(slots))
    targets = positions[table.records["links"][slots]]
    sources, ranks = np.nonzero(targets >= 0)
    return sources, targets[sources, ranks], ranks


def summed(first: Ints, second: Ints, weights: Floats, count: int) -> Floats:
    """The symmetric matrix of these weighted links between `count` nodes."""
    sums = np.bincount(first * count + second, weights, count * count).reshape(count, count)
    return np.add(sums, sums.T, dtype=np.float64)


def slots_in(table: CellTable, categories: Sequence[int]) -> Ints:
    """The cells of one category after another, oldest first, whatever has moved their slots."""
    column, ids = np.ascontiguousarray(table.records["category"]), table.records["id"]
    found = [np.flatnonzero(column == category) for category in categories]
    return np.concatenate([slots[ids[slots].argsort()] for slots in found])


def may_merge(first: str | None, second: str | None) -> bool:
    """By two categories' anchors: a label, "" for none, or None after a split by hand."""
    return first is not None and second is not None and (first == second or "" in (first, second))


def neighbours(
    table: CellTable, slots: Ints, anchors: Mapping[int, str | None], also: int = -1
) -> list[int]:
    """The other categories that one's cells link to most; the cell `also` counts as a link.

    They and it have at most one label, so differently labelled ones never merge or trade cells.
    """
    categories = table.records["category"]
    links = np.append(table.records["links"][slots], also)
    # Beside the steps of wild readings nothing is far, so they keep to themselves.
    steps, links = table.records["step"], links[links >= 0]
    links = links[(steps[links] > LONGEST_STEP) == (np.mean(steps[slots] > LONGEST_STEP) > 0.5)]
    found, counts = np.unique(categories[links], return_counts=True)
    own = int(categories[slots[0]])
    chosen: list[int] = []
    label = anchors.get(own, "")
    for category in found[np.argsort(-counts, kind="stable")].tolist():
        other = anchors.get(category, "")
        if category != own and may_merge(label, other) and len(chosen) < _NEIGHBOURS:
            chosen, label = [*chosen, category], label or other
    return chosen


def bisected(table: CellTable, slots: Ints) -> Ints:
    """0 or 1 for each cell, by the best normalised cut along the Fiedler vector."""
    from scipy.linalg import eigh  # Slow to import, and seldom needed.

    first, second, _ = edges(table, slots)
    links = summed(first, second, np.ones(len(first)), len(slots)) + 1e-6
    degrees = links.sum(axis=1)
    fiedler = eigh(np.diag(degrees) - links, np.diag(degrees), subset_by_index=[1, 1])[1][:, 0]
    order = np.argsort(fiedler, kind="stable")
    volumes = np.cumsum(degrees[order])[:-1]
    inside = links[np.ix_(order, order)].cumsum(axis=0).cumsum(axis=1).diagonal()[:-1]
    cuts = (volumes - inside) * (1 / volumes + 1 / (degrees.sum() - volumes))
    parts: Ints = (np.argsort(order) > cuts.argmin()).astype(np.int64)
    return parts


def thin(table: CellTable, slots: Ints) -> None:
    """Bring a category's cells back to its budget, by merging the pairs that Ward would."""
    cells = table.records
    budget = cells["budget"][slots].max()
    if len(slots) <= _SLACK * budget:
        return
    partners, counts, ids = cells["links"][slots, 0], cells["count"], cells["id"]
    costs = cells["lengths"][slots, 0] / (1 / counts[slots] + 1 / counts[partners])
    olders = np.where(ids[slots] < ids[partners], slots, partners)
    youngers = slots + partners - olders
    usable = (partners >= 0) & (cells["category"][partners] == cells["category"][slots])
    usable &= (cells["anchor"][youngers] | cells["entry"][youngers]) == 0
    order = np.flatnonzero(usable)[np.argsort(costs[usable], kind="stable")]
    heirs: dict[int, int] = {}
    kept = set()
    for older, younger in zip(olders[order].tolist(), youngers[order].tolist(), strict=True):
        if (
            not (older in heirs or younger in heirs or younger in kept)
            and len(heirs) < len(slots) - budget
        ):
            heirs[younger] = older
            kept.add(older)
    gone, survivors = np.array([list(heirs), list(heirs.values())], np.int64)
    np.add.at(counts, survivors, counts[gone])
    absorb(table, gone, survivors)


def absorb(table: CellTable, gone: Ints, survivors: Ints) -> None:
    """Remove some cells, whose ids lead to others from now on."""
    heirs, ids = dict(zip(gone.tolist(), survivors.tolist(), strict=True)), table.records["id"]
    table.arrays.changed[survivors] = True
    counters = table.arrays.counters[0]
    last, trail = counters["last"] - 1, counters["trail"] - 1
    moved = table.remove(gone, ids[survivors])
    counters["last"], counters["trail"] = moved[[heirs.get(at, at) for at in (last, trail)]] + 1
    close_up_links(table)


def close_up_links(table: CellTable) -> None:
    """Move the links that lead nowhere to the end, where nearer cells will take their place."""
    cells = table.records
    holed = np.unique(np.nonzero((cells["links"] < 0) & (cells["lengths"] < APART))[0])
    lengths = np.where(cells["links"][holed] < 0, APART, cells["lengths"][holed])
    order = np.argsort(lengths, axis=1, kind="stable")
    cells["links"][holed] = np.take_along_axis(cells["links"][holed], order, 1)
    cells["lengths"][holed] = np.take_along_axis(lengths, order, 1)
    cells["linked"][holed] = np.minimum(cells["linked"][holed], STALE)
    table.arrays.changed[holed] = True
