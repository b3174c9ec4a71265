"""The memory: a network that learns, and a file of what it lived through."""

import atexit
import copy
import json
import os
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from sdrn_memory.core import checks
from sdrn_memory.core.arrays import Floats
from sdrn_memory.core.checks import integer, positive
from sdrn_memory.core.errors import NotFoundError
from sdrn_memory.core.limits import EARLIEST, LATEST, MAX_LAYOUT_BYTES, SECOND
from sdrn_memory.memory.file import MemoryFile
from sdrn_memory.memory.fleet.merge import merge
from sdrn_memory.memory.fleet.reframe import reframe
from sdrn_memory.memory.hierarchy import LatestDendrogram
from sdrn_memory.memory.listeners import Listeners
from sdrn_memory.memory.recall.filters import Filters, listed
from sdrn_memory.memory.recall.places import trail
from sdrn_memory.memory.recall.questions import Questions
from sdrn_memory.memory.recall.view import named
from sdrn_memory.memory.recording.attachments import checked
from sdrn_memory.memory.recording.events import Recorder
from sdrn_memory.memory.recording.live import Live
from sdrn_memory.memory.records import Event, History, Info, Map, MergeReport, Status
from sdrn_memory.memory.storage import attachments, episodes, files
from sdrn_memory.memory.upkeep import forgetting
from sdrn_memory.memory.upkeep.retention import Limits
from sdrn_memory.networks import Channel, Network, Regrouping, Split, Step
from sdrn_memory.networks.hierarchy.dendrogram import Dendrogram
from sdrn_memory.networks.packing import Sample

DEFAULT_EPISODE_GAP = 30.0

# A tight loop of `observe` would keep the GIL for 5 ms after each of the writer's statements, and
# so delay a flush by seconds. It offers the writer a turn this often.
_SAMPLES_BETWEEN_TURNS = 64

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")


def _asking(
    question: Callable[Concatenate[Questions, Arguments], Answer],
) -> Callable[Concatenate["Memory", Arguments], Answer]:
    """A method that hands its call to the memory's `Questions`."""

    @wraps(question)
    def ask(self: "Memory", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Answer:
        return question(self._questions, *args, **kwargs)

    return ask


class Memory:
    """An episodic memory in one SQLite file. Make one with `open` or `read`, and close it.

    Call `observe` from one thread. Every other method may be called from any thread, meanwhile.
    Times are integer nanoseconds. Bad input raises ValueError and changes nothing.
    """

    def __init__(self, file: MemoryFile) -> None:
        self._file, self._live = file, file.live
        self._listeners, self._dendrogram = Listeners(), LatestDendrogram()
        self._questions = Questions(file.view)
        if file.writer:
            atexit.register(self._close_at_exit, os.getpid())

    recall = _asking(Questions.recall)
    recall_episodes = _asking(Questions.recall_episodes)
    outcomes = _asking(Questions.outcomes)
    locate = _asking(Questions.locate)
    revisit = _asking(Questions.revisit)
    changes = _asking(Questions.changes)
    watch_changes = _asking(Questions.watch_changes)
    next_categories = _asking(Questions.next_categories)
    events = _asking(Questions.events)
    event_tables = _asking(Questions.event_tables)
    episodes = _asking(Questions.episodes)
    episode = _asking(Questions.episode)

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        network: Network | None = None,
        *,
        read_only: bool = False,
        learning: bool = True,
        episode_gap: float = DEFAULT_EPISODE_GAP,
        max_age: float | None = None,
        max_size_mb: float | None = None,
        robot: str = "",
    ) -> "Memory":
        """Resume the memory at `path`, or start one there with `network`.

        Args:
            network: Takes on the stored categories, and keeps its own weights and vigilance. Its
                new channels join the memory, and the stored ones that it lacks are retired.
            read_only: Leave the file byte for byte as it is, and only recognise.
            learning: See the property.
            episode_gap: A step in time of more seconds than this ends an unmarked episode.
            max_age: Remove unlabelled events that are older, in seconds by their stamps.
            max_size_mb: Remove the oldest events to keep the file and its log within this.
            robot: The name that the episodes to come remember.
        """
        gap = int(min(positive("episode_gap", episode_gap), 1e11) * SECOND)
        limits, robot = Limits(max_age, max_size_mb), checks.text("robot", robot)
        if network is not None and not isinstance(network, Network):
            raise ValueError(f"network must be a Network, not {type(network).__name__}")
        path = Path(os.path.realpath(path))
        memory = cls(MemoryFile(path, network, None if read_only else limits, gap, robot))
        memory.learning = learning and not read_only
        return memory

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Memory":
        """Open a memory read-only, as it is at this instant, even while another writes it."""
        return cls.open(path, read_only=True)

    def __enter__(self) -> "Memory":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with closing(self):
            if error_type is None and not self._file.closed:
                self.flush()

    @property
    def path(self) -> Path:
        """The file."""
        return self._file.path

    @property
    def network(self) -> Network:
        """The network. While another thread observes, use `locked` or `network_copy`."""
        return self._live.network

    @property
    def read_only(self) -> bool:
        """Whether the file is left as it is."""
        return self._file.writer is None

    @property
    def learning(self) -> bool:
        """While False, `observe` only recognises: it changes no category and records nothing."""
        return self._live.learning

    @learning.setter
    def learning(self, learning: bool) -> None:
        if learning or self.learning:
            with self._changing() as live:
                live.set_learning(bool(learning))

    @property
    def on_event(self) -> Callable[[Event], None] | None:
        """Called with each event that has ended, in the thread that ended it.

        What it raises is logged and shown by `status`, and is never taken for the caller's fault.
        """
        return self._listeners.on_event

    @on_event.setter
    def on_event(self, callback: Callable[[Event], None] | None) -> None:
        self.on_event_while(lambda: callback, callback)

    def on_event_while(
        self, is_wanted: Callable[[], object], callback: Callable[[Event], None] | None
    ) -> None:
        """Set `on_event`, but spare making an event whenever `is_wanted()` is false."""
        self._listeners.on_event, self._live.wants_events = callback, is_wanted

    def on_regroup(self, callback: Callable[[Regrouping], None]) -> None:
        """Likewise call this with the splits and groupings that come from a call, not a sample."""
        self._listeners.on_regroup.append(callback)

    @property
    def grouping_count(self) -> int:
        """How many groupings and splits there have been."""
        return self._live.groupings

    @property
    def layouts(self) -> dict[str, dict[str, Any]]:
        """What `set_layout` was told about each channel."""
        return copy.deepcopy(self._live.facts().layouts)

    @property
    def recordings(self) -> dict[str, Any]:
        """What `add_recording` was told, by digest."""
        return copy.deepcopy(self._live.facts().recordings)

    @property
    def map(self) -> int:
        """The id of the map that samples are put in."""
        return self.network.map

    def maps(self) -> list[Map]:
        """Every map, by rising id."""
        return list(self._live.facts().maps)

    def last_position(self, channel: str) -> Floats | None:
        """A place channel's last values in the present map, also from before a restart."""
        facts = self._live.facts()
        values = facts.maps[facts.map].positions.get(channel)
        return None if values is None else values.copy()

    def present_event(self) -> Event | None:
        """The last that the robot lived through, also before a restart or a merge."""
        with self._file.view() as view:
            return next(iter(trail.events(view, trail.present(view))), None)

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

    def picture(self, event_id: int, channel: str | None = None) -> bytes | None:
        """An event's JPEG from a camera, by default the first; None if it has none."""
        event_id = integer("an event's id", event_id, 0, LATEST)
        with self._file.view() as view:
            return attachments.picture(view.db, view.attachments, event_id, channel)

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

    def set_label(self, category: int | None = None, label: str | None = None) -> int:
        """Name a category, by default the present one, and give its id. "" removes the name.

        Differently named categories never merge.
        """
        if isinstance(category, str) and label is None:
            category, label = None, category
        label = checks.text("label", label)
        with self._changing() as live:
            return live.set_label(category, label)

    def split(self, category: int) -> int:
        """Divide a category in two, and give the new part's id. Past events follow their part."""

        def divide(network: Network) -> Regrouping:
            return Regrouping((), (Split(network.resolve(category), network.split(category)),))

        with self._changing() as live:
            return live.regroup(divide).splits[0].child

    def forget(
        self,
        categories: Iterable[int] | int | None = None,
        episode: int | None = None,
        since: int | None = None,
        until: int | None = None,
    ) -> int:
        """Remove for good the events that pass all the given filters; give their number.

        The network unlearns them. With `categories` alone, those categories go too. Without any
        filter, ValueError.
        """
        ids = None if categories is None else listed(categories)
        if (episode, since, until) == (None, None, None) and not ids:
            raise ValueError("forget needs categories, an episode or a time; it never removes all")
        filters = Filters(categories=ids, episode=episode, since=since, until=until)
        with self._changing() as live, self._file.working():
            removed = forgetting.forget(live, self._file.writing()[0], self._file.view, filters)
        if kept := sorted(
            each.stem for each in self.path.parent.iterdir() if files.is_automatic(each)
        ):
            warnings.warn(
                f"these snapshots may still hold what was forgotten: {', '.join(kept)}",
                stacklevel=2,
            )
        return removed

    def tune(
        self, vigilance: float | None = None, weights: Mapping[str, float] | None = None
    ) -> None:
        """Change the vigilance or some channels' weights. A read-only file does not keep it."""
        with self._announcing() as live:
            live.regroup(lambda network: network.tune(vigilance, weights))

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

    def locked(self) -> AbstractContextManager[Network]:
        """The network, to be read while no sample is learned. Be quick, and change nothing."""
        return self._live.paused()

    def network_copy(self) -> Network:
        """The network as it is now, for work that takes long."""
        return self._file.copy_network()

    def dendrogram(self) -> Dendrogram:
        """A tree over the categories. It is built again only once they have changed."""
        return self._dendrogram.of(self.network_copy())

    def widen(self, categories: Iterable[int] | int, group_count: int | None = None) -> list[int]:
        """Every category that shares a group of the hierarchy with one of these.

        The dendrogram is cut into `group_count` groups, or by default where it chooses.
        """
        network = self.network_copy()
        survivors = [network.resolve(category) for category in listed(categories)]
        groups = self._dendrogram.of(network).cut(group_count)
        wanted = {groups[category] for category in survivors if category in groups}
        return [category for category, group in groups.items() if group in wanted]

    def warm_up(self) -> None:
        """Compile or load the kernels of learning and saving now, so that no sample waits.

        `warm_up_queries` does the same for the questions.
        """
        with self.locked() as network:
            network.warm_up()
            Recorder(network, (), 0).warm_up()

    def history(self) -> History:
        """When categories were lately born, split, grouped or forgotten."""
        with self._file.view() as view:
            return view.history()

    def info(self) -> Info:
        """The totals."""
        with self._file.view() as view:
            events, episodes, start, end = view.totals()
        return Info(
            path=str(self.path),
            format=self._file.format,
            model=view.model,
            channels={channel.name: channel.size for channel in view.channels},
            samples=view.counters.samples,
            categories=view.counters.categories,
            groupings=view.counters.groupings,
            events=events,
            episodes=episodes,
            start=start,
            end=end,
            bytes=files.size_on_disk(self.path),
            maps=view.maps,
        )

    def status(self) -> Status:
        """The state of the store."""
        return self._file.status(self._listeners.error)

    def refresh(self) -> None:
        """Move a read-only memory on to the present instant of its file."""
        self._file.refresh()

    def flush(self) -> None:
        """Return once all that was observed is on disk and indexed; OSError if it cannot be."""
        self._file.flush()

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write a snapshot of this instant, whole or not at all, while learning goes on."""
        self._file.save(Path(os.path.realpath(path)), overwrite)

    def replace(self, source: Path | None, network: Network | None = None) -> Path:
        """Become a copy of the memory at `source`, or an empty one. Gives where the old is kept.

        `network` is a new network with the settings to go on under; by default, the present
        ones. No id that was handed out is given to anything new. A failure changes nothing.
        """
        with self._changing(), self._file.working():
            kept = files.snapshot_path(self.path, "before-load" if source else "before-reset")
            self._file.replace(source, network, kept)
            return kept

    def merge(self, path: str | os.PathLike[str]) -> MergeReport:
        """Take in the events and labels of another memory that this one has never had.

        Our ids stay, and places in the same map become shared. The old file is kept as a snapshot.
        """
        with self._changing(), self._file.working(), Memory.read(path) as other:
            return merge(self._file, other._file)

    def reframe(
        self,
        x: float = 0.0,
        y: float = 0.0,
        yaw: float = 0.0,
        *,
        map: int | None = None,
        onto: int | None = None,
    ) -> str:
        """Turn a map (by default the present one) about its origin, and then shift it.

        Its events, places and labels move, into the map `onto` if that is given. Gives the name of
        the snapshot that keeps the old file.
        """
        with self._changing(), self._file.working():
            return reframe(self._file, x, y, yaw, map, onto)

    def close(self) -> None:
        """End the episode in progress, save, and let go of the file; OSError if saving fails.

        A snapshot that another thread is making fails.
        """
        atexit.unregister(self._close_at_exit)
        with self._announcing():
            self._file.close()
        self._listeners.on_regroup.clear()

    @contextmanager
    def _announcing(self) -> Iterator[Live]:
        """For a change that a read-only memory may make too. Listeners hear of it afterwards."""
        try:
            yield self._live
        finally:
            self._listeners.tell(self._live.take_news())

    def _changing(self) -> AbstractContextManager[Live]:
        self._file.writing()
        return self._announcing()

    def _close_at_exit(self, owner: int) -> None:
        if os.getpid() == owner:  # A forked child has a copy of the memory, but not the file.
            self.on_event = None
            self.close()


def _as_json(what: str, facts: Mapping[str, Any]) -> dict[str, Any]:
    try:
        text = json.dumps(dict(facts))
    except (TypeError, RecursionError) as error:
        raise ValueError(f"{what} does not fit JSON: {error}") from None
    if len(text) > MAX_LAYOUT_BYTES:
        raise ValueError(f"{what} is over {MAX_LAYOUT_BYTES} bytes")
    copied: dict[str, Any] = json.loads(text)
    return copied
