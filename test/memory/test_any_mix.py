"""Any mix of operations, against a plain model that keeps each event in a dictionary."""

import copy
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from memory_rig import SECOND

from sdrn_memory.memory import Memory, MemoryDirectory
from sdrn_memory.networks import Channel, RobustSDRN

pytestmark = pytest.mark.filterwarnings("ignore:.*snapshots")

PICKS = st.integers(0, 10**6)
EXTRAS = st.sets(st.sampled_from(["look", "smell"]))
TEXTS = st.sampled_from(["", "a", "b"])


@dataclass
class Recorded:
    """An event of one sample. `texts` are the label and outcome that its episode shares."""

    features: dict
    robot: str
    words: tuple
    texts: list
    id: int = field(default=-1, compare=False)


def new_network(extras):
    return RobustSDRN([Channel("pose", kind="place"), *map(Channel, sorted(extras))])


class AnyMix(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.directory = MemoryDirectory(tempfile.mkdtemp())
        self.extras, self.days = {"look"}, set()
        self.memory = Memory.open(self.directory.live_path, new_network(self.extras), robot="us")
        self.events, self.snapshots, self.highest_id = {}, {}, -1

    def teardown(self):
        self.memory.close()
        shutil.rmtree(self.directory.folder)

    def record(self, memory, robot, day, count, label):
        """A lap on a day of its own. No two samples are near, so that each is an event."""
        while day in self.days:
            day += 1
        self.days.add(day)
        random, texts, events = np.random.default_rng(day), [label, "ok"], {}
        memory.begin_episode(label)
        for step in range(count):
            sample = {"pose": [step % 7 * 3.0, step % 3 * 3.0]}
            sample |= {name: random.normal(size=2).tolist() for name in self.extras}
            stamp, words = (day * 1000 + step) * SECOND, ("mug",) * (step == 2)
            memory.observe(stamp, sample, words=words)
            events[stamp] = Recorded(sample, robot, words, texts)
        memory.end_episode("ok")
        return events

    def pick(self, number):
        events = self.memory.events()
        return events[number % len(events)]

    def forget(self, doomed, **filters):
        assert self.memory.forget(**filters) == len(doomed)
        self.events = {stamp: e for stamp, e in self.events.items() if stamp not in doomed}

    @rule(day=st.integers(0, 50), count=st.sampled_from([1, 20, 150]), label=TEXTS)
    def learn(self, day, count, label):
        self.events |= self.record(self.memory, "us", day, count, label)

    @rule()
    def flush(self):
        self.memory.flush()

    @rule(extras=EXTRAS, crash=st.booleans())
    def restart(self, extras, crash):
        path, self.extras = self.directory.live_path, extras
        self.memory.flush()
        with self.memory._file.writer.exclusive():
            left = {each: each.read_bytes() for each in (path, Path(f"{path}-wal"))}
        self.memory.close()
        for each in left if crash else ():
            each.write_bytes(left[each])
        self.memory = Memory.open(path, new_network(extras), robot="us")

    @precondition(lambda self: self.events)
    @rule(number=PICKS, seconds=st.sampled_from([0, 10, 5000]))
    def forget_a_time(self, number, seconds):
        until = (since := self.pick(number).start) + seconds * SECOND
        self.forget({t for t in self.events if since <= t <= until}, since=since, until=until)

    @precondition(lambda self: self.events)
    @rule(number=PICKS, by=st.sampled_from(["category", "episode"]))
    def forget_some(self, number, by):
        key = getattr(self.pick(number), by)
        doomed = {event.start for event in self.memory.events() if getattr(event, by) == key}
        self.forget(doomed, **{"categories" if by == "category" else by: key})

    @precondition(lambda self: self.events)
    @rule(number=PICKS, label=TEXTS, outcome=TEXTS)
    def set_episode(self, number, label, outcome):
        self.memory.set_episode((event := self.pick(number)).episode, label, outcome)
        self.events[event.start].texts[:] = label, outcome

    @precondition(lambda self: self.events)
    @rule(number=PICKS)
    def label_and_split(self, number):
        self.memory.set_label(category := self.pick(number).category, label := f"place {number}")
        with suppress(ValueError):  # It may be a single cell.
            self.memory.split(category)
        assert self.memory.network.label(category) == label

    @rule(name=st.sampled_from("xy"))
    def save(self, name):
        self.directory.save(self.memory, name, overwrite=True)
        self.snapshots[name] = copy.deepcopy(self.events)

    @rule(number=PICKS)
    def load_or_reset(self, number):
        name = [*self.snapshots, None][number % (len(self.snapshots) + 1)]
        if name:
            kept = self.directory.load(self.memory, name, new_network(self.extras))
        else:
            kept = self.directory.reset(self.memory, new_network(self.extras))
        self.snapshots[kept], self.events = self.events, copy.deepcopy(self.snapshots.get(name, {}))

    @rule(day=st.integers(0, 50), label=TEXTS)
    def merge(self, day, label):
        """The other robot's lap is taken once, however often its file comes."""
        path = self.directory.folder / f"robot {len(self.days)}"
        with Memory.open(path, new_network(self.extras), robot="them") as other:
            self.events |= self.record(other, "them", day, 12, label)
        assert [self.memory.merge(path).events for _ in range(2)] == [12, 0]

    @precondition(lambda self: self.events)
    @rule(x=st.integers(-9, 9))
    def reframe(self, x):
        self.memory.reframe(x)
        for event in self.events.values():
            event.features["pose"][0] += x

    @invariant()
    def agrees(self):
        events, info = self.memory.events(), self.memory.info()
        episodes = {episode.id: episode for episode in self.memory.episodes()}
        assert [event.start for event in events] == sorted(self.events)
        for event in events:
            expected, episode = self.events[event.start], episodes[event.episode]
            features = {name: values.tolist() for name, values in event.features.items()}
            assert (
                Recorded(features, event.robot, event.words, [episode.label, episode.outcome])
                == expected
            )
            assert event.id == expected.id or (expected.id < 0 and event.id > self.highest_id)
            assert self.memory.network.resolve(event.category) == event.category
            expected.id = event.id
        self.highest_id = max([self.highest_id, *(event.id for event in events)])
        assert info.events == len(events) == sum(each.event_count for each in episodes.values())
        assert (info.episodes, info.end) == (len(episodes), max(self.events, default=None))
        assert [0, *self.memory.history().sizes][-1] == info.categories
        assert [hit.event for hit in self.memory.recall(limit=3)] == events[::-1][:3]
        for event in events[:: 1 + len(events) // 2]:
            assert (
                self.memory.recall(event.features, since=event.start, until=event.end)[0].event
                == event
            )
            assert event in self.memory.events(categories=event.category, episode=event.episode)
        assert self.memory.status().error == ""


TestAnyMix = AnyMix.TestCase
TestAnyMix.settings = settings(max_examples=10, stateful_step_count=20)
