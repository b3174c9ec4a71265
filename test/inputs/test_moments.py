"""What must reach the memory at its own moment: states, marks, words and a camera's frames."""

import tempfile
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from input_rig import START, Rig, feature, ns, odometry, rosbags_message, stream, tf_message, yaw
from pytest import approx

from sdrn_memory.inputs.camera import Frame
from sdrn_memory.inputs.camera.frames import Encoded

PACES = [{}, {"sampling__rate": 2}, {"sampling__trigger": "a"}]


def states(name, values, rate=50, kind="Int32"):
    make = partial(rosbags_message, f"std_msgs/{kind}")
    return [(START + 0.003 + i / rate, name, make(data=value)) for i, value in enumerate(values)]


def poses(kind, stop):
    times = START + np.arange(stop * 20) / 20
    if kind == "tf":
        links = [("map", "base_link", (i / 20, 0, 0), yaw(0)) for i in range(len(times))]
        pairs = zip(times, links, strict=True)
        return [(t, "/tf", tf_message(rosbags_message, t, link)) for t, link in pairs]
    return [(t, "pose", odometry(t, i / 20, frame="map")) for i, t in enumerate(times)]


PLACES = {"tf": {"tf": ["map", "base_link"]}, "odometry": {}}


class TestStates:
    @pytest.mark.parametrize("general", PACES)
    def test_every_passing_state_is_an_event(self, rig, general):
        classes = [57 if i % 100 == 42 else 56 for i in range(500)]
        result = rig({"a": {}, "b": {}}, **general)
        result.play(stream("a", 5, 0, 10, value=lambda time: 1) + states("b", classes))
        stored = [
            event.features["b"][0] for event in result.memory.events() if "b" in event.features
        ]
        assert (stored.count(57), set(stored)) == (5, {56, 57})
        assert all("a" in sample for _, sample in result.samples)

    def test_a_state_that_is_sent_on_change_slows_no_other_channel(self, rig):
        result = rig({"a": {}, "bump": {}})
        result.play(stream("a", 10, 0, 6) + states("bump", [0, 1, 0], 1, "Bool"), finish=False)
        assert result.firsts("a") == approx(np.arange(60) / 10)
        assert result.firsts("bump").count(1) == 10

    def test_a_change_after_the_last_sample_is_kept(self, rig):
        result = rig({"a": {}, "b": {}}).play(
            stream("a", 1, 0, 5) + states("b", [0] * 210 + [1, 0])
        )
        assert result.firsts("b")[-2:] == [1, 0]


class TestMarks:
    @staticmethod
    def mark_attempt(result, events, begin, end, speed=1):
        """Plays in ticks, as the node does. Gives how many samples came before each mark."""
        marks = [(START + begin, "begin", None), (START + end, "end", None)]
        ticks = [(START + i / 10, "tick", None) for i in range(int(end * 10 + 7 * speed))]
        counts = []

        def act(what):
            counts.append(len(result.samples))
            return getattr(result.memory, f"{what}_episode")(what)

        futures = []
        for at, what, message in sorted(events + marks + ticks, key=lambda event: event[0]):
            at = START + (at - START) / speed
            if message is not None:
                result.feed(what, message, at)
            elif what == "tick":
                result.pipeline.tick(ns(at))
            else:
                futures.append(result.pipeline.mark(partial(act, what), ns(at)))
        assert futures[0].result(0) == futures[1].result(0)
        return counts, result.memory.episode(futures[0].result(0))

    @pytest.mark.parametrize("speed", [1, 100])
    @pytest.mark.parametrize("b_until", [0, 0.5, 2, 9])
    def test_a_short_episode_has_its_own_samples_while_a_channel_is_quiet(
        self, rig, b_until, speed
    ):
        result = rig({"a": {}, "b": {}})
        events = stream("a", 10, 0, 9) + stream("b", 10, 0, b_until)
        counts, episode = self.mark_attempt(result, events, 1.05, 3.05, speed)
        assert (counts, episode.label, episode.outcome) == ([11, 31], "begin", "end")
        assert (episode.start, episode.end) == approx((ns(START + 1.1), ns(START + 3)), abs=1e4)

    def test_a_mark_between_partners_parts_no_pair(self, rig):
        result = rig({"a": {}, "b": {}})
        events = stream("a", 10, 0, 5) + stream("b", 10, 0, 5, delay=0.08)
        counts, _ = self.mark_attempt(result, events, 1.05, 3.05)
        assert result.firsts("a") == result.firsts("b")
        assert counts == [11, 31]

    def test_a_mark_is_done_at_once_if_nothing_waits_and_keeps_its_error(self, rig):
        result = rig({"a": {}})
        assert isinstance(
            result.pipeline.mark(result.memory.end_episode, 0).exception(0), ValueError
        )

    def test_flush_does_a_mark_while_the_clock_stands_still(self, rig):
        result = rig({"a": {}, "b": {}}).play(stream("a", 10, 0, 1), finish=False)
        mark = result.pipeline.mark(lambda: len(result.samples), ns(START + 0.9))
        assert not mark.done()
        result.pipeline.flush()
        assert mark.result(0) == 10


class TestWords:
    def test_words_go_on_the_event_of_their_moment_and_stall_nothing(self, rig):
        said = [
            (START + t, "seen", rosbags_message("std_msgs/String", data=w))
            for t, w in ((0, "door"), (8, "cup"))
        ]
        result = rig({"pose": {}, "seen": {}}).play(poses("odometry", 10) + said, finish=False)
        assert (len(result.samples), result.problems) == (200, [])
        [event] = [event for event in result.memory.events() if "cup" in event.words]
        assert event.features["pose"][0] == approx(8, abs=0.5)

    def test_words_after_the_last_sample_are_kept(self, rig):
        said = [(START + 9, "seen", rosbags_message("std_msgs/String", data="cup"))]
        result = rig({"a": {}, "seen": {}}).play(stream("a", 10, 0, 1) + said)
        assert (result.memory.events()[-1].words, result.status("seen").problem) == (("cup",), "")


class TestFrames:
    @pytest.fixture
    def frames(self, monkeypatch):
        """Every image is a new frame, which the test finishes in the model's place."""
        made = []

        def look(camera, image, stamp):
            made.append((stamp / 1e9 - START, Frame()))
            return made[-1][1]

        monkeypatch.setattr("sdrn_memory.inputs.camera.Camera.look", look)
        return made

    @pytest.mark.parametrize("place", PLACES)
    @pytest.mark.parametrize("on_the_way", [0, 1.5])
    def test_an_embedding_meets_the_pose_of_its_image_however_late(
        self, rig, frames, place, on_the_way
    ):
        times = START + 0.013 + np.arange(8)
        images = [(t + on_the_way, "view", rosbags_message("sensor_msgs/Image", t)) for t in times]
        result = rig({"pose": PLACES[place], "view": {}, "a": {}})
        result.play(poses(place, 30) + images + stream("a", 10, 0, 29), finish=False)
        assert len(set(result.firsts("a"))) == 290
        for time, frame in frames:
            frame.set_result(Encoded(np.array([time, 1.0]), None, {"model": "m"}))
        result.pipeline.tick(ns(START + 30))
        found = np.array([(t - START, s["view"][0], s["pose"][0]) for t, s in result.late])
        assert found == approx(np.tile(times - START, (3, 1)).T, abs=1e-4)
        stamps = [stamp for stamp, _ in result.samples]
        assert stamps == sorted(stamps)


@given(
    events=st.lists(
        st.tuples(
            st.sampled_from(["a", "pose", "tf", "tf", "state", "seen", "mark"]),
            st.sampled_from([0, 0.01, 0.01, 0.3, 2.5, 4, -3]),
            st.sampled_from([0, 0, 0, 0, -0.2, -7, 0.8, 1e6, -START]),
            st.integers(0, 3),
        ),
        min_size=20,
        max_size=120,
    ),
    general=st.sampled_from([*PACES, {"sampling__trigger": "tf"}]),
    keys=st.sampled_from([{}, {"hold": True}]),
)
def test_under_any_timing_marks_are_done_in_order_and_no_state_is_skipped(events, general, keys):
    channels = {"a": {}, "pose": keys, "tf": PLACES["tf"] | keys, "state": keys, "seen": {}}
    with tempfile.TemporaryDirectory() as folder:
        result, now, done, marks, sent = (
            Rig(Path(folder, "m.db"), channels, **general),
            START,
            [],
            0,
            [],
        )
        for what, wait, error, value in events:
            now += wait
            stamp = max(now + error, 0)
            if what == "mark":
                result.pipeline.mark(partial(done.append, marks), ns(now))
                marks += 1
            elif what == "tf":
                link = (*[("map", "odom"), ("odom", "base_link")][value % 2], (value, 0, 0), yaw(0))
                result.feed("/tf", tf_message(rosbags_message, stamp, link), now)
            else:
                sent += [value] * (what == "state")
                messages = {
                    "a": feature(stamp, value),
                    "pose": odometry(stamp, value * 5),
                    "state": rosbags_message("std_msgs/Int8", data=value),
                    "seen": rosbags_message("std_msgs/String", data=f"word {value}"),
                }
                result.feed(what, messages[what], now)
        result.pipeline.finish()
        result.memory.close()
    assert done == list(range(marks))
    seen = [value for value in result.firsts("state") if value is not None]
    assert [key for key, _ in groupby(seen)] == [key for key, _ in groupby(sent)]
