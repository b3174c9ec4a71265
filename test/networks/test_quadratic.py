"""QuadraticART against a transcription of the paper, and against the gradient that it climbs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdrn_memory.networks import Channel, QuadraticART
from sdrn_memory.networks.flat.kernels import CELL
from sdrn_memory.networks.quadratic import network as quadratic


def output(x, s, b, w):
    return np.exp(-(s**2) * np.sum((w @ x - b) ** 2))


def transcription(rows, vigilance, sharpness, learning_rate):
    neurons, ids = [], []
    rate = learning_rate / sharpness**2
    for x in rows:
        outs = [output(x, *neuron) for neuron in neurons]
        if outs and (out := max(outs)) > vigilance:
            ids.append(outs.index(out))
            s, b, w = neurons[ids[-1]]
            r = w @ x - b
            neurons[ids[-1]] = (
                s - learning_rate * 2 * s * out * (r @ r),
                b + rate * 2 * s**2 * out * r,
                w - rate * 2 * s**2 * out * np.outer(r, x),
            )
        else:
            ids.append(len(neurons))
            neurons.append((sharpness, x, np.eye(len(x))))
    return ids, np.array([np.concatenate([[s], b, w.ravel()]) for s, b, w in neurons])


def parameters(net):
    """Each neuron's s, b and W in one row."""
    return net.state().rows[:, len(CELL) : -2 * net.channels[0].size]


@given(
    seed=st.integers(0, 10_000),
    size=st.integers(1, 4),
    vigilance=st.sampled_from([0.1, 0.5, 0.8]),
    sharpness=st.sampled_from([2.0, 6.0, 24.0]),
    learning_rate=st.sampled_from([0.0, 0.05, 0.2]),
)
def test_without_scaling_it_follows_the_paper(seed, size, **settings):
    rows = np.random.default_rng(seed).uniform(-0.5, 0.5, (80, size))
    net = QuadraticART([Channel("x")], scaling=False, **settings)
    ids, neurons = transcription(rows, **settings)
    assert net.learn_many({"x": rows}).tolist() == ids
    np.testing.assert_allclose(parameters(net), neurons, rtol=0, atol=1e-12)


def test_each_step_is_the_gradient_of_the_output():
    sharpness, rate = 2.0, 0.1
    net = QuadraticART([Channel("x")], 0.01, sharpness=sharpness, learning_rate=rate, scaling=False)
    *earlier, x = np.random.default_rng(0).uniform(0, 0.5, (10, 3))
    net.learn_many({"x": earlier})
    (before,) = parameters(net)
    net.learn_one({"x": x})

    def out(p):
        return output(x, p[0], p[1:4], p[4:].reshape(3, 3))

    gradient = np.array([(out(before + h) - out(before - h)) / 2e-6 for h in 1e-6 * np.eye(13)])
    rates = np.r_[rate, np.full(12, rate / sharpness**2)]
    np.testing.assert_allclose(parameters(net)[0] - before, rates * gradient, atol=1e-9)
    assert np.abs(gradient).min() > 1e-4


def test_without_scaling_a_centre_is_where_the_output_is_one():
    net = QuadraticART([Channel("x")], sharpness=4, learning_rate=0.3, scaling=False)
    net.learn_many({"x": np.random.default_rng(0).random((300, 2))})
    for centre in net.categories().centres["x"]:
        assert net.predict_one({"x": centre}).novelty == pytest.approx(0, abs=1e-12)


def test_a_neuron_stretches_along_its_samples():
    net = QuadraticART([Channel("x", 2, scale=1)])
    along = np.random.default_rng(0).uniform(-0.025, 0.025, 200)
    net.learn_many({"x": np.outer(np.r_[0, along], [1, 0])})
    centre = net.categories().centres["x"][0]
    along, across = (net.predict_one({"x": centre + step}) for step in 0.02 * np.eye(2))
    assert along.novelty < 0.9 * across.novelty


def test_neurons_settle_in_a_long_stream():
    net, rng = QuadraticART([Channel("x")]), np.random.default_rng(0)
    net.learn_many({"x": rng.random((20_000, 1))})
    early, settled = net.categories(), parameters(net)
    net.learn_many({"x": rng.random((300_000, 1))})
    late = net.categories()
    assert len(late) <= 1.1 * len(early)
    np.testing.assert_allclose(parameters(net)[: len(early)], settled, rtol=0.02, atol=0.002)


def test_a_channels_say_follows_its_weight_not_its_size():
    net = QuadraticART([Channel("narrow", 1, 1.5, scale=1), Channel("wide", 30, 1.0, scale=1)])
    net.learn_many({"narrow": [[0], [1]], "wide": np.outer([0, 1], np.ones(30))})
    cue = {"narrow": [0], "wide": np.ones(30)}
    assert net.predict_one(cue).category == 0
    net.tune(weights={"wide": 2.0})
    assert net.predict_one(cue).category == 1


def test_a_channel_of_weight_zero_is_remembered_and_has_no_say():
    rng = np.random.default_rng(0)
    batch = {"x": rng.random((500, 2)), "noise": rng.random((500, 5))}
    net = QuadraticART([Channel("x"), Channel("noise", weight=0)])
    alone = QuadraticART([Channel("x")]).learn_many({"x": batch["x"]})
    assert net.learn_many(batch).tolist() == alone.tolist()
    table = net.categories()
    assert net.predict_many({"noise": table.centres["noise"]}).tolist() == table.ids.tolist()
    assert not net.learn_one({"noise": table.centres["noise"][0]}).is_new


def test_one_wild_reading_does_no_harm():
    rows = np.random.default_rng(0).random((2000, 2))
    calm, upset = QuadraticART([Channel("x")]), QuadraticART([Channel("x")])
    calm.learn_many({"x": rows})
    upset.learn_many({"x": np.insert(rows, 100, 1e6, axis=0)})
    assert len(upset) == pytest.approx(len(calm), rel=0.1)


def test_a_change_in_a_constant_dimension_is_not_recognized():
    net = QuadraticART([Channel("x")])
    net.learn_many({"x": np.tile([3.0, 4.0], (10, 1))})
    assert net.predict_one({"x": [3.0, 4.0]}).recognized
    assert not net.predict_one({"x": [3.0, 4.5]}).recognized


def test_a_wide_channel_is_refused_with_the_limit_and_the_alternative():
    message = r"'image' has 512 .* at most 128; use RobustSDRN"
    with pytest.raises(ValueError, match=message):
        QuadraticART([Channel("image", 512)])
    net = QuadraticART([Channel("image")])
    with pytest.raises(ValueError, match=message):
        net.learn_one({"image": np.zeros(512)})
    assert (net.samples, net.channels[0].size) == (0, None)


def test_neurons_are_grouped_rather_than_outgrow_their_memory(monkeypatch):
    monkeypatch.setattr(quadratic, "MAX_NEURON_BYTES", 20_000)
    net = QuadraticART([Channel("x")], vigilance=0.99)
    net.learn_many({"x": np.random.default_rng(0).random((200, 10))})
    assert 15_000 < net.state().rows.nbytes <= 20_000


@pytest.mark.parametrize("setting", [{"sharpness": 0}, {"learning_rate": 0.8}, {"scaling": "no"}])
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        QuadraticART([Channel("x")], **setting)
