"""`sdrn-memory`: picks the command, and turns a user's error into one line."""

import argparse
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NoReturn

from sdrn_memory.cli import demo, export, info, learn, mcp, query, report
from sdrn_memory.cli.edit import forget, label, merge, reframe, set_episode, snapshots, split
from sdrn_memory.cli.printing import printable

_MODULES = (demo, learn, info, query, export, report, mcp)
_EDITS = (label, split, set_episode, forget, merge, reframe, snapshots)
COMMANDS = {each.__name__.split(".")[-1].replace("_", "-"): each for each in _MODULES + _EDITS}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {printable(message)} (see {self.prog} --help)\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version  # Slower to import than all the rest.

        print(parser.prog, version("sdrn_memory"))
        parser.exit()


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. The exit code is 1 if it fails, and 2 if its arguments are malformed."""
    parser = _Parser(prog="sdrn-memory", description="Make, question and look at a robot's memory.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        summary = (module.__doc__ or "").partition("\n")[0]
        module.add_arguments(commands.add_parser(name, help=summary, description=module.__doc__))
    if isinstance(sys.stdout, io.TextIOWrapper):  # Programs read it, under any locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    args, code = argparse.Namespace(command=""), 0
    with _signals_interrupt() as signals:
        try:
            try:
                parser.parse_args(argv, args)
                COMMANDS[args.command].run(args)
            finally:
                _flush()
        except KeyboardInterrupt:
            code = 128 + signal.SIGINT
        except BrokenPipeError:
            code = 128 + signal.SIGPIPE
        except (ValueError, OSError, ModuleNotFoundError) as error:
            print(f"sdrn-memory {args.command}: {printable(str(error))}", file=sys.stderr)
            code = 1
    # A library may have swallowed the interrupt, as callbacks from C do.
    return 128 + signals[0] if signals else code


@contextmanager
def _signals_interrupt() -> Iterator[list[int]]:
    """Each way of being told to stop unwinds like Ctrl-C, so that drafts are removed."""
    received: list[int] = []

    def interrupt(number: int, _frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    with ExitStack() as handlers:
        is_main = threading.current_thread() is threading.main_thread()
        for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if is_main else ():
            if signal.getsignal(each) != signal.SIG_IGN:  # As under nohup.
                handlers.callback(signal.signal, each, signal.signal(each, interrupt))
        yield received


def _flush() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        # Or Python would try again at exit, and print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise
