"""Measures what heap mode costs sqlite3 as it makes millions of allocations, beside heaptrack; and how close it comes.

docs/heap.md explains the method. The exit status is 0 even where a target is missed: it is a measurement.
"""

import argparse
import json
import os
import re
import tempfile
from collections import Counter
from pathlib import Path
from statistics import mean, median

from harness import PLATEAU, run, seconds, show

QUERY = """
CREATE TABLE words(word TEXT);
WITH RECURSIVE counter(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < 400000)
INSERT INTO words SELECT upper(hex(n)) || lower(quote(n)) || replace(printf('%d', n), '1', 'one') FROM counter;
SELECT sum(length(lower(word) || hex(word))) FROM words;
"""
SQLITE = ["sqlite3", "-init", "/dev/null", ":memory:", ".read query.sql"]
TIMED = ["/usr/bin/time", "-o", "time", "-f", "%e %U %S", *SQLITE]
LARGE_SHARE = 0.1


def recorded(name: str, *options: str) -> list[str]:
    """plateau's diagnosis would go to the terminal."""
    return ["sh", "-c", '"$@" 2>log', "sh", PLATEAU, "record", "--mode", "heap", *options, "-o", name, "--"]


def measure(prefix: list[str]) -> tuple[float, float, float]:
    """The target's elapsed and CPU seconds, and the CPU seconds of all processes."""
    _, all_cpu = seconds([*prefix, *TIMED])
    elapsed, user, system = map(float, Path("time").read_text().split())
    return elapsed, user + system, all_cpu


def totals(name: str, metric: str) -> tuple[int, Counter[str]]:
    table = json.loads(run([PLATEAU, "top", "--json", "-n", "0", "--metric", metric, name]))
    sums: Counter[str] = Counter()
    for row in table["rows"]:
        sums[row["name"]] += row["total"]
    return table["total"], sums


def show_costs(rounds: int) -> None:
    """This machine's speed drifts, so each ratio is from two runs, one straight after the other."""
    pairs = [(measure([]), measure(recorded(f"sampled{number}"))) for number in range(rounds)]
    for index, what in enumerate(["elapsed", "CPU time"]):
        slower = median(ours[index] / bare[index] for bare, ours in pairs) - 1
        show(f"sampled: sqlite3's {what} grows by", f"{slower:.1%}", "under 5%", slower < 0.05)

    bare_cpu = median(bare[2] for bare, _ in pairs)
    added = median(ours[2] - bare[2] for bare, ours in pairs)
    theirs = seconds(["sh", "-c", '"$@" 2>theirs.log', "sh", "heaptrack", "-o", "theirs", *SQLITE])[1] - bare_cpu
    exact = seconds([*recorded("exact", "--heap-interval", "1"), *SQLITE])[1] - bare_cpu
    print(f"CPU seconds: {bare_cpu:.2f} bare; sampled adds {added:.2f}, exact {exact:.2f}, heaptrack {theirs:.2f}")
    show("sampled: CPU added, against heaptrack's", f"{added / theirs:.3f}", "at most 0.1", added <= theirs / 10)


def show_accuracy(rounds: int) -> None:
    """heaptrack also counts one allocation of the C++ library that it brings along."""
    theirs = int(re.findall(r"allocations:\s*(\d+)", Path("theirs.log").read_text())[0]) - 1
    ours, _ = totals("exact", "alloc_objects")
    show("exact: allocations", f"{ours:,}", f"heaptrack's {theirs:,}", ours == theirs)
    whole, exact = totals("exact", "alloc_space")
    large = {name: size for name, size in exact.items() if size >= LARGE_SHARE * whole}
    runs = [totals(f"sampled{number}", "alloc_space")[1] for number in range(rounds)]
    # One run has a few hundred samples at the smallest of them, so chance alone is worth about 5%.
    once = median(max(abs(sampled[name] / size - 1) for name, size in large.items()) for sampled in runs)
    pooled = max(abs(mean(sampled[name] for sampled in runs) / size - 1) for name, size in large.items())
    show(f"sampled: worst error of those with {LARGE_SHARE:.0%} of bytes", f"{once:.1%}", "within 5%", once <= 0.05)
    show(f"  with the {rounds} runs taken together", f"{pooled:.1%}", "within 5%", pooled <= 0.05)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    os.environ.pop("DEBUGINFOD_URLS", None)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("query.sql").write_text(QUERY)
        show_costs(options.rounds)
        show_accuracy(options.rounds)


if __name__ == "__main__":
    main()
