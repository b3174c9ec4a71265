"""`sdrn-memory`: picks the command, and turns a user's error into one line."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from sdrn_memory.cli import demo, export, info, learn, mcp, query, report
from sdrn_memory.cli.printing import printable

VERSION = "0.1.0"  # A colcon install has no package metadata to ask.
COMMANDS = {
    "demo": demo,
    "learn": learn,
    "info": info,
    "query": query,
    "export": export,
    "report": report,
    "mcp": mcp,
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {printable(message)} (see {self.prog} --help)\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. The exit code is 1 if it fails, and 2 if its arguments are malformed."""
    parser = _Parser(prog="sdrn-memory", description="Make, question and look at a robot's memory.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        summary = (module.__doc__ or "").partition("\n")[0]
        module.add_arguments(commands.add_parser(name, help=summary, description=module.__doc__))
    args = argparse.Namespace(command="")
    try:
        try:
            parser.parse_args(argv, args)
            COMMANDS[args.command].run(args)
        finally:
            _flush()
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except (ValueError, OSError) as error:
        print(f"sdrn-memory {args.command}: {printable(str(error))}", file=sys.stderr)
        return 1
    return 0


def _flush() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        # Or Python would try again at exit, and print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise
