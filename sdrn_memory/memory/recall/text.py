"""Events by their words and by what their cameras saw."""

import math
import re
import unicodedata
from collections.abc import Iterator, Mapping
from itertools import dropwhile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sdrn_memory.core.arrays import Floats, Ints, Mask
from sdrn_memory.core.limits import SECOND
from sdrn_memory.memory.recall.choice import Choice
from sdrn_memory.memory.recall.view import View
from sdrn_memory.memory.records import Hit
from sdrn_memory.memory.storage import attachments
from sdrn_memory.memory.storage.rows import END, EPISODE, ID, START, features_of
from sdrn_memory.vision.model import Model, model_for

MAX_TEXT_LENGTH = 1000
WORDS = "words"  # Their key in a hit's scores.

_ARTICLES = {"a", "an", "the"}
_STOP_WORDS = _ARTICLES | set(
    """and any are at did do does ever find for from had has have i in is it last me my of on or
    saw see seen show some that there this to was we were what when where which with you""".split()  # noqa: SIM905
)
_ALL_TERMS, _SOME_TERMS = 0.9, 0.45  # The score of words.
# The model's odds are those of one pair among the thousands in a batch of its training, and so
# low. A picture is recognised from these odds up, and its score is a flatter sigmoid than theirs.
_LEAST_ODDS = 0.25
_FLATTER = 4.0
# Two events of an episode are one moment unless they are further apart than one of these.
_MOMENT, _MOMENT_METRES, _MOMENT_EVENTS = 5 * SECOND, 3.0, 64
_EVENTS_AT_ONCE = 4096


class TextCue(NamedTuple):
    """A text's terms, its vector in each camera channel, and the models that cannot make one."""

    terms: tuple[str, ...]
    vectors: dict[str, tuple[Model, Floats]]
    image_only: list[str]


def prepare(text: Any, layouts: Mapping[str, Mapping[str, Any]]) -> TextCue:
    """Check and embed a text. This may load a model, so hold no view meanwhile."""
    if not isinstance(text, str) or not text.strip():
        raise ValueError(f"text must say what to look for, not {text!r:.40}")
    if len(text) > MAX_TEXT_LENGTH:
        raise ValueError(f"the text has {len(text)} characters; the limit is {MAX_TEXT_LENGTH}")
    text = unicodedata.normalize("NFC", text.encode(errors="replace").decode()).lower()
    terms = re.findall(r"[^\W_]+", text)
    # "Where did I see a mug?" is about "a mug".
    subject = " ".join(dropwhile((_STOP_WORDS - _ARTICLES).__contains__, text.split())) or text
    models = {name: model_for(layout) for name, layout in layouts.items() if layout.get("model")}
    vectors = {
        name: (model, model.embed_query(subject.rstrip("?!. ")))
        for name, model in models.items()
        if model.reads_text
    }
    image_only = [model.name for model in models.values() if not model.reads_text]
    telling = [term for term in terms if term not in _STOP_WORDS]
    return TextCue(tuple(dict.fromkeys(telling or terms)), vectors, image_only)


def search_text(view: View, cue: TextCue, choice: Choice, count: int) -> list[Hit]:
    """The best events that pass, each from another moment; the latest first among equals."""
    if cue.image_only and not cue.vectors and not attachments.has_words(view.db, view.attachments):
        raise ValueError(f"the memory has no words, and {cue.image_only[0]} cannot read text")
    worded, word_scores = _by_words(view, cue.terms)
    cameras = [name for name in cue.vectors if name in view.columns.slices]
    place = next((channel for channel in view.channels if channel.axes), None)
    axes = view.columns.slices.get(place.name, slice(0)) if place else slice(0)
    heads, positions, scores = [], [], []
    for rows in view.latest_first(choice) if cameras else _passing(view, worded, choice):
        features = features_of(rows)
        each = [_seen(view, rows, name, *cue.vectors[name]) for name in cameras]
        each.append(np.full(len(rows), np.nan))
        _, here, there = np.intersect1d(rows[:, ID], worded, True, return_indices=True)
        each[-1][here] = word_scores[there]
        kept = ~np.isnan(each).all(axis=0)
        heads.append(rows[:, [ID, EPISODE, START, END]][kept])
        positions.append(features[kept, axes][:, :2])
        scores.append(np.column_stack(each)[kept])
    if not heads:
        return []
    head, parts = np.concatenate(heads), np.concatenate(scores)
    total = _combined(parts)
    ranked = np.lexsort((-head[:, 0], -head[:, 2], -total))
    best = ranked[_peaks(head[ranked], np.concatenate(positions)[ranked])][:count]
    events = {event.id: event for event in view.events(view.these(np.sort(head[best, 0])))}
    return [
        Hit(
            score,
            {n: s for n, s in zip([*cameras, WORDS], each, strict=True) if not math.isnan(s)},
            score >= 0.5,
            events[key],
        )
        for key, score, each in zip(
            head[best, 0].tolist(), total[best].tolist(), parts[best].tolist(), strict=True
        )
    ]


def _by_words(view: View, terms: tuple[str, ...]) -> tuple[Ints, Floats]:
    """The events that have any of the terms, and their scores. Rare terms count for more."""
    found = [attachments.events_with(view.db, view.attachments, term) for term in terms]
    ids, owners = np.unique(np.concatenate([np.empty(0, np.int64), *found]), return_inverse=True)
    if not len(ids):
        return ids, np.empty(0)
    counts = np.array([len(events) for events in found])
    rarity = np.log1p(len(ids) / np.maximum(counts, 1))
    share = np.bincount(owners, np.repeat(rarity / rarity.sum(), counts))
    return ids, np.where(np.bincount(owners) == len(terms), _ALL_TERMS, _SOME_TERMS * share)


def _passing(view: View, ids: Ints, choice: Choice) -> Iterator[Ints]:
    for first in range(0, len(ids), _EVENTS_AT_ONCE):
        yield choice.passing(view.these(ids[first : first + _EVENTS_AT_ONCE]))


def _seen(view: View, rows: Ints, camera: str, model: Model, vector: Floats) -> Floats:
    """The score of each event's frame or of its best crop; NaN if it has no frame."""
    cosines, ids = _cosines(features_of(rows)[:, view.columns.slices[camera]], vector), rows[:, ID]
    crops = attachments.crops_of(view.db, view.attachments, camera, int(ids[0]), int(ids[-1]))
    if cropped := [row for row, key in enumerate(ids.tolist()) if key in crops]:
        packed = np.frombuffer(b"".join(crops[key] for key in ids[cropped].tolist()), np.int8)
        vectors = packed.reshape(len(cropped), -1, len(vector)).astype(np.float32)
        best = _cosines(vectors, vector.astype(np.float32)).max(axis=1)
        cosines[cropped] = np.maximum(cosines[cropped], best)
    if model.log_odds is None:  # A model that has no odds recognises nothing.
        return (cosines + 2) / 8
    scale, bias = model.log_odds
    odds = np.exp((scale * cosines + bias - math.log(_LEAST_ODDS)) / _FLATTER)
    scores: Floats = odds / (1 + odds)
    return scores


def _cosines(embeddings: NDArray[Any], vector: NDArray[Any]) -> Floats:
    lengths = np.sqrt(np.einsum("...i,...i", embeddings, embeddings))
    cosines: Floats = embeddings @ vector / np.maximum(lengths, 1e-30)
    return cosines


def _combined(scores: Floats) -> Floats:
    """Each row's best score, raised by the second best, but never across 0.5."""
    ordered = np.sort(np.column_stack([np.zeros(len(scores)), np.nan_to_num(scores)]))
    best, second = ordered[:, -1], ordered[:, -2]
    total: Floats = best + (np.where(best < 0.5, 0.5, 1) - best) * second
    return total


def _peaks(ranked: Ints, positions: Floats) -> Mask:
    """Non-maximum suppression: which events, best first, have no better one in their moment."""
    ranks = np.lexsort((ranked[:, 2], ranked[:, 1]))
    (_, episodes, starts, ends), positions = ranked[ranks].T, positions[ranks]
    peaks = np.ones(len(ranks), np.bool_)
    for step in range(1, _MOMENT_EVENTS + 1):
        near = (episodes[step:] == episodes[:-step]) & (starts[step:] - _MOMENT <= ends[:-step])
        if not near.any():
            break
        near &= ~(np.linalg.norm(positions[step:] - positions[:-step], axis=1) > _MOMENT_METRES)
        peaks[np.maximum(ranks[step:], ranks[:-step])[near]] = False
    return peaks
