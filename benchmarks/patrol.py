"""How well a memory with default settings recognises places, finds revisits and notices changes."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from benchmarks import routes
from benchmarks.routes import Building, Floats, Mask, Walk
from sdrn_memory.core.limits import SECOND
from sdrn_memory.memory import Memory
from sdrn_memory.networks import Channel, RobustSDRN

POSE = Channel("pose", 4, kind="place")
SCAN = Channel("scan", kind="scan")
CAMERA = Channel("camera", kind="embedding")


class Recognition(NamedTuple):
    """The shares of single cues that are recognised."""

    seen: float
    never_seen: float


class Revisits(NamedTuple):
    """Shares of right first answers, and of right ones among and with `recognized`."""

    right: float
    nearest_right: float
    precision: float
    recall: float


class Changes(NamedTuple):
    """The shares of changes that are reported, and of unchanged revisits."""

    found: float
    false: float


@contextmanager
def empty_memory(*channels: Channel) -> Iterator[Memory]:
    """A memory with default settings, in a temporary folder."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory.open(Path(folder, "m.db"), RobustSDRN(channels)) as memory,
    ):
        yield memory


def stamps_of(building: Building) -> list[int]:
    return [round(time * SECOND) for time in building.times - building.times[0]]


def recognition(channel: Channel, stored: Floats, seen: Floats, never_seen: Floats) -> Recognition:
    with empty_memory(channel) as memory:
        for second, values in enumerate(stored):
            memory.observe(second * SECOND, {channel.name: values})
        return Recognition(
            *(
                np.mean([memory.recall({channel.name: x}, limit=1)[0].recognized for x in cues])
                for cues in (seen, never_seen)
            )
        )


def camera_recognition(data: Path, embedding: str, stored: slice) -> Recognition:
    """Part of Gardens Point's left side is stored. Never seen are the rest, and two buildings."""
    left, right = (
        routes.frames(data, "gardens_point", run, embedding) for run in ("day_left", "day_right")
    )
    numbers = np.arange(200)
    rest = np.abs(numbers[:, None] - numbers[stored]).min(axis=1) > 5
    indoors = [walk.frames[::4] for walk in routes.walks(data, embedding)[2:]]
    never_seen = right[rest] if rest.any() else np.vstack(indoors)
    return recognition(CAMERA, left[stored], right[stored], never_seen)


def scan_recognition(building: Building, most: int = 150) -> Recognition:
    """The even rows of the west half are stored; its odd rows and the east half are asked."""
    west = building.poses[:, 0] < np.median(building.poses[:, 0])
    stored, between = np.flatnonzero(west)[::2], np.flatnonzero(west)[1::2]
    away = np.flatnonzero(building.apart[:, west].min(axis=1) > 3)
    asked = [rows[:: 1 + len(rows) // most] for rows in (between, away)]
    return recognition(SCAN, *(building.scans[rows] for rows in (stored, *asked)))


def revisit_answers(channel: Channel, stamps: list[int], stream: Floats) -> tuple[np.ndarray, Mask]:
    """After each sample: the row that it repeats, or -1, and whether that is recognised."""
    rows = {stamp: row for row, stamp in enumerate(stamps)}
    answers, recognized = np.full(len(stream), -1), np.zeros(len(stream), bool)
    with empty_memory(channel) as memory:
        for row, (stamp, values) in enumerate(zip(stamps, stream, strict=True)):
            memory.observe(stamp, {channel.name: values})
            if hit := memory.revisit():
                answers[row], recognized[row] = rows[hit.event.start], hit.recognized
    return answers, recognized


def camera_revisits(walk: Walk) -> Revisits:
    count, asked = len(walk.frames), walk.asked
    answers, recognized = revisit_answers(CAMERA, [i * SECOND for i in range(count)], walk.frames)
    right, said = (walk.right[asked, answers[asked]] & (answers[asked] >= 0)), recognized[asked]
    nearest = (walk.frames[asked] @ walk.frames[: asked[0]].T).argmax(axis=1)
    return Revisits(
        right.mean(), walk.right[asked, nearest].mean(), right[said].mean(), (right & said).mean()
    )


def new_route(data: Path, embedding: str) -> float:
    """How often a revisit is recognised on Gardens Point, after another place or on its own."""
    albert = routes.frames(data, "freiburg_albert", "run", embedding)
    shares = []
    for before, run in ((albert[:0], "day_right"), (albert, "day_left"), (albert, "night_right")):
        stream = np.vstack([before, routes.frames(data, "gardens_point", run, embedding)])
        stamps = [i * SECOND for i in range(len(stream))]
        shares.append(revisit_answers(CAMERA, stamps, stream)[1][len(before) :].mean())
    return max(shares)


def scan_revisits(building: Building, sectors: int | None = None) -> tuple[Revisits, float]:
    """From scans alone, where within 2 m is right; and how often a new place is recognised."""
    scans = routes.in_sectors(building.scans, sectors) if sectors else building.scans
    answers, said = revisit_answers(SCAN, stamps_of(building), scans)
    rows, asked = np.arange(len(scans)), building.revisits
    right = (building.apart[rows, answers] <= 2) & (answers >= 0)
    clipped = scans.clip(0, 10)
    nearest = np.where(building.long_ago[asked], cdist(clipped[asked], clipped), np.inf).argmin(1)
    new = ~((building.apart <= 2) & building.long_ago).any(axis=1)
    result = Revisits(
        right[asked].mean(),
        (building.apart[asked, nearest] <= 2).mean(),
        right[said].mean(),
        (right & said)[asked].mean(),
    )
    return result, said[new].mean()


def scan_changes(building: Building, sectors: int | None = None, seed: int = 0) -> Changes:
    """A half-metre disc is put in every fifth revisit's scan. The route is also run without."""
    random, stamps = np.random.default_rng(seed), stamps_of(building)
    spots = {
        row: spot
        for row in building.revisits[::5]
        if (spot := routes.free_spot(building.poses[row], building.scans[row], random)) is not None
    }

    def reported(discs: dict[int, Floats], asked: Iterable[int]) -> list[bool]:
        results, asked = [], set(asked)
        with empty_memory(POSE, SCAN) as memory:
            for row, (place, scan) in enumerate(zip(building.places, building.scans, strict=True)):
                if row in discs:
                    scan = routes.with_disc(building.poses[row], scan, discs[row])
                scan = routes.in_sectors(scan, sectors) if sectors else scan
                memory.observe(stamps[row], {"pose": place, "scan": scan})
                if row in asked:
                    at = [change.position[:2] for change in memory.changes(since=stamps[row])]
                    near = [np.hypot(*(discs[row] - x)) < 0.5 for x in at] if discs else at
                    results.append(any(near))
        return results

    return Changes(np.mean(reported(spots, spots)), np.mean(reported({}, building.revisits)))


def camera_changes(data: Path, embedding: str) -> Changes:
    """Gardens Point's second walk, with every tenth frame from elsewhere on it. 1 m a frame."""
    walk = routes.gardens_point(data, embedding, "day_left", "day_right")
    stream, swapped = walk.frames.copy(), np.arange(205, 400, 10)
    stream[swapped] = walk.frames[200 + (swapped + 100) % 200]
    with empty_memory(POSE, CAMERA) as memory:
        for row, frame in enumerate(stream):
            memory.observe(
                row * SECOND, {"pose": [row % 200, row // 200 * 0.3, 1, 0], "camera": frame}
            )
        flagged = np.array(
            [bool(memory.changes(since=r * SECOND, until=r * SECOND)) for r in walk.asked]
        )
    changed = np.isin(walk.asked, swapped)
    return Changes(flagged[changed].mean(), flagged[~changed].mean())


def located(building: Building, labels: int = 10) -> float:
    """The furthest that `locate` is from where a label was given, in metres."""
    given = {}
    with empty_memory(POSE) as memory:
        for row, (stamp, place) in enumerate(
            zip(stamps_of(building), building.places, strict=True)
        ):
            step = memory.observe(stamp, {"pose": place})
            if not row % (len(building.poses) // labels) and not memory.network.label(
                step.category
            ):
                memory.set_label(None, f"spot {row}")
                given[f"spot {row}"] = place[:2]
        return max(np.hypot(*(at - memory.locate(name).position[:2])) for name, at in given.items())
