"""Serve a memory to a language model, as read-only MCP tools on standard input and output."""

import argparse
from importlib.util import find_spec

from sdrn_memory.cli.files import add_memory_argument, read_memory


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_memory_argument(parser)


def run(args: argparse.Namespace) -> None:
    if not find_spec("mcp"):
        raise ValueError(
            "install the mcp extra, with `pip install '.[mcp]'` "
            "or `colcon build --cmake-args -DSDRN_EXTRAS=mcp`"
        )
    from sdrn_memory.agent.server import build_server

    with read_memory(args.memory) as memory:
        build_server(memory).run()
