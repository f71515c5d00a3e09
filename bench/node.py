"""Measures how much recording slows Node, beside its own --cpu-prof at the same rate.

The time is the main thread's, without start-up, the writing of the profile, or waits for a CPU. The exit status is 0
even where a target is missed: it is a measurement.
"""

import argparse
import os
import tempfile
from pathlib import Path
from statistics import median

from harness import BENCH, PLATEAU, run, show

ROOT = BENCH.parent
TSC = ROOT / "node_modules" / "typescript" / "lib" / "tsc.js"
STEADY = """
const step = (depth, x) => depth ? step(depth - 1, x) + 1 : Array.from({ length: 200 }, (_, i) => i * x).length;
for (let i = 0; i < 60000; i++) step(40, i);
"""
WORKLOADS = {"tsc": [str(TSC), "--noEmit", "--lib", "es2020", "one.ts"], "deep calls": ["steady.js"]}
CPU_PROF = ["--cpu-prof", "--cpu-prof-interval=1003", "--cpu-prof-name=theirs"]
MOST_POINTS = 2


def seconds(command: list[str]) -> list[float]:
    return [float(word) for word in run(command).split()[-2:]]


def compare(node: str, name: str, rounds: int) -> None:
    """This machine's speed drifts, so each ratio is from runs that follow one another, in an order that rotates."""
    program = ["--require", str(BENCH / "node_timed.cjs"), *WORKLOADS[name]]
    commands = {"bare": [node, *program], "--cpu-prof": [node, *CPU_PROF, *program]}
    for engine in "perf", "ptrace":
        commands[engine] = [PLATEAU, "record", "--engine", engine, "--", node, *program]
    ways = list(commands)
    times = [
        {way: seconds(commands[way]) for way in ways[turn % len(ways) :] + ways[: turn % len(ways)]}
        for turn in range(rounds)
    ]
    for index, clock in enumerate(["time", "CPU"]):
        slower = {way: 100 * median(each[way][index] / each["bare"][index] - 1 for each in times) for way in ways}
        most = slower["--cpu-prof"] + MOST_POINTS
        print(f"{name}: {clock} added by --cpu-prof: {slower['--cpu-prof']:.1f}%", flush=True)
        for way in "perf", "ptrace":
            show(
                f"{name}: {clock} added under {way}", f"{slower[way]:.1f}%", f"at most {most:.1f}%", slower[way] <= most
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--node", default="24", help="its version")
    options = parser.parse_args()
    if not TSC.exists():
        raise SystemExit(f"{TSC} is missing: run npm ci")
    os.environ.pop("DEBUGINFOD_URLS", None)
    node = run([str(ROOT / "scripts" / "runtime"), f"nodejs={options.node}"]).strip() + "/bin/node"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("one.ts").write_text("export const one = 1;\n")
        Path("steady.js").write_text(STEADY)
        for name in WORKLOADS:
            compare(node, name, options.rounds)


if __name__ == "__main__":
    main()
