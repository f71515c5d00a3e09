"""Measures how much recording at 997 Hz slows a Python program, beside py-spy with and without --native.

The exit status is 0 even where a target is missed: it is a measurement.
"""

import argparse
import os
import tempfile
from statistics import median

from harness import BENCH, PLATEAU, run, show

RATE = "997"
# Deep stacks of many functions, from the standard library. It times itself, so no profiler's start or end counts.
PROGRAM = """
import argparse, ast, inspect, time
tree = ast.parse(inspect.getsource(argparse))
turns, used = [], time.process_time()
for _ in range(60):
    began = time.perf_counter()
    ast.unparse(tree)
    turns.append(time.perf_counter() - began)
print("took", sum(turns), sorted(turns)[15], time.process_time() - used)
"""


def runtime(package: str, program: str) -> str:
    return f"{run([str(BENCH.parent / 'scripts' / 'runtime'), package]).strip()}/bin/{program}"


def seconds(profiler: list[str], python: str) -> tuple[float, ...]:
    """Elapsed; for a turn at the first quartile, which other programs disturb less; and of CPU.

    py-spy may fail as its target ends, so its status is ignored."""
    output = run(["sh", "-c", '"$@"; true', "sh", *profiler, python, "-c", PROGRAM])
    for line in output.splitlines():
        if line.startswith("took "):
            return tuple(map(float, line.split()[1:]))
    raise SystemExit(f"the program didn't finish under {' '.join(profiler)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--python", default="3.13", help="a version that py-spy reads")
    options = parser.parse_args()
    os.environ.pop("DEBUGINFOD_URLS", None)
    python = runtime(f"python={options.python}", "python")
    spy = [runtime("py-spy", "py-spy"), "record", "--rate", RATE, "--format", "raw", "-o", "spy"]
    profilers = {
        **{name: [PLATEAU, "record", "-F", RATE, "--engine", name, "--"] for name in ("perf", "ptrace")},
        "py-spy": [*spy, "--"],
        "py-spy --native": [*spy, "--native", "--"],
    }
    added: dict[str, list[list[float]]] = {name: [] for name in profilers}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for _ in range(options.rounds):  # A machine's speed drifts, so each run has a bare one just before it.
            for name, profiler in profilers.items():
                bare, recorded = seconds([], python), seconds(profiler, python)
                added[name].append([after / before - 1 for before, after in zip(bare, recorded, strict=True)])

    slowing = {}
    for name, rounds in added.items():
        slowing[name], turn, cpu = map(median, zip(*rounds, strict=True))
        print(f"{name}: {slowing[name]:+.1%} elapsed, {turn:+.1%} in a quick turn, {cpu:+.1%} CPU time")
    for engine in "perf", "ptrace":
        for peer, most in ("py-spy", 1.0), ("py-spy --native", 0.2):
            ratio = slowing[engine] / slowing[peer]
            show(
                f"{engine}: slowing, against {peer}",
                f"{ratio:.2f}",
                f"at most {most}",
                slowing[peer] > 0 and ratio <= most,
            )


if __name__ == "__main__":
    main()
