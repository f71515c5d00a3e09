"""Measures `plateau top` against callgrind_annotate, on a file from Valgrind and one from Xdebug.

The exit status is 0 even where a target is missed: it is a measurement.
"""

import argparse
import json
import os
import re
import resource
import tempfile
import time
from pathlib import Path

from harness import BENCH, PLATEAU, run, show

TARGETS = BENCH.parent / "tests" / "targets"
LEAST_RATIO = 50


def timed(command: list[str]) -> tuple[float, float, str]:
    """Seconds by the clock, seconds of CPU, and the output."""
    began, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
    output = run(command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.monotonic() - began, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, output


def best_of(rounds: int, path: str) -> tuple[float, float, str]:
    return min(timed([PLATEAU, "top", "--json", path]) for _ in range(rounds))


def from_valgrind() -> str:
    """The C compiler at work. Nearly every line of this file is about new code, which is the hard case."""
    Path("input.i").write_text(run(["gcc", "-E", str(TARGETS / "call_counts.c")]))
    compiler = [run(["gcc", "-print-prog-name=cc1"]).strip(), "-quiet", "-O2", "-o", os.devnull, "input.i"]
    options = ["--dump-instr=yes", "--cache-sim=yes", "--callgrind-out-file=valgrind"]
    run(["valgrind", "-q", "--tool=callgrind", *options, *compiler])
    return "valgrind"


def from_xdebug(rounds: int) -> str:
    name = f"xdebug-{rounds}"
    settings = ["mode=profile", "output_dir=.", "use_compression=0", f"profiler_output_name={name}"]
    run(["php", *(f"-dxdebug.{setting}" for setting in settings), str(TARGETS / "call_counts.php"), str(rounds)])
    return name


def show_ratio(producer: str, path: str, rounds: int) -> None:
    peer_wall, peer_cpu, report = timed(["callgrind_annotate", "--auto=no", "--threshold=100", path])
    wall, cpu, top = best_of(rounds, path)
    costs = re.findall(r"^ *([\d,]+) .*:", report.split("file:function")[1], re.MULTILINE)
    if sum(int(cost.replace(",", "")) for cost in costs) != json.loads(top)["total"]:
        raise SystemExit(f"plateau and callgrind_annotate disagree on {producer}'s file")
    what = f"{producer}, {Path(path).stat().st_size / 1e6:.0f} MB: speed"
    for clock, ratio in ("the clock", peer_wall / wall), ("CPU time", peer_cpu / cpu):
        show(f"{what} by {clock}", f"{ratio:.0f}x", f"at least {LEAST_RATIO}x", ratio >= LEAST_RATIO)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        show_ratio("Valgrind", from_valgrind(), rounds)
        small, large = from_xdebug(20000), from_xdebug(200000)
        show_ratio("Xdebug", small, rounds)
        growth = best_of(rounds, large)[1] / best_of(rounds, small)[1]
        show("callgrind: CPU time for ten times the input", f"{growth:.1f}x", "at most 11x", growth <= 11)


if __name__ == "__main__":
    main()
