"""Filling an embedded store with flushes of any date, and asking about it."""

import itertools
import json
import os
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

from harness import PLATEAU, run

FEEDER = PLATEAU.parent / "tests" / "feed_store"
SECOND, HOUR, DAY = 10**9, 3600 * 10**9, 86400 * 10**9
MONDAY = 1741564800 * SECOND  # 2025-03-10, at midnight in UTC.
serial = itertools.count(1)


def flush(profile, start, duration=15 * SECOND, token=None, **labels):
    """A line for the feeder. The profile is a file, or counts by folded stack."""
    number = next(serial)
    if isinstance(profile, dict):
        text = "".join(f"{stack} {count}\n" for stack, count in profile.items())
        profile = Path(f"{number}.folded")
        profile.write_text(text)
    pairs = [f"{key}={value}" for key, value in sorted(labels.items())]
    return "\t".join(map(str, [token or number, start, duration, profile, *pairs])) + "\n"


def feed(path, flushes, keep_ns=0, keep_size=0, **options):
    return run(FEEDER, path, keep_ns, keep_size, input="".join(flushes), **options)


class Store:
    def __init__(self, plateau, path="store.db"):
        self.plateau, self.path = plateau, Path(path).absolute()

    def query(self, *words, zone="UTC", **options):
        return run(self.plateau, "query", "--store", self.path, *words, env=os.environ | {"TZ": zone}, **options)

    def json(self, *words, **options):
        return json.loads(self.query("--json", *words, **options).stdout)

    def into(self, command, *words):
        """What another command makes of a selection, through a pipe."""
        profile = self.query("-o", "-", *words, text=False).stdout
        return run(self.plateau, *command, "-", input=profile, text=False).stdout.decode()

    def stacks(self, *words):
        lines = self.into(["convert", "--to", "folded"], *words).splitlines()
        return Counter({stack: int(count) for stack, count in (line.rsplit(" ", 1) for line in lines)})

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.path)) as database, database:
            return database.execute(statement, values).fetchall()

    def count(self, table):
        return self.sql(f"SELECT count(*) FROM {table}")[0][0]
