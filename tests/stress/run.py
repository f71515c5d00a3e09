"""Records real programs at ten times the usual rate, in awkward circumstances, and counts what goes wrong."""

import argparse
import os
import shutil
import signal
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))
from harness import PLATEAU, Workshop
from scenarios import SCENARIOS, Inapplicable
from trial import FAULTS, Fault, Trial

ENGINES = ["perf", "ptrace", "signal", "perf-root", "ptrace-root"]
COLUMNS = ["runs", "refused", "samples", "lost", "truncated", "not sampled", *FAULTS]


def print_row(scenario, engine, cells):
    aligned = [f"{cell:>{max(len(column), 7)}}" for column, cell in zip(COLUMNS, cells, strict=True)]
    print(f"{scenario:15}  {engine:11}", *aligned, sep="  ", flush=True)


def print_counts(scenario, engine, counts):
    cells = {**counts, "not sampled": f"{counts['not_sampled_ns'] / max(counts['cpu_ns'], 1):.1%}"}
    print_row(scenario, engine, [cells.get(column, 0) for column in COLUMNS])


def run_trial(plateau, workshop, scenario, engine, scale):
    """A trial ends at its first fault."""
    folder = workshop.folder / f"{scenario}-{engine}"
    folder.mkdir()
    folder.chmod(0o777)
    os.chdir(folder)
    trial = Trial(plateau, workshop, folder, engine.removesuffix("-root"), engine.endswith("-root"), scale)
    try:
        if trial.as_root and os.geteuid():
            raise Inapplicable("it takes root")
        SCENARIOS[scenario](trial)
    except (Inapplicable, pytest.skip.Exception) as reason:
        print(f"{scenario:15}  {engine:11}  left out: {reason}", flush=True)
        return Counter()
    except Fault as fault:
        trial.counts[fault.args[0]] += 1
        print(f"{scenario}, {engine}: {fault.args[0]}: {fault.args[1]}", file=sys.stderr)
    print_counts(scenario, engine, trial.counts)
    return trial.counts


def main():
    listing = "\n".join(f"  {name:17}{scenario.__doc__}" for name, scenario in SCENARIOS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"scenarios:\n{listing}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--scenario", action="append", choices=SCENARIOS, metavar="NAME", help="only this one")
    parser.add_argument("--engine", action="append", choices=ENGINES, help="only this one")
    parser.add_argument("--scale", type=float, default=1, help="multiplies lengths and repeats")
    options = parser.parse_args()

    os.umask(0o022)
    os.environ.pop("DEBUGINFOD_URLS", None)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that no target outlives us.
    total = Counter()
    with tempfile.TemporaryDirectory(prefix="plateau-stress-") as folder:
        os.chmod(folder, 0o755)
        os.environ["XDG_CACHE_HOME"] = folder
        for file in PLATEAU, *PLATEAU.parent.glob("libplateau-*.so"):
            shutil.copy(file, folder)
        print_row("scenario", "engine", COLUMNS)
        for scenario in options.scenario or SCENARIOS:
            for engine in options.engine or ENGINES:
                total += run_trial(Path(folder, PLATEAU.name), Workshop(Path(folder)), scenario, engine, options.scale)
    print_counts("all", "", total)
    return any(total[fault] for fault in FAULTS)


if __name__ == "__main__":
    sys.exit(main())
