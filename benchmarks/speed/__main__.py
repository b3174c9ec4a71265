"""Time each interface beside its peer, and print a Markdown table."""

import argparse
import subprocess
import sys
from dataclasses import astuple
from importlib import import_module
from pathlib import Path

from tqdm import tqdm

PARTS = [
    "networks",
    "other_networks",
    "memory",
    "questions",
    "node",
    "node_robot",
    "inputs",
    "commands",
]


def print_rows(part: str, data: Path) -> None:
    for row in import_module(f"{__package__}.{part}").rows(data):
        print("|", " | ".join(astuple(row)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog=f"python -m {__package__}", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("--only", choices=PARTS, help="time one part")
    args = parser.parse_args()
    if args.only:
        print_rows(args.only, args.data)
        return
    print("| What | Ours | Beside | Theirs | Result |\n" + "|---" * 5 + "|")
    for part in tqdm(PARTS, unit="part"):
        # A process each, so that no part is timed with another's heap or threads.
        command = [sys.executable, "-m", __package__, args.data, "--only", part]
        tqdm.write(subprocess.check_output(command, text=True), end="")


if __name__ == "__main__":
    main()
