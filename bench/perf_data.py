"""Measures reading a perf.data file with stack copies, beside `perf report`.

The file is a recording of the C++ compiler. The exit status is 0 even where a target is missed: it is a measurement.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from harness import BENCH, PLATEAU, run, show


class Cost(NamedTuple):
    elapsed: float
    cpu: float
    memory_mb: float


def measure(command: list[str]) -> Cost:
    began = time.monotonic()
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) as process:
        _, status, used = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    return Cost(time.monotonic() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)


def least(command: list[str], rounds: int) -> Cost:
    return Cost(*map(min, zip(*(measure(command) for _ in range(rounds)), strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    os.environ.pop("DEBUGINFOD_URLS", None)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        record = ["perf", "record", "--no-buildid-cache", "--call-graph", "dwarf"]
        for name, rate in ("large", "8000"), ("small", "800"):
            run([*record, "-F", rate, "-o", name, "--", "g++", "-O2", "-c", str(BENCH / "compile_me.cpp")])
        large_mb, small_mb = (Path(name).stat().st_size / 1e6 for name in ("large", "small"))
        theirs = least(["perf", "report", "--stdio", "--no-inline", "-i", "large"], rounds)
        ours, small = (least([PLATEAU, "top", name], rounds) for name in ("large", "small"))

    print(f"{large_mb:.0f} MB: {ours.elapsed:.2f} s and {ours.memory_mb:.0f} MB of memory;", end=" ")
    print(f"perf report {theirs.elapsed:.2f} s and {theirs.memory_mb:.0f} MB")
    for what, ratio in {"speed": theirs.elapsed / ours.elapsed, "speed by CPU time": theirs.cpu / ours.cpu}.items():
        show(f"perf.data: {what}, times perf report's", f"{ratio:.1f}", "at least 10", ratio >= 10)
    share = ours.memory_mb / theirs.memory_mb
    show("perf.data: memory, of perf report's", f"{share:.1%}", "at most 10%", share <= 0.1)
    growth = ours.cpu / small.cpu * 10 * small_mb / large_mb
    show("perf.data: time for ten times the input", f"{growth:.1f}", "at most 11", growth <= 11)


if __name__ == "__main__":
    main()
