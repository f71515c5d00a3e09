"""Measures the text readers: `perf script` against inferno, and folded stacks against awk.

The exit status is 0 even where a target is missed: it is a measurement.
"""

import argparse
import os
import random
import tempfile
from collections.abc import Callable, Iterator
from itertools import accumulate
from statistics import median

from harness import PLATEAU, inferno, seconds, show

SIZE = 200_000_000
FUNCTIONS = 20_000
SELF_TIME = '{ n = split($1, frames, ";"); self[frames[n]] += $2 } END { for (name in self) print self[name], name }'

Stack = list[int]


def name_of(function: int) -> str:
    return f"module{function % 40}::Class{function // 12}::{'do_' * (function % 5)}method{function}"


def program(count: int) -> list[Stack]:
    """Stacks about 30 deep, each a branch off an earlier one."""
    chance = random.Random(1)
    stacks = [list(range(24))]
    for _ in range(count - 1):
        trunk = chance.choice(stacks)
        stacks.append(trunk[: -chance.randint(1, 4)] + chance.choices(range(FUNCTIONS), k=chance.randint(1, 5)))
    return stacks


def drawn(texts: list[str]) -> Iterator[str]:
    chance = random.Random(2)
    weights = list(accumulate(1 / rank for rank in range(1, len(texts) + 1)))
    while True:
        yield from chance.choices(texts, cum_weights=weights, k=1000)


def script_samples() -> Iterator[str]:
    frames = [
        f"\t{0x401000 + 64 * f:16x} {name_of(f)}+0x{f % 64:x} (/usr/lib/lib{f % 40}.so)\n" for f in range(FUNCTIONS)
    ]
    chains = ["".join(frames[function] for function in reversed(stack)) for stack in program(20_000)]
    for number, chain in enumerate(drawn(chains)):
        yield f"server {4000 + number % 8:5} {1000 + number / 4000:12.6f}:     250000 cpu-clock: \n{chain}\n"


def folded_lines(count: int) -> list[str]:
    names = [name_of(function) for function in range(FUNCTIONS)]
    return [f"{';'.join(names[function] for function in stack)} {1 + stack[-1] % 9}\n" for stack in program(count)]


def merged_lines() -> Iterator[str]:
    """As collapsing tools write them: sorted, and all different."""
    return iter(sorted(folded_lines(SIZE // 900)))


def raw_lines() -> Iterator[str]:
    """As samplers write them: a line for each sample."""
    return drawn(folded_lines(20_000))


def write_inputs(parts: Iterator[str]) -> None:
    """Both end where a part does."""
    with open("large", "w") as large, open("small", "w") as small:
        size = 0
        for part in parts:
            size += large.write(part)
            if size <= SIZE // 10:
                small.write(part)
            if size >= SIZE:
                return
    raise SystemExit("the generator ran out")


def compare(what: str, ours: list[str], peer: list[str], least: int, rounds: int) -> None:
    commands = [*peer, "large"], [*ours, "large"], [*ours, "small"]
    runs = [[seconds(command) for command in commands] for _ in range(rounds)]
    for column, clock in enumerate(["elapsed", "CPU time"]):
        speed = median(theirs[column] / large[column] for theirs, large, _ in runs)
        show(f"{what}, {clock}", f"{speed:.1f}x", f"at least {least}x", speed >= least)
    growth = median(large[1] / small[1] for _, large, small in runs)
    show("  ten times the input, CPU time", f"{growth:.1f}x", "at most 11x", growth <= 11)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    collapse = [inferno("collapse-perf"), "--nthreads", str(len(os.sched_getaffinity(0)))]
    cases: list[tuple[str, Callable[[], Iterator[str]], list[str], list[str], int]] = [
        ("perf script to folded: inferno", script_samples, ["convert", "--to", "folded"], collapse, 2),
        ("top on merged folded: awk", merged_lines, ["top"], ["awk", SELF_TIME], 1),
        ("top on raw folded: awk", raw_lines, ["top"], ["awk", SELF_TIME], 1),
    ]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for what, parts, ours, peer, least in cases:
            write_inputs(parts())
            compare(what, [PLATEAU, *ours], peer, least, rounds)


if __name__ == "__main__":
    main()
