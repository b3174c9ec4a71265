"""Tables for people and JSON for programs."""

import argparse
import json
from collections.abc import Mapping, Sequence


def add_json_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, with times in nanoseconds")


def print_json(answer: object) -> None:
    """Strict JSON, in which arrays become lists."""
    print(json.dumps(answer, allow_nan=False, indent=2, default=lambda array: array.tolist()))


def print_table(rows: Sequence[Mapping[str, object]]) -> None:
    """Rows under their keys, aligned. A column that is empty throughout is left out."""
    columns = []
    for name in rows[0]:
        cells = [printable(str(row[name])) for row in rows]
        if any(cells):
            width = max(map(len, [name, *cells]))
            align = str.rjust if isinstance(rows[0][name], int) else str.ljust
            columns.append([align(cell, width) for cell in [printable(name), *cells]])
    for line in zip(*columns, strict=True):
        print("  ".join(line).rstrip())


def printable(text: str) -> str:
    """The text on one line, with what would steer a terminal written as escapes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
