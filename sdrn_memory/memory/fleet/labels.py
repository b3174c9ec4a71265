"""Carrying another memory's labels over to our categories."""

from typing import NamedTuple

import numpy as np

from sdrn_memory.core.arrays import Floats
from sdrn_memory.networks import Network, Step


class Label(NamedTuple):
    """The other memory's label and category, and the values and our map where it was given."""

    text: str
    category: int
    sample: dict[str, Floats]
    map: int


class Conflict(NamedTuple):
    """Their category met one of ours with another label, and has a `cell` of its own here."""

    theirs: int
    ours: int
    cell: int
    text: str


def labels_of(network: Network, maps: list[int]) -> list[Label]:
    """A network's labels. `maps` has our id for each of its maps."""
    cells, labels = network.cells(), []
    for category, text in network.labels().items():
        members = np.flatnonzero(cells.categories == category)
        at = members[np.lexsort((cells.counts[members], cells.labelled[members]))[-1]]
        sample = {
            name: rows[at] for name, rows in cells.values.items() if not np.isnan(rows[at, 0])
        }
        labels.append(Label(text, category, sample, maps[max(0, cells.maps[at])]))
    return labels


def unknown(labels: list[Label], network: Network) -> bool:
    """Whether one of the labels is of something that the network knows, and is news to it."""
    steps = ((label, _looked_up(label, network)) for label in labels)
    return any(step and step.recognized and not _has(label, step, network) for label, step in steps)


def place_label(label: Label, network: Network) -> Conflict | None:
    """Put a label on our category there; if that has another, on a new one beside it."""
    step = _looked_up(label, network)
    known = step is not None and step.category >= 0
    if step and known and _has(label, step, network):
        return None
    if step and known and not network.label(step.category):
        network.set_label(step.category, label.text, step.cell)
        return None
    cell = network.start_category(network.packed.copy())
    category = int(network.categories_of([cell])[0])
    network.set_label(category, label.text, cell)
    if not (step and known):
        return None
    ours = f"category {step.category} is {network.label(step.category)!r} here"
    text = f"{ours} and {label.text!r} there, which is now category {category}"
    return Conflict(label.category, step.category, cell, text)


def _looked_up(label: Label, network: Network) -> Step | None:
    network.map = label.map
    sample = {name: values for name, values in label.sample.items() if name in network.slices}
    return network.predict_one(sample) if sample else None


def _has(label: Label, step: Step, network: Network) -> bool:
    """Whether the category has the label, or has another and the conflict is already kept."""
    ours = network.label(step.category)
    return ours == label.text or (bool(ours) and label.text in network.labels().values())
