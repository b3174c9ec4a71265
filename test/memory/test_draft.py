import pytest
from memory_rig import SECOND, corner, plain, visit

from sdrn_memory.memory import Memory, MemoryDirectory
from sdrn_memory.memory.fleet.novel import new_episodes
from sdrn_memory.memory.recall.filters import choose
from sdrn_memory.memory.storage.rows import CELL, features_of


def take_in(memory, path):
    """Copy what is new, all into the first cell, and give the number of events."""
    with Memory.read(path) as other, other._file.view() as source:
        with memory._file.view() as ours:
            new = new_episodes(ours, source, {})
        with memory._file.rewrite("before-test") as draft:
            return sum(draft.append(source, e, lambda rows: rows[:, CELL].fill(0), 0) for e in new)


def test_only_what_was_never_had_is_new_in_either_direction(memory, path):
    visit(memory, [0, 1])
    memory.save(twin := path.with_name("twin.db"))
    visit(memory, [2], start=100)
    with Memory.open(twin, robot="b") as other:
        other.observe(200 * SECOND, corner(3), words=["mug"])
        visit(other, [0, 1], start=201)
        other.flush()
        assert take_in(memory, twin) == 3
        visit(other, [2, 3], start=211)
        other.flush()
        assert [take_in(memory, twin), take_in(other, path), take_in(memory, twin)] == [2, 1, 0]
        assert [e.start for e in memory.events()] == [e.start for e in other.events()]
    assert [(e.robot, e.words) for e in memory.events()[2:4]] == [("", ()), ("b", ("mug",))]
    with pytest.warns(UserWarning, match="snapshots"):
        assert memory.forget(since=200 * SECOND) == 5
    assert take_in(memory, twin) == 0


def test_a_rewrite_is_whole_or_absent_and_keeps_the_old_file(memory, path):
    def shift(rows):
        features_of(rows)[:, 0] += 1

    visit(memory, [0, 1, 2])
    with pytest.raises(KeyError), memory._file.rewrite("before-test") as draft:
        draft.change_events(choose(draft.view(), {}), shift)
        raise KeyError
    before = plain(memory.events())
    assert [e.features["pose"][0] for e in memory.events()] == [0, 10, 10]
    assert MemoryDirectory(path.parent).snapshots() == []
    with memory._file.rewrite("before-test") as draft:
        draft.change_events(choose(draft.view(), {"since": 10 * SECOND}), shift)
    visit(memory, [3], start=15)
    assert [e.features["pose"][0] for e in memory.events()] == [0, 10, 11, 0]
    with Memory.read(draft.kept) as old:
        assert plain(old.events()) == before
