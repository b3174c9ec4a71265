"""Recovers a rosbag2 SQLite file after a crash. It is no memory, but all SQL lives here."""

import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

LOG_SUFFIXES = ("-wal", "-journal")


def salvage_bag(source: Path, target: Path) -> None:
    """Write all rows that can be read, those in its log too, to a new file. `source` stays."""
    with TemporaryDirectory(dir=target.parent) as folder:
        for suffix in ("", *LOG_SUFFIXES):  # SQLite would fold the log into the user's file.
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{source}{suffix}", f"{folder}/bag{suffix}")
        with (
            closing(sqlite3.connect(f"{folder}/bag")) as old,
            closing(sqlite3.connect(target)) as new,
            new,
        ):
            old.execute("PRAGMA writable_schema = ON")  # This lets a truncated file open.
            tables = dict(old.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'"))
            for name in tables.keys() & {"schema", "topics", "messages", "message_definitions"}:
                new.execute(tables[name])
                with suppress(sqlite3.DatabaseError):
                    rows = old.execute(f"SELECT * FROM {name}")
                    slots = ", ".join("?" * len(rows.description))
                    new.executemany(f"INSERT INTO {name} VALUES ({slots})", rows)
            new.execute("CREATE INDEX timestamp_idx ON messages (timestamp)")
            # The reader gives up on a whole file over these, which we do not need.
            for statement in (
                "UPDATE topics SET offered_qos_profiles = ''",
                "DELETE FROM message_definitions WHERE encoding NOT IN ('ros2msg', 'ros2idl')",
            ):
                with suppress(sqlite3.OperationalError):  # Older files have neither.
                    new.execute(statement)
