"""Measures recording Java beside async-profiler at 997 Hz: the cost to the target, and agreement on javac.

The exit status is 0 even where a target is missed: it is a measurement.
"""

import argparse
import math
import os
import re
import tempfile
import zipfile
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median

from harness import BENCH, BUILD, PLATEAU, run, show

PEER = "tools.profiler:async-profiler:4.1"
SOURCES = "commons-io:commons-io:2.16.1:jar:sources"
PERIOD_NS = 10**9 // 997
ENGINES = ("perf", "ptrace")


def unpacked(artifact: str) -> Path:
    """From Maven Central, on first use."""
    folder = BUILD / "java" / artifact.split(":")[1]
    if not folder.exists():
        run(["mvn", "--quiet", "dependency:copy", f"-Dartifact={artifact}", "-DoutputDirectory=jar"])
        jar = next(Path("jar").glob(f"{folder.name}*.jar"))
        zipfile.ZipFile(jar).extractall(folder)
    return folder


def agent(output: str) -> str:
    """With its own walker, which like ours doesn't rest on AsyncGetCallTrace."""
    library = unpacked(PEER) / "linux-x64" / "libasyncProfiler.so"
    return f"-agentpath:{library}=start,event=cpu,interval={PERIOD_NS},cstack=vm,collapsed,dot,file={output}"


def under_plateau(engine: str) -> list[str]:
    return [PLATEAU, "record", "--engine", engine, "-o", engine, "--"]


def measure_slowdown(rounds: int) -> None:
    """Tools take turns, so that a drift in speed falls on all alike."""
    run(["javac", "-d", ".", str(BENCH / "Steady.java")])
    commands = {"bare": ["java"], "async-profiler": ["java", agent("steady.folded")]}
    commands |= {engine: [*under_plateau(engine), "java"] for engine in ENGINES}
    figures: dict[str, list[list[float]]] = defaultdict(list)
    for _ in range(rounds):
        for name, command in commands.items():
            figures[name].append(list(map(float, run([*command, "Steady"]).split()[-2:])))
    for column, kind in enumerate(("elapsed", "CPU")):
        medians = {name: median(figure[column] for figure in values) for name, values in figures.items()}
        slowed = {name: 100 * (value / medians["bare"] - 1) for name, value in medians.items()}
        limit = slowed["async-profiler"] + 2
        for engine in ENGINES:
            target = f"peer {limit - 2:.1f}% + 2"
            show(f"Java slows, {kind} time, {engine} engine", f"{slowed[engine]:.1f}%", target, slowed[engine] <= limit)


def javac_totals(folded: str) -> tuple[Counter[str], int]:
    """The samples under each of javac's methods, and under its main."""
    totals: Counter[str] = Counter()
    for line in folded.splitlines():
        stack, count = line.rsplit(" ", 1)
        methods = set(re.findall(r"(?:^|;)(com\.sun\.tools\.javac\.[\w.$<>]+)(?=;|$)", stack))
        if "com.sun.tools.javac.Main.main" in methods:
            totals.update(dict.fromkeys((name for name in methods if "$$Lambda" not in name), int(count)))
    return totals, totals["com.sun.tools.javac.Main.main"]


def measure_agreement() -> None:
    """Both record the same run, since no two runs of a JVM are compiled alike."""
    sources = [str(path) for path in unpacked(SOURCES).rglob("*.java")]
    run([*under_plateau("perf"), "javac", f"-J{agent('javac.folded')}", "-nowarn", "-d", "classes", *sources])
    # The peer doesn't sample its own handler, nor its writing of the profile.
    folded = run([PLATEAU, "convert", "--to", "folded", "--ignore", "Profiler::(recordSample|run)", "perf"])
    ours, our_count = javac_totals(folded)
    theirs, their_count = javac_totals(Path("javac.folded").read_text())
    gaps, errors = [], []
    for name in ours | theirs:
        share = (ours[name] + theirs[name]) / (our_count + their_count)
        if 0.01 < share < 0.99:
            gaps.append(abs(ours[name] / our_count - theirs[name] / their_count))
            errors.append(gaps[-1] / math.sqrt(share * (1 - share) * (1 / our_count + 1 / their_count)))
    show(f"javac's {len(gaps)} main methods: widest gap", f"{100 * max(gaps):.1f} points", "3", max(gaps) <= 0.03)
    show("  in standard errors", f"{max(errors):.1f}", "4", max(errors) <= 4)
    counts = [(line.startswith("[truncated]"), int(line.rsplit(" ", 1)[1])) for line in folded.splitlines()]
    whole = sum(count for is_cut, count in counts if not is_cut) / sum(count for _, count in counts)
    show("javac's stacks that are whole", f"{100 * whole:.2f}%", "99%", whole >= 0.99)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        measure_slowdown(rounds)
        measure_agreement()


if __name__ == "__main__":
    main()
