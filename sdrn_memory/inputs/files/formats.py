"""Tells bags from tables, without loading the libraries that read them."""

import re
from pathlib import Path

MAGIC = {
    "bag": b"#ROSBAG V",
    "mcap": b"\x89MCAP",
    "db3": b"SQLite format 3\0",
    "zstd": b"\x28\xb5\x2f\xfd",
}
BAG_NAME = re.compile(r".*\.(bag|mcap|db3)(\.active|\.zstd?)?")


def bag_format(path: Path) -> str:
    """The key of `MAGIC` that the file starts with, or ""."""
    with path.open("rb") as file:
        start = file.read(16)
    return next((name for name, magic in MAGIC.items() if start.startswith(magic)), "")


def is_bag(path: Path) -> bool:
    """Whether the path is meant as a bag rather than a table."""
    named = path.name == "metadata.yaml" or BAG_NAME.fullmatch(path.name)
    return bool(path.is_dir() or named or (path.is_file() and bag_format(path)))
