"""`sdrn-memory learn` on bags: the node's own pipeline, fed from files."""

import argparse
from collections.abc import Sequence
from itertools import chain

from tqdm import tqdm

from sdrn_memory.app import build
from sdrn_memory.app.trial import try_channel
from sdrn_memory.cli.learn.output import PROGRESS, finish, read_config, writing
from sdrn_memory.config import Settings
from sdrn_memory.config.declaration import suggestion
from sdrn_memory.config.from_bag import suggest_config
from sdrn_memory.inputs import ChannelStatus, Topic
from sdrn_memory.inputs.encoders.message_types import short_type
from sdrn_memory.inputs.files.bag_file import BagFile
from sdrn_memory.inputs.files.bags import Bag, open_bags
from sdrn_memory.memory import Memory


def learn(args: argparse.Namespace) -> None:
    notes: list[str] = []
    if not args.config:
        with open_bags(args.inputs, args.definitions, notes) as bags:
            print(suggest_config(max(bags, key=lambda bag: len(bag.topics)), try_channel))
        if args.output:
            raise ValueError("nothing was learned: save the config above and give it with --config")
        return finish(args, notes)
    node, parameters = read_config(args)
    settings = Settings.from_parameters(parameters, str(args.config))
    with writing(args, notes) as output, open_bags(args.inputs, args.definitions, notes) as bags:
        with settings.naming_files():
            topics = _find_topics(bags, build.topics(settings), node, notes)
        with build.open_memory(settings, output.draft) as memory:
            for bag, found in zip(bags, topics, strict=True):
                if files := [f for f in bag.files if output.is_new(memory, f.path, f.digest)]:
                    with output.recording(memory, {file.digest: file.path for file in files}):
                        problems = _play(bag, files, found, settings, memory)
                    notes += [f"{bag.name}: " * (len(bags) > 1) + each for each in problems]
    return finish(args, notes)


def _play(
    bag: Bag,
    files: Sequence[BagFile],
    topics: dict[str, list[Topic]],
    settings: Settings,
    memory: Memory,
) -> list[str]:
    """Feed these files to a new pipeline; return what the user should know about its channels."""
    keys = {name: [key for each in found for key in each.keys] for name, found in topics.items()}
    # A split recording has its static transforms in its first file only.
    latched = [name for name, found in topics.items() if found[0].latched]
    skipped = bag.messages(latched, bag.files[: bag.files.index(files[0])])
    earlier = [(topic, kind, files[0].start, message) for topic, kind, _, message in skipped]
    total = sum(n for file in files for stream, n in file.counts.items() if stream.topic in keys)
    messages, count = bag.messages(keys, files), -len(earlier)
    pipeline = build.pipeline(settings, memory)
    with tqdm(total=total, unit=" messages", **PROGRESS) as progress:
        feed = pipeline.feed
        for topic, message_type, received, message in chain(earlier, messages):
            for key in keys[topic]:
                feed(key, message, message_type, received)
            count += 1
            progress.update()
    pipeline.finish()
    status = pipeline.status()
    notes = {name: _note(name, each) for name, each in status.items() if each.problem}
    if faults := [note for name, note in notes.items() if status[name].misconfigured]:
        with settings.naming_files():
            raise ValueError(f"{bag.name} does not suit these channels: {'; '.join(faults)}")
    if not pipeline.samples:
        raise ValueError("; ".join([f"no sample could be made from {bag.name}", *notes.values()]))
    notices = [f"channel {name}: {each.notice}" for name, each in status.items() if each.notice]
    missing = [f"only {count} of the {total} messages on its topics could be read"]
    return [*notes.values(), *notices, *missing * (count < total)]


def _find_topics(
    bags: Sequence[Bag], wanted: Sequence[Topic], node: str, notes: list[str]
) -> list[dict[str, list[Topic]]]:
    """For each bag, who reads each of its topics. A sensor may be missing from some, not all."""
    routes: list[dict[str, list[Topic]]] = [{} for _ in bags]
    for topic in wanted:
        names = [_resolve(name, node) for name in topic.names]
        found = [next((name for name in names if name in bag.topics), "") for bag in bags]
        if not any(found) and not topic.optional:
            raise ValueError(f"{topic.setting}: {_absence(names[0], bags[0])}")
        for bag, name, route in zip(bags, found, routes, strict=True):
            if not name:
                notes += [f"{bag.name} has no messages on {names[0]}"] * (not topic.optional)
                continue
            types = bag.topics[name].types
            channel, _, key = topic.setting.rpartition(".")
            if key == "topic" and short_type(topic.type or types[0]) not in map(short_type, types):
                raise ValueError(f"{channel}.type is {topic.type}, but {name} is {types[0]}")
            route.setdefault(name, []).append(topic)
    return routes


def _resolve(topic: str, node: str) -> str:
    """As the node would."""
    if topic.startswith("~"):
        return node + topic[1:]
    return topic if topic.startswith("/") else f"{node.rpartition('/')[0]}/{topic}"


def _absence(topic: str, bag: Bag) -> str:
    hint = suggestion(topic, bag.topics)
    if inside := [each for each in bag.topics if each.endswith(topic)]:
        hint = f"; for {inside[0]}, add --node {inside[0].removesuffix(topic)}/sdrn_memory"
    return f"the bag has no messages on {topic}; it has {', '.join(bag.topics)}{hint}"


def _note(name: str, status: ChannelStatus) -> str:
    lost = status.rejected + status.dropped
    count = f" ({lost} of {status.received} messages unused)" if lost else ""
    return f"channel {name}{count}: {status.problem}"
