"""The pruned search finds what a plain scan of every category finds."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sdrn_memory.networks import Channel, RobustSDRN
from sdrn_memory.networks.robust_layout import FACTOR, RADIUS, whole
from sdrn_memory.networks.robust_search import MATURE, RIVALRY, search, share_says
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


def test_a_tie_goes_to_the_oldest_however_many_share_it():
    net = RobustSDRN([Channel("same", 2, scale=1), Channel("place", 1, scale=1)])
    net.learn_many({"same": np.zeros((200, 2)), "place": 10.0 * np.arange(200)[:, None]})
    net.forget([0, 1])
    assert net.predict_one({"same": [0.0, 0.1]}).category == 2
