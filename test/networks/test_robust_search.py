"""The pruned search finds what a plain scan of every category finds."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdrn_memory.networks import Channel, RobustSDRN
from sdrn_memory.networks.robust.layout import CLEARING, FACTOR, RADIUS, whole
from sdrn_memory.networks.robust.search import MATURE, RIVALRY, search, share_says
from sdrn_memory.networks.table import ID


def plain_scan(net, sample, penalty):
    """The ids of the cheapest category and of its rival, or -1."""
    table, factors = net.categories(), whole(net._net, FACTOR)
    totals, weights = np.zeros((2, len(table)))
    for channel in net.channels:
        if channel.name in sample:
            offsets = table.centres[channel.name] - sample[channel.name]
            squares = offsets**2 @ factors[net.slices[channel.name]]
            totals += channel.weight * np.nan_to_num(squares)
            weights += channel.weight * ~np.isnan(squares)
    distances = np.divide(totals, weights, out=np.full(len(table), np.inf), where=weights > 0)
    costs = distances * table.counts / (table.counts + 1) + penalty * (table.counts < MATURE)
    first, second = np.argsort(costs, kind="stable")[:2]
    is_rival = costs[second] <= costs[first] + (RIVALRY - 1) * distances[first]
    return table.ids[first], table.ids[second] if is_rival else -1


def pruned(net, sample, penalty):
    packed = net.pack(sample)
    share_says(net._net, packed)
    slots = search(net._net, packed, penalty, np.inf, -1)
    return tuple(-1 if slot < 0 else net._net.rows[slot, ID] for slot in slots)


@given(
    seed=st.integers(0, 10_000),
    sizes=st.lists(st.sampled_from([1, 2, 3, 7, 33, 130]), min_size=1, max_size=3),
    spread=st.sampled_from([1e-7, 0.02, 0.3, 1.0]),
    offset=st.sampled_from([0, 5e6]),
    vigilance=st.sampled_from([0.97, 0.9999, 1]),
)
def test_the_winner_and_rival_are_those_of_a_full_scan(seed, sizes, spread, offset, vigilance):
    rng = np.random.default_rng(seed)
    channels = [Channel(f"c{i}", size, rng.uniform(0.1, 3)) for i, size in enumerate(sizes)]
    centres = {channel.name: rng.normal(offset, 1, (60, channel.size)) for channel in channels}
    net = RobustSDRN(channels, vigilance)
    for index in range(300):
        kind, noise = rng.integers(60), spread if index % 50 else 1e4
        sample = {
            name: rng.normal(rows[kind], noise)
            for name, rows in centres.items()
            if index < 20 or name == "c0" or rng.random() < 0.7
        }
        if index > 20 and len(net) > 1:
            cue = dict(list(sample.items())[index % len(sample) :])
            penalty = net._net.work[RADIUS] * (index % 3 == 0)
            assert pruned(net, cue, penalty) == plain_scan(net, cue, penalty)
        net.learn_one(sample)


@given(
    seed=st.integers(0, 10_000),
    size=st.sampled_from([1, 3, 20]),
    kinds=st.sampled_from([1, 2, 30, 400]),
    spread=st.sampled_from([0, 0.02, 0.5]),
    gaps=st.booleans(),
)
def test_a_batch_is_predicted_as_its_samples_are(seed, size, kinds, spread, gaps):
    rng = np.random.default_rng(seed)
    centres = rng.integers(8, size=(kinds, size + 2)) + 5e6
    learned, asked = rng.normal(centres[rng.integers(kinds, size=(2, 600))], spread)
    asked[::7] = (asked[::7] + learned[::7]) / 2
    asked[::50] *= 1e30
    net = RobustSDRN([Channel("a", weight=3), Channel("b")], 0.99)
    if gaps:
        net.learn_many({"a": learned[:20, :2] + 100})
    net.learn_many({"a": learned[:, :2], "b": learned[:, 2:]})
    for batch in ({"a": asked[:, :2], "b": asked[:, 2:]}, {"b": asked[:, 2:]}):
        singly = [net.predict_one({k: v[i] for k, v in batch.items()}) for i in range(600)]
        assert net.predict_many(batch).tolist() == [step.category for step in singly]


@pytest.mark.parametrize("spread", [0.02, 0.12])
def test_the_shortcut_for_a_stay_changes_nothing(spread):
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(1100, 256))
    net = RobustSDRN([Channel("a", 56), Channel("b", 200)], 0.99)
    net.learn_many({"a": centres[:20, :56]})
    net.learn_many({"a": centres[20:, :56], "b": centres[20:, 56:]})
    twin, cleared = net.copy(), 0
    stops = centres[rng.integers(60, size=12)]
    # Stays, each followed by a slow walk most of the way to the next.
    shares = np.append(np.zeros(15), np.linspace(0, 0.9, 15))[:, None]
    path = np.vstack([(1 - shares) * here + shares * there for here, there in pairwise(stops)])
    for index, row in enumerate(rng.normal(path, spread)):
        sample = {"a": row[:56], "b": row[56:] if index % 13 else None}
        twin.tune()  # Its scratch space starts afresh, so it always searches.
        assert net.learn_one(sample) == twin.learn_one(sample)
        cleared += net._net.work[CLEARING] > 0
    assert cleared > 30


def test_a_tie_goes_to_the_oldest_however_many_share_it():
    net = RobustSDRN([Channel("same", 2, scale=1), Channel("place", 1, scale=1)])
    net.learn_many({"same": np.zeros((200, 2)), "place": 10.0 * np.arange(200)[:, None]})
    net.forget([0, 1])
    assert net.predict_one({"same": [0.0, 0.1]}).category == 2
