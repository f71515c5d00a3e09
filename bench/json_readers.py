"""Measures `top` on the JSON formats against Node's JSON.parse, which is only the first step of their own viewers.

Figures are CPU time. The exit status is 0 even where a target is missed: it is a measurement.
"""

import argparse
import json
import os
import random
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness import PLATEAU, show

STACKS, FUNCTIONS, BLOCK = 5000, 500, 50_000
PARSE = "JSON.parse(require('fs').readFileSync(process.argv[1], 'utf8'))"
CHANCE = random.Random(1)
PARENTS = [None] + [CHANCE.randrange(at * 3 // 4, at) for at in range(1, STACKS)]
SAMPLES = [min(int(CHANCE.expovariate(1 / 300)), STACKS - 1) for _ in range(BLOCK)]
NAMES = [f"function{at}" for at in range(FUNCTIONS)]


def fill(document: object, blocks: int, **lists: object) -> str:
    """Puts each list, repeated, in place of the string that names it."""
    text = json.dumps(document, separators=(",", ":"))
    for name, items in lists.items():
        block = json.dumps(items, separators=(",", ":"))[1:-1]
        text = text.replace(f'"{name}"', f"[{','.join([block] * blocks)}]")
    return text


def cpuprofile(blocks: int) -> str:
    children: list[list[int]] = [[] for _ in PARENTS]
    for at, parent in enumerate(PARENTS):
        if parent is not None:
            children[parent].append(at + 1)
    nodes = [
        {"id": at + 1, "callFrame": {"functionName": NAMES[at % FUNCTIONS], "url": "a.js"}, "children": children[at]}
        for at in range(STACKS)
    ]
    document = {"nodes": nodes, "startTime": 0, "endTime": 0, "samples": "IDS", "timeDeltas": "DELTAS"}
    return fill(document, blocks, IDS=[at + 1 for at in SAMPLES], DELTAS=[1000 + at % 90 for at in SAMPLES])


def speedscope(blocks: int) -> str:
    paths: list[list[int]] = []
    for at, parent in enumerate(PARENTS):
        paths.append([*([] if parent is None else paths[parent]), at % FUNCTIONS])
    profile = {"type": "sampled", "unit": "seconds", "samples": "PATHS", "weights": "WEIGHTS"}
    document = {"profiles": [profile], "shared": {"frames": [{"name": name} for name in NAMES]}}
    return fill(document, blocks, PATHS=[paths[at] for at in SAMPLES], WEIGHTS=[0.001] * BLOCK)


def firefox(blocks: int) -> str:
    thread = {
        "samples": {"stack": "ROWS", "timeDeltas": "DELTAS", "threadCPUDelta": "CPU"},
        "stackTable": {"prefix": PARENTS, "frame": [at % FUNCTIONS for at in range(STACKS)]},
        "frameTable": {"func": list(range(FUNCTIONS))},
        "funcTable": {"name": list(range(FUNCTIONS))},
        "stringArray": NAMES,
    }
    document = {"meta": {"interval": 1, "sampleUnits": {"threadCPUDelta": "µs"}}, "threads": [thread]}
    deltas = [round(1 + at / 1e6, 6) for at in SAMPLES]
    return fill(document, blocks, ROWS=SAMPLES, DELTAS=deltas, CPU=[900 + at % 99 for at in SAMPLES])


def cost(command: list[str], rounds: int) -> tuple[float, int]:
    """The least CPU seconds and peak KiB. GNU time forks the command, so this script's own memory isn't counted."""
    costs = []
    for _ in range(rounds):
        timed = ["/usr/bin/time", "-f", "%U %S %M", *command]
        user, system, peak = subprocess.run(timed, capture_output=True, text=True, check=True).stderr.split()[-3:]
        costs.append((float(user) + float(system), int(peak)))
    return min(costs)


def measure(make: Callable[[int], str], blocks: int, rounds: int) -> None:
    Path("small").write_text(make(blocks // 10))
    Path("large").write_text(make(blocks))
    what = f"{make.__name__}, {Path('large').stat().st_size / 1e6:.0f} MB"
    (seconds, peak), (small_seconds, _) = (cost([PLATEAU, "top", name], rounds) for name in ("large", "small"))
    peer_seconds, peer_peak = cost(["node", "--max-old-space-size=8000", "-e", PARSE, "large"], rounds)
    show(
        f"{what}: time, against JSON.parse",
        f"{seconds / peer_seconds:.2f}",
        "at most 1.5",
        seconds <= 1.5 * peer_seconds,
    )
    show(f"{what}: memory, against JSON.parse", f"{peak / peer_peak:.2f}", "at most 0.5", peak <= peer_peak / 2)
    show(
        f"{what}: time, against a tenth", f"{seconds / small_seconds:.1f}", "at most 11", seconds <= 11 * small_seconds
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for make, blocks in (cpuprofile, 450), (speedscope, 50), (firefox, 240):
            measure(make, blocks, rounds)


if __name__ == "__main__":
    main()
