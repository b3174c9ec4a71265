"""The network, the memory and the pipeline that a set of settings describes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from sdrn_memory.config import Settings
from sdrn_memory.config.keys import GENERAL
from sdrn_memory.inputs import Pipeline, Sampling, Source
from sdrn_memory.memory import Memory
from sdrn_memory.networks import MODELS, Channel, Network, Step


def network(settings: Settings) -> Network:
    """A new, empty network."""

    keys = ["vigilance", "max_categories", *(key for key in GENERAL if GENERAL[key].models)]
    options = {key: settings[key] for key in keys if settings[key] is not None}
    return MODELS[settings["model"]](
        [_network_channel(settings, name) for name in settings.channel_names], **options
    )


def memory_options(settings: Settings) -> dict[str, Any]:
    """The keywords for `Memory.open`."""
    keys = {
        "read_only": "storage.read_only",
        "learning": "learning",
        "episode_gap": "episodes.gap",
        "max_age": "storage.max_age",
        "max_size_mb": "storage.max_size_mb",
    }
    return {option: settings[key] for option, key in keys.items() if settings[key] is not None}


def open_memory(settings: Settings, path: str | Path) -> Memory:
    """The memory at `path`, resumed if it exists."""

    return Memory.open(path, network(settings), **memory_options(settings))


def pipeline(
    settings: Settings,
    memory: Memory,
    *,
    on_step: Callable[[int, Step], None] | None = None,
    on_jump: Callable[[], None] | None = None,
    on_problem: Callable[[str, str], None] | None = None,
) -> Pipeline:
    """The path from messages to `memory`. ValueError if it was made from other fields."""

    sources = [
        Source(name, **{key: settings[f"channels.{name}.{key}"] for key in Source._fields[1:]})
        for name in settings.channel_names
    ]
    sampling = Sampling(
        rate=settings["sampling.rate"],
        trigger=settings["sampling.trigger"],
        timeout=settings["sampling.timeout"],
        queue_depth=settings["queue_depth"],
    )
    return Pipeline(memory, sources, sampling, on_step, on_jump, on_problem)


def _network_channel(settings: Settings, name: str) -> Channel:

    values = settings.channel(name)
    for key in ("resolution", "scale"):
        if isinstance(values[key], tuple):
            values[key] *= len(values["reduce"])
    keys = ("weight", "resolution", "scale", "vigilance", "learning_rate")
    return Channel(name, **{key: values[key] for key in keys})
