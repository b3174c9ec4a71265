"""The work of `sdrn-memory learn`: a bag or a table goes into a new memory, with a progress bar."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice, pairwise
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from sdrn_memory.app import build
from sdrn_memory.config import Settings
from sdrn_memory.config.declaration import suggestion
from sdrn_memory.config.parameter_file import NodeParameters
from sdrn_memory.core.limits import SECOND
from sdrn_memory.inputs import ChannelStatus
from sdrn_memory.inputs.encoders.message_types import short_type
from sdrn_memory.inputs.files.tables import Row, Table, learn_rows
from sdrn_memory.memory import Memory

if TYPE_CHECKING:
    from sdrn_memory.inputs.files.bags import Bag

# A robot's own file may freeze its memory, yet serve to make that memory too.
_ALWAYS = {"learning": True, "storage.read_only": False}
_ROWS_FOR_PACE = 100
_PROGRESS = {"unit_scale": True, "leave": False, "delay": 1.0}


def is_bag(path: Path) -> bool:
    """Whether the path is meant as a bag rather than a table."""
    return path.is_dir() or path.suffix in (".bag", ".mcap", ".db3") or path.name == "metadata.yaml"


def config_for_bag(path: Path, definitions: Sequence[Path]) -> str:
    """A parameter file for the bag's usable topics."""
    from sdrn_memory.config.from_bag import suggest_config
    from sdrn_memory.inputs.files.bags import open_bag

    with open_bag(path, definitions) as bag:
        return suggest_config(bag)


def learn_bag(
    path: Path, config: NodeParameters, definitions: Sequence[Path], output: Path
) -> list[str]:
    """Learn the bag into a new file; return what the user should know about its channels."""
    from sdrn_memory.inputs.files.bags import open_bag

    settings = Settings.from_parameters(config.parameters | _ALWAYS)
    with open_bag(path, definitions) as bag:
        channels: dict[str, list[str]] = {}
        for name in settings.channel_names:
            channels.setdefault(_find_topic(bag, settings, name, config.node), []).append(name)
        total = sum(bag.topics[topic].messages for topic in channels)
        with (
            build.open_memory(settings, output) as memory,
            tqdm(bag.messages(channels), total=total, unit=" messages", **_PROGRESS) as messages,
        ):
            pipeline = build.pipeline(settings, memory)
            feed = pipeline.feed
            for topic, message_type, received, message in messages:
                for name in channels[topic]:
                    feed(name, message, message_type, received)
            pipeline.finish()
    status = pipeline.status()
    notes = {name: _note(name, each) for name, each in status.items() if each.problem}
    if faults := [note for name, note in notes.items() if status[name].misconfigured]:
        raise ValueError("; ".join(faults))
    if not pipeline.samples:
        raise ValueError("; ".join(["no sample could be made", *notes.values()]))
    return list(notes.values())


def learn_table(path: Path, config: NodeParameters, output: Path) -> list[str]:
    """Learn the CSV into a new file; return what the user should know about its columns."""
    try:
        with (
            path.open(encoding="utf-8-sig", newline="") as file,
            tqdm(total=path.stat().st_size, unit="B", **_PROGRESS) as progress,
        ):

            def lines() -> Iterator[str]:
                for line in file:
                    progress.update(len(line))
                    yield line

            table = Table(lines())
            settings = _table_settings(table, config.parameters)
            rows = table.rows(settings.channel_names)
            first = list(islice(rows, _ROWS_FOR_PACE))
            options = build.memory_options(settings)
            if "episodes.gap" not in config.parameters:
                options["episode_gap"] = max(options["episode_gap"], _pause_among(first))
            with Memory.open(output, build.network(settings), **options) as memory:
                learn_rows(memory, chain(first, rows), table.has_episodes)
                if not memory.network.samples:
                    raise ValueError("there are no rows of numbers under the header")
    except UnicodeDecodeError:
        raise ValueError(
            f"{path} is not UTF-8 text: save a table as CSV UTF-8; a bag is a folder or ends in "
            ".mcap, .db3 or .bag"
        ) from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return [f"column {name!r} is text and was not used" for name in sorted(table.ignored)]


def _pause_among(rows: Sequence[Row]) -> float:
    """Seconds that would be a pause. In a log of one row a minute, a minute is none."""
    steps = [abs(later.stamp - earlier.stamp) for earlier, later in pairwise(rows)]
    return 5 * median(steps or [0]) / SECOND


def _table_settings(table: Table, parameters: Mapping[str, Any]) -> Settings:
    """The config's channels, or else all of the table's. They need no topic."""
    named = {key.split(".")[1] for key in parameters if key.startswith("channels.")}
    if missing := sorted(named - set(table.channels)):
        raise ValueError(
            f"the config's channel {missing[0]} has no columns; there are "
            + ", ".join(table.channels)
        )
    topics = {f"channels.{name}.topic": "table" for name in named or table.channels}
    return Settings.from_parameters({**topics, **parameters, **_ALWAYS})


def _find_topic(bag: "Bag", settings: Settings, name: str, node: str) -> str:
    """The channel's topic in the bag, resolved as the node would resolve it."""
    topic: str = settings[f"channels.{name}.topic"]
    if topic.startswith("~"):
        topic = node + topic[1:]
    elif not topic.startswith("/"):
        topic = f"{node.rpartition('/')[0]}/{topic}"
    filled = {each: about for each, about in bag.topics.items() if about.messages}
    if topic not in filled:
        hint = suggestion(topic, filled)
        if inside := [each for each in filled if each.endswith(topic)]:
            hint = f"; for {inside[0]}, add --node {inside[0].removesuffix(topic)}/sdrn_memory"
        raise ValueError(
            f"channels.{name}.topic: the bag has no messages on {topic}; it has "
            f"{', '.join(filled) or 'none at all'}{hint}"
        )
    given = settings[f"channels.{name}.type"]
    if given and short_type(given) != short_type(filled[topic].type):
        raise ValueError(f"channels.{name}.type is {given}, but {topic} is {filled[topic].type}")
    return topic


def _note(name: str, status: ChannelStatus) -> str:
    lost = status.rejected + status.dropped
    count = f" ({lost} of {status.received} messages unused)" if lost else ""
    return f"channel {name}{count}: {status.problem}"
