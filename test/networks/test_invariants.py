"""What holds for every network."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdrn_memory.networks import MODELS, Channel

pytestmark = pytest.mark.parametrize("model", MODELS.values(), ids=list(MODELS))

CHANNELS = (Channel("pose", 2, weight=2), Channel("scan", 3))
UNSIZED = tuple(replace(channel, size=None) for channel in CHANNELS)
SAMPLE = {"pose": np.array([0.5, 1.0]), "scan": np.array([1.0, 2.0, 3.0])}

seeds = st.integers(0, 10_000)
limits = st.sampled_from([3, 12, 100_000])


def clusters(seed=0, count=200, spread=0.15):
    rng = np.random.default_rng(seed)
    rows = rng.uniform(-5, 5, (8, 5))[rng.integers(8, size=count)]
    rows += rng.normal(0, spread, rows.shape)
    return {"pose": rows[:, :2], "scan": rows[:, 2:]}


def one_by_one(batch):
    return [dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True)]


def patchy(seed, count=100):
    """Samples of which some lack a channel."""
    rng = np.random.default_rng(seed)
    samples = one_by_one(clusters(seed, count, spread=rng.choice([0.1, 1.0])))
    for sample in samples:
        sample.pop(rng.choice(["pose", "scan", "", "", ""]), None)
    return samples


def trained(model, **settings):
    net = model(CHANNELS, **settings)
    net.learn_many(clusters())
    return net


def fingerprint(net):
    state = net.state()
    arrays = (state.vector, state.ids, state.rows)
    facts = (state.channels, state.settings, state.samples, state.next_id, state.labels)
    return facts, net.merges(), [array.tobytes() for array in arrays]


@given(seed=seeds, limit=limits)
def test_a_batch_equals_a_loop(model, seed, limit):
    batch = clusters(seed, 120, spread=0.6)
    together, apart = (model(UNSIZED, max_categories=limit) for _ in range(2))
    ids = together.learn_many(batch)
    assert ids.tolist() == [apart.learn_one(sample).category for sample in one_by_one(batch)]
    assert fingerprint(together) == fingerprint(apart)
    for cue in (batch, {"scan": batch["scan"]}):
        nearest = [apart.predict_one(sample).category for sample in one_by_one(cue)]
        assert together.predict_many(cue).tolist() == nearest


@given(seed=seeds, limit=limits)
def test_the_steps_tell_a_subscriber_every_id(model, seed, limit):
    net = model(UNSIZED, max_categories=limit)
    heirs, live = {}, set()
    for sample in patchy(seed):
        step = net.learn_one(sample)
        assert step.is_new == (step.category not in live)
        assert step.category not in heirs
        live |= {step.category, *(child for _, child in step.splits)}
        for survivor, absorbed in step.groupings:
            assert survivor < min(absorbed)
            heirs = {old: survivor if new in absorbed else new for old, new in heirs.items()}
            heirs |= dict.fromkeys(absorbed, survivor)
            live -= set(absorbed)
        assert net.resolve(step.category) == step.category
        assert 0 <= step.novelty <= 1
        assert step.matches.keys() <= sample.keys()
        assert all(0 <= match <= 1 for match in step.matches.values())
        assert len(net) == len(live) <= limit
    table = net.categories()
    assert table.ids.tolist() == sorted(live)
    assert table.counts.sum() == net.samples == 100
    assert net.merges() == heirs
    issued = range(net.next_id)
    expected = [heirs.get(category, category) for category in issued]
    assert [net.resolve(category) for category in issued] == expected
    assert net.resolve_many(issued).tolist() == expected
    cells = np.arange(net.next_cell)
    assert net.cells_of([0]).tolist() == cells[net.categories_of(cells) == 0].tolist()


@given(seed=seeds, limit=limits, split=st.integers(0, 99))
def test_a_restored_or_copied_network_goes_on_bit_for_bit(model, seed, limit, split):
    samples = patchy(seed)
    net = model(UNSIZED, max_categories=limit)
    for sample in samples[:split]:
        net.learn_one(sample)
    restored = model(UNSIZED, **json.loads(json.dumps(net.settings())))
    restored.restore(net.state())
    copied = net.copy()
    steps = [net.learn_one(sample) for sample in samples[split:]]
    for twin in (restored, copied):
        assert [twin.learn_one(sample) for sample in samples[split:]] == steps
        assert fingerprint(twin) == fingerprint(net)


@given(seed=seeds, limit=limits)
def test_the_changes_add_up_to_the_state(model, seed, limit):
    rng = np.random.default_rng(seed)
    net = model(UNSIZED, max_categories=limit)
    rows, merges, cell_merges, labels = {}, {}, {}, {}
    for index, sample in enumerate(patchy(seed)):
        category = net.learn_one(sample).category
        chance = rng.random()
        if chance < 0.05:
            net.set_label(category, str(rng.choice(["dock", ""])))
        elif chance < 0.1:
            net.forget([rng.integers(net.next_id)])
        elif chance < 0.12:
            net.tune(weights={"pose": rng.uniform(0.5, 2)})
        if index % 9 == 0:
            changes = net.take_changes()
            rows = ({} if changes.complete else rows) | dict(
                zip(changes.ids.tolist(), changes.rows, strict=True)
            )
            rows = {key: rows[key] for key in sorted(rows) if key not in changes.removed}
            merges |= dict(changes.merges.tolist())
            cell_merges |= dict(changes.cell_merges.tolist())
            labels |= changes.labels
    stored = replace(
        changes,
        ids=np.array(list(rows)),
        rows=np.array(list(rows.values())),
        merges=np.array(list(merges.items())),
        cell_merges=np.array(list(cell_merges.items())),
        labels={key: text for key, text in labels.items() if text},
    )
    restored = model(stored.channels, **stored.settings)
    restored.restore(stored)
    assert fingerprint(restored) == fingerprint(net)


@given(seed=seeds)
def test_looking_changes_nothing(model, seed):
    watched, alone = model(UNSIZED), model(UNSIZED)
    for sample, cue in zip(patchy(seed, 60), patchy(seed + 1, 60), strict=True):
        before = fingerprint(watched)
        watched.predict_one(cue)
        watched.predict_many({name: [100 * values] for name, values in cue.items()})
        watched.categories()
        watched.ranges()
        assert fingerprint(watched) == before
        assert watched.learn_one(sample) == alone.learn_one(sample)


@given(st.lists(st.lists(st.floats(-1e150, 1e150), min_size=2, max_size=2), min_size=1))
def test_any_finite_values_get_a_category(model, rows):
    net = model([Channel("x")])
    for row in rows:
        step = net.learn_one({"x": row})
        assert step.category >= 0
        assert 0 <= step.novelty <= 1
    assert (net.predict_many({"x": rows}) >= 0).all()
    assert np.isfinite(net.categories().centres["x"]).all()
    model([Channel("x")]).restore(net.state())


BAD_SAMPLES = [
    ({**SAMPLE, "scan": np.zeros(4)}, "scan"),
    ({**SAMPLE, "scan": np.zeros(1)}, "scan"),
    ({**SAMPLE, "scan": np.zeros((3, 3))}, "scan"),
    ({**SAMPLE, "scan": 1.0}, "scan"),
    ({**SAMPLE, "scan": []}, "scan"),
    ({**SAMPLE, "scan": "123"}, "scan"),
    ({**SAMPLE, "scan": np.ones(3, complex)}, "scan"),
    ({**SAMPLE, "scan": [1, [2, 3], 4]}, "scan"),
    ({**SAMPLE, "scan": [1, None, 4]}, "scan"),
    ({**SAMPLE, "scan": np.full(3, np.nan)}, "scan"),
    ({**SAMPLE, "pose": np.array([1, np.nan])}, "pose"),
    ({"pose": np.array([np.inf, 1])}, "pose"),
    ({"pose": np.array([1e300, 1])}, "pose"),
    ({"pose": SAMPLE["pose"], "sacn": SAMPLE["scan"]}, "sacn"),
    ({}, "none of the channels"),
]


@pytest.mark.parametrize(("sample", "cause"), BAD_SAMPLES)
def test_a_bad_sample_is_named_and_changes_nothing(model, sample, cause):
    net = trained(model)
    before = fingerprint(net)
    batch = {name: [values] for name, values in sample.items()}
    calls = (net.learn_one, net.predict_one, net.learn_many, net.predict_many)
    for call, argument in zip(calls, (sample, sample, batch, batch), strict=True):
        with pytest.raises(ValueError, match=cause):
            call(argument)
    assert fingerprint(net) == before


def test_a_bad_last_row_refuses_the_whole_batch(model):
    net, batch = model(UNSIZED), clusters()
    batch["scan"][-1, 1] = np.nan
    with pytest.raises(ValueError, match=r"'scan'.*row 199"):
        net.learn_many(batch)
    with pytest.raises(ValueError, match="number of samples"):
        net.learn_many({"pose": batch["pose"], "scan": batch["scan"][:5]})
    assert fingerprint(net) == fingerprint(model(UNSIZED))


@pytest.mark.parametrize(
    "form",
    [
        list,
        np.float32,
        np.int16,
        lambda x: x.astype(">f8"),
        lambda x: np.repeat(x, 2, -1)[..., ::2],
    ],
)
def test_the_type_and_layout_of_the_values_do_not_matter(model, form):
    batch = {name: (10 * values).round() for name, values in clusters().items()}
    expected = model(CHANNELS).learn_many(batch).tolist()
    assert model(CHANNELS).learn_many({k: form(v) for k, v in batch.items()}).tolist() == expected
    net = model(CHANNELS)
    steps = [net.learn_one({k: form(v) for k, v in row.items()}) for row in one_by_one(batch)]
    assert [step.category for step in steps] == expected


@pytest.mark.parametrize(("factor", "offset"), [(1e5, 0), (1e-9, 0), (1, 5e6), (1e100, 0)])
def test_a_channels_unit_and_origin_do_not_matter(model, factor, offset):
    batch = clusters()
    moved = batch | {"pose": batch["pose"] * factor + offset}
    assert model(CHANNELS).learn_many(moved).tolist() == model(CHANNELS).learn_many(batch).tolist()


def test_a_channel_that_never_comes_has_no_effect(model):
    batch = {"pose": clusters()["pose"]}
    net = model(CHANNELS)
    assert net.learn_many(batch).tolist() == model(CHANNELS[:1]).learn_many(batch).tolist()
    assert np.isnan(net.categories().centres["scan"]).all()
    assert net.predict_one({"scan": SAMPLE["scan"]}).category == -1
    assert net.predict_one({**SAMPLE, "scan": None}) == net.predict_one({"pose": SAMPLE["pose"]})


def test_a_channel_may_join_late(model):
    batch, net = clusters(count=400), model(UNSIZED)
    net.learn_many({"scan": batch["scan"]})
    known = net.next_id
    ids = net.learn_many(batch)
    assert net.channels == CHANNELS
    assert np.mean(net.resolve_many(ids) < known) > 0.5
    assert (net.predict_many({"pose": batch["pose"]}) >= 0).all()


def test_the_heavier_channel_decides_a_conflict(model):
    net = model([Channel("a", 1, scale=1), Channel("b", 1, scale=1)])
    low, high = ({"a": np.full((20, 1), at), "b": np.full((20, 1), at)} for at in (0.0, 1.0))
    first, second = net.learn_many(low)[-1], net.learn_many(high)[-1]
    for weights, expected in (({"a": 5, "b": 1}, first), ({"a": 1, "b": 5}, second)):
        net.tune(weights=weights)
        assert net.predict_one({"a": [0.0], "b": [1.0]}).category == expected


def test_the_known_is_recognized_and_the_far_is_not(model):
    net = trained(model)
    table = net.categories()
    centre = {name: values[table.counts.argmax()] for name, values in table.centres.items()}
    known, changed = net.predict_one(centre), net.predict_one(centre | {"scan": [90, 90, 90]})
    assert known.recognized
    assert not changed.recognized
    assert changed.novelty > known.novelty
    assert changed.matches["scan"] < known.matches["scan"]


def test_an_empty_network_knows_nothing(model):
    net = model(UNSIZED)
    step = net.predict_one(SAMPLE)
    assert (step.category, step.recognized, step.novelty, step.matches) == (-1, False, 1, {})
    assert net.learn_many({"pose": np.empty((0, 2))}).tolist() == []
    with pytest.raises(ValueError, match="never issued"):
        net.resolve(0)
    step = net.learn_one(SAMPLE)
    assert (step.category, step.is_new, step.recognized, step.novelty) == (0, True, False, 1)


def test_with_a_resolution_a_parked_robot_is_one_category(model):
    net = model([Channel("x", 8, resolution=0.1)])
    net.learn_many({"x": np.random.default_rng(0).normal(3, 0.01, (500, 8))})
    assert len(net) == 1


def test_a_scale_fixes_the_range(model):
    net = model([Channel("x", 2, scale=(4, 8))])
    net.learn_many({"x": 100 * clusters()["pose"]})
    assert net.ranges()["x"].tolist() == [4, 8]


def test_at_the_limit_the_closest_pair_is_grouped(model):
    net = model([Channel("x", 1, scale=1)], max_categories=3)
    net.learn_many({"x": [[0], [10], [12], [30]]})
    assert net.merges() == {2: 1}


def test_labels_survive_grouping_and_keep_categories_apart(model):
    net = model([Channel("x", 1, scale=1)], max_categories=3)
    net.learn_many({"x": [[0], [10], [12]]})
    net.set_label(1, "dock")
    net.set_label(2, "door")
    net.learn_one({"x": [50]})
    assert net.labels() == {0: "dock", 2: "door"}
    assert net.label(1) == "dock"


def test_forgotten_and_skipped_ids_are_not_given_again(model):
    net = trained(model)
    ids = net.categories().ids
    net.forget(ids[:1])
    assert net.resolve(ids[0]) == -1
    assert ids[0] not in net.predict_many(clusters())
    net.forget(ids[1:])
    net.skip_ids_to(10**12)
    assert len(net) == 0
    assert net.learn_one(SAMPLE).category == 10**12
    assert net.resolve(10**12 - 1) == -1


@pytest.mark.parametrize(
    "change",
    [
        {"vigilance": 1.5},
        {"vigilance": np.nan},
        {"vigilance": 0.3, "weights": {"pose": -1}},
        {"vigilance": 0.3, "weights": {"pose": 0, "scan": 0}},
        {"weights": {"pose": 3, "sonar": 1}},
    ],
)
def test_a_refused_tuning_changes_nothing(model, change):
    net = trained(model)
    with pytest.raises(ValueError, match=r"vigilance|weight|sonar"):
        net.tune(**change)
    assert fingerprint(net) == fingerprint(trained(model))


def test_higher_vigilance_makes_more_categories(model):
    counts = [len(trained(model, vigilance=vigilance)) for vigilance in (0, 0.999, 1)]
    assert counts[0] < counts[1] <= counts[2]


def test_a_stored_channel_is_retired_and_a_new_one_joins(model):
    old, net = trained(model), model([Channel("pose"), Channel("bump", 1)])
    net.restore(old.state())
    assert [(c.name, c.retired) for c in net.channels] == [
        ("pose", False),
        ("scan", True),
        ("bump", False),
    ]
    cue = {"pose": clusters()["pose"]}
    assert np.mean(net.predict_many(cue) == old.predict_many(cue)) > 0.95
    assert net.predict_one({"scan": clusters()["scan"][0]}).category >= 0
    assert net.learn_one({"pose": [0, 0], "bump": [1]}).category >= 0


def test_a_forgotten_sample_leaves_no_trace(model):
    net, odd = trained(model), {"pose": [77.125, 0.5], "scan": [-55.375, 3, 3]}
    step = net.learn_one(odd)
    cells = net.cells_holding(*np.array([[step.cell], [net.samples], [1]]))
    nothing = np.empty(0, np.int64)
    assert net.relearn(cells, nothing, np.empty((0, 5)), nothing).tolist() == [step.category]
    state = net.state()
    assert not np.isin([77.125, -55.375], [*state.rows.ravel(), *state.vector]).any()
    assert max(net.ranges()["pose"]) < 20
    assert not net.predict_one(odd).recognized


def test_a_state_of_other_channels_is_refused(model):
    state = trained(model).state()
    with pytest.raises(ValueError, match="scan"):
        model([Channel("pose", 2), Channel("scan", 4)]).restore(state)
    with pytest.raises(ValueError, match="model"):
        model(CHANNELS).restore(replace(state, model="other"))


@given(
    field=st.sampled_from(["rows", "vector"]),
    seed=seeds,
    value=st.sampled_from([np.nan, np.inf, -1e300, -1.0, 0.0, 1e18, 1e300]),
)
def test_a_damaged_state_is_refused_or_harmless(model, field, seed, value):
    state, rng = trained(model).state(), np.random.default_rng(seed)
    damaged = getattr(state, field)
    damaged.flat[rng.integers(damaged.size, size=3)] = value
    net = model(CHANNELS)
    try:
        net.restore(state)
    except ValueError:
        assert fingerprint(net) == fingerprint(model(CHANNELS))
    else:
        assert (net.resolve_many(net.learn_many(clusters(1))) >= 0).all()
