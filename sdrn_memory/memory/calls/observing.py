"""The calls of whoever feeds a memory."""

import json
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from sdrn_memory.core import checks
from sdrn_memory.core.checks import integer
from sdrn_memory.core.errors import NotFoundError
from sdrn_memory.core.limits import EARLIEST, LATEST, MAX_LAYOUT_BYTES
from sdrn_memory.memory.calls.base import Calls
from sdrn_memory.memory.recall.view import named
from sdrn_memory.memory.recording.attachments import checked
from sdrn_memory.memory.recording.events import Recorder
from sdrn_memory.memory.storage import episodes
from sdrn_memory.networks import Channel, Step
from sdrn_memory.networks.packing import Sample

# A tight loop of `observe` would keep the GIL for 5 ms after each of the writer's statements, and
# so delay a flush by seconds. It offers the writer a turn this often.
_SAMPLES_BETWEEN_TURNS = 64


class Observing(Calls):
    """Samples, and the episodes, maps and channels that they belong to."""

    @property
    def learning(self) -> bool:
        """While False, `observe` only recognises: it changes no category and records nothing."""
        return self._live.learning

    @learning.setter
    def learning(self, learning: bool) -> None:
        if learning or self.learning:
            with self._changing() as live:
                live.set_learning(bool(learning))

    def observe(
        self,
        stamp: int,
        sample: Sample,
        *,
        words: Iterable[str] | str = (),
        pictures: Mapping[str, bytes] | None = None,
        late: bool = False,
    ) -> Step:
        """Learn a sample and record it; return what `Network.learn_one` does.

        This waits for the disk only when it is 16 MB of events or a million samples behind. If
        the disk then fails, samples are only recognised until it has caught up.

        Args:
            words: Phrases for the event.
            pictures: For some of the sample's channels, the JPEG that their values came from.
            late: Newer samples have overtaken it, so its stamp and its place are not the present.
        """
        if type(stamp) is not int or not EARLIEST <= stamp <= LATEST:
            stamp = checks.stamp("a stamp", stamp)
        phrases: tuple[str, ...] = ()
        if pictures is not None or words != ():
            phrases, pictures = checked(words, pictures, sample)
        live, writer = self._live, self._file.writer
        if not live.pacing.has_room and writer and live.learning and not writer.worker.error:
            with suppress(OSError, ValueError):  # `status` reports it.
                writer.flush()
        step = live.observe(stamp, sample, phrases, pictures, late)
        if live.has_news:
            self._listeners.tell(self._live.take_news())
        if writer and writer.is_busy and not live.network.samples % _SAMPLES_BETWEEN_TURNS:
            time.sleep(0)
        return step

    def annotate(self, text: str) -> None:
        """Put words on the present moment; NotFoundError if nothing is being recorded."""
        if not (words := checked(text, None, {})[0]):
            raise ValueError("there is nothing to annotate with: the text is blank")
        with self._changing() as live:
            live.annotate(words)

    def begin_episode(self, label: str | None = None) -> int:
        """End the episode in progress and begin one that gaps in time do not end; give its id."""
        label = checks.text("label", label)
        with self._changing() as live:
            return live.begin_episode(label)

    def end_episode(self, outcome: str | None = None, label: str | None = None) -> int:
        """End the attempt that `begin_episode` began, and give its id; else NotFoundError.

        A label replaces the one that it began with. An episode without events is not kept.
        """
        texts = {"outcome": checks.text("outcome", outcome), "label": checks.text("label", label)}
        texts = {name: text for name, text in texts.items() if text}
        with self._changing() as live:
            with live.paused():
                amended = live.amend_episode(episode := live.attempt(), None, **texts)
                live.end_episode()
            if not amended:
                self.set_episode(episode, **texts)
            return episode

    def set_episode(self, id: int, label: str | None = None, outcome: str | None = None) -> None:
        """Name or correct an episode. None leaves a text as it is, and "" removes it."""
        id, given = integer("episode", id, 0, LATEST), {"label": label, "outcome": outcome}
        texts = {name: checks.text(name, text) for name, text in given.items() if text is not None}
        with self._changing() as live, self._file.writing()[0].exclusive() as db:
            stored = next((e for e, gone in episodes.read(db, [id]) if e.event_count > gone), None)
            if not live.amend_episode(id, stored, **texts):
                raise NotFoundError(f"there is no episode {id}")

    def split_episode(self) -> None:
        """The clock has jumped: end the episode in progress, unless it has no events yet."""
        with self._announcing() as live:
            live.interrupt_episode()

    def begin_map(self, frame: str) -> int:
        """Put the places to come in a new map, which ends the episode; give its id."""
        frame = checks.text("frame", frame)
        with self._announcing() as live:
            return live.begin_map(frame)

    def enter_map(self, id: int) -> None:
        """Go back to a map."""
        with self._announcing() as live:
            live.enter_map(id)

    def declare(self, channel: Channel) -> None:
        """Give a channel its size, resolution and kind, before its first sample."""
        self._live.declare(channel)

    def set_aside(self, channel: str) -> str:
        """Start a channel afresh, with no size. Its past is retired under the name this gives."""
        with self._announcing() as live:
            return live.set_aside(channel)

    def set_layout(self, channel: str, layout: Mapping[str, Any]) -> None:
        """Keep small facts about a channel, such as its frame, that JSON can hold."""
        layout = _as_json(f"the layout of {channel!r}", layout)
        with self._live.paused() as network:
            name = named(network.channels, channel).name
            self._live.amend_facts(layouts=self._live.facts().layouts | {name: layout})

    def add_recording(self, digest: str, facts: Mapping[str, Any]) -> None:
        """Remember that a file was learned, so that it is noticed if it comes again."""
        entry = {checks.text("digest", digest): _as_json("a recording's facts", facts)}
        with self._changing() as live, live.paused():
            live.amend_facts(recordings=live.facts().recordings | entry)

    def put_aside(self, first_event: int) -> None:
        """The events from this id on were learned out of turn: the present is as before them."""
        with self._changing() as live, live.paused():
            live.end_episode()
            facts = live.facts()
            live.amend_facts(added=[*facts.added, [first_event, facts.counters.next_event - 1]])

    def warm_up(self) -> None:
        """Compile or load the kernels of learning and saving now, so that no sample waits.

        `warm_up_queries` does the same for the questions.
        """
        with self._live.paused() as network:
            network.warm_up()
            Recorder(network, (), 0).warm_up()


def _as_json(what: str, facts: Mapping[str, Any]) -> dict[str, Any]:
    try:
        text = json.dumps(dict(facts))
    except (TypeError, RecursionError) as error:
        raise ValueError(f"{what} does not fit JSON: {error}") from None
    if len(text) > MAX_LAYOUT_BYTES:
        raise ValueError(f"{what} is over {MAX_LAYOUT_BYTES} bytes")
    copied: dict[str, Any] = json.loads(text)
    return copied
