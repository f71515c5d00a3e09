"""Measures `plateau top` against `go tool pprof -top`, on a profile like a large service's.

The exit status is 0 even where a target is missed: it is a measurement.
"""

import argparse
import gzip
import random
import resource
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from harness import PLATEAU, run, show

SAMPLES, SAMPLES_FOR_EACH_FUNCTION = 200000, 10
CALLS_IN_EACH, LAYERS = 4, 40


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number: int, contents: bytes) -> bytes:
    return varint(number << 3 | 2) + varint(len(contents)) + contents


def numbers(*values: int) -> bytes:
    return b"".join(varint(number << 3) + varint(value) for number, value in enumerate(values, 1))


def write_profile(path: Path, samples: int) -> None:
    """Stacks are walks down a layered call graph, in which one call of each function is much hotter than the others.
    One location in five has an inlined call. The strings come last, as Go writes them."""
    functions = samples // SAMPLES_FOR_EACH_FUNCTION
    chance, width = random.Random(1), functions // LAYERS
    locations = functions * CALLS_IN_EACH
    callees = [(call // CALLS_IN_EACH // width + 1) * width + chance.randrange(width) for call in range(locations)]
    ids = [varint(call + 1) for call in range(locations)]
    parts = [field(1, numbers(1, 2)), field(1, numbers(3, 4)), field(3, numbers(1, 0x400000, 0x4000000, 0, 5, 0, 1))]
    for _ in range(samples):
        function, stack = chance.randrange(4), []
        for choice in chance.choices(range(CALLS_IN_EACH), (85, 9, 4, 2), k=chance.randint(10, LAYERS)):
            stack.append(ids[function * CALLS_IN_EACH + choice])
            function = callees[function * CALLS_IN_EACH + choice]
        count = chance.randint(1, 3)
        parts.append(field(2, field(1, b"".join(reversed(stack))) + field(2, varint(count) + varint(count * 10**7))))
    for call in range(locations):
        inlined = field(4, numbers(chance.randrange(functions) + 1, 7)) if call % 5 == 0 else b""
        line = field(4, numbers(call // CALLS_IN_EACH + 1, 10 + call % CALLS_IN_EACH))
        parts.append(field(4, numbers(call + 1, 1, 0x400000 + 16 * call) + inlined + line))
    parts += [field(5, numbers(i + 1, 7 + i, 7 + i, 6, 5)) for i in range(functions)]
    strings = ["", "samples", "count", "cpu", "nanoseconds", "/srv/server", "server.go"]
    strings += [f"example.com/service/package{i % 97}.(*Type{i % 13}).Method{i}" for i in range(functions)]
    parts += [field(6, text.encode()) for text in strings]
    path.write_bytes(gzip.compress(b"".join(parts), 1))


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_kib: int


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(*command: str) -> Cost:
    """A child's peak memory starts at its parent's, so the command is a grandchild."""
    began, used = time.monotonic(), children_cpu_seconds()
    done = subprocess.run(
        ["/usr/bin/time", "-f", "%M", *command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True
    )
    return Cost(time.monotonic() - began, children_cpu_seconds() - used, int(done.stderr.split()[-1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = range(parser.parse_args().rounds)
    pprof = run(["go", "tool", "-n", "pprof"]).strip()  # The program itself, without the cost of `go` finding it.
    with tempfile.TemporaryDirectory() as folder:
        large, small = Path(folder, "large.pb.gz"), Path(folder, "small.pb.gz")
        write_profile(large, SAMPLES)
        write_profile(small, SAMPLES // 10)
        commands = [PLATEAU, "top", str(large)], [PLATEAU, "top", str(small)], [pprof, "-top", str(large)]
        costs = [[measure(*command) for command in commands] for _ in rounds]
    for what, part in ("speed", "seconds"), ("speed by CPU time", "cpu_seconds"):
        ratio = median(getattr(peer, part) / getattr(ours, part) for ours, _, peer in costs)
        show(f"pprof: {what}, against pprof -top", f"{ratio:.1f}", "at least 20", ratio >= 20)
    ratio = median(ours.peak_kib / peer.peak_kib for ours, _, peer in costs)
    show("pprof: memory, against pprof -top", f"{ratio:.2f}", "at most 0.5", ratio <= 0.5)
    ratio = median(ours.cpu_seconds / tenth.cpu_seconds for ours, tenth, _ in costs)
    show("pprof: CPU time for ten times the input", f"{ratio:.1f}", "at most 11", ratio <= 11)


if __name__ == "__main__":
    main()
