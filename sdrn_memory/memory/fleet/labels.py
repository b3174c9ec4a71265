"""Carrying another memory's labels over to our categories."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sdrn_memory.core.arrays import Floats
from sdrn_memory.memory.recording.edits import REMOVED, tags_by_category
from sdrn_memory.networks import Network, Step

_SAME_PLACE = 3.0  # m

Tags = Mapping[str, int]


class Label(NamedTuple):
    """The other memory's label and category, and the values and our map where it was given."""

    text: str
    category: int
    sample: dict[str, Floats]
    map: int
    tags: set[str]


class Placed(NamedTuple):
    """The `cell` at which a label is here. It is new if the category `beside` had another."""

    cell: int
    beside: int = -1
    conflict: str = ""


def labels_of(network: Network, tags: Tags, ours: Tags, maps: list[int]) -> list[Label]:
    """A network's labels but those that we have, or had. `maps` has our id for each of its maps."""
    cells, labels = network.cells(), []
    for category, own in tags_by_category(tags, network).items():
        if not (kept := own - ours.keys()):
            continue
        members = np.flatnonzero(cells.categories == category)
        at = members[np.lexsort((cells.counts[members], cells.labelled[members]))[-1]]
        sample = {
            name: rows[at] for name, rows in cells.values.items() if not np.isnan(rows[at, 0])
        }
        map_id = maps[max(0, cells.maps[at])]
        labels.append(Label(network.label(category), category, sample, map_id, kept))
    return labels


def withdrawn(network: Network, tags: Tags, theirs: Tags) -> list[int]:
    """Our categories whose label the other memory had too, and has removed or replaced."""
    return [
        category
        for category, own in tags_by_category(tags, network).items()
        if all(theirs.get(tag) == REMOVED for tag in own)
    ]


def unknown(labels: list[Label], network: Network) -> bool:
    """Whether one of the labels is of something that the network knows, and is news to it."""
    steps = ((label, _looked_up(label, network)) for label in labels)
    return any(step and step.recognized and not _has(label, step, network) for label, step in steps)


def place_label(label: Label, network: Network) -> Placed:
    """Put a label on our category there; if that has another, on a new one beside it."""
    step = _looked_up(label, network)
    category, cell = (step.category, step.cell) if step else (-1, -1)
    ours = network.label(category) if category >= 0 else None
    if ours == "":
        network.set_label(category, label.text, cell)
    if step and ours is not None and _has(label, step, network):
        return Placed(cell if network.label(category) == label.text else -1)
    cell = network.start_category(network.packed.copy())
    network.set_label(new := int(network.categories_of([cell])[0]), label.text, cell)
    conflict = f"category {category} is {ours!r} here and {label.text!r} there, now category {new}"
    return Placed(cell, category, conflict) if ours else Placed(cell)


def _looked_up(label: Label, network: Network) -> Step | None:
    network.map = label.map
    sample = {name: values for name, values in label.sample.items() if name in network.slices}
    return network.predict_one(sample) if sample else None


def _has(label: Label, step: Step, network: Network) -> bool:
    """Whether the category has the label, or has another and the conflict is already kept."""
    ours = network.label(step.category)
    return ours == label.text or (bool(ours) and _is_kept_nearby(label, network))


def _is_kept_nearby(label: Label, network: Network) -> bool:
    """Whether a category has the text; for a place, not just another door of that name."""
    named = [category for category, text in network.labels().items() if text == label.text]
    cells = network.cells()
    near = np.isin(cells.categories, named)
    for channel in network.channels:
        if channel.axes and (position := label.sample.get(channel.name)) is not None:
            offsets = cells.values[channel.name][:, :2] - position[:2]
            near &= (cells.maps < 0) | (cells.maps == label.map)
            near &= np.linalg.norm(offsets, axis=1) <= _SAME_PLACE
            break
    return bool(near.any())
