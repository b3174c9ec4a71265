"""Files in format 1 must open in every later version. Never write `stored/` anew for that format.

Each has `sample` for 400 seconds in four laps, with a label, and with ten seconds forgotten.
"""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from memory_rig import CORNERS, LOOKS, SECOND

from sdrn_memory.memory import Memory, MismatchError
from sdrn_memory.memory.storage import migrations
from sdrn_memory.networks import MODELS, Channel

STORED = Path(__file__).with_name("stored")
SAMPLES = 400
# Stored categories, and groupings.
COUNTS = {"robust": (4, 0), "sdrn": (4, 0), "quadratic": (4, 33)}


def sample(second):
    """Round the four corners, a step a second, each time a little off."""
    offset = 0.1 * np.array([second % 7, second % 11])
    return {"pose": CORNERS[second % 4] + offset, "look": LOOKS[second % 4] if second else None}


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
    assert path.read_bytes() == (STORED / f"format-1-{model}.db").read_bytes()
    assert list(path.parent.iterdir()) == [path]


def contents(memory):
    network = memory.network
    return memory.events(), memory.episodes(), network.labels(), network.merges()


def test_a_stored_file_is_migrated_whole_and_goes_on_learning(stored):
    path, model = stored
    with Memory.read(path) as memory:
        before, origins = contents(memory), [each.origin for each in memory.episodes()]
        assert memory.info().format == 1
    with Memory.open(path, MODELS[model]([Channel("pose", weight=2), Channel("look")])) as memory:
        assert contents(memory) == before
        assert [each.origin for each in memory.episodes()] == origins
        step = memory.observe(SAMPLES * SECOND, sample(3))
        assert (memory.network.label(step.category), memory.events()[-1].id) == ("dock", SAMPLES)
    with Memory.read(path) as memory:
        info = memory.info()
        assert (info.format, info.samples, info.episodes) == (2, SAMPLES + 1, 5)
    assert list(path.parent.iterdir()) == [path]


def test_a_stored_file_that_does_not_fit_is_left_as_it_is(stored):
    path, model = stored
    before = path.read_bytes()
    with pytest.raises(MismatchError, match="has size 2, not 3"):
        Memory.open(path, MODELS[model]([Channel("pose", 3)]))
    assert path.read_bytes() == before


def test_a_stored_snapshot_is_loaded_and_left_as_it_is(stored):
    path, model = stored
    before = path.read_bytes()
    with Memory.open(path.with_name("live.db"), MODELS[model]([Channel("pose")])) as memory:
        memory.replace(path)
        assert (memory.info().events, memory.info().format) == (390, 2)
    assert path.read_bytes() == before


@pytest.mark.parametrize("migrated", [False, True])
def test_what_a_user_adds_to_the_file_is_kept(stored, migrated):
    path, _ = stored
    if migrated:
        Memory.open(path).close()
    with closing(sqlite3.connect(path)) as db:
        db.executescript("""CREATE INDEX "by time" ON episodes (earliest);
            CREATE VIEW laps AS SELECT label FROM episodes;
            CREATE TABLE mine (note); INSERT INTO mine VALUES (1); ANALYZE""")
    with Memory.open(path) as memory:
        memory.observe(SAMPLES * SECOND, sample(SAMPLES))
    with closing(sqlite3.connect(path)) as db:
        query = """SELECT count(*), sum(note) FROM laps, mine, episodes INDEXED BY "by time"
            WHERE earliest = 0"""
        assert db.execute(query).fetchone() == (5, 5)


POSE = [["pose.position.x", 1], ["pose.position.y", 1], ["pose.position.z", 1]]


@pytest.mark.parametrize(
    ("message", "columns", "size", "kind"),
    [
        ("geometry_msgs/PoseStamped", [*POSE, ["pose.orientation", 6]], 9, "place"),
        ("geometry_msgs/PoseStamped", POSE[:2], 2, "place"),
        ("geometry_msgs/Pose2D", [["x", 1], ["y", 1], ["angle(theta)", 2]], 4, "place"),
        ("sensor_msgs/NavSatFix", [["east_north", 2]], 2, "place"),
        ("sensor_msgs/LaserScan", [["ranges", 36]], 36, "scan"),
        ("sensor_msgs/LaserScan", [["ranges", 36]], 72, "vector"),
        ("geometry_msgs/PoseStamped", POSE[:1], 1, "vector"),
        ("geometry_msgs/PoseStamped", POSE[::2], 2, "vector"),
        ("geometry_msgs/Vector3", [["x", 1], ["y", 1], ["z", 1]], 3, "vector"),
        ("nav_msgs/Odometry", [*POSE, ["twist.linear.x", 1], ["twist.linear.y", 1]], 5, "vector"),
    ],
)
def test_a_channel_gets_its_kind_from_its_layout(message, columns, size, kind):
    assert migrations._kind(Channel("x", size), {"type": message, "columns": columns}) == kind


def test_reading_compiles_no_kernel(stored):
    path, _ = stored
    with Memory.read(path) as memory:
        memory.save(path.with_name("new.db"))
    script = f"""
import numba.core.dispatcher
from sdrn_memory.cli.main import main
del numba.core.dispatcher.Dispatcher.compile
for path in {[str(path), str(path.with_name("new.db"))]}:
    assert not main(["info", path])
    for table in ("events", "episodes", "categories"):
        assert not main(["export", path, "--table", table])
"""
    subprocess.run([sys.executable, "-c", script], check=True)
