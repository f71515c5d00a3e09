"""Measures writing the SVG flame graph against inferno-flamegraph, on 1,000,000 samples in 200,000 distinct stacks.

Both read the same folded file, sorted as collapsing tools write it, with their default options. The exit status is 0
even where a target is missed: it is a measurement.
"""

import argparse
import os
import random
import tempfile
from collections import Counter
from pathlib import Path
from statistics import median

from harness import PLATEAU, inferno, run, seconds, show
from text import FUNCTIONS, name_of, program

SAMPLES = 1_000_000
STACKS = 200_000
LEAST = 2


def write_input(path: Path) -> None:
    """Every stack has a sample, and the rest go mostly to a few."""
    names = [name_of(function) for function in range(FUNCTIONS)]
    stacks = list(dict.fromkeys(map(tuple, program(STACKS + STACKS // 10))))[:STACKS]
    if len(stacks) < STACKS:
        raise SystemExit("the generator ran out")
    weights = [1 / rank for rank in range(1, STACKS + 1)]
    extra = Counter(random.Random(3).choices(range(STACKS), weights, k=SAMPLES - STACKS))
    lines = (f"{';'.join(names[f] for f in stack)} {1 + extra[number]}\n" for number, stack in enumerate(stacks))
    with path.open("w") as file:
        file.writelines(sorted(lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    peer = [inferno("flamegraph"), "stacks.folded"]
    ours = [PLATEAU, "flame", "-o", "flame.svg", "stacks.folded"]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_input(Path("stacks.folded"))
        runs = [(seconds(peer), seconds(ours)) for _ in range(rounds)]
        for column, clock in enumerate(["elapsed", "CPU time"]):
            speed = median(theirs[column] / own[column] for theirs, own in runs)
            show(f"folded to SVG: inferno, {clock}", f"{speed:.1f}x", f"at least {LEAST}x", speed >= LEAST)
        for index, (name, svg) in enumerate([("inferno", run(peer)), ("plateau", Path("flame.svg").read_text())]):
            elapsed = median(pair[index][0] for pair in runs)
            print(f"  {name}: {elapsed:.2f} s, {svg.count('</title><rect'):,} boxes, {len(svg.encode()) / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
