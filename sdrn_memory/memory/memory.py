"""The memory: a network that learns, and a file of what it lived through."""

import atexit
import copy
import json
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from sdrn_memory.core import checks
from sdrn_memory.core.checks import positive
from sdrn_memory.core.errors import AlreadyExistsError, NotFoundError
from sdrn_memory.core.limits import EARLIEST, LATEST, MAX_LAYOUT_BYTES
from sdrn_memory.memory import opened
from sdrn_memory.memory.opened import Opened
from sdrn_memory.memory.recall.filters import Filters, listed
from sdrn_memory.memory.recall.questions import Questions
from sdrn_memory.memory.recall.view import events_of
from sdrn_memory.memory.recording.live import Live
from sdrn_memory.memory.records import Event, Status
from sdrn_memory.memory.storage import files
from sdrn_memory.memory.upkeep import Retention
from sdrn_memory.memory.warm_up import warm_up_recording
from sdrn_memory.networks import Channel, Network, Step
from sdrn_memory.networks.packing import Sample

DEFAULT_EPISODE_GAP = 30.0

# A tight loop of `observe` would keep the GIL for 5 ms after each of the writer's statements, and
# so delay a flush by seconds. It offers the writer a turn this often.
_SAMPLES_BETWEEN_TURNS = 64


class Memory(Questions):
    """An episodic memory in one SQLite file. Make one with `open` or `read`, and close it.

    Call `observe` from one thread. Every other method may be called from any thread, meanwhile.
    Times are integer nanoseconds. Bad input raises ValueError and changes nothing.

    Attributes:
        on_event: Called with each event that has ended, in the thread that ended it.
    """

    def __init__(
        self, file: Opened, lock: files.WriterLock | None, gap: int, retention: Retention
    ) -> None:
        self.on_event: Callable[[Event], None] | None = None
        self._opened, self._file_lock, self._gap, self._retention = file, lock, gap, retention
        self._learning = False
        self._closed = False
        # Held briefly by each change, and throughout the exchange of the file for another.
        self._gate = threading.RLock()
        # Held by the calls that work on the file at length.
        self._busy = threading.RLock()
        if lock:
            atexit.register(self._close_at_exit, os.getpid())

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
    ) -> "Memory":
        """Resume the memory at `path`, or start one there with `network`.

        Args:
            network: Takes on the stored categories, and keeps its own weights and vigilance.
            read_only: Leave the file byte for byte as it is, and only recognise.
            learning: See the property.
            episode_gap: A step in time of more seconds than this ends an unmarked episode.
            max_age: Remove unlabelled events that are older, in seconds by their stamps.
            max_size_mb: Remove the oldest unlabelled events when the file grows beyond this.
        """
        gap = int(min(positive("episode_gap", episode_gap), 1e11) * 1e9)
        retention = Retention(max_age, max_size_mb)
        if network is not None and not isinstance(network, Network):
            raise ValueError(f"network must be a Network, not {type(network).__name__}")
        path = Path(os.path.realpath(path))
        if read_only:
            return cls(Opened.read(path, network), None, gap, retention)
        if network is None and not path.exists():
            raise NotFoundError(f"there is no memory at {path}; give a network to start one")
        path.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as on_failure:
            lock = on_failure.enter_context(closing(files.WriterLock(path)))
            files.remove_drafts(path)
            if network is None or path.exists():
                file = Opened.read(path, network)
            else:
                file = opened.create(path, network)
            file.start_writing(retention)
            on_failure.pop_all()
        memory = cls(file, lock, gap, retention)
        memory.learning = learning
        return memory

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Memory":
        """Open a memory read-only, as it is at this instant, even while another writes it."""
        return cls.open(path, read_only=True)

    def __enter__(self) -> "Memory":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with closing(self):
            if error_type is None and not self._closed:
                self.flush()

    @property
    def path(self) -> Path:
        """The file."""
        return self._opened.path

    @property
    def network(self) -> Network:
        """The network. While another thread observes, use `locked` or `network_copy`."""
        return self._opened.live.network

    @property
    def read_only(self) -> bool:
        """Whether the file is left as it is."""
        return self._file_lock is None

    @property
    def learning(self) -> bool:
        """While False, `observe` only recognises: it changes no category and records nothing."""
        return self._learning

    @learning.setter
    def learning(self, learning: bool) -> None:
        if learning or self._learning:
            with self._changing() as live:
                if not learning:
                    live.split()
                self._learning = bool(learning)

    @property
    def grouping_count(self) -> int:
        """How many groupings there have been."""
        return self._opened.live.groupings

    @property
    def layouts(self) -> dict[str, dict[str, Any]]:
        """What `set_layout` was told about each channel."""
        return copy.deepcopy(self._opened.live.layouts)

    def observe(self, stamp: int, sample: Sample) -> Step:
        """Learn a sample and record it; return what `Network.learn_one` does.

        This waits for the disk only when it is 16 MB of events or a million samples behind. If
        the disk then fails, samples are only recognised until it has caught up.
        """
        if type(stamp) is not int or not EARLIEST <= stamp <= LATEST:
            stamp = checks.stamp("a stamp", stamp)
        with self._gate:
            if self._closed:
                raise self._closed_error()
            live = self._opened.live
            learning = self._learning and (live.has_room or self._make_room())
            with live.lock:
                if not learning:
                    return live.network.predict_one(sample)
                step = live.learn(stamp, sample, self._gap)
        if live.ended:
            self._announce(live)
        if live.writing and not live.network.samples % _SAMPLES_BETWEEN_TURNS:
            time.sleep(0)
        return step

    def begin_episode(self, label: str | None = None) -> int:
        """End the episode in progress and begin one that gaps in time do not end; give its id."""
        label = checks.text("label", label)
        with self._changing() as live:
            live.end_episode()
            return live.recorder.begin_episode(label, marked=True)

    def end_episode(self, outcome: str | None = None, label: str | None = None) -> int:
        """End the episode in progress and give its id; NotFoundError if there is none.

        A label replaces the one that it began with. An episode without events is not kept.
        """
        outcome, label = checks.text("outcome", outcome), checks.text("label", label)
        with self._changing() as live:
            if (episode := live.recorder.open_episode) < 0:
                raise NotFoundError("no episode is in progress")
            live.end_episode(outcome, label)
            return episode

    def split_episode(self) -> None:
        """The clock has jumped: end the episode in progress, unless it has no events yet."""
        if not self.read_only:
            with self._changing() as live:
                if (episode := live.recorder.episode_so_far()) and episode.event_count:
                    live.end_episode()

    def set_label(self, category: int, label: str) -> None:
        """Name a category; "" removes the name. Differently named categories never merge."""
        label = checks.text("label", label)
        with self._changing() as live:
            live.network.set_label(category, label)

    def forget(
        self,
        categories: Iterable[int] | int | None = None,
        episode: int | None = None,
        since: int | None = None,
        until: int | None = None,
    ) -> int:
        """Remove for good the events that pass all the given filters; give their number.

        With `categories` alone, those categories go too. Without any filter, ValueError.
        """
        ids = [] if categories is None else listed(categories)
        others = (episode, since, until) != (None, None, None)
        if not others and not ids:
            raise ValueError("forget needs categories, an episode or a time; it never removes all")
        filters = Filters(episode=episode, since=since, until=until)
        if categories is not None:
            filters["categories"] = ids
        with self._working():
            removed = self._opened.writing()[1].forget(filters, [] if others else ids)
        self._announce(self._opened.live)
        return removed

    def tune(
        self, vigilance: float | None = None, weights: Mapping[str, float] | None = None
    ) -> None:
        """Change the vigilance or some channels' weights. A read-only file does not keep it."""
        with self._adjusting() as live:
            live.network.tune(vigilance, weights)

    def declare(self, channel: Channel) -> None:
        """Give a channel of unknown size its size and resolution, before its first sample."""
        with self._adjusting() as live:
            live.network.declare(channel)

    def set_layout(self, channel: str, layout: Mapping[str, Any]) -> None:
        """Keep small facts about a channel, such as its frame, that JSON can hold."""
        try:
            text = json.dumps(dict(layout))
        except (TypeError, RecursionError) as error:
            raise ValueError(f"the layout of {channel!r} does not fit JSON: {error}") from None
        if len(text) > MAX_LAYOUT_BYTES:
            raise ValueError(f"the layout of {channel!r} is over {MAX_LAYOUT_BYTES} bytes")
        with self._adjusting() as live:
            live.layouts[live.channel(channel).name] = json.loads(text)

    @contextmanager
    def locked(self) -> Iterator[Network]:
        """The network, to be read while no sample is learned. Be quick, and change nothing."""
        with self._gate, self._opened.live.lock:
            yield self.network

    def network_copy(self) -> Network:
        """The network as it is now, for work that takes long."""
        return self._opened.copy_network()

    def widen(self, categories: Iterable[int] | int, group_count: int | None = None) -> list[int]:
        """Every category that shares a group of the hierarchy with one of these.

        The dendrogram is cut into `group_count` groups, or by default where it chooses.
        """
        network = self.network_copy()
        survivors = [network.resolve(category) for category in listed(categories)]
        groups = network.dendrogram().cut(group_count)
        wanted = {groups[category] for category in survivors if category in groups}
        return [category for category, group in groups.items() if group in wanted]

    def warm_up(self) -> None:
        """Compile or load the kernels of learning and saving now, so that no sample waits.

        `warm_up_queries` does the same for the questions.
        """
        with self.locked() as network:
            network.warm_up()
        warm_up_recording()

    def status(self) -> Status:
        """The state of the store."""
        file = self._opened
        writer, upkeep = file.writer, file.upkeep
        try:
            size = files.size_on_disk(file.path)
        except OSError as gone:
            return Status(f"the file cannot be reached: {gone}", 0, 0)
        if not writer or not upkeep:
            return Status("", 0.0, size)
        error = writer.worker.error or upkeep.worker.error
        if error and not file.live.has_room:
            error += "; samples are only recognised until the file has caught up"
        return Status(error, writer.unsaved_age, size)

    def flush(self) -> None:
        """Return once all that was observed is on disk and indexed; OSError if it cannot be."""
        with self._working():
            if not self.read_only:
                writer, upkeep = self._opened.writing()
                self._opened.live.touch()  # The network may have been changed directly.
                writer.flush()
                upkeep.catch_up()

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write a snapshot of this instant, whole or not at all, while learning goes on."""
        path = Path(os.path.realpath(path))
        if path in [self.path, *(files.side_file(self.path, end) for end in files.SIDE_SUFFIXES)]:
            raise ValueError(f"{path} belongs to the memory itself; save under another name")
        if path.is_dir():
            raise ValueError(f"{path} is a folder")
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._working(), closing(files.WriterLock(path)):
            if path.exists() and not overwrite:
                raise AlreadyExistsError(f"{path} exists, and overwriting was not asked for")
            files.remove_drafts(path)
            with files.draft_for(path) as draft:
                self._opened.copy_to(draft)
                files.publish(draft, path)

    def replace(self, source: Path | None, network: Network | None, keep_as: Path) -> None:
        """Become a copy of the memory at `source`, or an empty one; the old is kept as `keep_as`.

        `network` is a new network with the settings to go on under; by default, the present
        ones. No id that was handed out is given to anything new. A failure changes nothing.
        """
        with self._working():
            old = self._opened
            old.writing()
            with files.draft_for(self.path) as draft:
                fresh = old.draft_successor(draft, source, network)
                with self._gate:
                    try:
                        old.hand_over(fresh, draft, keep_as, self._retention)
                    finally:
                        self._opened = old.successor
                        if self._opened.readers.closed:
                            self.close()
        self._announce(old.live)

    def close(self) -> None:
        """End the episode in progress, save, and let go of the file; OSError if saving fails.

        A snapshot or a query that another thread is making fails.
        """
        atexit.unregister(self._close_at_exit)
        self._opened.interrupt()
        with self._busy, self._gate, ExitStack() as stack:
            if self._closed:
                return
            self._closed = True
            if self._file_lock:
                stack.callback(self._file_lock.close)
            self._opened.close()
        self._announce(self._opened.live)

    @contextmanager
    def _adjusting(self) -> Iterator[Live]:
        """The state in RAM, for a change that a read-only memory may make too."""
        with self._gate:
            if self._closed:
                raise self._closed_error()
            live = self._opened.live
            with live.lock:
                yield live
                live.touch()
        self._announce(live)

    @contextmanager
    def _working(self) -> Iterator[None]:
        with self._busy:
            if self._closed:
                raise self._closed_error()
            yield

    def _changing(self) -> AbstractContextManager[Live]:
        if self.read_only:
            self._opened.writing()
        return self._adjusting()

    def _make_room(self) -> bool:
        writer, _ = self._opened.writing()
        if not writer.worker.error:
            with suppress(OSError, ValueError):  # `status` reports it.
                writer.flush()
        return self._opened.live.has_room

    def _announce(self, live: Live) -> None:
        with live.lock:
            ended, live.ended = live.ended, []
        if callback := self.on_event:
            for rows in ended:
                callback(*events_of(live, rows))

    def _close_at_exit(self, owner: int) -> None:
        if os.getpid() == owner:  # A forked child has a copy of the memory, but not the file.
            self.on_event = None
            self.close()

    def _closed_error(self) -> ValueError:
        return ValueError(f"the memory at {self.path} is closed")
