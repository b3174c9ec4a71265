"""Recall among real-like embeddings, beside FAISS.

Usage, for other sizes: python -m benchmarks.speed.search DATA DIMENSIONS EVENTS [--alone]
"""

import argparse
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.embeddings import RealLike
from benchmarks.recall import TICK, observe_all
from benchmarks.speed.measure import Row, best_seconds
from sdrn_memory.memory import Memory
from sdrn_memory.networks import SDRN, Channel

QUERIES = 200
FOUND = 0.97
SITE = 100.0  # metres a side
NEAR = ("pose", [SITE / 2, SITE / 2], SITE / 12)

Singles = NDArray[np.float32]
Ask = Callable[[Singles], Any]


def rows(data: Path) -> Iterator[Row]:
    for size in (384, 768):
        yield from compared(data, size, 100_000)


@contextmanager
def filled(source: RealLike, events: int) -> Iterator[tuple[Memory, dict[str, float]]]:
    """A memory, and the seconds that filling it took, and building its index anew.

    Each real frame has a position. The network has one category, to make filling quick.
    """
    spots = np.random.default_rng(0).uniform(0, SITE, (len(source.frames), 2))
    channels = [Channel("pose", 2, kind="place"), Channel("look", kind="embedding")]
    with tempfile.TemporaryDirectory() as folder:
        with Memory.open(Path(folder, "m.db"), SDRN(channels, vigilance=0)) as memory:
            memory.warm_up()
            start = time.process_time()
            for seed in range(1, events // 1000 + 1):
                start -= time.thread_time()  # Making the data does not count.
                looks, frames = source.draw(1000, seed)
                poses = np.random.default_rng(seed).normal(spots[frames], 1)
                start += time.thread_time()
                observe_all(memory, {"pose": poses, "look": looks.astype(np.float64)})
            memory.flush()
        seconds = {"Observing, saving and indexing": time.process_time() - start}
        copy = shutil.copy(memory.path, Path(folder, "copy.db"))
        with closing(sqlite3.connect(copy)) as db:
            db.executescript("DELETE FROM index_runs; DELETE FROM index_nodes")
        start = time.process_time()
        with Memory.open(copy) as again:
            again.flush()
        seconds["Indexing"] = time.process_time() - start
        with Memory.open(memory.path) as memory:
            yield memory, seconds


def compared(data: Path, size: int, events: int, alone: bool = False) -> Iterator[Row]:
    """FAISS is given its ids' bitmap."""
    source, what = RealLike(data, size), f"{events:,} events, d = {size}"
    with filled(source, events) as (memory, building):
        tables = [
            (
                t.ids.copy(),
                t.starts.copy(),
                t.features["pose"].copy(),
                t.features["look"].astype("f4"),
            )
            for t in memory.event_tables()
        ]
        ids, stamps, poses, looks = map(np.concatenate, zip(*tables, strict=True))
        del tables
        looks /= np.linalg.norm(looks, axis=1, keepdims=True)
        cues = source.draw(QUERIES, 0)[0]
        cosines = cues @ looks.T
        since, until = (int(events * share) * TICK for share in (0.4, 0.5))
        cases = {
            "": ({}, np.ones(len(ids), bool)),
            ", a tenth of the time": (
                {"since": since, "until": until},
                (stamps >= since) & (stamps <= until),
            ),
            ", 2% of the site": (
                {"near": NEAR},
                np.linalg.norm(poses - NEAR[1], axis=1) <= NEAR[2],
            ),
        }
        size_row = f"{memory.info().bytes / len(ids):,.0f} B"
        yield Row(f"An event with a pose and its index, {what}", size_row, "", "", "")
        peer = Brute(looks) if alone else Faiss(looks)
        for work, taken in building.items() if isinstance(peer, Faiss) else ():
            ours, theirs = f"{taken:.1f} s", f"{peer.building:.1f} s"
            result = f"{taken / peer.building:.2g}× the time"
            yield Row(f"{work} {what}", ours, "building HNSW", theirs, result)
        for name, (filters, passes) in cases.items():
            best = np.argpartition(np.where(passes, -cosines, 1), 10)[:, :10]

            def recall(cue: Singles, filters: Any = filters) -> list[int]:
                return [hit.event.id for hit in memory.recall({"look": cue}, **filters)]

            found = share_found(recall, cues, ids[best])
            asks = {"ours": recall, **peer.finding(cues, best, passes)}
            jobs = {key: lambda f=f: [*map(f, cues)] for key, f in asks.items()}
            seconds = best_seconds(jobs, 5, time.process_time)
            own = seconds.pop("ours")
            for title, taken in seconds.items():
                ours, theirs = (f"{each / QUERIES * 1e3:.2f} ms" for each in (own, taken))
                result = f"{own / taken:.2g}× the time, finding {found:.1%}"
                yield Row(f"Recall among {what}{name}", ours, title, theirs, result)


def share_found(ask: Ask, cues: Singles, best: NDArray[np.int64]) -> float:
    return float(np.mean([np.isin(top, ask(cue)) for cue, top in zip(cues, best, strict=True)]))


class Brute:
    """One product of a matrix in RAM with the cue."""

    def __init__(self, looks: Singles) -> None:
        self._looks = looks

    def finding(self, cues: Singles, best: Any, passes: Any) -> dict[str, Ask]:
        looks = self._looks if passes.all() else self._looks[passes]
        return {"brute force in NumPy": lambda cue: np.argpartition(looks @ -cue, 10)[:10]}


class Faiss:
    """HNSW with M = 16, on one thread."""

    def __init__(self, looks: Singles) -> None:
        import faiss

        faiss.omp_set_num_threads(1)
        self._faiss, self._index = faiss, faiss.IndexHNSWFlat(looks.shape[1], 16)
        start = time.process_time()
        self._index.add(looks)
        self.building = time.process_time() - start

    def finding(self, cues: Singles, best: Any, passes: Any) -> dict[str, Ask]:
        """The least efSearch from 128 up that finds 97%; and 128 itself, or else the flat index."""
        faiss, index = self._faiss, self._index
        self._bitmap = np.packbits(passes, bitorder="little")
        self._selector = None if passes.all() else faiss.IDSelectorBitmap(self._bitmap)

        def asking(index: Any, options: Any) -> Ask:
            return lambda cue: index.search(cue[None], 10, params=options)[1][0]

        asks = {}
        for effort in (128 << doubled for doubled in range(7)):
            ask = asking(index, faiss.SearchParametersHNSW(sel=self._selector, efSearch=effort))
            found = share_found(ask, cues, best)
            if found >= FOUND or effort == 8192 or (effort == 128 and passes.all()):
                asks[f"FAISS HNSW, efSearch {effort}, finding {found:.1%}"] = ask
            if found >= FOUND:
                break
        if self._selector:
            asks["FAISS, flat"] = asking(index.storage, faiss.SearchParameters(sel=self._selector))
        return asks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("dimensions", type=int, choices=(384, 768))
    parser.add_argument("events", type=int)
    parser.add_argument("--alone", action="store_true", help="beside brute force, without FAISS")
    args = parser.parse_args()
    for row in compared(args.data, args.dimensions, args.events, args.alone):
        print("|", " | ".join(astuple(row)), "|", flush=True)


if __name__ == "__main__":
    main()
