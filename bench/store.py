"""The embedded store's size and speed, over a simulated day of a busy service.

service.py is recorded at a high rate until there are 100,000 samples, as many as 17 minutes give at 100 Hz. Each of
the day's 5,760 flushes is 1,500 samples drawn afresh from those, with their weights scaled to a mean of 10 ms.

That day has a closed tail: no stack that the recording lacks. A real one would go on finding new stacks, so a second
day has an open tail. There, a stack that was seen once stands for a family of stacks that were never seen. They differ
from it in as many frames as the recording's late finds did, and are as rare as keeps up its growth in distinct stacks.

One flush in 32 is also written as a gzipped pprof, with equal samples merged and nothing unused.
"""

import argparse
import json
import sqlite3
import statistics
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from harness import BENCH, BUILD, PLATEAU, run, seconds, show


def record(path: Path, samples: int) -> None:
    service = [sys.executable, str(BENCH / "service.py")]
    with subprocess.Popen(service, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as shop:
        assert shop.stdout
        with subprocess.Popen([*service, shop.stdout.readline()], stderr=subprocess.DEVNULL) as client:
            try:
                parts: list[str] = []
                while samples > 0:
                    parts.append(f"{path}.{len(parts)}")
                    run(
                        [PLATEAU, "record", "--mode", "cpu", "-F", "4000", "-d", "10", "-o", parts[-1], f"-p{shop.pid}"]
                    )
                    samples -= json.loads(run([PLATEAU, "info", "--json", parts[-1]]))["samples"]
                run([PLATEAU, "convert", *parts, "--to", "plateau", "-o", str(path)])
            finally:
                client.kill()
                shop.kill()


def measure(recording: Path, store: Path, tail: str, rounds: int) -> None:
    day = json.loads(run([str(BUILD / "bench" / "store_day"), str(recording), str(store), tail]))
    with closing(sqlite3.connect(store)) as database:
        (paths,) = database.execute("SELECT max(first) FROM stacks").fetchone()
    size, flushes = store.stat().st_size, day["flushes"]
    if tail == "closed":
        print(
            f"Recorded {day['samples']:,} samples in {day['stacks']:,} stacks, {day['singles']:,} of them seen once; "
            f"stacks grow as samples^{day['growth']:.2f}"
        )
    print(
        f"A day with its tail {tail}: {size / 1e6:.1f} MB, about {paths:,} call paths. A flush has "
        f"{day['rows'] / flushes:,.0f} stacks, takes {size / flushes:,.0f} bytes against pprof's "
        f"{day['pprof_bytes'] / flushes:,.0f}, and {day['write_ns'] / flushes / 1e6:.1f} ms of CPU to write"
    )
    part = size / day["pprof_bytes"]
    show(f"{tail} tail: bytes, of a pprof a flush", f"{part:.1%}", "at most 5%", part <= 0.05)
    questions = {
        "the day's profile": ["-o", "-"],
        "the whole over time": ["--chart"],
        "a function over time": ["--function", "Shop.do_GET"],
        "12 hours against 12": ["--since", "12h", "--diff"],
    }
    for what, options in questions.items():
        times = [seconds([PLATEAU, "query", "--store", str(store), *options]) for _ in range(rounds)]
        elapsed, cpu = (statistics.median(column) for column in zip(*times, strict=True))
        show(f"{tail} tail: {what} (CPU {cpu:.2f} s)", f"{elapsed:.2f} s", "under 1 s", elapsed < 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--samples", type=int, default=100_000, help="how many to record")
    parser.add_argument("--recording", type=Path, help="draw from this recording of service.py instead")
    arguments = parser.parse_args()
    run(["ninja", "-C", str(BUILD), "bench/store_day"])
    with tempfile.TemporaryDirectory() as name:
        recording = arguments.recording or Path(name) / "shop.plateau"
        if not arguments.recording:
            record(recording, arguments.samples)
        for tail in "closed", "open":
            measure(recording, Path(name) / f"{tail}.db", tail, arguments.rounds)


if __name__ == "__main__":
    main()
