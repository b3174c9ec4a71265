import base64
import re
from xml.etree import ElementTree

import camera_rig
import command_rig
import numpy as np
import pytest
from command_rig import SECOND
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import cophenet
from scipy.spatial.distance import squareform

from sdrn_memory import Channel, Memory
from sdrn_memory.cli.report import write_report
from sdrn_memory.core.colours import colour
from sdrn_memory.networks import MODELS
from sdrn_memory.report.channels import explained
from sdrn_memory.report.plot import Axis
from sdrn_memory.report.tree import _pruned

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def page_of(path, **options):
    with Memory.read(path) as memory:
        write_report(memory, path.with_suffix(".html"), overwrite=True, **options)
    page = path.with_suffix(".html").read_text(encoding="utf-8")
    assert not re.search(r"(?<![a-z])(nan|inf|None)(?![a-z])", re.sub('src=".*?"', "", page))
    return page


def figures(page):
    parsed = map(ElementTree.fromstring, re.findall(r"<svg.*?</svg>", page, re.DOTALL))
    return {figure.get("id"): figure for figure in parsed}


def discs(page):
    """Each category's place in the map, in pixels."""
    circles = figures(page)["map"].iter("circle")
    return {int(c.get("data-id")): (float(c.get("cx")), float(c.get("cy"))) for c in circles}


def learned(path, network, samples):
    with Memory.open(path, network) as memory:
        for step, sample in enumerate(samples):
            memory.observe(step * SECOND, sample)
    return path


def test_the_page_has_every_figure_and_fetches_nothing(commands, patrol, tmp_path):
    output = tmp_path / "r.html"
    assert commands.text("report", patrol, "--output", output) == f"{output}\n"
    page = output.read_text(encoding="utf-8")
    assert set(figures(page)) == {"map", "timeline", "growth", "tree"}
    assert all(text in page for text in ('id="channels"', "kitchen", "night", "blocked"))
    assert not re.search(r"https?:|src=|href=|url\(|@import", page)
    assert "--overwrite" in commands.error("report", patrol, "--output", output)


def test_the_map_is_to_scale_with_y_up_in_the_colours_of_rviz(patrol):
    page = page_of(patrol, map_channel="pose")
    a, b, c, d = (np.array(discs(page)[category]) for category in range(4))
    side = b[0] - a[0]
    assert side > 300
    np.testing.assert_allclose([b - a, c - b, d - a], [[side, 0], [0, -side], [0, -side]], atol=0.2)
    for circle in figures(page)["map"].iter("circle"):
        shown = list(bytes.fromhex(circle.get("style").removeprefix("--c:#")[:6]))
        assert shown == pytest.approx(np.multiply(colour(int(circle.get("data-id"))), 255), abs=0.5)


def test_the_timeline_lays_episodes_end_to_end(patrol):
    bars = figures(page_of(patrol))["timeline"].find("g[@class='bars']")
    (path,) = (bar.get("d") for bar in bars if bar.get("data-id") == "1")
    edges = np.cumsum(np.array(re.findall(r"m(\d+) 0h(\d+)", path), int))
    # Of 11 events that last alike, the kitchen has numbers 1, 7 and 9.
    np.testing.assert_allclose(edges / 1000 * 11, [1, 2, 7, 8, 9, 10], atol=0.01)


def test_another_channel_can_be_the_map(commands, patrol, tmp_path):
    assert "<b>look</b>." in page_of(patrol, map_channel="look")
    assert "'pose'" in commands.error("report", patrol, "--map", "pos", "-o", tmp_path / "r.html")


def test_an_empty_memory(tmp_path):
    page = page_of(command_rig.empty(tmp_path / "m.db"))
    assert "Nothing has been learned" in page
    assert not figures(page)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("name", "values"), [("pose", [5e6, 4e5]), ("force", [0.0])])
def test_one_category(tmp_path, model, name, values):
    network = MODELS[model]([Channel(name), Channel("unheard")])
    page = page_of(learned(tmp_path / "m.db", network, [{name: values}]))
    assert discs(page) == {0: (410, 248)}
    assert set(figures(page)) == {"map", "timeline", "growth"}


def test_categories_without_events_or_a_position(tmp_path):
    network = command_rig.network(Channel("pose", 2, kind="place"), Channel("force", 1))
    network.learn_many({"force": [0, 10]})
    page = page_of(learned(tmp_path / "m.db", network, []))
    assert "No category has a position" in page
    assert set(figures(page)) == {"growth", "tree"}


def test_what_is_forgotten_is_not_drawn(tmp_path):
    with Memory.open(command_rig.patrol(tmp_path / "m.db")) as memory:
        memory.forget([1])
    page = page_of(memory.path)
    assert 'data-id="1"' not in page
    assert "1 forgotten" in page


def test_a_projection_keeps_the_order_along_a_line_in_any_units(tmp_path):
    samples = [{"force": [x], "sound": [1e5 * x + 5e6, 3, -x]} for x in (0, 9, 3, 6)]
    network = command_rig.network(Channel("force"), Channel("sound"))
    places = discs(page_of(learned(tmp_path / "m.db", network, samples)))
    assert sorted(places, key=places.get) in ([0, 2, 3, 1], [1, 3, 2, 0])


def test_one_wild_reading_does_not_shrink_the_map(tmp_path):
    points = [*np.random.default_rng(0).uniform(0, 10, (200, 2)), [1e6, 0]]
    network = MODELS["robust"]([Channel("pose", kind="place")])
    path = learned(tmp_path / "m.db", network, [{"pose": point} for point in points])
    page = page_of(path, map_channel="pose")
    assert np.ptp(list(discs(page).values()), axis=0).min() > 150
    assert "without a position: 1." in page


def test_thousands_of_categories_make_a_small_page(tmp_path):
    points = np.random.default_rng(0).uniform(0, 1000, (20_000, 2))
    network = MODELS["robust"]([Channel("pose", scale=1)], max_categories=10_000)
    path = learned(tmp_path / "m.db", network, ({"pose": point} for point in points))
    page = page_of(path, map_channel="pose")
    assert len(network) > 9000
    assert len(page) < 1_500_000
    assert 2000 < len(discs(page)) < len(network)
    assert len(list(figures(page)["tree"].iter("circle"))) == 80


def test_each_map_is_drawn_apart(tmp_path):
    with camera_rig.open_memory(tmp_path / "m.db") as memory:
        for boot, length in enumerate((20, 60)):
            memory.begin_map("odom")
            for x in range(length):
                memory.observe((100 * boot + x) * SECOND, {"pose": [x, 0]})
        own = [{each.category for each in memory.events(map=key)} for key in (0, 1)]
    drawn = figures(page_of(memory.path))
    for name, categories in zip(("map-0", "map"), own, strict=True):
        assert {int(each.get("data-id")) for each in drawn[name].iter("circle")} == categories


def test_places_and_changes_have_pictures_and_the_page_stays_small(tmp_path):
    with camera_rig.open_memory(tmp_path / "m.db") as memory:
        for lap in range(3):
            for x in range(300):
                image = camera_rig.scene(1000 if (lap, x) == (2, 150) else x)
                camera_rig.see(memory, 1000 * lap + x, x, image)
        (change,) = memory.changes()
        pair = [memory.picture(event.id) for event in (change.before, change.event)]
    page = page_of(memory.path)
    shown = re.findall(r'<img alt="(\w*)" src="data:image/jpeg;base64,(.*?)"', page)
    assert [base64.b64decode(data) for word, data in shown if word] == pair
    assert 5 < len(shown) <= 50
    assert len(page) < 1_000_000


def test_text_stays_text(tmp_path):
    text = '<b id=x>"&</svg>'
    page = page_of(command_rig.labelled(tmp_path / "<i>.db", text, channel=f"{text}pose"))
    assert "<b id=x>" not in page
    assert "<i>.db" not in page
    assert text in [caption.text for caption in figures(page)["map"].iter("text")]


def test_explained_is_the_share_of_variance_however_many_categories():
    random = np.random.default_rng(0)
    categories = random.integers(0, 5000, 20_000)
    signal, noise = random.normal(size=5000)[categories, None], random.normal(size=(20_000, 1))
    shares = [explained(x, categories) for x in (signal, 1e5 * (signal + noise) + 5e6, noise)]
    assert shares == pytest.approx([1, 0.5, 0], abs=0.03)
    assert explained(noise[:3], np.arange(3)) is None


def test_pruning_keeps_the_heights_at_which_leaves_join():
    network = command_rig.network(Channel("x"))
    network.learn_many({"x": np.random.default_rng(0).normal(size=(300, 2))})
    linkage, rows = network.dendrogram().linkage, list(range(0, len(network), 7))
    heights, branches = squareform(cophenet(linkage)), [_pruned(linkage, rows, [0] * len(network))]
    assert sorted(branches[0].rows) == rows
    for branch in branches:
        if branch.children:
            left, right = branch.children
            assert (heights[np.ix_(left.rows, right.rows)] == branch.height).all()
            branches += branch.children


@given(st.floats(-1e7, 1e7), st.floats(1e-4, 1e7))
def test_ticks_are_distinct_and_say_where_they_are(low, span):
    axis = Axis(low, low + span, 0, 600)
    ticks = axis.ticks()
    assert 2 <= len(ticks) <= 8
    for pixel, text in ticks:
        assert axis(float(text.replace(",", ""))) == pytest.approx(pixel, abs=0.2)


@pytest.mark.parametrize(
    ("name", "channel", "title"), [("borealtc", "", "Projection"), ("intel", "position", "Map")]
)
def test_real_robots(commands, data_dir, tmp_path, name, channel, title):
    commands.text("learn", data_dir / "streams" / f"{name}.csv", "-o", tmp_path / "m.db")
    page = page_of(tmp_path / "m.db", map_channel=channel)
    assert f"<h2>{title}</h2>" in page
    assert len(figures(page)) == 4


VALUES = st.floats(-1e150, 1e150) | st.sampled_from([0.0, 1.0, 5e6])
VECTORS = st.lists(VALUES, min_size=2, max_size=2)
STAMPS = st.integers(-(2**63) + 1, 2**63 - 1) | st.integers(0, 3)


@given(
    st.sampled_from(sorted(MODELS)),
    st.sampled_from(["place", "vector", "embedding"]),
    st.lists(st.tuples(STAMPS, VECTORS, st.none() | VECTORS), max_size=6),
)
def test_any_memory_can_be_drawn(tmp_path_factory, model, kind, samples):
    path = tmp_path_factory.mktemp("any") / "m.db"
    with Memory.open(path, MODELS[model]([Channel("a", kind=kind), Channel("other")])) as memory:
        for stamp, other, values in samples:
            memory.observe(stamp, {"a": values, "other": other})
    assert ("timeline" in figures(page_of(path))) == bool(samples)
