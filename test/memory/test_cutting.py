"""Where events end, for each kind of channel."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from memory_rig import SECOND, plain

from sdrn_memory.memory import Memory
from sdrn_memory.memory.recording.cutting import NOISE_EVENTS, STEP
from sdrn_memory.networks import SDRN, Channel, RobustSDRN

PLACE, SCAN = Channel("pose", kind="place"), Channel("scan", kind="scan")
both_rates = pytest.mark.parametrize("hertz", [1, 30])


def one_category(channels):
    """So that only the recorder's own rules end events."""
    return SDRN(channels, vigilance=0)


def observe(memory, streams, hertz=10, first=0):
    return [
        memory.observe((first + i) * SECOND // hertz, dict(zip(streams, row, strict=True)))
        for i, row in enumerate(zip(*streams.values(), strict=True))
    ]


def events_of(path, network, streams, hertz=10):
    with Memory.open(path, network) as memory:
        observe(memory, streams, hertz)
    with Memory.read(path) as memory:
        return memory.events()


def first_samples(events):
    return np.cumsum([0] + [event.count for event in events[:-1]])


def poses(x, y, yaw):
    return np.column_stack(np.broadcast_arrays(x, y, np.cos(yaw), np.sin(yaw)))


@both_rates
def test_a_place_is_cut_every_step_at_a_pose_that_it_really_had(path, hertz):
    route = poses(5e6 + np.arange(200 * hertz) * 0.09 / hertz, 0, 0.3)
    events = events_of(path, one_category([PLACE]), {"pose": route}, hertz)
    assert len(events) == pytest.approx(18 / STEP, rel=0.12)
    assert np.array_equal([e.features["pose"] for e in events], route[first_samples(events)])


@both_rates
def test_a_robot_that_parks_is_remembered_where_it_stands(path, hertz):
    route = poses(np.minimum(np.arange(60 * hertz) * 0.3 / hertz, 0.3), 0, 0)
    events = events_of(path, one_category([PLACE]), {"pose": route}, hertz)
    assert [event.features["pose"][0] for event in events] == [0, 0.3]


@pytest.mark.parametrize("orientation", ["heading", "quaternion", "axes"])
def test_a_turn_on_the_spot_is_a_new_view_only_to_a_robot_that_sees(path, orientation):
    yaw = np.linspace(0, 2 * np.pi, 360)
    cos, sin, zero = np.cos(yaw), np.sin(yaw), 0 * yaw
    sign = (-1) ** np.arange(360)
    values = {
        "heading": [cos, sin],
        "quaternion": [zero, zero, sign * np.sin(yaw / 2), sign * np.cos(yaw / 2)],
        "axes": [cos, sin, zero, -sin, cos, zero],
    }[orientation]
    streams = {"pose": np.column_stack([zero, zero, *values])}
    assert len(events_of(path, one_category([PLACE]), streams)) == 1
    streams["scan"] = np.full((360, 36), 3.0)
    assert len(events_of(path.with_name("b.db"), one_category([PLACE, SCAN]), streams)) == 15


def test_the_place_is_that_of_the_scan(path):
    streams = {"pose": poses([0, 0.1, 0.2, 0.3], 0, 0), "scan": [None, [2, 3], [2, 3.01], None]}
    (event,) = events_of(path, one_category([PLACE, SCAN]), streams)
    assert (event.features["pose"][0], *event.features["scan"]) == (0.1, 2, 3)


@both_rates
@pytest.mark.parametrize(("beams", "covered"), [(36, 1), (180, 9), (720, 60)])
def test_a_box_before_a_parked_robot_is_an_event(path, hertz, beams, covered):
    scans = np.random.default_rng(0).normal(3.5, 0.02, (10 * hertz, beams))
    scans[4 * hertz : 7 * hertz, 10 : 10 + covered] -= 0.5
    events = events_of(path, one_category([SCAN]), {"scan": scans}, hertz)
    assert [event.features["scan"][10] < 3.25 for event in events] == [False, True, False]


def test_beams_that_drop_out_end_no_event(path):
    random = np.random.default_rng(0)
    scans = np.where(random.random((600, 360)) < 0.02, 81.9, random.normal(3, 0.02, (600, 360)))
    assert len(events_of(path, one_category([SCAN]), {"scan": scans})) == 1


def test_a_state_is_never_averaged(path):
    states = np.tile([56] * 49 + [57], 40)
    channels = [Channel("x"), Channel("class", kind="discrete", weight=0)]
    events = events_of(path, one_category(channels), {"x": 0 * states, "class": states})
    assert [(*e.features["class"], e.count) for e in events] == [(56, 49), (57, 1)] * 40


@given(seed=st.integers(0, 1000), length=st.sampled_from([1e-9, 0.05, 1, 48, 1e9]))
def test_an_embedding_keeps_a_real_frame_whatever_its_length(tmp_path_factory, seed, length):
    frames = np.random.default_rng(seed).normal(size=(60, 96)).cumsum(axis=0)
    frames *= length / np.linalg.norm(frames, axis=1, keepdims=True)
    network = one_category([Channel("look", kind="embedding")])
    events = events_of(tmp_path_factory.mktemp("m") / "m.db", network, {"look": frames})
    kept = frames[first_samples(events)]
    assert 1 < len(events) < 60
    expected = kept.astype(np.float16) if 0.01 < length < 1e4 else kept
    assert np.array_equal([event.features["look"] for event in events], expected)


def test_slow_video_makes_a_handful_of_events_and_a_walk_one_for_each_place(path, data_dir):
    channels = [Channel("look", kind="embedding")]
    video = np.load(data_dir / "camera/kitchen_30hz.npz")["siglip"]
    assert 2 <= len(events_of(path, RobustSDRN(channels), {"look": video}, 30)) <= 8
    walk = np.load(data_dir / "camera/gardens_point/embeddings.npz")["day_left_siglip"]
    assert len(events_of(path.with_name("b.db"), RobustSDRN(channels), {"look": walk}, 1)) > 190


@pytest.mark.parametrize("network", [one_category, RobustSDRN])
@pytest.mark.parametrize("kind", ["embedding", "vector"])
def test_on_any_lap_a_frame_is_in_an_event_of_its_own_object(path, data_dir, kind, network):
    data, random = np.load(data_dir / "streams/eth80.npz"), np.random.default_rng(0)
    objects = data["episode"]
    turns = np.concatenate([random.permutation(np.unique(objects)) for _ in range(3)])
    order = np.concatenate([np.flatnonzero(objects == each) for each in turns])
    events = events_of(path, network([Channel("x", kind=kind)]), {"x": data["dino"][order]})
    owners = objects[order][first_samples(events)].repeat([event.count for event in events])
    assert (owners == objects[order]).reshape(3, -1).mean(axis=1).min() >= 0.99


@both_rates
@pytest.mark.parametrize(
    ("kind", "size", "noise", "most"),
    [
        ("embedding", 768, 0.002, 1),
        ("embedding", 768, 0.02, 3 * NOISE_EVENTS),
        ("vector", 768, 0.01, 10 * NOISE_EVENTS),
        ("vector", 1, 0.01, 10 * NOISE_EVENTS),
        ("vector", 6, 0.01, 10 * NOISE_EVENTS),
        ("place", 2, 0.03, 1),
        ("scan", 180, 0.02, 5),
    ],
)
def test_a_parked_robot_extends_one_event(path, hertz, kind, size, noise, most):
    random = np.random.default_rng(0)
    spot = random.normal(3 * (kind == "scan"), size**-0.5, size)
    streams = {"x": random.normal(spot, noise, (3000, size))}
    # In few dimensions RobustSDRN gives some strays a category, which ends the event.
    network = one_category if kind == "vector" and size < 10 else RobustSDRN
    events = events_of(path, network([Channel("x", kind=kind)]), streams, hertz)
    assert len(events) <= most
    assert events[-1].count > 2000


def test_encoders_that_flicker_by_one_count_are_noise(path):
    counts = 1000 + (np.random.default_rng(0).random((3000, 6)) < 0.05)
    assert events_of(path, one_category([Channel("x")]), {"x": counts})[-1].count > 1500


@both_rates
@pytest.mark.parametrize("size", [2, 100])
def test_each_visitor_of_three_seconds_is_remembered(path, hertz, size):
    random = np.random.default_rng(0)
    present = np.concatenate([np.zeros(300), np.tile([1] * 3 * hertz + [0] * 5 * hertz, 40)])
    values = random.normal(present[:, None] * random.normal(size=size), 0.02)
    events = events_of(path, RobustSDRN([Channel("x")]), {"x": values}, hertz)
    assert set(np.flatnonzero(np.diff(present)) + 1) <= set(first_samples(events))


def test_visitors_do_not_make_the_noise_count_again(path):
    present = np.concatenate([np.zeros(400), np.tile([1] + [0] * 49, 40)])
    values = np.random.default_rng(0).normal(50 * present, 0.1)
    events = events_of(path, SDRN([Channel("x", scale=1)], vigilance=0), {"x": values})
    assert sum(event.start >= 40 * SECOND for event in events) == 80


def test_a_change_of_category_ends_the_event_however_slight(path):
    values = np.tile([0.0] * 5 + [0.02] * 3, 40)
    network = SDRN([Channel("x", scale=1)], vigilance=0.99)
    assert [event.count for event in events_of(path, network, {"x": values}, 1)] == [5, 3] * 40


def test_noise_on_a_border_makes_no_flood_but_a_lasting_change_ends_the_event(path):
    values = np.append(np.random.default_rng(0).choice([0, 0.02], 2000), [0] * 99 + [0.02] * 99)
    network = SDRN([Channel("x", scale=1)], vigilance=0.99)
    events = events_of(path, network, {"x": values}, 1)
    assert len(events) <= NOISE_EVENTS + 3
    assert events[-1].features["x"] == pytest.approx([0.02])


def test_once_the_noise_has_stopped_events_are_fine_again(path):
    values = np.append(np.random.default_rng(0).normal(0.5, 0.1, 900), np.linspace(0, 1, 2000))
    events = events_of(path, one_category([Channel("x", scale=1)]), {"x": values})
    assert sum(event.start < 90 * SECOND for event in events) < 10 * NOISE_EVENTS
    assert max(event.count for event in events if event.start > 130 * SECOND) < 210


@pytest.mark.parametrize("kind", ["vector", "place"])
@pytest.mark.parametrize("upset", ["wild readings", "a long trip"])
def test_events_and_recall_are_as_fine_after_an_upset(path, kind, upset):
    angles, random = np.linspace(0, 2 * np.pi, 600), np.random.default_rng(0)
    lap = 10 * np.column_stack([np.cos(angles), np.sin(angles)])
    out = np.linspace([10, 0], [500, 30], 2000)
    between = random.normal(0, 1e6, (30, 2)) if upset == "wild readings" else [*out, *out[::-1]]
    with Memory.open(path, RobustSDRN([Channel("x", kind=kind)])) as memory:
        laps = []
        for stretch in (lap, lap, between, lap):
            laps.append(memory.begin_episode())
            observe(memory, {"x": stretch}, first=memory.network.samples)
        before, after = (len(memory.events(episode=laps[i])) for i in (1, 3))
        assert after >= 0.8 * before
        for point in lap[::50]:
            (hit,) = memory.recall({"x": point}, episode=laps[3], limit=1)
            assert np.linalg.norm(hit.event.features["x"] - point) < 1.5


def test_a_resumed_memory_has_the_events_of_an_unbroken_one(path):
    random = np.random.default_rng(0)
    walk = random.normal(0, 0.1, (900, 2)).cumsum(axis=0)
    walk[200:700] = walk[200]
    streams = {"pose": walk, "x": random.normal(walk[:, :1], 1)}
    halves = [
        {name: values[part] for name, values in streams.items()} for part in np.s_[:450, 450:]
    ]
    with Memory.open(path, RobustSDRN([PLACE, Channel("x")])) as memory:
        for number, half in enumerate(halves):
            observe(memory, half, first=number * 9000)
        unbroken = plain(memory.events())
    for number, half in enumerate(halves):
        with Memory.open(path.with_name("b.db"), RobustSDRN([PLACE, Channel("x")])) as memory:
            observe(memory, half, first=number * 9000)
            resumed = plain(memory.events())
    assert resumed == unbroken
