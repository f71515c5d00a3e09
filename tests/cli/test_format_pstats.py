"""Python's saved profiles, against the pstats module."""

import ast
import marshal
import pstats
import sys
from pathlib import Path

import pytest
from edges import Calls, roots
from harness import ROOT, TARGETS, run

DATA = ROOT / "tests" / "data"


def assert_equal_to_pstats(plateau, path, stats=None):
    stats, calls = stats or pstats.Stats(str(path)).stats, Calls(plateau, path)
    assert (calls.metric, calls.unit, calls.warnings) == ("time", "nanoseconds", [])
    assert calls.total == pytest.approx(sum(figures[2] for figures in stats.values()) * 1e9, abs=len(stats))
    assert Calls(plateau, "--metric", "calls", path).total == sum(figures[1] for figures in stats.values())
    rows = {(row["file"] or "", row["line"] or 0, row["name"]): row for row in calls.rows}
    for (file, line, name), (_, count, own, total, callers) in stats.items():
        if not count:
            continue
        row = rows[file.strip("~"), line, name]
        assert row["calls"] + row["recursive_calls"] == count
        assert (row["self"], row["total"]) == pytest.approx((own * 1e9, total * 1e9), abs=len(stats))
        assert {(caller["name"], caller["calls"]) for caller in row["callers"]} == {
            (name, figures[0] if isinstance(figures, tuple) else figures) for (*_, name), figures in callers.items()
        }
    return calls


@pytest.mark.parametrize("module", ["cProfile", "profile"])
def test_fresh_profiles(plateau, module):
    run(sys.executable, TARGETS / "call_counts.py", module, "out")
    calls = assert_equal_to_pstats(plateau, "out")
    assert (calls.functions["spin"]["calls"], calls.functions["descend"]["recursive_calls"]) == (41, 4)
    assert not roots(plateau, "out") & {"spin", "descend", "ping", "pong"}


def test_python_2(plateau):
    """Python 3 can't load the file, so what Python 2 read from it is kept beside it."""
    stats = ast.literal_eval((DATA / "python2-pstats.txt").read_text())
    calls = assert_equal_to_pstats(plateau, DATA / "python2.pstats", stats)
    callers = next(figures[4] for (*_, name), figures in stats.items() if name == "spin")
    for (*_, name), (count, _, _, total) in callers.items():
        assert calls.calls()[name, "spin"] == (count, pytest.approx(total * 1e9, abs=1))


@pytest.mark.parametrize("version", range(5))
def test_every_version_of_marshal(plateau, version):
    none, first, second = {}, ("é.py", 1, "first"), ("é.py", 5, "x" * 300)
    stats = {
        first: (1, 1, 0.5, 2, none),
        second: (2**40, 2**40, 1.5, 1.5, {first: (2**40, 2**40, 1.5, 1.5)}),
        ("~", 0, "<built-in>"): (1, 1, 0.25, 0.25, none),
    }
    Path("out").write_bytes(marshal.dumps(stats, version))
    assert_equal_to_pstats(plateau, "out")


def test_the_sampling_profiler_of_python_3_15(plateau):
    main, work = ("a.py", 9, "main"), ("a.py", 3, "work")
    stats = {work: (30, 30, 0.3, 0.3, {main: 30}), main: (10, 40, 0.1, 0.4, {}), ("__sampled__",): True}
    Path("out").write_bytes(marshal.dumps(stats))
    calls = Calls(plateau, "out")
    assert {row["name"]: (row["self"], row["total"]) for row in calls.rows} == {"work": (3e8, 3e8), "main": (1e8, 4e8)}
    assert "count samples" in run(plateau, "top", "out").stderr


def test_namesakes_survive_conversion_to_callgrind(plateau):
    stats = {("a.py", line, "__init__"): (1, 1, line, line, {}) for line in (2, 3)}
    Path("out").write_bytes(marshal.dumps(stats))
    run(plateau, "convert", "--to", "callgrind", "-o", "converted", "out")
    assert Calls(plateau, "converted").costs() == {f"__init__:{line}": (line * 10**9,) * 2 for line in (2, 3)}


def test_damage_is_reported(plateau):
    first = {("a.py", 1, "f"): (1, 1, 1.0, 1.0, {})}
    Path("cut").write_bytes(marshal.dumps(first | {("a.py", 2, "g"): (1, 1, 2.0, 2.0, {})})[:-4])
    cut = Calls(plateau, "cut")
    assert cut.costs() == {"f": (10**9, 10**9)} and "ends early" in cut.warnings[0]

    start = marshal.dumps(first)[:-1]
    for rest, message in [
        (b")\3" * 100000, "a type that pstats doesn't use"),
        (b")\3u\xff\xff\xff\x7f", "longer than 1 MiB"),
        (b"r\xff\xff\0\0", "doesn't exist"),
        (marshal.dumps({("a.py", 2, "g"): (1, 1, float("nan"), 1.0, {})}, 2)[1:], "out of range"),
    ]:
        Path("damaged").write_bytes(start + rest)
        assert message in run(plateau, "top", "damaged", status=1).stderr
