"""SDRN against a slow transcription of the paper's equations."""

import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdrn_memory.networks import SDRN, Channel, Grouping


def union(box, other):
    return np.array([np.minimum(box[0], other[0]), np.maximum(box[1], other[1])])


def learned(box, x, rate):
    if box is None:
        return np.array([x, x])
    target = union(box, [x, x])
    return target if rate == 1 else box + rate * (target - box)


def over(values, extent):
    return [value / m if m > 0 else 0.0 for value, m in zip(values, extent, strict=True)]


def match(box, extent):
    return 1 - sum(over(box[1] - box[0], extent)) / len(extent)


def iou(box, other):
    sides = np.diff(union(box, other), axis=0)[0]
    return sum(math.prod((b[1] - b[0])[sides > 0] / sides[sides > 0]) for b in (box, other))


def norm(values):
    return math.sqrt(sum(value * value for value in values))


class Transcription:
    def __init__(
        self,
        channels,
        vigilance=0.5,
        iou_threshold=0.85,
        learning_rate=0.8,
        global_learning_rate=1.0,
        slope=1.0,
    ):
        total = sum(c.weight for c in channels)
        self.gamma = {c.name: c.weight / total for c in channels}
        self.rho = {c.name: vigilance if c.vigilance is None else c.vigilance for c in channels}
        self.rate = {c.name: c.learning_rate or learning_rate for c in channels}
        self.tau, self.global_rate, self.alpha = iou_threshold, global_learning_rate, slope
        self.world, self.boxes, self.next_id = {}, {}, 0

    def extent(self, name):
        return self.world[name][1] - self.world[name][0]

    def activation(self, sample, boxes):
        shared = [name for name in self.gamma if name in sample and name in boxes]
        total = 0.0
        for name in shared:
            d = norm(sample[name] - np.clip(sample[name], *boxes[name]))
            m = norm(self.extent(name))
            total += self.gamma[name] * (math.exp(-self.alpha * d / m) if m else 1.0)
        if len(shared) < len(self.gamma):
            total /= sum(self.gamma[name] for name in shared)
        return total

    def winner(self, sample):
        related = [key for key, boxes in self.boxes.items() if boxes.keys() & sample.keys()]
        return max(related, key=lambda key: self.activation(sample, self.boxes[key]), default=None)

    def resonates(self, sample, boxes):
        return all(
            match(union(boxes[name], [x, x]), self.extent(name)) >= self.rho[name]
            for name, x in sample.items()
            if name in boxes
        )

    def may_group(self, name, box, other):
        extent = self.extent(name)
        distance = min(min(over(abs(p - q), extent)) for p, q in product(box, other))
        return (
            distance < 1 - self.rho[name]
            and iou(box, other) > self.tau
            and match(union(box, other), extent) >= self.rho[name]
        )

    def learn(self, sample):
        for name, x in sample.items():
            self.world[name] = learned(self.world.get(name), x, self.global_rate)
        category = self.winner(sample)
        if category is None or not self.resonates(sample, self.boxes[category]):
            category, self.next_id = self.next_id, self.next_id + 1
            self.boxes[category] = {}
        own = self.boxes[category]
        for name, x in sample.items():
            own[name] = learned(own.get(name), x, self.rate[name])
        scores = {}
        for key, other in self.boxes.items():
            shared = [name for name in self.gamma if name in own and name in other]
            if key != category and shared:
                pairs = [(name, own[name], other[name]) for name in shared]
                if all(self.may_group(*pair) for pair in pairs):
                    scores[key] = sum(iou(*pair[1:]) for pair in pairs)
        if not scores:
            return category, ()
        older, younger = sorted([category, max(scores, key=scores.get)])
        for name, box in self.boxes.pop(younger).items():
            self.boxes[older][name] = union(self.boxes[older].get(name, box), box)
        return older, (Grouping(older, (younger,)),)


def assert_follows_the_paper(channels, samples, **settings):
    net, paper = SDRN(channels, **settings), Transcription(channels, **settings)
    for sample in samples:
        step = net.learn_one(sample)
        assert (step.category, step.groupings) == paper.learn(sample)
    table = net.categories()
    assert table.ids.tolist() == list(paper.boxes)
    for row, boxes in enumerate(paper.boxes.values()):
        for name, box in boxes.items():
            np.testing.assert_array_equal([table.lows[name][row], table.highs[name][row]], box)
    for sample in samples[:20]:
        assert net.predict_one(sample).category == paper.winner(sample)
    return net


@given(
    seed=st.integers(0, 10_000),
    sizes=st.lists(st.integers(1, 4), min_size=1, max_size=3),
    whole_numbers=st.booleans(),
    absence=st.sampled_from([0.0, 0.4]),
    vigilance=st.sampled_from([0.0, 0.3, 0.5, 0.8, 1.0]),
    iou_threshold=st.sampled_from([0.1, 0.5, 0.85]),
    learning_rate=st.sampled_from([0.3, 0.8, 1.0]),
    global_learning_rate=st.sampled_from([0.5, 1.0]),
    slope=st.sampled_from([1.0, 7.0]),
)
def test_random_streams_follow_the_paper(seed, sizes, whole_numbers, absence, **settings):
    rng = np.random.default_rng(seed)
    channels = [Channel(f"c{i}", size, rng.uniform(0.2, 3)) for i, size in enumerate(sizes)]
    samples = []
    for _ in range(50):
        present = [c for c in channels if rng.random() >= absence] or channels
        values = {c.name: rng.normal(0, 1.5, c.size) for c in present}
        samples.append({k: v.round() if whole_numbers else v for k, v in values.items()})
    assert_follows_the_paper(channels, samples, **settings)


def test_vigilance_and_learning_rate_may_be_set_per_channel():
    rng = np.random.default_rng(1)
    channels = [Channel("a", 1, vigilance=0.7, learning_rate=1.0), Channel("b", 2, vigilance=0.2)]
    samples = [{"a": rng.random(1), "b": 1e4 * rng.random(2)} for _ in range(200)]
    assert assert_follows_the_paper(channels, samples, iou_threshold=0.5).merges()


def test_real_data_follows_the_paper(data_dir):
    rows = np.loadtxt(data_dir / "uci/banknote.csv", delimiter=",", skiprows=1)[:, :-1]
    rows = np.random.default_rng(0).permutation(rows)[:400]
    assert assert_follows_the_paper([Channel("x", 4)], [{"x": row} for row in rows]).merges()


def test_volumes_neither_overflow_nor_underflow():
    rows = np.repeat(np.random.default_rng(0).random((300, 1)), 40, axis=1)
    nets = [SDRN([Channel("x")], iou_threshold=0.01) for _ in range(3)]
    ids = [n.learn_many({"x": rows * 2.0**p}) for n, p in zip(nets, (0, 300, -300), strict=True)]
    assert nets[0].merges()
    assert ids[0].tolist() == ids[1].tolist() == ids[2].tolist()


def test_a_change_in_a_constant_dimension_is_not_recognized():
    net = SDRN([Channel("x", 1)])
    net.learn_one({"x": [3.0]})
    assert net.predict_one({"x": [3.0]}).recognized
    assert not net.predict_one({"x": [4.0]}).recognized


@pytest.mark.parametrize(
    "setting",
    [{"iou_threshold": 2.5}, {"learning_rate": 0}, {"global_learning_rate": 1.5}, {"slope": -1}],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        SDRN([Channel("x")], **setting)
