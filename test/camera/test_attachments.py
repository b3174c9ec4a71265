import sqlite3
from contextlib import closing

import pytest
from camera_rig import SECOND, noisy, open_memory, scene, see

from sdrn_memory import Memory
from sdrn_memory.core.errors import DamagedError
from sdrn_memory.memory.storage import attachments
from sdrn_memory.vision import small_jpeg


def lap(memory, number, things=None):
    """Twenty views, a metre apart; gives their pictures."""
    images = [noisy(scene(x, (things or {}).get(x)), 100 * number + x) for x in range(20)]
    return [see(memory, 1000 * number + x, x, image) for x, image in enumerate(images)]


def held(folder):
    return b"".join(path.read_bytes() for path in folder.iterdir() if path.is_file())


def test_an_event_keeps_its_first_frame_and_every_phrase_once(tmp_path, tiles):
    with open_memory(tmp_path / "m.db") as memory:
        ended = []
        memory.on_event = ended.append
        first = see(memory, 0, 0, scene(0), ["cup", " cup "])
        same = {"pose": [0, 0], "camera": tiles.embed_image(scene(0))}
        other = {"camera": small_jpeg(scene(1))}
        memory.observe(SECOND, same, words=["cup", "", "bowl"], pictures=other)
        memory.annotate("spilt")
        memory.observe(2 * SECOND, {"pose": [9, 0]})
        unsaved = memory.events(), memory.picture(0), memory.picture(1)
        memory.save(tmp_path / "copy.db")
    assert (ended[0].words, ended[0].has_picture) == (("bowl", "cup", "spilt"), True)
    for name in ("m.db", "copy.db"):
        with Memory.read(tmp_path / name) as memory:
            saved = memory.events(), memory.picture(0), memory.picture(1)
        for events, *pictures in (unsaved, saved):
            assert [each.words for each in events] == [("bowl", "cup", "spilt"), ()]
            assert [each.has_picture for each in events] == [True, False]
            assert pictures == [first, None]


def test_new_words_get_their_own_time_on_a_parked_robot_and_flicker_does_not(tmp_path):
    with open_memory(tmp_path / "m.db") as memory:
        for second in range(100):
            words = ["chair"] * (second % 2) + ["person"] * (second == 60)
            memory.observe(second * SECOND, {"pose": [0, 0]}, words=words)
        assert [each.start // SECOND for each in memory.events()] == [0, 60]


@pytest.mark.parametrize(
    "extra",
    [{"words": [3]}, {"pictures": {"camera": b"PNG"}}, {"pictures": {"other": b"\xff\xd8"}}],
)
def test_bad_words_or_pictures_change_nothing(tmp_path, extra):
    with open_memory(tmp_path / "m.db") as memory:
        with pytest.raises(ValueError, match=r"words|picture"):
            memory.observe(0, {"camera": [1, 0]}, **extra)
        assert memory.info().samples == 0


def test_later_laps_share_the_pictures_of_what_has_not_changed(tmp_path):
    with open_memory(tmp_path / "m.db") as memory:
        first, second = lap(memory, 0), lap(memory, 1, {7: "red"})
        memory.flush()
        shown = [memory.picture(event.id) for event in memory.events()]
    assert shown == [*first, *first[:7], second[7], *first[8:]]


def test_forgetting_leaves_no_picture_or_word_in_any_file(tmp_path):
    with open_memory(tmp_path / "m.db") as memory:
        first = lap(memory, 0)
        memory.annotate("zebrafish")
        lap(memory, 1)
        memory.annotate("goldfish")
        memory.flush()
        assert first[0][-200:] in held(tmp_path)
        memory.forget(until=500 * SECOND)
        assert b"zebrafish" not in held(tmp_path)
        assert not any(picture[-200:] in held(tmp_path) for picture in first)
        assert memory.recall(text="zebrafish") == []
        assert len(memory.recall(text="goldfish")) == 1
        assert not any(event.has_picture for event in memory.events())


def test_retention_removes_a_picture_with_the_last_event_that_shows_it(tmp_path):
    with open_memory(tmp_path / "m.db", max_age=500) as memory:
        gone = see(memory, -5, -5, scene(99), ["zebrafish"])
        first = lap(memory, 0)
        lap(memory, 1)
        memory.flush()
        assert [memory.picture(event.id) for event in memory.events()] == first
        assert memory.recall(text="zebrafish") == []
    assert gone[-200:] not in held(tmp_path)


def test_words_and_pictures_are_copied_under_new_ids(tmp_path):
    with open_memory(tmp_path / "m.db") as memory:
        pictures = lap(memory, 0)
        lap(memory, 1)
        memory.annotate("cups")
    with closing(sqlite3.connect(memory.path)) as source, closing(sqlite3.connect("")) as target:
        target.executescript(attachments.SCHEMA)
        attachments.copy(source, target, {19: 100, 39: 101})
        assert [attachments.picture(target, (), key) for key in (100, 101)] == [pictures[19]] * 2
        assert attachments.events_with(target, (), "cup").tolist() == [101]
        assert target.execute("SELECT count(*) FROM pictures").fetchone() == (1,)


@pytest.mark.parametrize(
    ("table", "column", "value"),
    [("phrases", "text", "cap"), ("pictures", "jpeg", small_jpeg(scene(1)))],
    ids=["words", "picture"],
)
def test_damage_is_noticed(tmp_path, table, column, value):
    with open_memory(tmp_path / "m.db") as memory:
        see(memory, 0, 0, scene(0), ["cup"])
    with closing(sqlite3.connect(memory.path)) as db, db:
        db.execute(f"UPDATE {table} SET {column} = ?", (value,))
    with pytest.raises(DamagedError, match="event 0"), Memory.read(memory.path) as memory:
        memory.picture(memory.events()[0].id)


def test_a_merge_brings_words_and_pictures(tmp_path):
    with open_memory(tmp_path / "other.db", robot="other") as other:
        picture = see(other, 50, 9, scene(1), ["ladder"])
    with open_memory(tmp_path / "m.db") as memory:
        see(memory, 0, 0, scene(0), ["cup"])
        memory.merge(other.path)
        (hit,) = memory.recall(text="ladder")
        assert (hit.event.robot, memory.picture(hit.event.id)) == ("other", picture)
