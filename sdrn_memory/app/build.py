"""The network, the memory and the pipeline that a set of settings describes."""

from pathlib import Path
from typing import Any

from sdrn_memory.config import Settings
from sdrn_memory.config.keys import GENERAL
from sdrn_memory.inputs import Listeners, Pipeline, Sampling, Source, Topic, topics_of
from sdrn_memory.memory import Memory
from sdrn_memory.networks import MODELS, Channel, Network


def network(settings: Settings) -> Network:
    """A new, empty network."""
    keys = ["vigilance", "max_categories", *(key for key in GENERAL if GENERAL[key].models)]
    options = {key: settings[key] for key in keys if settings[key] is not None}
    with settings.naming_files():
        channels = [_network_channel(settings, name) for name in settings.channel_names]
        return MODELS[settings["model"]](channels, **options)


def memory_options(settings: Settings) -> dict[str, Any]:
    """The keywords for `Memory.open`."""
    keys = {
        "read_only": "storage.read_only",
        "learning": "learning",
        "robot": "robot",
        "episode_gap": "episodes.gap",
        "max_age": "storage.max_age",
        "max_size_mb": "storage.max_size_mb",
    }
    return {name: settings[key] for name, key in keys.items() if settings[key] not in (None, "")}


def open_memory(settings: Settings, path: str | Path, robot: str = "") -> Memory:
    """The memory at `path`, resumed if it exists. `robot` is the default for that setting."""
    options: dict[str, Any] = {"robot": robot, **memory_options(settings)}
    return Memory.open(path, network(settings), **options)


def topics(settings: Settings) -> list[Topic]:
    """The topics whose messages `pipeline` is to be fed."""
    with settings.naming_files():
        return topics_of(_sources(settings))


def pipeline(
    settings: Settings, memory: Memory, *, live: bool = False, **listeners: Any
) -> Pipeline:
    """The path from messages to `memory`. ValueError if a channel's meaning has changed.

    With `live`, no message waits for a camera's model. `listeners` are those of `Listeners`.
    """
    sampling = Sampling(
        rate=settings["sampling.rate"],
        trigger=settings["sampling.trigger"],
        timeout=settings["sampling.timeout"],
        queue_depth=settings["queue_depth"],
    )
    with settings.naming_files():
        return Pipeline(memory, _sources(settings), sampling, Listeners(**listeners), live)


def _sources(settings: Settings) -> list[Source]:
    sources = []
    for name in settings.channel_names:
        values = settings.channel(name)
        if not (values["topic"] or values["tf"]):
            raise ValueError(f"channels.{name}.topic is missing: `columns` is only for tables")
        values["topic"] = values["topic"] or ""
        sources.append(Source(name, **{key: values[key] for key in Source._fields[1:]}))
    return sources


def _network_channel(settings: Settings, name: str) -> Channel:
    values = settings.channel(name)
    for key in ("resolution", "scale"):
        if isinstance(values[key], tuple):
            values[key] *= len(values["reduce"])
    keys = ("weight", "resolution", "scale", "vigilance", "learning_rate")
    kind = values["kind"] or "vector"
    return Channel(name, kind=kind, **{key: values[key] for key in keys})
