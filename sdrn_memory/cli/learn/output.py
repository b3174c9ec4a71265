"""The memory that `learn` writes: whole or not at all, and with no recording in it twice."""

import argparse
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from sdrn_memory.cli.files import new_memory, print_totals
from sdrn_memory.cli.printing import printable
from sdrn_memory.config.parameter_file import NodeParameters, read_parameters
from sdrn_memory.core.channel import Channel
from sdrn_memory.memory import Episode, Event, Memory, rewriting

PROGRESS = {
    "unit_scale": True,
    "leave": False,
    "delay": 1.0,
    "disable": None,
}  # On a terminal only.


class _NothingNewError(Exception):
    """Leaves the old memory as it is."""


def read_config(args: argparse.Namespace) -> NodeParameters:
    """A robot's own file may freeze its memory, yet serve to make that memory too."""
    node, given = read_parameters(args.config, args.node) if args.config else ("", {})
    robot = args.robot or given.get("robot") or node.rpartition("/")[0].strip("/")
    fixed = {"learning": True, "storage.read_only": False, "robot": robot}
    return NodeParameters(node, given | fixed)


class Output:
    """The draft of the memory; see `writing`. `notes` are for the user, once all has gone well."""

    def __init__(self, draft: Path, notes: list[str]) -> None:
        self.draft, self.notes = draft, notes
        self.has_learned = False

    def is_new(self, memory: Memory, name: object, digest: str) -> bool:
        """False, with a note, if the memory still holds what it learned from the same file."""
        facts: Mapping[str, Any] = memory.recordings.get(digest, {})
        first, last = facts.get("episodes", (0, -1))
        if last < 0 or not any(first <= episode.id <= last for episode in memory.episodes()):
            return True
        self.notes.append(f"{name} was skipped: the memory already holds it, from {facts['name']}")
        return False

    @contextmanager
    def recording(self, memory: Memory, names: Mapping[str, Path]) -> Iterator[None]:
        """Round the learning of one recording, whose files are given by their digests."""
        old = {episode.id: episode for episode in memory.episodes()}
        yield
        memory.split_episode()
        if not (new := [episode for episode in memory.episodes() if episode.id not in old]):
            return
        # This finds what came by another way, such as a merge or a file saved again.
        if all(_has_twin(memory, episode, list(old.values())) for episode in new):
            raise ValueError(
                f"the memory already holds the samples of {next(iter(names.values()))}, so nothing "
                "was learned: leave that recording out"
            )
        ids = [episode.id for episode in new]
        for digest, path in names.items():
            facts = {"name": printable(path.name), "episodes": [min(ids), max(ids)]}
            memory.add_recording(digest, facts)
        self.has_learned = True


@contextmanager
def writing(args: argparse.Namespace, notes: list[str]) -> Iterator[Output]:
    """Publishes the draft if all goes well."""
    with suppress(_NothingNewError), ExitStack() as stack:
        if args.append and args.output.is_file():
            rewrite = stack.enter_context(rewriting(args.output, "before-append"))
            yield (output := Output(rewrite.draft, notes))
            if not output.has_learned:
                raise _NothingNewError
            stack.close()
            notes.append(f"The old memory is kept as {rewrite.kept}")
        elif args.output.is_file() and not args.overwrite:
            raise FileExistsError(f"{args.output} exists: add --append, or --overwrite")
        else:
            yield Output(stack.enter_context(new_memory(args.output, args.overwrite)), notes)


def finish(args: argparse.Namespace, notes: Sequence[str]) -> None:
    for note in notes:
        print(printable(note), file=sys.stderr)
    if args.output:
        print_totals(args.output)


def _has_twin(memory: Memory, episode: Episode, others: Sequence[Episode]) -> bool:
    """Whether another episode has the same span, and the same values in the channels of both."""
    for other in others:
        if (other.start, other.end) == (episode.start, episode.end):
            both = [memory.events(episode=each.id) for each in (episode, other)]
            verdicts = []
            for channel in memory.network.channels:
                ours, theirs = ([e for e in each if channel.name in e.features] for each in both)
                verdicts += [_are_alike(channel, ours, theirs)] if ours and theirs else []
            if verdicts and all(verdicts):
                return True
    return False


def _are_alike(channel: Channel, ours: list[Event], theirs: list[Event]) -> bool:
    """The same samples may have been cut into other events the first time."""
    name = channel.name
    if channel.kind == "vector":
        first, second = (
            np.average([e.features[name] for e in each], 0, [e.count for e in each])
            for each in (ours, theirs)
        )
        return np.allclose(first, second, rtol=1e-9, atol=1e-12)
    # Other kinds keep one sample of an event, so only events with the same span compare.
    kept = {(event.start, event.end): event.features[name] for event in theirs}
    same = [
        np.array_equal(kept[at], e.features[name]) for e in ours if (at := (e.start, e.end)) in kept
    ]
    return all(same) and 2 * len(same) > len(ours)
