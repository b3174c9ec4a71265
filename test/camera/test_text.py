import pytest
from camera_rig import SECOND, encoded, open_memory, raw_message, scene, see
from hypothesis import given
from hypothesis import strategies as st
from numpy import asarray

from sdrn_memory import Memory
from sdrn_memory.memory.recording.attachments import Keyframe
from sdrn_memory.vision import small_jpeg

WORDS = {
    0: ["coffee_machine"],
    20: ["washing machine"],
    40: ["Café", "cups"],
    60: ['say "NEAR" OR *'],
    80: ["machine", "coffee"],
}


def seconds(hits):
    return [hit.event.start // SECOND for hit in hits]


@pytest.fixture(params=["unsaved", "saved"], scope="module")
def worded(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sdrn_memory.memory.storage.writer.FLUSH_SECONDS", 3600)
        with open_memory(tmp_path_factory.mktemp("words") / "m.db") as memory:
            for second, words in WORDS.items():
                memory.observe(second * SECOND, {"pose": [second, 0]}, words=words)
            if request.param == "saved":
                memory.flush()
            yield memory


@pytest.mark.parametrize(
    ("text", "recognized", "others"),
    [
        ("Where did I see a coffee machine?", [80, 0], [20]),
        ("CUP", [40], []),
        ("cafe\u0301", [40], []),
        ("cafe", [40], []),
        ('"near" OR', [60], []),
        ("or", [60], []),
        ("mach*", [], []),
        ("text: cups NOT -", [], [40]),
        ("***", [], []),
    ],
)
def test_words_are_found_by_their_stems_and_are_never_syntax(worded, text, recognized, others):
    hits = worded.recall(text=text)
    assert seconds(hits) == recognized + others
    assert seconds(hit for hit in hits if hit.recognized) == recognized


@given(st.text(st.characters(), min_size=1).filter(str.strip))
def test_any_text_can_be_asked(worded, text):
    assert all(0 < hit.score <= 1 for hit in worded.recall(text=text))


def test_filters_and_pages(worded):
    assert seconds(worded.recall(text="machine", until=50 * SECOND)) == [20, 0]
    assert seconds(worded.recall(text="machine", near=("pose", [21, 0], 2))) == [20]
    assert seconds(worded.recall(text="machine", offset=1, limit=1)) == [20]
    assert seconds(worded.recall(text="coffee machine", min_score=0.5)) == [80, 0]


@pytest.mark.parametrize("text", [" ", 3, "a" * 1001])
def test_a_bad_text_is_refused(worded, text):
    with pytest.raises(ValueError, match="text"):
        worded.recall(text=text)


@pytest.fixture
def seen(tmp_path, tiles):
    """A red thing is seen at 10 to 13 s and at 40 s, and is named at 25 s."""
    with open_memory(tmp_path / "m.db") as memory:
        memory.set_layout("camera", {"model": tiles.name})
        for second in range(50):
            thing = "red" if second in (10, 11, 12, 13, 40) else None
            see(memory, second, second / 2, scene(second, thing), ["red"] * (second == 25))
        crops = Keyframe(small_jpeg(scene(49)))
        crops.crops = tiles.embed_crops(scene(49, "blue"))
        sample = {"pose": [24.5, 0], "camera": tiles.embed_image(scene(49))}
        memory.observe(50 * SECOND, sample, pictures={"camera": crops})
    with Memory.read(memory.path) as memory:
        yield memory


def test_words_and_pictures_are_searched_together_and_each_moment_comes_once(seen):
    hits = seen.recall(text="red", limit=5)
    assert sorted(second // 5 for second in seconds(h for h in hits if h.recognized)) == [2, 5, 8]
    assert [hit.scores.keys() for hit in hits if hit.event.words] == [{"camera", "words"}]
    assert not any(hit.recognized for hit in seen.recall(text="green"))


def test_a_thing_is_found_by_a_crop(seen):
    (hit,) = seen.recall(text="blue", min_score=0.5)
    assert seconds([hit]) == [49]


def test_an_image_is_a_cue(seen, tmp_path):
    (path := tmp_path / "cue.jpg").write_bytes(encoded(scene(33)))
    for cue in (path, str(path), path.read_bytes(), scene(33), raw_message(asarray(scene(33)))):
        assert seconds(seen.recall({"camera": cue}, limit=1)) == [33]
    with pytest.raises(ValueError, match="'pose'"):
        seen.recall({"pose": path})
