"""Tries a channel's settings on real messages, so that a suggested config is known to work."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sdrn_memory.app import build
from sdrn_memory.config import Settings

_ENOUGH_MESSAGES = 50


def try_channel(keys: Mapping[str, Any], messages: Iterable[tuple[str, str, int, Any]]) -> str:
    """The channel's kind, once its messages have made samples; ValueError if they make none.

    `messages` are a topic, a type, the time received and a message.
    """
    settings = Settings.from_parameters({f"channels.trial.{key}": keys[key] for key in keys})
    routes = {name: topic.keys for topic in build.topics(settings) for name in topic.names}
    with (
        TemporaryDirectory() as folder,
        build.open_memory(settings, Path(folder, "trial.db")) as memory,
    ):
        pipeline = build.pipeline(settings, memory)
        for count, (topic, message_type, received, message) in enumerate(messages):
            for key in routes[topic]:
                pipeline.feed(key, message, message_type, received)
            if pipeline.samples and count >= _ENOUGH_MESSAGES:
                break
        pipeline.finish()
        status = pipeline.status()["trial"]
        if status.misconfigured or not pipeline.samples:
            raise ValueError(status.problem or "it makes no sample")
        return memory.network.channels[0].kind
