"""The tables of words and pictures. `unsaved` is what the file does not have yet.

Each distinct phrase is stored and indexed once. An event that sees the same as a much earlier one
shares its picture, so that a patrol does not store its route again on every lap.
"""

import json
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing

import numpy as np

from sdrn_memory.core.arrays import Ints
from sdrn_memory.core.errors import DamagedError
from sdrn_memory.memory.recording.attachments import SKETCH_SIZE, Attachment, Picture
from sdrn_memory.memory.storage.database import select
from sdrn_memory.vision import same_view

_TOKENIZER = "tokenize = 'porter unicode61 remove_diacritics 2'"
SCHEMA = f"""
CREATE TABLE phrases (id INTEGER PRIMARY KEY, text TEXT NOT NULL UNIQUE);
CREATE VIRTUAL TABLE phrase_index USING fts5(
    text, content = phrases, content_rowid = id, columnsize = 0, {_TOKENIZER});
CREATE TABLE words (
    event INTEGER, phrase INTEGER, crc INTEGER NOT NULL, PRIMARY KEY (event, phrase)) WITHOUT ROWID;
CREATE INDEX words_by_phrase ON words (phrase);
CREATE TABLE pictures (id INTEGER PRIMARY KEY, taken_by INTEGER NOT NULL, jpeg BLOB NOT NULL);
CREATE TABLE crops (picture INTEGER PRIMARY KEY, vectors BLOB NOT NULL);
CREATE TABLE sketches (
    picture INTEGER PRIMARY KEY, last_event INTEGER NOT NULL, sketch BLOB NOT NULL);
CREATE INDEX sketches_by_use ON sketches (last_event);
CREATE TABLE event_pictures (
    event INTEGER, channel TEXT, picture INTEGER NOT NULL, crc INTEGER NOT NULL,
    PRIMARY KEY (event, channel)) WITHOUT ROWID;
CREATE INDEX event_pictures_by_picture ON event_pictures (picture);
"""

# A picture is shared if it is among the latest used, was taken this many events before, has an
# embedding this close, and is among the closest few. Its pixels have the last word.
_LATEST_USED = 8192
_EVENTS_BETWEEN = 8
_LEAST_COSINE = 0.9
_CANDIDATES = 8

_LISTED = "IN (SELECT value FROM json_each(:ids))"
_WORDS = "SELECT event, text, crc FROM words JOIN phrases ON id = phrase"
_PICTURES = "SELECT event, channel, jpeg, crc FROM event_pictures JOIN pictures ON id = picture"


def write(db: sqlite3.Connection, unsaved: Sequence[Attachment]) -> None:
    """Store new words and pictures."""
    _put_words(db, [(each.event, phrase) for each in unsaved for phrase in each.words])
    pictures = [(each.event, picture) for each in unsaved for picture in each.pictures]
    _put_pictures(db, [(event, picture) for event, picture in pictures if picture.jpeg])
    _put_crops(db, [(event, picture) for event, picture in pictures if picture.crops])


def copy(source: sqlite3.Connection, target: sqlite3.Connection, ids: Mapping[int, int]) -> None:
    """Give events of `target` the words and pictures of `source`'s; `ids` maps old to new."""
    words = words_of(source, (), ids)
    _put_words(target, [(ids[event], phrase) for event in words for phrase in words[event]])
    query = f"""SELECT event, channel, picture, sketch FROM event_pictures
        JOIN sketches USING (picture) WHERE event {_LISTED} ORDER BY event"""
    copies: dict[int, int] = {}
    for event, channel, key, sketch in select(source, "itib", query, ids=_listed(ids)):
        taken = Picture(channel, picture(source, (), event, channel) or b"", sketch, b"")
        if key not in copies:
            copies[key] = _insert_picture(target, ids[event], taken)
            crops = source.execute(
                "SELECT ?, vectors FROM crops WHERE picture = ?", (copies[key], key)
            )
            target.executemany("INSERT INTO crops VALUES (?, ?)", crops)
        _link(target, ids[event], channel, copies[key], taken.jpeg)


def remove(db: sqlite3.Connection, events: Iterable[int], *, erase: bool) -> None:
    """Remove the events' words and pictures.

    A picture that other events share stays, unless `erase` asks that no trace be left.
    """
    ids = _listed(events)
    phrases = db.execute(f"DELETE FROM words WHERE event {_LISTED} RETURNING phrase", {"ids": ids})
    unused = db.execute(
        f"""DELETE FROM phrases WHERE id {_LISTED}
            AND NOT EXISTS (SELECT 1 FROM words WHERE phrase = phrases.id) RETURNING id, text""",
        {"ids": _listed({key for (key,) in phrases})},
    ).fetchall()
    db.executemany(
        "INSERT INTO phrase_index (phrase_index, rowid, text) VALUES ('delete', ?, ?)", unused
    )
    if erase and unused:  # FTS5 deletes by adding a note, which holds the words once more.
        db.execute("INSERT INTO phrase_index (phrase_index) VALUES ('rebuild')")
    shown = db.execute(
        f"DELETE FROM event_pictures WHERE event {_LISTED} RETURNING picture", {"ids": ids}
    )
    gone = db.execute(
        f"""DELETE FROM pictures WHERE id IN (SELECT value FROM json_each(:shown)) AND (
            NOT EXISTS (SELECT 1 FROM event_pictures WHERE picture = pictures.id)
            OR :erase AND taken_by {_LISTED}) RETURNING id""",
        {"ids": ids, "shown": _listed({key for (key,) in shown}), "erase": erase},
    ).fetchall()
    for table in ("crops", "sketches", "event_pictures"):
        db.executemany(f"DELETE FROM {table} WHERE picture = ?", gone)


def words_of(
    db: sqlite3.Connection, unsaved: Sequence[Attachment], events: Iterable[int]
) -> dict[int, tuple[str, ...]]:
    """The phrases of those events that have any, in alphabetical order."""
    wanted, found = set(map(int, events)), defaultdict(set)
    query = """SELECT event, text, crc FROM json_each(:ids) CROSS JOIN words ON event = value
        JOIN phrases ON phrases.id = phrase"""
    for event, text, crc in select(db, "iti", query, ids=_listed(wanted)):
        _verify(event, text.encode(), crc)
        found[event].add(text)
    for each in unsaved:
        if each.words and each.event in wanted:
            found[each.event].update(each.words)
    return {event: tuple(sorted(phrases)) for event, phrases in found.items()}


def pictured(
    db: sqlite3.Connection, unsaved: Sequence[Attachment], events: Iterable[int]
) -> set[int]:
    """Those of the events that have a picture."""
    wanted = set(map(int, events))
    query = "SELECT event FROM json_each(:ids) CROSS JOIN event_pictures ON event = value"
    found = {event for (event,) in select(db, "i", query, ids=_listed(wanted))}
    return found | ({each.event for each in unsaved if each.pictures} & wanted)


def picture(
    db: sqlite3.Connection, unsaved: Sequence[Attachment], event: int, channel: str | None = None
) -> bytes | None:
    """The event's JPEG from that camera, or from the first by name."""
    taken = (picture for each in unsaved if each.event == event for picture in each.pictures)
    found = {each.channel: each.jpeg for each in taken if each.jpeg}
    for _, name, jpeg, crc in select(db, "itbi", f"{_PICTURES} WHERE event = :id", id=event):
        _verify(event, jpeg, crc)
        found[name] = jpeg
    return found.get(min(found, default="") if channel is None else channel)


def crops_of(
    db: sqlite3.Connection, unsaved: Sequence[Attachment], channel: str, first: int, last: int
) -> dict[int, bytes]:
    """The crops of the events from `first` to `last` that have any, in that camera."""
    query = """SELECT event, vectors FROM event_pictures JOIN crops USING (picture)
        WHERE event BETWEEN :first AND :last AND channel = :channel"""
    found = {
        each.event: taken.crops
        for each in unsaved
        for taken in each.pictures
        if first <= each.event <= last and taken.channel == channel and taken.crops
    }
    found.update(select(db, "ib", query, first=first, last=last, channel=channel))
    return {event: _inflated(crops) for event, crops in found.items()}


def has_words(db: sqlite3.Connection, unsaved: Sequence[Attachment]) -> bool:
    """Whether any event has some."""
    stored = select(db, "i", "SELECT id FROM phrases LIMIT 1")
    return bool(stored) or any(each.words for each in unsaved)


def events_with(db: sqlite3.Connection, unsaved: Sequence[Attachment], term: str) -> Ints:
    """The events that have a word with the stem of `term`, by rising id."""
    quoted = '"{}"'.format(term.replace('"', '""'))
    query = """SELECT json_group_array(event) FROM words
        WHERE phrase IN (SELECT rowid FROM phrase_index(:term))"""
    events = json.loads(select(db, "t", query, term=quoted)[0][0])
    if fresh := [(phrase, each.event) for each in unsaved for phrase in each.words]:
        with closing(sqlite3.connect(":memory:")) as scratch:
            scratch.execute(f"CREATE VIRTUAL TABLE t USING fts5(a, b UNINDEXED, {_TOKENIZER})")
            scratch.executemany("INSERT INTO t VALUES (?, ?)", fresh)
            events += [event for (event,) in scratch.execute("SELECT b FROM t(?)", (quoted,))]
    return np.unique(np.array(events, np.int64))


def check(db: sqlite3.Connection) -> None:
    """Read every phrase and picture, and raise DamagedError at the first fault."""
    for event, text, crc in db.execute(_WORDS):
        _verify(event, str(text).encode(), crc)
    for event, _, jpeg, crc in db.execute(_PICTURES):
        _verify(event, jpeg, crc)
    for (crops,) in db.execute("SELECT vectors FROM crops"):
        _inflated(crops)


def _put_words(db: sqlite3.Connection, words: list[tuple[int, str]]) -> None:
    for text in {text for _, text in words}:
        added = db.execute("INSERT OR IGNORE INTO phrases (text) VALUES (?)", (text,))
        if added.rowcount:
            db.execute(
                "INSERT INTO phrase_index (rowid, text) VALUES (?, ?)", (added.lastrowid, text)
            )
    db.executemany(
        "INSERT OR IGNORE INTO words SELECT ?, id, ? FROM phrases WHERE text = ?",
        [(event, _crc(event, text.encode()), text) for event, text in words],
    )


def _put_pictures(db: sqlite3.Connection, pictures: list[tuple[int, Picture]]) -> None:
    if not pictures:
        return
    query = "SELECT picture, sketch FROM sketches ORDER BY last_event DESC LIMIT :count"
    stored = select(db, "ib", query, count=_LATEST_USED)
    keys = [key for key, _ in stored]
    joined = b"".join([sketch for _, sketch in stored] + [each.sketch for _, each in pictures])
    if len(joined) != SKETCH_SIZE * (len(stored) + len(pictures)):
        raise DamagedError("the sketch of a picture has the wrong length")
    sketches = np.frombuffer(joined, np.int8).reshape(-1, SKETCH_SIZE).astype(np.float32)
    sketches /= np.maximum(np.linalg.norm(sketches, axis=1, keepdims=True), 1)
    query = "SELECT jpeg FROM pictures WHERE id = :id AND taken_by <= :latest"
    for event, taken in pictures:
        cosines = sketches[: len(keys)] @ sketches[len(keys)]
        close = np.flatnonzero(cosines >= _LEAST_COSINE)
        for row in close[np.argsort(-cosines[close])][:_CANDIDATES]:
            earlier = select(db, "b", query, id=keys[row], latest=event - _EVENTS_BETWEEN)
            if earlier and same_view(earlier[0][0], taken.jpeg):
                key, jpeg = keys[row], earlier[0][0]
                sketches[len(keys)] = 0
                break
        else:
            key, jpeg = _insert_picture(db, event, taken), taken.jpeg
        keys.append(key)
        _link(db, event, taken.channel, key, jpeg)


def _put_crops(db: sqlite3.Connection, pictures: list[tuple[int, Picture]]) -> None:
    db.executemany(
        """INSERT OR IGNORE INTO crops
            SELECT id, ? FROM event_pictures JOIN pictures ON id = picture
            WHERE event = ? AND channel = ? AND taken_by = event""",
        [(each.crops, event, each.channel) for event, each in pictures],
    )


def _inflated(crops: bytes) -> bytes:
    try:
        return zlib.decompress(crops)
    except (zlib.error, TypeError):
        raise DamagedError("the crops of a picture fail their check") from None


def _insert_picture(db: sqlite3.Connection, event: int, taken: Picture) -> int:
    key = db.execute("INSERT INTO pictures VALUES (NULL, ?, ?)", (event, taken.jpeg)).lastrowid or 0
    db.execute("INSERT INTO sketches VALUES (?, ?, ?)", (key, event, taken.sketch))
    return key


def _link(db: sqlite3.Connection, event: int, channel: str, key: int, jpeg: bytes) -> None:
    link = (event, channel, key, _crc(event, jpeg))
    db.execute("INSERT OR IGNORE INTO event_pictures VALUES (?, ?, ?, ?)", link)
    db.execute("UPDATE sketches SET last_event = ? WHERE picture = ?", (event, key))


def _listed(ids: Iterable[int]) -> str:
    return str(list(map(int, ids)))


def _crc(event: int, data: bytes) -> int:
    return zlib.crc32(data, event & 0xFFFFFFFF)


def _verify(event: int, data: object, crc: int) -> None:
    if not isinstance(data, bytes) or _crc(event, data) != crc:
        raise DamagedError(f"the words or the picture of event {event} fail their check")
