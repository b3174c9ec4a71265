"""The cost of keeping events, and of recalling them from a long history."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from benchmarks.datasets import load
from benchmarks.recall import (
    FRAGMENTS,
    NOISE,
    TICK,
    Floats,
    demonstrations,
    new_memory,
    observe_all,
    subsequence_dtw,
)
from benchmarks.speed import search
from benchmarks.speed.measure import Row, best_seconds
from sdrn_memory.memory import Memory
from sdrn_memory.networks import SDRN, Channel, RobustSDRN

EVENTS = 1_000_000
FEW_EVENTS = 10_000
EPISODES = 10_000
QUERIES = 30
SIZES = {"pose": 2, "look": 32}


def rows(data: Path) -> Iterator[Row]:
    yield from observing(data)
    with filled(EVENTS, in_clusters) as many, filled(FEW_EVENTS, in_clusters) as few:
        for names in (["look"], ["pose"], ["pose", "look"]):
            yield by_cue(many, "in clusters", {n: in_clusters(QUERIES, 0)[n] for n in names})
        yield from by_filter(many, few)
    with filled(EVENTS, on_a_surface) as many:
        yield by_cue(many, "without clusters", {"look": on_a_surface(QUERIES, 0)["look"]})
    for name in ("robotasks9", "helloworld"):
        yield by_sequence(data, name)
    yield from map(widening, (2, 16, 32))
    yield from search.rows(data)


def clustered(count: int, sizes: dict[str, int], clusters: int, seed: int) -> dict[str, Floats]:
    """Shuffled samples around fixed centres, so that nearly each one is an event."""
    centres, random = np.random.default_rng(0), np.random.default_rng(seed)
    chosen = random.integers(clusters, size=count)
    return {
        name: centres.uniform(0, 1, (clusters, size))[chosen]
        + random.normal(0, 0.02, (count, size))
        for name, size in sizes.items()
    }


def in_clusters(count: int, seed: int) -> dict[str, Floats]:
    return clustered(count, SIZES, 200, seed)


def on_a_surface(count: int, seed: int) -> dict[str, Floats]:
    """The look is a noisy, smooth function of the pose and two hidden causes."""
    mixing, random = (
        np.random.default_rng(0).normal(size=(4, SIZES["look"])),
        np.random.default_rng(seed),
    )
    causes = random.uniform(0, 1, (count, 4))
    return {
        "pose": causes[:, :2],
        "look": random.normal(0.5 + 0.5 * np.sin(2 * causes @ mixing), 0.02),
    }


def laps(width: int) -> dict[str, Floats]:
    """Ten laps of a route with 200 sights, each with fresh noise."""
    angles, random = np.linspace(0, 20 * np.pi, 20_000), np.random.default_rng(0)
    route = np.column_stack([20 * np.cos(angles), 10 * np.sin(2 * angles)])
    sights = np.tile(random.uniform(0, 1, (200, width)).repeat(10, axis=0), (10, 1))
    return {"pose": random.normal(route, 0.05), "look": random.normal(sights, 0.01)}


def widening(size: int) -> Row:
    """Point categories in 30 clusters. A first `widen` builds and cuts their dendrogram."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        jobs = {}
        for name, count in (("few", 1000), ("many", 10_000)):
            network = SDRN([Channel("x", scale=1)], vigilance=1)
            network.learn_many(clustered(count, {"x": size}, 30, 1))
            memory = stack.enter_context(Memory.open(Path(folder, name), network))
            jobs[name] = lambda m=memory: m.network_copy().dendrogram().cut()
        seconds = best_seconds(jobs, 2, time.process_time)
    return Row(
        f"`widen`, d = {size}: 10,000 categories",
        f"{seconds['many']:.2f} s",
        "1,000 categories",
        f"{seconds['few']:.3f} s",
        f"{seconds['many'] / seconds['few']:.1f}× the time",
    )


def observing(data: Path) -> Iterator[Row]:
    streams = {
        "d = 4, an event for each sample": clustered(100_000, {"x": 4}, 30, 1),
        "d = 32, an event for each sample": clustered(50_000, {"x": 32}, 30, 1),
        "d = 512, an event for each sample": clustered(10_000, {"x": 512}, 30, 1),
        "d = 514, an event for ten samples": laps(512),
        "borealtc_100hz in time order": load(data, "borealtc_100hz").channels,
    }
    for name, channels in streams.items():
        samples = [
            dict(zip(channels, row, strict=True)) for row in zip(*channels.values(), strict=True)
        ]
        sizes = {channel: values.shape[1] for channel, values in channels.items()}
        ours = theirs = np.inf
        for _ in range(3):
            network = RobustSDRN([Channel(*each) for each in sizes.items()])
            theirs = min(theirs, each_us(lambda _, sample, n=network: n.learn_one(sample), samples))
            with new_memory(sizes) as memory:
                memory.warm_up()
                ours = min(ours, each_us(lambda t, sample, m=memory: m.observe(t, sample), samples))
        yield Row(
            f"`Memory.observe`, {name}",
            f"{ours:.1f} µs",
            "`learn_one`",
            f"{theirs:.1f} µs",
            f"{ours - theirs:.1f} µs more",
        )


def each_us(learn: Callable[[int, dict], object], samples: list[dict]) -> float:
    learn(0, samples[0])
    start = time.perf_counter()
    for stamp, sample in enumerate(samples):
        learn(stamp * TICK, sample)
    return (time.perf_counter() - start) / len(samples) * 1e6


@contextmanager
def filled(events: int, draw: Callable[[int, int], dict[str, Floats]]) -> Iterator[Memory]:
    """A memory of that many events in episodes of 1,000, opened anew. One category has a label."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "m.db")
        with Memory.open(path, RobustSDRN([Channel(*each) for each in SIZES.items()])) as memory:
            for seed in range(1, events):
                memory.begin_episode("first" if seed == 1 else "")
                observe_all(memory, draw(1000, seed))
                if memory.recall(limit=1)[0].event.id >= events:
                    break
            first = {name: values[0] for name, values in draw(1, 0).items()}
            memory.set_label(memory.network.predict_one(first).category, "dock")
        with Memory.open(path) as memory:
            yield memory


def by_cue(memory: Memory, kind: str, asked: dict[str, Floats]) -> Row:
    """NumPy gets float32 rows in RAM, their norms in advance, and one matrix-vector product."""
    ranges = memory.network.ranges()
    scales = {name: 1 / (np.median(ranges[name]) * np.sqrt(SIZES[name])) for name in asked}

    def scaled(channels: dict[str, Floats]) -> Floats:
        return np.hstack([(channels[n] - 0.5) * s for n, s in scales.items()]).astype(np.float32)

    tables = [(table.ids.copy(), scaled(table.features)) for table in memory.event_tables()]
    ids, points = map(np.concatenate, zip(*tables, strict=True))
    # A few long columns multiply faster than many short rows.
    points = np.asfortranarray(points) if points.shape[1] < 8 else points
    halves, vectors = (points**2).sum(axis=1) / 2, scaled(asked)
    cues = [{name: values[i] for name, values in asked.items()} for i in range(QUERIES)]

    def brute() -> list:
        return [np.argpartition(halves - points @ vector, 10)[:10] for vector in vectors]

    def recall() -> list:
        return [[hit.event.id for hit in memory.recall(cue)] for cue in cues]

    # float32 norms cancel badly among close neighbours, so the truth comes from differences.
    truth = (np.argpartition(((points - v) ** 2).sum(axis=1), 10)[:10] for v in vectors)
    found = np.mean([np.isin(ids[top], got) for top, got in zip(truth, recall(), strict=True)])
    seconds = best_seconds({"ours": recall, "numpy": brute}, clock=time.process_time)
    ratio = seconds["numpy"] / seconds["ours"]
    return Row(
        f"Recall by cue among a million events {kind}, d = {points.shape[1]}",
        f"{seconds['ours'] / QUERIES * 1e3:.2f} ms",
        "brute force in NumPy",
        f"{seconds['numpy'] / QUERIES * 1e3:.1f} ms",
        f"{ratio:.1f}×, finding {found:.0%}",
    )


def by_filter(many: Memory, few: Memory) -> Iterator[Row]:
    cases = {
        "time": {"since": 5000 * TICK, "until": 6000 * TICK},
        "place": {"near": ("pose", in_clusters(1, 0)["pose"][0], 0.03)},
        "a category's label": {"label": "dock"},
        "an episode's label": {"label": "first"},
    }
    for name, filters in cases.items():
        seconds = best_seconds(
            {
                key: lambda m=memory, f=filters: [m.recall(**f) for _ in range(QUERIES)]
                for key, memory in (("many", many), ("few", few))
            },
            clock=time.process_time,
        )
        ratio = seconds["many"] / seconds["few"]
        yield Row(
            f"Recall by {name} among a million events",
            f"{seconds['many'] / QUERIES * 1e3:.2f} ms",
            "among ten thousand",
            f"{seconds['few'] / QUERIES * 1e3:.2f} ms",
            f"{ratio:.1f}× the time",
        )


def by_sequence(data: Path, name: str) -> Row:
    """Each stored episode is a demonstration shifted at random by 3% of the range."""
    dataset, random = load(data, name), np.random.default_rng(0)
    stored, asked = demonstrations(dataset)
    ranges = {channel: np.ptp(values, axis=0) for channel, values in dataset.channels.items()}
    units, samples = np.concatenate(list(ranges.values())), []
    with new_memory(dataset.sizes) as memory:
        for index in random.integers(len(stored), size=EPISODES):
            run = {
                c: v + random.normal(0, 0.03 * ranges[c]) for c, v in stored[index].channels.items()
            }
            memory.begin_episode()
            observe_all(memory, run)
            samples.append(np.hstack(list(run.values())) / units)
        memory.flush()
        raw, edges = np.vstack(samples), np.cumsum([0, *map(len, samples)])
        cues = [
            {
                c: random.normal(v[FRAGMENTS[i % 3]], NOISE * ranges[c])
                for c, v in run.channels.items()
            }
            for i, run in enumerate(asked[::3])
        ]
        steps = [np.hstack(list(cue.values())) / units for cue in cues]
        seconds = best_seconds(
            {
                "ours": lambda: [memory.recall_episodes(cue, limit=3) for cue in cues],
                "dtw": lambda: [subsequence_dtw(cue, raw, edges).argmin() for cue in steps],
            }
        )
    ratio = seconds["dtw"] / seconds["ours"]
    return Row(
        f"Episode recall among {EPISODES:,} episodes of {name}",
        f"{seconds['ours'] / len(cues) * 1e3:.1f} ms",
        "compiled DTW over every raw sample",
        f"{seconds['dtw'] / len(cues) * 1e3:.0f} ms",
        f"{ratio:.1f}×",
    )
