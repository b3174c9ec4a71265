"""The memory that `learn` writes: whole or not at all, and with no recording in it twice."""

import argparse
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from sdrn_memory.cli.files import new_memory, print_totals
from sdrn_memory.cli.printing import printable
from sdrn_memory.config.parameter_file import NodeParameters, read_parameters
from sdrn_memory.inputs.files.formats import is_bag
from sdrn_memory.memory import Episode, Memory, rewriting
from sdrn_memory.memory.fleet.repeats import NEAR, are_alike, moments_of
from sdrn_memory.report.times import is_date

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

    def __init__(self, draft: Path, notes: list[str], robot: str | None = None) -> None:
        self.draft, self.notes, self._robot = draft, notes, robot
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
        present = memory.present_event()
        yield
        memory.split_episode()
        if not (new := [episode for episode in memory.episodes() if episode.id not in old]):
            return
        # This finds what came by another way, such as the node or an older version.
        from_bag = is_bag(first := next(iter(names.values())))
        # A name that only the config gives may be new for the same robot: format 1 had none.
        robots = {new[0].robot, self._robot or ""}
        own = [episode for episode in old.values() if episode.robot in robots]
        if all(any(_repeats(memory, e, other, from_bag) for other in own) for e in new):
            raise ValueError(
                f"the memory already holds the samples of {first}, so nothing "
                "was learned: leave it out, or name another --robot"
            )
        ids, end = [episode.id for episode in new], max(episode.end for episode in new)
        # Clocks that start at zero do not tell which run was the later.
        if present and is_date(end) and end < present.end:
            memory.put_aside(min(episode.first_event for episode in new))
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
            yield (output := Output(rewrite.draft, notes, args.robot))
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


def _repeats(memory: Memory, new: Episode, old: Episode, from_bag: bool) -> bool:
    """Whether two episodes have the same values over the same time.

    By the wall clock they need only be near, since the samples may have been paired otherwise.
    Runs whose clocks start at zero are alike that much without being the same, so for a
    simulation it also takes the same last stamp, in an episode that no other file accounts for.
    """
    shared = min(new.end, old.end) - max(new.start, old.start)
    is_suspect = from_bag and new.end == old.end and not _is_from_a_file(memory, old)
    tolerance = NEAR if is_date(new.start) or is_suspect else 0.0
    if shared < (1 - tolerance) * (new.end - new.start):
        return False
    ours, theirs = (
        moments_of(memory.event_tables(episode=each.id, since=new.start, until=new.end))
        for each in (new, old)
    )
    return are_alike(ours, theirs, tolerance)


def _is_from_a_file(memory: Memory, episode: Episode) -> bool:
    spans = (facts["episodes"] for facts in memory.recordings.values())
    return any(first <= episode.id <= last for first, last in spans)
