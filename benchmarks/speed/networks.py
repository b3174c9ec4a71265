"""RobustSDRN beside the fastest peers, on synthetic and real streams, shuffled and in time order.

Every method first learns the same stream, at the setting that brings it nearest to the same number
of categories, and is then timed on more of it. Peers get their input already scaled and converted.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from benchmarks import datasets, peers, places
from benchmarks.datasets import Dataset
from benchmarks.speed.measure import Row, best_seconds
from sdrn_memory.networks import Channel, RobustSDRN

STAY = 20  # Samples in a row from one cluster, in a time-ordered stream.
NOISE = 0.1  # Within a cluster, over the spread of the centres.
# Above this many values in all centres only Birch is timed: the others take milliseconds a sample.
HOPELESS = 100_000
PEER_SECONDS = 0.15  # A slow method is timed on as many samples as take about this long.


@dataclass(frozen=True)
class Case:
    name: str
    history: Dataset
    timed: Dataset
    vigilance: float
    # A peer's settings, of which the one with the likest number of categories is used.
    thresholds: tuple[float, ...]
    fuzzy_vigilances: tuple[float, ...]


def visits(centres: peers.Array, order: Any, noise: float = NOISE) -> Dataset:
    rows = centres[order]
    return Dataset("", {"x": rows + np.random.default_rng(len(rows)).normal(0, noise, rows.shape)})


def synthetic(size: int, kinds: int, vigilance: float) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(kinds, size))
    noise = NOISE if size > 4 else NOISE / 3  # Few dimensions leave less room between clusters.
    history = visits(centres, rng.permutation(max(20 * kinds, 8000)) % kinds, noise)
    count = 4000 if size > 4 else 50_000
    orders = {
        "shuffled": rng.integers(kinds, size=count),
        "in time order": np.repeat(rng.integers(kinds, size=count // STAY), STAY),
    }
    for order, rows in orders.items():
        name = f"d = {size}, {order}"
        timed = visits(centres, rows, noise)
        yield Case(name, history, timed, vigilance, (3.5 * noise,), (0.92,))


def real(data: Path, name: str) -> Iterator[Case]:
    dataset = datasets.load(data, name)
    size = sum(dataset.sizes.values())
    for order, stream in (
        ("shuffled", dataset.shuffled(0)),
        ("in time order", dataset.streamed(0)),
    ):
        settings = (0.3, 0.45, 0.6, 0.75), (0.3, 0.5, 0.6, 0.7)
        yield Case(f"{name}, d = {size}, {order}", stream, stream, 0.9, *settings)


def trained_peer(kinds: list[Callable[[], Any]], case: Case, categories: int) -> tuple[Any, Any]:
    """Of these peers, the one that learns the likest number of categories; its timed input."""
    both = Dataset(
        "",
        {
            name: np.vstack([rows, case.timed.channels[name]])
            for name, rows in case.history.channels.items()
        },
    )
    candidates = [kind() for kind in kinds]
    rows = candidates[0].prepare(both)
    for peer in candidates:
        peer.learn_many(rows[: len(case.history)])
    likest = min(candidates, key=lambda peer: abs(np.log(len(peer) / categories)))
    return likest, rows[len(case.history) :]


def microseconds_each(call: Callable[[Any], object], inputs: list[Any], per_input: int) -> float:
    """The best of three, on as many of the inputs as fit the time allowed."""
    start = time.perf_counter()
    for count, each in enumerate(inputs, 1):
        call(each)
        if count >= 10 and time.perf_counter() - start > PEER_SECONDS:
            inputs = inputs[:count]
            break

    def job() -> None:
        for each in inputs:
            call(each)

    return (
        1e6 * best_seconds({"job": job}, clock=time.process_time)["job"] / (len(inputs) * per_input)
    )


def compare(what: str, ours: float, theirs: dict[str, float]) -> Row:
    peer = min(theirs, key=theirs.__getitem__)
    ratio = theirs[peer] / ours
    return Row(
        what,
        f"{ours:.3g} µs",
        peer,
        f"{theirs[peer]:.3g} µs",
        f"{ratio:.1f}×",
    )


def one_by_one(stream: Dataset) -> list[dict[str, peers.Array]]:
    rows = zip(*stream.channels.values(), strict=True)
    return [dict(zip(stream.channels, row, strict=True)) for row in rows]


def beside_peers(case: Case) -> Iterator[Row]:
    net = RobustSDRN([Channel(name) for name in case.history.channels], case.vigilance)
    net.learn_many(case.history.channels)
    categories, count = len(net), len(case.timed)
    ours = {
        "learn_one": microseconds_each(net.learn_one, one_by_one(case.timed), 1),
        "learn_many": microseconds_each(net.learn_many, [case.timed.channels], count),
        "predict_many": microseconds_each(net.predict_many, [case.timed.channels], count),
    }
    theirs: dict[str, dict[str, float]] = {call: {} for call in ours}
    for kind, settings in (
        (peers.Birch, case.thresholds),
        (peers.FuzzyART, case.fuzzy_vigilances),
        (peers.DBSTREAM, [2 * threshold for threshold in case.thresholds]),
    ):
        if kind is not peers.Birch and categories * sum(case.timed.sizes.values()) > HOPELESS:
            continue
        peer, rows = trained_peer([partial(kind, each) for each in settings], case, categories)
        name = f"{kind.__name__} ({len(peer)})"
        if kind is peers.DBSTREAM:
            theirs["learn_one"][name] = microseconds_each(peer.model.learn_one, rows, 1)
            continue
        singles = list(rows[:, None])
        theirs["learn_one"][name] = microseconds_each(peer.model.partial_fit, singles, 1)
        theirs["learn_many"][name] = microseconds_each(peer.model.partial_fit, [rows], count)
        theirs["predict_many"][name] = microseconds_each(peer.model.predict, [rows], count)
    for call, microseconds in ours.items():
        what = f"`{call}`, {case.name}, {categories} categories"
        yield compare(what, microseconds, theirs[call])


def stalls(
    name: str, stream: dict[str, peers.Array], kinds: dict[str, str], vigilance: float = 0.9
) -> Row:
    """The CPU time of each `learn_one` on a first pass, when there is most to regroup.

    A sample does the same work on each of three passes, so its least time is free of other jobs.
    """
    samples = one_by_one(Dataset(name, stream))
    channels = [Channel(k, v.shape[1], kind=kinds.get(k, "vector")) for k, v in stream.items()]
    times = np.full(len(samples), np.inf)
    for _ in range(3):
        net = RobustSDRN(channels, vigilance)
        net.warm_up()
        for turn, sample in enumerate(samples):
            start = time.thread_time()
            net.learn_one(sample)
            times[turn] = min(times[turn], 1e3 * (time.thread_time() - start))
    figures = "{:.2f}, {:.1f}, {:.1f} ms".format(np.mean(times), *np.percentile(times, [99, 100]))
    return Row(f"`learn_one`, first pass of {name}: mean, p99, longest", figures, "", "", "")


def rows(data: Path) -> Iterator[Row]:
    cases = [
        *synthetic(4, 30, 0.99),
        *synthetic(32, 1000, 0.99),
        *synthetic(512, 100, 0.9),
        *real(data, "borealtc"),
        *real(data, "eth80"),
    ]
    for case in tqdm(cases, desc="Networks", leave=False):
        yield from beside_peers(case)
    yield stalls("intel", places.route(data, "intel", 5), {"pose": "place", "scan": "scan"})
    yield stalls("1,000 clusters", next(synthetic(32, 1000, 0.99)).history.channels, {}, 0.99)
    for name in ("borealtc", "eth80", "mfeat"):
        yield stalls(name, datasets.load(data, name).streamed(0).channels, {})
