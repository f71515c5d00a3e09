"""Measures recording beside perf and gperftools, and prints each figure against its target.

docs/benchmarks.md explains the method. The exit status is 0 even where a target is missed: it is a measurement.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from harness import BENCH, BUILD, PLATEAU, run, show

COMPILE = ["g++", "-O2", "-c", str(BENCH / "compile_me.cpp")]
ENGINES = ("perf", "ptrace")


@dataclass
class Tool:
    record: list[str]  # Goes before the timed target.
    inject: list[str]  # Goes between the timer and the target.
    report: Callable[[str], list[str]]  # Given the target's path.


def plateau_tool(engine: str) -> Tool:
    return Tool([PLATEAU, "record", "--engine", engine, "-o", engine, "--"], [], lambda _: [PLATEAU, "top", engine])


TOOLS = {
    "bare": Tool([], [], lambda _: ["true"]),
    "plateau perf": plateau_tool("perf"),
    "plateau ptrace": plateau_tool("ptrace"),
    "perf": Tool(
        ["perf", "record", "-F", "997", "--call-graph", "dwarf,65528", "-o", "perf.data", "--"],
        [],
        lambda _: ["perf", "report", "--stdio", "--no-inline", "-i", "perf.data"],
    ),
    # Its timer fires at most once a kernel tick, whatever is asked.
    "gperftools": Tool(
        [],
        ["env", "LD_PRELOAD=libprofiler.so", "CPUPROFILE=gperf", "CPUPROFILE_FREQUENCY=997"],
        lambda target: ["google-pprof", "--text", target, "gperf"],
    ),
}


def timed(report: str, command: list[str]) -> list[str]:
    Path(report).unlink(missing_ok=True)
    return ["./timed", report, *command]


def times(report: str) -> tuple[float, float]:
    elapsed, cpu = map(float, Path(report).read_text().split())
    return elapsed, cpu


def measure_costs(rounds: int) -> dict[str, dict[str, float]]:
    """For each figure and tool, the median. Tools take turns, so that a drift in speed falls on all alike."""
    sqlite = shutil.which("sqlite3") or "sqlite3"
    query = (BENCH / "query.sql").read_text()
    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for _ in range(rounds):
        for name, tool in TOOLS.items():
            run(timed("all", tool.record + timed("target", [*tool.inject, sqlite, ":memory:"])), query)
            run(timed("report", tool.report(sqlite)))
            figures["elapsed"][name].append(times("target")[0])
            figures["target cpu"][name].append(times("target")[1])
            figures["own cpu"][name].append(times("all")[1] - times("target")[1] + times("report")[1])
            if name.startswith("plateau"):
                file = name.split()[1]
                samples = json.loads(run([PLATEAU, "info", "--json", file]))["samples"]
                figures["bytes"][name].append(Path(file).stat().st_size / samples)
            gaps, stopped = map(float, run([*tool.record, *tool.inject, "./steady", "1"]).split())
            figures["gaps"][name].append(gaps)
            figures["stopped"][name].append(stopped)
    return {figure: {name: median(values) for name, values in by_tool.items()} for figure, by_tool in figures.items()}


def peak_mib(engine: str, compiles: int) -> float:
    """The recorder's own peak: what wait4 reports would be the compiler's."""
    script = f"for i in $(seq {compiles}); do {' '.join(COMPILE)} -frandom-seed=$i; done"
    peak_kib = 0
    with subprocess.Popen([*plateau_tool(engine).record, "sh", "-c", script], stderr=subprocess.DEVNULL) as recorder:
        while recorder.poll() is None:
            for line in Path(f"/proc/{recorder.pid}/status").read_text().splitlines():
                if line.startswith("VmHWM:"):
                    peak_kib = int(line.split()[1])
            time.sleep(0.002)
    return peak_kib / 1024


def show_costs(rounds: int) -> None:
    costs = measure_costs(rounds)
    slowdown = {name: (1 - costs["gaps"]["bare"]) / (1 - gaps) - 1 for name, gaps in costs["gaps"].items()}
    # What the target itself burns comes from the steadier measure. Standing stopped takes no CPU.
    burned = {name: slowdown[name] - max(0, costs["stopped"][name] - costs["stopped"]["bare"]) for name in TOOLS}
    added = {name: costs["own cpu"][name] + max(0, burned[name]) * costs["target cpu"]["bare"] for name in TOOLS}
    print(f"{'':<16}{'sqlite3 took':>14}{'slowdown':>10}{'own CPU':>10}{'CPU added':>11}   (medians of {rounds})")
    for name in TOOLS:
        row = f"{costs['elapsed'][name]:>12.2f} s{slowdown[name]:>10.1%}{costs['own cpu'][name]:>8.2f} s"
        print(f"{name:<16}{row}{added[name]:>9.2f} s")
    print()

    for engine in ENGINES:
        name = f"plateau {engine}"
        ratio, size = added[name] / added["perf"], costs["bytes"][name]
        show(f"{engine}: CPU added, against perf's", f"{ratio:.2f}", "at most 0.25", ratio <= 0.25)
        show(f"{engine}: bytes a sample", f"{size:.1f}", "at most 40", size <= 40)
    ratio = slowdown["plateau perf"] / slowdown["perf"]
    show("perf: slowdown, against perf's", f"{ratio:.2f}", "at most 1", ratio <= 1)
    show("ptrace: slowdown", f"{slowdown['plateau ptrace']:.1%}", "under 8%", slowdown["plateau ptrace"] < 0.08)


def show_memory() -> None:
    for engine in ENGINES:
        once, ten_times = peak_mib(engine, 1), peak_mib(engine, 10)
        show(f"{engine}: peak RSS on the compile", f"{once:.1f} MiB", "at most 64 MiB", once <= 64)
        flat = ten_times <= min(64, 1.1 * once)
        show(f"{engine}: peak RSS over ten compiles", f"{ten_times:.1f} MiB", "within 10% of that", flat)


def show_unwinding() -> None:
    runs = [[float(word) for word in run([str(BUILD / "bench" / "unwind_speed")]).split()] for _ in range(5)]
    ours, libgcc = (median(column) for column in zip(*runs, strict=True))
    show(f"unwinding a frame ({ours / libgcc:.2f} of libgcc's time)", f"{ours:.1f} ns", "under 25 ns", ours < 25)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=["costs", "memory", "unwinding"])
    options = parser.parse_args()
    os.environ.pop("DEBUGINFOD_URLS", None)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["PERF_BUILDID_DIR"] = f"{folder}/perf-cache"
        os.environ["XDG_CACHE_HOME"] = folder
        for program in "timed", "steady":
            run(["cc", "-O2", "-g", "-o", program, str(BENCH / f"{program}.c")])
        parts = {"costs": lambda: show_costs(options.rounds), "memory": show_memory, "unwinding": show_unwinding}
        for name, part in parts.items():
            if options.only in (None, name):
                part()


if __name__ == "__main__":
    main()
