"""Files in format 1 must open in every later version. Never write `stored/` anew for that format.

They were made by running this module, with `test/` on the path.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from memory_rig import CORNERS, LOOKS, SECOND

from sdrn_memory.memory import Memory
from sdrn_memory.networks import MODELS, Channel

STORED = Path(__file__).with_name("stored")
SAMPLES = 400
# Stored categories, and groupings.
COUNTS = {"robust": (4, 0), "sdrn": (4, 0), "quadratic": (4, 33)}


def sample(second):
    """Round the four corners, a step a second, each time a little off."""
    offset = 0.1 * np.array([second % 7, second % 11])
    return {"pose": CORNERS[second % 4] + offset, "look": LOOKS[second % 4] if second else None}


def write(model):
    network = MODELS[model]([Channel("pose", weight=2), Channel("look")], max_categories=4)
    with Memory.open(STORED / f"format-1-{model}.db", network) as memory:
        memory.set_layout("pose", {"frame_id": "map"})
        for second in range(SAMPLES):
            if second % 100 == 0:
                memory.begin_episode(f"lap {second // 100}")
            step = memory.observe(second * SECOND, sample(second))
            if second % 100 == 99:
                memory.end_episode("ok" if second < 300 else "stuck")
        memory.set_label(step.category, "dock")
        memory.forget(since=150 * SECOND, until=159 * SECOND)
        print(model, len(network), memory.grouping_count)


@pytest.fixture(params=["robust", "sdrn", "quadratic"])
def stored(request, path):
    return shutil.copyfile(STORED / f"format-1-{request.param}.db", path), request.param


def test_a_stored_file_holds_what_was_put_in(stored):
    path, model = stored
    with Memory.read(path) as memory:
        info, events, network = memory.info(), memory.events(), memory.network
        assert (info.model, info.samples, info.channels) == (model, SAMPLES, {"pose": 2, "look": 4})
        assert (info.categories, info.groupings) == COUNTS[model]
        assert memory.history().sizes[-1] == info.categories
        assert memory.layouts == {"pose": {"frame_id": "map"}}
        assert [(e.label, e.outcome, e.event_count) for e in memory.episodes()] == [
            ("lap 0", "ok", 100),
            ("lap 1", "ok", 90),
            ("lap 2", "ok", 100),
            ("lap 3", "stuck", 100),
        ]
        assert [event.start // SECOND for event in events] == [*range(150), *range(160, SAMPLES)]
        for event in events:
            given = {k: list(v) for k, v in sample(event.start // SECOND).items() if v is not None}
            assert {name: list(values) for name, values in event.features.items()} == given
        (dock,) = network.labels()
        table = network.categories()
        assert table.counts.sum() == SAMPLES
        assert table.centres["pose"][table.ids == dock][0] == pytest.approx([0.3, 10.5], abs=0.5)
        assert network.predict_one(sample(3)).category == events[-1].category == dock
        (hit,) = memory.recall(sample(77), limit=1, until=100 * SECOND)
        assert (hit.event.start, hit.score) == (77 * SECOND, 1)
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("SELECT count(*) FROM runs").fetchone() == (1,)


def test_a_stored_file_goes_on_learning(stored):
    with Memory.open(stored[0]) as memory:
        memory.observe(SAMPLES * SECOND, sample(SAMPLES))
    with Memory.read(stored[0]) as memory:
        assert (memory.info().samples, memory.info().episodes) == (SAMPLES + 1, 5)


if __name__ == "__main__":
    for name in MODELS:
        write(name)
