"""Measures `record --mode calls` against the same binary under glibc's own mcount.

The times include plateau's start, its sampling, and finding names. The exit status is 0 even where a target is missed.
"""

import argparse
import os
import tempfile
from statistics import median

from harness import BENCH, PLATEAU, run, seconds, show

RECORD = [PLATEAU, "record", "--mode", "calls", "--"]
CASES = {
    "fib(35) ten times, -O0": (["cc", "-O0", BENCH.parent / "tests" / "targets" / "calls.c"], ["fib"] * 10),
    "fib(35) in 8 threads, -O0": (["cc", "-O0", BENCH.parent / "tests" / "targets" / "calls.c"], ["threads", "35"]),
    "maps of strings in C++, -O0": (["c++", "-O0", BENCH / "many_calls.cpp"], []),
}


def quietly(command: list[str]) -> tuple[float, float]:
    return seconds(["sh", "-c", 'exec "$@" 2>/dev/null', "sh", *command])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    os.environ.pop("DEBUGINFOD_URLS", None)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, (compiler, arguments) in CASES.items():
            run([*map(str, compiler), "-g", "-pg", "-D_GNU_SOURCE", "-pthread", "-o", "program"])
            command = ["./program", *arguments]
            pairs = [(quietly([*RECORD, *command]), quietly(command)) for _ in range(rounds)]
            for index, clock in enumerate(["elapsed", "CPU"]):
                ratio = median(ours[index] / theirs[index] for ours, theirs in pairs)
                show(f"{name}: {clock}, of glibc's", f"{ratio:.2f}", "at most 1", ratio <= 1)


if __name__ == "__main__":
    main()
