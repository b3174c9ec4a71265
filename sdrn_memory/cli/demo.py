"""Let a simulated robot learn a building's rooms, find one, and notice a box."""

import argparse
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--laps", type=int, default=2, help="laps to learn in (default: 2)")
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("demo_output"),
        help="the folder in which each run makes a folder of its own (default: demo_output)",
    )


def run(args: argparse.Namespace) -> None:
    if args.laps < 1:
        raise ValueError(f"--laps is {args.laps}; it must be 1 or more")
    if find_spec("rclpy") is None:
        raise ValueError("the demo needs ROS 2 (rclpy), which pip has for Linux on x86-64 only")
    from sdrn_memory.cli.report import write_report
    from sdrn_memory.memory import Memory, MemoryDirectory
    from sdrn_memory.ros.demo.demo import run_demo

    args.output.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=args.output))
    run_demo(folder.resolve(), args.laps)
    report = folder / "report.html"
    with Memory.read(MemoryDirectory(folder).live_path) as memory:
        write_report(memory, report)
        print(f"\nThe memory: {memory.path}\nIts report, to open in a browser: {report.resolve()}")
