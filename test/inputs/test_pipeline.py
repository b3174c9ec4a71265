"""Pairing, rates and clocks. A message's first value is the time at which it was measured."""

import random
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from input_rig import START, Rig, burst, feature, ns, stream
from pytest import approx

AB = {"a": {}, "b": {}}


def assert_paired(rig, count):
    assert rig.firsts("a") == rig.firsts("b") == list(range(count))


def assert_together(rig, within):
    pairs = list(zip(rig.firsts("a"), rig.firsts("b"), strict=True))[:-1]
    assert max(abs(a - b) for a, b in pairs) <= within


STAMPS = {
    "from zero": list(range(60)),
    "a minute apart": [START + 60 * i for i in range(60)],
    "a microsecond apart": [5 + i / 1e6 for i in range(60)],
    "restarting": [*range(20), 0, 0, 1, *range(37)],
    "all zero": [0] * 60,
    "all alike": [7] * 60,
}


class TestSameStamps:
    def test_one_channel_gives_a_sample_for_each_message_at_once(self, rig):
        one = rig({"a": {}})
        one.play(burst(("a", i, i) for i in (1, 2)), finish=False)
        for i in range(3, 6):
            one.feed("a", feature(i, i))
            assert one.samples[-1] == (i, {"a": [i]})

    @pytest.mark.parametrize("stamps", STAMPS.values(), ids=STAMPS)
    @given(turns=st.permutations("ab" * 60))
    def test_pairs_are_exact_however_topics_interleave(self, stamps, turns):
        sent = {name: enumerate(stamps) for name in "ab"}
        order = [(name, *reversed(next(sent[name]))) for name in turns]
        with tempfile.TemporaryDirectory() as folder:
            pair = Rig(Path(folder, "memory.db"), AB).play(burst(order))
            pair.memory.close()
        assert_paired(pair, 60)

    def test_a_first_stamp_of_zero_is_kept(self, rig):
        pair = rig(AB).play(burst((c, i, i) for i in range(3) for c in "ab"), finish=False)
        assert [stamp for stamp, _ in pair.samples] == [0, 1, 2]

    def test_stamps_may_come_in_any_order_within_a_topic(self, rig):
        order = [(name, 100 + i / 100, i) for name in "ab" for i in range(200)]
        random.Random(0).shuffle(order)
        pair = rig(AB).play(burst(order), finish=False)
        pair.pipeline.tick(ns(START + 0.1))
        assert_paired(pair, 200)

    def test_a_long_burst_waits_for_a_topic_that_is_discovered_late(self, rig):
        early = burst(("a", i + 1, i) for i in range(3000))
        late = [(at + 5, c, m) for at, c, m in burst(("b", i + 1, i) for i in range(3000))]
        assert_paired(rig(AB).play(early + late, finish=False), 3000)

    @pytest.mark.parametrize("early", [1, 2, 3])
    def test_messages_that_come_before_simulated_time_begins_are_paired(self, rig, early):
        pair = rig(AB)
        for count, (at, channel, message) in enumerate(
            burst((c, START + i, i) for i in range(20) for c in "ab")
        ):
            pair.feed(channel, message, at if count >= early else 0)
        assert_paired(pair, 20)

    def test_a_headerless_message_keeps_its_time_once_simulated_time_begins(self, rig, make):
        one = rig({"a": {}})
        for at in (0, START, START + 1):
            one.feed("a", make("std_msgs/Float64", data=1), at)
        assert [time for time, _ in one.samples] == [0, START, START + 1]

    def test_the_end_of_a_burst_waits_for_dds_to_send_it_again(self, rig):
        events = burst((c, i + 1, i) for i in range(300) for c in "ab")
        lost = events[-19::2]
        late = [(at + 6.5, c, m) for at, c, m in lost]
        pair = rig(AB).play(events[:-19] + events[-18::2] + late, finish=False)
        assert_paired(pair, 300)

    @pytest.mark.parametrize("step", [0.01, 1, 60])
    def test_pairs_stay_exact_after_messages_are_lost(self, rig, step):
        order = [(c, 5 + i * step, i) for c in "ab" for i in range(50) if (c, i) != ("b", 0)]
        pair = rig(AB).play(burst(each for each in order if each[::2] != ("a", 20)))
        both = [s["a"] + s["b"] for _, s in pair.samples if len(s) == 2]
        assert both == [[i, i] for i in range(1, 50) if i != 20]

    def test_restarts_stay_exact_after_a_message_is_lost(self, rig):
        order = [(c, i % 10, i) for c in "ab" for i in range(40) if (c, i) != ("b", 3)]
        pair = rig(AB).play(burst(order))
        assert pair.firsts("a") == pair.firsts("b") == [i for i in range(40) if i != 3]
        assert len(pair.jumps) == 3

    @pytest.mark.parametrize("other", [partial(feature, None), lambda i: feature(5 + i, i)])
    def test_arrays_without_headers_pair_one_to_one(self, rig, make, other):
        arrays = [make("std_msgs/Float32MultiArray", data=[i]) for i in range(50)]
        events = [(START + i / 1e4, "a", message) for i, message in enumerate(arrays)]
        events += [(START + 1 + i / 1e4, "b", other(i)) for i in range(50)]
        assert_paired(rig(AB).play(events, finish=False), 50)


class TestRates:
    def test_the_slowest_channel_sets_the_pace(self, rig):
        both = rig(AB).play(stream("a", 100, 0, 5) + stream("b", 10, 0.005, 5.005))
        assert both.firsts("b")[:50] == approx([0.005 + i / 10 for i in range(50)])
        assert both.firsts("a") == approx([i / 10 for i in range(50)] + [4.99])

    def test_reducers_keep_a_spike_and_a_vibration(self, rig):
        def force(time):
            return -50 if 1.03 <= time < 1.05 else (-1) ** round(time * 500)

        channels = {"a": {"reduce": ["latest", "mean", "std", "peak"]}, "b": {}}
        both = rig(channels).play(stream("a", 500, 0, 3, value=force) + stream("b", 5, 0, 3))
        assert both.values("a")[5] == approx([1, 0, 1, -1])
        assert both.values("a")[6] == approx([1, -5, np.sqrt(250.9 - 25), -50])

    def test_a_rate_sets_the_pace_and_a_slow_channel_is_carried(self, rig):
        both = rig(AB, sampling__rate=10).play(stream("a", 100, 0, 4) + stream("b", 1, 0, 4))
        assert both.firsts("a")[:40] == approx([i / 10 for i in range(40)])
        assert both.firsts("b")[:40] == [i // 10 for i in range(40)]

    @pytest.mark.parametrize("stamp", [lambda time: START + time, lambda time: 0])
    def test_a_rate_reduces_a_lone_channel(self, rig, stamp):
        one = rig({"a": {"reduce": "mean"}}, sampling__rate=1)
        one.play(stream("a", 10, 0.05, 4.05, stamp))
        assert one.firsts("a") == approx([0.5, 1.5, 2.5, 3.5])

    def test_a_trigger_sets_the_pace_without_waiting_long_for_a_slow_channel(self, rig):
        both = rig(AB, sampling__trigger="a")
        both.play(stream("a", 20, 0, 4) + stream("b", 1, 0, 4), finish=False)
        both.pipeline.tick(ns(START + 4))
        assert len(both.samples) >= 70
        both.pipeline.finish()
        assert both.firsts("b") == [i // 20 for i in range(80)]

    def test_a_rare_trigger_gets_the_whole_interval(self, rig):
        both = rig({"a": {"reduce": "mean"}, "b": {}}, sampling__trigger="b")
        both.play(stream("a", 10, 0.1, 30.1) + stream("b", 0.1, 10, 40))
        assert both.firsts("a") == approx([5.05, 15.05, 25.05])

    @pytest.mark.parametrize("general", [{}, {"sampling__rate": 5}, {"sampling__trigger": "b"}])
    @pytest.mark.parametrize("speed", [1, 8])
    def test_a_jittery_live_replay_gives_the_samples_of_the_bag(self, rig, general, speed):
        channels = {"a": {"reduce": ["mean", "std"]}, "b": {}, "c": {}}
        events = stream("a", 50, 0, 12) + stream("b", 7, 0.01, 12) + stream("c", 3, 0.2, 12)
        offline = rig(channels, **general).play(events)
        live = rig(channels, **general)
        delays = {"a": 0.08, "b": 0.0, "c": 0.03}
        replay = [(9000 + (at - START) / speed + delays[c], c, m) for at, c, m in events]
        for at, channel, message in sorted(replay, key=lambda event: event[0]):
            live.pipeline.tick(ns(at))
            live.feed(channel, message, at)
        live.pipeline.finish()
        assert live.samples == offline.samples


class TestSilence:
    def test_a_channel_that_dies_is_left_out_and_joins_again(self, rig):
        both = rig(AB).play(
            stream("a", 10, 0, 20) + stream("b", 10, 0, 5) + stream("b", 10, 15, 20)
        )
        assert both.firsts("a") == approx([i / 10 for i in range(200)])
        assert both.firsts("b")[50:150] == [None] * 100
        assert both.firsts("b")[153:] == both.firsts("a")[153:]
        assert both.problems == ["b: b fell silent, and is left out until it speaks again"]

    def test_a_channel_that_never_speaks_stalls_nothing(self, rig):
        both = rig(AB).play(stream("a", 10, 0, 4), finish=False)
        assert (len(both.samples), both.status("b").silent) == (40, True)

    def test_a_nearly_silent_channel_stalls_nothing_and_is_used(self, rig):
        both = rig(AB).play(stream("a", 10, 0, 21) + stream("b", 0.2, 0.05, 25), finish=False)
        assert both.firsts("a") == approx([i / 10 for i in range(210)])
        assert [b for b in both.firsts("b") if b] == approx([0.05, 5.05, 10.05, 15.05, 20.05])

    def test_two_channels_that_are_both_slower_than_the_timeout_are_not_lost(self, rig):
        both = rig(AB).play(stream("a", 0.2, 0, 50) + stream("b", 0.2, 0.5, 50.5))
        assert len(both.samples) == 10
        assert_together(both, 0.51)

    def test_a_pause_of_all_topics_is_no_fault(self, rig):
        events = [stream(c, r, t, t + 2) for c, r in (("a", 50), ("b", 5)) for t in (0, 30)]
        both = rig(AB).play(event for each in events for event in each)
        assert (len([b for b in both.firsts("b") if b is not None]), both.problems) == (20, [])
        assert len(both.samples) == 22

    def test_hold_keeps_the_last_value(self, rig):
        both = rig({"a": {}, "b": {"hold": True}})
        both.play(stream("a", 10, 0, 20) + stream("b", 2, 0, 2) + stream("b", 2, 18, 20))
        assert both.firsts("b").count(1.5) > 150
        assert (None not in both.firsts("b"), both.problems) == (True, [])

    def test_a_latched_pose_with_an_old_stamp_is_held(self, rig):
        both = rig({"a": {}, "b": {"hold": True, "required": True}})
        both.play([(START, "b", feature(START - 600, 7)), *stream("a", 10, 0, 6)], finish=False)
        assert both.firsts("b") == [7] * 60

    @pytest.mark.parametrize("stamp", [START, None])
    def test_a_held_value_that_was_paired_goes_on_being_held(self, rig, make, stamp):
        both = rig({"a": {}, "b": {"hold": True}})
        once = feature(stamp, 7) if stamp else make("std_msgs/Float64", data=7)
        both.play([(START + 0.01, "b", once), *stream("a", 10, 0, 10)])
        assert (both.firsts("b"), both.problems) == ([7] * 100, [])

    def test_a_required_channel_stops_samples_and_is_named(self, rig):
        both = rig({"a": {}, "b": {"required": True}}, queue_depth=50)
        both.play(stream("a", 10, 0, 10) + stream("b", 10, 0, 1), finish=False)
        assert len(both.samples) == 10
        why = both.pipeline.why_silent(ns(START + 10))
        assert why == "channel b (required): nothing on b for 9 s"
        assert both.status("a").dropped == 40
        both.play(stream("a", 10, 10, 12) + stream("b", 10, 10, 12))
        assert both.firsts("a")[10:] == both.firsts("b")[10:] == approx(np.arange(100, 120) / 10)
        assert both.pipeline.why_silent(ns(START + 12)) is None

    def test_silence_is_explained_from_the_start(self, rig):
        both = rig(AB)
        both.pipeline.tick(ns(START))
        both.play(stream("a", 10, 0, 3, value=lambda time: np.nan), finish=False)
        assert both.pipeline.why_silent(ns(START + 3)) == (
            "channel a: message on a skipped: values holds nan; channel b: nothing has arrived on b"
        )
        status = both.status("a")
        assert (status.received, status.rejected) == (30, 30)
        assert (status.rate, status.age) == approx((10, 0.1), abs=0.01)
        assert both.status("b").age is None

    def test_a_full_queue_ends_the_wait_and_loses_nothing(self, rig):
        both = rig(AB, queue_depth=100).play(burst(("a", 1 + i, i) for i in range(300)), False)
        assert both.firsts("a") == list(range(300))


class TestClocks:
    @pytest.mark.parametrize(
        "stamp",
        [
            lambda time: 0,
            lambda time: 42,
            lambda time: time % 1,
            lambda time: 500 + time,
            lambda time: START + time + 37,
            lambda time: START + time - 37,
        ],
        ids=["zero", "stuck", "no seconds", "since boot", "ahead", "behind"],
    )
    def test_a_channel_with_useless_stamps_is_timed_by_arrival(self, rig, stamp):
        both = rig(AB).play(stream("a", 50, 0, 20) + stream("b", 10, 0.01, 20.01, stamp))
        assert len(both.samples) > 170
        del both.samples[:40]
        assert_together(both, 0.11)
        assert (both.samples[-1][0], both.jumps) == (approx(START + 20, abs=0.2), [])

    def test_unstamped_messages_follow_a_simulated_clock(self, rig, make):
        twists = [(START + t, "b", make("geometry_msgs/Twist", linear=(t,))) for t in range(1, 9)]
        both = rig(AB).play(stream("a", 20, 0.5, 9, lambda time: 900 + time) + twists)
        assert [stamp for stamp, _ in both.samples[:8]] == approx(range(901, 909))
        assert_together(both, 0.051)

    def test_a_late_topic_is_paired_by_its_stamps(self, rig):
        both = rig(AB).play(stream("a", 50, 0, 10) + stream("b", 5, 0, 10, delay=1.5))
        assert len(both.samples) == 51
        assert_together(both, 0)

    @pytest.mark.parametrize("step", [-1000, 1000])
    def test_one_driver_whose_clock_steps_is_not_a_jump(self, rig, step):
        stepped = stream("b", 10, 0, 20, lambda time: START + time + step * (time >= 5))
        both = rig(AB).play(stream("a", 50, 0, 20) + stepped)
        assert (both.jumps, len(both.problems)) == ([], 1)
        assert "timed by arrival" in both.problems[0]
        del both.samples[:-100]
        assert_together(both, 0.11)

    @pytest.mark.parametrize("error", [-5, 1e6])
    @pytest.mark.parametrize("rate", [10, 50])
    def test_one_wrong_stamp_is_not_a_jump(self, rig, error, rate):
        once = stream("b", 10, 0, 20, lambda time: START + time + error * (time == 6))
        both = rig(AB).play(stream("a", rate, 0, 20) + once)
        assert both.jumps == []
        assert len(both.samples) >= 198
        del both.samples[:70]
        assert_together(both, 0)

    def test_a_message_whose_sample_was_made_is_dropped_and_counted(self, rig):
        stale = [(START + 3.05, "a", feature(START + 0.5, 99))]
        both = rig(AB).play(stream("a", 10, 0, 4) + stream("b", 10, 0, 4) + stale)
        assert both.firsts("a") == both.firsts("b") == approx(np.arange(40) / 10)
        assert both.status("a").dropped == 1

    @pytest.mark.parametrize("error", [0.55, 0.8, 3, 600])
    @pytest.mark.parametrize("speed", [1, 1000])
    @pytest.mark.parametrize("when", [0.1, 2])
    def test_one_stamp_ahead_does_not_end_a_marked_episode(self, rig, error, speed, when):
        one = rig({"a": {}})
        episode = one.memory.begin_episode("attempt")
        events = stream("a", 10, 0, 5, lambda time: START + time + error * (time == when))
        one.play((START + (at - START) / speed, name, message) for at, name, message in events)
        assert (one.jumps, one.memory.end_episode()) == ([], episode)
        assert one.firsts("a") == approx(np.arange(50) / 10)
        if speed == 1 and error > 1:
            assert max(stamp for stamp, _ in one.samples) == approx(START + 4.9)

    @pytest.mark.parametrize("delay", [0, 1, 10])
    @pytest.mark.parametrize("clock", [0, -START + 1])
    @pytest.mark.parametrize("stamped", [True, False])
    def test_a_held_value_never_sets_the_clock(self, rig, make, delay, clock, stamped):
        both = rig({"a": {}, "b": {"hold": True}})
        events = [(START, "b", feature(START - 8 * 3600, 7)), *stream("a", 10, delay, delay + 6)]
        if not stamped:
            events[1:] = [(at, "a", make("std_msgs/Float64")) for at, *_ in events[1:]]
        both.play([(at + clock * stamped, *rest) for at, *rest in events], finish=False)
        stamps = [stamp - START for stamp, sample in both.samples if "a" in sample]
        assert stamps == approx(delay + np.arange(60) / 10, abs=1e-3)
        assert min(stamp for stamp, _ in both.samples) > START - 1
        assert both.firsts("b")[-50:] == [7] * 50

    @pytest.mark.parametrize("delay", [0, 1, 10])
    @pytest.mark.parametrize("clock", [0, -START + 1])
    def test_nor_does_a_latched_message_that_is_not_held(self, rig, delay, clock):
        events = [(START, "b", feature(START - 8 * 3600, 7)), *stream("a", 10, delay, delay + 6)]
        both = rig(AB).play((at + clock, *rest) for at, *rest in events)
        stamps = [stamp - START for stamp, sample in both.samples if "a" in sample]
        assert stamps == approx(delay + np.arange(60) / 10, abs=1e-3)

    def test_one_late_message_on_a_lone_channel_is_not_a_jump(self, rig):
        one = rig({"a": {}}).play(burst(("a", s, s) for s in (90, 91, 92, 2, 93, 1e6, 94)))
        assert (one.firsts("a"), one.jumps) == ([90, 91, 92, 2, 93, 1e6, 94], [])
        assert len(one.memory.episodes()) == 1

    @pytest.mark.parametrize("rates", [{"a": 10}, {"a": 10, "b": 10}, {"a": 50, "b": 10}])
    @pytest.mark.parametrize("sim_time", [False, True])
    @pytest.mark.parametrize("length", [1, 5])
    def test_a_looping_bag_closes_the_episode_and_keeps_categories(
        self, rig, rates, sim_time, length
    ):
        looped = rig({name: {} for name in rates})
        lap = [event for name, rate in rates.items() for event in stream(name, rate, 0, length)]
        for turn in range(3):
            offset = 0 if sim_time else turn * length
            looped.play([(at + offset, c, message) for at, c, message in lap], finish=False)
        looped.pipeline.finish()
        count = len(looped.samples) // 3
        assert looped.jumps == [count, 2 * count]
        assert looped.samples == looped.samples[:count] * 3
        assert len(looped.memory.episodes()) == 3
        assert looped.memory.network.resolve(looped.categories[0]) >= 0

    @pytest.mark.parametrize("rates", [{"a": 10}, {"a": 50, "b": 10}])
    def test_with_no_stamps_the_receive_clock_shows_the_jump(self, rig, rates):
        looped = rig({name: {} for name in rates})
        lap = [e for name, rate in rates.items() for e in stream(name, rate, 0, 5, lambda time: 0)]
        looped.play(lap, finish=False).play(lap)
        assert len(looped.jumps) == 1
        assert looped.samples[looped.jumps[0]][0] == approx(START, abs=0.11)

    def test_a_loop_is_seen_although_a_channel_is_dead(self, rig):
        three = rig({"a": {}, "b": {}, "c": {}})
        lap = stream("a", 50, 0, 5) + stream("b", 10, 0, 5)
        three.play(lap + [(at + 5, channel, message) for at, channel, message in lap])
        assert len(three.jumps) == 1
        assert three.samples[51:] == three.samples[:51]


EVENT = st.tuples(
    st.sampled_from("abc"),
    st.sampled_from([0, 0.01, 0.3, 2.5, 4, -3]),
    st.sampled_from([0, 0, 0, 0, -0.2, -7, 7, 1e6, None]),
)


@given(
    events=st.lists(EVENT, min_size=20, max_size=120),
    general=st.sampled_from([{}, {"sampling__rate": 3}, {"sampling__trigger": "a"}]),
    keys=st.sampled_from([{}, {"hold": True}, {"required": True}]),
)
def test_any_timing_is_survived_and_queues_stay_bounded(events, general, keys):
    with tempfile.TemporaryDirectory() as folder:
        three = Rig(Path(folder, "m.db"), {"a": {}, "b": keys, "c": {}}, queue_depth=8, **general)
        now = START
        for channel, wait, error in events:
            now += wait
            three.feed(channel, feature(0 if error is None else now + error, now), now)
            assert all(len(lane.queue) <= 8 for lane in three.pipeline._lanes)
        three.pipeline.finish()
        three.memory.close()
    assert sum(status.received for status in three.pipeline.status().values()) == len(events)
    assert not keys.get("required") or None not in three.values("b")
