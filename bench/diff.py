"""Measures how often `diff --fail-above 5` trips on real recordings, five runs against five.

docs/diff.md explains the method. The exit status is 0 even where a target is missed: it is a measurement.
"""

import argparse
import os
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from harness import BENCH, PLATEAU, run, show

SOURCE = BENCH.parent / "tests" / "targets" / "fixed_work.c"
RUNS = 5
REGRESSED = 3
COMMANDS = {
    "base": ["./usual", "150"],
    "same": ["./usual", "150"],
    "one": ["./slower", "150"],
    "all": ["./usual", "180"],
}
CASES = {"same": "the same binary", "one": "20% more, in one function", "all": "20% more, in all"}


def record_in_blocks() -> None:
    for name, command in COMMANDS.items():
        run([PLATEAU, "record", "--repeat", str(RUNS), "-o", f"{name}.plateau", "--", *command])


def record_in_turns() -> None:
    for number in range(1, RUNS + 1):
        for name, command in COMMANDS.items():
            run([PLATEAU, "record", "-o", f"{name}.{number}.plateau", "--", *command])


def trips(name: str) -> bool:
    base, new = (sorted(Path().glob(f"{side}.*.plateau")) for side in ("base", name))
    command = [PLATEAU, "diff", "--base", *map(str, base), "--new", *map(str, new), "--fail-above", "5"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode not in (0, REGRESSED):
        raise SystemExit(f"plateau diff failed:\n{done.stderr}")
    return done.returncode == REGRESSED


def main() -> None:
    orders = {"blocks": record_in_blocks, "turns": record_in_turns}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20, help="comparisons of each kind")
    parser.add_argument("--order", choices=orders, default="blocks", help="a side at a time, or a run of each in turn")
    options = parser.parse_args()
    os.environ.pop("DEBUGINFOD_URLS", None)
    tripped: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for program, flags in {"usual": [], "slower": ["-DSLOWER"]}.items():
            run(["cc", "-O2", "-g", "-D_GNU_SOURCE", *flags, "-o", program, str(SOURCE)])
        for _ in range(options.rounds):
            orders[options.order]()
            tripped.update(name for name in CASES if trips(name))
    for name, what in CASES.items():
        count, rounds = tripped[name], options.rounds
        wrong, target = (count, "at most 1 in 20") if name == "same" else (rounds - count, "at least 19 in 20")
        show(f"diff trips on {what}", f"{count} of {rounds}", target, 20 * wrong <= rounds)


if __name__ == "__main__":
    main()
