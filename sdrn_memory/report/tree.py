"""The dendrogram, pruned to as many leaves as can be read."""

from collections import Counter
from itertools import groupby
from typing import NamedTuple

from sdrn_memory.core.arrays import Floats
from sdrn_memory.report.overview import Overview
from sdrn_memory.report.plot import Axis, Figure

LEFT, RIGHT, TOP, BOTTOM = 56, 1110, 8, 228
FEWEST_LEAVES, MOST_LEAVES = 24, 80
_SHOWN_SHARE = 0.95  # Of the samples. The strays that hold the rest would fill the picture.


class _Branch(NamedTuple):
    rows: list[int]
    height: float = 0.0
    children: tuple["_Branch", ...] = ()


def draw_tree(overview: Overview) -> Figure | None:
    """The tree, or None if there are under two categories."""
    if len(overview.table) < 2:
        return None
    groups = overview.tree.groups
    root = _pruned(overview.tree.linkage, _leaves(overview), groups.tolist())
    x = Axis(-0.5, len(root.rows) - 0.5, LEFT, RIGHT)
    y = Axis(0, 1.03 * root.height, BOTTOM, TOP)
    leaves = {row: overview.category(row) | {"x": float(x(i))} for i, row in enumerate(root.rows)}
    links = []

    def draw(branch: _Branch) -> tuple[float, float]:
        first = leaves[branch.rows[0]]
        if not branch.children:
            return first["x"], BOTTOM
        (left, left_y), (right, right_y) = map(draw, branch.children)
        top, pure = float(y(branch.height)), len(set(groups[branch.rows])) == 1
        path = f"M{left} {left_y}V{top}H{right}V{right_y}"
        links.append({"path": path, "colour": first["group_colour"] if pure else None})
        return round((left + right) / 2, 1), top

    draw(root)
    pitch = (RIGHT - LEFT) / len(leaves)
    runs = [list(run) for _, run in groupby(leaves.values(), lambda leaf: leaf["group"])]
    bands = [run[0] | {"x": run[0]["x"] - pitch / 2, "width": pitch * len(run)} for run in runs]
    return {"x": x, "y": y, "leaves": list(leaves.values()), "links": links, "bands": bands}


def _leaves(overview: Overview) -> list[int]:
    """The labelled categories, and then the largest of each group in turn, without strays."""
    held = overview.table.counts[overview.largest].cumsum()
    enough = max(FEWEST_LEAVES, int(held.searchsorted(_SHOWN_SHARE * held[-1])) + 1)
    labels, turns = overview.network.labels(), {}
    taken: Counter[int] = Counter()
    for place, row in enumerate(overview.largest.tolist()):
        group = overview.tree.groups[row]
        if overview.table.ids[row] in labels:
            turns[row] = -1
        elif place < enough or not taken[group]:
            turns[row] = taken[group]
        taken[group] += 1
    return sorted(turns, key=turns.__getitem__)[:MOST_LEAVES]


def _pruned(linkage: Floats, rows: list[int], groups: list[int]) -> _Branch:
    """The tree of these leaves alone, in which any two join at the same height as before."""
    branches = {row: _Branch([row]) for row in rows}
    for node, (left, right, height, _) in enumerate(linkage.tolist(), len(linkage) + 1):
        children = [branches.pop(int(child)) for child in (left, right) if child in branches]
        if len(children) == 2:
            children.sort(key=lambda child: groups[child.rows[len(child.rows) // 2]])
            branches[node] = _Branch(children[0].rows + children[1].rows, height, tuple(children))
        elif children:
            branches[node] = children[0]
    return branches.popitem()[1]
